//! `dump`, `why` and `stats`. Run with `UPDATE_EXPECT=1` to renew what is expected.

use expect_test::expect;
use smolsoup::{Soup, value};

use crate::linking::linked_dishes;
use crate::sandbox::{Sandbox, assert_says};

/// A root that holds a ring of two loose objects, and an entry that refers to it and to a gone one.
pub fn ring() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(|tx| {
        let first = tx.add_loose(&value!({"name": "first"}))?;
        let second = tx.add_loose(&value!({"name": "second", "next": first}))?;
        tx.set(first, "next", &second)?;
        tx.set_root("ring", &first)?;
        let notes: Soup = tx.soup("notes")?;
        let gone = tx.add(notes, &value!("gone"))?;
        tx.add(notes, &value!({"see": [(second.downgrade()), gone], "at": [1, 2.5]}))?;
        tx.remove(gone).map(drop)
    });
    sandbox
}

#[test]
fn the_tree_shows_links_and_ends_on_cycles() {
    let tree = ring().run("dump s --all").ok();
    expect![[r#"
        named roots  1 root
        └─ ring: → @1 2 keys
           ├─ name: "first"
           └─ next: → @2 2 keys
              ├─ name: "second"
              └─ next: → @1 "first" (cycle)

        notes  1 entry
        └─ notes/2 2 keys
           ├─ see: 2 elements
           │  ├─ 0: weak → @2 "second" (shown above)
           │  └─ 1: → notes/1 gone
           └─ at: [1, 2.5]
    "#]]
    .assert_eq(tree.split_once("\n\n").unwrap().1);
}

#[test]
fn depth_and_limit_bound_the_tree() {
    let sandbox = linked_dishes();
    expect![[r#"
        dishes  7 entries
        ├─ dishes/1 {name: "Vegetable stock", minutes: 60, tags: ["vegan", "basic"], base: null, goes_with:…
        ├─ dishes/2 {name: "Tomato soup", minutes: 35, tags: ["vegan", "hot"], base: → dishes/1, goes_with:…
        └─ … 5 more entries
    "#]].assert_eq(&sandbox.run("dump s dishes --depth 0 --limit 2").ok());
    expect![[r#"
        dishes/7 6 keys
        ├─ name: "Cheese toast"
        ├─ minutes: 10
        ├─ tags: ["hot", "bread"]
        ├─ base: → dishes/6 6 keys
        │  ├─ name: "Flatbread"
        │  ├─ minutes: 25
        │  ├─ tags: ["vegan", "bread"]
        │  ├─ base: null
        │  ├─ goes_with: [→ dishes/5, → dishes/3]
        │  └─ ingredients: {flour_grams: 300, water_litres: 0.2}
        ├─ goes_with: 1 element
        │  └─ 0: → dishes/2 "Tomato soup"
        └─ ingredients: {cheese_grams: 80, mustard_spoons: 0.5}
    "#]]
    .assert_eq(&sandbox.run("dump s dishes/7 --follow --depth 2").ok());
    assert_says(&sandbox.run("dump s dishes/7 --follow --all").ok(), &["(cycle)"]);
}

#[test]
fn a_long_chain_of_loose_objects_is_dumped_whole() {
    let sandbox = Sandbox::new();
    sandbox.write(|tx| {
        let end = tx.add_loose(&value!("the end"))?;
        let start = (0..2000).try_fold(end, |next, _| tx.add_loose(&value!([next])))?;
        tx.set_root("chain", &start)
    });
    assert_says(&sandbox.run("dump s --all").ok(), &["the end", "@1000 "]);
}

#[test]
fn the_graph_has_a_node_for_each_object_and_an_edge_for_each_reference() {
    expect![[r#"
        digraph store {
          graph [rankdir=LR, overlap=false];
          node [shape=box, style=rounded, fontname=Helvetica, fontsize=11];
          edge [fontname=Helvetica, fontsize=9, color=gray40];
          root0 [label="ring", shape=cds, style=bold];
          root0 -> "@1" [label=""];
          "notes/2" [label="notes/2\n{see: [weak → @2, → notes/1], at: [1, 2…"];
          "notes/2" -> "@2" [label="see", style=dashed];
          "notes/2" -> "notes/1" [label="see"];
          "notes/1" [label="notes/1\ngone", style=dotted];
          "@1" [label="@1\n\"first\"", shape=ellipse];
          "@1" -> "@2" [label="next"];
          "@2" [label="@2\n\"second\"", shape=ellipse];
          "@2" -> "@1" [label="next"];
        }
    "#]]
    .assert_eq(&ring().run("dump s --dot").ok());
    let near = linked_dishes().run("dump s dishes/3 --dot --depth 1").ok();
    assert_eq!((near.matches(" -> ").count(), near.matches("\\n").count()), (2, 3));
}

#[test]
fn why_gives_the_chain_and_the_referrers() {
    let sandbox = ring();
    expect![[r#"
        @2 is kept alive by this chain:
          root "ring"
          @1 at next  "first"
        2 references to it:
          @1 at next  "first"
          notes/2 at see[0] (weak)  {see: [weak → @2, → notes/1], at: [1, 2…
    "#]]
    .assert_eq(&sandbox.run("why s @2").ok());
    let gone = sandbox.run("why s notes/1");
    assert_eq!(gone.status, Some(1));
    assert_says(&String::from_utf8_lossy(&gone.stdout), &["notes/2 at see[1]"]);
}

#[test]
fn pages_blocks_and_stats_show_where_the_bytes_go() {
    let sandbox = Sandbox::with_entries(r#"{"xs": [1, 2, 300]} {"xs": "replaced"}"#);
    sandbox.run("put s t/2 0").ok();
    assert_says(&sandbox.run("dump s --pages").ok(), &["2 pages", "█", "t/1…", "catalog"]);
    assert_says(&sandbox.run("dump s --page 0").ok(), &["packed i16", "dead \"replaced\"", "id 1"]);
    sandbox.run("dump s --page 2").fails(1, &["no page 2"]);
    assert_says(&sandbox.run("stats s").ok(), &["packed i16", "dead blocks", "would save"]);
    assert_eq!(sandbox.stats()["pages"], 2);
}
