//! Describing a query.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};
use std::sync::Arc;

use serde::Serialize;

use crate::api::View;
use crate::engine::{Entry, Soup};
use crate::heap::{Field, Path, ToPath, Value};
use crate::model::OwnedValue;
use crate::query::{Condition, Operand, Order, Spec, bad_query};
use crate::schema::Collation;

/// Which entries of a soup are wanted, and in what order. All its conditions must hold.
///
/// [`View::query`] starts one that is ready to run: iterate over it, or [`count`](Self::count) it.
/// [`Query::on`] starts one with no view, to keep, to [`run`](Self::run) later, or to give to a
/// transaction that is going to write.
///
/// Results come once each, in order of id unless an order is given. An index is used when one fits,
/// and never changes the answer. A comparison matches only values of its own type, so `lt("year",
/// 2000)` passes over a year that is a string; integers and floats are one type.
///
/// An operand is anything that serde can write, and is encoded as a stored value would be. So an
/// enum, a `Uuid` or a `SystemTime` is given as it is.
///
/// ```
/// use smolsoup::{Index, Store, value};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let people = tx.soup("people")?;
/// tx.add_index(people, Index::on("age"))?;
/// for (name, age) in [("Ada", 36), ("Max", 29), ("Eve", 25)] {
///     tx.add(people, &value!({"name": name, "age": age}))?;
/// }
///
/// let mut names = Vec::new();
/// for entry in tx.query(people).range("age", 25..35).order_by("age") {
///     names.extend(entry?.get("name").as_str());
/// }
/// assert_eq!(names, ["Eve", "Max"]);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use = "a query does nothing until it is run"]
pub struct Query<'f, T = OwnedValue, V = ()> {
    pub(super) spec: Spec<'f>,
    pub(super) view: V,
    entries: PhantomData<fn() -> T>,
}

impl<'f, T> Query<'f, T> {
    /// A query for every entry of a soup, with no view yet.
    pub fn on(soup: Soup<T>) -> Self {
        let (conditions, flaw) = Default::default();
        let spec = Spec {
            soup: soup.untyped(),
            conditions,
            collation: Collation::Exact,
            order: Order::Id,
            is_reversed: false,
            limit: None,
            flaw,
        };
        Self { spec, view: (), entries: PhantomData }
    }

    /// This query, ready to run in `view`.
    pub fn run<'v>(&self, view: &'v View) -> Query<'f, T, &'v View> {
        Query { spec: self.spec.clone(), view, entries: PhantomData }
    }
}

impl<'f, T, V> Query<'f, T, V> {
    pub(in crate::api) fn soup(&self) -> Soup<T> {
        self.spec.soup.cast()
    }

    fn with(mut self, field: impl ToPath, condition: impl FnOnce(Field) -> Condition<'f>) -> Self {
        let field = self.spec.flaw.field(field);
        self.spec.conditions.push(condition(field));
        self
    }

    fn operand(&mut self, value: impl Serialize) -> Operand {
        self.spec.flaw.note(Operand::of(&value), Operand::default())
    }

    fn operands(&mut self, values: impl IntoIterator<Item = impl Serialize>) -> Vec<Operand> {
        values.into_iter().map(|value| self.operand(value)).collect()
    }

    /// The field equals `value`. Null equals null and missing. Arrays and dicts compare whole.
    pub fn eq(mut self, field: impl ToPath, value: impl Serialize) -> Self {
        let operand = self.operand(value);
        self.with(field, |field| Condition::Equal(field, operand))
    }

    /// The exact opposite of [`eq`](Self::eq), so it matches values of other types too.
    pub fn ne(mut self, field: impl ToPath, value: impl Serialize) -> Self {
        let operand = self.operand(value);
        self.with(field, |field| Condition::Not(Box::new(Condition::Equal(field, operand))))
    }

    /// The field is less than `value`.
    pub fn lt(self, field: impl ToPath, value: impl Serialize) -> Self {
        self.range(field, ..value)
    }

    /// The field is at most `value`.
    pub fn le(self, field: impl ToPath, value: impl Serialize) -> Self {
        self.range(field, ..=value)
    }

    /// The field is greater than `value`.
    pub fn gt<K: Serialize>(self, field: impl ToPath, value: K) -> Self {
        self.range::<K>(field, (Bound::Excluded(value), Bound::Unbounded))
    }

    /// The field is at least `value`.
    pub fn ge(self, field: impl ToPath, value: impl Serialize) -> Self {
        self.range(field, value..)
    }

    /// The field is within `range`. With no bounds at all, it is anything but null or missing.
    ///
    /// Null, NaN and a struct have no order, so such a bound is an error when the query is run. So are
    /// bounds of two types.
    pub fn range<K: Serialize>(mut self, field: impl ToPath, range: impl RangeBounds<K>) -> Self {
        let [low, high] = [range.start_bound(), range.end_bound()]
            .map(|bound| bound.map(|value| self.operand(value)));
        self.with(field, |field| Condition::Range(field, low, high))
    }

    /// The field is a string, bytes or an array that starts with `prefix`.
    pub fn prefix(mut self, field: impl ToPath, prefix: impl Serialize) -> Self {
        let operand = self.operand(prefix);
        self.with(field, |field| Condition::Prefix(field, operand))
    }

    /// The field is an array with an element that equals `tag`.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let notes = tx.soup("notes")?;
    /// tx.add(notes, &value!({"tags": ["home", "urgent"]}))?;
    /// tx.add(notes, &value!({"tags": ["work"]}))?;
    /// assert_eq!(tx.query(notes).has("tags", "urgent").ids()?, [1]);
    /// assert_eq!(tx.query(notes).has_any("tags", ["home", "work"]).ids()?, [1, 2]);
    /// assert_eq!(tx.query(notes).has_none("tags", ["home"]).ids()?, [2]);
    /// assert_eq!(tx.query(notes).has_exactly("tags", ["urgent", "home"]).ids()?, [1]);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn has(self, field: impl ToPath, tag: impl Serialize) -> Self {
        self.has_any(field, [tag])
    }

    /// The field is an array with at least one of `tags`.
    pub fn has_any(
        mut self,
        field: impl ToPath,
        tags: impl IntoIterator<Item = impl Serialize>,
    ) -> Self {
        let tags = self.operands(tags);
        self.with(field, |field| Condition::HasAny(field, tags))
    }

    /// The field is an array with all of `tags`. With no tags, anything passes.
    pub fn has_all(
        self,
        field: impl ToPath,
        tags: impl IntoIterator<Item = impl Serialize>,
    ) -> Self {
        /// So many are tests of their own, for an index to serve the rarest. Each reads the array.
        const SINGLE_TAGS: usize = 8;
        let mut tags = tags.into_iter().fuse();
        let mut query =
            tags.by_ref().take(SINGLE_TAGS).fold(self, |query, tag| query.has(&field, tag));
        match query.operands(tags) {
            rest if rest.is_empty() => query,
            rest => query.with(field, |field| Condition::HasAll(field, rest)),
        }
    }

    /// The exact opposite of [`has_any`](Self::has_any), so the field may be missing.
    pub fn has_none(
        mut self,
        field: impl ToPath,
        tags: impl IntoIterator<Item = impl Serialize>,
    ) -> Self {
        let tags = self.operands(tags);
        self.with(field, |field| Condition::Not(Box::new(Condition::HasAny(field, tags))))
    }

    /// The field has all of `tags` and no other, in any order. With no tags, it is an empty array,
    /// null or missing.
    pub fn has_exactly(
        mut self,
        field: impl ToPath,
        tags: impl IntoIterator<Item = impl Serialize>,
    ) -> Self {
        let tags: Vec<_> = tags.into_iter().collect();
        let operands = self.operands(&tags);
        self.has_all(&field, tags).with(field, |field| Condition::HasOnly(field, operands))
    }

    /// Each word of `text` starts a word in some string of the entry. Words are always folded.
    ///
    /// Text in a script without spaces, such as Chinese or Thai, is found wherever it stands in that
    /// order. A text with no words matches nothing.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let notes = tx.soup("notes")?;
    /// tx.add(notes, &value!({"title": "Crème brûlée", "steps": ["Whisk the yolks"]}))?;
    /// assert_eq!(tx.query(notes).words("creme YOLK").count()?, 1);
    /// assert_eq!(tx.query(notes).whole_words("yolk").count()?, 0);
    /// assert_eq!(tx.query(notes).words_in(["title"], "whisk").count()?, 0);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn words(self, text: &str) -> Self {
        self.words_in([Path::new()], text)
    }

    /// Each word of `text` is a word in some string of the entry.
    pub fn whole_words(self, text: &str) -> Self {
        self.whole_words_in([Path::new()], text)
    }

    /// Like [`words`](Self::words), in the strings at or below some paths.
    pub fn words_in(self, paths: impl IntoIterator<Item = impl ToPath>, text: &str) -> Self {
        self.with_words(paths, text, false)
    }

    /// Like [`whole_words`](Self::whole_words), in the strings at or below some paths.
    pub fn whole_words_in(self, paths: impl IntoIterator<Item = impl ToPath>, text: &str) -> Self {
        self.with_words(paths, text, true)
    }

    fn with_words(
        mut self,
        paths: impl IntoIterator<Item = impl ToPath>,
        text: &str,
        is_whole: bool,
    ) -> Self {
        let scope = paths.into_iter().map(|path| self.spec.flaw.field(path)).collect();
        self.spec.conditions.push(Condition::Words { scope, text: text.to_string(), is_whole });
        self
    }

    /// Some string at or below the field contains `text`. `""` is the whole entry. No index helps.
    pub fn contains(self, field: impl ToPath, text: &str) -> Self {
        self.with(field, |field| Condition::Contains(field, text.to_string()))
    }

    /// The field is neither null nor missing, and `accepts` its value.
    pub fn filter_key(
        self,
        field: impl ToPath,
        accepts: impl Fn(Value<'_>) -> bool + Send + Sync + 'f,
    ) -> Self {
        self.with(field, |field| Condition::Key(field, Arc::new(accepts)))
    }

    /// `accepts` the entry. It is asked only about entries that pass the other conditions.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let boxes = tx.soup("boxes")?;
    /// tx.add(boxes, &value!({"width": 2, "height": 2}))?;
    /// tx.add(boxes, &value!({"width": 2, "height": 3}))?;
    /// let square = tx.query(boxes).filter(|b| b.get("width").as_i64() == b.get("height").as_i64());
    /// assert_eq!(square.ids()?, [1]);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn filter(mut self, accepts: impl Fn(Entry<'_, T>) -> bool + Send + Sync + 'f) -> Self {
        self.spec.conditions.push(Condition::Entry(Arc::new(move |entry| accepts(entry.cast()))));
        self
    }

    /// Compares and orders strings without regard to case, in the whole query.
    pub fn caseless(mut self) -> Self {
        self.spec.collation = Collation::Caseless;
        self
    }

    /// Compares and orders strings without regard to case and accents, in the whole query.
    pub fn folded(mut self) -> Self {
        self.spec.collation = Collation::Folded;
        self
    }

    /// Orders by a field. Calling it again breaks the ties, and what still ties comes in order of id.
    /// Entries in which it is null or missing come last, even in [reverse](Self::reverse).
    ///
    /// A struct has no order, so meeting one there is an error: order by its fields.
    pub fn order_by(mut self, field: impl ToPath) -> Self {
        let field = self.spec.flaw.field(field);
        match &mut self.spec.order {
            Order::Fields(fields) => fields.push(field),
            _ => self.set_order(Order::Fields(vec![field])),
        }
        self
    }

    /// Walks an index, and so gives only the entries that have a key in it, in its order. An entry
    /// with several keys comes at the first that the conditions allow.
    pub fn by_index(mut self, name: &str) -> Self {
        self.set_order(Order::Index(name.to_string()));
        self
    }

    fn set_order(&mut self, order: Order) {
        if std::mem::replace(&mut self.spec.order, order) != Order::Id {
            let cause = "`by_index` gives the whole order, so it goes with no other";
            self.spec.flaw.note(Err(bad_query(cause)), ());
        }
    }

    /// Turns the order round.
    pub fn reverse(mut self) -> Self {
        self.spec.is_reversed = !self.spec.is_reversed;
        self
    }

    /// Keeps only the first `count` results.
    pub fn limit(mut self, count: u64) -> Self {
        self.spec.limit = Some(count);
        self
    }
}

impl<T, V: Clone> Clone for Query<'_, T, V> {
    fn clone(&self) -> Self {
        Self { spec: self.spec.clone(), view: self.view.clone(), entries: PhantomData }
    }
}

impl<T, V> fmt::Debug for Query<'_, T, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spec { soup, conditions, order, .. } = &self.spec;
        let mut query = f.debug_struct("Query");
        query
            .field("soup", soup)
            .field("conditions", &conditions.len())
            .field("order", order)
            .finish_non_exhaustive()
    }
}
