//! Reading: everything that a snapshot and a write transaction have in common.

use std::fmt;
use std::io::Write;
use std::ops::{Deref, RangeBounds};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::blob::Blob;
use super::paths::PathIn;
use super::query::Query;
use crate::engine::{BlobReader, Entries, Entry, INFO, Soup, overlapped};
use crate::error::Result;
use crate::gc::{self, Referrer};
use crate::heap::{BlockInfo, Dialect, Dict, Field, ToPath, Value};
use crate::index::holders_of;
use crate::maintain::{self, PageInfo};
use crate::model::{Ref, SoupNumber};
use crate::query::{SoupIndex, State};
use crate::schema::Index;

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
pub struct Snapshot(Arc<Counted>);

/// A reference count that threads need not share. It has a pair of cache lines to itself.
#[derive(Debug)]
#[repr(align(128))]
struct Counted(Arc<View>);

impl Snapshot {
    pub(super) fn new(state: State) -> Self {
        Self(Arc::new(Counted(Arc::new(View(state)))))
    }

    /// The same, whose clones are counted apart from this one's.
    pub(super) fn with_own_count(&self) -> Self {
        Self(Arc::new(Counted(self.0.0.clone())))
    }

    /// Every page, from the root directory alone.
    ///
    /// ```
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let people = tx.soup("people")?;
    /// tx.add(people, &smolsoup::value!({"name": "Ada Lovelace"}))?;
    /// tx.commit()?;
    ///
    /// let snapshot = store.read()?;
    /// assert_eq!(snapshot.pages()[0].owner, smolsoup::inspect::PageOwner::Soup(people));
    /// assert!(snapshot.page_blocks(0)?.iter().any(|block| block.contents.contains("Lovelace")));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn pages(&self) -> Vec<PageInfo> {
        maintain::page_infos(self.state())
    }

    /// The blocks of one page, in order, with their contents. A blob's page has none.
    ///
    /// # Errors
    /// [`Error::NoSuchPage`](crate::Error::NoSuchPage), or if the page is damaged.
    pub fn page_blocks(&self, number: usize) -> Result<Vec<BlockInfo>> {
        maintain::page_blocks(self.state(), number)
    }
}

impl Deref for Snapshot {
    type Target = View;

    #[inline]
    fn deref(&self) -> &View {
        &self.0.0
    }
}

/// The reading side of a [`Snapshot`] or a [`Transaction`](crate::Transaction). Both dereference
/// to it, so a function that takes `&View` works with either.
///
/// Any read can fail with [`Error::DamagedPage`](crate::Error::DamagedPage), and one that is given a reference or soup from
/// another store fails with [`Error::OtherStore`](crate::Error::OtherStore).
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
pub struct View(State);

/// # Soups and queries
impl View {
    pub(super) fn new(state: State) -> Self {
        Self(state)
    }

    #[inline]
    pub(super) fn state(&self) -> &State {
        &self.0
    }

    #[inline]
    pub(super) fn state_mut(&mut self) -> &mut State {
        &mut self.0
    }

    /// The number of the commit that this view is of, or starts from. Later commits have higher ones.
    pub fn commit_number(&self) -> u64 {
        self.0.commit().number().0
    }

    /// The soup with this name.
    ///
    /// # Errors
    /// [`Error::NoSuchSoup`](crate::Error::NoSuchSoup).
    pub fn soup<T>(&self, name: &str) -> Result<Soup<T>> {
        self.0.soup(name)
    }

    /// The soup with this name, if there is one.
    pub fn find_soup<T>(&self, name: &str) -> Option<Soup<T>> {
        self.0.find_soup(name)
    }

    /// Every soup, oldest first.
    pub fn soups(&self) -> impl ExactSizeIterator<Item = Soup> + '_ {
        let soups: Vec<_> = self.0.catalog().soups().collect();
        soups.into_iter().map(|soup| self.0.lasting_handle(soup.number))
    }

    /// How many entries a soup has. This reads no page.
    ///
    /// # Errors
    /// [`Error::NoSuchSoup`](crate::Error::NoSuchSoup) if it was dropped.
    pub fn count<T>(&self, soup: Soup<T>) -> Result<u64> {
        Ok(self.0.entry_count(self.0.current(soup)?.number()))
    }

    /// The value that is [kept with a soup](crate::Transaction::set_info), or a missing value.
    pub fn info<T>(&self, soup: Soup<T>) -> Result<Value<'_>> {
        self.0.value((INFO, self.0.current(soup)?.number().0.into()))
    }

    /// Whether a soup [keeps](crate::Transaction::keep_times) the time of each entry's last change.
    pub fn keeps_times<T>(&self, soup: Soup<T>) -> Result<bool> {
        Ok(self.0.catalog().keeps_times(self.0.current(soup)?.number()))
    }

    /// The name of the struct that a soup was [declared](crate::Store::declare) with, if it was.
    pub fn declared_as<T>(&self, soup: Soup<T>) -> Result<Option<&str>> {
        Ok(self
            .0
            .catalog()
            .description(self.0.current(soup)?.number())
            .map(|description| description.name()))
    }

    /// The definitions of a soup's indexes, oldest first.
    pub fn indexes<T>(&self, soup: Soup<T>) -> Result<Vec<&Index>> {
        let indexes = self.0.catalog().indexes(self.0.current(soup)?.number());
        Ok(indexes.iter().map(|index| &index.definition).collect())
    }

    /// The index of a soup that has this name.
    ///
    /// # Errors
    /// [`Error::NoSuchIndex`](crate::Error::NoSuchIndex).
    pub fn index<T>(&self, soup: Soup<T>, name: &str) -> Result<SoupIndex<'_, T>> {
        SoupIndex::new(&self.0, soup, name)
    }

    /// A query for every entry of a soup, to narrow down.
    pub fn query<'f, T>(&self, soup: Soup<T>) -> Query<'f, T, &View> {
        Query::on(soup).into_run(self)
    }
}

/// # Going through all objects
impl View {
    /// A soup's entries in order of id.
    pub fn entries<T>(&self, soup: Soup<T>) -> Entries<'_, T> {
        self.entries_in(soup, ..)
    }

    /// The entries whose ids are in a range.
    pub fn entries_in<T>(&self, soup: Soup<T>, ids: impl RangeBounds<u64>) -> Entries<'_, T> {
        self.0.entries(soup, ids)
    }

    /// The loose objects in order of id, with any that are unreachable but not yet collected.
    pub fn loose_objects(&self) -> Entries<'_> {
        self.loose_objects_in(..)
    }

    /// The loose objects whose ids are in a range.
    pub fn loose_objects_in(&self, ids: impl RangeBounds<u64>) -> Entries<'_> {
        self.0.entries(self.0.handle(SoupNumber::LOOSE), ids)
    }

    /// How many loose objects there are.
    pub fn loose_count(&self) -> u64 {
        self.0.entry_count(SoupNumber::LOOSE)
    }
}

/// # Reading by reference
impl View {
    /// The object that a [`Ref`] or [`Weak`](crate::Weak) refers to, or `None` if it is gone.
    #[inline(always)]
    pub fn get<T>(&self, reference: impl Into<Ref<T>>) -> Result<Option<Entry<'_, T>>> {
        self.0.get(reference.into())
    }

    /// What [`get`](Self::get) gives for each of many references, in their order.
    ///
    /// In a large store this is quicker, since it waits for the memory of several objects at once.
    ///
    /// ```
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// let numbers = tx.soup::<u64>("numbers")?;
    /// let all = (0..100).map(|n| tx.add(numbers, &n)).collect::<Result<Vec<_>, _>>()?;
    /// tx.remove(all[40])?;
    ///
    /// let found = tx.get_many(all.into_iter().rev()).map(|entry| entry?.map(|entry| entry.load()).transpose());
    /// let expected = (0..100).rev().map(|n| (n != 40).then_some(n));
    /// assert_eq!(found.collect::<Result<Vec<_>, _>>()?, Vec::from_iter(expected));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn get_many<T>(
        &self,
        references: impl IntoIterator<Item = Ref<T>>,
    ) -> impl Iterator<Item = Result<Option<Entry<'_, T>>>> {
        let object_of = |reference: Ref<T>| (reference.address.soup, reference.address.id);
        overlapped(&self.0, references, object_of, |reference| self.0.get(reference))
    }

    /// Like [`get`](Self::get), where the object should exist.
    ///
    /// # Errors
    /// [`Error::NoSuchObject`](crate::Error::NoSuchObject) if it does not.
    #[inline(always)]
    pub fn entry<T>(&self, reference: impl Into<Ref<T>>) -> Result<Entry<'_, T>> {
        self.0.entry(reference.into())
    }

    /// The object that a reference refers to, decoded, or `None` if it is gone.
    ///
    /// # Errors
    /// [`Error::Mismatch`](crate::Error::Mismatch) if it is not a `T`.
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
        Ok(self.0.own_address(reference.address)?.map(Ref::new))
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
    pub fn follow<'v>(&'v self, value: Value<'v>, path: impl ToPath) -> Result<Value<'v>> {
        self.0.follow(value, &*path.to_path()?)
    }

    /// Every value that a path leads to from an entry, through references and `[*]`. Missing ones are left out.
    ///
    /// ```
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let people = tx.soup("people")?;
    /// let ada = tx.add(people, &smolsoup::value!({"pets": [{"name": "Puff"}, {"name": "Rex"}]}))?;
    /// assert_eq!(tx.values_at(tx.entry(ada)?, "pets[*].name")?[1].as_str(), Some("Rex"));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NoSuchField`](crate::Error::NoSuchField) if the soup is described, and has no such field.
    pub fn values_at<'v, T>(
        &self,
        entry: Entry<'v, T>,
        path: impl PathIn<T>,
    ) -> Result<Vec<Value<'v>>> {
        entry.values_at(&*path.to_path()?)
    }

    /// When an entry last changed. `None` if it has not since its soup began to keep times.
    ///
    /// # Errors
    /// [`Error::NoSuchObject`](crate::Error::NoSuchObject) if it is gone.
    pub fn modified<T>(&self, entry: Ref<T>) -> Result<Option<SystemTime>> {
        let micros = self.entry(entry)?.first_at(&Field::Modified)?.as_u64();
        Ok(micros
            .and_then(|micros| SystemTime::UNIX_EPOCH.checked_add(Duration::from_micros(micros))))
    }
}

/// # Named roots and blobs
impl View {
    /// The value of a named root, or a missing value. Decode it as an `Option` to cover both.
    pub fn root(&self, name: &str) -> Result<Value<'_>> {
        self.0.root(name)
    }

    /// The named roots and their values, oldest first.
    pub fn roots(&self) -> Result<Dict<'_>> {
        self.0.roots()
    }

    /// Opens a [`Blob`] for reading.
    ///
    /// # Errors
    /// [`Error::NoSuchObject`](crate::Error::NoSuchObject) if it was collected, or [`Error::Mismatch`](crate::Error::Mismatch) if the object is no blob.
    pub fn open_blob(&self, blob: impl Into<Ref<Blob>>) -> Result<BlobReader> {
        BlobReader::open(&self.0, blob.into().cast())
    }
}

/// # Finding what refers to an object
impl View {
    /// Every reference to an object, which need not exist any more.
    ///
    /// A [declared](crate::Store::declare) soup is not read if each of its fields that can hold a reference
    /// has an index. Every other soup is read whole, and so are the loose objects.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// # let people = tx.soup("people")?;
    /// let ada = tx.add(people, &value!({"name": "Ada"}))?;
    /// tx.add(people, &value!({"name": "Max", "friends": [ada]}))?;
    /// assert_eq!(tx.referrers(ada)?[0].to_string(), "people/2 at friends[0]");
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn referrers<T>(&self, object: impl Into<Ref<T>>) -> Result<Vec<Referrer>> {
        gc::referrers(&self.0, object.into().address, |soup, target| {
            holders_of(self.0.indexes(), &self.0, soup, target)
        })
    }

    /// A shortest chain of strong references that keeps an object alive, from an entry or a named
    /// root to the object.
    ///
    /// It is empty for an entry, which lives until it is removed. It is `None` for an object that
    /// is gone, or unreachable and waiting to be collected.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let leaf = tx.add_loose(&value!("leaf"))?;
    /// let branch = tx.add_loose(&value!({"left": leaf}))?;
    /// tx.set_root("tree", &branch)?;
    ///
    /// let chain: Vec<_> = tx.why_alive(leaf)?.unwrap().iter().map(|step| step.to_string()).collect();
    /// assert_eq!(chain, [r#"root "tree""#, "@2 at left"]);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn why_alive<T>(&self, object: impl Into<Ref<T>>) -> Result<Option<Vec<Referrer>>> {
        gc::why_alive(&self.0, object.into().cast())
    }
}

/// # Exporting JSON
impl View {
    /// Writes a soup's entries as JSON Lines, in order of id. `out` gets many small writes.
    ///
    /// In the typed dialect, if the soup has references or anything refers to it, each line gets a
    /// label with its entry's name and store. By that, [`import_json`](crate::Transaction::import_json)
    /// keeps the references right. Finding out whether to label may read the whole store.
    ///
    /// ```
    /// use smolsoup::{Dialect, Soup, Split, Store, value};
    ///
    /// let mut tx = Store::temporary()?.write()?;
    /// let people = tx.soup("people")?;
    /// let _unused = tx.reserve(people)?;
    /// let ada = tx.add(people, &value!({"name": "Ada"}))?;
    /// tx.add(people, &value!({"name": "Max", "boss": ada}))?;
    /// let mut lines = Vec::new();
    /// tx.export_json(people, Dialect::Typed, &mut lines)?;
    ///
    /// let mut tx = Store::temporary()?.write()?;
    /// let staff: Soup = tx.soup("staff")?;
    /// tx.import_json(staff, &lines[..], Split::Whole, Dialect::Typed)?;
    /// let max = tx.entry(staff.reference(3))?;
    /// assert_eq!(tx.follow(max.value(), "boss.name")?.as_str(), Some("Ada"));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn export_json<T>(
        &self,
        soup: Soup<T>,
        dialect: Dialect,
        mut out: impl Write,
    ) -> Result<()> {
        maintain::export_soup(&self.0, soup.untyped(), dialect, &mut out)
    }

    /// Writes one entry as a line of [`export_json`](Self::export_json). It gets a label only if it
    /// has a reference of its own.
    pub fn export_entry<T>(
        &self,
        entry: Entry<'_, T>,
        dialect: Dialect,
        mut out: impl Write,
    ) -> Result<()> {
        maintain::export_entry(&self.0, entry.cast(), dialect, &mut out)
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("commit", &self.commit_number()).finish_non_exhaustive()
    }
}
