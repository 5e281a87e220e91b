//! A compaction can give a named snapshot a page with the very bytes of a current one.

use smolsoup::{Soup, Store, value};
use smolsoup_replica::Replica;

#[test]
fn an_unchanged_store_with_twin_pages_is_not_taken_for_one_that_has_diverged() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.soup");
    let store = Store::create(&path).unwrap();
    store.create_snapshot("empty").unwrap();
    let mut tx = store.write().unwrap();
    let things: Soup = tx.soup("things").unwrap();
    tx.add(things, &value!(1)).unwrap();
    tx.commit().unwrap();
    store.create_snapshot("filled").unwrap();
    store.restore_snapshot("empty").unwrap();
    store.create_snapshot("empty again").unwrap();
    store.restore_snapshot("filled").unwrap();
    store.close().unwrap();
    smolsoup::compact(&path).unwrap();

    let mut pusher = Replica::in_folder(folder.path().join("replica")).unwrap().pusher(&path);
    assert!(pusher.push().unwrap().is_some());
    assert_eq!(pusher.push().unwrap(), None);
}
