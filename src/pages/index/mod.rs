//! Index pages. Each owns a range of keys and holds a copy-on-write tree of small nodes.
//!
//! Keys are just distinct byte strings here. Every node counts the keys below it, so a key is found
//! by its rank as quickly as by its bytes.

mod change;
mod forest;
mod merged;
mod node;
mod pack;
mod page;
mod tree;

pub(crate) use change::KeyChange;
pub(super) use change::apply_changes;
pub(crate) use forest::Forest;
pub(crate) use merged::MergedKeys;
pub(super) use node::Node;
pub(super) use pack::repack;
pub(crate) use page::IndexPage;
pub(crate) use tree::Tree;

use smolsoup_storage::Owner;

/// An index's number in its store, and which of its trees is meant. Only an index of words has several in a commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct IndexNumber {
    number: u32,
    tree: u8,
}

impl IndexNumber {
    /// No index has this number, so its tree is empty.
    pub(crate) const NONE: Self = Self::new(0);
    const OWNER_KIND: u64 = 2;

    /// The index's main tree.
    pub(crate) const fn new(number: u32) -> Self {
        Self { number, tree: 0 }
    }

    pub(crate) fn number(self) -> u32 {
        self.number
    }

    pub(crate) fn main(self) -> Self {
        Self::new(self.number)
    }

    /// Every tree that the index can have beside its main one.
    pub(super) fn side_trees(self) -> impl Iterator<Item = Self> {
        (1..=MAX_SIDE_TREES).map(move |tree| Self { tree, ..self })
    }

    pub(crate) fn owner(self) -> Owner {
        Owner(u64::from(self.tree) << 40 | Self::OWNER_KIND << 32 | u64::from(self.number))
    }

    pub(super) fn of_owner(owner: Owner) -> Option<Self> {
        let own = Self { number: owner.0 as u32, tree: (owner.0 >> 40) as u8 };
        (own.owner() == owner && own.tree <= MAX_SIDE_TREES).then_some(own)
    }
}

const MAX_SIDE_TREES: u8 = 16;
