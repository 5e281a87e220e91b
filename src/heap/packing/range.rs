//! The values that a survey has seen in a field, for as long as narrow words can hold them.

use crate::heap::element::HeapItem;
use crate::heap::layout::Narrow;
use crate::heap::word::{MAX_DECIMAL_SCALE, Offset, Tagged, Word};

/// Words that differ only in a number, which is `shift` bits up.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Family {
    /// The word whose number is 0.
    origin: Word,
    shift: u8,
}

impl Family {
    /// The family of a word, and its number there.
    fn of(word: Word) -> Option<(Self, i64)> {
        let (shift, number) = match word.tagged() {
            Tagged::Int(n) => (1, n.into()),
            Tagged::Pointer(at) => (2, at.0.into()),
            Tagged::Bool(value) => (3, value.into()),
            Tagged::Link(link) => (8, link.id as i64),
            _ => word.decimal_scale().map(|_| (8, (word.bits() as i32 >> 8).into()))?,
        };
        let origin = Word::from_bits(word.bits().wrapping_sub((number as u32) << shift));
        Some((Self { origin, shift }, number))
    }

    fn word(self, number: i64) -> Word {
        Word::from_bits(self.origin.bits().wrapping_add((number as u32) << self.shift))
    }
}

/// The numbers that a layout has room for.
#[derive(Clone, Copy)]
struct Room {
    low: i64,
    width: u8,
}

impl Room {
    fn high(self) -> i64 {
        self.low + (1 << self.width) - 1
    }
}

pub(super) struct NarrowRange {
    family: Family,
    min: i64,
    max: i64,
    /// How many values since the last layout were the greatest yet, as ids and times are, and how many were not.
    rises: u32,
    others: u32,
    /// As in the last layout.
    room: Option<Room>,
}

impl NarrowRange {
    /// `None` unless a narrow word can hold `item`. A pointer must be to a string.
    pub(super) fn of(item: HeapItem) -> Option<Self> {
        let (family, number) = Family::of(word_of(item, 0)?)?;
        Some(Self { family, min: number, max: number, rises: 0, others: 0, room: None })
    }

    /// For strings that are yet to be written from `at` on.
    pub(super) fn of_strings_from(at: Offset) -> Self {
        Self::of(HeapItem::Word(Word::pointer(at))).expect("pointers are a family")
    }

    pub(super) fn is_of_strings(&self) -> bool {
        self.family.origin.target().is_some()
    }

    /// Takes in another value. `None` if no narrow word can hold that with the others.
    pub(super) fn include(&mut self, item: HeapItem) -> Option<()> {
        let scale = self.family.origin.decimal_scale();
        let word = word_of(item, scale.unwrap_or(0))?;
        let (family, number) = Family::of(word)?;
        if family != self.family {
            let finer = word.decimal_scale()?;
            let rescaled = |number| {
                let word = Word::decimal_of(self.family.word(number).decimal()?, finer)?;
                Some(Family::of(word)?.1)
            };
            let min = rescaled(self.min)?;
            let max = rescaled(self.max)?;
            *self = Self { family, min, max, room: None, ..*self };
        }
        if number > self.max {
            self.rises += 1;
        } else {
            self.others += 1;
        }
        self.min = self.min.min(number);
        self.max = self.max.max(number);
        Some(())
    }

    fn is_rising(&self) -> bool {
        self.rises > 1 + 2 * self.others
    }

    /// The greatest number to be expected soon.
    fn reach(&self) -> i64 {
        if self.is_rising() { self.max + (self.max - self.min) / 2 } else { self.max }
    }

    /// The narrow words for the next layout. `rounded` gives the width to use for one that would do.
    pub(super) fn settle(&mut self, rounded: impl Fn(u8) -> u8) -> Narrow {
        let width_of = |span: i64| rounded((i64::BITS - span.leading_zeros()) as u8);
        let span = self.max - self.min;
        let room = match self.room {
            Some(room) if room.low <= self.min && self.reach() <= room.high() => room,
            _ if self.is_rising() => Room { low: self.min, width: width_of(4 * span) },
            // At least twice the room, with what is to spare on the side where the values are going.
            Some(room) => {
                let low = self.min.min(room.low);
                let high = self.max.max(room.high());
                let width = width_of(high - low);
                Room { low: if low < room.low { high + 1 - (1 << width) } else { low }, width }
            }
            // A few values seldom show both ends of their range.
            None => {
                let width = width_of(span + span / 4);
                Room { low: self.min - ((1 << width) - 1 - span) / 2, width }
            }
        };
        self.room = Some(room);
        self.rises = 0;
        self.others = 0;
        let Family { shift, .. } = self.family;
        // With all the bits that a word has, the sum wraps round to any of the family.
        let width = room.width.min(rounded(32 - shift));
        Narrow { base: self.family.word(room.low).bits(), width, shift }
    }
}

/// A float gets the least scale that holds it, from `min_scale` on.
fn word_of(item: HeapItem, min_scale: u8) -> Option<Word> {
    match item {
        HeapItem::Word(word) => Some(word),
        HeapItem::Int(n) => Word::int(n),
        HeapItem::F64(x) => {
            (min_scale..=MAX_DECIMAL_SCALE).find_map(|scale| Word::decimal_of(x, scale))
        }
        HeapItem::F32(_) => None,
    }
}
