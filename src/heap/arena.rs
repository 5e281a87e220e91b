//! A heap that is being written: bump allocation, shared strings and a tally of what has died.
//!
//! Blocks are only ever added, so going back to a [`ArenaMark`] undoes everything since.

use std::hash::{BuildHasher, Hasher};

use hashbrown::hash_table::{Entry, HashTable};

use super::block::{BlockKind, LONG_HEADER_BYTES, write_header};
use super::builder::Stacks;
use super::element::HeapItem;
use super::fault::{Fault, MAX_ENTRY_BYTES, MAX_HEAP_BYTES};
use super::intern::{Interned, Listing};
use super::link::Link;
use super::originals::{CopiedChunks, Originals};
use super::packing::{Prospects, Surveys};
use super::sets::KnownSets;
use super::space::Space;
use super::undo::or_undo;
use super::value::{Place, Scope, Value};
use super::walk::footprint;
use super::word::{Offset, WORD_BYTES, Word};
use crate::model::Strength;

pub(crate) struct Arena {
    pub(super) space: Space,
    /// The strings in the tail, by hash. Those in the frozen part are shared by the collector.
    strings: HashTable<(u32, Offset)>,
    hasher: foldhash::fast::RandomState,
    pub(super) surveys: Option<Box<Surveys>>,
    pub(super) prospects: Prospects,
    pub(super) interned: Interned,
    pub(super) stacks: Stacks,
    pub(crate) tally: Tally,
    sets: KnownSets,
    /// What the tail has copies of: in the frozen part, and in other heaps.
    own_originals: Option<CopiedChunks>,
    pub(crate) originals: Originals,
    /// The heap may not grow past this length.
    ceiling: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Tally {
    /// An estimate: a shared string counts each time that one of its users dies.
    pub(crate) dead_bytes: usize,
    /// The live links that keep a loose object alive.
    pub(crate) holding_links: usize,
    /// How many such links have died.
    pub(crate) released_links: usize,
}

/// A moment that an arena can go back to.
#[derive(Clone, Copy)]
pub(crate) struct ArenaMark {
    end: Offset,
    listing: Listing,
    tally: Tally,
}

impl Default for Arena {
    fn default() -> Self {
        Self::over(Space::default(), Word::NULL, Tally::default())
    }
}

impl Arena {
    /// Continues a heap whose symbols and shapes are listed at `interned`.
    pub(crate) fn over(space: Space, interned: Word, tally: Tally) -> Self {
        Self {
            own_originals: CopiedChunks::of(&space),
            originals: Originals::default(),
            space,
            strings: HashTable::new(),
            hasher: foldhash::fast::RandomState::default(),
            surveys: None,
            prospects: Prospects::default(),
            interned: Interned::listed_at(interned),
            stacks: Stacks::default(),
            tally,
            sets: KnownSets::default(),
            ceiling: MAX_HEAP_BYTES,
        }
    }

    /// An empty heap that keeps this one's allocations.
    pub(crate) fn recycled(mut self) -> Self {
        self.space.tail.clear();
        self.strings.clear();
        let mut fresh = Self { strings: self.strings, stacks: self.stacks, ..Self::default() };
        fresh.space.tail = self.space.tail;
        fresh
    }

    /// With room for a typical entry, which would otherwise spend much of its time on growing.
    pub(super) fn for_one_entry() -> Self {
        let mut arena = Self::default();
        arena.reserve(512);
        arena.strings.reserve(28, |&(hash, _)| spread(hash));
        arena
    }

    /// Makes room for as many strings as `other` has written.
    pub(super) fn reserve_strings_of(&mut self, other: &Self) {
        self.strings.reserve(other.strings.len(), |&(hash, _)| spread(hash));
    }

    pub(crate) fn reserve(&mut self, bytes: usize) {
        self.space.tail.reserve(bytes);
    }

    #[inline]
    pub(crate) fn space(&self) -> &Space {
        &self.space
    }

    #[inline]
    pub(crate) fn value(&self, place: Place) -> Value<'_> {
        Scope::nameless(&self.space).at(place)
    }

    /// Its bytes, and what it knows of the sets among them.
    pub(crate) fn with_sets(&mut self) -> (Scope<'_>, &mut KnownSets) {
        (Scope::nameless(&self.space), &mut self.sets)
    }

    /// About how much memory the tail and its tables take.
    pub(crate) fn memory_bytes(&self) -> usize {
        self.space.tail.len()
            + 16 * self.strings.len()
            + self.interned.memory_bytes()
            + self.sets.memory_bytes()
    }

    #[inline]
    pub(crate) fn mark(&self) -> ArenaMark {
        ArenaMark { end: self.space.end(), listing: self.interned.listing, tally: self.tally }
    }

    pub(crate) fn rewind(&mut self, mark: ArenaMark) {
        if self.space.end() > mark.end {
            self.forget_strings_from(mark.end);
            self.sets.forget_from(mark.end);
            self.surveys.take_if(|surveys| surveys.depend_on > mark.end);
            self.space.truncate(mark.end);
            self.interned.forget_from(mark.end, mark.listing);
        }
        self.tally = mark.tally;
    }

    /// Goes by the blocks that are undone, so that a small undo in a long tail is cheap.
    fn forget_strings_from(&mut self, start: Offset) {
        let mut at = start;
        while at < self.space.end() {
            let Some(block) = self.space.block(at) else {
                // A write that failed has left part of a block.
                return self.strings.retain(|(_, at)| *at < start);
            };
            if block.kind == BlockKind::STRING {
                let hash = spread(self.hash_of(block.payload));
                _ = self
                    .strings
                    .find_entry(hash, |&(_, own)| own == at)
                    .map(|found| found.remove());
            }
            at = block.end();
        }
    }

    #[inline]
    fn hash_of(&self, text: &[u8]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        hasher.write(text);
        hasher.finish() as u32
    }

    /// Runs `write`, which may add one entry's worth of bytes. If it fails, nothing has changed.
    #[inline]
    pub(crate) fn attempt<T, E>(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<T, E>,
    ) -> Result<T, E> {
        let mark = self.mark();
        self.ceiling = MAX_HEAP_BYTES.min(self.space.len() + MAX_ENTRY_BYTES);
        let undo = move |arena: &mut Self| {
            arena.ceiling = MAX_HEAP_BYTES;
            arena.rewind(mark);
        };
        or_undo(self, write, undo).inspect(|_| self.ceiling = MAX_HEAP_BYTES)
    }

    #[inline]
    pub(super) fn check_room(&self, bytes: usize) -> Result<(), Fault> {
        let fits = self.space.len().saturating_add(bytes) <= self.ceiling;
        if fits { Ok(()) } else { Err(Fault::TooLarge) }
    }

    /// Writes a block's header. The caller must go on to write exactly `payload_bytes`.
    #[inline]
    pub(crate) fn begin(&mut self, kind: BlockKind, payload_bytes: usize) -> Result<Word, Fault> {
        self.check_room(LONG_HEADER_BYTES + payload_bytes)?;
        let pointer = Word::pointer(self.space.end());
        write_header(kind, payload_bytes, &mut self.space.tail);
        Ok(pointer)
    }

    #[inline]
    pub(crate) fn put_bytes(&mut self, bytes: &[u8]) {
        self.space.tail.extend_from_slice(bytes);
    }

    #[inline]
    pub(crate) fn put_word(&mut self, word: Word) {
        self.put_bytes(&word.store(self.space.end()));
    }

    /// Changes a word of the tail.
    #[inline(always)]
    pub(super) fn set_word(&mut self, at: Offset, word: Word) {
        let bytes = self.space.tail_from(at).first_chunk_mut();
        *bytes.expect("the word is inside its block") = word.store(at);
    }

    #[inline]
    pub(crate) fn block(&mut self, kind: BlockKind, payload: &[u8]) -> Result<Word, Fault> {
        let pointer = self.begin(kind, payload.len())?;
        self.put_bytes(payload);
        Ok(pointer)
    }

    /// Copies the block of `len` bytes that `bytes` start with.
    #[inline]
    pub(super) fn put_block(&mut self, bytes: &[u8], len: usize) -> Result<(), Fault> {
        self.check_room(len)?;
        let tail = &mut self.space.tail;
        // A copy of a fixed size needs no call and no branch on the length.
        match bytes.first_chunk::<64>().filter(|_| len <= 64) {
            Some(padded) => {
                let end = tail.len() + len;
                tail.extend_from_slice(padded);
                tail.truncate(end);
            }
            None => tail.extend_from_slice(&bytes[..len]),
        }
        Ok(())
    }

    pub(super) fn block_of_words(
        &mut self,
        kind: BlockKind,
        words: &[Word],
    ) -> Result<Word, Fault> {
        let pointer = self.begin(kind, words.len() * WORD_BYTES)?;
        for &word in words.iter() {
            self.put_word(word);
        }
        Ok(pointer)
    }

    /// A string, in the block of an equal one if the tail has that.
    #[inline]
    pub(super) fn string(&mut self, text: &[u8]) -> Result<Word, Fault> {
        Word::string(text).map_or_else(|| self.string_block(text), Ok)
    }

    /// The same, with a block even for a string that would fit in a word.
    #[inline]
    pub(super) fn string_block(&mut self, text: &[u8]) -> Result<Word, Fault> {
        let hash = self.hash_of(text);
        let has_room = self.check_room(LONG_HEADER_BYTES + text.len());
        let is_equal = |&(other, at): &(u32, Offset)| {
            other == hash && self.space.block(at).is_some_and(|block| block.payload == text)
        };
        match self.strings.entry(spread(hash), is_equal, |&(hash, _)| spread(hash)) {
            Entry::Occupied(equal) => Ok(Word::pointer(equal.get().1)),
            Entry::Vacant(place) => {
                has_room?;
                place.insert((hash, self.space.end()));
                self.block(BlockKind::STRING, text)
            }
        }
    }

    #[inline]
    pub(super) fn link(&mut self, link: Link) -> Result<Word, Fault> {
        self.tally.holding_links += usize::from(link.is_holding());
        let kind = match link.strength {
            Strength::Strong => BlockKind::LINK,
            Strength::Weak => BlockKind::WEAK_LINK,
        };
        Word::link(link).map_or_else(|| link.with_payload(|bytes| self.block(kind, bytes)), Ok)
    }

    /// The word for `item`, with a block written for it if it needs one.
    #[inline]
    pub(super) fn word_for(&mut self, item: HeapItem) -> Result<Word, Fault> {
        match item {
            HeapItem::Word(word) => Ok(word),
            HeapItem::Int(n) => {
                Word::int(n).map_or_else(|| self.block(BlockKind::INT, &n.to_le_bytes()), Ok)
            }
            HeapItem::F32(x) => self.block(BlockKind::F32, &x.to_le_bytes()),
            HeapItem::F64(x) => {
                Word::float(x).map_or_else(|| self.block(BlockKind::F64, &x.to_le_bytes()), Ok)
            }
        }
    }

    /// A word for `item` that can be read without lying in the heap, as a short string cannot.
    #[inline]
    pub(crate) fn root_for(&mut self, item: HeapItem) -> Result<Word, Fault> {
        let word = self.word_for(item)?;
        match word.tagged() {
            super::word::Tagged::ShortString { len } => {
                self.block(BlockKind::STRING, &word.store(Offset(0))[1..=len])
            }
            _ => Ok(word),
        }
    }

    /// Notes that the tail is getting a copy of some of this heap's bytes.
    #[inline]
    pub(crate) fn note_copy_of(&self, bytes: &[u8]) {
        let frozen = self.space.frozen();
        let start = bytes.as_ptr().addr().wrapping_sub(frozen.as_ptr().addr());
        if let Some(chunks) = self.own_originals.as_ref().filter(|_| start < frozen.len()) {
            // The header of a block comes before its payload.
            chunks.note(start.saturating_sub(LONG_HEADER_BYTES)..start + bytes.len());
        }
    }

    /// The same for a member of a container that is being written again. Only a number leaves its block.
    #[inline]
    pub(super) fn note_kept(&self, value: Value<'_>) {
        if let Some(block) = value.block().filter(|block| block.payload.len() <= size_of::<u64>()) {
            self.note_copy_of(block.payload);
        }
    }

    /// The same for a whole value that a new one has been made from.
    pub(crate) fn note_copy_of_value(&self, root: Place) -> crate::error::Result<()> {
        self.own_originals.as_ref().map_or(Ok(()), |chunks| chunks.note_value(&self.space, root))
    }

    /// Refuses to go on if something that the tail has a copy of is damaged in the file.
    pub(crate) fn verify_originals(&self) -> crate::error::Result<()> {
        self.own_originals.iter().try_for_each(CopiedChunks::verify)?;
        self.originals.verify()
    }

    /// Counts a value, and everything in it, as dead.
    pub(crate) fn discard(&mut self, word: Word) -> Result<(), Fault> {
        let footprint = footprint(&self.space, word.into())?;
        self.tally.dead_bytes += footprint.bytes;
        self.tally.holding_links = self.tally.holding_links.saturating_sub(footprint.holding_links);
        self.tally.released_links += footprint.holding_links;
        Ok(())
    }
}

/// A hash table takes its control bits from the top of a hash, and its slot from the bottom.
#[inline]
pub(crate) fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
