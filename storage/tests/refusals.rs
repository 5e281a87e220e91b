//! What cannot be opened is named, and left as it was.

mod fixture;

use std::time::Duration;

use fixture::*;
use smolsoup_storage::*;

fn assert_refused(bytes: &[u8], is_expected: fn(&Error) -> bool) {
    let scratch = Scratch::new();
    scratch.set_bytes(bytes);
    for access in [Access::ReadOnly, Access::ReadWrite, Access::Exclusive] {
        let error = scratch.open(access).unwrap_err();
        assert!(is_expected(&error) && error.to_string().contains("test.soup"), "{error}");
        assert!(scratch.bytes() == bytes);
    }
}

fn sound_store() -> Vec<u8> {
    let scratch = Scratch::new();
    put_pages(&scratch.create(), 0..100, b"body");
    scratch.bytes()
}

#[test]
fn a_missing_file_is_not_created() {
    let scratch = Scratch::new();
    assert!(matches!(scratch.open(Access::ReadWrite), Err(Error::NotFound { .. })));
    assert_eq!(scratch.files_in_folder(), 0);
}

#[test]
fn other_files_and_folders_are_not_stores() {
    for bytes in [&b""[..], b"{}", &[0; 20_000]] {
        assert_refused(bytes, |error| matches!(error, Error::NotAStore { .. }));
    }
    let folder = Pager::open(Scratch::new().folder.path(), OpenOptions::default());
    assert!(matches!(folder, Err(Error::NotAStore { .. })));
}

#[test]
fn a_store_cut_short_anywhere_is_refused() {
    let store = sound_store();
    for len in [8, 60, 4096, 12_287, 12_288, store.len() / 2, store.len() - 1] {
        assert_refused(&store[..len], |error| matches!(error, Error::CutShort { .. }));
    }
}

#[test]
fn a_newer_version_or_an_unknown_required_feature_is_refused() {
    for (offset, unknown) in [(8, 4), (16, 2)] {
        let mut store = sound_store();
        store[offset] = unknown;
        assert_refused(&store, |error| matches!(error, Error::NewerFormat { .. }));
    }
}

#[test]
fn a_reader_cannot_write() {
    let scratch = Scratch::new();
    drop(scratch.create());
    let reader = scratch.open(Access::ReadOnly).unwrap();
    assert!(!reader.is_writable());
    assert!(matches!(write(&reader, 0, b"", Tail::None), Err(Error::ReadOnly { .. })));
    assert!(matches!(reader.begin(), Err(Error::ReadOnly { .. })));
}

#[test]
fn a_sole_writer_refuses_and_is_refused_by_other_writers_by_any_name() {
    let scratch = Scratch::new();
    let ordinary = scratch.create();
    assert!(matches!(scratch.open(Access::SoleWriter), Err(Error::Locked { .. })));
    drop(ordinary);
    let first = scratch.open(Access::SoleWriter).unwrap();
    let alias = scratch.folder.path().join("alias");
    std::fs::hard_link(&scratch.path, &alias).unwrap();
    let open = || {
        Pager::open(&alias, OpenOptions { wait: Duration::from_millis(5), ..Default::default() })
    };
    assert!(matches!(open(), Err(Error::Locked { .. })));
    first.close().unwrap();
    assert!(open().is_ok());
}

#[test]
#[cfg_attr(windows, ignore = "a file that is mapped cannot be replaced")]
fn a_waiting_writer_opens_the_file_that_has_the_name_by_then() {
    let scratch = Scratch::new();
    drop(scratch.create());
    let first = scratch.open(Access::SoleWriter).unwrap();
    std::thread::scope(|scope| {
        let options = OpenOptions { wait: Duration::MAX, ..Default::default() };
        let waiting = scope.spawn(|| Pager::open(&scratch.path, options).unwrap().store_id());
        std::thread::sleep(Duration::from_millis(20));
        let other = Scratch::new();
        let replacement = other.create();
        replacement.close().unwrap();
        std::fs::rename(&other.path, &scratch.path).unwrap();
        drop(first);
        assert_eq!(waiting.join().unwrap(), replacement.store_id());
    });
}

#[test]
fn exclusive_access_excludes_and_is_excluded_by_everyone() {
    let scratch = Scratch::new();
    put_pages(&scratch.create(), 0..1, b"body");
    let is_in_use = |access| matches!(scratch.open(access), Err(Error::InUse { .. }));
    let reader = scratch.open(Access::ReadOnly).unwrap();
    let snapshot = reader.latest().unwrap();
    assert!(is_in_use(Access::Exclusive));
    reader.close().unwrap();
    assert!(is_in_use(Access::Exclusive));
    drop(snapshot);

    let _alone = scratch.open(Access::Exclusive).unwrap();
    assert!([Access::ReadOnly, Access::ReadWrite, Access::Exclusive].into_iter().all(is_in_use));
}
