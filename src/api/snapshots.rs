//! Named snapshots: states of the store that stay in its file.

use super::store::Store;
use super::view::Snapshot;
use crate::engine::SnapshotInfo;
use crate::error::Result;
use crate::query::State;

/// # Named snapshots
impl Store {
    /// Keeps the latest commit under a name, through closing, compaction and backups. This is a commit of its own.
    ///
    /// The snapshot shares all that does not change afterwards. What is removed from the store stays in the
    /// file, and in its backups, until every named snapshot that shows it has been dropped.
    ///
    /// ```
    /// let store = smolsoup::Store::temporary()?;
    /// let mut tx = store.write()?;
    /// tx.set_root("price", &10)?;
    /// tx.commit()?;
    /// store.create_snapshot("before the sale")?;
    ///
    /// let mut tx = store.write()?;
    /// tx.set_root("price", &8)?;
    /// tx.commit()?;
    /// assert_eq!(store.read_snapshot("before the sale")?.root("price")?.as_i64(), Some(10));
    ///
    /// store.restore_snapshot("before the sale")?;
    /// assert_eq!(store.read()?.root("price")?.as_i64(), Some(10));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the name is taken, empty or longer than 255 bytes, and otherwise as for [`write`](Self::write).
    pub fn create_snapshot(&self, name: &str) -> Result<SnapshotInfo> {
        let mut tx = self.begin()?;
        let snapshot = tx.create_snapshot(name)?;
        tx.commit().map(|()| snapshot)
    }

    /// The named snapshots, oldest first.
    pub fn snapshots(&self) -> Result<Vec<SnapshotInfo>> {
        Ok(self.latest()?.state().user_snapshots())
    }

    /// A named snapshot, to read and query as any other. It stays readable even if it is dropped from the store.
    ///
    /// # Errors
    /// [`Error::NoSuchSnapshot`](crate::Error::NoSuchSnapshot).
    pub fn read_snapshot(&self, name: &str) -> Result<Snapshot> {
        let objects = self.latest()?.state().snapshot(name)?;
        let later_types = self.shared().file().declarations().later_types(&objects);
        Ok(Snapshot::new(State::of(objects.with_later_types(later_types))))
    }

    /// Drops a named snapshot, and frees the space that only it took. This is a commit of its own.
    pub fn drop_snapshot(&self, name: &str) -> Result<()> {
        let mut tx = self.begin()?;
        tx.drop_snapshot(name)?;
        tx.commit()
    }

    /// Makes the store what it was in a named snapshot, by a new commit. All the named snapshots stay.
    ///
    /// Soups get back their names, indexes and descriptions too. No id that has been given out since is given out again.
    pub fn restore_snapshot(&self, name: &str) -> Result<()> {
        let mut tx = self.begin()?;
        tx.restore_snapshot(name)?;
        tx.commit()
    }
}
