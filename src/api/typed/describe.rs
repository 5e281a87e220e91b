//! Making a description from a program's types. The derive writes the calls.

use std::any::TypeId;
use std::hash::BuildHasher;
use std::sync::LazyLock;
use std::time::SystemTime;

use foldhash::fast::FixedState;
use serde::Serialize;

use super::Object;
use super::form::Operand;
use super::known::primitive;
use super::probe::{Ability, Learned};
use super::registry::registered;
use crate::error::Result;
use crate::heap::{Detached, Path, Reading, Step, Value};
use crate::model::OwnedValue;
use crate::schema::codec::{Loading, typed_json};
use crate::schema::kind::{Absence, Indexed, Kind, MakeDefault, Member, Record};
use crate::schema::{Described, Description, Literal, NamedKinds, Program};

pub(super) type Describing = fn(&mut Types) -> Kind;

/// The types of one description, as far as they have been met.
#[derive(Default)]
pub struct Types {
    all: NamedKinds,
    /// For each of those, its type and whether it was traced.
    ids: Vec<(TypeId, bool)>,
    /// What the compiler has told of the types in the fields that are being described.
    learned: Vec<Learned>,
    /// The foreign types that are being traced.
    pub(super) tracing: Vec<TypeId>,
    /// Whether it is just for one field, and so needs no targets of references and no paths of indexes.
    pub(super) is_partial: bool,
    /// The first attribute that cannot be obeyed.
    problem: Option<String>,
}

/// The error says which attribute cannot be obeyed.
pub(in crate::api) fn description_of<T: Object>(
    step: u32,
    store_step: u32,
) -> Result<Description, String> {
    let load = |entry: Value<'_>| entry.decode::<T>().map(drop);
    describe_entry(Types::named::<T>, TypeId::of::<T>(), load, (step, store_step))
}

fn describe_entry(
    describe: Describing,
    entry_type: TypeId,
    load: Loading<()>,
    (step, store_step): (u32, u32),
) -> Result<Description, String> {
    let mut types = Types::default();
    describe(&mut types);
    if let Some(problem) = types.problem {
        return Err(problem);
    }
    let build = FixedState::default().hash_one((entry_type, *EXECUTABLE)) as u32;
    Description::new(Program { types: types.all, entry_type, load, build }, step, store_step)
}

/// The length and time of the program's file. A type's id stays the same when only its code changes.
static EXECUTABLE: LazyLock<Option<(u64, SystemTime)>> = LazyLock::new(|| {
    let file = std::env::current_exe().ok()?.metadata().ok()?;
    Some((file.len(), file.modified().ok()?))
});

impl Types {
    pub(super) fn partial() -> Self {
        Self { is_partial: true, ..Self::default() }
    }

    pub(super) fn described<'t>(&'t self, kind: &'t Kind) -> Described<'t> {
        Described::new(&self.all, kind)
    }

    pub(super) fn note_problem(&mut self, problem: impl ToString) {
        self.problem.get_or_insert_with(|| problem.to_string());
    }

    /// The kind of a field of the type `T`, given what the compiler knows of that type and of those inside it. That is
    /// forgotten afterwards, so no field's kind depends on another field.
    pub fn of_field<T: ?Sized>(&mut self, learned: &[Option<Learned>]) -> Kind {
        self.having_learned(learned, typeid::of::<T>(), std::any::type_name::<T>())
    }

    fn having_learned(&mut self, learned: &[Option<Learned>], id: TypeId, name: &str) -> Kind {
        let earlier = self.learned.len();
        self.learned.extend(learned.iter().flatten());
        let kind = self.of_learned(id, name);
        self.learned.truncate(earlier);
        kind
    }

    /// The kind of a type that has been learned.
    pub(super) fn of<T: ?Sized>(&mut self) -> Kind {
        self.of_learned(typeid::of::<T>(), std::any::type_name::<T>())
    }

    fn of_learned(&mut self, id: TypeId, name: &str) -> Kind {
        self.known(id).unwrap_or_else(|| {
            self.note_problem(format_args!(
                "`{name}` lies too deep inside a type alias; write it out"
            ));
            Kind::Any
        })
    }

    /// The kind of a type that need not be traced by the caller.
    pub(super) fn known(&mut self, id: TypeId) -> Option<Kind> {
        let learned = self.learned.iter().filter(|learned| learned.id == id);
        let best = learned.max_by_key(|learned| learned.ability).copied();
        let described = best.filter(|learned| learned.ability >= Ability::Described);
        let describe = (primitive(id).or(described.map(|learned| learned.describe)))
            .or_else(|| registered(id))
            .or(best.map(|learned| learned.describe))?;
        Some(describe(self))
    }

    /// The kind of a type that derives `Object`.
    pub(super) fn derived(&mut self, id: TypeId) -> Option<Kind> {
        let is_it = |learned: &&Learned| learned.id == id && learned.ability == Ability::Derived;
        let learned = self.learned.iter().find(is_it).map(|learned| learned.describe);
        learned.or_else(|| registered(id)).map(|describe| describe(self))
    }

    /// The kind of a type that derives `Object`.
    pub fn named<T: Object>(&mut self) -> Kind {
        self.named_as(TypeId::of::<T>(), T::NAME, T::parameters, T::describe)
    }

    fn named_as(
        &mut self,
        id: TypeId,
        name: &str,
        parameters: fn(&mut Self) -> Vec<String>,
        describe: Describing,
    ) -> Kind {
        self.listed((id, false), |types, place| {
            types.all[place].0 = name.into();
            let parameters = parameters(types);
            if !parameters.is_empty() {
                types.all[place].0 = format!("{name}<{}>", parameters.join(", "));
            }
            describe(types)
        })
    }

    /// A type has its place before it is described, since its fields may have it again.
    pub(super) fn listed(
        &mut self,
        id: (TypeId, bool),
        describe: impl FnOnce(&mut Self, usize) -> Kind,
    ) -> Kind {
        Kind::Named(self.ids.iter().position(|own| *own == id).unwrap_or_else(|| {
            let place = self.all.len();
            self.ids.push(id);
            self.all.push((String::new(), Kind::Any));
            self.all[place].1 = describe(self, place);
            place
        }))
    }

    /// What stands for a type parameter in a generic type's name.
    pub fn parameter<T: ?Sized>(&mut self) -> String {
        match self.derived(typeid::of::<T>()) {
            Some(Kind::Named(place)) => self.all[place].0.clone(),
            _ => "_".into(),
        }
    }

    pub(super) fn reference(&mut self, target: TypeId, is_weak: bool) -> Kind {
        let inside = if self.is_partial { None } else { self.known(target) };
        let inside = inside.filter(|kind| *kind != Kind::Any).map(Box::new);
        Kind::Reference { target: None, is_weak, inside }
    }

    /// Takes a flattened field into `record`.
    pub fn flatten(&mut self, record: &mut Record, kind: Kind) {
        let inside = Described::new(&self.all, &kind);
        let is_plain = !inside.is_optional && inside.checked.is_none();
        match inside.kind {
            Kind::Record(own) if is_plain => {
                record.members.extend_from_slice(&own.members);
                record.indexes.extend_from_slice(&own.indexes);
                record.flattened.extend_from_slice(&own.flattened);
                record.rest = record.rest.take().or(own.rest.clone());
            }
            Kind::Map { value, .. } if is_plain && record.rest.is_none() => {
                record.rest = Some(value.clone());
            }
            _ => record.flattened.push(kind),
        }
    }

    /// A field of an index that lies inside the field at `first`. `inside` gives the way from there.
    pub fn indexed(
        &mut self,
        first: Step<'_>,
        inside: fn() -> Result<Path>,
        is_descending: bool,
    ) -> Indexed {
        // That way is found by typed fields, which describe their types, and would come back here.
        let inside = if self.is_partial { Ok(Path::new()) } else { inside() };
        let inside = inside.inspect_err(|error| self.note_problem(error)).unwrap_or_default();
        Indexed::at(&[first].into_iter().chain(inside.steps()).collect(), is_descending)
    }

    /// The value that a partial index asks of a field of the type `T`.
    pub fn literal<T>(&mut self, value: impl Operand<T> + Serialize) -> Literal {
        let cause = "`only_where` asks for `None`, a boolean, an integer, text or a unit variant";
        Literal::of(&value).inspect_err(|_| self.note_problem(cause)).unwrap_or(Literal::Null)
    }
}

/// The order of an enum's variants, which come with their discriminants.
pub fn ranked(mut variants: Vec<(i128, &str)>) -> Reading {
    variants.sort_unstable();
    Reading::Ranked(variants.into_iter().map(|(_, name)| name.into()).collect())
}

/// A value as it would be stored.
pub fn stored(value: &impl Serialize) -> Result<OwnedValue> {
    Detached::of(value)?.value().decode()
}

/// A field with no attributes, which the derive's code then adds.
pub fn member(name: &str, kind: Kind) -> Member {
    Member { name: name.into(), absence: absence_of(&kind), ..Member::unnamed(kind) }
}

/// What it means if a field is not stored, where `make` gives its default.
pub fn default_of(make: MakeDefault) -> Absence {
    let made = || Detached::of(&make().ok()?).ok().filter(|own| !tells_the_time(own.value()));
    let json = || typed_json(made()?.value()).ok();
    match (json(), json()) {
        (Some(first), Some(second)) if first == second && first == "null" => Absence::Null,
        (Some(first), Some(second)) if first == second => Absence::Default(first),
        _ => Absence::Varies,
    }
}

/// Whether a default has a time near the present in it. It is then taken to come from the clock, though two calls
/// agree.
fn tells_the_time(value: Value<'_>) -> bool {
    const YEAR_SECONDS: i64 = 366 * 86_400;
    let now = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs() as i64);
    let is_near = |seconds: i64| seconds.abs_diff(now) < 2 * YEAR_SECONDS as u64;
    let units = [1, 1_000, 1_000_000, 1_000_000_000];
    value.as_instant().is_some_and(|instant| is_near(instant.seconds))
        || value.as_i64().is_some_and(|count| units.iter().any(|unit| is_near(count / unit)))
        || value.as_array().into_iter().flatten().any(tells_the_time)
        || value.as_dict().is_some_and(|dict| dict.values().any(tells_the_time))
}

/// What it means if a field with no default is not stored.
fn absence_of(kind: &Kind) -> Absence {
    match kind {
        Kind::Optional(_) => Absence::Null,
        Kind::Ordered(_, inside) => absence_of(inside),
        _ => Absence::Refused,
    }
}
