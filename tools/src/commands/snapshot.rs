//! `smolsoup snapshot`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use smolsoup::Store;

use crate::console;
use crate::keys::Keys;
use crate::text::printable;
use crate::writing::{Writing, nothing_was};

const EXAMPLES: &str = "\
What is removed from the store stays in its file until every snapshot that shows it is dropped.

Examples:
  smolsoup snapshot create team.soup monday
  smolsoup get team.soup people/1 --snapshot monday
  smolsoup snapshot restore team.soup monday
  smolsoup snapshot drop team.soup monday";

/// Keep the store's state under a name, and go back to it
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Snapshot {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Keep the latest commit under a name
    #[command(after_help = EXAMPLES)]
    Create(Named),
    /// Print a line of JSON for each snapshot, oldest first
    #[command(after_help = EXAMPLES)]
    List {
        /// The store's file
        store: PathBuf,
        #[command(flatten)]
        keys: Keys,
    },
    /// Make the store what it was in a snapshot, by a new commit
    #[command(after_help = EXAMPLES)]
    Restore(Named),
    /// Drop a snapshot, and free what only it kept
    #[command(after_help = EXAMPLES)]
    Drop(Named),
}

#[derive(clap::Args)]
struct Named {
    /// The store's file
    store: PathBuf,
    /// The snapshot's name
    name: String,
    #[command(flatten)]
    writing: Writing,
}

impl Snapshot {
    pub fn run(self) -> Result<()> {
        match self.action {
            Action::Create(named) => {
                named.change("Created", |store, name| store.create_snapshot(name).map(drop))
            }
            Action::Restore(named) => named.change("Restored", Store::restore_snapshot),
            Action::Drop(named) => named.change("Dropped", Store::drop_snapshot),
            Action::List { store, keys } => list(&keys.open_read_only(&store)?),
        }
    }
}

impl Named {
    fn change(
        &self,
        done: &str,
        change: impl FnOnce(&Store, &str) -> smolsoup::Result<()>,
    ) -> Result<()> {
        let changed =
            self.writing.open(&self.store).and_then(|store| Ok(change(&store, &self.name)?));
        changed.map_err(nothing_was("changed"))?;
        console::note(format_args!("{done} the snapshot {:?}.", self.name));
        Ok(())
    }
}

fn list(store: &Store) -> Result<()> {
    let mut out = console::data();
    for snapshot in store.snapshots()? {
        let name = json!(snapshot.name);
        let created = humantime::format_rfc3339_seconds(snapshot.created);
        let line =
            format!(r#"{{"name":{name},"commit":{},"created":"{created}"}}"#, snapshot.commit);
        writeln!(out, "{}", printable(&line))?;
    }
    Ok(out.flush()?)
}
