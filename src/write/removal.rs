//! Removing entries, by the rules of the fields that refer to them.
//!
//! Holders that go with their target go first, however long the chain. Only those that are left can refuse.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::writing::Writing;
use crate::engine::{AtPath, ClearLink, Remove, Soup};
use crate::error::{Error, Result};
use crate::heap::{Path, PathEdit, Rewind, Serialized, Step, Value};
use crate::index::{ForeignKey, Targets};
use crate::model::{Id, ObjectId, ObjectSet, SoupNumber, sort_ids};
use crate::schema::kind::OnRemove;

/// Says how many entries have gone, holders included.
#[inline]
pub(crate) fn remove(writing: &mut Writing<'_>, entries: &[ObjectId]) -> Result<u64> {
    match entries {
        &[only] if referring_soups(writing, only.0)?.is_empty() => {
            writing.write(only, Remove).map(u64::from)
        }
        _ => writing.atomically(|writing| {
            obey_rules(
                writing,
                entries.iter().rev().map(|&(soup, id)| (soup, Some(id))).collect(),
                &ObjectSet::default(),
            )
        }),
    }
}

pub(crate) fn clear_soup(writing: &mut Writing<'_>, soup: SoupNumber) -> Result<()> {
    writing.atomically(|writing| {
        writing.clear(soup)?;
        obey_rules(writing, vec![(soup, None)], &ObjectSet::default()).map(drop)
    })
}

pub(crate) fn drop_soup(writing: &mut Writing<'_>, soup: Soup) -> Result<()> {
    writing.atomically(|writing| {
        // While it has its name, a refusal can say which entry it is about.
        clear_soup(writing, soup.number())?;
        writing.drop_soup(soup)
    })
}

/// Sets off the rules for entries that are gone already.
pub(super) fn obey_rules_after(writing: &mut Writing<'_>, gone: &ObjectSet) -> Result<()> {
    obey_rules(writing, gone.iter().map(|(soup, id)| (soup, Some(id))).collect(), gone).map(drop)
}

/// For what has gone by a move or an undo. No rule is meant for that, so any holder with one refuses it.
pub(super) fn refuse_if_held(writing: &mut Writing<'_>, gone: Targets) -> Result<()> {
    for holders in referring_soups(writing, gone.0)? {
        for key in ForeignKey::of(writing.catalog(), holders) {
            refuse(writing, key, gone)?;
        }
    }
    Ok(())
}

/// The soups that may have a link with a rule that leads into `target`.
#[inline]
pub(super) fn referring_soups(
    writing: &mut Writing<'_>,
    target: SoupNumber,
) -> Result<Vec<SoupNumber>> {
    let (cache, objects) = writing.rule_cache();
    if let Some(soups) = cache.referring_soups(objects, target) {
        return Ok(soups);
    }
    let mut soups = Vec::new();
    for key in ForeignKey::all(writing.catalog()) {
        if soups.last() != Some(&key.holders)
            && !key.links_to(writing.with_indexes(), (target, None), 1)?.is_empty()
        {
            soups.push(key.holders);
        }
    }
    let (cache, objects) = writing.rule_cache();
    cache.remember(objects, target, soups.clone());
    Ok(soups)
}

fn obey_rules(
    writing: &mut Writing<'_>,
    mut going: Vec<Targets>,
    removed: &ObjectSet,
) -> Result<u64> {
    let catalog = writing.shared_catalog().clone();
    let with = |holders, action| {
        ForeignKey::of(&catalog, holders).filter(move |key| key.rule.action == action)
    };
    // For each soup with rules, what has gone that it may refer to.
    let mut gone = BTreeMap::<SoupNumber, Vec<Targets>>::new();
    let mut count = 0;
    while let Some(target @ (soup, id)) = going.pop() {
        let is_removed = id.is_none_or(|id| removed.contains((soup, id)));
        if is_removed || id.map_or(Ok(true), |id| writing.write((soup, id), Remove))? {
            count += u64::from(id.is_some());
            for holders in referring_soups(writing, soup)? {
                // A stale index would be worked out anew after each holder that goes.
                writing.upkeep().rebuild_stale(holders)?;
                gone.entry(holders).or_default().push(target);
                for key in with(holders, OnRemove::RemoveHolder) {
                    let links = key.links_to(writing.with_indexes(), target, usize::MAX)?;
                    going.extend(links.into_iter().map(|(holder, _)| (holders, Some(holder))));
                }
            }
        }
    }
    for (&holders, gone) in &gone {
        for key in with(holders, OnRemove::Refuse) {
            for &target in gone.iter() {
                refuse(writing, key, target)?;
            }
        }
    }
    for (&holders, gone) in &gone {
        for key in with(holders, OnRemove::Clear) {
            clear_links_to(writing, key, gone)?;
        }
    }
    Ok(count)
}

fn refuse(writing: &Writing<'_>, key: ForeignKey<'_>, gone: Targets) -> Result<()> {
    let Some(&(holder, (soup, id))) = key.links_to(writing.with_indexes(), gone, 1)?.first() else {
        return Ok(());
    };
    Err(Error::StillReferredTo {
        target: writing.reference(soup, id),
        holder: writing.reference(key.holders, holder),
        path: key.rule.path.to_string(),
    })
}

/// Each holder is read once, however many of its links go.
fn clear_links_to(writing: &mut Writing<'_>, key: ForeignKey<'_>, gone: &[Targets]) -> Result<()> {
    let mut holders = Vec::new();
    let mut targets = HashSet::default();
    for &target in gone {
        for (holder, target) in key.links_to(writing.with_indexes(), target, usize::MAX)? {
            holders.push(holder);
            targets.insert(target);
        }
    }
    sort_ids(&mut holders);
    clear_links(writing, key, &holders, &|target| targets.contains(&target))
}

pub(super) fn clear_links(
    writing: &mut Writing<'_>,
    ForeignKey { holders: soup, rule }: ForeignKey<'_>,
    holders: &[Id],
    is_gone: &dyn Fn(ObjectId) -> bool,
) -> Result<()> {
    let (steps, cleared): (Vec<_>, _) = (rule.path.steps().collect(), rule.cleared);
    for &holder in holders {
        let mut paths = Vec::<Path>::new();
        for_each_link(
            writing.value((soup, holder))?,
            &steps,
            &mut Vec::new(),
            &mut |way, target| {
                if is_gone(target) {
                    paths.push(way[..cleared.steps].iter().copied().collect());
                }
            },
        );
        paths.dedup();
        // From the back, so that the other elements keep their indexes.
        for path in paths.iter().rev() {
            if cleared.is_element {
                writing.write((soup, holder), AtPath(path, PathEdit::<Serialized<'_>>::Remove))?;
            } else {
                writing.write((soup, holder), ClearLink(path))?;
            }
        }
    }
    Ok(())
}

/// Shows `visit` the target of each link that `steps` lead to, with the way to it, in which each `[*]` is an index.
fn for_each_link<'p>(
    value: Value<'_>,
    steps: &[Step<'p>],
    way: &mut Vec<Step<'p>>,
    visit: &mut impl FnMut(&[Step<'p>], ObjectId),
) {
    let Some((&step, rest)) = steps.split_first() else {
        return value.link().into_iter().for_each(|link| visit(way, (link.soup, link.id)));
    };
    let mut go = |step, inside| {
        way.push(step);
        for_each_link(inside, rest, way, visit);
        way.pop();
    };
    match step {
        Step::Each => value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .for_each(|(index, element)| go(Step::Index(index), element)),
        _ => go(step, value.get(step)),
    }
}
