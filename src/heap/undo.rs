//! Going back to an earlier moment, also when a program's own code panics in the middle of a write.

use scopeguard::ScopeGuard;

/// Runs `work`, and then `undo` if it failed or panicked.
#[inline]
pub(crate) fn or_undo<S, T, E>(
    state: &mut S,
    work: impl FnOnce(&mut S) -> Result<T, E>,
    undo: impl FnOnce(&mut S),
) -> Result<T, E> {
    let mut state = scopeguard::guard(state, undo);
    let done = work(&mut state)?;
    ScopeGuard::into_inner(state);
    Ok(done)
}

/// A part of a transaction that can go back to a mark. Marks nest, and each is either released or rewound to.
///
/// Each layer's mark holds those of the layers below it, and taking one costs constant time.
pub(crate) trait Rewind: Sized {
    type Mark;

    fn mark(&mut self) -> Self::Mark;

    /// Keeps what was done since `mark`.
    fn release(&mut self, mark: Self::Mark);

    /// Undoes what was done since `mark`.
    fn rewind(&mut self, mark: Self::Mark);

    /// Runs `work` so that it happens whole or not at all.
    fn atomically<T, E>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, E>) -> Result<T, E> {
        let mark = self.mark();
        let mut guard = scopeguard::guard((self, mark), |(own, mark)| own.rewind(mark));
        let done = work(guard.0)?;
        let (own, mark) = ScopeGuard::into_inner(guard);
        own.release(mark);
        Ok(done)
    }
}
