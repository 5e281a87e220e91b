//! A page's body as the bytes of a heap.

use std::ops::Range;
use std::sync::Arc;

use smolsoup_storage::PageReader;

use crate::error::Result;
use crate::heap::{MappedBytes, PartialBytes, Space};

/// A body of which any part can be read once that part has been verified.
pub(super) fn unverified_space(page: &PageReader) -> Space {
    if page.is_mapped() {
        Space::mapped(page.unverified_body(), Arc::new(page.clone()))
    } else if page.is_verified() {
        Space::new(page.unverified_body())
    } else {
        Space::partial(page.body_len(), Box::new(page.clone()))
    }
}

/// The whole body in one piece, given its [`unverified_space`].
pub(super) fn verified_space(page: &PageReader, unverified: &Space) -> Result<Space> {
    page.verify_all()?;
    Ok(unverified.share_frozen().unwrap_or_else(|| Space::new(page.unverified_body())))
}

impl MappedBytes for PageReader {
    fn verify_afresh(&self, range: Range<usize>) -> Result<()> {
        Ok(self.verify_stored_afresh(range)?)
    }
}

impl PartialBytes for PageReader {
    fn bytes_from(&self, at: usize) -> &[u8] {
        self.unverified_bytes(at..self.body_len())
    }
}
