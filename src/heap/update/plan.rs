//! The edits that an update comes to, and carrying them out.
//!
//! A plan holds places and not values, since writing changes the heap that it was made from.

use super::Updated;
use super::probe::Copy;
use crate::error::{Error, Result};
use crate::heap::edit::Splice;
use crate::heap::element::Item;
use crate::heap::link::NumbersOnly;
use crate::heap::{
    Arena, BlockKind, Fault, Link, Place, Serialized, Value, Word, footprint, for_each_link,
};

/// How to make one value.
pub(super) enum Plan {
    Stored(Place),
    /// A part of what the type wrote after the change.
    New(Place),
    Text(String),
    /// Each key with its new value, or `None` to remove it.
    Dict {
        base: Word,
        changes: Vec<(String, Option<Plan>)>,
    },
    Array {
        base: Word,
        splices: Vec<(usize, Splice<Plan>)>,
    },
    /// The base is a list of each key followed by its value.
    Pairs {
        base: Word,
        splices: Vec<(usize, Splice<Plan>)>,
    },
}

pub(super) struct Edits {
    pub(super) plan: Plan,
    /// The stored values that have no place any more.
    pub(super) discarded: Vec<Word>,
    /// The parts of those that have found another.
    pub(super) moved: Vec<Word>,
}

impl Edits {
    pub(super) fn write(self, arena: &mut Arena, after: Value<'_>) -> Result<Updated> {
        let mut moved_bytes = 0;
        for &word in &self.moved {
            let footprint = footprint(arena.space(), word)?;
            arena.tally.holding_links += footprint.holding_links;
            moved_bytes += footprint.bytes;
        }
        for &word in &self.discarded {
            // The program has made what takes its place from what it read there.
            arena.note_copy_of_value(word)?;
            arena.discard(word)?;
        }
        arena.tally.dead_bytes = arena.tally.dead_bytes.saturating_sub(moved_bytes);

        let mut writer = Writer { arena, after, links: Vec::new() };
        let item = writer.item(self.plan, 0)?;
        let (links, root) = (writer.links, arena.root_for(item)?);
        if !self.moved.is_empty() {
            // Unknown data may have moved to where it lies too deep.
            arena.value(root.into()).validate().map_err(|_| Error::TooDeep)?;
        }
        Ok(Updated { root, links })
    }
}

struct Writer<'w> {
    arena: &'w mut Arena,
    after: Value<'w>,
    links: Vec<Link>,
}

impl Writer<'_> {
    fn item(&mut self, plan: Plan, depth: usize) -> Result<Item> {
        Ok(Item::Word(match plan {
            Plan::Stored(place) => return Ok(self.arena.value(place).item()),
            Plan::New(place) => return self.copy(self.after.scope.at(place), depth),
            Plan::Text(text) => self.arena.string(text.as_bytes())?,
            Plan::Dict { base, changes } => self.dict(base, changes, depth)?,
            Plan::Array { base, splices } => self.array(base, splices, depth)?,
            Plan::Pairs { base, splices } => {
                let list = self.array(base, splices, depth)?;
                self.arena.block_of_words(BlockKind::PAIRS, &[list])?
            }
        }))
    }

    fn copy(&mut self, new: Value<'_>, depth: usize) -> Result<Item> {
        for_each_link(new.scope.space, new.place.word(), |link| self.links.push(link))?;
        self.arena.build(&NumbersOnly, depth, Serialized(&Copy::of(new).root()))
    }

    fn dict(
        &mut self,
        base: Word,
        changes: Vec<(String, Option<Plan>)>,
        depth: usize,
    ) -> Result<Word> {
        let (keys, plans): (Vec<_>, Vec<_>) = changes.into_iter().unzip();
        let mut changes = Vec::with_capacity(keys.len());
        for (key, plan) in keys.iter().zip(plans) {
            changes.push((key.as_str(), plan.map(|plan| self.item(plan, depth + 1)).transpose()?));
        }
        Ok(self.arena.change_fields(base, &changes, None)?)
    }

    fn array(
        &mut self,
        base: Word,
        splices: Vec<(usize, Splice<Plan>)>,
        depth: usize,
    ) -> Result<Word> {
        let mut written = Vec::with_capacity(splices.len());
        for (index, splice) in splices {
            written.push((
                index,
                match splice {
                    Splice::Set(plan) => Splice::Set(self.item(plan, depth + 1)?),
                    Splice::Insert(plan) => Splice::Insert(self.item(plan, depth + 1)?),
                    Splice::Remove => Splice::Remove,
                },
            ));
        }
        self.arena.splice(base, &written).map_err(Fault::into)
    }
}
