//! Where the values that are to be packed come from: another heap, or an entry that is being built.

use std::ops::Range;

use crate::heap::arena::Arena;
use crate::heap::array::Array;
use crate::heap::block::BlockKind;
use crate::heap::collector::Collector;
use crate::heap::dict::Dict;
use crate::heap::element::HeapItem;
use crate::heap::fault::Fault;
use crate::heap::value::Place;
use crate::heap::word::{Offset, Tagged, Word};

/// Values that are on their way to the heap `to`.
pub(in crate::heap) trait Unpacked<'u> {
    type Value: Copy;
    type Values: ExactSizeIterator<Item = Self::Value>;
    type Elements: ExactSizeIterator<Item = Self::Value>;

    /// Whether that heap's tally has counted their links already.
    const HAS_TALLIED_LINKS: bool;

    /// The word that the value will have there, if it is plain or a link. Any other word means nothing there.
    fn word(&self, value: Self::Value) -> Word;

    /// The value as a number, if it is one.
    fn item(&self, value: Self::Value) -> HeapItem;

    /// The bytes of a string. A symbol is known by its block, so it cannot lie anywhere else.
    fn text(&self, value: Self::Value) -> Option<&'u [u8]>;

    fn array(&self, value: Self::Value) -> Option<Self::Elements>;

    /// The shape that a dict has there, and its values.
    fn dict(
        &mut self,
        value: Self::Value,
        to: &mut Arena,
    ) -> Result<Option<(Word, Self::Values)>, Fault>;

    /// A pointer to a block for a string that has this `text`, however short that is.
    fn string_block(
        &mut self,
        string: Self::Value,
        text: &[u8],
        to: &mut Arena,
    ) -> Result<Word, Fault>;

    /// Has the word at `at` become the value, now or later.
    fn fill_word(&mut self, at: Offset, value: Self::Value, to: &mut Arena) -> Result<(), Fault>;
}

/// The members of a container of the old heap.
pub(in crate::heap) struct Members<C> {
    container: C,
    positions: Range<usize>,
}

macro_rules! members {
    ($($container:ident::$method:ident),+) => {$(
        impl Iterator for Members<$container<'_>> {
            type Item = Place;

            #[inline(always)]
            fn next(&mut self) -> Option<Place> {
                let position = self.positions.next()?;
                Some(self.container.$method(position).place)
            }

            #[inline]
            fn size_hint(&self) -> (usize, Option<usize>) {
                self.positions.size_hint()
            }
        }

        impl ExactSizeIterator for Members<$container<'_>> {}
    )+};
}

members!(Array::get, Dict::value_at);

impl<'h> Unpacked<'h> for Collector<'h> {
    type Value = Place;
    type Values = Members<Dict<'h>>;
    type Elements = Members<Array<'h>>;

    const HAS_TALLIED_LINKS: bool = false;

    #[inline(always)]
    fn word(&self, value: Place) -> Word {
        match value.word().tagged() {
            Tagged::Link(link) => Word::link(self.relinked(link)).unwrap_or(Word::INVALID),
            _ => value.word(),
        }
    }

    #[inline(always)]
    fn item(&self, value: Place) -> HeapItem {
        self.old(value).item()
    }

    #[inline(always)]
    fn text(&self, value: Place) -> Option<&'h [u8]> {
        let value = self.old(value);
        match value.place.word().target() {
            Some(_) => {
                value.block().filter(|own| own.kind == BlockKind::STRING).map(|own| own.payload)
            }
            None => value.text_bytes(),
        }
    }

    #[inline(always)]
    fn array(&self, value: Place) -> Option<Self::Elements> {
        let array = self.old(value).as_array()?;
        Some(Members { positions: 0..array.len(), container: array })
    }

    #[inline(always)]
    fn dict(
        &mut self,
        value: Place,
        to: &mut Arena,
    ) -> Result<Option<(Word, Self::Values)>, Fault> {
        let Some(dict) = self.old(value).as_dict() else { return Ok(None) };
        let shape = self.shape_of(&dict, to)?;
        Ok(shape.map(|shape| (shape, Members { positions: 0..dict.len(), container: dict })))
    }

    #[inline(always)]
    fn string_block(&mut self, string: Place, text: &[u8], to: &mut Arena) -> Result<Word, Fault> {
        match string.word().target() {
            Some(at) if Word::string(text).is_none() => self.evacuate_string(at, text, to),
            _ => to.string_block(text),
        }
    }

    #[inline]
    fn fill_word(&mut self, at: Offset, value: Place, to: &mut Arena) -> Result<(), Fault> {
        self.copy_into(value, at, to);
        Ok(())
    }
}
