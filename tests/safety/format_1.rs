//! Every later version must read `format-1.soup` as the archive beside it says. Neither may change.

use std::collections::BTreeSet;

use smolsoup::{Compaction, Soup};

use crate::fixtures::{Site, archive_of, assert_sound, person};
use crate::specimen::{PAGE_BYTES, fill_specimen};

const STORE: &[u8] = include_bytes!("../formats/format-1.soup");
const ARCHIVE: &str = include_str!("../formats/format-1.jsonl");

#[test]
fn a_store_of_format_1_reads_whole_and_can_be_changed_and_compacted() {
    let site = Site::new();
    std::fs::write(&site.path, STORE).unwrap();
    assert_sound(&site.open());
    assert_eq!(archive_of(&site.open()), ARCHIVE);
    Compaction::of(&site.path).run().unwrap();
    assert_eq!(archive_of(&site.open()), ARCHIVE);

    std::fs::write(&site.path, STORE).unwrap();
    let store = site.open();
    let mut tx = store.write().unwrap();
    let people: Soup = tx.soup("people").unwrap();
    assert!(tx.add(people, &person(100)).is_err());
    assert_eq!(tx.add(people, &person(500)).unwrap().id(), 121);
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn an_archive_of_version_1_restores() {
    let site = Site::with_page_size(PAGE_BYTES);
    assert_eq!(archive_of(&site.options.restore(&site.path, ARCHIVE.as_bytes()).unwrap()), ARCHIVE);
}

/// `SMOLSOUP_SAVE_SPECIMEN=PATH` saves it and its archive, as the fixture of a new format.
#[test]
fn the_specimen_has_every_kind_of_block() {
    let site = Site::with_page_size(PAGE_BYTES);
    fill_specimen(&site.open()).unwrap();
    let store = site.open();
    let kinds: BTreeSet<_> = store.stats().unwrap().blocks.into_keys().collect();
    let wanted = "array,blob,dict,f32,f64,holey array,index branch,index leaf,integer,long blob,\
        map,object table,packed f32,packed f64,packed i16,packed i32,packed i64,packed i8,\
        packed u8,pairs,reference,root,segmented map,segments,shape,string,symbol,symbol table,\
        trailer,trie node,weak reference";
    assert_eq!(kinds, wanted.split(',').collect());

    if let Some(path) = std::env::var_os("SMOLSOUP_SAVE_SPECIMEN").map(std::path::PathBuf::from) {
        std::fs::write(path.with_extension("soup"), site.bytes()).unwrap();
        std::fs::write(path.with_extension("jsonl"), archive_of(&store)).unwrap();
    }
}
