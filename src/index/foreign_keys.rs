//! The links that a rule for removals covers, which the rule's index has as its keys.
//!
//! A link is *dead* if it leads to an entry that is not there. A weak link to a loose object never counts, since
//! the collector may take its target at any time.

use std::collections::BTreeMap;

use super::indexes::Indexes;
use super::key::{read_link, write_link, write_links_into};
use super::scan::KeyRange;
use crate::engine::{Catalog, Objects};
use crate::error::{Error, Result};
use crate::heap::Fault;
use crate::model::{Id, IdSet, ObjectId, SoupNumber, sort_ids};
use crate::pages::Direction;
use crate::schema::{Rule, StoredIndex};

/// A rule, with the soup whose entries hold its links.
#[derive(Clone, Copy)]
pub(crate) struct ForeignKey<'c> {
    pub(crate) holders: SoupNumber,
    pub(crate) rule: &'c Rule,
}

/// One entry, or with no id all of a soup's.
pub(crate) type Targets = (SoupNumber, Option<Id>);

impl<'c> ForeignKey<'c> {
    pub(crate) fn all(catalog: &'c Catalog) -> impl Iterator<Item = Self> {
        catalog.rules().map(|(holders, rule)| Self { holders, rule })
    }

    pub(crate) fn of(catalog: &'c Catalog, holders: SoupNumber) -> impl Iterator<Item = Self> {
        catalog.rules_of(holders).iter().map(move |rule| Self { holders, rule })
    }

    fn index(self, objects: &Objects) -> Result<&StoredIndex> {
        objects.stored_index(objects.handle::<()>(self.holders), &self.rule.index)
    }

    /// Up to `most` of its links that lead to `targets`, each as its holder and its target.
    pub(crate) fn links_to(
        self,
        (objects, indexes): (&Objects, &Indexes),
        targets: Targets,
        most: usize,
    ) -> Result<Vec<(Id, ObjectId)>> {
        let mut prefix = Vec::new();
        let mut links = Vec::new();
        match targets {
            (soup, Some(id)) => write_link((soup, id), &mut prefix),
            (soup, None) => write_links_into(soup, &mut prefix),
        }
        let range = KeyRange::starting_with(&prefix);
        let mut scan = indexes.scan(objects, self.index(objects)?, &range, Direction::Forward)?;
        while links.len() < most
            && let Some(posting) = scan.next_key()?
        {
            links.push((posting.id, read_link(posting.key).ok_or(Fault::Malformed)?));
        }
        Ok(links)
    }

    /// Shows `visit` the holder and the target of each dead link, until it fails.
    pub(crate) fn for_each_dead_link(
        self,
        (objects, indexes): (&Objects, &Indexes),
        mut visit: impl FnMut(Id, ObjectId) -> Result<()>,
    ) -> Result<()> {
        // The links to one target come together.
        let mut last_found = None;
        let scan = indexes.scan(
            objects,
            self.index(objects)?,
            &KeyRange::default(),
            Direction::Forward,
        )?;
        scan.any(|objects, posting| {
            if let Some(target) = linked_entry(posting.key).filter(|&own| Some(own) != last_found) {
                match objects.row(target)? {
                    Some(_) => last_found = Some(target),
                    None => visit(posting.id, target)?,
                }
            }
            Ok(false)
        })
    }

    pub(crate) fn dead_link(self, objects: &Objects, holder: Id, (soup, id): ObjectId) -> Error {
        Error::DeadLink {
            holder: objects.reference(self.holders, holder),
            path: self.rule.path.to_string(),
            target: objects.reference(soup, id),
        }
    }
}

fn linked_entry(key: &[u8]) -> Option<ObjectId> {
    read_link(key).filter(|&(soup, _)| soup != SoupNumber::LOOSE)
}

/// The entries that a transaction has linked to under a rule. They are looked for at the commit, so that a link may
/// come before its target. A rollback leaves them, since the indexes then tell which links remain.
#[derive(Default)]
pub(crate) struct NewTargets {
    /// Those from before the last [`settle`](Self::settle).
    earlier: TargetIds,
    latest: TargetIds,
}

/// By the soup of the holders, and that of the targets.
type TargetIds = BTreeMap<[SoupNumber; 2], IdSet>;

impl NewTargets {
    /// For each key that an index of `holders` gains.
    #[inline]
    pub(super) fn note(
        &mut self,
        catalog: &Catalog,
        (holders, index): (SoupNumber, &StoredIndex),
        key: &[u8],
    ) {
        if let Some((soup, id)) = linked_entry(key)
            && catalog.rules_of(holders).iter().any(|rule| rule.index == index.name)
        {
            self.latest.entry([holders, soup]).or_default().insert(id);
        }
    }

    /// Lets the links that have been made so far stand, as those of a state that is restored whole.
    pub(crate) fn forget(&mut self) {
        *self = Self::default();
    }

    /// Starts a piece of work that is to look at its own links.
    pub(crate) fn settle(&mut self) {
        for (soups, ids) in std::mem::take(&mut self.latest) {
            let earlier = self.earlier.entry(soups).or_default();
            for id in ids.iter() {
                earlier.insert(id);
            }
        }
    }

    /// Shows `visit` each target since the last [`settle`](Self::settle) that is not there, and is still linked to.
    pub(crate) fn for_each_lately_missing(
        &self,
        now: (&Objects, &Indexes),
        mut visit: impl FnMut(ObjectId) -> Result<()>,
    ) -> Result<()> {
        for_each_missing(&self.latest, now.0, |holders, missing| {
            for key in ForeignKey::of(now.0.catalog(), holders) {
                if !key.links_to(now, (missing.0, Some(missing.1)), 1)?.is_empty() {
                    return visit(missing);
                }
            }
            Ok(())
        })
    }

    /// Refuses a dead link, unless `base` has it too. Earlier releases stored such links, and they must not keep
    /// their holders from being changed.
    pub(crate) fn require(&self, now: (&Objects, &Indexes), base: &Objects) -> Result<()> {
        let base = (base, &Indexes::default());
        for ids in [&self.earlier, &self.latest] {
            for_each_missing(ids, now.0, |holders, missing| {
                refuse_new_holders(now, base, holders, missing)
            })?;
        }
        Ok(())
    }
}

/// Shows `visit` each target that is not there, with the soup of its holders.
fn for_each_missing(
    all: &TargetIds,
    objects: &Objects,
    mut visit: impl FnMut(SoupNumber, ObjectId) -> Result<()>,
) -> Result<()> {
    for (&[holders, soup], ids) in all {
        let mut ids = Vec::from_iter(ids.iter());
        sort_ids(&mut ids);
        objects.for_each(ids, |objects, id| match objects.row((soup, id))? {
            Some(_) => Ok(()),
            None => visit(holders, (soup, id)),
        })?;
    }
    Ok(())
}

/// `missing` is not there now.
#[cold]
fn refuse_new_holders(
    now: (&Objects, &Indexes),
    base: (&Objects, &Indexes),
    holders: SoupNumber,
    missing: ObjectId,
) -> Result<()> {
    let targets = (missing.0, Some(missing.1));
    let mut old_holders = IdSet::default();
    if base.0.row(missing)?.is_none() {
        for key in ForeignKey::of(base.0.catalog(), holders) {
            for (holder, _) in key.links_to(base, targets, usize::MAX)? {
                old_holders.insert(holder);
            }
        }
    }
    for key in ForeignKey::of(now.0.catalog(), holders) {
        let links = key.links_to(now, targets, usize::MAX)?;
        if let Some(&(holder, _)) = links.iter().find(|(id, _)| !old_holders.contains(*id)) {
            return Err(key.dead_link(now.0, holder, missing));
        }
    }
    Ok(())
}
