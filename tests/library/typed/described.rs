//! A described soup holds string paths to its struct.

use serde::{Deserialize, Serialize};
use smolsoup::{
    CopyOptions, Dialect, Error, Index, Object, Query, Ref, Soup, Store, Traversal, value,
};

use super::refusal;
use crate::fixtures::{Site, assert_sound};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, Object)]
#[soup(index(state, title))]
struct Note {
    #[soup(unique, caseless, only_where(trashed = false), search = 5)]
    title: String,
    #[soup(search)]
    blocks: Vec<Block>,
    #[serde(default)]
    trashed: bool,
    stars: u8,
    state: State,
    parent: Option<Ref<Note>>,
    emails: Vec<Email>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
#[serde(tag = "kind")]
enum Block {
    Quote { text: String, state: State },
    Rule,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Object)]
enum State {
    #[default]
    Draft,
    Published,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, Object)]
struct Email {
    #[soup(unique, key)]
    address: String,
    label: String,
}

fn note(title: &str) -> Note {
    Note { title: title.into(), ..Note::default() }
}

fn store_with_a_note() -> (Store, Soup<Note>, Ref<Note>) {
    let store = Store::temporary().unwrap();
    let notes = store.declare("notes").unwrap();
    let mut tx = store.write().unwrap();
    let first = tx.add(notes, &note("Leeks")).unwrap();
    tx.commit().unwrap();
    (store, notes, first)
}

#[test]
fn a_wrong_path_or_operand_is_an_error_and_removes_nothing() {
    let (store, notes, first) = store_with_a_note();
    let mut tx = store.write().unwrap();
    let message = refusal(tx.remove_where(&Query::on(notes).ne("trashd", false)));
    assert!(
        message.starts_with(
            r#"the soup "notes" has no field at `trashd`: the fields there are "title""#
        ),
        "{message}"
    );
    let all = || tx.query(notes);
    let wrong = [
        all().eq("parent.titel", "x"),
        all().eq("emails.address", "x"),
        all().eq("stars", "3"),
        all().eq("title", value!(null)),
        all().has("title", "x"),
        all().contains("stars", "x"),
        all().order_by("starts"),
        all().order_by("emails[0]"),
        all().reached(&Traversal::from(first).along("title")),
        all().search_in([("body", 1.0)], "x"),
    ];
    for (place, query) in wrong.iter().enumerate() {
        assert!(
            matches!(query.ids(), Err(Error::NoSuchField { .. } | Error::BadQuery { .. })),
            "query {place}"
        );
    }
    assert!(all().sum::<u8>("title").is_err() && all().distinct::<u8>("star").is_err());
    assert!(
        tx.add_index(notes, Index::on("star")).is_err() && tx.remove_at(first, "star").is_err()
    );
    assert_eq!(tx.count(notes).unwrap(), 1);
}

#[test]
fn no_write_leaves_an_entry_that_the_struct_cannot_load() {
    let (store, notes, first) = store_with_a_note();
    let mut tx = store.write().unwrap();
    let others = tx.soup("others").unwrap();
    let other = tx.add(others, &value!({"title": 5})).unwrap();
    let results = [
        tx.set(first, "stars", 256),
        tx.set(first, "stras", 1),
        tx.set(first, "state", "Gone"),
        tx.set(first, "parent", "notes/1"),
        tx.push(first, "blocks", value!({"kind": "Quote", "text": "x"})),
        tx.remove_at(first, "title").map(drop),
        tx.replace(first.cast(), &value!([])),
        tx.add_json(notes, r#"{"title": "x"}"#, Dialect::Plain).map(drop),
        tx.move_entry(other, notes.untyped()).map(drop),
    ];
    for (place, result) in results.iter().enumerate() {
        assert!(matches!(result, Err(Error::Mismatch { .. })), "write {place}: {result:?}");
    }
    assert_eq!((tx.load(first).unwrap(), tx.count(notes).unwrap()), (Some(note("Leeks")), 1));

    let json = r#"{"title": "x", "blocks": [], "stars": 1, "state": "Draft", "emails": []}"#;
    tx.add_json(notes, json, Dialect::Plain).unwrap();
    assert_eq!(tx.query(notes).eq("trashed", false).count().unwrap(), 2);
}

#[test]
fn a_partial_index_keeps_a_title_unique_outside_the_trash() {
    let (store, notes, first) = store_with_a_note();
    let mut tx = store.write().unwrap();
    let n = Note::fields();
    assert!(matches!(tx.add(notes, &note("LEEKS")), Err(Error::Duplicate { .. })));
    tx.set(first, n.trashed(), true).unwrap();
    tx.add(notes, &note("LEEKS")).unwrap();
    assert!(matches!(tx.set(first, n.trashed(), false), Err(Error::Duplicate { .. })));

    let titled = tx.query(notes).eq(n.title(), "leeks").caseless();
    assert_eq!((titled.ids().unwrap(), titled.explain().unwrap().index), (vec![1, 2], None));
    let kept = titled.eq(n.trashed(), false);
    assert_eq!(kept.explain().unwrap().to_string(), r#"index "title" (1 row)"#);
    assert_eq!(kept.ids().unwrap(), [2]);
    assert!(refusal(tx.drop_index(notes, "title")).contains("the soup's struct declares it"));
}

#[test]
fn a_unique_index_reaches_into_every_element_or_refuses() {
    let (store, notes, first) = store_with_a_note();
    let mut tx = store.write().unwrap();
    let email = Email { address: "a@b".into(), label: String::new() };
    tx.push(first, Note::fields().emails(), &email).unwrap();
    assert!(matches!(
        tx.add(notes, &Note { emails: vec![email], ..note("x") }),
        Err(Error::Duplicate { .. })
    ));

    let plain = tx.soup("plain").unwrap();
    tx.add_index(plain, Index::on("emails.address").each().unique()).unwrap();
    assert!(
        refusal(tx.add(plain, &value!({"emails": [{"address": "a@b"}]})))
            .contains("write `[*]` there")
    );
}

#[test]
fn an_elements_key_lets_an_older_struct_change_it_and_keep_what_it_does_not_know() {
    #[derive(Serialize, Deserialize)]
    struct OlderEmail {
        address: String,
    }
    #[derive(Serialize, Deserialize)]
    struct Older {
        emails: Vec<OlderEmail>,
    }
    let (store, _, first) = store_with_a_note();
    let mut tx = store.write().unwrap();
    let email = |name: &str| Email { address: name.into(), label: name.to_uppercase() };
    tx.set(first, Note::fields().emails(), vec![email("a"), email("b"), email("c")]).unwrap();
    let change = |older: &mut Older| {
        older.emails.swap(0, 2);
        older.emails.remove(1);
    };
    tx.update(first.cast(), change).unwrap();
    assert_eq!(tx.load(first).unwrap().unwrap().emails, [email("c"), email("a")]);
}

#[test]
fn a_search_weighs_the_declared_fields_and_passes_over_the_names_of_variants() {
    let (store, notes, first) = store_with_a_note();
    let mut tx = store.write().unwrap();
    let quote = |text: &str| Block::Quote { text: text.into(), state: State::Published };
    tx.add(notes, &Note { blocks: vec![quote("Leeks, leeks!"), Block::Rule], ..note("Soup") })
        .unwrap();
    tx.push(first, Note::fields().blocks(), quote("A rule of thumb for 北京烤鸭.")).unwrap();
    let found = |text| tx.query(notes).search(text).ids().unwrap();
    assert_eq!(
        [found("leeks"), found("rule"), found("quote"), found("published"), found("京烤")],
        [vec![1, 2], vec![1], vec![], vec![], vec![1]]
    );
    assert_eq!(tx.query(notes).words("draft").count().unwrap(), 0);
    assert_eq!(tx.query(notes).search("x").explain().unwrap().index.unwrap(), "search");
    let hits = tx.query(notes).search("\"of thumb\" 京烤").hits().unwrap();
    assert_eq!(hits[0].snippet(20).unwrap().to_string(), "A rule [of thumb] for 北[京烤]鸭.");
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn a_description_survives_every_kind_of_copy_and_declaring_again_writes_nothing() {
    let site = Site::new();
    let restored = Site::new();
    let mut archive = Vec::new();
    {
        let store = site.open();
        store.declare::<Note>("notes").unwrap();
        store.write_archive(&mut archive).unwrap();
    }
    CopyOptions::new().compact(&site.path).unwrap();
    for store in [site.open(), Store::restore(&restored.path, &archive[..]).unwrap()] {
        let before = store.read().unwrap();
        assert!(
            before.query(before.soup::<()>("notes").unwrap()).eq("titel", "x").count().is_err()
        );
        store.declare::<Note>("notes").unwrap();
        assert_eq!(store.read().unwrap().commit_number(), before.commit_number());
    }
    Store::open_read_only(&site.path).unwrap().declare::<Note>("notes").unwrap();
}
