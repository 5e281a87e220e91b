//! Bringing changes in from elsewhere: a changeset, a step of an undo history, or another state of the store.
//!
//! ```text
//! changes --> Merger --> Landing --> the one write path
//!               |           '-- entries whose unique keys are taken wait aside
//!               '-- at the end, Repair takes back whatever breaks a rule
//! ```
//!
//! What the store has wins every conflict, and what was coming in is kept as an entry of the soup of conflicts. The
//! state before was sound, so taking incoming changes back always ends in a sound one. No removal sets a rule off.

mod conflicts;
mod landing;
mod listing;
mod merger;
mod reading;
mod receipts;
mod repair;
mod resolution;
mod resolver;
mod soups;
mod vanishing;

pub(crate) use conflicts::CONFLICTS_SOUP;
pub use conflicts::{Conflict, ConflictKind};
pub(crate) use conflicts::{Conflicts, OnConflict, conflict_at};
pub(crate) use merger::{Incoming, MergeOptions, Merger};
pub(crate) use reading::{apply, apply_patch};
pub(crate) use receipts::restore_receipts;
pub(crate) use resolution::{Chooser, choose_winners, resolve};
pub use resolution::{Resolution, Winner};
pub(crate) use soups::{Reshaping, SoupEdit, free_name};
