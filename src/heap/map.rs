//! Maps: dicts that carry their own keys, and find one by binary search.
//!
//! A flat map is its keys, then its values, then, past a few keys, their positions in key order.
//! A segmented map is the same three lists as three arrays, so one change copies little of it. A
//! removed key leaves a null in its list until the map is rebuilt.

use super::array::Array;
use super::block::{Block, BlockKind};
use super::value::{Scope, Value};
use super::word::WORD_BYTES;

/// Up to how many keys a flat map gives how many bytes to each position.
const POSITION_WIDTHS: [(usize, usize); 3] = [(8, 0), (1 << 8, 1), (1 << 16, 2)];
const FIELD_BYTES: usize = 2 * WORD_BYTES;

pub(super) fn position_bytes(len: usize) -> usize {
    POSITION_WIDTHS.iter().find(|(most, _)| len <= *most).map_or(4, |(_, width)| *width)
}

pub(super) fn payload_bytes(len: usize) -> usize {
    len * (FIELD_BYTES + position_bytes(len))
}

#[inline]
pub(super) fn len_of_payload(bytes: usize) -> usize {
    let fitting =
        POSITION_WIDTHS.iter().find(|(most, width)| bytes <= most * (FIELD_BYTES + width));
    bytes / (FIELD_BYTES + fitting.map_or(4, |(_, width)| *width))
}

#[derive(Clone, Copy)]
pub(super) enum Map<'h> {
    Flat { scope: Scope<'h>, block: Block<'h>, len: usize },
    Segmented { keys: Array<'h>, values: Array<'h>, order: Array<'h> },
}

/// Where a key is, or would go.
pub(super) struct KeySearch {
    /// Its place among the sorted keys.
    pub(super) rank: usize,
    /// Its place in the map's own order, if it is there.
    pub(super) position: Option<usize>,
}

impl<'h> Map<'h> {
    pub(super) fn new(scope: Scope<'h>, block: Block<'h>) -> Option<Self> {
        if block.kind == BlockKind::MAP {
            let len = len_of_payload(block.payload.len());
            let exact = payload_bytes(len) == block.payload.len();
            return exact.then_some(Self::Flat { scope, block, len });
        }
        let list = |slot| scope.slot(&block, slot).as_array();
        let keys = list(0)?;
        let values = list(1)?;
        let order = list(2)?;
        (keys.len() == values.len() && order.len() <= keys.len()).then_some(Self::Segmented {
            keys,
            values,
            order,
        })
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Flat { len, .. } => *len,
            Self::Segmented { order, .. } => order.len(),
        }
    }

    /// The length with removed keys counted.
    pub(super) fn positions(&self) -> usize {
        match self {
            Self::Flat { len, .. } => *len,
            Self::Segmented { keys, .. } => keys.len(),
        }
    }

    pub(super) fn key(&self, position: usize) -> Value<'h> {
        match self {
            Self::Flat { scope, block, .. } => scope.slot(block, position),
            Self::Segmented { keys, .. } => keys.get(position),
        }
    }

    pub(super) fn value(&self, position: usize) -> Value<'h> {
        match self {
            Self::Flat { scope, block, len } => scope.slot(block, len + position),
            Self::Segmented { values, .. } => values.get(position),
        }
    }

    pub(super) fn is_sorted(&self) -> bool {
        !matches!(self, Self::Flat { len, .. } if position_bytes(*len) == 0)
    }

    /// The position of the key that is `rank`th in key order, in a sorted map.
    pub(super) fn position(&self, rank: usize) -> Option<usize> {
        let position = match self {
            Self::Flat { block, len, .. } => {
                let width = position_bytes(*len);
                let bytes = block.payload.get(len * FIELD_BYTES + rank * width..)?.get(..width)?;
                bytes.iter().rfold(0, |position, &byte| position << 8 | usize::from(byte))
            }
            Self::Segmented { order, .. } => usize::try_from(order.get(rank).as_i64()?).ok()?,
        };
        (position < self.positions()).then_some(position)
    }

    /// `None` if the map is malformed.
    pub(super) fn search(&self, key: &[u8]) -> Option<KeySearch> {
        if !self.is_sorted() {
            for position in 0..self.len() {
                if self.key(position).text_bytes()? == key {
                    return Some(KeySearch { rank: 0, position: Some(position) });
                }
            }
            return Some(KeySearch { rank: 0, position: None });
        }
        let mut low = 0;
        let mut high = self.len();
        while low < high {
            let rank = low.midpoint(high);
            let position = self.position(rank)?;
            match self.key(position).text_bytes()?.cmp(key) {
                std::cmp::Ordering::Less => low = rank + 1,
                std::cmp::Ordering::Greater => high = rank,
                std::cmp::Ordering::Equal => {
                    return Some(KeySearch { rank, position: Some(position) });
                }
            }
        }
        Some(KeySearch { rank: low, position: None })
    }
}
