//! How heap pages are labelled in the root directory, and the blocks that they add to a heap.

use smolsoup_storage::{NAMED_COMMITS, Owner, Page, Summary};

use super::index::RunId;
use super::pieces::BLOB_OWNER;
use crate::heap::{Arena, Block, BlockKind, Fault, Offset, Space, Word};
use crate::model::{Id, SoupNumber};

/// What a page is for, by its owner's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PageKind {
    Heap(SoupNumber),
    Index(RunId),
    BlobPiece,
    NamedSnapshot,
    Unknown,
}

impl PageKind {
    pub(crate) fn of(owner: Owner) -> Self {
        match u32::try_from(owner.0) {
            Ok(soup) => Self::Heap(SoupNumber(soup)),
            Err(_) if owner == BLOB_OWNER => Self::BlobPiece,
            Err(_) if owner == NAMED_COMMITS => Self::NamedSnapshot,
            Err(_) => RunId::of_owner(owner).map_or(Self::Unknown, Self::Index),
        }
    }
}

pub(crate) fn owner_of(soup: SoupNumber) -> Owner {
    Owner(soup.0.into())
}

/// The lowest id that a heap page owns.
pub(crate) fn low_id(page: &Page) -> Id {
    id_of_low(page.low())
}

pub(crate) fn id_of_low(low: &[u8]) -> Id {
    low.first_chunk().map_or(0, |bytes| Id::from_be_bytes(*bytes))
}

/// What the root directory knows of a heap page without reading it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub(crate) entries: usize,
    /// An estimate, which decides when the page is collected.
    pub(crate) dead_bytes: usize,
    /// The strong references to loose objects. Marking skips a page that has none.
    pub(crate) holding_links: usize,
}

impl Counts {
    /// The counts of a stored page, and where its root block is.
    pub(crate) fn of(page: &Page) -> (Self, Offset) {
        let summary = page.summary();
        let field = |index: usize| u32::from_le_bytes(summary.0.as_chunks().0[index]);
        let [entries, dead_bytes, holding_links] = [1, 2, 3].map(|index| field(index) as usize);
        (Self { entries, dead_bytes, holding_links }, Offset(field(0)))
    }

    pub(super) fn summary(self, root: Offset) -> Summary {
        let fields = [root.index(), self.entries, self.dead_bytes, self.holding_links];
        let mut summary = Summary::default();
        for (bytes, field) in summary.0.as_chunks_mut().0.iter_mut().zip(fields) {
            *bytes = (field as u32).to_le_bytes();
        }
        summary
    }
}

/// The first byte of a block that belongs to the page and not to a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Own {
    Root = 1,
    FlatTable,
    SparseTable,
    TrieNode,
    /// Covers the page manager's trailer, so that the body is blocks from end to end.
    Trailer,
    IndexNode,
}

impl Own {
    /// Where a block's fields start, after the byte that says what it is.
    pub(super) const FIELDS: usize = 1;

    #[inline]
    pub(super) fn of(block: &Block<'_>) -> Option<Self> {
        let all = [
            Self::Root,
            Self::FlatTable,
            Self::SparseTable,
            Self::TrieNode,
            Self::Trailer,
            Self::IndexNode,
        ];
        let number = block.payload.first().filter(|_| block.kind == BlockKind::OWNER)?;
        all.get(usize::from(*number).checked_sub(1)?).copied()
    }

    #[inline]
    pub(super) fn follow(self, space: &Space, pointer: Word) -> Result<Block<'_>, Fault> {
        space.follow(pointer).filter(|block| Self::of(block) == Some(self)).ok_or(Fault::Malformed)
    }

    /// Starts a block. The caller goes on to write `field_bytes`.
    pub(super) fn begin(self, arena: &mut Arena, field_bytes: usize) -> Result<Word, Fault> {
        let pointer = arena.begin(BlockKind::OWNER, Self::FIELDS + field_bytes)?;
        arena.put_bytes(&[self as u8]);
        Ok(pointer)
    }
}
