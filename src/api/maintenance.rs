//! Work on a whole store while it is open: checks, statistics, backups and archives.

use std::io::Write;
use std::path::Path;

use super::copies::CopyOptions;
use super::store::Store;
use crate::error::Result;
use crate::maintain::{self, BackedUp, CheckReport, Stats};

/// # Checks, statistics and backups
impl Store {
    /// Reads all of the latest commit afresh, and lists what is wrong with it.
    ///
    /// ```
    /// let store = smolsoup::Store::temporary()?;
    /// assert!(store.check()?.problems.is_empty());
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// Only if the file cannot be read at all. Damage is in the report.
    pub fn check(&self) -> Result<CheckReport> {
        self.check_with_progress(|_, _| {})
    }

    /// Like [`check`](Self::check), calling `progress` with the pages done and their total.
    pub fn check_with_progress(&self, mut progress: impl FnMut(u64, u64)) -> Result<CheckReport> {
        maintain::check(self.shared().pager(), self.latest()?.state(), &mut progress)
    }

    /// Measures the latest commit, which reads every heap page.
    ///
    /// ```
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let scores = tx.soup("scores")?;
    /// tx.add(scores, &[1, 2, 3])?;
    /// tx.commit()?;
    ///
    /// let stats = store.stats()?;
    /// assert_eq!(stats.soups[0].entries, 1);
    /// assert_eq!(stats.blocks["packed u8"], (1, 2 + 3));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn stats(&self) -> Result<Stats> {
        self.stats_with_progress(|_, _| {})
    }

    /// Like [`stats`](Self::stats), calling `progress` with the pages done and their total.
    pub fn stats_with_progress(&self, mut progress: impl FnMut(u64, u64)) -> Result<Stats> {
        maintain::stats(self.shared().pager(), self.latest()?.state(), &mut progress)
    }

    /// Copies the latest commit to a new file, while writers go on. See [`CopyOptions::backup`].
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let copy = folder.path().join("monday.soup");
    /// use smolsoup::Store;
    ///
    /// let store = Store::temporary()?;
    /// let mut tx = store.write()?;
    /// let notes = tx.soup("notes")?;
    /// let note = tx.add(notes, &"Buy leeks")?;
    /// tx.commit()?;
    ///
    /// store.backup(&copy)?;
    /// assert_eq!(Store::open(&copy)?.read()?.load(note)?, Some("Buy leeks"));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there is a file at `output` already, or the store is damaged. No file is made.
    pub fn backup(&self, output: impl AsRef<Path>) -> Result<BackedUp> {
        CopyOptions::new().backup(self, output)
    }

    /// Writes the latest commit as text from which [`restore`](Self::restore) makes the same store:
    /// ids, roots, cycles, blobs, every type of number, times, index definitions and named snapshots.
    ///
    /// Unreachable loose objects are left out. Equal stores give equal bytes.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// use smolsoup::Store;
    ///
    /// let store = Store::temporary()?;
    /// let mut tx = store.write()?;
    /// tx.set_root("answer", &42)?;
    /// tx.commit()?;
    ///
    /// let mut archive = Vec::new();
    /// store.write_archive(&mut archive)?;
    /// let restored = Store::restore(folder.path().join("restored.soup"), &archive[..])?;
    /// assert_eq!(restored.read()?.root("answer")?.as_i64(), Some(42));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the store is damaged, or `out` fails.
    pub fn write_archive(&self, mut out: impl Write) -> Result<()> {
        maintain::write_archive(self.latest()?.state(), self.page_size(), &mut out)
    }
}
