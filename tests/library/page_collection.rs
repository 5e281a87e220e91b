//! Pages are collected, split and merged alone, and nobody notices.

use smolsoup::inspect::PageInfo;
use smolsoup::{OwnedValue, value};

use crate::fixtures::{Site, assert_sound, fill, pages_of, person, temporary};

fn extent<'f>(file: &'f [u8], page: &PageInfo) -> &'f [u8] {
    &file[page.file_offset as usize..][..page.used_bytes as usize]
}

#[test]
fn collecting_a_page_changes_no_other_and_references_into_it_still_resolve() {
    let site = Site::with_page_size(16 << 10);
    let store = site.open();
    let (people, references) = fill(&store, 1000);
    let mut tx = store.write().unwrap();
    let fans = tx.soup("fans").unwrap();
    let fan = tx.add(fans, &value!({"of": references[500]})).unwrap();
    tx.set(references[500], "fan", &fan).unwrap();
    tx.commit().unwrap();
    let before = store.read().unwrap();
    let file_before = site.bytes();

    let mut tx = store.write().unwrap();
    tx.set(references[500], "age", &1).unwrap();
    tx.commit_and_compact().unwrap();

    let after = store.read().unwrap();
    let file_after = site.bytes();
    let pages = before.pages().into_iter().zip(after.pages());
    let (moved, stayed): (Vec<_>, Vec<_>) =
        pages.partition(|(old, new)| old.file_offset != new.file_offset);
    assert_eq!((moved.len(), moved[0].1.dead_bytes), (1, 0));
    assert!(moved[0].1.ids.as_ref().unwrap().contains(&501) && pages_of(&after, people).len() > 5);
    for (old, new) in stayed {
        assert_eq!(extent(&file_before, &old), extent(&file_after, &new));
    }
    let fan = after.entry(fan).unwrap().value();
    assert_eq!(after.follow(fan, "of.fan.of.name").unwrap().as_str(), Some("Person number 501"));
}

#[test]
fn a_borrowed_string_is_unchanged_by_collection_and_growth() {
    let site = Site::with_page_size(16 << 10);
    let store = site.open();
    let (people, references) = fill(&store, 10);
    let snapshot = store.read().unwrap();
    let name = snapshot.entry(references[3]).unwrap().get("name").as_str().unwrap();

    for round in 0..40 {
        let mut tx = store.write().unwrap();
        tx.replace(references[3], &person(100 + round)).unwrap();
        tx.add(people, &OwnedValue::Blob(vec![round as u8; 2 << 20])).unwrap();
        tx.commit_and_compact().unwrap();
    }
    assert!(store.file_bytes().unwrap() > 80 << 20);
    drop(store);
    assert_eq!(name, "Person number 4");
    assert_eq!(snapshot.load(references[3]).unwrap(), Some(person(4)));
}

#[test]
fn a_page_that_outgrows_its_size_is_split_and_thin_pages_are_merged() {
    let store = temporary(16 << 10);
    let (people, references) = fill(&store, 100);
    let page_count = || pages_of(&store.read().unwrap(), people).len();
    assert_eq!(page_count(), 1);

    let mut tx = store.write().unwrap();
    for (n, &person) in references.iter().enumerate() {
        tx.set(person, "story", &format!("{n:01000}")).unwrap();
    }
    tx.commit().unwrap();
    assert!((6..=8).contains(&page_count()), "{}", page_count());

    for &person in &references {
        let mut tx = store.write().unwrap();
        tx.remove_at(person, "story").unwrap();
        tx.commit().unwrap();
    }
    assert!(page_count() <= 2, "{}", page_count());
    assert_sound(&store);
}

#[test]
fn an_entry_too_big_for_a_page_gets_one_of_its_own() {
    let store = temporary(16 << 10);
    let (people, references) = fill(&store, 50);
    let mut tx = store.write().unwrap();
    tx.set(references[20], "photo", &vec![7_u8; 100_000]).unwrap();
    tx.commit().unwrap();

    let pages = pages_of(&store.read().unwrap(), people);
    assert_eq!(pages.iter().map(|page| page.entries).collect::<Vec<_>>(), [20, 1, 29]);
}

#[test]
fn a_table_with_most_ids_gone_is_sparse_and_still_finds_the_rest() {
    let store = temporary(1 << 20);
    let mut tx = store.write().unwrap();
    let numbers = tx.soup::<u64>("numbers").unwrap();
    let is_kept = |n: u64| n.is_multiple_of(3) && !(500..90_000).contains(&n);
    for n in 1..100_000 {
        let entry = tx.add(numbers, &n).unwrap();
        assert!(is_kept(n) || tx.remove(entry).unwrap());
    }
    tx.commit_and_compact().unwrap();

    let snapshot = store.read().unwrap();
    assert!(snapshot.pages()[0].used_bytes < 20_000);
    assert!((0..100_100).all(|n| snapshot.load(numbers.reference(n)).unwrap()
        == (is_kept(n) && (1..100_000).contains(&n)).then_some(n)));
    assert!(
        snapshot
            .entries(numbers)
            .rev()
            .map(|entry| entry.unwrap().id())
            .eq((1..100_000).rev().filter(|&n| is_kept(n)))
    );
}

#[test]
fn the_two_ends_of_a_walk_meet_once() {
    let store = temporary(1024);
    let (people, _) = fill(&store, 41);
    let snapshot = store.read().unwrap();
    let mut entries = snapshot.entries(people);
    let mut ids = Vec::new();
    while let Some(entry) = if ids.len() % 2 == 0 { entries.next() } else { entries.next_back() } {
        ids.push(entry.unwrap().id());
    }
    ids.sort();
    assert_eq!(ids, (1..=41).collect::<Vec<_>>());
    assert!(entries.next().is_none() && entries.next_back().is_none());
}
