//! Stores that were copied, restored, compacted or salvaged.

use std::fs;
use std::path::Path;

use smolsoup::{ConflictKind, Item, Soup, Store, value};
use smolsoup_replica::SharedLog;

use crate::pair::{Note, Pair, add, edit, find, load, note, titles, write};

fn sync_the_laptop_and_its_backup(pair: &Pair, is_original_first: bool) {
    let backup = Store::open(pair.path("backup")).unwrap();
    let order = if is_original_first { [&pair.laptop, &backup] } else { [&backup, &pair.laptop] };
    for store in order {
        pair.sync(store);
    }
}

#[test]
fn a_copy_of_a_synced_store_is_a_device_of_its_own() {
    let pair = Pair::new();
    pair.laptop.backup(pair.path("backup")).unwrap();
    fs::copy(pair.laptop.path(), pair.path("copy")).unwrap();
    smolsoup::CopyOptions::new().compact_into(pair.laptop.path(), pair.path("compacted")).unwrap();
    let copies = ["backup", "copy", "compacted"].map(|name| Store::open(pair.path(name)).unwrap());
    let stores = Vec::from_iter(copies.iter().chain([&pair.laptop]));
    for (number, store) in stores.iter().enumerate() {
        add(store, &note(&number.to_string()));
        edit(store, "Leeks", |note| note.views += 1);
    }
    for store in stores.iter().chain(&stores) {
        assert_eq!(pair.sync(store).conflicts, []);
    }
    for store in stores {
        assert_eq!(
            (titles(store), load(store, "Leeks").views),
            (["0", "1", "2", "3", "Leeks", "Onions"].map(String::from).into(), 4)
        );
    }
}

#[test]
fn unsent_changes_that_a_backup_has_too_are_made_once() {
    for is_original_first in [true, false] {
        let pair = Pair::new();
        add(&pair.laptop, &note("Stock"));
        edit(&pair.laptop, "Leeks", |note| (note.views, note.items) = (5, vec!["salt".into()]));
        pair.laptop.backup(pair.path("backup")).unwrap();
        sync_the_laptop_and_its_backup(&pair, is_original_first);
        // The original cannot tell whether both have counted to five, or one.
        let expected = if is_original_first { &[][..] } else { &[ConflictKind::BothChanged] };
        assert_eq!(pair.come_together(), expected);
        let leeks = load(&pair.phone, "Leeks");
        assert_eq!(
            (leeks.views, leeks.items, titles(&pair.phone).len()),
            (5, vec!["salt".into()], 3)
        );
    }
}

#[test]
fn an_old_backup_does_not_make_its_unsent_changes_again_after_they_have_been_taken_back() {
    for is_pruned in [false, true] {
        let pair = Pair::new();
        let stock = add(&pair.laptop, &note("Stock"));
        edit(&pair.laptop, "Leeks", |note| (note.views, note.items) = (5, vec!["salt".into()]));
        pair.laptop.backup(pair.path("backup")).unwrap();
        pair.sync(&pair.laptop);
        let mut tx = pair.laptop.write().unwrap();
        tx.remove(stock).unwrap();
        tx.commit().unwrap();
        edit(&pair.laptop, "Leeks", |note| (note.views, note.items) = (7, Vec::new()));
        pair.sync(&pair.laptop);
        if is_pruned {
            pair.log.device(&pair.laptop).prune().unwrap();
        }

        let backup = Store::open(pair.path("backup")).unwrap();
        edit(&backup, "Leeks", |note| note.views += 1);
        add(&backup, &note("Bread"));
        let conflicts = pair.sync(&backup).conflicts;
        let found = Vec::from_iter(conflicts.iter().map(|own| (own.kind, own.path.to_string())));
        // Once the original's entry is gone, nothing shows that these two changes have ever arrived.
        let in_doubt =
            [(ConflictKind::BothChanged, "items".into()), (ConflictKind::Removed, String::new())];
        assert_eq!(found, if is_pruned { &in_doubt[..] } else { &[] });
        pair.come_together();
        let leeks = load(&pair.phone, "Leeks");
        assert_eq!((leeks.views, leeks.items), (8, Vec::new()));
        assert_eq!(titles(&pair.phone), ["Bread", "Leeks", "Onions"]);
    }
}

/// The phone takes back the note "Stock" and the item "salt".
fn take_back_stock_and_salt(pair: &Pair) {
    pair.sync(&pair.phone);
    let stock = find(&pair.phone, "Stock");
    write(&pair.phone, |tx| tx.remove(stock));
    edit(&pair.phone, "Leeks", |note| note.items.clear());
    pair.sync(&pair.phone);
}

#[test]
fn an_original_does_not_make_again_what_its_copy_has_sent_and_another_device_has_taken_back() {
    let pair = Pair::new();
    add(&pair.laptop, &note("Stock"));
    edit(&pair.laptop, "Leeks", |note| note.items = vec!["salt".into()]);
    pair.laptop.backup(pair.path("backup")).unwrap();
    pair.sync(&Store::open(pair.path("backup")).unwrap());
    take_back_stock_and_salt(&pair);

    edit(&pair.laptop, "Leeks", |note| note.items.push("pepper".into()));
    add(&pair.laptop, &note("Bread"));
    assert_eq!(pair.come_together(), []);
    assert_eq!(titles(&pair.phone), ["Bread", "Leeks", "Onions"]);
    assert_eq!(load(&pair.phone, "Leeks").items, ["pepper"]);
}

#[test]
fn an_overwritten_file_does_not_make_again_what_it_has_sent_and_another_device_has_taken_back() {
    let mut pair = Pair::new();
    add(&pair.laptop, &note("Stock"));
    edit(&pair.laptop, "Leeks", |note| note.items = vec!["salt".into()]);
    let path = pair.laptop.path().to_owned();
    let earlier = fs::read(&path).unwrap();
    pair.sync(&pair.laptop);
    take_back_stock_and_salt(&pair);
    pair.laptop.close().unwrap();
    fs::write(&path, earlier).unwrap();
    pair.laptop = Store::open(&path).unwrap();

    add(&pair.laptop, &note("Bread"));
    assert_eq!(pair.come_together(), []);
    assert_eq!(titles(&pair.phone), ["Bread", "Leeks", "Onions"]);
    assert!(load(&pair.phone, "Leeks").items.is_empty());
}

#[test]
fn an_original_does_not_insert_again_what_the_later_of_two_copies_has_sent() {
    let pair = Pair::new();
    let copies = ["salt", "pepper"].map(|item| {
        edit(&pair.laptop, "Leeks", |note| note.items.push(item.into()));
        pair.laptop.backup(pair.path(item)).unwrap();
        Store::open(pair.path(item)).unwrap()
    });
    for copy in &copies {
        pair.sync(copy);
    }
    assert_eq!(pair.come_together(), []);
    assert_eq!(load(&pair.phone, "Leeks").items, ["salt", "pepper"]);
}

#[test]
fn a_copy_of_a_copy_does_not_count_what_the_first_copy_has_counted() {
    for has_original_counted in [false, true] {
        let pair = Pair::new();
        let copy_of = |store: &Store, name| {
            store.backup(pair.path(name)).unwrap();
            Store::open(pair.path(name)).unwrap()
        };
        edit(&pair.laptop, "Leeks", |note| note.views += u32::from(has_original_counted));
        let first = copy_of(&pair.laptop, "first");
        edit(&first, "Leeks", |note| note.views += 10);
        let second = copy_of(&first, "second");
        for store in [&pair.laptop, &first, &second] {
            pair.sync(store);
        }
        assert_eq!(load(&second, "Leeks").views, 10 + u32::from(has_original_counted));
    }
}

#[test]
fn a_copy_keeps_an_inherited_link_into_a_soup_that_it_has_dropped_as_a_conflict() {
    let pair = Pair::new();
    let add_plan = |store: &Store| {
        write(store, |tx| {
            let plans: Soup = tx.soup("plans")?;
            tx.add(plans, &value!({"stars": 0}))
        })
    };
    add_plan(&pair.laptop);
    pair.sync(&pair.laptop);
    pair.laptop.backup(pair.path("first")).unwrap();
    let first = Store::open(pair.path("first")).unwrap();
    add(&first, &note("Stock"));
    pair.sync(&first);

    let plan = add_plan(&first);
    write(&first, |tx| tx.set_root("plan", &plan));
    first.backup(pair.path("second")).unwrap();
    pair.sync(&first);
    write(&first, |tx| tx.remove_root("plan"));
    pair.log.device(&first).prune().unwrap();

    let second = Store::open(pair.path("second")).unwrap();
    write(&second, |tx| {
        let plans: Soup = tx.soup("plans")?;
        tx.drop_soup(plans)
    });
    let conflicts = pair.sync(&second).conflicts;
    let found = Vec::from_iter(conflicts.iter().map(|own| (own.kind, own.item.clone())));
    assert_eq!(found, [(ConflictKind::BothChanged, Item::Root("plan".into()))]);
}

#[test]
fn a_file_that_is_overwritten_with_its_backup_does_not_mix_up_the_ids_that_it_gives_out_again() {
    let Pair { folder, memory, log, laptop, phone } = Pair::new();
    let path = laptop.path().to_owned();
    let earlier = fs::read(&path).unwrap();
    let first = add(&laptop, &note("Before"));
    log.device(&laptop).sync().unwrap();
    laptop.close().unwrap();
    fs::write(&path, earlier).unwrap();

    let pair = Pair { folder, memory, log, laptop: Store::open(&path).unwrap(), phone };
    let second = add(&pair.laptop, &note("After"));
    assert_eq!(first.id(), second.id());
    add(&pair.laptop, &Note { parent: Some(second), ..note("Child") });
    assert_eq!(pair.come_together(), []);
    assert_eq!(titles(&pair.phone), ["After", "Before", "Child", "Leeks", "Onions"]);
    assert_eq!(load(&pair.phone, "Child").parent, Some(find(&pair.phone, "After")));
}

#[test]
fn a_copy_of_an_overwritten_file_does_not_mix_up_the_ids_that_were_given_out_twice() {
    let mut pair = Pair::new();
    let path = pair.laptop.path().to_owned();
    let earlier = fs::read(&path).unwrap();
    add(&pair.laptop, &note("Before"));
    pair.sync(&pair.laptop);
    pair.laptop.close().unwrap();
    fs::write(&path, earlier).unwrap();
    pair.laptop = Store::open(&path).unwrap();
    add(&pair.laptop, &note("After"));
    pair.laptop.backup(pair.path("backup")).unwrap();

    let backup = Store::open(pair.path("backup")).unwrap();
    edit(&backup, "After", |note| note.views = 3);
    assert_eq!(pair.sync(&backup).conflicts, []);
    // Both have added the entry, and the original cannot tell which of the two counts is the later.
    assert_eq!(pair.come_together(), [ConflictKind::BothChanged]);
    assert_eq!(load(&pair.phone, "After").views, 3);
    assert_eq!(titles(&pair.phone), ["After", "Before", "Leeks", "Onions"]);
    assert_eq!(load(&pair.phone, "Before"), note("Before"));
}

#[test]
fn a_file_that_is_put_back_to_before_its_first_sync_keeps_old_and_new_entries_apart() {
    let pair = Pair::new();
    let log = SharedLog::in_folder(pair.path("other log")).unwrap();
    let path = pair.path("tablet.soup");
    let tablet = Store::create(&path).unwrap();
    tablet.declare::<Note>("notes").unwrap();
    add(&tablet, &note("Shared"));
    let earlier = fs::read(&path).unwrap();
    add(&tablet, &note("Before"));
    log.device(&tablet).sync().unwrap();
    tablet.close().unwrap();
    fs::write(&path, earlier).unwrap();

    let tablet = Store::open(&path).unwrap();
    add(&tablet, &note("After"));
    assert_eq!(log.device(&tablet).sync().unwrap().conflicts, []);
    assert_eq!(titles(&tablet), ["After", "Before", "Shared"]);
}

#[test]
fn a_salvaged_store_joins_again_and_gets_back_what_it_has_lost() {
    let pair = Pair::new();
    add(&pair.phone, &note("Unsent"));
    add(&pair.laptop, &note("Stock"));
    pair.sync(&pair.laptop);
    assert!(smolsoup::salvage(pair.phone.path(), pair.path("saved")).unwrap().losses.is_empty());
    let saved = Store::open(pair.path("saved")).unwrap();
    assert_eq!(pair.sync(&saved).conflicts, []);
    pair.sync(&pair.laptop);
    assert_eq!([titles(&saved), titles(&pair.laptop)], [["Leeks", "Onions", "Stock", "Unsent"]; 2]);
}

#[test]
fn a_store_with_data_and_another_history_is_refused_and_an_empty_one_joins() {
    let pair = Pair::new();
    let [stranger, empty] =
        ["stranger", "empty"].map(|name| Store::create(pair.path(name)).unwrap());
    for store in [&stranger, &empty] {
        store.declare::<Note>("notes").unwrap();
    }
    add(&stranger, &note("Mine"));
    let before = (pair.memory.bytes(), stranger.read().unwrap().commit_number());
    let error = pair.log.device(&stranger).sync().unwrap_err().to_string();
    assert!(error.contains("another history than the log"), "{error}");
    assert_eq!((pair.memory.bytes(), stranger.read().unwrap().commit_number()), before);

    let handle = crate::pair::notes(&empty);
    pair.sync(&empty);
    assert_eq!(empty.read().unwrap().count(handle).unwrap(), 2);
}

#[test]
fn a_copy_of_an_overwritten_file_keeps_an_inherited_edit_to_an_entry_that_was_sent_before() {
    let mut pair = Pair::new();
    add(&pair.laptop, &note("Stock"));
    let path = pair.laptop.path().to_owned();
    let earlier = fs::read(&path).unwrap();
    pair.sync(&pair.laptop);
    pair.laptop.close().unwrap();
    fs::write(&path, earlier).unwrap();
    pair.laptop = Store::open(&path).unwrap();
    edit(&pair.laptop, "Stock", |note| note.items.push("salt".into()));
    pair.laptop.backup(pair.path("backup")).unwrap();

    let backup = Store::open(pair.path("backup")).unwrap();
    assert_eq!(pair.sync(&backup).conflicts, []);
    assert_eq!(load(&backup, "Stock").items, ["salt"]);
}

/// Closes the laptop's store, lets `work` have its file, and opens it again.
fn reopen_laptop(pair: Pair, work: impl FnOnce(&Path)) -> Pair {
    let path = pair.laptop.path().to_owned();
    pair.laptop.close().unwrap();
    work(&path);
    Pair { laptop: Store::open(&path).unwrap(), ..pair }
}

fn compact(path: &Path) {
    smolsoup::CopyOptions::new().compact(path).unwrap();
}

#[test]
fn a_copy_keeps_the_inherited_edits_that_its_original_has_lost_by_being_overwritten() {
    for (is_compacted, is_pruned) in [(false, false), (true, false), (false, true)] {
        let pair = Pair::new();
        add(&pair.laptop, &note("Stock"));
        let earlier = fs::read(pair.laptop.path()).unwrap();
        write(&pair.laptop, |tx| {
            for title in ["Stock", "Leeks"] {
                tx.update(find(&pair.laptop, title), |note| note.items.push("salt".into()))?;
            }
            Ok(())
        });
        fs::copy(pair.laptop.path(), pair.path("copy")).unwrap();
        let pair = reopen_laptop(pair, |path| {
            fs::write(path, earlier).unwrap();
            // This gives the earlier state the commit number of the one that was copied.
            if is_compacted {
                compact(path);
            }
        });
        pair.sync(&pair.laptop);
        if is_pruned {
            pair.log.device(&pair.laptop).prune().unwrap();
        }

        let copy = Store::open(pair.path("copy")).unwrap();
        edit(&copy, "Leeks", |note| note.items.push("pepper".into()));
        pair.sync(&copy);
        assert_eq!(pair.come_together(), []);
        assert_eq!(load(&pair.phone, "Stock").items, ["salt"]);
        assert_eq!(load(&pair.phone, "Leeks").items, ["salt", "pepper"]);
    }
}

#[test]
fn a_copy_of_an_overwritten_file_keeps_an_inherited_edit_to_a_loose_object_that_was_sent_before() {
    let pair = Pair::new();
    let shelf = write(&pair.laptop, |tx| {
        let shelf = tx.add_loose(&value!({"jars": 1}))?;
        tx.set_root("shelf", &shelf).map(|()| shelf)
    });
    let earlier = fs::read(pair.laptop.path()).unwrap();
    pair.sync(&pair.laptop);
    let pair = reopen_laptop(pair, |path| fs::write(path, earlier).unwrap());
    write(&pair.laptop, |tx| tx.set(shelf, "label", "salt"));
    pair.laptop.backup(pair.path("backup")).unwrap();

    let backup = Store::open(pair.path("backup")).unwrap();
    assert_eq!(pair.sync(&backup).conflicts, []);
    let found = backup.read().unwrap().load(shelf).unwrap();
    assert_eq!(found, Some(value!({"jars": 1, "label": "salt"})));
}

#[test]
fn an_overwritten_file_and_its_copy_make_the_edit_that_they_share_once() {
    for is_original_first in [true, false] {
        let pair = Pair::new();
        let earlier = fs::read(pair.laptop.path()).unwrap();
        add(&pair.laptop, &note("Stock"));
        pair.sync(&pair.laptop);
        let pair = reopen_laptop(pair, |path| fs::write(path, earlier).unwrap());
        edit(&pair.laptop, "Leeks", |note| note.items.push("salt".into()));
        pair.laptop.backup(pair.path("backup")).unwrap();

        sync_the_laptop_and_its_backup(&pair, is_original_first);
        assert_eq!(pair.come_together(), []);
        assert_eq!(load(&pair.phone, "Leeks").items, ["salt"]);
    }
}

#[test]
fn a_backup_gets_no_conflict_after_its_original_was_reopened_compacted_and_pruned() {
    let mut pair = Pair::new();
    add(&pair.laptop, &Note { views: 1, ..note("Stock") });
    pair.laptop.backup(pair.path("backup")).unwrap();
    compact(&pair.path("backup"));
    for views in 2..5 {
        pair = reopen_laptop(pair, compact);
        edit(&pair.laptop, "Stock", |note| note.views = views);
    }
    pair.come_together();
    pair.log.device(&pair.phone).prune().unwrap();

    let backup = Store::open(pair.path("backup")).unwrap();
    edit(&backup, "Stock", |note| note.views += 10);
    assert_eq!(pair.sync(&backup).conflicts, []);
    assert_eq!(load(&backup, "Stock").views, 14);
}
