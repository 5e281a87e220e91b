//! `get`, `put` and `delete`, alone and beside another writer.

use smolsoup::Store;

use crate::sandbox::{DISHES, Sandbox};

#[test]
fn put_adds_and_replaces_and_an_id_is_never_used_again() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.run(r#"put s t '{"a.b": [1, 2]}'"#).ok(), "t/1\n");
    assert_eq!(sandbox.run(r#"get s t/1 '["a.b"][1]'"#).ok(), "2\n");
    sandbox.run("put s t/1 -5").ok();
    assert_eq!(sandbox.run("get s t/1").ok(), "-5\n");
    sandbox.run("delete s t/1").ok();
    sandbox.run("put s t/1 6").fails(1, &["t/1 does not exist"]);
    assert_eq!(sandbox.pipe("put s t -", "7").ok(), "t/2\n");
}

#[test]
fn delete_removes_all_or_none() {
    let sandbox = Sandbox::with_entries("1 2 3");
    sandbox.run("delete s t/1 t/9").fails(1, &["t/9 does not exist. Nothing was deleted."]);
    assert_eq!(sandbox.run("export s t").ok(), "1\n2\n3\n");
    sandbox.run("delete s t/1 t/3 t/1").ok();
    assert_eq!(sandbox.run("export s t").ok(), "2\n");
}

#[test]
fn a_name_that_is_not_there_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    sandbox.pipe("import s dishes -", DISHES).ok();
    sandbox.run("export s dihses").fails(1, &[r#"Did you mean "dishes"?"#]);
    sandbox.run("get s wines/1").fails(1, &[r#"Choose from "dishes"."#]);
    sandbox.run("get s dishes/1 minuets").fails(1, &[r#"Did you mean "minutes"?"#]);
    sandbox.run("get s dishes/1 tags[2]").fails(1, &["the array has 2 elements"]);
    sandbox.run("get s dishes/0").fails(1, &["dishes/0 does not exist"]);
    assert_eq!(sandbox.run("get s dishes/1 base").ok(), "null\n");
}

#[test]
fn beside_a_transaction_reading_works_and_writing_waits_its_turn() {
    let sandbox = Sandbox::with_entries("1");
    let writer = Store::open(sandbox.path("s")).unwrap();
    let tx = writer.write().unwrap();
    let before = sandbox.bytes("s");
    for line in ["export s t", "get s t/1", "dump s", "stats s", "why s t/1", "check s"] {
        sandbox.run(line).ok();
    }
    for line in ["put s t 2 --wait 0.05", "snapshot create s a --wait 0"] {
        sandbox.run(line).fails(1, &["has the store's write transaction", "--wait"]);
    }
    assert!(sandbox.bytes("s") == before);

    let waiting = sandbox.command("put s t 2").spawn().unwrap();
    std::thread::sleep(std::time::Duration::from_millis(100));
    drop(tx);
    assert_eq!(waiting.wait_with_output().unwrap().stdout, b"t/2\n");

    drop(writer);
    let _sole = Store::options().sole_writer().open(sandbox.path("s")).unwrap();
    sandbox.run("put s t 3 --wait 0").fails(1, &["its only writer"]);
}

#[test]
fn puts_that_all_find_no_store_all_end_up_in_one() {
    let sandbox = Sandbox::new();
    let puts: Vec<_> =
        (0..6).map(|_| sandbox.command("put s t 1 --wait 600").spawn().unwrap()).collect();
    for put in puts {
        assert!(put.wait_with_output().unwrap().status.success());
    }
    assert_eq!(sandbox.run("query s t --count").ok(), "6\n");
}
