//! A path that knows its types.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use ref_cast::{RefCastCustom, ref_cast_custom};
use serde::Serialize;

use super::any_field::{AnyField, FieldDeclaration, FieldPlace, FieldSlot, Reach};
use super::form::{Accepts, Form, Operand, Owned, Plain};
use super::inside::{HasFields, Sequence};
use super::route::{Local, One, Route};
use crate::api::paths::{LocalPath, PathFacts, PathIn, Takes, TakesElement};
use crate::engine::{Entry, Select};
use crate::error::{Error, Result};
use crate::heap::{Field, Path, ToPath};

/// A field of the type `T`, somewhere in or beyond an entry of the type `Root`. [`Object::fields`](crate::Object::fields)
/// gives the first ones, and each has a method for every field of its own, through `Option`, `Box` and `Ref`.
///
/// It stands wherever a path does. A wrong name, type or soup does not compile. `R` is its
/// [route](crate::typed::Route) and `F` its [form](crate::typed::Form), which together say what a read gives.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use smolsoup::{Object, Ref, Store};
///
/// #[derive(Serialize, Deserialize, Object)]
/// struct Person { name: String, age: u8, friends: Vec<Ref<Person>> }
///
/// let store = Store::temporary()?;
/// let people = store.declare::<Person>("people")?;
/// let person = Person::fields();
/// let mut tx = store.write()?;
/// let ada = tx.add(people, &Person { name: "Ada".into(), age: 36, friends: vec![] })?;
/// let max = tx.add(people, &Person { name: "Max".into(), age: 29, friends: vec![ada] })?;
/// tx.set(ada, person.age(), 37)?;
///
/// let with_older_friend = person.friends().any().age().gt(36);
/// let found = tx.query(people).matching(with_older_friend).first()?.unwrap();
/// assert_eq!(found.get(person.name())?, "Max");
/// assert_eq!(found.get(person.friends().any().name())?, ["Ada"]);
/// # Ok::<(), smolsoup::Error>(())
/// ```
///
/// None of these compiles:
///
/// ```compile_fail,E0599
/// # #[derive(serde::Serialize, serde::Deserialize, smolsoup::Object)]
/// # struct Person { age: u8, boss: smolsoup::Ref<Person> }
/// # fn f(tx: &mut smolsoup::Transaction, ada: smolsoup::Ref<Person>, other: smolsoup::Soup<u8>) {
/// # let person = <Person as smolsoup::Object>::fields();
/// person.aeg(); // no such field
/// # }
/// ```
/// ```compile_fail,E0277
/// # #[derive(serde::Serialize, serde::Deserialize, smolsoup::Object)]
/// # struct Person { age: u8, boss: smolsoup::Ref<Person> }
/// # fn f(tx: &mut smolsoup::Transaction, ada: smolsoup::Ref<Person>, other: smolsoup::Soup<u8>) {
/// # let person = <Person as smolsoup::Object>::fields();
/// person.age().eq("36"); // another type
/// # }
/// ```
/// ```compile_fail,E0277
/// # #[derive(serde::Serialize, serde::Deserialize, smolsoup::Object)]
/// # struct Person { age: u8, boss: smolsoup::Ref<Person> }
/// # fn f(tx: &mut smolsoup::Transaction, ada: smolsoup::Ref<Person>, other: smolsoup::Soup<u8>) {
/// # let person = <Person as smolsoup::Object>::fields();
/// tx.query(other).order_by(person.age()); // another soup
/// # }
/// ```
/// ```compile_fail,E0277
/// # #[derive(serde::Serialize, serde::Deserialize, smolsoup::Object)]
/// # struct Person { age: u8, boss: smolsoup::Ref<Person> }
/// # fn f(tx: &mut smolsoup::Transaction, ada: smolsoup::Ref<Person>, other: smolsoup::Soup<u8>) {
/// # let person = <Person as smolsoup::Object>::fields();
/// tx.set(ada, person.boss().age(), 37); // another entry
/// # }
/// ```
#[derive(RefCastCustom)]
#[repr(transparent)]
pub struct Typed<Root, T, R = One, F = Owned> {
    erased: AnyField,
    #[allow(clippy::type_complexity, reason = "it only lists the parameters")]
    types: PhantomData<fn() -> (Root, T, R, F)>,
}

/// The fields inside a field. Unlike the method, this says what a type lacks if it has none.
pub fn fields_in<Root: 'static, T: HasFields, R: Route, F: Plain>(
    field: &Typed<Root, T, R, F>,
) -> &T::Fields<Root, R> {
    field.fields()
}

/// A whole value of the type `T`, from which the derive finds the path of an index.
pub fn whole<T>() -> Typed<(), T> {
    Typed::new(FieldPlace::ROOT)
}

/// One field of the struct or enum at `around`, which `slot` keeps once it has been made.
#[inline]
pub fn declared<'s, Root, T, R, F>(
    slot: &'s FieldSlot,
    around: &FieldPlace,
    declaration: &FieldDeclaration,
) -> &'s Typed<Root, T, R, F> {
    Typed::of(slot.get(around, declaration))
}

impl<Root, T, R, F> Typed<Root, T, R, F> {
    pub(super) fn new(place: FieldPlace) -> Self {
        Self { erased: AnyField::new(place), types: PhantomData }
    }

    #[ref_cast_custom]
    pub(super) fn of(erased: &AnyField) -> &Self;

    #[inline]
    pub(super) fn as_any(&self) -> &AnyField {
        &self.erased
    }

    pub(super) fn place(&self) -> &FieldPlace {
        self.erased.place()
    }

    /// The error is boxed so that a quick read's result can stay in registers.
    #[inline(never)]
    fn read_all<'v>(&self, entry: Entry<'v>) -> Result<R::Found<F::Read<'v>>, Box<Error>>
    where
        R: Route,
        F: Form<T>,
    {
        let mut found = R::Gathering::default();
        let reach = Reach { is_certain: R::IS_CERTAIN, is_local: R::IS_LOCAL };
        self.place().read(entry, reach, &mut |value| Ok(R::gather(&mut found, F::read(value)?)))?;
        match R::finish(found) {
            Some(found) => Ok(found),
            None => Err(self.place().missing(entry)),
        }
    }
}

impl<Root, T, R: Route, F: Form<T>> Select<Root> for &Typed<Root, T, R, F> {
    type Output<'v> = Result<R::Found<F::Read<'v>>>;

    #[inline(always)]
    fn select_in<'v>(self, entry: Entry<'v, Root>) -> Self::Output<'v> {
        entry.require_current_type()?;
        let place = self.erased.place();
        if (R::IS_CERTAIN || (R::IS_LOCAL && place.is_sound()))
            && let Some(read) = F::read_quickly(entry.value().get(place.path()))
        {
            return Ok(R::one(read));
        }
        match self.read_all(entry.cast()) {
            Ok(found) => Ok(found),
            Err(error) => Err(*error),
        }
    }
}

impl<Root, T, R: Route, F: Form<T>> Select<Root> for Typed<Root, T, R, F> {
    type Output<'v> = Result<R::Found<F::Read<'v>>>;

    fn select_in<'v>(self, entry: Entry<'v, Root>) -> Self::Output<'v> {
        (&self).select_in(entry)
    }
}

impl<Root, T, R, F> ToPath for Typed<Root, T, R, F> {
    #[inline]
    fn to_path(&self) -> Result<Cow<'_, Path>> {
        self.erased.place().to_path()
    }

    #[inline]
    fn to_field(&self) -> Result<Field> {
        self.erased.place().to_field()
    }
}

impl<Root, T, R, F> PathIn<Root> for Typed<Root, T, R, F> {
    #[inline]
    fn facts(&self) -> PathFacts {
        self.erased.place().facts()
    }
}

impl<Root, T, R, F: Accepts<T, V>, V> Takes<Root, V> for Typed<Root, T, R, F> {
    #[inline]
    fn encoded(value: &V) -> impl Serialize {
        F::encoded(value)
    }
}

impl<Root, T, R, F: Sequence<T>, V: Operand<F::Element>> TakesElement<Root, V>
    for Typed<Root, T, R, F>
{
}

impl<Root, T, R: Local, F> LocalPath for Typed<Root, T, R, F> {
    #[inline]
    fn required_steps(&self) -> Option<usize> {
        if R::IS_CERTAIN { None } else { Some(self.erased.place().required_steps()) }
    }
}

impl<Root, T, R, F> fmt::Debug for Typed<Root, T, R, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Typed({})", self.place().path())
    }
}
