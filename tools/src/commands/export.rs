//! `smolsoup export`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use smolsoup::Store;

use super::json_form::JsonForm;
use crate::console;
use crate::names::find_soup;
use crate::parts::visit_all;

const EXAMPLES: &str = "\
Examples:
  smolsoup export team.soup people > people.jsonl";

/// Print a soup's entries as JSON Lines, in order of id
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Export {
    /// The store's file
    store: PathBuf,
    /// The soup to print
    soup: String,
    #[command(flatten)]
    form: JsonForm,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let snapshot = Store::open_read_only(&self.store)?.read()?;
        let (soup, mut out) = (find_soup(&snapshot, &self.soup)?, console::data());
        let last_id = snapshot.entries(soup).flatten().next_back().map_or(0, |last| last.id());
        let has_gaps = last_id > snapshot.count(soup)?;
        let mut refers_to_itself = false;
        for entry in snapshot.entries(soup) {
            let value = entry?.value();
            self.form.write_line(value, &mut out)?;
            if has_gaps && self.form.typed && !refers_to_itself {
                visit_all(value, &mut |_, part| {
                    let target = part.as_reference();
                    refers_to_itself |= target.is_some_and(|to| to == soup.reference(to.id()));
                    Ok(())
                })?;
            }
        }
        out.flush()?;
        if has_gaps && refers_to_itself {
            console::note(
                "These entries refer to each other, and their ids have gaps. An import would number \
                 them afresh, so the references would lead to other entries. `dump --archive` and \
                 `restore` keep ids.",
            );
        }
        Ok(())
    }
}
