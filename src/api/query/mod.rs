//! Queries and cursors, as a program writes them.

// Rustdoc lists the methods of `Query` in the order of these groups.
mod builder;
mod results;

mod any_condition;
mod condition;
mod cursor;
mod grouping;
mod groups;
mod hits;
mod live;
mod traversal;
mod union;

pub use builder::Query;
pub use condition::Condition;
pub use cursor::Cursor;
pub use grouping::{Aggregate, Grouping};
pub use groups::Group;
pub use hits::Hit;
pub use live::{LiveQuery, LiveUpdate, Moved};
pub use results::Results;
pub use traversal::{Reached, Traversal};
pub use union::UnionCursor;
