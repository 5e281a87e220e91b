//! Links: references as a heap holds them, a soup's number and an id.
//!
//! The heap gives the numbers no meaning. Its owner supplies names for reading them and a
//! [`Linker`] for writing them.

use crate::error::{Error, Result};
use crate::model::{Address, Id, NameId, SoupNumber, StoreTag, Strength};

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
    pub(crate) store: StoreTag,
    /// Sorted by number.
    pub(crate) soups: Vec<(SoupNumber, NameId)>,
}

/// The names of a heap that belongs to no store.
pub(crate) static NO_NAMES: LinkNames = LinkNames { store: StoreTag::NONE, soups: Vec::new() };

impl LinkNames {
    #[inline]
    pub(crate) fn address(&self, soup: SoupNumber, id: Id) -> Address {
        let found = self.soups.binary_search_by_key(&soup, |&(number, _)| number);
        let name = found.map_or(NameId::NONE, |at| self.soups[at].1);
        Address { store: self.store, soup, name, id }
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
