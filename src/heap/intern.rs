//! Symbols and shapes, each held once in a heap.
//!
//! Both go by a *name*. A symbol's is its text. A shape's is its [`ShapeKeys`], which ends in a byte
//! that text never has. The heap lists them in a chain of runs, each sorted by name and so with no
//! empty slots. A new run swallows older ones of about its size, which keeps the chain short.

use foldhash::HashMap;

use super::arena::Arena;
use super::block::BlockKind;
use super::fault::Fault;
use super::shape::{MAX_SHAPE_KEYS, MAX_SHAPE_TEXT_BYTES, Shape};
use super::space::Space;
use super::word::{Offset, WORD_BYTES, Word};

/// Each run is more than twice the next, so a longer chain is malformed.
const MAX_RUNS: usize = 32;

const RECENT_SHAPES: usize = 4;

/// Ends each key of a key list. UTF-8 never uses it.
pub(super) const KEY_END: u8 = 0xFF;

/// A dict's keys, one after another, each followed by [`KEY_END`].
#[derive(Clone, Copy)]
pub(super) struct ShapeKeys<'k>(pub(super) &'k [u8]);

impl<'k> ShapeKeys<'k> {
    #[inline]
    pub(super) fn push(key: &[u8], list: &mut Vec<u8>) {
        list.extend_from_slice(key);
        list.push(KEY_END);
    }

    pub(super) fn keys(self) -> impl Iterator<Item = &'k [u8]> {
        self.0.split_inclusive(|&byte| byte == KEY_END).map(|key| &key[..key.len() - 1])
    }

    /// Whether a dict with these `len` keys may have a shape.
    #[inline]
    pub(super) fn suits_a_shape(self, len: usize) -> bool {
        len <= MAX_SHAPE_KEYS && self.0.len() <= MAX_SHAPE_TEXT_BYTES
    }

    /// The list of `keys`, if they are well-formed and suit a shape.
    pub(super) fn of<'h>(keys: impl Iterator<Item = Option<&'h [u8]>>) -> Option<Vec<u8>> {
        let mut list = Vec::new();
        for (position, key) in keys.enumerate() {
            let key = key.filter(|key| key.len() < MAX_SHAPE_TEXT_BYTES && !key.contains(&KEY_END));
            ShapeKeys::push(key?, &mut list);
            if !ShapeKeys(&list).suits_a_shape(position + 1) {
                return None;
            }
        }
        Some(list)
    }
}

/// How much of what an arena interned is in the heap's runs.
#[derive(Clone, Copy)]
pub(super) struct Listing {
    newest_run: Word,
    created: usize,
}

pub(super) struct Interned {
    /// The names met so far. `None` is a key list that only one dict has had.
    known: HashMap<Box<[u8]>, Option<Offset>>,
    name_bytes: usize,
    created: Vec<Offset>,
    /// The shapes that were asked for last, each in the place for its name's length.
    recent: [(Vec<u8>, Option<Word>); RECENT_SHAPES],
    pub(super) listing: Listing,
}

impl Interned {
    pub(super) fn listed_at(newest_run: Word) -> Self {
        let listing = Listing { newest_run, created: 0 };
        Self {
            known: Default::default(),
            name_bytes: 0,
            created: Default::default(),
            recent: Default::default(),
            listing,
        }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        self.name_bytes + 64 * self.known.len()
    }

    pub(super) fn forget_from(&mut self, end: Offset, listing: Listing) {
        if self.created.last().is_some_and(|&at| at >= end) {
            self.known.retain(|_, at| at.is_none_or(|at| at < end));
            self.created.retain(|&at| at < end);
            self.recent = Default::default();
        }
        self.listing = listing;
    }

    fn remember(&mut self, name: &[u8], at: Option<Offset>) {
        self.name_bytes += name.len();
        self.known.insert(name.into(), at);
    }

    fn search(&self, space: &Space, name: &[u8]) -> Option<Offset> {
        runs(space, self.listing.newest_run).find_map(|run| {
            let member = |rank: usize| run.word_at((1 + rank) * WORD_BYTES);
            let mut low = 0;
            let mut high = run.word_count().checked_sub(1)?;
            while low < high {
                let rank = low.midpoint(high);
                match (*name_of(space, member(rank)?)?).cmp(name) {
                    std::cmp::Ordering::Less => low = rank + 1,
                    std::cmp::Ordering::Greater => high = rank,
                    std::cmp::Ordering::Equal => return member(rank)?.target(),
                }
            }
            None
        })
    }
}

/// The runs of a chain, newest first. Each is a pointer to the next, then its members.
pub(super) fn runs(space: &Space, newest: Word) -> impl Iterator<Item = super::Block<'_>> {
    let run = |word| space.follow(word).filter(|block| block.kind == BlockKind::INTERNED);
    std::iter::successors(run(newest), move |block| run(block.word_at(0)?)).take(MAX_RUNS)
}

pub(super) fn name_of(space: &Space, member: Word) -> Option<std::borrow::Cow<'_, [u8]>> {
    if let Some(shape) = Shape::at(space, member) {
        return ShapeKeys::of((0..shape.len()).map(|slot| shape.key(slot))).map(Into::into);
    }
    let symbol = space.follow(member).filter(|block| block.kind == BlockKind::SYMBOL)?;
    (symbol.payload.last() != Some(&KEY_END)).then_some(symbol.payload.into())
}

impl Arena {
    #[inline]
    fn find_interned(&mut self, name: &[u8]) -> Option<Word> {
        if let Some(known) = self.interned.known.get(name) {
            return known.map(Word::pointer);
        }
        let at = self.interned.search(&self.space, name)?;
        self.interned.remember(name, Some(at));
        Some(Word::pointer(at))
    }

    fn note_created(&mut self, name: &[u8], pointer: Word) -> Word {
        self.interned.remember(name, pointer.target());
        self.interned.created.extend(pointer.target());
        pointer
    }

    pub(super) fn symbol(&mut self, text: &[u8]) -> Result<Word, Fault> {
        if text.last() == Some(&KEY_END) {
            return Err(Fault::Malformed);
        }
        if let Some(pointer) = self.find_interned(text) {
            return Ok(pointer);
        }
        let pointer = self.block(BlockKind::SYMBOL, text)?;
        Ok(self.note_created(text, pointer))
    }

    #[inline]
    pub(super) fn existing_shape(&mut self, keys: ShapeKeys<'_>) -> Option<Word> {
        let place = keys.0.len() % RECENT_SHAPES;
        if let (name, Some(shape)) = &self.interned.recent[place]
            && name == keys.0
        {
            return Some(*shape);
        }
        let shape = self.find_interned(keys.0)?;
        let (name, recent) = &mut self.interned.recent[place];
        keys.0.clone_into(name);
        Some(*recent.insert(shape))
    }

    /// The shape for `keys`, which hold no repeats, unless this is the first dict to have them.
    /// A shape for one dict alone would cost more than it saves.
    pub(super) fn earned_shape(&mut self, keys: ShapeKeys<'_>) -> Result<Option<Word>, Fault> {
        if self.interned.known.contains_key(keys.0) {
            return self.shape(keys).map(Some);
        }
        let existing = self.existing_shape(keys);
        if existing.is_none() {
            self.interned.remember(keys.0, None);
        }
        Ok(existing)
    }

    pub(super) fn shape(&mut self, keys: ShapeKeys<'_>) -> Result<Word, Fault> {
        if let Some(pointer) = self.existing_shape(keys) {
            return Ok(pointer);
        }
        let pointer =
            self.block(BlockKind::SHAPE, &Shape::payload(&Vec::from_iter(keys.keys())))?;
        Ok(self.note_created(keys.0, pointer))
    }

    /// Lists the new symbols and shapes in the heap, and gives the newest run.
    pub(crate) fn list_interned(&mut self) -> Result<Word, Fault> {
        let Listing { newest_run: mut older, created } = self.interned.listing;
        let new = &self.interned.created[created..];
        if new.is_empty() {
            return Ok(older);
        }
        let mut members: Vec<_> = new.iter().copied().map(Word::pointer).collect();
        for run in runs(&self.space, older) {
            if run.word_count() > 2 * members.len() + 1 {
                break;
            }
            members.extend(run.words().skip(1));
            older = run.word_at(0).ok_or(Fault::Malformed)?;
            self.note_copy_of(run.payload);
            self.tally.dead_bytes += run.total_bytes();
        }
        members.sort_by_cached_key(|&member| name_of(&self.space, member));
        members.insert(0, older);
        let newest_run = self.block_of_words(BlockKind::INTERNED, &members)?;
        self.interned.listing = Listing { newest_run, created: self.interned.created.len() };
        Ok(newest_run)
    }
}
