//! Finding the ids of the entries that may pass some tests, without reading the soup.
//!
//! Each test offers its ways: an index, a list, a union of the ways of its branches, or a join, which starts
//! at the far end of a reference. The cheapest is taken, and narrowed by those that cost little more.

use std::fmt;
use std::sync::Arc;

use super::fit::Fit;
use super::span::Span;
use super::state::State;
use super::test::{Evaluator, Predicate, ValuePredicate};
use crate::engine::{Objects, RowRange};
use crate::error::Result;
use crate::heap::{Fault, Field, Path};
use crate::index::KeyRange;
use crate::index::key::{self, ARRAY, REFERENCE, STRING, TIME};
use crate::model::{Id, SoupNumber, sort_ids};
use crate::pages::{Direction, Row};
use crate::schema::kind::Kind;
use crate::schema::{Collation, StoredIndex};

/// Reading and testing an entry takes about as long as reading this many keys.
const KEYS_PER_ENTRY: u64 = 6;
/// Fewer candidates than this are just read.
const FEW_CANDIDATES: u64 = 32;
/// A path through more references than this is followed from its near end.
const MAX_JOINS: usize = 4;

pub(super) struct Candidates {
    source: CandidateSource,
    /// The tests that each of them passes.
    pub(super) decided: Vec<usize>,
    /// About how many there are.
    pub(super) len: u64,
    /// The work of finding them, in keys.
    cost: u64,
}

enum CandidateSource {
    Index(Box<Fit>),
    Listed(Arc<[Id]>, String),
    Union(Vec<Candidates>),
    Intersection(Vec<Candidates>),
    Join(Box<Join>),
}

/// The entries whose references in one index lead to an object that passes a test.
struct Join {
    index: StoredIndex,
    /// The rest of the path, and what is asked of it.
    test: Predicate<'static>,
    collation: Collation,
    /// Each soup that the references lead into, with its name and its own candidates if there is a way to them.
    targets: Vec<(SoupNumber, &'static str, Option<Candidates>)>,
    /// The keys of the entries that have a dict or an array there, in place of a reference.
    inline: Vec<KeyRange>,
}

/// Weighs the ways to the entries of one soup.
#[derive(Clone, Copy)]
pub(super) struct Finder<'v> {
    state: &'v State,
    soup: SoupNumber,
    collation: Collation,
    joins: usize,
}

impl<'v> Finder<'v> {
    pub(super) fn new(state: &'v State, soup: SoupNumber, collation: Collation) -> Self {
        Self { state, soup, collation, joins: 0 }
    }

    /// The best way, of those that `fits` and the tests themselves give. `None` if it is to read the soup.
    pub(super) fn choose(
        self,
        tests: &[Predicate<'_>],
        fits: Vec<Fit>,
    ) -> Result<Option<Candidates>> {
        let mut ways: Vec<_> =
            fits.into_iter().filter(|fit| !fit.used.is_empty()).map(Candidates::of_fit).collect();
        let whole_soup = self.state.entry_count(self.soup).max(FEW_CANDIDATES) * KEYS_PER_ENTRY;
        for (position, test) in tests.iter().enumerate() {
            let way = match test {
                Predicate::Among(ids, origin) => Some(Candidates {
                    source: CandidateSource::Listed(ids.clone(), origin.clone()),
                    decided: vec![0],
                    len: ids.len() as u64,
                    cost: 0,
                }),
                Predicate::Any(branches) => {
                    self.union(branches)?.filter(|union| union.cost <= whole_soup)
                }
                Predicate::At(Field::Path(path), ValuePredicate::Within(spans))
                    if self.joins < MAX_JOINS =>
                {
                    self.join(path, spans)?
                }
                _ => None,
            };
            ways.extend(way.map(|way| Candidates {
                decided: way.decided.iter().map(|_| position).collect(),
                ..way
            }));
        }
        ways.sort_by_key(|way| (way.total_cost(), std::cmp::Reverse(way.decided.len())));
        let mut ways = ways.into_iter();
        let Some(best) = ways.next() else { return Ok(None) };
        let mut decided = best.decided.clone();
        let mut len = best.len;
        let mut chosen = vec![best];
        for way in ways {
            let adds_a_test = way.decided.iter().any(|test| !decided.contains(test));
            if adds_a_test && len > FEW_CANDIDATES && way.cost < len * KEYS_PER_ENTRY {
                decided.extend(&way.decided);
                len = len.min(
                    (len as f64 * way.len as f64 / (whole_soup / KEYS_PER_ENTRY) as f64) as u64,
                );
                chosen.push(way);
            }
        }
        Ok(Some(match <[_; 1]>::try_from(chosen) {
            Ok([only]) => only,
            Err(all) => Candidates {
                decided,
                len,
                cost: all.iter().map(|way| way.cost).sum(),
                source: CandidateSource::Intersection(all),
            },
        }))
    }

    pub(super) fn find(self, tests: &[Predicate<'_>]) -> Result<Option<Candidates>> {
        let indexes =
            self.state.usable_indexes(self.soup).filter(|index| Fit::may_help(index, tests, None));
        let fits = indexes
            .filter_map(|index| Fit::new(self.state, index, tests, self.collation).transpose());
        self.choose(tests, fits.collect::<Result<_>>()?)
    }

    /// Like a join, it has one decided test if it is exact, and otherwise none.
    fn union(self, branches: &[Predicate<'_>]) -> Result<Option<Candidates>> {
        let mut ways = Vec::new();
        let mut is_exact = true;
        for branch in branches {
            let tests = if let Predicate::All(tests) = branch {
                tests
            } else {
                std::slice::from_ref(branch)
            };
            let Some(way) = self.find(tests)? else { return Ok(None) };
            is_exact &= (0..tests.len()).all(|test| way.decided.contains(&test));
            ways.push(way);
        }
        let len = ways.iter().map(|way| way.len).sum();
        let cost = ways.iter().map(|way| way.cost).sum();
        Ok(Some(Candidates {
            source: CandidateSource::Union(ways),
            decided: Vec::from_iter(is_exact.then_some(0)),
            len,
            cost,
        }))
    }

    fn join(self, path: &Path, spans: &[Span]) -> Result<Option<Candidates>> {
        let mut ways = Vec::new();
        for index in self.state.usable_indexes(self.soup) {
            let Some(steps) = links_path(index).map(Path::steps) else { continue };
            if (1..path.steps().len()).contains(&steps.len())
                && steps.clone().eq(path.steps().take(steps.len()))
                && !self.state.meets_references(index)?
            {
                let rest = path
                    .steps()
                    .skip(steps.len())
                    .collect::<Path>()
                    .read_as(path.reading().clone());
                ways.extend(self.join_by(
                    index,
                    Predicate::At(Field::Path(rest), ValuePredicate::Within(spans.to_vec())),
                )?);
            }
        }
        Ok(ways.into_iter().min_by_key(Candidates::total_cost))
    }

    /// A path goes on through an entry that is just a reference, so no index of its soup could stand for reading it.
    fn may_have_bare_references(self) -> Result<bool> {
        let catalog = self.state.catalog();
        let is_struct = catalog
            .description(self.soup)
            .is_some_and(|own| matches!(own.root().kind, Kind::Record(_)));
        if is_struct || !catalog.settings(self.soup).has_bare_references {
            return Ok(false);
        }
        // Earlier releases kept no record of those. But an entry that has a key has a field, and so is none.
        for index in
            self.state.usable_indexes(self.soup).filter(|index| !index.definition.has_many_keys())
        {
            if links_path(index).is_some_and(|path| path.steps().len() > 0)
                && self.state.estimate(index, &KeyRange::starting_with(&[]))?
                    == self.state.entry_count(self.soup)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn join_by(self, index: &StoredIndex, test: Predicate<'static>) -> Result<Option<Candidates>> {
        let state = self.state;
        let mut inline = Vec::new();
        for [low, high] in [[TIME, STRING], [ARRAY, REFERENCE]] {
            let range = KeyRange { low: vec![low], high: Some(vec![high]) };
            if state.scan(index, range.clone(), Direction::Forward)?.next_key()?.is_some() {
                inline.push(range);
            }
        }
        let mut len =
            inline.iter().map(|range| state.estimate(index, range)).sum::<Result<u64>>()?;
        let mut targets = Vec::new();
        let mut cost = 0;
        let mut near_cost = state.entry_count(self.soup).max(FEW_CANDIDATES);
        let mut rest = KeyRange::starting_with(&[REFERENCE]);
        while let Some(posting) = state.scan(index, rest.clone(), Direction::Forward)?.next_key()? {
            let (soup, _) = key::read_link(posting.key).ok_or(Fault::Malformed)?;
            let mut prefix = Vec::new();
            key::write_links_into(soup, &mut prefix);
            let links = KeyRange::starting_with(&prefix);
            let entries = state.entry_count(soup);
            let link_count = state.estimate(index, &links)?;
            let far_end = Self { soup, joins: self.joins + 1, ..self };
            let found = if far_end.may_have_bare_references()? {
                None
            } else {
                far_end.find(std::slice::from_ref(&test))?
            };
            // With no index there, nothing tells how many pass. Most conditions pass few.
            let share =
                found.as_ref().map_or(0.1, |found| found.len as f64 / entries.max(1) as f64);
            len += (link_count as f64 * share.min(1.0)).ceil() as u64;
            cost += found.as_ref().map_or(entries * KEYS_PER_ENTRY, Candidates::total_cost);
            near_cost += link_count;
            targets.push((soup, state.handle::<()>(soup).name(), found));
            rest.low = links.high.ok_or(Fault::Malformed)?;
        }
        let decided = Vec::from_iter(inline.is_empty().then_some(0));
        let join = Join { index: index.clone(), test, collation: self.collation, targets, inline };
        let way = Candidates {
            source: CandidateSource::Join(Box::new(join)),
            decided,
            len,
            cost: cost + len,
        };
        Ok((way.cost <= near_cost * KEYS_PER_ENTRY).then_some(way))
    }
}

/// The path of an index that has a key for every reference there, first and ascending.
pub(super) fn links_path(index: &StoredIndex) -> Option<&Path> {
    index.definition.plain_first_part()?.keyed.as_path()
}

impl Candidates {
    pub(super) fn of_fit(fit: Fit) -> Self {
        Self {
            decided: fit.decided().to_vec(),
            len: fit.keys,
            cost: fit.keys,
            source: CandidateSource::Index(Box::new(fit)),
        }
    }

    /// The work of finding them and reading them.
    pub(super) fn total_cost(&self) -> u64 {
        self.cost + self.len * KEYS_PER_ENTRY
    }

    /// The work of walking an index and reading its entries.
    pub(super) fn cost_of_walk(fit: &Fit) -> u64 {
        fit.keys * (1 + KEYS_PER_ENTRY)
    }

    /// Their index, if they are all from one.
    pub(super) fn fit(&self) -> Option<&Fit> {
        if let CandidateSource::Index(fit) = &self.source { Some(fit) } else { None }
    }

    /// The first index that is used.
    pub(super) fn index_name(&self) -> Option<&str> {
        match &self.source {
            CandidateSource::Index(fit) => Some(&fit.index.name),
            CandidateSource::Join(join) => Some(&join.index.name),
            CandidateSource::Union(ways) | CandidateSource::Intersection(ways) => {
                ways.iter().find_map(Self::index_name)
            }
            CandidateSource::Listed(..) => None,
        }
    }

    /// In order, and once each.
    pub(super) fn ids(&self, state: &State) -> Result<Vec<Id>> {
        let mut ids = Vec::new();
        match &self.source {
            CandidateSource::Index(fit) => return fit.ids(state),
            CandidateSource::Listed(ids, _) => return Ok(ids.to_vec()),
            CandidateSource::Intersection(ways) => {
                ids = ways[0].ids(state)?;
                for way in &ways[1..] {
                    let mut others = way.ids(state)?.into_iter().peekable();
                    ids.retain(|id| {
                        while others.next_if(|other| other < id).is_some() {}
                        others.peek() == Some(id)
                    });
                }
            }
            CandidateSource::Union(ways) => {
                ways.iter().try_for_each(|way| way.ids(state).map(|own| ids.extend(own)))?
            }
            CandidateSource::Join(join) => join.add_ids(state, &mut ids)?,
        }
        sort_ids(&mut ids);
        Ok(ids)
    }
}

impl Join {
    fn add_ids(&self, state: &State, ids: &mut Vec<Id>) -> Result<()> {
        for (soup, _, found) in &self.targets {
            let write_link = |id, prefix: &mut _| key::write_link((*soup, id), prefix);
            let passing = self.passing(state, *soup, found.as_ref())?.into_iter();
            state.indexes().for_each_under(
                (state, &self.index),
                passing,
                write_link,
                |_, posting| ids.push(posting.id),
            )?;
        }
        self.inline.iter().try_for_each(|range| state.add_ids(&self.index, range.clone(), ids))
    }

    /// The objects of a soup at the far end that pass the test.
    fn passing(
        &self,
        state: &State,
        soup: SoupNumber,
        found: Option<&Candidates>,
    ) -> Result<Vec<Id>> {
        let mut passing = Vec::new();
        let mut tester = Evaluator::new(self.collation);
        let handle = state.handle(soup);
        let mut test = |objects: &Objects, row: Row<'_>| {
            let target = objects.entry_of(handle, row).beyond_references()?;
            if tester.passes_all(std::slice::from_ref(&self.test), target)? {
                passing.push(row.id);
            }
            Ok(false)
        };
        match found {
            Some(found) if !found.decided.is_empty() => return found.ids(state),
            Some(found) => {
                let mut objects = found.ids(state)?.into_iter().map(|id| ((soup, id), ()));
                state.any_found(
                    || Ok(objects.next()),
                    |objects, row, ()| test(objects, row.ok_or(Fault::Malformed)?),
                )?
            }
            None => state.any_row(RowRange::all(soup), test)?,
        };
        Ok(passing)
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "index {:?} ({} keys)", self.index.name, self.keys)
    }
}

impl fmt::Display for Candidates {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed =
            |ways: &[Self]| ways.iter().map(Self::to_string).collect::<Vec<_>>().join(", ");
        match &self.source {
            CandidateSource::Index(fit) => fit.fmt(f),
            CandidateSource::Listed(ids, origin) => write!(f, "{origin} ({} entries)", ids.len()),
            CandidateSource::Union(ways) => write!(f, "union of [{}]", listed(ways)),
            CandidateSource::Intersection(ways) => write!(f, "intersection of [{}]", listed(ways)),
            CandidateSource::Join(join) => {
                let targets = join.targets.iter().map(|(_, name, found)| {
                    let name =
                        if name.is_empty() { "loose objects".into() } else { format!("{name:?}") };
                    format!("{name}: {}", found.as_ref().map_or("scan".into(), Self::to_string))
                });
                write!(
                    f,
                    "join by index {:?} from [{}]",
                    join.index.name,
                    targets.collect::<Vec<_>>().join(", ")
                )
            }
        }
    }
}
