//! What a SQLite file says of its tables, and which types their columns really hold.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use smolsoup::MAX_SOUP_NAME_BYTES;
use smolsoup::inspect::FieldKind;

use crate::cell::{Affinity, Cell};
use crate::collations::{BINARY, BUILT_IN};
use crate::error::Result;
use crate::scratch::{evaluate, with_affinity};
use crate::table::DistinctNames;
use crate::tokens::{Token, quoted_name, quoted_text, tokens};

/// The greatest that a store takes, with room for the rows that are added later.
const MAX_ID: i64 = 1 << 61;

pub(super) struct SourceTable {
    pub(super) name: String,
    pub(super) soup: String,
    pub(super) sql: String,
    pub(super) columns: Vec<SourceColumn>,
    /// The columns of its primary key, in order.
    pub(super) primary_key: Vec<usize>,
    /// How SQL reaches its rowid, if it has one.
    rowid: Option<&'static str>,
    /// Whether each row's rowid can be its id. If not, the rows are numbered in order.
    pub(super) keeps_rowids: bool,
    /// Its `INTEGER PRIMARY KEY`.
    pub(super) rowid_column: Option<usize>,
    pub(super) row_count: u64,
    /// The greatest rowid that it has, or has had if it is `AUTOINCREMENT`.
    pub(super) last_rowid: i64,
}

pub(super) struct SourceColumn {
    pub(super) name: String,
    pub(super) declared_type: String,
    pub(super) collation: String,
    pub(super) is_not_null: bool,
    pub(super) default: Option<String>,
    /// The value of a default that is always the same.
    pub(super) constant: Option<Cell<'static>>,
    held: Held,
}

/// The types that a column has values of.
#[derive(Default)]
struct Held {
    nulls: bool,
    zeros_or_ones: bool,
    other_integers: bool,
    /// Those that no float is.
    long_integers: bool,
    reals: bool,
    text: bool,
    blobs: bool,
    broken_text: bool,
}

pub(super) fn rows_of<T>(
    source: &Connection,
    sql: &str,
    parameters: impl Params,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    Ok(source.prepare(sql)?.query_map(parameters, read)?.collect::<rusqlite::Result<_>>()?)
}

impl SourceTable {
    pub(super) fn all(source: &Connection, notes: &mut Vec<String>) -> Result<Vec<Self>> {
        let listing = "SELECT s.name, coalesce(t.type, s.type), coalesce(s.sql, ''), t.wr, t.strict
            FROM main.sqlite_schema s LEFT JOIN pragma_table_list t ON t.schema = 'main' AND t.name = s.name AND s.type = 'table'
            WHERE s.type <> 'index' AND s.name NOT LIKE 'sqlite\\_%' ESCAPE '\\' ORDER BY s.rowid";
        let objects = rows_of(source, listing, [], |row| {
            let [name, kind, sql] = [0, 1, 2].map(|column| row.get::<_, String>(column));
            Ok((name?, kind?, sql?, [3, 4].map(|column| row.get(column).unwrap_or(false))))
        })?;
        let mut soup_names = DistinctNames::default();
        let mut tables = Vec::new();
        for (name, kind, sql, [lacks_rowids, is_strict]) in objects {
            match kind.as_str() {
                "table" => {
                    let soup = soup_names.take(&soup_name(&name));
                    let mut table = Self::with_columns(source, name, soup, sql, is_strict, notes)?;
                    table.find_ids(source, lacks_rowids)?;
                    table.find_types(source, notes)?;
                    tables.push(table);
                }
                // It belongs to a virtual table, which has a note of its own.
                "shadow" => {}
                "virtual" => notes.push(format!("The virtual table {name} was not brought over.")),
                _ => notes.push(format!("The {kind} {name} was not brought over.")),
            }
        }
        Ok(tables)
    }

    fn with_columns(
        source: &Connection,
        name: String,
        soup: String,
        sql: String,
        is_strict: bool,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let listing = r#"SELECT name, type, "notnull", dflt_value, pk, hidden FROM pragma_table_xinfo(?, 'main')"#;
        let mut columns = Vec::new();
        let mut primary_key = Vec::new();
        let mut statement = source.prepare(listing)?;
        let mut rows = statement.query([&name])?;
        while let Some(row) = rows.next()? {
            let mut column = SourceColumn {
                name: row.get(0)?,
                declared_type: row.get(1)?,
                collation: BINARY.into(),
                is_not_null: row.get(2)?,
                default: None,
                constant: None,
                held: Held::default(),
            };
            let title = format!("{name}.{}", column.name);
            if is_strict && column.declared_type.eq_ignore_ascii_case("ANY") {
                column.declared_type.clear();
            }
            let (_, collation, ..) = source.column_metadata(Some("main"), &*name, &*column.name)?;
            let collation =
                collation.map_or(BINARY.into(), |own| own.to_string_lossy().to_ascii_uppercase());
            if BUILT_IN.contains(&&*collation) {
                column.collation = collation;
            } else {
                notes.push(format!("The collation {collation} of {title} was not brought over, so its text compares byte by byte."));
            }
            if let Some(default) = row.get::<_, Option<String>>(3)?
                && column.take_default(&default).is_err()
            {
                notes.push(format!("The default of {title} was not brought over, since it needs the program: {default}"));
            }
            if row.get::<_, i64>(5)? != 0 {
                notes.push(format!("The generated column {title} has its present values, and is not computed again."));
            }
            if let place @ 1.. = row.get::<_, i64>(4)? {
                primary_key.push((place, columns.len()));
            }
            columns.push(column);
        }
        if tokens(&sql).any(|token| token.is("CHECK")) {
            notes.push(format!("The CHECK constraints of {name} were not brought over."));
        }
        let words = Vec::from_iter(tokens(&sql));
        if words.windows(2).any(|pair| pair[0].is("ON") && pair[1].is("CONFLICT")) {
            notes.push(format!("The ON CONFLICT clauses of {name} were not brought over, so a conflict is an error."));
        }
        drop(words);
        if soup != name {
            notes.push(format!(
                "The table {name} is the soup {soup}. SQL knows it by its old name."
            ));
        }
        primary_key.sort_unstable();
        let primary_key = primary_key.into_iter().map(|(_, column)| column).collect();
        Ok(Self {
            name,
            soup,
            sql,
            columns,
            primary_key,
            rowid: None,
            keeps_rowids: false,
            rowid_column: None,
            row_count: 0,
            last_rowid: 0,
        })
    }

    fn find_ids(&mut self, source: &Connection, lacks_rowids: bool) -> Result<()> {
        let is_free = |name: &&str| self.position_of(name).is_none();
        self.rowid =
            ["rowid", "_rowid_", "oid"].into_iter().find(is_free).filter(|_| !lacks_rowids);
        let Some(rowid) = self.rowid else { return Ok(()) };
        // Any other primary key has an index.
        let key_indexes = "SELECT count(*) FROM pragma_index_list(?, 'main') WHERE origin = 'pk'";
        let has_key_index: bool = source.query_row(key_indexes, [&self.name], |row| row.get(0))?;
        if let ([only], false) = (&self.primary_key[..], has_key_index) {
            self.rowid_column = Some(*only);
        }
        let table = self.quoted();
        let extremes = format!(
            "SELECT (SELECT min({rowid}) FROM {table}), (SELECT max({rowid}) FROM {table})"
        );
        let (least, greatest): (Option<i64>, Option<i64>) =
            source.query_row(&extremes, [], |row| row.try_into())?;
        self.last_rowid = greatest.unwrap_or(0);
        if tokens(&self.sql).any(|token| token.is("AUTOINCREMENT")) {
            let counter = source.query_row(
                "SELECT seq FROM main.sqlite_sequence WHERE name = ?",
                [&self.name],
                |row| row.get(0),
            );
            self.last_rowid = self.last_rowid.max(counter.optional()?.unwrap_or(0));
        }
        self.keeps_rowids = least.unwrap_or(1) > 0 && self.last_rowid <= MAX_ID;
        Ok(())
    }

    fn find_types(&mut self, source: &Connection, notes: &mut Vec<String>) -> Result<()> {
        let names = Vec::from_iter(self.columns.iter().map(|column| quoted_name(&column.name)));
        let mut statement =
            source.prepare(&format!("SELECT {} FROM {}", names.join(", "), self.quoted()))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            self.row_count += 1;
            for (place, column) in self.columns.iter_mut().enumerate() {
                column.held.note(row.get_ref(place)?);
            }
        }
        for column in self.columns.iter().filter(|column| column.held.broken_text) {
            notes.push(format!(
                "Some text in {}.{} is not UTF-8, and has been brought over as blobs.",
                self.name, column.name
            ));
        }
        Ok(())
    }

    pub(super) fn quoted(&self) -> String {
        format!("main.{}", quoted_name(&self.name))
    }

    pub(super) fn position_of(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|own| own.name.eq_ignore_ascii_case(column))
    }

    /// The column that is each entry's id, and so no field.
    pub(super) fn id_column(&self) -> Option<usize> {
        self.rowid_column.filter(|_| self.keeps_rowids)
    }

    /// What puts the rows of the table, under the name `alias`, in the order of their ids.
    pub(super) fn order(&self, alias: &str) -> String {
        let key = |&column: &usize| {
            format!("{alias}.{} COLLATE BINARY", quoted_name(&self.columns[column].name))
        };
        match (self.rowid, &self.primary_key[..]) {
            (Some(rowid), _) => format!("{alias}.{rowid}"),
            (None, []) => {
                Vec::from_iter((0..self.columns.len()).map(|column| key(&column))).join(", ")
            }
            (None, columns) => Vec::from_iter(columns.iter().map(key)).join(", "),
        }
    }

    pub(super) fn is_nullable(&self, column: usize) -> bool {
        let own = &self.columns[column];
        own.held.nulls || !own.is_not_null && self.rowid_column != Some(column)
    }
}

impl SourceColumn {
    pub(super) fn affinity(&self) -> Affinity {
        Affinity::of_type(&self.declared_type)
    }

    fn take_default(&mut self, text: &str) -> Result<()> {
        let is_clock = |token: &Token<'_>| {
            ["CURRENT_TIME", "CURRENT_DATE", "CURRENT_TIMESTAMP"].iter().any(|word| token.is(word))
        };
        let parts = Vec::from_iter(tokens(text));
        let expression = match &parts[..] {
            // There a name stands for its own text.
            [Token::Name(name)] => quoted_text(name),
            [Token::Word(word)] if evaluate(text, []).is_err() => quoted_text(word),
            _ => text.into(),
        };
        let value = with_affinity(evaluate(&expression, [])?, self.affinity())?;
        if value == Cell::Null {
            return Ok(());
        }
        self.held.note(value.as_sql());
        let may_vary = parts.iter().any(|token| is_clock(token) || *token == Token::Symbol('('));
        self.constant = (!may_vary).then_some(value);
        self.default = Some(expression);
        Ok(())
    }

    /// The narrowest kind that has its values, and those that SQLite would store of the same sort.
    pub(super) fn kind(&self) -> FieldKind {
        let Held {
            zeros_or_ones,
            other_integers,
            long_integers,
            reals,
            text,
            blobs,
            broken_text,
            ..
        } = self.held;
        let name = self.declared_type.to_ascii_uppercase();
        let has_numbers = zeros_or_ones || other_integers || reals;
        let is_integer = name.contains("INT")
            || self.affinity() == Affinity::None
            || name.contains("DATE")
            || name.contains("TIME");
        match (has_numbers, text, blobs || broken_text) {
            (_, false, false) if name.contains("BOOL") && !other_integers && !reals => {
                FieldKind::Bool
            }
            (true, false, false) if !reals && (is_integer || long_integers) => {
                FieldKind::Integer { bits: 64, is_signed: true }
            }
            (true, false, false) if !long_integers => FieldKind::Float,
            (false, true, false) => FieldKind::Text,
            (false, false, true) if self.affinity() != Affinity::Text => FieldKind::Bytes,
            (false, false, false) if name.contains("INT") => {
                FieldKind::Integer { bits: 64, is_signed: true }
            }
            (false, false, false) if self.affinity() == Affinity::Real => FieldKind::Float,
            (false, false, false) if self.affinity() == Affinity::Text => FieldKind::Text,
            _ => FieldKind::Any,
        }
    }

    /// A column with no type is there to hold anything.
    pub(super) fn field_kind(&self) -> FieldKind {
        if self.declared_type.is_empty() { FieldKind::Any } else { self.kind() }
    }
}

impl Held {
    fn note(&mut self, value: ValueRef<'_>) {
        match value {
            ValueRef::Null => self.nulls = true,
            ValueRef::Integer(0 | 1) => self.zeros_or_ones = true,
            ValueRef::Integer(n) => {
                self.other_integers = true;
                self.long_integers |= n.unsigned_abs() > 1 << f64::MANTISSA_DIGITS;
            }
            ValueRef::Real(_) => self.reals = true,
            ValueRef::Text(bytes) if std::str::from_utf8(bytes).is_ok() => self.text = true,
            ValueRef::Text(_) => self.broken_text = true,
            ValueRef::Blob(_) => self.blobs = true,
        }
    }
}

/// The nearest name that a soup can have.
fn soup_name(table: &str) -> String {
    let mut name = table.replace('/', "_");
    if name.is_empty() || name.starts_with(['@', '#']) {
        name.insert(0, '_');
    }
    if name.len() > MAX_SOUP_NAME_BYTES {
        // This leaves room for a number that tells two such apart.
        name.truncate(name.floor_char_boundary(MAX_SOUP_NAME_BYTES - 8));
    }
    name
}
