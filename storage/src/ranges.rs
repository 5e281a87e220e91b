//! A set of file offsets, kept as ranges that neither overlap nor touch.

use std::ops::Range;

/// It also keeps its total, which a commit asks for.
#[derive(Clone, Debug, Default)]
pub(crate) struct RangeSet {
    ranges: rangemap::RangeSet<u64>,
    total_bytes: u64,
}

impl RangeSet {
    pub fn of(range: Range<u64>) -> Self {
        std::iter::once(range).collect()
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = Range<u64>> {
        self.ranges.iter().cloned()
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn total_bytes(&self) -> u64 {
        self.total_bytes
    }

    pub fn contains(&self, offset: u64) -> bool {
        self.ranges.contains(&offset)
    }

    /// The range that has `offset`.
    pub fn around(&self, offset: u64) -> Option<Range<u64>> {
        self.ranges.get(&offset).cloned()
    }

    pub fn covers(&self, range: &Range<u64>) -> bool {
        self.ranges.gaps(range).next().is_none()
    }

    pub fn insert(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.total_bytes += self.missing_bytes(&range);
            self.ranges.insert(range);
        }
    }

    pub fn remove(&mut self, range: Range<u64>) {
        if !range.is_empty() {
            self.total_bytes -= range.end - range.start - self.missing_bytes(&range);
            self.ranges.remove(range);
        }
    }

    pub fn without(mut self, other: &RangeSet) -> Self {
        for range in other.iter() {
            self.remove(range);
        }
        self
    }

    fn missing_bytes(&self, range: &Range<u64>) -> u64 {
        self.ranges.gaps(range).map(|gap| gap.end - gap.start).sum()
    }
}

impl FromIterator<Range<u64>> for RangeSet {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut set = Self::default();
        for range in ranges {
            set.insert(range);
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_set_agrees_with_a_bitmap() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut set = RangeSet::default();
        let mut bitmap = [false; 64];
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
