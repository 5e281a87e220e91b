//! What is left of a damaged store, for salvage.
//!
//! Only the directory can say which pages are current. Pages that it vouches for are kept apart
//! from those that were merely found, which may be old or may never have been committed.

mod directory;
mod scan;

use std::path::Path;
use std::sync::Arc;

use self::directory::{Gap, Readable};
use self::scan::Scan;
use crate::file::StoreFile;
use crate::format::entry::Entry;
use crate::format::header::Header;
use crate::format::record::Record;
use crate::format::{BLOCK_BYTES, DATA_START, PAGE_SIZES};
use crate::recorded::Recorded;
use crate::recovery;
use crate::slots::{Slots, Verdict};
use crate::space::{FileSpace, Hold};
use crate::{
    Access, CommitNumber, CreateOptions, Directory, Encryption, Error, Extent, OpenOptions,
    Original, Owner, Page, Result, StoreId, inspect, keys,
};

/// The pages that can still be found in a store, however damaged. No body has been verified.
#[non_exhaustive]
pub struct DamagedFile {
    /// The store's id.
    pub store_id: StoreId,
    /// Its page size, or the default if the header is gone.
    pub page_size: u32,
    /// Pages that are certainly part of the last commit.
    pub listed: Directory,
    /// The owner and low key of each page of that commit that lies past the end of the file.
    pub cut_off: Vec<(Owner, Vec<u8>)>,
    /// Pages that the lost parts of the directory may have listed, the last written first.
    pub unlisted: Vec<Page>,
    /// What is wrong with the header, the slots and the directory.
    pub problems: Vec<String>,
    /// An unfinished or damaged commit that had to be passed over.
    pub dropped_commit: Option<CommitNumber>,
    gaps: Vec<Gap>,
    /// Keeps the file open, and so safe from being replaced, even if no page is left.
    space: Arc<FileSpace>,
}

impl DamagedFile {
    /// Looks through the file at `path`, which is only read.
    ///
    /// # Errors
    /// If it cannot be read, has a newer format, or shows no trace of being a store.
    pub fn of(path: &Path, options: OpenOptions) -> Result<Self> {
        let options = OpenOptions { access: Access::ReadOnly, ..options };
        let file = StoreFile::open(path, &options)?;
        let mut problems = Vec::new();
        let header = header_or_stand_in(&file, &mut problems)?;
        keys::unlock(&file, &header, &options)?;
        problems.extend(keys::problems(&file)?);
        let space = FileSpace::new(Arc::new(file), header);
        let mut remains = Self {
            store_id: header.store_id,
            page_size: header.page_size,
            listed: Directory::default(),
            cut_off: Vec::new(),
            unlisted: Vec::new(),
            problems,
            dropped_commit: None,
            gaps: Vec::new(),
            space: space.clone(),
        };
        let hold = space.hold_pins();
        hold.pin_everything()?;
        remains.find_pages(&hold)?;
        Ok(remains)
    }

    /// The file, for a copy to take after.
    pub fn original(&self) -> Original<'_> {
        Original(self.space.file())
    }

    /// The data key, if the store is encrypted.
    pub fn encryption(&self) -> Option<Encryption> {
        keys::encryption(self.space.file())
    }

    /// Whether a part of the directory is lost in which pages of `owner` could have been listed.
    pub fn may_lack_pages_of(&self, owner: Owner) -> bool {
        self.gaps.iter().any(|gap| gap.touches(owner))
    }

    /// Whether all of the directory could be read.
    pub fn is_directory_whole(&self) -> bool {
        self.gaps.is_empty()
    }

    fn find_pages(&mut self, hold: &Hold) -> Result<()> {
        let space = hold.space();
        let file = hold.space().file();
        let slots = Slots::read_as_reader(file)?;
        if !slots.writer_is_live() {
            self.problems.extend(inspect::damaged_slots(&slots));
        }
        match recovery::recover(hold, &slots, &Recorded::default()) {
            Ok(recovered) => {
                self.listed = recovered.recorded.commit().directory().clone();
                self.dropped_commit = recovered.dropped;
                return Ok(());
            }
            Err(Error::Damaged { problem, .. }) => self.problems.push(problem),
            Err(Error::CutShort { file_bytes, needed_bytes, .. }) => {
                self.problems.push(format!("the file has {file_bytes} of {needed_bytes} bytes"))
            }
            Err(error) => return Err(error),
        }
        let record = match slots.verdict(file) {
            Ok(Verdict::Sealed(found) | Verdict::Equal(found) | Verdict::Durable { found, .. }) => {
                Some(found.record)
            }
            Ok(Verdict::Unsealed { newer, .. }) => Some(newer.record),
            Err(_) => None,
        };
        self.piece_together(space, record.as_ref())
    }

    fn piece_together(&mut self, space: &Arc<FileSpace>, record: Option<&Record>) -> Result<()> {
        let file = space.file();
        let file_bytes = space.file().len()?;
        let scan = Scan::of(file, self.store_id, record.map(|record| record.number))?;
        let Readable { entries, gaps } = Readable::of(file, record, &scan)?;
        let page = |mut entry: Entry| {
            // The file may have been cut off in the page's free tail.
            let start = entry.extent.start();
            let end = entry.extent.end().min(file_bytes);
            entry.extent = Extent::new(start, end - start);
            let lease = space.lease_even_if_overlapping(entry.extent)?;
            Page::new(entry, lease)
        };
        for entry in entries {
            if entry.body_end() <= file_bytes {
                self.listed.put(page(entry)?)
            } else {
                self.cut_off.push((entry.owner, entry.low.to_vec()))
            }
        }
        for found in scan.last_written_first() {
            let (owner, low) = found.sort_key();
            let is_removed = record.is_some_and(|record| record.changes.removes(found.start()));
            if !is_removed
                && gaps.iter().any(|gap| gap.contains(owner, low))
                && self.listed.find(owner, low).is_none()
            {
                self.unlisted.extend(found.longest_entry(file)?.map(page).transpose()?);
            }
        }
        self.gaps = gaps;
        Ok(())
    }
}

/// The header, or if that is damaged one with the store id that the pages give.
fn header_or_stand_in(file: &StoreFile, problems: &mut Vec<String>) -> Result<Header> {
    let error = match inspect::read_header(file) {
        Ok(header) => return Ok(header),
        Err(error @ Error::Io { .. }) => return Err(error),
        Err(Error::CutShort { .. }) => return Err(nothing_left(file)),
        Err(error) => error,
    };
    // One wrong bit can look like a newer format, but then the checksum fails too.
    if matches!(error, Error::NewerFormat { .. })
        && Header::passes_checksum(&file.read(0, file.len()?.min(BLOCK_BYTES) as usize)?)
    {
        return Err(error);
    }
    let sector = if file.len()? < DATA_START { None } else { keys::read(file)? };
    if let Some(sector) = sector.filter(|sector| PAGE_SIZES.contains(&sector.page_size)) {
        problems.push("the file's header is damaged".into());
        return Ok(Header::new(sector.page_size, sector.store_id, Default::default(), true));
    }
    let store_id = match Scan::usual_store_id(file, false)? {
        Some(store_id) => store_id,
        None if Scan::usual_store_id(file, true)?.is_some() => {
            return Err(Error::KeyLost { path: file.path().into() });
        }
        None => return Err(nothing_left(file)),
    };
    problems.push("the file's header is damaged, so the page size is the default".into());
    Ok(Header::new(CreateOptions::default().page_size, store_id, Default::default(), false))
}

fn nothing_left(file: &StoreFile) -> Error {
    Error::NothingToSalvage { path: file.path().into() }
}
