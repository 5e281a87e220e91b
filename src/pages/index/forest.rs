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
/// This many trees of about one size become one. More would mean less writing, and more trees to read.
const MERGED_TREES: usize = 4;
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
    let unused = index
        .side_trees()
        .find(|&tree| set.tree(tree).len() == 0)
        .filter(|_| smallest_len > SMALL_TREE_LEN);
    toggle(set, unused.unwrap_or(smallest), keys)?;

    while let Some((into, from)) = to_merge(set, index) {
        let mut after = Vec::new();
        while let Some((text, ends)) = batch_from(set, &from, &after)? {
            let batch: Vec<_> =
                ends.windows(2).map(|ends| KeyChange::toggling(&text[ends[0]..ends[1]])).collect();
            toggle(set, into, &batch)?;
            after = [batch[batch.len() - 1].key, &[0]].concat();
        }
        let mut directory = set.directory.clone();
        from.iter().for_each(|tree| directory.remove_owner(tree.owner()));
        set.set_directory(directory);
    }
    Ok(())
}

/// A tree, and those that are to be merged into it.
fn to_merge(set: &PageSet, index: IndexNumber) -> Option<(IndexNumber, Vec<IndexNumber>)> {
    let trees = by_size(set, index);
    let (total, largest) =
        (trees.iter().map(|(len, _)| len).sum::<u64>(), trees[trees.len() - 1].0);
    let are_alike = |group: &&[(u64, IndexNumber)]| {
        group[0].0 * MERGED_TREES as u64 > group[MERGED_TREES - 1].0
    };
    let group = match trees.windows(MERGED_TREES).find(are_alike) {
        // The keys of removed words take room twice until they meet, so the largest must not be left out for long.
        _ if 3 * largest < 2 * total && trees.len() > 1 && largest > SMALL_TREE_LEN => &trees[..],
        Some(group) => group,
        None if index.side_trees().all(|tree| set.tree(tree).len() > 0) => &trees[..MERGED_TREES],
        None => return None,
    };
    let mut from: Vec<_> = group.iter().map(|(_, tree)| *tree).collect();
    let into = from.remove(from.iter().position(|&tree| tree == index).unwrap_or(from.len() - 1));
    Some((into, from))
}

/// The next keys that some trees have between them, one after another, with where each starts and ends.
fn batch_from(
    set: &PageSet,
    trees: &[IndexNumber],
    first: &[u8],
) -> Result<Option<(Vec<u8>, Vec<usize>)>> {
    let heads = trees.iter().map(|&tree| Ok((set.tree(tree).keys_from(first)?, Vec::new(), false)));
    let mut keys = MergedKeys::Several(heads.collect::<Result<_>>()?);
    let (mut text, mut ends, mut key) = (Vec::new(), vec![0], Vec::new());
    while ends.len() <= MERGE_BATCH_LEN && keys.next(Direction::Forward, &mut key)? {
        text.extend_from_slice(&key);
        ends.push(text.len());
    }
    Ok((ends.len() > 1).then_some((text, ends)))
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
