//! Keeping the loose objects whose holders are lost.

use std::collections::BTreeSet;

use crate::engine::{AtPath, Objects, ROOTS, ROOTS_ID, RowRange};
use crate::error::Result;
use crate::gc::MarkSet;
use crate::heap::{Path, PathEdit, Serialized};
use crate::model::{Id, Ref, SoupNumber};
use crate::write::Writing;

/// Gives a named root to the loose objects that nothing reaches. Says which, if there were any.
pub(super) fn adopt_orphans(writing: &mut Writing<'_>) -> Result<Option<String>> {
    let heads = heads(writing)?;
    if heads.is_empty() {
        return Ok(None);
    }
    let mut name = "lost+found".to_string();
    let mut attempt = 1;
    while !writing.root(&name)?.is_missing() {
        attempt += 1;
        name = format!("lost+found-{attempt}");
    }
    let heads: Vec<Ref> =
        heads.iter().map(|&id| writing.reference(SoupNumber::LOOSE, id)).collect();
    writing.write(
        (ROOTS, ROOTS_ID),
        AtPath(&Path::new().key(&name), PathEdit::Set(Serialized(&heads))),
    )?;
    Ok(Some(name))
}

/// The orphans that no other holds, and one of each cycle that those do not reach.
fn heads(store: &Objects) -> Result<Vec<Id>> {
    let marks = MarkSet::of(store)?;
    let mut orphans = BTreeSet::new();
    let mut held = BTreeSet::new();
    store.any_row(RowRange::all(SoupNumber::LOOSE), |store, row| {
        if !marks.has(row.id) {
            orphans.insert(row.id);
            held.extend(held_by(store, row.id)?);
        }
        Ok(false)
    })?;
    let order: Vec<_> = orphans.difference(&held).chain(&held).copied().collect();
    let mut heads = Vec::new();
    for head in order {
        if orphans.contains(&head) {
            heads.push(head);
        }
        let mut pending = vec![head];
        while let Some(id) = pending.pop() {
            if orphans.remove(&id) {
                pending.extend(held_by(store, id)?);
            }
        }
    }
    Ok(heads)
}

fn held_by(store: &Objects, id: Id) -> Result<Vec<Id>> {
    let mut held = Vec::new();
    if let Some(row) = store.row((SoupNumber::LOOSE, id))? {
        row.for_each_link(|link| held.extend(link.is_holding().then_some(link.id)))?;
    }
    Ok(held)
}
