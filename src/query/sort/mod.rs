//! Sorting records within a budget of memory.
//!
//! Records are gathered until they fill the budget. Then they are sorted, and go to a scratch file as one run. At the end
//! the runs are merged. If only the first few are wanted, the others are dropped as they come, and nothing spills.

mod records;
mod spill;

use std::ops::Range;

use parking_lot::Mutex;

pub(super) use self::records::Record;
use self::records::{Records, Slot};
use self::spill::Spill;
use super::position::Spot;
use crate::error::Result;
use crate::model::Id;

/// With a limit, at least this many records are gathered before those past it are dropped.
const MIN_GATHERED: usize = 128;

/// Gathers records, and keeps the first so many.
pub(super) struct Sorter {
    gathered: Records,
    most: usize,
    budget_bytes: usize,
    /// The last record that was kept when others were dropped. None after it can be wanted.
    last_kept: Option<Slot>,
    spill: Option<Spill>,
}

impl Sorter {
    pub(super) fn new(most: usize, is_reversed: bool, budget_bytes: usize) -> Self {
        let gathered = Records::new(is_reversed);
        Self { gathered, most, budget_bytes, last_kept: None, spill: None }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.gathered.slots.is_empty() && self.spill.is_none()
    }

    /// The id of a record after which none can be wanted, once there is one.
    pub(super) fn last_wanted(&self) -> Option<Id> {
        self.last_kept.map(|slot| self.gathered.record(&slot).id)
    }

    /// `write_key` adds the record's key to some bytes, and says whether it has one.
    #[inline]
    pub(super) fn add(
        &mut self,
        id: Id,
        write_key: impl FnOnce(&mut Vec<u8>) -> Result<bool>,
    ) -> Result<()> {
        self.add_with_payload(id, write_key, |_| ())
    }

    /// The payload is not written if the record cannot be wanted.
    #[inline]
    pub(super) fn add_with_payload(
        &mut self,
        id: Id,
        write_key: impl FnOnce(&mut Vec<u8>) -> Result<bool>,
        write_payload: impl FnOnce(&mut Vec<u8>),
    ) -> Result<()> {
        let all = &mut self.gathered;
        let start = all.bytes.len();
        if !write_key(&mut all.bytes)? {
            return Ok(());
        }
        let slot = all.slot_from(start, id)?;
        if self.last_kept.is_some_and(|last| all.compare(&slot, all, &last).is_gt()) {
            all.bytes.truncate(start);
            return Ok(());
        }
        write_payload(&mut all.bytes);
        all.push_slot(slot)?;
        if all.slots.len() > self.most.saturating_mul(2).max(MIN_GATHERED) {
            all.select(self.most)?;
            self.last_kept = all.slots.last().copied();
        } else if all.size() > self.budget_bytes {
            self.spill_gathered()?;
        }
        Ok(())
    }

    #[cold]
    fn spill_gathered(&mut self) -> Result<&mut Spill> {
        let gathered = &mut self.gathered;
        let spill = match &mut self.spill {
            Some(spill) => spill,
            none => none.insert(Spill::new(gathered.is_reversed)?),
        };
        gathered.sort(self.most);
        gathered.slots.iter().try_for_each(|slot| spill.push(gathered.record(slot)))?;
        spill.end_run()?;
        gathered.slots.clear();
        gathered.bytes.clear();
        self.last_kept = None;
        Ok(spill)
    }

    /// Shows `visit` each record that is wanted, in order.
    pub(super) fn for_each(
        mut self,
        mut visit: impl FnMut(Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let most = self.most;
        if self.spill.is_some() {
            return self.spill_gathered()?.merge(most, visit);
        }
        self.gathered.sort(most);
        self.gathered.slots.iter().try_for_each(|slot| visit(self.gathered.record(slot)))
    }

    pub(super) fn finish(mut self) -> Result<Sorted> {
        let is_reversed = self.gathered.is_reversed;
        if self.spill.is_none() {
            self.gathered.sort(self.most);
            let len = self.gathered.slots.len();
            return Ok(Sorted { len, at_hand: Mutex::new((0, self.gathered)), spill: None });
        }
        let mut merged = Spill::new(is_reversed)?;
        self.for_each(|record| merged.push(record))?;
        merged.end_run()?;
        let at_hand = Mutex::new((0, Records::new(is_reversed)));
        Ok(Sorted { len: merged.runs[0].len, at_hand, spill: Some(merged) })
    }
}

/// Records in order, which are read by their positions.
pub(super) struct Sorted {
    len: usize,
    /// Those that are in memory, after the position of the first.
    at_hand: Mutex<(usize, Records)>,
    /// It has one run with all the records, if they did not fit in memory.
    spill: Option<Spill>,
}

impl Sorted {
    pub(super) fn for_each_in(
        &self,
        positions: Range<usize>,
        mut visit: impl FnMut(Record<'_>),
    ) -> Result<()> {
        let (first, records) = &mut *self.at_hand.lock();
        for position in positions {
            if let Some(spill) = &self.spill
                && !(*first..*first + records.slots.len()).contains(&position)
            {
                let blocks = &spill.runs[0].blocks;
                let (start, block) = blocks[blocks.partition_point(|own| own.0 <= position) - 1];
                *records = spill.read(block)?;
                *first = start;
            }
            visit(records.record(&records.slots[position - *first]));
        }
        Ok(())
    }

    pub(super) fn spot(&self, position: usize) -> Result<Spot> {
        let mut spot = None;
        self.for_each_in(position..position + 1, |record| spot = Some(record.spot()))?;
        Ok(spot.expect("it has had one record"))
    }

    pub(super) fn spot_of(&self, id: Id) -> Result<Option<Spot>> {
        let mut spot = None;
        self.for_each_in(0..self.len, |record| {
            if record.id == id {
                spot = Some(record.spot());
            }
        })?;
        Ok(spot)
    }

    /// The positions that a walk from `from` on comes to, along the order or against it.
    pub(super) fn positions(&self, from: Option<&Spot>, is_along: bool) -> Result<Range<usize>> {
        let Some(from) = from else { return Ok(0..self.len) };
        let is_reversed = self.at_hand.lock().1.is_reversed;
        let mut unknown = 0..self.len;
        while !unknown.is_empty() {
            let middle = unknown.start.midpoint(unknown.end);
            let order = self.spot(middle)?.compare(from, is_reversed);
            if order.is_lt() || (order.is_eq() && !is_along) {
                unknown.start = middle + 1;
            } else {
                unknown.end = middle;
            }
        }
        Ok(if is_along { unknown.start..self.len } else { 0..unknown.start })
    }
}

impl Record<'_> {
    fn spot(self) -> Spot {
        Spot { key: self.key.to_vec(), id: self.id }
    }
}
