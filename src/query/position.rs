//! A place in the order of a query's results.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::error::Error;
use crate::index::key::MISSING;
use crate::model::Id;

/// Where an entry sorts: its key in the query's order, which is empty for the order of ids.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Spot {
    pub(super) key: Vec<u8>,
    pub(super) id: Id,
}

impl Spot {
    pub(super) fn has_no_key(&self) -> bool {
        self.key.first() == Some(&MISSING)
    }

    /// Entries with no key are last in both directions.
    pub(super) fn compare(&self, other: &Self, is_reversed: bool) -> Ordering {
        let ascending = (&self.key, self.id).cmp(&(&other.key, other.id));
        self.has_no_key().cmp(&other.has_no_key()).then(if is_reversed {
            ascending.reverse()
        } else {
            ascending
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum CursorPlace {
    #[default]
    Start,
    /// With the number of the store, in a union.
    At(Spot, usize),
    End,
}

/// Where a cursor stands, to be resumed with the same query in a later snapshot.
///
/// It holds the entry's key and id, so it stays good when that entry is gone. It prints and parses
/// as text that is safe in a URL, and serde sees that text. The text does not hide the key.
/// A cursor that is resumed at a position from another order refuses to move.
///
/// ```
/// # let mut tx = smolsoup::Store::temporary()?.write()?;
/// # let numbers = tx.soup::<u8>("numbers")?;
/// # for n in [30, 10, 20] { tx.add(numbers, &n)?; }
/// let query = smolsoup::Query::on(numbers).order_by("");
/// let mut cursor = query.cursor();
/// let ten = cursor.next(&tx)?.unwrap().reference();
/// let token = cursor.position().to_string();
/// tx.remove(ten)?;
///
/// let mut resumed = query.cursor();
/// resumed.resume(token.parse()?);
/// assert_eq!(resumed.next(&tx)?.unwrap().load()?, 20);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub(super) place: CursorPlace,
    /// The [fingerprint](super::spec::Spec::order_fingerprint) of the order that its key is in, if it has a key.
    pub(super) order: Option<u32>,
}

impl Position {
    pub(crate) const END: Self = Self { place: CursorPlace::End, order: None };
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            CursorPlace::Start => f.write_str("start"),
            CursorPlace::End => f.write_str("end"),
            CursorPlace::At(spot, member) => {
                write!(f, "{}.{member}.{}", spot.id, BASE64_URL_SAFE_NO_PAD.encode(&spot.key))?;
                self.order.map_or(Ok(()), |order| write!(f, ".{order:x}"))
            }
        }
    }
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let at = || {
            let (id, rest) = text.split_once('.')?;
            let (member, rest) = rest.split_once('.')?;
            // Users may have kept positions from releases that wrote no order.
            let (key, order) = match rest.split_once('.') {
                Some((key, order)) => (key, Some(u32::from_str_radix(order, 16).ok()?)),
                None => (rest, None),
            };
            let spot = Spot { key: BASE64_URL_SAFE_NO_PAD.decode(key).ok()?, id: id.parse().ok()? };
            Some(Self { place: CursorPlace::At(spot, member.parse().ok()?), order })
        };
        match text {
            "start" => Ok(Self::default()),
            "end" => Ok(Self::END),
            _ => at().ok_or_else(|| Error::BadPosition { text: text.chars().take(100).collect() }),
        }
    }
}

impl Serialize for Position {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Position {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
