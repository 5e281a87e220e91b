//! `dump --archive` and `restore`.

use smolsoup::{OwnedValue, Soup, value};

use crate::dumping::ring;
use crate::sandbox::{Sandbox, assert_says};

#[test]
fn a_restored_store_gives_the_same_archive_and_reuses_no_id() {
    let sandbox = ring();
    sandbox.write(|tx| {
        let (notes, long): (Soup, _) = (tx.soup("notes")?, tx.add_blob(&vec![7; 2_000_000][..])?);
        let short = OwnedValue::Blob(vec![0, 255]);
        tx.add(notes, &value!({"long": long, "short": short, "small": 0.1_f32}))?;
        tx.add(notes, &value!({"$ref": "notes/2"}))?;
        tx.reserve(notes).map(drop)
    });
    sandbox.run("index add s notes numbers at --each").ok();
    let archive = sandbox.run("dump s --archive").ok();
    assert_eq!(
        sandbox.pipe("restore copy -", &archive).stderr,
        "Created copy, with 3 entries in 1 soup.\n"
    );
    assert!(sandbox.run("dump copy --archive").ok() == archive);
    assert_eq!(sandbox.run("get copy notes/4 '$ref'").ok(), "\"notes/2\"\n");
    assert_says(&sandbox.run("index list copy").ok(), &["each of at"]);
    assert_eq!(sandbox.run("put copy notes 0").ok(), "notes/6\n");
}

#[test]
fn an_archive_that_is_cut_off_creates_nothing() {
    let sandbox = ring();
    let archive = sandbox.run("dump s --archive").ok();
    let line_starts = archive.trim_end().match_indices('\n').map(|(at, _)| at + 1);
    for end in line_starts.chain([0, archive.len() / 2, archive.len() - 2]) {
        sandbox.pipe("restore copy -", &archive[..end]).fails(1, &["Nothing was restored."]);
    }
    assert_eq!(sandbox.files(), ["s"]);
}

#[test]
fn restore_replaces_no_file() {
    let sandbox = Sandbox::with_entries("1");
    sandbox.save("taken", "precious");
    sandbox
        .pipe("restore taken -", sandbox.run("dump s --archive").ok())
        .fails(1, &["already exists"]);
    assert_eq!(sandbox.bytes("taken"), b"precious");
}
