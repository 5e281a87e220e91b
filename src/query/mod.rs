//! Answering queries.
//!
//! A [`Spec`] is a description. Against a [`State`] it is compiled into tests on key bytes, a plan
//! says where the candidates come from, and a stream gives those that pass.

mod aggregate;
mod batches;
mod candidates;
mod compile;
mod fit;
mod live;
mod lookup;
mod operand;
mod plan;
mod position;
mod prepared;
mod search;
mod span;
mod spec;
mod state;
mod stream;
mod test;
mod traverse;
mod walker;

pub(crate) use aggregate::{Function, Totals, aggregate, is_unread};
pub(crate) use compile::bad_query;
pub(crate) use live::{ListEdits, Live};
pub use lookup::SoupIndex;
pub(crate) use operand::Operand;
pub use plan::Explanation;
pub(crate) use plan::explain;
pub use position::Position;
pub(crate) use prepared::{count, ids, stream};
pub use search::Snippet;
pub(crate) use search::{Ranking, Search};
pub(crate) use spec::{Clause, Comparison, Order, SortField, Spec, UNKNOWN_ORDER};
pub(crate) use state::State;
pub(crate) use stream::Stream;
pub(crate) use traverse::{Reach, ReachTree};
pub(crate) use walker::CursorWalker;
