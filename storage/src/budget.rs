//! How much plaintext an encrypted store keeps in memory.
//!
//! Values are borrowed from plaintext, so nothing is ever taken away from a [`PageReader`]. Whoever keeps
//! readers for long has a [`Meter`], which says when to swap them for new ones that have decrypted nothing.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::{Directory, Page, PageReader};

/// The budget of a store unless another is chosen: 512 MiB.
pub const DEFAULT_BUDGET_BYTES: usize = 512 << 20;

pub(crate) struct Budget {
    bytes: u64,
    /// How much may be decrypted between two renewals. A walk needs a few pages to get anywhere.
    step_bytes: u64,
    resident_bytes: AtomicU64,
    /// All that has ever been decrypted, which serves as a clock.
    decrypted_bytes: AtomicU64,
    meter_count: AtomicU64,
    on_pressure: OnceLock<Box<dyn Fn() + Send + Sync>>,
}

impl Budget {
    pub fn new(bytes: usize, page_size: u32) -> Arc<Self> {
        let page_bytes = u64::from(page_size).max(16 << 10);
        let bytes = (bytes as u64).max(24 * page_bytes);
        let step_bytes = (bytes / 16).max(3 * page_bytes);
        Arc::new(Self {
            bytes,
            step_bytes,
            resident_bytes: Default::default(),
            decrypted_bytes: Default::default(),
            meter_count: Default::default(),
            on_pressure: Default::default(),
        })
    }

    pub fn resident_bytes(&self) -> u64 {
        self.resident_bytes.load(Relaxed)
    }

    pub fn now(&self) -> u64 {
        self.decrypted_bytes.load(Relaxed)
    }

    /// It may call out, so no lock may be held.
    pub fn take(&self, bytes: u64) {
        self.decrypted_bytes.fetch_add(bytes, Relaxed);
        self.resident_bytes.fetch_add(bytes, Relaxed);
        for call in self.on_pressure.get().into_iter().filter(|_| self.is_under_pressure()) {
            call();
        }
    }

    pub fn give_back(&self, bytes: u64) {
        self.resident_bytes.fetch_sub(bytes, Relaxed);
    }

    pub fn on_pressure(&self, call: Box<dyn Fn() + Send + Sync>) {
        self.on_pressure.get_or_init(|| call);
    }

    pub fn is_under_pressure(&self) -> bool {
        self.resident_bytes() > self.pressure_bytes()
    }

    /// It leaves room for the steps of a job, and of the jobs inside that.
    fn pressure_bytes(&self) -> u64 {
        self.bytes - 5 * self.step_bytes
    }
}

/// Tells one holder of readers when to renew them. For a plain store it never does.
#[derive(Default)]
pub struct Meter {
    budget: Option<Arc<Budget>>,
    number: u64,
    started: u64,
    /// A page stays if no more than this has been decrypted since its first frame was.
    kept_bytes: u64,
}

impl Meter {
    /// For work that goes through the store that `page` is of, and need keep nothing.
    pub fn of(page: Option<&Page>) -> Self {
        Self::new(page.and_then(|page| page.space().file().unlocked()).map(|own| &own.budget))
    }

    pub(crate) fn new(budget: Option<&Arc<Budget>>) -> Self {
        let Some(budget) = budget else { return Self::default() };
        let number = 1 + budget.meter_count.fetch_add(1, Relaxed);
        Self { budget: Some(budget.clone()), number, started: budget.now(), kept_bytes: 0 }
    }

    /// For the cache: it keeps the pages that were decrypted last.
    pub fn keeping_recent_pages(self) -> Self {
        Self {
            kept_bytes: self.budget.as_ref().map_or(0, |own| own.bytes - 6 * own.step_bytes),
            ..self
        }
    }

    /// Whether it is time to renew.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.budget
            .as_ref()
            .is_some_and(|own| own.now() - self.started > own.step_bytes && own.is_under_pressure())
    }

    /// Whether the budget is nearly spent.
    #[inline]
    pub fn is_under_pressure(&self) -> bool {
        self.budget.as_ref().is_some_and(|own| own.is_under_pressure())
    }

    /// Whether a whole store can be read with no renewal.
    pub fn allows_all_of(&self, directory: &Directory) -> bool {
        self.budget.as_ref().is_none_or(|own| {
            directory.iter().map(|page| page.body_len() as u64).sum::<u64>()
                <= if own.is_under_pressure() { own.step_bytes } else { own.pressure_bytes() }
        })
    }

    /// Comes with each renewal.
    pub fn restart(&mut self) {
        self.started = self.budget.as_ref().map_or(0, |own| own.now());
    }

    /// The reader to use from now on, unless this one can stay.
    ///
    /// One that is still empty goes too, since whoever else has it would keep what it comes to hold.
    pub fn renew(&self, reader: &PageReader) -> Option<PageReader> {
        let (budget, plaintext) = self.budget.as_ref().zip(reader.plaintext())?;
        let stays = match plaintext.first_use() {
            Some(time) => budget.now().saturating_sub(time) < self.kept_bytes,
            None => plaintext.maker() == self.number,
        };
        (!stays).then(|| PageReader::new(Page::clone(reader), self.number))
    }
}
