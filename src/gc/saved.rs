//! Keeping a collection's progress in the store between its slices.
//!
//! The graph changes meanwhile. A link could be moved from an object that the mark has yet to read into one that it
//! has read, or a program could store a link to garbage. So each commit adds the targets of its links to the pending ids.

use super::mark::Marks;
use crate::engine::{
    BlobBody, Collection, Engine, MarkBlock, Objects, PENDING_MARKS, Put, RECENT_MARKS, Remove,
    Stage,
};
use crate::error::{Error, Result};
use crate::heap::{Fault, Serialized};
use crate::model::{Id, IdSet, SoupNumber, sort_ids};
use crate::pages::Row;

const MAX_LIST_LEN: usize = 1024;
/// Marks fall all over their blocks, so writing those for each slice would cost many times what it reads.
const MAX_RECENT_MARKS: u64 = 64 << 10;

/// What a slice knows of the stored lists. Those of a soup have the ids from 1 up.
pub(super) struct Saved {
    /// How many lists of pending ids it has not taken.
    pending_lists: Id,
    recent_count: u64,
    new_marks: Vec<Id>,
}

impl Saved {
    /// The last list of pending ids, and whether they are marked already.
    pub(super) fn pop(&mut self, objects: &Objects) -> Result<Option<(bool, Vec<Id>)>> {
        if self.pending_lists == 0 {
            return Ok(None);
        }
        self.pending_lists -= 1;
        list_of(objects.row((PENDING_MARKS, self.pending_lists + 1))?.ok_or(Fault::Malformed)?)
            .map(Some)
    }

    #[inline]
    pub(super) fn note_mark(&mut self, id: Id) {
        self.new_marks.push(id);
    }
}

/// Tells the collection under way, if there is one, of loose objects that have been linked to.
pub(crate) fn note_links(engine: &mut Engine<'_>, ids: &[Id]) -> Result<()> {
    engine.catalog().collection().map_or(Ok(()), |_| push(engine, PENDING_MARKS, false, ids))
}

/// The collection that is under way, or a new one.
pub(crate) fn resume(objects: &Objects) -> Result<Marks> {
    let (end, stage) = match objects.catalog().collection() {
        Some(own) => (own.end, own.stage),
        None => (objects.stored_next_id(SoupNumber::LOOSE)?, Marks::START),
    };
    let (mut marked, mut recent_count) = (IdSet::default(), 0);
    for row in objects.rows(RECENT_MARKS) {
        list_of(row?)?.1.into_iter().for_each(|id| recent_count += u64::from(marked.insert(id)));
    }
    let saved = Saved {
        pending_lists: objects.entry_count(PENDING_MARKS),
        recent_count,
        new_marks: Vec::new(),
    };
    Ok(Marks::new(end, stage, marked, Some(saved)))
}

/// Writes what a slice has done, and gives the record of its collection.
pub(crate) fn save(engine: &mut Engine<'_>, marks: Marks) -> Result<Collection> {
    let (end, stage, marked, pending, saved) = marks.into_parts();
    let saved = saved.expect("only a resumed mark stops early");
    for taken in saved.pending_lists + 1..=engine.entry_count(PENDING_MARKS) {
        engine.write_marks((PENDING_MARKS, taken), Remove)?;
    }
    push(engine, PENDING_MARKS, true, &pending)?;
    let most = engine.file().tiny_slice_bytes().map_or(MAX_RECENT_MARKS, |bytes| bytes / 16);
    if matches!(stage, Stage::Marking(_))
        && saved.recent_count + (saved.new_marks.len() as u64) < most
    {
        push(engine, RECENT_MARKS, true, &saved.new_marks)?;
    } else {
        write_blocks(engine, marked.iter().collect())?;
    }
    let needs_another = engine.catalog().collection().is_some_and(|own| own.needs_another);
    Ok(Collection { end, stage, needs_another })
}

fn write_blocks(engine: &mut Engine<'_>, mut ids: Vec<Id>) -> Result<()> {
    sort_ids(&mut ids);
    for own in ids.chunk_by(|&a, &b| MarkBlock::entry_of(a) == MarkBlock::entry_of(b)) {
        let mut block = MarkBlock::read(engine, own[0])?;
        own.iter().for_each(|&id| block.insert(id));
        engine.write_marks(MarkBlock::entry_of(own[0]), Put(BlobBody::Short(&block.to_bytes())))?;
    }
    engine.clear(RECENT_MARKS).finish();
    Ok(())
}

fn push(engine: &mut Engine<'_>, soup: SoupNumber, are_marked: bool, ids: &[Id]) -> Result<()> {
    let mut lists = (engine.entry_count(soup) + 1..).zip(ids.chunks(MAX_LIST_LEN));
    lists.try_for_each(|(id, list)| {
        engine.write_marks((soup, id), Put(Serialized(&(are_marked, list))))
    })
}

fn list_of(row: Row<'_>) -> Result<(bool, Vec<Id>)> {
    row.nameless_value().decode().map_err(|_| Error::from(Fault::Malformed))
}
