//! OO7's data, which in memory is also the model that every answer is checked against.

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::Result;
use fastrand::Rng;
use serde::Serialize;

use super::{Database, Reading, Visited, Writing, toggled};
use crate::answer::Answer;
use crate::person::Id;

pub const LEVELS: u32 = 7;
pub const PARTS_PER_COMPOSITE: u64 = 200;
pub const DATES: Range<u32> = 1001..2001;
const FAN_OUT: u64 = 3;
const ASSEMBLIES: u64 = (FAN_OUT.pow(LEVELS) - 1) / (FAN_OUT - 1);
/// The assemblies are numbered level by level.
pub const FIRST_BASE_ASSEMBLY: Id = ASSEMBLIES - FAN_OUT.pow(LEVELS - 1) + 1;
const DOCUMENT_BYTES: usize = 20_000;

/// `Target` is how a store refers to a part.
#[derive(Clone, Serialize, rkyv::Archive, rkyv::Serialize)]
pub struct Part<Target = Id> {
    pub kind: String,
    pub date: u32,
    pub x: u32,
    pub y: u32,
    pub composite: Target,
    pub connections: [Connection<Target>; 3],
}

#[derive(Clone, Serialize, rkyv::Archive, rkyv::Serialize)]
pub struct Connection<Target = Id> {
    pub kind: String,
    pub length: u32,
    pub to: Target,
}

#[derive(Clone)]
pub struct Composite {
    /// Its document has the same.
    pub id: Id,
    pub date: u32,
    pub document: String,
    /// The first is the root part.
    pub parts: Vec<Part>,
}

pub struct Design {
    /// The children of each, from id 1 on.
    pub assemblies: Vec<Vec<Id>>,
    pub composites: BTreeMap<Id, Composite>,
    next_composite: Id,
}

impl Composite {
    fn new(id: Id, rng: &mut Rng) -> Self {
        let ids = part_ids(id);
        let kind = |rng: &mut Rng| format!("type{:06}", rng.u8(..10));
        let part = |own: Id| {
            // The first connections make a ring, so that every part is reached.
            let next = if own + 1 == ids.end { ids.start } else { own + 1 };
            let targets = [next, rng.u64(ids.clone()), rng.u64(ids.clone())];
            let connections =
                targets.map(|to| Connection { kind: kind(rng), length: rng.u32(..100_000), to });
            Part {
                kind: kind(rng),
                date: rng.u32(DATES),
                x: rng.u32(..100_000),
                y: rng.u32(..100_000),
                composite: id,
                connections,
            }
        };
        let parts = ids.clone().map(part).collect();
        Self {
            id,
            date: rng.u32(DATES),
            document: (0..DOCUMENT_BYTES).map(|_| rng.lowercase()).collect(),
            parts,
        }
    }

    pub fn parts_with_ids(&self) -> impl Iterator<Item = (Id, &Part)> {
        part_ids(self.id).zip(&self.parts)
    }
}

pub fn part_ids(composite: Id) -> Range<Id> {
    (composite - 1) * PARTS_PER_COMPOSITE + 1..composite * PARTS_PER_COMPOSITE + 1
}

impl Design {
    pub fn new(composites: u64, rng: &mut Rng) -> Self {
        let children = |id: Id| {
            let child = |place| {
                if id < FIRST_BASE_ASSEMBLY {
                    (id - 1) * FAN_OUT + 2 + place
                } else {
                    rng.u64(1..=composites)
                }
            };
            (0..FAN_OUT).map(child).collect()
        };
        let assemblies = (1..=ASSEMBLIES).map(children).collect();
        Self {
            assemblies,
            composites: (1..=composites).map(|id| (id, Composite::new(id, rng))).collect(),
            next_composite: composites + 1,
        }
    }

    pub fn part_count(&self) -> u64 {
        self.composites.len() as u64 * PARTS_PER_COMPOSITE
    }

    pub fn parts(&self) -> impl Iterator<Item = (Id, &Part)> {
        self.composites.values().flat_map(Composite::parts_with_ids)
    }

    /// The next few to insert, each with a base assembly.
    pub fn new_composites(&self, count: u64, rng: &mut Rng) -> Vec<(Composite, Id)> {
        let ids = self.next_composite..self.next_composite + count;
        ids.map(|id| (Composite::new(id, rng), rng.u64(FIRST_BASE_ASSEMBLY..=ASSEMBLIES))).collect()
    }

    fn part_mut(&mut self, id: Id) -> &mut Part {
        let (composite, position) = place_of_part(id);
        &mut self.composites.get_mut(&composite).expect("it is there").parts[position]
    }
}

/// A part's composite, and its position there.
fn place_of_part(id: Id) -> (Id, usize) {
    (id.div_ceil(PARTS_PER_COMPOSITE), ((id - 1) % PARTS_PER_COMPOSITE) as usize)
}

impl Reading for Design {
    fn children(&self, assembly: Id, out: &mut Vec<Id>) -> Result<()> {
        out.extend(&self.assemblies[assembly as usize - 1]);
        Ok(())
    }

    fn root_part(&self, composite: Id) -> Result<Id> {
        Ok(part_ids(composite).start)
    }

    fn part(&self, id: Id) -> Result<Visited> {
        let (composite, position) = place_of_part(id);
        let part = &self.composites[&composite].parts[position];
        Ok((part.x, part.connections.each_ref().map(|connection| connection.to)))
    }

    fn built_on(&self, dates: Range<u32>, answer: &mut Answer) -> Result<()> {
        self.parts()
            .filter(|(_, part)| dates.contains(&part.date))
            .for_each(|(_, part)| answer.add_integer(part.x.into()));
        Ok(())
    }

    fn scan(&self, answer: &mut Answer) -> Result<()> {
        self.built_on(0..u32::MAX, answer)
    }
}

impl Writing for Design {
    fn swap_x_and_y(&mut self, part: Id) -> Result<()> {
        let Part { x, y, .. } = self.part_mut(part);
        std::mem::swap(x, y);
        Ok(())
    }

    fn toggle_date(&mut self, part: Id) -> Result<()> {
        let part = self.part_mut(part);
        part.date = toggled(part.date);
        Ok(())
    }

    fn insert(&mut self, composite: &Composite, assembly: Id) -> Result<()> {
        self.assemblies[assembly as usize - 1].push(composite.id);
        self.composites.insert(composite.id, composite.clone());
        self.next_composite = composite.id + 1;
        Ok(())
    }

    fn delete(&mut self, composite: Id, assembly: Id) -> Result<()> {
        self.assemblies[assembly as usize - 1].pop();
        self.composites.remove(&composite);
        Ok(())
    }
}

impl Database for Design {
    fn load(&mut self, _: &Design) -> Result<()> {
        anyhow::bail!("the model is made, not loaded")
    }

    fn read(&self, work: &mut dyn FnMut(&dyn Reading) -> Result<()>) -> Result<()> {
        work(self)
    }

    fn write(&mut self, work: &mut dyn FnMut(&mut dyn Writing) -> Result<()>) -> Result<()> {
        work(self)
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
