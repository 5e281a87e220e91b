//! Which soups may have a link with a rule for removals that leads into another, as far as a transaction has asked.
//!
//! A field's type does not tell, since a reference can lead into any soup. So the first removal from a soup asks the
//! index of every rule, and later ones ask only those that answered. An answer may name too many soups, never too few.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::engine::{Catalog, ObjectChange, Objects};
use crate::model::SoupNumber;

#[derive(Default)]
pub(super) struct RuleCache {
    /// What the answers were found under. Another may have other rules.
    catalog: Option<Arc<Catalog>>,
    /// For each soup that was asked about, those that had such a link into it then.
    answers: BTreeMap<SoupNumber, Vec<SoupNumber>>,
    /// The soups with rules that have been written to since the first answer, and so may link to anything.
    written: BTreeSet<SoupNumber>,
}

impl RuleCache {
    #[inline]
    pub(super) fn note(&mut self, change: &ObjectChange<'_>) {
        let [_, is_there] = change.presence();
        if self.answers.is_empty() || !is_there {
            return;
        }
        let (soup, _) = change.object();
        if !change.objects().catalog().rules_of(soup).is_empty() {
            self.written.insert(soup);
        }
    }

    /// For a rollback, which can bring links back.
    pub(super) fn forget(&mut self) {
        *self = Self::default();
    }

    /// In order, or `None` if the indexes have to be asked.
    #[inline]
    pub(super) fn referring_soups(
        &self,
        objects: &Objects,
        target: SoupNumber,
    ) -> Option<Vec<SoupNumber>> {
        let mut soups = self.answers.get(&target).filter(|_| self.is_for(objects))?.clone();
        soups.extend(&self.written);
        soups.sort_unstable();
        soups.dedup();
        Some(soups)
    }

    pub(super) fn remember(
        &mut self,
        objects: &Objects,
        target: SoupNumber,
        soups: Vec<SoupNumber>,
    ) {
        if !self.is_for(objects) {
            *self = Self { catalog: Some(objects.shared_catalog().clone()), ..Self::default() };
        }
        self.answers.insert(target, soups);
    }

    #[inline]
    fn is_for(&self, objects: &Objects) -> bool {
        self.catalog.as_ref().is_some_and(|own| Arc::ptr_eq(own, objects.shared_catalog()))
    }
}
