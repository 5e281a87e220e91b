//! Removing entries, by the rules of the fields that refer to them.
//!
//! Holders that go with their target go first, however long the chain. Only those that are left can refuse.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::writing::Writing;
use crate::engine::{AtPath, ClearLink, Remove, Soup};
use crate::error::{Error, Result};
use crate::heap::{Fault, Path, PathEdit, Serialized, Step, Value};
use crate::index::{KeyRange, key};
use crate::model::{Id, ObjectId, SoupNumber, sort_ids};
use crate::pages::Direction;
use crate::schema::Rule;
use crate::schema::kind::OnRemove;

/// One entry, or with no id all of a soup's.
type Gone = (SoupNumber, Option<Id>);

/// Says how many entries have gone, holders included.
#[inline]
pub(crate) fn remove(writing: &mut Writing<'_>, entries: &[ObjectId]) -> Result<u64> {
    match entries {
        &[only] if referring_soups(writing, only.0)?.is_empty() => {
            writing.write(only, Remove).map(u64::from)
        }
        _ => writing.atomically(|writing| {
            obey_rules(writing, entries.iter().rev().map(|&(soup, id)| (soup, Some(id))).collect())
        }),
    }
}

pub(crate) fn clear_soup(writing: &mut Writing<'_>, soup: SoupNumber) -> Result<()> {
    writing.atomically(|writing| {
        writing.clear(soup)?;
        obey_rules(writing, vec![(soup, None)]).map(drop)
    })
}

pub(crate) fn drop_soup(writing: &mut Writing<'_>, soup: Soup) -> Result<()> {
    writing.atomically(|writing| {
        // While it has its name, a refusal can say which entry it is about.
        clear_soup(writing, soup.number())?;
        writing.drop_soup(soup)
    })
}

/// For what has gone by a move or an undo. No rule is meant for that, so any holder with one refuses it.
pub(super) fn refuse_if_held(writing: &mut Writing<'_>, gone: Gone) -> Result<()> {
    for holders in referring_soups(writing, gone.0)? {
        for rule in writing.catalog().rules_of(holders) {
            refuse(writing, (holders, rule), gone)?;
        }
    }
    Ok(())
}

/// The soups that may have a link with a rule that leads into `target`.
#[inline]
fn referring_soups(writing: &mut Writing<'_>, target: SoupNumber) -> Result<Vec<SoupNumber>> {
    let (cache, objects) = writing.rule_cache();
    if let Some(soups) = cache.referring_soups(objects, target) {
        return Ok(soups);
    }
    let mut soups = Vec::new();
    for (holders, rule) in writing.catalog().rules() {
        if soups.last() != Some(&holders)
            && !links(writing, (holders, rule), (target, None), 1)?.is_empty()
        {
            soups.push(holders);
        }
    }
    let (cache, objects) = writing.rule_cache();
    cache.remember(objects, target, soups.clone());
    Ok(soups)
}

fn obey_rules(writing: &mut Writing<'_>, mut going: Vec<Gone>) -> Result<u64> {
    let catalog = writing.shared_catalog().clone();
    let with = |holders, action| {
        let rules = catalog.rules_of(holders).iter().filter(move |rule| rule.action == action);
        rules.map(move |rule| (holders, rule))
    };
    // For each soup with rules, what has gone that it may refer to.
    let mut gone = BTreeMap::<SoupNumber, Vec<Gone>>::new();
    let mut count = 0;
    while let Some(target @ (soup, id)) = going.pop() {
        if id.map_or(Ok(true), |id| writing.write((soup, id), Remove))? {
            count += u64::from(id.is_some());
            for holders in referring_soups(writing, soup)? {
                // A stale index would be worked out anew after each holder that goes.
                writing.upkeep().rebuild_stale(holders)?;
                gone.entry(holders).or_default().push(target);
                for rule in with(holders, OnRemove::RemoveHolder) {
                    let links = links(writing, rule, target, usize::MAX)?;
                    going.extend(links.into_iter().map(|(holder, _)| (holders, Some(holder))));
                }
            }
        }
    }
    for (&holders, gone) in &gone {
        for rule in with(holders, OnRemove::Refuse) {
            gone.iter().try_for_each(|&target| refuse(writing, rule, target))?;
        }
    }
    for (&holders, gone) in &gone {
        with(holders, OnRemove::Clear).try_for_each(|rule| clear_links(writing, rule, gone))?;
    }
    Ok(count)
}

/// Up to `most` of the links that a rule covers and that lead to `target`, each as its holder and its target.
fn links(
    writing: &Writing<'_>,
    (holders, rule): (SoupNumber, &Rule),
    target: Gone,
    most: usize,
) -> Result<Vec<(Id, ObjectId)>> {
    let (index, mut prefix, mut links) =
        (writing.stored_index(writing.handle::<()>(holders), &rule.index)?, Vec::new(), Vec::new());
    match target {
        (soup, Some(id)) => key::write_link((soup, id), &mut prefix),
        (soup, None) => key::write_links_into(soup, &mut prefix),
    }
    let mut scan = writing.indexes().scan(
        writing,
        index,
        KeyRange::starting_with(&prefix),
        Direction::Forward,
    )?;
    while links.len() < most
        && let Some(posting) = scan.next_key()?
    {
        links.push((posting.id, key::read_link(posting.key).ok_or(Fault::Malformed)?));
    }
    Ok(links)
}

fn refuse(writing: &Writing<'_>, rule: (SoupNumber, &Rule), target: Gone) -> Result<()> {
    let Some(&(holder, (soup, id))) = links(writing, rule, target, 1)?.first() else {
        return Ok(());
    };
    Err(Error::StillReferredTo {
        target: writing.reference(soup, id),
        holder: writing.reference(rule.0, holder),
        path: rule.1.path.to_string(),
    })
}

/// Each holder is read once, however many of its links go.
fn clear_links(
    writing: &mut Writing<'_>,
    (soup, rule): (SoupNumber, &Rule),
    gone: &[Gone],
) -> Result<()> {
    let (mut holders, mut targets) = (Vec::new(), HashSet::default());
    for &target in gone {
        for (holder, target) in links(writing, (soup, rule), target, usize::MAX)? {
            holders.push(holder);
            targets.insert(target);
        }
    }
    sort_ids(&mut holders);
    let steps: Vec<_> = rule.path.steps().collect();
    for holder in holders {
        let mut paths = Vec::<Path>::new();
        for_each_link(
            writing.value((soup, holder))?,
            &steps,
            &mut Vec::new(),
            &mut |way, target| {
                paths.extend(
                    targets
                        .contains(&target)
                        .then(|| way[..rule.cleared_steps].iter().copied().collect()),
                );
            },
        );
        paths.dedup();
        // From the back, so that the other elements keep their indexes.
        for path in paths.iter().rev() {
            if steps[rule.cleared_steps - 1] == Step::Each {
                writing.write((soup, holder), AtPath(path, PathEdit::<Serialized<()>>::Remove))?;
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
