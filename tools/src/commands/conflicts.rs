//! `smolsoup conflicts`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use smolsoup::{Conflict, Dialect, Item, View};

use crate::console;
use crate::reading::Reading;
use crate::text::printable;

const EXAMPLES: &str = "\
`kept` is what the store has at `path`, and `lost` is what the other side had. `removed` names the side that had nothing.
To dismiss a conflict, delete its `entry`.

Examples:
  smolsoup conflicts notes.soup
  smolsoup delete notes.soup smolsoup.conflicts/1";

/// Print a line of JSON for each conflict that sync has kept
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Conflicts {
    /// The store's file
    store: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

impl Conflicts {
    pub fn run(self) -> Result<()> {
        let snapshot = self.reading.open(&self.store)?.read()?;
        let mut out = console::data();
        for conflict in snapshot.conflicts()? {
            writeln!(out, "{}", printable(&line(&snapshot, &conflict)?))?;
        }
        Ok(out.flush()?)
    }
}

fn line(view: &View, conflict: &Conflict) -> Result<String> {
    let (object, other) = match &conflict.item {
        Item::Object(object) => (Some(object.to_string()), None),
        Item::Root(name) => (None, Some(("root", name.as_str()))),
        Item::Info(soup) => (None, Some(("info", soup.name()))),
        Item::Soup(soup) => (None, Some(("soup", soup.name()))),
        _ => (None, None),
    };
    let mut fields = vec![("object", json!(object).to_string())];
    fields.extend(other.map(|(key, name)| (key, json!(name).to_string())));
    fields.push(("path", json!(conflict.path.to_string()).to_string()));
    let entry = view.entry(conflict.entry)?;
    let mut removed = None;
    for side in ["kept", "lost"] {
        let mut text = Vec::new();
        match entry.get(side) {
            value if value.is_missing() => {
                removed = Some(side);
                text.extend(b"null");
            }
            value => value.write_json(Dialect::Typed, &mut text)?,
        }
        fields.push((side, String::from_utf8(text)?));
    }
    fields.extend(removed.map(|side| ("removed", json!(side).to_string())));
    fields.push(("kind", json!(conflict.kind).to_string()));
    fields.extend(conflict.rival.map(|rival| ("rival", json!(rival.to_string()).to_string())));
    fields.push(("entry", json!(conflict.entry.to_string()).to_string()));
    let fields =
        Vec::from_iter(fields.into_iter().map(|(key, value)| format!(r#""{key}":{value}"#)));
    Ok(format!("{{{}}}", fields.join(",")))
}
