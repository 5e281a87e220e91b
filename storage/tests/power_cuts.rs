//! A power cut at any moment leaves the last acknowledged commit or the one in flight.
//!
//! `SMOLSOUP_CRASH_SEEDS` multiplies the number of workloads, for a longer run.

mod fixture;

use fixture::history::History;
use fixture::*;
use smolsoup_storage::simulation::{Fault, SimulatedDisk};

fn seeds(count: u64) -> std::ops::Range<u64> {
    0..count * std::env::var("SMOLSOUP_CRASH_SEEDS").map_or(1, |times| times.parse().unwrap())
}

/// Creates a store, runs a workload and closes it. Also returns when the store got its name.
fn workload(seed: u64, steps: usize, fault: Option<(usize, Fault)>) -> (Scratch, History, usize) {
    let scratch = Scratch::new();
    let (pager, disk) = scratch.create_simulated();
    let created = disk.operations();
    if let Some((after, fault)) = fault {
        disk.inject(created + after, fault);
    }
    let mut history = History::new(disk, seed);
    let outcome = history.run(&pager, steps).and(history.close(pager));
    assert!(outcome.is_ok() || fault.is_some());
    history.disk.heal();
    (scratch, history, created)
}

#[test]
fn a_cut_after_any_operation_loses_no_acknowledged_commit() {
    for seed in seeds(8) {
        let (_scratch, history, created) = workload(seed, 30, None);
        assert_eq!(history.first_loss(created, 5), None, "seed {seed}");
    }
}

#[test]
fn a_second_cut_during_recovery_loses_nothing_either() {
    let scratch = Scratch::new();
    let second_scratch = Scratch::new();
    for seed in seeds(3) {
        let (_scratch, history, created) = workload(100 + seed, 15, None);
        for cut in created..history.disk.operations() {
            let image = history.disk.after_power_cut(cut, cut as u64);
            scratch.set_bytes(&image);
            let disk = SimulatedDisk::new(image);
            drop(scratch.open_on(disk.clone()).unwrap());
            for second_cut in 1..=disk.operations() {
                let image = disk.after_power_cut(second_cut, (cut + second_cut) as u64);
                assert!(history.survives_as(&image, cut, &second_scratch), "seed {seed}, {cut}");
            }
        }
    }
}

fn restart_and_cut_after(fault: Fault) {
    for seed in seeds(2) {
        let (_scratch, whole, created) = workload(200 + seed, 10, None);
        for struck in 0..whole.disk.operations() - created {
            let (scratch, mut history, _) = workload(200 + seed, 10, Some((struck, fault)));
            let restarted = history.disk.operations();
            let pager = history.reopen(&scratch);
            history.run(&pager, 2).unwrap();
            assert_eq!(history.first_loss(restarted, 1), None, "seed {seed}, struck at {struck}");
        }
    }
}

#[test]
fn a_kill_then_a_restart_then_a_cut_loses_nothing() {
    restart_and_cut_after(Fault::Kill);
}

#[test]
fn a_failed_disk_then_a_restart_then_a_cut_loses_nothing() {
    restart_and_cut_after(Fault::FailForGood);
}

#[test]
fn the_simulation_notices_a_skipped_sync() {
    for skipped in [0, 10, 20] {
        let (_scratch, history, created) = workload(1, 12, Some((skipped, Fault::SkipSync)));
        assert!(history.first_loss(created, 8).is_some(), "the sync after operation {skipped}");
    }
}

#[test]
fn the_simulation_notices_a_large_commit_that_does_not_sync_its_data_first() {
    let scratch = Scratch::new();
    let (pager, disk) = scratch.create_simulated();
    disk.inject(0, Fault::SkipSync);
    put_pages(&pager, 0..70, b"more pages than a small commit has");
    let record_written = disk.operations() - 2;

    let crashed = Scratch::new();
    assert!((0..40).any(|seed| {
        crashed.set_bytes(&disk.after_power_cut(record_written, seed));
        let commit = crashed.open(smolsoup_storage::Access::ReadOnly).unwrap().latest().unwrap();
        commit.directory().iter().any(|page| page.reader().verify_all().is_err())
    }));
}
