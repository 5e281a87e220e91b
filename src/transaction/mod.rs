//! Writing.
//!
//! Every change to an object goes through [`Transaction::change`], which leaves the transaction as
//! it was if anything fails.

mod changes;
mod commit;
mod entries;
mod import;
mod indexes;
mod labelled;
mod linker;
mod notice_log;
mod savepoint;
mod soups;
mod update;
mod upkeep;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use import::Split;
pub(crate) use indexes::{Duplicates, check_unique};
use linker::WrittenLinks;
use notice_log::NoticeLog;
pub use savepoint::Savepoint;

use crate::error::{Error, Result};
use crate::heap::Linker;
use crate::index::Touched;
use crate::model::{Address, Id, Lineage, Ref, SoupNumber};
use crate::pages::{OpenPage, PageWriter, Purpose, Undo};
use crate::store::{CATALOG, Shared, Store, View, WriterGuard, aborted_ids, record_aborted_ids};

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
    pub(crate) view: View,
    pub(crate) writer: PageWriter,
    links: WrittenLinks,
    /// The next id of each soup that has given one out. It never goes back, not even on a rollback.
    next_ids: BTreeMap<SoupNumber, Id>,
    /// Whether there is a new loose object, which nothing may refer to.
    pub(crate) made_loose_object: bool,
    notice_log: NoticeLog,
    entry_keys: upkeep::EntryKeys,
    /// The time that changed entries are given, once there is one.
    time: Option<SystemTime>,
    pub(crate) shared: Arc<Shared>,
    /// Last, so that the next writer finds this one's pages released.
    _turn: Option<WriterGuard>,
}

impl Store {
    /// Starts a write transaction. Threads that wait for one get their turns in the order of asking.
    ///
    /// # Errors
    /// [`Error::AlreadyWriting`] if this thread has one, or an error if the store is read-only.
    pub fn write(&self) -> Result<Transaction> {
        self.check_writable()?;
        Transaction::begin(self, None)
    }

    /// Like [`write`](Self::write), but does not wait.
    ///
    /// # Errors
    /// [`Error::Busy`] if another thread is writing.
    pub fn try_write(&self) -> Result<Transaction> {
        self.write_within(Duration::ZERO)
    }

    /// Like [`write`](Self::write), but waits only so long.
    ///
    /// # Errors
    /// [`Error::Busy`] if another thread is still writing by then.
    pub fn write_within(&self, patience: Duration) -> Result<Transaction> {
        self.check_writable()?;
        Transaction::begin(self, Some(patience))
    }
}

impl Transaction {
    fn begin(store: &Store, patience: Option<Duration>) -> Result<Self> {
        let turn = store.shared.take_turn(patience)?;
        Ok(Self::over(store, &store.shared.latest()?, Some(turn)))
    }

    /// One with no turn must never be committed.
    pub(crate) fn over(store: &Store, view: &Arc<View>, turn: Option<WriterGuard>) -> Self {
        let shared = store.shared.clone();
        Self {
            view: view.fork(),
            writer: PageWriter::new(shared.pager.clone()),
            links: WrittenLinks::default(),
            next_ids: BTreeMap::new(),
            made_loose_object: false,
            notice_log: NoticeLog::new(!shared.subscribers.is_empty()),
            entry_keys: Default::default(),
            time: None,
            shared,
            _turn: turn,
        }
    }

    /// Runs `change` on the page that owns an object, with all that goes with it.
    #[inline]
    pub(crate) fn change<T>(
        &mut self,
        (soup, id): (SoupNumber, Id),
        purpose: Purpose,
        change: impl FnOnce(&mut OpenPage, &dyn Linker) -> Result<T>,
    ) -> Result<T> {
        self.change_part((soup, id), Touched::Whole, purpose, change)
    }

    /// The same, for a change that may be known to touch only a part of the object.
    #[inline]
    fn change_part<T>(
        &mut self,
        (soup, id): (SoupNumber, Id),
        touched: Touched<'_>,
        purpose: Purpose,
        change: impl FnOnce(&mut OpenPage, &dyn Linker) -> Result<T>,
    ) -> Result<T> {
        let is_entry = soup != SoupNumber::LOOSE && !soup.is_hidden();
        if is_entry && (self.notice_log.is_kept() || self.catalog.has_upkeep(soup)) {
            return self.change_with_upkeep((soup, id), touched, purpose, change);
        }
        let (result, undo) = self.change_page((soup, id), purpose, change)?;
        self.notice_log.has_changes |= is_entry && undo.has_effect;
        Ok(result)
    }

    /// Runs `change` on the page that owns an object, and checks the links that it wrote.
    #[inline(always)]
    fn change_page<T>(
        &mut self,
        (soup, id): (SoupNumber, Id),
        purpose: Purpose,
        change: impl FnOnce(&mut OpenPage, &dyn Linker) -> Result<T>,
    ) -> Result<(T, Undo)> {
        self.writer.only_removes &= purpose == Purpose::Remove || soup == CATALOG;
        let linker = self.links.linker(&self.view.catalog);
        let changed = self
            .writer
            .change(&mut self.view.pages, (soup, id), purpose, |page| change(page, &linker));
        let (result, undo) = changed.map_err(|error| {
            self.view.explain_for(error, self.view.catalog.names.address(soup, id))
        })?;
        if let Err(error) = self.links.accept_pending(&self.view) {
            PageWriter::undo(&mut self.view.pages, undo);
            return Err(error);
        }
        Ok((result, undo))
    }

    /// The id that `soup` gives out next.
    #[inline]
    pub(crate) fn upcoming_id(&self, soup: SoupNumber) -> Result<Id> {
        match self.next_ids.get(&soup) {
            Some(&id) => Ok(id),
            None => {
                let orphaned = self.writer.orphaned_next_ids.get(&soup).copied().unwrap_or(1);
                Ok(self
                    .view
                    .next_id_of(soup)?
                    .max(orphaned)
                    .max(aborted_ids(self.view.store, soup)))
            }
        }
    }

    /// For a restore, where the ids that were given out are known.
    pub(crate) fn give_out_ids_below(&mut self, soup: SoupNumber, next_id: Id) {
        self.next_ids.insert(soup, next_id);
    }

    /// For a restore, where a reference may come before its loose object. The caller checks them.
    pub(crate) fn trust_holding_links(&mut self) {
        self.links.trusts_holding = true;
    }

    /// The id that `soup` gives out next, once this file has a branch of its own for the id to be in.
    #[inline]
    fn id_to_give_out(&mut self, soup: SoupNumber) -> Result<Id> {
        let (id, tag) = (self.upcoming_id(soup)?, self.view.store);
        if let Some(older) = self
            .catalog
            .names
            .find(soup)
            .map(|soup| soup.lineage)
            .filter(|older| older.newest_tag() != tag)
        {
            let lineage = if (soup, id) == (SoupNumber::LOOSE, 1) {
                Lineage::of(tag)
            } else {
                older.branched(id, tag)
            };
            self.change_catalog(soup, |catalog| catalog.set_lineage(soup, lineage))?;
        }
        Ok(id)
    }

    pub(crate) fn take_id(&mut self, soup: SoupNumber) -> Result<Id> {
        let id = self.id_to_give_out(soup)?;
        self.next_ids.insert(soup, id + 1);
        Ok(id)
    }

    /// What a reference means here, where it is to be written to.
    #[inline]
    pub(crate) fn target<T>(&self, reference: Ref<T>) -> Result<Address> {
        let address = reference.address;
        if address.store == self.view.store && self.view.catalog.has(address.soup) {
            return Ok(address);
        }
        self.view.own_address(address)?.ok_or(Error::NoSuchObject(reference.cast()))
    }
}

impl Deref for Transaction {
    type Target = View;

    #[inline]
    fn deref(&self) -> &View {
        &self.view
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        if !self.next_ids.is_empty() {
            record_aborted_ids(
                self.view.store,
                self.next_ids.iter().map(|(&soup, &id)| (soup, id)),
            );
        }
    }
}

impl fmt::Debug for Transaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transaction").field(&self.view).finish()
    }
}
