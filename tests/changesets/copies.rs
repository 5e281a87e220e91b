//! Two copies of a store, and a way to compare them whatever their ids.

use std::fmt::Write;
use std::io::read_to_string;

use smolsoup::{Changeset, Conflict, Content, Ref, Result, Store, Transaction, Value, View};
use tempfile::TempDir;

pub struct Copies {
    pub here: Store,
    pub there: Store,
    pub folder: TempDir,
}

impl Copies {
    pub fn of(fill: impl FnOnce(&mut Transaction) -> Result<()>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let here =
            Store::options().tiny_page_size(16 << 10).create(folder.path().join("here")).unwrap();
        write(&here, fill);
        let there = copy(&here, &folder, "there");
        Self { here, there, folder }
    }

    /// Changes both, and brings the changes from there to here.
    #[track_caller]
    pub fn merge(
        &self,
        here: impl FnOnce(&mut Transaction) -> Result<()>,
        there: impl FnOnce(&mut Transaction) -> Result<()>,
    ) -> Vec<Conflict> {
        write(&self.here, here);
        let conflicts = apply(&self.here, &change(&self.there, there));
        assert_sound(&self.here);
        conflicts
    }
}

pub fn copy(store: &Store, folder: &TempDir, name: &str) -> Store {
    store.backup(folder.path().join(name)).unwrap();
    Store::open(folder.path().join(name)).unwrap()
}

#[track_caller]
pub fn write<T>(store: &Store, work: impl FnOnce(&mut Transaction) -> Result<T>) -> T {
    let mut tx = store.write().unwrap();
    let done = work(&mut tx).unwrap();
    tx.commit().map(|()| done).unwrap()
}

#[track_caller]
pub fn change(store: &Store, work: impl FnOnce(&mut Transaction) -> Result<()>) -> Changeset {
    write(store, |tx| work(tx).and_then(|()| tx.changeset()))
}

#[track_caller]
pub fn apply(store: &Store, changeset: &Changeset) -> Vec<Conflict> {
    write(store, |tx| tx.apply(changeset.as_bytes()))
}

#[track_caller]
pub fn assert_sound(store: &Store) {
    let problems = store.check().unwrap().problems;
    assert!(problems.is_empty(), "{problems:?}");
}

/// A line for each soup, entry and root. An entry that is referred to shows as its `label`.
pub fn contents(store: &Store) -> Vec<String> {
    let view = store.read().unwrap();
    let mut lines = Vec::new();
    let mut add = |name: &str, value: Value<'_>| {
        let mut line = format!("{name}: ");
        print(&view, value, &mut Vec::new(), &mut line);
        lines.push(line);
    };
    for soup in view.soups() {
        let indexes = Vec::from_iter(view.indexes(soup).unwrap().iter().map(|own| own.to_string()));
        add(&format!("{} with {indexes:?}", soup.name()), view.info(soup).unwrap());
        for entry in view.entries(soup) {
            add(soup.name(), entry.unwrap().value());
        }
    }
    for (name, value) in view.roots().unwrap() {
        add(name, value);
    }
    lines.sort();
    lines
}

fn print(view: &View, value: Value<'_>, seen: &mut Vec<Ref>, out: &mut String) {
    let mut inside = |name: &dyn std::fmt::Debug, part, out: &mut String| {
        write!(out, "({name:?} ").unwrap();
        print(view, part, seen, out);
        out.push(')');
    };
    match value.content() {
        Content::Array(array) => array.iter().for_each(|element| inside(&(), element, out)),
        Content::Dict(dict) => dict.iter().for_each(|(key, field)| inside(&key, field, out)),
        Content::Pairs(pairs) => pairs.iter().for_each(|(key, part)| inside(&key, part, out)),
        Content::Ref(target) => match view.get(target).unwrap() {
            None => out.push_str("gone"),
            Some(entry) if matches!(entry.content(), Content::Blob(_) | Content::LongBlob(_)) => {
                let text = read_to_string(view.open_blob(target.cast()).unwrap()).unwrap();
                write!(out, "{} of {}", text.trim_end(), text.len()).unwrap();
            }
            Some(entry) if target.is_loose() && !seen.contains(&target) => {
                seen.push(target);
                print(view, entry.value(), seen, out);
            }
            Some(entry) => write!(out, "<{:?}>", entry.get("label").as_i64()).unwrap(),
        },
        other => write!(out, "{other:?}").unwrap(),
    }
}
