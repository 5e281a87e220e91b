//! `watch`, `snapshot`, `diff` and `conflicts`.

use std::io::{BufRead, BufReader};

use crate::sandbox::{Sandbox, assert_says};

#[test]
fn a_snapshot_is_read_compared_restored_and_dropped() {
    let sandbox = Sandbox::with_entries(r#"[{"name": "Ada", "at": {"zip": 1}}, {"name": "Max"}]"#);
    sandbox.run("snapshot create s monday").ok();
    sandbox.run("snapshot create s monday").fails(1, &["already a snapshot"]);
    for line in
        ["set s t/1 at.zip 2", "delete s t/2", "put s t 3", "put s u 4", "index add s t n name"]
    {
        sandbox.run(line).ok();
    }
    sandbox.write(|tx| tx.set_root("motto", "new"));
    sandbox.run("snapshot create s friday").ok();
    sandbox.run("compact s").ok();

    let lines = r#"{"soup":"t","change":"changed"}
{"object":"t/1","change":"changed","paths":["at.zip"]}
{"object":"t/2","change":"removed"}
{"object":"t/3","change":"added"}
{"object":"u/1","change":"added"}
{"root":"motto","change":"added"}
"#;
    assert_eq!(sandbox.run("diff s monday").ok(), lines);
    assert_eq!(sandbox.run("diff s monday friday").ok(), lines);
    assert_eq!(sandbox.run("diff s friday").ok(), "");
    assert_eq!(sandbox.run("get s t/1 at.zip --snapshot monday").ok(), "1\n");
    for line in [
        "export s t",
        "query s t",
        "dump s",
        "why s t/2",
        "index list s",
        "stats s",
        "check s",
        "backup s b",
    ] {
        sandbox.run(&format!("{line} --snapshot monday")).ok();
        sandbox
            .run(&format!("{line} --snapshot sunday"))
            .fails(1, &["no snapshot named \"sunday\""]);
    }
    assert_eq!(sandbox.run("get b t/2 name").ok(), "\"Max\"\n");
    assert_says(
        &sandbox.run("snapshot list s").ok(),
        &[r#"{"name":"monday","commit":1,"created":"2"#, "friday"],
    );
    assert!(sandbox.stats()["snapshots"]["monday"]["shared_bytes"].as_u64() > Some(0));

    sandbox.run("snapshot restore s monday").ok();
    assert_eq!(sandbox.run("diff s monday").ok(), "");
    assert_eq!(sandbox.run("put s t 5").ok(), "t/4\n");
    sandbox.run("snapshot drop s monday").ok();
    assert_eq!(sandbox.run("snapshot list s").ok().lines().count(), 1);
    sandbox.run("check s").ok();
}

#[test]
fn watch_prints_a_line_for_each_commit_to_its_soup() {
    let sandbox = Sandbox::with_entries("1");
    let mut watch = sandbox.command("watch s t").spawn().unwrap();
    BufReader::new(watch.stderr.take().unwrap()).lines().next();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines();
    let seen = [&["put s other 1", "put s t 2"][..], &["delete s t/1"]].map(|commands| {
        commands.iter().for_each(|line| _ = sandbox.run(line).ok());
        lines.next().unwrap().unwrap()
    });
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert_eq!(seen[0], r#"{"commit":3,"added":["t/2"],"changed":[],"removed":[]}"#);
    assert_eq!(seen[1], r#"{"commit":4,"added":[],"changed":[],"removed":["t/1"]}"#);
}

#[test]
fn conflicts_are_listed_with_both_sides_and_dismissed_by_deleting_them() {
    let sandbox = Sandbox::with_entries(r#"[{"title": "Soup"}, {"title": "Bread"}]"#);
    assert_eq!(sandbox.run("conflicts s").ok(), "");
    sandbox.run("backup s other").ok();
    let other = smolsoup::Store::open(sandbox.path("other")).unwrap();
    let mut tx = other.write().unwrap();
    let entries = tx.soup::<()>("t").unwrap();
    tx.set(entries.reference(1), "title", "Broth\u{1b}[2J").unwrap();
    tx.remove(entries.reference(2)).unwrap();
    let changeset = tx.changeset().unwrap();

    sandbox.run("set s t/1 title 1").ok();
    sandbox.run("set s t/2 title 2").ok();
    sandbox.write(|tx| tx.apply(changeset.as_bytes()).map(drop));
    let first = r#"{"object":"t/1","path":"title","kept":1,"lost":"Broth\u001b[2J","kind":"both_changed","entry":"smolsoup.conflicts/1"}"#;
    let second = r#"{"object":"t/2","path":"","kept":{"title":2},"lost":null,"removed":"lost","kind":"edited","entry":"smolsoup.conflicts/2"}"#;
    assert_eq!(sandbox.run("conflicts s").ok(), format!("{first}\n{second}\n"));
    sandbox.run("delete s smolsoup.conflicts/1").ok();
    assert_eq!(sandbox.run("conflicts s").ok(), format!("{second}\n"));
}
