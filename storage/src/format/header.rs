//! The first block of the file. Its version, descent, epoch, copy of the key and reservations can change.

use std::path::Path;

use super::cursor::Cursor;
use super::{BLOCK_BYTES, DATA_START, FORMAT_VERSION, PAGE_SIZES, checksum};
use crate::{CopyId, Error, Result, StoreId};

const MAGIC: &[u8; 8] = b"smolsoup";
const CHECKED_BYTES: usize = 48;
/// The only required feature.
const ENCRYPTED: u64 = 1;
/// The lowest byte of the version. An upgrade writes only this, which no power cut can tear.
pub(crate) const VERSION_AT: usize = 8;

pub(crate) const DESCENT_AT: usize = 60;
/// No flipped bit makes this of 0, or 0 of this.
const FOLLOWER: u8 = 0xf0;

/// What a file has to do with a replica.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Descent {
    /// Whether only [`Access::Follower`](crate::Access::Follower) may write to it.
    pub is_follower: bool,
    /// Tells the state of a replica that it was last made equal to. It is 0 if there is none.
    pub origin: u64,
}

impl Descent {
    pub(crate) fn encode(self) -> Vec<u8> {
        [&[if self.is_follower { FOLLOWER } else { 0 }, 0, 0, 0][..], &self.origin.to_le_bytes()]
            .concat()
    }
}

pub(crate) const EPOCH_AT: usize = 72;

/// Tells a stretch of one file's commits from those of any other stretch or file. It is zero in a new store.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Epoch {
    /// The file in which it was started.
    pub file: CopyId,
    pub random: u64,
}

impl Epoch {
    pub const BYTES: usize = 12;

    pub fn encode(self) -> Vec<u8> {
        [&self.file.0.to_le_bytes()[..], &self.random.to_le_bytes()].concat()
    }

    pub fn decode(bytes: [u8; Self::BYTES]) -> Self {
        let [a, b, c, d, random @ ..] = bytes;
        Self { file: CopyId(u32::from_le_bytes([a, b, c, d])), random: u64::from_le_bytes(random) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Header {
    pub descent: Descent,
    pub page_size: u32,
    pub store_id: StoreId,
    pub version: u32,
    pub is_encrypted: bool,
    /// The file that the header was written to, and the id that the store has while it is in that.
    pub birth: [CopyId; 2],
}

impl Header {
    pub fn new(page_size: u32, store_id: StoreId, birth: [CopyId; 2], is_encrypted: bool) -> Self {
        Self {
            page_size,
            store_id,
            version: FORMAT_VERSION,
            is_encrypted,
            birth,
            descent: Descent::default(),
        }
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        out.extend(self.version.to_le_bytes());
        out.extend(self.page_size.to_le_bytes());
        out.extend((if self.is_encrypted { ENCRYPTED } else { 0 }).to_le_bytes());
        out.extend([0; 8]); // No optional features.
        out.extend(self.store_id.0.to_le_bytes());
        out.extend(Self::checksum(&out).to_le_bytes());
        for id in self.birth.iter() {
            out.extend(id.0.to_le_bytes());
        }
        out.extend(self.descent.encode());
        out.resize(BLOCK_BYTES as usize, 0);
        out
    }

    /// Decodes the first block, or as much of it as a file of `file_bytes` has.
    pub fn decode(block: &[u8], file_bytes: u64, path: &Path) -> Result<Self> {
        let Some(fields) = block.strip_prefix(MAGIC) else {
            let reason = if block.is_empty() { "it is empty" } else { "it has no store's header" };
            return Err(Error::NotAStore { path: path.into(), reason });
        };
        let cut_short =
            || Error::CutShort { path: path.into(), file_bytes, needed_bytes: DATA_START };
        let (header, features) = Self::fields(fields).ok_or_else(cut_short)?;
        let version = header.version;
        // Before the checksum, which a newer format may compute differently.
        if version > FORMAT_VERSION || features & !ENCRYPTED != 0 {
            return Err(Error::NewerFormat { path: path.into(), version, features });
        }
        if file_bytes < DATA_START {
            return Err(cut_short());
        }
        if !Self::passes_checksum(block) {
            return Err(Error::damaged(path, "the header fails its checksum"));
        }
        if version <= u32::from(header.is_encrypted) || !PAGE_SIZES.contains(&header.page_size) {
            return Err(Error::damaged(path, "the header's version or page size is impossible"));
        }
        Ok(header)
    }

    pub fn passes_checksum(block: &[u8]) -> bool {
        block
            .split_at_checked(CHECKED_BYTES)
            .is_some_and(|(checked, rest)| Cursor(rest).u32() == Some(Self::checksum(checked)))
    }

    /// Versions 2 and 3 are summed as if they were 1, so that an upgrade leaves the checksum good.
    fn checksum(checked: &[u8]) -> u32 {
        let version = if matches!(checked[VERSION_AT], 2 | 3) { 1 } else { checked[VERSION_AT] };
        checksum::embedded(&[&checked[..VERSION_AT], &[version], &checked[VERSION_AT + 1..]])
    }

    /// The header and its required features.
    fn fields(bytes: &[u8]) -> Option<(Self, u64)> {
        let mut cursor = Cursor(bytes);
        let version = cursor.u32()?;
        let page_size = cursor.u32()?;
        let required = cursor.u64()?;
        let _optional = cursor.u64()?;
        let store_id = StoreId(u128::from_le_bytes(cursor.array()?));
        let _checksum = cursor.u32();
        let birth = [(); 2].map(|()| CopyId(cursor.u32().unwrap_or(0)));
        let descent = Descent {
            is_follower: cursor.u32().is_some_and(|flag| (flag as u8 & FOLLOWER).count_ones() > 2),
            origin: cursor.u64().unwrap_or(0),
        };
        Some((
            Self {
                page_size,
                store_id,
                version,
                is_encrypted: required & ENCRYPTED != 0,
                birth,
                descent,
            },
            required,
        ))
    }
}
