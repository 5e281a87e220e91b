//! Queries and cursors, as a program writes them.

mod builder;
mod cursor;
mod results;
mod union;

pub use builder::Query;
pub use cursor::Cursor;
pub use results::Results;
pub use union::UnionCursor;
