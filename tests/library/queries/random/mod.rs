//! An index changes a query's speed and never its answer.
//!
//! Random histories run against a store and against a model that shares no code with it. Each
//! question is put to the model, to the store, and to the store with its indexes dropped.

mod asking;
mod changing;
mod graph;
mod model;
mod strategies;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use proptest::test_runner::TestRunner;
use smolsoup::{CopyOptions, Notice, Soup, Store, Subscription};

use crate::fixtures::{Site, assert_sound};
use crate::queries::samples::index_page_count;
use crate::strategies::seeded;
use changing::World;
use strategies::{Ending, History};

/// How often each thing that the test is for has happened.
#[derive(Default)]
struct Coverage(RefCell<BTreeMap<&'static str, u32>>);

impl Coverage {
    fn note(&self, event: &'static str, has_happened: bool) {
        *self.0.borrow_mut().entry(event).or_default() += u32::from(has_happened);
    }
}

#[test]
fn queries_and_cursors_agree_with_indexes_without_them_and_on_a_model() {
    let coverage = Coverage::default();
    let result = TestRunner::new(seeded(160)).run(&strategies::history(), |history| {
        live_through(&history, &coverage);
        Ok(())
    });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    let counts = coverage.0.into_inner();
    println!("{counts:#?}");
    assert!(counts.values().all(|&count| count >= 20), "too rare to be tested: {counts:#?}");
}

fn live_through(history: &History, coverage: &Coverage) {
    let site = Site::with_page_size(history.page_size);
    let mut store = site.open();
    let subscribe = |store: &Store| history.is_subscribed.then(|| store.subscribe().unwrap());
    let mut world = World::create(&store);
    let mut subscription = subscribe(&store);
    let mut bookmarks = Vec::new();
    for (changes, ending, questions) in &history.transactions {
        let before = world.clone();
        let pages_before = index_pages(&store, &world);
        let mut tx = store.write().unwrap();
        changes.iter().for_each(|change| world.apply(&mut tx, change, coverage));
        match ending {
            Ending::Abort => (_, world) = (tx.abort(), before.clone()),
            Ending::Defer => tx.commit_deferred().unwrap(),
            Ending::CollectPages => tx.commit_and_compact().unwrap(),
            Ending::Commit | Ending::Reopen | Ending::Compact => tx.commit().unwrap(),
        }
        subscription.iter().for_each(|subscription| assert_told(subscription, &before, &world));
        for (index, after) in index_pages(&store, &world) {
            let before = pages_before.get(&index).filter(|&&count| count > 0 && after > 0);
            coverage.note("an index gains a page", before.is_some_and(|&count| count < after));
            coverage.note("an index loses a page", before.is_some_and(|&count| count > after));
        }
        if let Ending::Reopen | Ending::Compact = ending {
            store.close().unwrap();
            if let Ending::Compact = ending {
                CopyOptions::new().files(site.options.clone()).compact(&site.path).unwrap();
            }
            store = site.open();
            subscription = subscribe(&store);
        }
        assert_sound(&store);

        let snapshot = store.read().unwrap();
        for bookmark in bookmarks.drain(..) {
            asking::resume(&snapshot, &world, bookmark, coverage);
        }
        let ask = |question| asking::ask(&snapshot, &world, question, coverage);
        bookmarks.extend(questions.iter().filter_map(ask));
        asking::ask_without_indexes(&mut store.write().unwrap(), &world, questions, coverage);
    }
}

fn index_pages(store: &Store, world: &World) -> BTreeMap<String, usize> {
    let indexes = world.soups.iter().zip(&world.models).flat_map(|(&soup, model)| {
        let count = move |place| index_page_count(store, soup, place);
        model.indexes.keys().enumerate().map(move |(place, name)| (name.clone(), count(place)))
    });
    indexes.collect()
}

/// An entry that was written to and ended up the same may or may not be told of.
fn assert_told(subscription: &Subscription, before: &World, after: &World) {
    let told = match subscription.try_next() {
        Some(Notice::Commit { soups, .. }) => soups,
        other => other.map_or(Vec::new(), |notice| panic!("{notice:?}")),
    };
    assert_eq!(subscription.try_next(), None);
    let ids = |model: &model::Model| model.entries.keys().copied().collect::<BTreeSet<_>>();
    for (place, soup) in after.soups.iter().enumerate() {
        let old = &before.models[place];
        let new = &after.models[place];
        let told = told.iter().find(|changes| changes.soup == Soup::untyped(*soup));
        let [added, changed, removed] = told.map_or(Default::default(), |told| {
            [&told.added, &told.changed, &told.removed].map(|ids| BTreeSet::from_iter(ids.clone()))
        });
        assert_eq!((added, removed), (&ids(new) - &ids(old), &ids(old) - &ids(new)));
        let kept = &ids(old) & &ids(new);
        assert!(changed.is_subset(&kept));
        for id in &kept - &changed {
            assert_eq!(format!("{:?}", old.entries[&id]), format!("{:?}", new.entries[&id]));
        }
    }
}
