//! Handing SQLite's constraints, orders and limits to the store's own planner.
//!
//! SQL and the store compare values by different rules. The invariant here is that the store is asked for *at least* the
//! rows that SQL's rules would give. SQLite checks each row again, unless the two are known to agree exactly.
//!
//! ```text
//! predicate   one constraint as a condition of the store, for a column whose values are all of one class
//! knowledge   what can be learnt of a soup cheaply: its indexes, each column's class, the rows for a key
//! hash        an index in memory, for a join on a column that has none
//! plan        which of the constraints and the order that SQLite offers are taken
//! finder      runs a plan with the constraints' values
//! ```

mod predicate;

mod hash;
mod knowledge;

mod plan;

mod finder;

pub(crate) use self::finder::Finder;
