//! Keeping a collection's progress in the store between its slices.
//!
//! The graph changes meanwhile. A link could be moved from an object that the mark has yet to read into one that it
//! has read, or a program could store a link to garbage. So each commit adds the targets of its links to the pending ids.

use super::mark::MarkSet;
use crate::engine::{
    BlobBody, Collection, Engine, MarkBlock, Objects, PENDING_MARKS, Put, RECENT_MARKS, Remove,
    RowRange, Stage,
};
use crate::error::{Error, Result};
use crate::heap::{Fault, Serialized};
use crate::model::{Id, IdSet, SoupNumber, sort_ids};
use crate::pages::Row;

const MAX_LIST_LEN: usize = 1024;
/// Marks fall all over their blocks, so writing those for each slice would cost many times what it reads.
const MAX_RECENT_MARKS: u64 = 64 << 10;
/// And to move them all to their blocks at once would be a pause, so a slice moves one of this many shares.
const SHARES: u64 = 4;

/// What a slice knows of the stored lists. Those of a soup have the ids from 1 up.
pub(super) struct Saved {
    /// How many lists of pending ids it has not taken.
    pending_lists: Id,
    recent_count: u64,
    most_recent: u64,
    new_marks: Vec<Id>,
    /// Whether the mark is complete, and only waits for its marks to get into blocks.
    is_finishing: bool,
}

impl Saved {
    /// For a mark that is complete. Says whether this slice can put the rest of the marks in blocks.
    pub(super) fn try_to_finish(&mut self) -> bool {
        self.is_finishing = true;
        self.recent_count <= self.share()
    }

    fn share(&self) -> u64 {
        self.most_recent.div_ceil(SHARES).max(1)
    }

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
pub(crate) fn resume(objects: &Engine<'_>) -> Result<MarkSet> {
    let (end, stage) = match objects.catalog().collection() {
        Some(own) => (own.end, own.stage),
        None => (objects.stored_next_id(SoupNumber::LOOSE)?, MarkSet::START),
    };
    let mut marked = IdSet::default();
    let mut recent_count = 0;
    for row in objects.rows(RowRange::all(RECENT_MARKS)) {
        for id in list_of(row?)?.1 {
            recent_count += u64::from(marked.insert(id));
        }
    }
    let saved = Saved {
        pending_lists: objects.entry_count(PENDING_MARKS),
        recent_count,
        most_recent: objects.file().tiny_slice_bytes().map_or(MAX_RECENT_MARKS, |bytes| bytes / 16),
        new_marks: Vec::new(),
        is_finishing: false,
    };
    Ok(MarkSet::new(end, stage, marked, Some(saved)))
}

/// Writes what a slice has done, and gives the record of its collection.
pub(crate) fn save(engine: &mut Engine<'_>, marks: MarkSet) -> Result<Collection> {
    let (end, stage, marked, pending, saved) = marks.into_parts();
    let saved = saved.expect("only a resumed mark stops early");
    for taken in saved.pending_lists + 1..=engine.entry_count(PENDING_MARKS) {
        engine.write_marks((PENDING_MARKS, taken), Remove)?;
    }
    push(engine, PENDING_MARKS, true, &pending)?;
    match stage {
        Stage::Sweeping(_) => write_blocks(engine, &marked, 0)?,
        _ if saved.is_finishing
            || saved.recent_count + saved.new_marks.len() as u64 >= saved.most_recent =>
        {
            write_blocks(engine, &marked, saved.recent_count.saturating_sub(saved.share()))?
        }
        _ => push(engine, RECENT_MARKS, true, &saved.new_marks)?,
    }
    let needs_another = engine.catalog().collection().is_some_and(|own| own.needs_another);
    Ok(Collection { end, stage, needs_another })
}

/// Leaves at most so many of the recent marks in their lists. The blocks that have most of them are written first.
fn write_blocks(engine: &mut Engine<'_>, recent: &IdSet, most_left: u64) -> Result<()> {
    let mut ids = Vec::from_iter(recent.iter());
    sort_ids(&mut ids);
    let mut by_block =
        Vec::from_iter(ids.chunk_by(|&a, &b| MarkBlock::entry_of(a) == MarkBlock::entry_of(b)));
    by_block.sort_by_key(|own| own.len());
    let mut left = Vec::new();
    let mut written = Vec::new();
    for own in by_block {
        if (left.len() + own.len()) as u64 <= most_left {
            left.extend(own)
        } else {
            written.push(own)
        }
    }
    written.sort_unstable_by_key(|own| own[0]);
    for own in written {
        let mut block = MarkBlock::read(engine, own[0])?;
        for &id in own.iter() {
            block.insert(id);
        }
        engine.write_marks(MarkBlock::entry_of(own[0]), Put(BlobBody::Short(&block.to_bytes())))?;
    }
    engine.clear(RECENT_MARKS).finish();
    push(engine, RECENT_MARKS, true, &left)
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
