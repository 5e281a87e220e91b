//! Lets one thread write at a time.

use std::marker::PhantomData;
use std::sync::Arc;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use crate::error::{Error, Result};

#[derive(Default)]
pub(super) struct Gate {
    writer: Mutex<Option<ThreadId>>,
    freed: Condvar,
}

/// The right to write. It stays on its thread, which is how a second try there is noticed.
pub(crate) struct Turn {
    gate: Arc<Gate>,
    _not_send: PhantomData<*const ()>,
}

impl Gate {
    /// Waits for the turn, for ever if there is no `patience`.
    pub(super) fn enter(self: &Arc<Self>, patience: Option<Duration>) -> Result<Turn> {
        let this_thread = thread::current().id();
        let deadline = patience.and_then(|patience| Instant::now().checked_add(patience));
        let mut writer = self.writer.lock();
        while let Some(holder) = *writer {
            match deadline {
                _ if holder == this_thread => return Err(Error::AlreadyWriting),
                None => self.freed.wait(&mut writer),
                Some(deadline) if Instant::now() >= deadline => return Err(Error::Busy),
                Some(deadline) => drop(self.freed.wait_until(&mut writer, deadline)),
            }
        }
        *writer = Some(this_thread);
        Ok(Turn { gate: self.clone(), _not_send: PhantomData })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        *self.gate.writer.lock() = None;
        self.gate.freed.notify_one();
    }
}
