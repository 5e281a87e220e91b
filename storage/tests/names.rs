//! Once a store has been reported as made, or a commit as durable, its path leads to it.

mod fixture;

use std::sync::Arc;

use fixture::*;
use smolsoup_storage::simulation::{Fault, Found, SimulatedDisk};
use smolsoup_storage::*;

fn all_found(disk: &SimulatedDisk, operations: usize) -> impl Iterator<Item = Found> {
    (0..32).map(move |seed| disk.path_after_power_cut(operations, seed))
}

fn is_sure(disk: &SimulatedDisk) -> bool {
    all_found(disk, disk.operations()).all(|found| found == Found::ThisFile)
}

/// Publishes a store of one page, with a fault so many operations into that.
fn publish(replaces: bool, fault: Option<(usize, Fault)>) -> (Scratch, Arc<SimulatedDisk>, bool) {
    let scratch = Scratch::new();
    let disk = SimulatedDisk::new(Vec::new());
    let draft = scratch.draft_on(disk.clone()).unwrap();
    put_pages(&draft, [1], b"first");
    if replaces {
        scratch.set_bytes(b"old");
    }
    if let Some((after, fault)) = fault {
        disk.inject(disk.operations() + after, fault);
    }
    let how = if replaces { Publish::Replace(scratch.sole_use()) } else { Publish::New };
    let is_done = draft.publish(how).is_ok();
    drop(draft);
    disk.heal();
    (scratch, disk, is_done)
}

#[test]
fn a_published_store_is_found_after_a_power_cut_and_a_replaced_one_is_never_lost() {
    assert!(is_sure(&publish(false, None).1));
    let (_, disk, _) = publish(true, None);
    assert!(is_sure(&disk));
    assert!(
        (0..disk.operations())
            .flat_map(|cut| all_found(&disk, cut))
            .all(|found| found != Found::Nothing)
    );
}

#[test]
fn that_takes_a_sync_of_the_link_count_and_one_of_the_folder() {
    for (replaces, without) in [false, true].into_iter().zip([Found::Nothing, Found::OldFile]) {
        let shows = |after| {
            let (_, disk, _) = publish(replaces, Some((after, Fault::SkipSync)));
            all_found(&disk, disk.operations()).any(|found| found == without)
        };
        assert!((0..12).any(shows));
    }
}

#[test]
fn a_writer_makes_durable_the_name_that_a_killed_program_left() {
    let mut unsure = 0;
    for after in 0..12 {
        let (scratch, disk, _) = publish(true, Some((after, Fault::Kill)));
        let Ok(writer) = scratch.open_on(disk.clone()) else { continue };
        unsure += u32::from(!is_sure(&disk));
        put_pages(&writer, [2], b"second");
        assert!(is_sure(&disk), "killed after {after}");
    }
    assert!(unsure > 0);
}

#[test]
fn a_new_store_that_is_reported_as_failed_is_not_there() {
    for after in 0..12 {
        let (scratch, _, is_done) = publish(false, Some((after, Fault::FailOnce)));
        assert_eq!(scratch.files_in_folder(), usize::from(is_done), "failed after {after}");
    }
}
