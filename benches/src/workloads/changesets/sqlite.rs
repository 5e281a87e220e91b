//! SQLite's session extension, on a table with a column for each field. What its session costs while recording is not counted.

use std::path::Path;

use anyhow::{Result, ensure};
use rusqlite::session::{ConflictAction, Session};
use rusqlite::{Connection, params};

use super::Costs;
use crate::bench::Bench;
use crate::person::Id;
use crate::timing::timed;

pub struct Copies {
    source: Connection,
    target: Connection,
}

impl Copies {
    pub fn new(bench: &Bench, folder: &Path) -> Result<Self> {
        Ok(Self {
            source: loaded(bench, &folder.join("source.sqlite"))?,
            target: loaded(bench, &folder.join("target.sqlite"))?,
        })
    }

    pub fn make_and_apply(&self, ids: &[Id], score: f64) -> Result<Costs> {
        let mut session = Session::new(&self.source)?;
        session.attach(Some("people"))?;
        let tx = self.source.unchecked_transaction()?;
        for &id in ids {
            tx.prepare_cached("UPDATE people SET score = ? WHERE id = ?")?
                .execute(params![score, id as i64])?;
        }
        tx.commit()?;
        let mut bytes = Vec::new();
        let ((), making) = timed(|| Ok(session.changeset_strm(&mut bytes)?))?;
        let ((), applying) = timed(|| {
            Ok(self.target.apply_strm(&mut &bytes[..], None::<fn(&str) -> bool>, |_, _| {
                ConflictAction::SQLITE_CHANGESET_ABORT
            })?)
        })?;
        let count: i64 = self.target.query_row(
            "SELECT count(*) FROM people WHERE score = ?",
            [score],
            |row| row.get(0),
        )?;
        ensure!(count as usize == ids.len(), "some changes have not arrived");
        Ok([making, applying, bytes.len() as f64])
    }
}

fn loaded(bench: &Bench, path: &Path) -> Result<Connection> {
    let connection = Connection::open(path)?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA mmap_size = 4000000000; PRAGMA cache_size = -1000000;
         CREATE TABLE people (id INTEGER PRIMARY KEY, name, email, age, city, score, active, tags, street, zip, country, friends)",
    )?;
    let tx = connection.unchecked_transaction()?;
    for own in bench.people().iter() {
        let (tags, friends) =
            (serde_json::to_string(&own.tags)?, serde_json::to_string(&own.friends)?);
        let address = &own.address;
        tx.prepare_cached("INSERT INTO people VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![
                own.id as i64,
                own.name,
                own.email,
                own.age,
                own.city,
                own.score,
                own.active,
                tags,
                address.street,
                address.zip,
                address.country,
                friends
            ])?;
    }
    tx.commit()?;
    Ok(connection)
}
