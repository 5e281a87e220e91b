//! Making a soup of each table of a SQLite file.
//!
//! ```text
//! source    what the file says of its tables, and which types their columns really hold
//! keys      how each foreign key becomes a reference
//! schema    the fields of each soup, and what it remembers of its table
//! indexes   the indexes that a soup can have too
//! rows      the entries
//! ```

mod source;

mod indexes;
mod keys;
mod schema;

mod rows;

use std::path::Path;

use rusqlite::{Connection, OpenFlags};
use smolsoup::Transaction;

use self::source::SourceTable;
use crate::error::Result;

/// What [`import_sqlite`] has done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImportReport {
    /// Each new soup, with its number of entries.
    pub soups: Vec<(String, u64)>,
    /// A sentence for each thing that was not brought over, or works otherwise now.
    pub notes: Vec<String>,
}

/// Makes a soup of each table of a SQLite file, with its indexes and foreign keys. It only reads the file.
///
/// `progress` is told the number of rows so far and in all, and can stop the import by failing.
///
/// # Errors
/// If the file cannot be read, or the store has a soup with a table's name. The transaction is then as it was.
pub fn import_sqlite(
    tx: &mut Transaction,
    path: impl AsRef<Path>,
    mut progress: impl FnMut(u64, u64) -> std::io::Result<()>,
) -> Result<ImportReport> {
    // With no `SQLITE_OPEN_URI` and a whole path, a name such as `file:x` or `:memory:` is a file's.
    let path = std::path::absolute(path).map_err(smolsoup::Error::from)?;
    let source = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    // All is read from one state of the file, and nothing that it defines is run.
    source.execute_batch("PRAGMA trusted_schema = OFF; BEGIN")?;

    let mut report = ImportReport::default();
    let tables = SourceTable::all(&source, &mut report.notes)?;
    let keys = keys::all(&source, &tables, &mut report.notes)?;
    let mut tx = tx.savepoint();
    let mut soups = Vec::new();
    for table in &tables {
        soups.push(tx.create_soup(&table.soup)?);
    }
    for (number, table) in tables.iter().enumerate() {
        tx.declare_fields(&table.soup, &schema::fields(&tables, &keys, number))?;
        schema::origin(&tables, &keys, number, tx.commit_number()).keep(&mut tx, soups[number])?;
    }
    let total = tables.iter().map(|table| table.row_count).sum();
    let mut done = 0;
    for (number, table) in tables.iter().enumerate() {
        let copier = rows::Copier { tables: &tables, keys: &keys, soups: &soups, number };
        copier.copy(&source, &mut tx, &mut |rows| progress(done + rows, total))?;
        done += table.row_count;
        indexes::add_all(&source, &mut tx, table, soups[number], &mut report.notes)?;
        report.soups.push((table.soup.clone(), table.row_count));
    }
    tx.commit();
    Ok(report)
}
