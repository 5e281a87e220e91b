//! Every later version must read both `format-2` stores as the archives beside them say. None of them may change.

use serde::{Deserialize, Serialize};
use smolsoup::{CopyOptions, ErrorKind, Index, Key, Object, Ref, Result, Soup, Store, value};

use crate::fixtures::{Site, archive_of, assert_sound};
use crate::specimen::PAGE_BYTES;

const PASSWORD: &str = "pässword";
/// The plain store and the encrypted one.
const STORES: [&[u8]; 2] = [
    include_bytes!("../formats/format-2.soup"),
    include_bytes!("../formats/format-2-encrypted.soup"),
];
const ARCHIVES: [&str; 2] = [
    include_str!("../formats/format-2.jsonl"),
    include_str!("../formats/format-2-encrypted.jsonl"),
];

#[derive(Serialize, Deserialize, Object)]
pub struct Note {
    #[soup(unique, caseless)]
    title: String,
    #[soup(search)]
    body: String,
    #[soup(index)]
    edited: jiff::Timestamp,
    price: rust_decimal::Decimal,
    #[soup(on_remove = refuse)]
    parent: Option<Ref<Note>>,
}

pub fn sites() -> [Site; 2] {
    [None, Some(Key::password(PASSWORD))].map(|key| Site::with_page_size(PAGE_BYTES).with_key(key))
}

/// What format 2 has added: a description, several sorted runs, a partial index, a named snapshot and a collection under way.
pub fn add_to_specimen(store: &Store) -> Result<()> {
    let notes = store.declare::<Note>("notes")?;
    for n in 1..=3 {
        let mut tx = store.write()?;
        let body = Vec::from_iter((0..600 / n).map(|word| format!("word{}", word * n))).join(" ");
        let edited = jiff::Timestamp::from_second(86_400 * n).unwrap();
        let price = rust_decimal::Decimal::new(950 * n, 2);
        let parent = (n > 1).then(|| notes.reference(1));
        tx.add(notes, &Note { title: format!("Łódź {n}"), body, edited, price, parent })?;
        tx.commit()?;
    }
    store.create_snapshot("before the chain")?;

    store.use_tiny_slices(200);
    let mut tx = store.write()?;
    let people: Soup = tx.soup("people")?;
    tx.add_index(people, Index::on("name").only_where("age", 1))?;
    let mut chain = tx.add_loose(&value!("end"))?;
    for _ in 0..40 {
        tx.add_loose(&value!("garbage"))?;
        chain = tx.add_loose(&value!({"next": chain}))?;
    }
    tx.set_root("chain", &chain)?;
    tx.commit()?;
    (0..4).try_for_each(|_| store.write()?.commit())
}

/// The saved archives have only the latest commit. This takes it from a whole archive, by way of a restore.
fn archive_of_latest(store: &Store) -> String {
    let site = Site::with_page_size(PAGE_BYTES);
    let restored = site.options.restore(&site.path, archive_of(store).as_bytes()).unwrap();
    restored.drop_snapshot("before the chain").unwrap();
    archive_of(&restored)
}

#[test]
fn stores_of_format_2_read_whole_and_can_be_changed_and_compacted() {
    for ((site, bytes), archive) in sites().iter().zip(STORES).zip(ARCHIVES) {
        std::fs::write(&site.path, bytes).unwrap();
        let store = site.open();
        assert_sound(&store);
        assert_eq!(archive_of_latest(&store), archive);
        assert_eq!(store.stats().unwrap().unreachable_objects, 40);
        let earlier = store.read_snapshot("before the chain").unwrap();
        assert!(earlier.root("chain").unwrap().is_missing());

        let notes = store.declare::<Note>("notes").unwrap();
        let note = Note::fields();
        let mut tx = store.write().unwrap();
        assert_eq!(tx.query(notes).whole_words("word594").ids().unwrap(), [1, 2, 3]);
        assert_eq!(tx.query(notes).whole_words("word597").ids().unwrap(), [1, 3]);
        assert_eq!(tx.query(notes).order_by(note.price().descending()).ids().unwrap(), [3, 2, 1]);
        assert_eq!(
            tx.set(notes.reference(2), note.title(), "ŁÓDŹ 1").unwrap_err().kind(),
            ErrorKind::Conflict
        );
        assert_eq!(tx.remove(notes.reference(1)).unwrap_err().kind(), ErrorKind::Conflict);
        let loose = tx.loose_count();
        drop(tx);

        // The collection goes on from its stored marks.
        store.use_tiny_slices(200);
        (0..100).for_each(|_| store.write().unwrap().commit().unwrap());
        assert_eq!(store.read().unwrap().loose_count(), loose - 40);
        assert_sound(&store);
        drop(earlier);
        store.close().unwrap();
        CopyOptions::new().files(site.options.clone()).compact(&site.path).unwrap();
        assert_eq!(archive_of_latest(&site.open()), archive);
    }
}

#[test]
fn an_archive_of_such_a_store_restores() {
    let site = Site::with_page_size(PAGE_BYTES);
    assert_eq!(
        archive_of(&site.options.restore(&site.path, ARCHIVES[0].as_bytes()).unwrap()),
        ARCHIVES[0]
    );
}
