//! The objects of a store, as one snapshot or transaction has them.

use std::any::TypeId;
use std::ops::{ControlFlow, RangeBounds};
use std::sync::Arc;

use smolsoup_storage::{Commit, Directory, Meter, Page, fork_count};

use super::catalog::{CATALOG, Catalog, ROOTS, ROOTS_ID, times_of};
use super::damage::{describe, explain};
use super::entries::{Entries, Rows};
use super::entry::Entry;
use super::record::read_record;
use super::soup::Soup;
use super::walks::RowRange;
use crate::error::{Error, Result};
use crate::heap::{Delta, Dict, Fault, NamedSoup, Path, Reading, Repeats, Scope, Step, Value};
use crate::model::{Address, Id, Lineage, NameId, ObjectId, Ref, SoupNumber, StoreTag};
use crate::pages::{IndexNumber, PageKind, PageSet, Row, StoredRun, for_each_difference, owner_of};
use crate::schema::{Described, Description, StoredIndex};

/// A clone takes constant time. Only objects that are not being written to may be cloned.
#[derive(Clone)]
pub(crate) struct Objects {
    /// The commit that they are of, or started from.
    commit: Arc<Commit>,
    pages: PageSet,
    catalog: Arc<Catalog>,
    /// As it was in the process that read them.
    fork_count: u32,
    /// In a named snapshot, the program's structs for the soups that have taken steps since.
    later_types: Option<Arc<[(SoupNumber, TypeId)]>>,
}

impl Objects {
    pub(crate) fn empty(store: StoreTag) -> Self {
        Self {
            commit: Default::default(),
            pages: Default::default(),
            catalog: Arc::new(Catalog::empty(store)),
            fork_count: fork_count(),
            later_types: None,
        }
    }

    /// The objects of `commit`, with what these have learnt about the pages that it has too.
    pub(crate) fn moved_to(&self, commit: Arc<Commit>) -> Result<Self> {
        let mut moved = self.committed_as(commit);
        if moved.pages.has_same_pages(&self.pages, CATALOG) {
            return Ok(moved);
        }
        let mut catalog = Catalog::clone(&self.catalog);
        let mut ids = Vec::new();
        _ = moved.for_each_difference(self, CATALOG, |id, _| {
            ids.push(id);
            ControlFlow::Continue(())
        })?;
        // All of them first, since a soup may have taken the name of a later one.
        let soups = ids.iter().filter_map(|&id| Catalog::soup_of_record(id));
        for soup in soups {
            catalog.forget_record(soup);
        }
        for id in ids {
            let read = moved
                .row((CATALOG, id))?
                .map_or(Some(()), |row| read_record(&mut catalog, id, row.nameless_value()));
            read.ok_or_else(|| Error::Malformed { place: Some("the catalog".into()) })?;
        }
        moved.catalog = Arc::new(catalog);
        Ok(moved)
    }

    /// The objects of `commit`, which has the same catalog as these.
    pub(super) fn committed_as(&self, commit: Arc<Commit>) -> Self {
        let pages = self.pages.moved_to(commit.directory());
        let catalog = self.catalog.clone();
        Self { commit, pages, catalog, fork_count: fork_count(), later_types: None }
    }

    /// These objects, of which some soups are not to be read as some types.
    pub(crate) fn with_later_types(self, types: Vec<(SoupNumber, TypeId)>) -> Self {
        Self { later_types: (!types.is_empty()).then(|| types.into()), ..self }
    }

    /// Refuses a struct that is for a later state, and would load wrong values from this one.
    #[inline]
    pub(super) fn require_current_type<T>(&self, soup: SoupNumber) -> Result<()> {
        #[cold]
        fn check(
            objects: &Objects,
            later: &[(SoupNumber, TypeId)],
            own: (SoupNumber, TypeId),
        ) -> Result<()> {
            if !later.contains(&own) {
                return Ok(());
            }
            let soup = objects.handle::<()>(own.0).name();
            let cause = format!(
                "this snapshot is from before a step of the soup {soup:?}, so its struct would load wrong values; \
                 restore the snapshot, or read it with no struct"
            );
            Err(Error::Mismatch { entry: None, path: String::new(), cause })
        }
        self.later_types
            .as_ref()
            .map_or(Ok(()), |later| check(self, later, (soup, typeid::of::<T>())))
    }

    /// The tag of the store's file.
    #[inline]
    pub(crate) fn tag(&self) -> StoreTag {
        self.catalog.names().store()
    }

    pub(crate) fn commit(&self) -> &Arc<Commit> {
        &self.commit
    }

    #[inline]
    pub(crate) fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(crate) fn directory(&self) -> &Directory {
        self.pages.directory()
    }

    /// Comes before a soup's entries are copied or written again. What was verified long ago may have been
    /// damaged since.
    pub(crate) fn verify_afresh(&self, soup: SoupNumber) -> Result<()> {
        let pages = self.directory().pages(owner_of(soup));
        self.read_pages(|_| Ok(pages.iter().try_for_each(Page::verify_afresh)?))
    }

    /// The way to the pages for the layers above. Damage that `read` meets is put in the store's terms.
    #[inline]
    pub(crate) fn read_pages<'v, T>(
        &'v self,
        read: impl FnOnce(&'v PageSet) -> Result<T>,
    ) -> Result<T> {
        read(&self.pages).map_err(|error| self.explain(error))
    }

    /// Puts damage to a page in the store's terms.
    pub(crate) fn explain(&self, error: Error) -> Error {
        explain(self.directory(), &self.catalog, error)
    }

    /// Oldest first.
    #[inline]
    pub(crate) fn index_runs(&self, index: IndexNumber) -> &[Arc<StoredRun>] {
        self.pages.index_runs(index)
    }

    /// The same objects, without the plaintext that `meter` lets go of.
    pub(crate) fn renewed(&self, meter: &Meter) -> Self {
        Self { pages: self.pages.renewed(meter), ..self.clone() }
    }

    #[inline]
    pub(super) fn change_pages<T>(
        &mut self,
        change: impl FnOnce(&mut PageSet, &Catalog) -> Result<T>,
    ) -> Result<T> {
        let changed = change(&mut self.pages, &self.catalog);
        self.read_pages(|_| changed)
    }

    #[inline]
    pub(super) fn page_set(&self) -> &PageSet {
        &self.pages
    }

    /// For a change to the pages that reads none.
    #[inline]
    pub(super) fn parts_mut(&mut self) -> (&mut PageSet, &Catalog) {
        (&mut self.pages, &self.catalog)
    }

    pub(crate) fn shared_catalog(&self) -> &Arc<Catalog> {
        &self.catalog
    }

    pub(super) fn set_catalog(&mut self, catalog: Arc<Catalog>) {
        self.catalog = catalog;
    }

    /// Whether the entries and indexes of one soup, or with `None` of all, are the very same in both.
    pub(crate) fn shares_entries_with(&self, other: &Self, soup: Option<SoupNumber>) -> bool {
        let is_same = |soup| std::ptr::eq(self.pages.soup(soup), other.pages.soup(soup));
        Arc::ptr_eq(&self.catalog, &other.catalog)
            && soup.map_or_else(|| self.pages.shares_soups_with(&other.pages), is_same)
    }

    /// The soups, the store's own included, whose pages in the file are not the same in both.
    pub(crate) fn soups_unlike(&self, other: &Self) -> impl Iterator<Item = SoupNumber> + use<> {
        let kinds =
            self.directory().changed_owners(other.directory()).into_iter().map(PageKind::of);
        kinds.filter_map(|kind| if let PageKind::Heap(soup) = kind { Some(soup) } else { None })
    }

    /// Shows `visit` each id at which a soup differs from `old`, with whether it was there and whether it is.
    pub(crate) fn for_each_difference(
        &self,
        old: &Self,
        soup: SoupNumber,
        visit: impl FnMut(Id, [bool; 2]) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        self.require_own_process()?;
        old.require_own_process()?;
        old.read_pages(|olds| {
            self.read_pages(|pages| for_each_difference([olds.soup(soup), pages.soup(soup)], visit))
        })
    }

    /// What a page holds, such as `people/1 and up`.
    pub(crate) fn describe(&self, page: &Page) -> String {
        describe(&self.catalog, page)
    }

    /// After a fork, the parent may write over what these pages hold.
    #[inline(always)]
    fn require_own_process(&self) -> Result<()> {
        #[cold]
        fn ask(pages: &PageSet) -> Result<()> {
            Ok(pages.directory().iter().next().map_or(Ok(()), Page::require_own_process)?)
        }
        if self.fork_count == fork_count() { Ok(()) } else { ask(&self.pages) }
    }

    // Soups.

    #[inline]
    pub(crate) fn handle<T>(&self, number: SoupNumber) -> Soup<T> {
        let unnamed = NamedSoup { number, name: NameId::NONE, lineage: Lineage::of(self.tag()) };
        Soup::new(self.catalog.names().find(number).unwrap_or(unnamed))
    }

    /// A handle that is also right about the ids that this file has yet to give out.
    pub(crate) fn lasting_handle<T>(&self, number: SoupNumber) -> Soup<T> {
        let copied = self
            .catalog
            .names()
            .find(number)
            .filter(|soup| soup.lineage.newest_tag() != self.tag());
        match copied.and_then(|soup| Some((soup, self.stored_next_id(number).ok()?))) {
            Some((soup, next_id)) => {
                Soup::new(NamedSoup { lineage: soup.lineage.branched(next_id, self.tag()), ..soup })
            }
            None => self.handle(number),
        }
    }

    /// The handle with its present name, if it is of this store and its soup is not dropped.
    #[inline]
    pub(crate) fn current<T>(&self, soup: Soup<T>) -> Result<Soup<T>> {
        self.require_own_process()?;
        match self.catalog.names().find(soup.number()) {
            Some(own) if own.lineage.first_tag().covers(soup.first_tag()) => Ok(Soup::new(own)),
            None if soup.first_tag().family() == self.tag().family() => {
                Err(Error::NoSuchSoup { name: soup.name().to_string() })
            }
            _ => Err(Error::OtherStore { what: format!("the soup {:?}", soup.name()) }),
        }
    }

    pub(crate) fn find_soup<T>(&self, name: &str) -> Option<Soup<T>> {
        self.catalog.number_named(name).map(|number| self.lasting_handle(number))
    }

    pub(crate) fn soup<T>(&self, name: &str) -> Result<Soup<T>> {
        self.find_soup(name).ok_or_else(|| Error::NoSuchSoup { name: name.to_string() })
    }

    pub(crate) fn stored_index<T>(&self, soup: Soup<T>, name: &str) -> Result<&StoredIndex> {
        let index = self.catalog.indexes(soup.number()).iter().find(|index| index.name == name);
        index.ok_or_else(|| Error::NoSuchIndex {
            soup: soup.name().to_string(),
            name: name.to_string(),
        })
    }

    /// This reads no page.
    pub(crate) fn entry_count(&self, soup: SoupNumber) -> u64 {
        self.pages.soup(soup).entry_count()
    }

    /// Above every id that `soup` has given out, as far as its pages and the catalog know.
    pub(crate) fn stored_next_id(&self, soup: SoupNumber) -> Result<Id> {
        Ok(self.read_pages(|pages| pages.soup(soup).next_id())?.max(self.catalog.id_floor(soup)))
    }

    // Objects, by their numbers.

    #[inline(always)]
    pub(crate) fn row(&self, (soup, id): ObjectId) -> Result<Option<Row<'_>>> {
        match self.pages.soup(soup).get_quickly(id) {
            Some((row, _)) => Ok(Some(row)),
            None => self.row_by_the_long_way((soup, id)),
        }
    }

    #[inline(never)]
    fn row_by_the_long_way(&self, (soup, id): ObjectId) -> Result<Option<Row<'_>>> {
        self.read_pages(|pages| pages.soup(soup).get(id))
    }

    /// A missing value if there is no such object.
    pub(crate) fn value(&self, object: ObjectId) -> Result<Value<'_>> {
        Ok(self.row(object)?.map_or(Value::MISSING, |row| self.value_of(row)))
    }

    /// What it reads stays with these objects. For rows that nobody borrows, there is [`any_row`](Self::any_row).
    pub(crate) fn rows(&self, range: RowRange) -> Rows<'_> {
        let rows = self.pages.soup(range.soup).rows_between(range.from, range.to, range.direction);
        Rows::new(self, if range.only_holding { rows.only_holding() } else { rows })
    }

    /// The soups that may keep a loose object alive, except for the loose objects.
    pub(crate) fn holding_soups(&self) -> impl Iterator<Item = SoupNumber> {
        self.pages.holding_soups().map(|(soup, _)| soup).filter(|&soup| soup != SoupNumber::LOOSE)
    }

    /// The soups that have pages, the store's own included.
    pub(crate) fn filled_soups(&self) -> impl Iterator<Item = SoupNumber> {
        self.pages.soups().map(|(soup, _)| soup)
    }

    #[inline(always)]
    pub(crate) fn value_of<'v>(&'v self, row: Row<'v>) -> Value<'v> {
        Scope { space: row.space, names: self.catalog.names() }.at(row.place)
    }

    #[inline(always)]
    pub(crate) fn entry_of<'v, T>(&'v self, soup: Soup<T>, row: Row<'v>) -> Entry<'v, T> {
        Entry::new(self, soup.reference(row.id), self.value_of(row))
    }

    /// An object that should exist.
    pub(crate) fn entry_at(&self, (soup, id): ObjectId) -> Result<Entry<'_>> {
        self.entry(self.reference(soup, id))
    }

    /// When an entry was last changed, in microseconds. It is missing if its soup keeps no times.
    pub(crate) fn time_of(&self, (soup, id): ObjectId) -> Result<Value<'_>> {
        self.value((times_of(soup), id))
    }

    /// The same as a number. It reads no page if the soup keeps no times.
    pub(crate) fn micros_of(&self, object: ObjectId) -> Result<Option<i64>> {
        if self.catalog.keeps_times(object.0) {
            Ok(self.time_of(object)?.as_i64())
        } else {
            Ok(None)
        }
    }

    pub(crate) fn entries<T>(&self, soup: Soup<T>, ids: impl RangeBounds<Id>) -> Entries<'_, T> {
        Entries::new(self, soup, ids)
    }

    pub(crate) fn roots(&self) -> Result<Dict<'_>> {
        self.require_own_process()?;
        let roots =
            self.row((ROOTS, ROOTS_ID))?.map_or(Value::EMPTY_DICT, |row| self.value_of(row));
        Ok(roots.as_dict().ok_or(Fault::Malformed)?)
    }

    pub(crate) fn root(&self, name: &str) -> Result<Value<'_>> {
        self.require_own_process()?;
        Ok(self.value((ROOTS, ROOTS_ID))?.get(name))
    }

    // Objects, by reference.

    #[inline]
    pub(crate) fn reference<T>(&self, soup: SoupNumber, id: Id) -> Ref<T> {
        self.catalog.reference(soup, id)
    }

    #[inline(always)]
    pub(crate) fn get<T>(&self, reference: Ref<T>) -> Result<Option<Entry<'_, T>>> {
        let address = reference.address;
        if self.fork_count == fork_count()
            && self.catalog.names().includes(address)
            && let Some((row, layout)) = self.pages.soup(address.soup).get_quickly(address.id)
        {
            let row = Row { place: row.place.expecting_layout(layout), ..row };
            return Ok(Some(Entry::new(self, reference, self.value_of(row))));
        }
        let found = self.find(address)?;
        Ok(found.map(|(address, row)| Entry::new(self, Ref::new(address), self.value_of(row))))
    }

    /// The object at `address`, and what that address means here.
    #[inline(never)]
    fn find(&self, mut address: Address) -> Result<Option<(Address, Row<'_>)>> {
        self.require_own_process()?;
        if !self.catalog.names().includes(address) {
            let Some(own) = self.own_address(address)? else { return Ok(None) };
            address = own;
        }
        match self.row_by_the_long_way((address.soup, address.id)) {
            Ok(row) => Ok(row.map(|row| (address, row))),
            Err(error) => Err(error.in_object(Ref::new(address))),
        }
    }

    #[inline(always)]
    pub(crate) fn entry<T>(&self, reference: Ref<T>) -> Result<Entry<'_, T>> {
        self.get(reference)?.ok_or_else(|| Error::NoSuchObject(reference.cast()))
    }

    /// What `address` means here. `None` if it was parsed and names no soup that exists.
    #[cold]
    pub(crate) fn own_address(&self, address: Address) -> Result<Option<Address>> {
        let soup = self.catalog.soup_of(address)?.filter(|&soup| self.catalog.has(soup));
        Ok(soup.map(|soup| self.catalog.names().address(soup, address.id)))
    }

    /// What a reference means here, where it is to be written to.
    #[inline]
    pub(crate) fn target<T>(&self, reference: Ref<T>) -> Result<ObjectId> {
        let mut address = reference.address;
        if address.store != self.tag() || !self.catalog.has(address.soup) {
            address = self.own_address(address)?.ok_or(Error::NoSuchObject(reference.cast()))?;
        }
        Ok((address.soup, address.id))
    }

    /// The detour by which a path goes through a reference.
    #[inline]
    pub(crate) fn detour<'v>(
        &'v self,
    ) -> impl FnMut(Value<'v>, Step<'_>) -> Result<Option<Value<'v>>> {
        |value, _| value.link().map(|link| self.value((link.soup, link.id))).transpose()
    }

    /// What a soup's description says of the values at a path. `None` if it has no description.
    pub(crate) fn described(&self, soup: SoupNumber, path: &Path) -> Result<Option<Described<'_>>> {
        let target = |name: Option<&str>| {
            Ok(name.and_then(|name| self.catalog.description_named(name)).map(Description::root))
        };
        let Some(description) = self.catalog.description(soup) else { return Ok(None) };
        let found = description.root().follow(path, target);
        if description.is_relaxed() {
            // A step may have changed any field, so only the way that it compares is still of use.
            return Ok(found.ok().filter(|own| *own.reading() != Reading::Plain));
        }
        found.map(Some).map_err(|(steps, cause)| Error::NoSuchField {
            soup: self.handle::<()>(soup).name().into(),
            path: path.steps().take(steps).collect::<Path>().to_string(),
            cause,
        })
    }

    /// Whether a delta in an object of `soup` is just that a map or a set came out in another order.
    pub(crate) fn is_immaterial(&self, soup: SoupNumber, delta: &Delta<'_>) -> bool {
        let is_set = || {
            self.catalog
                .description(soup)
                .and_then(|own| own.root().follow_locally(&delta.path))
                .is_some_and(Described::is_set)
        };
        (delta.old.as_array().is_none() || is_set()) && delta.is_reordering()
    }

    /// Takes a path from `value`, following each reference that the path goes on from.
    pub(crate) fn follow<'v>(&'v self, value: Value<'v>, path: &Path) -> Result<Value<'v>> {
        path.require_single()?;
        // The value can be from any store or from none, so its references are checked.
        let detour = &mut |value: Value<'v>, _: Step<'_>| match value.as_reference() {
            Some(target) => Ok(self.get(target)?.map(|entry| entry.value())),
            None => Ok(None),
        };
        let mut found = Value::MISSING;
        path.walk_on(0, value, Repeats::Dropped, detour, &mut |value| {
            found = value;
            Ok(true)
        })?;
        Ok(found)
    }
}
