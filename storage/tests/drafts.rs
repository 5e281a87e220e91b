//! A store appears whole or not at all.

mod fixture;

use std::sync::Arc;

use fixture::history::History;
use fixture::*;
use smolsoup_storage::simulation::SimulatedDisk;
use smolsoup_storage::*;

#[test]
fn an_unpublished_draft_never_syncs_and_leaves_nothing() {
    let scratch = Scratch::new();
    let disk = SimulatedDisk::new(Vec::new());
    let draft = scratch.draft_on(disk.clone()).unwrap();
    for _ in 0..20 {
        put_pages(&draft, 0..100, b"temporary");
    }
    assert!(!scratch.path.exists() && draft.file_bytes().unwrap() < 1 << 20);
    assert_eq!(draft.check().unwrap(), [""; 0]);
    draft.close().unwrap();
    drop(draft);
    assert_eq!((disk.syncs(), scratch.files_in_folder()), (0, 0));
}

#[test]
fn publishing_makes_every_commit_durable_and_lets_other_writers_in() {
    let scratch = Scratch::new();
    let mut history = History::new(SimulatedDisk::new(Vec::new()), 5);
    let draft = scratch.draft_on(history.disk.clone()).unwrap();
    history.run(&draft, 30).unwrap();
    draft.publish(Publish::New).unwrap();
    assert!(
        scratch
            .open(Access::ReadWrite)
            .unwrap()
            .begin_within(Some(Default::default()))
            .unwrap()
            .is_ok()
    );

    let crashed = Scratch::new();
    crashed.set_bytes(&history.disk.after_power_cut(history.disk.operations(), 0));
    assert!(history.model.matches(&crashed.open(Access::ReadOnly).unwrap().latest().unwrap()));
}

#[test]
fn a_new_store_never_takes_the_place_of_a_file() {
    let scratch = Scratch::new();
    let draft = scratch.draft_on(Arc::new(Unsynced)).unwrap();
    put_pages(&draft, 0..100, b"kept");
    scratch.set_bytes(b"precious");
    assert!(matches!(draft.publish(Publish::New), Err(Error::AlreadyExists { .. })));
    assert_eq!(scratch.bytes(), b"precious");

    draft.publish(Publish::Replace(scratch.sole_use())).unwrap();
    assert!(first_page(&scratch.open(Access::ReadOnly).unwrap()).recheck().is_empty());
    assert_eq!(scratch.files_in_folder(), 1);
}

#[test]
fn a_store_keeps_its_id_and_page_size() {
    let scratch = Scratch::new();
    let id = Some(StoreId(7));
    let draft = |page_size| {
        Pager::draft(&scratch.path, CreateOptions { page_size, store_id: id, ..Default::default() })
    };
    assert!(matches!(draft(255), Err(Error::OutOfRange { .. })));
    draft(256).unwrap().publish(Publish::New).unwrap();
    let pager = scratch.open(Access::ReadOnly).unwrap();
    assert_eq!((pager.store_id(), pager.page_size()), (StoreId(7), 256));
    assert_ne!(Scratch::new().create().store_id(), Scratch::new().create().store_id());
}

#[cfg(unix)]
#[test]
fn a_new_store_has_the_usual_permissions() {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    let scratch = Scratch::new();
    let ordinary = Scratch::new();
    let mode =
        |scratch: &Scratch| fs::metadata(&scratch.path).unwrap().permissions().mode() & 0o777;
    ordinary.set_bytes(b"");
    drop(scratch.create());
    assert_eq!(mode(&scratch), mode(&ordinary));
}
