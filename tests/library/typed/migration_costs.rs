//! A migration reads and writes only what its change needs, and the answers are the same for it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smolsoup::inspect::PageOwner;
use smolsoup::{Error, Index, Object, OwnedValue, Ref, Steps, Store};

use super::refusal;
use crate::fixtures::{Site, assert_sound, damage, pages_of};

#[derive(Clone, Copy, Debug, Serialize, Deserialize, Object)]
enum Size {
    Small,
    Large,
}

#[derive(Debug, Serialize, Deserialize, Object)]
struct Part {
    #[soup(unique)]
    number: u16,
    #[soup(index)]
    size: Size,
    #[soup(search)]
    text: String,
    #[soup(on_remove = clear)]
    whole: Option<Ref>,
}

fn fill(store: &Store) {
    let parts = store.declare("parts").unwrap();
    let mut tx = store.write().unwrap();
    tx.add_index(parts, Index::on("text")).unwrap();
    for number in 0..50 {
        let size = [Size::Small, Size::Large][usize::from(number % 2)];
        let whole = (number > 0).then(|| parts.reference(1).cast());
        tx.add(parts, &Part { number, size, text: format!("part {number}"), whole }).unwrap();
    }
    tx.commit().unwrap();
}

fn parts_store() -> Store {
    let store = Store::temporary().unwrap();
    fill(&store);
    store
}

/// The names of the indexes that `migrate` has not written to.
fn untouched_indexes(store: &Store, migrate: impl FnOnce()) -> Vec<String> {
    let pages = || {
        let (view, mut pages) = (store.read().unwrap(), BTreeMap::<_, Vec<_>>::new());
        for page in view.pages() {
            if let PageOwner::Index(soup, place) = page.owner {
                let name = view.indexes(soup).unwrap()[place].name();
                pages.entry(name).or_default().push((page.born, page.used_bytes));
            }
        }
        pages
    };
    let before = pages();
    migrate();
    assert_sound(store);
    let after = pages().into_iter();
    after.filter(|(name, pages)| before.get(name) == Some(pages)).map(|(name, _)| name).collect()
}

#[test]
fn a_new_option_a_new_variant_and_a_wider_integer_read_no_entry() {
    #[derive(Debug, Serialize, Deserialize, Object)]
    enum MoreSizes {
        Small,
        Large,
        Huge,
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Wider {
        #[soup(unique)]
        number: i64,
        #[soup(index)]
        size: MoreSizes,
        #[soup(search)]
        text: Option<String>,
        #[soup(on_remove = clear)]
        whole: Option<Ref>,
        colour: Option<String>,
    }
    let site = Site::new();
    let store = site.open();
    fill(&store);
    let view = store.read().unwrap();
    let pages = pages_of(&view, view.soup("parts").unwrap());
    drop((view, store));
    damage(&site, &pages[0]);
    let store = site.open();
    store.declare::<Wider>("parts").unwrap();
    let step = Steps::new().step(1, |_, _| Ok(()));
    assert!(matches!(store.declare_with::<Wider>("parts", &step), Err(Error::DamagedPage { .. })));

    let store = parts_store();
    let untouched = untouched_indexes(&store, || _ = store.declare::<Wider>("parts").unwrap());
    assert_eq!(untouched, ["number", "search", "size", "text", "whole"]);
    let parts = store.declare::<Wider>("parts").unwrap();
    let mut tx = store.write().unwrap();
    tx.set(parts.reference(7), "size", "Huge").unwrap();
    assert_eq!(tx.query(parts).gt("size", "Large").ids().unwrap(), [7]);
    assert_eq!(tx.query(parts).ge("size", "Large").count().unwrap(), 26);
    assert_eq!(tx.query(parts).matching(Wider::fields().colour().is_none()).count().unwrap(), 50);
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn an_index_is_built_again_if_its_keys_change() {
    #[derive(Debug, Serialize, Deserialize, Object)]
    enum Between {
        Small,
        Medium,
        Large,
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Reordered {
        #[soup(unique, descending)]
        number: u16,
        #[soup(index)]
        size: Between,
        #[soup(search, order = natural)]
        text: String,
        #[soup(on_remove = clear)]
        whole: Option<Ref>,
    }
    let store = parts_store();
    let untouched = untouched_indexes(&store, || _ = store.declare::<Reordered>("parts").unwrap());
    assert_eq!(untouched, ["search", "whole"]);
    let parts = store.declare::<Reordered>("parts").unwrap();
    let view = store.read().unwrap();
    assert_eq!(view.query(parts).gt("size", "Medium").count().unwrap(), 25);
    assert_eq!(view.query(parts).gt("text", "part 9").count().unwrap(), 40);
}

#[test]
fn an_index_of_words_is_built_again_when_the_name_of_a_variant_becomes_text() {
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Sized {
        size: Size,
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Anything {
        size: OwnedValue,
    }
    let store = Store::temporary().unwrap();
    let parts = store.declare("parts").unwrap();
    let mut tx = store.write().unwrap();
    tx.add_index(parts, Index::words()).unwrap();
    tx.add(parts, &Sized { size: Size::Large }).unwrap();
    assert_eq!(tx.query(parts).words("large").count().unwrap(), 0);
    let parts = tx.declare::<Anything>("parts").unwrap();
    assert_eq!(tx.query(parts).words("large").count().unwrap(), 1);
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn a_step_keeps_the_indexes_that_it_does_not_affect_and_the_others_in_step() {
    let store = parts_store();
    let enlarging = Steps::new().step(1, |part, _| Ok(_ = part.insert("size", "Large")));
    let migrate = || _ = store.declare_with::<Part>("parts", &enlarging).unwrap();
    assert_eq!(untouched_indexes(&store, migrate), ["number", "search", "text", "whole"]);
    let view = store.read().unwrap();
    assert_eq!(
        view.query(view.soup::<Part>("parts").unwrap()).eq("size", "Large").count().unwrap(),
        50
    );
}

#[test]
fn a_step_may_hand_unique_keys_on_but_not_leave_one_twice() {
    let renumbering = |renumber: fn(i64) -> i64| {
        Steps::new().step(1, move |part, _| {
            let number = part.get("number").and_then(OwnedValue::as_i64).ok_or("no number")?;
            Ok(_ = part.insert("number", renumber(number)))
        })
    };
    let store = parts_store();
    let halved = store.declare_with::<Part>("parts", &renumbering(|number| number / 2));
    assert!(matches!(halved, Err(Error::Duplicate { .. })), "{halved:?}");
    let parts = store.declare_with::<Part>("parts", &renumbering(|number| number + 1)).unwrap();
    let view = store.read().unwrap();
    assert_eq!(view.index(parts, "number").unwrap().get(1).unwrap().unwrap().id(), 1);
    let names = Vec::from_iter(view.indexes(parts).unwrap().iter().map(|index| index.name()));
    assert_eq!(names, ["number", "size", "whole", "search", "text"]);
    assert_sound(&store);
}

#[test]
fn an_option_that_was_never_stored_gets_the_default_that_it_is_later_given() {
    fn five() -> Option<u8> {
        Some(5)
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    #[serde(rename = "Note")]
    struct Bare {}
    #[derive(Debug, Serialize, Deserialize, Object)]
    #[serde(rename = "Note")]
    struct Optional {
        stars: Option<u8>,
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    #[serde(rename = "Note")]
    struct Defaulted {
        #[serde(default = "five")]
        stars: Option<u8>,
    }
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let notes = tx.declare("notes").unwrap();
    tx.add(notes, &Bare {}).unwrap();
    tx.declare::<Optional>("notes").unwrap();
    let notes = tx.declare::<Defaulted>("notes").unwrap();
    assert_eq!(tx.load(notes.reference(1)).unwrap().unwrap().stars, Some(5));
    assert_eq!(tx.query(notes).eq("stars", 5).ids().unwrap(), [1]);
}

#[test]
fn a_new_option_is_checked_where_any_key_was_allowed() {
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Open {
        #[serde(flatten)]
        rest: BTreeMap<String, String>,
    }
    #[derive(Debug, Serialize, Deserialize, Object)]
    struct Starred {
        stars: Option<u8>,
        #[serde(flatten)]
        rest: BTreeMap<String, String>,
    }
    let mut tx = Store::temporary().unwrap().write().unwrap();
    let notes = tx.declare("notes").unwrap();
    tx.add(notes, &Open { rest: [("stars".into(), "many".into())].into() }).unwrap();
    assert!(refusal(tx.declare::<Starred>("notes")).contains("notes/1"));
}
