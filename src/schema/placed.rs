//! The changes to a struct that have a place in its history: renames, and fields that come or go.
//!
//! Each can be applied to a value and to a path, and taken back from a description. That gives the description at
//! any place in the history, as far as these changes go.

use super::described::{Described, MAX_WRAPPERS};
use super::kind::{Kind, Tagging};
use super::upgrade::{Fields, place_of};
use crate::heap::{Path, Step};
use crate::model::OwnedValue;

#[derive(Clone, Debug)]
pub(crate) struct Placed {
    /// The way to the struct or the enum. `[*]` stands for every element of an array, or value of a map.
    pub(crate) holder: Path,
    /// The field or variant, as it is called before the change.
    pub(crate) name: String,
    pub(crate) action: Action,
}

#[derive(Clone, Debug)]
pub(crate) enum Action {
    Rename(String),
    RenameVariant(String),
    Add(OwnedValue),
    Remove,
    /// The stored values are right as they are, though the field's codec has changed.
    Keep,
}

impl Placed {
    pub(crate) fn path(&self) -> Path {
        self.holder.clone().key(&self.name)
    }

    /// `own` describes the value before the change. It tells which fields on the way still have former names.
    pub(crate) fn apply(&self, own: Described<'_>, value: &mut OwnedValue) -> Result<(), String> {
        let steps = Vec::from_iter(self.holder.steps());
        for_each_at(own, value, &steps, &mut |own, holder| match (&self.action, holder) {
            (Action::RenameVariant(new), OwnedValue::String(name)) if *name == self.name => {
                new.clone_into(name);
                Ok(())
            }
            (_, OwnedValue::Dict(fields)) => self.apply_to_fields(own, fields),
            _ => Ok(()),
        })
    }

    fn apply_to_fields(&self, own: Described<'_>, fields: &mut Fields) -> Result<(), String> {
        match (&self.action, place_in(own, &self.name, fields)) {
            (Action::Rename(new) | Action::RenameVariant(new), Some(place)) => {
                let is_taken =
                    |(key, value): &(String, _)| key == new && *value != OwnedValue::Null;
                if fields[place].0 == *new {
                    return Ok(());
                } else if fields.iter().any(is_taken) {
                    return Err(format!(
                        "`{}` cannot be renamed, as {new:?} is there too",
                        self.path()
                    ));
                }
                let old = fields[place].0.clone();
                fields.retain(|(key, _)| key != new);
                for (key, _) in fields.iter_mut().filter(|(key, _)| *key == old) {
                    new.clone_into(key);
                }
            }
            (Action::Add(value), None) => fields.push((self.name.clone(), value.clone())),
            (Action::Remove, Some(place)) => _ = fields.remove(place),
            _ => {}
        }
        Ok(())
    }

    /// Where `path` leads after the change.
    pub(crate) fn moved_path(&self, path: &Path) -> Path {
        let (Action::Rename(new) | Action::RenameVariant(new)) = &self.action else {
            return path.clone();
        };
        let mut steps = Vec::from_iter(path.steps());
        let holder = Vec::from_iter(self.holder.steps());
        let leads_there = |way: &[Step<'_>], own: &[Step<'_>]| {
            let is_same = |(a, b): (&Step<'_>, &Step<'_>)| {
                a == b || (*a == Step::Each && !matches!(b, Step::Tagged(..)))
            };
            own.len() > way.len() && way.iter().zip(own).all(is_same)
        };
        if leads_there(&holder, &steps) && steps[holder.len()] == Step::Key(&self.name) {
            steps[holder.len()] = Step::Key(new);
        } else if let Some((&Step::Key(tag), way)) = holder.split_last()
            && matches!(self.action, Action::RenameVariant(_))
            && leads_there(way, &steps)
            && steps[way.len()] == Step::Tagged(tag, &self.name)
        {
            steps[way.len()] = Step::Tagged(tag, new);
        }
        Path::from_iter(steps).read_as(path.reading().clone())
    }

    /// What the text that a partial index asks for at `path` is after the change.
    pub(crate) fn moved_text<'t>(&'t self, path: &Path, text: &'t str) -> &'t str {
        match &self.action {
            Action::RenameVariant(new) if self.holder.has_steps_of(path) && text == self.name => {
                new
            }
            _ => text,
        }
    }

    /// Makes `root`, which is a kind among `types`, what it was before the change. If `may_be_made`, a renamed field
    /// is still found under its new name.
    pub(crate) fn take_back(&self, types: Described<'_>, root: &mut Kind, may_be_made: bool) {
        let steps = Vec::from_iter(self.holder.steps());
        edit_at(types, root, &steps, &|kind| match (&self.action, kind) {
            (Action::Rename(new), Kind::Record(record)) => {
                record.members.retain(|member| member.name != self.name);
                let successor = record.successor_of(new).map(|member| member.name.clone());
                for member in &mut record.members {
                    if Some(&member.name) == successor.as_ref() {
                        let later_name = std::mem::replace(&mut member.name, self.name.clone());
                        member
                            .former_names
                            .retain(|name| *name != self.name && (may_be_made || name != new));
                        if may_be_made {
                            member.former_names.push(later_name);
                        }
                    }
                }
            }
            (Action::RenameVariant(new), Kind::Enum(of)) => {
                // Variants can merge, so the one with the new name may have been there before too.
                of.variants.retain(|variant| variant.name != self.name);
                if let Some(mut former) = of.successor_of(new).cloned() {
                    former.name = self.name.clone();
                    former.former_names = Vec::new();
                    of.variants.push(former);
                }
            }
            (Action::Add(_) | Action::Remove, Kind::Record(record)) => {
                let later = record.successor_of(&self.name).map(|member| member.name.clone());
                record.members.retain(|member| Some(&member.name) != later.as_ref());
            }
            _ => {}
        });
    }
}

/// Where a field is, under this name or another that the description has for it.
fn place_in(own: Described<'_>, name: &str, fields: &Fields) -> Option<usize> {
    let as_it_is = fields.iter().position(|(key, _)| key == name);
    as_it_is.or_else(|| {
        let Kind::Record(record) = own.kind else { return None };
        place_of(record, record.successor_of(name)?, fields)
    })
}

fn for_each_at(
    own: Described<'_>,
    value: &mut OwnedValue,
    steps: &[Step<'_>],
    visit: &mut dyn FnMut(Described<'_>, &mut OwnedValue) -> Result<(), String>,
) -> Result<(), String> {
    let Some((&step, rest)) = steps.split_first() else { return visit(own, value) };
    let inside = match (own.kind, step) {
        (Kind::Record(record), Step::Key(key)) => {
            record.successor_of(key).map(|member| own.at(&member.kind))
        }
        (Kind::Map { value, .. }, _) => Some(own.at(value)),
        _ => own.step(step, None).ok(),
    };
    let found: Vec<&mut OwnedValue> = match (step, value) {
        (Step::Tagged(tag, name), dict)
            if dict.get(tag).and_then(OwnedValue::as_str) == Some(name) =>
        {
            vec![dict]
        }
        (Step::Key(key), OwnedValue::Dict(fields)) => {
            place_in(own, key, fields).map(|place| &mut fields[place].1).into_iter().collect()
        }
        (Step::Index(index), OwnedValue::Array(all)) => all.get_mut(index).into_iter().collect(),
        (Step::Each, OwnedValue::Array(all)) => all.iter_mut().collect(),
        (Step::Each, OwnedValue::Dict(all)) => all.iter_mut().map(|(_, one)| one).collect(),
        (Step::Each, OwnedValue::Pairs(all)) => all.iter_mut().map(|(_, one)| one).collect(),
        _ => Vec::new(),
    };
    let inside = inside.unwrap_or(own.at(&Kind::Any));
    found.into_iter().try_for_each(|one| for_each_at(inside, one, rest, visit))
}

/// Changes what a path leads to. The types on the way are copied, since other places may have them too.
fn edit_at(types: Described<'_>, kind: &mut Kind, steps: &[Step<'_>], edit: &dyn Fn(&mut Kind)) {
    for _ in 0..MAX_WRAPPERS {
        *kind = match kind {
            Kind::Named(place) => {
                types.types.get(*place).map_or(Kind::Any, |(_, kind)| kind.clone())
            }
            _ => break,
        };
    }
    let descend = |kind: &mut Kind, steps: &[Step<'_>]| edit_at(types, kind, steps, edit);
    match (kind, steps) {
        (Kind::Optional(inside) | Kind::Ordered(_, inside) | Kind::Marked(_, inside), _) => {
            descend(inside, steps)
        }
        (Kind::Checked(checked), _) => descend(&mut checked.inside, steps),
        (Kind::Enum(of), [Step::Key(key)]) if of.tag() == Some(key) => {
            let mut whole = Kind::Enum(of.clone());
            edit(&mut whole);
            if let Kind::Enum(edited) = whole {
                *of = edited;
            }
        }
        (Kind::Enum(of), [first, rest @ ..]) => {
            let (name, rest) = match (&of.tagging, first, rest) {
                (Tagging::Adjacent { .. }, Step::Tagged(_, name), [_, rest @ ..]) => {
                    (Some(*name), rest)
                }
                (Tagging::Adjacent { .. }, _, _) => (None, rest),
                (Tagging::External, Step::Key(name), _) | (_, Step::Tagged(_, name), _) => {
                    (Some(*name), rest)
                }
                _ => (None, steps),
            };
            let name = name.map(|name| of.successor_of(name).map(|variant| variant.name.clone()));
            for variant in &mut of.variants {
                if let Some(content) = &mut variant.content
                    && name.as_ref().is_none_or(|name| name.as_ref() == Some(&variant.name))
                {
                    descend(content, rest);
                }
            }
        }
        (kind, []) => {
            edit(kind);
            // The fields of these are in the same dict.
            match kind {
                Kind::Record(record) => {
                    for part in record.flattened.iter_mut() {
                        descend(part, &[]);
                    }
                }
                Kind::Enum(of)
                    if matches!(of.tagging, Tagging::Internal { .. } | Tagging::Untagged) =>
                {
                    let contents = of.variants.iter_mut().filter_map(|own| own.content.as_mut());
                    for content in contents {
                        descend(content, &[]);
                    }
                }
                _ => {}
            }
        }
        (Kind::Record(record), [first, rest @ ..]) => {
            let name = if let Step::Key(key) = first { record.successor_of(key) } else { None };
            let name = name.map(|member| member.name.clone());
            match record.members.iter_mut().find(|member| Some(&member.name) == name.as_ref()) {
                Some(member) => descend(&mut member.kind, rest),
                None => record.flattened.iter_mut().for_each(|part| descend(part, steps)),
            }
        }
        (Kind::Array { element: inside, .. } | Kind::Map { value: inside, .. }, [_, rest @ ..]) => {
            descend(inside, rest)
        }
        (Kind::Tuple(kinds), [Step::Index(index), rest @ ..]) if *index < kinds.len() => {
            descend(&mut kinds[*index], rest)
        }
        _ => {}
    }
}
