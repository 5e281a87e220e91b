//! How each foreign key becomes a reference.
//!
//! Mostly the reference takes the place of the key, and SQL shows the target's key there. That would lose something if the
//! key has several columns, leads nowhere in some row, or is spelled otherwise than in its target. The columns then stay
//! as they are, and the reference gets a field of its own beside them.

use rusqlite::Connection;
use smolsoup::inspect::{FieldKind, OnRemove};

use super::source::{SourceTable, rows_of};
use crate::cell::Affinity;
use crate::collations::BINARY;
use crate::error::Result;
use crate::table::DistinctNames;
use crate::tokens::{quoted_name, tokens};

pub(super) struct ForeignKey {
    /// The tables and the columns are known by their places.
    pub(super) table: usize,
    pub(super) columns: Vec<usize>,
    pub(super) target: usize,
    pub(super) target_columns: Vec<usize>,
    /// The field that has the reference.
    pub(super) field: String,
    pub(super) is_in_place: bool,
    pub(super) on_remove: OnRemove,
    pub(super) follows_updates: bool,
    pub(super) is_deferred: bool,
    /// The SQL for its target's id, in a row that is named `c`.
    pub(super) lookup: String,
}

/// As the file lists it.
struct Clause {
    target: String,
    /// Each column with its target's, which may go without saying.
    pairs: Vec<(String, Option<String>)>,
    on_update: String,
    on_delete: String,
}

pub(super) fn all(
    source: &Connection,
    tables: &[SourceTable],
    notes: &mut Vec<String>,
) -> Result<Vec<ForeignKey>> {
    let mut keys = Vec::new();
    let mut clauses = Vec::new();
    for (number, table) in tables.iter().enumerate() {
        for clause in clauses_of(source, table)? {
            match resolve(source, tables, number, &clause)? {
                Some(key) => {
                    keys.push(key);
                    clauses.push(clause);
                }
                None => notes.push(format!(
                    "The foreign key {} was not brought over, since {} has no such unique key.",
                    title(table, &clause),
                    clause.target
                )),
            }
        }
    }
    for (number, clause) in clauses.iter().enumerate() {
        let title = title(&tables[keys[number].table], clause);
        let matcher = Matcher::new(source, tables, &keys[number], number)?;
        let is_in_place = can_be_in_place(tables, &keys, &keys[number])
            && matcher.count_without(source, true)? == 0;
        if !is_in_place && let count @ 1.. = matcher.count_without(source, false)? {
            notes.push(format!("The foreign key {title} leads to no row of {} in {count} of its rows. Those keep their keys.", clause.target));
        }
        let field = field_name(tables, &keys[..number], &keys[number], is_in_place);
        let key = &mut keys[number];
        let can_clear = is_in_place && tables[key.table].is_nullable(key.columns[0]);
        key.on_remove = match clause.on_delete.as_str() {
            "CASCADE" => OnRemove::RemoveHolder,
            "SET NULL" if can_clear => OnRemove::Clear,
            "NO ACTION" | "RESTRICT" => OnRemove::Refuse,
            other => {
                notes.push(format!("ON DELETE {other} of {title} was not brought over, so such a removal is refused."));
                OnRemove::Refuse
            }
        };
        let has_fixed_key = tables[key.target].id_column() == Some(key.target_columns[0]);
        key.follows_updates = clause.on_update == "CASCADE" && is_in_place && !has_fixed_key;
        if !key.follows_updates && !["NO ACTION", "RESTRICT"].contains(&&*clause.on_update) {
            notes.push(format!(
                "ON UPDATE {} of {title} was not brought over, so such a change is refused.",
                clause.on_update
            ));
        }
        key.lookup = format!("(SELECT {} {})", matcher.id, matcher.rest);
        key.field = field;
        key.is_in_place = is_in_place;
    }
    Ok(keys)
}

fn title(table: &SourceTable, clause: &Clause) -> String {
    let columns = Vec::from_iter(clause.pairs.iter().map(|(column, _)| column.as_str()));
    format!("{}({})", table.name, columns.join(", "))
}

fn clauses_of(source: &Connection, table: &SourceTable) -> Result<Vec<Clause>> {
    let listing = r#"SELECT seq, "table", "from", "to", on_update, on_delete FROM pragma_foreign_key_list(?, 'main') ORDER BY id DESC, seq"#;
    let mut clauses = Vec::<Clause>::new();
    let rows = rows_of(source, listing, [&table.name], |row| {
        let pairs = vec![(row.get(2)?, row.get(3)?)];
        Ok((
            row.get::<_, i64>(0)?,
            Clause { target: row.get(1)?, pairs, on_update: row.get(4)?, on_delete: row.get(5)? },
        ))
    })?;
    for (place, clause) in rows {
        match clauses.last_mut() {
            Some(last) if place > 0 => last.pairs.extend(clause.pairs),
            _ => clauses.push(clause),
        }
    }
    Ok(clauses)
}

/// `None` for a key that SQLite could not enforce either.
fn resolve(
    source: &Connection,
    tables: &[SourceTable],
    number: usize,
    clause: &Clause,
) -> Result<Option<ForeignKey>> {
    let table = &tables[number];
    let Some(target) = tables.iter().position(|own| own.name.eq_ignore_ascii_case(&clause.target))
    else {
        return Ok(None);
    };
    let parent = &tables[target];
    let columns: Option<Vec<_>> =
        clause.pairs.iter().map(|(own, _)| table.position_of(own)).collect();
    let target_columns: Option<Vec<_>> = match &clause.pairs[0].1 {
        None => Some(parent.primary_key.clone()),
        Some(_) => {
            clause.pairs.iter().map(|(_, other)| parent.position_of(other.as_ref()?)).collect()
        }
    };
    let Some((columns, target_columns)) =
        columns.zip(target_columns).filter(|(own, other)| own.len() == other.len())
    else {
        return Ok(None);
    };
    let is_that_key = |key: &[usize]| {
        key.len() == target_columns.len()
            && key.iter().all(|column| target_columns.contains(column))
    };
    let indexes = super::indexes::SourceIndex::all(source, parent)?;
    if !is_that_key(&parent.primary_key)
        && !indexes.iter().filter_map(|index| index.unique_columns()).any(|key| is_that_key(&key))
    {
        return Ok(None);
    }
    Ok(Some(ForeignKey {
        table: number,
        columns,
        target,
        target_columns,
        field: String::new(),
        is_in_place: false,
        on_remove: OnRemove::Refuse,
        follows_updates: false,
        is_deferred: tokens(&table.sql).any(|token| token.is("DEFERRED")),
        lookup: String::new(),
    }))
}

fn can_be_in_place(tables: &[SourceTable], keys: &[ForeignKey], key: &ForeignKey) -> bool {
    let ([column], [target_column]) = (&key.columns[..], &key.target_columns[..]) else {
        return false;
    };
    let [table, target] = [&tables[key.table], &tables[key.target]];
    let own = &table.columns[*column];
    let keys_on = |table: usize, column: usize| {
        keys.iter().filter(move |other| other.table == table && other.columns == [column]).count()
    };
    let has_plain_target = if target.id_column() == Some(*target_column) {
        own.affinity() != Affinity::Text
    } else {
        let kind = target.columns[*target_column].field_kind();
        let has_same_affinity = own.affinity() == target.columns[*target_column].affinity();
        keys_on(key.target, *target_column) == 0
            && matches!(kind, FieldKind::Text | FieldKind::Integer { .. })
            && (has_same_affinity || own.affinity() == Affinity::None)
            && own.collation == BINARY
    };
    has_plain_target && table.rowid_column != Some(*column) && keys_on(key.table, *column) == 1
}

/// A reference beside its columns is named after its target.
fn field_name(
    tables: &[SourceTable],
    earlier: &[ForeignKey],
    key: &ForeignKey,
    is_in_place: bool,
) -> String {
    let table = &tables[key.table];
    if is_in_place {
        return table.columns[key.columns[0]].name.clone();
    }
    let mut names = DistinctNames::default();
    let fields = earlier
        .iter()
        .filter(|other| other.table == key.table && !other.is_in_place)
        .map(|other| &other.field);
    for name in table.columns.iter().map(|column| &column.name).chain(fields) {
        names.take(name);
    }
    names.take(&tables[key.target].soup)
}

/// The SQL that finds the target of a row that is named `c`.
struct Matcher {
    id: String,
    /// From `FROM` on.
    rest: String,
    /// What makes the two keys the same value, and not only equal.
    is_identical: String,
    /// The rows that have a key, from `FROM` on.
    rows: String,
}

impl Matcher {
    fn new(
        source: &Connection,
        tables: &[SourceTable],
        key: &ForeignKey,
        number: usize,
    ) -> Result<Self> {
        let [table, target] = [&tables[key.table], &tables[key.target]];
        let own = Vec::from_iter(
            key.columns
                .iter()
                .map(|&column| format!("c.{}", quoted_name(&table.columns[column].name))),
        );
        let mut other = Vec::from_iter(
            key.target_columns
                .iter()
                .map(|&column| format!("p.{}", quoted_name(&target.columns[column].name))),
        );
        let collations = Vec::from_iter(
            key.target_columns.iter().map(|&column| &target.columns[column].collation),
        );
        let (id, from) = if target.keeps_rowids {
            (target.order("p"), target.quoted())
        } else {
            let ids = format!("smolsoup_ids_{number}");
            let copies = Vec::from_iter(
                other.iter().enumerate().map(|(place, column)| format!("{column} AS k{place}")),
            );
            let indexed = Vec::from_iter(
                collations
                    .iter()
                    .enumerate()
                    .map(|(place, name)| format!("k{place} COLLATE {name}")),
            );
            source.execute_batch(&format!(
                "CREATE TEMP TABLE {ids} AS SELECT row_number() OVER (ORDER BY {}) AS id, {} FROM {} p;
                 CREATE INDEX temp.{ids}_keys ON {ids} ({})",
                target.order("p"),
                copies.join(", "),
                target.quoted(),
                indexed.join(", ")
            ))?;
            other = (0..other.len()).map(|place| format!("p.k{place}")).collect();
            ("p.id".into(), format!("temp.{ids}"))
        };
        let all =
            |each: &dyn Fn(usize) -> String| Vec::from_iter((0..own.len()).map(each)).join(" AND ");
        // The plus takes the row's affinity away, since a foreign key goes by that of its target.
        let is_equal = all(&|place| {
            format!("{} COLLATE {} = +{}", other[place], collations[place], own[place])
        });
        Ok(Self {
            id,
            rest: format!("FROM {from} p WHERE {is_equal}"),
            is_identical: all(&|place| {
                format!(
                    "typeof({0}) = typeof({1}) AND +{0} COLLATE BINARY = +{1}",
                    other[place], own[place]
                )
            }),
            rows: format!(
                "FROM {} c WHERE {}",
                table.quoted(),
                all(&|place| format!("{} IS NOT NULL", own[place]))
            ),
        })
    }

    /// How many rows have a key and no target.
    fn count_without(&self, source: &Connection, must_be_identical: bool) -> Result<i64> {
        let Self { rest, rows, .. } = self;
        let condition = if must_be_identical { &self.is_identical } else { "1" };
        let count =
            format!("SELECT count(*) {rows} AND NOT EXISTS (SELECT 1 {rest} AND {condition})");
        Ok(source.query_row(&count, [], |row| row.get(0))?)
    }
}
