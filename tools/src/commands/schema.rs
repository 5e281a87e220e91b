//! `smolsoup schema`.

use std::path::PathBuf;

use anyhow::Result;

use crate::console;
use crate::names::find_soup;
use crate::reading::Reading;
use crate::render::schema::schema;
use crate::text::Line;

const EXAMPLES: &str = "\
For a soup that no struct has been declared for, it reads every entry, and shows the fields that they have.

Examples:
  smolsoup schema team.soup
  smolsoup schema team.soup people";

/// Show fields, types, indexes and rules
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Schema {
    /// The store's file
    store: PathBuf,
    /// Only this soup
    soup: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

impl Schema {
    pub fn run(self) -> Result<()> {
        let snapshot = self.reading.open(&self.store)?.read()?;
        let soups = match &self.soup {
            Some(name) => vec![find_soup(&snapshot, name)?],
            None => snapshot.soups().collect(),
        };
        if soups.is_empty() {
            console::note("The store has no soups.");
        }
        for (place, soup) in soups.into_iter().enumerate() {
            console::print(
                (place > 0).then(Line::default).into_iter().chain(schema(&snapshot, soup)?),
            )?;
        }
        Ok(())
    }
}
