//! A set of ids that takes little memory where they are close together.

use foldhash::HashMap;

use super::address::Id;

/// A bitmap for each 64 ids. None is empty.
#[derive(Clone, Default)]
pub(crate) struct IdSet(HashMap<Id, u64>);

impl IdSet {
    /// Says whether it is new.
    #[inline]
    pub(crate) fn insert(&mut self, id: Id) -> bool {
        let bits = self.0.entry(id / 64).or_default();
        std::mem::replace(bits, *bits | bit(id)) & bit(id) == 0
    }

    pub(crate) fn remove(&mut self, id: Id) {
        if let Some(bits) = self.0.remove(&(id / 64)).filter(|&bits| bits != bit(id)) {
            self.0.insert(id / 64, bits & !bit(id));
        }
    }

    #[inline]
    pub(crate) fn contains(&self, id: Id) -> bool {
        self.0.get(&(id / 64)).is_some_and(|bits| bits & bit(id) != 0)
    }

    pub(crate) fn least(&self) -> Option<Id> {
        self.0.iter().map(|(group, bits)| group * 64 + Id::from(bits.trailing_zeros())).min()
    }
}

fn bit(id: Id) -> u64 {
    1 << (id % 64)
}
