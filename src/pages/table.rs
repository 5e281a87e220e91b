//! A page's object table, and the root block that leads to it.
//!
//! Every write to a page ends with a new root block: pointers to the base table, the trie and the
//! newest run of symbols, then the trie's height and the next id.

use std::ops::Range;

use smolsoup_storage::{Summary, TRAILER_BYTES};

use super::base::Base;
use super::layout::{Counts, Own};
use super::trie::{MAX_HEIGHT, Trie};
use crate::heap::{Arena, Fault, Offset, Place, Space, WORD_BYTES, Word, verified_block};
use crate::model::Id;

const ROOT_FIELD_BYTES: usize = 3 * WORD_BYTES + 1 + 8;

/// What an append leaves dead: the root block and trailer of the write before it.
pub(super) const SEAL_BYTES: usize = 2 * (2 + Own::FIELDS) + ROOT_FIELD_BYTES + TRAILER_BYTES;

#[derive(Clone, Copy, Debug)]
pub(super) struct Table {
    pub(super) base: Base,
    pub(super) base_pointer: Word,
    pub(super) trie: Trie,
    pub(super) interned: Word,
    /// Above every id that this page's range has ever held.
    pub(super) next_id: Id,
}

impl Table {
    pub(super) fn empty(low: Id) -> Self {
        let base_pointer = Word::NULL;
        let interned = Word::NULL;
        Self { base: Base::EMPTY, base_pointer, trie: Trie::empty(low), interned, next_id: low }
    }

    /// Reads the root block at `root` and the base table, once `verify` has passed their bytes.
    /// The slots of that table are left for [`get_verified`](Self::get_verified).
    pub(super) fn read<E: From<Fault>>(
        space: &Space,
        root: Offset,
        low: Id,
        mut verify: impl FnMut(Range<usize>) -> Result<(), E>,
    ) -> Result<Self, E> {
        verified_block(space, root, &mut verify)?;
        let block = Own::Root.follow(space, Word::pointer(root))?;
        let fields = || {
            let word = |slot| block.word_at(Own::FIELDS + slot * WORD_BYTES);
            let height_byte = Own::FIELDS + 3 * WORD_BYTES;
            let height = *block.payload.get(height_byte).filter(|&&height| height <= MAX_HEIGHT)?;
            let next_id = block.u64_at(height_byte + 1).filter(|&id| id <= Id::MAX / 2)?;
            let trie = Trie { root: word(1)?, height, low };
            let table = Self {
                base_pointer: word(0)?,
                trie,
                interned: word(2)?,
                next_id,
                ..Self::empty(low)
            };
            let is_sound = (height == 0) == (trie.root == Word::NULL) && next_id >= low;
            is_sound.then_some((table, table.base_pointer.target()?))
        };
        let (table, base_at) = fields().ok_or(Fault::Malformed)?;
        Ok(Self { base: Base::read(space, base_at, verify)?, ..table })
    }

    /// The value of `id`, in a page that is all verified.
    #[inline(always)]
    pub(super) fn get(&self, space: &Space, id: Id) -> Result<Option<Place>, Fault> {
        let changed = if self.trie.height == 0 {
            None
        } else {
            self.trie.get(space, id, |_| Ok::<_, Fault>(()))?
        };
        Ok(changed
            .or_else(|| self.base.get(space, id))
            .filter(|place| place.word() != Word::ABSENT))
    }

    /// The same in any page. `verify` is shown each byte before it counts.
    pub(super) fn get_verified<E: From<Fault>>(
        &self,
        space: &Space,
        id: Id,
        mut verify: impl FnMut(Range<usize>) -> Result<(), E>,
    ) -> Result<Option<Place>, E> {
        let verify_node = |at| verified_block(space, at, &mut verify).map(drop);
        let place = match if self.trie.height == 0 {
            None
        } else {
            self.trie.get(space, id, verify_node)?
        } {
            Some(changed) => Some(changed),
            None => self
                .base
                .get(space, id)
                .map(|slot| Base::verified(space, slot, verify))
                .transpose()?,
        };
        Ok(place.filter(|place| place.word() != Word::ABSENT))
    }

    /// Ends a write: lists new symbols, adds the root block, and opens a block for the trailer.
    pub(super) fn seal(&self, arena: &mut Arena, entries: usize) -> Result<Summary, Fault> {
        let interned = arena.list_interned()?;
        let root = arena.space().end();
        Own::Root.begin(arena, ROOT_FIELD_BYTES)?;
        for word in [self.base_pointer, self.trie.root, interned] {
            arena.put_word(word);
        }
        arena.put_bytes(&[self.trie.height]);
        arena.put_bytes(&self.next_id.to_le_bytes());
        Own::Trailer.begin(arena, TRAILER_BYTES)?;
        let dead_bytes = arena.tally.dead_bytes.min(root.index());
        Ok(Counts { entries, dead_bytes, holding_links: arena.tally.holding_links }.summary(root))
    }
}
