//! Smol heaps: JSON-like values in a compact range of bytes that is read where it lies.
//!
//! Every page of a store is one of these, and [`Heap`] is one with no file. A value takes 4 bytes.
//! It is a small integer, a constant, a very short string, a reference, or a pointer to a block
//! that is relative to its own position, so a heap can be moved, mapped or sent as it is. Equal
//! strings share a block, dicts with the same keys share a *shape*, and arrays of numbers are
//! packed. None of that shows in what is read back.
//!
//! ```
//! use smolsoup::heap::Heap;
//!
//! let heap = Heap::from_value(&[1_u8, 2, 3, 4, 5, 6, 7, 8])?;
//! assert_eq!(heap.used_bytes(), 2 + 8);
//! assert_eq!(heap.root().get(7).as_i64(), Some(8));
//! # Ok::<(), smolsoup::Error>(())
//! ```

// The layout.
mod block;
mod element;
mod fault;
mod layout;
mod link;
mod space;
mod undo;
mod word;

// Reading.
mod array;
mod column;
mod dict;
mod diff;
mod field;
mod identity;
mod map;
mod numbers;
mod path;
mod path_walker;
mod pending;
mod reading;
mod record;
mod shape;
mod sharing;
mod validate;
mod value;
mod walk;

// Writing.
mod arena;
mod builder;
mod collector;
mod containers;
mod edit;
mod intern;
mod long_blob;
mod originals;
mod packing;
mod sets;

// In and out.
mod detached;
mod inspect;
mod json;
mod serde;
mod standalone;
mod update;
mod wire;

pub use array::{Array, Elements};
pub use dict::{Dict, Fields, Pairs};
pub use fault::{MAX_DEPTH, MAX_ENTRY_BYTES};
pub use field::{Field, ToPath};
pub use inspect::BlockInfo;
pub use json::Dialect;
pub use numbers::Number;
pub use path::{Path, Selector, Step};
pub use reading::Reading;
pub use standalone::Heap;
pub use value::{Content, Value};

pub(crate) use arena::{Arena, ArenaMark, Tally, spread};
pub(crate) use block::{Block, BlockKind};
pub(crate) use builder::{Builder, Source};
pub(crate) use collector::Collector;
pub(crate) use column::Column;
pub(crate) use detached::Detached;
pub(crate) use diff::compare::fingerprint_in_any_key_order;
pub(crate) use diff::members::{ContainerKind, MemberKey, ValueMember, match_keys, members};
pub(crate) use diff::{Delta, HeapComparison, changed_fields, changed_keys, deltas, identical};
pub(crate) use edit::{NewKey, Patch, PathEdit};
pub(crate) use element::HeapItem;
pub(crate) use fault::Fault;
pub(crate) use identity::KnownValues;
pub(crate) use inspect::LiveBlocks;
pub(crate) use json::{Gap, JsonReader, Label, TextWithDigits, WholeText};
pub(crate) use link::{Link, LinkNames, Linker, NamedSoup};
pub(crate) use long_blob::LongBlob;
pub(crate) use originals::Originals;
pub(crate) use path_walker::Repeats;
pub(crate) use record::layout_at;
pub(crate) use serde::{Scalar, Serialized, with_scalar};
pub(crate) use sets::KnownSets;
pub(crate) use sharing::Sharing;
pub(crate) use space::{MappedBytes, PartialBytes, Space};
pub(crate) use undo::{Rewind, or_undo};
pub(crate) use update::{Merging, Observe, SpareArenas, Written, only_changed_scalar};
pub(crate) use validate::{Validator, validate_interned};
pub(crate) use value::{Place, Scope};
pub(crate) use walk::{footprint, for_each_link, verified_block, verified_header, verify_reach};
pub(crate) use wire::write_wire;
pub(crate) use word::{Offset, WORD_BYTES, Word};
