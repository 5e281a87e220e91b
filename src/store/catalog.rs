//! The catalog: which soups there are.
//!
//! It is ordinary entries in a soup of its own. Soup number N is entry N + 1, so numbers are
//! never reused, and entry 1 describes the loose objects and the store as a whole.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use crate::error::{Error, Result, printable};
use crate::heap::{LinkNames, Linker, NamedSoup, Value};
use crate::index::StoredIndex;
use crate::model::{
    Address, Id, Lineage, NameId, OwnedValue, SoupNumber, StoreTag, Strength, check_soup_name,
};
use crate::pages::{IndexNumber, PageSet};
use crate::value;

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

/// What a soup keeps up beside its entries.
#[derive(Clone, Default)]
pub(crate) struct SoupOptions {
    pub(crate) indexes: Vec<StoredIndex>,
    pub(crate) keeps_times: bool,
    pub(crate) imported: Option<Imported>,
}

/// The ids that mean here what they mean in a soup of another store, which was exported.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Imported {
    pub(crate) store: StoreTag,
    pub(crate) soup: String,
    pub(crate) ids: Range<Id>,
}

impl Imported {
    fn to_value(&self) -> OwnedValue {
        value!({"store": self.store.0, "soup": &self.soup, "start": self.ids.start, "end": self.ids.end})
    }

    fn from_value(value: Value<'_>) -> Option<Self> {
        let (store, soup) =
            (StoreTag(value.get("store").as_u64()?), value.get("soup").as_str()?.into());
        Some(Self { store, soup, ids: value.get("start").as_u64()?..value.get("end").as_u64()? })
    }
}

#[derive(Clone)]
pub(crate) struct Catalog {
    pub(crate) names: LinkNames,
    numbers: foldhash::HashMap<NameId, SoupNumber>,
    /// The least that a soup's next id can be. Its last page may know a higher one.
    pub(crate) id_floors: BTreeMap<SoupNumber, Id>,
    options: BTreeMap<SoupNumber, Arc<SoupOptions>>,
    pub(crate) gc_debt: Option<GcDebt>,
    /// If not, no index has to be rebuilt.
    pub(crate) may_have_stale_index: bool,
}

/// Some loose object may have been unreachable since this moment.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct GcDebt {
    pub(crate) commit: u64,
    /// What loose objects and blobs took then.
    pub(crate) loose_bytes: u64,
}

/// All that one record says, to undo a change to it.
pub(crate) struct Part {
    soup: SoupNumber,
    named: Option<NamedSoup>,
    id_floor: Option<Id>,
    options: Option<Arc<SoupOptions>>,
    gc_debt: Option<GcDebt>,
}

impl Catalog {
    pub(crate) fn part(&self, soup: SoupNumber) -> Part {
        let (id_floor, options) =
            (self.id_floors.get(&soup).copied(), self.options.get(&soup).cloned());
        Part { soup, named: self.names.find(soup), id_floor, options, gc_debt: self.gc_debt }
    }

    pub(crate) fn restore(&mut self, Part { soup, named, id_floor, options, gc_debt }: Part) {
        self.drop_soup(soup);
        if let Some(named) = named {
            self.set_name(soup, Some(named.name).filter(|&name| name != NameId::NONE));
            self.set_lineage(soup, named.lineage);
        }
        self.id_floors.extend(id_floor.map(|floor| (soup, floor)));
        self.options.extend(options.map(|options| (soup, options)));
        self.gc_debt = gc_debt;
    }

    pub(crate) fn read(store: StoreTag, pages: &PageSet) -> Result<Self> {
        let names = LinkNames::of_store(store, store.family());
        let mut catalog = Self {
            names,
            numbers: Default::default(),
            id_floors: BTreeMap::new(),
            options: BTreeMap::new(),
            gc_debt: None,
            may_have_stale_index: false,
        };
        for row in pages.run(CATALOG).rows() {
            let row = row?;
            let malformed = || Error::Malformed { place: Some("the catalog".to_string()) };
            catalog.add_record(row.id, row.nameless_value()).ok_or_else(malformed)?;
        }
        Ok(catalog)
    }

    pub(crate) fn add_record(&mut self, id: Id, record: Value<'_>) -> Option<()> {
        let soup = Self::soup_of_record(id)?;
        let id_at = |key: &str| record.get(key).as_u64().filter(|&id| id <= Id::MAX / 2);
        self.id_floors.insert(soup, id_at("next_id")?);
        let lineage = self.read_lineage(record.get("branches"))?;
        if soup == SoupNumber::LOOSE {
            self.names.loose = lineage;
            self.id_floors.insert(CATALOG, id_at("next_record")?);
            let since = |key: &str| record.get("suspicion").get(key).as_u64();
            let gc_debt = since("commit").zip(since("loose_bytes"));
            self.gc_debt = gc_debt.map(|(commit, loose_bytes)| GcDebt { commit, loose_bytes });
            return Some(());
        }
        let name = record.get("name").as_str().filter(|name| check_soup_name(name).is_ok())?;
        let name = NameId::of_soup(name);
        let indexes: Vec<_> = record
            .get("indexes")
            .as_array()?
            .iter()
            .map(StoredIndex::from_value)
            .collect::<Option<_>>()?;
        self.may_have_stale_index |= indexes.iter().any(|index| index.is_stale);
        let (keeps_times, imported) =
            (record.get("times").as_bool()?, Imported::from_value(record.get("imported")));
        self.options.insert(soup, Arc::new(SoupOptions { indexes, keeps_times, imported }));
        self.number_of(name).is_none().then(|| self.set_name(soup, Some(name)))?;
        self.set_lineage(soup, lineage);
        Some(())
    }

    /// Each branch is its first id and a copy id. With none, all ids are from format 1.
    fn read_lineage(&self, branches: Value<'_>) -> Option<Lineage> {
        let mut lineage = None;
        for branch in branches.as_array().into_iter().flatten() {
            let (first_id, copy_id) = (branch.get(0).as_u64()?, branch.get(1).as_u64()?);
            let tag = self.names.store.in_copy(copy_id.try_into().ok()?);
            lineage = Some(
                lineage.map_or(Lineage::of(tag), |older: Lineage| older.branched(first_id, tag)),
            );
        }
        Some(lineage.unwrap_or(Lineage::of(self.names.store.family())))
    }

    fn branches(&self, soup: SoupNumber) -> OwnedValue {
        let branches = self.names.find(soup).into_iter().flat_map(|soup| soup.lineage.branches());
        branches.map(|(first_id, tag)| (first_id, tag.copy_id())).collect()
    }

    pub(crate) fn set_lineage(&mut self, soup: SoupNumber, lineage: Lineage) {
        match self.names.soups.binary_search_by_key(&soup, |soup| soup.number) {
            Ok(at) => self.names.soups[at].lineage = lineage,
            Err(_) if soup == SoupNumber::LOOSE => self.names.loose = lineage,
            Err(_) => {}
        }
    }

    pub(crate) fn soup_of_record(id: Id) -> Option<SoupNumber> {
        u32::try_from(id.checked_sub(1)?).ok().map(SoupNumber).filter(|soup| !soup.is_hidden())
    }

    /// The id of the record that describes `soup`.
    pub(crate) fn record_id(soup: SoupNumber) -> Id {
        if soup == CATALOG { 1 } else { Id::from(soup.0) + 1 }
    }

    /// The record that describes `soup`, unless it was dropped.
    pub(crate) fn record(&self, soup: SoupNumber) -> Option<OwnedValue> {
        if soup == SoupNumber::LOOSE || soup == CATALOG {
            let gc_debt =
                self.gc_debt.map(|s| value!({"commit": s.commit, "loose_bytes": s.loose_bytes}));
            let [next_id, next_record] =
                [SoupNumber::LOOSE, CATALOG].map(|soup| self.id_floor(soup));
            return Some(
                value!({"next_id": next_id, "next_record": next_record, "suspicion": gc_debt, "branches": self.branches(SoupNumber::LOOSE)}),
            );
        }
        Some(value!({
            "name": self.name_of(soup)?.text()?,
            "next_id": self.id_floor(soup),
            "branches": self.branches(soup),
            "imported": self.imported(soup).map(Imported::to_value),
            "times": self.keeps_times(soup),
            "indexes": self.indexes(soup).iter().map(StoredIndex::to_value).collect::<OwnedValue>(),
        }))
    }

    #[inline]
    pub(crate) fn indexes(&self, soup: SoupNumber) -> &[StoredIndex] {
        self.options.get(&soup).map_or(&[], |options| &options.indexes)
    }

    #[inline]
    pub(crate) fn keeps_times(&self, soup: SoupNumber) -> bool {
        self.options.get(&soup).is_some_and(|options| options.keeps_times)
    }

    #[inline]
    pub(crate) fn has_upkeep(&self, soup: SoupNumber) -> bool {
        self.options
            .get(&soup)
            .is_some_and(|options| options.keeps_times || !options.indexes.is_empty())
    }

    pub(crate) fn imported(&self, soup: SoupNumber) -> Option<&Imported> {
        self.options.get(&soup)?.imported.as_ref()
    }

    pub(crate) fn options_mut(&mut self, soup: SoupNumber) -> &mut SoupOptions {
        Arc::make_mut(self.options.entry(soup).or_default())
    }

    /// Every index, with its soup.
    pub(crate) fn all_indexes(&self) -> impl Iterator<Item = (SoupNumber, &StoredIndex)> {
        self.options
            .iter()
            .flat_map(|(&soup, options)| options.indexes.iter().map(move |index| (soup, index)))
    }

    pub(crate) fn unused_index_number(&self) -> IndexNumber {
        let used: BTreeSet<_> = self.all_indexes().map(|(_, index)| index.number.0).collect();
        IndexNumber(
            (1..).zip(&used).take_while(|(number, used)| number == *used).count() as u32 + 1,
        )
    }

    pub(crate) fn drop_soup(&mut self, soup: SoupNumber) {
        self.set_name(soup, None);
        self.id_floors.remove(&soup);
        self.options.remove(&soup);
    }

    pub(crate) fn id_floor(&self, soup: SoupNumber) -> Id {
        let least = if soup == CATALOG { 2 } else { 1 };
        self.id_floors.get(&soup).map_or(least, |&floor| floor.max(least))
    }

    pub(crate) fn number_of(&self, name: NameId) -> Option<SoupNumber> {
        self.numbers.get(&name).copied()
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

    /// Adds or renames a soup, or with no name drops it.
    pub(crate) fn set_name(&mut self, soup: SoupNumber, name: Option<NameId>) {
        let (soups, mut lineage) = (&mut self.names.soups, Lineage::of(self.names.store));
        let at = soups.binary_search_by_key(&soup, |soup| soup.number);
        if let Ok(at) = at {
            let old = soups.remove(at);
            lineage = old.lineage;
            self.numbers.remove(&old.name);
        }
        if let (Some(name), Ok(at) | Err(at)) = (name, at) {
            soups.insert(at, NamedSoup { number: soup, name, lineage });
            self.numbers.insert(name, soup);
        }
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
