//! Changing dicts. A long map is cut into segments on its first change.

use super::array::Splice;
use crate::heap::arena::Arena;
use crate::heap::block::BlockKind;
use crate::heap::dict::Dict;
use crate::heap::element::HeapItem;
use crate::heap::fault::Fault;
use crate::heap::intern::ShapeKeys;
use crate::heap::map::Map;
use crate::heap::value::{Place, Value};
use crate::heap::word::{WORD_BYTES, Word};

/// A dict with more keys than this is not copied whole for a change.
const MAX_FLAT_LEN: usize = 256;

impl Arena {
    /// Gives a key a new value, or with `None` removes it. What that displaces is the caller's to discard.
    ///
    /// A new key goes last, unless `position` asks for another place.
    #[inline]
    pub(super) fn change_field(
        &mut self,
        dict: Word,
        field: Place,
        key: &str,
        value: Option<HeapItem>,
        position: Option<usize>,
    ) -> Result<Word, Fault> {
        let block = self.space.follow(dict);
        let is_flat = || {
            self.read_dict(dict).map(|own| {
                own.len() <= MAX_FLAT_LEN && !matches!(own.as_map(), Some(Map::Segmented { .. }))
            })
        };
        if let (Some(block), Some(value)) = (block, value)
            && field.word() != Word::ABSENT
            && (block.kind == BlockKind::DICT || is_flat()?)
        {
            return self.copy_with_word(
                dict,
                field.at().index().wrapping_sub(block.at.index()) / WORD_BYTES,
                value,
            );
        }
        if self.read_dict(dict)?.len() > MAX_FLAT_LEN {
            self.change_long_map(dict, key, value, position)
        } else {
            self.rebuild_dict(dict, key, value, position)
        }
    }

    fn read_dict(&self, word: Word) -> Result<Dict<'_>, Fault> {
        self.value(word.into()).as_dict().ok_or(Fault::Malformed)
    }

    /// Copies a block with one of its words replaced.
    #[inline]
    fn copy_with_word(&mut self, old: Word, slot: usize, item: HeapItem) -> Result<Word, Fault> {
        let new = self.word_for(item)?;
        let block = self.space.follow(old).ok_or(Fault::Malformed)?;
        let kind = block.kind;
        let from = block.at;
        let len = block.payload.len();
        let words = block.word_count();
        if slot >= words {
            return Err(Fault::Malformed);
        }
        self.note_copy_of(block.payload);
        self.tally.dead_bytes += block.total_bytes();
        let pointer = self.begin(kind, len)?;
        let to = self.space.end();
        self.space.repeat(from, len);
        for (i, bytes) in self.space.tail_from(to).as_chunks_mut().0[..words].iter_mut().enumerate()
        {
            let word = if i == slot { new } else { Word::load(*bytes, from + i * WORD_BYTES) };
            *bytes = word.store(to + i * WORD_BYTES);
        }
        Ok(pointer)
    }

    fn rebuild_dict(
        &mut self,
        word: Word,
        key: &str,
        value: Option<HeapItem>,
        position: Option<usize>,
    ) -> Result<Word, Fault> {
        self.note_copy_of_dict(word)?;
        let dict = self.read_dict(word)?;
        let mut fields = Vec::from_iter(dict.iter().map(|(key, value)| (key, kept(value))));
        match (fields.iter().position(|(own, _)| *own == key), value) {
            (Some(at), Some(value)) => fields[at].1 = value,
            (Some(at), None) => _ = fields.remove(at),
            (None, Some(value)) => {
                fields.insert(position.unwrap_or(usize::MAX).min(fields.len()), (key, value))
            }
            (None, None) => {}
        }
        let mut keys = Vec::new();
        let mut values = Vec::new();
        for (key, value) in fields {
            ShapeKeys::push(key.as_bytes(), &mut keys);
            values.push(value);
        }
        self.tally.dead_bytes += match dict.as_map() {
            Some(map) => keys.len() + map.positions() * 3 * WORD_BYTES,
            _ => (1 + dict.len()) * WORD_BYTES,
        };
        self.dict(ShapeKeys(&keys), &mut values)
    }

    /// Notes all that goes into a new form of a dict: its block, its keys, and the words of its values.
    fn note_copy_of_dict(&self, word: Word) -> Result<(), Fault> {
        if let Some(block) = self.space.follow(word) {
            self.note_copy_of(block.payload);
        }
        for (key, value) in self.read_dict(word)? {
            self.note_copy_of(key.as_bytes());
            self.note_copy_of(
                self.space.bytes_from(value.place.at()).get(..WORD_BYTES).unwrap_or_default(),
            );
            self.note_kept(value);
        }
        Ok(())
    }

    fn change_long_map(
        &mut self,
        word: Word,
        key: &str,
        value: Option<HeapItem>,
        position: Option<usize>,
    ) -> Result<Word, Fault> {
        let map = self.read_dict(word)?.as_map().ok_or(Fault::Malformed)?;
        if map.positions() > 2 * map.len() {
            return self.rebuild_dict(word, key, value, position);
        }
        let search = map.search(key.as_bytes()).ok_or(Fault::Malformed)?;
        let end = map.positions();
        // The other keys keep their positions, so only that of a removed one can be taken.
        let vacancy = position.filter(|&position| position < end && map.key(position).is_null());
        let [mut keys, mut values, mut order] = self.lists_of_map(word)?;
        match (search.position, value) {
            (None, None) => {}
            (Some(at), Some(value)) => values = self.splice(values, &[(at, Splice::Set(value))])?,
            (Some(at), None) => {
                self.tally.dead_bytes += key.len();
                keys = self.splice(keys, &[(at, Splice::Set(HeapItem::NULL))])?;
                values = self.splice(values, &[(at, Splice::Set(HeapItem::NULL))])?;
                order = self.splice(order, &[(search.rank, Splice::Remove)])?;
            }
            (None, Some(value)) => {
                let key = HeapItem::Word(self.string(key.as_bytes())?);
                let at = vacancy.unwrap_or(end);
                let put = if vacancy.is_some() { Splice::Set } else { Splice::Insert };
                keys = self.splice(keys, &[(at, put(key))])?;
                values = self.splice(values, &[(at, put(value))])?;
                order =
                    self.splice(order, &[(search.rank, Splice::Insert(HeapItem::Int(at as i64)))])?;
            }
        }
        self.block_of_words(BlockKind::SEGMENTED_MAP, &[keys, values, order])
    }

    /// The keys, values and order of a map that is about to be replaced, as arrays.
    fn lists_of_map(&mut self, word: Word) -> Result<[Word; 3], Fault> {
        let block = self.space.follow(word).ok_or(Fault::Malformed)?;
        self.note_copy_of(block.payload);
        self.tally.dead_bytes += block.total_bytes();
        let Some(map @ Map::Flat { len, .. }) = self.read_dict(word)?.as_map() else {
            let list = |slot| block.word_at(slot * WORD_BYTES).ok_or(Fault::Malformed);
            return Ok([list(0)?, list(1)?, list(2)?]);
        };
        self.note_copy_of_dict(word)?;
        let mut keys: Vec<_> = (0..len).map(|at| kept(map.key(at))).collect();
        let mut values: Vec<_> = (0..len).map(|at| map.value(at).item()).collect();
        let order = (0..len).map(|rank| map.position(rank).map(|at| HeapItem::Int(at as i64)));
        let mut order: Vec<_> = order.collect::<Option<_>>().ok_or(Fault::Malformed)?;
        Ok([
            self.array_in_segments(&mut keys)?,
            self.array_in_segments(&mut values)?,
            self.array_in_segments(&mut order)?,
        ])
    }
}

/// A value as an item of a new dict, in the block that it has if it has one.
fn kept(value: Value<'_>) -> HeapItem {
    if value.place.word().target().is_some() {
        HeapItem::Word(value.place.word())
    } else {
        value.item()
    }
}
