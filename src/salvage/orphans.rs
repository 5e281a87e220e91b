//! Keeping the loose objects whose holders are lost.

use std::collections::BTreeSet;

use crate::error::Result;
use crate::graph::Marks;
use crate::heap::for_each_link;
use crate::model::{Id, Ref, SoupNumber};
use crate::store::View;
use crate::transaction::Transaction;

/// Gives a named root to the loose objects that nothing reaches. Says which, if there were any.
pub(super) fn adopt_orphans(tx: &mut Transaction) -> Result<Option<String>> {
    let heads = heads(tx)?;
    if heads.is_empty() {
        return Ok(None);
    }
    let (mut name, mut attempt) = ("lost+found".to_string(), 1);
    while !tx.root(&name)?.is_missing() {
        attempt += 1;
        name = format!("lost+found-{attempt}");
    }
    let heads: Vec<Ref> = heads.iter().map(|&id| tx.reference(SoupNumber::LOOSE, id)).collect();
    tx.set_root(&name, &heads)?;
    Ok(Some(name))
}

/// The orphans that no other holds, and one of each cycle that those do not reach.
fn heads(view: &View) -> Result<Vec<Id>> {
    let marks = Marks::of(view)?;
    let (mut orphans, mut held) = (BTreeSet::new(), BTreeSet::new());
    for row in view.pages.run(SoupNumber::LOOSE).rows() {
        let id = row?.id;
        if !marks.has(id) {
            orphans.insert(id);
            held.extend(held_by(view, id)?);
        }
    }
    let order: Vec<_> = orphans.difference(&held).chain(&held).copied().collect();
    let mut heads = Vec::new();
    for head in order {
        heads.extend(orphans.contains(&head).then_some(head));
        let mut pending = vec![head];
        while let Some(id) = pending.pop() {
            if orphans.remove(&id) {
                pending.extend(held_by(view, id)?);
            }
        }
    }
    Ok(heads)
}

fn held_by(view: &View, id: Id) -> Result<Vec<Id>> {
    let mut held = Vec::new();
    if let Some(row) = view.pages.run(SoupNumber::LOOSE).get(id)? {
        for_each_link(row.space, row.place.word, |link| {
            held.extend(link.is_holding().then_some(link.id))
        })?;
    }
    Ok(held)
}
