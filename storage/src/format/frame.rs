//! How a page describes itself, for salvage: a header, and a trailer after each write.

use std::sync::Arc;

use crc32fast::Hasher;

use super::cursor::Cursor;
use super::entry::Entry;
use super::{TRAILER_BYTES, checksum};
use crate::{CommitNumber, Owner, StoreId, Summary};

const MAGIC: &[u8; 8] = b"smolpage";
const BIRTH_LEN_AT: usize = 40;
const FIXED_BYTES: usize = 52;

pub(crate) struct PageHeader {
    pub owner: Owner,
    pub low: Arc<[u8]>,
    pub born: CommitNumber,
    pub birth_len: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Trailer {
    /// The length of the body up to the end of this trailer.
    pub body_len: usize,
    pub commit: CommitNumber,
    pub summary: Summary,
}

impl PageHeader {
    /// The header that `bytes` start with, if it passes its checksum, and the bytes after it.
    pub fn decode(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let mut cursor = Cursor(bytes.strip_prefix(MAGIC)?);
        let _store_id = cursor.array::<16>()?;
        let (owner, born) = (Owner(cursor.u64()?), CommitNumber(cursor.u64()?));
        let (birth_len, low_len) = (cursor.u32()? as usize, cursor.u32()? as usize);
        let low = cursor.bytes(low_len)?.into();
        let checked = &bytes[..bytes.len() - cursor.0.len()];
        (cursor.u32()? == checksum::embedded(&[checked]))
            .then_some((Self { owner, low, born, birth_len }, cursor.0))
    }
}

/// The store id in what looks like the start of a page.
pub(crate) fn claimed_store_id(bytes: &[u8]) -> Option<StoreId> {
    Cursor(bytes.strip_prefix(MAGIC)?).array().map(u128::from_le_bytes).map(StoreId)
}

/// The size at birth, with the header, in what looks like the start of a page.
pub(crate) fn claimed_birth_bytes(bytes: &[u8]) -> Option<u64> {
    let mut cursor = Cursor(bytes.get(BIRTH_LEN_AT..)?);
    Some(u64::from(cursor.u32()?) + header_bytes(cursor.u32()? as usize))
}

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

/// The trailers of the writes that `body` starts with, up to the first that fails its checksum.
pub(crate) fn sound_trailers(body: &[u8]) -> impl Iterator<Item = Trailer> {
    // `write` has been given the bytes from the end of the last trailer up to `hashed`.
    let (mut write, mut hashed) = (Hasher::new(), 0);
    body.array_windows::<TRAILER_BYTES>().enumerate().filter_map(move |(offset, bytes)| {
        let mut cursor = Cursor(bytes);
        if cursor.u32()? as usize != offset || offset < hashed {
            return None;
        }
        let (commit, summary) = (CommitNumber(cursor.u64()?), Summary(cursor.array()?));
        write.update(&body[hashed..offset]);
        hashed = offset;
        let mut whole = write.clone();
        whole.update(&bytes[..TRAILER_BYTES - 4]);
        (cursor.u32()? == checksum::embed(whole)).then(|| {
            (write, hashed) = (Hasher::new(), offset + TRAILER_BYTES);
            Trailer { body_len: hashed, commit, summary }
        })
    })
}
