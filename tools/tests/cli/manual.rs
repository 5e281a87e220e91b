//! The manual's examples of the command.

#[path = "../../../tests/manual/pages.rs"]
mod pages;
#[path = "../../../tests/manual/shell.rs"]
mod shell;

#[test]
fn the_shell_examples_in_the_manual_succeed_and_print_what_it_shows() {
    let mut blocks = 0;
    for page in pages::pages().iter().filter(|page| !shell::is_about_replicas(page)) {
        let folder = tempfile::tempdir().unwrap();
        blocks += shell::run_examples(page, env!("CARGO_BIN_EXE_smolsoup"), folder.path());
    }
    assert!(blocks >= 15);
}
