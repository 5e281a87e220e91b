//! How a record lies in a slot.
//!
//! Each sector has a checksum of its own besides the record's. That tells a write torn by a power
//! cut, which is normal, from damage, which is worth reporting.

use super::cursor::Cursor;
use super::record::{Record, RecordCipher};
use super::{BLOCK_BYTES, checksum};
use crate::CommitNumber;
use crate::crypto::MESSAGE_EXTRA_BYTES;

pub(super) const SECTOR_BYTES: usize = 512;
const PAYLOAD_BYTES: usize = SECTOR_BYTES - 4;
const SECTORS: usize = BLOCK_BYTES as usize / SECTOR_BYTES;
/// The record's length and checksum.
const PREFIX_BYTES: usize = 8;

const MARK_BYTES: usize = 4;

/// In an encrypted store the last sector is kept for the key.
fn sectors(is_encrypted: bool) -> usize {
    SECTORS - usize::from(is_encrypted)
}

/// The longest encoding of a record that leaves room for a mark. Format 1 left none.
pub(crate) fn max_record_bytes(is_encrypted: bool) -> usize {
    sectors(is_encrypted) * PAYLOAD_BYTES
        - PREFIX_BYTES
        - MARK_BYTES
        - usize::from(is_encrypted) * MESSAGE_EXTRA_BYTES
}

/// Where in a slot the commit number lies.
pub(crate) const NUMBER_AT: u64 = PREFIX_BYTES as u64;

/// What follows the record in a slot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mark {
    None,
    /// The other slot has been synced with this record, and no commit has been tried since.
    Seal,
}

pub(crate) enum Slot {
    /// With the record as it is stored.
    Whole(Record, Vec<u8>, Mark),
    /// Sound sectors of different records. The first belongs to this commit.
    Torn(CommitNumber),
    Damaged,
}

/// Only the sectors that the encoded `record` needs.
pub(crate) fn encode(record: &[u8], mark: Mark) -> Vec<u8> {
    let sectors = (PREFIX_BYTES + record.len() + MARK_BYTES).div_ceil(PAYLOAD_BYTES);
    encode_sectors(record, mark, sectors.min(SECTORS))
}

/// The whole slot, which makes its unused sectors sound too.
pub(crate) fn encode_whole(record: &[u8], mark: Mark, is_encrypted: bool) -> Vec<u8> {
    encode_sectors(record, mark, sectors(is_encrypted))
}

fn encode_sectors(record: &[u8], mark: Mark, sectors: usize) -> Vec<u8> {
    assert!(PREFIX_BYTES + record.len() <= sectors * PAYLOAD_BYTES);
    let len = record.len() as u32;
    let checksum = checksum::embedded(&[record]);
    let mark = if mark == Mark::Seal { seal_mark(checksum) } else { [0; MARK_BYTES] };
    let mut payload = [&len.to_le_bytes(), &checksum.to_le_bytes(), record, &mark].concat();
    payload.resize(sectors * PAYLOAD_BYTES, 0);
    let mut out = Vec::with_capacity(sectors * SECTOR_BYTES);
    for piece in payload.chunks(PAYLOAD_BYTES) {
        out.extend_from_slice(piece);
        out.extend(checksum::embedded(&[piece]).to_le_bytes());
    }
    out
}

/// It depends on the record, so that what an older record left in the slot does not pass for it.
fn seal_mark(checksum: u32) -> [u8; MARK_BYTES] {
    (checksum | 1).to_le_bytes()
}

/// Whether a damaged slot shows that it held the same record as a whole one, by its checksum or its number.
pub(crate) fn are_of_one_record(a: &[u8], b: &[u8]) -> bool {
    [4..PREFIX_BYTES, PREFIX_BYTES..PREFIX_BYTES + 8]
        .into_iter()
        .any(|field| a[field.clone()] == b[field])
}

pub(crate) fn decode(block: &[u8], cipher: Option<&RecordCipher>) -> Slot {
    let mut payload = Vec::with_capacity(block.len());
    for sector in block.chunks_exact(SECTOR_BYTES) {
        let (piece, stored) = sector.split_at(PAYLOAD_BYTES);
        if stored != checksum::embedded(&[piece]).to_le_bytes() {
            break;
        }
        payload.extend_from_slice(piece);
    }
    decode_payload(&payload, cipher).unwrap_or(Slot::Damaged)
}

fn decode_payload(payload: &[u8], cipher: Option<&RecordCipher>) -> Option<Slot> {
    let mut cursor = Cursor(payload);
    let len = cursor.u32()?;
    let stored = cursor.u32()?;
    let record = cursor.bytes(len as usize)?;
    if stored == checksum::embedded(&[record]) {
        let is_seal = cursor.array() == Some(seal_mark(stored));
        let decoded = cipher
            .map_or_else(|| Record::decode(record, false), |cipher| cipher.decrypt(record))?;
        Some(Slot::Whole(decoded, record.to_vec(), if is_seal { Mark::Seal } else { Mark::None }))
    } else {
        Cursor(record).u64().map(CommitNumber).map(Slot::Torn)
    }
}
