//! Changesets beside unique indexes, foreign keys, the collector and migrations.

use serde::{Deserialize, Serialize};
use smolsoup::ConflictKind::{self, *};
use smolsoup::{Conflict, Error, Object, Ref, Result, Soup, Steps, Store, Transaction, value};

use crate::copies::{Copies, apply, change, contents, copy, write};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Object)]
struct Folder {
    #[soup(unique)]
    name: String,
    #[soup(on_remove = remove_holder)]
    parent: Option<Ref<Folder>>,
    #[soup(on_remove = clear)]
    related: Vec<Ref<Folder>>,
    size: u32,
}

fn add(tx: &mut Transaction, name: &str, parent: Option<&str>) -> Result<()> {
    let folder = Folder {
        name: name.into(),
        parent: parent.map(|name| find(tx, name)),
        ..Folder::default()
    };
    tx.add(tx.find_soup("folders").unwrap(), &folder).map(drop)
}

fn find(tx: &Transaction, name: &str) -> Ref<Folder> {
    tx.query(tx.find_soup("folders").unwrap()).eq("name", name).references().unwrap()[0]
}

fn set(tx: &mut Transaction, name: &str, field: &str, value: impl Serialize) -> Result<()> {
    tx.set(find(tx, name), field, &value)
}

fn folders() -> Copies {
    Copies::of(|tx| {
        tx.declare::<Folder>("folders")?;
        [("a", None), ("b", None), ("c", Some("b"))]
            .into_iter()
            .try_for_each(|(name, parent)| add(tx, name, parent))
    })
}

/// Each folder as its name, its parent's and its size.
fn tree(store: &Store) -> String {
    let view = store.read().unwrap();
    let line = |folder: Folder| {
        let parent = folder.parent.map_or(String::new(), |parent| {
            format!("<{}", view.load(parent).unwrap().unwrap().name)
        });
        format!("{}{parent}:{}", folder.name, folder.size)
    };
    Vec::from_iter(
        view.entries(view.soup::<Folder>("folders").unwrap())
            .map(|own| line(own.unwrap().load().unwrap())),
    )
    .join(" ")
}

fn kinds(conflicts: Vec<Conflict>) -> Vec<ConflictKind> {
    conflicts.iter().map(|own| own.kind).collect()
}

#[test]
fn a_changeset_made_before_its_commit_has_the_cascade_and_its_inverse_brings_all_back() {
    let copies = folders();
    let changeset = change(&copies.there, |tx| tx.remove(find(tx, "b")).map(drop));
    assert_eq!((apply(&copies.here, &changeset), tree(&copies.here)), (vec![], "a:0".into()));
    assert_eq!(
        (apply(&copies.here, &changeset.inverted().unwrap()), tree(&copies.here)),
        (vec![], "a:0 b:0 c<b:0".into())
    );
}

#[test]
fn entries_can_swap_their_unique_keys_and_take_that_of_one_that_goes() {
    let copies = folders();
    let conflicts = copies.merge(
        |tx| set(tx, "a", "size", 1),
        |tx| {
            set(tx, "c", "parent", ())?;
            tx.remove(find(tx, "b"))?;
            set(tx, "c", "name", "b")?;
            [("a", "x"), ("b", "a"), ("x", "b")]
                .into_iter()
                .try_for_each(|(old, new)| set(tx, old, "name", new))
        },
    );
    assert_eq!((conflicts, tree(&copies.here)), (vec![], "b:1 a:0".into()));
}

#[test]
fn a_key_that_is_taken_holds_back_only_its_field_or_else_the_new_entry_with_what_needs_it() {
    let copies = folders();
    let conflicts = copies.merge(
        |tx| add(tx, "x", None).and_then(|()| add(tx, "y", None)),
        |tx| {
            set(tx, "a", "size", 7)?;
            set(tx, "a", "name", "x")?;
            add(tx, "y", Some("b"))?;
            add(tx, "z", Some("y"))
        },
    );
    assert_eq!(
        (conflicts[0].path.to_string(), conflicts[0].rival.map(Ref::id)),
        ("name".into(), Some(4))
    );
    assert_eq!(
        (kinds(conflicts), tree(&copies.here)),
        (vec![Duplicate, Duplicate, DeadLink], "a:7 b:0 c<b:0 x:0 y:0".into())
    );
}

#[test]
fn an_entry_that_goes_back_to_its_old_key_takes_it_from_the_one_that_has_come_to_have_it() {
    let copies = folders();
    let conflicts = copies.merge(
        |tx| add(tx, "x", None),
        |tx| set(tx, "a", "name", "x").and_then(|()| set(tx, "b", "name", "a")),
    );
    assert_eq!(
        (kinds(conflicts), tree(&copies.here)),
        (vec![Duplicate; 3], "a:0 b:0 c<b:0 x:0".into())
    );
}

#[test]
fn an_edit_keeps_an_entry_and_all_above_it_from_an_incoming_removal() {
    let copies = folders();
    let conflicts =
        copies.merge(|tx| set(tx, "c", "size", 1), |tx| tx.remove(find(tx, "b")).map(drop));
    assert_eq!(
        (kinds(conflicts), tree(&copies.here)),
        (vec![Edited, StillReferredTo], "a:0 b:0 c<b:1".into())
    );
}

#[test]
fn an_incoming_link_to_a_removed_entry_is_cleared_if_its_rule_says_so() {
    let copies = folders();
    let conflicts = copies.merge(
        |tx| tx.remove(find(tx, "c")).map(drop),
        |tx| set(tx, "a", "related", [find(tx, "b"), find(tx, "c")]),
    );
    let tx = copies.here.write().unwrap();
    assert_eq!(
        (kinds(conflicts), tx.load(find(&tx, "a")).unwrap().unwrap().related),
        (vec![DeadLink], vec![find(&tx, "b")])
    );
}

#[test]
fn a_cycle_is_broken_unless_one_side_has_made_it_on_purpose() {
    let copies = folders();
    let conflicts = copies.merge(
        |tx| set(tx, "a", "parent", find(tx, "c")),
        |tx| set(tx, "b", "parent", find(tx, "a")),
    );
    assert_eq!((kinds(conflicts), tree(&copies.here)), (vec![Cycle], "a<c:0 b:0 c<b:0".into()));
    let copies = folders();
    let conflicts = copies.merge(|_| Ok(()), |tx| set(tx, "b", "parent", find(tx, "c")));
    assert_eq!((conflicts, tree(&copies.here)), (vec![], "a:0 b<c:0 c<b:0".into()));
}

fn with_loose_object() -> Copies {
    Copies::of(|tx| {
        tx.add_loose(&value!({"n": 1})).and_then(|object| tx.set_root("first", &object))
    })
}

fn loose(tx: &Transaction) -> Ref {
    tx.root("first").unwrap().as_reference().unwrap()
}

#[test]
fn an_edit_of_a_loose_object_is_not_lost_to_the_other_sides_collector() {
    let edit = |tx: &mut Transaction| tx.set(loose(tx), "n", &2);
    let unlink = |tx: &mut Transaction| tx.remove_root("first").map(drop);
    let copies = with_loose_object();
    assert_eq!(kinds(copies.merge(edit, unlink)), [Unreachable]);
    assert!(contents(&copies.here).contains(&r#"first: ("n" Int(2))"#.into()));

    let conflicts =
        with_loose_object().merge(|tx| unlink(tx).and_then(|()| tx.collect().map(drop)), edit);
    assert_eq!((conflicts[0].lost.clone(), kinds(conflicts)), (Some(2.into()), vec![Removed]));
}

#[test]
fn a_link_to_a_loose_object_that_has_been_collected_is_kept_as_a_conflict() {
    let copies = with_loose_object();
    let conflicts = copies.merge(
        |tx| tx.remove_root("first").and_then(|_| tx.collect().map(drop)),
        |tx| {
            let holder = tx.add_loose(&value!([loose(tx), "new"]))?;
            tx.set_root("second", &holder).and_then(|()| tx.set_root("third", &3))
        },
    );
    assert_eq!(kinds(conflicts), [DeadLink, DeadLink]);
    assert_eq!(Vec::from_iter(copies.here.read().unwrap().roots().unwrap().keys()), ["third"]);
}

#[test]
fn a_changeset_is_refused_across_a_step_and_carries_one_only_to_an_unchanged_copy() {
    let copies = folders();
    let unchanged = copy(&copies.here, &copies.folder, "unchanged");
    let older = change(&copies.here, |tx| set(tx, "a", "size", 1));
    let doubled = Steps::new().step(1, |folder, _| Ok(_ = folder.insert("size", 10)));
    let migration =
        change(&copies.there, |tx| tx.declare_with::<Folder>("folders", &doubled).map(drop));
    for (store, changeset) in [(&copies.there, &older), (&copies.here, &migration)] {
        assert!(matches!(
            store.write().unwrap().apply(changeset.as_bytes()),
            Err(Error::CannotApply { .. })
        ));
    }
    assert_eq!(
        (apply(&unchanged, &migration), tree(&unchanged)),
        (vec![], "a:10 b:10 c<b:10".into())
    );
    assert!(matches!(unchanged.declare::<Folder>("folders"), Err(Error::Outdated { .. })));
    assert!(matches!(older.joined(&migration), Err(Error::CannotApply { .. })));
}

#[test]
fn a_changeset_of_another_store_and_a_join_that_does_not_follow_are_refused() {
    let copies = folders();
    let [first, _, third] =
        [1, 2, 3].map(|size| change(&copies.here, |tx| set(tx, "a", "size", size)));
    assert!(matches!(
        folders().here.write().unwrap().apply(first.as_bytes()),
        Err(Error::OtherStore { .. })
    ));
    assert!(matches!(first.joined(&third), Err(Error::CannotApply { .. })));
    assert!(first.joined(&first.inverted().unwrap()).unwrap().is_empty() && !first.is_empty());
}

#[test]
fn new_entries_keep_their_order_and_a_local_soup_stays_behind() {
    let copies = Copies::of(|tx| tx.soup("a").map(|_: Soup| ()));
    let add_chain = |tx: &mut Transaction| {
        let soup: Soup = tx.soup("a")?;
        (1..=600_u64).try_for_each(|n| {
            tx.add(soup, &value!({"n": n, "mirror": soup.reference(601 - n)})).map(drop)
        })
    };
    write(&copies.there, |tx| tx.soup("own").and_then(|soup: Soup| tx.keep_local(soup)));
    let conflicts = copies.merge(add_chain, |tx| {
        add_chain(tx)
            .and_then(|()| tx.soup("own"))
            .and_then(|own| tx.add(own, &value!(1)))
            .map(drop)
    });
    let view = copies.here.read().unwrap();
    let entries = view.entries(view.soup::<()>("a").unwrap()).skip(600).map(Result::unwrap);
    let found = entries.map(|entry| {
        (entry.get("n").as_u64().unwrap(), entry.get("mirror").as_reference().unwrap().id())
    });
    assert!(
        conflicts.is_empty()
            && view.soups().len() == 1
            && found.eq((1..=600).map(|n| (n, 1201 - n)))
    );
}
