//! The planner, which turns a compiled query into a tree of operators. It has these passes:
//!
//! | pass | in | does |
//! |---|---|---|
//! | merge bounds | `fit` | Turns all the predicates on an index's fields into ranges of its keys, and counts those. |
//! | push filters down | `join` | Moves the predicates on a reference's target to the target's soup. |
//! | choose indexes | `access` | Takes the cheapest way to the candidates, and filters by what that leaves open. |
//! | choose the order | `order` | Sorts the results, or walks them in order if the limit makes that cheaper. |

mod access;
pub(super) mod cost;
mod explain;
mod fit;
mod join;
mod node;
mod order;

use std::sync::Arc;

use self::access::{After, Planner};
pub use self::explain::Explanation;
pub(crate) use self::explain::explain;
pub(super) use self::fit::Fit;
pub(super) use self::join::Links;
pub(super) use self::node::{Filter, KeyOrder, Node, Operator, Sort};
use self::order::Wanted;
use super::logical::Logical;
use super::operators::{Opening, Running};
use super::predicate::{Predicate, ValuePredicate};
use super::span::Span;
use super::spec::{Order, Spec};
use super::state::State;
use crate::engine::Soup;
use crate::error::Result;
use crate::heap::{Field, Path};
use crate::index::key;
use crate::model::{Id, ObjectId};
use crate::schema::Collation;

/// What the results are wanted for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    /// Their number.
    Count,
    /// To read them all, in any order.
    Read,
    /// To have them all, in order.
    List,
    /// To have them in order, for as long as the program goes on asking.
    Iterate,
    /// The same from any place. The plan leaves the offset and the limit to the cursor.
    Seek,
}

pub(super) struct Plan<'f> {
    pub(super) logical: Arc<Logical<'f>>,
    pub(super) root: Node<'f>,
}

impl<'f> Plan<'f> {
    pub(super) fn new(state: &State, spec: &Spec<'f>, goal: Goal) -> Result<Self> {
        let is_ordered = match goal {
            Goal::Count => false,
            Goal::Read => spec.is_limited(),
            Goal::List | Goal::Iterate | Goal::Seek => true,
        };
        let logical = Logical::new(state, spec)?;
        let Logical { soup, collation, .. } = *logical;
        let planner = Planner { state, soup, predicates: &logical.predicates, collation, joins: 0 };
        let wanted = match (spec.limit, goal) {
            (Some(limit), _) => Wanted::AtMost(limit.saturating_add(spec.offset)),
            (None, Goal::Iterate | Goal::Seek) => Wanted::Some,
            (None, _) => Wanted::All,
        };
        let mut root = if let Some(fit) = &logical.ordering_index {
            planner.by_index(&logical, fit, is_ordered)
        } else if is_ordered || spec.limit.is_some() && logical.order == Order::Id {
            planner.in_order(&logical, wanted, goal == Goal::Seek)?
        } else {
            let after = if goal == Goal::Read { After::Read } else { After::Count };
            planner.cheapest(&planner.access(&planner.fits(None)?)?, after)
        };
        if spec.is_limited() && goal != Goal::Seek {
            root = root.limited(spec.offset, spec.limit.unwrap_or(u64::MAX));
        }
        Ok(Self { logical, root })
    }

    /// A plan that lists every result with its place in the order, even if they come in order.
    pub(super) fn always_sorted(self) -> Self {
        match self.root.operator {
            Operator::Sort(..) => self,
            _ => Self { root: self.root.sorted(&self.logical, u64::MAX), ..self },
        }
    }
}

/// The only entries that can pass the predicates, if those are few enough for a search to look at just them.
pub(super) fn few_candidates(
    state: &State,
    soup: Soup,
    collation: Collation,
    predicates: &[Predicate<'_>],
) -> Result<Option<Vec<Id>>> {
    let planner = Planner { state, soup, predicates, collation, joins: 0 };
    let way = planner.access(&planner.fits(None)?)?.way;
    let few = way.filter(|way| way.node.cost_with_reading() < planner.entries() * cost::SORT_ID);
    few.map(|way| Running::open(state, &way.node.by_id(), Opening::START).into_ids(state))
        .transpose()
}

/// Some entries, among which are all that refer to one of `targets` at `path`. `None` if no index leads to them.
pub(super) fn referring_candidates(
    state: &State,
    soup: Soup,
    path: Path,
    targets: &[ObjectId],
) -> Result<Option<Vec<Id>>> {
    let span = |&target: &ObjectId| {
        let mut link = Vec::new();
        key::write_link(target, &mut link);
        link
    };
    let mut links: Vec<_> = targets.iter().map(span).collect();
    links.sort_unstable();
    let spans = links.into_iter().map(Span::Key).collect();
    let predicates = &[Predicate::At(Field::Path(path.clone()), ValuePredicate::Within(spans))];
    let planner = Planner { state, soup, predicates, collation: Collation::Exact, joins: 0 };
    if !planner.leads_straight_to_targets(&path)? {
        return Ok(None);
    }
    let way = planner.access(&planner.fits(None)?)?.way;
    way.map(|way| Running::open(state, &way.node, Opening::START).into_ids(state)).transpose()
}
