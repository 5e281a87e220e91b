//! Answering queries.
//!
//! ```text
//! Spec --compile--> Logical --plan--> a tree of Nodes --open--> operators --pull--> batches of ids or rows
//!                   predicates        Scan  IndexRange  Union  Intersect  Follow
//!                   and an order      Filter  Sort  Limit
//! ```
//!
//! Counting, listing, cursors, aggregates, live queries and `explain` all go this one way. A plan never changes after it
//! is made, and is good for the one [`State`] that it was made for.

mod aggregate;
mod compile;
mod distance;
mod field_reader;
mod live;
mod logical;
mod lookup;
mod nearest;
mod operand;
mod operators;
mod plan;
mod position;
mod predicate;
mod prepared;
mod referrers;
mod search;
mod sort;
mod span;
mod spec;
mod state;
mod stream;
mod traverse;
mod walker;

pub(crate) use aggregate::{
    AggregateSpec, Function, GroupSpec, Input, KeySpec, Period, Totals, aggregate,
    extreme_by_index, is_unread,
};
pub(crate) use compile::bad_query;
pub use distance::Metric;
pub(crate) use live::{ListEdits, Live};
pub use lookup::SoupIndex;
pub(crate) use nearest::Nearest;
pub(crate) use operand::{Operand, computed};
pub use plan::Explanation;
pub(crate) use plan::explain;
pub use position::Position;
pub use search::Snippet;
pub(crate) use search::{Ranking, Search};
pub(crate) use spec::{Clause, Comparison, Order, SortField, Spec, UNKNOWN_ORDER};
pub(crate) use state::State;
pub(crate) use stream::{Stream, count, ids, stream, stream_from};
pub(crate) use traverse::{Reach, ReachTree};
pub(crate) use walker::CursorWalker;
