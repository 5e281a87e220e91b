//! Walking ranges of an index, from any place and in either direction.
//!
//! In an order by fields, the entries whose first field is null come last, even in reverse. So the walk has two parts,
//! the keys with a value and those without, and goes through each in its own direction.

use std::collections::VecDeque;
use std::sync::Arc;

use super::Opening;
use crate::error::Result;
use crate::index::key::{self, MISSING};
use crate::index::{KeyRange, Scan};
use crate::model::Id;
use crate::pages::Direction;
use crate::query::plan::{Fit, KeyOrder};
use crate::query::state::State;

/// In a mirrored walk, up to this many entries with one key are turned round in memory. More get a scan of their own.
const MAX_TIES: usize = 64;
const MAX_READ_AHEAD: usize = 4096;

pub(in crate::query) struct IndexRange<'v> {
    state: &'v State,
    fit: Arc<Fit>,
    direction: Direction,
    /// The ids that come first, with the next one last.
    ready: Vec<Id>,
    /// Then the keys of this.
    scan: Option<Scan<'v>>,
    /// Then these.
    segments: VecDeque<Segment>,
    /// How many ids of a mirrored range have been read. It reads as many again at once, since each read is a search.
    mirrored_len: usize,
}

enum Segment {
    Plain(KeyRange),
    /// Its keys go against the walk's direction, and the ids of each key go with it.
    Mirrored(KeyRange),
}

impl<'v> IndexRange<'v> {
    pub(super) fn new(
        state: &'v State,
        fit: Arc<Fit>,
        order: KeyOrder,
        opening: Opening<'_>,
    ) -> Self {
        let direction = opening.direction();
        let segments = match order {
            KeyOrder::OfIndex => by_keys(&fit, opening),
            KeyOrder::OfFields | KeyOrder::Mirrored => by_fields(&fit, order, opening),
        };
        Self { state, fit, direction, ready: Vec::new(), scan: None, segments, mirrored_len: 0 }
    }

    pub(super) fn pull(&mut self, len: usize, out: &mut Vec<Id>) -> Result<bool> {
        while out.len() < len {
            if !self.ready.is_empty() {
                let first = self.ready.len().saturating_sub(len - out.len());
                out.extend(self.ready.drain(first..).rev());
            } else if let Some(scan) = &mut self.scan {
                if !scan.add_ids(len, out)? {
                    self.scan = None;
                }
            } else if !self.open_segment(len - out.len())? {
                break;
            }
        }
        Ok(!out.is_empty())
    }

    pub(super) fn skip(&mut self, count: u64) -> Result<u64> {
        let mut left = count;
        while left > 0 {
            if !self.ready.is_empty() {
                let skipped = left.min(self.ready.len() as u64);
                self.ready.truncate(self.ready.len() - skipped as usize);
                left -= skipped;
            } else if let Some(scan) = &mut self.scan {
                left -= scan.pass(left)?;
                self.scan.take_if(|_| left > 0);
            } else if let Some(Segment::Mirrored(range)) = self.segments.front() {
                let range = range.clone();
                self.segments.pop_front();
                left -= self.skip_whole_keys(range, left)?;
            } else if !self.open_segment(1)? {
                break;
            }
        }
        Ok(count - left)
    }

    /// Starts on the next segment, of which about `len` ids are wanted. Says whether there is one.
    fn open_segment(&mut self, len: usize) -> Result<bool> {
        match self.segments.pop_front() {
            None => return Ok(false),
            Some(Segment::Plain(range)) => self.open_plain(&range)?,
            Some(Segment::Mirrored(range)) => {
                self.read_mirrored(range, len.max(self.mirrored_len.min(MAX_READ_AHEAD)))?;
                self.mirrored_len += self.ready.len();
            }
        }
        Ok(true)
    }

    fn open_plain(&mut self, range: &KeyRange) -> Result<()> {
        self.scan = Some(self.state.scan(&self.fit.index, range, self.direction)?);
        Ok(())
    }

    /// Makes the ids of the next few keys of a mirrored range ready, and puts back the rest of it.
    fn read_mirrored(&mut self, range: KeyRange, len: usize) -> Result<()> {
        let against = self.direction.opposite();
        let mut keys = self.state.scan(&self.fit.index, &range, against)?;
        let mut key = Vec::new();
        let mut ties_start = 0;
        while let Some(posting) = keys.next_key()? {
            if posting.key != key {
                self.ready[ties_start..].reverse();
                ties_start = self.ready.len();
                if self.ready.len() >= len {
                    self.segments.push_front(Segment::Mirrored(range.beyond(&key, against)));
                    break;
                }
                posting.key.clone_into(&mut key);
            }
            if self.ready.len() - ties_start == MAX_TIES {
                self.ready.truncate(ties_start);
                self.put_back_from(&key, range);
                break;
            }
            self.ready.push(posting.id);
        }
        self.ready[ties_start..].reverse();
        self.ready.reverse();
        Ok(())
    }

    /// Puts back what a mirrored range has from `key` on, with that key as a segment of its own.
    fn put_back_from(&mut self, key: &[u8], range: KeyRange) {
        self.segments.push_front(Segment::Mirrored(range.beyond(key, self.direction.opposite())));
        self.segments.push_front(Segment::Plain(KeyRange::starting_with(key)));
    }

    /// Passes over the keys of a mirrored range that are wholly among its first `count` entries, and gives how many
    /// entries that was.
    fn skip_whole_keys(&mut self, range: KeyRange, count: u64) -> Result<u64> {
        let against = self.direction.opposite();
        let mut keys = self.state.scan(&self.fit.index, &range, against)?;
        let passed = keys.pass(count)?;
        let Some(posting) = keys.next_key()? else { return Ok(passed) };
        let before = range.clone().beyond(posting.key, self.direction);
        self.put_back_from(posting.key, range);
        self.state.scan(&self.fit.index, &before, against)?.pass(u64::MAX)
    }
}

/// The parts of a fit's ranges that are within `bounds`, as a walk in `direction` meets them.
fn within(fit: &Fit, bounds: &KeyRange, direction: Direction) -> Vec<KeyRange> {
    let ranges = fit.ranges.iter().map(|range| range.clone().intersection(bounds.clone()));
    let mut ranges: Vec<_> = ranges.filter(|range| !range.is_empty()).collect();
    if direction == Direction::Backward {
        ranges.reverse();
    }
    ranges
}

/// The keys that a walk meets from one entry's on.
fn from_entry(mut key: Vec<u8>, id: Id, direction: Direction) -> KeyRange {
    // From the very first id, it is to meet all that start with the key, and further parts may follow that.
    if id != direction.start() {
        key::write_id_start(id, &mut key);
    }
    match direction {
        Direction::Forward => KeyRange { low: key, high: None },
        Direction::Backward => KeyRange { low: Vec::new(), high: key::successor(&key) },
    }
}

fn by_keys(fit: &Fit, opening: Opening<'_>) -> VecDeque<Segment> {
    let direction = opening.direction();
    let bounds = opening.from.map_or(KeyRange::default(), |spot| {
        // In the order of ids a spot has no key.
        let key = if spot.key.is_empty() { &fit.prefix } else { &spot.key };
        from_entry(key.clone(), spot.id, direction)
    });
    let ranges = within(fit, &bounds, direction).into_iter().chain(fit.beyond_references());
    ranges.map(Segment::Plain).collect()
}

fn by_fields(fit: &Fit, order: KeyOrder, opening: Opening<'_>) -> VecDeque<Segment> {
    let direction = opening.direction();
    let missing = [&fit.prefix[..], &[MISSING]].concat();
    let mut segments = VecDeque::new();
    for has_value in [opening.is_along, !opening.is_along] {
        let from = opening.from.filter(|spot| spot.has_no_key() != has_value);
        let is_first_part = has_value == opening.is_along;
        if opening.from.is_some() && from.is_none() && is_first_part {
            continue;
        }
        let part = match has_value {
            true => KeyRange { low: Vec::new(), high: Some(missing.clone()) },
            false => KeyRange { low: missing.clone(), high: None },
        };
        let is_mirrored = has_value && order == KeyOrder::Mirrored;
        let from = from.map(|spot| {
            let mut key = [&fit.prefix[..], &spot.key].concat();
            if is_mirrored {
                key::invert(&mut key[fit.prefix.len()..]);
            }
            (key, spot.id)
        });
        let (plain, mirrored) = match from {
            None if is_mirrored => (None, Some(part)),
            None => (Some(part), None),
            Some((key, id)) if is_mirrored => {
                let own = KeyRange::starting_with(&key).intersection(part.clone());
                let later = part.beyond(&key, direction.opposite());
                (Some(own.intersection(from_entry(key, id, direction))), Some(later))
            }
            Some((key, id)) => (Some(part.intersection(from_entry(key, id, direction))), None),
        };
        if let Some(bounds) = plain {
            segments.extend(within(fit, &bounds, direction).into_iter().map(Segment::Plain));
        }
        if let Some(bounds) = mirrored {
            let ranges = within(fit, &bounds, direction.opposite());
            segments.extend(ranges.into_iter().map(Segment::Mirrored));
        }
    }
    segments
}
