//! Hearing what each commit has changed.

use std::fmt;
use std::time::Duration;

use super::listener::Interest;
use super::shared::Listening;
use super::store::Store;
use crate::engine::Soup;
use crate::error::Result;
use crate::history::Notice;

/// Notices of the commits of every process, in their order. It can go to any thread, and dropping it
/// unsubscribes.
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
pub struct Subscription {
    listening: Listening,
    soup: Option<Soup>,
}

/// # Notices of commits
impl Store {
    /// Subscribes to the changes that any process commits from now on: to entries, loose objects, named
    /// roots and soups' info. A store that is open for reading only can too.
    pub fn subscribe(&self) -> Result<Subscription> {
        Ok(Subscription { listening: self.shared().listen(Interest::Notices(None))?.0, soup: None })
    }

    /// Subscribes to the changes of one soup's entries and info. The soup need not be committed yet.
    pub fn subscribe_to<T>(&self, soup: Soup<T>) -> Result<Subscription> {
        let (listening, snapshot) = self.shared().listen(Interest::Notices(Some(soup.number())))?;
        if soup.first_tag() != snapshot.state().tag() {
            snapshot.state().current(soup)?;
        }
        Ok(Subscription { listening, soup: Some(soup.untyped()) })
    }
}

impl Subscription {
    /// The next notice, if there has been a commit to tell of.
    pub fn try_next(&self) -> Option<Notice> {
        self.next_within(Duration::ZERO)
    }

    /// The next notice, unless none comes in time or the store is closed.
    pub fn next_within(&self, patience: Duration) -> Option<Notice> {
        self.listening.listener().wait(patience, || self.take_notice())
    }

    /// The next notice, for async code on any runtime. `None` once the store is closed.
    ///
    /// Dropping the future loses no notice.
    pub async fn next_async(&mut self) -> Option<Notice> {
        self.listening.listener().wait_async(|| self.take_notice()).await
    }

    fn take_notice(&self) -> Option<Notice> {
        let listener = self.listening.listener();
        // The watcher tells of a file that cannot be read.
        listener
            .take_notice()
            .or_else(|| self.listening.poll().ok().and_then(|()| listener.take_notice()))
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
        f.debug_tuple("Subscription").field(&self.soup).finish()
    }
}
