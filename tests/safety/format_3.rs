//! Every later version must read both `format-3` stores as the archives beside them say, and apply the changeset that goes
//! with them. None of those files may change.

use std::collections::BTreeSet;
use std::path::PathBuf;

use smolsoup::{
    Changeset, ConflictKind, CopyOptions, Index, OwnedValue, Ref, Resolution, Result, Soup, Store,
    value,
};

use crate::exercise::add_packed_records;
use crate::fixtures::{Site, archive_of, assert_sound};
use crate::format_2::{Note, add_to_specimen, sites};
use crate::specimen::{PAGE_BYTES, fill_specimen};

struct Fixture {
    store: &'static [u8],
    archive: &'static str,
    changeset: &'static [u8],
}

/// The plain store and the encrypted one.
const FIXTURES: [Fixture; 2] = [
    Fixture {
        store: include_bytes!("../formats/format-3.soup"),
        archive: include_str!("../formats/format-3.jsonl"),
        changeset: include_bytes!("../formats/format-3.changeset"),
    },
    Fixture {
        store: include_bytes!("../formats/format-3-encrypted.soup"),
        archive: include_str!("../formats/format-3-encrypted.jsonl"),
        changeset: include_bytes!("../formats/format-3-encrypted.changeset"),
    },
];

const LONG_TEXT: &str = "a text that is long enough for its two versions to be shared in part";

fn set_motto(store: &Store, motto: &str) -> Result<Changeset> {
    let mut tx = store.write()?;
    tx.set_root("motto", motto)?;
    let changeset = tx.changeset()?;
    tx.commit()?;
    Ok(changeset)
}

/// What format 3 has added: packed records, a conflict, a receipt, a local soup, and steps to undo and to redo.
fn add_what_is_new(site: &Site, store: &Store) -> Result<()> {
    add_packed_records(store)?;

    let copy = site.folder.path().join("copy.soup");
    store.backup(&copy)?;
    let theirs = set_motto(&site.options.open(&copy)?, "theirs")?;
    set_motto(store, "ours")?;
    let mut tx = store.write()?;
    tx.apply(theirs.as_bytes())?;
    let drafts: Soup = tx.soup("drafts")?;
    tx.keep_local(drafts)?;
    tx.set_root("text", LONG_TEXT)?;
    tx.commit()?;

    let notes: Soup<Note> = store.read()?.soup("notes")?;
    let mut tx = store.write()?;
    tx.remove(notes.reference(3))?;
    tx.record_undo("edits", "Remove a note");
    tx.commit()?;
    let mut tx = store.write()?;
    tx.set(notes.reference(2), "title", "Kraków")?;
    tx.record_undo("edits", "Rename a note");
    tx.commit()?;
    store.undo("edits").map(drop)
}

/// One value with each tag that a changeset has.
fn every_kind_of_value(link: Ref) -> OwnedValue {
    let integers = value!([7, -300, u128::MAX]);
    let pairs = OwnedValue::Pairs(vec![(1.into(), true.into())]);
    value!({
        "nothing": [null, Some(None::<u8>), false, true],
        "numbers": [integers, 1.5_f32, 2.25],
        "texts": ["ünï", OwnedValue::Symbol("pending".into()), OwnedValue::Blob(vec![0, 255])],
        "links": [link, link.downgrade()],
        "pairs": pairs,
    })
}

/// It makes a soup, adds, changes and removes entries, and has a long blob, a cycle, a root and info.
fn changeset_of(store: &Store) -> Result<Changeset> {
    let mut tx = store.write()?;
    let people: Soup = tx.soup("people")?;
    let more: Soup = tx.soup("more")?;
    tx.add_index(more, Index::on("name"))?;
    tx.set_info(more, "about")?;
    let blob = tx.add_blob(&[7; 9000][..])?;
    let ring = tx.add_loose_with(|itself| value!({"next": itself, "blob": blob}))?;
    tx.add(more, &value!({"ring": ring, "all": every_kind_of_value(people.reference(45))}))?;
    tx.set(people.reference(45), "address.zip", 1)?;
    tx.remove(people.reference(46))?;
    tx.set_root("text", &LONG_TEXT.replace("two", "three"))?;
    let changeset = tx.changeset()?;
    tx.abort_and_reuse_ids();
    Ok(changeset)
}

fn assert_applies_and_inverts(store: &Store, bytes: &[u8]) -> Result<()> {
    let before = store.read()?;
    let mut tx = store.write()?;
    assert!(tx.apply(bytes)?.is_empty());
    let people: Soup = tx.soup("people")?;
    let more: Soup = tx.soup("more")?;
    assert_eq!((tx.indexes(more)?[0].name(), tx.count(more)?), ("name".into(), 1));
    let entry = tx.query(more).first()?.unwrap();
    assert_eq!(entry.get("all").decode::<OwnedValue>()?, every_kind_of_value(people.reference(45)));
    let ring = tx.entry(entry.get("ring").as_reference().unwrap())?;
    assert_eq!(ring.get("next").as_reference(), Some(ring.reference()));
    let blob = tx.open_blob(ring.get("blob").as_reference().unwrap().cast())?;
    assert_eq!(std::io::read_to_string(blob)?, "\u{7}".repeat(9000));
    assert_eq!(tx.info(more)?.as_str(), Some("about"));
    assert_eq!(tx.entry(people.reference(45))?.get("address").get("zip").as_i64(), Some(1));
    assert!(!tx.contains(people.reference(46))?);
    assert_eq!(tx.root("text")?.as_str(), Some(&*LONG_TEXT.replace("two", "three")));

    assert!(tx.apply(Changeset::from_bytes(bytes)?.inverted()?.as_bytes())?.is_empty());
    assert!(tx.find_soup::<()>("more").is_none());
    for id in [45, 46] {
        assert_eq!(tx.load(people.reference(id))?, before.load(people.reference(id))?);
    }
    assert_eq!(tx.root("text")?.as_str(), Some(LONG_TEXT));
    tx.commit()
}

fn assert_histories_and_the_conflict_work(store: &Store) -> Result<()> {
    let notes = store.declare::<Note>("notes")?;
    assert_eq!(store.redo("edits")?.as_deref(), Some("Rename a note"));
    assert_eq!(store.read()?.query(notes).caseless().eq("title", "KRAKÓW").ids()?, [2]);
    store.undo("edits")?;
    assert_eq!(store.undo("edits")?.as_deref(), Some("Remove a note"));
    assert_eq!(store.read()?.query(notes).whole_words("word597").ids()?, [1, 3]);

    let mut tx = store.write()?;
    let conflicts = tx.conflicts()?;
    assert_eq!(Vec::from_iter(conflicts.iter().map(|own| own.kind)), [ConflictKind::BothChanged]);
    tx.resolve_conflict(&conflicts[0], Resolution::Lost)?;
    assert_eq!(tx.root("motto")?.as_str(), Some("theirs"));
    tx.commit()
}

#[test]
fn stores_of_format_3_read_whole_and_can_be_changed_and_compacted() {
    for (site, fixture) in sites().iter().zip(FIXTURES) {
        std::fs::write(&site.path, fixture.store).unwrap();
        let store = site.open();
        assert_sound(&store);
        assert_eq!(archive_of(&store), fixture.archive);
        assert_histories_and_the_conflict_work(&store).unwrap();
        assert_sound(&store);
        store.close().unwrap();

        std::fs::write(&site.path, fixture.store).unwrap();
        CopyOptions::new().files(site.options.clone()).compact(&site.path).unwrap();
        assert_eq!(archive_of(&site.open()), fixture.archive);
    }
}

#[test]
fn a_released_changeset_applies_to_its_store_and_so_does_its_inverse() {
    for (site, fixture) in sites().iter().zip(FIXTURES) {
        std::fs::write(&site.path, fixture.store).unwrap();
        let store = site.open();
        assert_applies_and_inverts(&store, fixture.changeset).unwrap();
        assert_sound(&store);
    }
}

#[test]
fn an_archive_with_named_snapshots_and_undo_histories_restores() {
    let site = Site::with_page_size(PAGE_BYTES);
    let store = site.options.restore(&site.path, FIXTURES[0].archive.as_bytes()).unwrap();
    assert_eq!(archive_of(&store), FIXTURES[0].archive);
    assert_histories_and_the_conflict_work(&store).unwrap();
}

/// `SMOLSOUP_SAVE_SPECIMEN=PATH` saves the stores, their archives and their changesets, as the fixtures of a new format.
#[test]
fn the_specimen_has_every_kind_of_block() {
    for (site, suffix) in sites().iter().zip(["", "-encrypted"]) {
        let store = site.open();
        fill_specimen(&store).and_then(|()| add_to_specimen(&store)).unwrap();
        add_what_is_new(site, &store).unwrap();
        let changeset = changeset_of(&store).unwrap();
        store.close().unwrap();
        let store = site.open();
        let kinds: BTreeSet<_> = store.stats().unwrap().blocks.into_keys().collect();
        let wanted = "array,blob,dict,f32,f64,holey array,index branch,index leaf,integer,layout,long blob,\
            map,object table,packed f32,packed f64,packed i16,packed i32,packed i64,packed i8,\
            packed u8,pairs,record,reference,root,segmented map,segments,shape,string,symbol,symbol table,\
            trailer,trie node,weak reference";
        assert_eq!(kinds, wanted.split(',').collect());

        if let Some(mut path) = std::env::var_os("SMOLSOUP_SAVE_SPECIMEN") {
            path.push(suffix);
            let save = |extension, bytes: &[u8]| {
                std::fs::write(PathBuf::from(&path).with_extension(extension), bytes).unwrap();
            };
            save("soup", &site.bytes());
            save("jsonl", archive_of(&store).as_bytes());
            save("changeset", changeset.as_bytes());
        }
        assert_applies_and_inverts(&store, changeset.as_bytes()).unwrap();
    }
}
