//! Ctrl-C and other signals, put off for a moment so that a command can tidy up.
//!
//! Safety never depends on this: a store survives being killed at any time. The process still ends
//! by the signal, as a shell expects.

use std::ffi::c_int;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use std::{io, thread};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The signal's number, or 0. The handler itself sets it, so it is set before the end of input that
/// the same Ctrl-C causes by ending the rest of a pipeline.
static CAUGHT: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// Catches `signals` from now on. After one, another thread runs `first` and then ends the process,
/// with what `first` returned still alive.
pub fn catch<T>(signals: &[c_int], first: impl FnOnce() -> T + Send + 'static) -> io::Result<()> {
    for &signal in signals {
        signal_hook::flag::register_usize(signal, CAUGHT.clone(), signal as usize)?;
    }
    thread::spawn(|| {
        while check().is_ok() {
            thread::sleep(POLL_INTERVAL);
        }
        let _held = first();
        obey();
    });
    Ok(())
}

/// Fails once a signal has been caught.
pub fn check() -> io::Result<()> {
    if CAUGHT.load(SeqCst) == 0 { Ok(()) } else { Err(io::Error::other("interrupted")) }
}

/// Ends the process if a signal has been caught.
pub fn obey() {
    if let signal @ 1.. = CAUGHT.load(SeqCst) {
        let _ = signal_hook::low_level::emulate_default_handler(signal as c_int);
    }
}

/// A reader that fails once a signal has been caught.
pub struct Interruptible<R>(pub R);

impl<R: io::Read> io::Read for Interruptible<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(out)?;
        check().map(|()| count)
    }
}
