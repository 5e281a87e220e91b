//! `smolsoup import`.

use std::path::PathBuf;

use anyhow::Result;
use smolsoup::{Path, Soup, Split, Transaction};

use super::json_form::JsonForm;
use crate::console;
use crate::input::Input;
use crate::linking::{Link, Staging, Unmatched};
use crate::text::{counted, grouped};
use crate::writing::{Writing, abort_on_ctrl_c, nothing_was};

const EXAMPLES: &str = "\
An input that is one array gives an entry for each element. Other input, such as JSON Lines, gives \
an entry for each top-level value. The store and the soup are made if they do not exist.

Examples:
  smolsoup import team.soup people people.json
  smolsoup import team.soup people reply.json --at data.items
  smolsoup import team.soup people people.json --link boss=people:email
  smolsoup import team.soup people newer.json --upsert email --link boss=people:email";

/// Add entries from JSON, all or none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Import {
    /// The store's file
    store: PathBuf,
    /// The soup to add to
    soup: String,
    /// JSON in UTF-8, or in UTF-16 with a byte order mark; - is standard input
    #[arg(value_name = "FILE", required = true)]
    inputs: Vec<Input>,
    /// Make each top-level value one entry, arrays too (implied for .jsonl and .ndjson)
    #[arg(long)]
    whole: bool,
    /// Take the entries from the array at this path
    #[arg(long, value_name = "PATH", conflicts_with = "whole")]
    at: Option<Path>,
    /// Turn the value at PATH, or each element there, into a reference to the entry of SOUP whose
    /// KEYPATH equals it
    #[arg(long = "link", value_name = "PATH=SOUP:KEYPATH")]
    links: Vec<Link>,
    /// What becomes of a value that is to be linked, and matches no entry
    #[arg(long, value_enum, default_value_t, requires = "links")]
    unmatched: Unmatched,
    /// Replace the entry that has an equal value at this path, keeping its id, and add the others
    #[arg(long, value_name = "KEYPATH")]
    upsert: Option<Path>,
    #[command(flatten)]
    form: JsonForm,
    /// The size of a full page in a new store, from 1MiB to 64MiB [default: 4MiB]
    #[arg(long, value_name = "SIZE", value_parser = page_size)]
    page_size: Option<u32>,
    #[command(flatten)]
    writing: Writing,
}

impl Import {
    pub fn run(self) -> Result<()> {
        abort_on_ctrl_c()?;
        let imported =
            self.writing.change_or_create(&self.store, self.page_size, |tx| self.add_all(tx));
        console::note(imported.map_err(nothing_was("imported"))?);
        Ok(())
    }

    /// Returns what to tell the user once it is committed.
    fn add_all(&self, tx: &mut Transaction) -> Result<String> {
        let soup: Soup = tx.soup(&self.soup)?;
        if self.links.is_empty() && self.upsert.is_none() {
            return Ok(format!(
                "Imported {} into {}.",
                counted(self.read_inputs(tx, soup)?, "entry"),
                self.soup
            ));
        }
        let staging = Staging::new(tx, soup, &self.links)?;
        let count = self.read_inputs(tx, staging.input)?;
        let outcome = staging.finish(tx, self.upsert.as_ref(), &self.links, self.unmatched)?;
        let mut report = format!("Imported {} into {}", counted(count, "entry"), self.soup);
        if self.upsert.is_some() {
            report += &format!(" ({} new)", grouped(count - outcome.replaced));
        }
        for (link, [made, unmatched]) in self.links.iter().zip(outcome.links) {
            if made + unmatched == 0 && count > 0 {
                console::note(format_args!("No entry has a value at {} to link.", link.path));
            }
            report += &format!(", with {} at {}", counted(made, "link"), link.path);
            report += &if unmatched > 0 {
                format!(" ({} unmatched)", grouped(unmatched))
            } else {
                String::new()
            };
        }
        Ok(report + ".")
    }

    fn read_inputs(&self, tx: &mut Transaction, soup: Soup) -> Result<u64> {
        let mut count = 0;
        for input in &self.inputs {
            let split = self.split(input);
            let dialect = self.form.dialect();
            let added = input.read(|text| tx.import_json(soup, text, split, dialect))?;
            let newest = tx.entries(soup).next_back().transpose()?;
            let is_array = newest.is_some_and(|entry| entry.as_array().is_some());
            if added == 0 {
                console::note(format_args!("{input} holds no entries."));
            } else if added == 1 && is_array && split == Split::Whole && !self.whole {
                console::note(format_args!(
                    "{input} is named as JSON Lines, so its one array is one entry. \
                     For an entry per element, name it .json."
                ));
            }
            count += added;
        }
        Ok(count)
    }

    fn split(&self, input: &Input) -> Split<'_> {
        match &self.at {
            Some(path) => Split::At(path),
            None if self.whole || input.is_json_lines() => Split::Whole,
            None => Split::Auto,
        }
    }
}

fn page_size(text: &str) -> Result<u32, &'static str> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let unit_bytes = match unit.trim().to_ascii_lowercase().as_str() {
        "" => Some(1),
        "k" | "kib" => Some(1 << 10),
        "m" | "mib" => Some(1 << 20),
        _ => None,
    };
    let bytes = digits.parse::<u32>().ok().and_then(|count| count.checked_mul(unit_bytes?));
    bytes
        .filter(|bytes| (1 << 20..=64 << 20).contains(bytes))
        .ok_or("expected 1MiB to 64MiB, such as 8MiB")
}
