//! Changing a value by copying only the containers on the way to the change.

mod array;
mod compare;
mod dict;
mod matching;
mod merge;
mod path;

pub(crate) use compare::{has_more_keys, same};
pub(crate) use merge::{KnownKeys, Merge};
pub(crate) use path::Change;
