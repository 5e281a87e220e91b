//! Writing an index that is several trees, for when keys come in batches that fall all over it.
//!
//! In one tree, each key of a batch would cost a leaf and the path to it. So a batch goes to a *side tree* of
//! its own, and trees are merged later. A key is in the index if an odd number of its trees have it. So adding
//! and removing are the same change, and it can go to any tree.
//!
//! An index of words keeps its side trees. In any other they are the runs of a merge sort, which ends
//! before the commit.

use smolsoup_storage::{Meter, Page, Pager};

use super::change::{KeyChange, apply_changes};
use super::merged::MergedKeys;
use super::{IndexNumber, MAX_SIDE_TREES};
use crate::error::Result;
use crate::pages::bounded::Renew;
use crate::pages::flush::Packing;
use crate::pages::rows::Direction;
use crate::pages::set::PageSet;

/// Writing a tree of this many keys again costs no more than a page of its own does.
const SMALL_TREE_LEN: u64 = 512;
/// This many trees of about one size become one. More would mean less writing, and more trees to read.
const MERGED_TREES: usize = 4;
/// A merge holds this many keys in memory at a time, or this many bytes of them.
const MERGE_BATCH_LEN: usize = 1 << 19;
const MERGE_BATCH_BYTES: usize = 32 << 20;

/// The trees of one index. The keys that it is given are sorted and distinct.
pub(crate) struct Forest<'f> {
    pager: &'f Pager,
    set: &'f mut PageSet,
    index: IndexNumber,
}

impl<'f> Forest<'f> {
    pub(in crate::pages) fn new(
        pager: &'f Pager,
        set: &'f mut PageSet,
        index: IndexNumber,
    ) -> Self {
        Self { pager, set, index }
    }

    /// Adds the keys that the index lacks, and removes those that it has. It leaves few enough trees to keep.
    pub(crate) fn toggle(&mut self, keys: &[KeyChange<'_>], packing: Packing) -> Result<()> {
        let (smallest_len, smallest) = self.by_size()[0];
        let unused = self.unused().filter(|_| smallest_len > SMALL_TREE_LEN);
        let tree = unused.unwrap_or(smallest);
        if packing == Packing::Least {
            return self.toggle_in(tree, keys, packing);
        }
        self.toggle_in(tree, keys, Packing::AsNeeded)?;
        while let Some((into, from)) = self.to_merge() {
            self.merge(into, &from, Packing::AsNeeded)?;
        }
        Ok(())
    }

    /// The same, for an index that is going to have all its trees merged. It merges none before it has to.
    pub(crate) fn spill(&mut self, keys: &[KeyChange<'_>]) -> Result<()> {
        if self.unused().is_none() {
            let side_trees =
                self.by_size().into_iter().map(|(_, tree)| tree).filter(|&tree| tree != self.index);
            let smaller_half = Vec::from_iter(side_trees.take(usize::from(MAX_SIDE_TREES) / 2));
            self.merge(smaller_half[0], &smaller_half[1..], Packing::AsNeeded)?;
        }
        self.toggle_in(self.unused().expect("a merge has freed a tree"), keys, Packing::AsNeeded)
    }

    /// Leaves only the main tree.
    pub(crate) fn merge_all(&mut self, packing: Packing) -> Result<()> {
        let side_trees = Vec::from_iter(self.set.side_trees(self.index).map(|(tree, _)| tree));
        self.merge(self.index, &side_trees, packing)
    }

    fn toggle_in(
        &mut self,
        tree: IndexNumber,
        keys: &[KeyChange<'_>],
        packing: Packing,
    ) -> Result<()> {
        let mut directory = self.set.directory.clone();
        apply_changes(self.pager, &mut directory, (tree, self.set.tree(tree)), keys, packing)?;
        self.set.set_directory(directory);
        Ok(())
    }

    fn merge(&mut self, into: IndexNumber, from: &[IndexNumber], packing: Packing) -> Result<()> {
        for tree in from {
            self.set.directory.pages(tree.owner()).iter().try_for_each(Page::verify_afresh)?;
        }
        let (mut after, mut meter) = (Vec::new(), self.pager.meter());
        while let Some((text, ends)) = self.batch_from(from, &after, &meter)? {
            let batch: Vec<_> =
                ends.windows(2).map(|ends| KeyChange::toggling(&text[ends[0]..ends[1]])).collect();
            self.toggle_in(into, &batch, packing)?;
            after = [batch[batch.len() - 1].key, &[0]].concat();
            if meter.is_due() {
                *self.set = self.set.renewed(&meter);
                meter.restart();
            }
        }
        let mut directory = self.set.directory.clone();
        from.iter().for_each(|tree| directory.remove_owner(tree.owner()));
        self.set.set_directory(directory);
        Ok(())
    }

    /// The next keys that some trees have between them, one after another, with where each starts and ends.
    fn batch_from(
        &self,
        trees: &[IndexNumber],
        first: &[u8],
        meter: &Meter,
    ) -> Result<Option<(Vec<u8>, Vec<usize>)>> {
        let mut keys = MergedKeys::of_trees(self.set, trees, first)?;
        let (mut text, mut ends, mut key) = (Vec::new(), vec![0], Vec::new());
        while keys.next(Direction::Forward, &mut key)? {
            text.extend_from_slice(&key);
            ends.push(text.len());
            if ends.len() > MERGE_BATCH_LEN || text.len() > MERGE_BATCH_BYTES || meter.is_due() {
                break;
            }
        }
        Ok((ends.len() > 1).then_some((text, ends)))
    }

    /// A tree, and those that are to be merged into it.
    fn to_merge(&self) -> Option<(IndexNumber, Vec<IndexNumber>)> {
        let trees = self.by_size();
        let (total, largest) =
            (trees.iter().map(|(len, _)| len).sum::<u64>(), trees[trees.len() - 1].0);
        let are_alike = |group: &&[(u64, IndexNumber)]| {
            group[0].0 * MERGED_TREES as u64 > group[MERGED_TREES - 1].0
        };
        let group = match trees.windows(MERGED_TREES).find(are_alike) {
            // The keys of removed words take room twice until they meet, so the largest must not be left out for long.
            _ if 3 * largest < 2 * total && trees.len() > 1 && largest > SMALL_TREE_LEN => {
                &trees[..]
            }
            Some(group) => group,
            None if self.unused().is_none() => &trees[..MERGED_TREES],
            None => return None,
        };
        let mut from: Vec<_> = group.iter().map(|(_, tree)| *tree).collect();
        let into =
            from.remove(from.iter().position(|&tree| tree == self.index).unwrap_or(from.len() - 1));
        Some((into, from))
    }

    fn unused(&self) -> Option<IndexNumber> {
        self.index.side_trees().find(|&tree| self.set.tree(tree).len() == 0)
    }

    /// The main tree and the others, each after its length, smallest first.
    fn by_size(&self) -> Vec<(u64, IndexNumber)> {
        let all = self.set.side_trees(self.index).chain([(self.index, self.set.tree(self.index))]);
        let mut trees: Vec<_> = all.map(|(number, tree)| (tree.len(), number)).collect();
        trees.sort();
        trees
    }
}
