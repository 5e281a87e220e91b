//! Telling that two values are the same without reading either.

use super::space::Space;
use super::value::Value;
use super::word::{Tagged, Word};

/// A word and its heap. Values that [have one](Value::has_identity) are equal if these are.
#[derive(Clone, Copy)]
struct Identity<'h> {
    space: &'h Space,
    word: Word,
}

impl Identity<'_> {
    /// Its place in a small table.
    #[inline]
    fn place_among(self, places: usize) -> usize {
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
    fn identity(self) -> Identity<'h> {
        Identity { space: self.scope.space, word: self.place.word() }
    }

    /// The numbers of a packed array all have the same word, and so have inline texts of one length.
    #[inline]
    fn has_identity(self) -> bool {
        let word = self.place.word();
        !word.is_inline()
            && !matches!(word.tagged(), Tagged::Element(_) | Tagged::Absent | Tagged::Invalid)
    }
}

const KNOWN_VALUES: usize = 64;

/// What has been worked out about some values. A heap has equal strings once, so most repeats have one word.
pub(crate) struct KnownValues<'h, T>([Option<(Identity<'h>, T)>; KNOWN_VALUES]);

impl<'h, T: Copy> KnownValues<'h, T> {
    pub(crate) fn new() -> Self {
        Self([None; KNOWN_VALUES])
    }

    #[inline]
    pub(crate) fn get(&self, value: Value<'h>) -> Option<T> {
        let identity = value.identity();
        let (known, result) = self.0[identity.place_among(KNOWN_VALUES)]?;
        (known == identity).then_some(result)
    }

    /// A missing value may lie beyond a reference, so its result holds for no other.
    #[inline]
    pub(crate) fn insert(&mut self, value: Value<'h>, result: T) -> T {
        if value.has_identity() {
            self.0[value.identity().place_among(KNOWN_VALUES)] = Some((value.identity(), result));
        }
        result
    }
}
