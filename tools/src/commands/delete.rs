//! `smolsoup delete`.

use std::path::PathBuf;

use anyhow::Result;
use smolsoup::Transaction;

use crate::console;
use crate::names::ObjectName;
use crate::text::counted;
use crate::writing::{Writing, nothing_was};

const EXAMPLES: &str = "\
References to a deleted entry lead to nothing, unless a struct has declared another rule for them. Its id is never used again.

Examples:
  smolsoup delete team.soup people/17 people/18";

/// Remove entries, all or none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Delete {
    /// The store's file
    store: PathBuf,
    /// The entries to remove
    #[arg(value_name = "SOUP/ID", required = true)]
    entries: Vec<ObjectName>,
    #[command(flatten)]
    writing: Writing,
}

impl Delete {
    pub fn run(self) -> Result<()> {
        let removed = self.writing.change(&self.store, |tx| self.remove_all(tx));
        let count = removed.map_err(nothing_was("deleted"))?;
        console::note(format_args!("Deleted {}.", counted(count, "entry")));
        Ok(())
    }

    fn remove_all(&self, tx: &mut Transaction) -> Result<u64> {
        let entries: Vec<_> =
            self.entries.iter().map(|name| name.reference(tx)).collect::<Result<_>>()?;
        for &entry in entries.iter().filter(|entry| !entry.is_loose()) {
            tx.entry(entry)?;
        }
        Ok(tx.remove_all(entries)?)
    }
}
