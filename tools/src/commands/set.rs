//! `smolsoup set`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use smolsoup::{Path, Ref, Transaction};

use super::beyond_json::BeyondJson;
use super::json_form::JsonForm;
use super::keys::ImportedKeys;
use super::selection::Selection;
use crate::console;
use crate::names::SoupOrObject;
use crate::text::counted;
use crate::writing::{Writing, nothing_was};

const EXAMPLES: &str = r#"Dicts are made where a key is missing. The path stays inside the object.

Examples:
  smolsoup set team.soup people/1 age 37
  smolsoup set team.soup people/1 address.city '"Oslo"'
  smolsoup set team.soup people/2 boss '{"$ref":"people/1"}' --typed
  smolsoup set team.soup people is_adult true --where 'age >= 18'"#;

/// Change one value in an entry, or in all that meet a condition
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Set {
    /// The store's file
    store: PathBuf,
    /// An entry, @ID for a loose object, or a soup with --where
    #[arg(value_name = "SOUP[/ID]")]
    target: SoupOrObject,
    /// The way to the value
    path: Path,
    /// One JSON value
    #[arg(allow_negative_numbers = true)]
    json: String,
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    form: JsonForm,
    #[command(flatten)]
    writing: Writing,
}

impl Set {
    pub fn run(self) -> Result<()> {
        self.selection.check(&self.target);
        let changed = self.writing.change(&self.store, |tx| {
            let objects = self.selection.objects(tx, &self.target)?;
            let Some(&first) = objects.first() else { return Ok(0) };
            let keys = ImportedKeys::of_object(tx, first)?;
            for &object in &objects {
                keys.change(tx, Some(object), |tx| self.change(tx, object).map(|()| object))?;
            }
            Ok(objects.len() as u64)
        });
        let count = changed.map_err(nothing_was("changed"))?;
        if let SoupOrObject::Soup(_) = self.target {
            console::note(format_args!("Changed {}.", counted(count, "entry")));
        }
        Ok(())
    }

    fn change(&self, tx: &mut Transaction, object: Ref) -> Result<()> {
        let old = tx.entry(object)?;
        let object = old.reference();
        let at_risk = if self.form.typed { None } else { Some(BeyondJson::within(old.value())?) };
        tx.set_json(object, &self.path, &self.json, self.form.dialect()).map_err(|error| {
            match error {
                smolsoup::Error::Json { .. } => anyhow!("the JSON argument, {error}"),
                other => other.into(),
            }
        })?;
        at_risk.map_or(Ok(()), |old| old.refuse_lookalikes(object, tx.entry(object)?.value()))
    }
}
