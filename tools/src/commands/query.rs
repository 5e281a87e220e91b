//! `smolsoup query`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use smolsoup::{Path, Store, View};

use super::json_form::JsonForm;
use crate::condition::{Condition, SoupQuery};
use crate::console;
use crate::names::find_soup;
use crate::text::printable;

const EXAMPLES: &str = r#"A comparison matches only values of its own type. `!=` is the exact opposite of `=`, and `= null` matches what is missing too.

Examples:
  smolsoup query team.soup people --where 'age >= 30' --where 'tags has "new"' --order age
  smolsoup query team.soup people --where 'name prefix "ad"' --fold --ids
  smolsoup query team.soup people --where 'boss = {"$ref":"people/1"}' --count"#;

/// Print the entries that meet some conditions, as JSON Lines
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Query {
    /// The store's file
    store: PathBuf,
    /// The soup to search
    soup: String,
    /// A condition that must hold; OP is =, !=, <, <=, >, >=, has or prefix
    #[arg(long = "where", value_name = "PATH OP JSON")]
    conditions: Vec<Condition>,
    /// Compare and order strings without regard to case and accents
    #[arg(long)]
    fold: bool,
    /// Compare and order strings without regard to case
    #[arg(long, conflicts_with = "fold")]
    caseless: bool,
    /// Each word of TEXT must start a word in some string of the entry
    #[arg(long, value_name = "TEXT")]
    words: Option<String>,
    /// Look for the words only at or below this path
    #[arg(long = "in", value_name = "PATH", requires = "words")]
    word_paths: Vec<Path>,
    /// Order by the value here, and not by id; entries that lack it come last. Another breaks ties
    #[arg(long, value_name = "PATH")]
    order: Vec<Path>,
    /// Turn the order round
    #[arg(long)]
    reverse: bool,
    /// Stop after this many entries
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Print only how many entries there are
    #[arg(long, conflicts_with = "ids")]
    count: bool,
    /// Print each entry's name, SOUP/ID, and not its value
    #[arg(long)]
    ids: bool,
    /// Print which index would be used, and run nothing
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    form: JsonForm,
}

impl Query {
    pub fn run(self) -> Result<()> {
        let snapshot = Store::open_read_only(&self.store)?.read()?;
        let (query, mut out) = (self.build(&snapshot)?, console::data());
        if self.explain {
            writeln!(out, "{}", printable(&query.explain()?.to_string()))?;
        } else if self.count {
            writeln!(out, "{}", query.count()?)?;
        } else {
            for entry in query {
                match entry? {
                    entry if self.ids => {
                        writeln!(out, "{}", printable(&entry.reference().to_string()))?
                    }
                    entry => snapshot.export_entry(entry, self.form.dialect(), &mut out)?,
                }
            }
        }
        Ok(out.flush()?)
    }

    fn build<'v>(&self, view: &'v View) -> Result<SoupQuery<'v>> {
        let all = view.query(find_soup(view, &self.soup)?);
        let mut query =
            self.conditions.iter().try_fold(all, |query, condition| condition.narrow(query))?;
        query = match &self.words {
            Some(text) if self.word_paths.is_empty() => query.words(text),
            Some(text) => query.words_in(&self.word_paths, text),
            None => query,
        };
        for path in &self.order {
            query = query.order_by(path);
        }
        if let Some(count) = self.limit {
            query = query.limit(count);
        }
        query = if self.caseless { query.caseless() } else { query };
        query = if self.fold { query.folded() } else { query };
        Ok(if self.reverse { query.reverse() } else { query })
    }
}
