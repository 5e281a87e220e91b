//! Reading an index that is several trees. It has a key if an odd number of them do.

use std::ops::Range;

use super::IndexNumber;
use super::tree::{Keys, Tree};
use crate::error::Result;
use crate::pages::rows::Direction;
use crate::pages::set::PageSet;

/// Walks the keys that an index has in some range, whichever trees they are in.
pub(crate) enum MergedKeys<'t> {
    One(Keys<'t>),
    /// Each with its next key, once that has been read.
    Several(Vec<(Keys<'t>, Vec<u8>, bool)>),
}

impl<'t> MergedKeys<'t> {
    /// `ranks` picks the range in each tree.
    #[inline]
    pub(crate) fn new(
        set: &'t PageSet,
        index: IndexNumber,
        ranks: impl Fn(&Tree) -> Result<Range<u64>>,
    ) -> Result<Self> {
        let keys_of = |tree: &'t Tree| Ok(tree.keys(ranks(tree)?));
        let main = keys_of(set.tree(index))?;
        let mut all: Vec<Keys<'t>> =
            set.side_trees(index).map(|(_, tree)| keys_of(tree)).collect::<Result<_>>()?;
        all.retain(|keys| !keys.ranks.is_empty());
        Ok(match all.is_empty() {
            true => Self::One(main),
            false => Self::Several(
                all.into_iter().chain([main]).map(|keys| (keys, Vec::new(), false)).collect(),
            ),
        })
    }

    /// The keys that some trees have between them, from `first` on.
    pub(super) fn of_trees(set: &'t PageSet, trees: &[IndexNumber], first: &[u8]) -> Result<Self> {
        let heads =
            trees.iter().map(|&tree| Ok((set.tree(tree).keys_from(first)?, Vec::new(), false)));
        Ok(Self::Several(heads.collect::<Result<_>>()?))
    }

    /// How many keys are left. With several trees, it is the most that there can be.
    pub(crate) fn most_left(&self) -> u64 {
        let len = |keys: &Keys<'_>| keys.ranks.end - keys.ranks.start;
        match self {
            Self::One(keys) => len(keys),
            Self::Several(all) => all.iter().map(|(keys, ..)| len(keys)).sum(),
        }
    }

    /// Puts the next key in `key`, if there is one.
    #[inline]
    pub(crate) fn next(&mut self, direction: Direction, key: &mut Vec<u8>) -> Result<bool> {
        match self {
            Self::One(keys) => keys.next(direction, key),
            Self::Several(all) => next_of_several(all, direction, key, &[]),
        }
    }

    /// Shows `visit` each key that is left and starts with `prefix`, going forward. `key` is scratch.
    #[inline(always)]
    pub(crate) fn for_each_starting(
        &mut self,
        prefix: &[u8],
        key: &mut Vec<u8>,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::One(keys) if prefix.is_empty() => {
                keys.take_while(key, |key| visit(key).map(|()| true))
            }
            Self::One(keys) => {
                keys.skip_to(prefix)?;
                let starts_so = |key: &[u8]| {
                    key.len() >= prefix.len() && key.iter().zip(prefix).all(|(a, b)| a == b)
                };
                keys.take_while(key, |key| {
                    if starts_so(key) { visit(key).map(|()| true) } else { Ok(false) }
                })
            }
            Self::Several(all) => {
                for (keys, _, is_read) in
                    all.iter_mut().filter(|(_, head, is_read)| !*is_read || **head < *prefix)
                {
                    keys.skip_to(prefix)?;
                    *is_read = false;
                }
                while next_of_several(all, Direction::Forward, key, prefix)? {
                    visit(key)?;
                }
                Ok(())
            }
        }
    }
}

/// It stops at a key that does not start with `prefix`.
fn next_of_several(
    all: &mut [(Keys<'_>, Vec<u8>, bool)],
    direction: Direction,
    key: &mut Vec<u8>,
    prefix: &[u8],
) -> Result<bool> {
    loop {
        for (keys, head, is_read) in &mut *all {
            *is_read = *is_read || keys.next(direction, head)?;
        }
        let heads = all.iter().filter(|(_, _, is_read)| *is_read).map(|(_, head, _)| head);
        let first = if direction == Direction::Forward { heads.min() } else { heads.max() };
        let Some(first) = first.filter(|first| first.starts_with(prefix)) else { return Ok(false) };
        first.clone_into(key);
        let holders = all.iter_mut().filter(|(_, head, is_read)| *is_read && head == key);
        if holders.map(|(_, _, is_read)| *is_read = false).fold(false, |is_odd, ()| !is_odd) {
            return Ok(true);
        }
    }
}
