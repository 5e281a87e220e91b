//! Links: references as a heap holds them, a soup's number and an id.
//!
//! The heap gives the numbers no meaning. Its owner supplies names for reading them and a
//! [`Linker`] for writing them.

use smolsoup_storage::SharedMap;

use crate::error::{Error, Result};
use crate::model::{Address, Id, Lineage, NameId, SoupNumber, StoreTag, Strength};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Link {
    pub(crate) soup: SoupNumber,
    pub(crate) id: Id,
    pub(crate) strength: Strength,
}

impl Link {
    /// Whether this link is what keeps its target alive.
    #[inline]
    pub(crate) fn is_holding(self) -> bool {
        self.strength == Strength::Strong && self.soup == SoupNumber::LOOSE
    }

    /// Reads the payload of a link block: a `u32` soup, then the id without its high zero bytes.
    pub(super) fn from_payload(payload: &[u8], strength: Strength) -> Option<Self> {
        let (soup, id_bytes) = payload.split_first_chunk()?;
        let mut id = [0; 8];
        id.get_mut(..id_bytes.len())?.copy_from_slice(id_bytes);
        let soup = SoupNumber(u32::from_le_bytes(*soup));
        Some(Self { soup, id: u64::from_le_bytes(id), strength })
    }

    pub(super) fn with_payload<R>(self, take: impl FnOnce(&[u8]) -> R) -> R {
        let mut payload = [0; 12];
        payload[..4].copy_from_slice(&self.soup.0.to_le_bytes());
        payload[4..].copy_from_slice(&self.id.to_le_bytes());
        take(&payload[..12 - self.id.leading_zeros() as usize / 8])
    }
}

/// Turns the links of one store, at one moment, into references.
#[derive(Clone, Debug)]
pub(crate) struct LinkNames {
    /// The tag of the store's file.
    store: StoreTag,
    /// With the loose objects.
    soups: SharedMap<SoupNumber, NamedSoup>,
    /// In a heap whose links hold places in a list, that list.
    listed: Vec<Address>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct NamedSoup {
    pub(crate) number: SoupNumber,
    pub(crate) name: NameId,
    pub(crate) lineage: Lineage,
}

/// The names of a heap that belongs to no store.
pub(crate) static NO_NAMES: LinkNames = LinkNames::of_store(StoreTag::NONE);

impl LinkNames {
    pub(crate) const fn of_store(store: StoreTag) -> Self {
        Self { store, soups: SharedMap::new(), listed: Vec::new() }
    }

    pub(super) fn listing(listed: Vec<Address>) -> Self {
        Self { listed, ..NO_NAMES.clone() }
    }

    #[inline]
    pub(crate) fn store(&self) -> StoreTag {
        self.store
    }

    /// `None` if it was dropped, or is one of the store's own.
    #[inline(always)]
    pub(crate) fn find(&self, number: SoupNumber) -> Option<NamedSoup> {
        self.soups.get(number).copied()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = NamedSoup> {
        self.soups.iter().map(|(_, soup)| *soup)
    }

    pub(crate) fn set(&mut self, number: SoupNumber, soup: Option<NamedSoup>) {
        self.soups.set(number, soup);
    }

    #[inline(always)]
    pub(crate) fn address(&self, soup: SoupNumber, id: Id) -> Address {
        if let Some(&address) = self.listed.get(soup.0 as usize) {
            return address;
        }
        match self.find(soup) {
            Some(NamedSoup { name, lineage, .. }) => {
                Address { store: lineage.tag_of(id), soup, name, id }
            }
            None => Address { store: self.store, soup, name: NameId::NONE, id },
        }
    }

    /// Whether `address` was taken from this file, or from a copy that has the same object.
    #[inline]
    pub(crate) fn includes(&self, address: Address) -> bool {
        address.store == self.store
            || match self.find(address.soup) {
                Some(soup) => soup.lineage.tag_of(address.id).covers(address.store),
                None => address.store.family() == self.store.family(),
            }
    }
}

/// Decides which soup a reference that is being written points into, or refuses it.
pub(crate) trait Linker {
    fn soup_of(&self, address: Address, strength: Strength) -> Result<SoupNumber>;
}

/// The linker of a heap that belongs to no store. It keeps the numbers and forgets the rest.
pub(crate) struct NumbersOnly;

impl Linker for NumbersOnly {
    fn soup_of(&self, address: Address, _: Strength) -> Result<SoupNumber> {
        if address.soup == SoupNumber::UNKNOWN {
            let cause = "only a store can look up a soup's name";
            return Err(Error::BadReference { text: address.to_string(), cause });
        }
        Ok(address.soup)
    }
}

pub(super) struct Translating<'t> {
    pub(super) translate: &'t dyn Fn(Address) -> Result<Address>,
    pub(super) linker: &'t dyn Linker,
}

impl Linker for Translating<'_> {
    fn soup_of(&self, address: Address, strength: Strength) -> Result<SoupNumber> {
        self.linker.soup_of((self.translate)(address)?, strength)
    }
}
