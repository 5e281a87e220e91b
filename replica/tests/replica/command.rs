//! The command, as scripts call it.

use std::process::Command;

use crate::site::{Process, Site, wait_until};

/// The exit status, and all that it printed.
pub fn outcome(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[track_caller]
fn run(site: &Site, line: &str, status: i32, phrase: &str) -> String {
    let line = line.replace("URL", &site.url());
    let (found, text) = outcome(&mut site.command(&Vec::from_iter(line.split(' '))));
    assert!(found == status && text.contains(phrase), "{found}: {text}");
    text
}

#[test]
fn a_store_is_pushed_listed_restored_followed_and_pruned() {
    let mut site = Site::new(1, None);
    run(&site, "list URL", 1, "has no state");
    run(&site, "push s URL", 1, "does not exist");
    assert!(!site.path("replica").exists());
    let store = site.open("s");
    for _ in 0..3 {
        (0..2).for_each(|_| site.change(&store));
        run(&site, "push s URL --once", 0, "Pushed commit");
    }
    run(&site, "push s URL --once", 0, "nothing new");
    let listed: Vec<serde_json::Value> =
        run(&site, "list URL", 0, "").lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(Vec::from_iter(listed.iter().map(|state| &state["commit"])), [2, 4, 6]);

    run(&site, "restore URL a --commit 2", 0, "Restored commit 2");
    run(
        &site,
        &format!("restore URL b --time {}", listed[1]["time"].as_str().unwrap()),
        0,
        "Restored commit 4",
    );
    run(&site, "restore URL c --time 2999-01-01T00:00:00+05:30", 0, "Restored commit 6");
    [("a", 2), ("b", 4), ("c", 6)]
        .into_iter()
        .for_each(|(name, commit)| site.assert_holds(&site.path(name), commit));
    run(&site, "restore URL a", 1, "already exists");
    run(&site, "restore URL d --commit 3", 1, "2 and 4");
    run(&site, "restore URL d --time 2001-01-01T00:00:00Z", 1, "The oldest is of");
    run(&site, "restore URL d --time 2999-01-01T00:00:00", 2, "offset");
    run(&site, "push a URL --once", 1, "--new-timeline");

    let url = site.url();
    let running = [["push", "s", &url], ["follow", &url, "f"]]
        .map(|arguments| Process::start(site.command(&arguments)));
    site.change(&store);
    wait_until(|| {
        smolsoup::Store::open_read_only(site.path("f"))
            .is_ok_and(|own| own.read().unwrap().commit_number() == 7)
    });
    run(&site, "promote f", 1, "stop that first");
    drop(running);
    run(&site, "promote f", 0, "Promoted");
    run(&site, "prune URL --keep 1h", 0, "pruned: 0");
    run(&site, "prune URL --keep 0s", 0, "pruned: 3");
    run(&site, "verify URL", 0, "1 of 1");
}

#[test]
fn a_bad_address_is_refused_and_never_repeated() {
    let site = Site::new(2, None);
    for url in [
        "replica",
        "file://replica",
        "file:replica",
        "ftp://host/x",
        "s3://name:hunter2@bucket/x",
        "s3://bucket/x?key=hunter2",
    ] {
        assert!(
            !run(&site, &format!("list {url}"), 1, "address cannot be used").contains("hunter2")
        );
    }
}

#[test]
#[cfg(unix)]
fn the_replica_and_the_restore_of_a_private_store_are_private() {
    use std::os::unix::fs::PermissionsExt;

    let mut site = Site::new(3, None);
    let store = site.open("s");
    std::fs::set_permissions(store.path(), PermissionsExt::from_mode(0o600)).unwrap();
    run(&site, "push s URL --once", 0, "Pushed");
    run(&site, "restore URL r", 0, "Restored");
    assert_eq!(
        ["replica", "r"]
            .map(|name| site.path(name).metadata().unwrap().permissions().mode() & 0o077),
        [0, 0]
    );
}

/// The exit status of a command that nobody listens to.
fn status_with_closed_pipes(site: &Site, arguments: &[&str]) -> i32 {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = site.command(arguments);
    command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap().code().unwrap()
}

#[test]
fn a_closed_pipe_changes_no_exit_status() {
    let mut site = Site::new(4, None);
    let store = site.open("s");
    site.push_changes(&store, &site.replica(), 3);
    let url = site.url();
    let calls = [
        &["verify", &url][..],
        &["list", &url],
        &["restore", &url, "restored"],
        &["follow", &url, "follower", "--once"],
        &["promote", "follower"],
        &["push", "s", &url, "--once"],
        &["prune", &url, "--keep", "0s"],
    ];
    for call in calls {
        assert_eq!(status_with_closed_pipes(&site, call), 0, "{call:?}");
    }

    // The oldest state is sound, so `list` has a line to print.
    site.push_changes(&store, &site.replica(), 2);
    std::fs::write(site.objects().iter().nth_back(1).unwrap(), "damage").unwrap();
    drop(store);
    for name in ["restored", "follower", "s"] {
        std::fs::remove_file(site.path(name)).unwrap();
    }
    for call in calls {
        assert_eq!(status_with_closed_pipes(&site, call), 1, "{call:?}");
    }
}
