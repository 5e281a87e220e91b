//! Following references from object to object, breadth first, so that the first route to each is a shortest.

use foldhash::HashSet;

use super::compile::bad_query;
use super::state::State;
use crate::engine::{Objects, RowRange};
use crate::error::{Error, Result};
use crate::heap::{Path, Repeats, Step, Value};
use crate::index::key;
use crate::model::{Id, ObjectId, Ref, SoupNumber, sort_ids};
use crate::schema::StoredIndex;
use crate::schema::kind::{Kind, Tagging};

/// A traversal as data.
#[derive(Clone, Debug)]
pub(crate) struct Reach {
    pub(crate) starts: Vec<Ref>,
    /// A step goes along any of them.
    pub(crate) paths: Vec<Path>,
    /// Whether a step goes from a target to the objects that refer to it.
    pub(crate) is_backward: bool,
    pub(crate) most_steps: u32,
}

/// The starts, and then each object that was reached, nearest first. A start is there again if a step leads to it.
pub(crate) struct ReachTree {
    nodes: Vec<Visit>,
    start_count: usize,
}

#[derive(Clone, Copy)]
struct Visit {
    object: ObjectId,
    /// The node that it was first reached from.
    parent: usize,
    steps: u32,
}

/// How the objects of one soup that refer to a target are found.
enum Holders<'v> {
    Indexed(&'v StoredIndex),
    /// Every target with its holder, in order.
    Listed(Vec<(ObjectId, Id)>),
}

impl ReachTree {
    /// `wanted` is the only soup whose objects matter in the end, if there is one. It may stop once it has `goal`.
    pub(crate) fn grow(
        state: &State,
        reach: &Reach,
        wanted: Option<SoupNumber>,
        goal: Option<ObjectId>,
    ) -> Result<Self> {
        let mut starts = Vec::new();
        state.for_each(&reach.starts, |objects, &start| {
            let address = objects.entry(start)?.reference().address;
            starts.push((address.soup, address.id));
            Ok(())
        })?;
        starts.sort_unstable();
        starts.dedup();
        let only_soup = starts
            .first()
            .map(|first| first.0)
            .filter(|&soup| starts.iter().all(|own| own.0 == soup));
        check_paths(state, reach, if reach.is_backward { wanted } else { only_soup })?;
        let nodes = starts.iter().map(|&object| Visit { object, parent: 0, steps: 0 }).collect();
        let mut tree = Self { nodes, start_count: starts.len() };
        let holders = if reach.is_backward {
            all_holders(state, reach, wanted.filter(|_| reach.most_steps == 1))?
        } else {
            Vec::new()
        };
        let mut seen = HashSet::default();
        let mut level = 0..tree.nodes.len();
        for steps in 1..=reach.most_steps {
            let mut from: Vec<_> =
                level.clone().map(|node| (tree.nodes[node].object, node)).collect();
            // In this order, pages and keys are read from front to back.
            from.sort_unstable();
            let mut found = |parent, object| {
                if seen.insert(object) {
                    tree.nodes.push(Visit { object, parent, steps });
                }
            };
            if reach.is_backward {
                for (soup, holders) in holders.iter() {
                    holders.find(state, &from, |parent, id| found(parent, (*soup, id)))?;
                }
            } else {
                let mut from = from.into_iter();
                state.any_found(
                    || Ok(from.next()),
                    |objects, row, parent| {
                        let value = row.map_or(Value::MISSING, |row| objects.value_of(row));
                        for path in &reach.paths {
                            for_each_target(objects, value, path, |target| found(parent, target))?;
                        }
                        Ok(false)
                    },
                )?;
                tree.drop_dangling(state, level.end)?;
            }
            level = level.end..tree.nodes.len();
            if level.is_empty() || goal.is_some_and(|goal| seen.contains(&goal)) {
                break;
            }
        }
        Ok(tree)
    }

    /// Leaves out the nodes from `first` on whose objects are gone.
    fn drop_dangling(&mut self, state: &State, first: usize) -> Result<()> {
        let mut nodes = self.nodes.split_off(first).into_iter().map(|node| (node.object, node));
        state.any_found(
            || Ok(nodes.next()),
            |_, row, node| {
                self.nodes.extend(row.map(|_| node));
                Ok(false)
            },
        )?;
        Ok(())
    }

    /// Each object that was reached, with the fewest steps to it.
    pub(crate) fn reached(&self) -> impl Iterator<Item = (ObjectId, u32)> {
        self.nodes[self.start_count..].iter().map(|node| (node.object, node.steps))
    }

    /// In order.
    pub(super) fn ids_in(&self, soup: SoupNumber) -> Vec<Id> {
        let mut ids: Vec<_> = self
            .reached()
            .filter(|(object, _)| object.0 == soup)
            .map(|(object, _)| object.1)
            .collect();
        sort_ids(&mut ids);
        ids
    }

    /// From `object` back to the start, both included.
    pub(crate) fn route_back_from(&self, object: ObjectId) -> Option<Vec<ObjectId>> {
        let last = self.nodes[self.start_count..].iter().find(|node| node.object == object)?;
        let nodes = std::iter::successors(Some(last), |node| {
            (node.steps > 0).then(|| &self.nodes[node.parent])
        });
        Some(nodes.map(|node| node.object).collect())
    }
}

/// Shows `visit` the target of each reference at a path, and of each in an array there.
#[inline]
pub(super) fn for_each_target<'v>(
    objects: &'v Objects,
    value: Value<'v>,
    path: &Path,
    mut visit: impl FnMut(ObjectId),
) -> Result<()> {
    let mut take = |value: Value<'_>| value.link().map(|link| visit((link.soup, link.id)));
    path.walk(value, Repeats::Dropped, &mut objects.detour(), &mut |value| {
        if take(value).is_none() {
            for element in value.as_array().into_iter().flatten() {
                take(element);
            }
        }
        Ok(false)
    })?;
    Ok(())
}

pub(super) fn check_leads_to_references(
    state: &State,
    soup: SoupNumber,
    path: &Path,
) -> Result<()> {
    path.check_each_steps()?;
    let described = state.described(soup, path)?;
    match described.map(|own| own.step(Step::Each, None).unwrap_or(own).kind) {
        None | Some(Kind::Any | Kind::Reference { .. } | Kind::Tuple(_)) => Ok(()),
        Some(Kind::Enum(of)) if of.tagging == Tagging::Untagged => Ok(()),
        Some(_) => Err(bad_query(format!("at `{path}` there is no reference to follow"))),
    }
}

/// One path has to suit the soup that the first step is taken in. Of several, each has to suit some soup.
fn check_paths(state: &State, reach: &Reach, first: Option<SoupNumber>) -> Result<()> {
    match (&reach.paths[..], first) {
        ([], _) => Err(bad_query("a traversal needs a path to go along")),
        ([only], Some(soup)) => check_leads_to_references(state, soup, only),
        (paths, _) => paths.iter().try_for_each(|path| {
            let loose = (state.entry_count(SoupNumber::LOOSE) > 0).then_some(SoupNumber::LOOSE);
            let soups = first
                .into_iter()
                .chain(state.catalog().soups().map(|soup| soup.number))
                .chain(loose);
            soups
                .map(|soup| check_leads_to_references(state, soup, path))
                .reduce(|first, other| other.or(first))
                .unwrap_or(Ok(()))
        }),
    }
}

/// The ways back along each path, in each soup that can have it, or in `only` that one.
fn all_holders<'v>(
    state: &'v State,
    reach: &Reach,
    only: Option<SoupNumber>,
) -> Result<Vec<(SoupNumber, Holders<'v>)>> {
    let soups = state.catalog().soups().map(|soup| soup.number).chain([SoupNumber::LOOSE]);
    let mut all = Vec::new();
    for soup in
        soups.filter(|&soup| only.is_none_or(|only| only == soup) && state.entry_count(soup) > 0)
    {
        for path in
            reach.paths.iter().filter(|path| check_leads_to_references(state, soup, path).is_ok())
        {
            all.push((soup, Holders::new(state, soup, path)?));
        }
    }
    Ok(all)
}

/// The path of an index that has a key for every reference there, first and ascending.
pub(super) fn links_path(index: &StoredIndex) -> Option<&Path> {
    index.definition.plain_first_part()?.keyed.as_path()
}

/// An index with a key for each target that [`for_each_target`] gives.
pub(super) fn index_of_links<'v>(
    state: &'v State,
    soup: SoupNumber,
    path: &Path,
) -> Result<Option<&'v StoredIndex>> {
    let of_each = path.clone().each();
    for index in state.usable_indexes(soup) {
        let has_every_link = match links_path(index) {
            // An empty path has no step that could note a reference in the way.
            Some(own) if own.has_steps_of(&of_each) => path.steps().len() > 0,
            Some(own) if own.has_steps_of(path) => {
                state.indexes().first_holder(state, index, &[key::ARRAY])?.is_none()
            }
            _ => false,
        };
        if has_every_link && !state.meets_references(index)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

impl<'v> Holders<'v> {
    fn new(state: &'v State, soup: SoupNumber, path: &Path) -> Result<Self> {
        if let Some(index) = index_of_links(state, soup, path)? {
            return Ok(Self::Indexed(index));
        }
        let mut links = Vec::new();
        state.any_row(RowRange::all(soup), |objects, row| {
            let found = for_each_target(objects, objects.value_of(row), path, |target| {
                links.push((target, row.id))
            });
            found
                .map(|()| false)
                .map_err(|error: Error| error.in_object(state.reference(soup, row.id)))
        })?;
        links.sort_unstable();
        Ok(Self::Listed(links))
    }

    /// Shows `visit` the node of each of `targets`, which are in order, with each of its holders.
    fn find(
        &self,
        state: &State,
        targets: &[(ObjectId, usize)],
        mut visit: impl FnMut(usize, Id),
    ) -> Result<()> {
        match self {
            Self::Indexed(index) => {
                let write_link = |(target, _), prefix: &mut _| key::write_link(target, prefix);
                state.indexes().for_each_under(
                    (state, index),
                    targets.iter().copied(),
                    write_link,
                    |(_, node), posting| visit(node, posting.id),
                )
            }
            Self::Listed(links) => {
                for &(target, node) in targets {
                    let own = links[links.partition_point(|link| link.0 < target)..].iter();
                    for link in own.take_while(|link| link.0 == target) {
                        visit(node, link.1);
                    }
                }
                Ok(())
            }
        }
    }
}
