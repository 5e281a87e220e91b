//! Cursors.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;

use super::builder::Query;
use crate::api::View;
use crate::engine::Entry;
use crate::error::Result;
use crate::model::{OwnedValue, Ref};
use crate::query::{CursorWalker, Operand, Position};

/// A place among the results of a query, which can move both ways.
///
/// A cursor borrows no view: each move is given one. So it can go on in a later snapshot, and a
/// transaction can write between its moves. It starts before the first result, and a move past
/// either end gives `None` and leaves it just beyond that end.
///
/// In a write transaction, a cursor walks the results as they were when it was first moved there
/// or last reset, and passes over those that have since been removed or no longer match. So each
/// entry comes once, even if the walk changes the very key that it goes by. If the transaction
/// has written to the soup before that first move, the cursor has to make a list of all the results.
///
/// ```
/// use smolsoup::{Index, Query, Store, value};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let people = tx.soup("people")?;
/// tx.add_index(people, Index::on("age"))?;
/// for age in [36, 29, 25] {
///     tx.add(people, &value!({"age": age}))?;
/// }
///
/// let mut cursor = Query::on(people).order_by("age").cursor();
/// while let Some(person) = cursor.next(&tx)? {
///     let (person, age) = (person.reference(), person.get("age").as_i64().unwrap());
///     tx.set(person, "age", &(age + 10))?;
/// }
/// tx.commit()?;
///
/// let snapshot = store.read()?;
/// assert_eq!(cursor.seek(&snapshot, 36)?.unwrap().get("age").as_i64(), Some(39));
/// assert_eq!(cursor.previous(&snapshot)?.unwrap().get("age").as_i64(), Some(35));
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct Cursor<'f, T = OwnedValue> {
    walker: CursorWalker<'f>,
    entries: PhantomData<fn() -> T>,
}

/// # Cursors
impl<'f, T, V> Query<'f, T, V> {
    /// A cursor before this query's first result.
    pub fn cursor(&self) -> Cursor<'f, T> {
        Cursor { walker: CursorWalker::new(vec![self.spec.clone()]), entries: PhantomData }
    }
}

impl<T> Cursor<'_, T> {
    /// Moves to the next result.
    pub fn next<'v>(&mut self, view: &'v View) -> Result<Option<Entry<'v, T>>> {
        self.move_by(view, 1)
    }

    /// Moves to the result before.
    pub fn previous<'v>(&mut self, view: &'v View) -> Result<Option<Entry<'v, T>>> {
        self.move_by(view, -1)
    }

    /// The result that the cursor is at, unless it is at an end or that result is gone.
    pub fn current<'v>(&mut self, view: &'v View) -> Result<Option<Entry<'v, T>>> {
        self.move_by(view, 0)
    }

    /// Moves `distance` results on, or back. Where an index decides the query, this reads nothing
    /// in between.
    pub fn move_by<'v>(&mut self, view: &'v View, distance: i64) -> Result<Option<Entry<'v, T>>> {
        Ok(self.walker.move_by(&[view.state()], distance)?.map(Entry::cast))
    }

    /// Moves to the first result that has `key` or comes after it in the query's order.
    ///
    /// The key is a value of the first field that the query is ordered by, or an id if there is none. For
    /// a compound index it can be a tuple or an array of the first few parts.
    pub fn seek<'v>(
        &mut self,
        view: &'v View,
        key: impl Serialize,
    ) -> Result<Option<Entry<'v, T>>> {
        Ok(self.walker.seek(&[view.state()], &Operand::of(&key)?)?.map(Entry::cast))
    }

    /// Moves to an entry if it is one of the results. Otherwise the cursor stays, and gives `None`.
    pub fn seek_entry<'v>(
        &mut self,
        view: &'v View,
        entry: Ref<T>,
    ) -> Result<Option<Entry<'v, T>>> {
        Ok(self.walker.seek_entry(&[view.state()], entry.cast())?.map(Entry::cast))
    }

    /// Goes to before the first result.
    pub fn reset(&mut self) {
        self.walker.resume(Position::default());
    }

    /// Goes to after the last result.
    pub fn reset_to_end(&mut self) {
        self.walker.resume(Position::END);
    }

    /// How many results there are in all, wherever the cursor is.
    pub fn count(&self, view: &View) -> Result<u64> {
        self.walker.count(&[view.state()])
    }

    /// Where the cursor is.
    pub fn position(&self) -> Position {
        self.walker.position()
    }

    /// Goes to where a cursor of the same query was.
    pub fn resume(&mut self, position: Position) {
        self.walker.resume(position);
    }
}

impl<T> Clone for Cursor<'_, T> {
    fn clone(&self) -> Self {
        Self { walker: self.walker.clone(), entries: PhantomData }
    }
}

impl<T> fmt::Debug for Cursor<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cursor({})", self.position())
    }
}
