//! All that is set for a soup, beside its entries.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::records::{Form, SoupState, Version, malformed};
use crate::engine::Objects;
use crate::error::Result;
use crate::heap::{Arena, Detached, write_wire};
use crate::model::{Id, SoupNumber};
use crate::schema::{DefinitionRecord, Description, Index};

#[derive(Clone)]
pub(crate) struct Definition {
    pub(crate) name: String,
    pub(crate) keeps_times: bool,
    pub(crate) indexes: Vec<Index>,
    pub(crate) description: Option<Arc<Description>>,
    pub(crate) is_local: bool,
    /// The first id and the copy id of each branch of its lineage. Only the local form has them.
    pub(crate) branches: Vec<(Id, u32)>,
}

#[derive(Serialize, Deserialize)]
struct StoredDefinition {
    times: bool,
    indexes: Vec<DefinitionRecord>,
    description: Option<Arc<Description>>,
    local: bool,
    branches: Vec<(Id, u32)>,
}

impl Definition {
    /// `None` if there is no such soup.
    pub(crate) fn of(objects: &Objects, soup: SoupNumber) -> Option<Self> {
        let named = objects.catalog().names().find(soup)?;
        let settings = objects.catalog().settings(soup);
        Some(Self {
            name: named.name.text()?.into(),
            keeps_times: settings.keeps_times,
            indexes: settings.indexes.iter().map(|index| index.definition.clone()).collect(),
            description: settings.description.clone(),
            is_local: settings.is_local,
            branches: named
                .lineage
                .branches()
                .into_iter()
                .map(|(id, tag)| (id, tag.copy_id()))
                .collect(),
        })
    }

    pub(crate) fn version(&self) -> Option<Version> {
        self.description.as_deref().map(Version::of)
    }

    pub(crate) fn has_index(&self, index: &Index) -> bool {
        self.indexes.iter().any(|own| own.record() == index.record())
    }

    /// A description counts by its types, since its defaults and its list of builds differ from device to device.
    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        (&self.name, self.keeps_times, self.version())
            == (&other.name, other.keeps_times, other.version())
            && self.indexes.len() == other.indexes.len()
            && self.indexes.iter().all(|index| other.has_index(index))
    }

    pub(super) fn to_state(&self, form: Form, digest: Option<u64>) -> Result<SoupState> {
        let stored = StoredDefinition {
            times: self.keeps_times,
            indexes: self.indexes.iter().map(Index::record).collect(),
            description: self.description.clone(),
            local: self.is_local,
            branches: if form == Form::Local { self.branches.clone() } else { Vec::new() },
        };
        let mut definition = Vec::new();
        write_wire(Detached::of(&stored)?.value(), &mut Ok, &mut definition)?;
        Ok(SoupState { name: self.name.clone(), version: self.version(), definition, digest })
    }

    pub(crate) fn of_state(state: &SoupState) -> Result<Self> {
        let mut arena = Arena::default();
        let root = arena.read_wire(&state.definition, &mut |_| Err(malformed()))?;
        let stored: StoredDefinition = arena.value(root).decode().map_err(|_| malformed())?;
        let description =
            stored.description.map(|own| Arc::unwrap_or_clone(own).completed().map(Arc::new));
        Ok(Self {
            name: state.name.clone(),
            keeps_times: stored.times,
            indexes: stored
                .indexes
                .into_iter()
                .map(Index::of_record)
                .collect::<Option<_>>()
                .ok_or_else(malformed)?,
            description: description.transpose().map_err(|_| malformed())?,
            is_local: stored.local,
            branches: stored.branches,
        })
    }
}

impl Version {
    pub(crate) fn of(description: &Description) -> Self {
        Self { step: description.step(), fingerprint: description.fingerprint() }
    }

    /// Stands for the types of all loose objects, which are those that the descriptions lead to.
    pub(crate) fn of_loose_objects(objects: &Objects) -> u32 {
        let catalog = objects.catalog();
        let described = catalog.descriptions().filter(|(soup, _)| !catalog.is_local(*soup));
        let leading = described.filter(|(_, own)| own.leads_to_loose_types());
        leading.fold(0, |sum, (_, own)| sum.wrapping_add(own.fingerprint()))
    }
}
