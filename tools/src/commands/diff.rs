//! `smolsoup diff`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use smolsoup::{Change, Diff, Difference, Item};

use crate::console;
use crate::keys::Keys;
use crate::text::printable;

const EXAMPLES: &str = "\
Examples:
  smolsoup diff team.soup monday
  smolsoup diff team.soup monday friday";

/// Print a line of JSON for each object that differs between two snapshots
#[derive(clap::Args)]
#[command(name = "diff", after_help = EXAMPLES)]
pub struct Compare {
    /// The store's file
    store: PathBuf,
    /// A named snapshot
    from: String,
    /// Another; by default, the latest commit
    to: Option<String>,
    #[command(flatten)]
    keys: Keys,
}

impl Compare {
    pub fn run(self) -> Result<()> {
        let store = self.keys.open_read_only(&self.store)?;
        let from = store.read_snapshot(&self.from)?;
        let to = self.to.as_ref().map_or_else(|| store.read(), |name| store.read_snapshot(name))?;
        let diff = from.diff(&to)?;
        let mut out = console::data();
        for difference in diff.iter() {
            line(&diff, difference?)?
                .iter()
                .try_for_each(|line| writeln!(out, "{}", printable(line)))?;
        }
        Ok(out.flush()?)
    }
}

fn line(diff: &Diff, Difference { item, change, paths, .. }: Difference) -> Result<Option<String>> {
    let (word, view) = match change {
        Change::Added => ("added", diff.after()),
        Change::Changed => ("changed", diff.after()),
        Change::Removed => ("removed", diff.before()),
    };
    let (key, name) = match item {
        Item::Object(object) => ("object", object.to_string()),
        Item::Root(name) => ("root", name),
        Item::Info(soup) => ("info", soup.name().into()),
        // The lines of its entries say that it has come or gone.
        Item::Soup(soup) if change != Change::Changed && view.count(soup)? > 0 => return Ok(None),
        Item::Soup(soup) => ("soup", soup.name().into()),
        other => ("other", other.to_string()),
    };
    let paths = match Vec::from_iter(paths.iter().map(ToString::to_string)) {
        paths if paths.is_empty() => String::new(),
        paths => format!(r#","paths":{}"#, json!(paths)),
    };
    Ok(Some(format!(r#"{{"{key}":{},"change":"{word}"{paths}}}"#, json!(name))))
}
