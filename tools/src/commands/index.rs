//! `smolsoup index add`, `list` and `drop`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use smolsoup::{Error, Path, Store, Transaction};

use crate::condition::Condition;
use crate::console;
use crate::names::{find_soup, suggestion};
use crate::reading::Reading;
use crate::text::{Align, Line, Role, Table, counted, grouped};
use crate::writing::{Writing, abort_on_ctrl_c, nothing_was};

const EXAMPLES: &str = "\
An index changes a query's speed, and never its answer. Every program keeps it up to date.

Examples:
  smolsoup index add team.soup people by_email email --unique --caseless
  smolsoup index add team.soup people by_city city age --descending age
  smolsoup index add team.soup people by_tag tags --each
  smolsoup index add team.soup people text --words
  smolsoup index list team.soup
  smolsoup index drop team.soup people by_tag";

/// Add, list or drop indexes
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Index {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add an index to a soup, and fill it
    #[command(after_help = EXAMPLES)]
    Add {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        definition: Definition,
    },
    /// List the indexes of a store, or of one soup
    #[command(after_help = EXAMPLES)]
    List {
        /// The store's file
        store: PathBuf,
        /// Only this soup
        soup: Option<String>,
        #[command(flatten)]
        reading: Reading,
    },
    /// Drop an index
    #[command(after_help = EXAMPLES)]
    Drop(Named),
}

#[derive(clap::Args)]
struct Named {
    /// The store's file
    store: PathBuf,
    /// The soup that has the index
    soup: String,
    /// The index's name
    name: String,
    #[command(flatten)]
    writing: Writing,
}

#[derive(clap::Args)]
struct Definition {
    /// What to index; several make a compound index
    #[arg(value_name = "PATH", required_unless_present = "words")]
    paths: Vec<Path>,
    /// Allow only one entry for each key
    #[arg(long)]
    unique: bool,
    /// Ignore case and accents, for `query --fold`
    #[arg(long)]
    fold: bool,
    /// Ignore case, for `query --caseless`
    #[arg(long, conflicts_with_all = ["fold", "words"])]
    caseless: bool,
    /// Make a key for each element of the array at the last PATH, for `has`
    #[arg(long)]
    each: bool,
    /// Index the words in all strings, for `query --words` and `--search`; or those at each PATH, for `--in`
    #[arg(long, conflicts_with_all = ["unique", "each", "descending"])]
    words: bool,
    /// Put greater values of this PATH first
    #[arg(long, value_name = "PATH")]
    descending: Vec<Path>,
    /// Leave out the entries that do not have these values, as in 'trashed = false'
    #[arg(long = "where", value_name = "CONDITION")]
    only: Vec<Condition>,
}

impl Index {
    pub fn run(self) -> Result<()> {
        match self.action {
            Action::Add { named, definition } => {
                abort_on_ctrl_c()?;
                named.change(|tx| named.add(tx, definition.index()?))
            }
            Action::Drop(named) => named.change(|tx| named.remove(tx)),
            Action::List { store, soup, reading } => list(&reading.open(&store)?, soup.as_deref()),
        }
    }
}

impl Named {
    /// `change` returns what to tell the user once it is committed.
    fn change(&self, change: impl FnOnce(&mut Transaction) -> Result<String>) -> Result<()> {
        console::note(self.writing.change(&self.store, change).map_err(nothing_was("changed"))?);
        Ok(())
    }

    fn add(&self, tx: &mut Transaction, index: smolsoup::Index) -> Result<String> {
        let soup = find_soup(tx, &self.soup)?;
        let about = index.to_string();
        tx.add_index(soup, index.named(&self.name))?;
        let keys = counted(tx.index(soup, &self.name)?.key_count()?, "key");
        Ok(format!("{} has the index {:?} on {about}, with {keys}.", self.soup, self.name))
    }

    fn remove(&self, tx: &mut Transaction) -> Result<String> {
        let soup = find_soup(tx, &self.soup)?;
        let names: Vec<_> = tx.indexes(soup)?.iter().map(|index| index.name()).collect();
        tx.drop_index(soup, &self.name).map_err(|error| match error {
            Error::NoSuchIndex { .. } => {
                let names: Vec<_> = names.iter().map(String::as_str).collect();
                anyhow!("{error}. {}", suggestion(&self.name, &names))
            }
            other => other.into(),
        })?;
        Ok(format!("Dropped the index {:?} of {}.", self.name, self.soup))
    }
}

impl Definition {
    fn index(&self) -> Result<smolsoup::Index> {
        let only = self.only.iter().map(Condition::equalities).collect::<Result<Vec<_>>>()?;
        Ok(only
            .into_iter()
            .flatten()
            .fold(self.whole_index()?, |index, (path, value)| index.only_where(path, value)))
    }

    fn whole_index(&self) -> Result<smolsoup::Index> {
        use smolsoup::Index;
        if self.words {
            return Ok(if self.paths.is_empty() {
                Index::words()
            } else {
                Index::words_in(&self.paths)
            });
        } else if let Some(stray) = self.descending.iter().find(|path| !self.paths.contains(path)) {
            bail!("`--descending {stray}` is not one of the index's paths");
        }
        let mut index = Index::default();
        for path in &self.paths {
            index = index.then(path);
            index = if self.descending.contains(path) { index.descending() } else { index };
        }
        index = if self.each { index.each() } else { index };
        index = if self.unique { index.unique() } else { index };
        index = if self.caseless { index.caseless() } else { index };
        Ok(if self.fold { index.folded() } else { index })
    }
}

fn list(store: &Store, only: Option<&str>) -> Result<()> {
    use Align::{Left, Right};
    let snapshot = store.read()?;
    let only = only.map(|name| find_soup(&snapshot, name)).transpose()?;
    let mut table = Table::new([("soup", Left), ("index", Left), ("keys", Right), ("on", Left)]);
    for soup in snapshot.soups().filter(|&soup| only.is_none_or(|only| only == soup)) {
        for index in snapshot.indexes(soup)? {
            let keys = grouped(snapshot.index(soup, &index.name())?.key_count()?).into();
            let soup = Line::of(Role::Reference, soup.name());
            let name = Line::of(Role::Key, index.name());
            table.add([soup, name, keys, index.to_string().into()]);
        }
    }
    Ok(console::print(table.into_lines())?)
}
