//! The columns of a soup, from its schema or from what its entries have.

use std::cell::OnceCell;

use foldhash::HashSet;
use smolsoup::inspect::{FieldKind, FieldSchema};
use smolsoup::{Path, Soup, View};

use super::column::{Column, Target};
use super::origin::{Link, Origin, OriginTarget, ReferencedKey};
use super::survey::{Seen, survey};
use crate::collations::BINARY;
use crate::error::Result;
use crate::tokens::quoted_name;

/// A soup as a table. Each top-level field is a column, and the id is the rowid.
pub struct Table {
    pub(crate) soup: Soup,
    pub(crate) columns: Vec<Column>,
    schema: Option<FieldSchema>,
    /// Each with its target, which only a write needs.
    pub(super) links: Vec<(Link, OnceCell<Table>)>,
    pub(super) referenced: Vec<ReferencedKey>,
    is_imported: bool,
}

impl Table {
    /// This reads the whole soup, unless its schema names all its fields.
    pub fn of(view: &View, soup: Soup) -> Result<Self> {
        let schema = view.schema(soup)?;
        let origin = Origin::of(view, soup)?.filter(|_| schema.is_some());
        let is_imported = origin.is_some();
        let origin = origin.unwrap_or_default();
        let (fields, is_open) = match &schema {
            Some(FieldSchema { kind: FieldKind::Struct { is_open }, parts, .. }) => {
                (&parts[..], *is_open)
            }
            _ => (&[][..], true),
        };
        let has_field = |name: &str| fields.iter().any(|field| field.name == name);

        let mut columns = Vec::new();
        for own in &origin.columns {
            match fields.iter().find(|field| field.name == own.name) {
                Some(field) => columns.push(column_of(view, soup, field, &origin)?),
                None if own.is_id => columns.push(Column::of_id(own)),
                None => {}
            }
        }
        let links = Vec::from_iter(origin.links.iter().map(|link| (link.clone(), OnceCell::new())));
        for field in fields {
            let is_link = links.iter().any(|(link, _)| link.field == field.name);
            if !is_link && origin.column(&field.name).is_none() {
                columns.push(column_of(view, soup, field, &origin)?);
            }
        }
        if is_open {
            let others = survey(view, soup)?
                .into_iter()
                .filter(|seen| !seen.key.as_deref().is_some_and(has_field));
            for seen in others {
                columns
                    .push(Column { is_opaque: schema.is_some(), ..Column::of_survey(&seen, view) });
            }
        }
        if columns.is_empty() {
            columns.push(Column::of_survey(&Seen::default(), view));
        }
        let mut names = DistinctNames::default();
        for column in &mut columns {
            column.name = names.take(&column.name);
        }
        Ok(Self { soup, columns, schema, links, referenced: origin.referenced, is_imported })
    }

    /// The same, if the soup has come from a SQLite file.
    pub fn if_imported(view: &View, soup: Soup) -> Result<Option<Self>> {
        Origin::stored(view, soup)?.map(|_| Self::of(view, soup)).transpose()
    }

    /// The name of each soup's table. It is that of the soup, unless SQL cannot have that.
    pub fn names(view: &View) -> Result<Vec<(String, Soup)>> {
        let mut names = DistinctNames::default();
        let mut tables = Vec::new();
        for soup in view.soups() {
            let stored = Origin::stored(view, soup)?.filter(|origin| origin.soup == soup.name());
            let original = stored.and_then(|origin| origin.table);
            let name = original.as_deref().unwrap_or(soup.name());
            let is_reserved =
                name.get(..7).is_some_and(|start| start.eq_ignore_ascii_case("sqlite_"));
            tables.push((
                names.take(&if is_reserved { format!("_{name}") } else { name.into() }),
                soup,
            ));
        }
        Ok(tables)
    }

    /// Its soup.
    pub fn soup(&self) -> Soup {
        self.soup
    }

    /// Whether it is at either end of a foreign key whose reference lies beside its columns.
    pub fn has_links(&self) -> bool {
        !self.links.is_empty() || self.referenced.iter().any(|key| key.is_link)
    }

    /// In order.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Whether it has come from a SQLite file.
    pub fn is_imported(&self) -> bool {
        self.is_imported
    }

    /// Whether its soup has a schema.
    pub fn is_declared(&self) -> bool {
        self.schema.is_some()
    }

    /// The statement that makes an ordinary table of these columns.
    pub fn definition(&self, name: &str) -> String {
        let column = |column: &Column| {
            let mut text = quoted_name(&column.name);
            match column.declared_type.as_str() {
                "" => {}
                own @ ("BLOB" | "BOOLEAN" | "INTEGER" | "NUMERIC" | "REAL" | "TEXT") => {
                    text += &format!(" {own}")
                }
                // It could be a keyword, or any other text.
                own => text += &format!(" {}", quoted_name(own)),
            }
            if !column.may_show_null() {
                text += " NOT NULL";
            }
            if column.collation != BINARY {
                text += &format!(" COLLATE {}", column.collation);
            }
            text
        };
        let columns = Vec::from_iter(self.columns.iter().map(column));
        format!("CREATE TABLE {} ({})", quoted_name(name), columns.join(", "))
    }

    /// Whether the soup's fields are still of the types that the columns were made for.
    pub(crate) fn is_current(&self, view: &View) -> Result<bool> {
        let is_same = |old: &FieldSchema, new: &FieldSchema| {
            (&old.name, &old.kind, &old.reading) == (&new.name, &new.kind, &new.reading)
                && (old.is_optional, old.is_opaque) == (new.is_optional, new.is_opaque)
        };
        Ok(match (&self.schema, &view.schema(self.soup)?) {
            (Some(old), Some(new)) => {
                old.parts.len() == new.parts.len()
                    && old.parts.iter().zip(&new.parts).all(|(old, new)| is_same(old, new))
                    && self.columns.iter().all(|column| column.has_variants_of(new))
            }
            (old, new) => old.is_none() && new.is_none(),
        })
    }

    /// Whether the removal of one of its entries can be refused by another of them.
    pub(crate) fn has_rules(&self) -> bool {
        fn has_rule(field: &FieldSchema) -> bool {
            field.on_remove.is_some() || field.parts.iter().any(has_rule)
        }
        self.schema.as_ref().is_some_and(has_rule)
    }
}

impl Column {
    fn has_variants_of(&self, entry: &FieldSchema) -> bool {
        let super::Style::Variant(names) = &self.style else { return true };
        let field = entry.parts.iter().find(|field| Some(&*field.name) == self.key());
        field.is_some_and(|field| field.parts.iter().map(|variant| &variant.name).eq(names))
    }
}

fn column_of(view: &View, soup: Soup, field: &FieldSchema, origin: &Origin) -> Result<Column> {
    let original = origin.column(&field.name);
    let target = || target_of(view, soup, field, original.and_then(|own| own.target.as_ref()));
    let mut column = Column::of_field(field, target)?;
    if let Some(original) = original {
        column.restore(original);
    }
    Ok(column)
}

fn target_of(
    view: &View,
    soup: Soup,
    field: &FieldSchema,
    origin: Option<&OriginTarget>,
) -> Result<Target> {
    let FieldKind::Reference { target: type_name, is_weak } = &field.kind else {
        unreachable!("only a reference has a target")
    };
    let mut of_its_type = Vec::new();
    for other in view.soups() {
        if type_name.is_some() && view.declared_as(other)? == type_name.as_deref() {
            of_its_type.push(other);
        }
    }
    let target = match (&of_its_type[..], origin.and_then(|own| view.find_soup(&own.soup))) {
        (&[only], _) | (_, Some(only)) => Some(only),
        _ => first_target(view, soup, &field.name)?,
    };
    let key = match target.zip(origin.and_then(|own| own.key.as_deref())) {
        Some((target, key)) => key_column(view, target, key)?,
        None => None,
    };
    let is_deferred = target == Some(soup) || origin.is_some_and(|own| own.is_deferred);
    Ok(Target { soup: target, key, is_weak: *is_weak, is_deferred })
}

/// The soup that the first reference in a field leads into.
fn first_target(view: &View, soup: Soup, key: &str) -> Result<Option<Soup>> {
    let path = Path::new().key(key);
    let first = view.query(soup).filter_key(&path, |_| true).first()?;
    let target = first.and_then(|entry| entry.get(&path).as_reference()?.soup_name());
    Ok(target.and_then(|name| view.find_soup(name)))
}

fn key_column(view: &View, soup: Soup, key: &str) -> Result<Option<Column>> {
    let fields = view.schema(soup)?.map(|entry| entry.parts).unwrap_or_default();
    let is_key = |field: &&FieldSchema| {
        field.name == key && !matches!(field.kind, FieldKind::Reference { .. })
    };
    let origin = Origin::of(view, soup)?.unwrap_or_default();
    fields.iter().find(is_key).map(|field| column_of(view, soup, field, &origin)).transpose()
}

/// SQL's names ignore the case of ASCII letters, and end at a zero byte.
#[derive(Default)]
pub struct DistinctNames(HashSet<String>);

impl DistinctNames {
    /// The name itself, or else the first of `name:1`, `name:2` and so on that is free.
    pub fn take(&mut self, name: &str) -> String {
        let name = name.replace('\0', "\u{fffd}");
        let mut candidates =
            [name.clone()].into_iter().chain((1..).map(|count| format!("{name}:{count}")));
        candidates.find(|own| self.0.insert(own.to_ascii_lowercase())).unwrap_or(name.clone())
    }
}
