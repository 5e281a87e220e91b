//! `smolsoup-replica sync`, as scripts call it.

use std::path::Path;
use std::process::Command;

use smolsoup::Store;

use crate::pair::write;

#[track_caller]
fn run(folder: &Path, password: Option<&str>, line: &str, status: i32, phrase: &str) {
    let url = url::Url::from_file_path(folder.join("log")).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_smolsoup-replica"));
    command
        .current_dir(folder)
        .args(line.replace("URL", url.as_str()).split(' '))
        .env_remove("SMOLSOUP_PASSWORD");
    let output = command.envs(password.map(|own| ("SMOLSOUP_PASSWORD", own))).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        output.status.code() == Some(status) && text.contains(phrase),
        "{}: {text}",
        output.status
    );
}

#[test]
fn the_command_starts_a_log_makes_a_store_from_it_and_merges_both_ways() {
    for password in [None, Some("leek")] {
        let folder = tempfile::tempdir().unwrap();
        let run = |line, status, phrase| run(folder.path(), password, line, status, phrase);
        let options =
            Store::options().key(password.map(|own| smolsoup::Key::password_with_cost(own, 1, 1)));
        run("sync b URL --once", 1, "no store has started a log");
        let a = options.create(folder.path().join("a")).unwrap();
        write(&a, |tx| tx.set_root("colour", "red"));
        run("sync a URL --once", 0, "and sent");
        run("sync b URL --once", 0, "Made b from the log");
        let b = options.open(folder.path().join("b")).unwrap();
        write(&a, |tx| tx.set_root("colour", "green"));
        write(&b, |tx| tx.set_root("colour", "blue"));
        run("sync a URL --once", 0, "and sent");
        run("sync b URL --once", 0, "New conflicts: 1");
        run("sync a URL --prune", 0, "Objects deleted: 3");
        assert_eq!(a.read().unwrap().conflicts().unwrap()[0].lost, Some("blue".into()));
        run(
            "sync a URL2 --once",
            1,
            if password.is_none() { "smolsoup-replica leave" } else { "no store has started" },
        );
        run("leave a", 0, "no longer syncs");
        run("sync a URL2 --once", 0, "and sent");
    }
}
