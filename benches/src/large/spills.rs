//! A sort and a grouping that are too large for their budget of memory.

use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use smolsoup::{Aggregate, Grouping, Soup, Store};

use super::child::Job;
use crate::bench::Bench;
use crate::report::{Figure, Unit};

const FILE_NAME: &str = "spills.soup";

#[derive(Serialize, Deserialize)]
struct Visit {
    visitor: String,
    seconds: u32,
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let store = Store::create(folder.path().join(FILE_NAME))?;
    let mut rng = Rng::with_seed(1);
    let mut tx = store.write()?;
    let visits = tx.soup("visits")?;
    for _ in 0..3 * bench.records {
        tx.add(
            visits,
            &Visit { visitor: format!("{:x}@example.org", rng.u64(..)), seconds: rng.u32(..1000) },
        )?;
    }
    tx.commit()?;
    let folder = folder.path().to_path_buf();
    let mut figures = Vec::new();
    for (name, job) in
        [("sort", Job::Sort { folder: folder.clone() }), ("groups", Job::Group { folder })]
    {
        let cost = job.run_in_child()?;
        figures.push(Figure::ours(&format!("spill/{name}"), cost.seconds, Unit::Seconds));
        figures.push(Figure::ours(
            &format!("spill-memory/{name}"),
            cost.peak_bytes,
            Unit::Mebibytes,
        ));
    }
    Ok(figures)
}

pub fn sort(folder: &Path) -> Result<()> {
    let snapshot = Store::open(folder.join(FILE_NAME))?.read()?;
    let visits: Soup = snapshot.soup("visits")?;
    let mut last = "";
    let mut count = 0;
    for visit in snapshot.query(visits).order_by("visitor") {
        let visitor = visit?.get("visitor").as_str().unwrap_or_default();
        ensure!(last <= visitor, "the visits are out of order");
        last = visitor;
        count += 1;
    }
    ensure!(count == snapshot.count(visits)?, "some visits are missing");
    Ok(())
}

pub fn group(folder: &Path) -> Result<()> {
    let snapshot = Store::open(folder.join(FILE_NAME))?.read()?;
    let visits = snapshot.query(snapshot.soup::<Visit>("visits")?);
    let mut seconds = 0;
    let by_visitor = Grouping::new().by("visitor").with("seconds", Aggregate::sum("seconds"));
    visits.for_each_group(&by_visitor, |group| group.value::<u64>(0).map(|own| seconds += own))?;
    ensure!(seconds == visits.sum::<u64>("seconds")?, "the groups do not add up");
    Ok(())
}
