//! A power cut at any moment leaves the last acknowledged commit or the one in flight.

use std::collections::BTreeSet;
use std::ops::Range;

use smolsoup::io::Io;
use smolsoup::{Soup, value};
use smolsoup_storage::simulation::{Fault, SimulatedDisk};

use crate::fixtures::fill;
use crate::workload::{ENCRYPTED, Workload, options_on};

/// A workload that has run to its end, or to where `fault` stopped it.
fn finished(seed: u64, transactions: usize, fault: Option<(usize, Fault)>) -> Workload {
    let (mut workload, store) = Workload::create(seed);
    if let Some((after, fault)) = fault {
        workload.disk.inject(workload.created + after, fault);
    }
    let outcome = workload.run(&store, transactions).and(workload.close(store));
    assert!(outcome.is_ok() || fault.is_some(), "{outcome:?}");
    workload.disk.heal();
    workload
}

/// Each of these gives the number of crash states that it has tried.
fn cut_once(seeds: Range<u64>) -> u64 {
    let mut events = BTreeSet::new();
    let mut states = 0;
    for seed in seeds {
        let workload = finished(seed, 30, None);
        let survived = workload.cut_everywhere(workload.created, 3);
        states += survived.unwrap_or_else(|cut| panic!("seed {seed}, cut at {cut}"));
        events.extend(workload.events);
    }
    // The file does not shrink on Windows.
    assert_eq!(
        events.len(),
        if cfg!(windows) { 7 } else { 8 },
        "only these were covered: {events:?}"
    );
    states
}

fn cut_again_during_recovery(seeds: Range<u64>) -> u64 {
    let mut states = 0;
    for seed in seeds {
        let workload = finished(1 << 20 | seed, 12, None);
        for cut in workload.created..workload.disk.operations() {
            let image = workload.disk.after_power_cut(cut, cut as u64);
            std::fs::write(&workload.site.path, &image).unwrap();
            let disk = SimulatedDisk::new(image);
            drop(options_on(&workload.site, &disk).open(&workload.site.path).unwrap());
            for second in 1..=disk.operations() {
                let image = disk.after_power_cut(second, (cut + second) as u64);
                assert!(workload.survives_as(&image, cut), "seed {seed}, cuts at {cut}, {second}");
                states += 1;
            }
        }
    }
    states
}

fn kill_restart_and_cut(seeds: Range<u64>) -> u64 {
    let mut states = 0;
    for seed in seeds.map(|seed| 2 << 20 | seed) {
        let whole = finished(seed, 6, None);
        for killed in 0..whole.disk.operations() - whole.created {
            let mut workload = finished(seed, 6, Some((killed, Fault::Kill)));
            let restarted = workload.disk.operations();
            let store = workload.restart();
            workload.run(&store, 1).unwrap();
            let survived = workload.cut_everywhere(restarted, 1);
            states += survived.unwrap_or_else(|cut| panic!("seed {seed}, {killed}, cut at {cut}"));
        }
    }
    states
}

#[track_caller]
fn assert_at_least(wanted: u64, states: u64) {
    println!("{states} crash states");
    assert!(states >= wanted, "only {states} crash states");
}

#[test]
fn a_cut_after_any_operation_loses_no_acknowledged_commit() {
    assert_at_least(7_000, cut_once(0..5));
}

#[test]
fn a_second_cut_during_recovery_loses_nothing_either() {
    assert_at_least(1_000, cut_again_during_recovery(0..6));
}

#[test]
fn a_kill_then_a_restart_then_a_cut_loses_nothing() {
    assert_at_least(2_000, kill_restart_and_cut(0..2));
}

#[test]
fn an_encrypted_store_survives_the_same_cuts() {
    assert_at_least(4_000, cut_once(ENCRYPTED..ENCRYPTED + 4));
    assert_at_least(300, cut_again_during_recovery(ENCRYPTED..ENCRYPTED + 2));
    assert_at_least(300, kill_restart_and_cut(ENCRYPTED..ENCRYPTED + 1));
}

#[test]
fn packed_records_survive_a_cut_while_they_are_added_changed_and_collected() {
    let (mut workload, store) = Workload::create(0);
    for round in 0..6 {
        let mut tx = store.write().unwrap();
        let soup = tx.soup("counts").unwrap();
        for n in 0..120 {
            tx.add(soup, &value!({"n": n % 10})).unwrap();
        }
        tx.set(soup.reference(55), "n", &round).unwrap();
        tx.set(soup.reference(50 + round), "n", "unpacked").unwrap();
        workload.commit(tx).unwrap();
    }
    assert!(store.stats().unwrap().blocks["record"].0 > 100);
    workload.close(store).unwrap();
    assert_at_least(100, workload.cut_everywhere(workload.created, 4).unwrap());
}

#[test]
#[ignore = "takes many minutes"]
fn slow_a_million_crash_states_lose_nothing() {
    let states = std::thread::scope(|scope| {
        let others =
            scope.spawn(|| cut_again_during_recovery(10..600) + kill_restart_and_cut(10..310));
        cut_once(10..300) + others.join().unwrap()
    });
    assert_at_least(1_000_000, states);
}

#[test]
fn the_simulation_notices_a_skipped_sync() {
    for skipped in [0, 20, 40] {
        let workload = finished(1, 12, Some((skipped, Fault::SkipSync)));
        assert!(workload.cut_everywhere(workload.created, 8).is_err(), "the sync after {skipped}");
    }
}

#[test]
fn the_simulation_notices_an_extent_that_is_reused_before_the_commit_that_frees_it() {
    for is_early in [false, true] {
        let (mut workload, store) = Workload::create(0);
        fill(&store, 5);
        workload.commit(store.write().unwrap()).unwrap();
        let filled = workload.disk.operations();
        let extent = store.read().unwrap().pages()[0].file_offset;
        let file = std::fs::File::options().write(true).open(&workload.site.path).unwrap();
        let disk = workload.disk.clone();
        let reuse = || disk.write(&file, extent, &[0xAA; 4096]).unwrap();

        let mut tx = store.write().unwrap();
        let people: Soup = tx.soup("people").unwrap();
        tx.clear_soup(people).unwrap();
        is_early.then(reuse);
        workload.commit(tx).unwrap();
        (!is_early).then(reuse);
        assert_eq!(workload.cut_everywhere(filled, 8).is_err(), is_early);
    }
}
