//! Reading one field of many entries.

use crate::engine::{Entry, Objects, Soup};
use crate::error::Result;
use crate::heap::{Column, Field, Value};
use crate::pages::Row;

/// For a field that has at most one value in an entry. It checks a shape once for all the entries that have it.
pub(super) struct FieldReader<'f, 'v> {
    field: &'f Field,
    column: Option<Column<'f, 'v>>,
    objects: &'v Objects,
    soup: Soup,
}

impl<'f, 'v> FieldReader<'f, 'v> {
    pub(super) fn new(field: &'f Field, objects: &'v Objects, soup: Soup) -> Self {
        Self { field, column: field.as_path().and_then(Column::new), objects, soup }
    }

    /// What [`Entry::first_at`] gives.
    #[inline(always)]
    pub(super) fn get(&mut self, row: Row<'v>) -> Result<Value<'v>> {
        if let Some(column) = &mut self.column {
            let value = column.get(self.objects.value_of(row));
            if !value.is_missing() {
                return Ok(value);
            }
        }
        self.get_by_walking(row)
    }

    #[inline(never)]
    fn get_by_walking(&self, row: Row<'v>) -> Result<Value<'v>> {
        let entry: Entry<'v> = self.objects.entry_of(self.soup, row);
        entry.first_at(self.field).map_err(|error| error.in_object(entry.reference()))
    }
}
