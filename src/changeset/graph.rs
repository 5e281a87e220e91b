//! Two questions about the graph that decide whether something would vanish: what is reachable, and what is in a cycle.

use foldhash::HashMap;

use crate::engine::{Objects, RowRange, UNDO};
use crate::error::Result;
use crate::model::{Id, IdSet, SoupNumber};
use crate::pages::Row;
use crate::schema::Rule;
use crate::schema::kind::OnRemove;

/// The loose objects that anything but an undo history leads to.
pub(crate) fn reachable_at_all(objects: &Objects) -> Result<IdSet> {
    reachable_from(objects, |soup| soup != UNDO)
}

/// The loose objects that the roots and entries of the chosen soups lead to.
pub(crate) fn reachable_from(
    objects: &Objects,
    is_chosen: impl Fn(SoupNumber) -> bool,
) -> Result<IdSet> {
    let mut reached = IdSet::default();
    let mut pending = Vec::new();
    let mut follow = |row: Row<'_>, pending: &mut Vec<Id>| {
        row.for_each_link(|link| {
            if link.is_holding() && reached.insert(link.id) {
                pending.push(link.id);
            }
        })
    };
    for soup in objects.holding_soups().filter(|&soup| is_chosen(soup)) {
        let holders = RowRange { only_holding: true, ..RowRange::all(soup) };
        objects.any_row(holders, |_, row| follow(row, &mut pending).map(|()| false))?;
    }
    objects.repeat_until(|objects| {
        let Some(id) = pending.pop() else { return Ok(true) };
        if let Some(row) = objects.row((SoupNumber::LOOSE, id))? {
            follow(row, &mut pending)?;
        }
        Ok(false)
    })?;
    Ok(reached)
}

/// The foreign keys that can make a soup a tree: each names one entry, which its holder cannot be without.
pub(crate) fn tree_rules(objects: &Objects, soup: SoupNumber) -> impl Iterator<Item = &Rule> {
    let rules = objects.catalog().rules_of(soup).iter();
    rules.filter(|rule| rule.action != OnRemove::Clear && !rule.path.has_each())
}

/// The cycles that the links of one rule lead into from some entries. Each entry is read once.
pub(crate) fn cycles(
    objects: &Objects,
    (soup, rule): (SoupNumber, &Rule),
    starts: impl IntoIterator<Item = Id>,
) -> Result<Vec<Vec<Id>>> {
    let mut found = Vec::new();
    let mut seen = IdSet::default();
    objects.for_each(starts, |objects, start| {
        let mut way = Vec::new();
        let mut places = HashMap::default();
        let mut next = Some(start);
        while let Some(id) = next.filter(|&id| seen.insert(id)) {
            places.insert(id, way.len());
            way.push(id);
            let parent = objects.value((soup, id))?.get(&rule.path).link();
            next = parent.filter(|link| link.soup == soup).map(|link| link.id);
        }
        found.extend(next.and_then(|id| places.get(&id)).map(|&place| way[place..].to_vec()));
        Ok(())
    })?;
    Ok(found)
}
