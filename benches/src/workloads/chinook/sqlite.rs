//! The scaled database in SQLite. Each copy has its own rows, except for the genres and the employees.

use std::path::Path;

use anyhow::{Context, Result, bail};
use rusqlite::Connection;
use rusqlite::types::ValueRef;

use super::rows::Rows;
use super::statements::{Ours, Statement};
use crate::stores::SQLITE_SETTINGS;
use crate::timing::timed;

const TABLES: &str = "
    PRAGMA main.journal_mode = WAL;
    CREATE TABLE genres (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE employees (id INTEGER PRIMARY KEY, name TEXT, boss INTEGER REFERENCES employees);
    CREATE TABLE artists (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE albums (id INTEGER PRIMARY KEY, title TEXT, artist INTEGER REFERENCES artists);
    CREATE TABLE tracks (id INTEGER PRIMARY KEY, code INTEGER, name TEXT, album INTEGER REFERENCES albums,
        genre INTEGER REFERENCES genres, composer TEXT, milliseconds INTEGER, bytes INTEGER, price REAL);
    CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, company TEXT, city TEXT, country TEXT, email TEXT,
        agent INTEGER REFERENCES employees);
    CREATE TABLE invoices (id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customers ON DELETE CASCADE, date TEXT,
        address TEXT, city TEXT, country TEXT, total REAL);
    CREATE TABLE lines (id INTEGER PRIMARY KEY, invoice INTEGER REFERENCES invoices ON DELETE CASCADE,
        track INTEGER REFERENCES tracks, price REAL, quantity INTEGER);
    CREATE TABLE playlists (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE listed (playlist INTEGER REFERENCES playlists ON DELETE CASCADE, track INTEGER REFERENCES tracks,
        PRIMARY KEY (playlist, track)) WITHOUT ROWID;

    INSERT INTO genres SELECT GenreId, Name FROM Genre;
    INSERT INTO employees SELECT EmployeeId, LastName, ReportsTo FROM Employee;
    INSERT INTO artists SELECT k * 275 + ArtistId, Name || ' ' || k FROM copies CROSS JOIN Artist;
    INSERT INTO albums SELECT k * 347 + AlbumId, Title || ' ' || k, k * 275 + ArtistId FROM copies CROSS JOIN Album;
    INSERT INTO tracks SELECT k * 3503 + TrackId, 7 * (k * 3503 + TrackId), Name || ' ' || k, k * 347 + AlbumId, GenreId,
        Composer, Milliseconds + k, Bytes, UnitPrice FROM copies CROSS JOIN Track;
    INSERT INTO customers SELECT k * 59 + CustomerId, FirstName || ' ' || LastName || ' ' || k, Company, City, Country,
        (k * 59 + CustomerId) || '@example.org', SupportRepId FROM copies CROSS JOIN Customer;
    INSERT INTO invoices SELECT k * 412 + InvoiceId, k * 59 + CustomerId,
        strftime('%Y-%m-%dT%H:%M:%S', InvoiceDate, '+' || (k * 61) || ' seconds'), BillingAddress, BillingCity,
        BillingCountry, Total FROM copies CROSS JOIN Invoice;
    INSERT INTO lines SELECT k * 2240 + InvoiceLineId, k * 412 + InvoiceId, k * 3503 + TrackId, UnitPrice, Quantity
        FROM copies CROSS JOIN InvoiceLine;
    INSERT INTO playlists SELECT k * 18 + PlaylistId, Name || ' ' || k FROM copies CROSS JOIN Playlist;
    INSERT INTO listed SELECT k * 18 + PlaylistId, k * 3503 + TrackId FROM copies CROSS JOIN PlaylistTrack;
    DETACH original;

    CREATE INDEX employees_boss ON employees (boss);
    CREATE INDEX artists_name ON artists (name);
    CREATE INDEX albums_artist ON albums (artist);
    CREATE UNIQUE INDEX tracks_code ON tracks (code);
    CREATE INDEX tracks_name ON tracks (name);
    CREATE INDEX tracks_album ON tracks (album);
    CREATE INDEX tracks_genre ON tracks (genre);
    CREATE INDEX tracks_composer ON tracks (composer);
    CREATE INDEX tracks_milliseconds ON tracks (milliseconds);
    CREATE UNIQUE INDEX customers_email ON customers (email);
    CREATE INDEX customers_country ON customers (country);
    CREATE INDEX customers_agent ON customers (agent);
    CREATE INDEX invoices_customer ON invoices (customer);
    CREATE INDEX invoices_date ON invoices (date);
    CREATE INDEX lines_invoice ON lines (invoice);
    CREATE INDEX lines_track ON lines (track);
    CREATE INDEX listed_track ON listed (track);
    ANALYZE;
    PRAGMA wal_checkpoint(TRUNCATE);
    PRAGMA foreign_keys = ON;";

pub fn scaled(original: &Path, folder: &Path, scale: u64) -> Result<Connection> {
    // SQLite would make a file that is not there.
    let copy = folder.join("original.sqlite");
    std::fs::copy(original, &copy)
        .with_context(|| format!("cannot read {}", original.display()))?;
    let connection = Connection::open(folder.join("chinook.sqlite"))?;
    connection.execute_batch(SQLITE_SETTINGS)?;
    connection.execute("ATTACH ? AS original", [copy.to_string_lossy()])?;
    connection.execute_batch(&format!(
        "PRAGMA foreign_keys = OFF;
         CREATE TEMP TABLE copies AS
         WITH RECURSIVE n (k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM n WHERE k + 1 < {scale}) SELECT k FROM n;"
    ))?;
    connection.execute_batch(TABLES)?;
    Ok(connection)
}

/// The seconds that a statement takes for all of `ids`, once it is prepared.
pub fn run(
    connection: &Connection,
    statement: &Statement,
    ids: impl Iterator<Item = u64>,
    rows: &mut Rows,
) -> Result<f64> {
    let mut prepared = connection.prepare(statement.sql)?;
    let is_read = matches!(statement.ours, Ours::Read(_));
    let transaction = is_read.then(|| connection.unchecked_transaction()).transpose()?;
    let columns = prepared.column_count();
    let ((), seconds) = timed(|| {
        for id in ids {
            if prepared.parameter_count() > 0 {
                prepared.raw_bind_parameter(1, id as i64)?;
            }
            if !is_read {
                rows.number(prepared.raw_execute()? as u64).end();
                continue;
            }
            let mut found = prepared.raw_query();
            while let Some(row) = found.next()? {
                for column in 0..columns {
                    match row.get_ref(column)? {
                        ValueRef::Integer(number) => rows.number(number as u64),
                        ValueRef::Real(amount) => rows.number((amount * 100.0).round() as u64),
                        text @ ValueRef::Text(_) => rows.text(text.as_str()?),
                        other => bail!("no statement should give {other:?}"),
                    };
                }
                rows.end();
            }
        }
        Ok(())
    })?;
    drop(transaction);
    Ok(seconds)
}
