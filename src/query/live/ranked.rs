//! Results in order, in chunks, so that one is put in or found without touching the rest.

use crate::query::position::Spot;

const CHUNK_LEN: usize = 512;

pub(super) struct Ranked {
    /// None is empty.
    chunks: Vec<Vec<Spot>>,
    len: usize,
    is_reversed: bool,
}

impl Ranked {
    pub(super) fn of(sorted: Vec<Spot>, is_reversed: bool) -> Self {
        let len = sorted.len();
        let mut spots = sorted.into_iter();
        let chunks = (0..len.div_ceil(CHUNK_LEN)).map(|_| spots.by_ref().take(CHUNK_LEN).collect());
        Self { chunks: chunks.collect(), len, is_reversed }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn from(&self, mut place: usize) -> impl Iterator<Item = &Spot> {
        let chunks = if place < self.len { &self.chunks[..] } else { &[] };
        chunks.iter().flat_map(move |chunk| {
            let skipped = place.min(chunk.len());
            place -= skipped;
            &chunk[skipped..]
        })
    }

    /// The chunk where `spot` belongs, and its place there.
    fn find(&self, spot: &Spot) -> (usize, usize) {
        let is_before = |other: &Spot| other.compare(spot, self.is_reversed).is_lt();
        let chunk = self.chunks.partition_point(|chunk| chunk.last().is_some_and(is_before));
        let chunk = chunk.min(self.chunks.len().saturating_sub(1));
        (chunk, self.chunks.get(chunk).map_or(0, |chunk| chunk.partition_point(is_before)))
    }

    pub(super) fn place_of(&self, spot: &Spot) -> usize {
        let (chunk, place) = self.find(spot);
        self.chunks[..chunk].iter().map(Vec::len).sum::<usize>() + place
    }

    pub(super) fn insert(&mut self, spot: Spot) {
        let (index, place) = self.find(&spot);
        self.len += 1;
        let Some(chunk) = self.chunks.get_mut(index) else { return self.chunks.push(vec![spot]) };
        chunk.insert(place, spot);
        if chunk.len() == 2 * CHUNK_LEN {
            let second = chunk.split_off(CHUNK_LEN);
            self.chunks.insert(index + 1, second);
        }
    }

    pub(super) fn remove(&mut self, spot: &Spot) {
        let (index, place) = self.find(spot);
        let Some(chunk) = self.chunks.get_mut(index).filter(|chunk| chunk.get(place) == Some(spot))
        else {
            return;
        };
        chunk.remove(place);
        self.len -= 1;
        if chunk.is_empty() {
            self.chunks.remove(index);
        }
    }

    /// Keeps the first `len`, and gives the last of those.
    pub(super) fn truncate(&mut self, len: usize) -> Option<Spot> {
        let kept: Vec<_> =
            std::mem::take(&mut self.chunks).into_iter().flatten().take(len).collect();
        let last = kept.last().cloned();
        *self = Self::of(kept, self.is_reversed);
        last
    }
}
