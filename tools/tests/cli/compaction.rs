//! `compact`.

use std::time::Instant;

use smolsoup::{Soup, Store};

use crate::sandbox::{Sandbox, assert_says};

/// A store from which every other entry, each holding `SECRET`, has been removed.
fn half_removed(count: u64) -> Sandbox {
    let word = |id: u64| if id.is_multiple_of(2) { "SECRET" } else { "public" };
    let lines =
        (1..=count).map(|id| format!("{{\"n\": {id}, \"text\": \"{} number {id}\"}}\n", word(id)));
    let sandbox = Sandbox::with_entries(&lines.collect::<String>());
    sandbox.write(|tx| {
        let soup: Soup = tx.soup("t")?;
        (2..=count).step_by(2).try_for_each(|id| tx.remove(soup.reference(id)).map(drop))
    });
    sandbox
}

#[test]
fn compact_keeps_ids_and_leaves_no_byte_of_removed_data() {
    let sandbox = half_removed(20);
    let has_secret = || sandbox.bytes("s").windows(6).any(|text| text == b"SECRET");
    let entries = sandbox.run("export s t").ok();
    let bytes_before = sandbox.bytes("s").len();
    assert!(has_secret());
    assert_says(&sandbox.run("compact s").ok(), &["before", "after"]);
    assert!(!has_secret() && sandbox.bytes("s").len() <= bytes_before);
    assert_eq!(sandbox.run("export s t").ok(), entries);
    assert_eq!(sandbox.run("get s t/19 n").ok(), "19\n");
    assert_eq!(sandbox.run("put s t 0").ok(), "t/21\n");
}

#[test]
fn stats_foretells_what_compact_saves() {
    let sandbox = half_removed(20_000);
    let foretold = sandbox.stats()["reclaimable_bytes"].as_u64().unwrap();
    let before = sandbox.bytes("s").len();
    sandbox.run("compact s").ok();
    let saved = (before - sandbox.bytes("s").len()) as u64;
    assert!(saved > 0 && foretold.abs_diff(saved) <= saved / 4, "{foretold} for {saved}");
    assert_eq!(sandbox.stats()["reclaimable_bytes"], 0);
}

#[cfg(unix)]
#[test]
fn compact_keeps_permissions() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = half_removed(4);
    std::fs::set_permissions(sandbox.path("s"), PermissionsExt::from_mode(0o640)).unwrap();
    sandbox.run("compact s").ok();
    sandbox.run("compact s -o out").ok();
    for name in ["s", "out"] {
        assert_eq!(sandbox.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o640);
    }
}

#[test]
fn compact_refuses_a_store_that_another_process_has_open() {
    let sandbox = half_removed(4);
    for open in [Store::open, Store::open_read_only] {
        let _held = open(sandbox.path("s")).unwrap();
        let before = sandbox.bytes("s");
        sandbox.run("compact s").fails(1, &["error: s is "]);
        assert!(sandbox.bytes("s") == before);
    }
}

#[test]
fn compact_overwrites_its_output_only_when_forced() {
    let sandbox = half_removed(4);
    sandbox.save("out", "precious");
    sandbox.run("compact s -o out").fails(1, &["out already exists"]);
    assert_eq!(sandbox.bytes("out"), b"precious");
    sandbox.run("compact s -o out --force").ok();
    assert_eq!(sandbox.run("export out t").ok(), sandbox.run("export s t").ok());
}

#[test]
fn compact_killed_at_any_moment_leaves_the_old_store_or_the_new() {
    let sandbox = half_removed(60_000);
    let old = sandbox.bytes("s");
    let entries = sandbox.run("export s t").ok();
    let started = Instant::now();
    sandbox.run("compact s").ok();
    let duration = started.elapsed();
    let new_len = sandbox.bytes("s").len();
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..40 {
        sandbox.save("s", &old);
        let mut child = sandbox.command("compact s").spawn().unwrap();
        std::thread::sleep(duration.mul_f64(1.2 * random.f64()));
        child.kill().unwrap();
        child.wait().unwrap();
        let left = sandbox.bytes("s");
        assert!(left == old || left.len() == new_len);
        assert!(sandbox.run("export s t").ok() == entries);
        sandbox.run("check s").ok();
    }
}
