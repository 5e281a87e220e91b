//! Holding values against a description, so that no write leaves an entry that the struct cannot load.

use super::description::{Described, Description, Tag};
use super::kind::{Absence, Enum, Format, Kind, Record, Tagging};
use crate::error::{Error, Result};
use crate::heap::{
    Content, Detached, KnownSets, MAX_DEPTH, Path, Reading, Sharing, Step, Value, identical,
};
use crate::model::{Instant, NumberText, OwnedValue, Precision, SoupNumber};

/// The only part of a value that can have changed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Focus<'p> {
    pub(crate) steps: &'p [Step<'p>],
    /// Whether it is just the last element of the array that the steps lead to.
    pub(crate) is_last_element: bool,
}

/// The type of a soup's entries, if that is known not to be the one with this name.
type OtherType<'d> = &'d dyn Fn(SoupNumber, &str) -> Option<String>;

/// Refuses a value that does not fit. Otherwise it gives the defaults that it lacks, as typed JSON.
/// `old` is a value that did fit, or is missing.
pub(crate) fn conform<'d>(
    description: &'d Description,
    [old, new]: [Value<'_>; 2],
    focus: Focus<'_>,
    (other_type, sets): (OtherType<'d>, &mut KnownSets),
) -> Result<Vec<(Path, &'d str)>> {
    let mut checker = Checker {
        description,
        other_type,
        sets,
        steps: Vec::new(),
        defaults: Vec::new(),
        depth: 0,
    };
    checker.value(description.root(), [old, new], focus)?;
    Ok(checker.defaults)
}

struct Checker<'d, 'v, 's> {
    sets: &'s mut KnownSets,
    description: &'d Description,
    other_type: OtherType<'d>,
    steps: Vec<Step<'v>>,
    defaults: Vec<(Path, &'d str)>,
    depth: usize,
}

impl<'d, 'v> Checker<'d, 'v, '_> {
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
        own: Described<'d>,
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
        match own.checked.map(|(name, number)| (name, self.description.check(number))) {
            Some((_, Some(check))) => {
                check(new).map_err(|error| self.refuse(None, error.to_string()))?
            }
            Some((name, None)) if !identical(old, new) => {
                let cause = format!(
                    "only a program that has declared the soup can tell whether this is a `{name}`"
                );
                return Err(self.refuse(None, cause));
            }
            _ => {}
        }
        self.depth += 1;
        let fits = match (own.kind, new.content()) {
            (Kind::Any, _) | (Kind::Null, Content::Null) | (Kind::Bool, Content::Bool(_)) => true,
            (Kind::Integer { .. }, Content::Int(n)) => {
                fits_integer(own.kind, itoa::Buffer::new().format(n))
            }
            (Kind::Integer { .. }, Content::BigInt(digits)) => fits_integer(own.kind, digits),
            (Kind::Float, _) => new.as_f64().is_some_and(|x| {
                x.is_finite() || matches!(new.content(), Content::F32(_) | Content::F64(_))
            }),
            (Kind::Text(format), Content::String(text) | Content::Symbol(text)) => {
                format.allows(text)
            }
            (Kind::Reference { target: Some(name), .. }, _)
                if let Some(other) =
                    new.link().and_then(|link| (self.other_type)(link.soup, name))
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
                let found = self.defaults.len();
                self.unshared_pairs(own.at(key), own.at(value), [old, new])?;
                // No path leads there, and the struct makes the defaults itself.
                self.defaults.truncate(found);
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
        own: Described<'d>,
        record: &'d Record,
        [old, new]: [Value<'v>; 2],
        focus: Focus<'_>,
    ) -> Result<()> {
        self.members(own, [old, new], focus)?;
        for member in record.members.iter().filter(|member| new.get(&member.name).is_missing()) {
            match &member.absence {
                Absence::Null => {}
                Absence::Default(json) => self
                    .defaults
                    .push((self.steps.iter().copied().collect::<Path>().key(&member.name), json)),
                Absence::Refused | Absence::Varies => {
                    return Err(self.refuse(Some(&member.name), "this field is missing".into()));
                }
            }
        }
        Ok(())
    }

    /// Says whether the value names a variant, in the form that it should.
    fn variant(
        &mut self,
        own: Described<'d>,
        of: &'d Enum,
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
        own: Described<'d>,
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
                let path: Path = self.steps.iter().copied().collect();
                let mut inside = Checker {
                    description: self.description,
                    other_type: self.other_type,
                    sets: self.sets,
                    steps: path.steps().collect(),
                    defaults: Vec::new(),
                    depth: self.depth,
                };
                inside.member(own, Step::Key(key), [old, new], new.get(key), inner)?;
                self.defaults.extend(inside.defaults);
                Ok(())
            }
            Some(Step::Index(_)) => Ok(()),
            Some(_) if dict.is_some() => Ok(()),
            _ => self.unshared_members(own, [old, new]),
        }
    }

    fn unshared_pairs(
        &mut self,
        keys: Described<'d>,
        values: Described<'d>,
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

    fn unshared_members(&mut self, own: Described<'d>, [old, new]: [Value<'v>; 2]) -> Result<()> {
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
        own: Described<'d>,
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
        let inside = own
            .step(step, variant)
            .map_err(|cause| self.refuse(None, format!("there is no such field; {cause}")))?;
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

    fn map_key(&self, own: Described<'d>, key: &str, is_old: bool) -> Result<()> {
        let fits = match own.kind {
            _ if is_old => true,
            Kind::Text(format) if own.checked.is_none() => format.allows(key),
            Kind::Integer { .. } => fits_integer(own.kind, key),
            Kind::Bool => key.parse::<bool>().is_ok(),
            _ => {
                let (text, steps) = (Detached::of(key)?, self.steps.clone());
                let mut checker = Checker {
                    steps,
                    defaults: Vec::new(),
                    sets: &mut KnownSets::default(),
                    ..*self
                };
                return checker.value(own, [Value::MISSING, text.value()], Focus::default());
            }
        };
        if fits {
            Ok(())
        } else {
            Err(self.refuse(None, format!("expected a key that is {}", own.expected())))
        }
    }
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

impl Format {
    /// It is strict, so that each crate whose type has this format reads what it allows.
    fn allows(self, text: &str) -> bool {
        let is_time = |precision, letters: &[u8]| {
            let rest = text
                .trim_start_matches(['+', '-'])
                .trim_start_matches(|c: char| c.is_ascii_digit())
                .as_bytes();
            let has_letters =
                letters.iter().zip(rest).all(|(letter, own)| *letter == b'0' || letter == own);
            let offset = rest
                .iter()
                .skip(letters.len())
                .position(|byte| !matches!(byte, b'.' | b'0'..=b'9'));
            let has_plain_offset = offset.is_none_or(|at| {
                at <= 10
                    && matches!(
                        rest[letters.len() + at..],
                        [b'Z'] | [b'+' | b'-', b'0'..=b'2', _, b':', _, _]
                    )
            });
            Instant::parse(text).is_some_and(|(_, own)| own == precision)
                && rest.len() >= letters.len()
                && has_letters
                && has_plain_offset
        };
        match self {
            Self::Any => true,
            Self::Character => text.chars().count() == 1,
            Self::Instant => is_time(Precision::Offset, b"-00-00T00:00:00"),
            Self::DateAndTime => is_time(Precision::TimeOfDay, b"-00-00T00:00:00"),
            Self::Date => is_time(Precision::Date, b"-00-00"),
            Self::Decimal => {
                let fits_96_bits = |number: NumberText<'_>| {
                    number.whole.parse::<u128>().is_ok_and(|whole| whole < 1 << 96)
                };
                !text.contains(['e', 'E']) && NumberText::parse(text).is_some_and(fits_96_bits)
            }
            Self::Uuid => {
                text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
                    && text.bytes().all(|byte| matches!(byte, b'-' | b'0'..=b'9' | b'a'..=b'f'))
            }
        }
    }
}

impl Described<'_> {
    /// Refuses an operand that no value of this kind could be compared with. `told` is the path's own reading.
    pub(crate) fn check_operand(self, operand: &OwnedValue, told: &Reading) -> Result<(), String> {
        use OwnedValue::*;
        let is_number = matches!(operand, Int(_) | BigInt(_) | Decimal(_) | F32(_) | F64(_));
        let is_read_as = |reading| *told == reading || *self.reading() == reading;
        let fits = match (self.kind, operand) {
            (Kind::Any, _) => true,
            (_, Null | SomeNull(_)) => self.is_optional || *self.kind == Kind::Null,
            (Kind::Integer { .. } | Kind::Float, _) => is_number,
            (Kind::Text(_), _) if is_number => is_read_as(Reading::Number),
            (Kind::Text(_), Dict(_) | Array(_)) => is_read_as(Reading::Time),
            (Kind::Text(Format::Uuid), String(text)) => !text.contains(char::is_uppercase),
            (Kind::Enum(of), String(name) | Symbol(name)) => {
                let is_named = |variant: &super::kind::Variant| {
                    self.tag == Tag::Itself || (of.tag().is_none() && variant.content.is_none())
                };
                of.variant(name).is_some_and(is_named)
            }
            (Kind::Bool, Bool(_))
            | (Kind::Text(_), String(_) | Symbol(_))
            | (Kind::Reference { .. }, Ref(_) | Weak(_))
            | (Kind::Array { .. } | Kind::Tuple(_), Array(_) | Blob(_))
            | (Kind::Record(_) | Kind::Map { .. } | Kind::Enum(_), Dict(_) | Pairs(_)) => true,
            _ => false,
        };
        let found = || {
            Detached::of(operand).map_or("another value".into(), |value| {
                value.value().to_string().chars().take(60).collect::<std::string::String>()
            })
        };
        if fits { Ok(()) } else { Err(format!("expected {}, found {}", self.expected(), found())) }
    }
}
