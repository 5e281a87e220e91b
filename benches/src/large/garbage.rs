//! Collecting loose objects: its pauses on a large graph that keeps changing, and how soon large garbage goes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use smolsoup::{Blob, Ref, Store, Transaction, value};

use super::GROWTH;
use super::child::Job;
use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::stores::Smolsoup;
use crate::timing::{percentile, timed};

const CHANGES_PER_COMMIT: usize = 4;
const MAX_COMMITS: usize = 1_000_000;

/// A tree that holds every node, with one more link from each to any earlier node.
pub fn pauses(bench: &Bench) -> Result<Vec<Figure>> {
    let (folder, count, rng) = (bench.folder()?, bench.records * GROWTH, &mut Rng::with_seed(0));
    let store = Store::create(Smolsoup::file(folder.path()))?;
    let (mut tx, mut nodes) = (store.write()?, Vec::<Ref>::new());
    for n in 0..count as usize {
        // Counted from the root, which comes last, node k has the nodes 2k and 2k + 1.
        let child = |side| {
            (count as usize).checked_sub(2 * (count as usize - n) + side).map(|place| nodes[place])
        };
        let other = (n > 0).then(|| nodes[rng.usize(..n)]);
        nodes.push(
            tx.add_loose(&value!({"n": n, "left": child(0), "right": child(1), "other": other}))?,
        );
    }
    tx.set_root("graph", &nodes.last())?;
    tx.commit()?;
    let (_, chain_seconds) =
        timed(|| store.read()?.why_alive(nodes[0])?.context("the first node is garbage"))?;
    let mut tx = store.write()?;
    let unreached = tx.add_loose(&value!("unreached"))?;
    let (chain, no_chain_seconds) = timed(|| Ok(tx.why_alive(unreached)?))?;
    ensure!(chain.is_none(), "garbage has a chain");
    drop(tx);
    store.close()?;

    let cost = Job::ChangeLinks { folder: folder.path().into() }.run_in_child()?;
    let mut seconds: Vec<f64> =
        serde_json::from_slice(&std::fs::read(folder.path().join("seconds"))?)?;
    let store = Store::open(Smolsoup::file(folder.path()))?;
    ensure!(
        store.read()?.loose_count() == count && store.check()?.problems.is_empty(),
        "the graph has changed"
    );
    // As many commits again, which give no cause to collect.
    let mut tx = store.write()?;
    tx.collect().and_then(|_| tx.commit())?;
    let mut plain = (0..seconds.len())
        .map(|_| {
            commit_changes(&store, count, rng, |tx, node, other| tx.set(node, "n", &other.id()))
        })
        .collect::<Result<Vec<_>>>()?;
    let slow = seconds.iter().filter(|&&seconds| seconds > 0.02).count();
    Ok(vec![
        Figure::ours("collection-commits", seconds.len() as f64, Unit::Count),
        Figure::ours(
            "collection-commit-mean",
            seconds.iter().sum::<f64>() / seconds.len() as f64,
            Unit::Microseconds,
        ),
        Figure::ours(
            "collection-commit-p99.9",
            percentile(&mut seconds, 0.999),
            Unit::Milliseconds,
        ),
        Figure::ours(
            "collection-commit-slowest",
            percentile(&mut seconds, 1.0),
            Unit::Milliseconds,
        ),
        Figure::ours("collection-commits-over-20-ms", slow as f64, Unit::Count),
        Figure::ours("collection-memory", cost.peak_bytes, Unit::Mebibytes),
        Figure::ours(
            "no-collection-commit-mean",
            plain.iter().sum::<f64>() / plain.len() as f64,
            Unit::Microseconds,
        ),
        Figure::ours(
            "no-collection-commit-slowest",
            percentile(&mut plain, 1.0),
            Unit::Milliseconds,
        ),
        Figure::ours("why-alive/found", chain_seconds, Unit::Seconds),
        Figure::ours("why-alive/garbage", no_chain_seconds, Unit::Seconds),
    ])
}

/// Changes random links until a collection has passed over the whole graph, and writes down each commit's time.
pub(super) fn change_links(folder: &Path) -> Result<()> {
    let (store, rng, mut seconds) =
        (Store::open(Smolsoup::file(folder))?, &mut Rng::with_seed(1), Vec::new());
    let mut tx = store.write()?;
    // It has the last id, so it is the last to be swept.
    let (count, garbage) = (tx.loose_count(), tx.add_loose(&value!("garbage"))?);
    tx.commit()?;
    while store.read()?.get(garbage)?.is_some() {
        ensure!(seconds.len() < MAX_COMMITS, "the garbage stays");
        seconds.push(commit_changes(&store, count, rng, |tx, node, other| {
            tx.set(node, "other", &other)
        })?);
    }
    Ok(std::fs::write(folder.join("seconds"), serde_json::to_vec(&seconds)?)?)
}

/// Gives `change` a few pairs of random nodes, and gives the time of the commit.
fn commit_changes(
    store: &Store,
    count: u64,
    rng: &mut Rng,
    change: impl Fn(&mut Transaction, Ref, Ref) -> smolsoup::Result<()>,
) -> Result<f64> {
    let (mut tx, mut node) = (store.write()?, || format!("@{}", rng.u64(1..=count)).parse::<Ref>());
    (0..CHANGES_PER_COMMIT).try_for_each(|_| change(&mut tx, node()?, node()?))?;
    Ok(timed(|| Ok(tx.commit()?))?.1)
}

/// 10,000 photos of 100 KiB are deleted, and small commits follow.
pub fn photos(bench: &Bench) -> Result<Vec<Figure>> {
    let (folder, mut bytes, mut rng) = (bench.folder()?, vec![0; 100 << 10], Rng::with_seed(0));
    let store = Store::create(Smolsoup::file(folder.path()))?;
    let mut tx = store.write()?;
    let albums = tx.soup::<Ref<Blob>>("photos")?;
    for _ in 0..bench.scaled(10_000) {
        rng.fill(&mut bytes);
        let photo = tx.add_blob(&bytes[..])?;
        tx.add(albums, &photo)?;
    }
    tx.commit()?;
    let mut tx = store.write()?;
    tx.clear_soup(albums).and_then(|()| tx.commit())?;
    let mut seconds = vec![];
    while store.read()?.loose_count() > 0 {
        ensure!(seconds.len() < MAX_COMMITS, "the photos stay");
        let mut tx = store.write()?;
        tx.set_root("count", &seconds.len())?;
        seconds.push(timed(|| Ok(tx.commit()?))?.1);
    }
    Ok(vec![
        Figure::ours("photos-commits", seconds.len() as f64, Unit::Count),
        Figure::ours(
            "photos-commit-slowest",
            seconds.into_iter().fold(0.0, f64::max),
            Unit::Milliseconds,
        ),
    ])
}
