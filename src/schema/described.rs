//! One place in a description, and the ways from it to others.

use super::kind::{Checked, Enum, Format, Kind, Marks, Record, Tagging, Variant, listed};
use crate::heap::{Content, MAX_DEPTH, Path, Reading, Step, Value, Word};

/// No type has more options, orders and names around one value. A malformed description could.
pub(super) const MAX_WRAPPERS: usize = 64;

/// One place in a description, without the options, orders and names around its kind.
#[derive(Clone, Copy)]
pub(crate) struct Described<'d> {
    pub(super) types: &'d [(String, Kind)],
    pub(crate) kind: &'d Kind,
    pub(crate) is_optional: bool,
    reading: &'d Reading,
    /// The kind with all that is around it.
    wrapped: &'d Kind,
    /// Its check, if only the program can check it.
    pub(crate) checked: Option<&'d Checked>,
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
            wrapped: kind,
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
                Kind::Checked(checked) => {
                    own.checked.get_or_insert(checked);
                    &checked.inside
                }
                Kind::Marked(_, inside) => inside,
                _ => return own,
            };
        }
        Self { kind: &Kind::Any, ..own }
    }

    pub(crate) fn at(self, kind: &'d Kind) -> Self {
        Self::new(self.types, kind)
    }

    /// Its kind, and the options, orders and names around that, from the outside in.
    fn wrappers(self) -> impl Iterator<Item = &'d Kind> {
        let unwrap = move |kind: &&'d Kind| match *kind {
            Kind::Named(place) => self.types.get(*place).map(|(_, kind)| kind),
            Kind::Optional(inside) | Kind::Ordered(_, inside) | Kind::Marked(_, inside) => {
                Some(&**inside)
            }
            Kind::Checked(checked) => Some(&checked.inside),
            _ => None,
        };
        std::iter::successors(Some(self.wrapped), unwrap).take(MAX_WRAPPERS)
    }

    /// The attributes that are around it.
    pub(super) fn marks(self) -> impl Iterator<Item = &'d Marks> {
        self.wrappers().filter_map(|kind| {
            if let Kind::Marked(marks, _) = kind { Some(&**marks) } else { None }
        })
    }

    /// Whether it can be `Some(None)`.
    pub(super) fn is_optional_twice(self) -> bool {
        self.wrappers().filter(|kind| matches!(kind, Kind::Optional(_))).count() > 1
    }

    /// What a reference leads to, if that is known. One to the description's first type need not say so.
    pub(crate) fn target(self) -> Option<Self> {
        let Kind::Reference { target, inside, .. } = self.kind else { return None };
        let is_first = target.as_ref() == self.types.first().map(|(name, _)| name);
        inside.as_deref().or(is_first.then_some(&Kind::Named(0))).map(|kind| self.at(kind))
    }

    /// The name of its type, if that derives `Object`.
    pub(crate) fn name(self) -> Option<&'d str> {
        let Kind::Named(place) = self.wrapped else { return None };
        self.types.get(*place).map(|(name, _)| name.as_str()).filter(|name| !name.is_empty())
    }

    /// Whether both are the same place, or two uses of one type.
    pub(crate) fn is_same_place_as(self, other: Self) -> bool {
        let check = |own: Self| own.checked.map(std::ptr::from_ref);
        std::ptr::eq(self.kind, other.kind) && check(self) == check(other)
    }

    /// The places one step inside it, and those that are flattened into it.
    pub(super) fn parts(self) -> Vec<Self> {
        match self.kind {
            Kind::Array { element, .. } => vec![self.element(element)],
            Kind::Map { key, value } => vec![self.at(key), self.element(value)],
            Kind::Tuple(kinds) => kinds.iter().map(|kind| self.at(kind)).collect(),
            Kind::Record(record) => {
                let members = record.members.iter().map(|member| &member.kind);
                let all = members.chain(record.rest.as_deref()).chain(&record.flattened);
                all.map(|kind| self.at(kind)).collect()
            }
            Kind::Enum(of) => of.variants.iter().map(|variant| self.content(of, variant)).collect(),
            _ => Vec::new(),
        }
    }

    /// Itself and every place inside it, once each. It does not follow references.
    pub(crate) fn places(self) -> Vec<Self> {
        let mut seen = foldhash::HashSet::default();
        let mut places = vec![self];
        let mut next = 0;
        while let Some(own) = places.get(next) {
            if seen.insert(std::ptr::from_ref(own.kind)) {
                places.extend(own.parts());
            }
            next += 1;
        }
        places
    }

    /// Whether the order of its text is one that only its type knows.
    pub(crate) fn has_unknown_order(self) -> bool {
        let is_unknown = match self.kind {
            Kind::Any | Kind::Text(Format::Any) => self.checked.is_some(),
            Kind::Enum(_) => self.tag != Tag::Itself,
            _ => false,
        };
        is_unknown && *self.reading == Reading::Plain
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
    pub(crate) fn reading(self) -> &'d Reading {
        self.values().reading
    }

    /// The values in it if it is an array or a map, and otherwise itself.
    pub(crate) fn values(mut self) -> Self {
        for _ in 0..MAX_WRAPPERS {
            let (Kind::Array { element, .. } | Kind::Map { value: element, .. }) = self.kind else {
                break;
            };
            self = self.element(element);
        }
        self
    }

    /// Whether it is a container whose equal values can have different keys, since times, decimals or sets lie inside.
    pub(crate) fn has_many_spellings(self) -> bool {
        if self.parts().is_empty() {
            return false;
        }
        // A map's keys are compared as they are written.
        let places = self.places();
        let is_key = |own: &Self| {
            let has_it = |map: &Self| matches!(map.kind, Kind::Map { key, .. } if std::ptr::eq(&**key, own.wrapped));
            places.iter().any(has_it)
        };
        places.iter().any(|own| own.is_set())
            || places[1..].iter().any(|own| own.reading.is_quantity() && !is_key(own))
    }

    /// Each path that can have a reference. `None` if one can be where no path leads, or anywhere.
    pub(crate) fn reference_paths(self) -> Option<Vec<Path>> {
        const MAX_PLACES: usize = 1024;
        // A place with no way to it is inside a map or an enum.
        let mut paths = Vec::new();
        let mut left = vec![(self, Some(Vec::new()))];
        for _ in 0..MAX_PLACES {
            let Some((own, way)) = left.pop() else { return Some(paths) };
            let at = |kind, step| {
                (own.at(kind), way.clone().map(|way: Vec<_>| [way, vec![step]].concat()))
            };
            match own.kind {
                Kind::Any if *own.reading == Reading::Plain => return None,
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
                    let others = record.rest.as_deref().into_iter().chain(&record.flattened);
                    left.extend(others.map(|kind| (own.at(kind), None)));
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

    /// Whether a string here is the name of a variant.
    pub(crate) fn is_variant_name(self) -> bool {
        self.tag == Tag::Itself
            || matches!(self.kind, Kind::Enum(of) if of.tagging != Tagging::Untagged)
    }

    pub(crate) fn content(self, of: &'d Enum, variant: &'d Variant) -> Self {
        const NOTHING: &Kind = &Kind::Null;
        static NO_FIELDS: Kind = Kind::Record(Record {
            members: Vec::new(),
            rest: None,
            indexes: Vec::new(),
            flattened: Vec::new(),
            is_traced: false,
        });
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
                (None, _) if let Some(inside) = self.step_in_flattened(record, step, variant) => {
                    Ok(Self { is_optional: true, ..inside })
                }
                (None, Some(rest)) => Ok(self.at(rest)),
                _ => Err(format!(
                    "the fields there are {}",
                    listed(record.members.iter().map(|member| &member.name))
                )),
            },
            (Kind::Record(record), Step::Tagged(..))
                if self.step_in_flattened(record, step, variant).is_some() =>
            {
                Ok(self)
            }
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
            (Kind::Map { .. }, _) => Err("it is a map, so name one of its keys".into()),
            (Kind::Enum(own), Step::Key(key)) if own.tag() == Some(key) => {
                Ok(Self { kind: self.kind, ..name_itself })
            }
            (Kind::Enum(own), _) => self.step_in_enum(own, step, variant),
            _ => Err(format!("there is {} there", self.expected())),
        }
    }

    fn step_in_flattened(
        self,
        record: &'d Record,
        step: Step<'_>,
        variant: Option<&str>,
    ) -> Option<Self> {
        record.flattened.iter().find_map(|part| self.at(part).step(step, variant).ok())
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
            (Tagging::Untagged, _) => {
                let contents = own.variants.iter().map(|other| self.content(own, other));
                let found = contents.filter_map(|content| content.step(step, variant).ok());
                match step {
                    Step::Tagged(..) => found.map(|_| self).collect(),
                    _ => found.collect(),
                }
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

    /// Takes a path. `target` describes the soups that are declared with a type, which know it better than a
    /// reference to it does. An error has the number of steps up to the wrong one.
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
                let declared = target(name.as_deref()).map_err(|cause| (taken, cause))?;
                self = declared.or(self.target()).unwrap_or(self.at(&Kind::Any));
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
                let has_variants = match own.kind {
                    Kind::Record(record) => !record.flattened.is_empty(),
                    kind => matches!(kind, Kind::Enum(_)),
                };
                own.step(step, None).ok().filter(|_| !has_variants)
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
        let array = value.as_array();
        let dict = value.as_dict();
        if depth > MAX_DEPTH || *self.kind == Kind::Any {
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
            if let Some(own) = self.inside(value, step) {
                own.keyed_arrays(inside, depth + 1, found);
            }
        }
    }

    /// Shows `visit` each reference in `value` that has a place in the description, with that place.
    pub(crate) fn for_each_reference<'v>(
        self,
        value: Value<'v>,
        visit: &mut impl FnMut(Self, Value<'v>),
    ) {
        self.references_below(value, 0, visit);
    }

    fn references_below<'v>(
        self,
        value: Value<'v>,
        depth: usize,
        visit: &mut impl FnMut(Self, Value<'v>),
    ) {
        if depth > MAX_DEPTH || *self.kind == Kind::Any {
            return;
        }
        let mut descend = |own: Option<Self>, inside| {
            if let Some(own) = own {
                own.references_below(inside, depth + 1, visit);
            }
        };
        match (self.kind, value.content()) {
            (Kind::Reference { .. }, Content::Ref(_) | Content::Weak(_)) => visit(self, value),
            (Kind::Enum(of), _) if of.tagging == Tagging::Untagged => {
                for content in self.parts() {
                    descend(Some(content), value);
                }
            }
            (Kind::Map { key, value: kind }, Content::Pairs(pairs)) => {
                for (own_key, inside) in pairs.iter() {
                    descend(Some(self.at(key)), own_key);
                    descend(Some(self.at(kind)), inside);
                }
            }
            (_, Content::Array(array)) => {
                for (index, element) in array.iter().enumerate() {
                    descend(self.inside(value, Step::Index(index)), element);
                }
            }
            (_, Content::Dict(dict)) => {
                for (key, field) in dict {
                    let renamed = match self.kind {
                        Kind::Record(record) => record.successor_of(key),
                        _ => None,
                    };
                    let key = renamed.map_or(key, |member| &member.name);
                    descend(self.inside(value, Step::Key(key)), field);
                }
            }
            _ => {}
        }
    }

    /// Its kind as a message has it, such as `an integer from 0 to 255`.
    pub(super) fn expected(self) -> String {
        match self.kind {
            Kind::Null => "null".into(),
            Kind::Bool => "a boolean".into(),
            Kind::Integer { bits, is_signed } => {
                format!("an integer that fits {}{bits}", if *is_signed { "i" } else { "u" })
            }
            Kind::Float | Kind::F64 => "a number".into(),
            Kind::F32 => "a number that fits f32".into(),
            Kind::Text(Format::Any) => "a string".into(),
            Kind::Text(Format::Character) => "one character".into(),
            Kind::Text(Format::Instant) => "a time such as \"2027-01-31T08:00:00Z\"".into(),
            Kind::Text(Format::DateAndTime) => "a time such as \"2027-01-31T08:00:00\"".into(),
            Kind::Text(Format::Date) => "a date such as \"2027-01-31\"".into(),
            Kind::Text(Format::Decimal) => "a decimal such as \"9.50\"".into(),
            Kind::Text(Format::Uuid) => "a UUID in lower case".into(),
            Kind::Array { len: Some(len), .. } => format!("an array of {len}"),
            Kind::Tuple(kinds) => format!("an array of {}", kinds.len()),
            Kind::Array { is_set: true, .. } => {
                "a set, which is an array with no element twice".into()
            }
            Kind::Array { .. } => "an array".into(),
            Kind::Map { .. } | Kind::Record(_) => "a dict".into(),
            Kind::Reference { is_weak, .. } => {
                if *is_weak { "a weak reference" } else { "a reference" }.into()
            }
            Kind::Enum(own) if own.tagging != Tagging::Untagged => format!(
                "one of the variants {}",
                listed(own.variants.iter().map(|variant| &variant.name))
            ),
            _ if self.checked.is_some() => "a value of one of the program's own types".into(),
            _ => "any value".into(),
        }
    }
}
