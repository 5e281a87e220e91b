//! Saying in the store's own terms which page is damaged.

use smolsoup_storage::{Directory, Error as StorageError, Page};

use super::catalog::{CATALOG, Catalog, INFO, ROOTS, timed_by};
use super::collection::MARK_SOUPS;
use super::ledger::{LEDGER, UNDO};
use crate::error::{Error, printable};
use crate::model::NameId;
use crate::pages::{PageKind, low_id};

#[cold]
pub(super) fn explain(directory: &Directory, catalog: &Catalog, error: Error) -> Error {
    let Error::Storage(StorageError::DamagedPage { path, owner, low, .. }) = &error else {
        return error;
    };
    let is_it = |(_, page): &(usize, &Page)| page.owner() == *owner && page.low() == low;
    let Some((number, page)) = directory.iter().enumerate().find(is_it) else { return error };
    Error::DamagedPage {
        path: path.clone(),
        page: format!("page {number} ({})", describe(catalog, page)),
    }
}

pub(super) fn describe(catalog: &Catalog, page: &Page) -> String {
    let first = |soup| printable(&catalog.names().address(soup, low_id(page)));
    match PageKind::of(page.owner()) {
        PageKind::Heap(CATALOG) => "the catalog".to_string(),
        PageKind::Heap(ROOTS) => "the named roots".to_string(),
        PageKind::Heap(INFO) => "the soups' info".to_string(),
        PageKind::Heap(LEDGER) => "the record of other copies and of sync".to_string(),
        PageKind::Heap(UNDO) => "the undo histories".to_string(),
        PageKind::Heap(soup) if MARK_SOUPS.contains(&soup) => "the collector's marks".to_string(),
        PageKind::Heap(soup) if let Some(timed) = timed_by(soup) => {
            format!("the times of {} and up", first(timed))
        }
        PageKind::Heap(soup) => format!("{} and up", first(soup)),
        PageKind::Index(run) if let Some((soup, place)) = catalog.find_index(run.index) => {
            let name = catalog.name_of(soup).and_then(NameId::text).unwrap_or_default();
            format!("the index {:?} of {}", catalog.indexes(soup)[place].name, printable(&name))
        }
        PageKind::BlobPiece => "a piece of a long blob".to_string(),
        PageKind::NamedSnapshot => {
            format!("the snapshot {:?}", String::from_utf8_lossy(page.low()))
        }
        _ => "of an unknown kind".to_string(),
    }
}
