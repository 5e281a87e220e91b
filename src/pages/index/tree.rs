//! The pages of one index, read as one sorted list of keys.

use std::ops::Range;
use std::sync::Arc;

use smolsoup_storage::{Meter, Page};

use super::node::Node;
use super::page::IndexPage;
use crate::error::Result;
use crate::heap::Fault;
use crate::pages::bounded::{Bounded, Renew};
use crate::pages::rows::Direction;

#[derive(Default)]
pub(crate) struct Tree {
    pub(super) pages: Vec<Arc<IndexPage>>,
    /// How many keys there are up to the end of each page.
    ends: Vec<u64>,
}

/// A leaf, and the rank of its first key in the whole tree.
type Leaf<'t> = (Node<'t>, u64);

impl Tree {
    pub(in crate::pages) const EMPTY: Self = Self { pages: Vec::new(), ends: Vec::new() };

    /// The tree of `pages`, with what `previous` has learnt about those that it has too.
    pub(in crate::pages) fn of(pages: &[Page], previous: &Self) -> Self {
        let (mut known, mut tree) = (previous.pages.iter().peekable(), Self::default());
        for page in pages {
            while known.next_if(|other| other.page.low() < page.low()).is_some() {}
            let page = match known.peek() {
                Some(&other) if other.page.same(page) => other.clone(),
                other => {
                    Arc::new(IndexPage::new(page.reader_beside(other.map(|other| &other.page))))
                }
            };
            // A key takes two bytes at least, which bounds a walk through malformed nodes.
            tree.ends.push(tree.len() + page.counts.entries.min(page.page.body_len()) as u64);
            tree.pages.push(page);
        }
        tree
    }

    pub(crate) fn len(&self) -> u64 {
        self.ends.last().copied().unwrap_or(0)
    }

    fn start(&self, page: usize) -> u64 {
        page.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    /// The page that owns `key`. The first owns every key below the second's.
    pub(super) fn page_of(&self, key: &[u8]) -> usize {
        self.pages.partition_point(|page| page.page.low() <= key).saturating_sub(1)
    }

    #[inline]
    fn search(&self, key: &[u8]) -> Result<(u64, Option<Leaf<'_>>)> {
        let index = self.page_of(key);
        let Some(page) = self.pages.get(index) else { return Ok((0, None)) };
        let (start, (rank, (leaf, leaf_start))) = (self.start(index), page.rank_of(key)?);
        Ok(((start + rank as u64).min(self.ends[index]), Some((leaf, start + leaf_start as u64))))
    }

    /// How many keys are less than `key`.
    pub(crate) fn rank_of(&self, key: &[u8]) -> Result<u64> {
        Ok(self.search(key)?.0)
    }

    /// The keys from `key` on.
    #[inline]
    pub(crate) fn keys_from(&self, key: &[u8]) -> Result<Keys<'_>> {
        let (rank, leaf) = self.search(key)?;
        Ok(Keys { leaf, ..self.keys(rank..self.len()) })
    }

    #[inline]
    pub(crate) fn keys(&self, ranks: Range<u64>) -> Keys<'_> {
        Keys { tree: self, ranks, leaf: None }
    }

    pub(super) fn keys_of_pages(&self, pages: Range<usize>) -> Keys<'_> {
        self.keys(self.start(pages.start)..self.start(pages.end))
    }

    /// Whether the keys are in order, each in the page that owns it and where a search finds it.
    pub(crate) fn is_well_formed(&self) -> Result<bool> {
        let (mut previous, mut key, mut steps, mut rank) =
            (Vec::new(), Vec::new(), Bounded::new(self), 0);
        while rank < self.len() {
            let (tree, meter) = steps.step();
            let mut keys = tree.keys(rank..tree.len());
            while keys.next(Direction::Forward, &mut key)? {
                // A search for the two ends of a leaf passes every branch key that bears on it.
                let is_at_an_end = keys.leaf.is_some_and(|(leaf, start)| {
                    rank == start || rank + 1 == start + leaf.len as u64
                });
                if key <= previous
                    || (is_at_an_end
                        && (tree.rank_of(&key)? != rank
                            || tree.rank_of(&[&key[..], &[0]].concat())? != rank + 1))
                {
                    return Ok(false);
                }
                std::mem::swap(&mut previous, &mut key);
                rank += 1;
                if meter.is_due() {
                    break;
                }
            }
        }
        Ok(true)
    }
}

impl Renew for Tree {
    fn meter(&self) -> Meter {
        Meter::of(self.pages.first().map(|first| &*first.page))
    }

    fn renewed(&self, meter: &Meter) -> Self {
        let renewed = |own: &Arc<IndexPage>| {
            meter
                .renew(&own.page)
                .map_or_else(|| own.clone(), |page| Arc::new(IndexPage::new(page)))
        };
        Self { pages: self.pages.iter().map(renewed).collect(), ends: self.ends.clone() }
    }
}

/// Walks a range of ranks from either end.
#[derive(Clone)]
pub(crate) struct Keys<'t> {
    tree: &'t Tree,
    pub(crate) ranks: Range<u64>,
    leaf: Option<Leaf<'t>>,
}

impl<'t> Keys<'t> {
    pub(crate) fn tree(&self) -> &'t Tree {
        self.tree
    }

    /// Passes over the keys that are less than `key`. That is quick if it is in the leaf at hand.
    #[inline]
    pub(crate) fn skip_to(&mut self, key: &[u8]) -> Result<()> {
        let near = self
            .leaf
            .map(|(leaf, start)| leaf.count_below(key).map(|count| (count, leaf.len, start)));
        let rank = match near.transpose()? {
            Some((count, len, start)) if count < len => start + count as u64,
            _ => {
                let rank;
                (rank, self.leaf) = self.tree.search(key)?;
                rank
            }
        };
        self.ranks.start = rank.max(self.ranks.start).min(self.ranks.end);
        Ok(())
    }

    /// Puts the next key in `key`, if there is one.
    #[inline]
    pub(crate) fn next(&mut self, direction: Direction, key: &mut Vec<u8>) -> Result<bool> {
        let rank = if direction == Direction::Forward {
            self.ranks.next()
        } else {
            self.ranks.next_back()
        };
        let Some(rank) = rank else { return Ok(false) };
        let (leaf, start) = self.leaf_with(rank)?;
        leaf.read_key((rank - start) as usize, key)?;
        Ok(true)
    }

    /// Takes a whole leaf from the front.
    pub(super) fn next_leaf(&mut self) -> Result<Option<Node<'t>>> {
        if self.ranks.is_empty() {
            return Ok(None);
        }
        let (leaf, start) = self.leaf_with(self.ranks.start)?;
        let end = start + leaf.len as u64;
        if start != self.ranks.start || end > self.ranks.end {
            return Err(Fault::Malformed.into());
        }
        self.ranks.start = end;
        Ok(Some(leaf))
    }

    /// Takes keys from the front while `visit` accepts them. `key` is scratch.
    #[inline(always)]
    pub(super) fn take_while(
        &mut self,
        key: &mut Vec<u8>,
        mut visit: impl FnMut(&[u8]) -> Result<bool>,
    ) -> Result<()> {
        while !self.ranks.is_empty() {
            let (leaf, start) = self.leaf_with(self.ranks.start)?;
            let indexes = (self.ranks.start - start) as usize
                ..(self.ranks.end - start).min(leaf.len as u64) as usize;
            let taken = leaf.for_each_key(indexes.clone(), key, &mut visit)?;
            self.ranks.start += taken as u64;
            if taken < indexes.len() {
                break;
            }
        }
        Ok(())
    }

    #[inline]
    fn leaf_with(&mut self, rank: u64) -> Result<Leaf<'t>> {
        if let Some(leaf) =
            self.leaf.filter(|(leaf, start)| rank.wrapping_sub(*start) < leaf.len as u64)
        {
            return Ok(leaf);
        }
        let index = self.tree.ends.partition_point(|&end| end <= rank);
        let (page, page_start) =
            (self.tree.pages.get(index).ok_or(Fault::Malformed)?, self.tree.start(index));
        let (leaf, start) = page.leaf_of((rank - page_start) as usize)?;
        Ok(*self.leaf.insert((leaf, page_start + start as u64)))
    }
}
