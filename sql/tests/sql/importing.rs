//! SQLite files with all that a schema can have.

use serde::{Deserialize, Serialize};
use smolsoup::{Object, OwnedValue, Ref, Schema, Store};
use smolsoup_sql::{Database, import_sqlite};

use crate::generator::assert_same_answers;
use crate::twins::{Twins, refusal, rows};

/// Every affinity, with and without an index, and keys of every kind.
const ODD_TABLES: &str = "
    CREATE TABLE lands (code TEXT PRIMARY KEY, name TEXT COLLATE NOCASE UNIQUE, flag BLOB) WITHOUT ROWID;
    INSERT INTO lands VALUES ('no', 'Norway', x'01'), ('1', 'a', x''), ('02', 'Éire', NULL), ('A', 'Aland', x'31'), ('', '2', x'00');
    CREATE TABLE signed (id INTEGER PRIMARY KEY, land TEXT REFERENCES lands ON UPDATE CASCADE, padded TEXT COLLATE RTRIM);
    INSERT INTO signed VALUES (-2, 'no', 'a '), (0, '1', 'a'), (1, NULL, NULL), (2, '02', ' 2'), (7, 'no', 'A');
    CREATE TABLE pairs (a INT, b TEXT, c REAL NOT NULL, PRIMARY KEY (a, b DESC)) WITHOUT ROWID;
    INSERT INTO pairs VALUES (1, 'a', 1), (1, '2', 2.5), (2, 'a', -0.0), (2, '2.0', 9e999), (-1, '!', -3);
    CREATE TABLE things (
        id INTEGER PRIMARY KEY, n INTEGER, r REAL, price NUMERIC(10, 2), t TEXT, day DATETIME, is_on BOOLEAN, free, mixed INTEGER,
        parent INTEGER REFERENCES things, sign INTEGER REFERENCES signed, orphan INTEGER REFERENCES things,
        a INT, b TEXT, FOREIGN KEY (a, b) REFERENCES pairs
    );
    WITH RECURSIVE counted (k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM counted WHERE k < 300),
        odd (place, value) AS (VALUES (0, NULL), (1, 1), (2, 2.5), (3, '2'), (4, 'a'), (5, 'A'), (6, x'31'), (7, ' 2'), (8, '2021-06-01'),
            (9, '3000'), (10, -1), (11, '[1]'), (12, 2.0))
    INSERT INTO things SELECT k + k / 100, nullif(k % 7, 3) - 1, nullif(k % 5, 0) / 2.0, k % 9 / 2.0,
        (SELECT value FROM odd WHERE place = k % 13 AND typeof(value) <> 'blob'), date('2021-01-01', (k % 40 * 9) || ' days'), nullif(k % 3, 2),
        (SELECT value FROM odd WHERE place = k * 5 % 13), (SELECT value FROM odd WHERE place = k * 3 % 13),
        nullif(k / 4, 0), nullif(k % 4, 3), k * 2, nullif(k % 3, 0), 'a' FROM counted;
    CREATE TABLE plain (id INTEGER PRIMARY KEY, n INTEGER, r REAL, t TEXT NOT NULL, day DATE, is_on BOOL, free, whole);
    INSERT INTO plain SELECT id, n, r, coalesce(t, ''), day, is_on, free, n FROM things WHERE id % 4 = 1;
    CREATE INDEX plain_whole ON plain (whole);
    CREATE INDEX things_n ON things (n, t);
    CREATE INDEX things_r ON things (r DESC);
    CREATE INDEX things_price ON things (price);
    CREATE INDEX things_t ON things (t);
    CREATE INDEX things_t_nocase ON things (t COLLATE NOCASE);
    CREATE INDEX things_day ON things (day);
    CREATE INDEX things_is_on ON things (is_on);
    CREATE INDEX things_free ON things (free);
    CREATE INDEX things_mixed ON things (mixed)";

#[test]
fn tables_with_mixed_types_and_odd_keys_answer_random_statements_as_the_original_does() {
    let twins = Twins::of_script(ODD_TABLES);
    twins.assert_equal_tables();
    assert!(assert_same_answers(&twins.native, &twins.ours, 1, 4000) > 1500);
}

#[test]
fn keys_of_every_kind_are_enforced_as_in_the_original() {
    let twins = Twins::of_script(ODD_TABLES);
    for (sql, is_made) in [
        ("INSERT INTO lands VALUES ('no', 'Other', NULL)", false),
        ("INSERT INTO lands VALUES ('se', 'NORWAY', NULL)", false),
        ("INSERT INTO lands VALUES (46, 'Sweden', NULL)", true),
        ("INSERT INTO signed (land) VALUES (46)", true),
        ("INSERT INTO signed VALUES (-9, 'xx', '')", false),
        ("INSERT INTO signed VALUES (0, NULL, '')", false),
        ("UPDATE lands SET code = 'nor' WHERE code = 'no'", true),
        ("DELETE FROM lands WHERE code = '1'", false),
        ("DELETE FROM lands WHERE code = 'A'", true),
        ("UPDATE signed SET id = 50 WHERE id = 0", false),
        ("UPDATE signed SET id = 50 WHERE id = 7", true),
        ("DELETE FROM pairs WHERE a = 1", false),
        ("UPDATE pairs SET b = 'z' WHERE a = 2 AND b = 'a'", false),
        // SQLite changes no row that has a dangling key into its own table.
        ("UPDATE things SET orphan = NULL WHERE orphan NOT IN (SELECT id FROM things)", true),
        ("UPDATE things SET b = '2' WHERE a = 1", true),
        ("UPDATE things SET b = '2' WHERE a = 2", false),
        ("DELETE FROM pairs WHERE a = 1 AND b = 'a'", true),
        (
            "INSERT INTO things (a, b, sign, price, t, r) VALUES ('-1', '!', -2, '4.0', 1.5, 2)",
            true,
        ),
        ("INSERT INTO things (id, orphan) VALUES (900, 899)", false),
        ("UPDATE things SET free = 'text', mixed = '7' WHERE id < 50", true),
        ("UPDATE OR REPLACE pairs SET a = 1, b = '2.0' WHERE c = 9e999", true),
        ("DELETE FROM things WHERE id = 2", false),
        ("DELETE FROM things", true),
    ] {
        assert_eq!(twins.change(sql, &[]), is_made, "{sql}");
        twins.assert_equal_tables();
    }
}

#[test]
fn the_store_obeys_cyclic_foreign_keys_with_no_sql_at_all() {
    let twins = Twins::of_script(
        "CREATE TABLE teams (id INTEGER PRIMARY KEY, captain INTEGER REFERENCES players ON DELETE SET NULL);
         CREATE TABLE players (id INTEGER PRIMARY KEY, name TEXT, team INTEGER NOT NULL REFERENCES teams ON DELETE CASCADE);
         CREATE TABLE shirts (player INTEGER PRIMARY KEY REFERENCES players, size TEXT);
         INSERT INTO teams VALUES (1, 20), (2, 30);
         INSERT INTO players VALUES (10, 'Ada', 1), (20, 'Max', 1), (30, 'Eve', 2), (40, 'Bo', 2);
         INSERT INTO shirts VALUES (40, 'M')",
    );
    let mut tx = twins.store.write().unwrap();
    let [teams, players] = ["teams", "players"].map(|name| tx.soup::<OwnedValue>(name).unwrap());
    assert_eq!(
        tx.follow(tx.entry(teams.reference(1)).unwrap().value(), "captain.name").unwrap().as_str(),
        Some("Max")
    );
    assert!(tx.remove(teams.reference(2)).is_err());
    tx.remove(players.reference(30)).unwrap();
    tx.remove(teams.reference(1)).unwrap();
    tx.commit().unwrap();
    assert_eq!(rows(&twins.ours, "SELECT * FROM teams"), ["2|NULL"]);
    assert_eq!(
        rows(&twins.ours, "SELECT * FROM players JOIN shirts ON player = id"),
        ["40|'Bo'|2|40|'M'"]
    );
}

#[test]
fn a_column_that_an_insert_leaves_out_gets_its_default_and_an_explicit_null_stays() {
    let twins = Twins::of_script(
        "CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL DEFAULT 'none', stars INT DEFAULT -3,
            state DEFAULT open, done BOOLEAN DEFAULT FALSE, year TEXT DEFAULT (strftime('%Y')), weight REAL DEFAULT 2);
         INSERT INTO notes (id) VALUES (5), (9);
         DELETE FROM notes WHERE id = 9",
    );
    for (sql, is_made) in [
        ("INSERT INTO notes DEFAULT VALUES", true),
        (
            "INSERT /* INTO x (y) */ INTO main.notes AS n (\"Stars\", [state]) VALUES (NULL, NULL)",
            true,
        ),
        (
            "WITH one AS (SELECT 1) INSERT INTO notes SELECT NULL, 'x', NULL, NULL, 1, NULL, NULL FROM one",
            true,
        ),
        ("INSERT INTO notes (title) VALUES (NULL)", false),
    ] {
        assert_eq!(twins.change(sql, &[]), is_made, "{sql}");
    }
    twins.assert_equal_tables();
}

#[test]
fn all_that_is_not_brought_over_is_named() {
    let twins = Twins::of_script(
        "CREATE TABLE \"a/b\" (x INT CHECK (x > 0), y TEXT, twice AS (2 * x), z REFERENCES nowhere, gone INT);
         INSERT INTO \"a/b\" (x, y) VALUES (1, 'check');
         CREATE TABLE kids (up INT DEFAULT 1 REFERENCES moms ON DELETE SET DEFAULT);
         CREATE TABLE moms (id INTEGER PRIMARY KEY);
         CREATE INDEX lowered ON \"a/b\" (lower(y));
         CREATE UNIQUE INDEX positive ON \"a/b\" (y) WHERE x > 5;
         CREATE UNIQUE INDEX living ON \"a/b\" (y) WHERE gone IS NULL AND y IS NOT NULL;
         CREATE VIEW seen AS SELECT 1;
         CREATE VIRTUAL TABLE words USING fts5 (body);
         CREATE TRIGGER noted AFTER DELETE ON moms BEGIN SELECT 1; END",
    );
    let notes = twins.notes.join("\n");
    for phrase in [
        "CHECK",
        "a/b.twice",
        "a/b(z)",
        "SET DEFAULT",
        "lowered",
        "positive",
        "view seen",
        "virtual table words",
        "trigger noted",
        "soup a_b",
    ] {
        assert!(notes.contains(phrase), "no {phrase} in {notes}");
    }
    assert_eq!(twins.notes.len(), 10, "{notes}");
    twins.ask("SELECT * FROM \"a/b\"");
    assert!(refusal(&twins.ours, "INSERT INTO \"a/b\" (y) VALUES ('check')").contains("living"));
    rows(&twins.ours, "INSERT INTO \"a/b\" (y, gone) VALUES ('check', 1)");
}

#[test]
fn large_sparse_keys_and_text_that_is_not_utf8_arrive() {
    let twins = Twins::of_script(
        "CREATE TABLE posts (id INTEGER PRIMARY KEY, reply INTEGER REFERENCES posts);
         WITH RECURSIVE n (k) AS (SELECT 1 UNION ALL SELECT k + 1 FROM n WHERE k < 2000)
         INSERT INTO posts SELECT k * 999999999999989, nullif(k - 1, 0) * 999999999999989 FROM n;
         CREATE TABLE huge (id INTEGER PRIMARY KEY, long NUMERIC);
         INSERT INTO huge VALUES (9223372036854775807, 9007199254740993), (1, 0.5)",
    );
    twins.assert_equal_tables();
    assert_eq!(twins.ask("SELECT a.id FROM posts a JOIN posts b ON b.reply = a.id"), 1999);

    let twins = Twins::of_script(
        "CREATE TABLE old (name TEXT); INSERT INTO old VALUES (CAST(x'e9' AS TEXT)), ('e')",
    );
    assert_eq!(rows(&twins.ours, "SELECT name FROM old"), ["xe9", "'e'"]);
    assert!(twins.notes[0].contains("old.name is not UTF-8"));
}

#[test]
fn a_failed_import_leaves_the_transaction_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("two.sqlite");
    smolsoup_sql::rusqlite::Connection::open(&path)
        .unwrap()
        .execute_batch("CREATE TABLE a (x); CREATE TABLE b (x)")
        .unwrap();
    let mut tx = Store::temporary().unwrap().write().unwrap();
    tx.soup::<()>("b").unwrap();
    assert!(
        import_sqlite(&mut tx, &path, |_, _| Ok(())).unwrap_err().to_string().contains("\"b\"")
    );
    assert_eq!(tx.soups().len(), 1);
}

#[test]
fn structs_can_be_declared_over_the_result_and_the_keys_stay_in_sql() {
    #[derive(Serialize, Deserialize, Object)]
    struct Team {
        #[soup(on_remove = clear)]
        captain: Option<Ref<Player>>,
    }
    #[derive(Serialize, Deserialize, Object)]
    struct Player {
        name: String,
        #[soup(on_remove = remove_holder)]
        team: Ref<Team>,
        #[serde(default)]
        goals: u32,
    }
    let twins = Twins::of_script(
        "CREATE TABLE teams (id INTEGER PRIMARY KEY, captain INTEGER REFERENCES players ON DELETE SET NULL);
         CREATE TABLE players (id INTEGER PRIMARY KEY, name TEXT NOT NULL, team INTEGER NOT NULL REFERENCES teams ON DELETE CASCADE);
         INSERT INTO teams VALUES (1, 20); INSERT INTO players VALUES (20, 'Max', 1)",
    );
    twins.store.migrate(&Schema::new().soup::<Team>("teams").soup::<Player>("players")).unwrap();
    let database = Database::open(&twins.store).unwrap();
    assert_eq!(
        rows(&database, "SELECT p.* FROM teams t JOIN players p ON p.id = t.captain"),
        ["20|'Max'|1|0"]
    );
}

#[test]
fn keys_follow_their_fields_and_soups_through_renames() {
    #[derive(Serialize, Deserialize, Object)]
    struct Account {
        #[serde(alias = "code")]
        number: String,
    }
    #[derive(Serialize, Deserialize, Object)]
    struct Period {
        #[serde(alias = "y")]
        year: i64,
        m: i64,
    }
    #[derive(Serialize, Deserialize, Object)]
    struct Line {
        #[soup(on_remove = refuse)]
        booked_to: Ref<Account>,
        y: i64,
        #[serde(alias = "m")]
        month: i64,
        #[serde(alias = "periods")]
        #[soup(on_remove = remove_holder)]
        period: Option<Ref<Period>>,
    }
    let twins = Twins::of_script(
        "CREATE TABLE accounts (code TEXT PRIMARY KEY NOT NULL);
         CREATE TABLE periods (y INT NOT NULL, m INT NOT NULL, PRIMARY KEY (y, m));
         CREATE TABLE lines (account TEXT NOT NULL REFERENCES accounts, y INT NOT NULL, m INT NOT NULL,
             FOREIGN KEY (y, m) REFERENCES periods ON DELETE CASCADE);
         INSERT INTO accounts VALUES ('2'), ('1'), ('cash');
         INSERT INTO periods VALUES (24, 1), (24, 2);
         INSERT INTO lines VALUES ('2', 24, 1), ('cash', 24, 2)",
    );
    let steps = smolsoup::Steps::new().rename(1, "account", "booked_to");
    let schema = Schema::new().soup::<Account>("accounts").soup::<Period>("periods");
    twins.store.migrate(&schema.soup::<Line>("lines").steps("lines", steps)).unwrap();
    let mut tx = twins.store.write().unwrap();
    for (old, new) in [("periods", "months"), ("lines", "bookings")] {
        let soup = tx.soup::<OwnedValue>(old).unwrap();
        tx.rename_soup(soup, new).unwrap();
    }
    tx.commit().unwrap();

    let database = Database::open(&twins.store).unwrap();
    rows(&database, "INSERT INTO bookings VALUES ('1', 24, 2), ('cash', 24, 1)");
    for refused in [
        "INSERT INTO bookings VALUES ('3', 24, 1)",
        "INSERT INTO bookings VALUES ('1', 99, 1)",
        "UPDATE months SET year = 25",
        "UPDATE accounts SET number = '9' WHERE number = 'cash'",
    ] {
        assert!(refusal(&database, refused).contains("FOREIGN KEY"), "{refused}");
    }
    rows(&database, "DELETE FROM months WHERE m = 1");
    assert_eq!(rows(&database, "SELECT * FROM bookings"), ["'cash'|24|2", "'1'|24|2"]);
}
