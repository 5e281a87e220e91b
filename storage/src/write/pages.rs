//! Putting pages into fresh extents.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::format::encrypted::{self, Chain};
use crate::format::entry::Entry;
use crate::format::{checksum, frame, subchunks};
use crate::space::{Allocation, FileSpace, HUGE_PAGE_BYTES, Lease, Reach, Size};
use crate::{
    CHUNK_BYTES, CommitNumber, Error, MAX_BODY_BYTES, NewPage, Page, PageImage, Result, Tail,
    platform,
};

/// A tail is worth staggering from this share of a full page on, within these sizes.
const LONG_TAIL_SHARE: u64 = 32;
const LONG_TAIL_BYTES: [u64; 2] = [32 << 10, 128 << 10];

pub(super) struct ExtentWriter {
    space: Arc<FileSpace>,
    next_commit: AtomicU64,
    long_tails: AtomicU64,
}

impl ExtentWriter {
    pub fn new(space: &Arc<FileSpace>, next_commit: CommitNumber) -> Self {
        Self {
            space: space.clone(),
            next_commit: AtomicU64::new(next_commit.0),
            long_tails: AtomicU64::new(0),
        }
    }

    pub fn space(&self) -> &FileSpace {
        &self.space
    }

    pub fn next_commit(&self) -> CommitNumber {
        CommitNumber(self.next_commit.load(Ordering::Acquire))
    }

    pub fn set_next_commit(&self, number: CommitNumber) {
        self.next_commit.store(number.0, Ordering::Release);
    }

    pub fn write(
        &self,
        page: NewPage<'_>,
        allocate: impl FnOnce(Size) -> Result<Allocation>,
        allocate_in_hole: impl FnOnce(Size) -> Result<Option<Allocation>>,
    ) -> Result<Page> {
        let NewPage { owner, low, body, summary, tail } = page;
        let bytes = body.len() + low.len();
        if bytes > MAX_BODY_BYTES {
            let path = self.space.file().path().into();
            return Err(Error::OutOfRange {
                path,
                what: "a page",
                bytes,
                min: 0,
                max: MAX_BODY_BYTES,
            });
        }
        let file = self.space.file();
        let born = self.next_commit();
        let encrypted = file.cipher().map(|cipher| {
            encrypted::encrypt(cipher, (Chain::start(owner, low), 0), body, (born, summary))
        });
        let encrypted = encrypted.transpose().map_err(Error::io(file.path(), "encrypt"))?;
        let (parts, chain): ([&[u8]; 2], _) = match &encrypted {
            Some((stored, chain)) => ([stored, &[]], Some(*chain)),
            None => ([body, &frame::trailer(0, body, born, summary)], None),
        };
        let body_len = parts[0].len() + parts[1].len();
        let used_bytes = frame::header_bytes(low.len(), chain.is_some()) + body_len as u64;
        let tail_bytes = self.staggered(tail.bytes_after(body_len as u64));
        let checksums = checksum::extend_chunks(&[], 0, &parts);
        let place = |allocation: Allocation| {
            let entry = Entry {
                owner,
                low: low.into(),
                extent: allocation.lease.extent(),
                // Without the write lock, finding space has caught up with the other processes.
                born: self.next_commit(),
                body_len,
                summary,
                checksums: checksums.clone(),
                chain,
            };
            self.place(allocation, entry, parts[0], parts[1])
        };
        match allocate(self.size_with_lists(used_bytes, tail_bytes)).and_then(place) {
            Err(error) if error.is_full() => {
                place(allocate_in_hole(Size::tight(used_bytes, tail_bytes))?.ok_or(error)?)
            }
            placed => placed,
        }
    }

    pub fn write_image(
        &self,
        image: &PageImage,
        [start, rest]: [&[u8]; 2],
        tail: Tail,
        allocate: impl FnOnce(Size) -> Result<Allocation>,
    ) -> Result<Page> {
        let len = image.stored_len() as u64;
        let used_bytes =
            frame::header_bytes(image.sort_key().1.len(), self.space.header().is_encrypted) + len;
        let allocation =
            allocate(self.size_with_lists(used_bytes, self.staggered(tail.bytes_after(len))))?;
        let entry = image.entry_at(allocation.lease.extent(), self.next_commit());
        self.place(allocation, entry, start, rest)
    }

    /// The lists of subchunks lie at the end of the tail, so a page that has little of one gets room for them.
    fn size_with_lists(&self, used_bytes: u64, tail_bytes: u64) -> Size {
        let lists_bytes = used_bytes / CHUNK_BYTES as u64 * subchunks::LIST_BYTES as u64;
        let lacks_room = tail_bytes / 3 < lists_bytes && !self.space.header().is_encrypted;
        Size::new(used_bytes + if lacks_room { lists_bytes } else { 0 }, tail_bytes)
    }

    /// Between half and all of a long tail.
    ///
    /// Pages with equal tails that change evenly would all fill up in one commit, which would then
    /// need room for a second copy of the store.
    fn staggered(&self, tail_bytes: u64) -> u64 {
        let share_bytes = u64::from(self.space.header().page_size) / LONG_TAIL_SHARE;
        if tail_bytes < share_bytes.clamp(LONG_TAIL_BYTES[0], LONG_TAIL_BYTES[1]) {
            return tail_bytes;
        }
        // Steps of about the golden ratio spread any run of pages evenly.
        let step = self.long_tails.fetch_add(1, Ordering::Relaxed) * 34 % 55;
        tail_bytes - tail_bytes * step / 110
    }

    /// Copies a page, as it is, to a hole below it. Returns `None` if none fits.
    pub fn move_down(&self, page: &Page) -> Result<Option<Page>> {
        let size = Size::new(page.extent().capacity_bytes() - page.tail_bytes(), page.tail_bytes());
        let Some(allocation) = self.space.allocate(size, Reach::Below(page.extent().start()))?
        else {
            return Ok(None);
        };
        let moved = self.copy(page, allocation)?;
        moved.set_named_commit(page.named_commit().ok());
        Ok(Some(moved))
    }

    pub fn copy(&self, page: &Page, allocation: Allocation) -> Result<Page> {
        page.verify_afresh()?;
        let extent = allocation.lease.extent();
        let born = self.next_commit();
        let entry = Entry { extent, born, ..page.entry().clone() };
        self.place(allocation, entry, page.stored_body(), &[])
    }

    fn place(
        &self,
        allocation: Allocation,
        entry: Entry,
        body: &[u8],
        trailer: &[u8],
    ) -> Result<Page> {
        let file = self.space.file();
        let header = frame::header(self.space.header().store_id, &entry, file.cipher())
            .map_err(Error::io(file.path(), "encrypt"))?;
        let lease = fill(allocation, &[&header, body, trailer])?;
        // Each frame of an encrypted page has a tag of its own.
        if entry.chain.is_none() {
            let lists = subchunks::encode([body, trailer]);
            let start = entry.extent.end() - lists.len() as u64;
            if !lists.is_empty() && start >= entry.body_end() {
                file.write(start, &lists)?;
            }
        }
        let page = Page::new(entry, lease)?;
        page.verified().insert(0..page.stored_len());
        Ok(page)
    }
}

/// Writes `parts`, one after another, at the start of a new extent.
///
/// Where the file has grown, the rest is filled with zeros: a later append into a hole would have
/// to sync the file system's own records too, and could find the disk full.
pub(super) fn fill(allocation: Allocation, parts: &[&[u8]]) -> Result<Lease> {
    let Allocation { lease, grew_file, padding } = allocation;
    let file = lease.space().file();
    let start = lease.extent().start();
    let end = if grew_file {
        padding.as_ref().unwrap_or(&lease).extent().end()
    } else {
        start + parts.iter().map(|part| part.len() as u64).sum::<u64>()
    };
    let mut buffer = Vec::new();
    let mut offset = start;
    while offset < end {
        let piece_end = end.min((offset + 1).next_multiple_of(HUGE_PAGE_BYTES));
        let piece = (offset - start) as usize..(piece_end - start) as usize;
        file.write(offset, gather(parts, piece, &mut buffer))?;
        offset = piece_end;
    }
    // The last huge page is left out, since the next extent will write to it again.
    let finished = start / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES
        ..lease.extent().end() / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if lease.extent().capacity_bytes() >= HUGE_PAGE_BYTES {
        platform::start_write_back(file.handle(), finished);
    }
    Ok(lease)
}

/// A range of the bytes of `parts` followed by zeros. Copies only if no one part holds it all.
fn gather<'a>(parts: &[&'a [u8]], range: Range<usize>, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    buffer.clear();
    let mut part_start = 0;
    for part in parts {
        let within = |offset: usize| offset.saturating_sub(part_start).min(part.len());
        let piece = &part[within(range.start)..within(range.end)];
        if piece.len() == range.len() {
            return piece;
        }
        buffer.reserve(if piece.is_empty() { 0 } else { range.len() - buffer.len() });
        buffer.extend_from_slice(piece);
        part_start += part.len();
    }
    buffer.resize(range.len(), 0);
    buffer
}
