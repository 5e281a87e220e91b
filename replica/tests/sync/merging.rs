//! What becomes of changes that two devices have made apart.

use std::io::read_to_string;

use smolsoup::ConflictKind::*;
use smolsoup::{Error, OwnedValue, Query, Ref, Resolution, Soup, Store, Winner, value};

use crate::pair::{Note, Pair, add, edit, find, load, note, notes, titles, write};

#[test]
fn changes_to_other_fields_counters_sets_arrays_and_words_all_merge() {
    let pair = Pair::new();
    edit(&pair.laptop, "Leeks", |note| note.body = "Wash the leeks. Cut them.".into());
    pair.come_together();
    for (store, word, old, new) in
        [(&pair.laptop, "a", "Wash", "Rinse"), (&pair.phone, "b", "Cut", "Slice")]
    {
        edit(store, "Leeks", |note| {
            note.body = note.body.replace(old, new);
            note.views += 1;
            note.tags.extend(["both".into(), word.into()]);
            note.items.extend([format!("{word}1"), format!("{word}2")]);
        });
    }
    assert_eq!(pair.come_together(), []);
    let merged = Note {
        body: "Rinse the leeks. Slice them.".into(),
        views: 2,
        tags: ["a", "b", "both"].map(String::from).into(),
        items: ["a1", "a2", "b1", "b2"].map(String::from).into(),
        ..note("Leeks")
    };
    assert_eq!([load(&pair.laptop, "Leeks"), load(&pair.phone, "Leeks")], [merged.clone(), merged]);
}

#[test]
fn entries_that_got_one_id_on_two_devices_keep_their_own_links() {
    let pair = Pair::new();
    for (store, name) in [(&pair.laptop, "laptop"), (&pair.phone, "phone")] {
        let parent = add(store, &note(name));
        assert_eq!(parent.id(), 3);
        add(store, &Note { parent: Some(parent), ..note(&format!("under {name}")) });
    }
    assert_eq!(pair.come_together(), []);
    for store in [&pair.laptop, &pair.phone] {
        for name in ["laptop", "phone"] {
            assert_eq!(load(store, &format!("under {name}")).parent, Some(find(store, name)));
        }
    }
}

#[test]
fn a_conflict_is_listed_on_both_devices_and_resolved_on_either() {
    let pair = Pair::new();
    edit(&pair.laptop, "Leeks", |note| note.title = "Winter leeks".into());
    edit(&pair.phone, "Leeks", |note| note.title = "Baby leeks".into());
    assert_eq!(pair.come_together(), [BothChanged]);
    let conflict = pair.laptop.read().unwrap().conflicts().unwrap().remove(0);
    assert_eq!(
        (&conflict.kept, &conflict.lost),
        (&Some("Winter leeks".into()), &Some("Baby leeks".into()))
    );
    write(&pair.laptop, |tx| tx.resolve_conflict(&conflict, Resolution::Lost));
    assert_eq!(pair.come_together(), []);
    assert_eq!(titles(&pair.phone), ["Baby leeks", "Onions"]);
}

#[test]
fn an_edit_of_a_removed_entry_is_kept_whole_and_can_bring_it_back() {
    let pair = Pair::new();
    write(&pair.laptop, |tx| tx.remove(find(&pair.laptop, "Leeks")));
    edit(&pair.phone, "Leeks", |note| note.body = "Two hours of work".into());
    assert_eq!(pair.come_together(), [Removed]);
    let conflict = pair.laptop.read().unwrap().conflicts().unwrap().remove(0);
    write(&pair.laptop, |tx| tx.resolve_conflict(&conflict, Resolution::Lost));
    pair.come_together();
    assert_eq!(load(&pair.phone, "Leeks").body, "Two hours of work");
}

#[test]
fn the_closure_can_let_the_device_win_and_the_log_is_then_kept_as_lost() {
    let pair = Pair::new();
    write(&pair.laptop, |tx| tx.remove(find(&pair.laptop, "Leeks")));
    add(&pair.laptop, &Note { body: "laptop".into(), ..note("Stock") });
    edit(&pair.phone, "Leeks", |note| note.views = 7);
    add(&pair.phone, &Note { body: "phone".into(), ..note("Stock") });
    pair.sync(&pair.laptop);
    let conflicts =
        pair.log.device(&pair.phone).on_conflict(|_| Winner::Incoming).sync().unwrap().conflicts;
    assert_eq!(pair.come_together(), [Edited, Duplicate]);
    assert_eq!(conflicts[1].lost.as_ref().unwrap().get("body"), Some(&"laptop".into()));
    assert_eq!(
        (load(&pair.laptop, "Leeks").views, load(&pair.laptop, "Stock").body),
        (7, "phone".into())
    );
}

#[test]
fn a_removal_does_not_cascade_over_what_the_other_device_has_put_under_its_target() {
    for is_removal_first in [true, false] {
        let pair = Pair::new();
        let [remover, mover] = if is_removal_first {
            [&pair.laptop, &pair.phone]
        } else {
            [&pair.phone, &pair.laptop]
        };
        write(remover, |tx| tx.remove(find(remover, "Leeks")));
        let parent = Some(find(mover, "Leeks"));
        edit(mover, "Onions", |note| (note.parent, note.views) = (parent, 3));
        assert_eq!(
            pair.come_together(),
            [if is_removal_first { DeadLink } else { StillReferredTo }]
        );
        let onions = load(remover, "Onions");
        assert_eq!((onions.parent.is_none(), onions.views), (is_removal_first, 3));
    }
}

#[test]
fn two_entries_that_are_moved_under_each_other_make_no_cycle() {
    let pair = Pair::new();
    for (store, [child, parent]) in
        [(&pair.laptop, ["Leeks", "Onions"]), (&pair.phone, ["Onions", "Leeks"])]
    {
        let parent = find(store, parent);
        edit(store, child, |note| note.parent = Some(parent));
    }
    assert_eq!(pair.come_together(), [Cycle]);
    assert_eq!(
        (load(&pair.phone, "Leeks").parent.is_some(), load(&pair.phone, "Onions").parent),
        (true, None)
    );
}

#[test]
fn two_loose_objects_that_are_moved_under_each_other_stay_in_their_tree() {
    let pair = Pair::new();
    write(&pair.laptop, |tx| {
        let children =
            ["x", "y"].map(|name| tx.add_loose(&value!({"name": name, "children": []})).unwrap());
        tx.set_root("tree", &children)
    });
    pair.come_together();
    for (store, moved) in [(&pair.laptop, 0), (&pair.phone, 1)] {
        write(store, |tx| {
            let children: [Ref; 2] = tx.root("tree")?.decode()?;
            tx.push(children[1 - moved], "children", children[moved])?;
            tx.set_root("tree", &[children[1 - moved]])
        });
    }
    assert_eq!(pair.come_together(), [Unreachable, Unreachable]);
    for store in [&pair.laptop, &pair.phone] {
        let view = store.read().unwrap();
        let [top]: [Ref; 1] = view.root("tree").unwrap().decode().unwrap();
        let [below]: [Ref; 1] = view.entry(top).unwrap().get("children").decode().unwrap();
        assert_eq!(view.entry(below).unwrap().to_json().unwrap(), r#"{"name":"x","children":[]}"#);
    }
}

#[test]
fn a_blob_that_one_device_has_collected_comes_back_with_a_new_link_to_it() {
    let pair = Pair::new();
    let text = "leek ".repeat(2_000_000);
    write(&pair.laptop, |tx| {
        tx.add_blob(text.as_bytes()).and_then(|blob| tx.set_root("first", &blob))
    });
    pair.come_together();
    write(&pair.laptop, |tx| tx.remove_root("first").and_then(|_| tx.collect()));
    write(&pair.phone, |tx| tx.set_root("second", &tx.root("first")?.as_reference()));
    assert_eq!(pair.come_together(), []);
    let view = pair.laptop.read().unwrap();
    let blob: Ref<smolsoup::Blob> = view.root("second").unwrap().decode().unwrap();
    assert!(read_to_string(view.open_blob(blob).unwrap()).unwrap() == text);
}

#[test]
fn an_undo_after_a_sync_takes_back_only_the_devices_own_step() {
    let pair = Pair::new();
    write(&pair.phone, |tx| {
        tx.record_undo("edits", "Add salt");
        tx.push(find(&pair.phone, "Leeks"), "items", "salt")
    });
    edit(&pair.laptop, "Leeks", |note| note.items.push("butter".into()));
    pair.come_together();
    assert_eq!(
        (pair.laptop.undo("edits").unwrap(), pair.phone.undo("edits").unwrap()),
        (None, Some("Add salt".into()))
    );
    pair.come_together();
    assert_eq!(load(&pair.laptop, "Leeks").items, ["butter"]);
}

fn plan(store: &Store) -> Ref {
    let view = store.read().unwrap();
    view.query(view.soup::<OwnedValue>("plans").unwrap()).references().unwrap()[0]
}

fn node_of_plan(store: &Store) -> Ref {
    store.read().unwrap().entry(plan(store)).unwrap().get("node").as_reference().unwrap()
}

fn items_of(store: &Store, node: Ref) -> Vec<String> {
    store.read().unwrap().entry(node).unwrap().get("items").decode().unwrap()
}

/// Both devices have a plan with a loose node. Then one step of the laptop adds "salt" to the node and removes the plan.
fn pair_with_salt_in_a_removed_plan() -> Pair {
    let pair = Pair::new();
    write(&pair.laptop, |tx| {
        let plans: Soup = tx.soup("plans")?;
        let node = tx.add_loose(&value!({"items": ["leek"]}))?;
        tx.add(plans, &value!({"stars": 0, "node": node}))
    });
    pair.come_together();
    write(&pair.laptop, |tx| {
        tx.record_undo("edits", "Add salt and remove the plan");
        tx.push(node_of_plan(&pair.laptop), "items", "salt")?;
        tx.remove(plan(&pair.laptop))
    });
    pair
}

#[test]
fn an_undo_takes_its_edit_out_of_a_loose_object_that_another_devices_conflict_holds() {
    let pair = pair_with_salt_in_a_removed_plan();
    let node = node_of_plan(&pair.phone);
    write(&pair.phone, |tx| tx.set(plan(&pair.phone), "stars", &5));
    pair.sync(&pair.laptop);
    pair.sync(&pair.phone);
    assert_eq!(items_of(&pair.phone, node), ["leek", "salt"]);

    write(&pair.phone, |tx| tx.push(node, "items", "pepper"));
    pair.laptop.undo("edits").unwrap();
    assert_eq!(pair.come_together(), [Removed]);
    for store in [&pair.laptop, &pair.phone] {
        assert_eq!(items_of(store, node_of_plan(store)), ["leek", "pepper"]);
    }
}

#[test]
fn a_copys_undo_takes_its_edit_out_of_a_loose_object_that_a_merge_has_kept_reachable() {
    let pair = pair_with_salt_in_a_removed_plan();
    pair.laptop.backup(pair.path("backup")).unwrap();
    write(&pair.phone, |tx| tx.push(node_of_plan(&pair.phone), "items", "pepper"));
    pair.sync(&pair.phone);
    assert_eq!(pair.come_together(), [Unreachable]);
    assert_eq!(items_of(&pair.phone, node_of_plan(&pair.phone)), ["leek", "pepper", "salt"]);

    let backup = Store::open(pair.path("backup")).unwrap();
    backup.undo("edits").unwrap();
    pair.sync(&backup);
    assert_eq!(pair.come_together(), [Unreachable]);
    for store in [&backup, &pair.laptop, &pair.phone] {
        assert_eq!(items_of(store, node_of_plan(store)), ["leek", "pepper"]);
    }
}

#[test]
fn a_live_query_is_told_of_a_synced_change_and_not_of_the_rebase() {
    let pair = Pair::new();
    add(&pair.phone, &note("Own"));
    let mut live = pair.phone.live(Query::on(notes(&pair.phone)).order_by("title")).unwrap();
    live.next().unwrap().unwrap();
    add(&pair.laptop, &note("Celery"));
    pair.come_together();
    let update = live.try_next().unwrap().unwrap();
    assert_eq!(update.inserted, [(0, find(&pair.phone, "Celery"))]);
    assert!(update.removed.is_empty() && update.changed.is_empty() && live.try_next().is_none());
}

#[test]
fn soups_are_made_renamed_indexed_and_dropped_on_every_device() {
    let pair = Pair::new();
    let count = |store: &Store, name| {
        store
            .read()
            .map(|view| view.find_soup::<()>(name).map(|soup| view.count(soup).unwrap()))
            .unwrap()
    };
    for (store, n) in [(&pair.laptop, 1), (&pair.phone, 2)] {
        write(store, |tx| tx.soup("tags").and_then(|tags: Soup| tx.add(tags, &value!({"n": n}))));
    }
    pair.come_together();
    write(&pair.laptop, |tx| tx.soup("tags").and_then(|tags: Soup| tx.rename_soup(tags, "labels")));
    write(&pair.phone, |tx| {
        let tags: Soup = tx.soup("tags")?;
        tx.add_index(tags, smolsoup::Index::on("n").unique())?;
        tx.add(tags, &value!({"n": 3}))
    });
    assert_eq!(pair.come_together(), []);
    assert_eq!((count(&pair.phone, "tags"), count(&pair.phone, "labels")), (None, Some(3)));
    let mut tx = pair.laptop.write().unwrap();
    let labels: Soup = tx.soup("labels").unwrap();
    assert!(matches!(tx.add(labels, &value!({"n": 3})), Err(Error::Duplicate { .. })));
    tx.drop_soup(labels).and_then(|()| tx.commit()).unwrap();
    pair.come_together();
    assert_eq!(count(&pair.phone, "labels"), None);
}

#[test]
fn links_into_a_soup_come_back_on_every_device_when_its_drop_is_undone() {
    let pair = Pair::new();
    write(&pair.laptop, |tx| {
        let tags: Soup = tx.soup("tags")?;
        let tag = tx.add(tags, &value!("green"))?;
        tx.set_root("tags", &vec![tag; 20])
    });
    pair.come_together();
    write(&pair.laptop, |tx| {
        tx.record_undo("edits", "Drop");
        tx.soup("tags").and_then(|tags: Soup| tx.drop_soup(tags))
    });
    pair.come_together();
    pair.laptop.undo("edits").unwrap();
    pair.come_together();
    let view = pair.phone.read().unwrap();
    let tag = view.root("tags").unwrap().get(19).as_reference().unwrap();
    assert_eq!(view.entry(tag).unwrap().as_str(), Some("green"));
}

#[test]
fn a_local_soup_and_its_loose_objects_never_reach_the_log() {
    let pair = Pair::new();
    let secret = write(&pair.phone, |tx| {
        let drafts: Soup = tx.soup("drafts")?;
        tx.keep_local(drafts)?;
        let text = tx.add_loose(&"a secret")?;
        tx.add(drafts, &value!({"text": text, "about": find(&pair.phone, "Leeks")}))
    });
    let before = pair.memory.bytes();
    assert_eq!((pair.sync(&pair.phone).sent_bytes, pair.memory.bytes()), (0, before));

    write(&pair.phone, |tx| tx.set_root("draft", &secret));
    let error = pair.log.device(&pair.phone).sync().unwrap_err().to_string();
    assert!(error.contains("refers to drafts/1, whose soup is kept local"), "{error}");
    write(&pair.phone, |tx| tx.set_root("draft", "none"));
    pair.come_together();
    assert_eq!(
        (pair.laptop.read().unwrap().soups().len(), pair.laptop.read().unwrap().loose_count()),
        (1, 0)
    );
    let refused = pair.phone.write().unwrap().keep_local(notes(&pair.phone));
    assert!(matches!(refused, Err(Error::CannotSync { .. })));
}

#[test]
fn a_link_that_a_rule_has_cleared_is_no_edit_and_does_not_keep_a_removed_entry() {
    #[derive(Default, serde::Serialize, serde::Deserialize, smolsoup::Object)]
    struct Card {
        #[soup(on_remove = clear)]
        links: Vec<Ref<Note>>,
        #[soup(on_remove = clear)]
        main: Option<Ref<Note>>,
        stars: u8,
    }
    for (is_target_first, is_edited) in [(true, false), (false, false), (true, true)] {
        let pair = Pair::new();
        let cards = pair.laptop.declare::<Card>("cards").unwrap();
        let [leeks, onions] = ["Leeks", "Onions"].map(|title| find(&pair.laptop, title));
        let card = Card { links: vec![leeks, onions], main: Some(leeks), stars: 0 };
        write(&pair.laptop, |tx| tx.add(cards, &card));
        pair.come_together();
        pair.phone.declare::<Card>("cards").unwrap();

        let stores = [&pair.laptop, &pair.phone];
        let [clearing, removing] = if is_target_first { stores } else { [stores[1], stores[0]] };
        let card_in = |store: &Store| {
            let view = store.read().unwrap();
            view.query(view.soup::<Card>("cards").unwrap()).references().unwrap().pop()
        };
        write(clearing, |tx| tx.remove(find(clearing, "Leeks")));
        if is_edited {
            write(clearing, |tx| tx.set(card_in(clearing).unwrap(), "stars", &1));
        }
        write(removing, |tx| tx.remove(card_in(removing).unwrap()));
        let expected = if is_edited { &[Edited][..] } else { &[] };
        assert_eq!(pair.come_together(), expected);
        assert_eq!(card_in(&pair.phone).is_some(), is_edited);
    }
}
