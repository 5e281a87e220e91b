//! Declaring a struct that has changed.

use serde::{Deserialize, Serialize};
use smolsoup::{Error, Index, Object, OwnedValue, Steps, Store, Transaction, value};

use super::refusal;
use crate::fixtures::assert_sound;

#[derive(Debug, Serialize, Deserialize, Object)]
struct First {
    #[soup(unique)]
    name: String,
    count: u8,
    note: String,
}

fn first_store() -> Store {
    let store = Store::temporary().unwrap();
    let items = store.declare::<First>("items").unwrap();
    let mut tx = store.write().unwrap();
    tx.keep_times(items, true).unwrap();
    tx.add_index(items, Index::on("note")).unwrap();
    tx.reserve(items).unwrap();
    for name in ["a", "b"] {
        tx.add(items, &First { name: name.into(), count: 200, note: name.repeat(2) }).unwrap();
    }
    tx.commit().unwrap();
    store
}

fn exported(store: &Store) -> String {
    let view = store.read().unwrap();
    let mut json = Vec::new();
    view.export_json(view.soup::<()>("items").unwrap(), smolsoup::Dialect::Plain, &mut json)
        .unwrap();
    String::from_utf8(json).unwrap()
}

#[test]
fn renames_defaults_and_wider_types_need_no_step_and_keep_ids_times_and_indexes() {
    fn fresh() -> u64 {
        fastrand::u64(..)
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Second {
        #[soup(unique)]
        #[serde(alias = "name")]
        title: String,
        count: Option<i32>,
        #[serde(alias = "note")]
        remark: String,
        #[soup(index)]
        #[serde(default)]
        done: bool,
        #[soup(unique)]
        #[serde(default = "fresh")]
        token: u64,
    }
    let store = first_store();
    let before = store.read().unwrap();
    let items = store.declare::<Second>("items").unwrap();
    let after = store.read().unwrap();
    let second = items.reference(2);
    assert_eq!(after.modified(second).unwrap().unwrap(), before.modified(second).unwrap().unwrap());
    assert_eq!(
        after.query(items).eq("done", false).eq("remark", "aa").eq("title", "a").ids().unwrap(),
        [2]
    );
    assert_eq!(
        after.indexes(items).unwrap().iter().map(|index| index.name()).collect::<Vec<_>>(),
        ["title", "done", "token", "remark"]
    );
    assert_eq!(
        after.load(second).unwrap().unwrap().token,
        after.load(second).unwrap().unwrap().token
    );
    assert!(
        refusal(after.query(items).eq("name", "a").count()).contains(r#"it is now named "title""#)
    );
    assert_sound(&store);
    assert!(matches!(store.declare::<First>("items"), Err(Error::Outdated { .. })));
}

#[test]
fn any_other_change_is_refused_by_its_field_until_a_step_makes_it() {
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Narrower {
        name: String,
        count: i8,
        note: String,
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Shorter {
        name: String,
        count: u8,
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Longer {
        name: String,
        count: u8,
        note: String,
        owner: String,
    }
    let store = first_store();
    let before = exported(&store);
    let idle = Steps::new().step(1, |_, _| Ok(()));
    let failing = Steps::new().step(1, |item, _| {
        if item.get("name") == Some(&value!("b")) {
            Err("no b".into())
        } else {
            Ok(_ = item.insert("owner", "me"))
        }
    });
    let dropping = Steps::new().step(1, |item, _| Ok(_ = item.remove("note")));
    let refusals = [
        (
            refusal(store.declare::<Narrower>("items")),
            "`count` was an integer that fits u8, and is now an integer that fits i8",
        ),
        (refusal(store.declare::<Shorter>("items")), "`note` is gone (see `Steps::remove_field`"),
        (
            refusal(store.declare::<Longer>("items")),
            "`owner` is new, and has no default (see `Steps::add_field`); this change takes a migration step, with the number 1",
        ),
        (refusal(store.declare_with::<Narrower>("items", &idle)), "items/2, at count: "),
        (
            refusal(store.declare_with::<Shorter>("items", &idle)),
            "items/2, at note: `Shorter` has no such field",
        ),
        (
            refusal(store.declare_with::<Longer>("items", &failing)),
            "step 1 failed on items/3: no b",
        ),
        (
            refusal(store.declare_with::<Shorter>("items", &dropping)),
            r#"drop the index "note" first"#,
        ),
        (
            refusal(store.declare_with::<First>("items", &Steps::new().step(2, |_, _| Ok(())))),
            "it has yet to take step 1",
        ),
    ];
    for (message, expected) in refusals {
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(exported(&store), before);

    let halving = Steps::new().step(1, |item, _| Ok(_ = item.insert("count", 100)));
    store.declare_with::<Narrower>("items", &halving).unwrap();
    assert_eq!(exported(&store), before.replace("200", "100"));
    store
        .declare_with::<Narrower>(
            "items",
            &Steps::new().step(1, |_, _| panic!("it has been taken")),
        )
        .unwrap();
    assert!(matches!(store.declare::<Narrower>("items"), Err(Error::Outdated { .. })));
}

#[test]
fn a_soup_with_entries_takes_its_first_description_only_if_nothing_would_be_lost() {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let items = tx.soup("items").unwrap();
    tx.add_index(items, Index::on("name").unique()).unwrap();
    let item = tx.add(items, &value!({"name": "a", "count": 1, "note": "", "extra": 1})).unwrap();
    assert!(refusal(tx.declare::<First>("items")).contains("items/1, at extra"));
    assert_eq!(tx.index(items, "name").unwrap().get("a").unwrap().unwrap().reference(), item);
    tx.remove_at(item, "extra").unwrap();
    tx.declare::<First>("items").unwrap();
    assert_eq!(
        (tx.declared_as(items).unwrap(), tx.indexes(items).unwrap().len()),
        (Some("First"), 1)
    );
}

#[test]
fn a_step_looks_things_up_in_the_store_as_it_was_with_its_indexes() {
    let store = first_store();
    let mut tx = store.write().unwrap();
    let items = store.read().unwrap().soup::<First>("items").unwrap();
    tx.set(items.reference(2), "note", "pending").unwrap();
    let copying = Steps::new().step(1, |item, view| {
        let first = view.index(items, "name")?.get("a")?.ok_or("there is no a")?;
        Ok(_ = item.insert("note", first.load()?.note + "!"))
    });
    tx.declare_with::<First>("items", &copying).unwrap();
    assert_eq!(tx.query(items).eq("note", "pending!").ids().unwrap(), [2, 3]);
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn a_partial_index_follows_a_variant_that_is_renamed_and_holds_up_one_that_goes() {
    #[derive(Debug, Serialize, Deserialize, Object)]
    enum Old {
        Open,
        Closed,
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    enum Renamed {
        #[serde(alias = "Open")]
        Active,
        Closed,
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    enum Fewer {
        Closed,
    }
    macro_rules! ticket {
        ($name:ident, $state:ty) => {
            #[derive(Debug, Serialize, Deserialize, Object)]
            struct $name {
                seat: u8,
                state: $state,
            }
        };
    }
    ticket!(OldTicket, Old);
    ticket!(RenamedTicket, Renamed);
    ticket!(FewerTicket, Fewer);
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let tickets = tx.declare("tickets").unwrap();
    tx.add_index(tickets, Index::on("seat").unique().only_where("state", Old::Open)).unwrap();
    tx.add(tickets, &OldTicket { seat: 1, state: Old::Open }).unwrap();

    let tickets = tx.declare("tickets").unwrap();
    let second = tx.add(tickets, &RenamedTicket { seat: 1, state: Renamed::Active });
    assert!(matches!(second, Err(Error::Duplicate { .. })), "{second:?}");
    tx.add(tickets, &RenamedTicket { seat: 1, state: Renamed::Closed }).unwrap();

    let closing = Steps::new().step(1, |ticket, _| Ok(_ = ticket.insert("state", "Closed")));
    let message = refusal(tx.declare_with::<FewerTicket>("tickets", &closing));
    assert!(message.contains(r#"has no variant "Active"; drop the index "seat""#), "{message}");
}

#[test]
fn an_undo_does_not_bring_back_a_value_that_has_missed_a_step() {
    let store = first_store();
    let items = store.declare::<First>("items").unwrap();
    let commit = |write: &dyn Fn(&mut Transaction) -> smolsoup::Result<()>| {
        let mut tx = store.write()?;
        write(&mut tx)?;
        tx.commit_with_diff()
    };
    let removal = commit(&|tx| tx.remove(items.reference(2)).map(drop)).unwrap();
    // The step leaves the new value as it is, so no later change is in the way.
    let zeroing = commit(&|tx| tx.set(items.reference(3), "count", &0)).unwrap();
    let halving = Steps::new().step(1, |item, _| {
        let count = item.get("count").and_then(OwnedValue::as_i64).ok_or("no count")?;
        Ok(_ = item.insert("count", count / 2))
    });
    let migration = commit(&|tx| tx.declare_with::<First>("items", &halving).map(drop)).unwrap();
    for diff in [&removal, &zeroing] {
        assert_eq!(
            refusal(commit(&|tx| tx.revert(diff))),
            "this cannot be reverted: the struct of items has changed since"
        );
    }
    for diff in [&migration, &zeroing, &removal] {
        commit(&|tx| tx.revert(diff)).unwrap();
    }
    assert_eq!(exported(&store), exported(&first_store()));
}
