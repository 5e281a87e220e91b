//! What a soup's struct looks like: its fields, their kinds and orders, defaults, former names and rules.
//!
//! The store keeps it with the soup, so that string paths and the command agree with the struct.

use serde::{Deserialize, Serialize};

use super::declared::Declared;
use super::kind::{Absence, Enum, Kind, Record, Tagging, Variant, listed};
use crate::error::Result;
use crate::heap::{Detached, Path, Reading, Step, Value, Word};
use crate::model::OwnedValue;

/// No type has more options, orders and names around one value. A malformed description could.
const MAX_WRAPPERS: usize = 64;

/// Decodes a value as one of the program's types.
pub type Check = fn(Value<'_>) -> Result<()>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    /// Each struct and enum with its name. The first is that of the entries.
    types: Vec<(String, Kind)>,
    /// The number of the last migration step that has been taken.
    step: u32,
    /// The fingerprints of the descriptions that the soup has had.
    former: Vec<u32>,
    /// Empty unless this program has made it.
    #[serde(skip)]
    checks: Vec<Check>,
    #[serde(skip)]
    declared: Declared,
}

impl Description {
    /// The error says which attribute cannot be obeyed.
    pub(crate) fn new(
        types: Vec<(String, Kind)>,
        checks: Vec<Check>,
        step: u32,
    ) -> Result<Self, String> {
        Self { types, step, former: Vec::new(), checks, declared: Declared::default() }.completed()
    }

    fn completed(self) -> Result<Self, String> {
        Ok(Self { declared: Declared::of(self.root())?, ..self })
    }

    pub(crate) fn from_value(value: Value<'_>) -> Option<Self> {
        value.decode::<Self>().ok()?.completed().ok()
    }

    pub(crate) fn to_value(&self) -> Option<OwnedValue> {
        Detached::of(self).ok()?.value().decode().ok()
    }

    pub(crate) fn root(&self) -> Described<'_> {
        Described::new(&self.types, &Kind::Named(0))
    }

    pub(crate) fn name(&self) -> &str {
        self.types.first().map_or("", |(name, _)| name)
    }

    pub(crate) fn step(&self) -> u32 {
        self.step
    }

    pub(crate) fn declared(&self) -> &Declared {
        &self.declared
    }

    pub(super) fn check(&self, number: usize) -> Option<Check> {
        self.checks.get(number).copied()
    }

    /// Whether a default is another each time, so that only the struct can make it.
    pub(crate) fn has_varying_defaults(&self) -> bool {
        self.declared.has_varying_defaults
    }

    /// Whether both say the same in every detail.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (&self.types, self.step) == (&other.types, other.step)
    }

    /// It leaves out the values of defaults, since one such as today's date changes by itself.
    pub(crate) fn fingerprint(&self) -> u32 {
        fn blank(json: &mut serde_json::Value) {
            match json {
                serde_json::Value::Object(fields) => {
                    fields
                        .get_mut("absence")
                        .filter(|absence| *absence != "refused")
                        .map(serde_json::Value::take);
                    fields.sort_keys();
                    fields.values_mut().for_each(blank);
                }
                serde_json::Value::Array(elements) => elements.iter_mut().for_each(blank),
                _ => {}
            }
        }
        let mut json = serde_json::json!([self.types, self.step]);
        blank(&mut json);
        crc32fast::hash(json.to_string().as_bytes())
    }

    /// Whether a soup that has this description has left `other` behind.
    pub(crate) fn is_newer_than(&self, other: &Self) -> bool {
        other.step < self.step || self.former.contains(&other.fingerprint())
    }

    /// This description, for a soup that has had `old`.
    pub(crate) fn after(self, old: &Self) -> Self {
        let left = Some(old.fingerprint()).filter(|&old| old != self.fingerprint());
        Self { former: old.former.iter().copied().chain(left).collect(), ..self }
    }
}

/// One place in a description, without the options, orders and names around its kind.
#[derive(Clone, Copy)]
pub(crate) struct Described<'d> {
    types: &'d [(String, Kind)],
    pub(crate) kind: &'d Kind,
    pub(crate) is_optional: bool,
    reading: &'d Reading,
    /// The name and number of its check, if only the program can check it.
    pub(super) checked: Option<(&'d str, usize)>,
    /// Whether it is the name of a variant, or else the key that has that name beside its own fields.
    pub(super) tag: Tag<'d>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Tag<'d> {
    None,
    Itself,
    Beside(&'d str),
}

impl<'d> Described<'d> {
    pub(crate) fn new(types: &'d [(String, Kind)], kind: &'d Kind) -> Self {
        let mut own = Self {
            types,
            kind,
            is_optional: false,
            reading: &Reading::Plain,
            checked: None,
            tag: Tag::None,
        };
        for _ in 0..MAX_WRAPPERS {
            own.kind = match own.kind {
                Kind::Named(place) => types.get(*place).map_or(&Kind::Any, |(_, kind)| kind),
                Kind::Optional(inside) => {
                    own.is_optional = true;
                    inside
                }
                Kind::Ordered(reading, inside) => {
                    own.reading =
                        if *own.reading == Reading::Plain { reading } else { own.reading };
                    inside
                }
                Kind::Checked { name, check, inside } => {
                    own.checked.get_or_insert((name, *check));
                    inside
                }
                _ => return own,
            };
        }
        Self { kind: &Kind::Any, ..own }
    }

    pub(super) fn at(self, kind: &'d Kind) -> Self {
        Self::new(self.types, kind)
    }

    /// An order that is declared for an array or a map is that of its values.
    fn element(self, kind: &'d Kind) -> Self {
        let inside = self.at(kind);
        Self {
            reading: if *self.reading == Reading::Plain { inside.reading } else { self.reading },
            ..inside
        }
    }

    /// How its text is compared. For an array or a map, it is how that of their values is.
    pub(crate) fn reading(mut self) -> &'d Reading {
        for _ in 0..MAX_WRAPPERS {
            let (Kind::Array { element, .. } | Kind::Map { value: element, .. }) = self.kind else {
                break;
            };
            self = self.element(element);
        }
        self.reading
    }

    /// Whether it is a container whose equal values can have different keys, since times, decimals or sets lie inside.
    pub(crate) fn has_many_spellings(self) -> bool {
        let (mut seen, mut left) = (Vec::new(), vec![self]);
        while let Some(own) = left.pop() {
            if !seen.is_empty() && matches!(own.reading, Reading::Time | Reading::Number) {
                return true;
            } else if seen.iter().any(|kind| std::ptr::eq(*kind, own.kind)) {
                continue;
            }
            seen.push(own.kind);
            match own.kind {
                Kind::Array { is_set: true, .. } => return true,
                Kind::Array { element, .. } | Kind::Map { value: element, .. } => {
                    left.push(own.element(element))
                }
                Kind::Tuple(kinds) => left.extend(kinds.iter().map(|kind| own.at(kind))),
                Kind::Record(record) => {
                    left.extend(record.members.iter().map(|member| own.at(&member.kind)))
                }
                Kind::Enum(of) => {
                    left.extend(of.variants.iter().map(|variant| own.content(of, variant)))
                }
                _ => {}
            }
        }
        false
    }

    /// Each path that can have a reference. `None` if one can be where no path leads, or anywhere.
    pub(crate) fn reference_paths(self) -> Option<Vec<Path>> {
        const MAX_PLACES: usize = 1024;
        // A place with no way to it is inside a map or an enum.
        let (mut paths, mut left) = (Vec::new(), vec![(self, Some(Vec::new()))]);
        for _ in 0..MAX_PLACES {
            let Some((own, way)) = left.pop() else { return Some(paths) };
            let at = |kind, step| {
                (own.at(kind), way.clone().map(|way: Vec<_>| [way, vec![step]].concat()))
            };
            match own.kind {
                Kind::Any => return None,
                Kind::Reference { .. } => paths.push(way?.into_iter().collect()),
                Kind::Array { element, .. } => left.push(at(element, Step::Each)),
                Kind::Tuple(kinds) => left.extend(
                    kinds.iter().enumerate().map(|(place, kind)| at(kind, Step::Index(place))),
                ),
                Kind::Record(record) => {
                    left.extend(
                        record
                            .members
                            .iter()
                            .map(|member| at(&member.kind, Step::Key(&member.name))),
                    );
                    left.extend(record.rest.iter().map(|rest| (own.at(rest), None)));
                }
                Kind::Map { key, value } => {
                    left.extend([key, value].map(|kind| (own.at(kind), None)))
                }
                Kind::Enum(of) => {
                    left.extend(of.variants.iter().map(|variant| (own.content(of, variant), None)))
                }
                _ => {}
            }
        }
        None
    }

    pub(crate) fn is_set(self) -> bool {
        matches!(self.kind, Kind::Array { is_set: true, .. })
    }

    /// Whether only the program's own type can check it.
    pub(crate) fn is_checked(self) -> bool {
        self.checked.is_some()
    }

    /// Whether a string here is the name of a variant.
    pub(crate) fn is_variant_name(self) -> bool {
        self.tag == Tag::Itself || matches!(self.kind, Kind::Enum(_))
    }

    pub(super) fn content(self, of: &'d Enum, variant: &'d Variant) -> Self {
        const NOTHING: &Kind = &Kind::Null;
        static NO_FIELDS: Kind =
            Kind::Record(Record { members: Vec::new(), rest: None, indexes: Vec::new() });
        match &of.tagging {
            Tagging::Internal { tag } => Self {
                tag: Tag::Beside(tag),
                ..self.at(variant.content.as_ref().unwrap_or(&NO_FIELDS))
            },
            _ => self.at(variant.content.as_ref().unwrap_or(NOTHING)),
        }
    }

    /// What one step leads to, or why it leads nowhere. `variant` is that of the value, if it is known.
    pub(crate) fn step(self, step: Step<'_>, variant: Option<&str>) -> Result<Self, String> {
        let name_itself = Self { tag: Tag::Itself, ..self.at(&Kind::Any) };
        match (self.kind, step) {
            (_, Step::Key(key)) if self.tag == Tag::Beside(key) => Ok(name_itself),
            (Kind::Any, _) => Ok(self.at(&Kind::Any)),
            (Kind::Record(record), Step::Key(key)) => match (record.member(key), &record.rest) {
                (Some(member), _) => Ok(self.at(&member.kind)),
                (None, _) if let Some(member) = record.successor_of(key) => {
                    Err(format!("it is now named {:?}", member.name))
                }
                (None, Some(rest)) => Ok(self.at(rest)),
                _ => Err(format!(
                    "the fields there are {}",
                    listed(record.members.iter().map(|member| &member.name))
                )),
            },
            (Kind::Array { len: Some(len), .. }, Step::Index(index)) if index >= *len => {
                Err(format!("there are {len} elements"))
            }
            (Kind::Array { element, .. }, Step::Index(_) | Step::Each) => Ok(self.element(element)),
            (Kind::Array { .. }, _) => {
                Err("it is an array, so write `[*]` for every element".into())
            }
            (Kind::Tuple(kinds), Step::Index(index)) if index < kinds.len() => {
                Ok(self.at(&kinds[index]))
            }
            (Kind::Map { value, .. }, Step::Key(_)) => Ok(self.element(value)),
            (Kind::Enum(own), Step::Key(key)) if own.tag() == Some(key) => {
                Ok(Self { kind: self.kind, ..name_itself })
            }
            (Kind::Enum(own), _) => self.step_in_enum(own, step, variant),
            _ => Err(format!("there is {} there", self.expected())),
        }
    }

    fn step_in_enum(
        self,
        own: &'d Enum,
        step: Step<'_>,
        variant: Option<&str>,
    ) -> Result<Self, String> {
        let unknown = || {
            format!(
                "the variants there are {}",
                listed(own.variants.iter().map(|variant| &variant.name))
            )
        };
        let possible =
            own.variants.iter().filter(|other| variant.is_none_or(|name| other.name == name));
        let contents = possible.map(|variant| self.content(own, variant));
        let found: Vec<_> = match (&own.tagging, step) {
            (Tagging::External, Step::Key(name)) => {
                return own
                    .variant(name)
                    .map(|variant| self.content(own, variant))
                    .ok_or_else(unknown);
            }
            (_, Step::Tagged(tag, name)) if own.tag() == Some(tag) => {
                return own.variant(name).map(|_| self).ok_or_else(unknown);
            }
            (Tagging::Adjacent { content, .. }, Step::Key(key)) if key == content => {
                contents.collect()
            }
            // An enum inside another with the same tag would never end.
            (Tagging::Internal { .. }, _) => contents
                .filter_map(|content| match content.kind {
                    Kind::Enum(_) => Some(self.at(&Kind::Any)),
                    _ => content.step(step, None).ok(),
                })
                .collect(),
            _ => Vec::new(),
        };
        match found.split_first() {
            Some((first, others))
                if others
                    .iter()
                    .all(|other| other.kind == first.kind && other.reading == first.reading) =>
            {
                Ok(*first)
            }
            Some(_) => Ok(self.at(&Kind::Any)),
            None => Err("no variant there has it".into()),
        }
    }

    /// What a step leads to in a stored value of this kind. `None` if the description has no place for it.
    pub(crate) fn inside(self, value: Value<'_>, step: Step<'_>) -> Option<Self> {
        let tag = if let Kind::Enum(own) = self.kind { own.tag() } else { None };
        self.step(step, tag.and_then(|tag| value.get(tag).as_str())).ok()
    }

    /// Takes a path. `target` describes what a reference with such a type leads to. An error has the number
    /// of steps up to the wrong one.
    pub(crate) fn follow(
        mut self,
        path: &Path,
        target: impl Fn(Option<&str>) -> Result<Option<Self>, String>,
    ) -> Result<Self, (usize, String)> {
        let mut variant = None;
        for (taken, step) in (1..).zip(path.steps()) {
            let is_optional = self.is_optional
                || matches!(self.kind, Kind::Enum(_) | Kind::Map { .. } | Kind::Reference { .. })
                || matches!(step, Step::Index(_));
            if let Kind::Reference { target: name, .. } = self.kind {
                self = target(name.as_deref())
                    .map_err(|cause| (taken, cause))?
                    .unwrap_or(self.at(&Kind::Any));
            }
            self = self.step(step, variant.take()).map_err(|cause| (taken, cause))?;
            self.is_optional |= is_optional && step != Step::Each;
            if let Step::Tagged(_, name) = step {
                variant = Some(name);
            }
        }
        Ok(self)
    }

    /// What a path leads to. `None` if it leads nowhere, or meets a reference on its way.
    pub(crate) fn follow_locally(self, path: &Path) -> Option<Self> {
        self.follow(path, |_| Err(String::new())).ok()
    }

    /// Whether no enum lies on a path, so that what it leads to does not depend on the value.
    pub(crate) fn is_the_same_in_every_variant(self, path: &Path) -> bool {
        path.steps()
            .try_fold(self, |own, step| {
                own.step(step, None).ok().filter(|_| !matches!(own.kind, Kind::Enum(_)))
            })
            .is_some()
    }

    /// The arrays in `value` whose elements have a key, each with that member's name.
    pub(crate) fn keyed_arrays(
        self,
        value: Value<'_>,
        depth: usize,
        found: &mut Vec<(Word, String)>,
    ) {
        let (array, dict) = (value.as_array(), value.as_dict());
        if depth > crate::heap::MAX_DEPTH || *self.kind == Kind::Any {
            return;
        } else if let Some(Kind::Record(record)) =
            array.and_then(|_| Some(self.step(Step::Each, None).ok()?.kind))
        {
            let key = record.members.iter().find(|member| member.is_key);
            found.extend(key.map(|key| (value.place.word(), key.name.clone())));
        }
        let elements = array
            .into_iter()
            .flatten()
            .enumerate()
            .map(|(index, element)| (Step::Index(index), element));
        for (step, inside) in
            elements.chain(dict.into_iter().flatten().map(|(key, field)| (Step::Key(key), field)))
        {
            self.inside(value, step)
                .into_iter()
                .for_each(|own| own.keyed_arrays(inside, depth + 1, found));
        }
    }

    /// Its kind as a message has it, such as `an integer from 0 to 255`.
    pub(super) fn expected(self) -> String {
        use super::kind::Format;
        match self.kind {
            Kind::Null => "null".into(),
            Kind::Bool => "a boolean".into(),
            Kind::Integer { bits, is_signed } => {
                format!("an integer that fits {}{bits}", if *is_signed { "i" } else { "u" })
            }
            Kind::Float => "a number".into(),
            Kind::Text(Format::Any) => "a string".into(),
            Kind::Text(Format::Character) => "one character".into(),
            Kind::Text(Format::Instant) => "a time such as \"2027-01-31T08:00:00Z\"".into(),
            Kind::Text(Format::DateAndTime) => "a time such as \"2027-01-31T08:00:00\"".into(),
            Kind::Text(Format::Date) => "a date such as \"2027-01-31\"".into(),
            Kind::Text(Format::Decimal) => "a decimal such as \"9.50\"".into(),
            Kind::Text(Format::Uuid) => "a UUID in lower case".into(),
            Kind::Array { len: Some(len), .. } => format!("an array of {len}"),
            Kind::Tuple(kinds) => format!("an array of {}", kinds.len()),
            Kind::Array { is_set: true, .. } => "an array with no element twice".into(),
            Kind::Array { .. } => "an array".into(),
            Kind::Map { .. } | Kind::Record(_) => "a dict".into(),
            Kind::Reference { is_weak, .. } => {
                if *is_weak { "a weak reference" } else { "a reference" }.into()
            }
            Kind::Enum(own) => format!(
                "one of the variants {}",
                listed(own.variants.iter().map(|variant| &variant.name))
            ),
            _ => self.checked.map_or("any value".into(), |(name, _)| format!("a `{name}`")),
        }
    }
}

impl Absence {
    pub(super) fn default_json(&self) -> Option<&str> {
        if let Self::Default(json) = self { Some(json) } else { None }
    }
}
