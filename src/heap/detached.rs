//! The one type for a value in an arena of its own. The public `Heap` adds editing to it.

use std::cell::RefCell;

use serde::Serialize;

use super::link::NO_NAMES;
use super::{Arena, Dialect, LinkNames, Linker, Scope, Serialized, Source, Value, WholeText, Word};
use crate::error::Result;
use crate::model::{Address, SoupNumber, Strength};

pub(crate) struct Detached {
    pub(super) arena: Arena,
    pub(super) root: Word,
    names: LinkNames,
}

/// Gives each reference its place in a list, where a link has its soup's number.
#[derive(Default)]
struct ListingLinker(RefCell<Vec<Address>>);

impl Linker for ListingLinker {
    fn soup_of(&self, address: Address, _: Strength) -> Result<SoupNumber> {
        let mut addresses = self.0.borrow_mut();
        addresses.push(address);
        Ok(SoupNumber(addresses.len() as u32 - 1))
    }
}

impl Detached {
    /// Its references have numbers and no names.
    pub(super) fn nameless(arena: Arena, root: Word) -> Self {
        Self { arena, root, names: NO_NAMES.clone() }
    }

    /// Its references read back exactly as they were given.
    pub(crate) fn of(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        Self::of_serialized(Serialized(&value))
    }

    fn of_serialized(value: Serialized<'_>) -> Result<Self> {
        Self::from_source(value)
    }

    /// Reads typed JSON.
    pub(crate) fn of_json(json: &str) -> Result<Self> {
        Self::from_source(WholeText(json.as_bytes(), Dialect::Typed))
    }

    pub(crate) fn from_source(source: impl Source) -> Result<Self> {
        let mut arena = Arena::default();
        let listing = ListingLinker::default();
        let root = arena.write_root(&listing, source)?;
        Ok(Self { arena, root, names: LinkNames::listing(listing.0.into_inner()) })
    }

    /// For a value that is to be stored: its links have the numbers of a store's soups.
    pub(super) fn in_store(
        mut arena: Arena,
        names: &LinkNames,
        linker: &dyn Linker,
        source: impl Source,
    ) -> Result<Self> {
        let root = arena.write_root(linker, source)?;
        Ok(Self { arena, root, names: names.clone() })
    }

    pub(crate) fn value(&self) -> Value<'_> {
        Scope { space: self.arena.space(), names: &self.names }.at(self.root.into())
    }
}
