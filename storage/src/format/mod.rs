//! The bytes of the file, as `docs/internals/format-file.md` describes them. Nothing here does I/O.
//!
//! Decoders return `None` for bytes that make no sense, and allocate no more than a small multiple
//! of what they were given.

pub(crate) mod changes;
pub(crate) mod checksum;
mod cursor;
pub(crate) mod encrypted;
pub(crate) mod entry;
pub(crate) mod frame;
pub(crate) mod header;
pub(crate) mod key_sector;
pub(crate) mod record;
pub(crate) mod reservations;
pub(crate) mod slot;
pub(crate) mod subchunks;

use std::ops::RangeInclusive;

/// The version of the file format that this crate writes. It reads the earlier ones too.
pub const FORMAT_VERSION: u32 = 3;

/// The page sizes that a store may record.
pub const PAGE_SIZES: RangeInclusive<u32> = 256..=64 << 20;

/// The size of the trailer that follows each write to a page.
pub const TRAILER_BYTES: usize = 32;

/// How much of a page's body one checksum covers.
pub const CHUNK_BYTES: usize = 64 << 10;

/// How much of a chunk can be verified alone.
pub const SUBCHUNK_BYTES: usize = 4 << 10;

/// The most that a page's first write and its low key may hold together.
pub const MAX_BODY_BYTES: usize = 2 << 30;

/// Extents start and end on multiples of this.
pub(crate) const BLOCK_BYTES: u64 = 4096;

/// Where extents begin: after the header and the two slots.
pub(crate) const DATA_START: u64 = 3 * BLOCK_BYTES;

/// An entry records its extent's capacity in 32 bits.
pub(crate) const MAX_CAPACITY_BYTES: u64 = (1 << 32) - BLOCK_BYTES;

/// No extent starts past this, which keeps sums of offsets far from overflow and from the locks.
pub(crate) const MAX_FILE_BYTES: u64 = 1 << 56;
