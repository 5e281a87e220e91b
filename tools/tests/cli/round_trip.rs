//! What is imported is exported unchanged, and takes little room.

use std::fs;

use crate::exact::values;
use crate::sandbox::{DISHES, Sandbox, data};

#[test]
fn awkward_values_come_back_unchanged() {
    let json = r##"{"z": 1.0, "a": -0, "m": -0.0, "big": 123456789012345678901234567890,
        "tiny": 5e-324, "nul\u0000": "a\u0000b", "mixed": [1, 2.5, null], "z": 2.0,
        "schema": {"$ref": "#/definitions/x"}, "wide": [9007199254740993, 0.1]} [] "text" null"##;
    assert_eq!(values(&Sandbox::with_entries(json).run("export s t").ok()), values(json));
}

#[test]
fn one_array_gives_an_entry_for_each_element_unless_it_is_taken_whole() {
    let sandbox = Sandbox::new();
    sandbox.save("a.json", "[1, [2]]");
    sandbox.save("b.jsonl", "[3]\n[4]\n");
    sandbox.run("import s split a.json b.jsonl").ok();
    sandbox.run("import s whole a.json --whole").ok();
    assert_eq!(sandbox.run("export s split").ok(), "1\n[2]\n[3]\n[4]\n");
    assert_eq!(sandbox.run("export s whole").ok(), "[1,[2]]\n");
    sandbox.pipe("import s more -", "[3]\n[4]\n").fails(1, &["line 2, column 1", "--whole"]);
}

#[test]
fn at_takes_the_entries_from_inside_a_document() {
    let sandbox = Sandbox::new();
    let reply = r#"{"count": 2, "data": {"items": [1, 2]}, "next": null}"#;
    sandbox.pipe("import s t - --at data.things", reply).fails(1, &["data.things"]);
    sandbox.pipe("import s t - --at data.items", reply).ok();
    assert_eq!(sandbox.run("export s t").ok(), "1\n2\n");
}

#[test]
fn a_new_store_is_announced_and_takes_the_page_size_asked_for() {
    let sandbox = Sandbox::new();
    let first = sandbox.pipe("import s t - --page-size 2MiB", DISHES);
    assert_eq!(first.stderr, "Created s.\nImported 7 entries into t.\n");
    assert_eq!(sandbox.pipe("import s t -", "1").stderr, "Imported 1 entry into t.\n");
    let stats = sandbox.stats();
    assert_eq!(stats["page_size"], 2 << 20);
    assert_eq!(stats["file_bytes"], sandbox.bytes("s").len());
    assert_eq!(stats["soups"]["t"]["entries"], 8);
    sandbox.run("import other t - --page-size 65MiB").fails(2, &["1MiB to 64MiB"]);
}

#[test]
fn a_store_with_one_small_entry_is_at_most_64_kib() {
    assert!(Sandbox::with_entries(r#"{"name": "Ada"}"#).bytes("s").len() <= 64 << 10);
}

#[test]
#[ignore = "needs the public data in SMOLSOUP_DATA"]
fn data_files_all_come_back_unchanged() {
    let mut compared = 0;
    for folder in ["documents", "records", "valid-json"] {
        for file in data(folder).read_dir().unwrap() {
            let path = file.unwrap().path();
            if path.extension().is_some() {
                let sandbox = Sandbox::new();
                let json = fs::read_to_string(&path).unwrap();
                let status =
                    sandbox.command("import s t --whole").arg(&path).output().unwrap().status;
                assert!(status.success(), "{path:?}");
                assert!(values(&sandbox.run("export s t").ok()) == values(&json), "{path:?}");
                compared += 1;
            }
        }
    }
    assert!(compared > 100);
}

#[test]
#[ignore = "needs the public data in SMOLSOUP_DATA"]
fn data_documents_meet_their_size_targets() {
    for (name, target_bytes) in [
        ("twitter", 200_000),
        ("citm_catalog", 285_000),
        ("update-center", 460_000),
        ("canada", 1_350_000),
        ("mesh", 460_000),
    ] {
        let sandbox = Sandbox::new();
        let json = fs::read_to_string(data(&format!("documents/{name}.json"))).unwrap();
        sandbox.pipe("import s t - --whole", &json).ok();
        sandbox.run("compact s").ok();
        let bytes = sandbox.bytes("s").len();
        println!("{name}: {bytes} bytes");
        assert!(bytes <= target_bytes, "{name} takes {bytes} bytes");
        assert!(values(&sandbox.run("export s t").ok()) == values(&json), "{name}");
    }
}
