//! SQLite through rusqlite: WAL with `synchronous = FULL`, a mapped file, JSONB documents under
//! integer keys, expression indexes, prepared statements, and a connection for each thread.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, ensure};
use rusqlite::{Connection, Params, Row, ToSql};

use super::{Change, Contender, Indexes, MISSING};
use crate::answer::Answer;
use crate::person::{Id, Person};

/// The cache holds a large transaction's dirty pages, so that none is written twice.
pub const SETTINGS: &str = "
    PRAGMA synchronous = FULL;
    PRAGMA fullfsync = ON;
    PRAGMA mmap_size = 68719476736;
    PRAGMA cache_size = -1048576;
    PRAGMA temp_store = MEMORY;";
const TABLE: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE people (id INTEGER PRIMARY KEY, doc BLOB NOT NULL);";
const INDEXES: &str = "
    CREATE UNIQUE INDEX by_email ON people (doc ->> '$.email');
    CREATE INDEX by_age ON people (doc ->> '$.age');";
const ZIP_BY_ID: &str = "SELECT doc ->> '$.address.zip' FROM people WHERE id = ?";

pub struct Sqlite {
    path: PathBuf,
    is_encrypted: bool,
    idle: Mutex<Vec<Connection>>,
}

impl Sqlite {
    pub fn open(folder: &Path) -> Result<Self> {
        Ok(Self { path: folder.join("people.sqlite"), is_encrypted: false, idle: Mutex::default() })
    }

    /// As SQLCipher, with a raw key so that no time goes to stretching it.
    pub fn encrypted(self) -> Self {
        Self { is_encrypted: true, ..self }
    }

    pub fn with_tables(self, indexes: Indexes) -> Result<Self> {
        let indexes = if indexes == Indexes::None { "" } else { INDEXES };
        self.connected(|connection| Ok(connection.execute_batch(&[TABLE, indexes].concat())?))?;
        Ok(self)
    }

    /// Closing the connection checkpoints the log and deletes it.
    pub fn compact(self) -> Result<()> {
        self.connected(|connection| Ok(connection.execute_batch("VACUUM")?))?;
        Box::new(self).close()
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lends `work` an idle connection, or a new one.
    pub fn connected<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.idle().pop();
        let connection = match idle {
            Some(connection) => connection,
            None => {
                let connection = Connection::open(&self.path)?;
                if self.is_encrypted {
                    ensure!(cfg!(feature = "sqlcipher"), "SQLCipher needs `--features sqlcipher`");
                    connection.pragma_update(None, "key", format!("x'{}'", "07".repeat(32)))?;
                }
                connection.execute_batch(SETTINGS)?;
                connection
            }
        };
        let result = work(&connection)?;
        self.idle().push(connection);
        Ok(result)
    }

    pub fn in_transaction<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.connected(|connection| {
            connection.prepare_cached("BEGIN")?.execute([])?;
            let result = work(connection)?;
            connection.prepare_cached("COMMIT")?.execute([])?;
            Ok(result)
        })
    }

    /// Runs a query that gives a count and a sum.
    fn total(&self, sql: &str, parameters: impl Params) -> Result<Answer> {
        let read = |row: &Row<'_>| Ok(Answer::total(row.get::<_, u32>(0)?.into(), row.get(1)?));
        self.connected(|connection| {
            Ok(connection.prepare_cached(sql)?.query_row(parameters, read)?)
        })
    }
}

/// Runs `sql` for each key, and hands `add` the one text that it selects.
fn texts(
    connection: &Connection,
    sql: &str,
    keys: impl Iterator<Item = impl ToSql>,
    add: impl Fn(&mut Answer, &str) -> Result<()>,
) -> Result<Answer> {
    let mut statement = connection.prepare_cached(sql)?;
    let mut answer = Answer::default();
    for key in keys {
        statement.query_row([key], |row| Ok(add(&mut answer, row.get_ref(0)?.as_str()?)))??;
    }
    Ok(answer)
}

fn add_text(answer: &mut Answer, text: &str) -> Result<()> {
    answer.add_text(text);
    Ok(())
}

fn row_ids(ids: &[Id]) -> impl Iterator<Item = i64> {
    ids.iter().map(|id| id.cast_signed())
}

impl Contender for Sqlite {
    fn load(&mut self, people: &[Person]) -> Result<()> {
        self.in_transaction(|connection| {
            let mut insert = connection.prepare("INSERT INTO people VALUES (?, jsonb(?))")?;
            let mut json = Vec::new();
            for person in people {
                json.clear();
                serde_json::to_writer(&mut json, person)?;
                insert.execute((person.id.cast_signed(), str::from_utf8(&json)?))?;
            }
            Ok(())
        })
    }

    fn get_field(&self, ids: &[Id]) -> Result<Answer> {
        self.in_transaction(|connection| texts(connection, ZIP_BY_ID, row_ids(ids), add_text))
    }

    /// Outside a transaction, each statement takes its own snapshot.
    fn get_field_afresh(&self, ids: &[Id]) -> Result<Answer> {
        self.connected(|connection| texts(connection, ZIP_BY_ID, row_ids(ids), add_text))
    }

    fn get_integer(&self, ids: &[Id]) -> Result<Answer> {
        self.in_transaction(|connection| {
            let mut select =
                connection.prepare_cached("SELECT doc ->> '$.age' FROM people WHERE id = ?")?;
            let mut answer = Answer::default();
            for id in row_ids(ids) {
                answer.add_integer(select.query_row([id], |row| row.get::<_, u32>(0))?.into());
            }
            Ok(answer)
        })
    }

    fn get_struct(&self, ids: &[Id]) -> Result<Answer> {
        let sql = "SELECT json(doc) FROM people WHERE id = ?";
        self.in_transaction(|connection| {
            texts(connection, sql, row_ids(ids), |answer, json| {
                answer.add_person(&serde_json::from_str::<Person>(json)?, |id| id);
                Ok(())
            })
        })
    }

    fn chase(&self, start: Id, turns: &[u8]) -> Result<Answer> {
        self.in_transaction(|connection| {
            let sql = |turn| format!("SELECT doc ->> '$.friends[{turn}]' FROM people WHERE id = ?");
            let mut hops: Vec<_> =
                (0..3).map(|turn| connection.prepare(&sql(turn))).collect::<Result<_, _>>()?;
            let mut id = start.cast_signed();
            let mut answer = Answer::default();
            for &turn in turns {
                id = hops[usize::from(turn)].query_row([id], |row| row.get(0))?;
                answer.add_integer(id.cast_unsigned());
            }
            Ok(answer)
        })
    }

    fn scan(&self) -> Result<Answer> {
        self.total(
            "SELECT count(*), total(doc ->> '$.score') FROM people WHERE doc ->> '$.active'",
            [],
        )
    }

    fn index_get(&self, emails: &[String]) -> Result<Answer> {
        let sql = "SELECT doc ->> '$.address.zip' FROM people INDEXED BY by_email
            WHERE doc ->> '$.email' = ?";
        self.in_transaction(|connection| texts(connection, sql, emails.iter(), add_text))
    }

    fn index_range(&self, ages: Range<u32>) -> Result<Answer> {
        let sql = "SELECT count(*), total(doc ->> '$.score') FROM people INDEXED BY by_age
            WHERE doc ->> '$.age' >= ? AND doc ->> '$.age' < ?";
        self.total(sql, [ages.start, ages.end])
    }

    fn update(&mut self, changes: &[(Id, Change)]) -> Result<()> {
        self.in_transaction(|connection| {
            let sql = "UPDATE people SET doc = jsonb_set(doc, ?, ?) WHERE id = ?";
            let mut set = connection.prepare_cached(sql)?;
            for &(id, change) in changes {
                match change {
                    Change::Score(score) => set.execute(("$.score", score, id.cast_signed()))?,
                    Change::Age(age) => set.execute(("$.age", age, id.cast_signed()))?,
                };
            }
            Ok(())
        })
    }

    /// This sets the idle connection, which is the one that a single thread goes on using.
    fn defer_syncs(&mut self) -> Result<()> {
        self.connected(|connection| Ok(connection.pragma_update(None, "synchronous", "NORMAL")?))
    }

    fn remove(&mut self, ids: &[Id]) -> Result<()> {
        self.in_transaction(|connection| {
            let mut delete = connection.prepare("DELETE FROM people WHERE id = ?")?;
            for id in row_ids(ids) {
                ensure!(delete.execute([id])? == 1, MISSING);
            }
            Ok(())
        })
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.idle().drain(..).try_for_each(|idle| idle.close().map_err(|(_, error)| error.into()))
    }
}
