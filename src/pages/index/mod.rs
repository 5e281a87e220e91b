//! Indexes, as stacks of sorted runs of keys. A key is just a byte string here.
//!
//! ```text
//! newest   in memory   +cat -dog                     the open transaction's changes
//!          depth 2     +dog +emu                     at most 1/36 of the main run
//!          depth 1     -ant +bee -dog                at most 1/6 of it
//! oldest   main        ant cow dog fox               the index has: bee cat cow emu fox
//! ```
//!
//! A run records each key that was added or removed, and the two alternate. So there is one rule: an index has a key
//! if an odd number of its runs do. The signs serve only to count the keys in a range without reading them.
//!
//! A stored run is a list of pages, each with a copy-on-write tree of small nodes. Every node counts the keys below
//! it, so a key is found by its rank as quickly as by its bytes.

mod change;
mod cursor;
mod filter;
mod memory;
mod node;
mod pack;
mod page;
mod stack;
mod stored;

pub(crate) use cursor::KeyCursor;
pub(crate) use filter::KeyHash;
pub(crate) use memory::MemoryRun;
pub(super) use node::Node;
pub(super) use pack::repack;
pub(crate) use page::IndexPage;
use smolsoup_storage::Owner;
pub(crate) use stack::Stack;
pub(crate) use stored::StoredRun;

/// An index's number in its store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct IndexNumber(pub(crate) u32);

/// One run of an index. The main run has depth 0, and a deeper one is newer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RunId {
    pub(crate) index: IndexNumber,
    depth: u8,
}

const MAX_DEPTH: u8 = 64;
const OWNER_KIND: u64 = 2;

impl RunId {
    fn at_depth(index: IndexNumber, depth: u8) -> Self {
        debug_assert!(depth <= MAX_DEPTH);
        Self { index, depth }
    }

    fn is_main(self) -> bool {
        self.depth == 0
    }

    pub(super) fn owner(self) -> Owner {
        Owner(u64::from(self.depth) << 40 | OWNER_KIND << 32 | u64::from(self.index.0))
    }

    pub(super) fn of_owner(owner: Owner) -> Option<Self> {
        let own = Self { index: IndexNumber(owner.0 as u32), depth: (owner.0 >> 40) as u8 };
        (own.owner() == owner && own.depth <= MAX_DEPTH).then_some(own)
    }
}
