//! Changing a value by copying only the containers on the way to the change.

mod array;
mod dict;
mod patch;
mod path;

pub(super) use array::Splice;
pub(crate) use path::{NewKey, PathEdit};
