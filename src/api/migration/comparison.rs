//! All that a program can see in a small store, for comparing it with another.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::history::cannot_migrate;
use crate::api::{Snapshot, Store};
use crate::engine::Soup;
use crate::error::{Result, printable};
use crate::heap::{Detached, Path};
use crate::model::OwnedValue;
use crate::schema::{differing_paths, is_among, remove_varying};

/// Each thing in the store, under its name in a message.
pub(super) struct Contents(BTreeMap<String, OwnedValue>);

/// A place inside one of those.
#[derive(Clone, Debug)]
pub(super) struct Compared {
    /// If it ends with `/`, it stands for every entry of a soup.
    name: String,
    path: Path,
}

impl Compared {
    pub(super) fn in_every_entry(soup: &str, path: Path) -> Self {
        Self { name: format!("{soup}/"), path }
    }

    fn contains(&self, other: &Self) -> bool {
        let is_named = self.name == other.name
            || self.name.ends_with('/') && other.name.starts_with(&self.name);
        is_named && is_among(&other.path, std::slice::from_ref(&self.path))
    }
}

impl fmt::Display for Compared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.steps().len() {
            0 => f.write_str(&printable(&self.name)),
            _ => write!(f, "`{}` in {}", self.path, printable(&self.name)),
        }
    }
}

impl Contents {
    /// Refuses a store that fails its check, or has an entry that its struct cannot load.
    pub(super) fn of(store: &Store) -> Result<Self> {
        let mut tx = store.write()?;
        tx.collect()?;
        tx.commit()?;
        if let Some(problem) = store.check()?.problems.first() {
            return Err(cannot_migrate(problem));
        }
        let snapshot = store.read()?;
        let mut contents = Self(BTreeMap::new());
        for soup in snapshot.soups() {
            contents.add_soup(store, &snapshot, soup)?;
        }
        for object in snapshot.loose_objects() {
            let object = object?;
            // A long blob cannot be decoded, and no step changes one.
            let value = object.decode().unwrap_or_default();
            contents.0.insert(object.reference().to_string(), value);
        }
        for (name, value) in snapshot.roots()? {
            contents.0.insert(format!("the root {name:?}"), value.decode()?);
        }
        Ok(contents)
    }

    fn add_soup(&mut self, store: &Store, snapshot: &Snapshot, soup: Soup) -> Result<()> {
        let stored = snapshot.state().catalog().description(soup.number());
        let declarations = store.shared().file().declarations();
        let description = stored.map(|stored| declarations.own_form(soup.number(), stored));
        for entry in snapshot.entries(soup) {
            let entry = entry?;
            let mut value = entry.decode()?;
            if let Some(description) = &description {
                description
                    .load(entry.value())
                    .map_err(|error| error.in_object(entry.reference()))?;
                remove_varying(description.root(), &mut value)?;
            }
            self.0.insert(entry.reference().to_string(), value);
        }
        let indexes = snapshot
            .indexes(soup)?
            .into_iter()
            .map(|index| (index.name(), index.to_string().into()));
        self.0
            .insert(format!("the indexes of {}", soup.name()), OwnedValue::Dict(indexes.collect()));
        self.0.insert(format!("the info of {}", soup.name()), snapshot.info(soup)?.decode()?);
        Ok(())
    }

    pub(super) fn differences(&self, other: &Self, ignored: &[Compared]) -> Vec<Compared> {
        let mut places = Vec::new();
        for name in BTreeSet::from_iter(self.0.keys().chain(other.0.keys())) {
            let paths = match (self.0.get(name), other.0.get(name)) {
                (Some(own), Some(other)) => differing_paths(own, other),
                _ => vec![Path::new()],
            };
            places.extend(paths.into_iter().map(|path| Compared { name: name.clone(), path }));
        }
        places.retain(|place| !ignored.iter().any(|own| own.contains(place)));
        places
    }

    pub(super) fn show(&self, place: &Compared) -> String {
        const MAX_CHARACTERS: usize = 200;
        let stored = self.0.get(&place.name).and_then(|value| Detached::of(value).ok());
        match stored.as_ref().map(|stored| stored.value().get(&place.path)) {
            Some(value) if !value.is_missing() => {
                value.to_string().chars().take(MAX_CHARACTERS).collect()
            }
            _ => "missing".into(),
        }
    }
}
