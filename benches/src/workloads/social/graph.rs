//! The graph in memory, which makes the requests and knows their answers.

use fastrand::Rng;

use super::{Request, add_link, add_node};
use crate::answer::Answer;
use crate::person::Id;

const MAX_DEGREE: f64 = 10_000.0;

#[derive(Clone)]
pub struct Node {
    pub time: u64,
    pub data: Vec<u8>,
}

#[derive(Clone)]
pub struct Link {
    pub to: Id,
    /// No two are the same.
    pub time: u64,
    pub data: Vec<u8>,
}

pub struct Graph {
    /// From id 1 on, each with its links, oldest first. The links stay when their node is deleted.
    pub nodes: Vec<(Option<Node>, Vec<Link>)>,
    /// The ids, from the most often asked for to the least.
    by_heat: Vec<Id>,
    last_id: Id,
    time: u64,
}

impl Graph {
    pub fn new(count: u64, rng: &mut Rng) -> Self {
        let mut graph =
            Self { nodes: Vec::new(), by_heat: (1..=count).collect(), last_id: count, time: 0 };
        rng.shuffle(&mut graph.by_heat);
        for _ in 0..count {
            // A Pareto distribution: most nodes have a link or none, and a few have thousands.
            let degree =
                (1.5 * ((1.0 - rng.f64()).powf(-1.0 / 1.3) - 1.0)).min(MAX_DEGREE) as usize;
            let mut targets: Vec<_> = (0..degree).map(|_| graph.hot_id(rng)).collect();
            targets.sort_unstable();
            targets.dedup();
            rng.shuffle(&mut targets);
            let own = (
                Some(graph.node(rng)),
                targets.into_iter().map(|to| graph.link(to, rng)).collect(),
            );
            graph.nodes.push(own);
        }
        graph
    }

    /// By Zipf's law, with an exponent of 0.8.
    fn hot_id(&self, rng: &mut Rng) -> Id {
        let top = (self.by_heat.len() as f64 + 1.0).powf(0.2);
        let rank = (1.0 + rng.f64() * (top - 1.0)).powi(5) as usize;
        self.by_heat[rank.min(self.by_heat.len()) - 1]
    }

    fn node(&mut self, rng: &mut Rng) -> Node {
        self.time += 1;
        Node { time: self.time, data: (0..rng.usize(32..224)).map(|_| rng.u8(..)).collect() }
    }

    fn link(&mut self, to: Id, rng: &mut Rng) -> Link {
        self.time += 1;
        Link { to, time: self.time, data: (0..rng.usize(..16)).map(|_| rng.u8(..)).collect() }
    }

    pub fn with_ids(&self) -> impl Iterator<Item = (Id, &(Option<Node>, Vec<Link>))> {
        (1..).zip(&self.nodes)
    }

    /// The next requests, and what they read between them.
    pub(super) fn requests(&mut self, count: u64, rng: &mut Rng) -> (Vec<(Id, Request)>, Answer) {
        let mut requests = Vec::new();
        let mut answer = Answer::default();
        while (requests.len() as u64) < count {
            // Nodes are deleted evenly, or soon none of the hot ones would be left.
            let (id, request) = match (rng.u32(..1000), self.hot_id(rng)) {
                (..510, id) => (id, Request::ListLinks),
                (510..560, id) => (id, Request::CountLinks),
                (560..690, id) => (id, Request::GetNode),
                (690..780, id) => (id, Request::PutLink(self.link(self.hot_id(rng), rng))),
                (780..860, _) => {
                    let (id, to) = self.some_link(rng);
                    (id, Request::PutLink(self.link(to, rng)))
                }
                (860..890, _) => {
                    let (id, to) = self.some_link(rng);
                    (id, Request::DeleteLink(to))
                }
                (890..916, _) => {
                    self.last_id += 1;
                    requests.push((self.last_id, Request::AddNode(self.node(rng))));
                    continue;
                }
                (916..990, id) => (id, Request::UpdateNode(self.node(rng))),
                _ => (rng.u64(1..=self.nodes.len() as u64), Request::DeleteNode),
            };
            let (node, links) = &mut self.nodes[id as usize - 1];
            match &request {
                Request::PutLink(link) => {
                    links.retain(|other| other.to != link.to);
                    links.push(link.clone());
                }
                Request::DeleteLink(to) => links.retain(|other| other.to != *to),
                // Every write changes something.
                Request::UpdateNode(_) | Request::DeleteNode if node.is_none() => continue,
                Request::UpdateNode(new) => *node = Some(new.clone()),
                Request::DeleteNode => *node = None,
                _ => self.read(id, &request, &mut answer),
            }
            requests.push((id, request));
        }
        (requests, answer)
    }

    /// Both ends of a link that is there.
    fn some_link(&self, rng: &mut Rng) -> (Id, Id) {
        loop {
            let id = self.hot_id(rng);
            if let Some(link) = rng.choice(&self.nodes[id as usize - 1].1) {
                return (id, link.to);
            }
        }
    }

    pub(super) fn reads_of_everything(&self) -> (Vec<(Id, Request)>, Answer) {
        let all = self.with_ids().flat_map(|(id, _)| {
            [Request::ListLinks, Request::CountLinks, Request::GetNode].map(|read| (id, read))
        });
        let mut answer = Answer::default();
        (all.inspect(|(id, read)| self.read(*id, read, &mut answer)).collect(), answer)
    }

    fn read(&self, id: Id, request: &Request, answer: &mut Answer) {
        let (node, links) = &self.nodes[id as usize - 1];
        match request {
            Request::ListLinks => links.iter().rev().enumerate().for_each(|(place, link)| {
                add_link(answer, place, (link.to, link.time, &link.data))
            }),
            Request::CountLinks => answer.add_integer(links.len() as u64),
            _ => node.iter().for_each(|node| add_node(answer, (node.time, &node.data))),
        }
    }
}
