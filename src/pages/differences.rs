//! The entries in which two versions of a soup differ.
//!
//! A page that both have is passed over. If one page is the other with more appended, their tries say where
//! to look. Any others are compared entry by entry.

use std::ops::ControlFlow;

use super::rows::Direction;
use super::soup_pages::{HeapPage, Row, SoupPages};
use crate::error::Result;
use crate::heap::{HeapComparison, Value, identical};
use crate::model::Id;

/// Shows `visit` each id that differs, in order, with whether each side has it.
pub(crate) fn for_each_difference(
    sides: [&SoupPages; 2],
    mut visit: impl FnMut(Id, [bool; 2]) -> ControlFlow<()>,
) -> Result<ControlFlow<()>> {
    let mut lows: Vec<_> =
        sides.iter().flat_map(|side| side.pages.iter().map(HeapPage::low)).collect();
    lows.sort();
    lows.dedup();
    for (place, &first) in lows.iter().enumerate() {
        let last = lows.get(place + 1).map_or(Id::MAX, |next| next - 1);
        let pages = sides.map(|side| side.index_of(first).map(|index| &side.pages[index]));
        if let [Some(HeapPage::Stored(a)), Some(HeapPage::Stored(b))] = pages
            && a.page.same(&b.page)
        {
            continue;
        }
        let sides = pages.map(SoupPages::of_one_page);
        let sides = sides.each_ref();
        let Some(ids) = ids_appended(sides.map(|side| side.pages.first()))? else {
            if compare_all(sides, first, last, &mut visit)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
            continue;
        };
        for id in ids.into_iter().filter(|id| (first..=last).contains(id)) {
            let rows = [sides[0].get(id)?, sides[1].get(id)?];
            if differ(rows, identical) && visit(id, rows.map(|row| row.is_some())).is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
    }
    Ok(ControlFlow::Continue(()))
}

/// The ids that may differ, if the shorter page is the start of the longer.
fn ids_appended(pages: [Option<&HeapPage>; 2]) -> Result<Option<Vec<Id>>> {
    let [Some(HeapPage::Stored(a)), Some(HeapPage::Stored(b))] = pages else { return Ok(None) };
    let (shorter, longer) = if a.page.body_len() <= b.page.body_len() { (a, b) } else { (b, a) };
    let old = shorter.readable()?;
    let new = longer.readable()?;
    let is_continued = shorter.page.low() == longer.page.low()
        && old.table.base_pointer == new.table.base_pointer
        && longer.page.continues(&shorter.page);
    Ok(is_continued
        .then(|| new.table.trie.ids_changed_since(new.space, &old.table.trie))
        .transpose()?)
}

fn differ(
    rows: [Option<Row<'_>>; 2],
    are_identical: impl FnOnce(Value<'_>, Value<'_>) -> bool,
) -> bool {
    match rows {
        [None, None] => false,
        [Some(a), Some(b)] => !are_identical(a.nameless_value(), b.nameless_value()),
        _ => true,
    }
}

/// Each side has one page at most.
fn compare_all(
    sides: [&SoupPages; 2],
    first: Id,
    last: Id,
    visit: &mut impl FnMut(Id, [bool; 2]) -> ControlFlow<()>,
) -> Result<ControlFlow<()>> {
    let mut walks = sides.map(|side| side.rows_between(first, last, Direction::Forward));
    let mut next =
        |side: usize| walks[side].next().transpose().map(|row| row.filter(|row| row.id <= last));
    let mut comparison = HeapComparison::default();
    let mut heads = [next(0)?, next(1)?];
    while let Some(id) = heads.iter().flatten().map(|row| row.id).min() {
        let rows = heads.map(|head| head.filter(|row| row.id == id));
        if differ(rows, |a, b| comparison.identical(a, b))
            && visit(id, rows.map(|row| row.is_some())).is_break()
        {
            return Ok(ControlFlow::Break(()));
        }
        for side in (0..2).filter(|&side| rows[side].is_some()) {
            heads[side] = next(side)?;
        }
    }
    Ok(ControlFlow::Continue(()))
}
