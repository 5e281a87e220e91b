//! A set of file offsets, kept as ranges that neither overlap nor touch.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub(crate) struct RangeSet {
    end_by_start: BTreeMap<u64, u64>,
    total_bytes: u64,
}

impl RangeSet {
    pub fn of(range: Range<u64>) -> Self {
        std::iter::once(range).collect()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Range<u64>> {
        self.end_by_start.iter().map(|(&start, &end)| start..end)
    }

    pub fn is_empty(&self) -> bool {
        self.end_by_start.is_empty()
    }

    pub fn total_bytes(&self) -> u64 {
        self.total_bytes
    }

    pub fn contains(&self, offset: u64) -> bool {
        self.around(offset).is_some()
    }

    /// The range that has `offset`.
    pub fn around(&self, offset: u64) -> Option<Range<u64>> {
        self.last_starting_before(offset + 1).filter(|range| offset < range.end)
    }

    pub fn covers(&self, range: &Range<u64>) -> bool {
        self.last_starting_before(range.start + 1).is_some_and(|own| range.end <= own.end)
    }

    pub fn insert(&mut self, mut range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        while let Some(other) = self.last_starting_before(range.end + 1)
            && other.end >= range.start
        {
            self.take(&other);
            range = range.start.min(other.start)..range.end.max(other.end);
        }
        self.put(range);
    }

    pub fn remove(&mut self, range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        while let Some(other) = self.last_starting_before(range.end)
            && other.end > range.start
        {
            self.take(&other);
            self.put(other.start..range.start);
            self.put(range.end..other.end);
        }
    }

    pub fn without(mut self, other: &RangeSet) -> Self {
        other.iter().for_each(|range| self.remove(range));
        self
    }

    fn last_starting_before(&self, offset: u64) -> Option<Range<u64>> {
        self.end_by_start.range(..offset).next_back().map(|(&start, &end)| start..end)
    }

    fn put(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.total_bytes += range.end - range.start;
            self.end_by_start.insert(range.start, range.end);
        }
    }

    fn take(&mut self, range: &Range<u64>) {
        self.total_bytes -= range.end - range.start;
        self.end_by_start.remove(&range.start);
    }
}

impl FromIterator<Range<u64>> for RangeSet {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut set = Self::default();
        ranges.into_iter().for_each(|range| set.insert(range));
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_set_agrees_with_a_bitmap() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (mut set, mut bitmap) = (RangeSet::default(), [false; 64]);
        for _ in 0..5000 {
            let start = rng.u64(0..56);
            let range = start..start + rng.u64(0..9);
            let present = rng.bool();
            bitmap[range.start as usize..range.end as usize].fill(present);
            if present {
                set.insert(range)
            } else {
                set.remove(range)
            }

            assert!((0..64).all(|offset| set.contains(offset) == bitmap[offset as usize]));
            assert_eq!(set.total_bytes(), bitmap.iter().filter(|&&bit| bit).count() as u64);
            assert!(set.iter().zip(set.iter().skip(1)).all(|(low, high)| low.end < high.start));
        }
    }
}
