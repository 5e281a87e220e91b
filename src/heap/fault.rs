//! The heap's limits, and the ways in which work on a heap can fail.

use crate::error::Error;

/// How deep arrays and dicts may nest.
pub const MAX_DEPTH: usize = 512;
/// The most that one entry may take, stored or as JSON: 512 MiB.
pub const MAX_ENTRY_BYTES: usize = 512 << 20;
/// What a 30-bit pointer can reach.
pub(crate) const MAX_HEAP_BYTES: usize = 1 << 30;

/// Small enough to pass through the hot paths for nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    TooDeep,
    TooLarge,
    Malformed,
}

impl From<Fault> for Error {
    #[cold]
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::TooDeep => Self::TooDeep,
            Fault::TooLarge => Self::TooLarge,
            Fault::Malformed => Self::Malformed { place: None },
        }
    }
}

/// Bounds a descent through bytes that may be malformed.
///
/// The containers of a value form a tree, and each element takes at least one bit. A descent that
/// meets more elements than that is going round a cycle, or through shared containers.
pub(super) struct Budget {
    elements: std::cell::Cell<usize>,
}

impl Budget {
    #[inline]
    pub(super) fn new(space: &super::Space) -> Self {
        Self { elements: space.len().saturating_mul(8).into() }
    }

    /// Pays for a container of `len` elements at `depth`, and gives the depth inside it.
    #[inline]
    pub(super) fn enter(&self, depth: usize, len: usize) -> Result<usize, Fault> {
        let left = self.elements.get().checked_sub(len).filter(|_| depth < MAX_DEPTH);
        self.elements.set(left.ok_or(Fault::Malformed)?);
        Ok(depth + 1)
    }
}
