//! Which other objects a query reads for the entries of its soup.
//!
//! At first this is known only for the results. When a value changes that the query may read in some other entry, indexes
//! lead back to the entries that read it. If there are no such indexes, the reads of the whole soup are listed, once.

use std::collections::BTreeSet;

use crate::engine::{Objects, RowRange, Soup};
use crate::error::Result;
use crate::heap::{Field, Path, Repeats, Step, Value};
use crate::history::Changes;
use crate::model::{Id, ObjectId, OwnedValue, SoupNumber};
use crate::query::logical::Logical;
use crate::query::plan::referring_candidates;
use crate::query::spec::{Clause, Comparison, Spec};
use crate::query::state::State;
use crate::schema::kind::Kind;

/// An object, and an entry whose paths lead through it.
pub(super) type Read = (ObjectId, Id);

pub(super) struct Reads {
    soup: Soup,
    /// Those that can meet a reference.
    paths: Vec<Path>,
    /// The start of each such path, up to where it can meet one, with the step that it would take in the target.
    hops: Vec<Path>,
    /// Whether the query also reads what no path tells: by a closure, a traversal or another query.
    are_unknown: bool,
    /// At least those of the results.
    links: BTreeSet<Read>,
    has_all_links: bool,
}

impl Reads {
    /// It has no links yet.
    pub(super) fn of(state: &State, spec: &Spec<'_>, logical: &Logical<'_>) -> Self {
        let mut reads = Self {
            soup: logical.soup,
            paths: Vec::new(),
            hops: Vec::new(),
            are_unknown: false,
            links: BTreeSet::new(),
            has_all_links: false,
        };
        for clause in &spec.clauses {
            reads.add_clause(state, clause);
        }
        let searched = logical.ranking.iter().flat_map(|ranking| ranking.fields());
        for field in spec.order.fields().chain(searched) {
            reads.add_field(state, field);
        }
        reads
    }

    fn add_clause(&mut self, state: &State, clause: &Clause<'_>) {
        match clause {
            Clause::At(field, comparison) => {
                self.are_unknown |= matches!(comparison, Comparison::Filter(_));
                self.add_field(state, field);
            }
            Clause::HasAll(field, _) | Clause::HasOnly(field, _) => {
                self.add_field(state, &field.each())
            }
            Clause::Words { scope, .. } => {
                for field in scope {
                    self.add_field(state, field);
                }
            }
            Clause::Entry(_) | Clause::Reached(_) | Clause::ReferredBy(..) => {
                self.are_unknown = true
            }
            Clause::Element(array, clause) => {
                self.add_field(state, &array.each());
                self.add_clause(state, clause);
            }
            Clause::Not(clause) => self.add_clause(state, clause),
            Clause::All(clauses) | Clause::Any(clauses) => {
                for clause in clauses {
                    self.add_clause(state, clause);
                }
            }
        }
    }

    fn add_field(&mut self, state: &State, field: &Field) {
        let Some(path) = field.as_path().filter(|path| !self.paths.contains(path)) else { return };
        let description = state.catalog().description(self.soup.number());
        let is_inline = |len: usize| {
            let start: Path = path.steps().take(len).collect();
            let described = description
                .filter(|own| !own.is_relaxed())
                .and_then(|own| own.root().follow_locally(&start));
            described.is_some_and(|own| {
                matches!(
                    own.kind,
                    Kind::Record(_) | Kind::Array { .. } | Kind::Tuple(_) | Kind::Map { .. }
                )
            })
        };
        let Some(first) = (1..path.steps().len()).find(|&len| !is_inline(len)) else { return };
        self.paths.push(path.clone());
        for len in first..path.steps().len() {
            let hop = path.steps().take(len + 1).collect();
            if !self.hops.contains(&hop) {
                self.hops.push(hop);
            }
        }
    }

    pub(super) fn are_unknown(&self) -> bool {
        self.are_unknown
    }

    /// Whether an object of `soup` may be read.
    pub(super) fn may_be_of(&self, soup: SoupNumber) -> bool {
        let first_link = self.links.range(((soup, 0), 0)..).next();
        self.are_unknown
            || !self.has_all_links && !self.paths.is_empty()
            || first_link.is_some_and(|((own, _), _)| *own == soup)
    }

    /// The entries that are known to read an object.
    pub(super) fn readers_of(&self, object: ObjectId) -> impl Iterator<Item = Id> {
        self.links.range((object, 0)..=(object, Id::MAX)).map(|(_, id)| *id)
    }

    /// Some entries, among which are all that read a value of another object which has changed.
    pub(super) fn affected(
        &mut self,
        [old, new]: [&State; 2],
        changes: &Changes,
    ) -> Result<Vec<Id>> {
        let mut affected = Vec::new();
        for hop in self.hops.clone() {
            if !self.has_all_links && index_rules_out_references(old, self.soup.number(), &hop)? {
                continue;
            }
            let mut steps = hop.steps();
            let last_step = steps.next_back().expect("a hop has two steps or more");
            let targets = self.changed_at(last_step, [old, new], changes)?;
            if targets.is_empty() {
                continue;
            } else if !self.has_all_links {
                if let Some(ids) = referring_candidates(old, self.soup, steps.collect(), &targets)?
                {
                    affected.extend(ids);
                    continue;
                }
                self.list_all_links(old)?;
            }
            affected.extend(targets.into_iter().flat_map(|object| self.readers_of(object)));
        }
        Ok(affected)
    }

    /// The objects in which a step no longer leads to the same, in order.
    fn changed_at(
        &self,
        step: Step<'_>,
        [old, new]: [&Objects; 2],
        changes: &Changes,
    ) -> Result<Vec<ObjectId>> {
        let path = Path::new().then(step);
        let read = |value: Value<'_>| -> Result<Option<OwnedValue>> {
            let part = match step {
                _ if value.link().is_some() => Some(value),
                Step::Each => has_elements(value).then_some(value),
                _ => Some(value.get(&path)).filter(|part| !part.is_missing()),
            };
            part.map(|part| part.decode()).transpose()
        };
        let all =
            changes.of_objects().flat_map(|(soup, ids)| ids.iter().map(move |&(id, _)| (soup, id)));
        let maybe_read =
            all.filter(|&own| !self.has_all_links || self.readers_of(own).next().is_some());
        let mut changed = Vec::new();
        Objects::for_each_in([old, new], maybe_read, |[old, new], object| {
            let [old, new] = [old.value(object)?, new.value(object)?];
            if old.link().is_some() != new.link().is_some() || read(old)? != read(new)? {
                changed.push(object);
            }
            Ok(())
        })?;
        Ok(changed)
    }

    fn list_all_links(&mut self, state: &State) -> Result<()> {
        let mut links = Vec::new();
        state.any_row(RowRange::all(self.soup.number()), |objects, row| {
            self.find(objects, row.id, objects.value_of(row), &mut links).map(|()| false)
        })?;
        self.links = links.into_iter().collect();
        self.has_all_links = true;
        Ok(())
    }

    fn find<'v>(
        &self,
        objects: &'v Objects,
        id: Id,
        value: Value<'v>,
        links: &mut Vec<Read>,
    ) -> Result<()> {
        for path in &self.paths {
            let target = &mut |value: Value<'v>, _: Step<'_>| {
                let object = value.link().map(|link| (link.soup, link.id));
                links.extend(object.map(|object| (object, id)));
                object.map(|object| objects.value(object)).transpose()
            };
            path.walk(value, Repeats::Dropped, target, &mut |_| Ok(false))?;
        }
        Ok(())
    }

    /// What some entries read.
    pub(super) fn links_of(
        &self,
        state: &State,
        ids: impl IntoIterator<Item = Id>,
    ) -> Result<Vec<Read>> {
        let mut links = Vec::new();
        if !self.paths.is_empty() {
            state.for_each(ids, |objects, id| {
                self.find(objects, id, objects.value((self.soup.number(), id))?, &mut links)
            })?;
        }
        Ok(links)
    }

    pub(super) fn replace_links(&mut self, old: &[Read], new: Vec<Read>) {
        for read in old {
            self.links.remove(read);
        }
        self.links.extend(new);
    }
}

/// The elements of a short blob are its bytes.
fn has_elements(value: Value<'_>) -> bool {
    value.as_array().is_some() || value.as_bytes().is_some()
}

/// An index knows whether its path meets a reference in any entry.
fn index_rules_out_references(state: &State, soup: SoupNumber, start: &Path) -> Result<bool> {
    let mut indexes = state
        .usable_indexes(soup)
        .filter(|index| index.definition.only().is_empty() && !index.definition.is_words());
    let is_on_path = |field: &Field| field.as_path().is_some_and(|own| own.starts_with(start));
    let index = indexes.find(|index| is_on_path(&index.definition.parts()[0].keyed));
    index.map_or(Ok(false), |index| Ok(!state.meets_references(index)?))
}
