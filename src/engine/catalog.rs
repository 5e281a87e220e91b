//! The catalog: which soups there are.
//!
//! It is ordinary entries in a soup of its own. Soup number N is entry N + 1, so numbers are
//! never reused, and entry 1 describes the loose objects and the store as a whole.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use serde::{Deserialize, Serialize};
use smolsoup_storage::SharedMap;

use super::collection::Collection;
use crate::error::{Error, Result, printable};
use crate::heap::{LinkNames, Linker, NamedSoup};
use crate::model::{Address, Id, Lineage, NameId, ObjectId, Ref, SoupNumber, StoreTag, Strength};
use crate::pages::IndexNumber;
use crate::schema::{Description, Index, Rule, StoredIndex};

pub(crate) const CATALOG: SoupNumber = SoupNumber(u32::MAX - 1);
/// Holds one entry, a dict of the named roots.
pub(crate) const ROOTS: SoupNumber = SoupNumber(u32::MAX - 2);
pub(crate) const ROOTS_ID: Id = 1;
/// Holds each soup's info, under the soup's number.
pub(crate) const INFO: SoupNumber = SoupNumber(u32::MAX - 3);
const FIRST_TIMES: u32 = 1 << 31;

/// The soup that holds the times of another's entries, under their ids.
pub(crate) fn times_of(soup: SoupNumber) -> SoupNumber {
    SoupNumber(FIRST_TIMES | soup.0)
}

/// The soup whose times `soup` holds, if it does.
pub(crate) fn timed_by(soup: SoupNumber) -> Option<SoupNumber> {
    soup.0.checked_sub(FIRST_TIMES).map(SoupNumber).filter(|timed| !timed.is_hidden())
}

/// What the catalog says of a soup beside its name.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    /// The least that its next id can be. Its last page may know a higher one.
    pub(crate) id_floor: Id,
    pub(crate) indexes: Vec<StoredIndex>,
    pub(crate) keeps_times: bool,
    pub(crate) imported: Option<Imported>,
    pub(crate) description: Option<Arc<Description>>,
    /// Whether a loose object may refer to one of its entries.
    pub(crate) is_linked_from_loose: bool,
    /// Whether an entry may be just a reference. A path goes through such an entry, and no index has it.
    pub(crate) has_bare_references: bool,
    /// Whether it stays on this device: no sync and no changeset has its entries.
    pub(crate) is_local: bool,
}

/// An index that a plan can keep without copying it.
#[derive(Clone)]
pub(crate) struct SharedIndex {
    settings: Arc<Settings>,
    position: usize,
}

impl std::ops::Deref for SharedIndex {
    type Target = StoredIndex;

    #[inline]
    fn deref(&self) -> &StoredIndex {
        &self.settings.indexes[self.position]
    }
}

static NO_SETTINGS: Settings = Settings {
    id_floor: 0,
    indexes: Vec::new(),
    keeps_times: false,
    imported: None,
    description: None,
    is_linked_from_loose: false,
    has_bare_references: false,
    is_local: false,
};

/// The ids that mean here what they mean in a soup of another store, which was exported.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Imported {
    pub(crate) store: StoreTag,
    pub(crate) soup: String,
    #[serde(flatten)]
    pub(crate) ids: Range<Id>,
}

/// Some loose object may be unreachable, and no collecting has been done for the writes since this moment.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct GcDebt {
    pub(crate) commit: u64,
    /// What loose objects and blobs took then.
    pub(crate) loose_bytes: u64,
}

/// A clone takes constant time, which is how a change to it is undone.
#[derive(Clone)]
pub(crate) struct Catalog {
    names: LinkNames,
    numbers: SharedMap<NameId, SoupNumber>,
    settings: SharedMap<SoupNumber, Arc<Settings>>,
    index_soups: SharedMap<IndexNumber, SoupNumber>,
    with_stale_index: SharedMap<SoupNumber, ()>,
    with_description: SharedMap<SoupNumber, Arc<Description>>,
    gc_debt: Option<GcDebt>,
    collection: Option<Collection>,
    /// Above every id of every dropped soup, for one that is brought back.
    dropped_id_floor: Id,
    approval: Approval,
}

/// The generation of the program's [declarations](super::declarations) that a catalog has been found to agree with.
#[derive(Default)]
struct Approval(AtomicU64);

/// A clone is about to change.
impl Clone for Approval {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Catalog {
    pub(crate) fn empty(store: StoreTag) -> Self {
        let names = LinkNames::of_store(store);
        let mut catalog = Self {
            names,
            numbers: Default::default(),
            settings: Default::default(),
            index_soups: Default::default(),
            with_stale_index: Default::default(),
            with_description: Default::default(),
            gc_debt: None,
            collection: None,
            dropped_id_floor: 0,
            approval: Approval::default(),
        };
        catalog.set_soup(SoupNumber::LOOSE, NameId::NONE, Lineage::of(store.family()));
        catalog
    }

    #[inline]
    pub(crate) fn names(&self) -> &LinkNames {
        &self.names
    }

    #[inline]
    pub(crate) fn reference<T>(&self, soup: SoupNumber, id: Id) -> Ref<T> {
        Ref::new(self.names.address(soup, id))
    }

    /// The soups that have names, oldest first.
    pub(crate) fn soups(&self) -> impl Iterator<Item = NamedSoup> {
        self.names.iter().filter(|soup| soup.number != SoupNumber::LOOSE)
    }

    #[inline]
    /// One of a soup's indexes, in a form that borrows nothing.
    pub(crate) fn shared_index(&self, soup: SoupNumber, index: &StoredIndex) -> SharedIndex {
        let settings = self.settings.get(soup).expect("a soup with an index has settings").clone();
        let position = settings.indexes.iter().position(|own| own.number == index.number);
        SharedIndex { settings, position: position.expect("the index is of this soup") }
    }

    pub(crate) fn settings(&self, soup: SoupNumber) -> &Settings {
        self.settings.get(soup).map_or(&NO_SETTINGS, |settings| settings)
    }

    #[inline]
    pub(crate) fn indexes(&self, soup: SoupNumber) -> &[StoredIndex] {
        &self.settings(soup).indexes
    }

    #[inline]
    pub(crate) fn keeps_times(&self, soup: SoupNumber) -> bool {
        self.settings(soup).keeps_times
    }

    pub(crate) fn is_local(&self, soup: SoupNumber) -> bool {
        self.settings(soup).is_local
    }

    #[inline]
    pub(crate) fn description(&self, soup: SoupNumber) -> Option<&Arc<Description>> {
        self.with_description.get(soup)
    }

    /// The description of the soups whose entries have the type with this name, if they agree.
    pub(crate) fn description_named(&self, name: &str) -> Option<&Description> {
        let mut named =
            self.with_description.iter().map(|(_, own)| &**own).filter(|own| own.name() == name);
        named.next().filter(|first| named.all(|other| other.has_types_of(first)))
    }

    /// The type of a soup's entries, if that is known not to be the one with this name. A name that no soup has may be
    /// that of a struct which reads part of another.
    pub(crate) fn other_type_than(&self, soup: SoupNumber, name: &str) -> Option<String> {
        let own = self.description(soup).filter(|own| own.name() != name && !own.is_relaxed())?;
        self.descriptions().any(|(_, other)| other.name() == name).then(|| own.name().into())
    }

    pub(crate) fn descriptions(&self) -> impl Iterator<Item = (SoupNumber, &Arc<Description>)> {
        self.with_description.iter()
    }

    /// The number of the last step of the store's history that has been taken.
    pub(crate) fn store_step(&self) -> u32 {
        self.descriptions().map(|(_, own)| own.store_step()).max().unwrap_or(0)
    }

    /// Whether a number from JSON has to keep all its digits in a soup, since it may be a decimal.
    pub(crate) fn keeps_digits(&self, soup: SoupNumber) -> bool {
        self.description(soup).is_some_and(|own| own.declared().has_decimals)
    }

    pub(super) fn approval(&self) -> &AtomicU64 {
        &self.approval.0
    }

    /// The rules for removals of the links that a soup's entries hold.
    #[inline]
    pub(crate) fn rules_of(&self, soup: SoupNumber) -> &[Rule] {
        self.description(soup).map_or(&[], |own| &own.declared().rules)
    }

    /// Every rule for removals, with the soup of the entries that hold such links.
    #[inline]
    pub(crate) fn rules(&self) -> impl Iterator<Item = (SoupNumber, &Rule)> {
        self.with_description
            .iter()
            .flat_map(|(soup, own)| own.declared().rules.iter().map(move |rule| (soup, rule)))
    }

    pub(crate) fn gc_debt(&self) -> Option<GcDebt> {
        self.gc_debt
    }

    #[inline]
    pub(crate) fn collection(&self) -> Option<Collection> {
        self.collection
    }

    /// Every index, with its soup.
    pub(crate) fn all_indexes(&self) -> impl Iterator<Item = (SoupNumber, &StoredIndex)> {
        let all = self.settings.iter();
        all.flat_map(|(soup, settings)| settings.indexes.iter().map(move |index| (soup, index)))
    }

    /// The soup that has an index, and the index's place in that soup's list.
    pub(crate) fn find_index(&self, number: IndexNumber) -> Option<(SoupNumber, usize)> {
        let soup = *self.index_soups.get(number)?;
        Some((soup, self.indexes(soup).iter().position(|index| index.number == number)?))
    }

    pub(crate) fn soups_with_stale_index(&self) -> Vec<SoupNumber> {
        self.with_stale_index.iter().map(|(soup, ())| soup).collect()
    }

    pub(crate) fn unused_index_number(&self) -> IndexNumber {
        let after_last = self.index_soups.last_key().and_then(|last| last.0.checked_add(1));
        let mut numbers = (after_last.unwrap_or(1)..=u32::MAX).map(IndexNumber);
        numbers.find(|&number| self.index_soups.get(number).is_none()).unwrap_or(IndexNumber(0))
    }

    pub(crate) fn soup_of_record(id: Id) -> Option<SoupNumber> {
        u32::try_from(id.checked_sub(1)?).ok().map(SoupNumber).filter(|soup| !soup.is_hidden())
    }

    /// The id of the record that describes `soup`.
    pub(crate) fn record_id(soup: SoupNumber) -> Id {
        if soup == CATALOG { 1 } else { Id::from(soup.0) + 1 }
    }

    /// The soup and id that must have been given out, for a link to `object` never to mean another.
    /// For a dropped soup, what must never be given out again is its number.
    #[inline]
    pub(crate) fn id_behind(&self, (soup, id): ObjectId) -> ObjectId {
        if self.has(soup) { (soup, id) } else { (CATALOG, Id::from(soup.0) + 1) }
    }

    pub(crate) fn id_floor(&self, soup: SoupNumber) -> Id {
        self.settings(soup).id_floor.max(if soup == CATALOG { 2 } else { 1 })
    }

    pub(crate) fn number_of(&self, name: NameId) -> Option<SoupNumber> {
        self.numbers.get(name).copied()
    }

    pub(crate) fn number_named(&self, name: &str) -> Option<SoupNumber> {
        self.number_of(NameId::find(name)?)
    }

    /// The soup that `address` is in, dropped or not. `None` if it was parsed and its name is unknown.
    #[inline]
    pub(crate) fn soup_of(&self, address: Address) -> Result<Option<SoupNumber>> {
        if address.store != StoreTag::ANY && !self.names.includes(address) {
            return Err(Error::OtherStore {
                what: format!("the reference {}", printable(&address)),
            });
        }
        Ok(match address.soup {
            SoupNumber::UNKNOWN => self.number_of(address.name),
            soup => Some(soup).filter(|soup| !soup.is_hidden()),
        })
    }

    #[inline]
    pub(crate) fn name_of(&self, soup: SoupNumber) -> Option<NameId> {
        self.names.find(soup).map(|soup| soup.name).filter(|&name| name != NameId::NONE)
    }

    /// Whether objects can be added to `soup`.
    #[inline]
    pub(crate) fn has(&self, soup: SoupNumber) -> bool {
        self.names.find(soup).is_some()
    }

    /// Adds a soup, or gives it another name or lineage.
    pub(crate) fn set_soup(&mut self, number: SoupNumber, name: NameId, lineage: Lineage) {
        self.free_name(number);
        self.names.set(number, Some(NamedSoup { number, name, lineage }));
        self.numbers.set(name, (name != NameId::NONE).then_some(number));
    }

    pub(super) fn drop_soup(&mut self, soup: SoupNumber) {
        self.free_name(soup);
        self.names.set(soup, None);
        self.set_settings(soup, None);
    }

    /// Forgets what a soup's record has said. An earlier state may lack even that of the loose objects.
    pub(super) fn forget_record(&mut self, soup: SoupNumber) {
        if soup != SoupNumber::LOOSE {
            return self.drop_soup(soup);
        }
        self.set_settings(SoupNumber::LOOSE, None);
        self.set_settings(CATALOG, None);
        self.set_gc(None, None);
    }

    /// While soups swap names, another may have taken it already.
    fn free_name(&mut self, soup: SoupNumber) {
        let own = self.name_of(soup).filter(|&name| self.number_of(name) == Some(soup));
        if let Some(name) = own {
            self.numbers.set(name, None);
        }
    }

    pub(crate) fn dropped_id_floor(&self) -> Id {
        self.dropped_id_floor
    }

    pub(super) fn raise_dropped_id_floor(&mut self, floor: Id) {
        self.dropped_id_floor = self.dropped_id_floor.max(floor);
    }

    /// Whether both have a soup with the same name, indexes, description and keeping of times, or neither has it.
    pub(crate) fn has_same_settings(&self, other: &Self, soup: SoupNumber) -> bool {
        let [own, others] = [self, other]
            .map(|catalog| catalog.indexes(soup).iter().map(|index| &index.definition));
        self.name_of(soup) == other.name_of(soup)
            && self.keeps_times(soup) == other.keeps_times(soup)
            && own.map(Index::record).eq(others.map(Index::record))
            && self.has_same_description(other, soup)
    }

    pub(crate) fn has_same_description(&self, other: &Self, soup: SoupNumber) -> bool {
        match (self.description(soup), other.description(soup)) {
            (Some(own), Some(other)) => Arc::ptr_eq(own, other) || own.is_same_as(other),
            (own, other) => own.is_none() && other.is_none(),
        }
    }

    pub(crate) fn edit(&mut self, soup: SoupNumber, edit: impl FnOnce(&mut Settings)) {
        let mut settings = self.settings(soup).clone();
        edit(&mut settings);
        self.set_settings(soup, Some(settings));
    }

    fn set_settings(&mut self, soup: SoupNumber, settings: Option<Settings>) {
        let old = self.settings.get(soup).into_iter().flat_map(|old| &old.indexes);
        for index in old {
            self.index_soups.set(index.number, None);
        }
        let indexes = settings.as_ref().map_or(&[][..], |settings| &settings.indexes);
        for index in indexes.iter() {
            self.index_soups.set(index.number, Some(soup));
        }
        self.with_stale_index.set(soup, indexes.iter().any(|index| index.is_stale).then_some(()));
        self.with_description
            .set(soup, settings.as_ref().and_then(|settings| settings.description.clone()));
        self.settings.set(soup, settings.map(Arc::new));
    }

    pub(crate) fn set_gc(&mut self, gc_debt: Option<GcDebt>, collection: Option<Collection>) {
        self.gc_debt = gc_debt;
        self.collection = collection;
    }
}

/// Refuses a reference that could not be stored.
impl Linker for Catalog {
    #[inline]
    fn soup_of(&self, address: Address, _: Strength) -> Result<SoupNumber> {
        let refuse = |cause| Error::BadReference { text: address.to_string(), cause };
        let soup = self.soup_of(address)?.ok_or_else(|| refuse("there is no such soup"))?;
        if address.id == 0 { Err(refuse("ids count from 1")) } else { Ok(soup) }
    }
}
