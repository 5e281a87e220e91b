//! Passwords, key files, `encrypt`, `decrypt` and `rekey`.

use crate::sandbox::{Sandbox, assert_says};

const ENTRY: &str = "{\"name\":\"Ada Lovelace\"}\n";
const HEX: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191A1B1C1D1E1F";

fn is_in_the_clear(sandbox: &Sandbox, name: &str) -> bool {
    sandbox.bytes(name).windows(8).any(|bytes| bytes == b"Lovelace")
}

#[test]
fn every_command_takes_a_key_and_copies_stay_encrypted() {
    let sandbox = Sandbox::new();
    sandbox.save("key", HEX);
    let run = |line: &str| sandbox.pipe(&format!("{line} --key-file key"), ENTRY).ok();
    run("import s t -");
    for line in [
        "index add s t by-name name",
        "index list s",
        "snapshot create s old",
        "snapshot list s",
        "put s t -",
        "set s t/2 name 1",
        "diff s old",
        "delete s t/2",
        "query s t",
        "dump s",
        "stats s",
        "check s",
        "compact s",
        "compact s -o a",
        "backup s b",
        "backup s c --snapshot old",
        "salvage s d",
    ] {
        run(line);
    }
    sandbox.save("archive", run("dump s --archive"));
    run("restore e archive");
    for name in ["s", "a", "b", "c", "d", "e"] {
        assert_eq!(run(&format!("export {name} t")), ENTRY);
        assert!(!is_in_the_clear(&sandbox, name));
        sandbox.run(&format!("export {name} t")).fails(1, &["is encrypted", "--key-file"]);
    }
}

#[test]
fn a_key_file_is_read_however_it_was_saved() {
    let sandbox = Sandbox::new();
    sandbox.save("key", Vec::from_iter(0..32));
    sandbox.pipe("import s t - --key-file key", ENTRY).ok();
    let wide = format!("\u{feff}{HEX}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [format!("{HEX}\n").into_bytes(), format!("\u{feff}{HEX}\r\n").into_bytes(), wide]
    {
        sandbox.save("key", saved);
        assert_eq!(sandbox.run("export s t --key-file key").ok(), ENTRY);
    }
    sandbox.save("key", &HEX[2..]);
    let refusal = sandbox.run("export s t --key-file key");
    assert!(!refusal.stderr.contains("0a0b"));
    refusal.fails(1, &["key", "64 hex digits"]);
}

#[test]
fn a_store_is_encrypted_rekeyed_and_decrypted() {
    let sandbox = Sandbox::with_entries(ENTRY);
    sandbox.save("key", HEX);
    sandbox.run("encrypt s").fails(1, &["SMOLSOUP_PASSWORD"]);
    sandbox.run("SMOLSOUP_PASSWORD= encrypt s").fails(1, &["is empty"]);
    sandbox.run("SMOLSOUP_PASSWORD=old put s t 1").fails(1, &["is not encrypted"]);
    sandbox.run("decrypt s").fails(1, &["is not encrypted"]);
    sandbox.run("SMOLSOUP_PASSWORD=old encrypt s").ok();
    assert!(!is_in_the_clear(&sandbox, "s"));
    sandbox.run("SMOLSOUP_PASSWORD=old encrypt s").fails(1, &["encrypted already"]);
    sandbox.run("check s").fails(1, &["is encrypted", "SMOLSOUP_PASSWORD"]);

    sandbox.run("SMOLSOUP_PASSWORD=old SMOLSOUP_NEW_PASSWORD=caf\u{e9} rekey s").ok();
    sandbox.run("SMOLSOUP_PASSWORD=old check s").fails(1, &["a password other than"]);
    let rekeyed =
        sandbox.run("SMOLSOUP_PASSWORD=cafe\u{301} rekey s --new-key-file key --data-key");
    assert_says(&rekeyed.stderr, &["Changed the key"]);
    sandbox.run("decrypt s --key-file key").ok();
    assert_eq!(sandbox.run("export s t").ok(), ENTRY);
    assert_eq!(sandbox.files(), ["key", "s"]);
}
