//! The changes to a stored value that a description can say itself: present names and defaults.

use std::fmt::Debug;

use super::described::Described;
use super::kind::{Absence, Enum, Kind, Member, Record, Tagging, Variant};
use crate::error::{Error, Result};
use crate::heap::{MAX_DEPTH, Path, Step, Value};
use crate::model::OwnedValue;

pub(super) type Fields = Vec<(String, OwnedValue)>;

/// A place in a value that has names.
pub(super) enum Site<'s> {
    /// A struct's fields. Those inside them have been visited.
    Fields(&'s Record, &'s mut Fields),
    /// The name that a variant is stored under.
    Variant(&'s Variant, &'s mut String),
}

/// Gives the fields and variants in `value` their present names, and says what the first of them was called.
/// Whatever the description has no place for stays as it is.
pub(crate) fn rename(own: Described<'_>, value: &mut OwnedValue) -> Result<Option<String>> {
    let mut first = None;
    let mut rename = |name: &mut String, present: &str| {
        if name != present {
            first.get_or_insert(std::mem::replace(name, present.into()));
        }
    };
    for_each_site(own, value, &mut |site| {
        match site {
            Site::Variant(variant, name) => rename(name, &variant.name),
            Site::Fields(record, fields) => {
                for member in record.members.iter().filter(|own| !own.former_names.is_empty()) {
                    if let Some(place) = place_of(record, member, fields) {
                        rename(&mut fields[place].0, &member.name);
                    }
                }
            }
        }
        Ok(())
    })?;
    Ok(first)
}

/// Takes out the fields whose default is another each time.
pub(crate) fn remove_varying(own: Described<'_>, value: &mut OwnedValue) -> Result<()> {
    for_each_site(own, value, &mut |site| {
        if let Site::Fields(record, fields) = site {
            let varies =
                |key: &str| record.member(key).is_some_and(|own| own.absence == Absence::Varies);
            fields.retain(|(key, _)| !varies(key));
        }
        Ok(())
    })
}

/// What a description may have to do to a value, so that a walk which would find nothing can be left out.
#[derive(Clone, Copy, Default)]
pub(crate) struct Upgrades {
    pub(crate) has_former_names: bool,
    pub(crate) has_defaults: bool,
}

impl Upgrades {
    pub(crate) fn of(root: Described<'_>) -> Self {
        let mut all = Self::default();
        for place in root.places() {
            match place.kind {
                Kind::Record(record) => {
                    for member in &record.members {
                        all.has_former_names |= !member.former_names.is_empty();
                        all.has_defaults |=
                            !matches!(member.absence, Absence::Refused | Absence::Null);
                    }
                }
                Kind::Enum(of) => {
                    all.has_former_names |=
                        of.variants.iter().any(|own| !own.former_names.is_empty())
                }
                _ => {}
            }
        }
        all
    }
}

/// Where among `fields` a member is, under its present name or a former one.
pub(super) fn place_of(record: &Record, member: &Member, fields: &Fields) -> Option<usize> {
    let former = member.former_names.iter().filter(|name| record.member(name).is_none());
    let mut names = [&member.name].into_iter().chain(former);
    names.find_map(|name| fields.iter().position(|(key, _)| key == name))
}

/// Shows `visit` each struct and variant in `value`, whichever of their names they are under.
pub(super) fn for_each_site(
    own: Described<'_>,
    value: &mut OwnedValue,
    visit: &mut dyn FnMut(Site<'_>) -> Result<()>,
) -> Result<()> {
    UpgradeWalk { visit, depth: 0 }.value(own, value)
}

struct UpgradeWalk<'w> {
    visit: &'w mut dyn FnMut(Site<'_>) -> Result<()>,
    depth: usize,
}

impl UpgradeWalk<'_> {
    fn value(&mut self, own: Described<'_>, value: &mut OwnedValue) -> Result<()> {
        if self.depth > 2 * MAX_DEPTH {
            return Ok(());
        }
        self.depth += 1;
        match (own.kind, value) {
            (Kind::Array { element, .. }, OwnedValue::Array(all)) => {
                let element = own.at(element);
                all.iter_mut().try_for_each(|one| self.value(element, one))?
            }
            (Kind::Tuple(kinds), OwnedValue::Array(all)) => {
                kinds.iter().zip(all).try_for_each(|(kind, one)| self.value(own.at(kind), one))?
            }
            (Kind::Map { key, value }, OwnedValue::Dict(all)) => {
                for (name, one) in &mut *all {
                    if let Kind::Enum(of) = own.at(key).kind {
                        self.variant_name(of, name)?;
                    }
                    self.value(own.at(value), one)?;
                }
                refuse_merged_keys(own.at(key), all.iter().map(|(name, _)| name))?;
            }
            (Kind::Map { key, value }, OwnedValue::Pairs(all)) => {
                for (own_key, one) in &mut *all {
                    self.value(own.at(key), own_key)?;
                    self.value(own.at(value), one)?;
                }
                refuse_merged_keys(own.at(key), all.iter().map(|(own_key, _)| own_key))?;
            }
            (Kind::Record(record), dict @ OwnedValue::Dict(_)) => self.record(own, record, dict)?,
            (Kind::Enum(of), value) => self.variant(own, of, value)?,
            _ => {}
        }
        self.depth -= 1;
        Ok(())
    }

    fn record(&mut self, own: Described<'_>, record: &Record, dict: &mut OwnedValue) -> Result<()> {
        for part in record.flattened.iter().map(|kind| own.at(kind)) {
            let is_there = match (part.kind, &*dict) {
                (Kind::Record(inside), OwnedValue::Dict(fields)) if part.is_optional => {
                    fields.iter().any(|(key, _)| inside.successor_of(key).is_some())
                }
                _ => true,
            };
            if is_there {
                self.value(part, dict)?;
            }
        }
        let OwnedValue::Dict(fields) = dict else { return Ok(()) };
        for (key, field) in &mut *fields {
            let member = record.successor_of(key).map(|member| &member.kind);
            if let Some(kind) = member.or(record.rest.as_deref()) {
                self.value(own.at(kind), field)?;
            }
        }
        (self.visit)(Site::Fields(record, fields))
    }

    fn variant_name<'e>(&mut self, of: &'e Enum, name: &mut String) -> Result<Option<&'e Variant>> {
        let Some(variant) = of.successor_of(name) else { return Ok(None) };
        (self.visit)(Site::Variant(variant, name)).map(|()| Some(variant))
    }

    fn variant(&mut self, own: Described<'_>, of: &Enum, value: &mut OwnedValue) -> Result<()> {
        match (&of.tagging, value) {
            (Tagging::Untagged, value) => {
                let content = own.parts().into_iter().find(|content| may_be(*content, value));
                content.map_or(Ok(()), |content| self.value(content, value))
            }
            (Tagging::External, OwnedValue::String(name)) => self.variant_name(of, name).map(drop),
            (Tagging::External, OwnedValue::Dict(fields)) => {
                // If the enum is flattened, there are other keys beside that of its variant.
                for (name, content) in fields {
                    if let Some(variant) = self.variant_name(of, name)? {
                        return self.value(own.content(of, variant), content);
                    }
                }
                Ok(())
            }
            (Tagging::External, _) => Ok(()),
            (Tagging::Internal { tag } | Tagging::Adjacent { tag, .. }, dict) => {
                let Some(OwnedValue::String(name)) = dict.get_mut(tag) else { return Ok(()) };
                let Some(variant) = self.variant_name(of, name)? else { return Ok(()) };
                let content = match &of.tagging {
                    Tagging::Adjacent { content, .. } => dict.get_mut(content),
                    _ => Some(dict),
                };
                content.map_or(Ok(()), |content| self.value(own.content(of, variant), content))
            }
        }
    }
}

/// Two variants can become one, and a map would then keep only one of their values.
fn refuse_merged_keys(own: Described<'_>, keys: impl Iterator<Item = impl Debug>) -> Result<()> {
    if own.parts().is_empty() {
        return Ok(());
    }
    let mut seen = foldhash::HashSet::default();
    match keys.map(|key| format!("{key:?}")).find(|key| !seen.insert(key.clone())) {
        Some(key) => {
            let cause = format!("a map would have the key {key} twice");
            Err(Error::Mismatch { entry: None, path: String::new(), cause })
        }
        None => Ok(()),
    }
}

/// Whether a value looks like the content of an untagged variant.
fn may_be(content: Described<'_>, value: &OwnedValue) -> bool {
    match (content.kind, value) {
        (Kind::Record(record), OwnedValue::Dict(fields)) => {
            let is_required = |member: &&Member| member.absence == Absence::Refused;
            let mut required = record.members.iter().filter(is_required);
            required.all(|member| place_of(record, member, fields).is_some())
        }
        (Kind::Enum(_), OwnedValue::Dict(_) | OwnedValue::String(_))
        | (Kind::Text(_), OwnedValue::String(_))
        | (Kind::Array { .. } | Kind::Tuple(_), OwnedValue::Array(_))
        | (Kind::Map { .. }, OwnedValue::Dict(_) | OwnedValue::Pairs(_)) => true,
        _ => false,
    }
}

/// The path of the first field in `value` that the description has no place for.
pub(crate) fn unknown_field(own: Described<'_>, value: Value<'_>, depth: usize) -> Option<Path> {
    let has_fields = matches!(own.kind, Kind::Record(_)) || !own.parts().is_empty();
    if !has_fields || depth > MAX_DEPTH {
        return None;
    }
    let elements = value
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, one)| (Step::Index(index), one));
    let fields = value.as_dict().into_iter().flatten().map(|(key, one)| (Step::Key(key), one));
    elements.chain(fields).find_map(|(step, one)| {
        let rest = own
            .inside(value, step)
            .map_or(Some(Path::new()), |inside| unknown_field(inside, one, depth + 1))?;
        Some([step].into_iter().chain(rest.steps()).collect())
    })
}

/// `path` with the present name of each field and variant on it.
pub(crate) fn renamed_path(mut own: Described<'_>, path: &Path) -> Path {
    let mut renamed = Path::new();
    for step in path.steps() {
        let step = match (own.kind, step) {
            (Kind::Record(record), Step::Key(key)) => {
                let parts = record.flattened.iter().map(|kind| own.at(kind).kind);
                let mut records = [own.kind].into_iter().chain(parts);
                let member = records.find_map(|kind| match kind {
                    Kind::Record(record) => record.successor_of(key),
                    _ => None,
                });
                member.map_or(step, |member| Step::Key(&member.name))
            }
            (Kind::Enum(of), Step::Key(name)) if of.tagging == Tagging::External => {
                of.successor_of(name).map_or(step, |own| Step::Key(&own.name))
            }
            (Kind::Enum(of), Step::Tagged(tag, name)) => {
                of.successor_of(name).map_or(step, |own| Step::Tagged(tag, &own.name))
            }
            _ => step,
        };
        own = own.step(step, None).unwrap_or(own.at(&Kind::Any));
        renamed = renamed.then(step);
    }
    renamed.read_as(path.reading().clone())
}

/// The present name of the variant that `path` once had as `name`. `None` if its enum has lost that variant.
/// Text that names no variant stays as it is.
pub(crate) fn renamed_variant<'n>(
    root: Described<'n>,
    path: &Path,
    name: &'n str,
) -> Option<&'n str> {
    match root.follow_locally(path).map(|own| own.kind) {
        Some(Kind::Enum(of)) if of.tagging != Tagging::Untagged => {
            of.successor_of(name).map(|variant| variant.name.as_str())
        }
        _ => Some(name),
    }
}
