//! What commits sync and write.

mod fixture;

use std::sync::Arc;

use fixture::*;
use smolsoup_storage::simulation::SimulatedDisk;
use smolsoup_storage::*;

#[test]
fn a_commit_of_one_full_page_syncs_once_and_a_larger_one_twice() {
    let scratch = Scratch::new();
    let (pager, disk) = scratch.create_simulated();
    for (pages, syncs) in [(1, 1), (2, 2)] {
        let before = disk.syncs();
        put_pages(&pager, 0..pages, &vec![1; 5 << 20]);
        assert_eq!(disk.syncs() - before, syncs);
    }
    let reader = scratch.open(Access::ReadOnly).unwrap();
    assert!(reader.latest().unwrap().directory().iter().all(|page| page.recheck().is_empty()));
}

#[test]
fn small_commits_sync_once_and_write_little_with_rewrites_and_checkpoints_included() {
    const COMMITS: usize = 5000;
    let scratch = Scratch::new();
    let body = [1; 30_000];
    let (pager, disk) = scratch.create_simulated();
    put_pages(&pager, 0..200, &body);
    let syncs = disk.syncs();
    let bytes = disk.written_bytes();
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..COMMITS {
        change(&pager, |directory| {
            let id = rng.u64(..200);
            let appended =
                pager.append(&directory.pages(OWNER)[id as usize], &[2; 450], Summary::default());
            directory.put(appended.or_else(|_| write(&pager, id, &body, Tail::Quarter)).unwrap());
        });
    }
    assert_eq!(disk.syncs() - syncs, COMMITS);
    assert!((disk.written_bytes() - bytes) / COMMITS < 10 << 10);
    assert!(pager.file_bytes().unwrap() < 200 * 30_000 * 3 / 2);
}

#[test]
fn opening_reading_and_committing_nothing_do_not_touch_the_file() {
    let scratch = Scratch::new();
    put_pages(&scratch.create(), 0..100, b"body");
    let disk = SimulatedDisk::new(scratch.bytes());
    let pager = scratch.open_on(disk.clone()).unwrap();
    let before = pager.latest().unwrap();
    assert!(Arc::ptr_eq(&before, &change(&pager, |_| {})));
    pager.flush().unwrap();
    pager.close().unwrap();
    assert_eq!(disk.operations(), 0);
    assert!(matches!(pager.latest(), Err(Error::Closed { .. })));
}

#[test]
fn a_deferred_commit_syncs_nothing_and_is_private_until_flushed() {
    let scratch = Scratch::new();
    let (pager, disk) = scratch.create_simulated();
    let reader = scratch.open(Access::ReadOnly).unwrap();
    let syncs = disk.syncs();
    let empty = reader.latest().unwrap();
    let transaction = pager.begin().unwrap();
    let mut directory = Directory::default();
    directory.put(write(&pager, 0, b"later", Tail::None).unwrap());
    let commit = transaction.commit(directory, Durability::Deferred).unwrap();

    assert!(Arc::ptr_eq(&commit, &pager.latest().unwrap()));
    assert!(Arc::ptr_eq(&empty, &reader.latest().unwrap()));
    assert_eq!(disk.syncs(), syncs);
    pager.flush().unwrap();
    assert_eq!(reader.latest().unwrap().number(), commit.number());
}

#[test]
fn a_long_record_gives_way_to_a_checkpoint_and_a_cut_meanwhile_loses_nothing() {
    let scratch = Scratch::new();
    let (pager, disk) = scratch.create_simulated();
    // So many pages just fit in a record.
    put_pages(&pager, 0..50, &[1; 30_000]);
    let mut before_the_checkpoint = None;
    for _ in 0..100 {
        if pager.layout(&pager.latest().unwrap()).unwrap().checkpoint.is_none() {
            before_the_checkpoint = Some((disk.operations(), first_page(&pager).body_len()));
        }
        append_to_first(&pager, b"more");
    }
    let bytes = disk.written_bytes();
    append_to_first(&pager, b"more");
    assert!(disk.written_bytes() - bytes < 1200);

    let (operations, body_len) =
        before_the_checkpoint.expect("the first records listed every page");
    let after_the_cut = Scratch::new();
    for (cut, seed) in
        (operations..operations + 10).flat_map(|cut| (0..4).map(move |seed| (cut, seed)))
    {
        after_the_cut.set_bytes(&disk.after_power_cut(cut, seed));
        let recovered = after_the_cut.open(Access::ReadWrite).unwrap();
        let page = first_page(&recovered);
        assert!(page.body_len() >= body_len && page.recheck().is_empty(), "cut at {cut}");
        assert_eq!(recovered.latest().unwrap().directory().iter().count(), 50);
    }
}
