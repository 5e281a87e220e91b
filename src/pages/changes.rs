//! The new word of each id that a transaction has changed in one page.
//!
//! Ids are kept in small groups, which are found by hash. Only a new group has to be put in order.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::rows::Direction;
use crate::heap::Word;
use crate::model::Id;

const GROUP_IDS: Id = 16;

type Group = [Option<Word>; GROUP_IDS as usize];

#[derive(Default)]
pub(super) struct TableChanges {
    /// None of them is empty.
    groups: HashMap<Id, Group>,
    numbers: BTreeSet<Id>,
    len: usize,
}

#[inline]
fn place_in_group(id: Id) -> usize {
    (id % GROUP_IDS) as usize
}

impl TableChanges {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(super) fn memory_bytes(&self) -> usize {
        self.groups.len() * 2 * size_of::<Group>()
    }

    #[inline]
    pub(super) fn get(&self, id: Id) -> Option<Word> {
        self.groups.get(&(id / GROUP_IDS))?[place_in_group(id)]
    }

    /// Gives the word that it had.
    #[inline]
    pub(super) fn set(&mut self, id: Id, word: Word) -> Option<Word> {
        let group = self.groups.entry(id / GROUP_IDS).or_insert_with_key(|&number| {
            self.numbers.insert(number);
            Group::default()
        });
        let before = group[place_in_group(id)].replace(word);
        self.len += usize::from(before.is_none());
        before
    }

    pub(super) fn forget(&mut self, id: Id) {
        let number = id / GROUP_IDS;
        let Some(group) = self.groups.get_mut(&number) else { return };
        self.len -= group[place_in_group(id)].take().iter().len();
        if group.iter().all(Option::is_none) {
            self.groups.remove(&number);
            self.numbers.remove(&number);
        }
    }

    /// The nearest change, starting at `from`.
    pub(super) fn seek(&self, from: Id, direction: Direction) -> Option<(Id, Word)> {
        match direction {
            Direction::Forward => self.forward(from).next(),
            Direction::Backward => self.backward(from).next(),
        }
    }

    /// The last of the removed ids that follow `id` with no gap, or `id` itself.
    pub(super) fn last_removed_after(&self, id: Id, direction: Direction) -> Id {
        match direction {
            Direction::Forward => direction.last_removed(id, self.forward(id)),
            Direction::Backward => direction.last_removed(id, self.backward(id)),
        }
    }

    pub(super) fn in_order(&self) -> Vec<(Id, Word)> {
        let mut all = Vec::with_capacity(self.len);
        for change in self.forward(0) {
            all.push(change);
        }
        all
    }

    fn forward(&self, from: Id) -> impl Iterator<Item = (Id, Word)> {
        let groups = self.numbers.range(from / GROUP_IDS..);
        groups.flat_map(|&number| self.in_group(number)).filter(move |&(id, _)| id >= from)
    }

    fn backward(&self, from: Id) -> impl Iterator<Item = (Id, Word)> {
        let groups = self.numbers.range(..=from / GROUP_IDS).rev();
        groups.flat_map(|&number| self.in_group(number).rev()).filter(move |&(id, _)| id <= from)
    }

    fn in_group(&self, number: Id) -> impl DoubleEndedIterator<Item = (Id, Word)> {
        let words = self.groups[&number].iter().enumerate();
        words.filter_map(move |(place, word)| Some((number * GROUP_IDS + place as Id, (*word)?)))
    }
}
