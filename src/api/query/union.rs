//! Union soups: the soups of one name in several stores, walked as one.

use std::fmt;
use std::marker::PhantomData;

use serde::Serialize;

use super::builder::Query;
use crate::api::View;
use crate::engine::Entry;
use crate::error::Result;
use crate::model::{OwnedValue, Ref};
use crate::query::{CursorWalker, Operand, Position, Spec, State};

/// One ordered cursor over the same soup in several stores. It moves as a [`Cursor`](super::Cursor) does.
///
/// Each store uses its own indexes, and one that lacks the soup adds nothing. Entries that tie in
/// key and id come in the order of their stores. [`view`](Self::view) tells where an entry is from.
///
/// ```
/// use smolsoup::{Store, UnionCursor, value};
///
/// let stores = [Store::temporary()?, Store::temporary()?];
/// for (store, names) in stores.iter().zip([["Max", "Ada"], ["Eve", "Zoe"]]) {
///     let mut tx = store.write()?;
///     let people = tx.soup("people")?;
///     for name in names {
///         tx.add(people, &value!({"name": name}))?;
///     }
///     tx.commit()?;
/// }
///
/// let internal = stores[0].read()?;
/// let card = stores[1].read()?;
/// let mut everyone: UnionCursor = UnionCursor::new([&*internal, &*card], "people", |query| query.order_by("name"));
/// let mut names = Vec::new();
/// while let Some(person) = everyone.next()? {
///     names.extend(person.get("name").as_str());
/// }
/// assert_eq!(names, ["Ada", "Eve", "Max", "Zoe"]);
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct UnionCursor<'v, T = OwnedValue> {
    views: Vec<&'v View>,
    walker: CursorWalker<'v>,
    entries: PhantomData<fn() -> T>,
}

impl<'v, T> UnionCursor<'v, T> {
    /// A cursor over the soups named `soup`, with the conditions and order that `narrow` adds.
    pub fn new(
        views: impl IntoIterator<Item = &'v View>,
        soup: &str,
        narrow: impl FnOnce(Query<'v, T>) -> Query<'v, T>,
    ) -> Self {
        let (views, soups): (Vec<_>, Vec<_>) =
            views.into_iter().filter_map(|view| Some((view, view.find_soup::<T>(soup)?))).unzip();
        let spec = soups.first().map(|&first| narrow(Query::on(first)).spec);
        let specs = spec.iter().flat_map(|spec| {
            soups.iter().map(|soup| Spec { soup: soup.untyped(), ..spec.clone() })
        });
        Self { walker: CursorWalker::new(specs.collect()), views, entries: PhantomData }
    }

    /// The view that the cursor's entry is in, for following its references.
    pub fn view(&self) -> Option<&'v View> {
        self.views.get(self.walker.member()?).copied()
    }

    fn states(&self) -> Vec<&'v State> {
        self.views.iter().map(|view| view.state()).collect()
    }

    /// Moves to the next result.
    #[expect(clippy::should_implement_trait, reason = "`count` and `position` are a cursor's own")]
    pub fn next(&mut self) -> Result<Option<Entry<'v, T>>> {
        self.move_by(1)
    }

    /// The result that the cursor is at, unless it is at an end.
    pub fn current(&mut self) -> Result<Option<Entry<'v, T>>> {
        self.move_by(0)
    }

    /// Moves to the result before.
    pub fn previous(&mut self) -> Result<Option<Entry<'v, T>>> {
        self.move_by(-1)
    }

    /// Moves `distance` results on, or back.
    pub fn move_by(&mut self, distance: i64) -> Result<Option<Entry<'v, T>>> {
        Ok(self.walker.move_by(&self.states(), distance)?.map(Entry::cast))
    }

    /// Moves to the first result that has `key` or comes after it.
    pub fn seek(&mut self, key: impl Serialize) -> Result<Option<Entry<'v, T>>> {
        Ok(self.walker.seek(&self.states(), &Operand::of(&key)?)?.map(Entry::cast))
    }

    /// Moves to an entry of any of the stores, if it is one of the results.
    pub fn seek_entry(&mut self, entry: Ref<T>) -> Result<Option<Entry<'v, T>>> {
        Ok(self.walker.seek_entry(&self.states(), entry.cast())?.map(Entry::cast))
    }

    /// Goes to before the first result.
    pub fn reset(&mut self) {
        self.walker.resume(Position::default());
    }

    /// Goes to after the last result.
    pub fn reset_to_end(&mut self) {
        self.walker.resume(Position::END);
    }

    /// How many results there are in all the stores, wherever the cursor is.
    pub fn count(&self) -> Result<u64> {
        self.walker.count(&self.states())
    }

    /// Where the cursor is.
    pub fn position(&self) -> Position {
        self.walker.position()
    }

    /// Goes to where a cursor of the same query, over the same stores, was.
    pub fn resume(&mut self, position: Position) {
        self.walker.resume(position);
    }
}

impl<T> Clone for UnionCursor<'_, T> {
    fn clone(&self) -> Self {
        Self { views: self.views.clone(), walker: self.walker.clone(), entries: PhantomData }
    }
}

impl<T> fmt::Debug for UnionCursor<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "UnionCursor({} stores, {})", self.views.len(), self.position())
    }
}
