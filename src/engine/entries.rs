//! Walking a soup in order of id, from either end.

use std::ops::{Bound, RangeBounds};

use super::entry::Entry;
use super::objects::Objects;
use super::soup::Soup;
use super::walks::RowRange;
use crate::error::{Error, Result};
use crate::model::{Id, OwnedValue, SoupNumber};
use crate::pages::{Direction, Row, SoupRows};

/// Walks the objects of one soup. A page that cannot be read gives one error, and the walk goes on.
#[derive(Clone)]
pub(crate) struct Rows<'v> {
    objects: &'v Objects,
    rows: SoupRows<'v>,
}

impl<'v> Rows<'v> {
    pub(super) fn new(objects: &'v Objects, rows: SoupRows<'v>) -> Self {
        Self { objects, rows }
    }

    /// Takes rows until `batch` has `len`, or there are no more.
    pub(crate) fn fill(&mut self, batch: &mut Vec<Row<'v>>, len: usize) -> Result<()> {
        self.objects.read_pages(|_| self.rows.fill(batch, len))
    }
}

impl<'v> Iterator for Rows<'v> {
    type Item = Result<Row<'v>>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        match self.rows.next_nearby() {
            Some(row) => Some(Ok(row)),
            None => self.rows.next().map(|row| self.objects.read_pages(|_| row)),
        }
    }
}

/// The entries of a soup, in order of id. Use `.rev()` for newest first.
///
/// A damaged page gives one error, and the walk goes on after it.
///
/// ```
/// use smolsoup::Store;
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let squares = tx.soup::<u64>("squares")?;
/// for n in 1..=5 {
///     tx.add(squares, &(n * n))?;
/// }
/// let newest_first = tx.entries_in(squares, 3..).rev().map(|entry| entry?.load());
/// assert_eq!(newest_first.collect::<Result<Vec<_>, _>>()?, [25, 16, 9]);
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct Entries<'v, T = OwnedValue> {
    objects: &'v Objects,
    soup: Soup<T>,
    front: Rows<'v>,
    back: Rows<'v>,
    /// The ids that neither end has passed.
    first: Id,
    last: Id,
    /// Why the soup cannot be walked at all.
    refusal: Option<Box<Error>>,
}

impl<'v, T> Entries<'v, T> {
    pub(super) fn new(objects: &'v Objects, soup: Soup<T>, ids: impl RangeBounds<Id>) -> Self {
        let first = match ids.start_bound() {
            Bound::Included(&id) => id,
            Bound::Excluded(&id) => id.saturating_add(1),
            Bound::Unbounded => 1,
        };
        let last = match ids.end_bound() {
            Bound::Included(&id) => id,
            Bound::Excluded(&id) => id.saturating_sub(1),
            Bound::Unbounded => Id::MAX,
        };
        let (soup, refusal) = match objects.current(soup) {
            Ok(soup) => (soup, None),
            Err(error) => (soup, Some(Box::new(error))),
        };
        let number = if refusal.is_some() { SoupNumber::UNKNOWN } else { soup.number() };
        let front = objects.rows(RowRange {
            to: last,
            ..RowRange::starting_at(number, first, Direction::Forward)
        });
        let back = objects.rows(RowRange {
            to: first,
            ..RowRange::starting_at(number, last, Direction::Backward)
        });
        Self { objects, soup, front, back, first, last, refusal }
    }

    #[inline(always)]
    fn step(&mut self, direction: Direction) -> Option<Result<Entry<'v, T>>> {
        let rows = if direction == Direction::Forward { &mut self.front } else { &mut self.back };
        let row = match rows.next() {
            Some(Ok(row)) => row,
            Some(Err(error)) => return Some(Err(error)),
            None => return self.refusal.take().map(|error| Err(*error)),
        };
        if row.id < self.first || row.id > self.last {
            self.front = self.objects.rows(RowRange::all(SoupNumber::UNKNOWN));
            self.back = self.front.clone();
            return None;
        }
        match direction {
            Direction::Forward => self.first = row.id.saturating_add(1),
            Direction::Backward => self.last = row.id.saturating_sub(1),
        }
        Some(Ok(self.objects.entry_of(self.soup, row)))
    }
}

impl<'v, T> Iterator for Entries<'v, T> {
    type Item = Result<Entry<'v, T>>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.step(Direction::Forward)
    }
}

impl<T> DoubleEndedIterator for Entries<'_, T> {
    #[inline]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.step(Direction::Backward)
    }
}
