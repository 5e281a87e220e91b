//! The descriptions that this program has declared in one open file.
//!
//! They have the checks that only its types can make. They also say which states of the store it can read: once
//! another program has migrated a soup, this one's struct would load wrong values from it.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use super::objects::Objects;
use crate::error::{Error, Result};
use crate::model::SoupNumber;
use crate::schema::{Changes, Description, compare, compare_targets};

#[derive(Default)]
pub(crate) struct Declarations {
    by_soup: Mutex<BTreeMap<SoupNumber, Vec<Declaration>>>,
    /// Counts the changes to those. It is 0 until there is one.
    generation: AtomicU64,
}

struct Declaration {
    description: Arc<Description>,
    /// The first commit that it was seen in. `None` while the transaction that declares it may yet be aborted.
    since: Option<u64>,
}

impl Declarations {
    pub(crate) fn note(&self, soup: SoupNumber, description: Arc<Description>) {
        let mut by_soup = self.by_soup.lock();
        let all = by_soup.entry(soup).or_default();
        match all.iter_mut().find(|own| own.description.has_types_of(&description)) {
            Some(same) => same.description = description,
            None => all.push(Declaration { description, since: None }),
        }
        self.generation.fetch_add(1, Release);
    }

    /// The program's own form of a stored description, if it has declared that one.
    pub(crate) fn own_form(&self, soup: SoupNumber, stored: &Arc<Description>) -> Arc<Description> {
        let by_soup = self.by_soup.lock();
        let mut all = by_soup.get(&soup).into_iter().flatten().map(|own| &own.description);
        all.find(|own| own.has_types_of(stored)).unwrap_or(stored).clone()
    }

    /// The program's structs for the soups that have taken steps since an earlier state.
    pub(crate) fn later_types(&self, earlier: &Objects) -> Vec<(SoupNumber, TypeId)> {
        let mut later = Vec::new();
        for (&soup, all) in self.by_soup.lock().iter() {
            let step = earlier.catalog().description(soup).map_or(0, |own| own.step());
            let types = |is_later: bool| {
                let all = all.iter().filter(move |own| {
                    own.since.is_some() && (own.description.step() > step) == is_later
                });
                all.filter_map(|own| own.description.entry_type())
            };
            later.extend(
                types(true)
                    .filter(|id| types(false).all(|other| other != *id))
                    .map(|id| (soup, id)),
            );
        }
        later
    }

    /// Refuses a committed state in which a soup is not as any of the program's structs for it expects.
    #[inline]
    pub(crate) fn require_fit(&self, objects: &Objects) -> Result<()> {
        let generation = self.generation.load(Acquire);
        if objects.catalog().approval().load(Acquire) != generation {
            self.check(objects)?;
            objects.catalog().approval().store(generation, Release);
        }
        Ok(())
    }

    #[cold]
    fn check(&self, objects: &Objects) -> Result<()> {
        let catalog = objects.catalog();
        let commit = objects.commit().number().0;
        let mut refusal = None;
        for (&soup, all) in self.by_soup.lock().iter_mut().filter(|(soup, _)| catalog.has(**soup)) {
            let stored = catalog.description(soup);
            let is_stored = |own: &&mut Declaration| {
                stored.is_some_and(|stored| stored.has_types_of(&own.description))
            };
            if let Some(same) = all.iter_mut().find(is_stored) {
                same.since.get_or_insert(commit);
                continue;
            }
            let in_force = all.iter().filter(|own| own.since.is_some_and(|since| since <= commit));
            let in_force = Vec::from_iter(in_force.map(|own| &*own.description));
            if let Some(latest) = in_force.last()
                && !in_force.iter().any(|own| can_read(own, stored.map(Arc::as_ref)))
            {
                let soup = objects.handle::<()>(soup).name().into();
                let is_newer = |own: &Arc<Description>| {
                    own.step() > latest.step() || own.has_succeeded(latest)
                };
                refusal = Some(if stored.is_some_and(is_newer) {
                    Error::Outdated { soup }
                } else {
                    Error::Redeclared { soup }
                });
            }
        }
        refusal.map_or(Ok(()), Err)
    }
}

/// Whether a struct loads the right values from a soup with another description.
fn can_read(own: &Description, stored: Option<&Description>) -> bool {
    let Some(stored) = stored else { return own.step() == 0 && !own.declared().has_former_names };
    let keeps_values = |changes: &Changes<'_>| changes.obstacles.is_empty() && !changes.renames;
    let changes = compare(own.root(), stored.root());
    let keeps_names =
        |(_, changes): &(_, Option<Changes<'_>>)| changes.as_ref().is_none_or(|own| !own.renames);
    own.step() == stored.step()
        && keeps_values(&changes)
        && compare_targets(&changes).iter().all(keeps_names)
}
