//! `smolsoup watch`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use smolsoup::{Notice, SoupChanges, Store};

use crate::console;
use crate::keys::Keys;
use crate::names::find_soup;
use crate::text::printable;

const EXAMPLES: &str = r#"It runs until it is stopped. Commits that it fell behind on may come as one.

Examples:
  smolsoup watch team.soup
  smolsoup watch team.soup people | jq -r '.added[]'"#;

/// Print a line of JSON for each commit from now on
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Watch {
    /// The store's file
    store: PathBuf,
    /// Only this soup
    soup: Option<String>,
    #[command(flatten)]
    keys: Keys,
}

impl Watch {
    pub fn run(self) -> Result<()> {
        let store = self.keys.open_read_only(&self.store)?;
        let subscription = match &self.soup {
            Some(name) => store.subscribe_to(find_soup(&*store.read()?, name)?)?,
            None => store.subscribe()?,
        };
        console::note(format_args!("Watching {}.", self.store.display()));
        let mut out = console::data();
        for notice in subscription {
            writeln!(out, "{}", printable(&line(&store, notice)?))?;
            out.flush()?;
        }
        Ok(())
    }
}

fn line(store: &Store, notice: Notice) -> Result<String> {
    let Notice::Commit { number, soups, loose, roots, .. } = notice else {
        // Reading says why, if the store is gone or damaged.
        return Ok(format!(r#"{{"commit":{},"missed":true}}"#, store.read()?.commit_number()));
    };
    let names = |ids: fn(&SoupChanges) -> &Vec<u64>, loose: &[smolsoup::Ref]| {
        let entries = soups
            .iter()
            .flat_map(|changes| ids(changes).iter().map(|&id| changes.soup.reference(id)));
        json!(Vec::from_iter(entries.chain(loose.iter().copied()).map(|object| object.to_string())))
    };
    let added = names(|soup| &soup.added, &loose.added);
    let changed = names(|soup| &soup.changed, &loose.changed);
    let removed = names(|soup| &soup.removed, &loose.removed);
    let mut line =
        format!(r#"{{"commit":{number},"added":{added},"changed":{changed},"removed":{removed}"#);
    let infos = soups
        .iter()
        .filter(|changes| changes.has_new_info)
        .map(|changes| changes.soup.name().to_string());
    for (key, names) in [("roots", roots), ("info", infos.collect())] {
        if !names.is_empty() {
            line += &format!(r#","{key}":{}"#, json!(names));
        }
    }
    Ok(line + "}")
}
