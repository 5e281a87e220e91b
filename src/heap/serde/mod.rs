//! Serde straight into and out of a heap.
//!
//! Values take the form that serde_json gives them, so they can be read by path and exported.
//! Where JSON would lose something, the heap keeps it: `Some(None)`, `f32`, bytes, integers of any
//! size, and map keys that are not strings.

mod decode;
mod encode;
mod replay;
mod scalar;

pub(crate) use decode::Observer;
pub(crate) use encode::Serialized;
pub(crate) use scalar::{Scalar, with_scalar};
