//! `sql` and `import-sqlite`.

use smolsoup_sql::rusqlite::Connection;

use crate::sandbox::{Sandbox, assert_says};

const PEOPLE: &str =
    r#"{"name":"Ada","age":36,"home":{"city":"Oslo"}} {"name":"M|x\u001b[2J","age":7}"#;

#[test]
fn rows_are_printed_in_each_format() {
    let sandbox = Sandbox::with_entries(PEOPLE);
    let printed = |format: &str| {
        sandbox.run(&format!("sql s \"SELECT name, home ->> 'city' AS city FROM t\" {format}")).ok()
    };
    assert_eq!(
        printed(""),
        "{\"name\":\"Ada\",\"city\":\"Oslo\"}\n{\"name\":\"M|x\\u001b[2J\",\"city\":null}\n"
    );
    assert!(printed("--format tsv").starts_with("name\tcity\nAda\tOslo\n"));
    assert_says(&printed("--format markdown"), &["| Ada", "M\\|x"]);
    let table = printed("--format table");
    assert_says(&table, &["Oslo", "M|x\\u001b[2J"]);
    assert!(!table.contains('\u{1b}'));
}

#[test]
fn a_script_stops_at_its_first_error_and_an_open_transaction_is_undone() {
    let sandbox = Sandbox::with_entries(PEOPLE);
    let ages = || sandbox.run("sql s 'SELECT age FROM t' --format csv").ok();
    let script = "UPDATE t SET age = age + 1;\nBEGIN;\nDELETE FROM t;\nSELECT * FROM tt;\nCOMMIT;";
    sandbox.pipe("sql s", script).fails(1, &["line 4", "no such table: tt", "Choose from \"t\""]);
    assert_eq!(ages(), "age\n37\n8\n");
    sandbox.run("sql s 'BEGIN; DELETE FROM t'").fails(1, &["no COMMIT"]);
    sandbox.run("sql s --read-only 'DELETE FROM t'").fails(1, &["read"]);
    sandbox.run("sql s 'DROP TABLE t'").fails(1, &["cannot create, alter or drop"]);
    assert_eq!(ages(), "age\n37\n8\n");
}

#[test]
fn a_statement_that_only_reads_leaves_the_file_as_it_is() {
    let sandbox = Sandbox::with_entries(PEOPLE);
    let before = sandbox.bytes("s");
    assert_eq!(
        sandbox.run("sql s 'BEGIN; SELECT sum(age) AS n FROM t; COMMIT'").ok(),
        "{\"n\":43}\n"
    );
    assert!(sandbox.bytes("s") == before);
}

fn with_sqlite_file() -> Sandbox {
    let sandbox = Sandbox::new();
    Connection::open(sandbox.path("old.db"))
        .unwrap()
        .execute_batch(
            "CREATE TABLE lists (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
             CREATE TABLE tasks (id INTEGER PRIMARY KEY, list INTEGER REFERENCES lists ON DELETE CASCADE, text TEXT);
             CREATE TRIGGER stamp AFTER INSERT ON tasks BEGIN SELECT 1; END;
             INSERT INTO lists VALUES (4, 'home'), (9, 'work');
             INSERT INTO tasks VALUES (1, 4, 'cook'), (2, 9, 'write')",
        )
        .unwrap();
    sandbox
}

#[test]
fn a_sqlite_file_comes_in_with_its_rules_and_goes_back_out() {
    let sandbox = with_sqlite_file();
    let outcome = sandbox.run("import-sqlite s old.db");
    assert_says(&outcome.stderr, &["stamp"]);
    outcome.ok();
    assert_eq!(sandbox.run("get s tasks/2 list.name").ok(), "\"work\"\n");
    assert_says(&sandbox.run("schema s").ok(), &["lists", "unique"]);
    sandbox.run("import-sqlite s old.db").fails(1, &["lists"]);

    sandbox.run("delete s lists/4").ok();
    sandbox.pipe("import s tasks - --format csv", "list,text\n9,rest\n").ok();
    sandbox.pipe("import s tasks - --format csv", "list,text\n4,gone\n").fails(1, &["line 2"]);
    sandbox
        .run("sql s \"ATTACH 'new.db' AS new; CREATE TABLE new.tasks AS SELECT * FROM tasks\"")
        .ok();
    let new = Connection::open(sandbox.path("new.db")).unwrap();
    let sql = "SELECT group_concat(id || ' ' || list || ' ' || text) FROM tasks";
    assert_eq!(
        new.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap(),
        "2 9 write,3 9 rest"
    );
}

#[test]
fn a_file_of_the_wrong_kind_gets_the_name_of_the_right_command() {
    let sandbox = with_sqlite_file();
    sandbox.save("rows.csv", "a\n1\n");
    sandbox.run("import s t old.db").fails(1, &["smolsoup import-sqlite STORE old.db"]);
    sandbox.run("sql old.db 'SELECT 1'").fails(1, &["smolsoup import-sqlite STORE old.db"]);
    sandbox.run("import-sqlite s rows.csv").fails(1, &["smolsoup import STORE SOUP rows.csv"]);
    sandbox.run("query rows.csv t").fails(1, &["smolsoup import STORE SOUP rows.csv"]);
    assert_eq!(sandbox.files(), ["old.db", "rows.csv"]);
}

#[test]
fn set_and_put_keep_a_composite_foreign_key_true() {
    let sandbox = Sandbox::new();
    let ledger = "CREATE TABLE periods (y INT, m INT, PRIMARY KEY (y, m));
        CREATE TABLE lines (y INT, m INT, FOREIGN KEY (y, m) REFERENCES periods ON DELETE CASCADE);
        INSERT INTO periods VALUES (24, 1), (24, 2); INSERT INTO lines VALUES (24, 1), (24, 1)";
    Connection::open(sandbox.path("old.db")).unwrap().execute_batch(ledger).unwrap();
    sandbox.run("import-sqlite s old.db").ok();
    sandbox.run("set s lines/1 m 2").ok();
    sandbox.run(r#"put s lines '{"y":24,"m":1}'"#).ok();
    sandbox.run("set s lines m 3 --where 'm = 1'").fails(1, &["FOREIGN KEY"]);
    sandbox.run(r#"put s lines/2 '{"y":99,"m":1}'"#).fails(1, &["FOREIGN KEY"]);
    sandbox.run("set s periods/1 m 7").fails(1, &["FOREIGN KEY"]);
    sandbox
        .run(r#"set s lines/2 periods '{"$ref":"periods/2"}' --typed"#)
        .fails(1, &["follows the key"]);
    sandbox.pipe("import s lines -", r#"{"y":99,"m":1}"#).fails(1, &["foreign key"]);
    assert_says(&sandbox.run("delete s periods/1").stderr, &["1 entry, and 2 more"]);
    assert_eq!(
        sandbox.run("sql s 'SELECT rowid, m FROM lines' --format csv").ok(),
        "rowid,m\n1,2\n"
    );
}
