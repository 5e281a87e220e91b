//! A path that knows its types.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::sync::OnceLock;

use serde::Serialize;

use super::cache::cached;
use super::describe::Types;
use super::form::{Accepts, Form, Operand, Owned, Plain};
use super::inside::{Elements, HasFields};
use super::route::{Local, One, Route};
use crate::api::paths::{LocalPath, OwnForm, PathIn, Takes, TakesElement};
use crate::engine::{Entry, Select};
use crate::error::{Error, Result};
use crate::heap::{Dialect, Heap, Path, Reading, Repeats, Step, ToPath, Value};
use crate::schema::Flaw;
use crate::schema::kind::{Absence, Kind, Member};

const AT_TARGET: &str =
    "a path goes on to the fields of a reference's target, and not to all of it";
const FLATTENED: &str = "a flattened field has no place of its own; go on to a field inside it";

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
pub struct Typed<Root, T, R = One, F = Owned> {
    place: FieldPlace<Root, R>,
    /// Its fields, or the field for its elements, once they have been asked for.
    inside: OnceLock<Box<dyn Any + Send + Sync>>,
    value: PhantomData<fn() -> (T, F)>,
}

/// Where a typed field, or a struct of them, is.
pub struct FieldPlace<Root, R> {
    path: Path,
    /// Whether a field on the path has a default.
    has_default: bool,
    /// That of the last.
    default: Option<&'static Heap>,
    /// How many of the path's steps have to lead somewhere, for a write to leave a value of the same type.
    required_steps: usize,
    /// Why the path does not lead to what is meant, if so. The next step mends [`AT_TARGET`] and [`FLATTENED`].
    flaw: Option<&'static str>,
    /// Whether it is in a variant of an untagged enum, so that a value of another type is that of another variant.
    is_untagged: bool,
    /// Whether its values are text in an order that only their type knows.
    has_unknown_order: bool,
    /// Turns a value as its codec stores it into what its type would write by itself.
    own_form: Option<OwnForm>,
    types: PhantomData<fn() -> (Root, R)>,
}

/// What the derive knows of one field, worked out when it is first used.
pub struct FieldInfo {
    member: fn(&mut Types) -> Member,
    facts: OnceLock<Facts>,
}

struct Facts {
    reading: Reading,
    has_default: bool,
    /// What stands for the field if it is missing.
    default: Option<Heap>,
    has_unknown_order: bool,
    own_form: Option<OwnForm>,
}

impl FieldInfo {
    /// For a `static`.
    pub const fn new(member: fn(&mut Types) -> Member) -> Self {
        Self { member, facts: OnceLock::new() }
    }

    /// For the field with this number in an instance of a generic type.
    pub fn of<T: 'static>(number: usize, member: fn(&mut Types) -> Member) -> &'static Self {
        cached(TypeId::of::<T>(), number, || Self::new(member))
    }

    fn facts(&self) -> &Facts {
        self.facts.get_or_init(|| {
            let mut types = Types::partial();
            let Member { kind, absence, .. } = (self.member)(&mut types);
            let json = match &absence {
                Absence::Default(json) => Some(json.as_str()),
                Absence::Null => Some("null"),
                Absence::Refused | Absence::Varies => None,
            };
            let codec = types.described(&kind).checked.and_then(|checked| checked.codec.0);
            let values = types.described(&kind).values();
            Facts {
                reading: values.reading().clone(),
                has_default: matches!(absence, Absence::Default(_) | Absence::Varies),
                default: json.and_then(|json| Heap::from_json_in(Dialect::Typed, json).ok()),
                has_unknown_order: values.has_unknown_order() && *values.kind != Kind::Any,
                own_form: codec.and_then(|codec| codec.serialize).map(OwnForm),
            }
        })
    }
}

/// The fields inside a field. Unlike the method, this says what a type lacks if it has none.
pub fn fields_in<Root: 'static, T: HasFields, R: Route, F: Plain>(
    field: &Typed<Root, T, R, F>,
) -> &T::Fields<Root, R> {
    field.fields()
}

/// A whole value of the type `T`, from which the derive finds the path of an index.
pub fn whole<T>() -> Typed<(), T> {
    Typed::new(FieldPlace::root())
}

impl<Root, R> FieldPlace<Root, R> {
    /// That of a whole entry.
    pub fn root() -> Self {
        Self {
            path: Path::new(),
            has_default: false,
            default: None,
            required_steps: 0,
            flaw: None,
            is_untagged: false,
            has_unknown_order: false,
            own_form: None,
            types: PhantomData,
        }
    }

    /// The field that some steps lead to from here.
    pub fn field<T, S, F>(
        &self,
        steps: &[Step<'_>],
        info: &'static FieldInfo,
    ) -> Typed<Root, T, S, F> {
        let facts = info.facts();
        let place = self.then(steps);
        Typed::new(FieldPlace {
            path: place.path.read_as(facts.reading.clone()),
            has_default: self.has_default || facts.has_default,
            default: facts.default.as_ref(),
            has_unknown_order: facts.has_unknown_order,
            own_form: facts.own_form,
            ..place
        })
    }

    /// The same, for a field whose keys are among those here.
    pub fn flattened<T, S, F>(
        &self,
        steps: &[Step<'_>],
        info: &'static FieldInfo,
    ) -> Typed<Root, T, S, F> {
        let mut field = self.field(steps, info);
        field.place.flaw = field.place.flaw.filter(|&flaw| flaw != AT_TARGET).or(Some(FLATTENED));
        field
    }

    /// This place, for a variant of an untagged enum.
    pub fn untagged(&self) -> Self {
        Self { is_untagged: true, ..self.then(&[]) }
    }

    /// This place, for a test of the dict there.
    pub(super) fn holder<S>(&self) -> FieldPlace<Root, S> {
        FieldPlace { flaw: self.flaw.filter(|&flaw| flaw != FLATTENED), ..self.then(&[]) }
    }

    pub(super) fn is_untagged(&self) -> bool {
        self.is_untagged
    }

    pub(super) fn is_flattened(&self) -> bool {
        self.flaw == Some(FLATTENED)
    }

    /// The same, for all that a variant holds. A write there must not put that variant beside another.
    pub fn content<T, S, F>(
        &self,
        steps: &[Step<'_>],
        info: &'static FieldInfo,
    ) -> Typed<Root, T, S, F> {
        let mut field = self.field(steps, info);
        field.place.required_steps = field.place.path.steps().len();
        field
    }

    /// An array's elements are read as the array is.
    pub(super) fn then<S>(&self, steps: &[Step<'_>]) -> FieldPlace<Root, S> {
        let path = steps.iter().fold(self.path.clone(), |path, step| path.then(*step));
        let required_steps = path.steps().len().saturating_sub(1);
        FieldPlace {
            path,
            has_default: self.has_default,
            default: None,
            required_steps,
            flaw: self
                .flaw
                .filter(|flaw| steps.is_empty() || ![AT_TARGET, FLATTENED].contains(flaw)),
            is_untagged: self.is_untagged,
            has_unknown_order: self.has_unknown_order,
            own_form: None,
            types: PhantomData,
        }
    }

    pub(super) fn target<S>(&self) -> FieldPlace<Root, S> {
        self.nowhere(self.flaw.unwrap_or(AT_TARGET))
    }

    pub(super) fn nowhere<S>(&self, cause: &'static str) -> FieldPlace<Root, S> {
        FieldPlace { flaw: Some(cause), ..self.then(&[]) }
    }

    pub(super) fn read_as(self, reading: Reading) -> Self {
        Self { path: self.path.read_as(reading), ..self }
    }
}

impl<Root, T, R, F> Typed<Root, T, R, F> {
    pub(super) fn new(place: FieldPlace<Root, R>) -> Self {
        Self { place, inside: OnceLock::new(), value: PhantomData }
    }

    pub(super) fn place(&self) -> &FieldPlace<Root, R> {
        &self.place
    }

    /// A type has fields or elements, and not both.
    #[inline]
    pub(super) fn inside<I: Any + Send + Sync>(
        &self,
        make: impl FnOnce(&FieldPlace<Root, R>) -> I,
    ) -> &I {
        self.inside
            .get_or_init(|| Box::new(make(&self.place)))
            .downcast_ref()
            .expect("it is asked for as one type")
    }

    /// The error is boxed so that a quick read's result can stay in registers.
    #[inline(never)]
    fn read_all<'v>(&self, entry: Entry<'v, Root>) -> Result<R::Found<F::Read<'v>>, Box<Error>>
    where
        R: Route,
        F: Form<T>,
    {
        let mut last = R::IS_CERTAIN.then(|| entry.value().get(&self.place.path));
        let mut others = Vec::new();
        if !R::IS_CERTAIN {
            let path = if self.place.is_flattened() {
                Cow::Borrowed(&self.place.path)
            } else {
                self.to_path()?
            };
            let mut take = |value| {
                others.extend(last.replace(value));
                Ok(false)
            };
            if R::IS_LOCAL {
                take(entry.value().get(&*path))
            } else {
                entry.walk(&path, Repeats::Kept, take)
            }?;
        }
        let values = others.into_iter().chain(last).filter_map(|value| {
            if value.is_missing() {
                self.absent(entry, R::IS_CERTAIN).transpose()
            } else {
                Some(Ok(value))
            }
        });
        let missing = || Error::Mismatch {
            entry: None,
            path: String::new(),
            cause: "this field is missing".into(),
        };
        let is_of_this_variant = |read: &Result<F::Read<'v>>| {
            !(self.place.is_untagged && matches!(read, Err(Error::Mismatch { .. })))
        };
        R::gather(values.map(|value| F::read(value?)).filter(is_of_this_variant))
            .unwrap_or_else(|| Err(missing()))
            .map_err(|error| self.located(error, entry).into())
    }

    /// What stands for a value that is not stored, if anything does.
    #[cold]
    fn absent<'v>(&self, entry: Entry<'v, Root>, is_certain: bool) -> Result<Option<Value<'v>>> {
        let FieldPlace { path, default, has_default, required_steps, .. } = &self.place;
        let objects = entry.objects();
        let soup = entry.reference().address.soup;
        let description = objects.catalog().description(soup);
        // A newer program may have renamed it.
        if description.is_some_and(|own| own.declared().has_former_names) {
            objects.described(soup, path)?;
        }
        if is_certain {
            let holder = path.steps().take(*required_steps).fold(entry.value(), Value::get);
            return Ok(default
                .filter(|_| holder.as_dict().is_some())
                .map(|default| default.root()));
        } else if *has_default {
            Flaw::of_default(path).check_for(description.is_some())?;
        }
        Ok(None)
    }

    /// Says where in the entry a value has not fitted.
    #[cold]
    fn located(&self, error: Error, entry: Entry<'_, Root>) -> Error {
        let own = self.place.path.steps().collect::<Path>();
        match error {
            Error::Mismatch { path, cause, .. } => {
                let inside: Path = path.parse().unwrap_or_default();
                Error::Mismatch {
                    entry: None,
                    path: own.steps().chain(inside.steps()).collect::<Path>().to_string(),
                    cause,
                }
            }
            other => other,
        }
        .in_object(entry.reference().cast())
    }
}

impl<Root, T, R: Route, F: Form<T>> Select<Root> for &Typed<Root, T, R, F> {
    type Output<'v> = Result<R::Found<F::Read<'v>>>;

    #[inline(always)]
    fn select_in<'v>(self, entry: Entry<'v, Root>) -> Self::Output<'v> {
        entry.require_current_type()?;
        let is_at_hand = R::IS_CERTAIN || (R::IS_LOCAL && self.place.flaw.is_none());
        match is_at_hand.then(|| F::read_quickly(entry.value().get(&self.place.path))).flatten() {
            Some(read) => Ok(R::one(read)),
            None => self.read_all(entry).map_err(|error| *error),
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
        match self.place.flaw {
            Some(cause) => Err(Error::BadPath { text: self.place.path.to_string(), cause }),
            None => Ok(Cow::Borrowed(&self.place.path)),
        }
    }
}

impl<Root, T, R, F> PathIn<Root> for Typed<Root, T, R, F> {
    fn has_default(&self) -> bool {
        self.place.has_default
    }

    fn is_typed(&self) -> bool {
        true
    }

    fn has_unknown_order(&self) -> bool {
        self.place.has_unknown_order
    }

    fn own_form(&self) -> Option<OwnForm> {
        self.place.own_form
    }
}

impl<Root, T, R, F: Accepts<T, V>, V> Takes<Root, V> for Typed<Root, T, R, F> {
    #[inline]
    fn encoded(value: &V) -> impl Serialize {
        F::encoded(value)
    }
}

impl<Root, T: Elements, R, F: Plain, V: Operand<T::Element>> TakesElement<Root, V>
    for Typed<Root, T, R, F>
{
}

impl<Root, T, R: Local, F> LocalPath for Typed<Root, T, R, F> {
    #[inline]
    fn check_holder<'v>(&self, entry: impl FnOnce() -> Result<Value<'v>>) -> Result<()> {
        if R::IS_CERTAIN {
            return Ok(());
        }
        let path = &self.place.path;
        let holder = path.steps().take(self.place.required_steps).fold(entry()?, Value::get);
        if holder.is_missing()
            || (holder.is_null() && self.place.required_steps < path.steps().len())
        {
            let cause = "the option or variant that it is in is not there; set all of that".into();
            return Err(Error::CannotChange {
                entry: None,
                path: path.steps().collect::<Path>().to_string(),
                cause,
            });
        }
        Ok(())
    }
}

impl<Root, T, R, F> fmt::Debug for Typed<Root, T, R, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Typed({})", self.place.path)
    }
}
