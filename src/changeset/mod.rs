//! Changesets: what differs between two states, as bytes that stand alone.
//!
//! ```text
//! two states --make--> header | records ... | end      in frames with checksums
//! ```
//!
//! Inside a file an object has a soup's number and an id. In a changeset it has a *name*: the soup's name, the copy of
//! the store that made it, and its id there. `docs/internals/format-changesets.md` has the bytes. Applying one is a write, and
//! so is in `write::apply`.

mod definition;
mod frames;
mod graph;
mod invert;
mod join;
mod make;
mod names;
mod naming;
mod records;
mod soups;

pub(crate) use definition::Definition;
pub(crate) use graph::{cycles, reachable_at_all, reachable_from, tree_rules};
pub(crate) use invert::invert;
pub(crate) use join::join;
pub(crate) use make::{LooseMembers, digest_of, make};
pub(crate) use names::{Name, Names};
pub(crate) use records::{
    Edit, Form, Header, Receipt, Record, RecordReader, SoupChange, Source, Subject, Version,
    source_of, validate,
};
pub(crate) use soups::{changed_soups, differences_in};
