//! A set of ids that takes little memory where they are close together.
//!
//! A mark of the graph inserts ids in no order, for which the roaring crate takes two to four times as long.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::address::{Id, ObjectId, SoupNumber};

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

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn sorted(&self) -> Vec<Id> {
        let mut ids = Vec::from_iter(self.iter());
        sort_ids(&mut ids);
        ids
    }

    /// In no order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = Id> {
        self.0.iter().flat_map(|(group, &bits)| {
            let left = std::iter::successors(Some(bits), |bits| {
                Some(bits & (bits - 1)).filter(|&rest| rest != 0)
            });
            left.map(move |bits| group * 64 + Id::from(bits.trailing_zeros()))
        })
    }
}

impl FromIterator<Id> for IdSet {
    fn from_iter<I: IntoIterator<Item = Id>>(ids: I) -> Self {
        let mut set = Self::default();
        for id in ids {
            set.insert(id);
        }
        set
    }
}

/// A set of objects, which takes as little.
#[derive(Clone, Default)]
pub(crate) struct ObjectSet(BTreeMap<SoupNumber, IdSet>);

impl ObjectSet {
    /// Says whether it is new.
    #[inline]
    pub(crate) fn insert(&mut self, (soup, id): ObjectId) -> bool {
        self.0.entry(soup).or_default().insert(id)
    }

    pub(crate) fn contains(&self, (soup, id): ObjectId) -> bool {
        self.0.get(&soup).is_some_and(|ids| ids.contains(id))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// In order.
    pub(crate) fn ids_in(&self, soup: SoupNumber) -> Vec<Id> {
        self.0.get(&soup).map(IdSet::sorted).unwrap_or_default()
    }

    /// In order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = ObjectId> {
        self.0.iter().flat_map(|(&soup, ids)| ids.sorted().into_iter().map(move |id| (soup, id)))
    }
}

fn bit(id: Id) -> u64 {
    1 << (id % 64)
}

/// Sorts ids, and leaves each once.
pub(crate) fn sort_ids(ids: &mut Vec<Id>) {
    let (least, greatest) =
        ids.iter().fold((Id::MAX, 0), |(least, greatest), &id| (least.min(id), greatest.max(id)));
    let words = greatest.saturating_sub(least) / 64 + 1;
    if words > 4 * ids.len() as u64 {
        ids.sort_unstable();
        return ids.dedup();
    }
    // They are dense enough for a bitmap to be quicker.
    let mut bits = vec![0_u64; words as usize];
    for id in ids.drain(..) {
        bits[(id - least) as usize / 64] |= 1 << ((id - least) % 64);
    }
    for (place, mut word) in bits.into_iter().enumerate() {
        while word != 0 {
            ids.push(least + 64 * place as u64 + u64::from(word.trailing_zeros()));
            word &= word - 1;
        }
    }
}
