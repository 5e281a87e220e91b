//! What the clones of a store share, and its transactions and staged blobs keep open.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use smolsoup_storage::{CommitSignal, Pager, Publish, Refusal, Transaction, fork_count};

use super::feed::Feed;
use super::listener::{Interest, Listener};
use super::throttle::Throttle;
use super::view::Snapshot;
use crate::engine::StoreFile;
use crate::error::{Error, Result};

pub(super) struct Shared {
    feed: Arc<Feed>,
    reading: Freshness,
    file: Arc<StoreFile>,
    standing: Mutex<Standing>,
    fork_count: u32,
}

/// How the latest commit is found.
enum Freshness {
    /// By asking the file each time.
    FromFile,
    /// By asking it now and then, and when the signal shows a later one. Only a writer's mapping is sure to.
    OnSignal(CommitSignal, Throttle),
    /// The store was opened at a named snapshot.
    Fixed,
}

/// Whether a store's file has a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Named,
    Draft,
    Temporary,
}

impl Shared {
    pub(super) fn open(
        pager: Arc<Pager>,
        standing: Standing,
        snapshot: Option<&str>,
    ) -> Result<Self> {
        let (file, objects) = StoreFile::open(pager.clone())?;
        let objects =
            snapshot.map_or_else(|| Ok(objects.clone()), |name| objects.snapshot(name))?;
        let reading = match snapshot {
            Some(_) => Freshness::Fixed,
            None if pager.is_writable() => {
                Freshness::OnSignal(pager.commit_signal()?, Throttle::new())
            }
            None => Freshness::FromFile,
        };
        let feed = Feed::new(pager, objects);
        Ok(Self { feed, reading, file, standing: standing.into(), fork_count: fork_count() })
    }

    pub(super) fn file(&self) -> &Arc<StoreFile> {
        &self.file
    }

    #[inline]
    pub(super) fn pager(&self) -> &Arc<Pager> {
        self.file.pager()
    }

    pub(super) fn feed(&self) -> &Feed {
        &self.feed
    }

    pub(super) fn is_encrypted(&self) -> bool {
        self.pager().plaintext_bytes().is_some()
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

    /// Waits for the right to write, and gives the commit that the writer starts from.
    pub(super) fn begin(&self, patience: Option<Duration>) -> Result<(Transaction, Snapshot)> {
        let transaction =
            self.pager().begin_within(patience)?.map_err(|refusal| match refusal {
                Refusal::AlreadyWriting => Error::AlreadyWriting,
                Refusal::Busy => Error::Busy,
            })?;
        self.feed.base(transaction.base()).map(|base| (transaction, base))
    }

    #[inline]
    pub(super) fn latest(&self) -> Result<Snapshot> {
        match &self.reading {
            Freshness::OnSignal(signal, throttle) => {
                throttle.run_if_due(|| self.feed.latest().map(drop))?;
                let known = self.feed.known();
                if signal.shows_commit_after(known.state().commit().number()) {
                    self.feed.latest()
                } else {
                    Ok(known)
                }
            }
            Freshness::FromFile => self.feed.latest(),
            Freshness::Fixed => Ok(self.feed.known()),
        }
    }

    pub(super) fn listen(&self, interest: Interest) -> Result<(Listening, Snapshot)> {
        if let Freshness::Fixed = self.reading {
            let listener = Arc::new(Listener::new(interest));
            listener.ring(true);
            return Ok((Listening { listener, feed: Weak::new() }, self.feed.known()));
        }
        let (listener, snapshot) =
            self.feed.listen(interest, self.standing() != Standing::Temporary)?;
        Ok((Listening { listener, feed: Arc::downgrade(&self.feed) }, snapshot))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        if *self.standing.get_mut() != Standing::Named {
            self.file.forget_aborted_ids();
        }
        // A forked child has none of the parent's threads, and they may have held any lock.
        if self.fork_count == fork_count() {
            self.feed.close();
            if Arc::strong_count(&self.feed) > 1 {
                // A listener is looking at the file just now, and closing has to wait for it.
                _ = self.pager().flush();
            }
        }
    }
}

/// A listener, which does not keep its store open.
pub(super) struct Listening {
    listener: Arc<Listener>,
    feed: Weak<Feed>,
}

impl Listening {
    pub(super) fn listener(&self) -> &Listener {
        &self.listener
    }

    /// Takes in the commits that have been made by now, without waiting for the watcher to notice them.
    pub(super) fn poll(&self) -> Result<()> {
        self.feed.upgrade().map_or(Ok(()), |feed| feed.poll())
    }
}
