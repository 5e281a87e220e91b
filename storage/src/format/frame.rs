//! How a page describes itself, for salvage: a header, and a trailer after each write.

use std::sync::Arc;

use crc32fast::Hasher;

use super::cursor::Cursor;
use super::entry::Entry;
use super::{TRAILER_BYTES, checksum};
use crate::crypto::{Cipher, MESSAGE_EXTRA_BYTES};
use crate::{CommitNumber, Owner, StoreId, Summary};

const BIRTH_LEN_AT: usize = 40;
const FIXED_BYTES: usize = 52;
/// All of a trailer but its checksum.
pub(super) const TRAILER_FIELD_BYTES: usize = TRAILER_BYTES - 4;

pub(crate) struct PageHeader {
    store_id: StoreId,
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
    pub fn decode<'b>(bytes: &'b [u8], cipher: Option<&Cipher>) -> Option<(Self, &'b [u8])> {
        let mut cursor = Cursor(bytes.strip_prefix(magic(cipher.is_some()))?);
        let store_id = StoreId(u128::from_le_bytes(cursor.array()?));
        let owner = Owner(cursor.u64()?);
        let born = CommitNumber(cursor.u64()?);
        let birth_len = cursor.u32()? as usize;
        let low_len = cursor.u32()? as usize;
        let stored_low = cursor.bytes(low_len)?;
        let checked = &bytes[..bytes.len() - cursor.0.len()];
        if cursor.u32()? != checksum::embedded(&[checked]) {
            return None;
        }
        let low = match cipher {
            Some(cipher) => cipher.decrypt(&low_context(checked), stored_low)?.into(),
            None => stored_low.into(),
        };
        Some((Self { store_id, owner, low, born, birth_len }, cursor.0))
    }
}

fn magic(is_encrypted: bool) -> &'static [u8; 8] {
    if is_encrypted { b"smolcryp" } else { b"smolpage" }
}

/// An encrypted low key is bound to the fields before it.
fn low_context(header: &[u8]) -> Vec<u8> {
    [b"l", &header[..FIXED_BYTES - 4]].concat()
}

/// The store id in what looks like the start of a page.
pub(crate) fn claimed_store_id(bytes: &[u8], is_encrypted: bool) -> Option<StoreId> {
    Cursor(bytes.strip_prefix(magic(is_encrypted))?).array().map(u128::from_le_bytes).map(StoreId)
}

/// The size at birth, with the header, in what looks like the start of a page.
pub(crate) fn claimed_birth_bytes(bytes: &[u8]) -> Option<u64> {
    let mut cursor = Cursor(bytes.get(BIRTH_LEN_AT..)?);
    Some(u64::from(cursor.u32()?) + u64::from(cursor.u32()?) + FIXED_BYTES as u64)
}

pub(crate) fn header_bytes(low_len: usize, is_encrypted: bool) -> u64 {
    (FIXED_BYTES + low_len + usize::from(is_encrypted) * MESSAGE_EXTRA_BYTES) as u64
}

/// The header of a page that takes its extent as `entry` describes it.
pub(crate) fn header(
    store_id: StoreId,
    entry: &Entry,
    cipher: Option<&Cipher>,
) -> std::io::Result<Vec<u8>> {
    let mut out = magic(cipher.is_some()).to_vec();
    out.extend(store_id.0.to_le_bytes());
    out.extend(entry.owner.0.to_le_bytes());
    out.extend(entry.born.0.to_le_bytes());
    out.extend((entry.body_len as u32).to_le_bytes());
    out.extend(
        (header_bytes(entry.low.len(), cipher.is_some()) as u32 - FIXED_BYTES as u32).to_le_bytes(),
    );
    match cipher {
        Some(cipher) => out.extend(cipher.encrypt(&low_context(&out), &entry.low)?),
        None => out.extend_from_slice(&entry.low),
    }
    out.extend(checksum::embedded(&[&out]).to_le_bytes());
    Ok(out)
}

pub(crate) fn is_header_of(
    bytes: &[u8],
    store_id: StoreId,
    entry: &Entry,
    cipher: Option<&Cipher>,
) -> bool {
    PageHeader::decode(bytes, cipher).is_some_and(|(found, _)| {
        (found.store_id, found.owner, found.born, &found.low)
            == (store_id, entry.owner, entry.born, &entry.low)
    })
}

/// The trailer for `write`, which starts at `write_start` in the body.
pub(crate) fn trailer(
    write_start: usize,
    write: &[u8],
    commit: CommitNumber,
    summary: Summary,
) -> [u8; TRAILER_BYTES] {
    let fields = trailer_fields(write_start + write.len(), commit, summary);
    let mut out = [0; TRAILER_BYTES];
    out[..TRAILER_FIELD_BYTES].copy_from_slice(&fields);
    out[TRAILER_FIELD_BYTES..]
        .copy_from_slice(&checksum::embedded(&[write, &fields]).to_le_bytes());
    out
}

pub(super) fn trailer_fields(
    offset: usize,
    commit: CommitNumber,
    summary: Summary,
) -> [u8; TRAILER_FIELD_BYTES] {
    let mut out = [0; TRAILER_FIELD_BYTES];
    out[..4].copy_from_slice(&(offset as u32).to_le_bytes());
    out[4..12].copy_from_slice(&commit.0.to_le_bytes());
    out[12..].copy_from_slice(&summary.0);
    out
}

/// The trailers of the writes that `body` starts with, up to the first that fails its checksum.
pub(crate) fn sound_trailers(body: &[u8]) -> impl Iterator<Item = Trailer> {
    // `write` has been given the bytes from the end of the last trailer up to `hashed`.
    let mut write = Hasher::new();
    let mut hashed = 0;
    body.array_windows::<TRAILER_BYTES>().enumerate().filter_map(move |(offset, bytes)| {
        let mut cursor = Cursor(bytes);
        if cursor.u32()? as usize != offset || offset < hashed {
            return None;
        }
        let commit = CommitNumber(cursor.u64()?);
        let summary = Summary(cursor.array()?);
        write.update(&body[hashed..offset]);
        hashed = offset;
        let mut whole = write.clone();
        whole.update(&bytes[..TRAILER_FIELD_BYTES]);
        (cursor.u32()? == checksum::embed(whole)).then(|| {
            write = Hasher::new();
            hashed = offset + TRAILER_BYTES;
            Trailer { body_len: hashed, commit, summary }
        })
    })
}
