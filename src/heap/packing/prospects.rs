//! Telling whether the next new entry is worth keeping back.
//!
//! An entry that is [kept back](crate::heap::pending) and then not packed has been copied for nothing. Its shape shows only
//! at its end, so the entries before it have to tell. After a run that no layout will ever serve, only a sample is tried,
//! until one of those has a shape that may be packed.

const MAX_HOPELESS_RUN: usize = 32;
/// A prime, so that the sample does not keep step with shapes that take turns.
const SAMPLE_SHARE: usize = 17;

#[derive(Default)]
pub(in crate::heap) struct Prospects {
    entries_since_hope: usize,
}

impl Prospects {
    /// Counts a new entry, and says whether to try to pack it.
    #[inline]
    pub(in crate::heap) fn favour_trying(&mut self) -> bool {
        self.entries_since_hope += 1;
        self.entries_since_hope <= MAX_HOPELESS_RUN
            || self.entries_since_hope.is_multiple_of(SAMPLE_SHARE)
    }

    /// Notes a dict whose shape has a layout, or may yet get one.
    #[inline]
    pub(super) fn note_hope(&mut self) {
        self.entries_since_hope = 0;
    }
}
