//! Lets one thread write at a time, in the order of asking.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::error::{Error, Result};

#[derive(Default)]
pub(super) struct WriterLock {
    /// The first has the turn.
    queue: Mutex<VecDeque<Thread>>,
}

/// The right to write. It stays on its thread, which is how a second try there is noticed.
pub(super) struct WriterGuard {
    writer_lock: Arc<WriterLock>,
    _not_send: PhantomData<*const ()>,
}

impl WriterLock {
    /// Waits for the turn, for ever if there is no `patience`.
    pub(super) fn enter(self: &Arc<Self>, patience: Option<Duration>) -> Result<WriterGuard> {
        let this = thread::current();
        let is_this = |thread: &Thread| thread.id() == this.id();
        let deadline = patience.and_then(|patience| Instant::now().checked_add(patience));
        let mut queue = self.queue.lock();
        if queue.front().is_some_and(is_this) {
            return Err(Error::AlreadyWriting);
        }
        queue.push_back(this.clone());
        while !queue.front().is_some_and(is_this) {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left == Some(Duration::ZERO) {
                queue.retain(|thread| !is_this(thread));
                return Err(Error::Busy);
            }
            drop(queue);
            left.map_or_else(thread::park, thread::park_timeout);
            queue = self.queue.lock();
        }
        Ok(WriterGuard { writer_lock: self.clone(), _not_send: PhantomData })
    }
}

impl Drop for WriterGuard {
    fn drop(&mut self) {
        let mut queue = self.writer_lock.queue.lock();
        queue.pop_front();
        queue.front().into_iter().for_each(Thread::unpark);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_take_turns_in_the_order_of_asking() {
        let (writer_lock, order) = (Arc::new(WriterLock::default()), Mutex::new(Vec::new()));
        let take_turn =
            |name| writer_lock.enter(None).map(|_turn| order.lock().push(name)).unwrap();
        thread::scope(|scope| {
            let first = writer_lock.enter(None).unwrap();
            for name in 1..=4 {
                scope.spawn(move || take_turn(name));
                while writer_lock.queue.lock().len() <= name {
                    thread::yield_now();
                }
                let impatient =
                    scope.spawn(|| writer_lock.enter(Some(Duration::from_millis(1))).err());
                assert!(matches!(impatient.join().unwrap(), Some(Error::Busy)));
            }
            drop(first);
            take_turn(5);
        });
        assert_eq!(*order.lock(), [1, 2, 3, 4, 5]);
    }
}
