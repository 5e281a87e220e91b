//! OO7 in smolsoup: a soup for each kind of object, with references between them.

use std::ops::{Deref, Range};

use anyhow::{Context, Result};
use smolsoup::{Index, Path, Ref, Soup, Store, Transaction, Value, View, value};

use super::design::{Composite, Connection, Design, FIRST_BASE_ASSEMBLY, Part};
use super::{Database, Reading, Visited, Writing, toggled};
use crate::answer::Answer;
use crate::person::Id;
use crate::stores::{MISSING, Smolsoup};

struct Own {
    store: Store,
    assemblies: Soup,
    composites: Soup,
    documents: Soup,
    parts: Soup,
    x: Path,
    y: Path,
    date: Path,
    connections: Path,
    to: Path,
}

pub(super) fn open(folder: &std::path::Path) -> Result<Box<dyn Database>> {
    let store = Store::open_or_create(Smolsoup::file(folder))?;
    let mut tx = store.write()?;
    let assemblies = tx.soup("assemblies")?;
    let composites = tx.soup("composites")?;
    let documents = tx.soup("documents")?;
    let parts = tx.soup("parts")?;
    tx.add_index(parts, Index::on("date"))?;
    tx.commit()?;
    let [x, y, date, connections, to] =
        ["x", "y", "date", "connections", "to"].map(|key| Path::new().key(key));
    Ok(Box::new(Own {
        store,
        assemblies,
        composites,
        documents,
        parts,
        x,
        y,
        date,
        connections,
        to,
    }))
}

impl Own {
    fn add(&self, tx: &mut Transaction, composite: &Composite) -> Result<Ref> {
        let own = self.composites.reference(composite.id);
        let mut parts = Vec::new();
        for Part { kind, date, x, y, connections, .. } in composite.parts.iter().cloned() {
            let connections = connections.map(|Connection { kind, length, to }| Connection {
                kind,
                length,
                to: self.parts.reference(to),
            });
            parts.push(
                tx.add(self.parts.cast(), &Part { kind, date, x, y, composite: own, connections })?,
            );
        }
        let document = tx.add(self.documents.cast(), &composite.document)?;
        Ok(tx.add(self.composites, &value!({"date": composite.date, "root": parts[0], "document": document, "parts": parts}))?)
    }
}

impl Database for Own {
    fn load(&mut self, design: &Design) -> Result<()> {
        let mut tx = self.store.write()?;
        design
            .composites
            .values()
            .try_for_each(|composite| self.add(&mut tx, composite).map(drop))?;
        for (id, children) in (1..).zip(&design.assemblies) {
            let soup = if id < FIRST_BASE_ASSEMBLY { self.assemblies } else { self.composites };
            tx.add(self.assemblies, &value!({"children": Vec::from_iter(children.iter().map(|&child| soup.reference(child)))}))?;
        }
        Ok(tx.commit()?)
    }

    fn read(&self, work: &mut dyn FnMut(&dyn Reading) -> Result<()>) -> Result<()> {
        work(&Opened(self, self.store.read()?))
    }

    fn write(&mut self, work: &mut dyn FnMut(&mut dyn Writing) -> Result<()>) -> Result<()> {
        let mut opened = Opened(self, self.store.write()?);
        work(&mut opened)?;
        Ok(opened.1.commit()?)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(self.store.close()?)
    }
}

struct Opened<'o, V>(&'o Own, V);

#[inline]
fn target(value: Value<'_>) -> Result<Id> {
    Ok(value.as_reference().context(MISSING)?.id())
}

#[inline]
fn number(value: Value<'_>) -> Result<u32> {
    Ok(value.as_u64().context(MISSING)? as u32)
}

impl<V: Deref<Target = View>> Reading for Opened<'_, V> {
    fn children(&self, assembly: Id, out: &mut Vec<Id>) -> Result<()> {
        let children = self.1.entry(self.0.assemblies.reference(assembly))?.get("children");
        children
            .as_array()
            .context(MISSING)?
            .iter()
            .try_for_each(|child| target(child).map(|id| out.push(id)))
    }

    fn root_part(&self, composite: Id) -> Result<Id> {
        target(self.1.entry(self.0.composites.reference(composite))?.get("root"))
    }

    fn part(&self, id: Id) -> Result<Visited> {
        let Self(own, view) = self;
        let part = view.entry(own.parts.reference(id))?;
        let connections = part.get(&own.connections).as_array().context(MISSING)?;
        let to = |place| target(connections.get(place).get(&own.to));
        Ok((number(part.get(&own.x))?, [to(0)?, to(1)?, to(2)?]))
    }

    fn built_on(&self, dates: Range<u32>, answer: &mut Answer) -> Result<()> {
        for part in self.1.query(self.0.parts).range("date", dates).order_by("date") {
            answer.add_integer(number(part?.get(&self.0.x))?.into());
        }
        Ok(())
    }

    fn scan(&self, answer: &mut Answer) -> Result<()> {
        for part in self.1.entries(self.0.parts) {
            answer.add_integer(number(part?.get(&self.0.x))?.into());
        }
        Ok(())
    }
}

impl Writing for Opened<'_, Transaction> {
    fn swap_x_and_y(&mut self, part: Id) -> Result<()> {
        let (part, Self(own, tx)) = (self.0.parts.reference(part), self);
        let entry = tx.entry(part)?;
        let x = number(entry.get(&own.x))?;
        let y = number(entry.get(&own.y))?;
        Ok(tx.set(part, &own.x, &y).and_then(|()| tx.set(part, &own.y, &x))?)
    }

    fn toggle_date(&mut self, part: Id) -> Result<()> {
        let (part, Self(own, tx)) = (self.0.parts.reference(part), self);
        let date = number(tx.entry(part)?.get(&own.date))?;
        Ok(tx.set(part, &own.date, &toggled(date))?)
    }

    fn insert(&mut self, composite: &Composite, assembly: Id) -> Result<()> {
        let composite = self.0.add(&mut self.1, composite)?;
        Ok(self.1.push(self.0.assemblies.reference(assembly), "children", composite)?)
    }

    fn delete(&mut self, composite: Id, assembly: Id) -> Result<()> {
        let Self(own, tx) = self;
        let composite = own.composites.reference(composite);
        let assembly = own.assemblies.reference(assembly);
        let last = tx.entry(assembly)?.get("children").as_array().context(MISSING)?.len() - 1;
        tx.remove_at(assembly, Path::new().key("children").index(last))?;
        let entry = tx.entry(composite)?;
        let mut going: Vec<Ref> = entry.get("parts").decode()?;
        going.extend([entry.get("document").decode()?, composite]);
        Ok(tx.remove_all(going).map(drop)?)
    }
}
