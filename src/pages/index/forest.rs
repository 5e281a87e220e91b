//! An index that is several trees, for when each commit has keys all over it, as a text has words.
//!
//! In one tree, each of those keys would cost a leaf and the path to it. So they go to a small tree of
//! their own, and trees of about the same size are merged. A key is in the index if an odd number of its
//! trees have it. So adding and removing are the same change, and it can go to any tree.

use std::ops::Range;

use super::IndexNumber;
use super::change::{KeyChange, apply_changes};
use super::tree::{Keys, Tree};
use crate::error::Result;
use crate::pages::flush::Packing;
use crate::pages::rows::Direction;
use crate::pages::set::PageSet;

/// Writing a tree of this many keys again costs no more than a page of its own does.
const SMALL_TREE_LEN: u64 = 512;
/// A merge holds this many keys in memory at a time.
const MERGE_BATCH_LEN: usize = 1 << 19;

/// Adds the keys that the index lacks, and removes those that it has. They are sorted and distinct.
pub(in crate::pages) fn toggle_keys(
    pager: &smolsoup_storage::Pager,
    set: &mut PageSet,
    index: IndexNumber,
    keys: &[KeyChange<'_>],
) -> Result<()> {
    let toggle = |set: &mut PageSet, tree: IndexNumber, keys: &[KeyChange<'_>]| -> Result<()> {
        let mut directory = set.directory.clone();
        apply_changes(pager, &mut directory, (tree, set.tree(tree)), keys, Packing::AsNeeded)?;
        set.set_directory(directory);
        Ok(())
    };
    let (smallest_len, smallest) = by_size(set, index)[0];
    let is_cheap = smallest_len <= SMALL_TREE_LEN + 2 * keys.len() as u64;
    let unused = index.side_trees().find(|&tree| set.tree(tree).len() == 0).filter(|_| !is_cheap);
    toggle(set, unused.unwrap_or(smallest), keys)?;

    while let Some(&[(_, from), (_, into)]) =
        by_size(set, index).windows(2).find(|pair| 2 * pair[0].0 > pair[1].0)
    {
        let (from, into) = if from == index { (into, from) } else { (from, into) };
        for start in (0..set.tree(from).len()).step_by(MERGE_BATCH_LEN) {
            let (tree, mut text, mut ends) = (set.tree(from), Vec::new(), vec![0]);
            let (mut keys, mut key) = (tree.keys(start..tree.len()), Vec::new());
            while ends.len() <= MERGE_BATCH_LEN && keys.next(Direction::Forward, &mut key)? {
                text.extend_from_slice(&key);
                ends.push(text.len());
            }
            let batch: Vec<_> =
                ends.windows(2).map(|ends| KeyChange::toggling(&text[ends[0]..ends[1]])).collect();
            toggle(set, into, &batch)?;
        }
        let mut directory = set.directory.clone();
        directory.remove_owner(from.owner());
        set.set_directory(directory);
    }
    Ok(())
}

/// The main tree and the others that have keys, each after its length, smallest first.
fn by_size(set: &PageSet, index: IndexNumber) -> Vec<(u64, IndexNumber)> {
    let others =
        index.side_trees().map(|tree| (set.tree(tree).len(), tree)).filter(|(len, _)| *len > 0);
    let mut trees: Vec<_> = others.chain([(set.tree(index).len(), index)]).collect();
    trees.sort();
    trees
}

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
        (index, has_side_trees): (IndexNumber, bool),
        ranks: impl Fn(&Tree) -> Result<Range<u64>>,
    ) -> Result<Self> {
        let keys_of = |tree: &'t Tree| Ok(tree.keys(ranks(tree)?));
        let main = keys_of(set.tree(index))?;
        let others = index.side_trees().take_while(|_| has_side_trees).map(|tree| set.tree(tree));
        let mut all: Vec<Keys<'t>> =
            others.filter(|tree| tree.len() > 0).map(keys_of).collect::<Result<_>>()?;
        all.retain(|keys| !keys.ranks.is_empty());
        Ok(match all.is_empty() {
            true => Self::One(main),
            false => Self::Several(
                all.into_iter().chain([main]).map(|keys| (keys, Vec::new(), false)).collect(),
            ),
        })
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
            Self::Several(all) => next_of_several(all, direction, key),
        }
    }
}

fn next_of_several(
    all: &mut [(Keys<'_>, Vec<u8>, bool)],
    direction: Direction,
    key: &mut Vec<u8>,
) -> Result<bool> {
    loop {
        for (keys, head, is_read) in &mut *all {
            *is_read = *is_read || keys.next(direction, head)?;
        }
        let heads = all.iter().filter(|(_, _, is_read)| *is_read).map(|(_, head, _)| head);
        let first = if direction == Direction::Forward { heads.min() } else { heads.max() };
        let Some(first) = first else { return Ok(false) };
        first.clone_into(key);
        let holders = all.iter_mut().filter(|(_, head, is_read)| *is_read && head == key);
        if holders.map(|(_, _, is_read)| *is_read = false).fold(false, |is_odd, ()| !is_odd) {
            return Ok(true);
        }
    }
}
