//! The conditions and orders of a typed field.

use std::ops::RangeBounds;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::any_field::FieldPlace;
use super::field::Typed;
use super::form::{Accepts, Form, MayHoldText, Operand};
use super::inside::Sequence;
use super::route::Many;
use crate::api::{Condition, Descending};
use crate::heap::{Reading, Step, Value};
use crate::model::OwnedValue;

impl<Root, T, R, F> Typed<Root, T, R, F> {
    /// See [`Condition::eq`].
    pub fn eq<'f, V>(&self, value: V) -> Condition<'f, Root>
    where
        F: Accepts<T, V>,
    {
        Condition::eq(self, value)
    }

    /// See [`Condition::ne`].
    pub fn ne<'f, V>(&self, value: V) -> Condition<'f, Root>
    where
        F: Accepts<T, V>,
    {
        Condition::ne(self, value)
    }

    /// See [`Condition::lt`].
    pub fn lt<'f, V>(&self, value: V) -> Condition<'f, Root>
    where
        F: Accepts<T, V>,
    {
        Condition::lt(self, value)
    }

    /// See [`Condition::le`].
    pub fn le<'f, V>(&self, value: V) -> Condition<'f, Root>
    where
        F: Accepts<T, V>,
    {
        Condition::le(self, value)
    }

    /// See [`Condition::gt`].
    pub fn gt<'f, V>(&self, value: V) -> Condition<'f, Root>
    where
        F: Accepts<T, V>,
    {
        Condition::gt(self, value)
    }

    /// See [`Condition::ge`].
    pub fn ge<'f, V>(&self, value: V) -> Condition<'f, Root>
    where
        F: Accepts<T, V>,
    {
        Condition::ge(self, value)
    }

    /// See [`Condition::is_in`].
    pub fn is_in<'f, V>(&self, values: impl IntoIterator<Item = V>) -> Condition<'f, Root>
    where
        F: Accepts<T, V>,
    {
        Condition::is_in(self, values)
    }

    /// See [`Condition::range`].
    pub fn range<'f, V>(&self, range: impl RangeBounds<V>) -> Condition<'f, Root>
    where
        F: Accepts<T, V>,
    {
        Condition::range(self, range)
    }

    /// It is `None`, or the way to it is not there.
    pub fn is_none<'f>(&self) -> Condition<'f, Root>
    where
        F: Form<T>,
    {
        if self.place().is_untagged() {
            !self.is_some()
        } else {
            Condition::eq(self.untyped(), OwnedValue::Null)
        }
    }

    /// It has a value.
    pub fn is_some<'f>(&self) -> Condition<'f, Root>
    where
        F: Form<T>,
    {
        let loads: fn(Value<'_>) -> bool = |value| F::read(value).is_ok();
        if self.place().is_untagged() {
            Condition::filter_key(self.untyped(), loads)
        } else {
            Condition::ne(self.untyped(), OwnedValue::Null)
        }
    }

    /// See [`Condition::filter_key`].
    pub fn filter_key<'f>(
        &self,
        accepts: impl Fn(Value<'_>) -> bool + Send + Sync + 'f,
    ) -> Condition<'f, Root> {
        Condition::filter_key(self, accepts)
    }

    /// For an order with the greatest value first.
    pub fn descending(&self) -> Descending<&Self> {
        Descending(self)
    }

    fn untyped(&self) -> Typed<Root, OwnedValue> {
        Typed::new(self.place().then(&[]))
    }
}

impl<Root, T, R, F: MayHoldText<T>> Typed<Root, T, R, F> {
    /// See [`Condition::contains`].
    pub fn contains<'f>(&self, text: &str) -> Condition<'f, Root> {
        Condition::contains(self, text)
    }

    /// See [`Condition::prefix`].
    pub fn prefix<'f>(&self, text: &str) -> Condition<'f, Root> {
        Condition::prefix(self, text)
    }

    /// See [`Condition::words`].
    pub fn words<'f>(&self, text: &str) -> Condition<'f, Root> {
        Condition::words_in([self], text)
    }

    /// See [`Condition::whole_words`].
    pub fn whole_words<'f>(&self, text: &str) -> Condition<'f, Root> {
        Condition::whole_words_in([self], text)
    }
}

impl<Root, T, R, F: Sequence<T>> Typed<Root, T, R, F> {
    /// The array starts with these elements. See [`Condition::prefix`].
    pub fn starts_with<'f, V: Operand<F::Element> + Serialize>(
        &self,
        elements: impl IntoIterator<Item = V>,
    ) -> Condition<'f, Root> {
        Condition::prefix(self, Vec::from_iter(elements))
    }

    /// See [`Condition::has`].
    pub fn has<'f, V: Operand<F::Element> + Serialize>(&self, tag: V) -> Condition<'f, Root> {
        Condition::has(self, tag)
    }

    /// See [`Condition::has_any`].
    pub fn has_any<'f, V: Operand<F::Element> + Serialize>(
        &self,
        tags: impl IntoIterator<Item = V>,
    ) -> Condition<'f, Root> {
        Condition::has_any(self, tags)
    }

    /// See [`Condition::has_all`].
    pub fn has_all<'f, V: Operand<F::Element> + Serialize>(
        &self,
        tags: impl IntoIterator<Item = V>,
    ) -> Condition<'f, Root> {
        Condition::has_all(self, tags)
    }

    /// See [`Condition::has_none`].
    pub fn has_none<'f, V: Operand<F::Element> + Serialize>(
        &self,
        tags: impl IntoIterator<Item = V>,
    ) -> Condition<'f, Root> {
        Condition::has_none(self, tags)
    }

    /// See [`Condition::has_exactly`].
    pub fn has_exactly<'f, V: Operand<F::Element> + Serialize>(
        &self,
        tags: impl IntoIterator<Item = V>,
    ) -> Condition<'f, Root> {
        Condition::has_exactly(self, tags)
    }

    /// One element meets the whole condition that the closure makes of it. See [`Condition::any_element`].
    ///
    /// ```
    /// # use smolsoup::Object;
    /// #[derive(serde::Serialize, serde::Deserialize, Object)]
    /// struct Reminder { day: u32, sent: bool }
    /// #[derive(serde::Serialize, serde::Deserialize, Object)]
    /// struct Note { reminders: Vec<Reminder> }
    ///
    /// let is_due = Note::fields().reminders().any_element(|one| one.day().le(5).and(one.sent().eq(false)));
    /// ```
    pub fn any_element<'f>(
        &self,
        condition: impl FnOnce(&Typed<Root, F::Element, Many, F::Inside>) -> Condition<'f, Root>,
    ) -> Condition<'f, Root> {
        condition(self.any()).within(self)
    }

    /// Every element meets it. See [`Condition::all_elements`].
    pub fn all_elements<'f>(
        &self,
        condition: impl FnOnce(&Typed<Root, F::Element, Many, F::Inside>) -> Condition<'f, Root>,
    ) -> Condition<'f, Root> {
        !self.any_element(|element| !condition(element))
    }
}

/// The tests for an enum's variants.
impl FieldPlace {
    /// The enum here is the variant that is stored as this text, under `tag` if it has one.
    pub fn is_named<'f, Root>(&self, tag: Option<&str>, name: &'static str) -> Condition<'f, Root> {
        self.has_name(tag, name).cast()
    }

    fn has_name<'f>(&self, tag: Option<&str>, name: &'static str) -> Condition<'f> {
        if tag.is_none() && self.is_flattened() {
            return self.has_key(name);
        }
        let place = tag.map_or_else(
            || self.then(&[]),
            |tag| self.then(&[Step::Key(tag)]).read_as(Reading::Plain),
        );
        Condition::eq(Typed::<OwnedValue, String>::new(place), name)
    }

    /// It is the variant that is stored as a dict with this key.
    pub fn has_key<'f, Root>(&self, name: &'static str) -> Condition<'f, Root> {
        Condition::filter_key(self.as_dict(), move |value| !value.get(name).is_missing()).cast()
    }

    /// The untagged enum here loads as a `T` for which `is_variant` holds.
    pub fn loads_as<'f, Root, T: DeserializeOwned + 'f>(
        &self,
        is_variant: fn(&T) -> bool,
        is_unit: bool,
    ) -> Condition<'f, Root> {
        if is_unit {
            return Condition::eq(self.as_dict(), OwnedValue::Null).cast();
        }
        let loads = move |value: Value<'_>| value.decode().is_ok_and(|own| is_variant(&own));
        Condition::filter_key(self.as_dict(), loads).cast()
    }

    fn as_dict(&self) -> Typed<OwnedValue, OwnedValue> {
        Typed::new(self.dict())
    }
}
