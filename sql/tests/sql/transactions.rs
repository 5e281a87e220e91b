//! Snapshots, failed statements and savepoints.

use smolsoup::{Soup, Store, value};
use smolsoup_sql::Database;
use smolsoup_sql::rusqlite::Connection;

use crate::twins::{Twins, refusal, rows};
use crate::undeclared::{entries, store_with};

const SHOP: &str = "
    CREATE TABLE a (id INTEGER PRIMARY KEY AUTOINCREMENT, n INT UNIQUE, up INT REFERENCES a);
    CREATE TABLE b (id INTEGER PRIMARY KEY AUTOINCREMENT, a INT NOT NULL REFERENCES a ON DELETE CASCADE, n INT UNIQUE);
    INSERT INTO a VALUES (1, 1, NULL), (2, 2, 1), (3, 3, 2);
    INSERT INTO b VALUES (1, 1, 1)";

#[test]
fn random_transactions_with_savepoints_and_failing_statements_end_as_they_do_in_sqlite() {
    let twins = Twins::of_script(SHOP);
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut outcomes = [0; 2];
    for _ in 0..3000 {
        let [n, m] = [(); 2].map(|()| rng.u8(1..25));
        let name = rng.choice(["x", "y"]).unwrap();
        let sql = match rng.u8(..20) {
            0 | 1 => "BEGIN".into(),
            2 => "COMMIT".into(),
            3 => "ROLLBACK".into(),
            4 | 5 => format!("SAVEPOINT {name}"),
            6 => format!("RELEASE {name}"),
            7 | 8 => format!("ROLLBACK TO {name}"),
            9 | 10 => format!(
                "INSERT INTO a (n, up) VALUES ({n}, (SELECT id FROM a WHERE n = {m})), ({m} + 1, NULL)"
            ),
            11 => format!("INSERT INTO a (n) VALUES ({n})"),
            12 => {
                format!("INSERT INTO b (a, n) SELECT id, n + {n} FROM a WHERE n < {m} ORDER BY id")
            }
            13 => format!("UPDATE a SET n = {n} WHERE n BETWEEN {m} AND {m} + 2"),
            14 => {
                format!("UPDATE b SET a = (SELECT id FROM a WHERE a.n = b.n - {n}) WHERE n > {m}")
            }
            15 => format!("DELETE FROM a WHERE n > {n}"),
            16 => format!("DELETE FROM a WHERE n = {n}"),
            _ => {
                twins.ask("SELECT * FROM a LEFT JOIN b ON b.a = a.id");
                continue;
            }
        };
        outcomes[usize::from(twins.change(&sql, &[]))] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 500), "{outcomes:?}");
    twins.change("COMMIT", &[]);
    twins.assert_equal_tables();
}

fn add_to(store: &Store) {
    let mut tx = store.write().unwrap();
    let soup: Soup = tx.soup("t").unwrap();
    tx.add(soup, &value!({"n": 9})).unwrap();
    tx.commit().unwrap();
}

#[test]
fn a_statement_reads_one_snapshot_while_others_commit() {
    let store = store_with(r#"{"n":1} {"n":2}"#);
    let database = Database::open(&store).unwrap();
    let mut statement = database
        .prepare(
            "SELECT (SELECT count(*) FROM t WHERE a.n) FROM t a UNION ALL SELECT count(*) FROM t",
        )
        .unwrap();
    let counts =
        statement.query_map([], |row| row.get::<_, i64>(0)).unwrap().inspect(|_| add_to(&store));
    assert_eq!(Vec::from_iter(counts.map(Result::unwrap)), [2, 2, 2]);
    assert_eq!(rows(&database, "SELECT count(*) FROM t"), ["5"]);
}

#[test]
fn a_transaction_reads_one_snapshot_and_cannot_overwrite_what_it_has_not_seen() {
    let store = store_with(r#"{"n":1}"#);
    let database = Database::open(&store).unwrap();
    rows(&database, "BEGIN");
    assert_eq!(rows(&database, "SELECT count(*) FROM t"), ["1"]);
    add_to(&store);
    assert_eq!(rows(&database, "SELECT count(*) FROM t"), ["1"]);
    assert!(refusal(&database, "UPDATE t SET n = 5").contains("has changed since"));
    rows(&database, "ROLLBACK");
    assert_eq!(rows(&database, "SELECT n FROM t"), ["1", "9"]);
}

#[test]
fn a_loop_over_a_query_can_change_and_delete_the_rows_that_it_reads() {
    let store = store_with(&r#"{"n":1}"#.repeat(200));
    let database = Database::open(&store).unwrap();
    let mut statement = database.prepare("SELECT rowid, n FROM t").unwrap();
    let mut found = statement.query([]).unwrap();
    while let Some(row) = found.next().unwrap() {
        let id: i64 = row.get(0).unwrap();
        database.execute("UPDATE t SET n = n + 1 WHERE rowid = ?", [id]).unwrap();
        database.execute("DELETE FROM t WHERE rowid = ?", [id + 1]).unwrap();
    }
    assert_eq!(rows(&database, "SELECT count(*), sum(n) FROM t"), ["100|200"]);
}

#[test]
fn closing_a_connection_rolls_its_transaction_back_on_any_thread() {
    let store = store_with(r#"{"n":1}"#);
    let database = Database::open(&store).unwrap();
    database.execute_batch("BEGIN; UPDATE t SET n = 2").unwrap();
    std::thread::spawn(|| drop(database)).join().unwrap();
    add_to(&store);
    assert_eq!(entries(&store), "{\"n\":1}\n{\"n\":9}");
}

#[test]
fn nothing_can_be_made_that_would_be_lost_with_the_connection() {
    let store = store_with(r#"{"n":1}"#);
    let database = Database::open(&store).unwrap();
    for sql in [
        "CREATE TABLE u (x)",
        "CREATE VIEW v AS SELECT 1",
        "DROP TABLE t",
        "ALTER TABLE t RENAME TO u",
    ] {
        assert!(refusal(&database, sql).contains("not authorized"), "{sql}");
    }
    database
        .execute_batch(
            "CREATE TEMP VIEW v AS SELECT n FROM t; CREATE TEMP TABLE u AS SELECT * FROM v",
        )
        .unwrap();
    assert_eq!(rows(&database, "SELECT * FROM u"), ["1"]);
}

#[test]
fn any_connection_can_attach_an_encrypted_store_once_it_sorts_in_memory() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("it's.soup");
    let store = Store::options().key(smolsoup::Key::from_bytes(&[7; 32])).create(&path).unwrap();
    add_to(&store);
    let connection = Connection::open_in_memory().unwrap();
    smolsoup_sql::register(&connection).unwrap();
    let attach = format!(
        "SELECT smolsoup_attach('{}', x'{}')",
        path.display().to_string().replace('\'', "''"),
        "07".repeat(32)
    );
    assert!(refusal(&connection, &attach).contains("temp_store"));
    rows(&connection, "PRAGMA temp_store = MEMORY");
    for _ in 0..2 {
        assert_eq!(rows(&connection, &attach), ["1"]);
        rows(&connection, "UPDATE t SET n = n + 1");
    }
    assert_eq!(entries(&store), r#"{"n":11}"#);
}

#[test]
fn an_immediate_transaction_has_the_write_lock_before_it_reads() {
    let store = store_with(r#"{"n":1}"#);
    let [first, second] = [(); 2].map(|()| Database::open(&store).unwrap());
    first.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(rows(&first, "SELECT n FROM t"), ["1"]);
    let refused = second.execute("UPDATE t SET n = 5", []).unwrap_err();
    assert_eq!(refused.sqlite_error_code(), Some(smolsoup_sql::rusqlite::ErrorCode::DatabaseBusy));
    first.execute_batch("UPDATE t SET n = 2; COMMIT; BEGIN").unwrap();
    assert_eq!(rows(&first, "SELECT n FROM t"), ["2"]);
    assert_eq!(second.execute("UPDATE t SET n = 5", []), Ok(1));
}
