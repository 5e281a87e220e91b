//! Opening a large store whose writer was killed in the middle of its commits.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use fastrand::Rng;

use super::child::Job;
use crate::bench::Bench;
use crate::person::random_score;
use crate::stores::{Change, Contender, Smolsoup};
use crate::timing::timed;

const KILLS_PER_RUN: u64 = 10;

/// The seconds that the slowest opening for writing, with a first read, took.
pub(super) fn reopen_after_kills(bench: &Bench, folder: &Path) -> Result<f64> {
    let mut slowest = 0.0_f64;
    let mut last_commit = 0;
    for kill in 0..bench.runs * KILLS_PER_RUN {
        let mut writer = Job::CommitForEver { folder: folder.into() }.command()?.spawn()?;
        std::thread::sleep(Duration::from_millis(200 + kill));
        writer.kill()?;
        writer.wait()?;

        let (soup, seconds) =
            timed(|| Smolsoup::open(folder).and_then(|soup| soup.get_field(&[1]).map(|_| soup)))?;
        let commit = soup.store.read()?.commit_number();
        ensure!(commit > last_commit, "the writer was killed before it had committed");
        (slowest, last_commit) = (slowest.max(seconds), commit);
    }
    Ok(slowest)
}

pub(super) fn commit_for_ever(folder: &Path) -> Result<()> {
    let mut soup = Smolsoup::open(folder)?;
    let rng = &mut Rng::new();
    let count = soup.store.read()?.count(soup.people)?;
    loop {
        let changes = (0..100).map(|_| (rng.u64(1..=count), Change::Score(random_score(rng))));
        soup.update(&changes.collect::<Vec<_>>())?;
    }
}
