//! Index pages. Each owns a range of keys and holds a copy-on-write tree of small nodes.
//!
//! Keys are just distinct byte strings here. Every node counts the keys below it, so a key is found
//! by its rank as quickly as by its bytes.

mod change;
mod node;
mod pack;
mod page;
mod tree;

pub(crate) use change::KeyChange;
pub(super) use change::apply_changes;
pub(super) use node::Node;
pub(super) use pack::repack;
pub(crate) use page::IndexPage;
pub(crate) use tree::{Keys, Tree};

use smolsoup_storage::Owner;

/// An index's number in its store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct IndexNumber(pub(crate) u32);

impl IndexNumber {
    /// No index has this number, so its tree is empty.
    pub(crate) const NONE: Self = Self(0);
    const OWNER_KIND: u64 = 2;

    pub(crate) fn owner(self) -> Owner {
        Owner(Self::OWNER_KIND << 32 | u64::from(self.0))
    }

    pub(super) fn of_owner(owner: Owner) -> Option<Self> {
        (owner.0 >> 32 == Self::OWNER_KIND).then_some(Self(owner.0 as u32))
    }
}
