//! The object graph: what reaches what, and what follows from that.

mod blob;
mod collect;
mod copy;
mod mark;
mod why;

pub use blob::{Blob, BlobReader, BlobWriter};
pub(crate) use mark::Marks;
pub use why::{Holder, Referrer};
