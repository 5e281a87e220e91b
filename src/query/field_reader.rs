//! Reading one field of many entries.

use crate::engine::{Entry, Objects, Soup};
use crate::error::Result;
use crate::heap::{Column, Field, Path, Place, Value};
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

/// The value that each row itself has at a path. They are all missing if there is no path, or it leads to many.
pub(super) struct ColumnValues(Vec<Place>);

impl ColumnValues {
    #[inline(never)]
    pub(super) fn read(path: Option<&Path>, rows: &[Row<'_>]) -> Self {
        let Some(mut column) = path.and_then(Column::new) else {
            return Self(vec![Value::MISSING.place; rows.len()]);
        };
        Self(column.get_all(rows.iter().enumerate().map(|(position, row)| {
            Row::prefetch_ahead(rows, position);
            row.nameless_value()
        })))
    }

    /// That of `row`, which was at `position`.
    #[inline(always)]
    pub(super) fn get<'v>(&self, position: usize, row: Row<'v>, objects: &'v Objects) -> Value<'v> {
        objects.value_of(Row { place: self.0[position], ..row })
    }
}
