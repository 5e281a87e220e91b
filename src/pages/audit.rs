//! Looking through a whole heap page, for `check` and `dump`.

use std::ops::RangeInclusive;

use smolsoup_storage::Page;

use super::index::{IndexPage, Node};
use super::layout::{Counts, Own};
use super::rows::{Direction, PageRows};
use super::soup_pages::Row;
use super::stored::StoredPage;
use crate::error::Result;
use crate::heap::{
    Block, BlockInfo, LinkNames, LiveBlocks, Scope, Validator, footprint, validate_interned,
};
use crate::model::Id;

/// Checks a page whose checksums are good, and which owns the ids in `owned`. `on_entry` is shown
/// each well-formed entry. Gives the problems, each with its entry if it has one.
pub(crate) fn audit(
    stored: &StoredPage,
    owned: RangeInclusive<Id>,
    mut on_entry: impl FnMut(Row<'_>),
) -> Result<Vec<(Option<Id>, &'static str)>> {
    let page = stored.readable()?;
    let mut problems = Vec::new();
    let mut found = Counts::default();
    let mut validator = Validator::new(page.space);
    let mut rows = PageRows::new(page, Direction::Forward.start(), Direction::Forward);
    while let Some((id, place)) = rows.next()? {
        found.entries += 1;
        if !owned.contains(&id) || id >= page.table.next_id {
            problems.push((Some(id), "its id is outside the page's range"));
        } else if validator.whole(Scope::nameless(page.space).at(place)).is_err() {
            problems.push((Some(id), "its value is malformed"));
        } else {
            found.holding_links += footprint(page.space, place)?.holding_links;
            on_entry(Row { id, space: page.space, place });
        }
    }
    let (listed, _) = Counts::of(&stored.page);
    if problems.is_empty()
        && (listed.entries, listed.holding_links) != (found.entries, found.holding_links)
    {
        problems
            .push((None, "the root directory's counts of its entries and references are wrong"));
    }
    if validate_interned(page.space, page.table.interned).is_err() {
        problems.push((None, "its symbol table is malformed"));
    }
    Ok(problems)
}

/// Every block of a page, in order. Only the entries that `counts` accepts make blocks live.
pub(crate) fn blocks(
    stored: &StoredPage,
    names: &LinkNames,
    with_contents: bool,
    counts: impl Fn(Id) -> bool,
) -> Result<Vec<BlockInfo>> {
    let page = stored.readable()?;
    let space = page.space;
    let table = page.table;
    let mut live = LiveBlocks::default();
    let root = Counts::of(&stored.page).1;
    let trailer = space.block(root).map(|root| root.end());
    for at in [Some(root), trailer, table.base_pointer.target()].into_iter().flatten() {
        live.add_block(at);
    }
    table.trie.for_each_node(space, |at| live.add_block(at))?;
    live.add_interned(space, table.interned);

    let mut entries = foldhash::HashMap::default();
    let mut rows = PageRows::new(page, Direction::Forward.start(), Direction::Forward);
    while let Some((id, place)) = rows.next()? {
        if counts(id) {
            live.add_value(space, place.word())?;
        }
        entries.extend(place.word().target().map(|at| (at.0, id)));
    }
    let mut blocks = live.list(Scope { space, names }, with_contents, describe)?;
    for block in &mut blocks {
        block.entry = entries.get(&block.offset).copied();
    }
    Ok(blocks)
}

/// Every block of an index page, in order.
pub(crate) fn index_blocks(page: &Page) -> Result<Vec<BlockInfo>> {
    let page = IndexPage::new(page.reader());
    let mut live = LiveBlocks::default();
    let space = page.whole()?;
    let mut pending = vec![page.root];
    while let Some(pointer) = pending.pop() {
        let node = page.node(pointer)?;
        if pointer.target().is_some_and(|at| live.add_block(at)) && node.height > 0 {
            pending.extend((0..node.len).filter_map(|child| node.child(child).ok()));
        }
    }
    let mut blocks = live.list(Scope::nameless(space), false, describe)?;
    if let Some(trailer) = blocks.last_mut() {
        trailer.is_live = true;
    }
    Ok(blocks)
}

fn describe(block: Block<'_>) -> (&'static str, String) {
    let word =
        |slot: usize| match block.word_at(Own::FIELDS + 4 * slot).and_then(|word| word.target()) {
            Some(at) => format!("→{}", at.0),
            None => "none".to_string(),
        };
    let slots_after =
        |field_bytes: usize| block.payload.len().saturating_sub(Own::FIELDS + field_bytes) / 4;
    match Own::of(&block) {
        Some(Own::Root) => {
            ("root", format!("table {}, changes {}, symbols {}", word(0), word(1), word(2)))
        }
        Some(Own::FlatTable) => {
            let first = block.u64_at(Own::FIELDS).unwrap_or_default();
            ("object table", format!("flat, {} slots from id {first}", slots_after(8)))
        }
        Some(Own::SparseTable) => {
            let groups = block.u32_at(Own::FIELDS).unwrap_or_default();
            ("object table", format!("sparse, {groups} groups of 64 ids"))
        }
        Some(Own::TrieNode) => ("trie node", format!("{} of 16 children", slots_after(2))),
        Some(Own::IndexNode) => match Node::read(block) {
            Some(node) if node.height == 0 => ("index leaf", format!("{} keys", node.len)),
            Some(node) => {
                ("index branch", format!("height {}, {} children", node.height, node.len))
            }
            None => ("unknown", String::new()),
        },
        Some(Own::Trailer) => ("trailer", String::new()),
        None => ("unknown", String::new()),
    }
}
