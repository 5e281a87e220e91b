//! CRC-32 over chunks and small structures.

use std::sync::Arc;

use crc32fast::Hasher;

use super::CHUNK_BYTES;

/// The checksum to store beside the bytes that it covers.
///
/// The CRC of any bytes followed by their own CRC is a constant, so a chunk's checksum would be
/// blind to a write whose trailer held a plain one. Rotating and adding breaks that relation.
pub(crate) fn embedded(parts: &[&[u8]]) -> u32 {
    let mut hasher = Hasher::new();
    for part in parts.iter() {
        hasher.update(part);
    }
    embed(hasher)
}

/// The same, for the bytes that `hasher` has been given.
pub(super) fn embed(hasher: Hasher) -> u32 {
    hasher.finalize().rotate_right(15).wrapping_add(0xa282_ead8)
}

/// The chunk checksums of a body of `body_len` bytes once `parts` follow it. Reads no old byte.
pub(crate) fn extend_chunks(checksums: &[u32], mut body_len: usize, parts: &[&[u8]]) -> Arc<[u32]> {
    let mut checksums = checksums.to_vec();
    for mut part in parts.iter().copied() {
        while !part.is_empty() {
            let filled = body_len % CHUNK_BYTES;
            let (piece, rest) = part.split_at(part.len().min(CHUNK_BYTES - filled));
            let so_far = checksums.pop_if(|_| filled > 0).unwrap_or(0);
            let mut hasher = Hasher::new_with_initial(so_far);
            hasher.update(piece);
            checksums.push(hasher.finalize());
            body_len += piece.len();
            part = rest;
        }
    }
    checksums.into()
}
