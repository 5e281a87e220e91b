//! Files that are not sound stores are refused by name, and left as they are.

use crate::sandbox::{DISHES, Sandbox, assert_says};

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    let sandbox = Sandbox::new();
    sandbox.save("odd", bytes);
    for line in
        ["import odd t -", "put odd t 1", "export odd t", "dump odd", "check odd", "compact odd"]
    {
        sandbox.run(line).fails(1, &["error: odd ", cause]);
        assert!(sandbox.bytes("odd") == bytes, "{line} changed the file");
    }
}

#[test]
fn a_file_that_is_not_a_store_is_refused() {
    assert_refused(DISHES.as_bytes(), "not a smolsoup store");
    assert_refused(b"", "not a smolsoup store");
}

#[test]
fn a_store_that_is_cut_short_is_refused() {
    let bytes = Sandbox::with_entries(DISHES).bytes("s");
    assert_refused(&bytes[..bytes.len() / 2], "cut short");
}

#[test]
fn a_store_of_a_newer_format_is_refused() {
    const VERSION_OFFSET: usize = 8;
    let mut bytes = Sandbox::with_entries("1").bytes("s");
    bytes[VERSION_OFFSET] += 1;
    assert_refused(&bytes, "newer format");
}

/// A store `s` with one wrong bit in the first entry of `t`.
pub fn damaged_store() -> Sandbox {
    let sandbox = Sandbox::with_entries(DISHES);
    sandbox.run("put s other '\"intact\"'").ok();
    let mut bytes = sandbox.bytes("s");
    let at = bytes.windows(9).position(|text| text == b"Vegetable").unwrap();
    bytes[at] ^= 1;
    sandbox.save("s", bytes);
    sandbox
}

#[test]
fn check_names_what_is_damaged_and_no_command_prints_it() {
    assert_says(&Sandbox::with_entries(DISHES).run("check s").ok(), &["sound", "7 objects"]);
    let sandbox = damaged_store();
    let checked = sandbox.run("check s");
    assert_eq!(checked.status, Some(1));
    assert_says(&String::from_utf8_lossy(&checked.stdout), &["t/1"]);
    for line in ["get s t/1", "export s t", "dump s --page 0", "compact s"] {
        sandbox.run(line).fails(1, &["damaged"]);
    }
    assert_eq!(sandbox.run("get s other/1").ok(), "\"intact\"\n");
}

#[test]
fn check_tells_of_a_commit_that_was_rolled_back() {
    let sandbox = Sandbox::with_entries("1");
    let before = sandbox.bytes("s");
    sandbox.run("put s t '\"acknowledged\"'").ok();
    // A power cut has lost the commit's seal, and then its data was damaged.
    let mut bytes = sandbox.bytes("s");
    bytes[4096..8192].copy_from_slice(&before[4096..8192]);
    let at = bytes.windows(12).position(|text| text == b"acknowledged").unwrap();
    bytes[at] ^= 1;
    sandbox.save("s", bytes);
    let checked = sandbox.run("check s");
    assert_says(&checked.stderr, &["Commit 2", "rolled back"]);
    assert_says(&String::from_utf8_lossy(&checked.stdout), &["sound", "1 object"]);
}

#[test]
fn salvage_lists_what_was_lost_and_makes_a_sound_store() {
    let sandbox = damaged_store();
    assert_says(&sandbox.run("salvage s saved").ok(), &["lost: ", "t/1", "Saved 1 object"]);
    sandbox.run("check saved").ok();
    assert_eq!(sandbox.run("get saved other/1").ok(), "\"intact\"\n");
    sandbox.run("salvage s saved").fails(1, &["already exists", "--force"]);

    sandbox.save("stub", &sandbox.bytes("s")[..100]);
    sandbox.run("salvage stub out").fails(1, &["nothing to salvage"]);
}

#[test]
fn backup_copies_a_sound_store_only_and_overwrites_only_when_forced() {
    let sandbox = Sandbox::with_entries(DISHES);
    sandbox.run("backup s copy").ok();
    assert_eq!(sandbox.run("export copy t").ok(), sandbox.run("export s t").ok());
    sandbox.run("backup s copy").fails(1, &["already exists", "--force"]);
    sandbox.run("backup s copy --force").ok();
    sandbox.run("backup s s --force").fails(1, &["the store that is being copied"]);

    let damaged = damaged_store();
    damaged.run("backup s copy").fails(1, &["damaged"]);
    assert_eq!(damaged.files(), ["s"]);
}
