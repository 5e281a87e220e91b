//! What a soup's description says about merging at one place. With no description, the values alone decide.

use crate::heap::{ContainerKind, Reading, Step, Value};
use crate::model::OwnedValue;
use crate::schema::kind::{Kind, MergeRule, Record, Tagging};
use crate::schema::{Described, Description};

#[derive(Clone, Copy, Default)]
pub(crate) struct Site<'d> {
    described: Option<Described<'d>>,
    rule: Option<MergeRule>,
}

impl<'d> Site<'d> {
    pub(crate) fn of_entries(description: Option<&'d Description>) -> Self {
        Self::of(description.map(Description::root), None)
    }

    fn of(described: Option<Described<'d>>, rule: Option<MergeRule>) -> Self {
        Self {
            described: described.filter(|own| *own.kind != Kind::Any || own.checked.is_some()),
            rule,
        }
    }

    fn kind(self) -> Option<&'d Kind> {
        self.described.map(|own| own.kind)
    }

    /// The place that a step into `container` leads to.
    pub(crate) fn inside(self, container: Value<'_>, step: Step<'_>) -> Self {
        let Some(described) = self.described else { return Self::default() };
        let rule = match (self.record_of(container), step) {
            (Some(record), Step::Key(key)) => record
                .members
                .iter()
                .find(|member| member.name == key)
                .and_then(|member| member.merge),
            _ => self.rule.filter(|_| matches!(described.kind, Kind::Map { .. })),
        };
        Self::of(described.inside(container, step), rule)
    }

    /// The struct or variant whose fields `container` has.
    fn record_of(self, container: Value<'_>) -> Option<&'d Record> {
        let mut described = self.described?;
        if let Kind::Enum(of) = described.kind
            && let Tagging::Internal { tag } = &of.tagging
        {
            let name = container.get(tag.as_str()).as_str()?;
            described = described.content(of, of.variants.iter().find(|own| own.name == name)?);
        }
        if let Kind::Record(record) = described.kind { Some(record) } else { None }
    }

    pub(super) fn rule(self) -> Option<MergeRule> {
        self.rule
    }

    /// Whether two values are containers whose parts mean the same, so that some can be taken from each.
    pub(super) fn has_like_parts(self, a: Value<'_>, b: Value<'_>) -> bool {
        let kinds = [a, b].map(ContainerKind::of);
        if kinds != [ContainerKind::Array; 2] && !kinds.iter().all(|kind| kind.has_keys()) {
            return false;
        }
        let Some(described) = self.described else {
            // A dict of one key is how an enum is stored, and two keys would be no variant.
            return only_key(a).zip(only_key(b)).is_none_or(|(a, b)| a == b);
        };
        let is_opaque = described.checked.is_some_and(|own| own.is_opaque);
        let is_one_value = described.checked.is_some() || *described.reading() != Reading::Plain;
        match described.kind {
            Kind::Array { element, is_set: false, .. } if is_byte(described.at(element)) => false,
            Kind::Array { len: None, .. } | Kind::Map { .. } => !is_opaque,
            _ if is_one_value => false,
            Kind::Enum(of) => match &of.tagging {
                Tagging::External => only_key(a) == only_key(b),
                Tagging::Internal { tag } | Tagging::Adjacent { tag, .. } => {
                    a.get(tag.as_str()).as_str() == b.get(tag.as_str()).as_str()
                }
                Tagging::Untagged => false,
            },
            _ => true,
        }
    }

    /// Whether a change from `old` to `new` can be told key by key, and still be merged with any other.
    pub(crate) fn has_independent_keys(self, old: Value<'_>, new: Value<'_>) -> bool {
        self.are_keys_independent() && self.has_like_parts(old, new)
    }

    /// The fields of an enum depend on its variant.
    pub(super) fn are_keys_independent(self) -> bool {
        match self.kind() {
            Some(Kind::Record(record)) => record.flattened.is_empty(),
            Some(Kind::Enum(_)) => false,
            _ => true,
        }
    }

    pub(super) fn is_set(self) -> bool {
        self.described.is_some_and(Described::is_set)
    }

    /// Whether it is known to be an array of any length.
    pub(super) fn is_list(self) -> bool {
        matches!(self.kind(), Some(Kind::Array { len: None, .. }))
    }

    pub(super) fn has_fixed_len(self) -> bool {
        matches!(self.kind(), Some(Kind::Tuple(_) | Kind::Array { len: Some(_), .. }))
    }

    /// The field that tells the elements of an array apart.
    pub(super) fn element_key(self) -> Option<&'d str> {
        let Kind::Record(record) = self.described?.step(Step::Each, None).ok()?.kind else {
            return None;
        };
        record.members.iter().find(|member| member.is_key).map(|member| member.name.as_str())
    }

    /// Whether the sum of a counter is in the range of its type.
    pub(super) fn can_hold(self, sum: &OwnedValue) -> bool {
        let Some(&Kind::Integer { bits, is_signed }) = self.kind() else {
            return sum.as_f64().is_some_and(f64::is_finite);
        };
        let number = match sum {
            OwnedValue::BigInt(text) => text.parse::<i128>().ok(),
            other => other.as_i64().map(i128::from),
        };
        let value_bits = bits.saturating_sub(u32::from(is_signed)).min(i128::BITS - 1);
        number.is_some_and(|number| {
            number >> value_bits == 0 || is_signed && number >> value_bits == -1
        })
    }
}

fn only_key<'v>(value: Value<'v>) -> Option<&'v str> {
    value.as_dict().filter(|dict| dict.len() == 1)?.keys().next()
}

fn is_byte(element: Described<'_>) -> bool {
    *element.kind == Kind::Integer { bits: 8, is_signed: false }
}
