//! Named snapshots: earlier states of the store that a commit keeps.

use std::time::{Duration, SystemTime};

use foldhash::HashSet;
use smolsoup_storage::{CommitNumber, Directory, NAMED_COMMITS, Page};

use super::objects::Objects;
use super::writer::Engine;
use crate::error::{Error, Result};

const MAX_NAME_BYTES: usize = 255;

/// The named snapshots that a store which syncs keeps for itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SyncSnapshot {
    /// What the shared log had when the store last read it.
    Synced,
    /// What the log is to have once the changes that are on their way have arrived.
    Outgoing,
    /// What the store had when its file was copied, if some of that was yet to be sent.
    Inherited,
    /// Each of those, as the migrations that the store has taken since would have left it.
    SyncedMigrated,
    OutgoingMigrated,
    InheritedMigrated,
}

impl SyncSnapshot {
    pub(crate) const ALL: [Self; 6] = [
        Self::Synced,
        Self::Outgoing,
        Self::Inherited,
        Self::SyncedMigrated,
        Self::OutgoingMigrated,
        Self::InheritedMigrated,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Synced => "smolsoup:synced",
            Self::Outgoing => "smolsoup:outgoing",
            Self::Inherited => "smolsoup:inherited",
            Self::InheritedMigrated => "smolsoup:inherited-migrated",
            Self::SyncedMigrated => "smolsoup:synced-migrated",
            Self::OutgoingMigrated => "smolsoup:outgoing-migrated",
        }
    }
}

pub(crate) fn is_kept_for_sync(name: &str) -> bool {
    SyncSnapshot::ALL.iter().any(|own| own.name() == name)
}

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

    /// Those that programs have made.
    pub(crate) fn user_snapshots(&self) -> Vec<SnapshotInfo> {
        self.snapshots().into_iter().filter(|own| !is_kept_for_sync(&own.name)).collect()
    }

    /// Whether the store has joined a shared log, and not left it.
    pub(crate) fn is_synced(&self) -> bool {
        self.snapshot_page(SyncSnapshot::Synced.name()).is_ok()
    }

    /// These objects must have no open page, since the snapshot's catalog is read as a difference from theirs.
    pub(crate) fn sync_snapshot(&self, which: SyncSnapshot) -> Result<Option<Self>> {
        self.snapshot_page(which.name()).is_ok().then(|| self.snapshot(which.name())).transpose()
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
        self.keep(info, &self.directory().clone())
    }

    /// Makes one of the store's own snapshots show `state`, which has no open page, or drops it.
    pub(crate) fn set_sync_snapshot(
        &mut self,
        which: SyncSnapshot,
        state: Option<&Objects>,
    ) -> Result<()> {
        if let Ok(old) = self.snapshot_page(which.name()).cloned() {
            self.remove_page(&old);
        }
        let info = SnapshotInfo::now(which.name(), self.commit().number().0);
        state.map_or(Ok(()), |state| self.keep(&info, state.directory()))
    }

    fn keep(&mut self, info: &SnapshotInfo, directory: &Directory) -> Result<()> {
        let stamp = (CommitNumber(info.commit), info.created_micros());
        let page = self.pager().write_named_commit(info.name.as_bytes(), stamp, directory)?;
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
