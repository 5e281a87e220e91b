//! Pushing filters down through references.
//!
//! With an index on `invoice`, the predicates on `invoice.date` can be put to the invoices, by their own indexes. The
//! index then leads from each invoice that passes back to the entries that refer to it.

use std::sync::Arc;

use super::access::{Access, After, Planner, Way};
use super::fit::Fit;
use super::node::{KeyOrder, Node, Yields};
use crate::engine::{SharedIndex, Soup};
use crate::error::Result;
use crate::heap::{Fault, Field, Path};
use crate::index::KeyRange;
use crate::index::key::{self, ARRAY, REFERENCE, STRING, TIME};
use crate::model::SoupNumber;
use crate::pages::Direction;
use crate::query::predicate::{Predicate, ValuePredicate};
use crate::query::spec::SortField;
use crate::query::traverse::links_path;
use crate::schema::StoredIndex;
use crate::schema::kind::Kind;

/// A path through more references than this is followed from its near end.
const MAX_JOINS: usize = 4;

/// What an index of references holds.
pub(in crate::query) struct Links {
    index: SharedIndex,
    /// Each soup that they lead into, with how many do.
    targets: Vec<(Soup, f64)>,
    /// The keys of the entries that have a dict or an array there, in place of a reference.
    inline: Vec<KeyRange>,
}

impl<'p, 'f> Planner<'p, 'f> {
    /// The indexes that a join could go by, each with its path.
    fn link_indexes(self) -> impl Iterator<Item = (&'p StoredIndex, &'p Path)> {
        let indexes = self.state.usable_indexes(self.soup.number());
        let with_paths = indexes.filter_map(|index| Some((index, links_path(index)?)));
        with_paths.filter(move |(_, path)| self.joins < MAX_JOINS && path.steps().len() > 0)
    }

    /// Each predicate that looks only beyond `link`, with its position, as it applies to the target.
    fn pushed_through(self, link: &Path) -> (Vec<usize>, Vec<Predicate<'f>>) {
        let all = self.predicates.iter().enumerate();
        all.filter_map(|(position, predicate)| Some((position, predicate.beyond(link)?))).unzip()
    }

    pub(super) fn add_joins(self, ways: &mut Vec<Way<'f>>) -> Result<()> {
        for (index, link) in self.link_indexes() {
            let (positions, pushed) = self.pushed_through(link);
            if pushed.is_empty() {
                continue;
            }
            let Some(links) = self.links(index)? else { continue };
            // Different references of one entry may pass different predicates.
            let at_once = if link.has_each() { 1 } else { pushed.len() };
            for (positions, pushed) in positions.chunks(at_once).zip(pushed.chunks(at_once)) {
                let decided = if links.inline.is_empty() { positions.to_vec() } else { Vec::new() };
                ways.push(Way { node: self.join(&links, pushed)?, decided });
            }
        }
        Ok(())
    }

    fn join(self, links: &Links, pushed: &[Predicate<'f>]) -> Result<Node<'f>> {
        let mut inputs = Vec::new();
        for &(soup, link_count) in &links.targets {
            let far_end = Planner { soup, predicates: pushed, joins: self.joins + 1, ..self };
            let access = if far_end.may_have_bare_references()? {
                Access { way: None, rows: far_end.entries() / 10.0 }
            } else {
                far_end.access(&far_end.fits(None)?)?
            };
            let targets = far_end.cheapest(&access, After::OrderById);
            let rows = link_count * (targets.rows / far_end.entries().max(1.0)).min(1.0);
            inputs.push(targets.followed(self.soup, links.index.clone(), rows));
        }
        if !links.inline.is_empty() {
            let fit = Fit::of_ranges(self.state, &links.index, links.inline.clone())?;
            inputs.push(Node::index_range(self.soup, Arc::new(fit), KeyOrder::OfIndex));
        }
        let has_repeats = links.index.definition.has_many_keys();
        let yields = if has_repeats { Yields::IdsWithRepeats } else { Yields::IdsByKey };
        Ok(Node::concat(self.soup, inputs, yields))
    }

    /// The entries that have a value at `sort`, in its order, if that lies beyond a reference and an index there gives
    /// the order. It leaves out some that do not pass the predicates.
    pub(super) fn in_order_of_targets(self, sort: &SortField) -> Result<Option<Node<'f>>> {
        for (index, link) in self.link_indexes() {
            let Some(field) = sort.field.beyond(link) else { continue };
            let Some(links) = self.links(index)? else { continue };
            let (&[(soup, link_count)], []) = (&links.targets[..], &links.inline[..]) else {
                continue;
            };
            let (_, mut pushed) = self.pushed_through(link);
            pushed.push(Predicate::At(field.clone(), ValuePredicate::not_null()));
            let far_end = Planner { soup, predicates: &pushed, joins: self.joins + 1, ..self };
            if index.definition.has_many_keys() || far_end.may_have_bare_references()? {
                continue;
            }
            if let Some(targets) = far_end.in_order_of(&SortField { field, ..*sort })? {
                let rows = link_count * (targets.rows / far_end.entries().max(1.0)).min(1.0);
                return Ok(Some(targets.followed(self.soup, links.index.clone(), rows)));
            }
        }
        Ok(None)
    }

    /// At a far end, just the entries that pass, in the order of one field, if that takes no sort.
    fn in_order_of(self, sort: &SortField) -> Result<Option<Node<'f>>> {
        let fits = self.fits(Some(sort))?;
        let rows = self.access(&fits)?.rows;
        for fit in &fits {
            if let Some(order) = fit.order_by_first(self.state, sort, self.collation)? {
                return Ok(Some(self.filtered(self.way_by(fit, order), rows)));
            }
        }
        let node = self.in_order_of_targets(sort)?;
        Ok(node.map(|node| self.filtered(Way { node, decided: Vec::new() }, rows)))
    }

    /// Whether indexes show that no reference at `path` leads to an object that is just a reference in turn.
    pub(super) fn leads_straight_to_targets(self, path: &Path) -> Result<bool> {
        for (index, link) in self.link_indexes().filter(|(_, link)| path.starts_with(link)) {
            let Some(links) = self.links(index)? else { continue };
            let rest: Path = path.steps().skip(link.steps().len()).collect();
            let is_at_end = rest.steps().len() == 0;
            let mut is_straight = is_at_end || links.inline.is_empty();
            for &(soup, _) in &links.targets {
                let far_end = Planner { soup, joins: self.joins + 1, ..self };
                // No record is kept of the loose objects that are just references.
                is_straight = is_straight
                    && soup.number() != SoupNumber::LOOSE
                    && !far_end.may_have_bare_references()?
                    && (is_at_end || far_end.leads_straight_to_targets(&rest)?);
            }
            if is_straight {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// `None` if the index does not have every reference.
    fn links(self, index: &StoredIndex) -> Result<Option<Arc<Links>>> {
        self.state.links_in(index, || Ok(self.find_links(index)?.map(Arc::new)))
    }

    fn find_links(self, index: &StoredIndex) -> Result<Option<Links>> {
        let state = self.state;
        if state.meets_references(index)? {
            return Ok(None);
        }
        let mut inline = Vec::new();
        for [low, high] in [[TIME, STRING], [ARRAY, REFERENCE]] {
            let range = KeyRange { low: vec![low], high: Some(vec![high]) };
            if state.has_key_in(index, &range)? {
                inline.push(range);
            }
        }
        let mut targets = Vec::new();
        let mut rest = KeyRange::starting_with(&[REFERENCE]);
        while let Some(posting) = state.scan(index, &rest, Direction::Forward)?.next_key()? {
            let (soup, _) = key::read_link(posting.key).ok_or(Fault::Malformed)?;
            let mut prefix = Vec::new();
            key::write_links_into(soup, &mut prefix);
            let links = KeyRange::starting_with(&prefix);
            targets.push((state.handle(soup), state.count_keys(index, &links)? as f64));
            rest.low = links.high.ok_or(Fault::Malformed)?;
        }
        Ok(Some(Links {
            index: state.catalog().shared_index(self.soup.number(), index),
            targets,
            inline,
        }))
    }

    /// A path goes on through an entry that is just a reference, so no index of its soup could stand for reading it.
    fn may_have_bare_references(self) -> Result<bool> {
        let soup = self.soup.number();
        let catalog = self.state.catalog();
        let description = catalog.description(soup);
        let is_struct = description.is_some_and(|own| matches!(own.root().kind, Kind::Record(_)));
        if is_struct || !catalog.settings(soup).has_bare_references {
            return Ok(false);
        }
        // Earlier releases kept no record of those. But an entry that has a value in an index has a field, and so is none.
        for index in self.state.usable_indexes(soup) {
            if !index.definition.has_many_keys()
                && links_path(index).is_some_and(|path| path.steps().len() > 0)
                && self.state.count_keys(index, &KeyRange::of_values())? as f64 == self.entries()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl<'f> Predicate<'f> {
    /// The same question as put to the target of the reference at `link`, if that is all that it looks at, and an entry
    /// with no target fails it.
    fn beyond(&self, link: &Path) -> Option<Self> {
        let each = |all: &[Self]| all.iter().map(|own| own.beyond(link)).collect::<Option<_>>();
        match self {
            Self::At(field, check) if check.needs_a_value() => {
                Some(Self::At(field.beyond(link)?, check.clone()))
            }
            Self::Any(branches) if !branches.is_empty() => each(branches).map(Self::Any),
            Self::All(all) if !all.is_empty() && !link.has_each() => each(all).map(Self::All),
            _ => None,
        }
    }
}

trait Beyond: Sized {
    /// What is left of it after the steps of `link`, if it starts with those and goes on.
    fn beyond(&self, link: &Path) -> Option<Self>;
}

impl Beyond for Field {
    fn beyond(&self, link: &Path) -> Option<Self> {
        let path = self.as_path()?;
        let len = link.steps().len();
        let rest = || path.steps().skip(len).collect::<Path>().read_as(path.reading().clone());
        (path.steps().len() > len && path.starts_with(link)).then(|| Self::Path(rest()))
    }
}
