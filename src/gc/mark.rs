//! Finding the loose objects that are reachable, at once or a slice at a time.
//!
//! The mark starts from the pages that hold a strong reference to a loose object, and skips the
//! rest. It keeps its own stack, so a chain can be of any length.

use foldhash::HashSet;

use super::allowance::Allowance;
use super::saved::Saved;
use crate::engine::{Objects, RowRange, Stage};
use crate::error::Result;
use crate::heap::LongBlob;
use crate::model::{Id, IdSet, ObjectId, SoupNumber};
use crate::pages::{Direction, Row};

const BATCH_LEN: usize = 1024;

// What each piece of work is charged.
const OBJECT_BYTES: u64 = 32;
const LINK_BYTES: u64 = 8;
const PASSING_BYTES: u64 = 4;

pub(crate) struct MarkSet {
    /// Ids from here on count as marked.
    end: Id,
    stage: Stage,
    /// The marks that are in no block.
    marked: IdSet,
    /// Marked, with links that are yet to be followed.
    pending: Vec<Id>,
    /// What earlier slices have left in the store. `None` for a mark that is done at once.
    saved: Option<Saved>,
    count: u64,
    blob_keys: HashSet<u64>,
}

impl MarkSet {
    pub(crate) const START: Stage = Stage::Marking((SoupNumber(1), 0));

    pub(crate) fn of(objects: &Objects) -> Result<Self> {
        let mut marks = Self::unstarted();
        marks.advance(objects, &mut Allowance::whole()).map(|_| marks)
    }

    pub(crate) fn unstarted() -> Self {
        Self::new(Id::MAX, Self::START, IdSet::default(), None)
    }

    pub(super) fn new(end: Id, stage: Stage, marked: IdSet, saved: Option<Saved>) -> Self {
        Self {
            end,
            stage,
            marked,
            pending: Vec::new(),
            saved,
            count: 0,
            blob_keys: HashSet::default(),
        }
    }

    /// The end, the stage, the marks that are in no block, the pending ids, and what it started from.
    pub(super) fn into_parts(self) -> (Id, Stage, IdSet, Vec<Id>, Option<Saved>) {
        (self.end, self.stage, self.marked, self.pending, self.saved)
    }

    /// Marks on, and says whether all that is reachable is marked now.
    pub(crate) fn advance(&mut self, objects: &Objects, allowance: &mut Allowance) -> Result<bool> {
        let mut is_stuck = false;
        if !allowance.is_spent() {
            objects.repeat_until(|objects| {
                is_stuck = !self.take_step(objects, allowance)?;
                Ok(is_stuck || allowance.is_spent())
            })?;
        }
        Ok(is_stuck && matches!(self.stage, Stage::Sweeping(_)))
    }

    /// Says whether there was anything to do.
    #[inline]
    fn take_step(&mut self, objects: &Objects, allowance: &mut Allowance) -> Result<bool> {
        if let Some(id) = self.pending.pop() {
            if let Some(row) = objects.row((SoupNumber::LOOSE, id))? {
                self.count += 1;
                self.blob_keys.extend(LongBlob::of(row.nameless_value()).map(|blob| blob.key));
                self.visit(objects, row, allowance)?;
            }
            return Ok(true);
        }
        match self.saved.as_mut().map_or(Ok(None), |saved| saved.pop(objects))? {
            Some((true, marked)) => self.pending = marked,
            Some((false, ids)) => ids.into_iter().try_for_each(|id| self.reach(objects, id))?,
            None => return self.read_next_holders(objects, allowance),
        }
        Ok(true)
    }

    fn read_next_holders(&mut self, objects: &Objects, allowance: &mut Allowance) -> Result<bool> {
        let Stage::Marking(next) = self.stage else { return Ok(false) };
        let Some((soup, from)) = first_from(objects, next)? else {
            let can_finish = self.saved.as_mut().is_none_or(Saved::try_to_finish);
            if can_finish {
                self.stage = Stage::Sweeping(0);
            }
            return Ok(can_finish);
        };
        let holders = RowRange {
            only_holding: true,
            ..RowRange::starting_at(soup, from, Direction::Forward)
        };
        let has_more = objects.any_row(holders, |objects, holder| {
            self.visit(objects, holder, allowance)?;
            self.stage = Stage::Marking((soup, holder.id.saturating_add(1)));
            Ok(self.pending.len() >= BATCH_LEN || allowance.is_spent())
        })?;
        if !has_more {
            self.stage = Stage::Marking((SoupNumber(soup.0.saturating_add(1)), 0));
        }
        Ok(true)
    }

    fn visit(&mut self, objects: &Objects, row: Row<'_>, allowance: &mut Allowance) -> Result<()> {
        let mut links = 0;
        let mut result = Ok(());
        row.for_each_link(|link| {
            links += 1;
            if link.is_holding()
                && let Err(error) = self.reach(objects, link.id)
            {
                result = Err(error);
            }
        })?;
        allowance.spend_on(row, OBJECT_BYTES + links * LINK_BYTES);
        result
    }

    #[inline]
    fn reach(&mut self, objects: &Objects, id: Id) -> Result<()> {
        if !self.was_marked_earlier(objects, id)? && self.marked.insert(id) {
            self.pending.push(id);
            for saved in self.saved.iter_mut() {
                saved.note_mark(id);
            }
        }
        Ok(())
    }

    #[inline]
    fn was_marked_earlier(&self, objects: &Objects, id: Id) -> Result<bool> {
        Ok(id >= self.end || (self.saved.is_some() && objects.has_mark(id)?))
    }

    /// The next few loose objects that are not reachable, and whether they are the last. The mark must be complete.
    pub(crate) fn next_unmarked(
        &mut self,
        objects: &Objects,
        allowance: &mut Allowance,
    ) -> Result<(Vec<Id>, bool)> {
        // Removing them comes after the last look at the clock.
        let most = if allowance.is_whole() { 4096 } else { 256 };
        let Stage::Sweeping(mut next) = self.stage else { unreachable!("the mark is complete") };
        let mut ids = Vec::new();
        let has_more = objects.any_row(
            RowRange::starting_at(SoupNumber::LOOSE, next, Direction::Forward),
            |objects, row| {
                let is_garbage =
                    !self.marked.contains(row.id) && !self.was_marked_earlier(objects, row.id)?;
                allowance.spend_on(row, if is_garbage { OBJECT_BYTES } else { PASSING_BYTES });
                if is_garbage {
                    ids.push(row.id);
                }
                next = row.id.saturating_add(1);
                Ok(next >= self.end || ids.len() == most || allowance.is_spent())
            },
        )?;
        self.stage = Stage::Sweeping(next);
        Ok((ids, !has_more || next >= self.end))
    }

    // These three are for a mark that was done at once.

    pub(crate) fn has(&self, id: Id) -> bool {
        self.marked.contains(id)
    }

    pub(crate) fn has_blob(&self, key: u64) -> bool {
        self.blob_keys.contains(&key)
    }

    /// How many loose objects are reachable.
    pub(crate) fn count(&self) -> u64 {
        self.count
    }
}

/// Where the first holder from `next` on can be.
fn first_from(objects: &Objects, (soup, id): ObjectId) -> Result<Option<ObjectId>> {
    let first = objects.read_pages(|pages| Ok(pages.holding_soup_from(soup)))?;
    Ok(first.map(|first| (first, if first == soup { id } else { 0 })))
}
