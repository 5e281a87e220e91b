//! Lets one thread of a process write at a time, in the order of asking.

use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::platform::FileIdentity;

/// Waking a thread takes longer than a small transaction does, so the next in line stays awake this long.
const STAY_AWAKE: Duration = Duration::from_micros(100);

type Files = Mutex<Vec<FileIdentity>>;

thread_local! {
    /// The files that this thread is writing to. To wait for one again, by any opening, would never end.
    static WRITING: Arc<Files> = Arc::default();
}

pub(super) struct Queue {
    file: FileIdentity,
    /// The first may write.
    threads: Mutex<VecDeque<Thread>>,
}

/// The front of a queue. It stays on its thread, which is how a second try there is noticed.
pub(super) struct Front {
    queue: Arc<Queue>,
    /// Those of the thread that has entered. A host of the SQLite extension may end a transaction on another.
    writing: Arc<Files>,
    _not_send: PhantomData<*const ()>,
}

/// Why a transaction did not start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// This thread has one on the same file.
    AlreadyWriting,
    /// Another thread or process still had one when time was up.
    Busy,
}

impl Queue {
    pub fn new(file: FileIdentity) -> Arc<Self> {
        Arc::new(Self { file, threads: Mutex::default() })
    }

    pub fn enter(self: &Arc<Self>, deadline: Option<Instant>) -> Result<Front, Refusal> {
        let writing = WRITING.try_with(Arc::clone).unwrap_or_default();
        if writing.lock().contains(&self.file) {
            return Err(Refusal::AlreadyWriting);
        }
        let this = thread::current();
        let is_this = |thread: &Thread| thread.id() == this.id();
        let mut threads = self.threads.lock();
        let mut next_since = None;
        threads.push_back(this.clone());
        while !threads.front().is_some_and(is_this) {
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            if left.is_some_and(|left| left.is_zero()) {
                threads.retain(|thread| !is_this(thread));
                return Err(Refusal::Busy);
            }
            let is_next = threads.get(1).is_some_and(is_this);
            drop(threads);
            if is_next && next_since.get_or_insert_with(Instant::now).elapsed() < STAY_AWAKE {
                thread::yield_now()
            } else {
                left.map_or_else(thread::park, thread::park_timeout)
            }
            threads = self.threads.lock();
        }
        writing.lock().push(self.file);
        Ok(Front { queue: self.clone(), writing, _not_send: PhantomData })
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.writing.lock().retain(|&file| file != self.queue.file);
        let mut threads = self.queue.threads.lock();
        threads.pop_front();
        let next_two = [0, 1].map(|place| threads.get(place).cloned());
        drop(threads);
        next_two.iter().flatten().for_each(Thread::unpark);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_take_turns_in_the_order_of_asking() {
        let queue = Queue::new(FileIdentity::default());
        let order = Mutex::new(Vec::new());
        let take_turn = |name| queue.enter(None).map(|_front| order.lock().push(name)).unwrap();
        thread::scope(|scope| {
            let first = queue.enter(None).unwrap();
            for name in 1..=4 {
                scope.spawn(move || take_turn(name));
                while queue.threads.lock().len() <= name {
                    thread::yield_now();
                }
                let impatient = scope
                    .spawn(|| queue.enter(Some(Instant::now() + Duration::from_millis(1))).err());
                assert_eq!(impatient.join().unwrap(), Some(Refusal::Busy));
            }
            drop(first);
            take_turn(5);
        });
        assert_eq!(*order.lock(), [1, 2, 3, 4, 5]);
    }
}
