//! Adding an entry for each row.

use anyhow::{Result, bail};
use serde::{Serialize, Serializer};
use smolsoup::{Dialect, OwnedValue, Path, Soup, Transaction, View};
use smolsoup_sql::Cell;
use smolsoup_sql::table::{Column, OnConflict, Table};

use super::numbers::{DecimalMark, Number};
use super::options::CsvOptions;
use super::sheet::Sheet;
use super::source::Source;
use super::types::{ColumnType, Types, boolean};
use crate::console;
use crate::input::at_place;
use crate::text::formula;

/// Where the rows go.
pub struct Destination<'d> {
    /// The soup that they end up in. Its schema, or else the entries that it has, give the columns' types.
    pub table: &'d Table,
    /// The soup that they go to first, if they are to be linked or upserted.
    pub staging: Option<Soup>,
    /// Whether a row replaces the entry that has its id.
    pub overwrites: bool,
    /// Whether rows may replace entries, by their ids or by another key.
    pub replaces: bool,
    /// The columns that have keys to link by.
    pub links: Vec<(&'d str, LinkKey<'d>)>,
}

/// What the keys of a link's targets are.
pub enum LinkKey<'k> {
    Text,
    /// Each cell is a number if it can be.
    Other,
    /// The targets come from this column of the same import.
    Like(&'k str),
}

/// How the cells of one column become values.
#[derive(Clone, Copy)]
enum Conversion<'c> {
    Plain(ColumnType),
    NumberOrText,
    /// As SQL would store it in this column.
    Typed(&'c Column, ColumnType),
}

enum Datum<'d> {
    /// The field is left out, and so gets its default.
    Omitted,
    Null,
    Boolean(bool),
    Number(Number),
    Text(&'d str),
    Value(Box<OwnedValue>),
}

/// Gives the number of rows.
pub fn import(
    tx: &mut Transaction,
    sources: &mut [Source],
    options: &CsvOptions,
    destination: &Destination<'_>,
) -> Result<u64> {
    let types = Types::of(sources, options, |name| destination.is_text(name))?;
    let mut count = 0;
    for source in sources {
        let input = source.input.clone();
        let sheet = Sheet::open(source, options, false)?;
        let names = sheet.header.names.clone();
        let named =
            names.iter().enumerate().filter_map(|(place, name)| Some((place, name.as_deref()?)));
        let columns = Vec::from_iter(
            named.map(|(place, name)| (place, name, destination.conversion(name, &types))),
        );
        let loader = Loader { destination, columns, mark: types.mark };
        loader.require_known_columns()?;
        loader.require_all_columns(tx)?;
        for &(_, name, conversion) in &loader.columns {
            if matches!(conversion, Conversion::Plain(_)) && count == 0 {
                types.remark_on(name).into_iter().for_each(console::note);
            }
        }
        let before = count;
        sheet.for_each_row(|header, row| {
            count += 1;
            loader.add(tx, row).map_err(|error| at_place(error, &header.place_of(row)))
        })?;
        if count == before {
            console::note(format_args!("{input} holds no rows below its header."));
        }
    }
    Ok(count)
}

impl<'d> Destination<'d> {
    fn column(&self, name: &str) -> Option<&'d Column> {
        let columns = || {
            self.table.columns().iter().filter(|column| column.key().is_some() || column.is_id())
        };
        let is_alike =
            |column: &&Column| self.table.is_imported() && column.name().eq_ignore_ascii_case(name);
        columns().find(|column| column.key() == Some(name)).or_else(|| columns().find(is_alike))
    }

    fn link(&self, name: &str) -> Option<&LinkKey<'d>> {
        self.links.iter().find(|(column, _)| *column == name).map(|(_, key)| key)
    }

    fn is_text(&self, name: &str) -> bool {
        match self.link(name) {
            Some(key) => matches!(key, LinkKey::Text),
            None => self.column(name).is_some_and(Column::holds_text),
        }
    }

    fn conversion(&self, name: &str, types: &Types) -> Conversion<'d> {
        let found = types.of_column(name);
        match (self.link(name), self.column(name)) {
            (Some(LinkKey::Text), _) => Conversion::Plain(ColumnType::Text),
            (Some(LinkKey::Like(key)), _) if types.of_column(key) == ColumnType::Text => {
                Conversion::Plain(ColumnType::Text)
            }
            (Some(_), _) => Conversion::NumberOrText,
            (None, Some(column)) if self.table.is_declared() || column.is_translated() => {
                Conversion::Typed(column, found)
            }
            (None, _) => Conversion::Plain(found),
        }
    }

    /// A table from SQLite has keys and defaults that only SQL's way of inserting knows of.
    fn takes_rows(&self) -> bool {
        self.table.is_imported() && self.staging.is_none()
    }
}

struct Loader<'l> {
    destination: &'l Destination<'l>,
    /// Each with its place in a row, and its name.
    columns: Vec<(usize, &'l str, Conversion<'l>)>,
    mark: DecimalMark,
}

impl Loader<'_> {
    fn require_known_columns(&self) -> Result<()> {
        let table = self.destination.table;
        for &(_, name, _) in &self.columns {
            match self.destination.column(name) {
                None if table.is_imported() => {
                    let known = Vec::from_iter(table.columns().iter().map(Column::name));
                    bail!(
                        "the table has no column {name:?}. {}",
                        crate::names::suggestion(name, &known)
                    );
                }
                Some(column)
                    if self.destination.staging.is_some()
                        && (column.is_id() || table.has_links()) =>
                {
                    bail!(
                        "this table has keys from SQLite, which find their rows by themselves. Leave out --link, and upsert only by its integer key."
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A row replaces a whole entry, and so would erase each field that the file has no column for.
    fn require_all_columns(&self, view: &View) -> Result<()> {
        let Destination { table, replaces, .. } = *self.destination;
        let is_given = |column: &&Column| {
            let is_it = |own: &Column| std::ptr::eq(own, *column);
            self.columns.iter().any(|(_, name, _)| self.destination.column(name).is_some_and(is_it))
        };
        for key in table
            .columns()
            .iter()
            .filter(|column| replaces && !is_given(column))
            .filter_map(Column::key)
        {
            if view
                .query(table.soup())
                .ne(Path::new().key(key), OwnedValue::Null)
                .first()?
                .is_some()
            {
                bail!(
                    "the file has no column {key:?}, and --upsert would erase that field. Add the column, or change only some fields in SQL."
                );
            }
        }
        Ok(())
    }

    #[inline]
    fn add(&self, tx: &mut Transaction, row: &csv::StringRecord) -> Result<()> {
        let Destination { table, staging, overwrites, .. } = *self.destination;
        // The file may have changed since it was checked.
        let cells = self.columns.iter().map(|&(place, name, conversion)| {
            (name, conversion, row.get(place).unwrap_or_default())
        });
        if self.destination.takes_rows() {
            let mut row = vec![None; table.columns().len()];
            for (_, conversion, text) in cells {
                if let Conversion::Typed(column, found) = conversion
                    && let Some(place) =
                        table.columns().iter().position(|own| std::ptr::eq(own, column))
                {
                    row[place] = self.cell(column, found, text)?;
                }
            }
            table.insert(
                tx,
                Cell::Null,
                row,
                if overwrites { OnConflict::Overwrite } else { OnConflict::Fail },
            )?;
            return Ok(());
        }
        let mut fields = Vec::with_capacity(self.columns.len());
        for (name, conversion, text) in cells {
            let key = if let Conversion::Typed(column, _) = conversion {
                column.key().unwrap_or(name)
            } else {
                name
            };
            match self.datum(tx, conversion, text)? {
                Datum::Omitted => {}
                datum => fields.push((key, datum)),
            }
        }
        tx.add(staging.unwrap_or(table.soup()).cast(), &Fields(&fields))?;
        Ok(())
    }

    #[inline]
    fn datum<'t>(
        &self,
        view: &View,
        conversion: Conversion<'_>,
        text: &'t str,
    ) -> Result<Datum<'t>> {
        let as_text = || Datum::Text(formula::restored(text));
        Ok(match conversion {
            Conversion::Typed(column, found) => match self.cell(column, found, text)? {
                None => Datum::Omitted,
                Some(cell) => Datum::Value(column.value_of(view, cell, None)?.into()),
            },
            Conversion::Plain(ColumnType::Text) if !text.is_empty() => as_text(),
            _ if text.trim_ascii().is_empty() => Datum::Null,
            Conversion::Plain(ColumnType::Boolean) => {
                boolean(text).map_or_else(as_text, Datum::Boolean)
            }
            Conversion::Plain(own) => match self.mark.number(text) {
                Some(Number::Integer(n)) if own == ColumnType::Float => {
                    Datum::Number(Number::Float(n as f64))
                }
                number => number.map_or_else(as_text, Datum::Number),
            },
            Conversion::NumberOrText => self.mark.number(text).map_or_else(as_text, Datum::Number),
        })
    }

    /// What an `INSERT` would give the column. `None` leaves it out.
    fn cell<'t>(
        &self,
        column: &Column,
        found: ColumnType,
        text: &'t str,
    ) -> Result<Option<Cell<'t>>> {
        let as_text = Cell::Text(formula::restored(text).into());
        Ok(Some(match text.trim_ascii() {
            _ if column.holds_text() && !(text.is_empty() && column.is_nullable()) => as_text,
            "" if column.has_default() && !column.is_nullable() => return Ok(None),
            "" => Cell::Null,
            blob if blob.starts_with(r#"{"$blob":"#)
                && let OwnedValue::Blob(bytes) = Dialect::Typed.read(blob)? =>
            {
                Cell::Blob(bytes.into())
            }
            _ if column.holds_anything() && found == ColumnType::Text => as_text,
            _ if column.keeps_digits() => self.mark.plain(text).map_or(as_text, Cell::Text),
            _ => match self.mark.number(text) {
                Some(Number::Integer(n)) => Cell::Integer(n),
                Some(Number::Float(x)) => Cell::Real(x),
                None => self.mark.plain(text).map_or(as_text, Cell::Text),
            },
        }))
    }
}

struct Fields<'f>(&'f [(&'f str, Datum<'f>)]);

impl Serialize for Fields<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, datum)| (key, datum)))
    }
}

impl Serialize for Datum<'_> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Omitted | Self::Null => serializer.serialize_none(),
            Self::Boolean(value) => serializer.serialize_bool(*value),
            Self::Number(Number::Integer(n)) => serializer.serialize_i64(*n),
            Self::Number(Number::Float(x)) => serializer.serialize_f64(*x),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Value(value) => value.serialize(serializer),
        }
    }
}
