//! One version of a page.
//!
//! The bytes that a version can see never change: an append makes a longer version in the same
//! extent, and only the longest version ever made may be appended to.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;

use crate::format::entry::Entry;
use crate::format::{checksum, frame};
use crate::mapping::Mapping;
use crate::space::{Lease, Space};
use crate::verified::Verified;
use crate::{CHUNK_BYTES, CommitNumber, Error, Extent, Owner, Result, Summary, TRAILER_BYTES};

/// An immutable version of a page. Holding it, or bytes from it, pins its extent and its mapping.
#[derive(Clone)]
pub struct Page(Arc<Version>);

struct Version {
    entry: Entry,
    placement: Arc<Placement>,
}

/// What the versions of a page in one extent share.
struct Placement {
    // Declared before the lease, so that it is unmapped before the file may be cut.
    mapping: Arc<Mapping>,
    lease: Lease,
    longest_body_len: AtomicUsize,
    verified: Verified,
}

/// Lends a body to [`Bytes`].
struct Body(Page);

impl AsRef<[u8]> for Body {
    fn as_ref(&self) -> &[u8] {
        self.0.body()
    }
}

impl Page {
    /// What it belongs to.
    #[inline]
    pub fn owner(&self) -> Owner {
        self.0.entry.owner
    }

    /// The lowest id or key that it owns. An owner's pages sort by it.
    #[inline]
    pub fn low(&self) -> &[u8] {
        &self.0.entry.low
    }

    /// The summary given with its last write.
    #[inline]
    pub fn summary(&self) -> Summary {
        self.0.entry.summary
    }

    /// The length of its body: every write so far, each followed by its trailer.
    #[inline]
    pub fn body_len(&self) -> usize {
        self.0.entry.body_len
    }

    /// Its place in the file.
    pub fn extent(&self) -> Extent {
        self.0.entry.extent
    }

    /// The commit that was being prepared when it was written or moved to its extent.
    pub fn born(&self) -> CommitNumber {
        self.0.entry.born
    }

    /// Whether both are clones of one version.
    #[inline]
    pub fn same(&self, other: &Page) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The body, straight from the mapping. [`verify`](Self::verify) a range before trusting it.
    pub fn unverified_body(&self) -> Bytes {
        Bytes::from_owner(Body(self.clone()))
    }

    /// Checks the chunks that cover a range of the body, unless that has been done.
    #[inline]
    pub fn verify(&self, body_range: Range<usize>) -> Result<()> {
        let end = body_range.end.min(self.body_len());
        if self.verified().covers_prefix(end) || body_range.start >= end {
            return Ok(());
        }
        self.verify_chunks(body_range.start / CHUNK_BYTES..end.div_ceil(CHUNK_BYTES))
    }

    /// Checks the whole body, unless that has been done.
    pub fn verify_all(&self) -> Result<()> {
        self.verify(0..self.body_len())?;
        // Threads that verified neighbouring chunks at once may each have missed the other's.
        self.verified().extend_prefix();
        Ok(())
    }

    /// Whether the whole body has been verified, or was written by this process.
    #[inline]
    pub fn is_verified(&self) -> bool {
        self.verified().covers_prefix(self.body_len())
    }

    /// Checks everything afresh and returns the damaged ranges of the body.
    ///
    /// A damaged page header, which harms no read, is reported as the empty range `0..0`.
    pub fn recheck(&self) -> Vec<Range<usize>> {
        self.damage_from(0)
    }

    /// How many bytes one more append accepts.
    ///
    /// It is 0 once a longer version has been made, even one that was dropped, so that bytes which
    /// may still be in view are never overwritten.
    pub fn room(&self) -> usize {
        match self.is_longest() {
            true => (self.tail_bytes() as usize).saturating_sub(TRAILER_BYTES),
            false => 0,
        }
    }
}

impl Page {
    /// The page that `entry` describes, whose bytes are in the file under `lease`.
    pub(crate) fn new(entry: Entry, lease: Lease, mapping: Arc<Mapping>) -> Self {
        let longest_body_len = AtomicUsize::new(entry.body_len);
        let verified = Verified::nothing(entry.extent.capacity_bytes());
        let placement = Arc::new(Placement {
            mapping,
            lease,
            longest_body_len,
            verified,
        });
        Self(Arc::new(Version { entry, placement }))
    }

    /// Another version in the same extent.
    pub(crate) fn version(&self, entry: Entry) -> Self {
        let placement = self.0.placement.clone();
        placement
            .longest_body_len
            .fetch_max(entry.body_len, Ordering::AcqRel);
        Self(Arc::new(Version { entry, placement }))
    }

    /// Writes `bytes` and their trailer after the body, and returns the longer version.
    pub(crate) fn append(
        &self,
        bytes: &[u8],
        commit: CommitNumber,
        summary: Summary,
    ) -> Result<Self> {
        let (entry, file) = (self.entry(), self.space().file());
        let (old_len, body_len) = (entry.body_len, entry.body_len + bytes.len() + TRAILER_BYTES);
        let longest = &self.0.placement.longest_body_len;
        if (body_len - old_len) as u64 > self.tail_bytes()
            || longest
                .compare_exchange(old_len, body_len, Ordering::AcqRel, Ordering::Acquire)
                .is_err()
        {
            return Err(Error::NoRoom {
                path: file.path().into(),
                bytes: bytes.len(),
            });
        }
        let write = [bytes, &frame::trailer(old_len, bytes, commit, summary)].concat();
        self.prepare_for_small_appends(body_len);
        // Nobody has seen the bytes of a failed write, so their place can be used again.
        file.write(entry.body_end(), &write)
            .inspect_err(|_| longest.store(old_len, Ordering::Release))?;
        self.verified().insert(old_len..body_len);
        let checksums = checksum::extend_chunks(&entry.checksums, old_len, &[&write]);
        Ok(self.version(Entry {
            body_len,
            summary,
            checksums,
            ..entry.clone()
        }))
    }

    pub(crate) fn entry(&self) -> &Entry {
        &self.0.entry
    }

    pub(crate) fn space(&self) -> &Space {
        self.0.placement.lease.space()
    }

    #[inline]
    pub(crate) fn verified(&self) -> &Verified {
        &self.0.placement.verified
    }

    pub(crate) fn body(&self) -> &[u8] {
        self.0
            .placement
            .mapping
            .written_bytes(self.entry().body_start()..self.entry().body_end())
    }

    pub(crate) fn tail_bytes(&self) -> u64 {
        self.extent().end() - self.entry().body_end()
    }

    pub(crate) fn is_longest(&self) -> bool {
        self.0.placement.longest_body_len.load(Ordering::Acquire) == self.body_len()
    }

    pub(crate) fn forbid_appends(&self) {
        self.0
            .placement
            .longest_body_len
            .store(usize::MAX, Ordering::Release);
    }

    pub(crate) fn extends(&self, older: &Page) -> bool {
        Arc::ptr_eq(&self.0.placement, &older.0.placement) && self.body_len() > older.body_len()
    }

    /// The damaged ranges from the chunk of `body_offset` on. At 0 the header is checked too.
    pub(crate) fn damage_from(&self, body_offset: usize) -> Vec<Range<usize>> {
        let header = (body_offset == 0 && !self.header_is_sound()).then_some(0..0);
        let chunks = (body_offset / CHUNK_BYTES..self.entry().checksums.len())
            .filter(|&chunk| !self.chunk_is_sound(chunk))
            .map(|chunk| self.chunk_range(chunk));
        header.into_iter().chain(chunks).collect()
    }

    /// A huge page is quick to read, but makes each small commit into it two thirds slower. So a
    /// tail that keeps getting small appends gives its huge page up.
    fn prepare_for_small_appends(&self, next_body_len: usize) {
        const SMALL_BYTES: usize = 2 << 10;
        const EVERY_BYTES: usize = 16 << 10;
        if next_body_len - self.body_len() <= SMALL_BYTES
            && next_body_len / EVERY_BYTES > self.body_len() / EVERY_BYTES
        {
            self.0
                .placement
                .mapping
                .split_huge_page(self.entry().body_end());
        }
    }

    fn verify_chunks(&self, chunks: Range<usize>) -> Result<()> {
        for chunk in chunks {
            let range = self.chunk_range(chunk);
            if self.verified().covers_chunk_up_to(range.end) {
                continue;
            }
            if !self.chunk_is_sound(chunk) {
                return Err(self.damaged(range));
            }
            self.verified().insert(range);
        }
        Ok(())
    }

    fn chunk_range(&self, chunk: usize) -> Range<usize> {
        chunk * CHUNK_BYTES..self.body_len().min((chunk + 1) * CHUNK_BYTES)
    }

    fn chunk_is_sound(&self, chunk: usize) -> bool {
        crc32fast::hash(&self.body()[self.chunk_range(chunk)]) == self.entry().checksums[chunk]
    }

    fn header_is_sound(&self) -> bool {
        let range = self.extent().start()..self.entry().body_start();
        let header = self.0.placement.mapping.written_bytes(range);
        frame::is_header_of(header, self.space().header().store_id, self.entry())
    }

    fn damaged(&self, body_range: Range<usize>) -> Error {
        let start = self.entry().body_start();
        Error::DamagedPage {
            path: self.space().file().path().into(),
            owner: self.owner(),
            low: self.low().into(),
            file_range: start + body_range.start as u64..start + body_range.end as u64,
        }
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Entry {
            owner,
            extent,
            born,
            body_len,
            ..
        } = self.entry();
        write!(
            f,
            "Page({owner:?}, {extent:?}, born {born}, {body_len} bytes)"
        )
    }
}
