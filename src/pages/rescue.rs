//! Telling the intact entries of a damaged heap page from the lost ones.
//!
//! An entry is intact if no byte that leads to it or belongs to it is damaged. An older value is
//! never put in its place, though the page may still hold one.

use std::ops::{Range, RangeInclusive};

use smolsoup_storage::Page;

use super::base::Base;
use super::rows::Direction;
use super::soup_pages::Row;
use super::stored::StoredPage;
use super::table::Table;
use crate::error::Result;
use crate::heap::{Fault, Place, Scope, Space, Validator, Word, verified_block, verify_reach};
use crate::model::Id;

/// A sound table takes fewer steps to walk than this for each byte of its page.
const MAX_STEPS_PER_BYTE: usize = 4;

pub(crate) enum Rescued<'p> {
    /// Verified and well-formed.
    Intact(Row<'p>),
    /// Any entries that had these ids.
    Lost(RangeInclusive<Id>),
}

/// Above every id that a page has held, unless damage hides that.
pub(crate) fn sound_next_id(page: &Page) -> Option<Id> {
    StoredPage::new(page.reader()).next_id().ok()
}

/// Shows `visit`, in order, what has become of the ids that a page owns.
pub(crate) fn rescue<E>(
    page: &Page,
    owned: RangeInclusive<Id>,
    mut visit: impl FnMut(Rescued<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let stored = StoredPage::new(page.reader());
    let damaged = &stored.page.recheck();
    let Ok(table) = stored.table_checked_by(|range| Ok(verify(damaged, range)?)) else {
        return visit(Rescued::Lost(owned));
    };
    let space = &stored.unverified;
    let mut validator = Validator::new(&stored.unverified);
    let mut from = *owned.start().max(&1);
    let last = table.next_id.saturating_sub(1).min(*owned.end());
    let mut steps_left = MAX_STEPS_PER_BYTE * space.len();
    while from <= last {
        steps_left -= 1;
        let (found, span_end) = match steps_left {
            0 => (Err(Fault::Malformed), last),
            _ => look_up(space, &table, damaged, from),
        };
        let end = span_end.min(last);
        match found {
            Err(_) => visit(Rescued::Lost(from..=end))?,
            Ok(Some(place)) if place.word() != Word::ABSENT => {
                let is_intact = (damaged.is_empty()
                    || verify_reach(space, place, |range| verify(damaged, range)).is_ok())
                    && validator.whole(Scope::nameless(space).at(place)).is_ok();
                visit(if is_intact {
                    Rescued::Intact(Row { id: from, space, place })
                } else {
                    Rescued::Lost(from..=from)
                })?
            }
            Ok(_) => {}
        }
        from = end + 1;
    }
    Ok(())
}

/// What the table says of `id`, and the last of the ids that follow of which it says the same.
fn look_up(
    space: &Space,
    table: &Table,
    damaged: &[Range<usize>],
    id: Id,
) -> (Result<Option<Place>, Fault>, Id) {
    let mut depth = 0;
    let changed = table.trie.get(space, id, |node| {
        depth += 1;
        verified_block(space, node, |range| verify(damaged, range)).map(drop)
    });
    match changed {
        Ok(Some(place)) => (Ok(Some(place)), id),
        Err(fault) => (Err(fault), table.trie.last_id_beside(id, depth.max(1) - 1)),
        Ok(None) => {
            let unchanged_to =
                if depth == 0 { Id::MAX } else { table.trie.last_id_beside(id, depth) };
            match table.base.seek(space, id, Direction::Forward) {
                Some((next, slot)) if next == id => {
                    (Base::verified(space, slot, |range| verify(damaged, range)).map(Some), id)
                }
                Some((next, _)) if next < id => (Err(Fault::Malformed), unchanged_to),
                Some((next, _)) => (Ok(None), unchanged_to.min(next - 1)),
                None => (Ok(None), unchanged_to),
            }
        }
    }
}

fn verify(damaged: &[Range<usize>], range: Range<usize>) -> Result<(), Fault> {
    let is_damaged = damaged.iter().any(|bad| bad.start < range.end && range.start < bad.end);
    if is_damaged { Err(Fault::Malformed) } else { Ok(()) }
}
