//! The pages that hold long blobs: plain bytes, listed by the blob's key and their offset in it.

use bytes::Bytes;
use smolsoup_storage::{Directory, NewPage, Owner, Page, Pager, Summary, TRAILER_BYTES, Tail};

use crate::error::Result;
use crate::heap::{Fault, LongBlob};

pub(crate) const BLOB_OWNER: Owner = Owner(1 << 32);

/// Which blob a piece belongs to, and where in it the piece starts.
pub(crate) fn piece_key(page: &Page) -> (u64, u64) {
    match page.low().as_chunks().0 {
        [key, offset] => (u64::from_be_bytes(*key), u64::from_be_bytes(*offset)),
        _ => (0, 0),
    }
}

pub(super) fn pieces_with_key(directory: &Directory, key: u64) -> &[Page] {
    let all = directory.pages(BLOB_OWNER);
    let from_first = &all[all.partition_point(|piece| piece_key(piece).0 < key)..];
    &from_first[..from_first.partition_point(|piece| piece_key(piece).0 == key)]
}

pub(crate) fn write_piece(pager: &Pager, (key, offset): (u64, u64), body: &[u8]) -> Result<Page> {
    let low = [key, offset].map(u64::to_be_bytes);
    let summary = Summary::default();
    let tail = Tail::None;
    Ok(pager.write_page(NewPage {
        owner: BLOB_OWNER,
        low: low.as_flattened(),
        body,
        summary,
        tail,
    })?)
}

/// The pieces of one blob, which follow each other with no gap.
#[derive(Clone, Default)]
pub(crate) struct Pieces(Vec<Page>);

impl Pieces {
    pub(crate) fn of(directory: &Directory, blob: LongBlob) -> Result<Self> {
        let own = pieces_with_key(directory, blob.key).to_vec();
        let next =
            |end, page: &Page| (piece_key(page).1 == end).then(|| end + Self::len_of(page) as u64);
        if own.iter().try_fold(0, next) != Some(blob.len) {
            return Err(Fault::Malformed.into());
        }
        Ok(Self(own))
    }

    /// The same pieces as pages of `pager`, which are copied unless they are that already.
    pub(crate) fn into_pages_of(self, pager: &Pager) -> Result<Vec<Page>> {
        let own = |piece: Page| {
            if pager.owns(&piece) {
                return Ok(piece);
            }
            write_piece(pager, piece_key(&piece), &Self::bytes_of(&piece)?)
        };
        self.0.into_iter().map(own).collect()
    }

    pub(crate) fn len_of(piece: &Page) -> usize {
        piece.body_len().saturating_sub(TRAILER_BYTES)
    }

    /// All of one piece, verified afresh.
    pub(crate) fn bytes_of(piece: &Page) -> Result<Bytes> {
        piece.verify_afresh()?;
        Ok(piece.reader().verified_bytes(0..Self::len_of(piece))?)
    }

    /// Comes before they are copied.
    pub(crate) fn verify_afresh(&self) -> Result<()> {
        Ok(self.0.iter().try_for_each(Page::verify_afresh)?)
    }

    /// Up to `most` verified bytes from `offset`. Empty past the end.
    pub(crate) fn read(&self, offset: u64, most: usize) -> Result<Bytes> {
        let index = self.0.partition_point(|page| piece_key(page).1 <= offset);
        let Some(page) = index.checked_sub(1).map(|index| &self.0[index]) else {
            return Ok(Bytes::new());
        };
        let len = Self::len_of(page);
        let start = (offset - piece_key(page).1).min(len as u64) as usize;
        let range = start..start + most.min(len - start);
        Ok(page.reader().verified_bytes(range)?)
    }
}
