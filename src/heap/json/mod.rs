//! JSON into and out of a heap, as a stream, with no tree in between.

mod descend;
mod input;
mod label;
mod number;
mod read;
mod special;
mod write;

use std::io::Write;

use serde::Serialize;

use super::Detached;
use crate::error::Result;
use crate::model::OwnedValue;
pub(crate) use label::Label;
pub(crate) use read::{Gap, JsonReader, RawText, TextWithDigits, WholeText, read_string_prefix};
pub(super) use write::write_string;

/// How JSON stands for the values that it lacks, such as references and blobs.
///
/// ```
/// use smolsoup::{Dialect, heap::Heap};
///
/// let heap = Heap::from_value(&0.1_f32)?;
/// let mut typed = Vec::new();
/// heap.root().write_json(Dialect::Typed, &mut typed)?;
/// assert_eq!(typed, br#"{"$f32":0.1}"#);
/// assert_eq!(heap.root().to_json()?, "0.1");
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Dialect {
    /// JSON is data. A reference is written as `{"$ref":"people/17"}`, and that is read as a dict.
    #[default]
    Plain,
    /// Every value survives the round trip. A dict's own `$ref` key is written as `$$ref`.
    Typed,
}

impl Dialect {
    /// Reads one value from JSON, with no store. A reference in it goes by its soup's name.
    ///
    /// ```
    /// use smolsoup::{Dialect, value};
    ///
    /// let bytes = Dialect::Typed.read(r#"{"$blob": "AQI="}"#)?;
    /// let mut json = Vec::new();
    /// Dialect::Typed.write(&value!({"key": bytes}), &mut json)?;
    /// assert_eq!(json, br#"{"key":{"$blob":"AQI="}}"#);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn read(self, json: impl AsRef<[u8]>) -> Result<OwnedValue> {
        Detached::from_source(WholeText(json.as_ref(), self))?.value().decode()
    }

    /// Writes a value as JSON, just as it would be printed from a store.
    pub fn write(self, value: &(impl Serialize + ?Sized), out: impl Write) -> Result<()> {
        Detached::of(value)?.value().write_json(self, out)
    }
}
