//! One aggregate of one group, as far as it has come.

use super::sum::Sum;
use crate::engine::Entry;
use crate::error::{Result, printable};
use crate::heap::{Field, Reading, Value};
use crate::index::key;
use crate::model::{Id, OwnedValue};
use crate::query::compile::{Compiler, bad_query};
use crate::query::spec::SortField;
use crate::query::test::is_null;
use crate::schema::Collation;
use crate::schema::kind::Kind;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Sum,
    Mean,
    Min,
    Max,
}

/// A function, and the field that it is of.
pub(super) struct Argument {
    pub(super) function: Function,
    of: SortField,
}

impl Argument {
    pub(super) fn new(
        compiler: &mut Compiler<'_>,
        function: Function,
        given: &Field,
    ) -> Result<Self> {
        if let Function::Min | Function::Max = function {
            return Ok(Self {
                function,
                of: compiler.ordered_field(&SortField::new(given.clone(), false))?.0,
            });
        }
        let (field, described) = compiler.field(given, [])?;
        match described.map(|own| own.kind) {
            None | Some(Kind::Any | Kind::Integer { .. } | Kind::Float) => {}
            Some(Kind::Text(_)) if *field.reading() == Reading::Number => {}
            Some(_) => return Err(bad_query(format!("at `{given}` there is no number to add up"))),
        }
        Ok(Self { function, of: SortField::new(field, false) })
    }

    #[inline]
    pub(super) fn field(&self) -> &Field {
        &self.of.field
    }
}

/// Equal values can be spelled in several ways. That of the entry with the least id is the one that is shown.
#[derive(Clone, Copy)]
pub(super) struct Shown<'v> {
    pub(super) id: Id,
    pub(super) value: Value<'v>,
}

impl Shown<'_> {
    /// Takes an equal value in its place, if that is to be shown.
    #[inline]
    pub(super) fn prefer(&mut self, other: Self) {
        if other.id < self.id {
            *self = other;
        }
    }

    pub(super) fn owned(self) -> Result<OwnedValue> {
        if self.value.is_missing() { Ok(OwnedValue::Null) } else { self.value.decode() }
    }
}

pub(super) enum Running<'v> {
    Sum(Sum),
    /// With its key.
    Extreme(Option<(Vec<u8>, Shown<'v>)>),
}

impl<'v> Running<'v> {
    pub(super) fn new(argument: &Argument) -> Self {
        match argument.function {
            Function::Sum | Function::Mean => Self::Sum(Sum::default()),
            Function::Min | Function::Max => Self::Extreme(None),
        }
    }

    #[inline]
    pub(super) fn add(
        &mut self,
        (Argument { function, of }, collation): (&Argument, Collation),
        entry: Entry<'_>,
        value: Value<'v>,
        key: &mut Vec<u8>,
    ) -> Result<()> {
        let best = match self {
            _ if is_null(value)? => return Ok(()),
            Self::Extreme(best) => best,
            Self::Sum(sum) => {
                let refusal = |what| {
                    bad_query(format!(
                        "at `{}`, {} has {what}",
                        of.field,
                        printable(&entry.reference())
                    ))
                };
                return sum.add(value, of.field.reading()).map_err(refusal);
            }
        };
        key.clear();
        key::write_as(value, of.field.reading(), collation, key)?;
        let shown = Shown { id: entry.id(), value };
        match best {
            _ if of.unordered().contains(&key[0]) => return Err(of.refusal(entry, key[0])),
            Some((own, first)) if own == key => first.prefer(shown),
            Some((own, _)) if (*own < *key) == (*function == Function::Min) => {}
            _ => *best = Some((key.clone(), shown)),
        }
        Ok(())
    }

    pub(super) fn result(&self, argument: &Argument) -> Result<OwnedValue> {
        match self {
            Self::Sum(sum) => {
                Ok(if argument.function == Function::Mean { sum.mean() } else { sum.total() })
            }
            Self::Extreme(best) => {
                best.as_ref().map_or(Ok(OwnedValue::Null), |(_, shown)| shown.owned())
            }
        }
    }
}
