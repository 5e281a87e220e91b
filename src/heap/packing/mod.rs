//! Choosing layouts, and writing dicts as packed records.
//!
//! Nothing is declared, so a page that is being written learns each shape's layout from the entries that have it:
//!
//! 1. It *surveys* the first dicts of a shape, and writes them as they are. Each field gets the narrowest
//!    representation that holds all the values seen there.
//! 2. It writes that layout, and packs the dicts that follow.
//! 3. When a dict does not fit, it goes back to surveying, and the next layout is wider.
//!
//! A layout takes room too. So while those of a shape have packed too few dicts to pay for themselves, the next survey is
//! twice as long. A collection starts with no surveys, which is how layouts become narrow again.
//!
//! Only whole entries are packed. A field of a record takes more steps to read than a word does. That pays when the entry
//! has to come from memory first, but not for a dict deep inside a document.

mod carry;
mod encode;
mod place;
mod prospects;
mod range;
mod repeats;
mod survey;
mod unpacked;

use foldhash::HashMap;

pub(super) use self::carry::Conversions;
use self::encode::Draft;
use self::place::Placed;
pub(super) use self::prospects::Prospects;
use self::repeats::Repeats;
pub(super) use self::survey::{MAX_INLINE_ARRAY_LEN, MAX_INLINE_TEXT_BYTES};
use self::survey::{Slot, Surveyor};
pub(super) use self::unpacked::Unpacked;
use super::arena::Arena;
use super::fault::Fault;
use super::layout::MAX_LAYOUT_FIELDS;
use super::word::{Offset, Word};

/// A shape with fewer dicts than this is not worth the time of a survey.
const DICTS_BEFORE_SURVEY: usize = 4;
const FIRST_SURVEY_LEN: usize = 16;
const LATER_SURVEY_LEN: usize = 4;
/// A layout takes 18 bytes for a field, of which it saves one or more in each dict.
const DICTS_TO_PAY_FOR_A_LAYOUT: usize = 18;

/// What a heap has learnt about its shapes.
#[derive(Default)]
pub(super) struct Surveys {
    by_shape: HashMap<Word, Survey>,
    repeats: Repeats,
    draft: Draft,
    /// The heap's length when a survey last took in a pointer.
    pub(super) depend_on: Offset,
}

struct Survey {
    stage: Stage,
    slots: Vec<Slot>,
    /// How many dicts the last survey took in.
    len: usize,
    layouts: usize,
    packed_dicts: usize,
}

enum Stage {
    Waiting {
        dicts_left: usize,
    },
    Surveying {
        dicts_left: usize,
    },
    Packing(Placed),
    /// It has too many fields, or each needs a whole word.
    Hopeless,
}

/// A dict that may become a record.
struct Candidate<V> {
    value: V,
    /// In the heap that it is going to.
    shape: Word,
    len: usize,
}

impl Arena {
    /// Writes a value as a packed record, if it is a dict that fits the layout of its shape.
    #[inline]
    pub(super) fn pack<'u, U: Unpacked<'u>>(
        &mut self,
        from: &mut U,
        value: U::Value,
    ) -> Result<Option<Word>, Fault> {
        let Some((shape, values)) = from.dict(value, self)? else { return Ok(None) };
        let dict = Candidate { value, shape, len: values.len() };
        self.pack_with(from, dict, |draft, surveyor, slots, layout| {
            draft.write(surveyor, values, slots, layout)
        })
    }

    /// If the dict's shape has a layout, `write` writes the record, or gives `None` if that does not fit.
    #[inline]
    fn pack_with<'u, U: Unpacked<'u>>(
        &mut self,
        from: &mut U,
        dict: Candidate<U::Value>,
        write: impl FnOnce(
            &mut Draft,
            &mut Surveyor<'_, U>,
            &mut [Slot],
            &Placed,
        ) -> Result<Option<Word>, Fault>,
    ) -> Result<Option<Word>, Fault> {
        let mut surveys = self.surveys.take().unwrap_or_default();
        let packed = surveys.pack(from, dict, self, write)?;
        self.surveys = Some(surveys);
        Ok(packed)
    }
}

impl Surveys {
    fn pack<'u, U: Unpacked<'u>>(
        &mut self,
        from: &mut U,
        dict: Candidate<U::Value>,
        to: &mut Arena,
        write: impl FnOnce(
            &mut Draft,
            &mut Surveyor<'_, U>,
            &mut [Slot],
            &Placed,
        ) -> Result<Option<Word>, Fault>,
    ) -> Result<Option<Word>, Fault> {
        let Candidate { value, shape, len } = dict;
        let Self { by_shape, repeats, draft, depend_on } = self;
        let survey = by_shape.entry(shape).or_insert_with(|| {
            *depend_on = to.space.end();
            let stage = if len < MAX_LAYOUT_FIELDS {
                Stage::Waiting { dicts_left: DICTS_BEFORE_SURVEY }
            } else {
                Stage::Hopeless
            };
            Survey { stage, slots: Vec::new(), len: FIRST_SURVEY_LEN, layouts: 0, packed_dicts: 0 }
        });
        if !matches!(survey.stage, Stage::Hopeless) {
            to.prospects.note_hope();
        }
        let mut surveyor = Surveyor { from, to, repeats, counts_repeats: true };
        match &mut survey.stage {
            Stage::Hopeless => return Ok(None),
            Stage::Waiting { dicts_left: 0 } => {
                survey.slots = Slot::several(len);
                survey.stage = Stage::Surveying { dicts_left: survey.len };
            }
            Stage::Waiting { dicts_left } => {
                *dicts_left -= 1;
                return Ok(None);
            }
            Stage::Surveying { .. } => {}
            Stage::Packing(layout) => {
                if let Some(record) = write(draft, &mut surveyor, &mut survey.slots, layout)? {
                    survey.packed_dicts += 1;
                    return Ok(Some(record));
                }
                let has_paid = survey.packed_dicts >= survey.layouts * DICTS_TO_PAY_FOR_A_LAYOUT;
                survey.len = if has_paid { LATER_SURVEY_LEN } else { 2 * survey.len };
                survey.stage = Stage::Surveying { dicts_left: survey.len };
                // The attempt has shown its texts already, and they would pass for repeats.
                surveyor.counts_repeats = false;
            }
        }
        surveyor.survey(value, &mut survey.slots)?;
        if let Stage::Surveying { dicts_left } = &mut survey.stage {
            *dicts_left -= 1;
            if *dicts_left == 0 {
                survey.layouts += 1;
                survey.stage = match Placed::write(shape, &mut survey.slots, to)? {
                    Some(layout) => Stage::Packing(layout),
                    None => Stage::Hopeless,
                };
            }
        }
        *depend_on = to.space.end();
        Ok(None)
    }
}
