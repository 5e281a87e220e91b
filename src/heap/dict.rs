//! Reading dicts, whichever form they have, and maps whose keys are not strings.

use std::fmt;

use super::array::{Array, Elements};
use super::block::{Block, BlockKind};
use super::map::Map;
use super::shape::{Key, Shape};
use super::value::{Scope, Value};
use super::word::{WORD_BYTES, Word};

/// Values under string keys, in the order in which the keys were added.
///
/// ```
/// use smolsoup::heap::Heap;
///
/// let heap = Heap::from_json(r#"{"name": "Ada", "age": 36}"#)?;
/// let dict = heap.root().as_dict().unwrap();
/// assert_eq!(dict.keys().collect::<Vec<_>>(), ["name", "age"]);
/// assert_eq!(dict.get("age").as_i64(), Some(36));
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Dict<'h> {
    scope: Scope<'h>,
    pub(super) form: Form<'h>,
}

#[derive(Clone, Copy)]
pub(super) enum Form<'h> {
    Empty,
    /// A pointer to the shape, then the values.
    Shaped {
        shape: Shape<'h>,
        block: Block<'h>,
    },
    Map(Map<'h>),
}

impl<'h> Dict<'h> {
    pub(super) fn empty(scope: Scope<'h>) -> Self {
        Self { scope, form: Form::Empty }
    }

    #[inline]
    pub(super) fn new(scope: Scope<'h>, block: Block<'h>) -> Option<Self> {
        let form = if block.kind == BlockKind::DICT {
            let shape = Shape::at(scope.space, block.word_at(0)?)?;
            if block.payload.len() != (1 + shape.len()) * WORD_BYTES {
                return None;
            }
            Form::Shaped { shape, block }
        } else {
            Form::Map(Map::new(scope, block)?)
        };
        Some(Self { scope, form })
    }

    /// The number of keys.
    #[inline]
    pub fn len(&self) -> usize {
        match &self.form {
            Form::Empty => 0,
            Form::Shaped { shape, .. } => shape.len(),
            Form::Map(map) => map.len(),
        }
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The value under `key`, or a missing value.
    pub fn get(&self, key: &str) -> Value<'h> {
        self.find(Key::new(key.as_bytes()))
    }

    pub(super) fn find(&self, key: Key<'_>) -> Value<'h> {
        let missing = self.scope.immediate(Word::ABSENT);
        match &self.form {
            Form::Empty => missing,
            Form::Shaped { shape, block } => shape
                .slot_of(self.scope.space, key)
                .map_or(missing, |slot| self.scope.slot(block, 1 + slot)),
            Form::Map(map) => match map.search(key.text) {
                Some(search) => search.position.map_or(missing, |position| map.value(position)),
                None => self.scope.immediate(Word::INVALID),
            },
        }
    }

    /// The keys and their values, in order. Allocates nothing.
    #[inline]
    pub fn iter(&self) -> Fields<'h> {
        Fields { dict: *self, position: 0, remaining: self.len() }
    }

    /// The keys, in order. Allocates nothing.
    pub fn keys(&self) -> impl ExactSizeIterator<Item = &'h str> + Clone + use<'h> {
        self.iter().map(|(key, _)| key)
    }

    /// The values, in order.
    pub fn values(&self) -> impl ExactSizeIterator<Item = Value<'h>> + use<'h> {
        self.iter().map(|(_, value)| value)
    }
}

/// The keys and values of a [`Dict`]. A malformed key comes as `""` with an invalid value.
#[derive(Clone)]
pub struct Fields<'h> {
    dict: Dict<'h>,
    position: usize,
    remaining: usize,
}

impl<'h> Fields<'h> {
    /// The next field, with its key not yet checked for UTF-8.
    #[inline(always)]
    pub(super) fn next_raw(&mut self) -> Option<(&'h [u8], Value<'h>)> {
        self.remaining = self.remaining.checked_sub(1)?;
        let scope = self.dict.scope;
        let field = match &self.dict.form {
            Form::Empty => None,
            Form::Shaped { shape, block } => shape
                .key(scope.space, self.position)
                .map(|key| (key, scope.slot(block, 1 + self.position))),
            Form::Map(map) => next_in_map(map, &mut self.position),
        };
        self.position += 1;
        Some(field.unwrap_or((b"", scope.immediate(Word::INVALID))))
    }
}

fn next_in_map<'h>(map: &Map<'h>, position: &mut usize) -> Option<(&'h [u8], Value<'h>)> {
    while *position < map.positions() {
        let key = map.key(*position);
        if !key.is_null() {
            return Some((key.text_bytes()?, map.value(*position)));
        }
        *position += 1;
    }
    None
}

impl<'h> Iterator for Fields<'h> {
    type Item = (&'h str, Value<'h>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = self.next_raw()?;
        Some(match str::from_utf8(key) {
            Ok(key) => (key, value),
            Err(_) => ("", self.dict.scope.immediate(Word::INVALID)),
        })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Fields<'_> {}

impl<'h> IntoIterator for Dict<'h> {
    type Item = (&'h str, Value<'h>);
    type IntoIter = Fields<'h>;

    fn into_iter(self) -> Fields<'h> {
        self.iter()
    }
}

impl fmt::Debug for Dict<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dict({} keys)", self.len())
    }
}

/// A map with a key that is not a string, such as a `HashMap<u32, T>`.
///
/// ```
/// use smolsoup::{Content, heap::Heap};
///
/// let heap = Heap::from_value(&std::collections::BTreeMap::from([(7, "seven")]))?;
/// let Content::Pairs(pairs) = heap.root().content() else { unreachable!() };
/// let (key, value) = pairs.iter().next().unwrap();
/// assert_eq!((key.as_i64(), value.as_str()), (Some(7), Some("seven")));
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Pairs<'h> {
    /// Each key, then its value.
    pub(super) list: Array<'h>,
}

impl<'h> Pairs<'h> {
    pub(super) fn new(scope: Scope<'h>, block: Block<'h>) -> Option<Self> {
        let list = scope.slot(&block, 0).as_array()?;
        (block.payload.len() == WORD_BYTES && list.len() % 2 == 0).then_some(Self { list })
    }

    /// The number of keys.
    pub fn len(&self) -> usize {
        self.list.len() / 2
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    /// The keys and their values, in order.
    pub fn iter(&self) -> impl Iterator<Item = (Value<'h>, Value<'h>)> + use<'h> {
        let mut list: Elements<'h> = self.list.iter();
        std::iter::from_fn(move || Some((list.next()?, list.next()?)))
    }
}
