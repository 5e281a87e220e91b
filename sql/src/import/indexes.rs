//! The indexes and unique constraints of a table, as far as a soup can have them.

use rusqlite::Connection;
use smolsoup::inspect::FieldKind;
use smolsoup::{Index, OwnedValue, Path, Soup, Transaction};

use super::source::{SourceTable, rows_of};
use crate::cell::Cell;
use crate::collations::{BINARY, NOCASE};
use crate::error::Result;
use crate::scratch::with_affinity;
use crate::tokens::{Token, tokens};

pub(super) struct SourceIndex {
    /// `None` for that of a constraint.
    name: Option<String>,
    is_unique: bool,
    /// Its `CREATE INDEX`, if that has a `WHERE`.
    partial_sql: Option<String>,
    parts: Vec<Part>,
}

struct Part {
    /// `None` for an expression.
    column: Option<usize>,
    is_descending: bool,
    collation: String,
}

impl SourceIndex {
    pub(super) fn all(source: &Connection, table: &SourceTable) -> Result<Vec<Self>> {
        let listing = r#"SELECT l.name, l.origin, l."unique", iif(l.partial, s.sql, NULL)
            FROM pragma_index_list(?, 'main') l LEFT JOIN main.sqlite_schema s ON s.name = l.name AND s.type = 'index' ORDER BY l.seq DESC"#;
        let parts = r#"SELECT cid, "desc", coll FROM pragma_index_xinfo(?, 'main') WHERE key ORDER BY seqno"#;
        let mut indexes = Vec::new();
        if let (Some(column), false) = (table.rowid_column, table.keeps_rowids) {
            let part =
                Part { column: Some(column), is_descending: false, collation: BINARY.into() };
            indexes.push(Self {
                name: None,
                is_unique: true,
                partial_sql: None,
                parts: vec![part],
            });
        }
        for row in rows_of(source, listing, [&table.name], |row| row.try_into())? {
            let (name, origin, is_unique, partial_sql): (String, String, _, _) = row;
            let parts = rows_of(source, parts, [&name], |row| {
                let column = row.get::<_, i64>(0)?.try_into().ok();
                Ok(Part {
                    column,
                    is_descending: row.get(1)?,
                    collation: row.get::<_, String>(2)?.to_ascii_uppercase(),
                })
            })?;
            indexes.push(Self {
                name: (origin == "c").then_some(name),
                is_unique,
                partial_sql,
                parts,
            });
        }
        Ok(indexes)
    }

    pub(super) fn unique_columns(&self) -> Option<Vec<usize>> {
        let is_whole = self.is_unique && self.partial_sql.is_none();
        self.parts.iter().map(|part| part.column.filter(|_| is_whole)).collect()
    }

    fn title(&self, table: &SourceTable) -> String {
        let columns =
            self.parts.iter().filter_map(|part| Some(table.columns[part.column?].name.as_str()));
        match (&self.name, self.is_unique) {
            (Some(name), true) => format!("The unique index {name}"),
            (Some(name), false) => format!("The index {name}"),
            (None, _) => format!(
                "The unique constraint {}({})",
                table.name,
                Vec::from_iter(columns).join(", ")
            ),
        }
    }

    /// The error says why a soup cannot have it. With `None` the soup needs none.
    fn definition(&self, table: &SourceTable) -> Result<Option<Index>, &'static str> {
        let mut index = Index::default();
        let mut collations = Vec::new();
        for part in &self.parts {
            let column = part.column.ok_or("it is on an expression")?;
            // Every index ends with the id, and nothing after that can matter.
            if table.id_column() == Some(column) {
                return Ok((!index.parts().is_empty()).then(|| self.named(index)));
            }
            let own = &table.columns[column];
            index = index.then(Path::new().key(&own.name));
            index = if part.is_descending { index.descending() } else { index };
            if matches!(own.field_kind(), FieldKind::Text | FieldKind::Any) {
                collations.push(part.collation.as_str());
            }
        }
        collations.dedup();
        index = match collations[..] {
            [] | [BINARY] => index,
            [NOCASE] => index.caseless(),
            _ => return Err("a soup has no index with its collations"),
        };
        if let Some(sql) = &self.partial_sql {
            index = self
                .with_conditions(index, table, sql)
                .ok_or("a soup has no index with its WHERE")?;
        }
        Ok(Some(self.named(if self.is_unique { index.unique() } else { index })))
    }

    fn named(&self, index: Index) -> Index {
        self.name.iter().fold(index, |index, name| index.named(name))
    }

    /// Takes `column = literal`, `column IS NULL` and `column IS NOT NULL`, joined by `AND`.
    fn with_conditions(&self, mut index: Index, table: &SourceTable, sql: &str) -> Option<Index> {
        let all = Vec::from_iter(tokens(sql).skip_while(|token| !token.is("WHERE")).skip(1));
        for condition in all.split(|token| token.is("AND")) {
            let (name, rest) = condition.split_first()?;
            let column =
                table.position_of(name.as_name()?).filter(|&own| table.id_column() != Some(own))?;
            let own = &table.columns[column];
            let literal = match rest {
                [is, null] if is.is("IS") && null.is("NULL") => Cell::Null,
                // A unique index passes over null anyway.
                [is, not, null] if is.is("IS") && not.is("NOT") && null.is("NULL") => {
                    self.parts.iter().find(|part| part.column == Some(column))?;
                    continue;
                }
                [Token::Symbol('='), Token::Text(text)] if own.collation == BINARY => {
                    Cell::Text(text.into())
                }
                [Token::Symbol('='), word] if word.is("TRUE") || word.is("FALSE") => {
                    Cell::Integer(word.is("TRUE").into())
                }
                [Token::Symbol('='), Token::Word(digits)] => Cell::Integer(digits.parse().ok()?),
                _ => return None,
            };
            let literal = match with_affinity(literal, own.affinity()).ok()? {
                Cell::Integer(n @ (0 | 1)) if own.field_kind() == FieldKind::Bool => {
                    OwnedValue::Bool(n == 1)
                }
                other => other.into_value(),
            };
            index = index.only_where(Path::new().key(&own.name), literal);
        }
        Some(index)
    }
}

pub(super) fn add_all(
    source: &Connection,
    tx: &mut Transaction,
    table: &SourceTable,
    soup: Soup,
    notes: &mut Vec<String>,
) -> Result<()> {
    for own in SourceIndex::all(source, table)? {
        let added = match own.definition(table) {
            Ok(None) => Ok(()),
            Ok(Some(index)) => add(tx, soup, index)?,
            Err(cause) => Err(cause.into()),
        };
        if let Err(cause) = added {
            notes.push(format!("{} was not brought over, since {cause}.", own.title(table)));
        }
    }
    Ok(())
}

/// The inner error says why the soup has refused it.
fn add(tx: &mut Transaction, soup: Soup, mut index: Index) -> Result<Result<(), String>> {
    let existing = tx.indexes(soup)?;
    // Each foreign key has an index already.
    let serves = |other: &&Index| {
        (other.parts(), other.is_caseless()) == (index.parts(), index.is_caseless())
            && !other.is_partial()
            && other.is_unique() >= index.is_unique()
    };
    if existing.iter().any(serves) {
        return Ok(Ok(()));
    }
    while existing.iter().any(|other| other.name() == index.name()) {
        let name = index.name() + " unique";
        index = index.named(&name);
    }
    Ok(match tx.add_index(soup, index) {
        Ok(()) => Ok(()),
        Err(smolsoup::Error::Duplicate { key, .. }) => {
            Err(format!("a soup ignores the case of all letters, and so has the key {key} twice"))
        }
        Err(error) if error.kind() == smolsoup::ErrorKind::BadInput => Err(error.to_string()),
        Err(error) => return Err(error.into()),
    })
}
