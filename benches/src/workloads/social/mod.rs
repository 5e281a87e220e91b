//! A social graph's mix of requests, after Armstrong and others, "LinkBench" (SIGMOD 2013).
//!
//! Each request is a transaction of its own. The requests about one node all go to one thread, so their answers are known.

mod graph;
mod on_smolsoup;
mod on_sqlite;
mod on_tables;

use std::path::Path;
use std::{panic, thread};

use anyhow::{Context, Result};
use fastrand::Rng;

use self::graph::{Graph, Link, Node};
use crate::answer::Answer;
use crate::bench::Bench;
use crate::person::Id;
use crate::report::{Figure, Unit};
use crate::stores::StoreName;
use crate::timing::{interleaved, timed};

const REQUESTS: u64 = 10_000;

/// Each is about one node.
#[derive(Clone)]
enum Request {
    /// Its links, newest first.
    ListLinks,
    CountLinks,
    GetNode,
    /// Adds a link, or replaces the one to the same node.
    PutLink(Link),
    DeleteLink(Id),
    AddNode(Node),
    UpdateNode(Node),
    DeleteNode,
}

trait Network: Sync {
    fn load(&self, graph: &Graph) -> Result<()>;
    /// A write is durable when this returns.
    fn serve(&self, id: Id, request: &Request, answer: &mut Answer) -> Result<()>;
    fn close(self: Box<Self>) -> Result<()>;
}

/// `place` counts from the newest, so that the order is checked too.
#[inline]
fn add_link(answer: &mut Answer, place: usize, (to, time, data): (Id, u64, &[u8])) {
    answer.add_integer((place as u64 + 1).wrapping_mul(to ^ time << 20 ^ data.len() as u64));
}

#[inline]
fn add_node(answer: &mut Answer, (time, data): (u64, &[u8])) {
    answer.add_integer(time ^ (data.len() as u64) << 32 ^ u64::from(data[data.len() / 2]) << 48);
}

fn open(store: StoreName, folder: &Path) -> Result<Box<dyn Network>> {
    match store {
        StoreName::Smolsoup => on_smolsoup::open(folder),
        StoreName::Sqlite => on_sqlite::open(folder),
        _ => on_tables::open(store, folder),
    }
}

fn serve_all(network: &dyn Network, requests: &[(Id, Request)], threads: u64) -> Result<Answer> {
    let serve_share = |number| {
        let mut own = requests.iter().filter(|(id, _)| id % threads == number);
        let mut answer = Answer::default();
        own.try_for_each(|(id, request)| network.serve(*id, request, &mut answer)).map(|()| answer)
    };
    thread::scope(|scope| {
        let workers: Vec<_> =
            (0..threads).map(|number| scope.spawn(move || serve_share(number))).collect();
        let mut answers = workers
            .into_iter()
            .map(|worker| worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)));
        answers.try_fold(Answer::default(), |all, answer| Ok(all.merge(answer?)))
    })
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let names = bench.graph_stores();
    let rng = &mut Rng::with_seed(0);
    let mut graph = Graph::new(bench.records / 4, rng);
    let mut seats = Vec::new();
    let mut figures = Vec::new();
    for &name in &names {
        let folder = bench.folder()?;
        let network = open(name, folder.path())?;
        network.load(&graph).and_then(|()| network.close()).context(name)?;
        let network = open(name, folder.path())?;
        // This also warms the store's cache or mapping.
        let (requests, expected) = graph.reads_of_everything();
        serve_all(&*network, &requests, 1)?.check(expected).context(name)?;
        seats.push((network, folder));
    }
    for (case, threads) in [("social/1-thread", 1), ("social/16-threads", 16)] {
        let rounds: Vec<_> =
            (0..bench.runs).map(|_| graph.requests(bench.scaled(REQUESTS), rng)).collect();
        let medians = interleaved(bench.runs, seats.len(), |run, seat| {
            let (requests, expected) = &rounds[run as usize];
            let (answer, seconds) =
                timed(|| serve_all(&*seats[seat].0, requests, threads)).context(names[seat])?;
            answer.check(*expected).context(names[seat]).map(|()| seconds / requests.len() as f64)
        })?;
        figures.extend(Figure::each(case, &names, medians, Unit::Microseconds));
    }
    let (requests, expected) = graph.reads_of_everything();
    for ((network, _folder), name) in seats.into_iter().zip(names) {
        serve_all(&*network, &requests, 1)?.check(expected).context(name)?;
        network.close()?;
    }
    Ok(figures)
}
