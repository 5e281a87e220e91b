//! Soups with no schema, whose columns come from their entries.

use smolsoup::{Dialect, Index, Soup, Split, Store, value};
use smolsoup_sql::Database;
use smolsoup_sql::rusqlite::{Connection, params_from_iter, types::Value};
use smolsoup_sql::table::Table;

use crate::generator::assert_same_answers;
use crate::twins::{refusal, rows};

pub fn store_with(json: &str) -> Store {
    let store = Store::temporary().unwrap();
    let mut tx = store.write().unwrap();
    let soup: Soup = tx.soup("t").unwrap();
    tx.import_json(soup, json.as_bytes(), Split::Whole, Dialect::Typed).unwrap();
    tx.commit().unwrap();
    store
}

pub fn entries(store: &Store) -> String {
    let view = store.read().unwrap();
    let mut lines = Vec::new();
    for entry in view.entries(view.soup::<()>("t").unwrap()) {
        entry.unwrap().write_json(Dialect::Typed, &mut lines).unwrap();
        lines.push(b'\n');
    }
    String::from_utf8(lines).unwrap().trim_end().into()
}

/// Ordinary tables with the same columns, and the rows that a plain scan gives.
pub fn native_copy(store: &Store, database: &Database) -> Connection {
    let native = Connection::open_in_memory().unwrap();
    smolsoup_sql::register(&native).unwrap();
    let view = store.read().unwrap();
    for (name, soup) in Table::names(&view).unwrap() {
        let table = Table::of(&view, soup).unwrap();
        let count = table.columns().len();
        native.execute(&table.definition(&name), []).unwrap();
        let insert = format!("INSERT INTO {name} VALUES ({})", vec!["?"; count].join(", "));
        let mut scan = database.prepare(&format!("SELECT * FROM {name}")).unwrap();
        let mut all = scan.query([]).unwrap();
        while let Some(row) = all.next().unwrap() {
            native
                .execute(
                    &insert,
                    params_from_iter((0..count).map(|column| row.get::<_, Value>(column).unwrap())),
                )
                .unwrap();
        }
    }
    native
}

#[test]
fn indexes_never_change_an_answer_whatever_types_the_entries_have() {
    let odd = [
        "null",
        "1",
        "2",
        "2.5",
        "true",
        "false",
        r#""2""#,
        r#""a""#,
        r#""A""#,
        r#"" 2""#,
        "[1]",
        r#"{"a":1}"#,
        r#"{"$blob":"MQ=="}"#,
        r#"{"$ref":"t/2"}"#,
        r#"{"$f64":"NaN"}"#,
        r#"{"$f32":0.1}"#,
        r#"{"$some":1}"#,
        "18446744073709551615",
    ];
    let entry = |k: usize| {
        let pick = |from: std::ops::Range<usize>| {
            if k.is_multiple_of(11) { "null" } else { odd[from.start + k % from.len()] }
        };
        let [any, number, flag, text, nested] = [0..18, 1..4, 4..6, 6..10, 10..12].map(pick);
        let float = ["0.5", "2.0", odd[14], odd[15]][k % 4];
        let fields = format!(
            r#""any":{any},"number":{number},"flag":{flag},"text":{text},"nested":{nested},"float":{float}"#
        );
        if k.is_multiple_of(17) {
            "{}".into()
        } else {
            format!(r#"{{{fields},"up":{{"$ref":"t/{}"}}}}"#, k / 3 + 1)
        }
    };
    let store = store_with(&Vec::from_iter((1..200).map(entry)).join("\n"));
    let mut tx = store.write().unwrap();
    let soup: Soup = tx.soup("t").unwrap();
    for field in ["any", "number", "flag", "text", "nested", "float", "up"] {
        tx.add_index(soup, Index::on(field)).unwrap();
    }
    tx.commit().unwrap();
    let database = Database::open(&store).unwrap();
    assert!(assert_same_answers(&native_copy(&store, &database), &database, 1, 3000) > 1000);
}

#[test]
fn each_top_level_field_is_a_column_and_the_id_is_the_rowid() {
    let store =
        store_with(r#"{"a":1,"A":true} {"tags":["x"],"a b\"":{"$ref":"t/1"},"":{"$f32":0.1}} 7"#);
    let database = Database::open(&store).unwrap();
    let statement = database.prepare("SELECT * FROM t").unwrap();
    assert_eq!(
        Vec::from_iter(statement.column_names()),
        ["a", "A:1", "tags", "a b\"", "", "value"]
    );
    assert_eq!(
        rows(&database, "SELECT rowid, * FROM t"),
        [
            "1|1|1|NULL|NULL|NULL|NULL",
            "2|NULL|NULL|'[\"x\"]'|1|0.1|NULL",
            "3|NULL|NULL|NULL|NULL|NULL|7"
        ]
    );
}

#[test]
fn an_update_leaves_alone_what_it_does_not_name_and_what_it_writes_back() {
    let json = r#"{"n":1,"f":{"$f32":0.1},"s":{"$symbol":"x"},"d":{"$smolsoup.decimal":"10.00"},"big":123456789012345678901234567890,"o":{"$some":1},"j":[{"$f32":0.5},{"$ref":"t/1"},{"$$ref":"t/2"},{"$smolsoup.decimal":"1.10"},{"$pairs":[[1,2]]}]}"#;
    let store = store_with(json);
    let database = Database::open(&store).unwrap();
    rows(&database, "UPDATE t SET n = 2");
    rows(&database, "UPDATE t SET n = 3, f = f, s = s, d = d, big = big, o = o, j = json(j)");
    rows(&database, "UPDATE t SET n = one FROM (SELECT 1 AS one)");
    assert_eq!(entries(&store), json);

    rows(&database, "INSERT INTO t (d, big) SELECT d, big FROM t");
    rows(
        &database,
        "UPDATE t SET j = json_insert(json_remove(j, '$[2]', '$[0]'), '$[#]', 4) WHERE rowid = 1",
    );
    let after = entries(&store);
    assert!(
        after.contains(r#""j":[{"$ref":"t/1"},{"$smolsoup.decimal":"1.10"},{"$pairs":[[1,2]]},4]"#),
        "{after}"
    );
    assert!(
        after.ends_with(
            r#"{"d":{"$smolsoup.decimal":"10.00"},"big":123456789012345678901234567890}"#
        ),
        "{after}"
    );
}

#[test]
fn an_insert_gives_each_value_the_type_that_its_column_has() {
    let store = store_with(r#"{"done":false,"tags":[],"zip":"01234","up":{"$ref":"t/1"},"n":1}"#);
    let database = Database::open(&store).unwrap();
    rows(&database, r#"INSERT INTO t VALUES (1, '["a"]', 94110, 1, '5')"#);
    assert_eq!(
        entries(&store).lines().nth(1),
        Some(r#"{"done":true,"tags":["a"],"zip":"94110","up":{"$ref":"t/1"},"n":5}"#)
    );
    assert!(refusal(&database, "UPDATE t SET tags = '[1,'").contains("the JSON for tags"));
    assert!(refusal(&database, "UPDATE t SET up = 9").contains("t has no such row"));
    assert!(refusal(&database, "UPDATE t SET rowid = 9").contains("never changes"));
    assert!(
        refusal(&database, "INSERT INTO t (n) VALUES (1) RETURNING rowid")
            .contains("last_insert_rowid")
    );
}

#[test]
fn references_inside_json_into_several_soups_and_to_loose_objects_can_be_followed() {
    let store = store_with(r#"{"name":"Ada"}"#);
    let mut tx = store.write().unwrap();
    let ada = tx.soup::<()>("t").unwrap().reference(1);
    let notes: Soup = tx.soup("notes").unwrap();
    let photo = tx.add_blob(&vec![7; 100_000][..]).unwrap();
    let place = tx.add_loose(&value!({"city": "Oslo"})).unwrap();
    let first = tx
        .add(notes, &value!({"about": ada, "readers": [ada], "photo": photo, "place": place}))
        .unwrap();
    tx.add(notes, &value!({"about": first})).unwrap();
    tx.commit().unwrap();
    let database = Database::open(&store).unwrap();
    assert_eq!(
        rows(&database, "SELECT about, smolsoup_get(about, 'name') FROM notes"),
        ["'t/1'|'Ada'", "'notes/1'|NULL"]
    );
    assert_eq!(
        rows(
            &database,
            "SELECT name FROM notes, json_each(readers) JOIN t ON t.rowid = smolsoup_id(value)"
        ),
        ["'Ada'"]
    );
    assert_eq!(
        rows(
            &database,
            "SELECT length(smolsoup_get(photo)), smolsoup_get(place) ->> 'city' FROM notes LIMIT 1"
        ),
        ["100000|'Oslo'"]
    );
}

#[test]
fn a_search_is_a_table_that_joins_to_its_soup() {
    let others = r#"{"title":"Stock","body":"It makes any leek soup better, and there is much else to say."}"#.repeat(99);
    let store = store_with(&format!(r#"{others} {{"title":"Leek soup"}} {{"title":"Bread"}}"#));
    let database = Database::open(&store).unwrap();
    let best = "SELECT title, snippet FROM smolsoup_search('t', 'LEEK soup') s JOIN t ON t.rowid = s.id ORDER BY score DESC LIMIT 1";
    assert_eq!(rows(&database, best), ["'Leek soup'|'[Leek] [soup]'"]);
    assert_eq!(
        rows(
            &database,
            "SELECT count(DISTINCT id), count(snippet) FROM smolsoup_search('t', 'leek')"
        ),
        ["100|100"]
    );
    assert!(refusal(&database, "SELECT * FROM smolsoup_search('t')").contains("the words to find"));
}

#[test]
fn a_prepared_order_holds_after_its_column_has_come_to_have_mixed_types() {
    let store = store_with(r#"{"n":3} {"n":2} {}"#);
    let mut tx = store.write().unwrap();
    let soup: Soup = tx.soup("t").unwrap();
    tx.add_index(soup, Index::on("n")).unwrap();
    tx.commit().unwrap();
    let database = Database::open(&store).unwrap();
    let mut statement = database.prepare("SELECT rowid FROM t ORDER BY n").unwrap();
    let mut ids = || {
        Vec::from_iter(
            statement.query_map([], |row| row.get::<_, i64>(0)).unwrap().map(Result::unwrap),
        )
    };
    assert_eq!(ids(), [3, 2, 1]);

    let mut tx = store.write().unwrap();
    tx.add(soup, &value!({"n": true})).unwrap();
    tx.add(soup, &value!({"n": 0})).unwrap();
    tx.commit().unwrap();
    assert_eq!(ids(), [3, 5, 4, 2, 1]);
}

#[test]
fn a_reference_is_not_mistaken_for_a_dict_that_is_spelled_like_it() {
    let json = r#"{"j":[0,0,{"$ref":"t/1"},{"$$ref":"t/1"}]}"#;
    let store = store_with(json);
    let database = Database::open(&store).unwrap();
    assert!(refusal(&database, "UPDATE t SET j = json_remove(j, '$[0]')").contains("two parts"));
    assert_eq!(entries(&store), json);
}
