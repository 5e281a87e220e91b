//! Holding values against a description, so that no write leaves an entry that the struct cannot load.

mod flattened;
mod leaves;

use super::described::{Described, Tag};
use super::formats::is_integer_key;
use super::kind::{Absence, Enum, Format, Kind, Record, Tagging};
use crate::error::{Error, Result};
use crate::heap::{
    Content, Detached, Dict, KnownSets, MAX_DEPTH, Path, Sharing, Step, Value, identical,
};
use crate::model::{OwnedValue, SoupNumber};

/// The only part of a value that can have changed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Focus<'p> {
    pub(crate) steps: &'p [Step<'p>],
    /// Whether it is just the last element of the array that the steps lead to.
    pub(crate) is_last_element: bool,
}

/// The type of a soup's entries, if that is known not to be the one with this name.
type OtherType<'r> = &'r dyn Fn(SoupNumber, &str) -> Option<String>;

/// A value that has to be stored in place of what a write has given, so that queries see what the struct would.
pub(crate) struct Repair {
    pub(crate) path: Path,
    pub(crate) value: OwnedValue,
    /// Whether the struct could not load the entry without it.
    is_needed: bool,
}

/// What a check depends on beside the description.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'r> {
    pub(crate) other_type: OtherType<'r>,
    /// Whether a struct may read just part of a dict.
    pub(crate) allows_unknown_fields: bool,
}

/// Refuses a value that does not fit. Otherwise it gives the defaults that it lacks, and other repairs.
/// `old` is a value that did fit, or is missing.
pub(crate) fn conform(
    root: Described<'_>,
    [old, new]: [Value<'_>; 2],
    focus: Focus<'_>,
    rules: Rules<'_>,
    sets: &mut KnownSets,
) -> Result<Vec<Repair>> {
    let mut repairs = Vec::new();
    let mut checker = Checker { rules, sets, steps: Vec::new(), repairs: &mut repairs, depth: 0 };
    checker.value(root, [old, new], focus)?;
    Ok(repairs)
}

struct Checker<'v, 's> {
    rules: Rules<'s>,
    sets: &'s mut KnownSets,
    steps: Vec<Step<'v>>,
    repairs: &'s mut Vec<Repair>,
    depth: usize,
}

impl<'v> Checker<'v, '_> {
    /// A checker at the same place, for values that do not live as long.
    fn nested<'n>(&'n mut self) -> Checker<'n, 'n> {
        let rules = self.rules;
        let steps = self.steps.clone();
        let depth = self.depth;
        Checker { rules, sets: self.sets, steps, repairs: self.repairs, depth }
    }

    fn repair(&mut self, last: Option<&str>, value: OwnedValue, is_needed: bool) {
        let path = self.steps.iter().copied().chain(last.map(Step::Key)).collect();
        self.repairs.push(Repair { path, value, is_needed });
    }

    /// Runs a check in a place that no path leads to, and that so cannot be repaired.
    fn without_repairs(&mut self, check: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let earlier = self.repairs.len();
        check(self)?;
        match self.repairs.split_off(earlier).into_iter().find(|repair| repair.is_needed) {
            Some(Repair { value, .. }) => {
                let wanted = Detached::of(&value)?.value().to_string();
                Err(self.refuse(None, format!("in this map it has to be written as {wanted}")))
            }
            None => Ok(()),
        }
    }

    fn refuse(&self, last: Option<&str>, cause: String) -> Error {
        let path: Path = self.steps.iter().copied().chain(last.map(Step::Key)).collect();
        Error::Mismatch { entry: None, path: path.to_string(), cause }
    }

    fn unexpected(&self, own: Described<'_>, value: Value<'_>) -> Error {
        let is_short = |json: &String| json.len() <= 60;
        let found =
            value.to_json().ok().filter(is_short).unwrap_or_else(|| value.type_name().into());
        self.refuse(None, format!("expected {}, found {found}", own.expected()))
    }

    fn value(
        &mut self,
        own: Described<'_>,
        [old, new]: [Value<'v>; 2],
        focus: Focus<'_>,
    ) -> Result<()> {
        let is_shared = new.place.word().target().is_some() && old.place.word() == new.place.word();
        if is_shared
            || (own.is_optional && matches!(new.content(), Content::Null | Content::SomeNull(_)))
        {
            return Ok(());
        } else if self.depth > 2 * MAX_DEPTH {
            return Err(Error::TooDeep);
        }
        if own.checked.is_some() || matches!(own.kind, Kind::Text(format) if *format != Format::Any)
        {
            return self.text_or_foreign(own, [old, new]);
        }
        self.depth += 1;
        let fits = match (own.kind, new.content()) {
            (Kind::Any, _) | (Kind::Null, Content::Null) | (Kind::Bool, Content::Bool(_)) => true,
            (Kind::Integer { .. }, Content::Int(n)) => {
                fits_integer(own.kind, itoa::Buffer::new().format(n))
            }
            (Kind::Integer { .. }, Content::BigInt(digits)) => fits_integer(own.kind, digits),
            (Kind::Text(_), Content::String(_) | Content::Symbol(_)) => true,
            (Kind::Float | Kind::F32, Content::F32(_))
            | (Kind::Float | Kind::F64, Content::F64(_)) => true,
            (Kind::Float | Kind::F32 | Kind::F64, _) => self.float(own.kind, new)?,
            (Kind::Reference { target: Some(name), .. }, _)
                if let Some(other) = new
                    .as_reference()
                    .and_then(|to| (self.rules.other_type)(to.address.soup, name))
                    && !identical(old, new) =>
            {
                return Err(self.refuse(
                    None,
                    format!("expected a reference to a `{name}`, found one to a `{other}`"),
                ));
            }
            (Kind::Reference { is_weak, .. }, Content::Ref(_)) => !is_weak,
            (Kind::Reference { is_weak, .. }, Content::Weak(_)) => *is_weak,
            (Kind::Array { is_set: true, .. }, _) if has_repeats([old, new], focus, self.sets) => {
                false
            }
            (Kind::Array { element, len, .. }, Content::Blob(bytes)) => {
                len.is_none_or(|len| len == bytes.len())
                    && bytes
                        .iter()
                        .max()
                        .is_none_or(|most| fits_integer(own.at(element).kind, &most.to_string()))
            }
            (Kind::Array { len: Some(len), .. }, Content::Array(array)) if array.len() != *len => {
                false
            }
            (Kind::Tuple(kinds), Content::Array(array)) if array.len() != kinds.len() => false,
            (Kind::Array { .. } | Kind::Tuple(_), Content::Array(_)) => {
                self.members(own, [old, new], focus).map(|()| true)?
            }
            (Kind::Record(record), Content::Dict(_)) => {
                self.record(own, record, [old, new], focus).map(|()| true)?
            }
            (Kind::Map { key, .. }, Content::Dict(dict)) => {
                // Serde reads no number from text once it has buffered a value, as for `flatten`.
                if let Some(pairs) = with_typed_keys(own.at(key), dict)? {
                    self.repair(None, pairs, false);
                }
                self.members(own, [old, new], focus).map(|()| true)?
            }
            (Kind::Map { key, value }, Content::Pairs(_)) => {
                self.unshared_pairs(own.at(key), own.at(value), [old, new])?;
                true
            }
            (Kind::Enum(of), _) => self.variant(own, of, [old, new], focus)?,
            _ => false,
        };
        self.depth -= 1;
        if fits { Ok(()) } else { Err(self.unexpected(own, new)) }
    }

    fn record(
        &mut self,
        own: Described<'_>,
        record: &Record,
        [old, new]: [Value<'v>; 2],
        focus: Focus<'_>,
    ) -> Result<()> {
        let is_in_member =
            matches!(focus.steps, [Step::Key(key), ..] if record.member(key).is_some());
        if record.flattened.is_empty() || is_in_member {
            self.members(own, [old, new], focus)?;
        } else {
            self.members_and_flattened(own, record, [old, new])?;
        }
        // Each key has been found to be a member, so if there are as many, none is missing.
        let has_only_members = record.rest.is_none()
            && record.flattened.is_empty()
            && own.tag == Tag::None
            && !self.rules.allows_unknown_fields;
        if has_only_members && new.as_dict().is_some_and(|dict| dict.len() == record.members.len())
        {
            return Ok(());
        }
        for member in &record.members {
            if member.absence == Absence::Null || !new.get(&member.name).is_missing() {
                continue;
            }
            let missing = || self.refuse(Some(&member.name), "this field is missing".into());
            let default = member.default()?.ok_or_else(missing)?;
            self.repair(Some(&member.name), default, false);
        }
        Ok(())
    }

    /// Says whether the value names a variant, in the form that it should.
    fn variant(
        &mut self,
        own: Described<'_>,
        of: &Enum,
        [old, new]: [Value<'v>; 2],
        focus: Focus<'_>,
    ) -> Result<bool> {
        let only_key = || new.as_dict().filter(|dict| dict.len() == 1)?.keys().next();
        let name =
            of.tag().map_or_else(|| new.as_str().or_else(only_key), |tag| new.get(tag).as_str());
        let Some(variant) = name.and_then(|name| of.variant(name)) else { return Ok(false) };
        // What fitted another variant says nothing of this one.
        let (old, focus) = match of.tag() {
            Some(tag) if old.get(tag).as_str() != name => (Value::MISSING, Focus::default()),
            _ => (old, focus),
        };
        match &of.tagging {
            Tagging::External if variant.content.is_some() == new.as_str().is_some() => {
                return Ok(false);
            }
            Tagging::Adjacent { content, .. }
                if variant.content.is_some() && new.get(content).is_missing() =>
            {
                return Ok(false);
            }
            Tagging::Internal { .. } => self.value(own.content(of, variant), [old, new], focus)?,
            _ => self.members(own, [old, new], focus)?,
        }
        Ok(true)
    }

    /// Checks the elements or fields that can have changed.
    fn members(
        &mut self,
        own: Described<'_>,
        [old, new]: [Value<'v>; 2],
        focus: Focus<'_>,
    ) -> Result<()> {
        let array = new.as_array();
        let dict = new.as_dict();
        let is_tag = |step: &&Step<'_>| matches!(step, Step::Tagged(..));
        let steps = &focus.steps[focus.steps.iter().take_while(is_tag).count()..];
        let (only, inner) = match (steps.split_first(), array) {
            (Some((&step, steps)), _) => (Some(step), Focus { steps, ..focus }),
            (None, Some(array)) if focus.is_last_element => {
                (Some(Step::Index(array.len().saturating_sub(1))), Focus::default())
            }
            _ => (None, Focus::default()),
        };
        match only {
            Some(Step::Index(index)) if !new.get(index).is_missing() => {
                self.member(own, Step::Index(index), [old, new], new.get(index), inner)
            }
            // A map can be long, so its one key is looked up.
            Some(Step::Key(key)) if !new.get(key).is_missing() => {
                self.nested().member(own, Step::Key(key), [old, new], new.get(key), inner)
            }
            Some(Step::Index(_)) => Ok(()),
            Some(_) if dict.is_some() => Ok(()),
            _ => self.unshared_members(own, [old, new]),
        }
    }

    fn unshared_pairs(
        &mut self,
        keys: Described<'_>,
        values: Described<'_>,
        [old, new]: [Value<'v>; 2],
    ) -> Result<()> {
        let pairs_in = |map: Value<'v>, positions| {
            let pairs = if let Content::Pairs(pairs) = map.content() { Some(pairs) } else { None };
            pairs.map(|pairs| pairs.iter_in(positions)).into_iter().flatten()
        };
        for gap in Sharing::between(old, new).gaps() {
            let mut olds = pairs_in(old, gap.old).peekable();
            for (key, value) in pairs_in(new, gap.new) {
                // A pair that is out of step with the old ones is checked as if it were new.
                let same = olds.next_if(|&(old_key, _)| identical(old_key, key));
                let (old_key, old_value) = same.unwrap_or((Value::MISSING, Value::MISSING));
                self.without_repairs(|own| own.value(keys, [old_key, key], Focus::default()))?;
                let both = [old_value, value];
                match key.as_i64().map(|number| number.to_string()) {
                    Some(number) => {
                        let mut inside = self.nested();
                        inside.steps.push(Step::Key(&number));
                        inside.value(values, both, Focus::default())?;
                    }
                    None => {
                        self.without_repairs(|own| own.value(values, both, Focus::default()))?
                    }
                }
            }
        }
        Ok(())
    }

    fn unshared_members(&mut self, own: Described<'_>, [old, new]: [Value<'v>; 2]) -> Result<()> {
        for gap in Sharing::between(old, new).gaps() {
            if let Some(array) = new.as_array() {
                for index in gap.new.start..gap.new.end.min(array.len()) {
                    self.member(
                        own,
                        Step::Index(index),
                        [old, new],
                        array.get(index),
                        Focus::default(),
                    )?;
                }
            } else if let Some(dict) = new.as_dict() {
                for (key, value) in dict.iter_in(gap.new) {
                    self.member(own, Step::Key(key), [old, new], value, Focus::default())?;
                }
            }
        }
        Ok(())
    }

    fn member(
        &mut self,
        own: Described<'_>,
        step: Step<'v>,
        [old, new]: [Value<'v>; 2],
        value: Value<'v>,
        focus: Focus<'_>,
    ) -> Result<()> {
        self.steps.push(step);
        let variant = if let Kind::Enum(of) = own.kind {
            of.tag().and_then(|tag| new.get(tag).as_str())
        } else {
            None
        };
        let inside = match own.step(step, variant) {
            Ok(inside) => inside,
            Err(_) if self.rules.allows_unknown_fields => own.at(&Kind::Any),
            Err(cause) => return Err(self.refuse(None, format!("there is no such field; {cause}"))),
        };
        if let (Kind::Map { key: kind, .. }, Step::Key(key), false) =
            (own.kind, step, inside.tag == Tag::Itself)
        {
            self.map_key(own.at(kind), key, !old.get(key).is_missing())?;
        }
        if inside.tag != Tag::Itself {
            let old = if old.is_missing() { old } else { old.get(step) };
            self.value(inside, [old, value], focus)?;
        }
        self.steps.pop();
        Ok(())
    }

    fn map_key(&mut self, own: Described<'_>, key: &str, is_old: bool) -> Result<()> {
        let fits = match own.kind {
            _ if is_old => true,
            Kind::Text(Format::Any) if own.checked.is_none() => true,
            Kind::Integer { .. } => is_integer_key(key) && fits_integer(own.kind, key),
            Kind::Bool => key.parse::<bool>().is_ok(),
            _ => {
                let text = Detached::of(key)?;
                let values = [Value::MISSING, text.value()];
                return self.without_repairs(|checker| {
                    checker.nested().value(own, values, Focus::default())
                });
            }
        };
        if fits {
            Ok(())
        } else {
            Err(self.refuse(None, format!("expected a key that is {}", own.expected())))
        }
    }
}

/// A map that has come from JSON, with its integers as keys. `None` if it has other keys, or none.
fn with_typed_keys(keys: Described<'_>, dict: Dict<'_>) -> Result<Option<OwnedValue>> {
    if !matches!(keys.kind, Kind::Integer { .. }) || dict.is_empty() {
        return Ok(None);
    }
    let mut pairs = Vec::new();
    for (key, value) in dict {
        let Some(key) = key.parse::<i64>().ok().filter(|_| is_integer_key(key)) else {
            return Ok(None);
        };
        pairs.push((key.into(), value.decode()?));
    }
    Ok(Some(OwnedValue::Pairs(pairs)))
}

/// Whether an array has come to have an element twice.
fn has_repeats([old, new]: [Value<'_>; 2], focus: Focus<'_>, sets: &mut KnownSets) -> bool {
    let Some(array) = new.as_array() else { return false };
    let changed = match focus.steps.first() {
        Some(_) if old.as_array().is_some_and(|old| old.len() > array.len()) => None,
        Some(&Step::Index(index)) => Some(index),
        None if focus.is_last_element => array.len().checked_sub(1),
        _ => {
            let mut seen = foldhash::HashSet::default();
            return !array.iter().all(|element| seen.insert(element.to_string()));
        }
    };
    sets.has_twice([old, new], changed)
}

fn fits_integer(kind: &Kind, digits: &str) -> bool {
    match *kind {
        Kind::Integer { bits: bits @ 1..=128, is_signed: true } => {
            digits.parse::<i128>().is_ok_and(|n| matches!(n >> (bits - 1), -1 | 0))
        }
        Kind::Integer { bits: bits @ 1..=128, .. } => {
            digits.parse::<u128>().is_ok_and(|n| n >> (bits - 1) <= 1)
        }
        _ => *kind == Kind::Any,
    }
}
