//! The entries that the results of another query refer to.
//!
//! Whether one entry is among them is quickest to ask of an index on the references. For many entries it is quicker to
//! list them all. So this asks the index until that has cost as much as the list would, and then makes the list.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::compile::bad_query;
use super::plan::{Goal, Plan, cost};
use super::spec::Spec;
use super::state::State;
use super::traverse::{check_leads_to_references, for_each_target, index_of_links};
use crate::engine::{Entry, SharedIndex};
use crate::error::Result;
use crate::heap::{Fault, Field, Path};
use crate::index::{KeyRange, key};
use crate::model::{Id, SoupNumber, sort_ids};
use crate::pages::Direction;
use crate::schema::StoredIndex;

pub(super) struct Referrers<'f> {
    /// Gives the referring entries.
    pub(super) plan: Plan<'f>,
    pub(super) path: Path,
    target: SoupNumber,
    /// An index of the references, if passing its predicates is all that makes an entry a referring one.
    index: Option<SharedIndex>,
    /// What asking the index has cost so far.
    spent: AtomicU64,
    targets: OnceLock<Vec<Id>>,
    present: OnceLock<Arc<[Id]>>,
}

impl<'f> Referrers<'f> {
    pub(super) fn new(
        state: &State,
        spec: &Spec<'f>,
        field: &Field,
        target: SoupNumber,
    ) -> Result<Self> {
        let path = field.as_path().ok_or_else(|| bad_query("an entry's time is no reference"))?;
        let plan = Plan::new(state, spec, Goal::Read)?;
        let soup = plan.logical.soup.number();
        check_leads_to_references(state, soup, path)?;
        let index =
            if spec.order_decides_results() { None } else { index_of_links(state, soup, path)? };
        Ok(Self {
            plan,
            path: path.clone(),
            target,
            index: index.map(|own| state.catalog().shared_index(soup, own)),
            spent: AtomicU64::new(0),
            targets: OnceLock::new(),
            present: OnceLock::new(),
        })
    }

    /// The index, if its keys alone tell the targets.
    fn covering_index(&self) -> Option<&StoredIndex> {
        self.index.as_deref().filter(|_| self.plan.logical.predicates.is_empty())
    }

    pub(super) fn cost_of_list(&self) -> f64 {
        let root = &self.plan.root;
        match self.covering_index() {
            Some(_) => cost::SEEK + root.rows * cost::KEY,
            None => root.cost + root.rows * (cost::READ_BY_ID + cost::PREDICATE),
        }
    }

    pub(super) fn listed_targets(&self) -> Option<&[Id]> {
        self.targets.get().map(|ids| &ids[..])
    }

    /// The ids that are referred to, in order. Some may be of entries that are gone.
    pub(super) fn targets(&self, state: &State) -> Result<&[Id]> {
        if let Some(targets) = self.targets.get() {
            return Ok(targets);
        }
        let mut ids = Vec::new();
        let mut add = |(soup, id)| {
            // Neighbours often refer to the same entry.
            if soup == self.target && ids.last() != Some(&id) {
                ids.push(id);
            }
        };
        if let Some(index) = self.covering_index() {
            let mut prefix = Vec::new();
            key::write_links_into(self.target, &mut prefix);
            let links = state.scan(index, &KeyRange::starting_with(&prefix), Direction::Forward)?;
            links.for_each(|posting| key::read_link(posting.key).into_iter().for_each(&mut add))?;
        } else {
            self.plan.for_each_entry(state, |entry| {
                for_each_target(entry.objects(), entry.value(), &self.path, &mut add)
            })?;
            sort_ids(&mut ids);
        }
        Ok(self.targets.get_or_init(|| ids))
    }

    /// Those of entries that are there.
    pub(super) fn present_targets(&self, state: &State) -> Result<Arc<[Id]>> {
        if let Some(present) = self.present.get() {
            return Ok(present.clone());
        }
        let mut present = Vec::new();
        state.for_each(self.targets(state)?, |objects, &id| {
            present.extend(objects.row((self.target, id))?.map(|_| id));
            Ok(())
        })?;
        Ok(self.present.get_or_init(|| present.into()).clone())
    }

    pub(super) fn refer_to(&self, state: &State, entry: Entry<'_>) -> Result<bool> {
        if let (Some(index), None) = (&self.index, self.targets.get())
            && let Some(answer) = self.ask_index(state, index, entry.id())?
        {
            return Ok(answer);
        }
        Ok(self.targets(state)?.binary_search(&entry.id()).is_ok())
    }

    /// `None` once the list would have been cheaper.
    fn ask_index(&self, state: &State, index: &StoredIndex, id: Id) -> Result<Option<bool>> {
        let can_afford =
            |cost: f64| (self.spent.fetch_add(cost as u64, Relaxed) as f64) <= self.cost_of_list();
        if !can_afford(2.0 * cost::SEEK) {
            return Ok(None);
        }
        let logical = &self.plan.logical;
        let mut link = Vec::new();
        key::write_link((self.target, id), &mut link);
        let mut answer = Some(false);
        let referring = state.scan(index, &KeyRange::starting_with(&link), Direction::Forward)?;
        referring.any(|objects, posting| {
            if logical.predicates.is_empty() {
                answer = Some(true);
            } else if can_afford(cost::READ_BY_KEY + cost::PREDICATE) {
                let row = objects.row((logical.soup.number(), posting.id))?;
                let entry = objects.entry_of(logical.soup, row.ok_or(Fault::Malformed)?);
                answer = Some(logical.passes(state, entry)?);
            } else {
                answer = None;
            }
            Ok(answer != Some(false))
        })?;
        Ok(answer)
    }
}
