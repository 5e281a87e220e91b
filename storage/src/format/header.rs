//! The first block of the file, which never changes.

use std::path::Path;

use super::cursor::Cursor;
use super::{BLOCK_BYTES, DATA_START, FORMAT_VERSION, PAGE_SIZES, checksum};
use crate::{Error, Result, StoreId};

const MAGIC: &[u8; 8] = b"smolsoup";
const CHECKED_BYTES: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Header {
    pub page_size: u32,
    pub store_id: StoreId,
}

impl Header {
    pub fn encode(&self) -> Vec<u8> {
        let mut out = MAGIC.to_vec();
        out.extend(FORMAT_VERSION.to_le_bytes());
        out.extend(self.page_size.to_le_bytes());
        out.extend([0; 16]); // No required and no optional features.
        out.extend(self.store_id.0.to_le_bytes());
        out.extend(checksum::embedded(&[&out]).to_le_bytes());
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
        let (header, version, features) = Self::fields(fields).ok_or_else(cut_short)?;
        // Before the checksum, which a newer format may compute differently.
        if version > FORMAT_VERSION || features != 0 {
            return Err(Error::NewerFormat { path: path.into(), version, features });
        }
        if file_bytes < DATA_START {
            return Err(cut_short());
        }
        if !Self::passes_checksum(block) {
            return Err(Error::damaged(path, "the header fails its checksum"));
        }
        if version == 0 || !PAGE_SIZES.contains(&header.page_size) {
            return Err(Error::damaged(path, "the header's version or page size is impossible"));
        }
        Ok(header)
    }

    pub fn passes_checksum(block: &[u8]) -> bool {
        block.split_at_checked(CHECKED_BYTES).is_some_and(|(checked, rest)| {
            Cursor(rest).u32() == Some(checksum::embedded(&[checked]))
        })
    }

    /// The header, its version and its required features.
    fn fields(bytes: &[u8]) -> Option<(Self, u32, u64)> {
        let mut cursor = Cursor(bytes);
        let (version, page_size) = (cursor.u32()?, cursor.u32()?);
        let (required, _optional) = (cursor.u64()?, cursor.u64()?);
        let store_id = StoreId(u128::from_le_bytes(cursor.array()?));
        Some((Self { page_size, store_id }, version, required))
    }
}
