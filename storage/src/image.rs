//! Pages apart from their file, so that another file can be given the same ones.

use std::ops::Range;

use crate::format::entry::{self, Entry};
use crate::format::{BLOCK_BYTES, DATA_START, checksum};
use crate::{CHUNK_BYTES, CommitNumber, Extent, Owner, Page, Result, Summary, TRAILER_BYTES};

/// Tells one version of a page from all others, wherever it lies. It has the low key in the clear.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PageImage {
    /// With an extent that just fits, and born in no commit.
    entry: Entry,
    /// The last. It has a commit's number and a checksum of its own, so a match never rests on one CRC.
    trailer: [u8; TRAILER_BYTES],
}

impl PageImage {
    /// What the page belongs to, and its low key.
    pub fn sort_key(&self) -> (Owner, &[u8]) {
        self.entry.sort_key()
    }

    /// The length of its body in a file.
    pub fn stored_len(&self) -> usize {
        self.entry.body_len
    }

    /// Whether it has a summary. A page that has none is never appended to.
    pub fn has_summary(&self) -> bool {
        self.entry.summary != Summary::default()
    }

    /// Whether this can be `page` with more appended, as far as the checksums of whole chunks tell.
    pub fn may_extend(&self, page: &Page) -> bool {
        let whole_chunks = &page.entry().checksums[..page.stored_len() / CHUNK_BYTES];
        self.sort_key() == page.entry().sort_key()
            && self.stored_len() > page.stored_len()
            && self.entry.checksums.starts_with(whole_chunks)
    }

    /// The last trailer, and then a list of one entry.
    pub fn encode(&self) -> Vec<u8> {
        [&self.trailer[..], &entry::encode_checkpoint([&self.entry].into_iter())].concat()
    }

    /// `None` if the bytes make no sense.
    pub fn decode(bytes: &[u8], is_encrypted: bool) -> Option<Self> {
        let (&trailer, list) = bytes.split_first_chunk()?;
        let [entry] = entry::decode_checkpoint(list, is_encrypted)?.try_into().ok()?;
        Some(Self { entry, trailer })
    }

    /// Whether it is the image of `start`, if there is one, followed by `rest`.
    pub(crate) fn is_made_of(&self, start: Option<&Page>, rest: &[u8]) -> bool {
        let (checksums, len) =
            start.map_or((&[][..], 0), |page| (&page.entry().checksums, page.stored_len()));
        len + rest.len() == self.stored_len()
            && checksum::extend_chunks(checksums, len, &[rest]) == self.entry.checksums
    }

    pub(crate) fn entry_at(&self, extent: Extent, born: CommitNumber) -> Entry {
        Entry { extent, born, ..self.entry.clone() }
    }
}

impl Page {
    /// What tells this version from all others.
    pub fn image(&self) -> PageImage {
        let used_bytes = self.entry().body_end() - self.extent().start();
        let extent = Extent::new(DATA_START, used_bytes.next_multiple_of(BLOCK_BYTES));
        let born = CommitNumber::default();
        let trailer = *self.stored_body().last_chunk().expect("a body has a trailer");
        PageImage { entry: Entry { extent, born, ..self.entry().clone() }, trailer }
    }

    /// Bytes of the body as the file has them, which in an encrypted store is ciphertext. They are for a copy,
    /// and so are verified afresh.
    pub fn stored_bytes(&self, range: Range<usize>) -> Result<&[u8]> {
        self.verify_stored_afresh(range.clone()).map(|()| &self.stored_body()[range])
    }

    /// Whether this is the page of `image`, or has only been appended to since.
    pub fn starts_with(&self, image: &PageImage) -> Result<bool> {
        let len = image.stored_len();
        let checksums = &image.entry.checksums;
        if len >= self.stored_len() {
            return Ok(self.image() == *image);
        }
        let whole = len / CHUNK_BYTES;
        Ok(self.entry().sort_key() == image.sort_key()
            && self.entry().checksums.starts_with(&checksums[..whole])
            && self.stored_bytes(len - TRAILER_BYTES..len)? == image.trailer
            && *checksum::extend_chunks(&[], 0, &[self.stored_bytes(whole * CHUNK_BYTES..len)?])
                == checksums[whole..])
    }

    /// The earlier version that `image` is of, if it is one.
    pub fn shortened(&self, image: &PageImage) -> Result<Option<Page>> {
        Ok(self
            .starts_with(image)?
            .then(|| self.version(image.entry_at(self.extent(), self.born()))))
    }
}
