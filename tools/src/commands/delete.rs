//! `smolsoup delete`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Result;
use smolsoup::Transaction;

use super::selection::Selection;
use crate::console;
use crate::names::SoupOrObject;
use crate::text::{counted, grouped};
use crate::writing::{Writing, nothing_was};

const EXAMPLES: &str = "\
References to a deleted entry lead to nothing, unless a struct has declared another rule for them. Its id is never used again.

Examples:
  smolsoup delete team.soup people/17 people/18
  smolsoup delete team.soup people --where 'age < 18'";

/// Remove entries, all or none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Delete {
    /// The store's file
    store: PathBuf,
    /// The entries to remove, or a soup with --where
    #[arg(value_name = "SOUP[/ID]", required = true)]
    targets: Vec<SoupOrObject>,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    writing: Writing,
}

impl Delete {
    pub fn run(self) -> Result<()> {
        self.targets.iter().for_each(|target| self.selection.check(target));
        let removed = self.writing.change(&self.store, |tx| self.remove_all(tx));
        let [chosen, all] = removed.map_err(nothing_was("deleted"))?;
        let entries = counted(chosen, "entry");
        console::note(match all.saturating_sub(chosen) {
            0 => format!("Deleted {entries}."),
            others => format!(
                "Deleted {entries}, and {} more by the rules for removals.",
                grouped(others)
            ),
        });
        Ok(())
    }

    /// Gives how many were chosen, and how many have gone in all.
    fn remove_all(&self, tx: &mut Transaction) -> Result<[u64; 2]> {
        let mut entries = Vec::new();
        for target in &self.targets {
            entries.extend(self.selection.objects(tx, target)?);
        }
        let chosen = HashSet::<_>::from_iter(&entries).len() as u64;
        Ok([chosen, tx.remove_all(entries)?])
    }
}
