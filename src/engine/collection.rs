//! A graph collection that is under way, as the store records it.
//!
//! It is written with each commit that it takes part in. So any process can go on with it, and a
//! crash or an abort takes it back together with the objects that it is about.

use super::objects::Objects;
use crate::error::Result;
use crate::heap::Content;
use crate::model::{Id, ObjectId, SoupNumber};

/// Holds the marks, as a [`MarkBlock`] for each [`BLOCK_IDS`] ids.
pub(crate) const MARKS: SoupNumber = SoupNumber(u32::MAX - 4);
/// Holds lists of marked ids, until there are enough to be worth rewriting their blocks.
pub(crate) const RECENT_MARKS: SoupNumber = SoupNumber(u32::MAX - 5);
/// Holds a stack of lists of ids that are reachable, and whose own links are yet to be followed.
pub(crate) const PENDING_MARKS: SoupNumber = SoupNumber(u32::MAX - 6);
pub(crate) const MARK_SOUPS: [SoupNumber; 3] = [MARKS, RECENT_MARKS, PENDING_MARKS];

const BLOCK_IDS: Id = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Collection {
    /// It leaves alone the loose objects from this id on, which are younger than it is.
    pub(crate) end: Id,
    pub(crate) stage: Stage,
    /// Whether there may be garbage that it will miss.
    pub(crate) needs_another: bool,
}

impl Collection {
    pub(crate) fn is_sweeping(&self) -> bool {
        matches!(self.stage, Stage::Sweeping(_))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It has followed the links of the entries and roots before this one.
    Marking(ObjectId),
    /// It has removed the unmarked objects before this id. All its marks are in blocks.
    Sweeping(Id),
}

/// The marks of some ids in a row. It is stored as a bit for each word that is not zero, and then those words.
pub(crate) struct MarkBlock([u64; 64]);

impl MarkBlock {
    /// The entry that has the mark of `id`.
    pub(crate) fn entry_of(id: Id) -> ObjectId {
        (MARKS, id / BLOCK_IDS + 1)
    }

    pub(crate) fn read(objects: &Objects, id: Id) -> Result<Self> {
        let words = stored_words(objects, id)?;
        Ok(Self(std::array::from_fn(|place| word_at(words, place))))
    }

    pub(crate) fn insert(&mut self, id: Id) {
        self.0[place_of(id)] |= 1 << (id % 64);
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let used = || (0..).zip(self.0).filter(|&(_, word)| word != 0);
        let present = used().fold(0_u64, |bits, (place, _)| bits | 1 << place);
        [present]
            .into_iter()
            .chain(used().map(|(_, word)| word))
            .flat_map(u64::to_le_bytes)
            .collect()
    }
}

impl Objects {
    /// Whether a block has the mark of `id`.
    #[inline]
    pub(crate) fn has_mark(&self, id: Id) -> Result<bool> {
        Ok(word_at(stored_words(self, id)?, place_of(id)) >> (id % 64) & 1 == 1)
    }

    /// Whether the collection that is under way may yet remove a loose object. Damage to the marks counts as yes.
    #[inline]
    pub(crate) fn is_unmarked(&self, id: Id) -> bool {
        self.catalog()
            .collection()
            .is_some_and(|own| id < own.end && !self.has_mark(id).unwrap_or(false))
    }

    pub(crate) fn is_sweeping(&self) -> bool {
        self.catalog().collection().is_some_and(|own| own.is_sweeping())
    }

    /// Whether a loose object is garbage that is being swept, so that what it holds may be gone already.
    pub(crate) fn is_being_swept(&self, id: Id) -> bool {
        self.is_sweeping() && self.is_unmarked(id)
    }
}

#[inline]
fn stored_words(objects: &Objects, id: Id) -> Result<&[[u8; 8]]> {
    match objects.value(MarkBlock::entry_of(id))?.content() {
        Content::Missing => Ok(&[]),
        Content::Blob(bytes) => Ok(bytes.as_chunks().0),
        _ => Err(crate::heap::Fault::Malformed.into()),
    }
}

fn place_of(id: Id) -> usize {
    (id % BLOCK_IDS / 64) as usize
}

#[inline]
fn word_at(stored: &[[u8; 8]], place: usize) -> u64 {
    let word = |at: usize| stored.get(at).map_or(0, |bytes| u64::from_le_bytes(*bytes));
    let before = (word(0) & ((1 << place) - 1)).count_ones() as usize;
    if word(0) >> place & 1 == 1 { word(1 + before) } else { 0 }
}
