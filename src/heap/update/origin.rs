//! Pairs what a type wrote with the stored value that it had read, and so finds the unknown data.

use std::cell::{OnceCell, RefCell};

use foldhash::{HashMap, HashSet};
use serde::ser::{Serialize, Serializer};

use super::align::{Alignment, align};
use super::refusal::Cause;
use super::{Merging, Written};
use crate::error::{Error, Result};
use crate::heap::builder::DictForm;
use crate::heap::diff::compare::unordered_fingerprint;
use crate::heap::diff::members::{
    ContainerKind, Location, MemberKey, ValueMember, match_keys, members, unmatched,
};
use crate::heap::{Serialized, Value, identical};

/// A part that differs from its stored form below this depth counts as unknown, which keeps the stack small.
const MAX_DEPTH: usize = 128;
/// Each takes a read of the whole object. Past this, a field counts as unknown.
const MAX_ALIAS_QUESTIONS: usize = 64;

/// A part of what the type wrote before the change, with the stored part that it came from.
pub(super) struct ReadFrom<'v> {
    pub(super) stored: Value<'v>,
    pub(super) before: Value<'v>,
    /// The members of `before`, if the two are containers of one sort.
    pub(super) parts: Option<Vec<WrittenPart<'v>>>,
    /// The positions of the stored members that nothing was written for.
    pub(super) unwritten: Vec<usize>,
    /// Whether the stored part itself holds unknown data, and whether any part of it does.
    pub(super) holds_unknown: bool,
    pub(super) has_unknown: bool,
    /// Whether each of its parts is known to be paired with the right stored one.
    pub(super) is_certain: bool,
    /// Whether it is an element of an array. Any other part is known by its key.
    pub(super) is_element: bool,
}

pub(super) struct WrittenPart<'v> {
    pub(super) key: MemberKey<'v>,
    /// `None` for a default, which is not stored.
    pub(super) position: Option<usize>,
    pub(super) is_renamed: bool,
    pub(super) origin: ReadFrom<'v>,
}

/// What the type has shown of its names. Serde shows none of a value that it buffers, as for `flatten`.
pub(super) struct KnownNames {
    /// The fields or variants of the struct or enum that read each stored part.
    lists: HashMap<Location, &'static [&'static str]>,
    /// The field that a stored key is an alias of.
    aliases: RefCell<HashMap<StoredKey, Option<String>>>,
}

/// The keys of a written dict, and a key of the stored one.
type StoredKey = (Vec<String>, String);

impl KnownNames {
    pub(super) fn of(merging: &Merging<'_>) -> Result<Self> {
        let lists = RefCell::new(HashMap::default());
        (merging.observe)(merging.stored, &|value, names| {
            lists.borrow_mut().insert(Location::of(value), names);
        })?;
        Ok(Self { lists: lists.into_inner(), aliases: RefCell::default() })
    }

    /// Whether the struct or enum that read `stored` has this name. `None` if it has not said.
    fn knows(&self, stored: Value<'_>, name: &str) -> Option<bool> {
        Some(self.lists.get(&Location::of(stored))?.contains(&name))
    }

    /// Whether serde has read `stored` through its buffer, as it does an internally tagged enum.
    pub(super) fn is_buffered(&self, stored: Value<'_>) -> bool {
        !self.lists.contains_key(&Location::of(stored))
    }

    /// The key of `dict`, a part of `whole`, that a stored field is another name for. Serde tells that only by
    /// refusing a dict that has both names.
    pub(super) fn alias_of(
        &self,
        merging: &Merging<'_>,
        whole: &Written,
        dict: Value<'_>,
        field: ValueMember<'_>,
    ) -> Option<String> {
        let keys = Vec::from_iter(members(dict).filter_map(|own| own.key.text()).map(String::from));
        let question = (keys, field.key.text()?.into_owned());
        let mut aliases = self.aliases.borrow_mut();
        if aliases.len() < MAX_ALIAS_QUESTIONS && !aliases.contains_key(&question) {
            let added = (question.1.as_str(), field.value);
            let both = WithField { value: whole.value(), dict: Location::of(dict), added };
            let read = merging
                .build(Serialized(&both))
                .and_then(|both| (merging.round_trip)(both.value()));
            let duplicate = match read {
                Err(Error::Mismatch { cause, .. }) => question
                    .0
                    .iter()
                    .find(|key| cause == format!("duplicate field `{key}`"))
                    .cloned(),
                _ => None,
            };
            aliases.insert(question.clone(), duplicate);
        }
        aliases.get(&question)?.clone()
    }
}

/// A value in which one dict has a field more.
#[derive(Clone, Copy)]
struct WithField<'v> {
    value: Value<'v>,
    dict: Location,
    added: (&'v str, Value<'v>),
}

impl Serialize for WithField<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let inside = members(self.value).map(|own| (own.key, Self { value: own.value, ..*self }));
        match (self.value.as_dict(), ContainerKind::of(self.value)) {
            (Some(dict), _) if Location::of(self.value) == self.dict => {
                serializer.collect_map(dict.iter().chain([self.added]))
            }
            (_, ContainerKind::Scalar) => self.value.serialize(serializer),
            (_, ContainerKind::Array) => serializer.collect_seq(inside.map(|(_, value)| value)),
            (_, ContainerKind::Dict | ContainerKind::Pairs) => serializer.collect_map(inside),
        }
    }
}

impl<'v> ReadFrom<'v> {
    pub(super) fn of(merging: &Merging<'v>, names: &KnownNames) -> Result<Self> {
        let pairing = Pairing { merging, names, reads_before: OnceCell::new() };
        pairing.origin(merging.stored, merging.before.value(), 0)
    }

    fn whole(stored: Value<'v>, before: Value<'v>, holds_unknown: bool) -> Self {
        let unwritten = Vec::new();
        Self {
            stored,
            before,
            parts: None,
            unwritten,
            holds_unknown,
            has_unknown: holds_unknown,
            is_certain: true,
            is_element: false,
        }
    }
}

struct Pairing<'p, 'v> {
    merging: &'p Merging<'v>,
    names: &'p KnownNames,
    reads_before: OnceCell<bool>,
}

impl<'v> Pairing<'_, 'v> {
    fn origin(&self, stored: Value<'v>, before: Value<'v>, depth: usize) -> Result<ReadFrom<'v>> {
        let is_array = ContainerKind::of(stored) == ContainerKind::Array
            && ContainerKind::of(before) == ContainerKind::Array;
        let has_keys = ContainerKind::of(stored).has_keys() && ContainerKind::of(before).has_keys();
        let is_bytes = stored.as_bytes().is_some() && before.as_bytes().is_some();
        if depth >= MAX_DEPTH {
            return Ok(ReadFrom::whole(stored, before, !identical(stored, before)));
        } else if is_bytes || !(is_array || has_keys) {
            return Ok(ReadFrom::whole(stored, before, self.has_unread_names(stored)));
        }
        let own = Vec::from_iter(members(stored));
        let written = Vec::from_iter(members(before));
        let form = self.merging.before.form_of(before);
        let is_struct = has_keys && !matches!(form, Some(DictForm::Map | DictForm::Variant));
        let Alignment { origins, is_certain } = match form {
            _ if is_array => align(&values_of(&own), &values_of(&written)),
            Some(DictForm::Variant) if own.len() == 1 => {
                Alignment { origins: vec![Some(0)], is_certain: true }
            }
            Some(DictForm::Map) => align_keys(&own, &written),
            _ => self.align_fields([stored, before], &own, &written),
        };

        let unwritten = unmatched(&origins, own.len());
        let mut holds_unknown = false;
        if is_struct {
            for &position in &unwritten {
                holds_unknown |= self.is_unknown_field([stored, before], own[position])?;
            }
        } else if !unwritten.is_empty() {
            // A set drops an element that it has already.
            let print = |&position: &usize| unordered_fingerprint(own[position].value);
            let kept = HashSet::from_iter(origins.iter().flatten().map(print));
            holds_unknown = !is_array || !unwritten.iter().all(|own| kept.contains(&print(own)));
        }
        let mut parts = Vec::with_capacity(written.len());
        for (ValueMember { key, value }, position) in written.into_iter().zip(origins) {
            let from = position.map(|position| own[position]);
            let origin = match from {
                Some(from) => self.origin(from.value, value, depth + 1)?,
                None => ReadFrom::whole(Value::MISSING, value, false),
            };
            holds_unknown |= !is_array
                && origin.holds_unknown
                && ContainerKind::of(value) == ContainerKind::Scalar;
            let is_renamed =
                form != Some(DictForm::Map) && from.is_some_and(|from| !from.key.is(key));
            let origin = ReadFrom { is_element: is_array, ..origin };
            parts.push(WrittenPart { key, position, is_renamed, origin });
        }
        let has_unknown = holds_unknown || parts.iter().any(|part| part.origin.has_unknown);
        Ok(ReadFrom {
            stored,
            before,
            parts: Some(parts),
            unwritten,
            holds_unknown,
            has_unknown,
            is_certain,
            is_element: false,
        })
    }

    /// For a stored value that is written in quite another form: whether it has a key or a variant that the type
    /// has not said it reads.
    fn has_unread_names(&self, stored: Value<'_>) -> bool {
        let mut pending = vec![stored];
        while let Some(value) = pending.pop() {
            if value.as_str().is_some_and(|name| self.names.knows(value, name) == Some(false)) {
                return true;
            }
            for member in members(value).filter(|_| value.as_bytes().is_none()) {
                if member.key.text().is_some_and(|key| self.names.knows(value, &key) != Some(true))
                {
                    return true;
                }
                pending.push(member.value);
            }
        }
        false
    }

    fn align_fields(
        &self,
        [stored, before]: [Value<'v>; 2],
        own: &[ValueMember<'v>],
        written: &[ValueMember<'v>],
    ) -> Alignment {
        let mut origins = match_keys(written, own);
        for position in unmatched(&origins, own.len()) {
            let field = own[position];
            if origins.contains(&None)
                && field.key.text().is_some_and(|key| self.names.knows(stored, &key) != Some(false))
                && let Some(name) =
                    self.names.alias_of(self.merging, self.merging.before, before, field)
                && let Some(renamed) =
                    written.iter().position(|own| own.key.is(MemberKey::Text(&name)))
            {
                origins[renamed].get_or_insert(position);
            }
        }
        Alignment { origins, is_certain: true }
    }

    /// A type that cannot, needs a field that it does not write.
    fn can_read_its_own_writing(&self) -> bool {
        *self
            .reads_before
            .get_or_init(|| (self.merging.round_trip)(self.merging.before.value()).is_ok())
    }

    /// For a stored field that a struct has not written. It refuses one that the struct reads and never writes.
    fn is_unknown_field(
        &self,
        [stored, before]: [Value<'v>; 2],
        field: ValueMember<'v>,
    ) -> Result<bool> {
        let name = field.key.text().unwrap_or_default();
        let skipped = self.merging.before.skipped_fields();
        // It may be an alias of a field that was skipped, and then holds what that is skipped for.
        let is_blank = field.value.is_null()
            || (ContainerKind::of(field.value) != ContainerKind::Scalar
                && members(field.value).len() == 0);
        match self.names.knows(stored, &name) {
            Some(false) => Ok(true),
            _ if is_blank || skipped.contains(&&*name) => Ok(false),
            None if self.can_read_its_own_writing() => Ok(true),
            _ => Err(Cause::UnwrittenField.of_part(self.merging.before.value(), before)),
        }
    }
}

fn values_of<'v>(members: &[ValueMember<'v>]) -> Vec<Value<'v>> {
    members.iter().map(|member| member.value).collect()
}

/// Pairs the keys of a map, which JSON may have spelled otherwise, as `"07"` for 7.
fn align_keys(own: &[ValueMember<'_>], written: &[ValueMember<'_>]) -> Alignment {
    let mut origins = match_keys(written, own);
    let usual_form = |key: MemberKey<'_>| {
        let text = key.text()?;
        Some(text.parse::<i128>().map_or_else(|_| text.to_lowercase(), |number| number.to_string()))
    };
    let free = unmatched(&origins, own.len()).into_iter();
    let mut by_form =
        HashMap::from_iter(free.filter_map(|at| Some((usual_form(own[at].key)?, at))));
    for (origin, member) in origins.iter_mut().zip(written).filter(|(own, _)| own.is_none()) {
        *origin = usual_form(member.key).and_then(|form| by_form.remove(&form));
    }
    let free = unmatched(&origins, own.len());
    let is_certain = free.is_empty() || !origins.contains(&None);
    for (origin, position) in origins.iter_mut().filter(|own| own.is_none()).zip(free) {
        *origin = Some(position);
    }
    Alignment { origins, is_certain }
}
