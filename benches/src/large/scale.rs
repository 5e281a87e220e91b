//! What an item of each workload costs at ten times `--records`, over what it costs at `--records`.

use anyhow::Result;

use super::GROWTH;
use crate::bench::Bench;
use crate::catalog;
use crate::options::Settings;
use crate::report::{Figure, Unit};
use crate::stores::StoreName;

// The figure of these is for a number of items that stops growing at the standard size.
const READS: &[&str] = &["get-field", "get-field-keys", "get-many", "chase", "scan", "get-struct"];
const INDEXED_READS: &[&str] = &["index-get", "index-range"];
const WRITES: &[&str] = &["commit", "commit-indexed", "batch"];
/// Those whose figure is for all the records.
const PER_STORE: &[&str] = &["load", "load-indexed", "compact", "size"];
/// Those that are reported as they are at the larger size.
const ABSOLUTE: &[&str] = &["open", "get-cold"];

pub fn tenfold(bench: &Bench) -> Result<Vec<Figure>> {
    let small = measure(bench, bench.records)?;
    let large = measure(bench, bench.records * GROWTH)?;
    let compare = |(small, large): (Figure, Figure)| {
        let name = large.workload.as_str();
        let growth = large.value / small.value;
        if ABSOLUTE.contains(&name) {
            return Some(Figure { workload: format!("{name}/tenfold"), ..large });
        }
        let per_item = match (
            [READS, INDEXED_READS, WRITES].concat().contains(&name),
            PER_STORE.contains(&name),
        ) {
            (true, _) => growth,
            (_, true) => growth / GROWTH as f64,
            _ => return None,
        };
        Some(Figure {
            workload: format!("scale/{name}"),
            value: per_item,
            unit: Unit::Ratio,
            ..large
        })
    };
    Ok(small.into_iter().zip(large).filter_map(compare).collect())
}

fn measure(bench: &Bench, records: u64) -> Result<Vec<Figure>> {
    eprintln!("at {records} records:");
    let all = Bench::new(Settings { records, ..Settings::clone(bench) })?;
    let mut figures = Vec::new();
    // The `Vec` shows how much slower memory itself gets. Each of its copies is large, so it has one at a time.
    let alone = &[StoreName::Smolsoup][..];
    let beside_vec = &[StoreName::Smolsoup, StoreName::Vec][..];
    for (names, stores) in [
        (READS, beside_vec),
        (INDEXED_READS, beside_vec),
        (&[WRITES, PER_STORE, ABSOLUTE].concat(), alone),
    ] {
        let bench = all.with_stores(stores.to_vec())?;
        for workload in catalog::select(names)? {
            figures.extend(workload.run(&bench)?);
        }
    }
    Ok(figures)
}
