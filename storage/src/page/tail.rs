//! Appending to a page's free tail.

use std::sync::Arc;

use super::{Page, Version};
use crate::format::entry::Entry;
use crate::format::{checksum, encrypted, frame};
use crate::{CommitNumber, Error, Result, Summary, TRAILER_BYTES};

/// How much of an extent's body may be in view, and so must never be overwritten.
pub(super) struct Lengths {
    /// That of the longest version that a commit may have, and so other processes too.
    kept: usize,
    /// Those of the versions that this process has appended and still holds.
    appended: Vec<usize>,
}

impl Lengths {
    pub(super) fn of(body_len: usize) -> Self {
        Self { kept: body_len, appended: Vec::new() }
    }

    fn longest(&self) -> usize {
        self.appended.iter().fold(self.kept, |longest, &len| longest.max(len))
    }
}

/// An append that is dropped with no commit gives its room back.
impl Drop for Version {
    fn drop(&mut self) {
        if self.is_appended {
            let mut lengths = self.placement.lengths.lock();
            lengths.appended.retain(|&len| len != self.entry.body_len);
            if lengths.longest() < self.entry.body_len {
                self.placement.verified.truncate(lengths.longest());
            }
        }
    }
}

impl Page {
    /// How many bytes one more append accepts.
    ///
    /// It is 0 while there is a longer version, and for good once one has been given to a commit, so that
    /// bytes which may be in view are never overwritten.
    pub fn room(&self) -> usize {
        match self.is_longest() {
            true if self.entry().chain.is_some() => encrypted::room(self.tail_bytes() as usize),
            true => (self.tail_bytes() as usize).saturating_sub(TRAILER_BYTES),
            false => 0,
        }
    }

    /// Writes `bytes` and their trailer after the body, and returns the longer version.
    pub(crate) fn append(
        &self,
        bytes: &[u8],
        commit: CommitNumber,
        summary: Summary,
    ) -> Result<Self> {
        let entry = self.entry();
        let file = self.space().file();
        let (write, chain) = match file.cipher().zip(entry.chain) {
            None => {
                ([bytes, &frame::trailer(entry.body_len, bytes, commit, summary)].concat(), None)
            }
            Some((cipher, chain)) => {
                encrypted::encrypt(cipher, (chain, entry.body_len), bytes, (commit, summary))
                    .map(|(write, chain)| (write, Some(chain)))
                    .map_err(Error::io(file.path(), "encrypt"))?
            }
        };
        let checksums = checksum::extend_chunks(&entry.checksums, entry.body_len, &[&write]);
        self.grow(
            Entry {
                body_len: entry.body_len + write.len(),
                summary,
                checksums,
                chain,
                ..entry.clone()
            },
            &write,
        )
    }

    /// Writes stored bytes after the body, which make it what `longer` describes.
    pub(crate) fn grow(&self, longer: Entry, write: &[u8]) -> Result<Self> {
        let file = self.space().file();
        let old_len = self.stored_len();
        let body_len = longer.body_len;
        let placement = self.0.placement.clone();
        let mut lengths = self.0.placement.lengths.lock();
        if (body_len - old_len) as u64 > self.tail_bytes() || lengths.longest() != old_len {
            return Err(Error::NoRoom { path: file.path().into(), bytes: write.len() });
        }
        lengths.appended.push(body_len);
        drop(lengths);
        // If the write fails, nobody has seen this version, and dropping it gives the room back.
        let grown = Self(Arc::new(Version { entry: longer, placement, is_appended: true }));
        self.prepare_for_small_appends(body_len);
        file.write(self.entry().body_end(), write)?;
        self.verified().insert(old_len..body_len);
        Ok(grown)
    }

    /// For a version that is going into a commit. Its bytes are never overwritten while the extent is in use.
    pub(crate) fn keep_for_good(&self) {
        self.keep(self.stored_len());
    }

    fn keep(&self, body_len: usize) {
        let mut lengths = self.0.placement.lengths.lock();
        lengths.kept = lengths.kept.max(body_len);
        lengths.appended.retain(|&len| len > body_len);
    }

    pub(crate) fn tail_bytes(&self) -> u64 {
        self.extent().end() - self.entry().body_end()
    }

    pub(crate) fn is_longest(&self) -> bool {
        self.0.placement.lengths.lock().longest() == self.stored_len()
    }

    pub(crate) fn forbid_appends(&self) {
        self.keep(usize::MAX);
    }

    /// A huge page is quick to read, but makes each small commit into it two thirds slower. So a
    /// tail that keeps getting small appends gives its huge page up.
    fn prepare_for_small_appends(&self, next_body_len: usize) {
        const SMALL_BYTES: usize = 2 << 10;
        const EVERY_BYTES: usize = 16 << 10;
        if next_body_len - self.stored_len() <= SMALL_BYTES
            && next_body_len / EVERY_BYTES > self.stored_len() / EVERY_BYTES
        {
            self.0.placement.extent.split_huge_page(self.entry().body_end());
        }
    }
}
