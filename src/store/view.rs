//! Reading: everything that a snapshot and a write transaction have in common.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, RangeBounds};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use serde::Deserialize;
use smolsoup_storage::{Commit, Error as StorageError, Page, fork_count};

use super::catalog::{CATALOG, Catalog, INFO, ROOTS, ROOTS_ID, timed_by};
use super::entries::Entries;
use super::entry::Entry;
use super::soup::Soup;
use crate::error::{Error, Result, printable};
use crate::heap::{Dict, Fault, NamedSoup, Scope, ToPath, Value};
use crate::index::{Overlay, Pending};
use crate::model::{Address, Id, Lineage, NameId, Ref, SoupNumber, StoreTag};
use crate::pages::{IndexNumber, PageKind, PageSet, Row, low_id};

/// The store as it was at one commit. It never changes, whatever is written meanwhile.
///
/// A snapshot owns what it needs, can go to other threads, and neither waits for the writer nor
/// holds it up. Until it is dropped, the file keeps the pages that it sees. It reads through
/// [`View`].
///
/// ```
/// use smolsoup::Store;
///
/// let store = Store::temporary()?;
/// let before = store.read()?;
/// let mut tx = store.write()?;
/// tx.set_root("greeting", "hello")?;
/// tx.commit()?;
///
/// assert!(before.root("greeting")?.is_missing());
/// assert_eq!(store.read()?.root("greeting")?.as_str(), Some("hello"));
/// # Ok::<(), smolsoup::Error>(())
/// ```
///
/// Values borrow the snapshot, so keeping one past it does not compile:
///
/// ```compile_fail,E0505
/// let store = smolsoup::Store::temporary()?;
/// let snapshot = store.read()?;
/// let greeting = snapshot.root("greeting")?.as_str();
/// drop(snapshot);
/// println!("{greeting:?}");
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Snapshot(pub(crate) Arc<View>);

impl Deref for Snapshot {
    type Target = View;

    #[inline]
    fn deref(&self) -> &View {
        &self.0
    }
}

/// The reading side of a [`Snapshot`] or a [`Transaction`](crate::Transaction). Both dereference
/// to it, so a function that takes `&View` works with either.
///
/// Any read can fail with [`Error::DamagedPage`], and one that is given a reference or soup from
/// another store fails with [`Error::OtherStore`].
///
/// ```
/// use smolsoup::{Result, Store, View};
///
/// fn total(view: &View) -> Result<u32> {
///     view.entries(view.soup::<u32>("scores")?).map(|entry| entry?.load()).sum()
/// }
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let scores = tx.soup("scores")?;
/// tx.add(scores, &5)?;
/// assert_eq!(total(&tx)?, 5);
/// tx.commit()?;
/// assert_eq!(total(&*store.read()?)?, 5);
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct View {
    pub(crate) store: StoreTag,
    pub(crate) commit: Arc<Commit>,
    pub(crate) pages: PageSet,
    pub(crate) catalog: Arc<Catalog>,
    /// Empty in a snapshot.
    pub(crate) pending: Pending,
    /// The keys of the stale indexes that have been asked for.
    pub(super) stale_keys: Mutex<BTreeMap<IndexNumber, Arc<Overlay>>>,
    /// As it was in the process that made this view.
    fork_count: u32,
    /// For a transaction, the view that it started from.
    base: Option<Arc<View>>,
    /// Tells this view from all others. It is odd for a transaction.
    pub(crate) stamp: u64,
}

fn new_stamp(is_writing: bool) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(2, Relaxed) + u64::from(is_writing)
}

impl View {
    /// The view of `commit`, with what `previous` has learnt about the pages that it has too.
    pub(crate) fn of(
        store: StoreTag,
        commit: Arc<Commit>,
        previous: Option<&Self>,
    ) -> Result<Self> {
        let no_pages = PageSet::default();
        let pages =
            PageSet::of(commit.directory().clone(), previous.map_or(&no_pages, |view| &view.pages));
        let catalog = match previous.filter(|view| pages.has_same_pages(&view.pages, CATALOG)) {
            Some(view) => view.catalog.clone(),
            None => Arc::new(
                Catalog::read(store, &pages).map_err(|error| explain(&pages, None, error))?,
            ),
        };
        Ok(Self::with(store, commit, pages, catalog))
    }

    /// The view of `commit`, which the transaction with this view has made.
    pub(super) fn committed_as(&self, commit: Arc<Commit>) -> Self {
        let pages = PageSet::of(commit.directory().clone(), &self.pages);
        Self::with(self.store, commit, pages, self.catalog.clone())
    }

    fn with(store: StoreTag, commit: Arc<Commit>, pages: PageSet, catalog: Arc<Catalog>) -> Self {
        let (pending, stale_keys) = Default::default();
        Self {
            store,
            commit,
            pages,
            catalog,
            pending,
            stale_keys,
            fork_count: fork_count(),
            base: None,
            stamp: new_stamp(false),
        }
    }

    /// A copy for a transaction to change.
    pub(crate) fn fork(self: &Arc<Self>) -> Self {
        let (commit, pages, catalog) =
            (self.commit.clone(), self.pages.clone(), self.catalog.clone());
        Self {
            store: self.store,
            commit,
            pages,
            catalog,
            pending: Pending::default(),
            stale_keys: Mutex::default(),
            fork_count: self.fork_count,
            base: Some(self.clone()),
            stamp: new_stamp(true),
        }
    }

    /// After a fork, the parent may write over what this view shows.
    #[inline(always)]
    pub(super) fn require_own_process(&self) -> Result<()> {
        #[cold]
        fn ask(pages: &PageSet) -> Result<()> {
            Ok(pages.directory.iter().next().map_or(Ok(()), Page::require_own_process)?)
        }
        if self.fork_count == fork_count() { Ok(()) } else { ask(&self.pages) }
    }

    /// The view that this transaction started from. That of a snapshot is itself.
    pub(crate) fn base(&self) -> &Self {
        self.base.as_deref().unwrap_or(self)
    }

    pub(crate) fn release_base(&mut self) {
        self.base = None;
    }

    /// Whether a soup's entries and indexes are as they were when this transaction started.
    pub(crate) fn is_as_in_base(&self, soup: SoupNumber) -> bool {
        let base = self.base();
        Arc::ptr_eq(&self.catalog, &base.catalog)
            && std::ptr::eq(self.pages.run(soup), base.pages.run(soup))
    }

    pub(crate) fn is_writing_stamp(stamp: u64) -> bool {
        stamp % 2 == 1
    }

    /// The number of the commit that this view is of, or starts from. Later commits have higher ones.
    pub fn commit_number(&self) -> u64 {
        self.commit.number().0
    }

    /// The soup with this name.
    ///
    /// # Errors
    /// [`Error::NoSuchSoup`].
    pub fn soup<T>(&self, name: &str) -> Result<Soup<T>> {
        self.find_soup(name).ok_or_else(|| Error::NoSuchSoup { name: name.to_string() })
    }

    /// The soup with this name, if there is one.
    pub fn find_soup<T>(&self, name: &str) -> Option<Soup<T>> {
        self.catalog.number_named(name).map(|number| self.lasting_handle(number))
    }

    /// Every soup, oldest first.
    pub fn soups(&self) -> impl ExactSizeIterator<Item = Soup> + '_ {
        self.catalog.names.soups.iter().map(|soup| self.lasting_handle(soup.number))
    }

    /// How many entries a soup has. This reads no page.
    ///
    /// # Errors
    /// [`Error::NoSuchSoup`] if it was dropped.
    pub fn count<T>(&self, soup: Soup<T>) -> Result<u64> {
        Ok(self.pages.run(self.current(soup)?.number).entry_count())
    }

    /// A soup's entries in order of id.
    pub fn entries<T>(&self, soup: Soup<T>) -> Entries<'_, T> {
        self.entries_in(soup, ..)
    }

    /// The entries whose ids are in a range.
    pub fn entries_in<T>(&self, soup: Soup<T>, ids: impl RangeBounds<u64>) -> Entries<'_, T> {
        Entries::new(self, soup, ids)
    }

    /// The loose objects in order of id, with any that are unreachable but not yet collected.
    pub fn loose_objects(&self) -> Entries<'_> {
        self.loose_objects_in(..)
    }

    /// The loose objects whose ids are in a range.
    pub fn loose_objects_in(&self, ids: impl RangeBounds<u64>) -> Entries<'_> {
        self.entries_in(self.handle(SoupNumber::LOOSE), ids)
    }

    /// How many loose objects there are.
    pub fn loose_count(&self) -> u64 {
        self.pages.run(SoupNumber::LOOSE).entry_count()
    }

    /// The object that a [`Ref`] or [`Weak`](crate::Weak) refers to, or `None` if it is gone.
    #[inline(always)]
    pub fn get<T>(&self, reference: impl Into<Ref<T>>) -> Result<Option<Entry<'_, T>>> {
        self.require_own_process()?;
        let mut address = reference.into().address;
        if !self.catalog.names.includes(address) {
            let Some(own) = self.own_address(address)? else { return Ok(None) };
            address = own;
        }
        match self.pages.run(address.soup).get(address.id) {
            Ok(row) => {
                Ok(row.map(|row| Entry { reference: Ref::new(address), value: self.value_of(row) }))
            }
            Err(error) => Err(self.explain_for(error, address)),
        }
    }

    /// Like [`get`](Self::get), where the object should exist.
    ///
    /// # Errors
    /// [`Error::NoSuchObject`] if it does not.
    #[inline(always)]
    pub fn entry<T>(&self, reference: impl Into<Ref<T>>) -> Result<Entry<'_, T>> {
        let reference = reference.into();
        self.get(reference)?.ok_or_else(|| Error::NoSuchObject(reference.cast()))
    }

    /// The object that a reference refers to, decoded, or `None` if it is gone.
    ///
    /// # Errors
    /// [`Error::Mismatch`] if it is not a `T`.
    #[inline]
    pub fn load<'v, T: Deserialize<'v>>(
        &'v self,
        reference: impl Into<Ref<T>>,
    ) -> Result<Option<T>> {
        self.get(reference)?.map(|entry| entry.load()).transpose()
    }

    /// What a reference that was parsed from text means here, or `None` if no soup has that name.
    /// The object need not exist. Only this form is equal to the references that the store gives.
    ///
    /// ```
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// let scores = tx.soup("scores")?;
    /// let score = tx.add(scores, &7)?;
    /// assert_eq!(tx.resolve("scores/1".parse()?)?, Some(score));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn resolve<T>(&self, reference: Ref<T>) -> Result<Option<Ref<T>>> {
        Ok(self.own_address(reference.address)?.map(Ref::new))
    }

    /// Whether a reference's target exists.
    pub fn contains<T>(&self, reference: impl Into<Ref<T>>) -> Result<bool> {
        Ok(self.get(reference)?.is_some())
    }

    /// Takes a path from `value`, following each reference that the path goes on from.
    ///
    /// The result is missing if a key, an index or a reference's target is.
    ///
    /// ```
    /// # use smolsoup::{Store, value};
    /// # let store = Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// # let people = tx.soup("people")?;
    /// let ada = tx.add(people, &value!({"name": "Ada"}))?;
    /// let max = tx.add(people, &value!({"name": "Max", "boss": ada}))?;
    /// assert_eq!(tx.follow(tx.entry(max)?.value(), "boss.name")?.as_str(), Some("Ada"));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn follow<'v>(&'v self, mut value: Value<'v>, path: impl ToPath) -> Result<Value<'v>> {
        for step in path.to_path()?.steps() {
            // An object can itself be a reference, and such objects can form a ring.
            let mut seen = Vec::new();
            while let Some(target) = value.as_reference().filter(|target| !seen.contains(target)) {
                let Some(entry) = self.get(target)? else { break };
                value = entry.value;
                if seen.len() < crate::MAX_DEPTH && value.as_reference().is_some() {
                    seen.push(target);
                } else {
                    break;
                }
            }
            value = value.get(step);
        }
        Ok(value)
    }

    /// The value of a named root, or a missing value. Decode it as an `Option` to cover both.
    pub fn root(&self, name: &str) -> Result<Value<'_>> {
        Ok(self.roots_value()?.get(name))
    }

    /// The named roots and their values, oldest first.
    pub fn roots(&self) -> Result<Dict<'_>> {
        Ok(self.roots_value()?.as_dict().ok_or(Fault::Malformed)?)
    }

    fn roots_value(&self) -> Result<Value<'_>> {
        self.require_own_process()?;
        let row = self.pages.run(ROOTS).get(ROOTS_ID).map_err(|error| self.explain(error))?;
        Ok(row.map_or(Value::EMPTY_DICT, |row| self.value_of(row)))
    }

    #[inline(always)]
    pub(crate) fn value_of<'v>(&'v self, row: Row<'v>) -> Value<'v> {
        Scope { space: row.space, names: &self.catalog.names }.at(row.place)
    }

    #[inline(always)]
    pub(crate) fn entry_of<'v, T>(&'v self, soup: Soup<T>, row: Row<'v>) -> Entry<'v, T> {
        Entry { reference: soup.reference(row.id), value: self.value_of(row) }
    }

    #[inline]
    pub(crate) fn reference<T>(&self, soup: SoupNumber, id: Id) -> Ref<T> {
        Ref::new(self.catalog.names.address(soup, id))
    }

    #[inline]
    pub(crate) fn handle<T>(&self, number: SoupNumber) -> Soup<T> {
        let unnamed = NamedSoup { number, name: NameId::NONE, lineage: Lineage::of(self.store) };
        Soup::new(self.catalog.names.find(number).unwrap_or(unnamed))
    }

    /// A handle that is also right about the ids that this file has yet to give out.
    fn lasting_handle<T>(&self, number: SoupNumber) -> Soup<T> {
        let copied =
            self.catalog.names.find(number).filter(|soup| soup.lineage.newest_tag() != self.store);
        match copied.and_then(|soup| Some((soup, self.next_id_of(number).ok()?))) {
            Some((soup, next_id)) => {
                Soup::new(NamedSoup { lineage: soup.lineage.branched(next_id, self.store), ..soup })
            }
            None => self.handle(number),
        }
    }

    /// The handle with its present name, if it is of this store and its soup is not dropped.
    #[inline]
    pub(crate) fn current<T>(&self, soup: Soup<T>) -> Result<Soup<T>> {
        self.require_own_process()?;
        match self.catalog.names.find(soup.number) {
            Some(own) if own.lineage.first_tag().covers(soup.first_tag()) => Ok(Soup::new(own)),
            None if soup.first_tag().family() == self.store.family() => {
                Err(Error::NoSuchSoup { name: soup.name().to_string() })
            }
            _ => Err(Error::OtherStore { what: format!("the soup {:?}", soup.name()) }),
        }
    }

    /// What `address` means here. `None` if it was parsed and names no soup that exists.
    #[cold]
    pub(crate) fn own_address(&self, address: Address) -> Result<Option<Address>> {
        let soup = self.catalog.soup_of(address)?.filter(|&soup| self.catalog.has(soup));
        Ok(soup.map(|soup| self.catalog.names.address(soup, address.id)))
    }

    /// Above every id that `soup` has given out.
    pub(crate) fn next_id_of(&self, soup: SoupNumber) -> Result<Id> {
        let in_pages = self.pages.run(soup).next_id().map_err(|error| self.explain(error))?;
        Ok(in_pages.max(self.catalog.id_floor(soup)))
    }

    /// Puts an error from below in the store's own terms.
    #[cold]
    pub(crate) fn explain(&self, error: Error) -> Error {
        explain(&self.pages, Some(&self.catalog), error)
    }

    #[cold]
    pub(crate) fn explain_for(&self, error: Error, object: Address) -> Error {
        self.explain(error).in_object(Ref::new(object))
    }

    /// What a page holds, such as `people/1 and up`.
    pub(crate) fn describe(&self, page: &Page) -> String {
        describe(Some(&self.catalog), page)
    }
}

fn explain(pages: &PageSet, catalog: Option<&Catalog>, error: Error) -> Error {
    let Error::Storage(StorageError::DamagedPage { path, owner, low, .. }) = &error else {
        return error;
    };
    let is_it = |(_, page): &(usize, &Page)| page.owner() == *owner && page.low() == low;
    match pages.directory.iter().enumerate().find(is_it) {
        Some((number, page)) => Error::DamagedPage {
            path: path.clone(),
            page: format!("page {number} ({})", describe(catalog, page)),
        },
        None => error,
    }
}

fn describe(catalog: Option<&Catalog>, page: &Page) -> String {
    match (PageKind::of(page.owner()), catalog) {
        (PageKind::Heap(CATALOG), _) => "the catalog".to_string(),
        (PageKind::Heap(ROOTS), _) => "the named roots".to_string(),
        (PageKind::Heap(INFO), _) => "the soups' info".to_string(),
        (PageKind::Heap(soup), Some(catalog)) if let Some(timed) = timed_by(soup) => {
            format!(
                "the times of {} and up",
                printable(&catalog.names.address(timed, low_id(page)))
            )
        }
        (PageKind::Index(number), Some(catalog))
            if let Some((soup, index)) =
                catalog.all_indexes().find(|(_, index)| index.number == number) =>
        {
            let soup = catalog.name_of(soup).and_then(NameId::text).unwrap_or_default();
            format!("the index {:?} of {}", index.name, printable(&soup))
        }
        (PageKind::Heap(soup), Some(catalog)) => {
            format!("{} and up", printable(&catalog.names.address(soup, low_id(page))))
        }
        (PageKind::BlobPiece, _) => "a piece of a long blob".to_string(),
        _ => "of an unknown kind".to_string(),
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("commit", &self.commit_number()).finish_non_exhaustive()
    }
}
