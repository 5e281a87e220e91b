//! A sorted run in the file, and reading it by rank.
//!
//! A reader copies keys out, and so lends nothing. When an encrypted store is past its budget, a reader decrypts into
//! a page of its own, which it drops as it moves on. So no walk through an index holds on to plaintext.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use smolsoup_storage::{Meter, Page};

use super::RunId;
use super::filter::{Filter, KeyHash};
use super::node::{Node, Weight};
use super::page::{IndexPage, LeafPlace};
use crate::error::Result;
use crate::heap::Fault;

/// A search costs about as much as putting this many keys in a filter.
const KEYS_PER_SEARCH: u64 = 16;

pub(crate) struct StoredRun {
    pub(crate) id: RunId,
    pub(super) pages: Vec<Arc<IndexPage>>,
    /// The keys up to the end of each page.
    ends: Vec<Weight>,
    filter: Arc<LazyFilter>,
}

#[derive(Default)]
struct LazyFilter {
    built: OnceLock<Filter>,
    searches: AtomicU64,
}

impl StoredRun {
    /// The run of `pages`, with what `previous` has learnt about those that it has too.
    pub(in crate::pages) fn of(id: RunId, pages: &[Page], previous: Option<&Self>) -> Self {
        let mut known = previous.into_iter().flat_map(|run| &run.pages).peekable();
        let mut run = Self { id, pages: Vec::new(), ends: Vec::new(), filter: Arc::default() };
        for page in pages {
            while known.next_if(|other| other.page.low() < page.low()).is_some() {}
            let page = match known.peek() {
                Some(&other) if other.page.same(page) => other.clone(),
                other => {
                    Arc::new(IndexPage::new(page.reader_beside(other.map(|other| &other.page))))
                }
            };
            run.ends.push(run.start(run.pages.len()) + page.weight);
            run.pages.push(page);
        }
        run
    }

    /// The same keys, without the plaintext that `meter` lets go of.
    pub(in crate::pages) fn renewed(&self, meter: &Meter) -> Self {
        let renewed = |own: &Arc<IndexPage>| match meter.renew(&own.page) {
            Some(page) => Arc::new(IndexPage::new(page)),
            None => own.clone(),
        };
        let pages = self.pages.iter().map(renewed).collect();
        Self { id: self.id, pages, ends: self.ends.clone(), filter: self.filter.clone() }
    }

    pub(super) fn len(&self) -> u64 {
        self.start(self.pages.len()).keys
    }

    pub(super) fn live_bytes(&self) -> usize {
        self.pages.iter().map(|page| page.live_bytes()).sum()
    }

    /// The keys before a page.
    pub(super) fn start(&self, page: usize) -> Weight {
        page.checked_sub(1).map_or(Weight::default(), |before| self.ends[before])
    }

    /// The page that owns `key`. The first owns every key below the second's.
    pub(super) fn page_of(&self, key: &[u8]) -> usize {
        self.pages.partition_point(|page| page.page.low() <= key).saturating_sub(1)
    }

    #[inline]
    pub(super) fn reader(&self) -> RunReader<'_> {
        RunReader { run: self, own_page: None, leaf: None }
    }

    /// Whether it may have a key whose stem, the part that `stem_of` gives, is `stem`.
    #[inline]
    pub(crate) fn may_contain(&self, stem: KeyHash, stem_of: fn(&[u8]) -> &[u8]) -> Result<bool> {
        // Most keys are in the main run, so a filter would spare it nothing.
        if self.id.is_main() {
            return Ok(true);
        } else if let Some(filter) = self.filter.built.get() {
            return Ok(filter.may_contain(stem));
        }
        self.note_search(stem_of).map(|()| true)
    }

    #[cold]
    fn note_search(&self, stem_of: fn(&[u8]) -> &[u8]) -> Result<()> {
        if self.filter.searches.fetch_add(1, Relaxed) == 1 + self.len() / KEYS_PER_SEARCH {
            let mut filter = Filter::for_keys(self.len());
            self.reader().take_while(0..self.len(), &mut Vec::new(), |key| {
                filter.insert(KeyHash::of(stem_of(key)));
                Ok(true)
            })?;
            self.filter.built.get_or_init(|| filter);
        }
        Ok(())
    }

    /// Whether the keys are in order, each where a search finds it, and counted rightly.
    pub(crate) fn is_well_formed(&self) -> Result<bool> {
        let mut reader = self.reader();
        let mut previous = Vec::new();
        let mut key = Vec::new();
        let mut removals = 0;
        for rank in 0..self.len() {
            let is_removal = reader.read(rank, &mut key)?;
            if key <= previous || reader.removals_before(rank)? != removals {
                return Ok(false);
            }
            // A search for the two ends of a leaf passes every branch key that bears on it.
            let ranks = reader.leaf_with(rank)?.1;
            if (rank == ranks.start || rank + 1 == ranks.end)
                && (reader.search(&key)? != rank
                    || reader.search(&[&key[..], &[0]].concat())? != rank + 1)
            {
                return Ok(false);
            }
            removals += u64::from(is_removal);
            std::mem::swap(&mut previous, &mut key);
        }
        Ok(removals == self.start(self.pages.len()).removals
            && (removals == 0 || !self.id.is_main()))
    }
}

/// Reads a run, and remembers the leaf that it was last in.
pub(super) struct RunReader<'r> {
    run: &'r StoredRun,
    own_page: Option<(usize, Box<IndexPage>)>,
    leaf: Option<IndexLeaf<'r>>,
}

#[derive(Clone, Copy)]
struct IndexLeaf<'r> {
    /// `None` if it is in the reader's own page.
    shared: Option<Node<'r>>,
    /// With the keys before it in the whole run.
    place: LeafPlace,
}

impl<'r> RunReader<'r> {
    /// Goes to the leaf of one page that `choose` leads to.
    #[inline]
    fn descend(
        &mut self,
        page: usize,
        choose: impl Fn(&Node<'_>, u64) -> Result<usize, Fault>,
    ) -> Result<()> {
        let shared: &'r IndexPage = self.run.pages.get(page).ok_or(Fault::Malformed)?;
        let start = self.run.start(page);
        self.leaf = None;
        self.leaf = Some(if shared.is_over_budget() {
            self.own_page.take_if(|(number, _)| *number != page);
            let (_, own) = self.own_page.get_or_insert_with(|| (page, Box::new(shared.unshared())));
            IndexLeaf { shared: None, place: own.descend(start, choose)?.1 }
        } else {
            let (node, place) = shared.descend(start, choose)?;
            IndexLeaf { shared: Some(node), place }
        });
        Ok(())
    }

    /// The leaf at hand, and the ranks of its keys.
    #[inline(always)]
    fn leaf(&self) -> Result<(Node<'_>, Range<u64>)> {
        let leaf = self.leaf.as_ref().expect("the reader has gone to a leaf");
        let node = match (leaf.shared, &self.own_page) {
            (Some(node), _) => node,
            (None, own) => own.as_ref().expect("the leaf is in it").1.node(leaf.place.pointer)?,
        };
        Ok((node, leaf.place.ranks()))
    }

    #[inline(always)]
    pub(super) fn leaf_with(&mut self, rank: u64) -> Result<(Node<'_>, Range<u64>)> {
        let has_it = |leaf: &IndexLeaf<'_>| leaf.place.ranks().contains(&rank);
        if !self.leaf.as_ref().is_some_and(has_it) {
            let page = self.run.ends.partition_point(|end| end.keys <= rank);
            self.descend(page, |node, start| {
                Ok((1..node.len)
                    .take_while(|&child| start + node.weight_before(child).keys <= rank)
                    .count())
            })?;
            if !self.leaf.as_ref().is_some_and(has_it) {
                return Err(Fault::Malformed.into());
            }
        }
        self.leaf()
    }

    /// How many keys are less than `key`. That is quick if it falls in the leaf at hand.
    #[inline]
    pub(super) fn rank_of(&mut self, key: &[u8]) -> Result<u64> {
        if self.leaf.is_some() {
            let (leaf, ranks) = self.leaf()?;
            let below = leaf.count_below(key)?;
            if (1..leaf.len).contains(&below) {
                return Ok((ranks.start + below as u64).min(self.run.len()));
            }
        }
        self.search(key)
    }

    #[inline]
    fn search(&mut self, key: &[u8]) -> Result<u64> {
        let page = self.run.page_of(key);
        self.descend(page, |node, _| Ok(node.count_below(key)?.saturating_sub(1)))?;
        let (leaf, ranks) = self.leaf()?;
        Ok((ranks.start + leaf.count_below(key)? as u64).min(self.run.ends[page].keys))
    }

    /// Puts the key of `rank` in `key`, and says whether it is a removal.
    #[inline(always)]
    pub(super) fn read(&mut self, rank: u64, key: &mut Vec<u8>) -> Result<bool> {
        let (leaf, ranks) = self.leaf_with(rank)?;
        let position = (rank - ranks.start) as usize;
        leaf.read_key(position, key)?;
        Ok(leaf.is_removal(position))
    }

    pub(super) fn removals_before(&mut self, rank: u64) -> Result<u64> {
        let all = self.run.start(self.run.pages.len());
        if all.removals == 0 || rank == all.keys {
            return Ok(all.removals);
        }
        let (leaf, ranks) = self.leaf_with(rank)?;
        let in_leaf = leaf.weight_before((rank - ranks.start) as usize).removals;
        Ok(in_leaf + self.leaf.map_or(0, |leaf| leaf.place.before.removals))
    }

    /// Shows `visit` each key in a range until it says `false`, and gives the rank that it stopped at. `key` is scratch.
    #[inline]
    pub(super) fn take_while(
        &mut self,
        mut wanted: Range<u64>,
        key: &mut Vec<u8>,
        mut visit: impl FnMut(&[u8]) -> Result<bool>,
    ) -> Result<u64> {
        while !wanted.is_empty() {
            let (leaf, ranks) = self.leaf_with(wanted.start)?;
            let positions = (wanted.start - ranks.start) as usize
                ..(wanted.end.min(ranks.end) - ranks.start) as usize;
            let taken = leaf.for_each_key(positions.clone(), key, &mut visit)?;
            wanted.start += taken as u64;
            if taken < positions.len() {
                break;
            }
        }
        Ok(wanted.start)
    }
}
