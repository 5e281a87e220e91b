//! Copying the rows of one table.

use rusqlite::types::ValueRef;
use rusqlite::{Connection, Row};
use serde::ser::{Error as _, SerializeMap};
use serde::{Serialize, Serializer};
use smolsoup::inspect::FieldKind;
use smolsoup::{Soup, Transaction};

use super::keys::ForeignKey;
use super::schema::{key_in, keys_beside};
use super::source::SourceTable;
use crate::error::Result;
use crate::tokens::quoted_name;

const ROWS_PER_REPORT: u64 = 4096;

pub(super) struct Copier<'c> {
    pub(super) tables: &'c [SourceTable],
    pub(super) keys: &'c [ForeignKey],
    /// That of each table.
    pub(super) soups: &'c [Soup],
    pub(super) number: usize,
}

struct Field<'f> {
    key: &'f str,
    /// The SQL for its value.
    expression: String,
    form: Form,
}

#[derive(Clone, Copy)]
enum Form {
    Plain,
    Boolean,
    Reference(Soup),
}

impl Copier<'_> {
    fn fields(&self) -> Vec<Field<'_>> {
        let table = &self.tables[self.number];
        let reference =
            |key: &'_ ForeignKey| (key.lookup.clone(), Form::Reference(self.soups[key.target]));
        let mut fields = Vec::new();
        for (place, column) in
            table.columns.iter().enumerate().filter(|&(place, _)| table.id_column() != Some(place))
        {
            let form =
                if column.field_kind() == FieldKind::Bool { Form::Boolean } else { Form::Plain };
            let plain = || (format!("c.{}", quoted_name(&column.name)), form);
            let (expression, form) =
                key_in(self.keys, self.number, place).map_or_else(plain, reference);
            fields.push(Field { key: &column.name, expression, form });
        }
        for key in keys_beside(self.keys, self.number) {
            let (expression, form) = reference(key);
            fields.push(Field { key: &key.field, expression, form });
        }
        fields
    }

    pub(super) fn copy(
        &self,
        source: &Connection,
        tx: &mut Transaction,
        progress: &mut dyn FnMut(u64) -> std::io::Result<()>,
    ) -> Result<()> {
        let table = &self.tables[self.number];
        let soup = self.soups[self.number];
        let fields = self.fields();
        let order = table.order("c");
        let id = if table.keeps_rowids { &order } else { "NULL" };
        let expressions =
            Vec::from_iter(fields.iter().map(|field| field.expression.as_str()).chain([id]));
        let mut statement = source.prepare(&format!(
            "SELECT {} FROM {} c ORDER BY {order}",
            expressions.join(", "),
            table.quoted()
        ))?;
        let mut rows = statement.query([])?;
        let mut count = 0;
        while let Some(row) = rows.next()? {
            if count % ROWS_PER_REPORT == 0 {
                progress(count).map_err(smolsoup::Error::from)?;
            }
            count += 1;
            let id = row.get::<_, Option<i64>>(fields.len())?.map_or(count, |rowid| rowid as u64);
            let place = tx.reserve_up_to(soup, id)?;
            tx.reinstate(place.cast(), &Entry { fields: &fields, row })?;
        }
        if table.keeps_rowids && table.last_rowid > 0 {
            tx.reserve_up_to(soup, table.last_rowid as u64)?;
        }
        Ok(())
    }
}

struct Entry<'e> {
    fields: &'e [Field<'e>],
    row: &'e Row<'e>,
}

impl Serialize for Entry<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.fields.len()))?;
        for (place, field) in self.fields.iter().enumerate() {
            let value = self.row.get_ref(place).map_err(S::Error::custom)?;
            map.serialize_entry(field.key, &FieldValue(value, field.form))?;
        }
        map.end()
    }
}

struct FieldValue<'v>(ValueRef<'v>, Form);

impl Serialize for FieldValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.0, self.1) {
            (ValueRef::Null, _) => serializer.serialize_none(),
            (ValueRef::Integer(id), Form::Reference(soup)) => {
                soup.reference(id as u64).serialize(serializer)
            }
            (ValueRef::Integer(n), Form::Boolean) => serializer.serialize_bool(n == 1),
            (ValueRef::Integer(n), Form::Plain) => serializer.serialize_i64(n),
            (ValueRef::Real(x), _) => serializer.serialize_f64(x),
            (ValueRef::Text(bytes), _) if let Ok(text) = std::str::from_utf8(bytes) => {
                serializer.serialize_str(text)
            }
            (ValueRef::Text(bytes) | ValueRef::Blob(bytes), _) => serializer.serialize_bytes(bytes),
        }
    }
}
