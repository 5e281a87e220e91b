//! An empty database in memory, for the values that only SQLite can work out.
//!
//! It has no file, no extension and no function of a program, so an expression from a store can do nothing there.

use std::cell::OnceCell;

use rusqlite::{Connection, Params};

use crate::cell::{Affinity, Cell};
use crate::error::{Error, Result};

thread_local! {
    static SCRATCH: OnceCell<Connection> = const { OnceCell::new() };
}

pub(crate) fn evaluate(expression: &str, parameters: impl Params) -> Result<Cell<'static>> {
    SCRATCH.with(|scratch| {
        let connection = match scratch.get() {
            Some(connection) => connection,
            None => Connection::open_in_memory().map(|new| scratch.get_or_init(|| new))?,
        };
        let mut statement = connection.prepare_cached(&format!("SELECT ({expression}\n)"))?;
        let mut rows = statement.query(parameters)?;
        let row =
            rows.next()?.ok_or_else(|| Error::refused(format!("{expression} has no value")))?;
        Ok(Cell::of_sql(row.get_ref(0)?)?.into_owned())
    })
}

/// What an ordinary table stores when a column of this affinity is given a value. SQLite leaves that to a virtual one.
pub(crate) fn with_affinity(cell: Cell<'_>, affinity: Affinity) -> Result<Cell<'_>> {
    Ok(match (affinity, cell) {
        (Affinity::Text, Cell::Integer(n)) => Cell::Text(n.to_string().into()),
        (Affinity::Text, Cell::Real(x)) => evaluate("CAST(? AS TEXT)", [x])?,
        (Affinity::Numeric, cell) => {
            let cell = cell.numeric();
            cell.as_integer().map_or(cell, Cell::Integer)
        }
        (Affinity::Real, cell) => match cell.numeric() {
            Cell::Integer(n) => Cell::Real(n as f64),
            other => other,
        },
        (_, cell) => cell,
    })
}
