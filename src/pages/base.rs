//! The object table that a collection leaves: flat, or sparse where many ids are gone.
//!
//! A flat table is the first id and then a word for each id, absent for a gap. A sparse one is a
//! count of groups, the groups, and a word for each entry. A group covers 64 ids: its first id, a
//! bitmap of those in use, and the number of entries before it.

use std::ops::Range;

use super::layout::Own;
use super::prefetch::{self, ROWS_AHEAD};
use super::rows::Direction;
use crate::heap::{Arena, Block, Fault, Offset, Place, Space, WORD_BYTES, Word, verified_header};
use crate::model::Id;

/// Enough of a table to tell its form, and where its slots start.
const FIXED_BYTES: usize = Own::FIELDS + 8;
const GROUP_IDS: Id = 64;
const GROUP_BYTES: usize = 8 + 8 + 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Base {
    slots: Offset,
    slot_count: u32,
    form: TableForm,
}

#[derive(Clone, Copy, Debug)]
enum TableForm {
    Flat { first: Id },
    Sparse { groups: Offset, group_count: u32 },
}

/// Slots of a flat table that follow each other.
#[derive(Clone, Default)]
pub(super) struct Stretch<'p> {
    slots: std::slice::Iter<'p, [u8; WORD_BYTES]>,
    id: Id,
    at: Offset,
}

impl Stretch<'_> {
    pub(super) fn len(&self) -> usize {
        self.slots.len()
    }

    #[inline(always)]
    pub(super) fn prefetch_ahead(&self) {
        self.slots.as_slice().get(ROWS_AHEAD).into_iter().for_each(prefetch::target_of);
    }

    /// Takes up to `most` slots from the front, and asks memory for the entries that come next.
    #[inline(always)]
    pub(super) fn split_off(&mut self, most: usize) -> Self {
        let (front, rest) = self.slots.as_slice().split_at(most.min(self.len()));
        let taken = Self { slots: front.iter(), ..*self };
        *self = Self {
            slots: rest.iter(),
            id: self.id + front.len() as Id,
            at: self.at + front.len() * WORD_BYTES,
        };
        rest.iter().take(ROWS_AHEAD).for_each(prefetch::target_of);
        taken
    }
}

impl Iterator for Stretch<'_> {
    type Item = (Id, Place);

    #[inline(always)]
    fn next(&mut self) -> Option<(Id, Place)> {
        let row = (self.id, Place::new(self.at, Word::load(*self.slots.next()?, self.at)));
        self.id += 1;
        self.at = self.at + WORD_BYTES;
        Some(row)
    }
}

struct IdGroup {
    first: Id,
    bitmap: u64,
    rank: u32,
}

impl IdGroup {
    fn read(bytes: &[u8; GROUP_BYTES]) -> Self {
        let (numbers, rank) = bytes.as_chunks();
        let rank = u32::from_le_bytes(rank.try_into().unwrap_or_default());
        Self { first: u64::from_le_bytes(numbers[0]), bitmap: u64::from_le_bytes(numbers[1]), rank }
    }

    fn slot_of(&self, bit: u32) -> u64 {
        u64::from(self.rank) + u64::from((self.bitmap & !(u64::MAX << bit)).count_ones())
    }
}

impl Base {
    pub(super) const EMPTY: Self =
        Self { slots: Offset(0), slot_count: 0, form: TableForm::Flat { first: 1 } };

    /// Reads the table at `at`, once `verify` has passed all of it but its slots.
    pub(super) fn read<E: From<Fault>>(
        space: &Space,
        at: Offset,
        mut verify: impl FnMut(Range<usize>) -> Result<(), E>,
    ) -> Result<Self, E> {
        let header = verified_header(space, at, &mut verify)?.ok_or(Fault::Malformed)?;
        let start = header.at.index();
        verify(start..start + FIXED_BYTES)?;
        let fixed = header.start_of_block(space, FIXED_BYTES);
        let base = fixed.and_then(|block| Self::of(block, header.payload_len));
        let base = base.ok_or(Fault::Malformed)?;
        verify(start..base.slots.index())?;
        Ok(base)
    }

    /// `block` is only the start of a payload of `payload_len` bytes.
    fn of(block: Block<'_>, payload_len: usize) -> Option<Self> {
        let (form, slots_byte) = match Own::of(&block)? {
            Own::FlatTable => {
                let first = block.u64_at(Own::FIELDS).filter(|first| *first <= Id::MAX / 2)?;
                (TableForm::Flat { first }, Own::FIELDS + 8)
            }
            Own::SparseTable => {
                let group_count = block.u32_at(Own::FIELDS)?;
                let groups_byte = Own::FIELDS + 4;
                let form = TableForm::Sparse { groups: block.at + groups_byte, group_count };
                (form, groups_byte + group_count as usize * GROUP_BYTES)
            }
            _ => return None,
        };
        let slot_count = (payload_len.checked_sub(slots_byte)? / WORD_BYTES) as u32;
        Some(Self { slots: block.at + slots_byte, slot_count, form })
    }

    /// Writes the table of `rows`, which are in order of id and not empty.
    pub(super) fn write(arena: &mut Arena, rows: &[(Id, Word)]) -> Result<Word, Fault> {
        let groups = || rows.chunk_by(|a, b| a.0 / GROUP_IDS == b.0 / GROUP_IDS);
        let first = rows[0].0;
        let group_count = groups().count();
        let span = rows[rows.len() - 1].0 - first + 1;
        let sparse_bytes = 4 + group_count * GROUP_BYTES + rows.len() * WORD_BYTES;
        if span <= (sparse_bytes / WORD_BYTES) as u64 {
            let pointer = Own::FlatTable.begin(arena, 8 + span as usize * WORD_BYTES)?;
            arena.put_bytes(&first.to_le_bytes());
            let mut next = first;
            for &(id, word) in rows {
                for _ in next..id {
                    arena.put_word(Word::ABSENT);
                }
                arena.put_word(word);
                next = id + 1;
            }
            return Ok(pointer);
        }
        let pointer = Own::SparseTable.begin(arena, sparse_bytes)?;
        arena.put_bytes(&(group_count as u32).to_le_bytes());
        let mut rank = 0;
        for group in groups() {
            let bitmap = group.iter().fold(0_u64, |bitmap, (id, _)| bitmap | 1 << (id % GROUP_IDS));
            arena.put_bytes(&(group[0].0 / GROUP_IDS * GROUP_IDS).to_le_bytes());
            arena.put_bytes(&bitmap.to_le_bytes());
            arena.put_bytes(&(rank as u32).to_le_bytes());
            rank += group.len();
        }
        for &(_, word) in rows.iter() {
            arena.put_word(word);
        }
        Ok(pointer)
    }

    #[inline(always)]
    fn slot(&self, space: &Space, slot: u64) -> Option<Place> {
        let at = self.slots + slot as u32 as usize * WORD_BYTES;
        (slot < self.slot_count.into()).then(|| Place::new(at, space.word(at)))
    }

    #[inline]
    pub(super) fn prefetch_slot(&self, space: &Space, id: Id) {
        if let TableForm::Flat { first } = self.form
            && let slot = id.wrapping_sub(first)
            && slot < self.slot_count.into()
        {
            prefetch::start(space.bytes_from(self.slots + slot as usize * WORD_BYTES));
        }
    }

    /// The same place, with its word read once `verify` has passed it.
    pub(super) fn verified<E>(
        space: &Space,
        slot: Place,
        verify: impl FnOnce(Range<usize>) -> Result<(), E>,
    ) -> Result<Place, E> {
        // A malformed table can give a place that is no slot.
        if slot.at() == Place::from(Word::INVALID).at() {
            return Ok(slot);
        }
        verify(slot.at().index()..slot.at().index() + WORD_BYTES)
            .map(|()| Place::new(slot.at(), space.word(slot.at())))
    }

    /// The word for `id`, which may be absent.
    #[inline(always)]
    pub(super) fn get(&self, space: &Space, id: Id) -> Option<Place> {
        match self.form {
            TableForm::Flat { first } => self.slot(space, id.wrapping_sub(first)),
            TableForm::Sparse { .. } => self
                .seek_sparse(space, id, Direction::Forward)
                .filter(|row| row.0 == id)
                .map(|row| row.1),
        }
    }

    /// The nearest id that has a word, starting at `from`. The word may be absent.
    #[inline(always)]
    pub(super) fn seek(
        &self,
        space: &Space,
        from: Id,
        direction: Direction,
    ) -> Option<(Id, Place)> {
        let TableForm::Flat { first } = self.form else {
            return self.seek_sparse(space, from, direction);
        };
        let slot = match direction {
            Direction::Forward => from.saturating_sub(first),
            Direction::Backward => {
                from.checked_sub(first)?.min(u64::from(self.slot_count).checked_sub(1)?)
            }
        };
        self.slot(space, slot).map(|place| (first + slot, place))
    }

    /// The ids that have slots, if the table is flat.
    pub(super) fn flat_ids(&self) -> Range<Id> {
        let TableForm::Flat { first } = self.form else { return 0..0 };
        first..first + u64::from(self.slot_count)
    }

    /// The slots of `ids`, if the table is flat and has one for the first.
    pub(super) fn stretch<'p>(&self, space: &'p Space, ids: Range<Id>) -> Stretch<'p> {
        let TableForm::Flat { first } = self.form else { return Stretch::default() };
        let slot = ids.start.wrapping_sub(first);
        let Some(at) = self.slot(space, slot).map(Place::at) else { return Stretch::default() };
        let len = ids.end.saturating_sub(ids.start).min(u64::from(self.slot_count) - slot);
        let slots = space.bytes_from(at).as_chunks().0.get(..len as usize).unwrap_or_default();
        Stretch { slots: slots.iter(), id: ids.start, at }
    }

    fn seek_sparse(&self, space: &Space, from: Id, direction: Direction) -> Option<(Id, Place)> {
        let TableForm::Sparse { groups, group_count } = self.form else { return None };
        let groups = space.bytes_from(groups).as_chunks().0.get(..group_count as usize)?;
        let wanted = from / GROUP_IDS * GROUP_IDS;
        let bit = from % GROUP_IDS;

        // Where no group is missing, the index follows from the id.
        let guess =
            (wanted.wrapping_sub(IdGroup::read(groups.first()?).first) / GROUP_IDS) as usize;
        let index = match groups.get(guess) {
            Some(bytes) if IdGroup::read(bytes).first == wanted => guess,
            _ => groups.partition_point(|bytes| IdGroup::read(bytes).first < wanted),
        };
        let own = groups.get(index).map(IdGroup::read).filter(|group| group.first == wanted);
        let (mask, neighbour) = match direction {
            Direction::Forward => (u64::MAX << bit, Some(index + own.iter().len())),
            Direction::Backward => (u64::MAX >> (63 - bit), index.checked_sub(1)),
        };
        let (group, mask) = match own.filter(|group| group.bitmap & mask != 0) {
            Some(group) => (group, mask),
            None => (IdGroup::read(groups.get(neighbour?)?), u64::MAX),
        };
        let bit = direction.nearest_bit(group.bitmap & mask)?;
        let place = self.slot(space, group.slot_of(bit)).unwrap_or(Word::INVALID.into());
        Some((group.first | Id::from(bit), place))
    }
}
