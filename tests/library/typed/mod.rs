//! Typed fields, and the soups that a struct describes.

mod codecs;
mod comparisons;
mod dead_links;
mod described;
mod fields;
mod foreign_types;
mod generics;
mod histories;
mod kinds;
mod loose;
mod migration_costs;
mod migrations;
mod older_programs;
mod orders;
mod releases;
mod rules;
mod sets;
mod skipped_releases;
mod spellings;
mod whole_store;

/// What an error prints.
#[track_caller]
fn refusal<T: std::fmt::Debug>(result: smolsoup::Result<T>) -> String {
    result.unwrap_err().to_string()
}

/// Defines a struct that can be stored and declared.
macro_rules! object {
    ($($item:item)+) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize, smolsoup::Object)]
        $item
    )+};
}

/// Defines one that has only serde's derives, as in another crate.
macro_rules! foreign {
    ($($item:item)+) => {$(
        #[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
        $item
    )+};
}

use {foreign, object};

/// A store whose soup `items` is declared with `T`, and has these entries.
fn store_of<T: smolsoup::Object>(entries: &[T]) -> smolsoup::Store {
    let store = smolsoup::Store::temporary().unwrap();
    let items = store.declare::<T>("items").unwrap();
    let mut tx = store.write().unwrap();
    for entry in entries {
        tx.add(items, entry).unwrap();
    }
    tx.commit().unwrap();
    store
}

/// The entries of `items`.
fn loaded<T: serde::de::DeserializeOwned>(store: &smolsoup::Store) -> Vec<T> {
    let view = store.read().unwrap();
    view.entries(view.soup::<T>("items").unwrap())
        .map(|entry| entry.unwrap().load().unwrap())
        .collect()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: smolsoup::Result<T>, expected: &str) {
    let message = refusal(result);
    assert!(message.contains(expected), "{message}");
}
