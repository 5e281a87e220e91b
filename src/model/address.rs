//! What a reference holds, whatever its type and strength: a store, a soup and an id.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use super::name::{NameId, check_soup_name};
use crate::error::Error;

/// An object's number in its soup. Counts up from 1.
pub(crate) type Id = u64;

/// The greatest id that can come from elsewhere. It leaves room to count on.
pub(crate) const MAX_ID: Id = Id::MAX / 4;

/// An object within its store.
pub(crate) type ObjectId = (SoupNumber, Id);

/// A soup's number in its store. Never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct SoupNumber(pub(crate) u32);

impl SoupNumber {
    /// The soup that loose objects are kept in.
    pub(crate) const LOOSE: Self = Self(0);
    /// Stands in until a parsed name is looked up.
    pub(crate) const UNKNOWN: Self = Self(u32::MAX);

    /// Whether the store keeps this soup for itself. No reference can lead there.
    #[inline]
    pub(crate) fn is_hidden(self) -> bool {
        self.0 >= 1 << 30
    }
}

/// Says which store an object is in, and which of that store's files gave out its id.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize,
)]
pub(crate) struct StoreTag(pub(crate) u64);

impl StoreTag {
    /// Parsed from text, and so at home in any store.
    pub(crate) const ANY: Self = Self(0);
    /// Read from a heap that belongs to no store.
    pub(crate) const NONE: Self = Self(1);

    pub(crate) fn of_file(store_id: u128, copy_id: u32) -> Self {
        Self((store_id as u64 ^ (store_id >> 64) as u64) | 1 << 32).in_copy(copy_id)
    }

    pub(crate) fn in_copy(self, copy_id: u32) -> Self {
        Self(self.0 >> 32 << 32 | u64::from(copy_id))
    }

    pub(crate) fn copy_id(self) -> u32 {
        self.0 as u32
    }

    /// For the ids that salvage could not trace to a file.
    pub(crate) fn of_unknown_copy(self) -> Self {
        self.in_copy(u32::MAX)
    }

    /// Whether an id with this tag is one that had `other` where it was taken from.
    #[inline]
    pub(crate) fn covers(self, other: Self) -> bool {
        self == other || self == other.of_unknown_copy()
    }

    /// What all the files of the store have in common. It tags the ids that format 1 gave out.
    #[inline]
    pub(crate) fn family(self) -> Self {
        self.in_copy(0)
    }
}

/// Whether a reference keeps a loose object alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Strength {
    Strong,
    Weak,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub(crate) store: StoreTag,
    pub(crate) soup: SoupNumber,
    pub(crate) name: NameId,
    pub(crate) id: Id,
}

impl Address {
    pub(crate) const BYTES: usize = 24;

    #[inline]
    pub(crate) fn to_bytes(self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[..8].copy_from_slice(&self.store.0.to_le_bytes());
        bytes[8..16].copy_from_slice(&self.id.to_le_bytes());
        bytes[16..20].copy_from_slice(&self.soup.0.to_le_bytes());
        bytes[20..].copy_from_slice(&self.name.0.to_le_bytes());
        bytes
    }

    #[inline]
    pub(crate) fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (store, rest) = bytes.split_first_chunk()?;
        let (id, rest) = rest.split_first_chunk()?;
        let (soup, name) = rest.split_first_chunk()?;
        Some(Self {
            store: StoreTag(u64::from_le_bytes(*store)),
            id: u64::from_le_bytes(*id),
            soup: SoupNumber(u32::from_le_bytes(*soup)),
            name: NameId(u32::from_le_bytes(name.try_into().ok()?)),
        })
    }

    /// Orders by id, then by store and soup. A name counts only where there is nothing else, since it
    /// can change, and can mean another soup in each store.
    pub(super) fn compare(&self, other: &Self) -> Ordering {
        let key = |address: &Self| (address.id, address.store, address.soup);
        key(self).cmp(&key(other)).then_with(|| match self.soup {
            SoupNumber::UNKNOWN if self.name != other.name => {
                self.name.text().cmp(&other.name.text())
            }
            _ => Ordering::Equal,
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name.text() {
            Some(name) => write!(f, "{name}/{}", self.id),
            None if self.soup == SoupNumber::LOOSE => write!(f, "@{}", self.id),
            None => write!(f, "#{}/{}", self.soup.0, self.id),
        }
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bad = |cause| Error::BadReference { text: text.chars().take(300).collect(), cause };
        let bad_form = || bad("expected SOUP/ID, such as people/17, or @ID for a loose object");
        let (soup, name, id) = if let Some(id) = text.strip_prefix('@') {
            (SoupNumber::LOOSE, NameId::NONE, id)
        } else {
            let (soup, id) = text.rsplit_once('/').ok_or_else(bad_form)?;
            if let Some(number) = soup.strip_prefix('#') {
                let number = digits(number).filter(|&n| n != SoupNumber::UNKNOWN.0);
                (SoupNumber(number.ok_or_else(bad_form)?), NameId::NONE, id)
            } else {
                check_soup_name(soup).map_err(|_| bad_form())?;
                let name = NameId::of_text(soup).ok_or_else(|| bad("no soup has this name"))?;
                (SoupNumber::UNKNOWN, name, id)
            }
        };
        let id = parse_id(id).ok_or_else(|| bad("an id is a whole number from 1 up"))?;
        Ok(Self { store: StoreTag::ANY, soup, name, id })
    }
}

pub(crate) fn parse_id(text: &str) -> Option<Id> {
    digits(text).filter(|&id| id > 0)
}

fn digits<N: FromStr>(text: &str) -> Option<N> {
    text.parse().ok().filter(|_| !text.starts_with('+'))
}
