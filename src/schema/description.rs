//! What a soup's struct looks like: its fields, their kinds and orders, defaults, former names and rules.
//!
//! The store keeps it with the soup, so that string paths and the command agree with the struct.

use std::any::TypeId;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::codec::Loading;
use super::declared::Declared;
use super::described::{Described, MAX_WRAPPERS};
use super::kind::{Absence, Checked, Format, Kind, Member, Record, Tagging};
use super::placed::{Action, Placed};
use crate::heap::{Detached, Value};
use crate::model::OwnedValue;

/// How many builds are remembered, for programs that share a store and start in turn.
const MAX_BUILDS: usize = 8;

/// Each struct and enum with its name. The first is that of the entries, and a foreign type has no name.
pub(crate) type NamedKinds = Vec<(String, Kind)>;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Description {
    /// As they are stored.
    types: NamedKinds,
    /// The number of the last migration step that has been taken.
    step: u32,
    /// The fingerprints of the descriptions that the soup has had.
    former: Vec<u32>,
    /// The last step of the store's own history that had been taken when the soup was last part of it.
    #[serde(default, skip_serializing_if = "is_zero")]
    store_step: u32,
    /// The builds of the program that have been seen to load the entries, if a type in them is opaque.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    builds: Vec<u32>,
    /// Whether format 2 has let foreign types store values that they do not read all of.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_unchecked_values: bool,
    /// For a soup that was first declared with no Rust type: the name that each field had then, by its present name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    first_names: BTreeMap<String, String>,
    /// `None` unless this program has made it.
    #[serde(skip)]
    program: Option<Program>,
    #[serde(skip)]
    declared: Declared,
    /// Of all but the values of defaults, since one such as today's date changes by itself.
    #[serde(skip)]
    fingerprint: u32,
    #[serde(skip)]
    is_relaxed: bool,
}

/// What a description has in the program that has made it.
#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// With their functions.
    pub(crate) types: NamedKinds,
    pub(crate) entry_type: TypeId,
    /// Loads a whole entry.
    pub(crate) load: Loading<()>,
    /// Differs between builds of the program, and between its types.
    pub(crate) build: u32,
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl Description {
    /// The error says which attribute cannot be obeyed.
    pub(crate) fn new(mut program: Program, step: u32, store_step: u32) -> Result<Self, String> {
        name_targets(&mut program.types);
        let types = stored_form(&program.types);
        let mut own = Self { step, store_step, program: Some(program), ..Self::of_types(types) }
            .completed()?;
        let is_opaque = |place: &Described<'_>| place.checked.is_some_and(|own| own.is_opaque);
        if own.root().places().iter().any(is_opaque) {
            own.builds.extend(own.program.as_ref().map(|program| program.build));
        }
        Ok(own)
    }

    /// For a struct that no program has.
    pub(crate) fn of_members(name: &str, members: Vec<Member>) -> Result<Self, String> {
        let first_names = members.iter().map(|own| (own.name.clone(), own.name.clone())).collect();
        let record = Kind::Record(Record { members, ..Record::default() });
        Self { first_names, ..Self::of_types(vec![(name.into(), record)]) }.completed()
    }

    fn of_types(types: NamedKinds) -> Self {
        Self {
            types,
            step: 0,
            former: Vec::new(),
            store_step: 0,
            builds: Vec::new(),
            has_unchecked_values: false,
            first_names: BTreeMap::new(),
            program: None,
            declared: Declared::default(),
            fingerprint: 0,
            is_relaxed: false,
        }
    }

    pub(crate) fn completed(self) -> Result<Self, String> {
        for place in 0..self.types.len() {
            let kind = Kind::Named(place);
            refuse_endless(Described::new(&self.types, &kind), 0, &mut 0)?;
        }
        let declared = Declared::of(self.root(), self.program.is_some())?;
        Ok(Self { declared, fingerprint: fingerprint(&self.types, self.step), ..self })
    }

    pub(crate) fn from_value(value: Value<'_>) -> Option<Self> {
        value.decode::<Self>().ok()?.completed().ok()
    }

    pub(crate) fn to_value(&self) -> Option<OwnedValue> {
        Detached::of(self).ok()?.value().decode().ok()
    }

    pub(crate) fn root(&self) -> Described<'_> {
        let types = self.program.as_ref().map_or(&self.types, |program| &program.types);
        Described::new(types, &Kind::Named(0))
    }

    pub(crate) fn name(&self) -> &str {
        self.types.first().map_or("", |(name, _)| name)
    }

    pub(crate) fn step(&self) -> u32 {
        self.step
    }

    pub(crate) fn fingerprint(&self) -> u32 {
        self.fingerprint
    }

    pub(crate) fn store_step(&self) -> u32 {
        self.store_step
    }

    /// Whether it has a reference that can lead to a loose object whose type it knows.
    pub(crate) fn leads_to_loose_types(&self) -> bool {
        self.root().places().iter().any(|place| place.target().is_some())
    }

    pub(crate) fn declared(&self) -> &Declared {
        &self.declared
    }

    /// The struct, if this program has it.
    pub(crate) fn entry_type(&self) -> Option<TypeId> {
        self.program.as_ref().map(|program| program.entry_type)
    }

    /// Loads an entry as the struct, if this program has it.
    pub(crate) fn load(&self, entry: Value<'_>) -> crate::error::Result<()> {
        self.program.as_ref().map_or(Ok(()), |program| (program.load)(entry))
    }

    /// Whether both say the same in every detail.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        self.has_types_of(other) && self.types == other.types
    }

    /// Whether they are of the same struct after the same steps. Only the values of defaults may differ.
    pub(crate) fn has_types_of(&self, other: &Self) -> bool {
        (self.fingerprint, self.is_relaxed) == (other.fingerprint, other.is_relaxed)
    }

    /// Whether a soup that has this description has had `other` before.
    pub(crate) fn has_succeeded(&self, other: &Self) -> bool {
        self.former.contains(&other.fingerprint)
    }

    /// Whether the build that has made `new` is known to load the entries.
    pub(crate) fn is_loaded_by(&self, new: &Self) -> bool {
        new.builds.iter().all(|build| self.builds.contains(build))
    }

    /// Whether it has an opaque type, and no value has been stored that such a type reads only part of.
    pub(crate) fn is_checked_in_full(&self) -> bool {
        !self.builds.is_empty() && !self.has_unchecked_values
    }

    /// This description, as if the store had taken no step of its own after `store_step`.
    pub(crate) fn at_store_step(&self, store_step: u32) -> Self {
        Self { store_step, ..self.clone() }
    }

    pub(crate) fn first_name_of(&self, field: &str) -> Option<&str> {
        self.first_names.get(field).map(String::as_str)
    }

    /// What a top-level field of an earlier description is called after `changes`. `None` if it is gone.
    fn present_name<'n>(&'n self, mut name: &'n str, changes: &'n [Placed]) -> Option<&'n str> {
        for change in changes.iter().filter(|change| change.holder.steps().next().is_none()) {
            match &change.action {
                Action::Rename(new_name) if change.name == name => name = new_name,
                Action::Remove if change.name == name => return None,
                _ => {}
            }
        }
        let Kind::Record(record) = self.root().kind else { return None };
        record.successor_of(name).map(|member| member.name.as_str())
    }

    /// This description, for a soup that has had `old` and has since taken `changes`.
    pub(crate) fn after(mut self, old: &Self, changes: &[Placed]) -> Self {
        if !old.first_names.is_empty() {
            let moved = |(name, first): (&String, &String)| {
                Some((self.present_name(name, changes)?.to_string(), first.clone()))
            };
            self.first_names = old.first_names.iter().filter_map(moved).collect();
        }
        self.former.clone_from(&old.former);
        if !old.has_types_of(&self) && !self.former.contains(&old.fingerprint) {
            self.former.push(old.fingerprint);
        }
        self.store_step = self.store_step.max(old.store_step);
        let is_of_format_2 =
            |place: &Described<'_>| place.checked.is_some_and(|own| own.witnesses.is_none());
        self.has_unchecked_values =
            old.has_unchecked_values || old.root().places().iter().any(is_of_format_2);
        if old.is_loaded_by(&self) && !self.builds.is_empty() {
            self.builds.clone_from(&old.builds);
        } else if old.has_types_of(&self) {
            self.builds.extend(old.builds.iter().take(MAX_BUILDS - 1));
        }
        self
    }

    /// For a soup between two steps of a migration. It still says how fields compare, and refuses nothing.
    pub(crate) fn relaxed(&self) -> Self {
        Self { is_relaxed: true, declared: Declared::default(), ..self.clone() }
    }

    pub(crate) fn is_relaxed(&self) -> bool {
        self.is_relaxed
    }
}

/// Gives each reference the name of its target's type. A generic type has its whole name only at the end.
fn name_targets(types: &mut NamedKinds) {
    let names = Vec::from_iter(types.iter().map(|(name, _)| name.clone()));
    for (_, kind) in types {
        kind.for_each_mut(&mut |kind| {
            if let Kind::Reference { target, inside: Some(inside), .. } = kind
                && let Kind::Named(place) = **inside
            {
                *target = Some(names[place].clone()).filter(|name| !name.is_empty());
            }
        });
    }
}

/// The types without what goes without saying, so that a description of format 2 often stays as it is.
fn stored_form(types: &NamedKinds) -> NamedKinds {
    let mut stored = types.clone();
    for (_, kind) in &mut stored {
        kind.for_each_mut(&mut |kind| match kind {
            Kind::Reference { inside, .. } => _ = inside.take_if(|own| **own == Kind::Named(0)),
            Kind::Checked(checked) if is_just_a_format(checked) => *kind = checked.inside.clone(),
            _ => {}
        });
    }
    stored
}

fn is_just_a_format(checked: &Checked) -> bool {
    matches!(checked.inside, Kind::Text(format) if !matches!(format, Format::Any | Format::Character))
        && checked.witnesses.as_ref().is_some_and(Vec::is_empty)
}

fn fingerprint(types: &NamedKinds, step: u32) -> u32 {
    let mut types = types.clone();
    for (_, kind) in &mut types {
        kind.for_each_mut(&mut |kind| {
            let Kind::Record(record) = kind else { return };
            for member in &mut record.members {
                if let Absence::Default(_) = member.absence {
                    member.absence = Absence::Varies;
                }
            }
        });
    }
    crc32fast::hash(&serde_json::to_vec(&(types, step)).unwrap_or_default())
}

/// Refuses a type that is flattened into itself, or is its own untagged variant. No path through it would end.
fn refuse_endless(own: Described<'_>, depth: usize, visits: &mut usize) -> Result<(), String> {
    const MAX_VISITS: usize = 4096;
    *visits += 1;
    if depth > MAX_WRAPPERS || *visits > MAX_VISITS {
        return Err("one of its types is flattened into itself".into());
    }
    let beside = match own.kind {
        Kind::Record(record) => record.flattened.iter().map(|kind| own.at(kind)).collect(),
        Kind::Enum(of) if of.tagging == Tagging::Untagged => own.parts(),
        // The fields of such a variant are beside the tag. A path stops at an enum there.
        Kind::Enum(of) if matches!(of.tagging, Tagging::Internal { .. }) => {
            own.parts().into_iter().filter(|part| !matches!(part.kind, Kind::Enum(_))).collect()
        }
        _ => Vec::new(),
    };
    beside.into_iter().try_for_each(|part| refuse_endless(part, depth + 1, visits))
}
