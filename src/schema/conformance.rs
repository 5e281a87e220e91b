//! Holding values against a description, so that no write leaves an entry that the struct cannot load.

use super::codec::Codec;
use super::described::{Described, Tag};
use super::formats::other_spellings;
use super::kind::{Absence, Enum, Format, Kind, Record, Tagging};
use super::rewriting::{Rewritten, as_its_type_writes_it, rewritten};
use crate::error::{Error, Result};
use crate::heap::{
    Content, Detached, KnownSets, MAX_DEPTH, Path, Reading, Sharing, Step, Value, identical,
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
        let (rules, steps, depth) = (self.rules, self.steps.clone(), self.depth);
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
            (Kind::Map { .. }, Content::Dict(_)) => {
                self.members(own, [old, new], focus).map(|()| true)?
            }
            (Kind::Map { key, value }, Content::Pairs(_)) => {
                let [keys, values] = [key, value].map(|kind| own.at(kind));
                self.without_repairs(|checker| checker.unshared_pairs(keys, values, [old, new]))?;
                true
            }
            (Kind::Enum(of), _) => self.variant(own, of, [old, new], focus)?,
            _ => false,
        };
        self.depth -= 1;
        if fits { Ok(()) } else { Err(self.unexpected(own, new)) }
    }

    /// Says whether a number of another type is one that the float can take. It is stored as it would load.
    fn float(&mut self, kind: &Kind, number: Value<'_>) -> Result<bool> {
        const EXACT_IN_F32: u64 = 1 << 24;
        let Some(x) = number.as_f64() else { return Ok(false) };
        let loaded = match kind {
            _ if number.as_i64().is_some_and(|n| n.unsigned_abs() <= EXACT_IN_F32) => {
                return Ok(true);
            }
            _ if !x.is_finite() => {
                return Ok(matches!(number.content(), Content::F32(_) | Content::F64(_)));
            }
            Kind::F32 if (x as f32).is_infinite() => return Ok(false),
            Kind::F32 => OwnedValue::F32(number.decode()?),
            Kind::F64 => OwnedValue::F64(x),
            _ => return Ok(true),
        };
        if Reading::Number.reads_alike(number, Detached::of(&loaded)?.value()) != Some(true) {
            self.repair(None, loaded, false);
        }
        Ok(true)
    }

    /// A value that is text in some format, or that the program's own type has to check.
    fn text_or_foreign(&mut self, own: Described<'_>, [old, new]: [Value<'v>; 2]) -> Result<()> {
        let witnesses = own.checked.and_then(|own| own.witnesses.as_deref()).unwrap_or_default();
        let format = match own.kind {
            Kind::Text(format) if own.checked.is_none() || !format.corners().is_empty() => {
                Some(format)
            }
            _ => None,
        };
        let is_allowed = |text: Option<&str>| {
            format.zip(text).is_some_and(|(format, text)| format.allows(text, witnesses))
        };
        if is_allowed(new.as_str()) || identical(old, new) {
            return Ok(());
        }
        let codec = own.checked.and_then(|checked| checked.codec.0.as_ref());
        // Some types take a number for their text, and would leave a field with both.
        let is_of_its_form = format.is_none() || new.as_str().is_some();
        let refusal = match codec.filter(|_| is_of_its_form) {
            Some(codec) => match self.by_codec(own, codec, new) {
                Ok(()) => return Ok(()),
                Err(refusal) => refusal,
            },
            None if format.is_some() => self.unexpected(own, new),
            None => {
                let cause = "only a program that has declared the soup can check this value";
                return Err(self.refuse(None, cause.into()));
            }
        };
        let spellings = other_spellings(new, own.reading());
        let allowed = spellings.iter().find(|spelling| is_allowed(spelling.as_str())).cloned();
        let spelled = allowed.or_else(|| as_its_type_writes_it(own, codec?, new, &spellings));
        self.repair(None, spelled.ok_or(refusal)?, true);
        Ok(())
    }

    fn by_codec(&mut self, own: Described<'_>, codec: &Codec, new: Value<'v>) -> Result<()> {
        match rewritten(own, codec, new) {
            Ok(Rewritten::Same) => {}
            Ok(Rewritten::As(value)) => self.repair(None, value, false),
            Ok(Rewritten::Without(_)) if self.rules.allows_unknown_fields => {}
            Ok(Rewritten::Without(field)) => {
                let path = Path::from_iter(self.steps.iter().copied().chain(field.steps()));
                let cause = "there is no such field".into();
                return Err(Error::Mismatch { entry: None, path: path.to_string(), cause });
            }
            Err(error) => return Err(self.refuse(None, error.to_string())),
        }
        Ok(())
    }

    fn record(
        &mut self,
        own: Described<'_>,
        record: &Record,
        [old, new]: [Value<'v>; 2],
        focus: Focus<'_>,
    ) -> Result<()> {
        if record.flattened.is_empty() {
            self.members(own, [old, new], focus)?;
        } else {
            self.members_and_flattened(own, record, [old, new])?;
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

    /// Checks each flattened part on the keys that are its own, as if they were a dict by themselves.
    fn members_and_flattened(
        &mut self,
        own: Described<'_>,
        record: &Record,
        [old, new]: [Value<'v>; 2],
    ) -> Result<()> {
        let keys = new.as_dict().into_iter().flat_map(|dict| dict.keys());
        let (others, mut left): (Vec<_>, Vec<_>) =
            keys.partition(|key| own.tag == Tag::Beside(key) || record.member(key).is_some());
        for part in record.flattened.iter().map(|kind| own.at(kind)) {
            let is_its_own = |key: &mut &str| part.inside(new, Step::Key(key)).is_some();
            let keys = Vec::from_iter(left.extract_if(.., is_its_own));
            if keys.is_empty() && part.is_optional {
                continue;
            }
            let [old_part, new_part] = [old, new].map(|dict| flattened_part(part, dict, &keys));
            let (old_part, new_part) = (old_part?, new_part?);
            let old_part = if keys.is_empty() { Value::MISSING } else { old_part.value() };
            if !identical(old_part, new_part.value()) {
                let earlier = self.repairs.len();
                self.nested().value(part, [Value::MISSING, new_part.value()], Focus::default())?;
                self.repair_by_keys(earlier, &keys);
            }
        }
        for key in others {
            self.member(own, Step::Key(key), [old, new], new.get(key), Focus::default())?;
        }
        for key in left {
            let rest =
                record.rest.as_deref().or(self.rules.allows_unknown_fields.then_some(&Kind::Any));
            let rest =
                rest.ok_or_else(|| self.refuse(Some(key), "there is no such field".into()))?;
            self.steps.push(Step::Key(key));
            self.value(own.at(rest), [old.get(key), new.get(key)], Focus::default())?;
            self.steps.pop();
        }
        Ok(())
    }

    /// Turns a repair of a whole flattened part, which has `keys`, into one for each key.
    fn repair_by_keys(&mut self, earlier: usize, keys: &[&str]) {
        let depth = self.steps.len();
        let is_whole = |repair: &mut Repair| repair.path.steps().len() == depth;
        for repair in Vec::from_iter(self.repairs.extract_if(earlier.., is_whole)) {
            // A key that it writes under another name cannot be taken out, so then all stay as they are.
            if keys.iter().all(|key| repair.value.get(key).is_some())
                && let OwnedValue::Dict(fields) = repair.value
            {
                for (key, value) in fields {
                    self.repair(Some(&key), value, false);
                }
            }
        }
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
        let (array, dict) = (new.as_array(), new.as_dict());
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
                self.value(keys, [old_key, key], Focus::default())?;
                self.value(values, [old_value, value], Focus::default())?;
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
            self.value(inside, [old.get(step), value], focus)?;
        }
        self.steps.pop();
        Ok(())
    }

    fn map_key(&mut self, own: Described<'_>, key: &str, is_old: bool) -> Result<()> {
        let fits = match own.kind {
            _ if is_old => true,
            Kind::Text(Format::Any) if own.checked.is_none() => true,
            Kind::Integer { .. } => fits_integer(own.kind, key),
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

/// What `dict` has under `keys`, in the form that `part` has when it is not flattened.
fn flattened_part(part: Described<'_>, dict: Value<'_>, keys: &[&str]) -> Result<Detached> {
    if let (Kind::Enum(of), [name]) = (part.kind, keys)
        && of.tagging == Tagging::External
        && of.variant(name).is_some_and(|variant| variant.content.is_none())
        && dict.get(*name).is_null()
    {
        return Detached::of(name);
    }
    let present = keys.iter().filter(|key| !dict.get(**key).is_missing());
    let fields = present.map(|&key| Ok((key.to_string(), dict.get(key).decode()?)));
    Detached::of(&OwnedValue::Dict(fields.collect::<Result<_>>()?))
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
