//! Queries that join, walk, total and rank, and imports that update a linked soup.

use serde::{Deserialize, Serialize};
use smolsoup::{Object, Ref};

use crate::sandbox::{Sandbox, assert_says};

const PACKAGES: &str = r#"
{"name": "app", "section": "games", "size": 30, "about": "A chess game", "depends": [{"target": "gui"}, {"target": "mail"}]}
{"name": "gui", "section": "libs", "size": 8, "about": "Toolkit for game windows, and for any other windows", "depends": [{"target": "libc"}]}
{"name": "libc", "section": "libs", "size": 2.5, "about": "The C library", "depends": [{"target": "gui"}]}
{"name": "doc", "about": "Game rules of chess", "depends": []}"#;
const LINK: &str = "--link 'depends[*].target=t:name'";

fn with_packages() -> Sandbox {
    let sandbox = Sandbox::new();
    let import = sandbox.pipe(&format!("import s t - {LINK} --unmatched keep"), PACKAGES);
    assert_says(
        &import.stderr,
        &["Imported 4 entries into t, with 3 links at depends[*].target (1 unmatched)."],
    );
    sandbox
}

fn ids(sandbox: &Sandbox, options: &str) -> String {
    sandbox.run(&format!("query s t --ids {options}")).ok().replace("t/", "").replace('\n', "")
}

#[test]
fn conditions_join_and_paths_go_through_references_and_arrays_with_or_without_indexes() {
    let sandbox = with_packages();
    let cases = [
        (r#"--where 'depends[*].target.name = "libc"'"#, "2"),
        (r#"--where 'depends[*].target.depends[*].target.size < 3'"#, "13"),
        (r#"--where 'size > 9 or section = "libs" and not size = 8'"#, "13"),
        (r#"--where '(size > 9 OR section = "libs") and not(size=30)'"#, "23"),
        (r#"--where 'name in ["doc", "a) or (b"] or size in[2.50]'"#, "34"),
        (r#"--where 'section not in ["libs"]' --where 'about words "chess gam"'"#, "14"),
        ("--order section --order-desc size", "1234"),
        ("--order-desc section --order size", "3214"),
        ("--from t/1 --along 'depends[*].target'", "23"),
        ("--from t/1 --along 'depends[*].target' --depth 1", "2"),
        ("--to t/3 --along 'depends[*].target' --where 'size < 9'", "23"),
        ("--to t/3 --along 'depends[*].target' --route t/1", "123"),
        ("--search game --in about", "142"),
        (r#"--search '"chess game"'"#, "1"),
        ("--search 'lib*' --in 'name^5' --in about", "3"),
    ];
    for indexes in [
        &[][..],
        &[
            "a name",
            "b 'depends[*].target'",
            "c section size",
            "d about --words",
            "e size --where 'section = \"libs\"'",
        ],
    ] {
        indexes.iter().for_each(|index| _ = sandbox.run(&format!("index add s t {index}")).ok());
        for (options, expected) in cases {
            assert_eq!(ids(&sandbox, options), expected, "{options}");
        }
    }
    let plan = sandbox.run(&format!("query s t --explain {}", cases[0].0)).ok();
    assert_eq!(
        plan,
        "sort by id (1 row)\n  join by index \"b\" from \"t\" (1 row)\n    index \"a\" (1 row)\n"
    );
    for (condition, cause) in [
        ("(a = 1", "a `)` is missing"),
        ("a = 1 or", "expected PATH OP JSON"),
        ("a in 1", "expected a list"),
        ("a = 1) or b = 2", "found `) or b = 2`"),
    ] {
        sandbox.run(&format!("query s t --where '{condition}'")).fails(2, &[cause]);
    }
}

#[test]
fn lines_hold_chosen_values_totals_or_snippets() {
    let sandbox = with_packages();
    let lines = |options: &str| sandbox.run(&format!("query s t {options}")).ok();
    assert_eq!(
        lines(r#"--limit 1 --select '["name"]' --select 'depends[*].target' --select 'depends[0].target.size' --select none"#).trim(),
        r#"{"[\"name\"]":"app","depends[*].target":[{"$ref":"t/2"},"mail"],"depends[0].target.size":8,"none":null}"#
    );
    let groups = [
        r#"{"key":"games","count":1,"sum(size)":30,"max(name)":"app"}"#,
        r#"{"key":"libs","count":2,"sum(size)":10.5,"max(name)":"libc"}"#,
        r#"{"key":null,"count":1,"sum(size)":0,"max(name)":"doc"}"#,
    ];
    assert_eq!(lines("--group section --sum size --max name").lines().collect::<Vec<_>>(), groups);
    assert_eq!(lines("--group section --limit 1"), "{\"key\":\"games\",\"count\":1}\n");
    assert_eq!(
        lines("--mean size --min size"),
        "{\"count\":4,\"min(size)\":2.5,\"mean(size)\":13.5}\n"
    );
    assert_says(
        &lines("--search rules --snippets"),
        &[r#""entry":"t/4""#, r#""snippet":"Game [rules] of chess""#],
    );
    sandbox.run("query s t --sum name").fails(1, &["at `name`, t/1 has text"]);
}

#[test]
fn a_path_that_no_entry_has_gets_a_remark() {
    let sandbox = with_packages();
    let remark = |options: &str| sandbox.run(&format!("query s t --count {options}")).stderr;
    sandbox
        .run("query s t --where 'sise != 1'")
        .fails(1, &["No entry of t has a value at sise. Did you mean \"size\"?"]);
    assert_says(&sandbox.run("query s t --count --where 'colour != 1'").ok(), &["4"]);
    assert_says(&remark("--where 'colour != 1'"), &["No entry of t has a value at colour."]);
    assert_says(
        &remark("--from t/1 --along depends.target"),
        &["For every element, write depends[*]."],
    );
    assert_eq!(remark("--where 'size = 1000'"), "");
}

#[test]
fn an_upsert_keeps_ids_and_links_to_what_the_soup_will_hold() {
    let sandbox = with_packages();
    let update = r#"{"name": "mail", "size": 1} {"name": "app", "depends": [{"target": "mail"}, {"target": "gone"}]} {"name": "mail", "size": 2}"#;
    let before = sandbox.run("export s t").ok();
    sandbox
        .pipe(&format!("import s t - --upsert name {LINK}"), update)
        .fails(1, &["cannot link t/1", r#"name = "gone""#]);
    sandbox
        .pipe("import s t - --upsert name", r#"{"name": "x"} {"size": 1}"#)
        .fails(1, &["entry 2 of the input has no value at name"]);
    sandbox
        .pipe("import s t - --upsert section", r#"{"section": "libs"}"#)
        .fails(1, &["both t/2 and t/3"]);
    assert_eq!(sandbox.run("export s t").ok(), before);

    sandbox.pipe(&format!("import s t - --upsert name {LINK} --unmatched null"), update).ok();
    assert_eq!(
        sandbox.run("get s t/1").ok().trim(),
        r#"{"name":"app","depends":[{"target":{"$ref":"t/5"}},{"target":null}]}"#
    );
    assert_eq!(sandbox.run("get s t/1 'depends[*].target.size'").ok(), "[2]\n");
    assert_eq!(
        (ids(&sandbox, ""), sandbox.stats()["soups"].as_object().unwrap().len()),
        ("12345".into(), 1)
    );
    sandbox.run("index add s t names name --unique --caseless").ok();
    sandbox
        .pipe("import s t - --upsert name", r#"{"name": "DOC"} {"name": "new"} {"name": "NEW"}"#)
        .ok();
    assert_eq!(ids(&sandbox, r#"--where 'name in ["DOC", "NEW"]'"#), "46");
    sandbox.run("index drop s t names").ok();
    assert_eq!(sandbox.stats()["soups"]["t"]["indexes"].as_object().unwrap().len(), 0);
}

#[test]
fn the_command_obeys_a_description() {
    #[derive(Serialize, Deserialize, Object)]
    struct Person {
        #[soup(unique)]
        name: String,
        #[serde(default)]
        age: u8,
        #[soup(on_remove = refuse)]
        boss: Option<Ref<Person>>,
    }
    let sandbox = Sandbox::new();
    sandbox.write(|tx| tx.declare::<Person>("t").map(drop));
    sandbox
        .pipe(
            "import s t - --link boss=t:name",
            r#"{"name": "Max", "boss": "Ada"} {"name": "Ada"}"#,
        )
        .ok();
    sandbox.run("set s t/2 age 36").ok();
    assert_eq!(
        [ids(&sandbox, "--where 'boss.age = 36'"), ids(&sandbox, "--where 'age = 0'")],
        ["1", "1"]
    );

    sandbox.run("query s t --where 'boss.aeg = 1'").fails(1, &["no field at `boss.aeg`"]);
    sandbox.run("query s t --where 'age = 99' --select nmae").fails(1, &["no field at `nmae`"]);
    sandbox.run(r#"query s t --where 'age = "36"'"#).fails(1, &["expected an integer"]);
    sandbox
        .run("set s t/1 age 256")
        .fails(1, &["t/1, at age: expected an integer that fits u8", "Nothing was changed."]);
    sandbox.run(r#"put s t '{"nmae": "Eve"}'"#).fails(1, &["nmae"]);
    sandbox.run("delete s t/2").fails(1, &["t/2 is still referred to by t/1, at boss"]);
    sandbox.run(r#"set s t/2 boss '{"$ref": "t/1"}' --typed"#).ok();
    sandbox.run("delete s t/2 t/1").ok();
}
