//! A disk that fails gives errors, and keeps the last commit.

mod fixture;

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fixture::history::History;
use fixture::*;
use smolsoup_storage::simulation::{Fault, SimulatedDisk};
use smolsoup_storage::*;

const STEPS: usize = 12;

/// Strikes each operation of a workload in turn, and hands over the store as that left it.
fn strike_everywhere(fault: Fault, then: impl Fn(&Scratch, Pager, History, Result<()>)) {
    for seed in 0..2 {
        for struck in 0.. {
            let scratch = Scratch::new();
            let (pager, disk) = scratch.create_simulated();
            let struck = disk.operations() + struck;
            disk.inject(struck, fault);
            let mut history = History::new(disk, seed);
            let outcome = history.run(&pager, STEPS);
            if history.disk.operations() <= struck {
                break;
            }
            history.disk.heal();
            assert!(history.model.matches(&pager.latest().unwrap()));
            then(&scratch, pager, history, outcome);
        }
    }
}

fn carry_on(scratch: &Scratch, mut pager: Pager, mut history: History, outcome: Result<()>) {
    let failed = history.disk.operations();
    if let Err(Error::SyncFailed { .. }) = outcome {
        assert!(matches!(write(&pager, 0, b"", Tail::None), Err(Error::SyncFailed { .. })));
        assert!(matches!(pager.close(), Err(Error::SyncFailed { .. })));
        assert_eq!(history.disk.operations(), failed, "a failed sync is never retried");
        pager = history.reopen(scratch);
    }
    history.run(&pager, 2).unwrap();
    history.close(pager).unwrap();
    assert!(history.model.matches(&scratch.open(Access::ReadOnly).unwrap().latest().unwrap()));
    assert_eq!(history.first_loss(failed, 1), None);
}

#[test]
fn one_failure_anywhere_leaves_a_store_that_carries_on() {
    strike_everywhere(Fault::FailOnce, carry_on);
}

#[test]
fn writing_works_again_once_a_full_disk_has_room() {
    strike_everywhere(Fault::Full, |scratch, pager, history, outcome| {
        assert!(matches!(outcome, Ok(()) | Err(Error::Io { .. })));
        let reader = scratch.open(Access::ReadOnly).unwrap();
        assert!(reader.latest().unwrap().directory().iter().all(|page| page.recheck().is_empty()));
        carry_on(scratch, pager, history, outcome);
    });
}

#[test]
fn a_commit_whose_sync_failed_does_not_turn_up_later() {
    let scratch = Scratch::new();
    let (pager, disk) = scratch.create_simulated();
    let transaction = pager.begin().unwrap();
    let mut directory = Directory::default();
    directory.put(write(&pager, 0, b"never", Tail::None).unwrap());
    disk.inject(disk.operations() + 1, Fault::FailOnce);
    assert!(matches!(
        transaction.commit(directory, Durability::Durable),
        Err(Error::SyncFailed { .. })
    ));
    drop(pager);
    assert_eq!(scratch.open(Access::ReadWrite).unwrap().latest().unwrap().number().0, 0);
}

#[test]
fn a_creation_that_fails_leaves_no_file() {
    let needed = Scratch::new().create_simulated().1.operations();
    for struck in 0..needed {
        let scratch = Scratch::new();
        let disk = SimulatedDisk::new(Vec::new());
        disk.inject(struck, Fault::FailForGood);
        assert!(scratch.create_on(disk).is_err());
        assert_eq!(scratch.files_in_folder(), 0);
    }
}

/// Once armed, carries out the next write to a slot but reports failure, and then refuses the rest.
#[derive(Default)]
struct LyingSlots {
    armed: AtomicBool,
    has_lied: AtomicBool,
}

#[expect(unsafe_code)]
// SAFETY: writes and resizes are passed on as they are.
unsafe impl Io for LyingSlots {
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let fails = self.armed.load(Relaxed) && offset < 12 << 10;
        if !fails || !self.has_lied.swap(true, Relaxed) {
            SystemIo.write(file, offset, bytes)?;
        }
        if fails { Err(io::Error::other("a slot failed")) } else { Ok(()) }
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        SystemIo.sync(file)
    }

    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()> {
        SystemIo.resize(file, file_bytes)
    }
}

#[test]
fn a_failed_commit_whose_record_may_have_been_written_keeps_its_extents() {
    let scratch = Scratch::new();
    let crashed = Scratch::new();
    let disk = Arc::new(LyingSlots::default());
    let pager = scratch.create_on(disk.clone()).unwrap();
    let pages =
        |body| (0..70).map(|id| write(&pager, id, body, Tail::None).unwrap()).collect::<Vec<_>>();
    let transaction = pager.begin().unwrap();
    let mut directory = Directory::default();
    pages(b"large, so not verified by recovery").into_iter().for_each(|page| directory.put(page));
    disk.armed.store(true, Relaxed);
    assert!(transaction.commit(directory, Durability::Durable).is_err());

    let _next_transaction = pages(b"other");
    crashed.set_bytes(&scratch.bytes());
    let commit = crashed.open(Access::ReadOnly).unwrap().latest().unwrap();
    assert_eq!(commit.directory().iter().filter(|page| page.recheck().is_empty()).count(), 70);
}
