//! The one way to read an index: a cursor that merges its runs, and drops the keys that cancel.

use std::ops::Range;
use std::sync::Arc;

use super::memory::MemoryRun;
use super::stored::{RunReader, StoredRun};
use crate::error::Result;
use crate::pages::rows::Direction;

/// After this many keys in a row have cancelled, the cursor jumps over the rest by counting. The front of a queue is
/// one long stretch of those.
const MAX_CANCELLED_IN_A_ROW: usize = 16;

/// Walks the keys that some runs have between them, in one range.
pub(crate) struct KeyCursor<'r> {
    direction: Direction,
    /// The run with the most keys in the range. Usually it has them all, and nothing is merged.
    lead: RunKeys<'r>,
    /// The other runs that have keys left, with the one whose next key comes first at the end.
    others: Vec<RunHead<'r>>,
    /// Whether the runs are all that an index has, so that each removal meets the key that it removes.
    is_whole: bool,
    key: Vec<u8>,
}

/// A run, with the next key that it would give.
struct RunHead<'r> {
    keys: Box<RunKeys<'r>>,
    key: Vec<u8>,
    is_removal: bool,
}

/// The keys that are left of one run.
struct RunKeys<'r> {
    source: RunSource<'r>,
    ranks: Range<u64>,
}

enum RunSource<'r> {
    Stored(RunReader<'r>),
    Memory(Arc<MemoryRun>),
}

impl RunKeys<'_> {
    fn len(&self) -> u64 {
        self.ranks.end - self.ranks.start
    }

    /// Where `key` would be among the keys that are left.
    #[inline]
    fn rank_of(&mut self, key: &[u8]) -> Result<u64> {
        let Range { start, end } = self.ranks;
        Ok(match &mut self.source {
            _ if start == end => start,
            RunSource::Stored(reader) => reader.rank_of(key)?.clamp(start, end),
            RunSource::Memory(run) => run.rank_of(key, start as usize..end as usize) as u64,
        })
    }

    /// Puts the key that is `skipped` from the near end in `key`, and says whether it is a removal.
    #[inline(always)]
    fn peek(
        &mut self,
        direction: Direction,
        skipped: u64,
        key: &mut Vec<u8>,
    ) -> Result<Option<bool>> {
        let rank = match direction {
            _ if skipped >= self.len() => return Ok(None),
            Direction::Forward => self.ranks.start + skipped,
            Direction::Backward => self.ranks.end - 1 - skipped,
        };
        match &mut self.source {
            RunSource::Stored(reader) => reader.read(rank, key).map(Some),
            RunSource::Memory(run) => {
                run.key(rank as usize).clone_into(key);
                Ok(Some(run.is_removal(rank as usize)))
            }
        }
    }

    #[inline(always)]
    fn advance(&mut self, direction: Direction, count: u64) {
        debug_assert!(count <= self.len());
        match direction {
            Direction::Forward => self.ranks.start += count,
            Direction::Backward => self.ranks.end -= count,
        }
    }

    /// How many keys some ranks add, less how many they remove.
    fn net_count(&mut self, ranks: Range<u64>) -> Result<i64> {
        let [start, end] = match &mut self.source {
            RunSource::Stored(reader) => {
                [reader.removals_before(ranks.start)?, reader.removals_before(ranks.end)?]
            }
            RunSource::Memory(run) => {
                [ranks.start, ranks.end].map(|rank| run.removals_before(rank as usize) as u64)
            }
        };
        Ok((ranks.end - ranks.start) as i64 - 2 * (end as i64 - start as i64))
    }
}

impl<'r> KeyCursor<'r> {
    /// The keys from `low` up to but not including `high`. The runs must be all of an index that have such keys.
    #[inline]
    pub(crate) fn new(
        stored: impl IntoIterator<Item = &'r StoredRun>,
        in_memory: Vec<Arc<MemoryRun>>,
        low: &[u8],
        high: Option<&[u8]>,
        direction: Direction,
    ) -> Result<Self> {
        let stored = stored
            .into_iter()
            .map(|run| RunKeys { source: RunSource::Stored(run.reader()), ranks: 0..run.len() });
        let in_memory = in_memory
            .into_iter()
            .map(|run| RunKeys { ranks: 0..run.len() as u64, source: RunSource::Memory(run) });
        let mut lead: Option<RunKeys<'r>> = None;
        let mut others = Vec::new();
        for mut keys in stored.chain(in_memory) {
            keys.ranks.start = keys.rank_of(low)?;
            if let Some(high) = high {
                keys.ranks.end = keys.rank_of(high)?;
            }
            let shorter = match &lead {
                Some(lead) if lead.len() >= keys.len() => Some(keys),
                _ => lead.replace(keys),
            };
            if let Some(keys) = shorter.filter(|keys| keys.len() > 0) {
                others.push(RunHead { keys: Box::new(keys), key: Vec::new(), is_removal: false });
            }
        }
        let lead = lead
            .unwrap_or_else(|| RunKeys { source: RunSource::Memory(Arc::default()), ranks: 0..0 });
        let mut cursor = Self {
            direction,
            lead,
            others,
            is_whole: true,
            key: Vec::with_capacity(low.len() + 32),
        };
        if !cursor.others.is_empty() {
            cursor.read_heads()?;
        }
        Ok(cursor)
    }

    /// The same for runs that are neighbours in their stack, and are to become one. It gives removals too.
    pub(super) fn for_merging(
        stored: impl IntoIterator<Item = &'r StoredRun>,
        in_memory: Vec<Arc<MemoryRun>>,
        low: &[u8],
        high: Option<&[u8]>,
    ) -> Result<Self> {
        Ok(Self { is_whole: false, ..Self::new(stored, in_memory, low, high, Direction::Forward)? })
    }

    /// The runs as one, which must be neighbours in their stack.
    pub(crate) fn merged(runs: Vec<Arc<MemoryRun>>) -> MemoryRun {
        let mut merged = MemoryRun::default();
        let filled = Self::for_merging([], runs, &[], None)
            .and_then(|mut keys| keys.fill(&mut merged, usize::MAX));
        filled.expect("memory is not damaged");
        merged
    }

    /// Adds keys to `batch` until they take about `most_bytes`.
    pub(super) fn fill(&mut self, batch: &mut MemoryRun, most_bytes: usize) -> Result<()> {
        while batch.text_bytes() < most_bytes
            && let Some(is_removal) = self.advance()?
        {
            if batch.last().is_some_and(|last| *last >= *self.key) {
                return Err(crate::heap::Fault::Malformed.into());
            }
            batch.push(&self.key, is_removal);
        }
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn next(&mut self) -> Result<Option<&[u8]>> {
        Ok(self.advance()?.map(|_| &self.key[..]))
    }

    /// Shows `visit` the next `count` keys. Says `false` if there are no more.
    #[inline]
    pub(crate) fn for_next(
        &mut self,
        count: usize,
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<bool> {
        if self.direction == Direction::Forward
            && self.others.is_empty()
            && let RunKeys { source: RunSource::Stored(reader), ranks } = &mut self.lead
        {
            let end = ranks.end.min(ranks.start.saturating_add(count as u64));
            let take = |key: &[u8]| visit(key).map(|()| true);
            ranks.start = reader.take_while(ranks.start..end, &mut self.key, take)?;
            return Ok(!ranks.is_empty());
        }
        for _ in 0..count {
            let Some(key) = self.next()? else { return Ok(false) };
            visit(key)?;
        }
        Ok(true)
    }

    /// Goes to the next key, and says whether it is a removal.
    #[inline(always)]
    fn advance(&mut self) -> Result<Option<bool>> {
        let mut cancelled = 0;
        loop {
            let own = self.lead.peek(self.direction, 0, &mut self.key)?;
            let is_first = |other: &RunHead<'_>| {
                own.is_some() && self.direction.is_before(&self.key, &other.key)
            };
            if self.others.last().is_none_or(is_first) {
                self.lead.advance(self.direction, own.is_some().into());
                return Ok(own);
            } else if let Some(is_removal) = self.take_from_others(own)? {
                return Ok(Some(is_removal));
            }
            cancelled += 1;
            if cancelled == MAX_CANCELLED_IN_A_ROW && self.is_whole {
                self.jump(0)?;
            }
        }
    }

    /// Takes the first key of the other runs from each run that has it. `None` if it cancels. `own` is the sign of the
    /// lead's next key, which is in `self.key`.
    fn take_from_others(&mut self, own: Option<bool>) -> Result<Option<bool>> {
        let first = &self.others.last().expect("another run has a key").key;
        let mut net_count = 0_i32;
        let sign = |is_removal| if is_removal { -1 } else { 1 };
        match own {
            Some(is_removal) if self.key == *first => {
                net_count += sign(is_removal);
                self.lead.advance(self.direction, 1);
            }
            _ => self.key.clone_from(first),
        }
        while let Some(mut head) = self.others.pop_if(|head| head.key == self.key) {
            net_count += sign(head.is_removal);
            head.keys.advance(self.direction, 1);
            self.put_back(head)?;
        }
        Ok((net_count % 2 != 0).then_some(net_count < 0))
    }

    /// Reads a run's next key, and lists the run by that.
    fn put_back(&mut self, mut head: RunHead<'r>) -> Result<()> {
        if let Some(is_removal) = head.keys.peek(self.direction, 0, &mut head.key)? {
            let position = self
                .others
                .partition_point(|other| self.direction.is_before(&head.key, &other.key));
            self.others.insert(position, RunHead { is_removal, ..head });
        }
        Ok(())
    }

    fn read_heads(&mut self) -> Result<()> {
        std::mem::take(&mut self.others).into_iter().try_for_each(|head| self.put_back(head))
    }

    fn runs(&mut self) -> impl Iterator<Item = &mut RunKeys<'r>> {
        [&mut self.lead].into_iter().chain(self.others.iter_mut().map(|head| &mut *head.keys))
    }

    /// The key that [`next`](Self::next) has just given.
    #[inline]
    pub(crate) fn last(&self) -> &[u8] {
        &self.key
    }

    /// Passes over the keys below `key`, in a walk forward.
    #[inline]
    pub(crate) fn seek(&mut self, key: &[u8]) -> Result<()> {
        debug_assert_eq!(self.direction, Direction::Forward);
        self.lead.ranks.start = self.lead.rank_of(key)?;
        while let Some(mut head) = self.others.pop_if(|head| *head.key < *key) {
            head.keys.ranks.start = head.keys.rank_of(key)?.max(head.keys.ranks.start + 1);
            self.put_back(head)?;
        }
        Ok(())
    }

    /// Shows `visit` each key that is left and starts with `prefix`, in a walk forward.
    #[inline]
    pub(crate) fn for_each_starting(
        &mut self,
        prefix: &[u8],
        mut visit: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        if !prefix.is_empty() {
            self.seek(prefix)?;
        }
        // Prefixes are short, so a call to compare them would cost more than this.
        let starts_so =
            |key: &[u8]| key.len() >= prefix.len() && key.iter().zip(prefix).all(|(a, b)| a == b);
        loop {
            let other = self.others.last().map(|head| &head.key[..]).filter(|key| starts_so(key));
            let mut take = |key: &[u8]| {
                let is_next = other.map_or_else(|| starts_so(key), |other| key < other);
                if is_next { visit(key).map(|()| true) } else { Ok(false) }
            };
            let RunKeys { source, ranks } = &mut self.lead;
            match source {
                RunSource::Stored(reader) => {
                    ranks.start = reader.take_while(ranks.clone(), &mut self.key, take)?
                }
                RunSource::Memory(run) => {
                    while !ranks.is_empty() && take(run.key(ranks.start as usize))? {
                        ranks.start += 1;
                    }
                }
            }
            if other.is_none() {
                return Ok(());
            }
            let own = self.lead.peek(Direction::Forward, 0, &mut self.key)?;
            if self.take_from_others(own)?.is_some() {
                visit(&self.key)?;
            }
        }
    }

    /// How many keys are left.
    pub(crate) fn len(&mut self) -> Result<u64> {
        let counts = self.runs().map(|keys| keys.net_count(keys.ranks.clone()));
        Ok(counts.sum::<Result<i64>>()?.max(0) as u64)
    }

    /// Passes over up to `count` keys, and gives how many that was.
    pub(crate) fn pass(&mut self, count: u64) -> Result<u64> {
        let mut passed = if self.is_whole { self.jump(count)? } else { 0 };
        while passed < count && self.advance()?.is_some() {
            passed += 1;
        }
        Ok(passed)
    }

    /// Passes over nearly `most` keys without reading them, and gives how many. It takes ever longer strides until
    /// one would go too far, and then ever shorter ones.
    fn jump(&mut self, most: u64) -> Result<u64> {
        let direction = self.direction;
        let mut passed = 0;
        let mut stride = most.max(1);
        let mut has_overshot = false;
        while stride > 0 && !self.others.is_empty() {
            let pivot = self.key_at_stride(stride)?;
            let mut steps = Vec::new();
            let mut net_count = 0;
            for keys in self.runs() {
                let ranks = match (&pivot, direction) {
                    (None, _) => keys.ranks.clone(),
                    (Some(pivot), Direction::Forward) => {
                        keys.ranks.start..keys.rank_of(&[pivot, &[0][..]].concat())?
                    }
                    (Some(pivot), Direction::Backward) => keys.rank_of(pivot)?..keys.ranks.end,
                };
                steps.push(ranks.end - ranks.start);
                net_count += keys.net_count(ranks)?;
            }
            let count = net_count.max(0) as u64;
            // Only malformed runs can give a stride that goes nowhere.
            if count > most - passed || steps.iter().all(|&step| step == 0) {
                has_overshot = true;
                stride /= 2;
                continue;
            }
            for (keys, step) in self.runs().zip(steps) {
                keys.advance(direction, step);
            }
            self.read_heads()?;
            passed += count;
            if !has_overshot {
                stride = stride.saturating_mul(2);
            }
        }
        if self.others.is_empty() {
            let step = self.lead.len().min(most - passed);
            self.lead.advance(direction, step);
            passed += step;
        }
        Ok(passed)
    }

    /// The nearest key up to which some run has `stride` keys. `None` if none has so many left.
    fn key_at_stride(&mut self, stride: u64) -> Result<Option<Vec<u8>>> {
        let direction = self.direction;
        let mut nearest: Option<Vec<u8>> = None;
        for keys in self.runs() {
            let mut key = Vec::new();
            if keys.peek(direction, stride - 1, &mut key)?.is_some()
                && nearest.as_ref().is_none_or(|nearest| direction.is_before(&key, nearest))
            {
                nearest = Some(key);
            }
        }
        Ok(nearest)
    }
}
