//! Which soups the new store has, and the ids that each must never give out.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::survey::Survey;
use crate::engine::{CATALOG, Catalog, read_record, times_of};
use crate::heap::Link;
use crate::model::{Id, Lineage, NameId, SoupNumber, StoreTag};
use crate::pages::{Rescued, owner_of, rescue};
use crate::schema::{Description, Index};

/// Where damage hides how many ids a soup has given out, it goes on this much higher.
pub(super) const SKIPPED_IDS: Id = 1_000_000_000_000;
/// The same for the numbers of soups, of which there are fewer.
const SKIPPED_SOUPS: Id = 1_000_000;
/// No count that is higher can be real, and adding to a lower one cannot overflow.
const MAX_NEXT_ID: Id = Id::MAX / 4;
/// Leaves room for one more soup.
const MAX_NEXT_RECORD: Id = (1 << 30) - 1;

pub(super) struct Soups {
    /// With the loose objects, which have no name.
    pub(super) all: BTreeMap<SoupNumber, SavedSoup>,
    /// The number that the next soup would have got.
    next_number: u32,
    /// Whether some of the catalog is damaged, so that a soup with no entries may be gone.
    pub(super) lacks_records: bool,
}

pub(super) struct SavedSoup {
    pub(super) name: Option<NameId>,
    pub(super) lineage: Lineage,
    /// Whether its name and indexes are lost.
    pub(super) lacks_record: bool,
    pub(super) next_id: Id,
    pub(super) skips_ids: bool,
    pub(super) keeps_times: bool,
    pub(super) is_local: bool,
    pub(super) indexes: Vec<Index>,
    pub(super) description: Option<Arc<Description>>,
}

/// What is left of the catalog.
struct Records<'s> {
    survey: &'s Survey<'s>,
    catalog: Catalog,
    lost: Vec<RangeInclusive<Id>>,
}

impl Soups {
    pub(super) fn of(survey: &Survey<'_>, store: StoreTag) -> Self {
        let records = Records::read(survey, store);
        let named = records.catalog.soups().map(|soup| soup.number);
        let with_pages = survey.by_soup().filter(|(soup, found)| {
            let is_current = found.iter().any(|page| page.is_listed) || !records.speaks_for(*soup);
            Catalog::record_id(*soup) < MAX_NEXT_RECORD && !soup.is_hidden() && is_current
        });
        let numbers = named.chain(with_pages.map(|(soup, _)| soup)).chain([SoupNumber::LOOSE]);
        let all: BTreeMap<_, _> = numbers
            .filter(|&soup| Catalog::record_id(soup) < MAX_NEXT_RECORD)
            .map(|soup| (soup, records.soup(soup)))
            .collect();

        let (next_record, is_known) = records.next_id(CATALOG);
        let above_all = all.keys().last().map_or(0, |&soup| Catalog::record_id(soup)) + 1;
        let next_record = next_record.max(above_all) + if is_known { 0 } else { SKIPPED_SOUPS };
        let next_number = next_record.min(MAX_NEXT_RECORD) as u32 - 1;
        Self { all, next_number, lacks_records: !records.lost.is_empty() }
    }

    /// A number that no soup has had, and that the new store passes over.
    pub(super) fn unused_number(&self) -> SoupNumber {
        SoupNumber(self.next_number)
    }

    /// Whether a link leads to an id that was given out, so that it cannot come to mean another.
    pub(super) fn allows(&self, link: Link) -> bool {
        match self.all.get(&link.soup) {
            Some(soup) => (1..soup.next_id).contains(&link.id),
            None => link.id > 0 && link.soup.0 < self.next_number,
        }
    }
}

impl<'s> Records<'s> {
    fn read(survey: &'s Survey<'s>, store: StoreTag) -> Self {
        let mut catalog = Catalog::empty(store);
        let mut lost = vec![];
        for source in survey.pages_of(CATALOG) {
            let Some(page) = &source.page else {
                lost.push(source.owned.clone());
                continue;
            };
            let Ok(()) = rescue::<Infallible>(page, source.owned.clone(), |found| {
                match found {
                    Rescued::Lost(ids) => lost.push(ids),
                    Rescued::Intact(row) => {
                        let record = row.nameless_value();
                        if read_record(&mut catalog, row.id, record).is_none() {
                            lost.push(row.id..=row.id);
                        }
                    }
                }
                Ok(())
            });
        }
        Self { survey, catalog, lost }
    }

    fn is_lost(&self, soup: SoupNumber) -> bool {
        let id = Catalog::record_id(soup);
        self.lost
            .get(self.lost.partition_point(|ids| *ids.end() < id))
            .is_some_and(|ids| ids.contains(&id))
    }

    /// Whether a soup's record was read, or would have been unless the soup was dropped.
    fn speaks_for(&self, soup: SoupNumber) -> bool {
        let id = Catalog::record_id(soup);
        let mut pages = self.survey.pages_of(CATALOG).iter();
        !self.is_lost(soup)
            && (!self.survey.damaged.may_lack_pages_of(owner_of(CATALOG))
                || pages.any(|page| page.owned.contains(&id) && page.next_id > Some(id)))
    }

    /// Above every id of a soup that is on record, and whether that is all of them.
    fn next_id(&self, soup: SoupNumber) -> (Id, bool) {
        let found = self.survey.pages_of(soup);
        let above = found.iter().map(|page| page.next_id.unwrap_or(*page.owned.start()));
        let next_id = above.fold(self.catalog.id_floor(soup), Id::max).min(MAX_NEXT_ID);
        let is_listed = |soup| !self.survey.damaged.may_lack_pages_of(owner_of(soup));
        let is_known = found.last().is_none_or(|last| last.next_id.is_some())
            && is_listed(soup)
            && is_listed(CATALOG)
            && !self.is_lost(soup);
        (next_id, is_known)
    }

    fn soup(&self, soup: SoupNumber) -> SavedSoup {
        let (next_id, is_known) = self.next_id(soup);
        let next_id = if is_known { next_id } else { next_id + SKIPPED_IDS };
        let unknown = Lineage::of(self.catalog.names().store().of_unknown_copy());
        let lineage = self
            .catalog
            .names()
            .find(soup)
            .filter(|_| !self.is_lost(soup))
            .map_or(unknown, |soup| soup.lineage);
        let counted = SavedSoup {
            name: None,
            lineage,
            lacks_record: false,
            next_id,
            skips_ids: !is_known,
            keeps_times: false,
            is_local: self.catalog.is_local(soup),
            indexes: Vec::new(),
            description: self.catalog.description(soup).cloned(),
        };
        match self.catalog.name_of(soup) {
            None if soup == SoupNumber::LOOSE => counted,
            None => SavedSoup {
                name: Some(self.made_up_name(soup)),
                lacks_record: true,
                keeps_times: !self.survey.pages_of(times_of(soup)).is_empty(),
                ..counted
            },
            name => SavedSoup {
                name,
                keeps_times: self.catalog.keeps_times(soup),
                indexes: self.catalog.indexes(soup).iter().map(|i| i.definition.clone()).collect(),
                ..counted
            },
        }
    }

    fn made_up_name(&self, soup: SoupNumber) -> NameId {
        let mut name = format!("salvaged-{}", soup.0);
        let mut attempt = 1;
        while self.catalog.number_named(&name).is_some() {
            attempt += 1;
            name = format!("salvaged-{}-{attempt}", soup.0);
        }
        NameId::of_soup(&name)
    }
}
