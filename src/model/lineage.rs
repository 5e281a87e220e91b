//! Which file gave out each id of a soup.
//!
//! A copy of a store has the original's objects, and takes references to them. But once both go on
//! giving out ids, the same id means two objects. So each file starts a *branch* of its own with the
//! first id that it gives out, and a reference carries the tag of the branch that its id is in.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::address::{Id, StoreTag};

/// The newest branch, and through it the others. It is `Copy`, as a soup's handle has to be.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lineage {
    tag: StoreTag,
    first_id: Id,
    older: Option<&'static Self>,
}

/// A branch's own fields, and the address of the one before.
type Branch = (StoreTag, Id, Option<usize>);

/// Older branches are kept for the life of the process. Only copies of a store have any.
static OLDER: Mutex<BTreeMap<Branch, &'static Lineage>> = Mutex::new(BTreeMap::new());

impl Lineage {
    pub(crate) const fn of(tag: StoreTag) -> Self {
        Self { tag, first_id: 0, older: None }
    }

    /// From each branch's first id and copy id. With none, all ids are from format 1.
    pub(crate) fn of_branches(store: StoreTag, branches: &[(Id, u32)]) -> Self {
        let Some((&(_, first_copy), later)) = branches.split_first() else {
            return Self::of(store.family());
        };
        let first = Self::of(store.in_copy(first_copy));
        later.iter().fold(first, |lineage, &(id, copy)| lineage.branched(id, store.in_copy(copy)))
    }

    /// With the ids from `first_id` on given out by `tag`.
    pub(crate) fn branched(self, first_id: Id, tag: StoreTag) -> Self {
        let branch =
            (self.tag, self.first_id, self.older.map(|older| std::ptr::from_ref(older).addr()));
        let older = *OLDER.lock().entry(branch).or_insert_with(|| Box::leak(Box::new(self)));
        Self { tag, first_id, older: Some(older) }
    }

    #[inline]
    pub(crate) fn newest_tag(self) -> StoreTag {
        self.tag
    }

    /// The tag of the file that made the soup.
    #[inline]
    pub(crate) fn first_tag(self) -> StoreTag {
        self.tag_of(0)
    }

    #[inline]
    pub(crate) fn tag_of(mut self, id: Id) -> StoreTag {
        while let Some(older) = self.older.filter(|_| id < self.first_id) {
            self = *older;
        }
        self.tag
    }

    /// Each branch's first id and tag, oldest first.
    pub(crate) fn branches(self) -> Vec<(Id, StoreTag)> {
        let newest_first = std::iter::successors(Some(self), |branch| branch.older.copied());
        let mut branches: Vec<_> =
            newest_first.map(|branch| (branch.first_id, branch.tag)).collect();
        branches.reverse();
        branches
    }
}
