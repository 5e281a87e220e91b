//! A soup's fields, with their types and rules, and its indexes.

use anyhow::Result;
use smolsoup::inspect::{FieldKind, FieldSchema, OnRemove};
use smolsoup::{Dialect, Path, Reading, Soup, View};
use smolsoup_sql::table::{Seen, Table as SqlTable, ValueType, survey};

use crate::text::{Align, Line, Role, Table, counted, grouped};

pub fn schema(view: &View, soup: Soup) -> Result<Vec<Line>> {
    let count = view.count(soup)?;
    let declared = view.schema(soup)?;
    let about =
        declared.as_ref().map_or("no schema".into(), |entry| format!("declared as {}", entry.name));
    let mut lines = vec![
        Line::of(Role::Heading, soup.name())
            .and(Role::Faint, format_args!(" {}, {about}", counted(count, "entry"))),
    ];
    let fields = match &declared {
        Some(entry) => declared_fields(view, soup, entry)?,
        None => surveyed_fields(&survey(view, soup)?),
    };
    lines.extend(fields.into_iter().map(|line| Line::of(Role::Plain, "  ").then(line)));
    for index in view.indexes(soup)? {
        lines.push(
            Line::of(Role::Faint, "  index ")
                .and(Role::Key, index.name())
                .and(Role::Plain, format_args!(" on {index}")),
        );
    }
    Ok(lines)
}

fn declared_fields(view: &View, soup: Soup, entry: &FieldSchema) -> Result<Vec<Line>> {
    let mut table =
        Table::new([("field", Align::Left), ("type", Align::Left), ("rules", Align::Left)]);
    if entry.kind == (FieldKind::Struct { is_open: false }) {
        for id in SqlTable::of(view, soup)?.columns().iter().filter(|column| column.is_id()) {
            table.add([
                Line::of(Role::Key, id.name()),
                Line::of(Role::Plain, "integer"),
                Line::of(Role::Plain, "the entry's id, in SQL and CSV"),
            ]);
        }
    } else {
        add_field(&mut table, "(the entry)", entry)?;
    }
    add_parts(&mut table, "", entry)?;
    Ok(table.into_lines().collect())
}

fn add_parts(table: &mut Table<3>, path: &str, holder: &FieldSchema) -> Result<()> {
    for part in &holder.parts {
        let key = Path::new().key(&part.name).to_string();
        let path = match holder.kind {
            FieldKind::Enum { is_plain: true } => return Ok(()),
            FieldKind::Array if part.name.is_empty() => format!("{path}[*]"),
            FieldKind::Array => format!("{path}[{}]", part.name),
            FieldKind::Map => format!("{path}.KEY"),
            FieldKind::Enum { .. } => format!("{path} as {key}"),
            _ if path.is_empty() || key.starts_with('[') => format!("{path}{key}"),
            _ => format!("{path}.{key}"),
        };
        add_field(table, &path, part)?;
        add_parts(table, &path, part)?;
    }
    Ok(())
}

fn add_field(table: &mut Table<3>, path: &str, field: &FieldSchema) -> Result<()> {
    let mut rules = Vec::from_iter(field.is_optional.then(|| "optional".to_string()));
    if let Some(default) = &field.default {
        let mut json = Vec::new();
        Dialect::Plain.write(default, &mut json)?;
        rules.push(format!("default {}", String::from_utf8(json)?));
    }
    rules.extend(field.on_remove.map(|rule| match rule {
        OnRemove::Refuse => "on_remove = refuse".into(),
        OnRemove::Clear => "on_remove = clear".into(),
        OnRemove::RemoveHolder => "on_remove = remove_holder".into(),
    }));
    rules.extend(field.is_opaque.then(|| "checked by the program".into()));
    table.add([
        Line::of(Role::Key, path),
        Line::of(Role::Plain, type_of(field)),
        Line::of(Role::Plain, rules.join(", ")),
    ]);
    Ok(())
}

fn type_of(field: &FieldSchema) -> String {
    let is_text = matches!(field.kind, FieldKind::Text | FieldKind::Formatted | FieldKind::Any);
    match (&field.kind, &field.reading) {
        (FieldKind::SystemTime, _) => "time".into(),
        (_, Reading::Time) if is_text => "time".into(),
        (_, Reading::Number) if is_text => "decimal".into(),
        (_, Reading::Duration) if is_text => "duration".into(),
        (_, Reading::Version) if is_text => "version".into(),
        (FieldKind::Text | FieldKind::Formatted, _) => "text".into(),
        (FieldKind::Bool, _) => "boolean".into(),
        (FieldKind::Integer { bits, is_signed }, _) => {
            format!("integer ({}{bits})", if *is_signed { 'i' } else { 'u' })
        }
        (FieldKind::Float, _) => "float".into(),
        (FieldKind::Bytes, _) => "bytes".into(),
        (FieldKind::Reference { target, is_weak }, _) => {
            let target = target.as_ref().map(|name| format!(" to {name}")).unwrap_or_default();
            format!("{}reference{target}", if *is_weak { "weak " } else { "" })
        }
        (FieldKind::Array, _) => "array".into(),
        (FieldKind::Map, _) => "map".into(),
        (FieldKind::Struct { is_open: false }, _) => "struct".into(),
        (FieldKind::Struct { is_open: true }, _) => "struct, with other keys too".into(),
        (FieldKind::Enum { is_plain: true }, _) => {
            format!(
                "one of {}",
                Vec::from_iter(field.parts.iter().map(|variant| variant.name.as_str())).join(", ")
            )
        }
        (FieldKind::Enum { .. }, _) => "enum".into(),
        _ => "any".into(),
    }
}

fn surveyed_fields(all: &[Seen]) -> Vec<Line> {
    let mut table =
        Table::new([("field", Align::Left), ("entries", Align::Right), ("type", Align::Left)]);
    for seen in all {
        let name = |value_type| match value_type {
            ValueType::Reference if let Some(soup) = seen.target() => {
                format!("reference to {soup}")
            }
            other => format!("{other:?}").to_lowercase(),
        };
        let types = match Vec::from_iter(seen.types())[..] {
            [(only, _)] => name(only),
            ref several => Vec::from_iter(
                several.iter().map(|&(own, count)| format!("{} ({})", name(own), grouped(count))),
            )
            .join(", "),
        };
        let field =
            seen.key.as_ref().map_or("(the entry)".into(), |key| Path::new().key(key).to_string());
        let count = grouped(seen.types().map(|(_, count)| count).sum());
        table.add([
            Line::of(Role::Key, field),
            Line::of(Role::Number, count),
            Line::of(Role::Plain, types),
        ]);
    }
    if all.is_empty() { Vec::new() } else { table.into_lines().collect() }
}
