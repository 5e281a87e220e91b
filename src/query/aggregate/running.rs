//! One aggregate of one group, as far as it has come.

use serde::{Deserialize, Serialize};

use super::grouping::{AggregateSpec, Closure, Function, Input};
use super::sum::Sum;
use crate::engine::Entry;
use crate::error::{Error, Result, printable};
use crate::heap::{Content, Detached, Field, Path, Reading, Repeats, Value};
use crate::index::key;
use crate::model::{Id, OwnedValue};
use crate::query::compile::{Compiler, bad_query};
use crate::query::predicate::is_null;
use crate::query::spec::SortField;
use crate::schema::Collation;
use crate::schema::kind::{Kind, Tagging};

/// A function, and what it is of.
pub(super) struct Argument {
    pub(super) function: Function,
    of: SortField,
    /// If there is one, it takes the place of the field.
    closure: Option<Closure>,
}

impl Function {
    /// Whether `min` or `max` takes `key` over another that is not the same.
    fn prefers(self, key: &[u8], other: &[u8]) -> bool {
        (key < other) == (self == Self::Min)
    }
}

impl Argument {
    /// A value that a path reaches twice counts twice in a sum.
    pub(super) fn repeats(&self) -> Repeats {
        match self.function {
            Function::Sum | Function::Mean => Repeats::Kept,
            Function::Min | Function::Max => Repeats::Dropped,
        }
    }

    pub(super) fn new(compiler: &Compiler<'_>, spec: &AggregateSpec) -> Result<Self> {
        let function = spec.function;
        let given = match &spec.input {
            Input::Field(field) => field,
            Input::Closure(closure) => {
                // Text that is no number can only be meant as a duration.
                let of = SortField::new(Field::Path(Path::new().read_as(Reading::Duration)), false);
                return Ok(Self { function, of, closure: Some(closure.clone()) });
            }
        };
        if let Function::Min | Function::Max = function {
            let (of, _) = compiler.ordered_field(&SortField::new(given.clone(), false))?;
            return Ok(Self { function, of, closure: None });
        }
        let (field, described) = compiler.field(given, [])?;
        match described.map(|own| own.kind) {
            None | Some(Kind::Any) => {}
            Some(kind) if kind.is_number() => {}
            Some(Kind::Enum(of)) if of.tagging == Tagging::Untagged => {}
            Some(_) if matches!(field.reading(), Reading::Number | Reading::Duration) => {}
            Some(_) => return Err(bad_query(format!("at `{given}` there is no number to add up"))),
        }
        Ok(Self { function, of: SortField::new(field, false), closure: None })
    }

    #[cold]
    fn refusal(&self, entry: Entry<'_>, what: &str) -> Error {
        let entry = printable(&entry.reference());
        bad_query(match self.field() {
            Some(field) => format!("at `{field}`, {entry} has {what}"),
            None => format!("for {entry}, the closure has given {what}"),
        })
    }

    #[inline]
    pub(super) fn field(&self) -> Option<&Field> {
        self.closure.is_none().then_some(&self.of.field)
    }
}

/// Equal values can be spelled in several ways. That of the entry with the least id is the one that is shown.
#[derive(Serialize, Deserialize)]
pub(super) struct Shown {
    pub(super) id: Id,
    #[serde(with = "super::payload")]
    pub(super) value: OwnedValue,
}

pub(super) fn shown(value: Value<'_>) -> Result<OwnedValue> {
    // The usual keys of groups, which serde would take a long way round.
    Ok(match value.content() {
        Content::Missing => OwnedValue::Null,
        Content::Int(n) => OwnedValue::Int(n),
        Content::String(text) => OwnedValue::String(text.into()),
        Content::Ref(target) => OwnedValue::Ref(target),
        _ => value.decode()?,
    })
}

impl Shown {
    pub(super) fn new(id: Id, value: Value<'_>) -> Result<Self> {
        Ok(Self { id, value: shown(value)? })
    }

    /// Takes an equal value in its place, if that is to be shown.
    #[inline]
    pub(super) fn prefer(&mut self, id: Id, value: Value<'_>) -> Result<()> {
        if id < self.id {
            *self = Self::new(id, value)?;
        }
        Ok(())
    }

    /// The same for one that has been taken already.
    pub(super) fn prefer_shown(&mut self, other: Self) {
        if other.id < self.id {
            *self = other;
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) enum Running {
    Sum(Sum),
    /// With its key.
    Extreme(Option<(Vec<u8>, Shown)>),
}

impl Running {
    /// Takes in each value that an entry has for the argument.
    #[inline]
    pub(super) fn add_entry(
        &mut self,
        (argument, collation): (&Argument, Collation),
        entry: Entry<'_>,
        scratch: &mut Vec<u8>,
    ) -> Result<()> {
        if let (Some(closure), Self::Sum(sum)) = (&argument.closure, &mut *self) {
            let computed = closure(entry)?;
            if sum.add_computed(&computed).map_err(|what| argument.refusal(entry, what))? {
                return Ok(());
            }
            return self.add(
                (argument, collation),
                entry,
                Detached::of(&computed)?.value(),
                scratch,
            );
        }
        entry.any_at(&argument.of.field, argument.repeats(), |value| {
            self.add((argument, collation), entry, value, scratch).map(|()| false)
        })?;
        Ok(())
    }

    pub(super) fn new(argument: &Argument) -> Self {
        match argument.function {
            Function::Sum | Function::Mean => Self::Sum(Sum::default()),
            Function::Min | Function::Max => Self::Extreme(None),
        }
    }

    /// Adds a value if that is quick and cannot fail, and says whether it did.
    #[inline]
    pub(super) fn add_if_plain(&mut self, value: Value<'_>, reads_numbers: bool) -> bool {
        match self {
            Self::Sum(sum) => sum.add_if_plain(value, reads_numbers),
            Self::Extreme(_) => false,
        }
    }

    /// Takes in what has been made of other entries.
    pub(super) fn merge(&mut self, other: Self, argument: &Argument) -> Result<()> {
        match (self, other) {
            (Self::Sum(own), Self::Sum(other)) => own.merge(other).map_err(|what| {
                bad_query(format!("at `{}`, there is {what}", argument.of.field))
            })?,
            (Self::Extreme(best), Self::Extreme(Some((key, shown)))) => match best {
                Some((own, first)) if *own == key => first.prefer_shown(shown),
                Some((own, _)) if argument.function.prefers(own, &key) => {}
                _ => *best = Some((key, shown)),
            },
            _ => {}
        }
        Ok(())
    }

    #[inline]
    pub(super) fn add(
        &mut self,
        (argument, collation): (&Argument, Collation),
        entry: Entry<'_>,
        value: Value<'_>,
        key: &mut Vec<u8>,
    ) -> Result<()> {
        let Argument { function, of, .. } = argument;
        let best = match self {
            _ if is_null(value)? => return Ok(()),
            Self::Extreme(best) => best,
            Self::Sum(sum) => {
                return sum
                    .add(value, of.field.reading())
                    .map_err(|what| argument.refusal(entry, what));
            }
        };
        key.clear();
        key::write_as(value, of.field.reading(), collation, key)?;
        match best {
            _ if of.unordered().contains(&key[0]) => return Err(of.refusal(entry, key[0])),
            Some((own, first)) if own == key => first.prefer(entry.id(), value)?,
            Some((own, _)) if function.prefers(own, key) => {}
            _ => *best = Some((key.clone(), Shown::new(entry.id(), value)?)),
        }
        Ok(())
    }

    pub(super) fn take_result(&mut self, argument: &Argument) -> OwnedValue {
        match self {
            Self::Sum(sum) if argument.function == Function::Mean => sum.mean(),
            Self::Sum(sum) => sum.total(),
            Self::Extreme(best) => best.take().map_or(OwnedValue::Null, |(_, shown)| shown.value),
        }
    }
}
