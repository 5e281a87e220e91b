//! Checksums of the 4 KiB *subchunks* of a chunk, so that a small read need not fetch all of it.
//!
//! They lie at the far end of a page's extent, and nothing else records them. CRCs can be combined, so those of a chunk's
//! subchunks prove themselves by giving the checksum that the directory has. Where they do not, because the page is older
//! than format 3 or an append has reached them, the chunk is verified whole.

use crc32fast::Hasher;

use super::{CHUNK_BYTES, SUBCHUNK_BYTES};
use crate::Extent;

/// How many subchunks a chunk has.
pub const SUBCHUNKS: usize = CHUNK_BYTES / SUBCHUNK_BYTES;
/// What one chunk's checksums take.
pub(crate) const LIST_BYTES: usize = SUBCHUNKS * size_of::<u32>();

/// The lists for the whole chunks of the body that `parts` make up, as they lie in the file: the first chunk's comes last.
pub(crate) fn encode(parts: [&[u8]; 2]) -> Vec<u8> {
    let [first, second] = parts;
    let chunks = (first.len() + second.len()) / CHUNK_BYTES;
    let mut out = Vec::with_capacity(chunks * LIST_BYTES);
    for chunk in (0..chunks).rev() {
        for start in (chunk * CHUNK_BYTES..).step_by(SUBCHUNK_BYTES).take(SUBCHUNKS) {
            let end = start + SUBCHUNK_BYTES;
            let mut hasher = Hasher::new();
            hasher.update(&first[start.min(first.len())..end.min(first.len())]);
            hasher.update(
                &second[start.saturating_sub(first.len())..end.saturating_sub(first.len())],
            );
            out.extend(hasher.finalize().to_le_bytes());
        }
    }
    out
}

/// The file offset of a chunk's list.
pub(crate) fn list_start(extent: Extent, chunk: usize) -> u64 {
    extent.end() - ((chunk + 1) * LIST_BYTES) as u64
}

/// The checksums in `list`, if they are those of a chunk that has `chunk_checksum`.
pub(crate) fn decode(list: &[u8; LIST_BYTES], chunk_checksum: u32) -> Option<[u32; SUBCHUNKS]> {
    let checksums = std::array::from_fn(|number| u32::from_le_bytes(list.as_chunks().0[number]));
    let mut combined = Hasher::new();
    for checksum in checksums {
        combined.combine(&Hasher::new_with_initial_len(checksum, SUBCHUNK_BYTES as u64));
    }
    (combined.finalize() == chunk_checksum).then_some(checksums)
}
