//! The packages in SQLite: plain columns, a covering index for each question, statistics, and FTS5.

use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, Params, params};

use super::list::List;
use super::{Answer, Question};
use crate::stores::SQLITE_SETTINGS;

const TABLES: &str = "
    PRAGMA journal_mode = WAL;
    CREATE TABLE maintainers (id INTEGER PRIMARY KEY, name TEXT UNIQUE);
    CREATE TABLE packages (id INTEGER PRIMARY KEY, name TEXT UNIQUE, section TEXT, size INTEGER, maintainer INTEGER, description TEXT);
    CREATE TABLE depends (package INTEGER, target INTEGER, PRIMARY KEY (package, target)) WITHOUT ROWID;
    CREATE VIRTUAL TABLE words USING fts5 (description, content = packages, content_rowid = id);";
const INDEXES: &str = "
    CREATE INDEX by_target ON depends (target, package);
    CREATE INDEX by_section ON packages (section, size);
    CREATE INDEX by_maintainer ON packages (maintainer);
    INSERT INTO words (words) VALUES ('rebuild');
    INSERT INTO words (words) VALUES ('optimize');
    ANALYZE;";
const ADD_PACKAGE: &str = "INSERT INTO packages VALUES (NULL, ?, ?, ?, ?, ?)";

const BELOW: &str = "
    WITH RECURSIVE reached (id) AS (
        SELECT target FROM depends WHERE package = (SELECT id FROM packages WHERE name = ?)
        UNION SELECT target FROM depends JOIN reached ON package = reached.id)
    SELECT id FROM reached";
const ABOVE: &str = "
    WITH RECURSIVE reached (id) AS (
        SELECT package FROM depends WHERE target = (SELECT id FROM packages WHERE name = ?)
        UNION SELECT package FROM depends JOIN reached ON target = reached.id)
    SELECT id FROM reached";
const NEEDS_ONE_BY: &str = "
    SELECT DISTINCT package FROM maintainers
    JOIN packages ON maintainer = maintainers.id JOIN depends ON target = packages.id
    WHERE maintainers.name = ?";
/// The first breaks ties as smolsoup does. The quicker one counts.
const SEARCHES: [&str; 2] = [
    "SELECT rowid FROM words WHERE words MATCH ? ORDER BY bm25(words), rowid LIMIT 10",
    "SELECT rowid FROM words WHERE words MATCH ? ORDER BY rank LIMIT 10",
];

pub struct Sqlite {
    connection: Connection,
}

impl Sqlite {
    pub fn load(folder: &Path, list: &List) -> Result<Self> {
        let mut connection = Connection::open(folder.join("packages.sqlite"))?;
        connection.execute_batch(&[SQLITE_SETTINGS, TABLES].concat())?;
        let tx = connection.transaction()?;
        for name in &list.maintainers {
            tx.prepare_cached("INSERT INTO maintainers VALUES (NULL, ?)")?.execute([name])?;
        }
        for (id, own) in (1_i64..).zip(&list.packages) {
            tx.prepare_cached(ADD_PACKAGE)?.execute(params![
                own.name,
                own.section,
                own.installed_size,
                own.maintainer as i64,
                own.description
            ])?;
            for &target in &own.depends {
                tx.prepare_cached("INSERT INTO depends VALUES (?, ?)")?
                    .execute([id, target as i64])?;
            }
        }
        tx.execute_batch(INDEXES)?;
        tx.commit()?;
        connection.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")?;
        Ok(Self { connection })
    }

    fn ids(&self, sql: &str, params: impl Params) -> Result<Vec<u64>> {
        let mut statement = self.connection.prepare_cached(sql)?;
        Ok(statement
            .query_map(params, |row| Ok(row.get::<_, i64>(0)? as u64))?
            .collect::<Result<_, _>>()?)
    }

    pub fn ask(&self, question: Question) -> Result<Answer> {
        Ok(Answer::Ids(match question {
            Question::Below(name) => self.ids(BELOW, [name])?,
            Question::Above(name) => self.ids(ABOVE, [name])?,
            Question::NeedsOneBy(name) => self.ids(NEEDS_ONE_BY, [name])?,
            Question::InSections(names) => {
                self.ids("SELECT id FROM packages WHERE section = ? OR section = ?", names)?
            }
            Question::SizeBySection => {
                let mut statement = self
                    .connection
                    .prepare_cached("SELECT section, sum(size) FROM packages GROUP BY section")?;
                let totals = statement
                    .query_map([], |row| Ok((row.get(0)?, row.get::<_, i64>(1)? as u64)))?;
                return Ok(Answer::Totals(totals.collect::<Result<_, _>>()?));
            }
        }))
    }

    pub fn search(&self, text: &str, way: usize) -> Result<Vec<u64>> {
        self.ids(SEARCHES[way], [text])
    }

    pub fn add(&self, name: &str, description: &str) -> Result<()> {
        let tx = self.connection.unchecked_transaction()?;
        tx.execute(ADD_PACKAGE, params![name, "games", 1, 1, description])?;
        tx.execute(
            "INSERT INTO words (rowid, description) VALUES (last_insert_rowid(), ?)",
            [description],
        )?;
        Ok(tx.commit()?)
    }
}
