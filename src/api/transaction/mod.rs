//! A write transaction: how it starts and ends. The other files here have its writes.

mod declare;
mod entries;
mod graph;
mod paths;
mod savepoint;
mod soups;
mod update;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

pub use savepoint::Savepoint;
use smolsoup_storage::Durability;

use super::shared::Shared;
use super::view::View;
use super::writer_lock::WriterGuard;
use crate::error::Result;
use crate::pages::Packing;
use crate::write::{Parts, Writing};

/// A write transaction. It reads its own writes through [`View`], and dropping it aborts it.
///
/// A call that fails or panics changes nothing, so the transaction can go on. There is one transaction at a
/// time, of any size: finished pages go to the file as it runs, unseen until the commit.
///
/// ```
/// use smolsoup::{Store, value};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let people = tx.soup("people")?;
/// let ada = tx.add(people, &value!({"name": "Ada", "age": 36}))?;
/// tx.set(ada, "age", &37)?;
/// assert_eq!(tx.entry(ada)?.get("age").as_i64(), Some(37));
/// tx.commit()?;
/// # Ok::<(), smolsoup::Error>(())
/// ```
///
/// Any write may collect a page, so a value cannot be kept across one:
///
/// ```compile_fail,E0502
/// let store = smolsoup::Store::temporary()?;
/// let mut tx = store.write()?;
/// let motto = tx.root("motto")?.as_str();
/// tx.set_root("motto", "Something else")?;
/// println!("{motto:?}");
/// # Ok::<(), smolsoup::Error>(())
/// ```
///
/// A transaction stays on its thread:
///
/// ```compile_fail,E0277
/// let tx = smolsoup::Store::temporary()?.write()?;
/// std::thread::spawn(move || drop(tx));
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use = "a transaction that is dropped is aborted"]
pub struct Transaction {
    view: View,
    parts: Parts,
    store: Arc<Shared>,
    /// Last, so that the next writer finds this one's pages released.
    _turn: WriterGuard,
}

impl Transaction {
    pub(super) fn begin(store: &Arc<Shared>, patience: Option<Duration>) -> Result<Self> {
        let (turn, base) = store.take_turn(patience)?;
        let parts = Parts::new(store.file().clone(), store.subscribers());
        Ok(Self { view: View::new(base.state().fork()), parts, store: store.clone(), _turn: turn })
    }

    /// Every write goes by this.
    #[inline]
    fn writing(&mut self) -> Writing<'_> {
        self.parts.on(self.view.state_mut().parts_mut())
    }

    /// Makes the changes durable and visible, all at once. When it returns they survive a power cut.
    ///
    /// A page that it touched is collected if its tail is full or too much of it is dead, and now
    /// and then unreachable loose objects are too.
    ///
    /// # Errors
    /// If the file cannot be written, or a reference was stored to an id that has not been given
    /// out. The transaction is then aborted, and the store is as it was.
    ///
    /// [`StorageError::Replaced`](crate::StorageError::Replaced) if the file was removed, or another
    /// was put in its place. The open store then has the changes, and no file does, so save it with
    /// [`Store::backup`](crate::Store::backup).
    pub fn commit(self) -> Result<()> {
        self.finish(Packing::AsNeeded, Durability::Durable)
    }

    /// Commits without waiting for the disk.
    ///
    /// This process sees the changes at once. They become durable, and visible to other processes,
    /// at the next durable commit, [`flush`](crate::Store::flush) or closing. A crash before that
    /// loses them whole, and cannot damage the store.
    ///
    /// ```
    /// # let store = smolsoup::Store::temporary()?;
    /// for position in 0..100 {
    ///     let mut tx = store.write()?;
    ///     tx.set_root("scroll", &position)?;
    ///     tx.commit_deferred()?;
    /// }
    /// store.flush()?;
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn commit_deferred(self) -> Result<()> {
        self.finish(Packing::AsNeeded, Durability::Deferred)
    }

    /// Like [`commit`](Self::commit), but collects every page that was touched.
    pub fn commit_and_compact(self) -> Result<()> {
        self.finish(Packing::Always, Durability::Durable)
    }

    /// Undoes everything, as dropping does.
    pub fn abort(self) {}

    fn finish(mut self, packing: Packing, durability: Durability) -> Result<()> {
        self.writing().prepare_commit(packing)?;
        self.view.state_mut().release_base();
        let committed = self.writing().commit(durability)?;
        let number = self.store.show(committed).commit_number();
        self.parts.announce(self.store.subscribers(), number);
        if durability == Durability::Durable {
            self.store.pager().require_in_place()?;
        }
        Ok(())
    }
}

impl Deref for Transaction {
    type Target = View;

    #[inline]
    fn deref(&self) -> &View {
        &self.view
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transaction").field(&self.view).finish()
    }
}
