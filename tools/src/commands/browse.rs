//! `smolsoup browse`.

use std::path::PathBuf;

use anyhow::Result;

use crate::browse::{Browser, interact};
use crate::names::SoupOrObject;
use crate::reading::Reading;

const EXAMPLES: &str = "\
It only reads. Enter follows a reference, Backspace returns, ? lists the keys and q quits.

Examples:
  smolsoup browse team.soup
  smolsoup browse team.soup people/17";

/// Explore a store in the terminal
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Browse {
    /// The store's file
    store: PathBuf,
    /// The soup or object to start at
    #[arg(value_name = "SOUP[/ID]")]
    start: Option<SoupOrObject>,
    #[command(flatten)]
    reading: Reading,
}

impl Browse {
    pub fn run(self) -> Result<()> {
        interact(Browser::new(self.reading.open(&self.store)?, self.start.as_ref())?)
    }
}
