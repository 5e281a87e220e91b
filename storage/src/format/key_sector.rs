//! A sector that holds the wrapped data key of an encrypted store.

use super::cursor::Cursor;
use super::slot::SECTOR_BYTES;
use super::{DATA_START, checksum};
use crate::{StoreId, WrappedKey};

const MAGIC: &[u8; 8] = b"smolkeys";

/// In different blocks, since nothing can be read once both are lost. The first counts if it is sound.
pub(crate) const OFFSETS: [u64; 2] = [SECTOR_BYTES as u64, DATA_START - SECTOR_BYTES as u64];

/// It repeats what salvage needs of the header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct KeySector {
    pub store_id: StoreId,
    pub page_size: u32,
    pub key: WrappedKey,
}

impl KeySector {
    pub const BYTES: usize = MAGIC.len() + 16 + 4 + WrappedKey::BYTES + 4;

    pub fn encode(&self) -> Vec<u8> {
        let mut out = [
            &MAGIC[..],
            &self.store_id.0.to_le_bytes(),
            &self.page_size.to_le_bytes(),
            &self.key.0,
        ]
        .concat();
        out.extend(checksum::embedded(&[&out]).to_le_bytes());
        out
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut cursor = Cursor(bytes.strip_prefix(MAGIC)?);
        let store_id = StoreId(u128::from_le_bytes(cursor.array()?));
        let page_size = cursor.u32()?;
        Some(Self { store_id, page_size, key: WrappedKey(cursor.array()?) })
            .filter(|own| own.encode() == bytes)
    }
}
