//! An encrypted store beside a plain one, and beside SQLCipher if that was built.

use anyhow::Result;

use super::{files, loads, reads, writes};
use crate::bench::Bench;
use crate::catalog::Measure;
use crate::report::Figure;
use crate::stores::StoreName::{Encrypted, Smolsoup, Sqlcipher};

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let stores =
        [Encrypted, Smolsoup].into_iter().chain(cfg!(feature = "sqlcipher").then_some(Sqlcipher));
    let bench = bench.with_stores(stores.collect())?;
    let mut all = Vec::new();
    let workloads: [(&str, Measure); 8] = [
        ("read", reads::get_field),
        ("read", reads::get_struct),
        ("read", reads::scan),
        ("read", reads::index_get),
        ("first-read", |bench| files::first_gets(bench, "get-field", |_| Ok(()))),
        ("load", loads::load),
        ("commit", writes::commit),
        ("size", files::size),
    ];
    for (kind, measure) in workloads {
        all.extend(measure(&bench)?.into_iter().filter(|figure| figure.workload != "size").map(
            |figure| {
                let store = match &*figure.store {
                    "encrypted" => Smolsoup.to_string(),
                    "smolsoup" => "plain".into(),
                    _ => figure.store,
                };
                Figure {
                    workload: format!("encrypted-{kind}/{}", figure.workload),
                    store,
                    ..figure
                }
            },
        ));
    }
    Ok(all)
}
