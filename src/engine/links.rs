//! Checks the references that a transaction stores.
//!
//! A strong reference to a loose object needs that object now. Any other needs only an id that has
//! been given out by the commit, so that it can never come to mean a later object.

use std::cell::RefCell;
use std::collections::BTreeSet;

use smolsoup_storage::SharedMap;

use super::catalog::Catalog;
use super::objects::Objects;
use crate::error::{Error, Result};
use crate::heap::{Link, Linker};
use crate::model::{Address, Id, IdSet, ObjectId, SoupNumber, Strength};

#[derive(Default)]
pub(super) struct Links {
    /// Those of the write that is under way.
    written: Vec<Link>,
    /// Whether the last write that was checked had any.
    has_written: bool,
    /// The loose objects that it holds, and that the collection under way has not marked.
    unmarked: Vec<Id>,
    /// Objects that are being swept, and were found to lack nothing that they reach.
    whole: IdSet,
    /// For each soup, the highest id that was referred to before it was given out.
    early: SharedMap<SoupNumber, Id>,
    /// While loose objects may be held before they are written, those that are yet to come.
    awaited: Option<IdSet>,
    /// The soups that a loose object has been given a link into. It never shrinks.
    linked_from_loose: BTreeSet<SoupNumber>,
}

pub(super) struct LinksMark {
    early: SharedMap<SoupNumber, Id>,
    is_awaiting: bool,
}

/// Notes the links that one write stores.
pub(crate) struct LinkRecorder<'t> {
    catalog: &'t Catalog,
    written: RefCell<&'t mut Vec<Link>>,
}

impl LinkRecorder<'_> {
    #[inline]
    pub(super) fn note(&self, link: Link) {
        let mut written = self.written.borrow_mut();
        match written.last_mut() {
            Some(last) if last.soup == link.soup && link.soup != SoupNumber::LOOSE => {
                last.id = last.id.max(link.id)
            }
            _ => written.push(link),
        }
    }
}

impl Linker for LinkRecorder<'_> {
    #[inline]
    fn soup_of(&self, address: Address, strength: Strength) -> Result<SoupNumber> {
        let soup = Linker::soup_of(self.catalog, address, strength)?;
        self.note(Link { soup, id: address.id, strength });
        Ok(soup)
    }
}

impl Links {
    #[inline]
    pub(super) fn recorder<'t>(&'t mut self, catalog: &'t Catalog) -> LinkRecorder<'t> {
        self.written.clear();
        LinkRecorder { catalog, written: RefCell::new(&mut self.written) }
    }

    #[inline]
    pub(super) fn has_written(&self) -> bool {
        self.has_written
    }

    /// Checks what was recorded for `holder`. `next_id` gives the id that a soup gives out next.
    #[inline]
    pub(super) fn check_written(
        &mut self,
        objects: &Objects,
        holder: ObjectId,
        next_id: impl FnMut(SoupNumber) -> Result<Id>,
    ) -> Result<()> {
        self.unmarked.clear();
        self.has_written = !self.written.is_empty();
        if !self.has_written && self.awaited.is_none() {
            return Ok(());
        }
        self.check_each(objects, holder, next_id)
    }

    fn check_each(
        &mut self,
        objects: &Objects,
        holder: ObjectId,
        mut next_id: impl FnMut(SoupNumber) -> Result<Id>,
    ) -> Result<()> {
        for link in self.written.iter().filter(|link| link.is_holding()) {
            if objects.row((link.soup, link.id))?.is_none() {
                await_or_refuse(&mut self.awaited, objects, link.id, link.id)?;
            }
            if objects.is_unmarked(link.id) {
                self.unmarked.push(link.id);
            }
        }
        if !self.unmarked.is_empty() && objects.is_sweeping() {
            self.check_revived(objects).inspect_err(|_| self.whole = IdSet::default())?;
        }
        for link in self.written.iter().filter(|link| !link.is_holding()) {
            let (counter, id) = objects.catalog().id_behind((link.soup, link.id));
            if self.early.get(link.soup) < Some(&link.id) && id >= next_id(counter)? {
                match self.early.get_mut(link.soup) {
                    Some(highest) => *highest = link.id,
                    None => self.early.set(link.soup, Some(link.id)),
                }
            }
            if holder.0 == SoupNumber::LOOSE {
                self.linked_from_loose.insert(link.soup);
            }
        }
        if let (SoupNumber::LOOSE, Some(awaited)) = (holder.0, &mut self.awaited) {
            awaited.remove(holder.1);
        }
        Ok(())
    }

    /// Garbage goes over several commits, so an object can outlast what it holds. It then counts as gone.
    fn check_revived(&mut self, objects: &Objects) -> Result<()> {
        for &revived in &self.unmarked {
            let mut left = vec![revived];
            while let Some(id) = left.pop() {
                if objects.is_being_swept(id) && self.whole.insert(id) {
                    match objects.row((SoupNumber::LOOSE, id))? {
                        Some(row) => row.for_each_link(|link| {
                            if link.is_holding() {
                                left.push(link.id);
                            }
                        })?,
                        None => await_or_refuse(&mut self.awaited, objects, id, revived)?,
                    }
                }
            }
        }
        Ok(())
    }

    pub(super) fn unmarked(&self) -> &[Id] {
        &self.unmarked
    }

    /// For when objects have gone back to what they were, or have been removed.
    pub(super) fn forget_whole(&mut self) {
        self.whole = IdSet::default();
    }

    /// Refuses a link to an id that has still not been given out.
    pub(super) fn check_early(
        &self,
        objects: &Objects,
        mut next_id: impl FnMut(SoupNumber) -> Result<Id>,
    ) -> Result<()> {
        for (soup, &highest) in self.early.iter() {
            let (counter, id) = objects.catalog().id_behind((soup, highest));
            if id >= next_id(counter)? {
                let text = objects.reference::<()>(soup, highest).to_string();
                return Err(Error::BadReference { text, cause: "no object has ever had this id" });
            }
        }
        Ok(())
    }

    pub(super) fn start_awaiting(&mut self) {
        self.awaited = Some(IdSet::default());
    }

    /// Gives a loose object that is held and has not come, if there is one.
    pub(super) fn stop_awaiting(&mut self) -> Option<Id> {
        self.awaited.take()?.iter().min()
    }

    /// The loose objects that are awaited, for the caller to write.
    pub(super) fn take_awaited(&mut self) -> Vec<Id> {
        let mut ids =
            Vec::from_iter(self.awaited.as_mut().map(std::mem::take).iter().flat_map(IdSet::iter));
        ids.sort_unstable();
        ids
    }

    pub(super) fn linked_from_loose(&self) -> &BTreeSet<SoupNumber> {
        &self.linked_from_loose
    }

    pub(super) fn mark(&self) -> LinksMark {
        LinksMark { early: self.early.clone(), is_awaiting: self.awaited.is_some() }
    }

    pub(super) fn rewind(&mut self, mark: LinksMark) {
        self.early = mark.early;
        self.forget_whole();
        self.awaited.take_if(|_| !mark.is_awaiting);
    }
}

/// For a loose object that is missing, and that `held` is or reaches.
fn await_or_refuse(
    awaited: &mut Option<IdSet>,
    objects: &Objects,
    missing: Id,
    held: Id,
) -> Result<()> {
    let refusal = || Error::NoSuchObject(objects.reference(SoupNumber::LOOSE, held));
    awaited.as_mut().map(|awaited| _ = awaited.insert(missing)).ok_or_else(refusal)
}
