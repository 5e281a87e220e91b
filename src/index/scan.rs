//! Walking a range of an index, as the open transaction has changed it.

use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::key::{FIRST_OF_VALUES, Posting, successor};
use super::pending::Overlay;
use crate::engine::Objects;
use crate::error::Result;
use crate::pages::{Direction, IndexNumber, MergedKeys, Tree};
use crate::schema::StoredIndex;

/// The keys from `low` up to but not including `high`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct KeyRange {
    pub(crate) low: Vec<u8>,
    pub(crate) high: Option<Vec<u8>>,
}

impl KeyRange {
    /// With an empty prefix it is the keys of all values, and not those that the index keeps for itself.
    pub(crate) fn starting_with(prefix: &[u8]) -> Self {
        let low = if prefix.is_empty() { vec![FIRST_OF_VALUES] } else { prefix.to_vec() };
        Self { low, high: successor(prefix) }
    }

    #[inline]
    pub(crate) fn contains(&self, key: &[u8]) -> bool {
        *self.low <= *key && self.high.as_deref().is_none_or(|high| key < high)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.high.as_ref().is_some_and(|high| *high <= self.low)
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.into_iter().chain(other.high).min() }
    }

    /// How many keys an index's pages have in this range. With side trees, it is the most that there can be.
    pub(crate) fn stored_count(&self, objects: &Objects, index: &StoredIndex) -> Result<u64> {
        objects.read_pages(|pages| {
            Ok(MergedKeys::new(pages, index.number, |tree| self.ranks(tree))?.most_left())
        })
    }

    fn ranks(&self, tree: &Tree) -> Result<std::ops::Range<u64>> {
        let start = tree.rank_of(&self.low)?;
        Ok(start
            ..self.high.as_deref().map_or(Ok(tree.len()), |high| tree.rank_of(high))?.max(start))
    }
}

pub(crate) struct Scan<'t> {
    objects: &'t Objects,
    keys: MergedKeys<'t>,
    direction: Direction,
    /// The key that was last given.
    key: Vec<u8>,
    changes: Option<Changes>,
    detours: &'t AtomicUsize,
}

/// What is left of the overlay, and the key from the pages that is waiting for its turn.
struct Changes {
    overlay: Arc<Overlay>,
    left: (Bound<Vec<u8>>, Bound<Vec<u8>>),
    next: Option<(Vec<u8>, bool)>,
    stored: Option<Vec<u8>>,
}

impl<'t> Scan<'t> {
    pub(super) fn new(
        objects: &'t Objects,
        index: IndexNumber,
        (overlay, detours): (Option<Arc<Overlay>>, &'t AtomicUsize),
        range: KeyRange,
        direction: Direction,
    ) -> Result<Self> {
        let keys =
            objects.read_pages(|pages| MergedKeys::new(pages, index, |tree| range.ranks(tree)))?;
        let changes = overlay.filter(|_| !range.is_empty()).map(|overlay| {
            let left =
                (Bound::Included(range.low), range.high.map_or(Bound::Unbounded, Bound::Excluded));
            let mut changes = Changes { overlay, left, next: None, stored: None };
            changes.advance(direction);
            changes
        });
        Ok(Self {
            objects,
            keys,
            direction,
            key: Vec::new(),
            detours,
            changes: changes.filter(|changes| changes.next.is_some()),
        })
    }

    #[inline]
    pub(crate) fn next_key(&mut self) -> Result<Option<Posting<'_>>> {
        let has_key = self.objects.read_pages(|_| match self.changes {
            Some(_) => self.merge_next(),
            None => self.keys.next(self.direction, &mut self.key),
        })?;
        Ok(has_key.then(|| Posting::split(&self.key)).transpose()?)
    }

    /// Shows `visit` each key that is left, in a walk forward.
    #[inline(always)]
    pub(crate) fn for_each(mut self, mut visit: impl FnMut(Posting<'_>)) -> Result<()> {
        if !self.jump_to(&[], &mut visit)? {
            while let Some(posting) = self.next_key()? {
                visit(posting);
            }
        }
        Ok(())
    }

    /// The same for those that start with `prefix`. Says `false` if it cannot jump there, since some are pending.
    #[inline(always)]
    pub(super) fn jump_to(
        &mut self,
        prefix: &[u8],
        mut visit: impl FnMut(Posting<'_>),
    ) -> Result<bool> {
        if self.changes.is_some() {
            return Ok(false);
        }
        let visit = |key: &[u8]| Ok(Posting::split(key).map(&mut visit)?);
        self.objects
            .read_pages(|_| self.keys.for_each_starting(prefix, &mut self.key, visit))
            .map(|()| true)
    }

    fn merge_next(&mut self) -> Result<bool> {
        let Some(changes) = &mut self.changes else { return Ok(false) };
        loop {
            if changes.stored.is_none() && self.keys.next(self.direction, &mut self.key)? {
                changes.stored = Some(self.key.clone());
            }
            let is_first = |stored: &mut Vec<u8>| {
                changes
                    .next
                    .as_ref()
                    .is_none_or(|(changed, _)| self.direction.is_before(&*stored, changed))
            };
            if let Some(stored) = changes.stored.take_if(is_first) {
                self.key = stored;
                return Ok(true);
            }
            let Some((changed, is_present)) = changes.advance(self.direction) else {
                return Ok(false);
            };
            changes.stored.take_if(|stored| *stored == changed);
            if is_present {
                self.key = changed;
                return Ok(true);
            }
            self.detours.fetch_add(1, Relaxed);
        }
    }

    /// Passes over up to `count` keys, and gives how many that was.
    pub(crate) fn pass(&mut self, count: u64) -> Result<u64> {
        self.objects.read_pages(|_| {
            let mut passed = self.pass_unchanged(count)?;
            while passed < count {
                let has_key = match self.changes {
                    Some(_) => self.merge_next()?,
                    None => self.keys.next(self.direction, &mut self.key)?,
                };
                if !has_key {
                    break;
                }
                self.detours.fetch_add(1, Relaxed);
                passed += 1 + self.pass_unchanged(count - passed - 1)?;
            }
            Ok(passed)
        })
    }

    /// Passes over up to `count` of the pages' keys that come before the next change, unread.
    fn pass_unchanged(&mut self, count: u64) -> Result<u64> {
        let MergedKeys::One(keys) = &mut self.keys else { return Ok(0) };
        let changed_rank = match &self.changes {
            Some(Changes { stored: Some(_), .. }) => return Ok(0),
            Some(Changes { next: Some((key, _)), .. }) => Some(keys.tree().rank_of(key)?),
            _ => None,
        };
        let ranks = &mut keys.ranks;
        let before_change = changed_rank.map_or(u64::MAX, |rank| match self.direction {
            Direction::Forward => rank.saturating_sub(ranks.start),
            Direction::Backward => ranks.end.saturating_sub(rank + 1),
        });
        let passed = count.min(ranks.end - ranks.start).min(before_change);
        match self.direction {
            Direction::Forward => ranks.start += passed,
            Direction::Backward => ranks.end -= passed,
        }
        Ok(passed)
    }
}

impl Changes {
    /// Finds the next change, and gives the one that was next.
    fn advance(&mut self, direction: Direction) -> Option<(Vec<u8>, bool)> {
        let (low, high) = &mut self.left;
        let mut left = self
            .overlay
            .range::<[u8], _>((low.as_ref().map(Vec::as_slice), high.as_ref().map(Vec::as_slice)));
        let (next, passed) = if direction == Direction::Forward {
            (left.next(), low)
        } else {
            (left.next_back(), high)
        };
        let next = next.map(|(key, &is_present)| (key.to_vec(), is_present));
        if let Some((key, _)) = &next {
            *passed = Bound::Excluded(key.clone());
        }
        std::mem::replace(&mut self.next, next)
    }
}
