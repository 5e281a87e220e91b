//! Changing a value by copying only the containers on the way to the change.

mod array;
mod dict;
mod patch;
mod path;
mod record;

pub(crate) use patch::Patch;
pub(crate) use path::{NewKey, PathEdit};
