//! Loose objects live exactly as long as something reaches them.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use serde::{Deserialize, Serialize};
use smolsoup::inspect::Holder;
use smolsoup::{Error, Ref, Store, Transaction, Weak, value};

use crate::fixtures::{Site, assert_sound, damage, kept_bytes, temporary};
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
        let from = pick(a);
        let to = pick(b);
        let root = format!("root {}", a % 3);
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
        let store = temporary(256);
        let mut graph = Graph::default();
        for (changes, end) in transactions {
            let mut tx = store.write()?;
            if end == 0 {
                let mut savepoint = tx.savepoint();
                let mut doomed = graph.clone();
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

/// Stores a link to any loose object that there has been. It must be refused just if something that it reaches has gone.
fn revive(graph: &mut Graph, tx: &mut Transaction, choice: usize) -> Option<()> {
    let node = *graph
        .nodes
        .keys()
        .nth(choice.checked_rem(graph.nodes.len())?)
        .filter(|node| node.is_loose())?;
    let loose = graph
        .nodes
        .iter()
        .filter(|(node, _)| node.is_loose())
        .map(|(node, value)| (*node, value.clone()));
    let alone = Graph { nodes: loose.collect(), roots: [(String::new(), node)].into() };
    let is_whole = alone.reachable().into_iter().all(|node| tx.get(node).unwrap().is_some());
    match tx.set_root("revived", &node) {
        Ok(()) if is_whole => _ = graph.roots.insert("revived".into(), node),
        Err(Error::NoSuchObject(_)) if !is_whole => {}
        other => panic!("{other:?} for {node}, where wholeness is {is_whole}"),
    }
    Some(())
}

fn assert_has(view: &smolsoup::View, graph: &Graph) {
    for node in graph.reachable() {
        assert_eq!(view.load(node).unwrap().as_ref(), Some(&graph.nodes[&node]), "{node}");
    }
}

impl Graph {
    /// Makes a change among the reachable nodes, and goes on knowing the others.
    fn apply_to_reachable(&mut self, tx: &mut Transaction, change: (u8, usize, usize)) {
        let reachable = self.reachable();
        let garbage: Vec<_> =
            self.nodes.extract_if(.., |node, _| !reachable.contains(node)).collect();
        self.apply(tx, change);
        self.nodes.extend(garbage);
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn collections_in_tiny_slices_lose_nothing_and_get_to_their_end(
        slice_bytes in 1..300_u64,
        transactions in vec((vec((0..15_u8, any::<usize>(), any::<usize>()), 0..8), 0..24_u8), 20..90),
    ) {
        let site = Site::with_page_size(256);
        let open = || Some(site.open()).inspect(|store| store.use_tiny_slices(slice_bytes)).unwrap();
        let mut writers = [open(), open()];
        let mut graph = Graph::default();
        let mut snapshots = Vec::new();
        for (number, (changes, end)) in transactions.into_iter().enumerate() {
            if end == 0 {
                writers[number % 2] = open();
            }
            let store = &writers[number % 2];
            let before = graph.clone();
            let mut tx = store.write()?;
            if end == 1 {
                let mut savepoint = tx.savepoint();
                let mut doomed = graph.clone();
                changes.iter().for_each(|&(_, a, _)| _ = revive(&mut doomed, &mut savepoint, a));
                savepoint.collect()?;
            }
            for change in changes {
                match change.0 {
                    12 | 13 => _ = revive(&mut graph, &mut tx, change.1),
                    14 => prop_assert_eq!(tx.remove_root("revived")?, graph.roots.remove("revived").is_some()),
                    _ => graph.apply_to_reachable(&mut tx, change),
                }
            }
            match end {
                2 => (_, graph) = (tx.abort(), before),
                3 | 4 => {
                    // Other commits come between, and sweep some of what the undo needs.
                    let diff = tx.commit_with_diff()?;
                    (0..number % 12).try_for_each(|_| store.write()?.commit())?;
                    let mut tx = store.write()?;
                    tx.revert(&diff).and_then(|()| tx.commit())?;
                    graph = before;
                }
                _ => tx.commit()?,
            }
            if end == 5 {
                store.create_snapshot(&number.to_string())?;
                snapshots.push((number.to_string(), graph.clone()));
            }
            assert_has(&store.read().unwrap(), &graph);
            if end % 4 == 0 {
                assert_sound(store);
            }
        }
        let store = &writers[0];
        let live = graph.reachable().iter().filter(|node| node.is_loose()).count() as u64;
        prop_assert_eq!(store.stats()?.unreachable_objects, store.read()?.loose_count() - live);
        let copy = site.path.with_extension("copy");
        store.backup(&copy)?;
        let copy = Store::open(copy)?;
        prop_assert_eq!(copy.read()?.loose_count(), live);
        for _ in 0..8 * (graph.nodes.len() as u64 + store.read()?.loose_count()) + 20 {
            if store.read()?.loose_count() > live {
                store.write()?.commit()?;
            }
        }
        prop_assert_eq!(store.read()?.loose_count(), live);
        for store in [store, &copy] {
            assert_has(&store.read().unwrap(), &graph);
            snapshots.iter().for_each(|(name, graph)| assert_has(&store.read_snapshot(name).unwrap(), graph));
            assert_sound(store);
        }
    }
}

/// A store in which a sweep has removed the far end of a chain, and has not got to its head.
fn half_swept(site: &Site) -> (Store, Ref) {
    let store = site.open();
    store.use_tiny_slices(64);
    let mut tx = store.write().unwrap();
    let end = tx.add_loose(&value!("end")).unwrap();
    let head = (0..20).fold(end, |next, _| tx.add_loose(&value!([next])).unwrap());
    tx.commit().unwrap();
    let snapshot = store.read().unwrap();
    assert!(snapshot.get(end).unwrap().is_none() && snapshot.get(head).unwrap().is_some());
    (store, head)
}

#[test]
fn garbage_that_is_half_swept_cannot_be_revived_and_is_no_damage() {
    let site = Site::new();
    let (store, head) = half_swept(&site);
    assert!(
        matches!(store.write().unwrap().set_root("back", &head), Err(Error::NoSuchObject(named)) if named == head)
    );
    assert_sound(&store);
    store.close().unwrap();
    let report = smolsoup::salvage(&site.path, site.path.with_extension("saved")).unwrap();
    assert!(report.losses.is_empty(), "{:?}", report.losses);
}

#[test]
fn damaged_marks_lose_nothing_and_stop_no_commit() {
    for is_linking in [false, true] {
        let site = Site::new();
        let store = site.open();
        store.use_tiny_slices(1000);
        let mut tx = store.write().unwrap();
        let (ring, _) = (add_ring(&mut tx, 500), add_ring(&mut tx, 10));
        tx.set_root("ring", &ring).and_then(|()| tx.commit()).unwrap();
        let pages = store.read().unwrap().pages();
        store.close().unwrap();
        // The catalog's own page is the last of those that it owns.
        let marks: Vec<_> = pages
            .iter()
            .filter(|page| page.owner == smolsoup::inspect::PageOwner::Catalog)
            .rev()
            .skip(1)
            .collect();
        assert_eq!(marks.len(), 2);
        marks.into_iter().for_each(|page| damage(&site, page));

        let store = site.open();
        store.use_tiny_slices(1000);
        let mut tx = store.write().unwrap();
        tx.set_root("other", &is_linking.then_some(ring)).and_then(|()| tx.commit()).unwrap();
        assert_eq!(store.read().unwrap().loose_count(), 500);
        assert_sound(&store);
    }
}

#[test]
fn deleted_photos_show_as_garbage_and_go_within_a_hundred_short_runs() {
    let site = Site::with_page_size(1 << 20);
    let mut tx = site.open().write().unwrap();
    let photos: Vec<_> = [60 << 10; 400]
        .into_iter()
        .chain([3 << 20])
        .zip(0_u64..)
        .map(|(len, n)| tx.add_blob(&[&n.to_le_bytes()[..], &vec![0; len]].concat()[..]).unwrap())
        .collect();
    tx.set_root("photos", &photos).and_then(|()| tx.commit()).unwrap();
    let mut tx = site.open().write().unwrap();
    tx.set_root("photos", &photos[..100]).and_then(|()| tx.commit()).unwrap();

    let stats = site.open().stats().unwrap();
    let deleted = 300 * (60 << 10) + (3 << 20);
    assert_eq!((stats.loose_objects, stats.unreachable_objects), (401, 301));
    assert!((deleted..deleted + deleted / 100).contains(&stats.unreachable_bytes));
    assert!(stats.total.live_bytes < 101 * (60 << 10) && stats.total.dead_bytes >= deleted);
    for n in 0..100 {
        let mut tx = site.open().write().unwrap();
        tx.set_root("other work", &n).and_then(|()| tx.commit()).unwrap();
    }
    let stats = site.open().stats().unwrap();
    assert_eq!((stats.loose_objects, stats.unreachable_bytes, stats.blobs.pages), (100, 0, 0));
}

#[test]
fn a_long_blob_that_is_replaced_goes_at_once_and_an_undo_brings_it_back() {
    let store = temporary(4096);
    let bytes = vec![7; 20_000];
    let mut tx = store.write().unwrap();
    let blob = tx.add_blob(&bytes[..]).unwrap();
    tx.set_root("blob", &blob).and_then(|()| tx.commit()).unwrap();
    let mut tx = store.write().unwrap();
    let object = tx.root("blob").unwrap().as_reference().unwrap();
    tx.replace(object, &value!("no blob")).unwrap();
    let diff = tx.commit_with_diff().unwrap();
    assert_eq!(store.stats().unwrap().blobs.pages, 0);

    let mut tx = store.write().unwrap();
    tx.revert(&diff).and_then(|()| tx.commit()).unwrap();
    assert_eq!(
        std::io::read_to_string(store.read().unwrap().open_blob(blob).unwrap()).unwrap().as_bytes(),
        bytes
    );
    assert_sound(&store);
}

#[test]
fn referrers_reads_no_more_of_a_soup_than_its_indexes_say() {
    #[derive(Serialize, Deserialize, smolsoup::Object)]
    struct Indexed {
        #[soup(index)]
        first: Option<Ref>,
        #[soup(index)]
        others: Vec<Weak>,
        text: String,
    }
    #[derive(Serialize, Deserialize, smolsoup::Object)]
    struct Partly {
        #[soup(index)]
        first: Option<Ref>,
        by_name: BTreeMap<String, Ref>,
    }
    let site = Site::with_page_size(1024);
    let store = site.open();
    let indexed = store.declare::<Indexed>("indexed").unwrap();
    let partly = store.declare::<Partly>("partly").unwrap();
    let mut tx = store.write().unwrap();
    let target = tx.add_loose(&value!(1)).unwrap();
    for n in 1..=500 {
        let first = (n == 400).then_some(target);
        let others = vec![target.downgrade(); if n == 450 { 2 } else { 0 }];
        tx.add(indexed, &Indexed { first, others, text: format!("entry number {n}") }).unwrap();
    }
    tx.add(partly, &Partly { first: None, by_name: [("x".into(), target)].into() }).unwrap();
    let expected = [
        "indexed/400 at first",
        "indexed/450 at others[0] (weak)",
        "indexed/450 at others[1] (weak)",
        "partly/1 at by_name.x",
    ];
    let listed = |view: &smolsoup::View| {
        Vec::from_iter(view.referrers(target).unwrap().iter().map(ToString::to_string))
    };
    assert_eq!(listed(&tx), expected);
    tx.commit().unwrap();
    let pages = store.read().unwrap().pages();
    store.close().unwrap();

    damage(
        &site,
        pages
            .iter()
            .find(|page| matches!(page.owner, smolsoup::inspect::PageOwner::Soup(_)))
            .unwrap(),
    );
    let snapshot = site.open().read().unwrap();
    assert!(snapshot.get(indexed.reference(1)).is_err());
    assert_eq!(listed(&snapshot), expected);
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
    let soup = tx.soup("holders").unwrap();
    let object = tx.add_loose(&value!("kept")).unwrap();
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
        let soup = tx.soup("holders").unwrap();
        let ring = add_ring(&mut tx, 3);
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
    let soup = tx.soup("s").unwrap();
    let object = tx.add_loose(&value!(1)).unwrap();
    tx.add(soup, &value!({"a.b": [0, object], "weak": object.downgrade()})).unwrap();
    tx.set_root("r", &BTreeMap::from([(1, [object])])).unwrap();
    let listed: Vec<_> = tx.referrers(object).unwrap().iter().map(ToString::to_string).collect();
    assert_eq!(listed, [r#"s/1 at ["a.b"][1]"#, "s/1 at weak (weak)", r#"root "r""#]);
}
