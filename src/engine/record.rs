//! The catalog's records, as `docs/internals/format-pages.md` describes them. Format 1 lacks the fields that have defaults.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::catalog::{CATALOG, Catalog, GcDebt, Imported, Settings};
use super::collection::{Collection, Stage};
use crate::heap::Value;
use crate::model::{Id, Lineage, NameId, SoupNumber, check_soup_name};
use crate::schema::{Description, IndexRecord, StoredIndex};

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum CatalogRecord {
    Loose(LooseRecord),
    Soup(SoupRecord),
}

#[derive(Serialize, Deserialize)]
pub(super) struct SoupRecord {
    name: String,
    next_id: Id,
    #[serde(default)]
    branches: Branches,
    imported: Option<Imported>,
    times: bool,
    linked_from_loose: Option<bool>,
    bare_references: Option<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    local: bool,
    description: Option<Arc<Description>>,
    indexes: Vec<IndexRecord>,
}

/// That of the loose objects also has what concerns the whole store.
#[derive(Serialize, Deserialize)]
pub(super) struct LooseRecord {
    next_id: Id,
    next_record: Id,
    #[serde(default)]
    next_id_of_dropped: Id,
    suspicion: Option<GcDebt>,
    collection: Option<CollectionRecord>,
    #[serde(default)]
    branches: Branches,
}

/// Each branch is its first id and a copy id. With none, all ids are from format 1.
type Branches = Vec<(Id, u32)>;

#[derive(Serialize, Deserialize)]
struct CollectionRecord {
    end: Id,
    sweeping: bool,
    soup: u32,
    id: Id,
    again: bool,
}

/// Takes in what a record says. `None` if it is malformed.
pub(crate) fn read_record(catalog: &mut Catalog, id: Id, record: Value<'_>) -> Option<()> {
    match Catalog::soup_of_record(id)? {
        SoupNumber::LOOSE => read_loose(catalog, record.decode().ok()?),
        soup => read_soup(catalog, soup, record),
    }
}

fn read_loose(catalog: &mut Catalog, record: LooseRecord) -> Option<()> {
    let next_id = usable(record.next_id)?;
    let next_record = usable(record.next_record)?;
    catalog.edit(SoupNumber::LOOSE, |settings| settings.id_floor = next_id);
    catalog.edit(CATALOG, |settings| settings.id_floor = next_record);
    catalog.set_soup(
        SoupNumber::LOOSE,
        NameId::NONE,
        Lineage::of_branches(catalog.names().store(), &record.branches),
    );
    catalog.raise_dropped_id_floor(usable(record.next_id_of_dropped)?);
    let collection =
        record.collection.map(|CollectionRecord { end, sweeping, soup, id, again }| {
            let stage =
                if sweeping { Stage::Sweeping(id) } else { Stage::Marking((SoupNumber(soup), id)) };
            Collection { end, stage, needs_another: again }
        });
    catalog.set_gc(record.suspicion, collection);
    Some(())
}

fn read_soup(catalog: &mut Catalog, soup: SoupNumber, record: Value<'_>) -> Option<()> {
    let record: SoupRecord = record.decode().ok()?;
    check_soup_name(&record.name).ok()?;
    let name =
        Some(NameId::of_soup(&record.name)).filter(|&name| catalog.number_of(name).is_none())?;
    let description = match record.description {
        Some(stored) => Some(Arc::new(Arc::unwrap_or_clone(stored).completed().ok()?)),
        None => None,
    };
    let indexes =
        record.indexes.into_iter().map(|index| StoredIndex::of_record(index, description.clone()));
    let read = Settings {
        id_floor: usable(record.next_id)?,
        indexes: indexes.collect::<Option<_>>()?,
        keeps_times: record.times,
        imported: record.imported,
        is_linked_from_loose: record.linked_from_loose.unwrap_or(true),
        has_bare_references: record.bare_references.unwrap_or(true),
        is_local: record.local,
        description,
    };
    catalog.edit(soup, |settings| *settings = read);
    catalog.set_soup(soup, name, Lineage::of_branches(catalog.names().store(), &record.branches));
    Some(())
}

/// A next id that leaves room to count on from.
fn usable(next_id: Id) -> Option<Id> {
    (next_id <= Id::MAX / 2).then_some(next_id)
}

/// The record that describes `soup`, unless it was dropped.
pub(super) fn record_of(catalog: &Catalog, soup: SoupNumber) -> Option<CatalogRecord> {
    let soup = if soup == CATALOG { SoupNumber::LOOSE } else { soup };
    let named = catalog.names().find(soup)?;
    let next_id = catalog.id_floor(soup);
    let branches = named
        .lineage
        .branches()
        .into_iter()
        .map(|(first_id, tag)| (first_id, tag.copy_id()))
        .collect();
    if soup == SoupNumber::LOOSE {
        let collection = catalog.collection().map(|own| {
            let (soup, id) = match own.stage {
                Stage::Marking(next) => next,
                Stage::Sweeping(next) => (SoupNumber::LOOSE, next),
            };
            CollectionRecord {
                end: own.end,
                sweeping: own.is_sweeping(),
                soup: soup.0,
                id,
                again: own.needs_another,
            }
        });
        return Some(CatalogRecord::Loose(LooseRecord {
            next_id,
            next_record: catalog.id_floor(CATALOG),
            next_id_of_dropped: catalog.dropped_id_floor(),
            suspicion: catalog.gc_debt(),
            collection,
            branches,
        }));
    }
    let settings = catalog.settings(soup);
    Some(CatalogRecord::Soup(SoupRecord {
        name: named.name.text()?.into(),
        next_id,
        branches,
        imported: settings.imported.clone(),
        times: settings.keeps_times,
        linked_from_loose: Some(settings.is_linked_from_loose),
        bare_references: Some(settings.has_bare_references),
        local: settings.is_local,
        description: settings.description.clone(),
        indexes: settings.indexes.iter().map(StoredIndex::record).collect(),
    }))
}
