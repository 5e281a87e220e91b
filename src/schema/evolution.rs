//! How a description differs from an older one, and the changes to entries that need no step.

use super::description::Described;
use super::kind::{Absence, Enum, Format, Kind, Record, Tagging};
use crate::error::Result;
use crate::heap::{Dialect, MAX_DEPTH, Path, Step};
use crate::model::OwnedValue;

/// What a change that takes no step means for the stored values.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effects {
    /// Whether an entry may need a new name or a default, or may turn out not to fit.
    pub(crate) touches_values: bool,
    /// Whether a part is now any value, so that the name of a variant in it would pass for text.
    pub(crate) forgets_kinds: bool,
}

/// The error is the first change from `old` to `new` that takes a step, with its field's path.
pub(crate) fn compare(old: Described<'_>, new: Described<'_>) -> Result<Effects, String> {
    let mut comparison = Comparison::default();
    comparison.kinds(old, new, &Path::new())?;
    Ok(comparison.effects)
}

#[derive(Default)]
struct Comparison<'d> {
    /// The pairs of kinds that have been compared, or are being.
    seen: Vec<[&'d Kind; 2]>,
    effects: Effects,
}

fn changed(path: &Path, how: impl std::fmt::Display) -> Result<(), String> {
    Err(if path.steps().len() == 0 {
        format!("the entry {how}")
    } else {
        format!("`{path}` {how}")
    })
}

impl<'d> Comparison<'d> {
    fn kinds(&mut self, old: Described<'d>, new: Described<'d>, path: &Path) -> Result<(), String> {
        let name = |own: Described<'d>| own.checked.map(|(name, _)| name);
        if *new.kind == Kind::Any && new.checked.is_none() {
            self.effects.forgets_kinds |= *old.kind != Kind::Any;
            return Ok(());
        } else if old.is_optional && !new.is_optional {
            return changed(path, "is no longer optional");
        } else if self
            .seen
            .iter()
            .any(|[a, b]| std::ptr::eq(*a, old.kind) && std::ptr::eq(*b, new.kind))
            && name(old) == name(new)
        {
            return Ok(());
        }
        self.seen.push([old.kind, new.kind]);
        let takes_all = match (old.kind, new.kind) {
            _ if new.checked.is_some() && name(old) != name(new) => false,
            (
                Kind::Integer { bits, is_signed },
                Kind::Integer { bits: new_bits, is_signed: is_signed_now },
            ) => {
                if is_signed == is_signed_now {
                    new_bits >= bits
                } else {
                    *is_signed_now && new_bits > bits
                }
            }
            (Kind::Text(_), Kind::Text(Format::Any)) => true,
            (Kind::Reference { is_weak, .. }, Kind::Reference { is_weak: is_weak_now, .. }) => {
                is_weak == is_weak_now
            }
            (
                Kind::Array { element, len, is_set },
                Kind::Array { element: now, len: new_len, is_set: is_set_now },
            ) if (new_len.is_none() || new_len == len) && is_set >= is_set_now => {
                return self.kinds(old.at(element), new.at(now), &path.clone().each());
            }
            (Kind::Tuple(kinds), Kind::Tuple(now)) if kinds.len() == now.len() => {
                let mut pairs = kinds.iter().zip(now).enumerate();
                return pairs.try_for_each(|(index, (a, b))| {
                    self.kinds(old.at(a), new.at(b), &path.clone().index(index))
                });
            }
            (Kind::Map { key, value }, Kind::Map { key: new_key, value: new_value }) => {
                self.kinds(old.at(key), new.at(new_key), path)?;
                return self.kinds(old.at(value), new.at(new_value), path);
            }
            (Kind::Record(was), Kind::Record(now)) => {
                return self.records((old, was), (new, now), path);
            }
            (Kind::Enum(was), Kind::Enum(now)) => return self.enums((old, was), (new, now), path),
            (was, now) => was == now,
        };
        if takes_all {
            Ok(())
        } else {
            changed(path, format_args!("was {}, and is now {}", old.expected(), new.expected()))
        }
    }

    fn records(
        &mut self,
        (old, was): (Described<'d>, &'d Record),
        (new, now): (Described<'d>, &'d Record),
        path: &Path,
    ) -> Result<(), String> {
        for member in &was.members {
            let path = path.clone().key(&member.name);
            match now.successor_of(&member.name) {
                Some(successor) => {
                    self.effects.touches_values |= successor.name != member.name
                        || !is_stored_if_needed(&member.absence, &successor.absence);
                    self.kinds(old.at(&member.kind), new.at(&successor.kind), &path)?
                }
                None => changed(
                    &path,
                    "is gone (if it was renamed, give the new name a `#[serde(alias)]`)",
                )?,
            }
        }
        let is_new = |name: &str| {
            !was.members
                .iter()
                .any(|member| now.successor_of(&member.name).is_some_and(|own| own.name == name))
        };
        let mut added = now.members.iter().filter(|member| is_new(&member.name));
        // Where any key was allowed, an entry may have a new field's name already.
        self.effects.touches_values |=
            added.clone().any(|member| member.absence != Absence::Null || was.rest.is_some());
        match (added.find(|member| member.absence == Absence::Refused), &was.rest, &now.rest) {
            (Some(member), ..) => {
                changed(&path.clone().key(&member.name), "is new, and has no default")
            }
            (_, Some(rest), Some(now)) => self.kinds(old.at(rest), new.at(now), path),
            (_, Some(_), None) => changed(path, "no longer takes other fields"),
            _ => Ok(()),
        }
    }

    fn enums(
        &mut self,
        (old, was): (Described<'d>, &'d Enum),
        (new, now): (Described<'d>, &'d Enum),
        path: &Path,
    ) -> Result<(), String> {
        if was.tagging != now.tagging {
            return changed(path, "is tagged in another way");
        }
        was.variants.iter().try_for_each(|variant| match now.successor_of(&variant.name) {
            Some(successor) => {
                self.effects.touches_values |= successor.name != variant.name;
                let path = path.clone().key(&variant.name);
                self.kinds(old.content(was, variant), new.content(now, successor), &path)
            }
            None => changed(path, format_args!("has lost the variant {:?}", variant.name)),
        })
    }
}

/// Whether entries that were written under `old` have a field wherever `new` needs them to.
fn is_stored_if_needed(old: &Absence, new: &Absence) -> bool {
    match (old, new) {
        (Absence::Refused, _) | (Absence::Null, Absence::Null) => true,
        // A write stores a default, except in a map whose keys no path can name.
        (Absence::Default(_) | Absence::Varies, Absence::Default(_) | Absence::Varies) => true,
        _ => false,
    }
}

/// Gives the fields and variants in `value` their present names, and fills in the defaults that it lacks.
/// Whatever the description has no place for stays as it is.
pub(crate) fn bring_up_to_date(
    own: Described<'_>,
    value: &mut OwnedValue,
    depth: usize,
) -> Result<()> {
    if depth > 2 * MAX_DEPTH {
        return Ok(());
    }
    let inside = |own, value: &mut OwnedValue| bring_up_to_date(own, value, depth + 1);
    match (own.kind, value) {
        (Kind::Array { element, .. }, OwnedValue::Array(all)) => {
            all.iter_mut().try_for_each(|one| inside(own.at(element), one))
        }
        (Kind::Tuple(kinds), OwnedValue::Array(all)) => {
            kinds.iter().zip(all).try_for_each(|(kind, one)| inside(own.at(kind), one))
        }
        (Kind::Map { value, .. }, OwnedValue::Dict(all)) => {
            all.iter_mut().try_for_each(|(_, one)| inside(own.at(value), one))
        }
        (Kind::Map { value, .. }, OwnedValue::Pairs(all)) => {
            all.iter_mut().try_for_each(|(_, one)| inside(own.at(value), one))
        }
        (Kind::Record(record), dict @ OwnedValue::Dict(_)) => {
            record.members.iter().try_for_each(|member| {
                if dict.get(&member.name).is_none() {
                    let former = member
                        .former_names
                        .iter()
                        .filter(|name| record.member(name).is_none())
                        .find_map(|name| dict.remove(name));
                    let default =
                        || member.absence.default_json().map(|json| Dialect::Typed.read(json));
                    let Some(found) = former.map(Ok).or_else(default).transpose()? else {
                        return Ok(());
                    };
                    dict.insert(&member.name, found);
                }
                dict.get_mut(&member.name)
                    .map_or(Ok(()), |field| inside(own.at(&member.kind), field))
            })
        }
        (Kind::Enum(of), value) => {
            let name = match (of.tag(), &mut *value) {
                (Some(tag), dict) => dict.get_mut(tag).and_then(|name| {
                    if let OwnedValue::String(name) = name { Some(name) } else { None }
                }),
                (None, OwnedValue::String(name)) => Some(name),
                (None, OwnedValue::Dict(fields)) if fields.len() == 1 => Some(&mut fields[0].0),
                _ => None,
            };
            let Some((variant, name)) = name.and_then(|name| Some((of.successor_of(name)?, name)))
            else {
                return Ok(());
            };
            name.clone_from(&variant.name);
            let content = match &of.tagging {
                Tagging::External => value.get_mut(&variant.name),
                Tagging::Adjacent { content, .. } => value.get_mut(content),
                Tagging::Internal { .. } => Some(value),
            };
            content.map_or(Ok(()), |content| inside(own.content(of, variant), content))
        }
        _ => Ok(()),
    }
}

/// Gives `value` the fields that it lacks and that `made` has, which is what the struct made of it.
pub(crate) fn fill_from(
    own: Described<'_>,
    value: &mut OwnedValue,
    made: &OwnedValue,
    depth: usize,
) {
    let tag = if let Kind::Enum(of) = own.kind {
        of.tag().and_then(|tag| made.get(tag)?.as_str())
    } else {
        None
    };
    let inside =
        |step| own.step(step, tag).ok().filter(|_| *own.kind != Kind::Any && depth < MAX_DEPTH);
    match (value, made) {
        (OwnedValue::Array(all), OwnedValue::Array(made)) => {
            for (index, (one, made)) in all.iter_mut().zip(made).enumerate() {
                inside(Step::Index(index))
                    .into_iter()
                    .for_each(|own| fill_from(own, one, made, depth + 1));
            }
        }
        (OwnedValue::Dict(fields), OwnedValue::Dict(made)) => {
            let mut made: foldhash::HashMap<_, _> =
                made.iter().map(|(key, field)| (key.as_str(), field)).collect();
            for (key, field) in &mut *fields {
                if let Some((key, made)) = made.remove_entry(key.as_str())
                    && let Some(own) = inside(Step::Key(key))
                {
                    fill_from(own, field, made, depth + 1);
                }
            }
            let mut lacking: Vec<_> =
                made.into_iter().filter(|(key, _)| inside(Step::Key(key)).is_some()).collect();
            lacking.sort_by_key(|(key, _)| *key);
            fields.extend(lacking.into_iter().map(|(key, field)| (key.into(), field.clone())));
        }
        _ => {}
    }
}

/// The path of the first field in `value` that the description has no place for.
pub(crate) fn unknown_field(
    own: Described<'_>,
    value: crate::heap::Value<'_>,
    depth: usize,
) -> Option<Path> {
    if *own.kind == Kind::Any || depth > MAX_DEPTH {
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
                record.successor_of(key).map_or(step, |member| Step::Key(&member.name))
            }
            (Kind::Enum(of), Step::Key(name)) if of.tag().is_none() => {
                of.successor_of(name).map_or(step, |own| Step::Key(&own.name))
            }
            (Kind::Enum(of), Step::Tagged(tag, name)) => {
                of.successor_of(name).map_or(step, |own| Step::Tagged(tag, &own.name))
            }
            _ => step,
        };
        (own, renamed) = (own.step(step, None).unwrap_or(own.at(&Kind::Any)), renamed.then(step));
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
        Some(Kind::Enum(of)) => of.successor_of(name).map(|variant| variant.name.as_str()),
        _ => Some(name),
    }
}
