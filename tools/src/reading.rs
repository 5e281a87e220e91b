//! Opening a store to read it, as it is now or in a named snapshot.

use std::path::Path;

use smolsoup::{Result, Store};

/// The options of every command that only reads.
#[derive(clap::Args)]
pub struct Reading {
    /// Read this named snapshot, and not the latest commit
    #[arg(long, value_name = "NAME")]
    snapshot: Option<String>,
}

impl Reading {
    pub fn open(&self, path: &Path) -> Result<Store> {
        match &self.snapshot {
            Some(name) => Store::open_snapshot(path, name),
            None => Store::open_read_only(path),
        }
    }
}
