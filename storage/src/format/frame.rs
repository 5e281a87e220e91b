//! How a page describes itself, for salvage: a header, and a trailer after each write.

use super::cursor::Cursor;
use super::entry::Entry;
use super::{TRAILER_BYTES, checksum};
use crate::{CommitNumber, StoreId, Summary};

const MAGIC: &[u8; 8] = b"smolpage";
const BIRTH_LEN_AT: usize = 40;
const FIXED_BYTES: usize = 52;

pub(crate) fn header_bytes(low_len: usize) -> u64 {
    (FIXED_BYTES + low_len) as u64
}

/// The header of a page whose body was `birth_len` bytes long when it took its extent.
pub(crate) fn header(store_id: StoreId, entry: &Entry, birth_len: u32) -> Vec<u8> {
    let mut out = MAGIC.to_vec();
    out.extend(store_id.0.to_le_bytes());
    out.extend(entry.owner.0.to_le_bytes());
    out.extend(entry.born.0.to_le_bytes());
    out.extend(birth_len.to_le_bytes());
    out.extend((entry.low.len() as u32).to_le_bytes());
    out.extend_from_slice(&entry.low);
    out.extend(checksum::embedded(&[&out]).to_le_bytes());
    out
}

pub(crate) fn is_header_of(bytes: &[u8], store_id: StoreId, entry: &Entry) -> bool {
    let birth_len = bytes.get(BIRTH_LEN_AT..).and_then(|rest| Cursor(rest).u32());
    birth_len.is_some_and(|birth_len| bytes == header(store_id, entry, birth_len))
}

/// The trailer for `write`, which starts at `write_start` in the body.
pub(crate) fn trailer(
    write_start: usize,
    write: &[u8],
    commit: CommitNumber,
    summary: Summary,
) -> [u8; TRAILER_BYTES] {
    let mut out = [0; TRAILER_BYTES];
    out[..4].copy_from_slice(&((write_start + write.len()) as u32).to_le_bytes());
    out[4..12].copy_from_slice(&commit.0.to_le_bytes());
    out[12..28].copy_from_slice(&summary.0);
    let checksum = checksum::embedded(&[write, &out[..28]]);
    out[28..].copy_from_slice(&checksum.to_le_bytes());
    out
}
