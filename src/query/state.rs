//! The store as one snapshot or transaction has it.

use std::ops::Deref;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use super::plan::Links;
use crate::engine::Objects;
use crate::error::Result;
use crate::index::{Indexes, KeyRange, Scan};
use crate::model::SoupNumber;
use crate::pages::{Direction, IndexNumber};
use crate::schema::StoredIndex;

pub(crate) struct State {
    objects: Objects,
    indexes: Indexes,
    /// For a transaction, the state that it started from.
    base: Option<Box<Self>>,
    stamp: StateId,
    /// For a snapshot, what the planner has learned of each index of references. That takes several searches.
    links: Mutex<HashMap<IndexNumber, Option<Arc<Links>>>>,
}

/// Tells one state from all others.
#[derive(Clone)]
pub(super) struct StateId {
    identity: Arc<()>,
    pub(super) is_writing: bool,
}

impl PartialEq for StateId {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.identity, &other.identity)
    }
}

impl State {
    pub(crate) fn of(objects: Objects) -> Self {
        let stamp = StateId { identity: Arc::default(), is_writing: false };
        Self { objects, indexes: Indexes::default(), base: None, stamp, links: Mutex::default() }
    }

    /// A copy for a transaction to change.
    pub(crate) fn fork(&self) -> Self {
        let mut fork = Self::of(self.objects.clone());
        let base = Self::of(self.objects.clone());
        fork.base = Some(Box::new(base));
        fork.stamp.is_writing = true;
        fork
    }

    #[inline]
    pub(crate) fn indexes(&self) -> &Indexes {
        &self.indexes
    }

    #[inline]
    pub(crate) fn parts_mut(&mut self) -> (&mut Objects, &mut Indexes) {
        (&mut self.objects, &mut self.indexes)
    }

    /// Lets go of the pages that only the base has, so that a commit can use their space.
    pub(crate) fn release_base(&mut self) {
        self.base = None;
    }

    pub(super) fn stamp(&self) -> &StateId {
        &self.stamp
    }

    /// That of a snapshot is itself.
    pub(crate) fn base(&self) -> &Self {
        self.base.as_deref().unwrap_or(self)
    }

    /// Whether the entries and indexes of a soup, or with `None` of all, are as when this transaction started.
    pub(super) fn is_as_in_base(&self, soup: Option<SoupNumber>) -> bool {
        self.shares_entries_with(self.base(), soup)
    }

    /// The indexes of a soup that the planner may use.
    pub(super) fn usable_indexes(&self, soup: SoupNumber) -> impl Iterator<Item = &StoredIndex> {
        self.catalog().indexes(soup).iter().filter(|index| !index.is_stale)
    }

    /// Whether a path of the index meets a reference in some entry, so that its keys do not tell all.
    #[inline]
    pub(super) fn meets_references(&self, index: &StoredIndex) -> Result<bool> {
        self.indexes.meets_references(self, index)
    }

    pub(super) fn links_in(
        &self,
        index: &StoredIndex,
        find: impl FnOnce() -> Result<Option<Arc<Links>>>,
    ) -> Result<Option<Arc<Links>>> {
        if let Some(known) = self.links.lock().get(&index.number) {
            return Ok(known.clone());
        }
        let links = find()?;
        if !self.stamp.is_writing {
            self.links.lock().insert(index.number, links.clone());
        }
        Ok(links)
    }

    pub(super) fn has_key_in(&self, index: &StoredIndex, range: &KeyRange) -> Result<bool> {
        Ok(self.scan(index, range, Direction::Forward)?.next_key()?.is_some())
    }

    /// How many keys an index has in a range.
    pub(super) fn count_keys(&self, index: &StoredIndex, range: &KeyRange) -> Result<u64> {
        self.scan(index, range, Direction::Forward)?.count()
    }

    pub(super) fn scan(
        &self,
        index: &StoredIndex,
        range: &KeyRange,
        direction: Direction,
    ) -> Result<Scan<'_>> {
        self.indexes.scan(&self.objects, index, range, direction)
    }
}

impl Deref for State {
    type Target = Objects;

    #[inline]
    fn deref(&self) -> &Objects {
        &self.objects
    }
}
