//! The one source of a page's bytes, whether they lie in the mapping or have to be decrypted.

use std::ops::{Deref, Range};
use std::sync::Arc;

use bytes::Bytes;

use super::Page;
use super::plaintext::Plaintext;
use crate::format::encrypted::FRAME_BYTES;
use crate::{CHUNK_BYTES, Result};

/// A page with the means to read its body. For an encrypted page it owns what has been decrypted, which its
/// clones share.
#[derive(Clone)]
pub struct PageReader {
    page: Page,
    plaintext: Option<Arc<Plaintext>>,
}

/// Lends a part of a body to [`Bytes`].
struct Part(PageReader, Range<usize>);

impl AsRef<[u8]> for Part {
    fn as_ref(&self) -> &[u8] {
        self.0.unverified_bytes(self.1.clone())
    }
}

impl Page {
    /// A reader that has decrypted nothing yet.
    pub fn reader(&self) -> PageReader {
        PageReader::new(self.clone(), 0)
    }

    /// A reader that shares what `other` has decrypted, if that is a version of this page.
    pub fn reader_beside(&self, other: Option<&PageReader>) -> PageReader {
        match other.filter(|other| Arc::ptr_eq(&other.page.0.placement, &self.0.placement)) {
            Some(other) => PageReader { page: self.clone(), plaintext: other.plaintext.clone() },
            None => self.reader(),
        }
    }

    /// Checks everything afresh and returns the damaged ranges of the body.
    ///
    /// Damage that harms no read, as to the page's header, is reported as the empty range `0..0`.
    pub fn recheck(&self) -> Vec<Range<usize>> {
        self.reader().recheck()
    }
}

impl PageReader {
    pub(crate) fn new(page: Page, maker: u64) -> Self {
        let unlocked = page.space().file().unlocked();
        let plaintext = unlocked.map(|own| {
            Arc::new(Plaintext::new(page.extent().capacity_bytes(), &own.budget, maker))
        });
        Self { page, plaintext }
    }

    /// The [`unverified_bytes`](Self::unverified_bytes) of the whole body.
    pub fn unverified_body(&self) -> Bytes {
        Bytes::from_owner(Part(self.clone(), 0..self.body_len()))
    }

    /// A range of the body, which is not fit to read until it has been [verified](Self::verify).
    ///
    /// In an encrypted page the bytes stop short at the first one that has not been, since it is yet to be
    /// written to memory.
    pub fn unverified_bytes(&self, body_range: Range<usize>) -> &[u8] {
        let range = body_range.start..body_range.end.min(self.body_len());
        match &self.plaintext {
            None => self.page.stored_body().get(range).unwrap_or_default(),
            Some(plaintext) => plaintext.decrypted(range),
        }
    }

    /// A range of the body, verified.
    pub fn verified_bytes(&self, body_range: Range<usize>) -> Result<Bytes> {
        self.verify(body_range.clone())?;
        Ok(Bytes::from_owner(Part(self.clone(), body_range)))
    }

    /// Whether its bytes are read where they lie in the file. Otherwise they are decrypted into memory.
    pub fn is_mapped(&self) -> bool {
        self.plaintext.is_none()
    }

    /// Whether reading more of it would decrypt, while the budget for plaintext is nearly spent.
    #[inline]
    pub fn is_over_budget(&self) -> bool {
        self.plaintext
            .as_ref()
            .is_some_and(|own| own.is_under_pressure() && !own.covers_prefix(self.body_len()))
    }

    /// Makes a range of the body fit to read, unless that has been done.
    #[inline]
    pub fn verify(&self, body_range: Range<usize>) -> Result<()> {
        let range = body_range.start..body_range.end.min(self.body_len());
        match &self.plaintext {
            None => self.page.verify_stored(range),
            Some(plaintext) if plaintext.covers_prefix(range.end) || range.is_empty() => Ok(()),
            Some(plaintext) => match plaintext.decrypt(&self.page, range)?.pop() {
                Some([_, stored]) => Err(self.page.damaged(stored)),
                None => Ok(()),
            },
        }
    }

    /// The same for a read whose neighbours are not likely to be read next.
    pub fn verify_scattered(&self, body_range: Range<usize>) -> Result<()> {
        let range = body_range.start..body_range.end.min(self.body_len());
        match self.plaintext {
            None => self.page.verify_stored_scattered(range),
            Some(_) => self.verify(range),
        }
    }

    /// Starts to read from the disk, side by side, the ranges that any scattered read will need.
    pub fn expect_scattered_reads(&self, body_ranges: impl IntoIterator<Item = Range<usize>>) {
        if self.plaintext.is_some() || self.is_verified() || self.body_len() <= CHUNK_BYTES {
            return;
        }
        for range in body_ranges {
            self.page.fetch(range.start.min(self.body_len())..range.end.min(self.body_len()));
        }
        self.page.fetch_lists();
    }

    /// Makes the whole body fit to read.
    pub fn verify_all(&self) -> Result<()> {
        match self.plaintext {
            None => self.page.verify_all_stored(),
            Some(_) => self.verify(0..self.body_len()),
        }
    }

    /// Whether the whole body is fit to read.
    #[inline]
    pub fn is_verified(&self) -> bool {
        match &self.plaintext {
            None => self.page.verified().covers_prefix(self.body_len()),
            Some(plaintext) => plaintext.covers_prefix(self.body_len()),
        }
    }

    /// About how many scattered reads cost as much as verifying all of the page.
    pub fn reads_worth_the_whole(&self) -> u32 {
        let bytes_per_read = if self.plaintext.is_some() { 2 * FRAME_BYTES } else { CHUNK_BYTES };
        (self.body_len() / bytes_per_read) as u32
    }

    /// As [`Page::recheck`]. Every other range can be read afterwards.
    pub fn recheck(&self) -> Vec<Range<usize>> {
        let stored = self.page.damage_from(0);
        let Some(plaintext) = &self.plaintext else { return stored };
        let all = 0..self.body_len();
        match plaintext.decrypt(&self.page, all.clone()) {
            Ok(damage) if damage.is_empty() => Vec::from_iter(stored.first().map(|_| 0..0)),
            Ok(damage) => damage.into_iter().map(|[plain, _]| plain).collect(),
            Err(_) => vec![all],
        }
    }

    /// Whether this is `older` or has only been appended to since, wherever it may have moved.
    /// Both must be of one store, and verified.
    pub fn continues(&self, older: &Page) -> bool {
        if let (Some(plaintext), Some(chain)) = (&self.plaintext, older.entry().chain) {
            return self.body_len() >= older.body_len() && plaintext.has_passed_through(chain);
        }
        let is_in_place = (self.extent(), self.born()) == (older.extent(), older.born());
        self.body_len() >= older.body_len()
            && (is_in_place && std::ptr::eq(self.space(), older.space())
                || self.stored_body().starts_with(older.stored_body()))
    }

    pub(crate) fn plaintext(&self) -> Option<&Plaintext> {
        self.plaintext.as_deref()
    }
}

impl Deref for PageReader {
    type Target = Page;

    #[inline]
    fn deref(&self) -> &Page {
        &self.page
    }
}
