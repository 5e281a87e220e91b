//! Appending to a page's free tail.

use std::sync::atomic::Ordering;

use super::Page;
use crate::format::entry::Entry;
use crate::format::{checksum, encrypted, frame};
use crate::{CommitNumber, Error, Result, Summary, TRAILER_BYTES};

impl Page {
    /// How many bytes one more append accepts.
    ///
    /// It is 0 once a longer version has been made, even one that was dropped, so that bytes which
    /// may still be in view are never overwritten.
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
        let (entry, file) = (self.entry(), self.space().file());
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
        let (file, old_len, body_len) = (self.space().file(), self.stored_len(), longer.body_len);
        let longest = &self.0.placement.longest_body_len;
        if (body_len - old_len) as u64 > self.tail_bytes()
            || longest
                .compare_exchange(old_len, body_len, Ordering::AcqRel, Ordering::Acquire)
                .is_err()
        {
            return Err(Error::NoRoom { path: file.path().into(), bytes: write.len() });
        }
        self.prepare_for_small_appends(body_len);
        // Nobody has seen the bytes of a failed write, so their place can be used again.
        file.write(self.entry().body_end(), write)
            .inspect_err(|_| longest.store(old_len, Ordering::Release))?;
        self.verified().insert(old_len..body_len);
        Ok(self.version(longer))
    }

    pub(crate) fn tail_bytes(&self) -> u64 {
        self.extent().end() - self.entry().body_end()
    }

    pub(crate) fn is_longest(&self) -> bool {
        self.0.placement.longest_body_len.load(Ordering::Acquire) == self.stored_len()
    }

    pub(crate) fn forbid_appends(&self) {
        self.0.placement.longest_body_len.store(usize::MAX, Ordering::Release);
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
