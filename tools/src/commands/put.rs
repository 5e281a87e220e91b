//! `smolsoup put`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use smolsoup::{Error, Ref, Soup, StorageError, Transaction};

use super::beyond_json::BeyondJson;
use super::json_form::JsonForm;
use super::keys::ImportedKeys;
use crate::console;
use crate::input::Input;
use crate::names::{ObjectName, SoupOrObject};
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
            SoupOrObject::Soup(name) => {
                let add = |tx: &mut Transaction| {
                    let soup: Soup = tx.soup(name)?;
                    let add = |tx: &mut Transaction| {
                        tx.add_json(soup, &json, self.form.dialect())
                            .map_err(|error| self.blame(error))
                    };
                    ImportedKeys::of_soup(tx, soup)?.change(tx, None, add).map(Some)
                };
                match self.writing.change_or_create(&self.store, None, add) {
                    // Another process has made the store meanwhile.
                    Err(error)
                        if matches!(
                            error.downcast_ref(),
                            Some(smolsoup::Error::Storage(StorageError::AlreadyExists { .. }))
                        ) =>
                    {
                        self.writing.change(&self.store, add)
                    }
                    added => added,
                }
            }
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
        Input::Standard.read(encoding_rs::UTF_8, |text| Ok(text.read_to_end(&mut json)?))?;
        Ok(json)
    }

    fn replace(&self, tx: &mut Transaction, name: &ObjectName, json: &[u8]) -> Result<()> {
        let old = name.find(tx)?;
        let object = old.reference();
        let at_risk = if self.form.typed { None } else { Some(BeyondJson::within(old.value())?) };
        ImportedKeys::of_object(tx, object)?.change(tx, Some(object), |tx| {
            tx.replace_json(object, json, self.form.dialect())
                .map_err(|error| self.blame(error))?;
            Ok(object)
        })?;
        at_risk.map_or(Ok(()), |old| old.refuse_lookalikes(object, tx.entry(object)?.value()))
    }

    fn blame(&self, error: Error) -> anyhow::Error {
        match error {
            Error::Json { .. } if self.json != "-" => anyhow!("the JSON argument, {error}"),
            other => Input::Standard.blame(other),
        }
    }
}
