//! The commits of all processes, in order: the latest for readers, and each for those who listen.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use parking_lot::Mutex;
use smolsoup_storage::{Commit, CommitSignal, Meter, Pager, Pending, Seen};

use super::latest::Latest;
use super::listener::{Interest, Listener};
use super::view::Snapshot;
use crate::engine::{INFO, Objects, ROOTS};
use crate::error::Result;
use crate::history::{Changes, MAX_QUEUED_IDS, Notice};
use crate::model::SoupNumber;
use crate::query::State;

pub(super) struct Feed {
    /// Dropped before the pager, so that closing finds nothing pinned.
    latest: Latest,
    /// This process's commits that have not been shown yet, oldest first.
    submitted: Mutex<VecDeque<(Pending, Snapshot)>>,
    /// Locked while a commit is shown, so that listeners hear of them in order.
    listeners: Mutex<Vec<Weak<Listener>>>,
    /// The thread that looks out for other processes' commits while somebody listens.
    watcher: Mutex<Option<(JoinHandle<()>, Arc<CommitSignal>)>>,
    is_closed: AtomicBool,
    /// For an encrypted store, `latest` is the cache of plaintext. This says when to let some go.
    meter: Mutex<Meter>,
    /// Whether it has, since the last transaction ended. One that began earlier still has those pages.
    has_renewed: AtomicBool,
    pager: Arc<Pager>,
}

impl Feed {
    pub(super) fn new(pager: Arc<Pager>, objects: Objects) -> Arc<Self> {
        let latest = Latest::new(Snapshot::new(State::of(objects)));
        let meter = pager.meter().keeping_recent_pages().into();
        let feed = Arc::new(Self {
            latest,
            submitted: Default::default(),
            listeners: Default::default(),
            watcher: Default::default(),
            is_closed: Default::default(),
            meter,
            has_renewed: Default::default(),
            pager,
        });
        let own = Arc::downgrade(&feed);
        feed.pager
            .on_memory_pressure(move || own.upgrade().iter().for_each(|feed| feed.renew_if_due()));
        feed
    }

    /// Snapshots that have been given out keep what they have.
    fn renew_if_due(&self) {
        let Some(mut meter) = self.meter.try_lock().filter(|meter| meter.is_due()) else { return };
        let known = self.known();
        let renewed = Snapshot::new(State::of(known.state().renewed(&meter)));
        let is_known = |latest: &Snapshot| std::ptr::eq(latest.state(), known.state());
        if self.latest.replace_if(renewed, is_known).is_some() {
            meter.restart();
            self.has_renewed.store(true, Relaxed);
        }
    }

    /// The last commit that was shown.
    #[inline]
    pub(super) fn known(&self) -> Snapshot {
        self.latest.get()
    }

    /// Asks the file.
    pub(super) fn latest(&self) -> Result<Snapshot> {
        let commit = self.pager.latest()?;
        let known = self.known();
        if Arc::ptr_eq(known.state().commit(), &commit) {
            return Ok(known);
        }
        drop(known);
        self.show_submitted_and(Some(commit)).map(|()| self.known())
    }

    /// The same, for a listener. One that only reads would never hear from a file that was replaced.
    pub(super) fn poll(&self) -> Result<()> {
        if self.is_closed.load(Relaxed) {
            return Ok(());
        } else if !self.pager.is_writable() {
            self.pager.require_in_place()?;
        }
        self.latest()?;
        // Another thread may have shown the commit, and still be writing its notice.
        drop(self.listeners.lock());
        Ok(())
    }

    /// The objects that a transaction starts from, which readers may not see yet.
    pub(super) fn base(&self, commit: &Arc<Commit>) -> Result<Snapshot> {
        let is_it = |snapshot: &Snapshot| Arc::ptr_eq(snapshot.state().commit(), commit);
        let submitted = self.submitted.lock().back().map(|(_, last)| last.clone());
        if let Some(known) = submitted.filter(is_it).or_else(|| Some(self.known()).filter(is_it)) {
            return Ok(known);
        }
        let latest = self.latest()?;
        Ok(if is_it(&latest) {
            latest
        } else {
            Snapshot::new(State::of(latest.state().moved_to(commit.clone())?))
        })
    }

    pub(super) fn note_submission(&self, pending: Pending, mut objects: Objects) -> Snapshot {
        if self.has_renewed.swap(false, Relaxed) {
            objects = objects.renewed(&self.meter.lock());
        }
        let snapshot = Snapshot::new(State::of(objects));
        self.submitted.lock().push_back((pending, snapshot.clone()));
        snapshot
    }

    /// Shows each of this process's commits that has succeeded, and then `commit` if that is later.
    pub(super) fn show_submitted_and(&self, commit: Option<Arc<Commit>>) -> Result<()> {
        let mut guard = self.listeners.lock();
        guard.retain(|listener| listener.strong_count() > 0);
        let listeners: Vec<_> = guard.iter().filter_map(Weak::upgrade).collect();
        loop {
            let finished =
                self.submitted.lock().front().and_then(|(pending, snapshot)| {
                    Some((pending.has_succeeded()?, snapshot.clone()))
                });
            let Some((has_succeeded, snapshot)) = finished else { break };
            if has_succeeded && snapshot.commit_number() > self.known().commit_number() {
                self.show(snapshot, &listeners);
            }
            let _shown = self.submitted.lock().pop_front();
        }
        let known = self.known();
        // A reader's pages can be mapped afresh under the same number.
        let is_new = |commit: &Arc<Commit>| {
            commit.number().0 >= known.commit_number()
                && !Arc::ptr_eq(commit, known.state().commit())
        };
        let moved = commit.filter(is_new).map(|commit| known.state().moved_to(commit)).transpose();
        let shown = moved.map(|moved| {
            if let Some(objects) = moved {
                self.show(Snapshot::new(State::of(objects)), &listeners);
            }
        });
        drop(guard);
        for listener in listeners.iter() {
            listener.ring(false);
        }
        shown
    }

    fn show(&self, snapshot: Snapshot, listeners: &[Arc<Listener>]) {
        // Readers do not wait for the old snapshot to be compared or freed.
        let old =
            self.latest.replace_if(snapshot.clone(), |_| true).expect("it is always replaced");
        let commit_count = snapshot.commit_number() - old.commit_number();
        let states: [&Objects; 2] = [old.state(), snapshot.state()];
        let is_wanted = |soup: SoupNumber| {
            let wants = |listener: &Arc<Listener>| matches!(listener.interest(), Interest::Notices(only) if soup == INFO || only.map_or(soup == ROOTS || !soup.is_hidden(), |only| only == soup));
            listeners.iter().any(wants)
        };
        let mut changes = None;
        for listener in listeners.iter().filter(|_| commit_count > 0) {
            let Interest::Notices(only) = listener.interest() else {
                listener.put_snapshot(snapshot.clone());
                continue;
            };
            // Damage is for the subscriber to meet, when it reads afresh.
            let changes = changes.get_or_insert_with(|| {
                Changes::up_to(MAX_QUEUED_IDS, states, is_wanted).ok().flatten()
            });
            match changes.as_ref().map(|changes| Notice::of(changes, states, only)) {
                Some(Ok(None)) => {}
                notice => listener.put_notice(notice.and_then(Result::ok).flatten(), commit_count),
            }
        }
    }

    /// Adds a listener, which hears of every commit after the snapshot that comes with it.
    pub(super) fn listen(
        self: &Arc<Self>,
        interest: Interest,
        is_shared: bool,
    ) -> Result<(Arc<Listener>, Snapshot)> {
        self.poll()?;
        let listener = Arc::new(Listener::new(interest));
        let mut listeners = self.listeners.lock();
        listeners.push(Arc::downgrade(&listener));
        let mut watcher = self.watcher.lock();
        if is_shared && watcher.is_none() {
            let feed = self.clone();
            let signal = Arc::new(self.pager.commit_signal()?);
            let thread = thread::Builder::new().name("smolsoup watcher".into());
            let own = signal.clone();
            *watcher = Some((thread.spawn(move || feed.watch(&own))?, signal));
        }
        Ok((listener, self.known()))
    }

    fn watch(&self, signal: &CommitSignal) {
        let mut seen = Seen::default();
        let mut has_failed = false;
        while !self.is_closed.load(Relaxed) {
            signal.wait(&mut seen);
            let had_failed = std::mem::replace(&mut has_failed, self.poll().is_err());
            let guard = self.listeners.lock();
            let listeners: Vec<_> = guard.iter().filter_map(Weak::upgrade).collect();
            if listeners.is_empty() {
                return drop(self.watcher.lock().take());
            }
            drop(guard);
            for listener in listeners.iter().filter(|_| has_failed && !had_failed) {
                listener.put_notice(None, 0);
                listener.ring(false);
            }
        }
    }

    /// Stops the watcher, and ends every wait.
    pub(super) fn close(&self) {
        self.is_closed.store(true, Relaxed);
        let watcher = self.watcher.lock().take();
        if let Some((thread, signal)) =
            watcher.filter(|(own, _)| own.thread().id() != thread::current().id())
        {
            // A wake that comes just before it sleeps is lost.
            while !thread.is_finished() {
                signal.wake();
                thread::sleep(Duration::from_micros(100));
            }
            _ = thread.join();
        }
        let listeners = std::mem::take(&mut *self.listeners.lock());
        for listener in listeners.iter().filter_map(Weak::upgrade) {
            listener.ring(true);
        }
    }
}
