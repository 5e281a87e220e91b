//! Comparing two values, which may lie in different heaps. A part that both share is never read.

mod changed;
pub(super) mod compare;
mod delta;
mod keys;
pub(super) mod members;
mod records;

pub(crate) use changed::changed_fields;
pub(crate) use compare::identical;
pub(crate) use delta::{Delta, deltas, deltas_with_whole_bytes};
pub(crate) use keys::changed_keys;
pub(crate) use records::HeapComparison;
