//! What is handed to the store, and how much work that leaves SQLite.

use smolsoup_sql::rusqlite::StatementStatus;

use crate::twins::Twins;

/// SQLite takes several steps for each row that it is given, so a scan of either table takes more than 15,000.
#[test]
fn conditions_orders_limits_and_joins_read_few_rows() {
    let twins = Twins::of_script(
        "CREATE TABLE a (id INTEGER PRIMARY KEY, n INT, name TEXT COLLATE NOCASE, day TEXT, free, kind TEXT);
         CREATE TABLE b (id INTEGER PRIMARY KEY, a INT REFERENCES a, loose INT);
         WITH RECURSIVE k (k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM k WHERE k < 5000)
         INSERT INTO a SELECT k, nullif(k % 1000, 7), 'Name ' || k, date('2000-01-01', k || ' days'), k * 2, nullif(k % 4, 2) FROM k;
         INSERT INTO b SELECT id, 5001 - id, id FROM a;
         CREATE INDEX by_n ON a (n); CREATE UNIQUE INDEX by_name ON a (name); CREATE INDEX by_day ON a (day); CREATE INDEX by_free ON a (free);
         CREATE INDEX by_kind ON a (kind)",
    );
    let steps = |sql: &str| {
        assert!(twins.ask(sql) > 0, "{sql}");
        let mut statement = twins.ours.prepare(sql).unwrap();
        statement.query_map([], |_| Ok(())).unwrap().for_each(Result::unwrap);
        statement.get_status(StatementStatus::VmStep)
    };
    for sql in [
        "SELECT * FROM a WHERE id = 7",
        "SELECT * FROM a WHERE id > 4000 AND id < 4010",
        "SELECT * FROM a WHERE id < 4000 ORDER BY id DESC LIMIT 3",
        "SELECT * FROM a WHERE n IN (5, 6) OR n IS NULL",
        "SELECT * FROM a WHERE name = 'NAME 77'",
        "SELECT * FROM a WHERE day >= date('2005-01-01') AND day < date('2005-01-09')",
        "SELECT * FROM a WHERE day GLOB '2005-01-0*'",
        "SELECT * FROM a WHERE free BETWEEN 10 AND 20",
        "SELECT free FROM a ORDER BY free DESC LIMIT 3",
        "SELECT n FROM a ORDER BY n LIMIT 9 OFFSET 4000",
        "SELECT loose FROM b ORDER BY loose DESC LIMIT 3",
        "SELECT DISTINCT kind FROM a",
        "SELECT DISTINCT kind FROM a ORDER BY kind",
        "SELECT DISTINCT kind FROM a WHERE coalesce(kind, '3') LIKE '3'",
        "SELECT max(day) FROM a",
        "SELECT * FROM b JOIN a ON a.id = b.a WHERE a.n = 5",
    ] {
        assert!(steps(sql) < 600, "{sql} takes {} steps", steps(sql));
    }
    for order in ["", "ORDER BY kind", "ORDER BY kind DESC"] {
        let sql =
            format!("SELECT DISTINCT kind FROM a WHERE kind IS NULL OR rowid % 1000 > 996 {order}");
        assert_eq!(twins.ask(&sql), 3);
        twins.ask(&format!("SELECT DISTINCT kind FROM a WHERE rowid % 1000 > 996 {order}"));
    }
    assert!(steps("SELECT count(*) FROM b x JOIN b y ON x.loose + 1 = y.loose") < 200_000);
}
