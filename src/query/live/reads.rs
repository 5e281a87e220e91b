//! Which other objects a query reads for each entry of its soup.

use std::collections::BTreeSet;

use crate::engine::{Objects, RowRange};
use crate::error::Result;
use crate::heap::{Field, Path, Repeats, Step, Value};
use crate::model::{Id, ObjectId, SoupNumber};
use crate::query::spec::{Clause, Comparison, Order, Spec};
use crate::query::state::State;

/// An object, and an entry whose paths lead through it.
type Read = (ObjectId, Id);

#[derive(Default)]
pub(super) struct Reads {
    /// Those that can meet a reference.
    paths: Vec<Path>,
    /// Whether the query also reads what no path tells: by a closure, a search, a traversal or another query.
    are_unknown: bool,
    links: BTreeSet<Read>,
}

impl Reads {
    pub(super) fn of(state: &State, spec: &Spec<'_>) -> Result<Self> {
        let mut reads = Self { are_unknown: spec.search.is_some(), ..Self::default() };
        for clause in spec.clauses.iter() {
            reads.add_clause(clause);
        }
        if let Order::Fields(fields) = &spec.order {
            for sort in fields.iter() {
                reads.add_field(&sort.field);
            }
        }
        let soup = state.current(spec.soup)?.number();
        let mut must_look = false;
        for path in &reads.paths {
            must_look |= !index_rules_out_references(state, soup, path)?;
        }
        let mut links = Vec::new();
        if must_look {
            state.any_row(RowRange::all(soup), |state, row| {
                reads.find(state, row.id, state.value_of(row), &mut links).map(|()| false)
            })?;
        }
        Ok(Self { links: links.into_iter().collect(), ..reads })
    }

    fn add_clause(&mut self, clause: &Clause<'_>) {
        match clause {
            Clause::At(field, comparison) => {
                self.are_unknown |= matches!(comparison, Comparison::Filter(_));
                self.add_field(field);
            }
            Clause::HasAll(field, _) | Clause::HasOnly(field, _) => self.add_field(&field.each()),
            Clause::Words { scope, .. } => scope.iter().for_each(|field| self.add_field(field)),
            Clause::Entry(_) | Clause::Reached(_) | Clause::ReferredBy(..) => {
                self.are_unknown = true
            }
            Clause::Not(clause) => self.add_clause(clause),
            Clause::All(clauses) | Clause::Any(clauses) => {
                for clause in clauses.iter() {
                    self.add_clause(clause);
                }
            }
        }
    }

    fn add_field(&mut self, field: &Field) {
        let path =
            field.as_path().filter(|path| path.steps().len() > 1 && !self.paths.contains(path));
        self.paths.extend(path.cloned());
    }

    fn find<'v>(
        &self,
        state: &'v Objects,
        id: Id,
        value: Value<'v>,
        links: &mut Vec<Read>,
    ) -> Result<()> {
        for path in &self.paths {
            let target = &mut |value: Value<'v>, _: Step<'_>| {
                let object = value.link().map(|link| (link.soup, link.id));
                links.extend(object.map(|object| (object, id)));
                object.map(|object| state.value(object)).transpose()
            };
            path.walk(value, Repeats::Dropped, target, &mut |_| Ok(false))?;
        }
        Ok(())
    }

    pub(super) fn are_unknown(&self) -> bool {
        self.are_unknown
    }

    /// Whether an object of `soup` may be read.
    pub(super) fn may_be_of(&self, soup: SoupNumber) -> bool {
        self.are_unknown
            || self.links.range(((soup, 0), 0)..).next().is_some_and(|((own, _), _)| *own == soup)
    }

    pub(super) fn readers_of(&self, object: ObjectId) -> impl Iterator<Item = Id> {
        self.links.range((object, 0)..=(object, Id::MAX)).map(|(_, id)| *id)
    }

    /// What some entries read in each of two states.
    pub(super) fn changes(
        &self,
        states: [&State; 2],
        soup: SoupNumber,
        ids: &[Id],
    ) -> Result<[Vec<Read>; 2]> {
        let mut found = [Vec::new(), Vec::new()];
        for (state, links) in states.into_iter().zip(&mut found).filter(|_| !self.paths.is_empty())
        {
            state.for_each(ids, |objects, &id| {
                self.find(objects, id, objects.value((soup, id))?, links)
            })?;
        }
        Ok(found)
    }

    pub(super) fn apply(&mut self, [old, new]: [Vec<Read>; 2]) {
        for read in old.iter() {
            self.links.remove(read);
        }
        self.links.extend(new);
    }
}

/// An index knows whether its path meets a reference in any entry, which saves reading them all.
fn index_rules_out_references(state: &State, soup: SoupNumber, path: &Path) -> Result<bool> {
    let mut indexes = state
        .usable_indexes(soup)
        .filter(|index| index.definition.only().is_empty() && !index.definition.is_words());
    let is_on_path = |field: &Field| field.as_path().is_some_and(|own| own.has_steps_of(path));
    let index = indexes.find(|index| is_on_path(&index.definition.parts()[0].keyed));
    index.map_or(Ok(false), |index| Ok(!state.meets_references(index)?))
}
