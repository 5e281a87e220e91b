//! Work on all of an encrypted store, within its budget of memory.
//!
//! What is decrypted stays for as long as the pages that it was read through. So such work goes in steps, and
//! between two of them it swaps its pages for new ones. A plain store is read in one step.

use smolsoup_storage::Meter;

/// Something that holds pages.
pub(crate) trait Renew {
    fn meter(&self) -> Meter;

    /// The same contents, without the plaintext that `meter` lets go of.
    fn renewed(&self, meter: &Meter) -> Self;
}

/// The pages for each step.
pub(crate) struct Bounded<'g, T> {
    given: &'g T,
    own: Option<T>,
    meter: Meter,
}

impl<'g, T: Renew> Bounded<'g, T> {
    pub(crate) fn new(given: &'g T) -> Self {
        Self { given, own: None, meter: given.meter() }
    }

    /// Starts a step, which should end once it has got somewhere and the meter is due.
    #[inline]
    pub(crate) fn step(&mut self) -> (&T, &Meter) {
        // The given pages outlive the job, so a step of each job in them would add up.
        if self.meter.is_due() || (self.own.is_none() && self.meter.is_under_pressure()) {
            self.own = Some(self.own.as_ref().unwrap_or(self.given).renewed(&self.meter));
            self.meter.restart();
        }
        (self.own.as_ref().unwrap_or(self.given), &self.meter)
    }
}
