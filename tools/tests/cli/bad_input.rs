//! Input that is refused, with its place and cause, and with nothing changed.

use std::io::Write;

use crate::sandbox::{Sandbox, assert_says};

#[test]
fn malformed_json_is_refused_with_its_place_and_creates_nothing() {
    let deep = "[".repeat(100_000);
    let cases: [(&[u8], _, _); 10] = [
        (b"{\"a\": 1}\n{\"a\" 2}", "line 2, column 6", "expected `:`"),
        (b"[1, 2", "line 1, column 6", "the end of the input"),
        (b"// note\n1", "line 1, column 1", "comment"),
        (b"[1,\n]", "line 2, column 1", "comma"),
        (b"[NaN]", "line 1, column 2", "NaN"),
        (b"\"caf\xe9\"", "line 1, column 5", "UTF-8"),
        (b"\xff\xfe\"\0a\0\x00\xd8\"\0", "line 1, column 3", "UTF-16"),
        (b"\xff\xfe1\0\n\x002", "line 2, column 1", "UTF-16"),
        (b"[1e999]", "line 1, column 2", "1.8e308"),
        (deep.as_bytes(), "line 1, column", "512"),
    ];
    for (json, place, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.save("in.json", json);
        let start = format!("error: in.json, {place}");
        sandbox.run("import s t in.json").fails(1, &[&start, cause, ". Nothing was imported.\n"]);
        assert_eq!(sandbox.files(), ["in.json"]);
    }
}

#[test]
fn one_bad_file_undoes_the_whole_import() {
    let sandbox = Sandbox::with_entries("1");
    sandbox.save("good.json", "[2, 3]");
    sandbox.save("bad.json", "[4, oops]");
    sandbox.run("import s t good.json bad.json").fails(1, &["bad.json, line 1, column 5"]);
    sandbox.run("import s t good.json absent.json").fails(1, &["could not read absent.json"]);
    assert_eq!(sandbox.run("export s t").ok(), "1\n");
}

#[test]
fn an_entry_that_never_ends_is_refused_at_the_limit() {
    let sandbox = Sandbox::new();
    let mut child = sandbox.command("import s t -").spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let piece = vec![b'x'; 1 << 20];
    input.write_all(b"\"").unwrap();
    let accepted_mib = (0..600).take_while(|_| input.write_all(&piece).is_ok()).count();
    drop(input);
    let output = child.wait_with_output().unwrap();
    assert_says(&String::from_utf8_lossy(&output.stderr), &["512 MiB", "Nothing was imported."]);
    assert!(accepted_mib < 600 && sandbox.files().is_empty());
}

#[test]
fn a_mistyped_store_path_creates_nothing() {
    let sandbox = Sandbox::new();
    for line in [
        "export typo t",
        "get typo t/1",
        "put typo t/1 2",
        "delete typo t/1",
        "dump typo",
        "dump typo --archive",
        "query typo t",
        "index list typo",
        "index add typo t i a",
        "stats typo",
        "why typo t/1",
        "check typo",
        "compact typo",
    ] {
        sandbox.run(line).fails(1, &["typo does not exist"]);
    }
    sandbox.run("put typo t {").fails(1, &["line 1, column 2", "Nothing was stored."]);
    assert!(sandbox.files().is_empty());
}

#[test]
fn a_wrong_call_ends_with_status_2() {
    let sandbox = Sandbox::with_entries("1");
    sandbox.run("").fails(2, &["Usage"]);
    sandbox.run("exprot s t").fails(2, &["export"]);
    sandbox.run("get s t").fails(2, &["SOUP/ID"]);
    sandbox.run("get s t/1 a..b").fails(2, &["not a path"]);
    sandbox.run("dump s --pages --dot").fails(2, &["cannot be used with"]);
}
