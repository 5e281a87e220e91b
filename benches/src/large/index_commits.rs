//! Small commits to a large index: what they write, merges included, and what lookups cost among the runs they leave.

use anyhow::{Result, ensure};
use fastrand::Rng;
use smolsoup::{Index, Soup, Store, value};

use super::counting_io::CountingIo;
use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::timing::{percentile, timed};

const LOOKUPS: u64 = 500_000;
const RANGE_LEN: u64 = 100;

/// How an entry's key follows from its number.
type KeyOf = fn(u64) -> String;

fn rising(number: u64) -> String {
    format!("2027-01-02T{number:012}")
}

fn uuid(number: u64) -> String {
    let hex = format!("{:032x}", Rng::with_seed(number).u128(..));
    [&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-")
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    // Enough for the merges into the main run to have reached their steady rate.
    let mut figures = series(bench, "rising", rising, bench.scaled(20_000), 1)?;
    figures.extend(series(bench, "uuids", uuid, bench.scaled(6_000), 100)?);
    Ok(figures)
}

fn series(
    bench: &Bench,
    case: &str,
    key_of: KeyOf,
    commits: u64,
    per_commit: u64,
) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let path = folder.path().join("keys.soup");
    let add = |store: &Store, numbers: std::ops::Range<u64>| -> Result<Soup> {
        let mut tx = store.write()?;
        let soup = tx.soup("keys")?;
        for number in numbers {
            tx.add(soup, &value!({"key": key_of(number), "number": number}))?;
        }
        tx.commit()?;
        Ok(soup)
    };
    let store = Store::create(&path)?;
    let soup = add(&store, 0..bench.records)?;
    let mut tx = store.write()?;
    tx.add_index(soup, Index::on("key").unique())?;
    tx.commit()?;
    store.close()?;

    let (store, io) = CountingIo::open(&path)?;
    let mut seconds = Vec::new();
    for first in (0..commits).map(|commit| bench.records + commit * per_commit) {
        seconds.push(timed(|| add(&store, first..first + per_commit))?.1);
    }
    let written_bytes = io.written_bytes() / commits as f64;

    let view = store.read()?;
    let index = view.index(soup, "key")?;
    let mut rng = Rng::with_seed(0);
    let count = bench.records + commits * per_commit;
    let wanted = Vec::from_iter(
        (0..bench.scaled(LOOKUPS)).map(|_| rng.u64(..count)).map(|number| (number, key_of(number))),
    );
    let get_all = || {
        for (number, key) in &wanted {
            ensure!(
                index.get(key)?.and_then(|entry| entry.get("number").as_u64()) == Some(*number)
            );
        }
        Ok(())
    };
    get_all()?;
    let get_seconds = timed(get_all)?.1;
    let starts = &wanted[..wanted.len().div_ceil(20)];
    let range_seconds = timed(|| {
        for (number, key) in starts {
            let ids = view.query(soup).ge("key", key).order_by("key").limit(RANGE_LEN).ids()?;
            ensure!(ids[0] == number + 1);
        }
        Ok(())
    })?
    .1;

    let figure = |name: &str, amount, unit| {
        Figure::ours(&format!("index-commit-{name}/{case}"), amount, unit)
    };
    Ok(vec![
        figure("written", written_bytes, Unit::Kibibytes),
        figure("mean", seconds.iter().sum::<f64>() / commits as f64, Unit::Microseconds),
        figure("slowest", percentile(&mut seconds, 1.0), Unit::Milliseconds),
        figure("then-get", get_seconds / wanted.len() as f64, Unit::Nanoseconds),
        figure("then-range", range_seconds / starts.len() as f64, Unit::Microseconds),
    ])
}
