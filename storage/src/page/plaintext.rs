//! The decrypted body of a page, in memory that is taken only as frames are read.
//!
//! Each frame is written once, under the lock. No reference covers it before that has succeeded.

#![allow(unsafe_code)]

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use memmap2::{MmapOptions, MmapRaw};
use parking_lot::Mutex;

use super::Page;
use crate::budget::Budget;
use crate::format::encrypted::{self, Chain, FRAME_BYTES, Write};
use crate::ranges::RangeSet;
use crate::space::HUGE_PAGE_BYTES;
use crate::{Error, Result, TRAILER_BYTES, platform};

/// It serves every version of a page in one extent.
pub(crate) struct Plaintext {
    memory: Result<MmapRaw, io::ErrorKind>,
    /// Everything before this body offset has been decrypted.
    prefix: AtomicUsize,
    frames: Mutex<Frames>,
    budget: Arc<Budget>,
    first_use: OnceLock<u64>,
    /// The number of the meter that made it, or 0.
    maker: u64,
}

#[derive(Default)]
struct Frames {
    /// Each with the number of its first frame in the page.
    writes: Vec<(Write, usize)>,
    /// The version that has all those writes. While it is held, no other append can take their place.
    longest: Option<Page>,
    is_decrypted: Vec<bool>,
    /// The body offsets that are never written again: the decrypted frames, and the zeros after each write.
    finished: RangeSet,
    /// For each page of memory.
    is_resident: Vec<bool>,
    resident_bytes: u64,
    has_huge_pages: bool,
}

/// Some bytes that are not authentic: where they lie in the plaintext, and in the stored body.
pub(super) type Damage = [Range<usize>; 2];

impl Plaintext {
    pub(super) fn new(capacity_bytes: u64, budget: &Arc<Budget>, maker: u64) -> Self {
        // Linux aligns a mapping for huge pages if its length is a multiple of theirs.
        let step = if capacity_bytes >= HUGE_PAGE_BYTES { HUGE_PAGE_BYTES } else { 1 };
        let memory =
            MmapOptions::new().len(capacity_bytes.next_multiple_of(step) as usize).map_anon();
        let memory = memory.map(MmapRaw::from).map_err(|error| error.kind());
        let budget = budget.clone();
        Self {
            memory,
            prefix: Default::default(),
            frames: Default::default(),
            budget,
            first_use: Default::default(),
            maker,
        }
    }

    /// When its first frame was decrypted, by the budget's clock.
    pub fn first_use(&self) -> Option<u64> {
        self.first_use.get().copied()
    }

    pub(super) fn is_under_pressure(&self) -> bool {
        self.budget.is_under_pressure()
    }

    pub fn maker(&self) -> u64 {
        self.maker
    }

    #[inline]
    pub(super) fn covers_prefix(&self, end: usize) -> bool {
        end <= self.prefix.load(Ordering::Acquire)
    }

    /// The bytes from the start of `range` on, as far as they have been decrypted.
    pub(super) fn decrypted(&self, range: Range<usize>) -> &[u8] {
        let end = if self.covers_prefix(range.end) {
            range.end
        } else {
            range.end.min(self.frames.lock().finished_end(range.start))
        };
        let Some(map) = self.memory.as_ref().ok().filter(|_| range.start < end) else { return &[] };
        assert!(end <= map.len());
        // SAFETY: the range lies in the mapping, which lives as long as the borrow. All of it is finished, and
        // so is never written again.
        unsafe { std::slice::from_raw_parts(map.as_ptr().add(range.start), end - range.start) }
    }

    /// Whether the writes that are known of this page include one that ended so.
    pub(super) fn has_passed_through(&self, chain: Chain) -> bool {
        let writes = &self.frames.lock().writes;
        let found =
            writes.binary_search_by_key(&chain.plain_len, |(write, _)| write.chain.plain_len);
        found.is_ok_and(|at| writes[at].0.chain == chain)
    }

    /// Decrypts the frames that cover a range of `page`'s body, and gives those that are damaged.
    pub(super) fn decrypt(&self, page: &Page, range: Range<usize>) -> Result<Vec<Damage>> {
        let file = page.space().file();
        let map = self
            .memory
            .as_ref()
            .map_err(|&kind| Error::io(file.path(), "find memory for")(kind.into()))?;
        let cipher = file.cipher().expect("only an encrypted page has plaintext");
        let mut frames = self.frames.lock();
        if frames.learn_writes(page).is_none() {
            return Ok(vec![[0..page.body_len(), 0..page.stored_len()]]);
        }
        self.first_use.get_or_init(|| self.budget.now());
        let before = frames.resident_bytes;
        let mut damage = Vec::new();
        if range.len() == page.body_len() && !std::mem::replace(&mut frames.has_huge_pages, true) {
            let huge = HUGE_PAGE_BYTES as usize;
            let len = (range.len() + huge / 8).min(map.len()) / huge * huge;
            platform::use_huge_pages(map, len);
            frames.note_resident(0..len);
        }
        let start = range.start.max(self.prefix.load(Ordering::Relaxed));
        for at in frames.writes.partition_point(|(write, _)| write.chain.plain_len <= start)
            ..frames.writes.len()
        {
            let (write, first) = frames.writes[at];
            let Some(end) = range.end.checked_sub(write.plain_start()).filter(|&end| end > 0)
            else {
                break;
            };
            for frame in start.saturating_sub(write.plain_start()) / FRAME_BYTES
                ..end.div_ceil(FRAME_BYTES).min(write.frame_count())
            {
                if frames.is_decrypted[first + frame] {
                    continue;
                }
                let place = write.plain_range(frame);
                assert!(place.end <= map.len());
                // SAFETY: the range lies in the mapping. The lock keeps other writers out, and no reference
                // covers a frame that is not finished.
                let out = unsafe {
                    std::slice::from_raw_parts_mut(map.as_mut_ptr().add(place.start), place.len())
                };
                frames.note_resident(place.clone());
                match write.decrypt(cipher, frame, page.stored_body(), out) {
                    Some(()) => {
                        frames.is_decrypted[first + frame] = true;
                        frames.finish(place);
                    }
                    None => damage.push([place, write.stored_range(frame)]),
                }
            }
        }
        self.prefix.store(frames.finished_end(0), Ordering::Release);
        let taken_bytes = frames.resident_bytes - before;
        drop(frames);
        if taken_bytes > 0 {
            self.budget.take(taken_bytes);
        }
        Ok(damage)
    }
}

impl Frames {
    /// `None` if the page's writes do not lead to the chain that the directory has.
    fn learn_writes(&mut self, page: &Page) -> Option<()> {
        let known = match self.writes.last() {
            Some((last, _)) if last.stored_end() >= page.stored_len() => return Some(()),
            Some((last, _)) => (last.chain, last.stored_end()),
            None => (Chain::start(page.owner(), page.low()), 0),
        };
        let writes = encrypted::writes(page.stored_body(), known)?;
        if Some(writes.last()?.chain) != page.entry().chain {
            return None;
        }
        for write in writes {
            self.writes.push((write, self.is_decrypted.len()));
            self.is_decrypted.resize(self.is_decrypted.len() + write.frame_count(), false);
            self.finish(write.chain.plain_len - TRAILER_BYTES..write.chain.plain_len);
        }
        self.longest = Some(page.clone());
        Some(())
    }

    fn finish(&mut self, range: Range<usize>) {
        self.finished.insert(range.start as u64..range.end as u64);
    }

    /// Where the finished bytes that start at `offset` end. That is `offset` itself if there are none.
    fn finished_end(&self, offset: usize) -> usize {
        self.finished.around(offset as u64).map_or(offset, |range| range.end as usize)
    }

    fn note_resident(&mut self, range: Range<usize>) {
        let page_bytes = platform::memory_page_bytes();
        let pages = range.start / page_bytes..range.end.div_ceil(page_bytes);
        self.is_resident.resize(self.is_resident.len().max(pages.end), false);
        for is_resident in &mut self.is_resident[pages] {
            self.resident_bytes +=
                if std::mem::replace(is_resident, true) { 0 } else { page_bytes as u64 };
        }
    }
}

impl Drop for Plaintext {
    fn drop(&mut self) {
        self.budget.give_back(self.frames.get_mut().resident_bytes);
    }
}
