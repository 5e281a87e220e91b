//! Collecting loose objects: its pauses on a large graph that keeps changing, and how soon large garbage goes.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde::{Deserialize, Serialize};
use smolsoup::inspect::PageOwner;
use smolsoup::{Blob, Ref, Store, Transaction, value};

use super::GROWTH;
use super::child::Job;
use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::stores::Smolsoup;
use crate::timing::timed;

const CHANGES_PER_COMMIT: usize = 4;
const MAX_COMMITS: usize = 1_000_000;

/// A tree that holds every node, with one more link from each to any earlier node.
pub fn pauses(bench: &Bench) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let count = bench.records * GROWTH;
    let rng = &mut Rng::with_seed(0);
    let store = Store::create(Smolsoup::file(folder.path()))?;
    let mut tx = store.write()?;
    let mut nodes = Vec::<Ref>::new();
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

    // Where the file has to grow, a page collection takes longer. So the commits without garbage start from the same file.
    let twin = bench.folder()?;
    std::fs::copy(Smolsoup::file(folder.path()), Smolsoup::file(twin.path()))?;
    std::fs::File::options().write(true).open(Smolsoup::file(twin.path()))?.sync_all()?;

    let cost = Job::ChangeLinks { folder: folder.path().into() }.run_in_child()?;
    let commits: Vec<Commit> =
        serde_json::from_slice(&std::fs::read(folder.path().join("commits"))?)?;
    let store = Store::open(Smolsoup::file(folder.path()))?;
    ensure!(
        store.read()?.loose_count() == count && store.check()?.problems.is_empty(),
        "the graph has changed"
    );
    let store = Store::open(Smolsoup::file(twin.path()))?;
    let set_number = |tx: &mut Transaction, node, other: Ref| tx.set(node, "n", &other.id());
    let plain = commits.iter().map(|_| commit_changes(&store, count, rng, set_number));
    let mut figures = vec![Figure::ours("collection-commits", commits.len() as f64, Unit::Count)];
    figures.extend(figures_of("collection", &commits));
    figures.extend(figures_of("no-collection", &plain.collect::<Result<Vec<_>>>()?));
    figures.extend([
        Figure::ours("collection-memory", cost.peak_bytes, Unit::Mebibytes),
        Figure::ours("why-alive/found", chain_seconds, Unit::Seconds),
        Figure::ours("why-alive/garbage", no_chain_seconds, Unit::Seconds),
    ]);
    Ok(figures)
}

#[derive(Serialize, Deserialize)]
struct Commit {
    seconds: f64,
    /// Whether it wrote a page of loose objects afresh, as one whose tail is full has to be.
    has_collected_a_page: bool,
}

fn figures_of(case: &str, commits: &[Commit]) -> [Figure; 4] {
    let all = || commits.iter().map(|commit| commit.seconds);
    let others =
        commits.iter().filter(|commit| !commit.has_collected_a_page).map(|commit| commit.seconds);
    let figure = |name, value, unit| Figure::ours(&format!("{case}-{name}"), value, unit);
    [
        figure("commit-mean", all().sum::<f64>() / commits.len() as f64, Unit::Microseconds),
        figure("commit-slowest", all().fold(0.0, f64::max), Unit::Milliseconds),
        figure(
            "commits-over-20-ms",
            all().filter(|&seconds| seconds > 0.02).count() as f64,
            Unit::Count,
        ),
        figure("slowest-with-no-page", others.fold(0.0, f64::max), Unit::Milliseconds),
    ]
}

/// Changes random links until a collection has passed over the whole graph, and writes down each commit's time.
pub(super) fn change_links(folder: &Path) -> Result<()> {
    let store = Store::open(Smolsoup::file(folder))?;
    let rng = &mut Rng::with_seed(1);
    let mut commits = Vec::new();
    let mut tx = store.write()?;
    // It has the last id, so it is the last to be swept.
    let count = tx.loose_count();
    let garbage = tx.add_loose(&value!("garbage"))?;
    tx.commit()?;
    while store.read()?.get(garbage)?.is_some() {
        ensure!(commits.len() < MAX_COMMITS, "the garbage stays");
        commits.push(commit_changes(&store, count, rng, |tx, node, other| {
            tx.set(node, "other", &other)
        })?);
    }
    Ok(std::fs::write(folder.join("commits"), serde_json::to_vec(&commits)?)?)
}

/// Gives `change` a few pairs of random nodes, and commits.
fn commit_changes(
    store: &Store,
    count: u64,
    rng: &mut Rng,
    change: impl Fn(&mut Transaction, Ref, Ref) -> smolsoup::Result<()>,
) -> Result<Commit> {
    let places = || -> Result<Vec<u64>> {
        let pages = store.read()?.pages().into_iter();
        Ok(pages
            .filter(|page| page.owner == PageOwner::Loose)
            .map(|page| page.file_offset)
            .collect())
    };
    let before = places()?;
    let mut tx = store.write()?;
    let mut node = || format!("@{}", rng.u64(1..=count)).parse::<Ref>();
    (0..CHANGES_PER_COMMIT).try_for_each(|_| change(&mut tx, node()?, node()?))?;
    let ((), seconds) = timed(|| Ok(tx.commit()?))?;
    Ok(Commit { seconds, has_collected_a_page: places()? != before })
}

/// 10,000 photos of 100 KiB are deleted, and small commits follow.
pub fn photos(bench: &Bench) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let mut bytes = vec![0; 100 << 10];
    let mut rng = Rng::with_seed(0);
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
