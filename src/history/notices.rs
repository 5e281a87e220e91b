//! Change notices: which entries each commit added, changed and removed.
//!
//! The writer puts a notice in each subscriber's queue and never waits. A queue that is full
//! counts the commits that it missed instead.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::engine::Soup;

/// The most ids that a subscriber's queue holds. A commit that changes more is always missed.
pub(super) const MAX_QUEUED_IDS: usize = 1 << 20;
const MAX_QUEUED_NOTICES: usize = 4096;

/// What one commit did to one soup. Each list is in order of id, and no id is in two.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SoupChanges {
    /// The soup, which the commit may have dropped.
    pub soup: Soup,
    /// The entries that are new, or reinstated.
    pub added: Vec<u64>,
    /// The entries that were written to.
    pub changed: Vec<u64>,
    /// The entries that are gone.
    pub removed: Vec<u64>,
}

/// What a [`Subscription`] is told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A commit changed some entries.
    Commit {
        /// Its [number](crate::View::commit_number).
        number: u64,
        /// What it did to each soup.
        soups: Vec<SoupChanges>,
    },
    /// Some commits are not reported, so read the store afresh.
    ///
    /// That happens when 4,096 notices or 1,048,576 ids are waiting, and for a transaction that
    /// was already open when the store got its first subscriber.
    Missed {
        /// How many.
        commits: u64,
    },
}

impl Notice {
    fn id_count(&self) -> usize {
        let Self::Commit { soups, .. } = self else { return 0 };
        soups.iter().map(|soup| soup.added.len() + soup.changed.len() + soup.removed.len()).sum()
    }
}

#[derive(Default)]
struct Queue {
    notices: VecDeque<Notice>,
    id_count: usize,
    is_closed: bool,
}

struct Mailbox {
    soup: Option<Soup>,
    queue: Mutex<Queue>,
    arrived: Condvar,
}

/// Notices of commits, in their order. It can go to any thread, and dropping it unsubscribes.
///
/// A notice comes after its commit is visible, and never for an abort. As an iterator it waits for
/// each, and ends when the store is closed.
///
/// ```
/// use smolsoup::{Notice, Store};
///
/// let store = Store::temporary()?;
/// let subscription = store.subscribe()?;
/// let mut tx = store.write()?;
/// let scores = tx.soup("scores")?;
/// tx.add(scores, &7)?;
/// tx.commit()?;
///
/// let Some(Notice::Commit { soups, .. }) = subscription.try_next() else { unreachable!() };
/// assert_eq!((soups[0].soup.name(), &soups[0].added[..]), ("scores", &[1][..]));
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct Subscription(Arc<Mailbox>);

impl Subscription {
    /// The next notice, if one is waiting.
    pub fn try_next(&self) -> Option<Notice> {
        self.next_within(Duration::ZERO)
    }

    /// The next notice, unless none comes in time or the store is closed.
    pub fn next_within(&self, patience: Duration) -> Option<Notice> {
        let deadline = Instant::now().checked_add(patience);
        let mut queue = self.0.queue.lock();
        let is_waiting = |queue: &mut Queue| queue.notices.is_empty() && !queue.is_closed;
        match deadline {
            Some(deadline) => _ = self.0.arrived.wait_while_until(&mut queue, is_waiting, deadline),
            None => self.0.arrived.wait_while(&mut queue, is_waiting),
        }
        let notice = queue.notices.pop_front()?;
        queue.id_count -= notice.id_count();
        Some(notice)
    }
}

impl Iterator for Subscription {
    type Item = Notice;

    fn next(&mut self) -> Option<Notice> {
        self.next_within(Duration::MAX)
    }
}

impl fmt::Debug for Subscription {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Subscription").field(&self.0.soup).finish()
    }
}

#[derive(Default)]
pub(crate) struct Subscribers(Mutex<Vec<Weak<Mailbox>>>);

impl Subscribers {
    pub(crate) fn subscribe(&self, soup: Option<Soup>) -> Subscription {
        let mailbox = Arc::new(Mailbox { soup, queue: Mutex::default(), arrived: Condvar::new() });
        let mut mailboxes = self.0.lock();
        mailboxes.retain(|mailbox| mailbox.strong_count() > 0);
        mailboxes.push(Arc::downgrade(&mailbox));
        Subscription(mailbox)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.lock().iter().all(|mailbox| mailbox.strong_count() == 0)
    }

    /// Tells everyone of a commit. `changes` is `None` if they were not all recorded.
    pub(super) fn announce(&self, number: u64, changes: Option<&[SoupChanges]>) {
        for mailbox in self.0.lock().iter().filter_map(Weak::upgrade) {
            let is_wanted =
                |changes: &&SoupChanges| mailbox.soup.is_none_or(|soup| soup == changes.soup);
            let soups = changes
                .map(|changes| changes.iter().filter(is_wanted).cloned().collect::<Vec<_>>());
            if soups.as_ref().is_none_or(|soups| !soups.is_empty()) {
                mailbox.queue.lock().push(soups.map(|soups| Notice::Commit { number, soups }));
                mailbox.arrived.notify_all();
            }
        }
    }
}

impl Drop for Subscribers {
    fn drop(&mut self) {
        for mailbox in self.0.get_mut().iter().filter_map(Weak::upgrade) {
            mailbox.queue.lock().is_closed = true;
            mailbox.arrived.notify_all();
        }
    }
}

impl Queue {
    fn push(&mut self, notice: Option<Notice>) {
        let fits = |notice: &Notice| {
            self.notices.len() < MAX_QUEUED_NOTICES
                && self.id_count + notice.id_count() <= MAX_QUEUED_IDS
        };
        match (notice.filter(fits), self.notices.back_mut()) {
            (Some(notice), _) => {
                self.id_count += notice.id_count();
                self.notices.push_back(notice);
            }
            (None, Some(Notice::Missed { commits })) => *commits += 1,
            (None, _) => self.notices.push_back(Notice::Missed { commits: 1 }),
        }
    }
}
