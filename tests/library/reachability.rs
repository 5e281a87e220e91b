//! Loose objects live exactly as long as something reaches them.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use smolsoup::{Error, Holder, Ref, Store, Transaction, Weak, value};

use crate::fixtures::{Site, assert_sound, kept_bytes, temporary};
use crate::strategies::seeded;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Node {
    strong: Vec<Ref<Node>>,
    weak: Vec<Weak<Node>>,
}

#[derive(Clone, Default)]
struct Graph {
    nodes: BTreeMap<Ref<Node>, Node>,
    roots: BTreeMap<String, Ref<Node>>,
}

impl Graph {
    fn reachable(&self) -> BTreeSet<Ref<Node>> {
        let entries = self.nodes.keys().filter(|node| !node.is_loose());
        let (mut pending, mut reached): (Vec<_>, _) =
            (entries.chain(self.roots.values()).copied().collect(), BTreeSet::new());
        while let Some(node) = pending.pop() {
            if self.nodes.contains_key(&node) && reached.insert(node) {
                pending.extend(&self.nodes[&node].strong);
            }
        }
        reached
    }

    fn apply(&mut self, tx: &mut Transaction, (op, a, b): (u8, usize, usize)) -> Option<()> {
        let pick =
            |choice: usize| self.nodes.keys().nth(choice.checked_rem(self.nodes.len())?).copied();
        let (from, to, root) = (pick(a), pick(b), format!("root {}", a % 3));
        match op {
            0..=4 => {
                let node = Node { strong: to.into_iter().collect(), weak: Vec::new() };
                let soup = tx.soup("entries").unwrap();
                let new = if op == 0 { tx.add(soup, &node) } else { tx.add_loose(&node) }.unwrap();
                self.nodes.insert(new, node);
                tx.push(from?, "strong", new).unwrap();
                self.nodes.get_mut(&from?)?.strong.push(new);
            }
            5..=8 => {
                let change = |node: &mut Node| match op {
                    5 => node.strong.extend(to),
                    6 => node.weak.extend(to.map(Ref::downgrade)),
                    7 => node.strong.truncate(b % 2),
                    _ => node.strong.reverse(),
                };
                tx.update(from?, change).unwrap();
                change(self.nodes.get_mut(&from?)?);
            }
            9 => (_, _) = (tx.set_root(&root, &to?).unwrap(), self.roots.insert(root, to?)),
            10 => assert_eq!(tx.remove_root(&root).unwrap(), self.roots.remove(&root).is_some()),
            _ => assert!(
                tx.remove(from.filter(|node| !node.is_loose())?).unwrap()
                    && self.nodes.remove(&from?).is_some()
            ),
        }
        Some(())
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn after_a_collection_exactly_the_reachable_objects_exist(
        transactions in vec((vec((0..12_u8, any::<usize>(), any::<usize>()), 0..40), 0..4_u8), 1..15),
    ) {
        let (store, mut graph) = (temporary(256), Graph::default());
        for (changes, end) in transactions {
            let mut tx = store.write()?;
            if end == 0 {
                let (mut savepoint, mut doomed) = (tx.savepoint(), graph.clone());
                changes.iter().rev().for_each(|&change| _ = doomed.apply(&mut savepoint, change));
                savepoint.collect()?;
            }
            changes.into_iter().for_each(|change| _ = graph.apply(&mut tx, change));
            let reachable = graph.reachable();
            for node in graph.nodes.keys() {
                prop_assert_eq!(tx.why_alive(*node)?.is_some(), reachable.contains(node));
            }
            graph.nodes.retain(|node, _| reachable.contains(node));
            if end == 1 {
                tx.collect()?;
                prop_assert_eq!(tx.loose_count(), reachable.iter().filter(|node| node.is_loose()).count() as u64);
            }
            tx.commit()?;
            for (&reference, node) in &graph.nodes {
                prop_assert_eq!(&store.read()?.load(reference)?, &Some(node.clone()));
            }
        }
        assert_sound(&store);
    }
}

fn add_ring(tx: &mut Transaction, len: u64) -> Ref {
    let first = tx.add_loose(&value!({})).unwrap();
    let last =
        (1..len).fold(first, |next, n| tx.add_loose(&value!({"n": n, "next": next})).unwrap());
    tx.set(first, "next", &last).unwrap();
    first
}

#[test]
fn moving_the_only_reference_in_one_transaction_keeps_the_object() {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let (soup, object) = (tx.soup("holders").unwrap(), tx.add_loose(&value!("kept")).unwrap());
    let holder = tx.add(soup, &value!([object])).unwrap();
    tx.commit().unwrap();

    let mut tx = store.write().unwrap();
    tx.remove(holder).unwrap();
    tx.set_root("new home", &object).unwrap();
    tx.commit().unwrap();
    let chain = store.read().unwrap().why_alive(object).unwrap().unwrap();
    assert_eq!(chain[0].holder, Holder::Root("new home".into()));
}

#[test]
fn a_strong_reference_to_a_collected_object_cannot_be_stored() {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let gone = tx.add_loose(&value!(1)).unwrap();
    tx.commit().unwrap();

    let mut tx = store.write().unwrap();
    assert!(matches!(tx.set_root("late", &gone), Err(Error::NoSuchObject(_))));
    assert!(tx.root("late").unwrap().is_missing());
    tx.set_root("late", &gone.downgrade()).unwrap();
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn a_ring_of_a_million_is_marked_and_once_unrooted_gives_its_space_back() {
    let site = Site::new();
    let store = site.open();
    let mut tx = store.write().unwrap();
    let ring = add_ring(&mut tx, 1_000_000);
    tx.set_root("ring", &ring).unwrap();
    tx.commit().unwrap();
    assert_eq!(store.read().unwrap().loose_count(), 1_000_000);

    let mut tx = store.write().unwrap();
    tx.remove_root("ring").unwrap();
    tx.commit().unwrap();
    for n in 0..2000 {
        let mut tx = store.write().unwrap();
        tx.set_root("other work", &n).unwrap();
        tx.commit().unwrap();
    }
    assert_eq!(store.read().unwrap().loose_count(), 0);
    assert!(kept_bytes(&store) <= 64 << 10);
}

#[test]
fn replacing_a_rooted_graph_for_ever_keeps_the_file_bounded_across_restarts() {
    let site = Site::with_page_size(64 << 10);
    let mut tx = site.open().write().unwrap();
    let lasting = add_ring(&mut tx, 30_000);
    tx.set_root("lasting", &lasting).unwrap();
    tx.commit().unwrap();
    for _ in 0..300 {
        let store = site.open();
        let mut tx = store.write().unwrap();
        let ring = add_ring(&mut tx, 1000);
        tx.set_root("replaced", &ring).unwrap();
        tx.commit().unwrap();
        assert!(
            store.read().unwrap().loose_count() < 70_000 && store.file_bytes().unwrap() < 3 << 20
        );
    }
}

#[test]
fn clearing_or_dropping_a_soup_releases_what_it_held() {
    for drops in [false, true] {
        let store = Store::temporary().unwrap();
        let mut tx = store.write().unwrap();
        let (soup, ring) = (tx.soup("holders").unwrap(), add_ring(&mut tx, 3));
        tx.add(soup, &ring).unwrap();
        tx.commit().unwrap();
        let mut tx = store.write().unwrap();
        if drops { tx.drop_soup(soup) } else { tx.clear_soup(soup) }.unwrap();
        tx.commit().unwrap();
        assert_eq!(store.read().unwrap().loose_count(), 0);
    }
}

#[test]
fn referrers_are_listed_with_their_paths() {
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let (soup, object) = (tx.soup("s").unwrap(), tx.add_loose(&value!(1)).unwrap());
    tx.add(soup, &value!({"a.b": [0, object], "weak": object.downgrade()})).unwrap();
    tx.set_root("r", &BTreeMap::from([(1, [object])])).unwrap();
    let listed: Vec<_> = tx.referrers(object).unwrap().iter().map(ToString::to_string).collect();
    assert_eq!(listed, [r#"s/1 at ["a.b"][1]"#, "s/1 at weak (weak)", r#"root "r""#]);
}
