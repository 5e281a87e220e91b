//! A plan in words.

use std::fmt::{self, Write};

use super::node::{KeyOrder, Node, Operator};
use super::{Goal, Plan};
use crate::engine::Soup;
use crate::error::Result;
use crate::query::spec::{Order, Spec};
use crate::query::state::State;

/// How a query would be answered.
///
/// It prints as a tree with a line for each operator, whose inputs stand below it:
///
/// ```text
/// limit 20 (20 rows)
///   sort by `name` (20 rows)
///     filter on `age` (300 rows)
///       index "city" (1200 rows)
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The index that the candidates come from, or the first of several.
    pub index: Option<String>,
    /// Where they come from, in one line: a scan, an index, a union, an intersection, a join, a traversal or a search.
    pub source: String,
    /// About how many keys or entries that reaches.
    pub candidates: u64,
    /// Whether each candidate is read and tested.
    pub filters: bool,
    /// Whether all the results are read and sorted before the first is given.
    pub sorts: bool,
    tree: String,
}

impl fmt::Display for Explanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.tree.trim_end())
    }
}

pub(crate) fn explain(state: &State, spec: &Spec<'_>) -> Result<Explanation> {
    let plan = Plan::new(state, spec, Goal::Iterate)?;
    let mut filters = false;
    let mut source = &plan.root;
    loop {
        match source.operator {
            Operator::Filter(..) => filters = true,
            Operator::Sort(..)
            | Operator::SortTies(..)
            | Operator::NullsLast(_)
            | Operator::SortIds(..)
            | Operator::Limit { .. }
            | Operator::Adaptive { .. } => {}
            _ => break,
        }
        source = &source.inputs()[0];
    }
    let searched = plan.logical.ranking.as_ref().and_then(|ranking| ranking.index_name());
    let mut tree = String::new();
    plan.root.write_tree(0, &mut tree);
    Ok(Explanation {
        index: source.index_name().or(searched).map(String::from),
        source: source.in_one_line(),
        candidates: source.rows.ceil() as u64,
        filters,
        sorts: plan.root.sorts_all(),
        tree,
    })
}

impl Node<'_> {
    /// The first index of its own soup that it is expected to use.
    pub(in crate::query) fn index_name(&self) -> Option<&str> {
        match &self.operator {
            Operator::IndexRange(fit, _) => Some(&fit.index.name),
            Operator::Follow(_, index) => Some(&index.name),
            Operator::Targets(_) => None,
            Operator::Adaptive { ways, .. } => ways[0].index_name(),
            _ => self.inputs().iter().find_map(Self::index_name),
        }
    }

    /// Whether it is expected to sort every result before it gives one.
    pub(in crate::query) fn sorts_all(&self) -> bool {
        match &self.operator {
            Operator::Limit { input, .. } => input.sorts_all(),
            Operator::Sort(..) => true,
            _ => false,
        }
    }

    fn label(&self) -> String {
        match &self.operator {
            Operator::Scan => format!("scan of {}", name_of(self.soup)),
            Operator::IndexRange(fit, KeyOrder::Mirrored) => {
                format!("index {:?}, backward", fit.index.name)
            }
            Operator::IndexRange(fit, _) => format!("index {:?}", fit.index.name),
            Operator::Listed(_, origin) => origin.to_string(),
            Operator::Targets(own) => {
                format!("targets of {} at `{}`", name_of(own.plan.logical.soup), own.path)
            }
            Operator::Follow(targets, index) => {
                format!("join by index {:?} from {}", index.name, name_of(targets.soup))
            }
            Operator::Union(_) => "union".into(),
            Operator::Intersect(_) => "intersection".into(),
            Operator::Concat(_) => "one after the other".into(),
            Operator::Filter(_, filter) => {
                let subjects: Vec<_> = filter.predicates.iter().map(|own| own.subject()).collect();
                format!("filter on {}", subjects.join(", "))
            }
            Operator::SortIds(..) => "sort by id".into(),
            Operator::Sort(_, sort) => format!("sort by {}", order_in_words(&sort.logical.order)),
            Operator::SortTies(_, logical, _) => {
                format!("sort of ties by {}", order_in_words(&logical.order))
            }
            Operator::NullsLast(_) => "nulls last".into(),
            Operator::Limit { offset: 0, limit, .. } => format!("limit {limit}"),
            Operator::Limit { offset, limit: u64::MAX, .. } => format!("offset {offset}"),
            Operator::Limit { offset, limit, .. } => format!("offset {offset}, limit {limit}"),
            Operator::Adaptive { patience, .. } => {
                format!("the first way, or after {patience} candidates the second")
            }
        }
    }

    fn labelled_rows(&self) -> String {
        let rows = self.rows.ceil();
        format!("{} ({rows} {})", self.label(), if rows == 1.0 { "row" } else { "rows" })
    }

    fn write_tree(&self, depth: usize, out: &mut String) {
        _ = writeln!(out, "{:1$}{2}", "", 2 * depth, self.labelled_rows());
        for input in self.inputs() {
            input.write_tree(depth + 1, out);
        }
    }

    fn in_one_line(&self) -> String {
        let inputs: Vec<_> = self.inputs().iter().map(Self::in_one_line).collect();
        match self.operator {
            Operator::SortIds(..) | Operator::Concat(_) if !inputs.is_empty() => inputs.join(", "),
            _ if inputs.is_empty() => self.labelled_rows(),
            _ => format!("{} [{}]", self.label(), inputs.join(", ")),
        }
    }
}

fn name_of(soup: Soup) -> String {
    match soup.name() {
        "" => "loose objects".into(),
        name => format!("{name:?}"),
    }
}

fn order_in_words(order: &Order) -> String {
    match order {
        Order::Id => "id".into(),
        Order::Fields(fields) => {
            let words = fields.iter().map(|sort| {
                format!("`{}`{}", sort.field, if sort.is_descending { " descending" } else { "" })
            });
            words.collect::<Vec<_>>().join(", ")
        }
        Order::Index(name) => format!("the keys of index {name:?}"),
        Order::Relevance => "relevance".into(),
        Order::Nearest(nearest) => format!("the distance of `{}`", nearest.field),
    }
}
