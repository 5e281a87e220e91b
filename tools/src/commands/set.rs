//! `smolsoup set`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use smolsoup::{Path, Transaction};

use super::beyond_json::BeyondJson;
use super::json_form::JsonForm;
use crate::names::ObjectName;
use crate::writing::{Writing, nothing_was};

const EXAMPLES: &str = r#"Dicts are made where a key is missing. The path stays inside the object.

Examples:
  smolsoup set team.soup people/1 age 37
  smolsoup set team.soup people/1 address.city '"Oslo"'
  smolsoup set team.soup people/2 boss '{"$ref":"people/1"}' --typed"#;

/// Change one value in an entry
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Set {
    /// The store's file
    store: PathBuf,
    /// An entry, or @ID for a loose object
    #[arg(value_name = "SOUP/ID")]
    object: ObjectName,
    /// The way to the value
    path: Path,
    /// One JSON value
    #[arg(allow_negative_numbers = true)]
    json: String,
    #[command(flatten)]
    form: JsonForm,
    #[command(flatten)]
    writing: Writing,
}

impl Set {
    pub fn run(self) -> Result<()> {
        self.writing.change(&self.store, |tx| self.change(tx)).map_err(nothing_was("changed"))
    }

    fn change(&self, tx: &mut Transaction) -> Result<()> {
        let old = self.object.find(tx)?;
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
