//! Telling that two values are the same without reading either.

use super::space::Space;
use super::value::Value;
use super::word::{Tagged, Word};

/// A word and its heap. Values that [have one](Value::has_identity) are equal if these are.
#[derive(Clone, Copy)]
pub(crate) struct Identity<'h> {
    space: &'h Space,
    word: Word,
}

impl Identity<'_> {
    /// Its place in a small table.
    #[inline]
    pub(crate) fn place_among(self, places: usize) -> usize {
        (self.word.bits().wrapping_mul(0x9E37_79B9) >> 24) as usize % places
    }
}

impl PartialEq for Identity<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.word == other.word && std::ptr::eq(self.space, other.space)
    }
}

impl<'h> Value<'h> {
    #[inline]
    pub(crate) fn identity(self) -> Identity<'h> {
        Identity { space: self.scope.space, word: self.place.word() }
    }

    /// The numbers of a packed array all have the same word.
    #[inline]
    pub(crate) fn has_identity(self) -> bool {
        !matches!(self.place.word().tagged(), Tagged::Element(_) | Tagged::Absent | Tagged::Invalid)
    }
}
