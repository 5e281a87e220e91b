//! Records in memory. Their bytes lie end to end, so that a record costs no allocation.

use std::cmp::Ordering;

use crate::error::Result;
use crate::index::key::MISSING;
use crate::model::Id;
use crate::query::compile::bad_query;

/// What is sorted: by its key, and then by its id.
#[derive(Clone, Copy)]
pub(in crate::query) struct Record<'r> {
    pub(in crate::query) key: &'r [u8],
    pub(in crate::query) id: Id,
    /// It only goes along.
    pub(in crate::query) payload: &'r [u8],
}

#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// Made of the key's first bytes. Where two of these differ, their records compare in the same way.
    head: u64,
    id: Id,
    /// Where the key starts, where it ends and the payload starts, and where that ends.
    bounds: [u32; 3],
}

pub(super) struct Records {
    pub(super) bytes: Vec<u8>,
    pub(super) slots: Vec<Slot>,
    pub(super) is_reversed: bool,
}

impl Records {
    pub(super) fn new(is_reversed: bool) -> Self {
        Self { bytes: Vec::new(), slots: Vec::new(), is_reversed }
    }

    pub(super) fn size(&self) -> usize {
        self.bytes.len() + size_of_val(&self.slots[..])
    }

    /// For a record whose key is the bytes from `start` on.
    #[inline]
    pub(super) fn slot_from(&self, start: usize, id: Id) -> Result<Slot> {
        let end = self.end()?;
        let head = head_of(&self.bytes[start..], self.is_reversed);
        Ok(Slot { head, id, bounds: [start as u32, end, end] })
    }

    /// Adds that record, with the bytes that have come since as its payload.
    #[inline]
    pub(super) fn push_slot(&mut self, mut slot: Slot) -> Result<()> {
        slot.bounds[2] = self.end()?;
        self.slots.push(slot);
        Ok(())
    }

    #[inline]
    fn end(&self) -> Result<u32> {
        self.bytes.len().try_into().map_err(|_| bad_query("a value is too large to be sorted"))
    }

    pub(super) fn push(&mut self, record: Record<'_>) -> Result<()> {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(record.key);
        let slot = self.slot_from(start, record.id)?;
        self.bytes.extend_from_slice(record.payload);
        self.push_slot(slot)
    }

    #[inline]
    pub(super) fn record(&self, slot: &Slot) -> Record<'_> {
        let [start, middle, end] = slot.bounds.map(|bound| bound as usize);
        Record { key: &self.bytes[start..middle], id: slot.id, payload: &self.bytes[middle..end] }
    }

    /// Compares one of its records with one of `others`, as `Spot::compare` does.
    #[inline]
    pub(super) fn compare(&self, own: &Slot, others: &Self, other: &Slot) -> Ordering {
        own.head.cmp(&other.head).then_with(|| {
            let ascending =
                (self.record(own).key, own.id).cmp(&(others.record(other).key, other.id));
            if self.is_reversed { ascending.reverse() } else { ascending }
        })
    }

    /// Keeps the first `most`, in order.
    pub(super) fn sort(&mut self, most: usize) {
        let mut slots = std::mem::take(&mut self.slots);
        slots.sort_unstable_by(|a, b| self.compare(a, self, b));
        slots.truncate(most);
        self.slots = slots;
    }

    /// Keeps the first `last + 1`, of which only the last is in its place, and frees the bytes of the others.
    pub(super) fn select(&mut self, last: usize) -> Result<()> {
        let mut slots = std::mem::take(&mut self.slots);
        slots.select_nth_unstable_by(last, |a, b| self.compare(a, self, b));
        let all = std::mem::replace(self, Self::new(self.is_reversed));
        slots[..=last].iter().try_for_each(|slot| self.push(all.record(slot)))
    }
}

#[inline]
fn head_of(key: &[u8], is_reversed: bool) -> u64 {
    // A copy of so few bytes would be a call.
    let short = || {
        key.iter()
            .zip((0..8).rev())
            .fold(0, |all, (&byte, place)| all | u64::from(byte) << (8 * place))
    };
    match key.first_chunk().map_or_else(short, |&first| u64::from_be_bytes(first)) {
        // A record with no key is last in both directions.
        _ if key.first() == Some(&MISSING) => u64::MAX,
        head if is_reversed => !head >> 1,
        head => head,
    }
}
