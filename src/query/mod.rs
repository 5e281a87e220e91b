//! Answering queries.
//!
//! A [`Spec`] is a description. Against a [`State`] it is compiled into tests on key bytes, a plan
//! says where the candidates come from, and a stream gives those that pass.

mod compile;
mod lookup;
mod operand;
mod plan;
mod position;
mod span;
mod spec;
mod state;
mod stream;
mod walker;

pub(crate) use compile::bad_query;
pub use lookup::SoupIndex;
pub(crate) use operand::Operand;
pub use plan::Explanation;
pub(crate) use plan::explain;
pub use position::Position;
pub(crate) use spec::{Condition, Order, Spec};
pub(crate) use state::State;
pub(crate) use stream::{Stream, count};
pub(crate) use walker::Walker;
