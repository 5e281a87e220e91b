//! Opening a store to read it, as it is now or in a named snapshot.

use std::path::Path;

use anyhow::Result;
use smolsoup::Store;

use crate::keys::Keys;

/// The options of every command that only reads.
#[derive(clap::Args)]
pub struct Reading {
    /// Read this named snapshot, and not the latest commit
    #[arg(long, value_name = "NAME")]
    snapshot: Option<String>,
    #[command(flatten)]
    keys: Keys,
}

impl Reading {
    pub fn open(&self, path: &Path) -> Result<Store> {
        self.keys.open(Store::options(), |options| match &self.snapshot {
            Some(name) => options.open_snapshot(path, name),
            None => options.open_read_only(path),
        })
    }
}
