//! `query` and `index`.

use crate::linking::linked_dishes;
use crate::sandbox::{Sandbox, assert_says, data};

#[test]
fn a_query_gives_the_same_answer_with_and_without_an_index() {
    let sandbox = linked_dishes();
    for (index, query, ids) in [
        ("minutes", "--where 'minutes >= 25' --where 'minutes<60' --order minutes", &[6, 2, 3][..]),
        (
            "minutes --descending minutes",
            "--where 'minutes > 15' --order minutes --reverse --limit 2",
            &[4, 1],
        ),
        (
            "tags --each",
            r#"--where 'tags has "hot"' --where 'base != {"$ref":"dishes/1"}'"#,
            &[3, 7],
        ),
        ("name --fold --unique", r#"--where 'name prefix "SOUPE A"' --fold"#, &[4]),
        ("base minutes", r#"--where 'base = {"$ref":"dishes/1"}' --where 'minutes <= 35.0'"#, &[2]),
        ("--words", "--words 'chee HOT'", &[7]),
        ("name --words", "--words veg --in name", &[1]),
    ] {
        let expected: String = ids.iter().map(|id| format!("dishes/{id}\n")).collect();
        let ask = |option| sandbox.run(&format!("query s dishes {query} {option}")).ok();
        assert_eq!(ask("--ids"), expected, "{query}");
        sandbox.run(&format!("index add s dishes quick {index}")).ok();
        assert_eq!(
            (ask("--ids"), ask("--count")),
            (expected, format!("{}\n", ids.len())),
            "{query}"
        );
        assert_says(&ask("--explain"), &["quick"]);
        sandbox.run("index drop s dishes quick").ok();
    }
}

#[test]
fn keys_and_strings_can_look_like_operators() {
    let entry = r##"{"user has dog":true,"a<b":"x = y","schema":{"$ref":"#/x"}}"##;
    let sandbox = Sandbox::with_entries(&format!("{entry} {{}}"));
    for condition in
        ["user has dog == true", r#"["a<b"] = "x = y""#, r##"schema = {"$ref":"#/x"}"##]
    {
        assert_eq!(sandbox.run(&format!("query s t --where '{condition}'")).ok().trim(), entry);
    }
    sandbox.run("query s t --where 'name = Ada'").fails(2, &["double quotes"]);
    sandbox.run("query s t --where 'age => 3'").fails(2, &["after `=`"]);
    sandbox.run("query s t --where age").fails(2, &["PATH OP JSON"]);
}

#[test]
fn a_unique_index_names_the_key_and_its_holder() {
    let sandbox = Sandbox::with_entries(r#"{"a": 1, "b": 0} {"a": 2, "b": 0}"#);
    sandbox.run("index add s t by_b b --unique").fails(1, &["by_b", "Nothing was changed."]);
    sandbox.run("index add s t by_a a --unique").ok();
    sandbox
        .pipe("import s t -", r#"{"a": 3} {"a": 2}"#)
        .fails(1, &["by_a", "t/2", "Nothing was imported."]);
    sandbox.run("index drop s t bya").fails(1, &[r#"Did you mean "by_a"?"#]);
}

#[test]
fn an_index_shows_in_the_list_the_dump_and_the_stats() {
    let sandbox = linked_dishes();
    sandbox.run("index add s dishes by_tag tags --each").ok();
    for line in ["index list s", "index list s dishes", "dump s", "dump s --pages", "stats s"] {
        assert_says(&sandbox.run(line).ok(), &["by_tag"]);
    }
    assert_eq!(sandbox.stats()["soups"]["dishes"]["indexes"]["by_tag"]["keys"], 14);
}

#[test]
#[ignore = "needs the public data in SMOLSOUP_DATA"]
fn data_movies_are_counted_by_type() {
    let sandbox =
        Sandbox::with_entries(&std::fs::read_to_string(data("records/movies.json")).unwrap());
    assert_eq!(sandbox.run("query s t --where 'IMDB Rating < 3' --count").ok(), "48\n");
    assert_eq!(sandbox.run(r#"query s t --where 'Title < "B"' --count"#).ok(), "225\n");
}

const SALES: &str = r#"
    {"who": "Ada", "at": "2027-01-05", "cost": {"net": 0.10}, "lines": [{"n": 1, "ok": true}, {"n": 5, "ok": false}], "v": [1, 0]}
    {"who": "Ada", "at": "2027-02-01", "cost": {"net": 0.20}, "lines": [{"n": 5, "ok": true}], "v": [3, 3]}
    {"who": "Max", "at": "2027-01-09", "cost": {"net": 0.25}, "lines": [], "v": [0.1, 0.2]}
    {"who": "Eve", "at": "2027-01-20", "cost": {"net": 0.05}, "lines": [{"n": 2, "ok": true}]}"#;

#[test]
fn groups_take_several_keys_conditions_an_order_and_an_offset() {
    let sandbox = Sandbox::with_entries(SALES);
    let ask = |options: &str| sandbox.run(&format!("query s t {options}")).ok();
    assert_eq!(
        ask(
            "--group who --sum cost.net --having 'sum(cost.net) > 0.05' --order-desc 'sum(cost.net)'"
        ),
        "{\"key\":\"Ada\",\"count\":2,\"sum(cost.net)\":0.3}\n{\"key\":\"Max\",\"count\":1,\"sum(cost.net)\":0.25}\n"
    );
    assert_eq!(
        ask("--group 'month(at)' --group who --offset 2 --limit 1"),
        "{\"key\":[\"2027-01\",\"Max\"],\"count\":1}\n"
    );
    assert_eq!(
        ask("--group who --order count --order-desc key --limit 1"),
        "{\"key\":\"Max\",\"count\":1}\n"
    );
    sandbox
        .run("query s t --group who --order size")
        .fails(1, &["a group has no `size`", "`count`"]);
}

#[test]
fn elements_offsets_and_distances_choose_and_order_entries() {
    let sandbox = Sandbox::with_entries(SALES);
    for (options, ids) in [
        ("--where 'lines[*].n = 5 and lines[*].ok = true'", "1 2"),
        ("--where 'lines any (n = 5 and ok = true)'", "2"),
        ("--where 'lines all (ok = true) and not v any (> 1)'", "3 4"),
        ("--order-desc at --offset 1 --limit 2", "4 3"),
        ("--nearest v --vector '[1, 2]'", "3 2 1 4"),
        ("--nearest v --vector '[1, 2]' --metric dot --limit 1", "2"),
        ("--nearest v --vector '[1, 0.1]' --metric euclidean --where 'who = \"Ada\"'", "1 2"),
    ] {
        let expected: String = ids.split(' ').map(|id| format!("t/{id}\n")).collect();
        assert_eq!(sandbox.run(&format!("query s t {options} --ids")).ok(), expected, "{options}");
    }
    sandbox
        .run("query s t --nearest v --vector '[1, 2, 3]'")
        .fails(1, &["t/1 has 2 numbers", "has 3"]);
    assert_eq!(
        sandbox.run("query s t --order who --limit 2 --explain").ok(),
        "limit 2 (2 rows)\n  sort by `who` (2 rows)\n    scan of \"t\" (4 rows)\n"
    );
}

#[test]
fn comparing_references_with_a_key_brings_a_remark_that_names_the_way_to_ask() {
    let sandbox = Sandbox::with_entries(r#"{"Title": "Blue", "AlbumId": 1}"#);
    sandbox.pipe("import s tracks - --link AlbumId=t:AlbumId", r#"{"AlbumId": 1}"#).ok();
    let remark = |condition| sandbox.run(&format!("query s tracks --where '{condition}'")).stderr;
    for condition in ["AlbumId = 1", "AlbumId in [1, 2]", "AlbumId >= 1"] {
        assert_says(&remark(condition), &["AlbumId.AlbumId = 1", r#"AlbumId = {"$ref":"t/1"}"#]);
    }
    assert_eq!(remark("AlbumId.AlbumId = 1"), "");

    let missing = sandbox.pipe("import s tracks - --link AlbumId=albums:AlbumId", "{}");
    assert!(!missing.stderr.contains("the input"), "{}", missing.stderr);
    missing.fails(1, &["albums", r#"Choose from "t", "tracks"."#]);
}
