//! Small stores to ask questions of.

use smolsoup::inspect::PageOwner;
use smolsoup::{Entry, Index, OwnedValue, Result, Soup, Store, View};

use crate::fixtures::temporary;

/// A store with one soup, `things`, whose ids count the values from 1.
pub fn store_of(values: &[OwnedValue], indexes: &[Index]) -> (Store, Soup) {
    let store = temporary(1024);
    let things = put_things(&store, values, indexes);
    (store, things)
}

pub fn put_things(store: &Store, values: &[OwnedValue], indexes: &[Index]) -> Soup {
    let mut tx = store.write().unwrap();
    let things = tx.soup("things").unwrap();
    indexes.iter().for_each(|index| tx.add_index(things, index.clone()).unwrap());
    values.iter().for_each(|value| _ = tx.add(things, value).unwrap());
    tx.commit().unwrap();
    things
}

/// Shows `ask` the values with no index and then with each of `indexes` alone, both in the
/// transaction that added them and after it.
pub fn with_and_without(values: &[OwnedValue], indexes: &[Index], ask: impl Fn(&View, Soup)) {
    for index in [None].into_iter().chain(indexes.iter().map(Some)) {
        let (store, things) = store_of(&[], index.map_or(&[], std::slice::from_ref));
        let mut tx = store.write().unwrap();
        values.iter().for_each(|value| _ = tx.add(things, value).unwrap());
        ask(&tx, things);
        tx.commit().unwrap();
        ask(&store.read().unwrap(), things);
    }
}

/// The id that a cursor has moved to.
#[track_caller]
pub fn at(moved: Result<Option<Entry<'_>>>) -> Option<u64> {
    moved.unwrap().map(|entry| entry.id())
}

/// How many pages the index at this place in a soup's list has.
pub fn index_page_count(store: &Store, soup: Soup, place: usize) -> usize {
    let pages = store.read().unwrap().pages();
    pages.iter().filter(|page| page.owner == PageOwner::Index(soup, place)).count()
}
