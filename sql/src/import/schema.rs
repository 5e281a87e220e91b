//! The fields of each soup, and what it remembers of its table.

use smolsoup::OwnedValue;
use smolsoup::inspect::{FieldKind, FieldSchema};

use super::keys::ForeignKey;
use super::source::SourceTable;
use crate::cell::Cell;
use crate::table::{Link, Origin, OriginColumn, OriginTarget, ReferencedKey};

/// The key whose reference has taken the place of a column.
pub(super) fn key_in(keys: &[ForeignKey], table: usize, column: usize) -> Option<&ForeignKey> {
    keys.iter().find(|key| key.table == table && key.is_in_place && key.columns == [column])
}

pub(super) fn keys_beside(keys: &[ForeignKey], table: usize) -> impl Iterator<Item = &ForeignKey> {
    keys.iter().filter(move |key| key.table == table && !key.is_in_place)
}

pub(super) fn fields(
    tables: &[SourceTable],
    keys: &[ForeignKey],
    number: usize,
) -> Vec<FieldSchema> {
    let table = &tables[number];
    let reference = |key: &ForeignKey, is_optional| {
        let kind =
            FieldKind::Reference { target: Some(tables[key.target].soup.clone()), is_weak: false };
        let mut field = FieldSchema::new(&key.field, kind);
        field.on_remove = Some(key.on_remove);
        field.is_optional = is_optional;
        field
    };
    let mut fields = Vec::new();
    for (place, column) in
        table.columns.iter().enumerate().filter(|&(place, _)| table.id_column() != Some(place))
    {
        if let Some(key) = key_in(keys, number, place) {
            fields.push(reference(key, table.is_nullable(place)));
            continue;
        }
        let mut field = FieldSchema::new(&column.name, column.field_kind());
        field.is_optional = table.is_nullable(place);
        field.default = column.constant.clone().map(|value| match value {
            Cell::Integer(n) if field.kind == FieldKind::Bool => OwnedValue::Bool(n == 1),
            other => other.into_value(),
        });
        fields.push(field);
    }
    fields.extend(keys_beside(keys, number).map(|key| reference(key, true)));
    fields
}

pub(super) fn origin(
    tables: &[SourceTable],
    keys: &[ForeignKey],
    number: usize,
    import: u64,
) -> Origin {
    let table = &tables[number];
    let names = |table: usize, columns: &[usize]| {
        Vec::from_iter(columns.iter().map(|&column| tables[table].columns[column].name.clone()))
    };
    let is_by_id = |key: &ForeignKey| tables[key.target].id_column() == Some(key.target_columns[0]);
    let mut origin = Origin {
        import,
        soup: table.soup.clone(),
        table: (table.name != table.soup).then(|| table.name.clone()),
        ..Origin::default()
    };
    for (place, column) in table.columns.iter().enumerate() {
        let target = key_in(keys, number, place).map(|key| OriginTarget {
            soup: tables[key.target].soup.clone(),
            key: names(key.target, &key.target_columns).pop().filter(|_| !is_by_id(key)),
            is_deferred: key.is_deferred,
        });
        origin.columns.push(OriginColumn {
            name: column.name.clone(),
            declared_type: column.declared_type.clone(),
            collation: column.collation.clone(),
            is_id: table.id_column() == Some(place),
            is_numbered: table.rowid_column == Some(place) && !table.keeps_rowids,
            is_not_null: !table.is_nullable(place),
            default: column.default.clone(),
            target,
        });
    }
    for key in keys_beside(keys, number) {
        origin.links.push(Link {
            field: key.field.clone(),
            columns: names(number, &key.columns),
            soup: tables[key.target].soup.clone(),
            target_columns: names(key.target, &key.target_columns),
        });
    }
    for key in
        keys.iter().filter(|key| key.target == number && !key.follows_updates && !is_by_id(key))
    {
        origin.referenced.push(ReferencedKey {
            columns: names(number, &key.target_columns),
            soup: tables[key.table].soup.clone(),
            field: key.field.clone(),
            is_link: !key.is_in_place,
        });
    }
    origin
}
