//! What a program says about the history of its structs. [`Transaction::migrate`](super::Transaction::migrate) takes it.

mod comparison;
mod declare;
pub(super) mod history;
mod releases;
pub(super) mod schema;
pub(super) mod steps;

pub use self::releases::Releases;
pub use self::schema::{Progress, Schema};
pub use self::steps::Steps;
