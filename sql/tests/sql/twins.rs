//! A SQLite file and the store that it was imported into, which have to give the same answers.

use std::path::Path;

use smolsoup::Store;
use smolsoup_sql::rusqlite::types::Value;
use smolsoup_sql::rusqlite::{self, Connection, params_from_iter};
use smolsoup_sql::{Database, import_sqlite};
use tempfile::TempDir;

pub struct Twins {
    pub native: Connection,
    pub ours: Database,
    pub store: Store,
    pub notes: Vec<String>,
    _folder: TempDir,
}

/// Each row as its values with `|` between. The types show: `1`, `1.0`, `'1'`, `x01`.
pub fn try_rows(
    connection: &Connection,
    sql: &str,
    parameters: &[Value],
) -> rusqlite::Result<Vec<String>> {
    let mut statement = connection.prepare(sql)?;
    let columns = statement.column_count();
    let shown = |value| match value {
        Value::Null => "NULL".into(),
        Value::Integer(n) => n.to_string(),
        // Sums depend on the order of their terms.
        Value::Real(x) => format!("{:?}", format!("{x:.11e}").parse::<f64>().unwrap() + 0.0),
        Value::Text(text) => format!("'{text}'"),
        Value::Blob(bytes) => {
            bytes.iter().fold("x".to_string(), |all, byte| format!("{all}{byte:02x}"))
        }
    };
    let row = |row: &rusqlite::Row<'_>| {
        let values = (0..columns).map(|column| row.get(column).map(shown));
        Ok(values.collect::<rusqlite::Result<Vec<String>>>()?.join("|"))
    };
    statement.query_map(params_from_iter(parameters), row)?.collect()
}

#[track_caller]
pub fn rows(connection: &Connection, sql: &str) -> Vec<String> {
    try_rows(connection, sql, &[]).unwrap_or_else(|error| panic!("{sql}: {error}"))
}

#[track_caller]
pub fn refusal(connection: &Connection, sql: &str) -> String {
    try_rows(connection, sql, &[]).expect_err(sql).to_string()
}

/// The order counts only if the statement's last line asks for one.
#[track_caller]
pub fn assert_same(connections: [&Connection; 2], sql: &str, parameters: &[Value]) -> usize {
    let [expected, found] = connections.map(|connection| {
        let mut rows = try_rows(connection, sql, parameters)
            .unwrap_or_else(|error| panic!("{sql} {parameters:?}: {error}"));
        if !sql.lines().last().unwrap().contains("ORDER BY") {
            rows.sort();
        }
        rows
    });
    let place = expected.iter().zip(&found).take_while(|(a, b)| a == b).count();
    assert!(
        found == expected,
        "{sql} {parameters:?} gives {} rows for {}, and {:?} for {:?}\n{:?}",
        found.len(),
        expected.len(),
        found.get(place),
        expected.get(place),
        try_rows(connections[1], &format!("EXPLAIN QUERY PLAN {sql}"), parameters)
    );
    found.len()
}

impl Twins {
    /// The script runs with foreign keys off, as most programs have them.
    pub fn of_script(script: &str) -> Self {
        Self::of(|path| {
            Connection::open(path)
                .unwrap()
                .execute_batch(&format!("PRAGMA foreign_keys = OFF; BEGIN; {script}; COMMIT"))
                .unwrap()
        })
    }

    pub fn of(make: impl FnOnce(&Path)) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("original.sqlite");
        make(&path);
        let before = std::fs::read(&path).unwrap();
        let store = Store::temporary().unwrap();
        let mut tx = store.write().unwrap();
        let notes = import_sqlite(&mut tx, &path, |_, _| Ok(())).unwrap().notes;
        tx.commit().unwrap();
        assert!(std::fs::read(&path).unwrap() == before, "the import has changed its source");
        let native = Connection::open(&path).unwrap();
        native.execute_batch("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF").unwrap();
        Self { native, ours: Database::open(&store).unwrap(), store, notes, _folder: folder }
    }

    /// Gives the number of rows.
    #[track_caller]
    pub fn ask(&self, sql: &str) -> usize {
        assert_same([&self.native, &self.ours], sql, &[])
    }

    /// Says whether both have made the change. Otherwise both have refused it.
    #[track_caller]
    pub fn change(&self, sql: &str, parameters: &[Value]) -> bool {
        let [expected, found] =
            [&self.native, &*self.ours].map(|own| own.execute(sql, params_from_iter(parameters)));
        assert_eq!(
            found.is_ok(),
            expected.is_ok(),
            "{sql} {parameters:?}: {found:?} for {expected:?}"
        );
        found.is_ok()
    }

    #[track_caller]
    pub fn assert_equal_tables(&self) {
        for table in crate::generator::tables(&self.native) {
            self.ask(&format!("SELECT * FROM {}", table.name));
        }
        let problems = self.store.check().unwrap().problems;
        assert!(problems.is_empty(), "{problems:?}");
    }
}
