//! Reading little-endian fields with checked bounds.

use std::sync::Arc;

use super::{BLOCK_BYTES, DATA_START, MAX_FILE_BYTES};

pub(super) struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn bytes(&mut self, len: usize) -> Option<&'a [u8]> {
        self.0.split_off(..len)
    }

    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    pub fn checksums(&mut self, count: usize) -> Option<Arc<[u32]>> {
        let (words, _) = self.bytes(count * 4)?.as_chunks();
        Some(words.iter().map(|&word| u32::from_le_bytes(word)).collect())
    }

    /// A count, and then that many items.
    pub fn list<T, C: FromIterator<T>>(
        &mut self,
        mut item: impl FnMut(&mut Self) -> Option<T>,
    ) -> Option<C> {
        (0..self.u32()?).map(|_| item(self)).collect()
    }

    /// `value`, if no bytes are left over.
    pub fn finish<T>(self, value: T) -> Option<T> {
        self.0.is_empty().then_some(value)
    }
}

/// Writes what [`Cursor::list`] reads.
pub(super) fn put_list<T>(
    out: &mut Vec<u8>,
    items: impl IntoIterator<Item = T>,
    mut put: impl FnMut(T, &mut Vec<u8>),
) {
    let count_at = out.len();
    out.extend([0; 4]);
    let mut count = 0u32;
    for item in items {
        put(item, out);
        count += 1;
    }
    out[count_at..][..4].copy_from_slice(&count.to_le_bytes());
}

pub(super) fn put_checksums(out: &mut Vec<u8>, checksums: &[u32]) {
    out.extend(checksums.iter().flat_map(|checksum| checksum.to_le_bytes()));
}

pub(super) fn can_start_an_extent(offset: u64) -> bool {
    (DATA_START..MAX_FILE_BYTES).contains(&offset) && offset.is_multiple_of(BLOCK_BYTES)
}
