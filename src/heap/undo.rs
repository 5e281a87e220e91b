//! Undoing half a write, also when a program's own code panics in the middle of it.

/// Runs `work`, and then `undo` if it failed or panicked.
#[inline(always)]
pub(crate) fn or_undo<S, T, E>(
    state: &mut S,
    work: impl FnOnce(&mut S) -> Result<T, E>,
    undo: impl FnOnce(&mut S),
) -> Result<T, E> {
    let mut guard = Guard { state, undo: Some(undo) };
    work(guard.state).inspect(|_| guard.undo = None)
}

struct Guard<'s, S, U: FnOnce(&mut S)> {
    state: &'s mut S,
    undo: Option<U>,
}

impl<S, U: FnOnce(&mut S)> Drop for Guard<'_, S, U> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(undo) = self.undo.take() {
            undo(self.state);
        }
    }
}
