//! Commands on a whole soup, or on the entries that meet a condition.

use crate::sandbox::{Sandbox, assert_says};

const PEOPLE: &str =
    r#"{"name":"Ada","age":36} {"name":"Max","age":7,"pet":"cat"} {"name":"Bo","age":9}"#;

#[test]
fn matching_entries_are_changed_or_removed_all_or_none() {
    let sandbox = Sandbox::with_entries(PEOPLE);
    let before = sandbox.run("export s t").ok();
    sandbox.run("index add s t by_name name --unique").ok();
    sandbox.run("set s t name '\"Kid\"' --where 'age < 18'").fails(1, &["by_name"]);
    sandbox.run("delete s t --where 'aeg != 1'").fails(1, &["Did you mean \"age\""]);
    sandbox.run("delete s t").fails(2, &["--where"]);
    assert_eq!(sandbox.run("export s t").ok(), before);

    assert_says(&sandbox.run("set s t age 10 --where 'age < 18'").stderr, &["2 entries"]);
    assert_says(&sandbox.run("delete s t --where 'age = 10'").stderr, &["Deleted 2 entries"]);
    assert_eq!(sandbox.run("query s t --ids").ok(), "t/1\n");
}

#[test]
fn a_soup_is_listed_renamed_cleared_and_dropped() {
    let sandbox = Sandbox::with_entries(PEOPLE);
    sandbox.run("soup rename s t people").ok();
    assert_says(&sandbox.run("soup list s").ok(), &[r#"{"name":"people","entries":3,"#]);
    assert_says(&sandbox.run("schema s people").ok(), &["age", "integer", "pet"]);
    sandbox.run("soup clear s people").ok();
    assert_says(&sandbox.run("soup list s").ok(), &[r#""entries":0"#]);
    sandbox.run("soup drop s peple").fails(1, &["Did you mean \"people\""]);
    sandbox.run("soup drop s people").ok();
    assert_eq!(sandbox.run("soup list s").ok(), "");
}

#[test]
fn a_spelling_from_sql_is_refused_with_the_right_one() {
    let sandbox = Sandbox::with_entries(PEOPLE);
    sandbox.run("query s t --select name,age").fails(1, &["repeat the option"]);
    sandbox.run("query s t --order 'name desc'").fails(1, &["--order-desc"]);
    sandbox.run("query s t --order colour").fails(1, &["colour"]);
    sandbox.run("query s t --select colour").fails(1, &["colour"]);
    let csv = sandbox.run("query s t --select name --select pet --order age --format csv").ok();
    assert_eq!(csv, "name,pet\nMax,cat\nBo,\nAda,\n");
}
