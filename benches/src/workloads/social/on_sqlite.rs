//! The graph in SQLite: links clustered by node and time, with an index by target that also counts them.

use std::path::Path;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rusqlite::{Connection, Params, Row};

use super::graph::{Graph, Link};
use super::{Network, Request, add_link, add_node};
use crate::answer::Answer;
use crate::person::Id;
use crate::stores::{Contender, Sqlite};

const TABLES: &str = "
    CREATE TABLE nodes (id INTEGER PRIMARY KEY, time, data);
    CREATE TABLE links (id, time, target, data, PRIMARY KEY (id, time)) WITHOUT ROWID;
    CREATE UNIQUE INDEX by_target ON links (id, target);";
const PUT_NODE: &str = "REPLACE INTO nodes VALUES (?, ?, ?)";
const PUT_LINK: &str = "REPLACE INTO links VALUES (?, ?, ?, ?)";

struct Own {
    sqlite: Sqlite,
    /// Threads wait for this, which is quicker than SQLite's sleeping.
    writer: Mutex<()>,
}

pub(super) fn open(folder: &Path) -> Result<Box<dyn Network>> {
    Ok(Box::new(Own { sqlite: Sqlite::open(folder)?, writer: Mutex::default() }))
}

fn run(connection: &Connection, statement: &str, values: impl Params) -> Result<()> {
    Ok(connection.prepare_cached(statement)?.execute(values).map(drop)?)
}

fn link_row(id: Id, link: &Link) -> (i64, i64, i64, &[u8]) {
    (id as i64, link.time as i64, link.to as i64, &link.data)
}

fn number(row: &Row<'_>, column: usize) -> Result<u64> {
    Ok(row.get::<_, i64>(column)? as u64)
}

impl Own {
    fn write(&self, statement: &str, values: impl Params) -> Result<()> {
        let _turn = self.writer.lock().unwrap_or_else(PoisonError::into_inner);
        self.sqlite.connected(|connection| run(connection, statement, values))
    }

    /// Shows `visit` each row with its place.
    fn read(
        &self,
        statement: &str,
        id: Id,
        mut visit: impl FnMut(usize, &Row<'_>) -> Result<()>,
    ) -> Result<()> {
        self.sqlite.connected(|connection| {
            let mut statement = connection.prepare_cached(statement)?;
            let mut place = 0;
            let mut rows = statement.query([id as i64])?;
            while let Some(row) = rows.next()? {
                visit(place, row)?;
                place += 1;
            }
            Ok(())
        })
    }
}

impl Network for Own {
    fn load(&self, graph: &Graph) -> Result<()> {
        self.sqlite.connected(|connection| {
            connection.execute_batch(&format!("PRAGMA journal_mode = WAL; BEGIN; {TABLES}"))?;
            for (id, (node, links)) in graph.with_ids() {
                node.iter().try_for_each(|node| {
                    run(connection, PUT_NODE, (id as i64, node.time as i64, &node.data))
                })?;
                links.iter().try_for_each(|link| run(connection, PUT_LINK, link_row(id, link)))?;
            }
            Ok(connection.execute_batch("COMMIT; ANALYZE")?)
        })
    }

    fn serve(&self, id: Id, request: &Request, answer: &mut Answer) -> Result<()> {
        match request {
            Request::ListLinks => self.read(
                "SELECT target, time, data FROM links WHERE id = ? ORDER BY time DESC",
                id,
                |place, row| {
                    add_link(
                        answer,
                        place,
                        (number(row, 0)?, number(row, 1)?, row.get_ref(2)?.as_blob()?),
                    );
                    Ok(())
                },
            ),
            Request::CountLinks => {
                self.read("SELECT count(*) FROM links WHERE id = ?", id, |_, row| {
                    number(row, 0).map(|count| answer.add_integer(count))
                })
            }
            Request::GetNode => {
                self.read("SELECT time, data FROM nodes WHERE id = ?", id, |_, row| {
                    add_node(answer, (number(row, 0)?, row.get_ref(1)?.as_blob()?));
                    Ok(())
                })
            }
            Request::PutLink(link) => self.write(PUT_LINK, link_row(id, link)),
            Request::DeleteLink(to) => {
                self.write("DELETE FROM links WHERE id = ? AND target = ?", [id as i64, *to as i64])
            }
            Request::AddNode(node) | Request::UpdateNode(node) => {
                self.write(PUT_NODE, (id as i64, node.time as i64, &node.data))
            }
            Request::DeleteNode => self.write("DELETE FROM nodes WHERE id = ?", [id as i64]),
        }
    }

    fn close(self: Box<Self>) -> Result<()> {
        Contender::close(Box::new(self.sqlite))
    }
}
