//! What removing an entry does to those that refer to it.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use smolsoup::{Error, Object, Query, Ref, Soup, Store, Transaction, Weak};

use super::refusal;
use crate::fixtures::assert_sound;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Object)]
struct Node {
    #[soup(on_remove = refuse)]
    owner: Option<Ref<Node>>,
    #[soup(on_remove = remove_holder)]
    parent: Option<Ref<Node>>,
    #[soup(on_remove = clear)]
    next: Option<Weak<Node>>,
    edges: Vec<Edge>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
struct Edge {
    #[soup(on_remove = clear)]
    to: Ref<Node>,
    weight: u8,
}

fn start() -> (Store, Transaction, [Soup<Node>; 2]) {
    let store = Store::temporary().unwrap();
    let soups = ["nodes", "others"].map(|name| store.declare(name).unwrap());
    let tx = store.write().unwrap();
    (store, tx, soups)
}

#[test]
fn a_refusal_anywhere_in_a_cascade_leaves_everything() {
    let (_, mut tx, [nodes, others]) = start();
    let root = tx.add(nodes, &Node::default()).unwrap();
    let child = tx.add(nodes, &Node { parent: Some(root), ..Node::default() }).unwrap();
    let owned = tx.add(others, &Node { owner: Some(child), ..Node::default() }).unwrap();
    for result in [tx.remove(root).map(drop), tx.clear_soup(nodes), tx.drop_soup(nodes)] {
        assert_eq!(
            refusal(result),
            "nodes/2 is still referred to by others/1, at owner; change that first"
        );
    }
    assert!(matches!(tx.move_entry(root, others), Err(Error::StillReferredTo { .. })));
    assert_eq!([tx.count(nodes).unwrap(), tx.count(others).unwrap()], [2, 1]);
    assert_eq!(tx.remove_all([root, owned]).unwrap(), 3);
}

#[test]
fn a_long_chain_and_a_ring_go_together_and_the_links_to_them_are_cleared() {
    let (store, mut tx, [nodes, others]) = start();
    let kept = tx.add(nodes, &Node::default()).unwrap();
    let first = tx.add(nodes, &Node::default()).unwrap();
    let mut last = first;
    let mut edges = vec![Edge { to: kept, weight: 1 }];
    for _ in 0..5_000 {
        last = tx
            .add(nodes, &Node { parent: Some(last), owner: Some(first), ..Node::default() })
            .unwrap();
        edges.push(Edge { to: last, weight: 0 });
    }
    tx.set(first, Node::fields().parent(), last).unwrap();
    let watcher = tx
        .add(
            others,
            &Node { next: Some(last.downgrade()), edges: edges.clone(), ..Node::default() },
        )
        .unwrap();
    assert_eq!(tx.remove_where(&Query::on(nodes).eq(Node::fields().parent(), last)).unwrap(), 1);
    assert_eq!(tx.query(nodes).references().unwrap(), [kept]);
    assert_eq!(
        tx.load(watcher).unwrap().unwrap(),
        Node { edges: edges[..1].to_vec(), ..Node::default() }
    );
    tx.drop_soup(nodes).unwrap();
    assert_eq!(tx.load(watcher).unwrap().unwrap(), Node::default());
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn a_rule_that_cannot_be_obeyed_is_refused_when_it_is_declared() {
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Bare {
        #[soup(on_remove = clear)]
        to: Ref<Node>,
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Plain {
        #[soup(on_remove = refuse)]
        to: String,
    }
    let store = Store::temporary().unwrap();
    assert!(refusal(store.declare::<Bare>("a")).contains("the link at `to` cannot be cleared"));
    assert!(
        refusal(store.declare::<Plain>("a"))
            .contains("`to` has an `on_remove` rule, and holds no reference")
    );
}

#[test]
fn clearing_empties_an_option_in_its_place_and_takes_it_out_of_a_set() {
    #[derive(Debug, PartialEq, Serialize, Deserialize, Object)]
    struct Slots {
        #[soup(on_remove = clear)]
        row: Vec<Option<Ref<Node>>>,
        #[soup(on_remove = clear)]
        pair: [Option<Ref<Node>>; 2],
        #[soup(on_remove = clear)]
        list: Option<Vec<Ref<Node>>>,
        #[soup(on_remove = clear)]
        set: BTreeSet<Option<Ref<Node>>>,
    }
    let (_, mut tx, [nodes, _]) = start();
    let [a, c] = [(); 2].map(|()| tx.add(nodes, &Node::default()).unwrap());
    let before = Slots {
        row: vec![Some(a), None, Some(c)],
        pair: [Some(a), Some(c)],
        list: Some(vec![a, c, a]),
        set: [Some(a), None, Some(c)].into(),
    };
    let soup = tx.declare("slots").unwrap();
    let slots = tx.add(soup, &before).unwrap();
    tx.remove(a).unwrap();
    let after = Slots {
        row: vec![None, None, Some(c)],
        pair: [None, Some(c)],
        list: Some(vec![c]),
        set: [None, Some(c)].into(),
    };
    assert_eq!(tx.load(slots).unwrap().unwrap(), after);
}
