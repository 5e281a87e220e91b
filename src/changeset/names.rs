//! What each object is called outside its file.
//!
//! An object's *name* is its *origin*, which stands for the file that made it, and its id there. For an object that
//! was made in this file, or in one that this was copied from, the soup's lineage tells the origin. An object that
//! came in a changeset has got an id of this file, and the ledger keeps its name. It keeps runs of ids, and each run
//! twice: under its block of local ids, and under its block of foreign ones.
//!
//! A file that is overwritten with its own backup gives out some ids a second time, and cannot know it. So a store that
//! syncs takes a new, random origin each time it is opened, and the ledger keeps the span of ids that each has had.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::engine::{NAMES, Objects, malformed_ledger};
use crate::error::Result;
use crate::model::{Id, ObjectId, SoupNumber};

const BLOCK_IDS: Id = 256;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    pub(crate) origin: u64,
    pub(crate) id: Id,
}

/// Some ids that follow each other, both here and at their origin.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Run {
    local: Id,
    origin: u64,
    foreign: Id,
    len: Id,
}

/// The ids of a soup that lie below `end`, and in no earlier span.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Span {
    end: Id,
    /// `None` for the ids from before the store's first sync.
    origin: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BlockKey {
    soup: SoupNumber,
    /// `None` for a block of local ids.
    origin: Option<u64>,
    number: Id,
}

impl BlockKey {
    fn of_local((soup, id): ObjectId) -> Self {
        Self { soup, origin: None, number: id / BLOCK_IDS }
    }

    fn of_foreign(soup: SoupNumber, name: Name) -> Self {
        Self { soup, origin: Some(name.origin), number: name.id / BLOCK_IDS }
    }

    fn text(self) -> String {
        match self.origin {
            None => format!("{}/{}", self.soup.0, self.number),
            Some(origin) => format!("{}/{}/{origin:x}", self.soup.0, self.number),
        }
    }
}

#[derive(Default)]
struct RunBlock {
    runs: Vec<Run>,
    is_changed: bool,
}

/// It keeps the blocks that it has read, and those that it has added to until they are [taken](Self::take_changes).
pub(crate) struct Names {
    /// That of the ids after the last span.
    origin: Option<u64>,
    spans: HashMap<SoupNumber, Vec<Span>>,
    blocks: HashMap<BlockKey, RunBlock>,
}

impl Names {
    pub(crate) fn of(objects: &Objects) -> Result<Self> {
        Ok(Self {
            origin: objects.ledger()?.origin,
            spans: HashMap::default(),
            blocks: HashMap::default(),
        })
    }

    fn block(&mut self, objects: &Objects, key: BlockKey) -> Result<&mut RunBlock> {
        Ok(match self.blocks.entry(key) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let runs = read_list(objects, &key.text())?;
                new.insert(RunBlock { runs, is_changed: false })
            }
        })
    }

    /// `ledger` is the latest state at hand, and `with_soup` one that has the object's soup.
    pub(crate) fn name_of(
        &mut self,
        ledger: &Objects,
        with_soup: &Objects,
        (soup, id): ObjectId,
    ) -> Result<Name> {
        let runs = &self.block(ledger, BlockKey::of_local((soup, id)))?.runs;
        if let Some(run) = runs.iter().find(|run| id.wrapping_sub(run.local) < run.len) {
            return Ok(Name { origin: run.origin, id: run.foreign.wrapping_add(id - run.local) });
        }
        let spans = match self.spans.entry(soup) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(read_list(ledger, &spans_key(soup))?),
        };
        let span = spans.get(spans.partition_point(|span| span.end <= id));
        let by_lineage = || with_soup.catalog().names().address(soup, id).store.copy_id().into();
        let origin = span.map_or(self.origin, |span| span.origin).unwrap_or_else(by_lineage);
        Ok(Name { origin, id })
    }

    /// The key and the bytes that give the present origin to a soup's ids below `end` for good. `None` if it has none.
    pub(crate) fn end_span(
        &self,
        objects: &Objects,
        soup: SoupNumber,
        end: Id,
    ) -> Result<Option<(String, Vec<u8>)>> {
        let key = spans_key(soup);
        let mut spans: Vec<Span> = read_list(objects, &key)?;
        if end <= spans.last().map_or(1, |last| last.end) {
            return Ok(None);
        }
        spans.push(Span { end, origin: self.origin });
        Ok(Some((key, postcard::to_stdvec(&spans).expect("postcard can write a span"))))
    }

    /// The id that a name has here, if it has one. The soup has given out the ids below `next_id`.
    pub(crate) fn id_of(
        &mut self,
        objects: &Objects,
        soup: SoupNumber,
        name: Name,
        next_id: Id,
    ) -> Result<Option<Id>> {
        let runs = &self.block(objects, BlockKey::of_foreign(soup, name))?.runs;
        if let Some(run) = runs.iter().find(|run| name.id.wrapping_sub(run.foreign) < run.len) {
            return Ok(Some(run.local.wrapping_add(name.id - run.foreign)));
        }
        let is_own = name.id < next_id && self.name_of(objects, objects, (soup, name.id))? == name;
        Ok(is_own.then_some(name.id))
    }

    /// Gives a name to an id that has just been given out.
    pub(crate) fn add(
        &mut self,
        objects: &Objects,
        (soup, id): ObjectId,
        name: Name,
    ) -> Result<()> {
        let new = Run { local: id, origin: name.origin, foreign: name.id, len: 1 };
        for key in [BlockKey::of_local((soup, id)), BlockKey::of_foreign(soup, name)] {
            let block = self.block(objects, key)?;
            block.is_changed = true;
            match block.runs.last_mut() {
                Some(last) if last.leads_to(new) => last.len += 1,
                _ => block.runs.push(new),
            }
        }
        Ok(())
    }

    /// The key and the bytes of each block that has to be written to the ledger.
    pub(crate) fn take_changes(&mut self) -> Vec<(String, Vec<u8>)> {
        let changed = self.blocks.drain().filter(|(_, block)| block.is_changed);
        let bytes = |runs: &[Run]| postcard::to_stdvec(runs).expect("postcard can write a run");
        let mut changes =
            Vec::from_iter(changed.map(|(key, block)| (key.text(), bytes(&block.runs))));
        changes.sort();
        changes
    }
}

fn spans_key(soup: SoupNumber) -> String {
    format!("{}/own", soup.0)
}

fn read_list<T: DeserializeOwned>(objects: &Objects, key: &str) -> Result<Vec<T>> {
    match objects.value(NAMES)?.get(key).as_bytes() {
        Some(bytes) => postcard::from_bytes(bytes).map_err(|_| malformed_ledger()),
        None => Ok(Vec::new()),
    }
}

impl Run {
    fn leads_to(self, next: Self) -> bool {
        let after = |first: Id| first.wrapping_add(self.len);
        (after(self.local), self.origin, after(self.foreign))
            == (next.local, next.origin, next.foreign)
    }
}
