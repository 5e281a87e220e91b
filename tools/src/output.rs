//! Rows with named columns, in the formats of `--format`.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use comfy_table::{CellAlignment, ContentArrangement, presets};
use smolsoup::{Dialect, Entry, OwnedValue, Soup, View};
use smolsoup_sql::table::{DistinctNames, Table};

use crate::console;
use crate::text::{formula, printable};

/// A table's columns are as wide as their cells, so it holds this many rows before it prints any.
const ROWS_PER_TABLE: usize = 10_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A line of JSON for each row
    #[default]
    #[value(alias = "json")]
    Jsonl,
    /// Cells between commas, under a header
    Csv,
    /// The same with tabs
    Tsv,
    /// Aligned columns, for people
    Table,
    /// A table in Markdown
    Markdown,
}

/// Prints rows as they come. It prints nothing before the first, so a query that fails at once leaves no header.
pub struct Rows<W: Write> {
    names: Vec<String>,
    has_header: bool,
    printer: Printer<W>,
}

enum Printer<W: Write> {
    Json(W, Dialect),
    /// Whether a terminal is reading.
    Separated(Box<csv::Writer<W>>, bool),
    Table(W, Vec<Vec<comfy_table::Cell>>),
    Markdown(W),
}

impl<W: Write> Rows<W> {
    pub fn new<'n>(
        format: Format,
        dialect: Dialect,
        names: impl IntoIterator<Item = &'n str>,
        out: W,
    ) -> Self {
        // A JSON object would keep only one of two columns with the same name.
        let mut taken = DistinctNames::default();
        let mut seen = std::collections::HashSet::new();
        let distinct = |name: &'n str| {
            let numbered = taken.take(name);
            if seen.insert(name) { name.to_string() } else { numbered }
        };
        let separated = |delimiter, out| {
            let writer = csv::WriterBuilder::new().delimiter(delimiter).from_writer(out);
            Printer::Separated(writer.into(), io::stdout().is_terminal())
        };
        let printer = match format {
            Format::Jsonl => Printer::Json(out, dialect),
            Format::Csv => separated(b',', out),
            Format::Tsv => separated(b'\t', out),
            Format::Table => Printer::Table(out, Vec::new()),
            Format::Markdown => Printer::Markdown(out),
        };
        Self { names: names.into_iter().map(distinct).collect(), has_header: false, printer }
    }

    pub fn push(&mut self, row: Vec<OwnedValue>) -> Result<()> {
        self.print_header()?;
        match &mut self.printer {
            Printer::Json(out, dialect) => {
                dialect.write(
                    &OwnedValue::Dict(self.names.iter().cloned().zip(row).collect()),
                    &mut *out,
                )?;
                out.write_all(b"\n")?;
            }
            Printer::Separated(out, is_terminal) => {
                for value in &row {
                    let text = text_of(value, "")?;
                    let text = if value.as_f64().is_some() { text } else { formula::defused(text) };
                    out.write_field(
                        if *is_terminal { printable(&text) } else { Cow::from(&*text) }.as_bytes(),
                    )
                    .map_err(io_error)?;
                }
                out.write_record(None::<&[u8]>).map_err(io_error)?;
            }
            Printer::Table(out, rows) => {
                let cell = |value: &OwnedValue| {
                    let align = if value.as_f64().is_some() {
                        CellAlignment::Right
                    } else {
                        CellAlignment::Left
                    };
                    Ok(comfy_table::Cell::new(printable(&text_of(value, "NULL")?))
                        .set_alignment(align))
                };
                rows.push(row.iter().map(cell).collect::<Result<_>>()?);
                if rows.len() == ROWS_PER_TABLE {
                    print_table(out, &self.names, rows)?;
                    self.names.clear();
                }
            }
            Printer::Markdown(out) => {
                let texts =
                    row.iter().map(|value| text_of(value, "")).collect::<Result<Vec<_>>>()?;
                print_markdown(out, texts.iter().map(|text| &**text))?;
            }
        }
        Ok(())
    }

    /// An entry as SQL sees it, except that a boolean stays one.
    fn push_entry(&mut self, view: &View, table: &Table, entry: Entry<'_>) -> Result<()> {
        let mut row = Vec::with_capacity(table.columns().len());
        for column in table.columns() {
            row.push(match column.value_in(entry).as_bool() {
                Some(value) => value.into(),
                None => column.read(view, entry)?.into_value(),
            });
        }
        self.push(row)
    }

    fn print_header(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_header, true) {
            return Ok(());
        }
        match &mut self.printer {
            Printer::Separated(..) => {
                self.push(self.names.iter().map(|name| name.as_str().into()).collect())?
            }
            Printer::Markdown(out) => {
                print_markdown(out, self.names.iter().map(String::as_str))?;
                writeln!(out, "|{}", "---|".repeat(self.names.len()))?;
            }
            Printer::Json(..) | Printer::Table(..) => {}
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.print_header()?;
        match self.printer {
            Printer::Json(mut out, _) | Printer::Markdown(mut out) => out.flush()?,
            Printer::Separated(mut out, _) => out.flush()?,
            Printer::Table(mut out, mut rows) => {
                if !self.names.is_empty() || !rows.is_empty() {
                    print_table(&mut out, &self.names, &mut rows)?;
                }
                out.flush()?;
            }
        }
        Ok(())
    }
}

/// Prints whole entries. In a format with columns, those are the ones that SQL has.
pub fn write_entries<'v>(
    (view, soup): (&View, Soup),
    entries: impl IntoIterator<Item = smolsoup::Result<Entry<'v>>>,
    (format, dialect): (Format, Dialect),
    out: &mut impl Write,
) -> Result<()> {
    if format == Format::Jsonl {
        return entries
            .into_iter()
            .try_for_each(|entry| Ok(view.export_entry(entry?, dialect, &mut *out)?));
    }
    let table = Table::of(view, soup)?;
    let names = table.columns().iter().map(|column| column.key().unwrap_or(column.name()));
    let mut rows = Rows::new(format, dialect, names, out);
    for entry in entries {
        rows.push_entry(view, &table, entry?)?;
    }
    rows.finish()
}

/// So that a closed pipe is known for one.
fn io_error(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

fn text_of<'v>(value: &'v OwnedValue, null: &'static str) -> Result<Cow<'v, str>> {
    Ok(match value {
        OwnedValue::Null | OwnedValue::SomeNull(_) => null.into(),
        OwnedValue::String(text) | OwnedValue::Symbol(text) => text.into(),
        OwnedValue::Int(n) => n.to_string().into(),
        OwnedValue::Ref(target) => target.to_string().into(),
        OwnedValue::Weak(target) => target.to_string().into(),
        other => {
            let mut json = Vec::new();
            Dialect::Plain.write(other, &mut json)?;
            String::from_utf8(json)?.into()
        }
    })
}

fn print_table(
    out: &mut impl Write,
    names: &[String],
    rows: &mut Vec<Vec<comfy_table::Cell>>,
) -> io::Result<()> {
    let mut table = comfy_table::Table::new();
    table.load_style(presets::UTF8_FULL_CONDENSED).add_rows(rows.drain(..));
    if !names.is_empty() {
        table.set_header(names.iter().map(|name| printable(name)));
    }
    // Below this, a cell would be wrapped after every few letters.
    const LEAST_COLUMN_WIDTH: usize = 12;
    if io::stdout().is_terminal() {
        let width = console::width().max(LEAST_COLUMN_WIDTH * table.column_count());
        table
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(width.try_into().unwrap_or(u16::MAX));
    }
    writeln!(out, "{table}")
}

fn print_markdown<'t>(
    out: &mut impl Write,
    cells: impl Iterator<Item = &'t str>,
) -> io::Result<()> {
    let mut line = String::from("|");
    for cell in cells {
        line.push(' ');
        for c in printable(cell).chars() {
            if r"\`*_[]<>|&~$".contains(c) {
                line.push('\\');
            }
            line.push(c);
        }
        line.push_str(" |");
    }
    writeln!(out, "{line}")
}
