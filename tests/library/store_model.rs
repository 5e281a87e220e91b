//! Random transactions, savepoints, aborts, reopenings and snapshots against an in-memory model,
//! with pages so small that collections, splits and merges happen all the time.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use smolsoup::{CopyOptions, OwnedValue, Snapshot, Soup, Transaction, View, value};

use crate::fixtures::{Site, assert_sound, person};
use crate::strategies::{seeded, value as any_value};

#[derive(Clone, Debug)]
enum Change {
    Create(u8),
    Rename(usize, u8),
    Clear(usize),
    Drop(usize),
    Add(usize, OwnedValue),
    AddMany(usize, u64),
    Replace(usize, usize, OwnedValue),
    Link(usize, usize, usize, usize),
    Remove(usize, usize, usize),
    Reinstate(usize, usize),
    Savepoint(Vec<Change>, bool),
}

#[derive(Clone, Copy, Debug)]
enum End {
    Commit,
    Deferred,
    Compacting,
    Abort,
    Reopen,
    CompactOffline,
    KeepSnapshot,
}

#[derive(Clone)]
struct ModelSoup {
    soup: Soup,
    name: String,
    entries: BTreeMap<u64, OwnedValue>,
    removed: BTreeSet<u64>,
}

type Model = Vec<ModelSoup>;

/// The highest id that each soup has given out, in aborted transactions too.
type Given = std::collections::HashMap<Soup, u64>;

fn change() -> impl Strategy<Value = Change> {
    let n = any::<usize>;
    let simple = prop_oneof![
        2 => (0..5_u8).prop_map(Change::Create),
        1 => (n(), 0..5_u8).prop_map(|(soup, name)| Change::Rename(soup, name)),
        1 => prop_oneof![n().prop_map(Change::Clear), n().prop_map(Change::Drop)],
        10 => (n(), any_value()).prop_map(|(soup, value)| Change::Add(soup, value)),
        5 => (n(), 1..150_u64).prop_map(|(soup, count)| Change::AddMany(soup, count)),
        10 => (n(), n(), any_value()).prop_map(|(soup, entry, value)| Change::Replace(soup, entry, value)),
        5 => (n(), n(), n(), n()).prop_map(|(a, b, c, d)| Change::Link(a, b, c, d)),
        10 => (n(), n(), prop_oneof![Just(1), 1..90_usize]).prop_map(|(a, b, c)| Change::Remove(a, b, c)),
        4 => (n(), n()).prop_map(|(soup, entry)| Change::Reinstate(soup, entry)),
    ];
    simple.prop_recursive(2, 6, 4, |inner| {
        (vec(inner, 0..5), any::<bool>())
            .prop_map(|(changes, keeps)| Change::Savepoint(changes, keeps))
    })
}

fn end() -> impl Strategy<Value = End> {
    use End::*;
    proptest::sample::select(vec![
        Commit,
        Commit,
        Commit,
        Commit,
        Deferred,
        Compacting,
        Abort,
        Reopen,
        CompactOffline,
        KeepSnapshot,
    ])
}

fn pick<T: Copy>(mut things: impl ExactSizeIterator<Item = T>, choice: usize) -> Option<T> {
    things.nth(choice.checked_rem(things.len())?)
}

fn add(tx: &mut Transaction, soup: &mut ModelSoup, given: &mut Given, value: OwnedValue) {
    let id = tx.add(soup.soup, &value).unwrap().id();
    assert!(given.insert(soup.soup, id) < Some(id), "ids are never reused");
    soup.entries.insert(id, value);
}

fn apply(tx: &mut Transaction, model: &mut Model, given: &mut Given, change: Change) -> Option<()> {
    let index = |choice: usize| choice.checked_rem(model.len());
    let is_taken = |name: &str| model.iter().any(|soup| soup.name == name);
    match change {
        Change::Create(name) => {
            let name = format!("soup {name}");
            let created = tx.create_soup(&name);
            assert_eq!(created.is_err(), is_taken(&name));
            let soup = created.ok()?;
            assert_eq!(given.insert(soup, 0), None, "soup numbers are never reused");
            model.push(ModelSoup {
                soup,
                name,
                entries: BTreeMap::new(),
                removed: BTreeSet::new(),
            });
        }
        Change::Rename(soup, name) => {
            let index = index(soup)?;
            let name = format!("soup {name}");
            let renamed = tx.rename_soup(model[index].soup, &name);
            assert_eq!(renamed.is_err(), is_taken(&name) && model[index].name != name);
            (model[index].soup, model[index].name) = (renamed.ok()?, name);
        }
        Change::Clear(soup) => {
            let soup = index(soup).map(|index| &mut model[index])?;
            tx.clear_soup(soup.soup).unwrap();
            soup.removed.extend(std::mem::take(&mut soup.entries).into_keys());
        }
        Change::Drop(soup) => tx.drop_soup(model.remove(index(soup)?).soup).unwrap(),
        Change::Add(soup, value) => {
            add(tx, index(soup).map(|index| &mut model[index])?, given, value)
        }
        Change::AddMany(soup, count) => {
            let soup = index(soup).map(|index| &mut model[index])?;
            (0..count).for_each(|n| {
                add(tx, soup, given, if count % 2 == 0 { person(n) } else { n.into() })
            });
        }
        Change::Replace(soup, entry, value) => {
            let soup = index(soup).map(|index| &mut model[index])?;
            let id = *pick(soup.entries.keys(), entry)?;
            tx.replace(soup.soup.reference(id), &value).unwrap();
            soup.entries.insert(id, value);
        }
        Change::Link(soup, entry, target_soup, target) => {
            let target_soup = &model[index(target_soup)?];
            let target = target_soup.soup.reference(*pick(target_soup.entries.keys(), target)?);
            let soup = index(soup).map(|index| &mut model[index])?;
            let id = *pick(soup.entries.keys(), entry)?;
            tx.replace(soup.soup.reference(id), &value!({"weak": target.downgrade()})).unwrap();
            tx.push(soup.soup.reference(id), "strong", target).unwrap();
            soup.entries.insert(id, value!({"weak": target.downgrade(), "strong": [target]}));
        }
        Change::Remove(soup, entry, count) => {
            let soup = index(soup).map(|index| &mut model[index])?;
            let first = *pick(soup.entries.keys(), entry)?;
            for id in first..first + count as u64 {
                let was_there = soup.entries.remove(&id).is_some();
                assert_eq!(tx.remove(soup.soup.reference(id)).unwrap(), was_there);
                soup.removed.extend(was_there.then_some(id));
            }
        }
        Change::Reinstate(soup, entry) => {
            let soup = index(soup).map(|index| &mut model[index])?;
            let id = *pick(soup.removed.iter(), entry)?;
            tx.reinstate(soup.soup.reference(id), &person(id)).unwrap();
            soup.removed.remove(&id);
            soup.entries.insert(id, person(id));
        }
        Change::Savepoint(changes, keeps) => {
            let mut savepoint = tx.savepoint();
            let mut inner = model.clone();
            changes
                .into_iter()
                .for_each(|change| _ = apply(&mut savepoint, &mut inner, given, change));
            if keeps {
                savepoint.commit();
                *model = inner;
            }
        }
    }
    Some(())
}

fn assert_matches(view: &View, model: &Model) {
    assert!(view.soups().map(Soup::name).eq(model.iter().map(|soup| &soup.name)));
    for ModelSoup { soup, entries, removed, .. } in model {
        assert_eq!(view.count(*soup).unwrap(), entries.len() as u64);
        for (&id, value) in entries {
            assert_eq!(view.load(soup.reference(id)).unwrap().as_ref(), Some(value));
        }
        assert!(removed.iter().all(|&id| !view.contains(soup.reference(id)).unwrap()));

        let id = |entry: smolsoup::Result<smolsoup::Entry<'_>>| entry.unwrap().id();
        let decoded = view.entries(*soup).map(|entry| entry.unwrap().load().unwrap());
        assert!(decoded.eq(entries.values().cloned()));
        assert!(view.entries(*soup).rev().map(id).eq(entries.keys().rev().copied()));
        let last = entries.keys().last().copied().unwrap_or(0);
        let middle = last / 3..=last * 2 / 3;
        assert!(
            view.entries_in(*soup, middle.clone())
                .map(id)
                .eq(entries.range(middle.clone()).map(|(id, _)| *id))
        );
        assert!(
            view.entries_in(*soup, middle.clone())
                .rev()
                .map(id)
                .eq(entries.range(middle).rev().map(|(id, _)| *id))
        );
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn the_store_agrees_with_a_model(
        page_size in proptest::sample::select(vec![256, 1024, 8192]),
        transactions in vec((vec(change(), 0..10), end()), 1..40),
    ) {
        let site = Site::with_page_size(page_size);
        let mut store = site.open();
        let mut model = Model::new();
        let mut given = Given::new();
        let mut snapshots: Vec<(Snapshot, Model)> = Vec::new();
        for (changes, end) in transactions {
            let mut tx = store.write()?;
            let mut changed = model.clone();
            changes.into_iter().for_each(|change| _ = apply(&mut tx, &mut changed, &mut given, change));
            assert_matches(&tx, &changed);
            match end {
                End::Abort => (changed, _) = (model, tx.abort()),
                End::Deferred | End::Reopen => tx.commit_deferred()?,
                End::Compacting => tx.commit_and_compact()?,
                _ => tx.commit()?,
            }
            model = changed;
            match end {
                End::KeepSnapshot => snapshots.push((store.read()?, model.clone())),
                End::Reopen => (_, store) = (store.close()?, site.open()),
                End::CompactOffline => {
                    snapshots.drain(..).for_each(|(snapshot, model)| assert_matches(&snapshot, &model));
                    store.close()?;
                    let sizes = CopyOptions::new().files(site.options.clone()).compact(&site.path)?;
                    prop_assert!(sizes.bytes_after <= sizes.bytes_before);
                    store = site.open();
                }
                _ => {}
            }
            assert_matches(&*store.read()?, &model);
        }
        assert_sound(&store);
        store.stats()?;
        snapshots.iter().for_each(|(snapshot, model)| assert_matches(snapshot, model));
    }
}
