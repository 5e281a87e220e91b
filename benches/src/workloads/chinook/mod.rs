//! Typical statements on the Chinook sample database, scaled up, beside SQLite with the same indexes and statistics.

mod rows;
mod shop;
mod sqlite;
mod statements;

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;
use smolsoup::Store;
use smolsoup_sql::{Database, import_sqlite};

use self::rows::Rows;
use self::shop::Shop;
use self::statements::{Ours, STATEMENTS, Statement};
use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::timing::{interleaved, timed};

const STORES: [&str; 2] = ["smolsoup", "sqlite"];
/// A quick statement is repeated, with other parameters, until a sample takes about this long.
const SAMPLE_SECONDS: f64 = 0.005;
const MAX_REPEATS: u64 = 200;
/// No statement should take longer than 1.5 times SQLite's time and this.
const ALLOWANCE_SECONDS: f64 = 10e-6;

/// How smolsoup is asked.
#[derive(Clone, Copy)]
pub enum Interface {
    Rust,
    /// With SQLite's own statements, on an import of SQLite's file.
    Sql,
}

/// Runs a statement for some ids, and gives the seconds that it took.
type Run<'r> = &'r dyn Fn(&Statement, &mut dyn Iterator<Item = u64>, &mut Rows) -> Result<f64>;

pub fn measure(bench: &Bench, interface: Interface, scale: u64) -> Result<Vec<Figure>> {
    let Some(data) = &bench.data else {
        eprintln!("skipping Chinook: SMOLSOUP_DATA does not name its folder");
        return Ok(Vec::new());
    };
    let folder = bench.folder()?;
    let sqlite = sqlite::scaled(&data.join("tables/chinook.sqlite"), folder.path(), scale)?;
    // Each store reads all of its file once, so that no statement pays for a first look at a page.
    let compare = |name, store: &Store, ours: Run<'_>| {
        sqlite.execute_batch("PRAGMA quick_check")?;
        ensure!(store.check()?.problems.is_empty(), "the store is damaged");
        compare(bench, name, scale, ours, &sqlite)
    };
    match interface {
        Interface::Rust => {
            let shop = Shop::load(&sqlite, folder.path())?;
            compare("chinook", &shop.store, &|statement, ids, rows| {
                run_ours(statement, &shop, ids, rows)
            })
        }
        Interface::Sql => {
            let store = Store::create(folder.path().join("imported.soup"))?;
            let ((), seconds) = timed(|| {
                let mut tx = store.write()?;
                import_sqlite(
                    &mut tx,
                    sqlite.path().context("SQLite has no file")?,
                    |_, _| Ok(()),
                )?;
                Ok(tx.commit()?)
            })?;
            let database = Database::open(&store)?;
            let mut figures = compare("sql", &store, &|statement, ids, rows| {
                sqlite::run(&database, statement, ids, rows)
            })?;
            figures.push(Figure::ours(&format!("import-sqlite/{scale}"), seconds, Unit::Seconds));
            Ok(figures)
        }
    }
}

fn compare(
    bench: &Bench,
    name: &str,
    scale: u64,
    ours: Run<'_>,
    sqlite: &Connection,
) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    let mut mean_log_ratio = 0.0;
    let mut worst = 0.0_f64;
    for statement in STATEMENTS {
        let times = times_of(bench, statement, ours, sqlite).context(statement.name)?;
        mean_log_ratio += (times[1] / times[0]).ln() / STATEMENTS.len() as f64;
        worst = worst.max(times[0] / (1.5 * times[1] + ALLOWANCE_SECONDS));
        let name = format!("{name}-{scale}/{}", statement.name);
        figures.extend(Figure::each(&name, STORES, times, Unit::Microseconds));
    }
    figures.push(Figure::ours(&format!("{name}-mean/{scale}"), mean_log_ratio.exp(), Unit::Ratio));
    figures.push(Figure::ours(&format!("{name}-worst/{scale}"), worst, Unit::Ratio));
    Ok(figures)
}

/// Both stores get the same parameters, and have to give the same rows.
fn times_of(
    bench: &Bench,
    statement: &Statement,
    ours: Run<'_>,
    sqlite: &Connection,
) -> Result<Vec<f64>> {
    let count = format!("SELECT max(id) FROM {}", statement.picks);
    let last_id: i64 = sqlite.query_row(&count, [], |row| row.get(0))?;
    // A prime step comes to no id twice.
    let picked = |turn: u64| (turn * 1_000_003 + statement.sql.len() as u64) % last_id as u64 + 1;
    let mut answers = [(); 2].map(|()| Rows::new(statement.sql.contains("ORDER BY")));
    let mut sample = |store: usize, turns: std::ops::Range<u64>| {
        let rows = &mut answers[store];
        let repeats = turns.clone().count() as f64;
        let mut ids = turns.map(picked);
        let seconds = if store == 0 {
            ours(statement, &mut ids, rows)
        } else {
            sqlite::run(sqlite, statement, ids, rows)
        };
        Ok::<_, anyhow::Error>(seconds? / repeats)
    };
    let slower = sample(0, 0..1)?.max(sample(1, 0..1)?);
    let most_repeats = if let Ours::Read(_) = statement.ours { MAX_REPEATS } else { 10 };
    let repeats = ((SAMPLE_SECONDS / slower) as u64).clamp(1, most_repeats);
    let times = interleaved(bench.runs, 2, |run, store| {
        sample(store, 1 + run * repeats..1 + (run + 1) * repeats)
    })?;
    let [ours, theirs] = answers;
    ensure!(
        ours == theirs && !ours.is_empty(),
        "the answers differ, or are empty: {ours:?}, {theirs:?}"
    );
    Ok(times)
}

/// The reads share a snapshot, as SQLite's share a transaction. Each write is a durable commit.
fn run_ours(
    statement: &Statement,
    shop: &Shop,
    mut ids: impl Iterator<Item = u64>,
    rows: &mut Rows,
) -> Result<f64> {
    let ((), seconds) = match statement.ours {
        Ours::Read(read) => {
            let snapshot = shop.store.read()?;
            timed(|| ids.try_for_each(|id| read(shop, &snapshot, id, rows)))?
        }
        Ours::Write(write) => timed(|| {
            ids.try_for_each(|id| {
                let mut tx = shop.store.write()?;
                rows.number(write(shop, &mut tx, id)?).end();
                Ok(tx.commit()?)
            })
        })?,
    };
    Ok(seconds)
}
