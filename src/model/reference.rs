//! Typed references, strong and weak.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::address::{Address, SoupNumber, Strength};
use super::marker::{Marked, Marker, SerdeError};
use super::owned::OwnedValue;
use crate::error::Error;

/// A reference to an entry or a loose object that holds a `T`.
///
/// It is a small `Copy` value that outlives snapshots. As a field of a stored struct it is a link
/// in the object graph, and keeps a loose object alive. Once its target is removed it resolves to
/// nothing, and never to another object.
///
/// It prints and parses as `people/17`, or `@17` for a loose object, and serde formats other than
/// the store see that text. A reference taken from one store is refused by any other; one parsed
/// from text means whatever has that name in the store that it is given to. So parsed text is
/// equal only to the same text. [`Soup::parse`](crate::Soup::parse) gives a reference into one soup,
/// and [`View::resolve`](crate::View::resolve) the one that parsed text means.
///
/// ```
/// use smolsoup::{Ref, Store};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let names = tx.soup::<String>("names")?;
/// let ada = tx.add(names, &"Ada".to_string())?;
///
/// assert_eq!(ada.to_string(), "names/1");
/// assert_eq!(names.parse("names/1")?, ada);
/// let parsed: Ref<String> = "names/1".parse()?;
/// assert_eq!(tx.load(parsed)?.as_deref(), Some("Ada"));
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct Ref<T = OwnedValue> {
    pub(crate) address: Address,
    target: PhantomData<fn() -> T>,
}

/// A reference that does not keep a loose object alive.
///
/// Use it for back pointers and caches. In all else it is like [`Ref`].
///
/// ```
/// use smolsoup::Store;
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let cached = tx.add_loose(&42)?.downgrade();
/// tx.set_root("cache", &cached)?;
/// assert_eq!(tx.load(cached)?, Some(42));
///
/// tx.collect()?;
/// assert_eq!(tx.load(cached)?, None);
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct Weak<T = OwnedValue> {
    pub(crate) address: Address,
    target: PhantomData<fn() -> T>,
}

impl<T> Ref<T> {
    /// A weak reference to the same object.
    pub fn downgrade(self) -> Weak<T> {
        Weak::new(self.address)
    }
}

/// Whether the object still exists is found out when the result is read or stored.
impl<T> From<Weak<T>> for Ref<T> {
    fn from(weak: Weak<T>) -> Self {
        Self::new(weak.address)
    }
}

macro_rules! reference {
    ($type:ident, $strength:expr) => {
        impl<T> $type<T> {
            #[inline]
            pub(crate) fn new(address: Address) -> Self {
                Self { address, target: PhantomData }
            }

            /// The target's id: the 17 of `people/17`.
            pub fn id(self) -> u64 {
                self.address.id
            }

            /// The name that the target's soup had when this reference was read. `None` for a
            /// loose object or a dropped soup.
            pub fn soup_name(self) -> Option<&'static str> {
                self.address.name.text()
            }

            /// Whether the target is a loose object, not an entry of a soup.
            pub fn is_loose(self) -> bool {
                self.address.soup == SoupNumber::LOOSE
            }

            /// The same reference, expecting another type. Types are checked when decoding.
            pub fn cast<U>(self) -> $type<U> {
                $type::new(self.address)
            }

            /// The same reference, expecting any value.
            pub fn untyped(self) -> $type {
                self.cast()
            }
        }

        impl<T> Clone for $type<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $type<T> {}

        impl<T> PartialEq for $type<T> {
            fn eq(&self, other: &Self) -> bool {
                self.cmp(other).is_eq()
            }
        }

        impl<T> Eq for $type<T> {}

        impl<T> PartialOrd for $type<T> {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }

        impl<T> Ord for $type<T> {
            fn cmp(&self, other: &Self) -> Ordering {
                self.address.compare(&other.address)
            }
        }

        impl<T> Hash for $type<T> {
            fn hash<H: Hasher>(&self, state: &mut H) {
                self.address.id.hash(state);
            }
        }

        impl<T> fmt::Display for $type<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.address.to_string())
            }
        }

        impl<T> fmt::Debug for $type<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}({})", stringify!($type), self.address.to_string().escape_debug())
            }
        }

        impl<T> FromStr for $type<T> {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                text.parse().map(Self::new)
            }
        }

        impl<T> Serialize for $type<T> {
            #[inline]
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serialize(self.address, $strength, serializer)
            }
        }

        impl<'de, T> Deserialize<'de> for $type<T> {
            #[inline]
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                Ok(Self::new(deserialize::<T, D>($strength, deserializer)?))
            }
        }
    };
}

reference!(Ref, Strength::Strong);
reference!(Weak, Strength::Weak);

#[inline]
fn serialize<S: Serializer>(
    address: Address,
    strength: Strength,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let name = Marker::Reference(strength).name();
    if SerdeError::is::<S::Error>() {
        serializer.serialize_newtype_struct(name, &Marked::Reference(address, strength))
    } else {
        serializer.serialize_newtype_struct(name, &address.to_string())
    }
}

#[inline]
fn deserialize<'de, T, D: Deserializer<'de>>(
    strength: Strength,
    deserializer: D,
) -> Result<Address, D::Error> {
    if SerdeError::is::<D::Error>() {
        deserializer.deserialize_any(Stored(strength))
    } else {
        let name = Marker::Reference(strength).name();
        Ok(deserializer.deserialize_newtype_struct(name, Printed::<T>(PhantomData))?.address)
    }
}

/// Accepts a stored reference of one strength, and nothing else.
pub(crate) struct Stored(Strength);

impl<'de> de::Visitor<'de> for Stored {
    type Value = Address;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(describe(self.0))
    }

    #[inline]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, inside: D) -> Result<Address, D::Error> {
        inside.deserialize_any(self)
    }

    #[inline]
    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Address, A::Error> {
        let found = match Marked::from_map(map)? {
            Some(Marked::Reference(address, strength)) if strength == self.0 => return Ok(address),
            Some(Marked::Reference(_, strength)) => describe(strength),
            Some(Marked::Symbol(_)) => "a symbol",
            Some(Marked::Number(_)) => "a number",
            None => "a dict",
        };
        Err(de::Error::invalid_type(de::Unexpected::Other(found), &self))
    }
}

fn describe(strength: Strength) -> &'static str {
    match strength {
        Strength::Strong => "a strong reference",
        Strength::Weak => "a weak reference",
    }
}

/// Accepts a reference as other formats hold it. Its value's type tells a tracer what the reference leads to.
struct Printed<T>(PhantomData<T>);

impl<'de, T> de::Visitor<'de> for Printed<T> {
    type Value = Ref<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        PrintedAddress.expecting(f)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inside: D) -> Result<Ref<T>, D::Error> {
        Ok(Ref::new(inside.deserialize_str(PrintedAddress)?))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Ref<T>, E> {
        Ok(Ref::new(PrintedAddress.visit_str(text)?))
    }
}

/// The part of [`Printed`] that need not be compiled for each type of target.
struct PrintedAddress;

impl de::Visitor<'_> for PrintedAddress {
    type Value = Address;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a reference such as \"people/17\"")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Address, E> {
        text.parse().map_err(E::custom)
    }
}
