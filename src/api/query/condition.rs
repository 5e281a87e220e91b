//! Conditions, and joining them.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Not, RangeBounds};
use std::sync::Arc;

use serde::Serialize;

use super::any_condition::{AnyCondition, Having, Joint};
use super::builder::Query;
use super::traversal::Traversal;
use crate::api::paths::{GivenPath, PathIn, Takes, TakesElement};
use crate::engine::Entry;
use crate::error::Result;
use crate::heap::{Path, Value};
use crate::model::OwnedValue;
use crate::query::{Clause, Comparison, Operand};
use crate::schema::Flaw;

/// Something that an entry of a `Soup<T>` meets or does not, for [`Query::matching`].
///
/// Join conditions with [`and`](Self::and), [`or`](Self::or) and `!`. A path follows references, and with a
/// `[*]` a condition holds if it does for any element. A [typed field](crate::Typed) has these calls as methods.
///
/// ```
/// use smolsoup::{Condition, Store, value};
///
/// let mut tx = Store::temporary()?.write()?;
/// let people = tx.soup("people")?;
/// let ada = tx.add(people, &value!({"name": "Ada", "pets": []}))?;
/// tx.add(people, &value!({"name": "Max", "boss": ada}))?;
/// tx.add(people, &value!({"name": "Eve", "pets": [{"kind": "cat"}]}))?;
///
/// let wanted = Condition::eq("boss.name", "Ada").or(Condition::is_in("pets[*].kind", ["cat", "dog"]));
/// assert_eq!(tx.query(people).matching(wanted.clone()).ids()?, [2, 3]);
/// assert_eq!(tx.query(people).matching(!wanted).ids()?, [1]);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use = "a condition does nothing until a query has it"]
pub struct Condition<'f, T = OwnedValue> {
    any: AnyCondition<'f>,
    entries: PhantomData<fn() -> T>,
}

impl<'f, T> Condition<'f, T> {
    #[inline]
    fn of(any: AnyCondition<'f>) -> Self {
        Self { any, entries: PhantomData }
    }

    #[inline]
    pub(super) fn into_any(self) -> AnyCondition<'f> {
        self.any
    }

    /// The same condition, on entries of another type.
    pub(in crate::api) fn cast<U>(self) -> Condition<'f, U> {
        Condition::of(self.any)
    }

    fn having<V: Serialize>(
        field: impl TakesElement<T, V>,
        having: Having,
        tags: impl IntoIterator<Item = V>,
    ) -> Self {
        Self::of(AnyCondition::having(GivenPath::of(&field), having, &mut operands(tags)))
    }

    fn with_words(
        paths: impl IntoIterator<Item = impl PathIn<T>>,
        text: &str,
        is_whole: bool,
    ) -> Self {
        let paths = &mut paths.into_iter().map(|path| GivenPath::of(&path));
        Self::of(AnyCondition::with_words(paths, text, is_whole))
    }

    /// Both hold.
    pub fn and(self, other: Self) -> Self {
        Self::of(self.any.join(Joint::All, other.any))
    }

    /// At least one of the two holds.
    pub fn or(self, other: Self) -> Self {
        Self::of(self.any.join(Joint::Any, other.any))
    }

    /// All of them hold. With none, every entry passes.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::of(AnyCondition::joined(Joint::All, &mut conditions.into_iter().map(Self::into_any)))
    }

    /// At least one of them holds. With none, no entry passes.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::of(AnyCondition::joined(Joint::Any, &mut conditions.into_iter().map(Self::into_any)))
    }

    /// The field equals `value`. Null equals null and missing. Arrays and dicts compare whole.
    pub fn eq<V>(field: impl Takes<T, V>, value: V) -> Self {
        Self::of(AnyCondition::equal(GivenPath::of(&field), operand(&field, &value)))
    }

    /// The field does not equal `value`, so it may be missing or of another type. With a `[*]`, some element
    /// does not; for none, use `!` or [`has_none`](Self::has_none).
    pub fn ne<V>(field: impl Takes<T, V>, value: V) -> Self {
        Self::of(AnyCondition::not_equal(GivenPath::of(&field), operand(&field, &value)))
    }

    /// The field equals one of `values`.
    pub fn is_in<V>(field: impl Takes<T, V>, values: impl IntoIterator<Item = V>) -> Self {
        let values = &mut values.into_iter().map(|value| operand(&field, &value));
        Self::of(AnyCondition::among(GivenPath::of(&field), values))
    }

    /// The field is less than `value`.
    pub fn lt<V>(field: impl Takes<T, V>, value: V) -> Self {
        Self::range(field, ..value)
    }

    /// The field is at most `value`.
    pub fn le<V>(field: impl Takes<T, V>, value: V) -> Self {
        Self::range(field, ..=value)
    }

    /// The field is greater than `value`.
    pub fn gt<V>(field: impl Takes<T, V>, value: V) -> Self {
        Self::range::<V>(field, (Bound::Excluded(value), Bound::Unbounded))
    }

    /// The field is at least `value`.
    pub fn ge<V>(field: impl Takes<T, V>, value: V) -> Self {
        Self::range(field, value..)
    }

    /// The field is within `range`. With no bounds at all, it is anything but null or missing.
    ///
    /// Null, NaN and a struct have no order, so such a bound is an error when the query is run. So are
    /// bounds of two types.
    pub fn range<V>(field: impl Takes<T, V>, range: impl RangeBounds<V>) -> Self {
        let bound = |bound| match bound {
            Bound::Included(value) => Bound::Included(operand(&field, value)),
            Bound::Excluded(value) => Bound::Excluded(operand(&field, value)),
            Bound::Unbounded => Bound::Unbounded,
        };
        let start = bound(range.start_bound());
        let end = bound(range.end_bound());
        Self::of(AnyCondition::between(GivenPath::of(&field), start, end))
    }

    /// The field is a string, bytes or an array that starts with `prefix`.
    pub fn prefix(field: impl PathIn<T>, prefix: impl Serialize) -> Self {
        Self::of(AnyCondition::prefixed(GivenPath::of(&field), Operand::of(&prefix)))
    }

    /// The field is an array with an element that equals `tag`. That is `eq` with a `[*]` after the path.
    pub fn has<V: Serialize>(field: impl TakesElement<T, V>, tag: V) -> Self {
        Self::has_any(field, [tag])
    }

    /// The field is an array with at least one of `tags`.
    pub fn has_any<V: Serialize>(
        field: impl TakesElement<T, V>,
        tags: impl IntoIterator<Item = V>,
    ) -> Self {
        Self::having(field, Having::Any, tags)
    }

    /// The field is an array with all of `tags`. With no tags, anything passes.
    pub fn has_all<V: Serialize>(
        field: impl TakesElement<T, V>,
        tags: impl IntoIterator<Item = V>,
    ) -> Self {
        Self::having(field, Having::All, tags)
    }

    /// The exact opposite of [`has_any`](Self::has_any), so the field may be missing.
    pub fn has_none<V: Serialize>(
        field: impl TakesElement<T, V>,
        tags: impl IntoIterator<Item = V>,
    ) -> Self {
        !Self::has_any(field, tags)
    }

    /// The field has all of `tags` and no other, in any order. With no tags, it is an empty array,
    /// null or missing.
    pub fn has_exactly<V: Serialize>(
        field: impl TakesElement<T, V>,
        tags: impl IntoIterator<Item = V>,
    ) -> Self {
        Self::having(field, Having::Exactly, tags)
    }

    /// The field is an array with an element that meets the whole of `condition`, whose paths start at the element.
    ///
    /// Two conditions on `reminders[*]` may each be met by another element. This asks for one that meets both.
    ///
    /// ```
    /// # use smolsoup::{Condition, value};
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let notes = tx.soup("notes")?;
    /// tx.add(notes, &value!({"reminders": [{"day": 1, "sent": true}, {"day": 9, "sent": false}]}))?;
    /// tx.add(notes, &value!({"reminders": [{"day": 2, "sent": false}]}))?;
    /// let is_due = Condition::le("day", 5).and(Condition::eq("sent", false));
    /// assert_eq!(tx.query(notes).matching(Condition::any_element("reminders", is_due)).ids()?, [2]);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn any_element(field: impl PathIn<T>, condition: Condition<'f>) -> Self {
        Self::of(condition.any.of_an_element(GivenPath::of(&field)))
    }

    /// Every element of the array at the field meets `condition`. That holds for an empty array, and if there is none.
    pub fn all_elements(field: impl PathIn<T>, condition: Condition<'f>) -> Self {
        !Self::any_element(field, !condition)
    }

    /// This holds for one and the same element of `array`. Its paths start at the entry, and lead through the elements.
    pub(in crate::api) fn within(self, array: impl PathIn<T>) -> Self {
        Self::of(self.any.within(GivenPath::of(&array)))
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
    pub fn words(text: &str) -> Self {
        Self::words_in([Path::new()], text)
    }

    /// Each word of `text` is a word in some string of the entry.
    pub fn whole_words(text: &str) -> Self {
        Self::whole_words_in([Path::new()], text)
    }

    /// Like [`words`](Self::words), in the strings at or below some paths.
    pub fn words_in(paths: impl IntoIterator<Item = impl PathIn<T>>, text: &str) -> Self {
        Self::with_words(paths, text, false)
    }

    /// Like [`whole_words`](Self::whole_words), in the strings at or below some paths.
    pub fn whole_words_in(paths: impl IntoIterator<Item = impl PathIn<T>>, text: &str) -> Self {
        Self::with_words(paths, text, true)
    }

    /// Some string at or below the field contains `text`. `""` is the whole entry. No index helps.
    pub fn contains(field: impl PathIn<T>, text: &str) -> Self {
        Self::of(AnyCondition::compared(GivenPath::of(&field), Comparison::Contains(text.into())))
    }

    /// The field is neither null nor missing, and `accepts` its value.
    pub fn filter_key(
        field: impl PathIn<T>,
        accepts: impl Fn(Value<'_>) -> bool + Send + Sync + 'f,
    ) -> Self {
        let comparison = Comparison::Filter(Arc::new(accepts));
        Self::of(AnyCondition::compared(GivenPath::of(&field), comparison))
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
    pub fn filter(accepts: impl Fn(Entry<'_, T>) -> bool + Send + Sync + 'f) -> Self {
        let clause = Clause::Entry(Arc::new(move |entry| accepts(entry.cast())));
        Self::of(AnyCondition::new(clause, Flaw::None))
    }

    /// The entry is one that a [`Traversal`] reaches.
    pub fn reached(traversal: &Traversal) -> Self {
        let (reach, flaw) = traversal.parts();
        Self::of(AnyCondition::new(Clause::Reached(reach.clone()), flaw.clone()))
    }

    /// A result of `holders` refers to the entry at `field`, or from an array there. This is the way back along a link.
    ///
    /// ```
    /// # use smolsoup::{Query, value};
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let people = tx.soup("people")?;
    /// # let notes = tx.soup("notes")?;
    /// let [ada, max] = [tx.add(people, &"Ada")?, tx.add(people, &"Max")?];
    /// tx.add(notes, &value!({"author": ada, "done": true}))?;
    /// tx.add(notes, &value!({"author": max, "done": false}))?;
    /// let busy = tx.query(people).referred_by(&Query::on(notes).eq("done", false), "author");
    /// assert_eq!(busy.references()?, [max]);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn referred_by<H, V>(holders: &Query<'f, H, V>, field: impl PathIn<H>) -> Self {
        let mut flaw = Flaw::None;
        let clause = Clause::ReferredBy(Box::new(holders.spec.clone()), flaw.field(field));
        Self::of(AnyCondition { clause, depth: holders.depth + 1, flaw }.within_limit())
    }
}

/// The exact opposite.
impl<T> Not for Condition<'_, T> {
    type Output = Self;

    fn not(self) -> Self {
        Self::of(self.any.negated())
    }
}

#[inline]
fn operand<T, V, P: Takes<T, V>>(_: &P, value: &V) -> Result<Operand> {
    Operand::of(&P::encoded(value))
}

fn operands(
    values: impl IntoIterator<Item = impl Serialize>,
) -> impl Iterator<Item = Result<Operand>> {
    values.into_iter().map(|value| Operand::of(&value))
}

impl<T> Clone for Condition<'_, T> {
    fn clone(&self) -> Self {
        Self::of(self.any.clone())
    }
}

impl<T> fmt::Debug for Condition<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Condition").finish_non_exhaustive()
    }
}
