//! Named snapshots: earlier states of the store that a commit keeps.

use std::time::{Duration, SystemTime};

use foldhash::HashSet;
use smolsoup_storage::{CommitNumber, NAMED_COMMITS, Page};

use super::objects::Objects;
use super::writer::Engine;
use crate::error::{Error, Result};

const MAX_NAME_BYTES: usize = 255;

/// A [named snapshot](crate::Store::create_snapshot), as the store lists it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SnapshotInfo {
    /// Its name.
    pub name: String,
    /// The number of the commit that it shows.
    pub commit: u64,
    /// When it was made.
    pub created: SystemTime,
}

impl SnapshotInfo {
    pub(crate) fn now(name: &str, commit: u64) -> Self {
        Self { name: name.into(), commit, created: SystemTime::now() }
    }

    /// `micros` is when it was made, in microseconds since 1970.
    pub(crate) fn at(name: &str, commit: u64, micros: u64) -> Self {
        let created = SystemTime::UNIX_EPOCH.checked_add(Duration::from_micros(micros));
        Self { name: name.into(), commit, created: created.unwrap_or(SystemTime::UNIX_EPOCH) }
    }

    pub(crate) fn of(page: &Page) -> Self {
        let (CommitNumber(commit), micros) = page.number_and_note();
        Self::at(&String::from_utf8_lossy(page.low()), commit, micros)
    }

    pub(crate) fn created_micros(&self) -> u64 {
        let since_1970 = self.created.duration_since(SystemTime::UNIX_EPOCH);
        since_1970.map_or(0, |since| since.as_micros() as u64)
    }
}

impl Objects {
    /// Oldest first.
    pub(crate) fn snapshots(&self) -> Vec<SnapshotInfo> {
        let mut all: Vec<_> =
            self.directory().pages(NAMED_COMMITS).iter().map(SnapshotInfo::of).collect();
        all.sort_by_key(|snapshot| snapshot.commit);
        all
    }

    pub(crate) fn snapshot(&self, name: &str) -> Result<Self> {
        let page = self.snapshot_page(name)?;
        self.moved_to(self.read_pages(|_| Ok(page.named_commit()?))?)
    }

    /// Comes before a whole store is copied. It verifies every page afresh, those of named snapshots too.
    pub(crate) fn verify_all_afresh(&self) -> Result<()> {
        let mut verified = HashSet::default();
        let mut verify = |state: &Self| {
            let pages = state.directory().iter();
            let mut new = pages.filter(|page| verified.insert((page.extent(), page.body_len())));
            state.read_pages(|_| Ok(new.try_for_each(Page::verify_afresh)?))
        };
        verify(self)?;
        self.snapshots().iter().try_for_each(|snapshot| verify(&self.snapshot(&snapshot.name)?))
    }

    fn snapshot_page(&self, name: &str) -> Result<&Page> {
        let pages = self.directory().pages(NAMED_COMMITS);
        let place = pages.binary_search_by(|page| page.low().cmp(name.as_bytes()));
        place
            .map(|place| &pages[place])
            .map_err(|_| Error::NoSuchSnapshot { name: shortened(name) })
    }
}

impl Engine<'_> {
    /// Keeps the pages that are in the file now. No page may be open.
    pub(crate) fn create_snapshot(&mut self, info: &SnapshotInfo) -> Result<()> {
        let bad_name = |cause| Error::BadSnapshotName { name: shortened(&info.name), cause };
        if info.name.is_empty() {
            return Err(bad_name("it is empty"));
        } else if info.name.len() > MAX_NAME_BYTES {
            return Err(bad_name("it is longer than the limit of 255 bytes"));
        } else if self.snapshot_page(&info.name).is_ok() {
            return Err(Error::SnapshotExists { name: info.name.clone() });
        }
        let page = self.pager().write_named_commit(
            info.name.as_bytes(),
            (CommitNumber(info.commit), info.created_micros()),
            self.directory(),
        )?;
        self.add_pages(vec![page]);
        Ok(())
    }

    pub(crate) fn drop_snapshot(&mut self, name: &str) -> Result<()> {
        let page = self.snapshot_page(name)?.clone();
        self.remove_page(&page);
        Ok(())
    }
}

fn shortened(name: &str) -> String {
    name.chars().take(MAX_NAME_BYTES).collect()
}
