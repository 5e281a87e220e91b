//! The ids that one transaction gives out. They never go back, not even on a rollback.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::catalog::Catalog;
use super::file::StoreFile;
use super::objects::Objects;
use crate::error::Result;
use crate::model::{Id, NameId, SoupNumber};

/// If it is dropped with no commit, the file's [aborted ids](super::aborted_ids) learn of them.
pub(super) struct Ids {
    file: Arc<StoreFile>,
    /// For each soup that has been asked about.
    next: BTreeMap<SoupNumber, Id>,
    /// What `next` had for those soups at first.
    first: BTreeMap<SoupNumber, Id>,
    is_submitted: bool,
    /// The soup that was last made under each name.
    made: BTreeMap<NameId, Made>,
}

#[derive(Clone, Copy)]
struct Made {
    soup: SoupNumber,
    has_given_up_name: bool,
}

impl Ids {
    pub(super) fn new(file: Arc<StoreFile>) -> Self {
        Self {
            file,
            next: BTreeMap::new(),
            first: BTreeMap::new(),
            is_submitted: false,
            made: BTreeMap::new(),
        }
    }

    /// The id that `soup` gives out next.
    #[inline]
    pub(super) fn next(&mut self, objects: &Objects, soup: SoupNumber) -> Result<Id> {
        if let Some(&id) = self.next.get(&soup) {
            return Ok(id);
        }
        let unused = self.file.first_unused_id(soup, objects.stored_next_id(soup)?)?;
        self.first.insert(soup, unused);
        self.next.insert(soup, unused);
        Ok(unused)
    }

    #[inline]
    pub(super) fn set_next(&mut self, soup: SoupNumber, next: Id) {
        self.next.insert(soup, next);
    }

    pub(super) fn all_next(&self) -> &BTreeMap<SoupNumber, Id> {
        &self.next
    }

    /// A new soup goes on from the ids of one with its name whose making was undone.
    pub(super) fn note_made(&mut self, name: NameId, soup: SoupNumber) {
        let earlier = self.made.insert(name, Made { soup, has_given_up_name: false });
        let next = match earlier {
            Some(Made { has_given_up_name: true, .. }) => None,
            Some(undone) => self.next.get(&undone.soup).copied(),
            None => self.file.aborted_ids().lock().by_name.get(&name).copied(),
        };
        self.next.extend(next.map(|next| (soup, next)));
    }

    pub(super) fn note_name_given_up(&mut self, name: NameId) {
        self.made.entry(name).and_modify(|made| made.has_given_up_name = true);
    }

    /// Goes back to earlier next ids. Nothing holds those that were given out since, so they may be given out again.
    pub(super) fn take_back(&mut self, earlier: BTreeMap<SoupNumber, Id>) {
        self.next = earlier;
    }

    /// Tells the page manager which ids are used. It comes while the transaction still has the write lock.
    pub(super) fn submit(&mut self) {
        if std::mem::replace(&mut self.is_submitted, true) {
            return;
        }
        for (&soup, &next) in &self.next {
            if self.first.get(&soup) != Some(&next) {
                self.file.note_ids_given_out(soup, next);
            }
        }
    }

    /// From now on the file knows the ids of every soup that it has.
    pub(super) fn note_commit(&mut self, catalog: &Catalog) {
        let mut aborted = self.file.aborted_ids().lock();
        for (name, made) in std::mem::take(&mut self.made) {
            let is_undone = !made.has_given_up_name && !catalog.has(made.soup);
            match self.next.get(&made.soup).filter(|_| is_undone) {
                Some(&next) => aborted.by_name.insert(name, next),
                None => aborted.by_name.remove(&name),
            };
        }
        self.next.clear();
    }
}

impl Drop for Ids {
    fn drop(&mut self) {
        if self.next.is_empty() {
            return;
        }
        self.submit();
        let aborted = &mut *self.file.aborted_ids().lock();
        let raise = |floor: &mut Id, next: Id| *floor = next.max(*floor);
        for (&soup, &next) in &self.next {
            raise(aborted.by_soup.entry(soup).or_default(), next);
        }
        for (&name, made) in &self.made {
            raise(
                aborted.by_name.entry(name).or_default(),
                self.next.get(&made.soup).map_or(1, |id| *id),
            );
        }
    }
}
