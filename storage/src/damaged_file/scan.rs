//! Finding pages by their headers and trailers alone.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::file::StoreFile;
use crate::format::encrypted::{self, Chain};
use crate::format::entry::Entry;
use crate::format::frame::{self, PageHeader, Trailer};
use crate::format::{BLOCK_BYTES, DATA_START, MAX_CAPACITY_BYTES, checksum};
use crate::{CommitNumber, Extent, Owner, Result, StoreId};

const READ_BYTES: u64 = 1 << 20;
/// No tail is longer than this plus the page's length at birth.
const MAX_EXTRA_TAIL_BYTES: u64 = 64 << 20;

/// Every page of one store that lies whole in the file, current or not, by where it starts.
pub(super) struct Scan(BTreeMap<u64, FoundPage>);

pub(super) struct FoundPage {
    start: u64,
    header: PageHeader,
    /// The writes that pass their checksums, from the one that it was born with on. Not empty.
    writes: Vec<Trailer>,
}

impl Scan {
    /// Writes for any commit after `last_commit` are left out.
    pub fn of(
        file: &StoreFile,
        store_id: StoreId,
        last_commit: Option<CommitNumber>,
    ) -> Result<Self> {
        let mut starts = Vec::new();
        for_each_header(file, file.cipher().is_some(), |start, id| {
            if id == store_id {
                starts.push(start);
            }
        })?;
        starts.push(file.len()?);
        let mut pages = BTreeMap::new();
        let last_commit = last_commit.map_or(u64::MAX, |n| n.0);
        // A body that had reached the next header would have overwritten it.
        for &[start, limit] in starts.array_windows() {
            let found = FoundPage::read(file, start, limit, CommitNumber(last_commit))?;
            pages.extend(found.map(|found| (start, found)));
        }
        Ok(Self(pages))
    }

    /// The store id that most page headers have.
    pub fn usual_store_id(file: &StoreFile, is_encrypted: bool) -> Result<Option<StoreId>> {
        let mut counts = BTreeMap::<u128, u64>::new();
        for_each_header(file, is_encrypted, |_, id| *counts.entry(id.0).or_default() += 1)?;
        Ok(counts.into_iter().max_by_key(|&(_, count)| count).map(|(id, _)| StoreId(id)))
    }

    pub fn at(&self, start: u64) -> Option<&FoundPage> {
        self.0.get(&start)
    }

    pub fn last_written_first(&self) -> Vec<&FoundPage> {
        let mut pages: Vec<_> = self.0.values().collect();
        pages.sort_by_key(|page| {
            Reverse((page.last_write().commit.max(page.header.born), page.header.born))
        });
        pages
    }
}

impl FoundPage {
    fn read(
        file: &StoreFile,
        start: u64,
        limit: u64,
        last_commit: CommitNumber,
    ) -> Result<Option<Self>> {
        let room = (limit - start).min(MAX_CAPACITY_BYTES);
        let first_block = file.read(start, room.min(BLOCK_BYTES) as usize)?;
        let Some(birth_bytes) = frame::claimed_birth_bytes(&first_block) else { return Ok(None) };
        let bytes = file.read(start, room.min(2 * birth_bytes + MAX_EXTRA_TAIL_BYTES) as usize)?;
        let Some((header, body)) = PageHeader::decode(&bytes, file.cipher()) else {
            return Ok(None);
        };
        let writes: Vec<_> = frame::sound_trailers(body)
            .skip_while(|write| write.body_len < header.birth_len)
            .take_while(|write| {
                let is_own = write.body_len == header.birth_len || write.commit >= header.born;
                is_own && write.commit.max(header.born) <= last_commit
            })
            .collect();
        let is_whole = writes.first().is_some_and(|first| first.body_len == header.birth_len);
        Ok(is_whole.then_some(Self { start, header, writes }))
    }

    pub fn start(&self) -> u64 {
        self.start
    }

    pub fn sort_key(&self) -> (Owner, &[u8]) {
        (self.header.owner, &self.header.low)
    }

    pub fn born(&self) -> CommitNumber {
        self.header.born
    }

    /// The write after which the body had this length.
    pub fn write_ending_at(&self, body_len: usize) -> Option<Trailer> {
        let found = self.writes.binary_search_by_key(&body_len, |write| write.body_len);
        found.ok().map(|index| self.writes[index])
    }

    pub fn longest_entry(&self, file: &StoreFile) -> Result<Option<Entry>> {
        self.entry_after(self.last_write(), file)
    }

    /// What the directory would say of it after one of its writes. `None` if those are not an encrypted page's.
    pub fn entry_after(&self, write: Trailer, file: &StoreFile) -> Result<Option<Entry>> {
        let PageHeader { owner, ref low, born, .. } = self.header;
        let Trailer { body_len, summary, .. } = write;
        let header_bytes = frame::header_bytes(low.len(), file.cipher().is_some());
        let body = file.read(self.start + header_bytes, body_len)?;
        let capacity_bytes = (header_bytes + body_len as u64).next_multiple_of(BLOCK_BYTES);
        let low = Arc::clone(low);
        let extent = Extent::new(self.start, capacity_bytes);
        let checksums = checksum::extend_chunks(&[], 0, &[&body]);
        let writes =
            file.cipher().and_then(|_| encrypted::writes(&body, (Chain::start(owner, &low), 0)));
        let chain = writes.and_then(|writes| Some(writes.last()?.chain));
        let entry = Entry { owner, low, extent, born, body_len, summary, checksums, chain };
        Ok((chain.is_some() == file.cipher().is_some()).then_some(entry))
    }

    fn last_write(&self) -> Trailer {
        self.writes[self.writes.len() - 1]
    }
}

/// Shows `visit` the offset and store id of each block that starts as a page does.
fn for_each_header(
    file: &StoreFile,
    is_encrypted: bool,
    mut visit: impl FnMut(u64, StoreId),
) -> Result<()> {
    let file_bytes = file.len()?;
    for from in (DATA_START..file_bytes).step_by(READ_BYTES as usize) {
        let bytes = file.read(from, READ_BYTES.min(file_bytes - from) as usize)?;
        for (index, block) in (0..).zip(bytes.chunks(BLOCK_BYTES as usize)) {
            if let Some(store_id) = frame::claimed_store_id(block, is_encrypted) {
                visit(from + index * BLOCK_BYTES, store_id);
            }
        }
    }
    Ok(())
}
