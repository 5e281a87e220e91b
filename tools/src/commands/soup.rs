//! `smolsoup soup list`, `rename`, `clear` and `drop`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use smolsoup::{Dialect, Transaction, value};

use crate::console;
use crate::names::find_soup;
use crate::reading::Reading;
use crate::text::counted;
use crate::writing::{Writing, nothing_was};

const EXAMPLES: &str = "\
Clearing and dropping obey the rules of the fields that refer to the soup's entries.

Examples:
  smolsoup soup list team.soup
  smolsoup soup rename team.soup people staff
  smolsoup soup clear team.soup staff
  smolsoup soup drop team.soup staff";

/// List, rename, clear or drop soups
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Soup {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a line of JSON for each soup
    #[command(after_help = EXAMPLES)]
    List {
        /// The store's file
        store: PathBuf,
        #[command(flatten)]
        reading: Reading,
    },
    /// Give a soup another name; references into it follow
    #[command(after_help = EXAMPLES)]
    Rename {
        #[command(flatten)]
        named: Named,
        /// Its new name
        name: String,
    },
    /// Remove all its entries, and keep its indexes and schema
    #[command(after_help = EXAMPLES)]
    Clear(Named),
    /// Remove a soup with all its entries
    #[command(after_help = EXAMPLES)]
    Drop(Named),
}

#[derive(clap::Args)]
struct Named {
    /// The store's file
    store: PathBuf,
    /// The soup
    soup: String,
    #[command(flatten)]
    writing: Writing,
}

impl Soup {
    pub fn run(self) -> Result<()> {
        match self.action {
            Action::List { store, reading } => {
                let snapshot = reading.open(&store)?.read()?;
                let mut out = console::data();
                for soup in snapshot.soups() {
                    let line = value!({"name": (soup.name()), "entries": (snapshot.count(soup)?), "declared_as": (snapshot.declared_as(soup)?)});
                    Dialect::Plain.write(&line, &mut out)?;
                    writeln!(out)?;
                }
                Ok(out.flush()?)
            }
            Action::Rename { named, name } => {
                named.change("Renamed", |tx, soup| tx.rename_soup(soup, &name).map(drop))
            }
            Action::Clear(named) => named.change("Cleared", Transaction::clear_soup),
            Action::Drop(named) => named.change("Dropped", Transaction::drop_soup),
        }
    }
}

impl Named {
    fn change(
        &self,
        done: &str,
        change: impl FnOnce(&mut Transaction, smolsoup::Soup) -> smolsoup::Result<()>,
    ) -> Result<()> {
        let changed = self.writing.change(&self.store, |tx| {
            let soup = find_soup(tx, &self.soup)?;
            let count = tx.count(soup)?;
            change(tx, soup)?;
            Ok(count)
        });
        let entries = counted(changed.map_err(nothing_was("changed"))?, "entry");
        console::note(format_args!("{done} {}, which had {entries}.", self.soup));
        Ok(())
    }
}
