//! Turning a survey into a layout.

use super::survey::{Needs, Slot};
use crate::heap::arena::Arena;
use crate::heap::block::BlockKind;
use crate::heap::fault::Fault;
use crate::heap::layout::{FieldLayout, Layout, Narrow, Parts, Representation};
use crate::heap::shape::{Key, Shape};
use crate::heap::space::Space;
use crate::heap::word::{Offset, WORD_BYTES, Word};

/// A layout that is in the heap.
pub(super) struct Placed {
    pub(super) pointer: Word,
    pub(super) parts: Parts,
    /// The start of a record, up to its sections, before any field is filled in.
    pub(super) blank: Vec<u8>,
}

/// Where the next field of each sort goes.
#[derive(Clone, Copy, Default)]
struct Next {
    null_bits: usize,
    bit: usize,
    number: usize,
    word: usize,
    end: usize,
}

struct Placer<'p> {
    space: &'p Space,
    next: Next,
    fields: Vec<FieldLayout>,
}

impl Placed {
    /// Places each slot, and writes the layout unless it would save nothing.
    pub(super) fn write(
        shape: Word,
        slots: &mut [Slot],
        to: &mut Arena,
    ) -> Result<Option<Self>, Fault> {
        if slots.iter().all(|slot| matches!(slot.needs, Needs::Word)) {
            return Ok(None);
        }
        settle(slots);
        // The first pass gives the size of each part, and so the second knows where each starts.
        let Placer { next: sizes, fields, .. } =
            Placer::place(&to.space, shape, slots, Next::default())?;
        // Every descent relies on each value's taking a bit or more.
        let bits = (sizes.null_bits + sizes.bit).max(fields.len());
        let numbers_at = WORD_BYTES + bits.div_ceil(8);
        let words_at = numbers_at + sizes.number;
        let ends_at = words_at + sizes.word;
        let parts = Parts { words_at, ends_at, sections_at: ends_at + sizes.end };
        let starts = Next {
            null_bits: 0,
            bit: 8 * WORD_BYTES + sizes.null_bits,
            number: numbers_at,
            word: words_at,
            end: ends_at,
        };
        let fields = Placer::place(&to.space, shape, slots, starts)?.fields;
        let pointer = to.block(BlockKind::LAYOUT, &Layout::payload(parts, &fields))?;
        let mut blank = vec![0; parts.sections_at];
        blank[words_at..ends_at].as_chunks_mut().0.fill(Word::NULL.store(Offset(0)));
        Ok(Some(Self { pointer, parts, blank }))
    }
}

impl<'p> Placer<'p> {
    fn place(space: &'p Space, shape: Word, slots: &mut [Slot], next: Next) -> Result<Self, Fault> {
        let mut placer = Self { space, next, fields: vec![FieldLayout::NULL] };
        placer.fields[0] = placer.dict(shape, slots)?;
        Ok(placer)
    }

    /// Sections come in the order in which a record is written: a dict's before those of the fields after it.
    fn dict(&mut self, shape: Word, slots: &mut [Slot]) -> Result<FieldLayout, Fault> {
        let keys = Shape::at(self.space, shape).ok_or(Fault::Malformed)?;
        let first = self.fields.len();
        self.fields.resize(first + slots.len(), FieldLayout::NULL);
        for (position, slot) in slots.iter_mut().enumerate() {
            slot.placed = self.field(&mut slot.needs, slot.placed.narrow)?;
            slot.placed.digest = Key::new(keys.key(position).ok_or(Fault::Malformed)?).digest;
            if slot.has_nulls && !matches!(slot.needs, Needs::Nothing | Needs::Word) {
                self.next.null_bits += 1;
                slot.placed.null_bit = self.next.null_bits as u8;
            }
            self.fields[first + position] = slot.placed;
        }
        let narrow = Narrow { base: shape.bits(), width: slots.len() as u8, shift: 0 };
        Ok(field(Representation::Dict, first, narrow))
    }

    fn field(&mut self, needs: &mut Needs, narrow: Narrow) -> Result<FieldLayout, Fault> {
        let next = &mut self.next;
        Ok(match needs {
            Needs::Nothing => FieldLayout::NULL,
            Needs::Narrow(_) => {
                field(Representation::Narrow, take(&mut next.bit, narrow.width.into()), narrow)
            }
            Needs::Number { kind, .. } => {
                let at = take(&mut next.number, 1 << kind.width_log2());
                field(Representation::Number, at, Narrow { width: *kind as u8, base: 0, shift: 0 })
            }
            Needs::Text(_) => {
                field(Representation::Text, take(&mut next.end, 1), Narrow::default())
            }
            Needs::Array(_) => field(Representation::Array, take(&mut next.end, 1), narrow),
            Needs::Dict { shape, slots } => self.dict(*shape, slots)?,
            Needs::Word => {
                field(Representation::Word, take(&mut next.word, WORD_BYTES), Narrow::default())
            }
        })
    }
}

/// Chooses the narrow words of each slot that has any.
fn settle(slots: &mut [Slot]) {
    for slot in slots {
        slot.placed.narrow = match &mut slot.needs {
            // `update` tells strings apart by where they lie, so each gets a byte of its own.
            Needs::Narrow(range) if range.is_of_strings() => range.settle(|width| width.max(8)),
            Needs::Narrow(range) => range.settle(|width| width),
            Needs::Array(Some(range)) => range.settle(|width| width.max(1).next_multiple_of(8)),
            Needs::Array(None) => Narrow { width: 8, ..Narrow::default() },
            Needs::Dict { slots, .. } => {
                settle(slots);
                continue;
            }
            _ => continue,
        };
    }
}

fn field(representation: Representation, at: usize, narrow: Narrow) -> FieldLayout {
    FieldLayout { representation, at: at as u16, narrow, ..FieldLayout::NULL }
}

/// Gives `next`, and moves it on by `size`.
fn take(next: &mut usize, size: usize) -> usize {
    std::mem::replace(next, *next + size)
}
