//! JSON as people save it gives the same entries as a clean file.

use crate::sandbox::{Sandbox, assert_says};

#[test]
fn every_way_of_saving_gives_the_same_entries() {
    // Long enough for characters to straddle the decoder's buffers.
    let clean = format!("{{\"name\":\"Zoë\"}}\n{{\"name\":\"{}\"}}\n", "é🍲".repeat(20_000));
    let marked = format!("\u{FEFF}{clean}");
    let forms = [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\n\n \n").into_bytes(),
        clean.trim_end().into(),
        clean.replace('{', "{\n  ").replace("}\n", "\n}").into_bytes(),
        format!("[{}]", clean.replacen('\n', ",", 1)).into_bytes(),
    ];
    for (number, bytes) in forms.iter().enumerate() {
        let sandbox = Sandbox::new();
        sandbox.save("in.json", bytes);
        sandbox.run("import s file in.json").ok();
        sandbox.pipe("import s piped -", bytes).ok();
        for soup in ["file", "piped"] {
            assert!(
                sandbox.run(&format!("export s {soup}")).ok() == clean,
                "form {number}, {soup}"
            );
        }
    }
}

#[test]
fn input_that_is_probably_a_mistake_gets_a_remark() {
    let sandbox = Sandbox::new();
    sandbox.save("empty.json", "");
    sandbox.save("array.jsonl", "[1, 2]");
    let remarks = sandbox.run("import s t empty.json array.jsonl").stderr;
    assert_says(&remarks, &["empty.json holds no entries", "its one array is one entry"]);
}
