//! SQLite's SQL over a smolsoup store, with no copy made, and the import of SQLite files.
//!
//! ```
//! use smolsoup::{Store, value};
//!
//! let store = Store::temporary()?;
//! let mut tx = store.write()?;
//! let dishes = tx.soup("dishes")?;
//! tx.add(dishes, &value!({"name": "Leek soup", "minutes": 30}))?;
//! tx.commit()?;
//!
//! let database = smolsoup_sql::Database::open(&store)?;
//! database.execute("UPDATE dishes SET minutes = minutes + 5", [])?;
//! let minutes: i64 = database.query_row("SELECT minutes FROM dishes", [], |row| row.get(0))?;
//! assert_eq!(minutes, 35);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Each soup is a virtual table. SQLite runs the statement, and asks each table for rows.
//!
//! ```text
//! SQLite --offers constraints and an order--> query::Plan     when it prepares a statement
//!        --gives their values--------------> query::Finder   a smolsoup query, or a lookup in one index
//!        <--takes cells--------------------- Scan            reads entries through table::Column
//!        --changes a row-------------------> Session         one transaction, with SQLite's savepoints
//! ```

// From the bottom up. Each module uses only those before it.
mod error;
mod tokens;

#[allow(unsafe_code)]
mod ffi;

mod cell;
mod collations;
mod scratch;

pub mod table;

mod scan;
mod session;

mod query;

mod stores;

mod functions;
mod search;
mod statement;
mod virtual_table;

mod database;
mod import;

pub use cell::Cell;
pub use database::{Database, register};
pub use error::{Error, Result};
pub use import::{ImportReport, import_sqlite};
pub use rusqlite;
pub use statement::first_statement;
pub use tokens::after_comments;

/// Runs the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/sql.md")]
struct Manual;
