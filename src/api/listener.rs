//! Where a subscription or a live query is told of commits, and waits for them.

use std::future;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::view::Snapshot;
use crate::history::{Notice, NoticeQueue};
use crate::model::SoupNumber;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interest {
    /// Of one soup, or of everything.
    Notices(Option<SoupNumber>),
    /// Only the latest.
    Snapshot,
}

pub(super) struct Listener {
    interest: Interest,
    inbox: Mutex<Inbox>,
    rung: Condvar,
}

#[derive(Default)]
struct Inbox {
    notices: NoticeQueue,
    snapshot: Option<Snapshot>,
    ring_count: u64,
    is_closed: bool,
    waker: Option<Waker>,
}

impl Listener {
    pub(super) fn new(interest: Interest) -> Self {
        Self { interest, inbox: Mutex::default(), rung: Condvar::new() }
    }

    pub(super) fn interest(&self) -> Interest {
        self.interest
    }

    /// `None` counts the commits as missed.
    pub(super) fn put_notice(&self, notice: Option<Notice>, commit_count: u64) {
        self.inbox.lock().notices.push(notice, commit_count);
    }

    pub(super) fn take_notice(&self) -> Option<Notice> {
        self.inbox.lock().notices.pop()
    }

    pub(super) fn put_snapshot(&self, snapshot: Snapshot) {
        let _older = self.inbox.lock().snapshot.replace(snapshot);
    }

    pub(super) fn take_snapshot(&self) -> Option<Snapshot> {
        self.inbox.lock().snapshot.take()
    }

    /// Ends any wait. It runs the program's own waker, so the caller must hold no lock.
    pub(super) fn ring(&self, is_last: bool) {
        let mut inbox = self.inbox.lock();
        inbox.ring_count += 1;
        inbox.is_closed = inbox.is_closed || is_last;
        let waker = inbox.waker.take();
        drop(inbox);
        self.rung.notify_all();
        waker.into_iter().for_each(Waker::wake);
    }

    /// Tries `take` now and after each ring, until time is up or the store has closed.
    pub(super) fn wait<T>(
        &self,
        patience: Duration,
        mut take: impl FnMut() -> Option<T>,
    ) -> Option<T> {
        let deadline = Instant::now().checked_add(patience);
        loop {
            let (ring_count, is_closed) = {
                let inbox = self.inbox.lock();
                (inbox.ring_count, inbox.is_closed)
            };
            let taken = take();
            if taken.is_some()
                || is_closed
                || deadline.is_some_and(|deadline| Instant::now() >= deadline)
            {
                return taken;
            }
            let is_quiet = |inbox: &mut Inbox| inbox.ring_count == ring_count;
            let mut inbox = self.inbox.lock();
            match deadline {
                Some(deadline) => _ = self.rung.wait_while_until(&mut inbox, is_quiet, deadline),
                None => self.rung.wait_while(&mut inbox, is_quiet),
            }
        }
    }

    /// The same for one task, with no limit.
    pub(super) async fn wait_async<T>(&self, mut take: impl FnMut() -> Option<T>) -> Option<T> {
        let poll = |context: &mut std::task::Context<'_>| {
            let mut inbox = self.inbox.lock();
            let older = inbox.waker.replace(context.waker().clone());
            let is_closed = inbox.is_closed;
            drop((inbox, older));
            match take() {
                None if !is_closed => Poll::Pending,
                taken => Poll::Ready(taken),
            }
        };
        future::poll_fn(poll).await
    }
}
