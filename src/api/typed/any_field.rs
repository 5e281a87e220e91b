//! A typed field without its types. A program has hundreds of typed fields, and this part is compiled once for all.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::sync::OnceLock;

use super::cache::cached;
use super::describe::Types;
use crate::api::paths::{OwnForm, PathFacts};
use crate::engine::Entry;
use crate::error::{Error, Result};
use crate::heap::{Dialect, Field, Heap, Path, Reading, Repeats, Step, Value};
use crate::schema::Flaw;
use crate::schema::kind::{Absence, Kind, Member};

const AT_TARGET: &str =
    "a path goes on to the fields of a reference's target, and not to all of it";
const FLATTENED: &str = "a flattened field has no place of its own; go on to a field inside it";

/// A struct of typed fields, or the typed field for an array's elements.
pub(super) type Inside = Box<dyn Any + Send + Sync>;

pub(super) struct AnyField {
    place: FieldPlace,
    /// Its fields, or the field for its elements, once they have been asked for. A type does not have both.
    inside: OnceLock<Inside>,
}

impl AnyField {
    pub(super) fn new(place: FieldPlace) -> Self {
        Self { place, inside: OnceLock::new() }
    }

    #[inline]
    pub(super) fn place(&self) -> &FieldPlace {
        &self.place
    }

    #[inline]
    pub(super) fn inside(&self, make: fn(FieldPlace) -> Inside) -> &(dyn Any + Send + Sync) {
        &**self.inside.get_or_init(|| make(self.place.then(&[])))
    }

    /// The field for every element of the array here.
    #[inline]
    pub(super) fn each(&self) -> &Self {
        let inside = self.inside(|place| Box::new(Self::new(place.then(&[Step::Each]))));
        inside.downcast_ref().expect("an array has no fields")
    }
}

/// Where a struct of typed fields keeps one of them, once it has been asked for.
pub struct FieldSlot(OnceLock<AnyField>);

impl FieldSlot {
    /// Slots that are all empty.
    pub const fn all<const N: usize>() -> [Self; N] {
        [const { Self(OnceLock::new()) }; N]
    }

    #[inline]
    pub(super) fn get(&self, around: &FieldPlace, declaration: &FieldDeclaration) -> &AnyField {
        self.0.get_or_init(|| AnyField::new(around.field(declaration)))
    }
}

/// What the derive says of one field.
pub struct FieldDeclaration {
    /// The type that has the field.
    pub owner: fn() -> TypeId,
    /// Its place among the fields of that type.
    pub number: usize,
    /// Describes it.
    pub member: fn(&mut Types) -> Member,
    /// What leads from a value of that type to the field.
    pub steps: &'static [Step<'static>],
    /// How it lies there.
    pub placing: Placing,
    /// Whether it is in a variant that is stored with no name.
    pub is_untagged: bool,
}

/// How a field lies in the value that has it.
#[derive(Clone, Copy)]
pub enum Placing {
    /// Under a key or at an index of its own.
    Own,
    /// Its keys are among those of that value.
    Flattened,
    /// It is all that a variant holds. A write there must not put that variant beside another.
    Content,
}

/// What a field's description says, worked out when the field is first used.
struct Facts {
    reading: Reading,
    has_default: bool,
    /// What stands for the field if it is missing.
    default: Option<Heap>,
    has_unknown_order: bool,
    own_form: Option<OwnForm>,
}

impl Facts {
    fn of(member: fn(&mut Types) -> Member) -> Self {
        let mut types = Types::partial();
        let Member { kind, absence, .. } = member(&mut types);
        let json = match &absence {
            Absence::Default(json) => Some(json.as_str()),
            Absence::Null => Some("null"),
            Absence::Refused | Absence::Varies => None,
        };
        let codec = types.described(&kind).checked.and_then(|checked| checked.codec.0);
        let values = types.described(&kind).values();
        Self {
            reading: values.reading().clone(),
            has_default: matches!(absence, Absence::Default(_) | Absence::Varies),
            default: json.and_then(|json| Heap::from_json_in(Dialect::Typed, json).ok()),
            has_unknown_order: values.has_unknown_order() && *values.kind != Kind::Any,
            own_form: codec.and_then(|codec| codec.serialize).map(OwnForm),
        }
    }
}

/// Where a typed field, or a struct of them, is.
pub struct FieldPlace {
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
}

/// The constants of a field's [route](super::route::Route).
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub(super) is_certain: bool,
    pub(super) is_local: bool,
}

impl FieldPlace {
    /// That of a whole entry.
    pub const ROOT: Self = Self {
        path: Path::EMPTY,
        has_default: false,
        default: None,
        required_steps: 0,
        flaw: None,
        is_untagged: false,
        has_unknown_order: false,
        own_form: None,
    };

    /// The place of a field of the value here.
    pub(super) fn field(&self, declaration: &FieldDeclaration) -> Self {
        let owner = (declaration.owner)();
        let facts = cached(owner, declaration.number, || Facts::of(declaration.member));
        let place = self.then(declaration.steps);
        let mut field = Self {
            path: place.path.read_as(facts.reading.clone()),
            has_default: self.has_default || facts.has_default,
            default: facts.default.as_ref(),
            is_untagged: self.is_untagged || declaration.is_untagged,
            has_unknown_order: facts.has_unknown_order,
            own_form: facts.own_form,
            ..place
        };
        match declaration.placing {
            Placing::Own => {}
            Placing::Flattened => {
                field.flaw = field.flaw.filter(|&flaw| flaw != AT_TARGET).or(Some(FLATTENED));
            }
            Placing::Content => field.required_steps = field.path.steps().len(),
        }
        field
    }

    /// This place, for a test of the dict there.
    pub(super) fn dict(&self) -> Self {
        Self { flaw: self.flaw.filter(|&flaw| flaw != FLATTENED), ..self.then(&[]) }
    }

    /// An array's elements are read as the array is.
    pub(super) fn then(&self, steps: &[Step<'_>]) -> Self {
        let path = steps.iter().fold(self.path.clone(), |path, step| path.then(*step));
        let required_steps = path.steps().len().saturating_sub(1);
        Self {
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
        }
    }

    pub(super) fn target(&self) -> Self {
        self.nowhere(self.flaw.unwrap_or(AT_TARGET))
    }

    pub(super) fn nowhere(&self, cause: &'static str) -> Self {
        Self { flaw: Some(cause), ..self.then(&[]) }
    }

    pub(super) fn read_as(self, reading: Reading) -> Self {
        Self { path: self.path.read_as(reading), ..self }
    }

    pub(super) fn is_untagged(&self) -> bool {
        self.is_untagged
    }

    pub(super) fn is_flattened(&self) -> bool {
        self.flaw == Some(FLATTENED)
    }

    /// Whether its path leads to what is meant.
    #[inline]
    pub(super) fn is_sound(&self) -> bool {
        self.flaw.is_none()
    }

    #[inline]
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    #[inline]
    pub(super) fn required_steps(&self) -> usize {
        self.required_steps
    }

    #[inline]
    pub(super) fn to_path(&self) -> Result<Cow<'_, Path>> {
        match self.flaw {
            Some(cause) => Err(Error::BadPath { text: self.path.to_string(), cause }),
            None => Ok(Cow::Borrowed(&self.path)),
        }
    }

    pub(super) fn to_field(&self) -> Result<Field> {
        Ok(Field::Path(self.to_path()?.into_owned()))
    }

    pub(super) fn facts(&self) -> PathFacts {
        PathFacts {
            is_typed: true,
            has_default: self.has_default,
            has_unknown_order: self.has_unknown_order,
            own_form: self.own_form,
        }
    }

    /// Gives `take` each value that the field has in an entry, until it says that it has enough.
    pub(super) fn read<'v>(
        &self,
        entry: Entry<'v>,
        reach: Reach,
        take: &mut dyn FnMut(Value<'v>) -> Result<bool>,
    ) -> Result<(), Box<Error>> {
        let mut visit = |stored: Value<'v>| {
            let value = if stored.is_missing() { self.absent(entry, reach)? } else { Some(stored) };
            match value.map_or(Ok(false), &mut *take) {
                Err(Error::Mismatch { .. }) if self.is_untagged => Ok(false),
                taken => taken,
            }
        };
        if !reach.is_certain && !self.is_flattened() {
            self.to_path()?;
        }
        let visited = if reach.is_local {
            visit(entry.value().get(&self.path))
        } else {
            entry.walk(&self.path, Repeats::Kept, visit)
        };
        visited.map(drop).map_err(|error| self.located(error, entry))
    }

    /// What stands for a value that is not stored, if anything does.
    #[cold]
    fn absent<'v>(&self, entry: Entry<'v>, reach: Reach) -> Result<Option<Value<'v>>> {
        let Self { path, default, has_default, required_steps, .. } = self;
        let objects = entry.objects();
        let soup = entry.reference().address.soup;
        let description = objects.catalog().description(soup);
        // A newer program may have renamed it.
        if description.is_some_and(|own| own.declared().has_former_names) {
            objects.described(soup, path)?;
        }
        if reach.is_certain {
            let around = path.steps().take(*required_steps).fold(entry.value(), Value::get);
            return Ok(default
                .filter(|_| around.as_dict().is_some())
                .map(|default| default.root()));
        } else if *has_default {
            Flaw::of_default(path).check_for(description.is_some())?;
        }
        Ok(None)
    }

    /// The error for an entry that lacks a field which every entry should have.
    #[cold]
    pub(super) fn missing(&self, entry: Entry<'_>) -> Box<Error> {
        let cause = "this field is missing".into();
        self.located(Error::Mismatch { entry: None, path: String::new(), cause }, entry)
    }

    /// Says where in the entry a value has not fitted.
    #[cold]
    fn located(&self, error: Error, entry: Entry<'_>) -> Box<Error> {
        let error = match error {
            Error::Mismatch { path, cause, .. } => {
                let inside: Path = path.parse().unwrap_or_default();
                let path = self.path.steps().chain(inside.steps()).collect::<Path>().to_string();
                Error::Mismatch { entry: None, path, cause }
            }
            other => other,
        };
        Box::new(error.in_object(entry.reference()))
    }
}
