//! A heap on its own, with one root and no file.

use std::fmt;

use bytes::Bytes;
use serde::Serialize;

use super::arena::{Arena, Tally};
use super::builder::Source;
use super::collector::Collector;
use super::detached::Detached;
use super::edit::PathEdit;
use super::fault::MAX_HEAP_BYTES;
use super::field::ToPath;
use super::inspect::{BlockInfo, LiveBlocks};
use super::json::{Dialect, WholeText};
use super::link::NumbersOnly;
use super::serde::Serialized;
use super::space::Space;
use super::validate::validate_interned;
use super::value::{Scope, Value};
use super::word::{Offset, Word};
use crate::error::{Error, Result};

/// The start of a saved heap. The last byte is the format's version.
const MAGIC: &[u8; 8] = b"smolhea\x01";

/// One value, and everything in it, in a compact range of bytes.
///
/// A change adds blocks and leaves the old ones as garbage, until [`collect`](Self::collect).
///
/// ```
/// use smolsoup::heap::Heap;
///
/// let mut heap = Heap::from_json(r#"{"name": "Ada", "scores": [1, 2]}"#)?;
/// heap.push("scores", &300)?;
/// heap.set("address.zip", "94110")?;
/// heap.collect()?;
///
/// let reopened = Heap::from_bytes(heap.to_bytes())?;
/// assert_eq!(
///     reopened.root().to_json()?,
///     r#"{"name":"Ada","scores":[1,2,300],"address":{"zip":"94110"}}"#,
/// );
/// # Ok::<(), smolsoup::Error>(())
/// ```
///
/// A value borrows its heap, so it cannot be kept across a collection:
///
/// ```compile_fail,E0502
/// let mut heap = smolsoup::heap::Heap::from_json(r#"{"name": "Ada"}"#)?;
/// let name = heap.root().get("name");
/// heap.collect()?;
/// println!("{name}");
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct Heap {
    value: Detached,
    interned: Word,
}

impl Default for Heap {
    fn default() -> Self {
        Self { value: Detached::nameless(Arena::default(), Word::NULL), interned: Word::NULL }
    }
}

impl Heap {
    /// A heap whose root is null.
    pub fn new() -> Self {
        Self::default()
    }

    /// A heap that holds any value that serde can write.
    ///
    /// # Errors
    /// If the value is past a limit, or its `Serialize` fails.
    pub fn from_value(value: &(impl Serialize + ?Sized)) -> Result<Self> {
        Self::from_source(Serialized(&value))
    }

    /// A heap that holds one JSON value, exactly: see [`Value::to_json`] for the way back.
    ///
    /// # Errors
    /// [`Error::Json`], with the line, column and cause.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        Self::from_json_in(Dialect::Plain, json)
    }

    /// Like [`from_json`](Self::from_json), in a given dialect.
    ///
    /// # Errors
    /// [`Error::Json`], with the line, column and cause.
    pub fn from_json_in(dialect: Dialect, json: impl AsRef<[u8]>) -> Result<Self> {
        Self::from_source(WholeText(json.as_ref(), dialect))
    }

    pub(crate) fn from_source(source: impl Source) -> Result<Self> {
        let mut heap = Self::new();
        heap.change(super::Path::new(), PathEdit::Set(source))?;
        Ok(heap)
    }

    /// Reopens what [`to_bytes`](Self::to_bytes) gave, without copying it.
    ///
    /// # Errors
    /// If the bytes are not a heap, or any value in it is malformed. There is no checksum, so
    /// damage that leaves a well-formed value is not noticed.
    pub fn from_bytes(bytes: Vec<u8>) -> Result<Self> {
        let not_a_heap = |cause| Error::NotAHeap { cause };
        let rest =
            bytes.strip_prefix(&MAGIC[..7]).ok_or(not_a_heap("they do not start as one does"))?;
        let (&[version], rest) =
            rest.split_first_chunk().ok_or(not_a_heap("they are cut short"))?;
        if version != MAGIC[7] {
            return Err(not_a_heap("they have a newer format version"));
        }
        let (&[len, root, interned, ..], _) = rest.as_chunks() else {
            return Err(not_a_heap("they are cut short"));
        };
        let body = Bytes::from(bytes).slice(MAGIC.len() + 12..);
        if body.len() != u32::from_le_bytes(len) as usize || body.len() > MAX_HEAP_BYTES {
            return Err(not_a_heap("they are cut short, or run on past its end"));
        }
        let [root, interned] = [root, interned].map(|word| Word::load(word, Offset(0)));
        let heap = Self {
            value: Detached::nameless(
                Arena::over(Space::new(body), interned, Tally::default()),
                root,
            ),
            interned,
        };
        heap.root().validate()?;
        validate_interned(heap.value.arena.space(), interned)?;
        Ok(heap)
    }

    /// The heap as it is, garbage included, behind a 20-byte header.
    pub fn to_bytes(&self) -> Vec<u8> {
        let space = self.value.arena.space();
        let [root, interned] = [self.value.root, self.interned].map(|word| word.store(Offset(0)));
        [MAGIC, &space.end().0.to_le_bytes()[..], &root, &interned, space.frozen(), space.tail()]
            .concat()
    }

    /// The value that the heap holds.
    #[inline]
    pub fn root(&self) -> Value<'_> {
        self.value.value()
    }

    /// The size of the heap's blocks, garbage included.
    pub fn used_bytes(&self) -> usize {
        self.value.arena.space().len()
    }

    /// Sets the value at `path`, making dicts where keys are missing. `""` is the root.
    ///
    /// # Errors
    /// If the path leads through something else, or the value is past a limit. Nothing changes.
    pub fn set(&mut self, path: impl ToPath, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.change(path, PathEdit::Set(Serialized(&value))).map(drop)
    }

    /// Adds to the end of the array at `path`, making one if there is nothing there.
    ///
    /// # Errors
    /// As for [`set`](Self::set).
    pub fn push(&mut self, path: impl ToPath, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.change(path, PathEdit::Push(Serialized(&value))).map(drop)
    }

    /// Inserts into an array at the index that `path` ends with, as in `tags[0]`.
    ///
    /// # Errors
    /// As for [`set`](Self::set).
    pub fn insert(&mut self, path: impl ToPath, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.change(path, PathEdit::Insert(Serialized(&value))).map(drop)
    }

    /// Removes the key or element at `path`, and says whether it was there.
    ///
    /// # Errors
    /// If `path` is empty or not a path.
    pub fn remove(&mut self, path: impl ToPath) -> Result<bool> {
        self.change(path, PathEdit::<Serialized<'_>>::Remove)
    }

    fn change(&mut self, path: impl ToPath, change: PathEdit<impl Source>) -> Result<bool> {
        let path = path.to_path()?;
        let changed = self.value.arena.attempt(|arena| {
            let change =
                change.written(&path, |source, depth| arena.build(&NumbersOnly, depth, source))?;
            let root = arena.edit(self.value.root.into(), &path, change)?;
            Ok::<_, Error>(root.zip(Some(arena.list_interned()?)))
        })?;
        (self.value.root, self.interned) = changed.unwrap_or((self.value.root, self.interned));
        Ok(changed.is_some())
    }

    /// Copies what is live to new memory, and drops the rest.
    ///
    /// # Errors
    /// If the heap is malformed.
    pub fn collect(&mut self) -> Result<()> {
        let mut arena = Arena::default();
        let live_bytes = self.used_bytes().saturating_sub(self.value.arena.tally.dead_bytes);
        arena.reserve(live_bytes + live_bytes / 16);
        arena.reserve_strings_of(&self.value.arena);
        let root = Collector::of_whole_heap(self.value.arena.space())
            .copy_root(self.value.root.into(), &mut arena)?;
        *self = Self { interned: arena.list_interned()?, value: Detached::nameless(arena, root) };
        Ok(())
    }

    /// Every block, in order, with its contents.
    ///
    /// # Errors
    /// If the heap is malformed.
    pub fn blocks(&self) -> Result<Vec<BlockInfo>> {
        let space = self.value.arena.space();
        let mut live = LiveBlocks::default();
        live.add_value(space, self.value.root)?;
        live.add_interned(space, self.interned);
        Ok(live.list(Scope::nameless(space), true, |_| ("unknown", String::new()))?)
    }
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Heap").field(&self.root()).finish()
    }
}
