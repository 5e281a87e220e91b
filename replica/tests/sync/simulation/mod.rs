//! From 2 to 8 devices edit, migrate, crash and are copied at random, and sync through a log that fails.
//!
//! In the end all have the same data. Every rule has held in every commit. Every value that was written is there, is
//! kept as a conflict, or was taken away by a device that had it.

mod contents;
mod edits;
mod network;
mod structs;
mod world;

use std::collections::BTreeSet;
use std::panic::catch_unwind;
use std::sync::Arc;

use smolsoup_replica::{SharedLog, Transport};

use self::network::Sabotage;
use self::world::World;
use crate::memory::Memory;

const STEPS: usize = 200;

fn run(seed: u64, log: Arc<dyn Transport>, sabotage: Option<Sabotage>) -> BTreeSet<String> {
    println!("seed {seed}");
    let world = World::new(seed, log, sabotage);
    for _ in 0..STEPS {
        world.step();
    }
    world.finish();
    world.events.lock().unwrap().clone()
}

fn run_in_memory(seed: u64) -> BTreeSet<String> {
    run(seed, Arc::new(Memory::default()), None)
}

/// - 40: a copy of a copy counted twice.
/// - 179, 473, 881: an edit to a loose object was lost.
/// - 958: a copy of an overwritten file mixed up two objects.
/// - 4150: a copy of a migrated store refused its own link to an entry that a step had made.
/// - 4196, 5259: the accounts missed what an undo took out of a loose object that was out of sight.
/// - 5660: a copy of an overwritten file dropped inherited edits that its original had never sent.
const SEEDS_THAT_HAVE_FAILED: [u64; 9] = [40, 179, 473, 881, 958, 4150, 4196, 5259, 5660];

#[test]
fn devices_converge_keep_their_rules_and_lose_no_value() {
    let events = BTreeSet::from_iter((0..21).chain(SEEDS_THAT_HAVE_FAILED).flat_map(run_in_memory));
    let expected = [
        "BothChanged",
        "DeadLink",
        "Duplicate",
        "Edited",
        "Removed",
        "StillReferredTo",
        "compaction",
        "copy",
        "download",
        "exact counter",
        "failure",
        "late arrival",
        "prune",
        "rollback",
        "told to upgrade",
        "undo",
    ];
    assert_eq!(
        Vec::from_iter(expected.into_iter().filter(|&event| !events.contains(event))),
        [""; 0]
    );
}

#[test]
#[ignore = "slow; SMOLSOUP_SEEDS can choose them, as 1000..2000"]
fn devices_converge_for_many_seeds() {
    let seeds = std::env::var("SMOLSOUP_SEEDS").unwrap_or("21..1000".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let failed = (first.parse().unwrap()..end.parse().unwrap())
        .filter(|&seed| catch_unwind(|| run_in_memory(seed)).is_err());
    assert_eq!(Vec::from_iter(failed), [0; 0], "these seeds have failed");
}

#[test]
fn the_simulation_fails_when_the_protocol_is_broken() {
    for sabotage in [Sabotage::Overwrites, Sabotage::DropsEntries, Sabotage::HidesFloors] {
        let fails =
            |seed| catch_unwind(|| run(seed, Arc::new(Memory::default()), Some(sabotage))).is_err();
        assert!((1..12).any(fails));
    }
}

#[test]
#[ignore = "needs an S3 server"]
fn s3_devices_converge_keep_their_rules_and_lose_no_value() {
    let bucket = std::env::var("SMOLSOUP_S3").expect("SMOLSOUP_S3 names a bucket");
    for seed in [3, 4, 6] {
        let log = SharedLog::at(&format!("{bucket}/sync {}", fastrand::u64(..))).unwrap();
        assert!(run(seed, log.transport(), None).contains("failure"));
    }
}
