//! `import --link`, and keeping references through `get` and `put`.

use smolsoup::{OwnedValue, Soup, value};

use crate::sandbox::{DISHES, Sandbox, assert_says, data};

pub fn linked_dishes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .pipe("import s dishes - --link base=dishes:name --link goes_with=dishes:name", DISHES)
        .ok();
    sandbox
}

#[test]
fn keys_become_references_that_get_follows() {
    let sandbox = linked_dishes();
    assert_eq!(sandbox.run("get s dishes/3 base.base.name").ok(), "\"Vegetable stock\"\n");
    assert_eq!(sandbox.run("get s dishes/3 goes_with").ok(), "[{\"$ref\":\"dishes/6\"}]\n");
    sandbox.run("delete s dishes/2").ok();
    sandbox.run("get s dishes/3 base.name").fails(1, &["dishes/2, which is gone"]);
}

#[test]
fn missing_values_nulls_and_older_entries_are_passed_over() {
    let sandbox = Sandbox::with_entries(r#"{"id": 1, "to": 1}"#);
    sandbox
        .pipe("import s t - --link to=t:id", r#"{"id": 2} {"to": null} {"to": [2, null, 1]}"#)
        .ok();
    let linked = r#"{"to":[{"$ref":"t/2"},null,{"$ref":"t/1"}]}"#;
    let expected = format!("{{\"id\":1,\"to\":1}}\n{{\"id\":2}}\n{{\"to\":null}}\n{linked}\n");
    assert_eq!(sandbox.run("export s t").ok(), expected);
}

#[test]
fn keys_are_equal_as_in_a_query_and_no_index_is_left_behind() {
    let sandbox =
        Sandbox::with_entries(r#"{"id": 1} {"id": {"a": 1, "b": 2}} {"id": {"a": 1, "b": 3}}"#);
    sandbox.pipe("import s u - --link to=t:id", r#"{"to": [1.0, {"a": 1, "b": 3}]}"#).ok();
    assert_eq!(sandbox.run("get s u/1 to").ok().trim(), r#"[{"$ref":"t/1"},{"$ref":"t/3"}]"#);
    assert_eq!(sandbox.stats()["soups"]["t"]["indexes"], serde_json::json!({}));
}

#[test]
fn a_key_that_matches_no_entry_or_two_is_named_and_nothing_is_imported() {
    let sandbox = Sandbox::with_entries(r#"{"id": "a"} {"id": "b"} {"id": "b"}"#);
    let import = |json| sandbox.pipe("import s u - --link to=t:id", json);
    import(r#"{"to": "a"} {"to": "z"}"#)
        .fails(1, &["u/2", r#"no entry of t has id = "z""#, "Nothing was imported."]);
    import(r#"{"to": "b"}"#).fails(1, &[r#"both t/2 and t/3 have id = "b""#]);
    sandbox.run("export s u").fails(1, &["no soup"]);
    sandbox.run("import s u - --link to=t").fails(2, &["PATH=SOUP:KEYPATH"]);
}

#[test]
fn put_keeps_references_and_blobs_with_typed_and_refuses_to_lose_them_without() {
    let sandbox = Sandbox::with_entries("1 2");
    sandbox.write(|tx| {
        let soup: Soup = tx.soup("t")?;
        tx.add(soup, &value!({"to": (soup.reference(1)), "schema": {"$ref": "#/x"}}))?;
        tx.add(soup, &value!([(OwnedValue::Blob(vec![0, 255]))])).map(drop)
    });
    for (entry, lost) in [("t/3", "a reference"), ("t/4", "a blob")] {
        let plain = sandbox.run(&format!("get s {entry}")).ok();
        let typed = sandbox.run(&format!("get s {entry} --typed")).ok();
        sandbox.pipe(&format!("put s {entry} -"), plain).fails(1, &[lost, "--typed"]);
        sandbox.pipe(&format!("put s {entry} - --typed"), &typed).ok();
        assert_eq!(sandbox.run(&format!("get s {entry} --typed")).ok(), typed);
    }
    sandbox.pipe("put s t/3", r#"{"to": {"$ref": "t/2"}}"#).fails(1, &["t/3, at to", "--typed"]);
    sandbox.pipe("put s t/3", r##"{"to": null, "schema": {"$ref": "#/y"}}"##).ok();
}

#[test]
fn raw_writes_the_bytes_of_a_long_blob() {
    let sandbox = Sandbox::new();
    let bytes = (0..5_000_000_u32).map(|n| (n % 251) as u8).collect::<Vec<_>>();
    sandbox.write(|tx| {
        let (soup, photo): (Soup, _) = (tx.soup("t")?, tx.add_blob(&bytes[..])?);
        tx.add(soup, &value!({"photo": photo, "text": "a\nb", "n": 1})).map(drop)
    });
    assert!(sandbox.run("get s t/1 photo --raw").stdout == bytes);
    assert!(sandbox.run("get s @1 --raw").stdout == bytes);
    assert_eq!(sandbox.run("get s t/1 text --raw").ok(), "a\nb");
    sandbox.run("get s t/1 n --raw").fails(1, &["an integer"]);
}

#[test]
#[ignore = "needs the public data in SMOLSOUP_DATA"]
fn data_countries_can_be_walked_from_neighbour_to_neighbour() {
    let sandbox = Sandbox::new();
    let json = std::fs::read_to_string(data("records/countries-small.json")).unwrap();
    sandbox.pipe("import s countries - --link borders=countries:cca3", &json).ok();
    let portugal = 1 + json.lines().position(|line| line.contains(r#""cca3":"PRT""#)).unwrap();
    let walked = sandbox.run(&format!("get s countries/{portugal} borders[0].borders[0].cca3"));
    assert_eq!(walked.ok(), "\"AND\"\n");
    assert_says(&sandbox.run("dump s --dot").ok(), &[&format!("\"countries/{portugal}\" -> ")]);
}

#[test]
fn a_typed_export_and_import_keep_each_link_on_its_own_entry() {
    let sandbox = Sandbox::new();
    sandbox.pipe("import s people -", r#"{"n":"x"}{"n":"ada"}{"n":"max"}"#).ok();
    sandbox.pipe("import s orders - --link buyer=people:n", r#"{"buyer":"ada"}"#).ok();
    sandbox.run("delete s people/1").ok();
    let [people, orders] =
        ["people", "orders"].map(|soup| sandbox.run(&format!("export --typed s {soup}")).ok());
    sandbox.pipe("import --typed copy people -", &people).ok();
    sandbox.pipe("import --typed copy orders -", &orders).ok();
    assert_eq!(sandbox.run("get copy orders/1 buyer.n").ok(), "\"ada\"\n");

    sandbox.pipe("import other people -", r#"{"n":"eve"}{"n":"zoe"}"#).ok();
    sandbox.pipe("import --typed other people -", &people).ok();
    for orders in [orders, sandbox.run("query --typed s orders").ok()] {
        sandbox
            .pipe("import --typed other orders -", &orders)
            .fails(1, &["people/2", "with its ids"]);
    }
}

#[test]
fn a_dead_link_under_a_rule_is_refused_when_new_and_found_when_old() {
    let archive = include_str!("../../../tests/formats/format-2.jsonl");
    let without_parent =
        archive.lines().filter(|line| !line.starts_with(r#"{"object":"notes/1","#));
    let archive =
        Vec::from_iter(without_parent).join("\n").replace(r#"{"end":193}"#, r#"{"end":192}"#);
    let archive = archive.replacen(r#""page_size":4096"#, r#""page_size":1048576"#, 1);
    let sandbox = Sandbox::new();
    sandbox.pipe("restore s -", archive).ok();
    let checked = sandbox.run("check s");
    assert_eq!(checked.status, Some(1));
    assert_says(str::from_utf8(&checked.stdout).unwrap(), &["parent has", "affects notes/2 to 3"]);
    assert_says(&checked.stderr, &["s is not damaged, but has dead links"]);

    sandbox.run("set s notes/2 parent null").ok();
    let refused = sandbox.run(r#"set s notes/2 parent '{"$ref":"notes/1"}' --typed"#);
    refused.fails(1, &["notes/2 refers to notes/1 at parent, and there is no such entry"]);
    sandbox.run("delete s notes/3").ok();
    sandbox.run("check s").ok();
}
