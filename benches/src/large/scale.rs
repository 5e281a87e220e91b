//! What an item of each workload costs at ten times `--records`, over what it costs at `--records`.

use anyhow::Result;

use super::GROWTH;
use crate::bench::Bench;
use crate::catalog;
use crate::options::Settings;
use crate::report::{Figure, Unit};
use crate::stores::StoreName;

/// The workloads whose figure is for a number of items that stops growing at the standard size.
const PER_ITEM: &[&str] = &[
    "get-field",
    "get-field-keys",
    "chase",
    "scan",
    "get-struct",
    "index-get",
    "index-range",
    "commit",
    "commit-indexed",
    "batch",
];
/// Those whose figure is for all the records.
const PER_STORE: &[&str] = &["load", "load-indexed", "compact", "size"];
/// Those that are reported as they are at the larger size.
const ABSOLUTE: &[&str] = &["open", "get-cold"];

pub fn tenfold(bench: &Bench) -> Result<Vec<Figure>> {
    let (small, large) = (measure(bench, bench.records)?, measure(bench, bench.records * GROWTH)?);
    let compare = |(small, large): (Figure, Figure)| {
        let (name, growth) = (large.workload.as_str(), large.value / small.value);
        if ABSOLUTE.contains(&name) {
            return Some(Figure { workload: format!("{name}/tenfold"), ..large });
        }
        let per_item = match (PER_ITEM.contains(&name), PER_STORE.contains(&name)) {
            (true, _) => growth,
            (_, true) => growth / GROWTH as f64,
            _ => return None,
        };
        Some(Figure::ours(&format!("scale/{name}"), per_item, Unit::Ratio))
    };
    Ok(small.into_iter().zip(large).filter_map(compare).collect())
}

fn measure(bench: &Bench, records: u64) -> Result<Vec<Figure>> {
    eprintln!("at {records} records:");
    let stores = vec![StoreName::Smolsoup];
    let bench = Bench::new(Settings { records, stores, ..Settings::clone(bench) })?;
    let mut figures = Vec::new();
    for workload in catalog::select(&[PER_ITEM, PER_STORE, ABSOLUTE].concat())? {
        figures.extend(workload.run(&bench)?);
    }
    Ok(figures)
}
