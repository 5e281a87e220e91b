//! The graph in smolsoup: a node is an entry, and its links are an array in an entry of another soup, oldest first.

use anyhow::{Context, Result};
use serde::Serialize;
use smolsoup::{Path, Ref, Soup, Store, Transaction, Value};

use super::graph::{Graph, Link, Node};
use super::{Network, Request, add_link, add_node};
use crate::answer::Answer;
use crate::person::Id;
use crate::stores::{MISSING, Smolsoup};

struct Own {
    store: Store,
    nodes: Soup,
    links: Soup,
    to: Path,
    time: Path,
    data: Path,
}

#[derive(Serialize)]
struct Stored<'s> {
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<Ref>,
    time: u64,
    #[serde(serialize_with = "as_bytes")]
    data: &'s [u8],
}

fn as_bytes<S: serde::Serializer>(bytes: &&[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

fn stored(node: &Node) -> Stored<'_> {
    Stored { to: None, time: node.time, data: &node.data }
}

pub(super) fn open(folder: &std::path::Path) -> Result<Box<dyn Network>> {
    let store = Store::open_or_create(Smolsoup::file(folder))?;
    let mut tx = store.write()?;
    let nodes = tx.soup("nodes")?;
    let links = tx.soup("links")?;
    tx.commit()?;
    let [to, time, data] = ["to", "time", "data"].map(|key| Path::new().key(key));
    Ok(Box::new(Own { store, nodes, links, to, time, data }))
}

impl Own {
    fn link<'l>(&self, link: &'l Link) -> Stored<'l> {
        Stored { to: Some(self.nodes.reference(link.to)), time: link.time, data: &link.data }
    }

    #[inline]
    fn time_and_data<'v>(&self, value: Value<'v>) -> Result<(u64, &'v [u8])> {
        value.get(&self.time).as_u64().zip(value.get(&self.data).as_bytes()).context(MISSING)
    }

    fn remove_link(&self, tx: &mut Transaction, id: Id, to: Id) -> Result<()> {
        let list = self.links.reference(id);
        let to = Some(self.nodes.reference(to));
        let links = tx.entry(list)?.value().as_array().context(MISSING)?;
        let place = links.iter().position(|link| link.get(&self.to).as_reference() == to);
        Ok(place.map_or(Ok(()), |place| tx.remove_at(list, Path::new().index(place)).map(drop))?)
    }

    fn write(&self, work: impl FnOnce(&mut Transaction) -> Result<()>) -> Result<()> {
        let mut tx = self.store.write()?;
        work(&mut tx)?;
        Ok(tx.commit()?)
    }
}

impl Network for Own {
    fn load(&self, graph: &Graph) -> Result<()> {
        self.write(|tx| {
            for (node, links) in &graph.nodes {
                tx.add(self.nodes.cast(), &stored(node.as_ref().context(MISSING)?))?;
                tx.add(
                    self.links.cast(),
                    &Vec::from_iter(links.iter().map(|link| self.link(link))),
                )?;
            }
            Ok(())
        })
    }

    fn serve(&self, id: Id, request: &Request, answer: &mut Answer) -> Result<()> {
        let node = self.nodes.reference(id);
        let list = self.links.reference(id);
        match request {
            Request::ListLinks => {
                let snapshot = self.store.read()?;
                let links = snapshot.entry(list)?.value().as_array().context(MISSING)?;
                for (place, link) in
                    (0..links.len()).rev().map(|index| links.get(index)).enumerate()
                {
                    let (to, (time, data)) = (
                        link.get(&self.to).as_reference().context(MISSING)?,
                        self.time_and_data(link)?,
                    );
                    add_link(answer, place, (to.id(), time, data));
                }
            }
            Request::CountLinks => answer.add_integer(
                self.store.read()?.entry(list)?.value().as_array().context(MISSING)?.len() as u64,
            ),
            Request::GetNode => {
                if let Some(entry) = self.store.read()?.get(node)? {
                    add_node(answer, self.time_and_data(entry.value())?);
                }
            }
            Request::PutLink(link) => self.write(|tx| {
                self.remove_link(tx, id, link.to)?;
                Ok(tx.push(list, Path::new(), self.link(link))?)
            })?,
            Request::DeleteLink(to) => self.write(|tx| self.remove_link(tx, id, *to))?,
            Request::AddNode(new) => self.write(|tx| {
                tx.add(self.nodes.cast(), &stored(new))?;
                Ok(tx.add(self.links.cast(), &Vec::<Ref>::new()).map(drop)?)
            })?,
            Request::UpdateNode(new) => {
                self.write(|tx| Ok(tx.replace(node.cast(), &stored(new))?))?
            }
            Request::DeleteNode => self.write(|tx| Ok(tx.remove(node).map(drop)?))?,
        }
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(self.store.close()?)
    }
}
