//! `smolsoup export`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use super::json_form::JsonForm;
use crate::console;
use crate::names::find_soup;
use crate::output::{Format, write_entries};
use crate::reading::Reading;

const EXAMPLES: &str = "\
With --typed, the lines of a soup that has references, or is referred to, start with a label. By \
that, `import --typed` keeps ids and references right.

Examples:
  smolsoup export team.soup people > people.jsonl
  smolsoup export team.soup people --format csv > people.csv";

/// Print a soup's entries in order of id
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// The store's file
    store: PathBuf,
    /// The soup to print
    soup: String,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    form: JsonForm,
    #[command(flatten)]
    reading: Reading,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let snapshot = self.reading.open(&self.store)?.read()?;
        let soup = find_soup(&snapshot, &self.soup)?;
        let mut out = console::data();
        match self.format {
            Format::Jsonl => snapshot.export_json(soup, self.form.dialect(), &mut out)?,
            format => write_entries(
                (&snapshot, soup),
                snapshot.query(soup),
                (format, self.form.dialect()),
                &mut out,
            )?,
        }
        Ok(out.flush()?)
    }
}
