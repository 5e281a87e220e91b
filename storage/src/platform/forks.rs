//! Telling a forked child from its parent, without a system call.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Differs from its parent's in a child that was forked after a store was opened.
#[inline(always)]
pub fn fork_count() -> u32 {
    FORKS.load(Relaxed)
}

pub(crate) fn start_counting_forks() {
    #[cfg(unix)]
    {
        static START: std::sync::Once = std::sync::Once::new();
        extern "C" fn count() {
            FORKS.fetch_add(1, Relaxed);
        }
        // SAFETY: the handler only adds to an atomic, which a forked child may do.
        START.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count)) });
    }
}
