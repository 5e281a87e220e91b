//! The block that stands for a long blob.

use super::{Arena, BlockKind, Fault, Value, Word};

/// Bytes that lie outside the heap, where its owner can find them by `key`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LongBlob {
    pub(crate) len: u64,
    pub(crate) key: u64,
}

impl LongBlob {
    pub(crate) fn of(value: Value<'_>) -> Option<Self> {
        let block = value.block().filter(|block| block.kind == BlockKind::LONG_BLOB)?;
        Some(Self { len: block.u64_at(0)?, key: block.u64_at(8)? })
    }

    pub(crate) fn write(self, arena: &mut Arena) -> Result<Word, Fault> {
        arena.block(BlockKind::LONG_BLOB, [self.len, self.key].map(u64::to_le_bytes).as_flattened())
    }
}
