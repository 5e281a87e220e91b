//! What the clones of a store share, and its transactions and staged blobs keep open.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Mutex, RwLock};
use smolsoup_storage::{Pager, Publish};

use super::throttle::Throttle;
use super::view::Snapshot;
use super::writer_lock::{WriterGuard, WriterLock};
use crate::engine::{Objects, StoreFile};
use crate::error::Result;
use crate::history::Subscribers;
use crate::query::State;

pub(super) struct Shared {
    /// Dropped before the file, so that closing finds nothing pinned.
    latest: RwLock<Snapshot>,
    file: Arc<StoreFile>,
    writer_lock: Arc<WriterLock>,
    file_check: Throttle,
    subscribers: Subscribers,
    standing: Mutex<Standing>,
}

/// Whether a store's file has a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Named,
    Draft,
    Temporary,
}

impl Shared {
    pub(super) fn open(pager: Arc<Pager>, standing: Standing) -> Result<Self> {
        let (file, objects) = StoreFile::open(pager)?;
        Ok(Self {
            latest: RwLock::new(Snapshot::new(State::of(objects))),
            file,
            writer_lock: Arc::default(),
            file_check: Throttle::new(),
            subscribers: Subscribers::default(),
            standing: standing.into(),
        })
    }

    pub(super) fn file(&self) -> &Arc<StoreFile> {
        &self.file
    }

    #[inline]
    pub(super) fn pager(&self) -> &Arc<Pager> {
        self.file.pager()
    }

    pub(super) fn subscribers(&self) -> &Subscribers {
        &self.subscribers
    }

    pub(super) fn standing(&self) -> Standing {
        *self.standing.lock()
    }

    pub(super) fn publish(&self) -> Result<()> {
        let mut standing = self.standing.lock();
        if *standing != Standing::Named {
            self.pager().publish(Publish::New)?;
            *standing = Standing::Named;
        }
        Ok(())
    }

    /// Waits for the turn to write, and gives the commit that the writer starts from.
    pub(super) fn take_turn(&self, patience: Option<Duration>) -> Result<(WriterGuard, Snapshot)> {
        // Before the wait, since in a forked child the turn may never come.
        self.pager().require_own_file()?;
        Ok((self.writer_lock.enter(patience)?, self.latest.read().clone()))
    }

    #[inline]
    pub(super) fn latest(&self) -> Result<Snapshot> {
        if self.pager().is_writable() {
            self.file_check.run_if_due(|| self.pager().require_own_file())?;
            return Ok(self.latest.read().clone());
        }
        let (known, commit) = (self.latest.read().clone(), self.pager().latest()?);
        if Arc::ptr_eq(known.state().commit(), &commit) {
            return Ok(known);
        }
        Ok(self.show(known.state().moved_to(commit)?))
    }

    /// Shows readers the objects of a commit, unless they see a later one.
    pub(super) fn show(&self, objects: Objects) -> Snapshot {
        let snapshot = Snapshot::new(State::of(objects));
        let mut latest = self.latest.write();
        let is_newest = snapshot.commit_number() >= latest.commit_number();
        let old = is_newest.then(|| std::mem::replace(&mut *latest, snapshot.clone()));
        // In this order, so that readers do not wait for the old snapshot to be freed.
        drop(latest);
        drop(old);
        snapshot
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if *self.standing.get_mut() != Standing::Named {
            self.file.forget_aborted_ids();
        }
    }
}
