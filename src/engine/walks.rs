//! Going through many objects. These walks keep an encrypted store to its budget, so that nothing above them has to.
//!
//! What is decrypted stays for as long as the pages that it was read through. So a walk gives its visitor the objects
//! to read through, and between two visits it may swap those for a copy that has decrypted nothing. A plain store is
//! never swapped.

use std::collections::VecDeque;

use smolsoup_storage::Meter;

use super::entry::Entry;
use super::objects::Objects;
use super::soup::Soup;
use crate::error::Result;
use crate::model::{Id, ObjectId, SoupNumber};
use crate::pages::{Direction, Row};

/// Few enough to stay in the processor's cache from a batch's first use to its last.
const ROWS_PER_BATCH: usize = 512;
/// Objects are looked up this many at a time, so that their waits for memory overlap.
const LOOKUPS_PER_BATCH: usize = 32;

/// The part of a soup that a walk goes through.
#[derive(Clone, Copy)]
pub(crate) struct RowRange {
    pub(crate) soup: SoupNumber,
    pub(crate) from: Id,
    /// The page that has this id is the last, and is walked to its end.
    pub(crate) to: Id,
    pub(crate) direction: Direction,
    /// Whether to pass over the pages that keep no loose object alive.
    pub(crate) only_holding: bool,
}

impl RowRange {
    pub(crate) fn all(soup: SoupNumber) -> Self {
        Self::starting_at(soup, 0, Direction::Forward)
    }

    pub(crate) fn starting_at(soup: SoupNumber, from: Id, direction: Direction) -> Self {
        Self { soup, from, to: direction.opposite().start(), direction, only_holding: false }
    }
}

/// The objects for each step of one walk.
struct BudgetSteps<'g> {
    given: &'g Objects,
    own: Option<Objects>,
    meter: Meter,
}

impl<'g> BudgetSteps<'g> {
    fn new(given: &'g Objects) -> Self {
        Self { given, own: None, meter: Meter::of(given.directory().iter().next()) }
    }

    /// Starts a step, which should end once it has got somewhere and the meter is due.
    #[inline]
    fn next(&mut self) -> (&Objects, &Meter) {
        // The given pages outlive the walk, so a step of each walk in them would add up.
        if self.meter.is_due() || (self.own.is_none() && self.meter.is_under_pressure()) {
            self.own = Some(self.own.as_ref().unwrap_or(self.given).renewed(&self.meter));
            self.meter.restart();
        }
        (self.own.as_ref().unwrap_or(self.given), &self.meter)
    }

    /// How many reads may be made at once. Several could decrypt more than a step may, unless all of the store fits.
    fn at_once(&self, wanted: usize) -> usize {
        if self.meter.allows_all_of(self.given.directory()) { wanted } else { 1 }
    }
}

impl Objects {
    /// Calls `step` until it says `true`.
    #[inline]
    pub(crate) fn repeat_until(&self, mut step: impl FnMut(&Self) -> Result<bool>) -> Result<()> {
        let mut steps = BudgetSteps::new(self);
        while !step(steps.next().0)? {}
        Ok(())
    }

    /// How many of `wanted` objects one of those steps may read.
    #[inline]
    pub(crate) fn reads_at_once(&self, wanted: usize) -> usize {
        BudgetSteps::new(self).at_once(wanted)
    }

    /// Calls `visit` for each item.
    pub(crate) fn for_each<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        mut visit: impl FnMut(&Self, T) -> Result<()>,
    ) -> Result<()> {
        Self::for_each_in([self], items, |[objects], item| visit(objects, item))
    }

    /// The same for work that compares states.
    pub(crate) fn for_each_in<T, const N: usize>(
        states: [&Self; N],
        items: impl IntoIterator<Item = T>,
        visit: impl FnMut([&Self; N], T) -> Result<()>,
    ) -> Result<()> {
        Self::map_in(states, items, visit).collect()
    }

    /// What `make` makes of each item, which borrows nothing of the states.
    pub(crate) fn map_in<T, U, const N: usize>(
        states: [&Self; N],
        items: impl IntoIterator<Item = T>,
        mut make: impl FnMut([&Self; N], T) -> U,
    ) -> impl Iterator<Item = U> {
        let mut steps = states.map(BudgetSteps::new);
        items.into_iter().map(move |item| make(steps.each_mut().map(|own| own.next().0), item))
    }

    /// Shows `visit` the row of each object that `next` gives, until it says `true`. Says whether it did.
    #[inline]
    pub(crate) fn any_found<T>(
        &self,
        mut next: impl FnMut() -> Result<Option<(ObjectId, T)>>,
        mut visit: impl FnMut(&Self, Option<Row<'_>>, T) -> Result<bool>,
    ) -> Result<bool> {
        let mut steps = BudgetSteps::new(self);
        let most = steps.at_once(LOOKUPS_PER_BATCH);
        let mut wanted = Vec::new();
        // The first few are often all that is wanted.
        for len in std::iter::successors(Some(1), |len| Some(most.min(2 * len))) {
            while wanted.len() < len
                && let Some(item) = next()?
            {
                wanted.push(item);
            }
            let is_last = wanted.len() < len;
            let (objects, _) = steps.next();
            let mut rows = [None; LOOKUPS_PER_BATCH];
            objects.prefetch_slots(wanted.iter().map(|(object, _)| *object));
            // An error is left for the visit that meets it, which may never come.
            for (row, (object, _)) in rows.iter_mut().zip(&wanted) {
                *row = objects.row(*object).ok();
            }
            for (row, (object, item)) in rows.iter().zip(wanted.drain(..)) {
                if visit(objects, row.map_or_else(|| objects.row(object), Ok)?, item)? {
                    return Ok(true);
                }
            }
            if is_last {
                break;
            }
        }
        Ok(false)
    }

    /// Shows `visit` the rows of a range, some at a time, until it says `true`. Says whether it did.
    fn any_batch(
        &self,
        mut range: RowRange,
        mut visit: impl for<'v> FnMut(&'v Self, &mut Vec<Row<'v>>) -> Result<bool>,
    ) -> Result<bool> {
        let mut steps = BudgetSteps::new(self);
        let most = steps.at_once(ROWS_PER_BATCH);
        let mut len = 1;
        loop {
            let (objects, meter) = steps.next();
            let mut rows = objects.rows(range);
            let mut batch = Vec::new();
            loop {
                batch.clear();
                rows.fill(&mut batch, len)?;
                len = most.min(4 * len);
                let Some(last) = batch.last().map(|row| row.id) else { return Ok(false) };
                if visit(objects, &mut batch)? {
                    return Ok(true);
                } else if meter.is_due() {
                    let Some(next) = range.direction.step(last) else { return Ok(false) };
                    range.from = next;
                    break;
                }
            }
        }
    }

    /// The same, one row at a time.
    #[inline]
    pub(crate) fn any_row(
        &self,
        range: RowRange,
        mut visit: impl FnMut(&Self, Row<'_>) -> Result<bool>,
    ) -> Result<bool> {
        self.any_batch(range, |objects, rows| {
            for (position, &row) in rows.iter().enumerate() {
                Row::prefetch_ahead(rows, position);
                if visit(objects, row)? {
                    return Ok(true);
                }
            }
            Ok(false)
        })
    }

    /// Shows `visit` every entry of a soup.
    pub(crate) fn for_each_entry(
        &self,
        soup: Soup,
        mut visit: impl FnMut(Entry<'_>) -> Result<()>,
    ) -> Result<()> {
        let soup = self.current(soup)?;
        self.any_row(RowRange::all(soup.number()), |objects, row| {
            visit(objects.entry_of(soup, row)).map(|()| false)
        })?;
        Ok(())
    }

    /// Splits a soup into whole pages for up to `threads` walks at once, and gives the id at which each starts.
    pub(crate) fn starts_of_parts(&self, soup: SoupNumber, threads: usize) -> Vec<Id> {
        self.page_set().soup(soup).starts_of_parts(self.reads_at_once(threads))
    }

    pub(crate) fn prefetch_slots(&self, objects: impl Iterator<Item = ObjectId>) {
        for (soup, id) in objects {
            self.page_set().soup(soup).prefetch_slot(id);
        }
    }
}

/// Gives what `find` makes of each item, which it may borrow. For a batch of them, it first asks memory for their
/// slots, and then finds them all.
pub(crate) fn overlapped<I: Copy, T>(
    objects: &Objects,
    items: impl IntoIterator<Item = I>,
    object_of: impl Fn(I) -> ObjectId,
    find: impl Fn(I) -> T,
) -> impl Iterator<Item = T> {
    let mut items = items.into_iter().fuse();
    let mut batch = Vec::new();
    let mut found = VecDeque::new();
    std::iter::from_fn(move || {
        if found.is_empty() {
            batch.extend(items.by_ref().take(LOOKUPS_PER_BATCH));
            objects.prefetch_slots(batch.iter().map(|&item| object_of(item)));
            found.extend(batch.drain(..).map(&find));
        }
        found.pop_front()
    })
}
