//! The commit record: the root of everything in the file.

use super::BLOCK_BYTES;
use super::changes::Changes;
use super::cursor::{Cursor, can_start_an_extent, put_list};
use super::encrypted::Chain;
use super::header::Header;
use crate::crypto::Cipher;
use crate::{CommitNumber, Extent};

/// Far beyond any real count, and far from overflow.
const MAX_COMMIT_NUMBER: u64 = 1 << 62;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Record {
    pub number: CommitNumber,
    pub checkpoint: Option<Checkpoint>,
    /// What shares this record's sync, and so may be missing after a crash.
    pub unsynced: Vec<Unsynced>,
    pub changes: Changes,
}

/// Where the flat list of pages lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Checkpoint {
    pub start: u64,
    pub len: u32,
    pub checksum: u32,
    /// Only in an encrypted store.
    pub chain: Option<Chain>,
}

/// The end of a page's body, from `body_offset` on. At 0 it takes in the page's header too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Unsynced {
    pub extent_start: u64,
    pub body_offset: u32,
}

impl Checkpoint {
    const NONE: Self = Self { start: 0, len: 0, checksum: 0, chain: None };

    pub fn extent(&self) -> Extent {
        Extent::new(self.start, u64::from(self.len).next_multiple_of(BLOCK_BYTES))
    }
}

impl Record {
    pub fn checkpoint_extent(&self) -> Option<Extent> {
        self.checkpoint.as_ref().map(Checkpoint::extent)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(BLOCK_BYTES as usize);
        let checkpoint = self.checkpoint.unwrap_or(Checkpoint::NONE);
        out.extend(self.number.0.to_le_bytes());
        out.extend(checkpoint.start.to_le_bytes());
        out.extend(checkpoint.len.to_le_bytes());
        out.extend(checkpoint.checksum.to_le_bytes());
        Chain::encode(checkpoint.chain, &mut out);
        put_list(&mut out, &self.unsynced, |unsynced, out| {
            out.extend(unsynced.extent_start.to_le_bytes());
            out.extend(unsynced.body_offset.to_le_bytes());
        });
        self.changes.encode(&mut out);
        out
    }

    pub fn decode(bytes: &[u8], is_encrypted: bool) -> Option<Self> {
        let mut cursor = Cursor(bytes);
        let number = CommitNumber(cursor.u64().filter(|&number| number < MAX_COMMIT_NUMBER)?);
        let found = Checkpoint {
            start: cursor.u64()?,
            len: cursor.u32()?,
            checksum: cursor.u32()?,
            chain: None,
        };
        let checkpoint = match found {
            Checkpoint::NONE => None,
            _ if can_start_an_extent(found.start) => {
                Some(Checkpoint { chain: Chain::decode(&mut cursor, is_encrypted)?, ..found })
            }
            _ => return None,
        };
        let unsynced = cursor.list(|cursor| {
            Some(Unsynced { extent_start: cursor.u64()?, body_offset: cursor.u32()? })
        })?;
        let changes = Changes::decode(&mut cursor, is_encrypted)?;
        cursor.finish(Self { number, checkpoint, unsynced, changes })
    }
}

/// Encrypts all of a record but its number, and binds it to that and to the store's id and page size.
#[derive(Clone)]
pub(crate) struct RecordCipher {
    cipher: Cipher,
    store: [u8; 20],
}

impl RecordCipher {
    pub fn new(cipher: Cipher, header: &Header) -> Self {
        let mut store = [0; 20];
        store[..16].copy_from_slice(&header.store_id.0.to_le_bytes());
        store[16..].copy_from_slice(&header.page_size.to_le_bytes());
        Self { cipher, store }
    }

    pub fn encrypt(&self, encoded: &[u8]) -> std::io::Result<Vec<u8>> {
        let (number, rest) = encoded.split_at(8);
        Ok([number, &self.cipher.encrypt(&self.context(number), rest)?].concat())
    }

    pub fn decrypt(&self, stored: &[u8]) -> Option<Record> {
        let (number, message) = stored.split_at_checked(8)?;
        Record::decode(
            &[number, &self.cipher.decrypt(&self.context(number), message)?].concat(),
            true,
        )
    }

    fn context(&self, number: &[u8]) -> Vec<u8> {
        [b"r", &self.store[..], number].concat()
    }
}
