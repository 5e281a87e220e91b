//! `smolsoup import`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use encoding_rs::Encoding;
use smolsoup::{Path, Soup, Split, Step, Transaction, View};
use smolsoup_sql::table::Table;

use super::json_form::JsonForm;
use crate::console;
use crate::csv::{CsvOptions, Destination, LinkKey, Source};
use crate::file_kind::FileKind;
use crate::input::{Input, Undecodable};
use crate::linking::{Link, Staging, Unmatched};
use crate::names::find_soup;
use crate::text::{counted, grouped};
use crate::writing::{Writing, abort_on_ctrl_c, nothing_was};

const EXAMPLES: &str = "\
An input that is one array gives an entry for each element. Other input, such as JSON Lines, gives \
an entry for each top-level value. CSV and TSV give an entry for each row, and a column is numeric only if every cell is. \
The store and the soup are made if they do not exist.

Examples:
  smolsoup import team.soup people people.json
  smolsoup import team.soup people reply.json --at data.items
  smolsoup import team.soup people people.json --link boss=people:email
  smolsoup import team.soup people newer.json --upsert email --link boss=people:email
  smolsoup import team.soup people people.csv
  smolsoup import team.soup people report.txt --format tsv --skip 2 --decimal comma";

/// Add entries from JSON, CSV or TSV, all or none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Import {
    /// The store's file
    store: PathBuf,
    /// The soup to add to
    soup: String,
    /// The files to read; - is standard input
    #[arg(value_name = "FILE", required = true)]
    inputs: Vec<Input>,
    /// What the files hold [default: csv or tsv if a name ends so, else json]
    #[arg(long, value_enum)]
    format: Option<InputFormat>,
    /// The encoding of a file that has no byte order mark, such as windows-1252
    #[arg(long, value_name = "NAME", default_value = "utf-8", value_parser = encoding)]
    encoding: &'static Encoding,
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
    #[command(flatten)]
    csv: CsvOptions,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum InputFormat {
    #[value(alias = "jsonl")]
    Json,
    Csv,
    Tsv,
}

impl Import {
    pub fn run(self) -> Result<()> {
        abort_on_ctrl_c()?;
        let is_json = self.inputs.iter().all(|input| self.format_of(input) == InputFormat::Json);
        self.check_inputs(is_json)?;
        let imported = self
            .writing
            .change_or_create(&self.store, self.page_size, |tx| self.add_all(tx, is_json));
        let advice = |error: anyhow::Error| match self.advice(&error, is_json) {
            Some(advice) => anyhow!("{error} {advice}"),
            None => error,
        };
        console::note(imported.map_err(nothing_was("imported")).map_err(advice)?);
        Ok(())
    }

    fn format_of(&self, input: &Input) -> InputFormat {
        let kind = if let Input::File(path) = input { FileKind::of(path) } else { None };
        self.format.unwrap_or(match kind {
            Some(FileKind::Csv) => InputFormat::Csv,
            Some(FileKind::Tsv) => InputFormat::Tsv,
            _ => InputFormat::Json,
        })
    }

    fn check_inputs(&self, is_json: bool) -> Result<()> {
        for input in &self.inputs {
            input.require_kind(&[FileKind::Json, FileKind::Csv, FileKind::Tsv])?;
            if !is_json && self.format_of(input) == InputFormat::Json {
                bail!(
                    "{input} is not named as CSV, as other files here are. Import it by itself, or add --format."
                );
            }
        }
        if is_json && self.csv != CsvOptions::default() {
            bail!("the input is read as JSON, and some options are for CSV. Add --format csv.");
        } else if !is_json && (self.whole || self.at.is_some() || self.form.typed) {
            bail!("--whole, --at and --typed are for JSON, and the input is read as CSV.");
        }
        Ok(())
    }

    fn advice(&self, error: &anyhow::Error, is_json: bool) -> Option<&'static str> {
        let is_at_start = error.to_string().contains(", line 1, column ");
        if error.is::<Undecodable>() {
            Some("If it is not UTF-8, name its encoding, as in --encoding windows-1252.")
        } else if is_json
            && is_at_start
            && self.format.is_none()
            && self
                .inputs
                .iter()
                .all(|input| !matches!(input, Input::File(path) if FileKind::of(path).is_some()))
        {
            Some("If it is a table, add --format csv or --format tsv.")
        } else {
            None
        }
    }

    /// Returns what to tell the user once it is committed.
    fn add_all(&self, tx: &mut Transaction, is_json: bool) -> Result<String> {
        let soup: Soup = tx.soup(&self.soup)?;
        let table = (!is_json).then(|| Table::of(tx, soup)).transpose()?;
        if is_json && Table::if_imported(tx, soup)?.is_some_and(|table| table.has_links()) {
            bail!(
                "{} has a foreign key from SQLite that JSON would not keep. Add its rows as CSV, in SQL or with `put`.",
                self.soup
            );
        }
        let overwrites = table.as_ref().is_some_and(|table| self.upserts_by_id(table));
        let read_into = |tx: &mut Transaction, staging: Option<Soup>| match &table {
            Some(table) => self.read_tables(
                tx,
                Destination {
                    table,
                    staging,
                    overwrites,
                    replaces: self.upsert.is_some(),
                    links: self.link_keys(tx)?,
                },
            ),
            None => self.read_json(tx, staging.unwrap_or(soup)),
        };
        if self.links.is_empty() && (self.upsert.is_none() || overwrites) {
            return Ok(format!(
                "Imported {} into {}.",
                counted(read_into(tx, None)?, "entry"),
                self.soup
            ));
        }
        let staging = Staging::new(tx, soup, &self.links)?;
        let count = read_into(tx, Some(staging.input))?;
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

    /// Whether the key to upsert by is the one that a table from SQLite has as its entries' ids.
    fn upserts_by_id(&self, table: &Table) -> bool {
        let key = self.upsert.as_ref().and_then(only_key);
        table.columns().iter().any(|column| {
            column.is_id() && key.is_some_and(|key| key.eq_ignore_ascii_case(column.name()))
        })
    }

    /// A key has to be read as its targets' keys are, or `7` would not find `"7"`.
    fn link_keys(&self, view: &View) -> Result<Vec<(&str, LinkKey<'_>)>> {
        let mut keys = Vec::new();
        for link in &self.links {
            let Some(column) = only_key(&link.path) else { continue };
            let first =
                view.query(find_soup(view, &link.soup)?).filter_key(&link.key, |_| true).first()?;
            let key = match first.map(|entry| view.values_at(entry, &link.key)).transpose()? {
                Some(values) if values.iter().any(|value| value.as_str().is_some()) => {
                    LinkKey::Text
                }
                None if let Some(key) = only_key(&link.key) => LinkKey::Like(key),
                _ => LinkKey::Other,
            };
            keys.push((column, key));
        }
        Ok(keys)
    }

    fn read_tables(&self, tx: &mut Transaction, destination: Destination<'_>) -> Result<u64> {
        let mut sources = Vec::new();
        for input in &self.inputs {
            let delimiter = if self.format_of(input) == InputFormat::Tsv { b'\t' } else { b',' };
            sources.push(Source::new(tx, input, delimiter, self.encoding)?);
        }
        let count = crate::csv::import(tx, &mut sources, &self.csv, &destination)?;
        if sources.iter().any(Source::is_in_store) {
            tx.collect()?;
        }
        Ok(count)
    }

    fn read_json(&self, tx: &mut Transaction, soup: Soup) -> Result<u64> {
        let mut count = 0;
        for input in &self.inputs {
            let split = self.split(input);
            let dialect = self.form.dialect();
            let added =
                input.read(self.encoding, |text| tx.import_json(soup, text, split, dialect))?;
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

fn only_key(path: &Path) -> Option<&str> {
    if let [Step::Key(key)] = Vec::from_iter(path.steps())[..] { Some(key) } else { None }
}

fn encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("expected a name such as utf-8, windows-1252 or shift_jis")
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
