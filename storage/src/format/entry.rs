//! What the directory says about one page, and the checkpoint that lists them all.

use std::sync::Arc;

use super::cursor::{Cursor, can_start_an_extent, put_checksums, put_list};
use super::encrypted::Chain;
use super::{BLOCK_BYTES, CHUNK_BYTES, TRAILER_BYTES, frame};
use crate::{CommitNumber, Extent, Owner, Summary};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub owner: Owner,
    pub low: Arc<[u8]>,
    pub extent: Extent,
    pub born: CommitNumber,
    pub body_len: usize,
    pub summary: Summary,
    /// One for each chunk of the body.
    pub checksums: Arc<[u32]>,
    /// Only in an encrypted store, where the body's length and checksums are those of the ciphertext.
    pub chain: Option<Chain>,
}

/// The fields of an entry that come before its low key, as yet unchecked.
pub(crate) struct Claimed {
    pub owner: Owner,
    pub start: u64,
    capacity_bytes: u32,
    pub born: CommitNumber,
    pub body_len: usize,
    pub summary: Summary,
}

/// Where a checkpoint's first entry starts.
pub(crate) const CHECKPOINT_COUNT_BYTES: usize = 4;

impl Claimed {
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        Self::read(&mut Cursor(bytes))
    }

    fn read(cursor: &mut Cursor) -> Option<Self> {
        Some(Self {
            owner: Owner(cursor.u64()?),
            start: cursor.u64()?,
            capacity_bytes: cursor.u32()?,
            born: CommitNumber(cursor.u64()?),
            body_len: cursor.u32()? as usize,
            summary: Summary(cursor.array()?),
        })
    }
}

impl Entry {
    /// The file offset of the body.
    pub fn body_start(&self) -> u64 {
        self.extent.start() + frame::header_bytes(self.low.len(), self.chain.is_some())
    }

    pub fn body_end(&self) -> u64 {
        self.body_start() + self.body_len as u64
    }

    pub fn sort_key(&self) -> (Owner, &[u8]) {
        (self.owner, &self.low)
    }

    /// Whether this can be `older` with more appended to it.
    pub fn may_extend(&self, older: &Entry) -> bool {
        let whole_chunks = &older.checksums[..older.body_len / CHUNK_BYTES];
        (self.extent, self.born) == (older.extent, older.born)
            && self.body_len > older.body_len
            && self.checksums.starts_with(whole_chunks)
    }

    pub fn encoded_len(&self) -> usize {
        encoded_len(self.low.len(), self.body_len, self.chain.is_some())
    }

    pub(super) fn is_possible(&self) -> bool {
        can_start_an_extent(self.extent.start())
            && self.extent.capacity_bytes().is_multiple_of(BLOCK_BYTES)
            && self.body_len >= TRAILER_BYTES
            && self
                .chain
                .is_none_or(|chain| (TRAILER_BYTES..self.body_len).contains(&chain.plain_len))
            && self.body_end() <= self.extent.end()
            && self.checksums.len() == self.body_len.div_ceil(CHUNK_BYTES)
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.owner.0.to_le_bytes());
        out.extend(self.extent.start().to_le_bytes());
        out.extend((self.extent.capacity_bytes() as u32).to_le_bytes());
        out.extend(self.born.0.to_le_bytes());
        out.extend((self.body_len as u32).to_le_bytes());
        out.extend(self.summary.0);
        out.extend((self.low.len() as u32).to_le_bytes());
        out.extend_from_slice(&self.low);
        put_checksums(out, &self.checksums);
        Chain::encode(self.chain, out);
    }

    pub(super) fn decode(cursor: &mut Cursor, is_encrypted: bool) -> Option<Self> {
        let Claimed { owner, start, capacity_bytes, born, body_len, summary } =
            Claimed::read(cursor)?;
        let extent = Extent::new(start, capacity_bytes.into());
        let low_len = cursor.u32()? as usize;
        let low = cursor.bytes(low_len)?.into();
        let checksums = cursor.checksums(body_len.div_ceil(CHUNK_BYTES))?;
        let chain = Chain::decode(cursor, is_encrypted)?;
        Some(Self { owner, low, extent, born, body_len, summary, checksums, chain })
            .filter(Self::is_possible)
    }
}

pub(crate) fn encoded_len(low_len: usize, body_len: usize, is_encrypted: bool) -> usize {
    52 + low_len
        + 4 * body_len.div_ceil(CHUNK_BYTES)
        + usize::from(is_encrypted) * Chain::ENCODED_BYTES
}

pub(crate) fn encode_checkpoint<'a>(entries: impl Iterator<Item = &'a Entry>) -> Vec<u8> {
    let mut out = Vec::new();
    put_list(&mut out, entries, Entry::encode);
    out
}

pub(crate) fn decode_checkpoint(bytes: &[u8], is_encrypted: bool) -> Option<Vec<Entry>> {
    let mut cursor = Cursor(bytes);
    let entries = cursor.list(|cursor| Entry::decode(cursor, is_encrypted))?;
    cursor.finish(entries)
}
