//! JSON into and out of a heap, as a stream, with no tree in between.

mod descend;
mod input;
mod label;
mod number;
mod read;
mod special;
mod write;

pub(crate) use label::Label;
pub(crate) use read::{Gap, JsonReader, RawText, WholeText, read_string_prefix};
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
