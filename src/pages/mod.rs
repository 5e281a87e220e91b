//! What a page holds, and how pages are appended to, collected, split and merged.
//!
//! A heap page owns a range of one soup's ids, from its lowest up to the next page's. Its body is
//! a heap with a table from id to value. Links hold ids and not offsets, so each page can be
//! collected alone.

// One page.
mod base;
mod body;
mod changes;
mod layout;
mod open;
mod prefetch;
mod prefetch_hints;
mod rows;
mod stored;
mod table;
mod trie;

// The pages of a store.
mod differences;
mod index;
mod lows;
mod pieces;
mod set;
mod soup_pages;

// Changing them.
mod flush;
mod packer;
mod repack;
mod savepoints;
mod writer;

mod audit;
mod budget;
mod rescue;

pub(crate) use audit::{audit, blocks, index_blocks};
pub(crate) use differences::for_each_difference;
pub(crate) use flush::Packing;
pub(crate) use index::{IndexNumber, KeyCursor, KeyHash, MemoryRun, Stack, StoredRun};
pub(crate) use layout::{Counts, PageKind, id_of_low, low_id, owner_of};
pub(crate) use open::Outcome;
pub(crate) use pieces::{BLOB_OWNER, Pieces, piece_key, write_piece};
pub(crate) use repack::{Repacking, repack_all};
pub(crate) use rescue::{Rescued, rescue, sound_next_id};
pub(crate) use rows::Direction;
pub(crate) use set::PageSet;
pub(crate) use soup_pages::{Row, SoupRows};
pub(crate) use stored::StoredPage;
pub(crate) use writer::{PageChange, PageWriter, Purpose};
