//! The catalog's records, as `docs/format-pages.md` describes them.

use std::sync::Arc;

use super::catalog::{CATALOG, Catalog, GcDebt, Imported, Settings};
use super::collection::{Collection, Stage};
use crate::heap::Value;
use crate::model::{Id, Lineage, NameId, OwnedValue, SoupNumber, StoreTag, check_soup_name};
use crate::schema::{Description, StoredIndex};
use crate::value;

/// Takes in what a record says. `None` if it is malformed.
pub(crate) fn read_record(catalog: &mut Catalog, id: Id, record: Value<'_>) -> Option<()> {
    let soup = Catalog::soup_of_record(id)?;
    let id_at = |key: &str| record.get(key).as_u64().filter(|&id| id <= Id::MAX / 2);
    let id_floor = id_at("next_id")?;
    catalog.edit(soup, |settings| settings.id_floor = id_floor);
    let lineage = read_lineage(catalog.names().store(), record.get("branches"))?;
    if soup == SoupNumber::LOOSE {
        catalog.set_soup(soup, NameId::NONE, lineage);
        let next_record = id_at("next_record")?;
        catalog.edit(CATALOG, |settings| settings.id_floor = next_record);
        catalog.raise_dropped_id_floor(id_at("next_id_of_dropped").unwrap_or(0));
        let since = |key: &str| record.get("suspicion").get(key).as_u64();
        let gc_debt = since("commit").zip(since("loose_bytes"));
        let collection = match record.get("collection") {
            none if none.is_missing() || none.is_null() => None,
            collection => Some(read_collection(collection)?),
        };
        catalog.set_gc(
            gc_debt.map(|(commit, loose_bytes)| GcDebt { commit, loose_bytes }),
            collection,
        );
        return Some(());
    }
    let name = record.get("name").as_str().filter(|name| check_soup_name(name).is_ok())?;
    let name = Some(NameId::of_soup(name)).filter(|&name| catalog.number_of(name).is_none())?;
    let description = match record.get("description") {
        none if none.is_missing() || none.is_null() => None,
        description => Some(Arc::new(Description::from_value(description)?)),
    };
    let indexes = record
        .get("indexes")
        .as_array()?
        .iter()
        .map(|index| StoredIndex::from_value(index, description.clone()));
    let read = Settings {
        id_floor,
        indexes: indexes.collect::<Option<_>>()?,
        keeps_times: record.get("times").as_bool()?,
        imported: read_imported(record.get("imported")),
        is_linked_from_loose: record.get("linked_from_loose").as_bool() != Some(false),
        description,
    };
    catalog.edit(soup, |settings| *settings = read);
    catalog.set_soup(soup, name, lineage);
    Some(())
}

/// Each branch is its first id and a copy id. With none, all ids are from format 1.
fn read_lineage(store: StoreTag, branches: Value<'_>) -> Option<Lineage> {
    let mut lineage = None;
    for branch in branches.as_array().into_iter().flatten() {
        let (first_id, copy_id) = (branch.get(0).as_u64()?, branch.get(1).as_u64()?);
        let tag = store.in_copy(copy_id.try_into().ok()?);
        lineage =
            Some(lineage.map_or(Lineage::of(tag), |old: Lineage| old.branched(first_id, tag)));
    }
    Some(lineage.unwrap_or(Lineage::of(store.family())))
}

fn read_collection(value: Value<'_>) -> Option<Collection> {
    let (soup, id) =
        (SoupNumber(value.get("soup").as_u64()?.try_into().ok()?), value.get("id").as_u64()?);
    let stage = if value.get("sweeping").as_bool()? {
        Stage::Sweeping(id)
    } else {
        Stage::Marking((soup, id))
    };
    Some(Collection {
        end: value.get("end").as_u64()?,
        stage,
        needs_another: value.get("again").as_bool()?,
    })
}

fn collection_record(Collection { end, stage, needs_another }: Collection) -> OwnedValue {
    let (is_sweeping, (soup, id)) = match stage {
        Stage::Marking(next) => (false, next),
        Stage::Sweeping(next) => (true, (SoupNumber::LOOSE, next)),
    };
    value!({"end": end, "sweeping": is_sweeping, "soup": soup.0, "id": id, "again": needs_another})
}

fn read_imported(value: Value<'_>) -> Option<Imported> {
    let (store, soup) =
        (StoreTag(value.get("store").as_u64()?), value.get("soup").as_str()?.into());
    Some(Imported { store, soup, ids: value.get("start").as_u64()?..value.get("end").as_u64()? })
}

/// The record that describes `soup`, unless it was dropped.
pub(super) fn record_of(catalog: &Catalog, soup: SoupNumber) -> Option<OwnedValue> {
    let soup = if soup == CATALOG { SoupNumber::LOOSE } else { soup };
    let (named, settings) = (catalog.names().find(soup)?, catalog.settings(soup));
    let branches = named.lineage.branches().into_iter();
    let branches: OwnedValue = branches.map(|(first_id, tag)| (first_id, tag.copy_id())).collect();
    if soup == SoupNumber::LOOSE {
        let debt = |debt: GcDebt| value!({"commit": debt.commit, "loose_bytes": debt.loose_bytes});
        return Some(value!({
            "next_id": catalog.id_floor(soup),
            "next_record": catalog.id_floor(CATALOG),
            "next_id_of_dropped": catalog.dropped_id_floor(),
            "suspicion": catalog.gc_debt().map(debt),
            "collection": catalog.collection().map(collection_record),
            "branches": branches,
        }));
    }
    let imported = |Imported { store, soup, ids }: &Imported| value!({"store": store.0, "soup": soup, "start": ids.start, "end": ids.end});
    Some(value!({
        "name": named.name.text()?,
        "next_id": catalog.id_floor(soup),
        "branches": branches,
        "imported": settings.imported.as_ref().map(imported),
        "times": settings.keeps_times,
        "linked_from_loose": settings.is_linked_from_loose,
        "description": settings.description.as_deref().and_then(Description::to_value),
        "indexes": settings.indexes.iter().map(StoredIndex::to_value).collect::<OwnedValue>(),
    }))
}
