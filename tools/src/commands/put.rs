//! `smolsoup put`.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use smolsoup::{Content, Error, Ref, Soup, Transaction, Value};

use super::json_form::JsonForm;
use crate::console;
use crate::input::Input;
use crate::names::{ObjectName, SoupOrObject};
use crate::parts::visit_all;
use crate::writing::{Writing, nothing_was};

const EXAMPLES: &str = r#"Examples:
  smolsoup put team.soup people '{"name": "Ada"}'
  smolsoup get --typed team.soup people/1 | jq '.age = 37' | smolsoup put --typed team.soup people/1 -"#;

/// Add an entry and print its name, or replace one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Put {
    /// The store's file
    store: PathBuf,
    /// The soup to add to, or the entry to replace
    #[arg(value_name = "SOUP[/ID]")]
    target: SoupOrObject,
    /// One JSON value; - or nothing is standard input
    #[arg(allow_negative_numbers = true, default_value = "-", hide_default_value = true)]
    json: String,
    #[command(flatten)]
    form: JsonForm,
    #[command(flatten)]
    writing: Writing,
}

impl Put {
    pub fn run(self) -> Result<()> {
        let added = self.store().map_err(nothing_was("stored"))?;
        Ok(console::print(added.map(|entry| entry.to_string().into()))?)
    }

    fn store(&self) -> Result<Option<Ref>> {
        // Read before the store is locked: the input may come from a slow pipeline.
        let json = self.text()?;
        match &self.target {
            SoupOrObject::Soup(name) => self.writing.change_or_create(&self.store, None, |tx| {
                let soup: Soup = tx.soup(name)?;
                Ok(Some(
                    tx.add_json(soup, &json, self.form.dialect())
                        .map_err(|error| self.blame(error))?,
                ))
            }),
            SoupOrObject::Object(name) => {
                self.writing.change(&self.store, |tx| self.replace(tx, name, &json)).map(|()| None)
            }
        }
    }

    fn text(&self) -> Result<Vec<u8>> {
        if self.json != "-" {
            return Ok(self.json.clone().into_bytes());
        }
        let mut json = Vec::new();
        Input::Standard.read(|text| Ok(text.read_to_end(&mut json)?))?;
        Ok(json)
    }

    fn replace(&self, tx: &mut Transaction, name: &ObjectName, json: &[u8]) -> Result<()> {
        let old = name.find(tx)?;
        let object = old.reference();
        let at_risk = if self.form.typed { None } else { Some(BeyondJson::within(old.value())?) };
        tx.replace_json(object, json, self.form.dialect()).map_err(|error| self.blame(error))?;
        at_risk.map_or(Ok(()), |old| old.refuse_lookalikes(object, tx.entry(object)?.value()))
    }

    fn blame(&self, error: Error) -> anyhow::Error {
        match error {
            Error::Json { .. } if self.json != "-" => anyhow!("the JSON argument, {error}"),
            other => Input::Standard.blame(other),
        }
    }
}

/// The values in an object that plain JSON prints as dicts, and would read back as dicts.
#[derive(Default)]
struct BeyondJson {
    /// From the printed form to the type's name.
    printed: HashMap<String, &'static str>,
    /// The paths of references, to catch one that was edited to name another target.
    references: HashSet<String>,
}

impl BeyondJson {
    fn within(object: Value<'_>) -> Result<Self> {
        let mut found = Self::default();
        visit_all(object, &mut |trail, value| {
            if value.as_reference().is_some() {
                found.references.insert(trail.path().to_string());
            }
            if !matches!(value.content(), Content::Dict(_) | Content::Array(_) | Content::String(_))
            {
                let json = value.to_json()?;
                if json.starts_with('{') {
                    found.printed.insert(json, value.type_name());
                }
            }
            Ok(())
        })?;
        Ok(found)
    }

    fn refuse_lookalikes(&self, object: Ref, new: Value<'_>) -> Result<()> {
        visit_all(new, &mut |trail, value| {
            let only_key =
                value.as_dict().filter(|dict| dict.len() == 1).and_then(|dict| dict.keys().next());
            let Some(key) = only_key.filter(|key| key.starts_with('$')) else { return Ok(()) };
            let path = trail.path().to_string();
            let lost = match self.printed.get(&value.to_json()?) {
                Some(type_name) => type_name,
                None if matches!(key, "$ref" | "$weak") && self.references.contains(&path) => {
                    "a reference"
                }
                None => return Ok(()),
            };
            let at = if path.is_empty() { path } else { format!(", at {path}") };
            bail!(
                "{object}{at}: this would turn {lost} into a plain dict. To keep it, get and put with `--typed`"
            )
        })
    }
}
