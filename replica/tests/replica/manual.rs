//! The manual's examples of the command.

#[path = "../../../tests/manual/pages.rs"]
mod pages;
#[path = "../../../tests/manual/shell.rs"]
mod shell;

use smolsoup::Store;

#[test]
fn the_shell_examples_in_the_manual_succeed_and_make_a_second_store_with_the_same_data() {
    let mut copies = 0;
    for page in pages::pages().iter().filter(|page| shell::is_about_replicas(page)) {
        let folder = tempfile::tempdir().unwrap();
        let mut tx = Store::create(folder.path().join("notes.soup")).unwrap().write().unwrap();
        tx.set_root("motto", "Leeks first").unwrap();
        tx.commit().unwrap();

        shell::run_examples(page, env!("CARGO_BIN_EXE_smolsoup-replica"), folder.path());
        for name in ["restored.soup", "phone.soup"] {
            if let Ok(copy) = Store::open(folder.path().join(name)) {
                let snapshot = copy.read().unwrap();
                assert_eq!(snapshot.root("motto").unwrap().as_str(), Some("Leeks first"));
                copies += 1;
            }
        }
    }
    assert_eq!(copies, 2);
}
