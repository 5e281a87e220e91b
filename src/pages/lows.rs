//! Finding the page that owns an id.

use std::ops::Range;

use crate::model::Id;

/// The lowest id of each page of a soup, in order.
#[derive(Clone, Default)]
pub(super) struct Lows {
    lows: Vec<Id>,
    /// The mean number of pages to an id, times 2³².
    density: u64,
}

impl Lows {
    pub(super) const NONE: Self = Self { lows: Vec::new(), density: 0 };

    pub(super) fn new(lows: Vec<Id>) -> Self {
        let density = match lows[..] {
            [first, .., last] => {
                ((lows.len() as u64 - 1) << 32) / last.saturating_sub(first).max(1)
            }
            _ => 0,
        };
        Self { lows, density }
    }

    pub(super) fn all(&self) -> &[Id] {
        &self.lows
    }

    pub(super) fn replace(&mut self, range: Range<usize>, lows: impl Iterator<Item = Id>) {
        self.lows.splice(range, lows);
        *self = Self::new(std::mem::take(&mut self.lows));
    }

    /// Pages tend to have about as many ids as each other, so this looks around a guess before it searches.
    #[inline(always)]
    pub(super) fn index_of(&self, id: Id) -> Option<usize> {
        let guess =
            (id.wrapping_sub(*self.lows.first()?).wrapping_mul(self.density) >> 32) as usize;
        let start = guess.saturating_sub(1).min(self.lows.len().saturating_sub(4));
        match self.lows.get(start..start + 4) {
            Some(&[a, b, c, d]) if a <= id && (id < d) | (start + 4 == self.lows.len()) => {
                Some(start + usize::from(b <= id) + usize::from(c <= id) + usize::from(d <= id))
            }
            _ => self.lows.partition_point(|&low| low <= id).checked_sub(1),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owner_is_the_last_page_that_starts_at_or_before_the_id() {
        let rng = &mut fastrand::Rng::with_seed(0);
        for (len, widest) in (0..40).flat_map(|len| [(len, 1), (len, 9), (len, 1 << 56)]) {
            let mut low = rng.u64(..100);
            let all = Vec::from_iter((0..len).map(|_| {
                low += rng.u64(1..=widest);
                low
            }));
            let lows = Lows::new(all.clone());
            for id in all.iter().flat_map(|low| [low - 1, *low, low + 1]).chain([0, Id::MAX]) {
                assert_eq!(
                    lows.index_of(id),
                    all.iter().rposition(|&low| low <= id),
                    "{id} in {all:?}"
                );
            }
        }
    }
}
