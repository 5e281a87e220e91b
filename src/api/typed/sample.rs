//! Making up a stored value of some kind, to give a foreign type.

use super::behaviour::LARGE_NUMBER;
use crate::heap::{Dialect, Step};
use crate::model::{OwnedValue, Ref};
use crate::schema::Described;
use crate::schema::kind::{Enum, Kind, Tagging, Variant};

/// It has something in each option and array if it can. `None` if no value is known that would load.
pub(super) fn sample(own: Described<'_>) -> Option<OwnedValue> {
    Sampler { around: Vec::new(), places: 0 }.value(own)
}

struct Sampler<'d> {
    around: Vec<&'d Kind>,
    places: usize,
}

impl<'d> Sampler<'d> {
    fn value(&mut self, own: Described<'d>) -> Option<OwnedValue> {
        const MAX_PLACES: usize = 1024;
        self.places += 1;
        let is_recursive = self.around.iter().any(|kind| std::ptr::eq(*kind, own.kind));
        self.around.push(own.kind);
        let made = if is_recursive || self.places > MAX_PLACES { None } else { self.present(own) };
        self.around.pop();
        made.or(own.is_optional.then_some(OwnedValue::Null))
    }

    fn present(&mut self, own: Described<'d>) -> Option<OwnedValue> {
        let witnesses = own.checked.and_then(|checked| checked.witnesses.as_deref());
        let whole = witnesses.into_iter().flatten().filter(|witness| witness.path.is_empty());
        // One second and one millisecond print the same digits, which a large number of each does not.
        let witness = whole.min_by_key(|witness| witness.form != LARGE_NUMBER);
        Some(match own.kind {
            Kind::Text(format) if let Some(corner) = format.corners().first() => {
                Dialect::Typed.read(corner).ok()?
            }
            _ if let Some(witness) = witness => Dialect::Typed.read(&witness.form).ok()?,
            Kind::Any | Kind::Text(_) if own.checked.is_some() => return None,
            Kind::Text(_) => "x".into(),
            Kind::Bool => true.into(),
            kind if kind.is_number() => 1.into(),
            Kind::Reference { is_weak, .. } => {
                let reference: Ref = "sample/1".parse().ok()?;
                if *is_weak { reference.downgrade().into() } else { reference.into() }
            }
            Kind::Array { element, len, .. } => match (self.value(own.at(element)), len) {
                (Some(one), len) => vec![one; len.unwrap_or(1)].into(),
                (None, None) => OwnedValue::Array(Vec::new()),
                (None, Some(_)) => return None,
            },
            Kind::Tuple(kinds) => {
                kinds.iter().map(|kind| self.value(own.at(kind))).collect::<Option<_>>()?
            }
            Kind::Map { key, value } => {
                match (self.value(own.at(key)), self.value(own.at(value))) {
                    (Some(OwnedValue::String(key)), Some(one)) => {
                        OwnedValue::Dict(vec![(key, one)])
                    }
                    (Some(key), Some(one)) => OwnedValue::Pairs(vec![(key, one)]),
                    _ => OwnedValue::Dict(Vec::new()),
                }
            }
            Kind::Record(record) => {
                // A field that is left out may have a default.
                let fields = record.members.iter().filter_map(|member| {
                    Some((member.name.clone(), self.value(own.at(&member.kind))?))
                });
                OwnedValue::Dict(fields.collect())
            }
            Kind::Enum(of) => {
                of.variants.iter().find_map(|variant| self.variant(own, of, variant))?
            }
            _ => OwnedValue::Null,
        })
    }

    fn variant(
        &mut self,
        own: Described<'d>,
        of: &'d Enum,
        variant: &'d Variant,
    ) -> Option<OwnedValue> {
        let name = OwnedValue::from(&variant.name);
        let mut content = self.value(own.content(of, variant))?;
        Some(match &of.tagging {
            Tagging::External if variant.content.is_none() => name,
            Tagging::External => OwnedValue::Dict(vec![(variant.name.clone(), content)]),
            Tagging::Internal { tag } => content.insert(tag, name).then_some(content)?,
            Tagging::Adjacent { tag, content: key } => {
                OwnedValue::Dict(vec![(tag.clone(), name), (key.clone(), content)])
            }
            Tagging::Untagged => content,
        })
    }
}

/// The way to each number in `value` that a type inside a foreign one decodes, and that could so have a unit.
pub(super) fn coded_numbers<'v>(own: Described<'_>, value: &'v OwnedValue) -> Vec<Vec<Step<'v>>> {
    let inside: Vec<_> = match value {
        OwnedValue::Dict(fields) => fields.iter().map(|(key, one)| (Step::Key(key), one)).collect(),
        OwnedValue::Array(all) => (0..).map(Step::Index).zip(all).collect(),
        _ => {
            let is_inner = own.checked.is_some_and(|checked| checked.codec.0.is_none());
            return Vec::from_iter((is_inner && own.kind.is_number()).then(Vec::new));
        }
    };
    let mut ways = Vec::new();
    for (step, one) in inside {
        let Ok(own) = own.step(step, None) else { continue };
        ways.extend(coded_numbers(own, one).into_iter().map(|way| [vec![step], way].concat()));
    }
    ways
}

/// `value` with `new` at the end of a way that it has.
pub(super) fn with_value_at(
    value: &OwnedValue,
    way: &[Step<'_>],
    new: OwnedValue,
) -> Option<OwnedValue> {
    let mut changed = value.clone();
    let mut place = &mut changed;
    for step in way {
        place = match (step, place) {
            (Step::Index(index), OwnedValue::Array(all)) => all.get_mut(*index)?,
            (Step::Key(key), dict) => dict.get_mut(key)?,
            _ => return None,
        };
    }
    *place = new;
    Some(changed)
}
