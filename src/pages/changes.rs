//! The new word of each id that a transaction has changed in one page.
//!
//! New entries come in order of id and so need only a list. The rest are in a map.

use std::collections::BTreeMap;

use super::rows::Direction;
use crate::heap::Word;
use crate::model::Id;

/// No id is in both parts.
#[derive(Default)]
pub(super) struct Changes {
    appended: Vec<(Id, Word)>,
    others: BTreeMap<Id, Word>,
}

impl Changes {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.appended.len() + self.others.len()
    }

    #[inline]
    fn position(&self, id: Id) -> Result<usize, usize> {
        match self.appended.last() {
            Some(&(last, _)) if last == id => Ok(self.appended.len() - 1),
            _ => self.appended.binary_search_by_key(&id, |&(id, _)| id),
        }
    }

    #[inline]
    pub(super) fn get(&self, id: Id) -> Option<Word> {
        self.position(id)
            .map_or_else(|_| self.others.get(&id).copied(), |at| Some(self.appended[at].1))
    }

    /// `id` must be above every id that has changed.
    #[inline]
    pub(super) fn append(&mut self, id: Id, word: Word) {
        self.appended.push((id, word));
    }

    /// Gives the word that it had.
    pub(super) fn set(&mut self, id: Id, word: Word) -> Option<Word> {
        match self.position(id) {
            Ok(at) => Some(std::mem::replace(&mut self.appended[at].1, word)),
            Err(_) => self.others.insert(id, word),
        }
    }

    /// Forgets the id that came last.
    pub(super) fn forget(&mut self, id: Id) {
        if self.appended.pop_if(|(last, _)| *last == id).is_none() {
            self.others.remove(&id);
        }
    }

    /// The nearest change, starting at `from`.
    pub(super) fn seek(&self, from: Id, direction: Direction) -> Option<(Id, Word)> {
        let position = self.position(from);
        let (Ok(at) | Err(at), is_at) = (position, position.is_ok());
        let pair = |(&id, &word)| (id, word);
        match direction {
            Direction::Forward => {
                let other = self.others.range(from..).next().map(pair);
                self.appended.get(at).copied().into_iter().chain(other).min_by_key(|&(id, _)| id)
            }
            Direction::Backward => {
                let other = self.others.range(..=from).next_back().map(pair);
                let appended = self.appended[..at + usize::from(is_at)].last().copied();
                appended.into_iter().chain(other).max_by_key(|&(id, _)| id)
            }
        }
    }

    /// The last of the removed ids that follow `id` with no gap, or `id` itself.
    pub(super) fn last_removed_after(&self, id: Id, direction: Direction) -> Id {
        let (Ok(at) | Err(at)) = self.position(id);
        let pair = |(&id, &word)| (id, word);
        match direction {
            Direction::Forward => {
                let appended = direction.last_removed(id, self.appended[at..].iter().copied());
                appended.max(direction.last_removed(id, self.others.range(id..).map(pair)))
            }
            Direction::Backward => {
                let appended =
                    direction.last_removed(id, self.appended[..at].iter().rev().copied());
                appended.min(direction.last_removed(id, self.others.range(..id).rev().map(pair)))
            }
        }
    }

    pub(super) fn in_order(&self) -> Vec<(Id, Word)> {
        let mut all: Vec<_> = self.others.iter().map(|(&id, &word)| (id, word)).collect();
        all.extend_from_slice(&self.appended);
        all.sort_by_key(|&(id, _)| id);
        all
    }
}
