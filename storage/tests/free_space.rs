//! Space is reused, and given back.

mod fixture;

use std::sync::Arc;

use fixture::*;
use smolsoup_storage::*;

const BODY: &[u8] = &[1; 52_000];
const EXTENT_BYTES: u64 = 64 << 10;

fn layout(pager: &Pager) -> Layout {
    let layout = pager.layout(&pager.latest().unwrap()).unwrap();
    let own = layout.header_bytes + layout.checkpoint.map_or(0, |at| at.capacity_bytes());
    assert_eq!(
        own + layout.page_bytes + layout.snapshot_bytes + layout.free_bytes,
        layout.file_bytes
    );
    layout
}

/// The file's length. Windows does not truncate a mapped file, so there it is less the free space.
fn kept_bytes(pager: &Pager) -> u64 {
    let layout = layout(pager);
    layout.file_bytes - if cfg!(windows) { layout.free_bytes } else { 0 }
}

#[test]
fn a_tiny_store_stays_a_tiny_file() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    assert_eq!(pager.file_bytes().unwrap(), 12 << 10);
    for round in 0..500 {
        put_pages(&pager, round % 3 / 2..2, b"tiny");
        assert!(layout(&pager).file_bytes <= 28 << 10 && layout(&pager).checkpoint.is_none());
    }
}

#[test]
fn an_aborted_transaction_gives_its_space_back_at_once() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    put_pages(&pager, 0..2, BODY);
    let before = pager.file_bytes().unwrap();
    let _transaction = pager.begin().unwrap();
    for body in [BODY, &vec![2; 3 << 20]] {
        let pages: Vec<_> =
            (0..5).map(|id| write(&pager, id, body, Tail::Eighth).unwrap()).collect();
        assert!(pager.file_bytes().unwrap() > before);
        drop(pages);
        assert_eq!(kept_bytes(&pager), before);
    }
}

#[test]
fn a_draft_filled_once_has_no_holes() {
    let scratch = Scratch::new();
    let pager = scratch.draft_on(Arc::new(Unsynced)).unwrap();
    let big = vec![1; 3 << 20];
    change(&pager, |directory| {
        for id in 0..100 {
            let body = if id % 33 == 0 { &big } else { &BODY[id * 99..] };
            directory.put(write(&pager, id as u64, body, Tail::None).unwrap());
        }
    });
    pager.publish(Publish::New).unwrap();
    assert_eq!(layout(&pager).free_bytes, 0);
    assert!(layout(&pager).checkpoint.is_some());
    assert!(pager.latest().unwrap().directory().iter().all(|page| page.room() < 4096));
}

#[test]
fn small_commits_move_survivors_down_one_at_a_time_and_then_stop() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    put_pages(&pager, 0..100, BODY);
    let mut before = change(&pager, |directory| {
        directory.remove_owner(OWNER);
        (0..10).for_each(|id| directory.put(write(&pager, id, BODY, Tail::Quarter).unwrap()));
    });
    let mut moves = 0;
    for _ in 0..60 {
        let after = append_to_first(&pager, b"x");
        let pairs = before.directory().iter().zip(after.directory().iter());
        let moved = pairs.filter(|(old, new)| old.extent() != new.extent()).count();
        assert!(moved <= 1);
        moves += moved;
        before = after;
    }
    assert_eq!(moves, 10);
    assert!(kept_bytes(&pager) < 11 * EXTENT_BYTES);
    assert!(
        before
            .directory()
            .iter()
            .all(|page| page.reader().is_verified() && page.recheck().is_empty())
    );
}

#[test]
#[cfg_attr(windows, ignore = "Windows does not truncate a mapped file")]
fn a_checkpoint_does_not_keep_the_file_long() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    put_pages(&pager, 0..300, b"small");
    change(&pager, |directory| {
        (150..300u64).for_each(|id| directory.remove(OWNER, &id.to_be_bytes()))
    });
    (0..5).for_each(|_| drop(change(&pager, |_| {})));
    assert!(layout(&pager).checkpoint.is_some() && layout(&pager).free_bytes <= 32 << 10);
}

#[test]
fn commits_that_rewrite_every_page_need_only_two_copies() {
    let scratch = Scratch::new();
    let pager = scratch.create();
    for _ in 0..20 {
        put_pages(&pager, 0..20, BODY);
        assert!(pager.file_bytes().unwrap() < 41 * EXTENT_BYTES);
    }
}

#[test]
fn a_forgotten_snapshot_costs_one_copy_until_it_is_dropped() {
    for in_another_opening in [false, true] {
        let scratch = Scratch::new();
        let pager = scratch.create();
        put_pages(&pager, 0..20, BODY);
        let reader = in_another_opening.then(|| scratch.open(Access::ReadOnly).unwrap());
        let snapshot = reader.as_ref().unwrap_or(&pager).latest().unwrap();
        for round in 0..500 {
            put_pages(&pager, [round % 20], &[2; 52_000]);
        }
        assert!(pager.file_bytes().unwrap() < 44 * EXTENT_BYTES);
        // Windows does not say where another's lock ends, so that is found only roughly.
        let most_bytes = if cfg!(windows) { 21 } else { 20 } * EXTENT_BYTES;
        assert!((20 * EXTENT_BYTES..=most_bytes).contains(&layout(&pager).snapshot_bytes));
        assert!(snapshot.directory().iter().all(|page| page.recheck().is_empty()));

        drop((reader, snapshot));
        (0..60).for_each(|_| drop(change(&pager, |_| {})));
        assert!(kept_bytes(&pager) < 24 * EXTENT_BYTES);
    }
}
