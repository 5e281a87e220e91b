//! `smolsoup get`.

use std::io::{self, IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use smolsoup::{Content, Entry, OwnedValue, Path, Step, Value, View};

use super::json_form::JsonForm;
use crate::console;
use crate::names::{ObjectName, suggestion};
use crate::reading::Reading;
use crate::render::preview::extent;
use crate::text::Line;

const EXAMPLES: &str = "\
Examples:
  smolsoup get team.soup people/17
  smolsoup get team.soup people/17 boss.boss.name
  smolsoup get team.soup people/17 photo --raw > photo.jpg";

/// Print one value as JSON
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Get {
    /// The store's file
    store: PathBuf,
    /// An entry, or @ID for a loose object
    #[arg(value_name = "SOUP/ID")]
    object: ObjectName,
    /// The way to a value inside it, which follows references; with [*] it gives an array of all
    path: Option<Path>,
    #[command(flatten)]
    form: JsonForm,
    /// Write the bytes of a blob or a string, with nothing added
    #[arg(long, conflicts_with = "typed")]
    raw: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Get {
    pub fn run(self) -> Result<()> {
        let snapshot = self.reading.open(&self.store)?.read()?;
        let object = self.object.find(&snapshot)?;
        let path = self.path.unwrap_or_default();
        let mut out = console::data();
        if path.has_each() && !self.raw {
            let values =
                snapshot.values_at(object, &path)?.into_iter().map(Value::decode::<OwnedValue>);
            self.form.write_owned(&values.collect::<Result<_, _>>()?, &mut out)?;
        } else if self.raw {
            write_raw(&snapshot, object, follow(&snapshot, object, &path)?, &mut out)?;
        } else {
            self.form.write_line(follow(&snapshot, object, &path)?, &mut out)?;
        }
        Ok(out.flush()?)
    }
}

/// Goes step by step, to be able to say which step leads nowhere.
fn follow<'v>(view: &'v View, object: Entry<'v>, path: &Path) -> Result<Value<'v>> {
    let mut value = object.value();
    for (taken, step) in path.steps().enumerate() {
        let next = view.follow(value, Path::from_iter([step]))?;
        if next.is_missing() {
            let so_far: Path = path.steps().take(taken + 1).collect();
            bail!(
                "{} has nothing at {so_far}: {}",
                object.reference(),
                dead_end(view, value, step)?
            );
        }
        value = next;
    }
    Ok(value)
}

fn dead_end(view: &View, value: Value<'_>, step: Step<'_>) -> Result<String> {
    let value = match value.as_reference() {
        Some(to) => match view.get(to)? {
            Some(target) => target.value(),
            None => return Ok(format!("the way leads through {to}, which is gone")),
        },
        None => value,
    };
    Ok(match (value.content(), step) {
        (Content::Dict(dict), Step::Key(key)) => {
            format!("there is no such key. {}", suggestion(key, &dict.keys().collect::<Vec<_>>()))
        }
        (Content::Array(_), Step::Index(_)) => format!("the array has {}", extent(value)),
        (_, Step::Tagged(..)) => "it is another variant".into(),
        (_, Step::Key(_)) => format!("expected a dict, found {}", value.type_name()),
        _ => format!("expected an array, found {}", value.type_name()),
    })
}

fn write_raw(view: &View, object: Entry<'_>, value: Value<'_>, out: &mut impl Write) -> Result<()> {
    let object = value.as_reference().map(|to| view.entry(to)).transpose()?.unwrap_or(object);
    let value = if value.as_reference().is_some() { object.value() } else { value };
    let is_terminal = io::stdout().is_terminal();
    if let Some(text) = value.as_str() {
        if is_terminal {
            return Ok(console::print(text.lines().map(|line| Line::from(line.to_string())))?);
        }
        return Ok(out.write_all(text.as_bytes())?);
    }
    let mut bytes: Box<dyn io::Read> = match value.content() {
        Content::LongBlob(_) => Box::new(view.open_blob(object.reference().cast())?),
        _ => Box::new(value.as_bytes().ok_or_else(|| {
            anyhow!("`--raw` needs a blob or a string, and this is {}", value.type_name())
        })?),
    };
    ensure!(!is_terminal, "a blob's bytes could upset the terminal. Redirect them to a file.");
    io::copy(&mut bytes, out)?;
    Ok(())
}
