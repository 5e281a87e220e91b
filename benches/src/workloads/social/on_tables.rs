//! The graph in a key-value store. A node's count of links, its links by target and its links by time have one prefix, so a write mostly changes one leaf.

use std::path::Path;

use anyhow::Result;

use super::graph::{Graph, Link, Node};
use super::{Network, Request, add_link, add_node};
use crate::answer::Answer;
use crate::person::Id;
use crate::stores::StoreName;
use crate::tables::{self, Reader, Table, Tables, Writer, id_in, key_of};

const NODES: Table = Table { number: 0, has_ids: true };
const LINKS: Table = Table { number: 1, has_ids: false };

// What comes after the node's id in a key of `LINKS`.
const COUNT: u8 = 0;
const BY_TARGET: u8 = 1;
/// The time is inverted, so that the newest comes first.
const BY_TIME: u8 = 2;

pub(super) fn open(store: StoreName, folder: &Path) -> Result<Box<dyn Network>> {
    Ok(Box::new(tables::open(store, folder, &[NODES, LINKS])?))
}

fn key(id: Id, kind: u8, number: u64) -> [u8; 17] {
    let mut key = [kind; 17];
    key[..8].copy_from_slice(&key_of(id));
    key[9..].copy_from_slice(&key_of(number));
    key
}

fn node_value(node: &Node) -> Vec<u8> {
    [&key_of(node.time)[..], &node.data].concat()
}

fn link_rows(id: Id, link: &Link) -> [(Vec<u8>, Vec<u8>); 2] {
    let by_time =
        (key(id, BY_TIME, !link.time).into(), [&key_of(link.to)[..], &link.data].concat());
    [(key(id, BY_TARGET, link.to).into(), key_of(link.time).into()), by_time]
}

fn number_at(reader: &dyn Reader, key: &[u8]) -> Result<Option<u64>> {
    let mut number = None;
    reader.find(LINKS, key, &mut |value| {
        number = Some(id_in(value));
        Ok(())
    })?;
    Ok(number)
}

/// Adds, replaces or deletes the link from `id` to `to`.
fn set_link(writer: &mut dyn Writer, id: Id, to: Id, link: Option<&Link>) -> Result<()> {
    let old_time = number_at(writer, &key(id, BY_TARGET, to))?;
    old_time.map_or(Ok(()), |time| writer.delete(LINKS, &key(id, BY_TIME, !time)))?;
    match link {
        Some(link) => {
            link_rows(id, link).iter().try_for_each(|(key, value)| writer.put(LINKS, key, value))?
        }
        None => writer.delete(LINKS, &key(id, BY_TARGET, to))?,
    }
    if old_time.is_some() == link.is_some() {
        return Ok(());
    }
    let count = number_at(writer, &key(id, COUNT, 0))?.unwrap_or(0);
    writer.put(
        LINKS,
        &key(id, COUNT, 0),
        &key_of(if link.is_some() { count + 1 } else { count - 1 }),
    )
}

impl Network for Box<dyn Tables> {
    fn load(&self, graph: &Graph) -> Result<()> {
        let mut nodes = graph
            .with_ids()
            .filter_map(|(id, (node, _))| Some((key_of(id).into(), node_value(node.as_ref()?))));
        self.load_from(NODES, &mut nodes)?;
        let mut links = graph.with_ids().flat_map(|(id, (_, links))| {
            let mut rows: Vec<_> = links.iter().flat_map(|link| link_rows(id, link)).collect();
            rows.push((key(id, COUNT, 0).into(), key_of(links.len() as u64).into()));
            rows.sort();
            rows
        });
        self.load_from(LINKS, &mut links)
    }

    fn serve(&self, id: Id, request: &Request, answer: &mut Answer) -> Result<()> {
        match request {
            Request::ListLinks => self.read(&mut |reader| {
                let mut place = 0;
                reader.range(
                    LINKS,
                    &key(id, BY_TIME, 0)[..]..&key(id, BY_TIME + 1, 0),
                    &mut |key, value| {
                        add_link(answer, place, (id_in(&value[..8]), !id_in(key), &value[8..]));
                        place += 1;
                        Ok(())
                    },
                )
            }),
            Request::CountLinks => self.read(&mut |reader| {
                number_at(reader, &key(id, COUNT, 0))
                    .map(|count| answer.add_integer(count.unwrap_or(0)))
            }),
            Request::GetNode => self.read(&mut |reader| {
                let found = reader.find(NODES, &key_of(id), &mut |value| {
                    add_node(answer, (id_in(&value[..8]), &value[8..]));
                    Ok(())
                });
                found.map(drop)
            }),
            Request::PutLink(link) => {
                self.write(&mut |writer| set_link(writer, id, link.to, Some(link)))
            }
            Request::DeleteLink(to) => self.write(&mut |writer| set_link(writer, id, *to, None)),
            Request::AddNode(node) | Request::UpdateNode(node) => {
                self.write(&mut |writer| writer.put(NODES, &key_of(id), &node_value(node)))
            }
            Request::DeleteNode => self.write(&mut |writer| writer.delete(NODES, &key_of(id))),
        }
    }

    fn close(self: Box<Self>) -> Result<()> {
        Tables::close(*self)
    }
}
