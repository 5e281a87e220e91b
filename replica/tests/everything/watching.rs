//! The live queries and the subscription of one opening of the store.

use std::collections::{BTreeMap, BTreeSet};

use smolsoup::{LiveQuery, Notice, Ref, Store, Subscription};

use crate::coverage::{Coverage, Event};
use crate::model::{Id, Model};
use crate::queries::QUESTIONS;
use crate::schema::Soups;

pub struct Watcher {
    pub store: Store,
    /// For each question, its live query and the list that the updates have built.
    lists: Vec<(LiveQuery, Vec<Ref>)>,
    notices: Subscription,
    /// What the store held when the notices were last read.
    seen: Model,
}

impl Watcher {
    pub fn new(store: Store, model: &Model) -> Self {
        let soups = Soups::of(&store.read().unwrap());
        let mut lists = Vec::new();
        for question in &QUESTIONS {
            lists.push((store.live((question.query)(&soups)).unwrap(), Vec::new()));
        }
        Self { lists, notices: store.subscribe().unwrap(), seen: model.clone(), store }
    }

    pub fn catch_up(&mut self, model: &Model, coverage: &mut Coverage) {
        for (question, (live, list)) in QUESTIONS.iter().zip(&mut self.lists) {
            while let Some(update) = live.try_next() {
                let update = update.unwrap();
                if !list.is_empty() {
                    coverage.note(Event::LiveUpdate);
                }
                update.apply_to(list);
            }
            let ids: Vec<_> = list.iter().map(|entry| entry.id()).collect();
            assert_eq!(ids, (question.answer)(model), "the live query of {}", question.name);
        }
        self.assert_changes_were_noticed(model);
        self.seen = model.clone();
    }

    /// Notices may name more, since one commit can take back what another did.
    fn assert_changes_were_noticed(&self, model: &Model) {
        let mut noticed_tasks = BTreeSet::<Id>::new();
        let mut noticed_roots = BTreeSet::new();
        while let Some(notice) = self.notices.try_next() {
            let Notice::Commit { soups, roots, .. } = notice else { panic!("{notice:?}") };
            for changes in soups.into_iter().filter(|changes| changes.soup.name() == "tasks") {
                noticed_tasks.extend([changes.added, changes.changed, changes.removed].concat());
            }
            noticed_roots.extend(roots);
        }
        for id in differing_keys(&self.seen.tasks, &model.tasks) {
            assert!(noticed_tasks.contains(id), "no notice has told of task {id}");
        }
        for name in differing_keys(&self.seen.roots, &model.roots) {
            assert!(noticed_roots.contains(name), "no notice has told of the root {name}");
        }
    }
}

fn differing_keys<'m, K: Ord, V: PartialEq>(
    old: &'m BTreeMap<K, V>,
    new: &'m BTreeMap<K, V>,
) -> impl Iterator<Item = &'m K> {
    old.keys().chain(new.keys()).filter(|key| old.get(key) != new.get(key))
}
