//! Queries and cursors.
//!
//! A [`Query`] is a description. Against a view it is compiled into tests on key bytes, a plan says
//! where the candidates come from, and a stream gives those that pass.

mod builder;
mod compile;
mod cursor;
mod lookup;
mod operand;
mod plan;
mod position;
mod results;
mod span;
mod stream;
mod union;
mod walker;
mod writes;

pub use builder::Query;
pub use cursor::Cursor;
pub use lookup::SoupIndex;
pub use plan::Explanation;
pub use position::Position;
pub use results::Results;
pub use union::UnionCursor;
