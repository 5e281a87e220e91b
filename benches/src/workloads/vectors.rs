//! The ten nearest of many vectors, on one thread, beside sqlite-vec.

// An extension that is linked in can only be registered through SQLite's C interface.
#![allow(unsafe_code)]

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rusqlite::{Connection, ffi, params};
use serde::{Deserialize, Serialize};
use smolsoup::{Metric, Object, Store};

use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::stores::SQLITE_SETTINGS;
use crate::timing::{interleaved, timed};

const DIMENSIONS: usize = 384;
const REPEATS: u64 = 5;

#[derive(Serialize, Deserialize, Object)]
struct Passage {
    meaning: Vec<f32>,
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let mut rng = Rng::with_seed(1);
    let mut vector = || Vec::from_iter((0..DIMENSIONS).map(|_| rng.f32() - 0.5));
    let folder = bench.folder()?;
    let store = Store::create(folder.path().join("vectors.soup"))?;
    let passages = store.declare::<Passage>("passages")?;
    let sqlite = with_sqlite_vec(&folder.path().join("vectors.sqlite"))?;
    let metrics = [("cosine", Metric::Cosine), ("l2", Metric::Euclidean)];
    for (name, _) in metrics {
        sqlite.execute_batch(&format!("CREATE VIRTUAL TABLE {name} USING vec0 (meaning float[{DIMENSIONS}] distance_metric={name})"))?;
    }
    let mut tx = store.write()?;
    let sqlite_tx = sqlite.unchecked_transaction()?;
    for id in 1..=bench.scaled(100_000) as i64 {
        let meaning = vector();
        for (name, _) in metrics {
            let insert = format!("INSERT INTO {name} (rowid, meaning) VALUES (?, ?)");
            sqlite.prepare_cached(&insert)?.execute(params![id, bytes_of(&meaning)])?;
        }
        tx.add(passages, &Passage { meaning })?;
    }
    sqlite_tx.commit()?;
    tx.commit()?;

    let snapshot = store.read()?;
    let wanted: Vec<_> = (0..bench.runs * REPEATS).map(|_| vector()).collect();
    let mut figures = Vec::new();
    for (name, metric) in metrics {
        let mut theirs = sqlite.prepare(&format!(
            "SELECT rowid FROM {name} WHERE meaning MATCH ? AND k = 10 ORDER BY distance"
        ))?;
        let mut answers = [Vec::new(), Vec::new()];
        let times = interleaved(bench.runs * REPEATS, 2, |run, store| {
            let wanted = &wanted[run as usize];
            let (ids, seconds) = timed(|| match store {
                0 => Ok(snapshot
                    .query(passages)
                    .nearest(Passage::fields().meaning(), wanted, metric)
                    .limit(10)
                    .ids()?),
                _ => theirs
                    .query_and_then([bytes_of(wanted)], |row| Ok(row.get::<_, u32>(0)?.into()))?
                    .collect(),
            })?;
            answers[store].extend(ids);
            Ok(seconds)
        })?;
        // Two distances may be so close that rounding decides their order.
        answers.iter_mut().for_each(|ids| ids.sort_unstable());
        ensure!(answers[0] == answers[1], "the nearest by {name} differ");
        figures.extend(Figure::each(
            &format!("nearest/{name}"),
            ["smolsoup", "sqlite"],
            times,
            Unit::Milliseconds,
        ));
    }
    let mut numbers = Vec::<f32>::new();
    let read_all = |_, _| {
        let ((), seconds) = timed(|| {
            snapshot.entries(passages).try_for_each(|entry| {
                numbers.clear();
                let array = entry?.value().get("meaning").as_array().context("it is no array")?;
                ensure!(array.append_to(&mut numbers), "it has no numbers");
                std::hint::black_box(&numbers);
                Ok(())
            })
        })?;
        Ok(seconds)
    };
    figures.push(Figure::ours(
        "read-vectors",
        interleaved(bench.runs, 1, read_all)?[0],
        Unit::Milliseconds,
    ));
    Ok(figures)
}

fn bytes_of(vector: &[f32]) -> Vec<u8> {
    vector.iter().flat_map(|x| x.to_le_bytes()).collect()
}

fn with_sqlite_vec(path: &std::path::Path) -> Result<Connection> {
    type Init = unsafe extern "C" fn(
        *mut ffi::sqlite3,
        *mut *mut std::ffi::c_char,
        *const ffi::sqlite3_api_routines,
    ) -> std::ffi::c_int;
    let connection = Connection::open(path)?;
    // SAFETY: the crate declares the entry point with no parameters, but it has those of every extension. Linked in, it
    // needs no table of routines, and it writes only to `message`.
    let status = unsafe {
        let init =
            std::mem::transmute::<unsafe extern "C" fn(), Init>(sqlite_vec::sqlite3_vec_init);
        let mut message = std::ptr::null_mut();
        init(connection.handle(), &mut message, std::ptr::null())
    };
    ensure!(status == ffi::SQLITE_OK, "sqlite-vec cannot be loaded");
    connection.execute_batch(SQLITE_SETTINGS)?;
    Ok(connection)
}
