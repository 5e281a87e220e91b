//! Walking a range of an index, as the open transaction has changed it.

use std::sync::Arc;

use super::key::{FIRST_OF_VALUES, MISSING, Posting, successor};
use crate::engine::Objects;
use crate::error::Result;
use crate::heap::Fault;
use crate::model::Id;
use crate::pages::{Direction, KeyCursor, MemoryRun, StoredRun};

/// The keys from `low` up to but not including `high`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct KeyRange {
    pub(crate) low: Vec<u8>,
    pub(crate) high: Option<Vec<u8>>,
}

impl KeyRange {
    /// With an empty prefix it is the keys of all entries, and not those that the index keeps for itself.
    pub(crate) fn starting_with(prefix: &[u8]) -> Self {
        let low = if prefix.is_empty() { vec![FIRST_OF_VALUES] } else { prefix.to_vec() };
        Self { low, high: successor(prefix) }
    }

    /// The keys of the entries that have a value in the index's first field.
    pub(crate) fn of_values() -> Self {
        Self { low: vec![FIRST_OF_VALUES], high: Some(vec![MISSING]) }
    }

    /// Those of its keys that a walk meets after all that start with `prefix`.
    pub(crate) fn beyond(self, prefix: &[u8], direction: Direction) -> Self {
        self.intersection(match direction {
            Direction::Forward => {
                Self { low: successor(prefix).unwrap_or(vec![MISSING]), high: None }
            }
            Direction::Backward => Self { low: Vec::new(), high: Some(prefix.to_vec()) },
        })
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
}

/// A cursor whose keys are postings, and whose damage is put in the store's terms.
pub(crate) struct Scan<'t> {
    objects: &'t Objects,
    keys: KeyCursor<'t>,
}

impl<'t> Scan<'t> {
    #[inline]
    pub(super) fn new(
        objects: &'t Objects,
        stored: impl IntoIterator<Item = &'t StoredRun>,
        in_memory: Vec<Arc<MemoryRun>>,
        low: &[u8],
        high: Option<&[u8]>,
        direction: Direction,
    ) -> Result<Self> {
        match KeyCursor::new(stored, in_memory, low, high, direction) {
            Ok(keys) => Ok(Self { objects, keys }),
            Err(error) => Err(objects.explain(error)),
        }
    }

    #[inline(always)]
    pub(crate) fn next_key(&mut self) -> Result<Option<Posting<'_>>> {
        let key = self.keys.next().map_err(|error| self.objects.explain(error))?;
        Ok(key.map(Posting::split).transpose()?)
    }

    /// What `next_key` has just given.
    #[inline]
    pub(crate) fn last_key(&self) -> Result<Posting<'_>> {
        Ok(Posting::split(self.keys.last())?)
    }

    /// In a walk forward that is among the keys that start with `prefix`, passes over the rest of them. Gives how many.
    pub(crate) fn pass_all_starting(&mut self, prefix: &[u8]) -> Result<u64> {
        let mut pass = || {
            let before = self.keys.len()?;
            self.keys.seek(&successor(prefix).ok_or(Fault::Malformed)?)?;
            Ok(before.saturating_sub(self.keys.len()?))
        };
        pass().map_err(|error| self.objects.explain(error))
    }

    /// Adds the ids of the next keys to `ids` until that has `len`. Says `false` if there are no more.
    pub(crate) fn add_ids(&mut self, len: usize, ids: &mut Vec<Id>) -> Result<bool> {
        let wanted = len.saturating_sub(ids.len());
        let add = |key: &[u8]| {
            ids.push(Posting::split(key)?.id);
            Ok(())
        };
        self.keys.for_next(wanted, add).map_err(|error| self.objects.explain(error))
    }

    /// Shows `visit` each key that is left, in a walk forward.
    #[inline]
    pub(crate) fn for_each(mut self, visit: impl FnMut(Posting<'_>)) -> Result<()> {
        self.for_each_starting(&[], visit)
    }

    /// The same for those that start with `prefix`. It passes over those before.
    #[inline]
    pub(crate) fn for_each_starting(
        &mut self,
        prefix: &[u8],
        mut visit: impl FnMut(Posting<'_>),
    ) -> Result<()> {
        let visit = |key: &[u8]| Ok(Posting::split(key).map(&mut visit)?);
        self.keys.for_each_starting(prefix, visit).map_err(|error| self.objects.explain(error))
    }

    /// Shows `visit` each key that is left, with objects to read its entry through, until it says `true`.
    pub(crate) fn any(
        mut self,
        mut visit: impl FnMut(&Objects, Posting<'_>) -> Result<bool>,
    ) -> Result<()> {
        self.objects.repeat_until(|objects| {
            self.next_key()?.map_or(Ok(true), |posting| visit(objects, posting))
        })
    }

    /// Passes over up to `count` keys, and gives how many that was.
    pub(crate) fn pass(&mut self, count: u64) -> Result<u64> {
        self.keys.pass(count).map_err(|error| self.objects.explain(error))
    }

    /// How many keys there are, without reading them.
    pub(crate) fn count(mut self) -> Result<u64> {
        self.keys.len().map_err(|error| self.objects.explain(error))
    }
}
