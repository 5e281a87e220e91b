//! The numbers that transactions have given out and no commit has recorded, as the header holds them.
//!
//! The header has room for a fixed number of *spans*, each a range of counters with the number below which they
//! are reserved. When there are too many, two neighbours become one. That reserves more, and never less.

use super::cursor::{Cursor, put_list};
use super::{BLOCK_BYTES, checksum};

pub(crate) const RESERVATIONS_AT: u64 = 1024;
pub(crate) const RESERVATIONS_BYTES: usize = (BLOCK_BYTES - RESERVATIONS_AT) as usize;

/// A checksum and a count come first.
const MAX_SPANS: usize = (RESERVATIONS_BYTES - 8) / 16;
/// Far beyond any real number, and far from overflow.
const MAX_END: u64 = 1 << 62;

/// Which numbers of each counter are not to be given out again.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reservations {
    /// In order, and clear of each other.
    spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Span {
    first: u32,
    last: u32,
    end: u64,
}

impl Span {
    /// How many numbers it reserves.
    fn size(self) -> u128 {
        (u128::from(self.last - self.first) + 1) * u128::from(self.end)
    }

    fn joined_with(self, next: Self) -> Self {
        Self { first: self.first, last: next.last, end: self.end.max(next.end) }
    }
}

impl Reservations {
    /// The counter's numbers below this are reserved.
    pub(crate) fn end_of(&self, counter: u32) -> u64 {
        let span = self.spans.get(self.spans.partition_point(|span| span.last < counter));
        span.filter(|span| span.first <= counter).map_or(0, |span| span.end)
    }

    pub(crate) fn reserve(&mut self, counter: u32, end: u64) {
        if end <= self.end_of(counter) {
            return;
        }
        let own = Span { first: counter, last: counter, end };
        let at = self.spans.partition_point(|span| span.last < counter);
        match self.spans.get(at).copied().filter(|old| old.first <= counter) {
            None => self.spans.insert(at, own),
            Some(old) => {
                let before = (old.first < counter).then(|| Span { last: counter - 1, ..old });
                let after = (counter < old.last).then(|| Span { first: counter + 1, ..old });
                self.spans.splice(at..=at, [before, Some(own), after].into_iter().flatten());
            }
        }
        while self.spans.len() > MAX_SPANS {
            self.join_closest();
        }
    }

    /// Joins the two neighbours for which that wastes the fewest numbers. The first span is left alone, since
    /// the first counter has few numbers to spare.
    fn join_closest(&mut self) {
        let waste = |at: &usize| {
            let [span, next] = [self.spans[*at], self.spans[at + 1]];
            span.joined_with(next).size() - span.size() - next.size()
        };
        let at = (1..self.spans.len() - 1).min_by_key(waste).expect("there are many spans");
        let next = self.spans.remove(at + 1);
        self.spans[at] = self.spans[at].joined_with(next);
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut list = Vec::new();
        put_list(&mut list, &self.spans, |span, out| {
            out.extend(span.first.to_le_bytes());
            out.extend(span.last.to_le_bytes());
            out.extend(span.end.to_le_bytes());
        });
        [&checksum::embedded(&[&list]).to_le_bytes(), &list[..]].concat()
    }

    /// Bytes that make no sense reserve nothing. They are zeros, or were torn by a power cut, which has also
    /// ended every program that held such a number.
    pub(crate) fn decode(bytes: &[u8]) -> Self {
        Self::decode_whole(bytes).unwrap_or_default()
    }

    fn decode_whole(bytes: &[u8]) -> Option<Self> {
        let mut cursor = Cursor(bytes);
        let stored_checksum = cursor.u32()?;
        let list = cursor.0;
        let spans: Vec<Span> = cursor.list(|cursor| {
            let span = Span { first: cursor.u32()?, last: cursor.u32()?, end: cursor.u64()? };
            (span.first <= span.last && span.end <= MAX_END).then_some(span)
        })?;
        let is_sound = stored_checksum
            == checksum::embedded(&[&list[..list.len() - cursor.0.len()]])
            && spans.is_sorted_by(|span, next| span.last < next.first);
        is_sound.then_some(Self { spans })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn reservations_are_exact_while_they_fit_and_never_too_low_afterwards() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut reservations = Reservations::default();
        let mut wanted = BTreeMap::from([(0, 0)]);
        for _ in 0..3000 {
            let counter = rng.u32(0..600);
            let end = rng.u64(1..100_000);
            reservations.reserve(counter, end);
            wanted.entry(counter).and_modify(|old| *old = end.max(*old)).or_insert(end);

            let bytes = reservations.encode();
            assert!(bytes.len() <= RESERVATIONS_BYTES);
            assert_eq!(Reservations::decode(&bytes), reservations);
            for (&counter, &end) in &wanted {
                let is_exact = wanted.len() <= MAX_SPANS || counter == 0;
                let found = reservations.end_of(counter);
                assert!(found == end || found > end && !is_exact, "{counter}: {found} for {end}");
            }
        }
    }
}
