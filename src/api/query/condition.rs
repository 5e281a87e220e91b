//! Conditions, and joining them.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Not, RangeBounds};
use std::sync::Arc;

use serde::Serialize;

use super::builder::Query;
use super::traversal::Traversal;
use crate::api::paths::{PathIn, Takes, TakesElement};
use crate::engine::Entry;
use crate::heap::{Field, Path, Value};
use crate::model::OwnedValue;
use crate::query::{Clause, Comparison, Operand, UNKNOWN_ORDER};
use crate::schema::Flaw;

/// Each level is one of recursion.
const MAX_DEPTH: usize = 100;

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
    clause: Clause<'f>,
    depth: usize,
    flaw: Flaw,
    entries: PhantomData<fn() -> T>,
}

impl<'f, T> Condition<'f, T> {
    #[inline]
    fn of(clause: Clause<'f>, flaw: Flaw) -> Self {
        Self { clause, depth: 0, flaw, entries: PhantomData }
    }

    /// Its clause, how deep that is, and what was wrong with it.
    #[inline]
    pub(super) fn into_parts(self) -> (Clause<'f>, usize, Flaw) {
        (self.clause, self.depth, self.flaw)
    }

    #[inline]
    fn at(path: impl PathIn<T>, clause: impl FnOnce(Field, &mut Flaw) -> Clause<'f>) -> Self {
        let mut flaw = Flaw::None;
        let clause = clause(field_of(&mut flaw, path), &mut flaw);
        Self::of(clause, flaw)
    }

    #[inline]
    fn compared(
        path: impl PathIn<T>,
        comparison: impl FnOnce(&mut Flaw) -> Comparison<'f>,
    ) -> Self {
        Self::at(path, |field, flaw| Clause::At(field, comparison(flaw)))
    }

    fn with_words(
        paths: impl IntoIterator<Item = impl PathIn<T>>,
        text: &str,
        is_whole: bool,
    ) -> Self {
        let mut flaw = Flaw::None;
        let scope = paths.into_iter().map(|path| field_of(&mut flaw, path)).collect();
        Self::of(Clause::Words { scope, text: text.into(), is_whole }, flaw)
    }

    fn within_limit(self) -> Self {
        let too_deep =
            || Flaw::Query { cause: format!("its conditions are more than {MAX_DEPTH} deep") };
        if self.depth > MAX_DEPTH { Self::of(Clause::All(Vec::new()), too_deep()) } else { self }
    }

    /// A run of the same joint is one list, so that a long one is not deep.
    fn joined(conditions: impl IntoIterator<Item = Self>, is_any: bool) -> Self {
        let mut clauses = Vec::new();
        let mut depth = 1;
        let mut flaw = Flaw::None;
        for condition in conditions {
            match (condition.clause, is_any) {
                (Clause::Any(mut own), true) | (Clause::All(mut own), false) => {
                    depth = depth.max(condition.depth);
                    if clauses.is_empty() { clauses = own } else { clauses.append(&mut own) }
                }
                (other, _) => {
                    depth = depth.max(condition.depth + 1);
                    clauses.push(other);
                }
            }
            flaw.add(condition.flaw);
        }
        Self {
            depth,
            ..Self::of(if is_any { Clause::Any(clauses) } else { Clause::All(clauses) }, flaw)
        }
        .within_limit()
    }

    /// Both hold.
    pub fn and(self, other: Self) -> Self {
        Self::all([self, other])
    }

    /// At least one of the two holds.
    pub fn or(self, other: Self) -> Self {
        Self::any([self, other])
    }

    /// All of them hold. With none, every entry passes.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(conditions, false)
    }

    /// At least one of them holds. With none, no entry passes.
    pub fn any(conditions: impl IntoIterator<Item = Self>) -> Self {
        Self::joined(conditions, true)
    }

    /// The field equals `value`. Null equals null and missing. Arrays and dicts compare whole.
    pub fn eq<V>(field: impl Takes<T, V>, value: V) -> Self {
        Self::is_in(field, [value])
    }

    /// The field does not equal `value`, so it may be missing or of another type. With a `[*]`, some element
    /// does not; for none, use `!` or [`has_none`](Self::has_none).
    pub fn ne<V>(field: impl Takes<T, V>, value: V) -> Self {
        Self::compared(&field, |flaw| Comparison::NotEqual(operand(flaw, &field, &value)))
    }

    /// The field equals one of `values`.
    pub fn is_in<V>(field: impl Takes<T, V>, values: impl IntoIterator<Item = V>) -> Self {
        Self::compared(&field, |flaw| {
            Comparison::In(values.into_iter().map(|value| operand(flaw, &field, &value)).collect())
        })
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
        let bounds = [range.start_bound(), range.end_bound()];
        Self::compared(&field, |flaw| {
            require_order(flaw, &field);
            Comparison::Range(bounds.map(|bound| bound.map(|value| operand(flaw, &field, value))))
        })
    }

    /// The field is a string, bytes or an array that starts with `prefix`.
    pub fn prefix(field: impl PathIn<T>, prefix: impl Serialize) -> Self {
        Self::compared(field, |flaw| {
            Comparison::Prefix(flaw.note(Operand::of(&prefix), Operand::default()))
        })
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
        Self::at(field, |field, flaw| {
            Clause::At(field.each(), Comparison::In(operands(flaw, tags)))
        })
    }

    /// The field is an array with all of `tags`. With no tags, anything passes.
    pub fn has_all<V: Serialize>(
        field: impl TakesElement<T, V>,
        tags: impl IntoIterator<Item = V>,
    ) -> Self {
        Self::at(field, |field, flaw| has_all(field, operands(flaw, tags)))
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
        Self::at(field, |field, flaw| {
            let tags = operands(flaw, tags);
            Clause::All(vec![has_all(field.clone(), tags.clone()), Clause::HasOnly(field, tags)])
        })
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
        let Condition { mut clause, depth, mut flaw, .. } = condition;
        let array = field_of(&mut flaw, field);
        if let Some(elements) = array.each().as_path() {
            clause.move_within(elements);
        }
        Self { depth, ..Self::of(clause, flaw) }.in_one_element_of(array)
    }

    /// Every element of the array at the field meets `condition`. That holds for an empty array, and if there is none.
    pub fn all_elements(field: impl PathIn<T>, condition: Condition<'f>) -> Self {
        !Self::any_element(field, !condition)
    }

    /// This holds for one and the same element of `array`. Its paths start at the entry, and lead through the elements.
    pub(in crate::api) fn within(mut self, array: impl PathIn<T>) -> Self {
        let array = field_of(&mut self.flaw, array);
        self.in_one_element_of(array)
    }

    fn in_one_element_of(self, array: Field) -> Self {
        let clause = Clause::Element(array, Box::new(self.clause));
        Self { clause, depth: self.depth + 1, ..self }.within_limit()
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
        Self::compared(field, |_| Comparison::Contains(text.into()))
    }

    /// The field is neither null nor missing, and `accepts` its value.
    pub fn filter_key(
        field: impl PathIn<T>,
        accepts: impl Fn(Value<'_>) -> bool + Send + Sync + 'f,
    ) -> Self {
        Self::compared(field, |_| Comparison::Filter(Arc::new(accepts)))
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
        Self::of(Clause::Entry(Arc::new(move |entry| accepts(entry.cast()))), Flaw::None)
    }

    /// The entry is one that a [`Traversal`] reaches.
    pub fn reached(traversal: &Traversal) -> Self {
        let (reach, flaw) = traversal.parts();
        Self::of(Clause::Reached(reach.clone()), flaw.clone())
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
        Self { depth: holders.depth + 1, ..Self::of(clause, flaw) }.within_limit()
    }
}

/// The exact opposite.
impl<T> Not for Condition<'_, T> {
    type Output = Self;

    fn not(self) -> Self {
        Self { clause: Clause::Not(Box::new(self.clause)), depth: self.depth + 1, ..self }
            .within_limit()
    }
}

#[inline]
pub(super) fn field_of<T>(flaw: &mut Flaw, path: impl PathIn<T>) -> Field {
    let field = flaw.field(&path);
    if path.has_default() {
        flaw.add(Flaw::of_default(&field));
    }
    field
}

/// For a field that is ordered by.
#[inline]
pub(super) fn require_order<T>(flaw: &mut Flaw, path: &impl PathIn<T>) {
    if path.has_unknown_order() {
        let cause = format!("at `{}` there is text {UNKNOWN_ORDER}", flaw.field(path));
        flaw.add(Flaw::UnlessDescribed { cause });
    }
}

#[inline]
fn operand<T, V, P: Takes<T, V>>(flaw: &mut Flaw, path: &P, value: &V) -> Operand {
    let operand = flaw.note(Operand::of(&P::encoded(value)), Operand::default());
    if path.is_typed() { operand.without_hint() } else { operand }
}

fn operands(flaw: &mut Flaw, values: impl IntoIterator<Item = impl Serialize>) -> Vec<Operand> {
    values.into_iter().map(|value| flaw.note(Operand::of(&value), Operand::default())).collect()
}

fn has_all<'f>(array: Field, mut tags: Vec<Operand>) -> Clause<'f> {
    /// So many are tests of their own, for an index to serve the rarest. Each reads the array.
    const SINGLE_TAGS: usize = 8;
    let rest = tags.split_off(tags.len().min(SINGLE_TAGS));
    let singles = tags.into_iter().map(|tag| Clause::At(array.each(), Comparison::In(vec![tag])));
    Clause::All(
        singles.chain((!rest.is_empty()).then(|| Clause::HasAll(array.clone(), rest))).collect(),
    )
}

impl<T> Clone for Condition<'_, T> {
    fn clone(&self) -> Self {
        Self { depth: self.depth, ..Self::of(self.clause.clone(), self.flaw.clone()) }
    }
}

impl<T> fmt::Debug for Condition<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Condition").finish_non_exhaustive()
    }
}
