//! Flushing deferred commits in the background: after a delay, or when another process wants to write.
//!
//! One timer thread serves every store of the process, and runs only while some store owes a flush. It never
//! waits for a store or a disk. The flushes themselves run on a few threads that end when there are no more.

use std::collections::{BTreeMap, VecDeque};
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{State, Writer};
use crate::locks::Ticket;
use crate::platform;

/// A store looks for waiting processes this often, and less often the longer nothing is committed.
const SHORTEST_LOOK: Duration = Duration::from_millis(2);
const LONGEST_LOOK: Duration = Duration::from_millis(50);
/// So that one slow disk does not hold up the other stores.
const MOST_FLUSHES_AT_ONCE: usize = 8;

/// With the fork count of the process that made it. A forked child has none of its threads.
static FLUSHER: Mutex<Option<(u32, Arc<Flusher>)>> = Mutex::new(None);

/// The flusher's way to a writer. It is locked while the flusher uses the writer, so that closing can wait.
#[derive(Clone, Default)]
pub(super) struct FlushHandle(Arc<Mutex<Weak<Writer>>>);

/// A flush that is owed.
#[derive(Clone, Copy)]
pub(super) struct Owed {
    /// When the oldest commit that it is to cover was made, or the last try has failed.
    since: Instant,
    last_commit: Instant,
}

enum Next {
    Nothing,
    LookAt(Instant),
    Flush,
}

#[derive(Default)]
struct Flusher {
    agenda: Mutex<Agenda>,
    has_earlier_look: Condvar,
}

/// A writer is on it at most once.
#[derive(Default)]
struct Agenda {
    /// By their time, and a number that tells equal times apart.
    looks: BTreeMap<(Instant, u64), FlushHandle>,
    look_count: u64,
    has_timer: bool,
    flushes: VecDeque<FlushHandle>,
    flushing_threads: usize,
}

impl Owed {
    pub fn from_now() -> Self {
        let now = Instant::now();
        Self { since: now, last_commit: now }
    }

    pub fn after_another_commit(self) -> Self {
        Self { last_commit: Instant::now(), ..self }
    }
}

impl FlushHandle {
    pub fn of(writer: Weak<Writer>) -> Self {
        Self(Arc::new(Mutex::new(writer)))
    }

    /// Waits until the flusher has let go of the writer, for good.
    pub fn close(&self) {
        *self.0.lock() = Weak::new();
    }

    fn with_writer(&self, call: impl FnOnce(&Arc<Writer>) -> Next) -> Next {
        let guard = self.0.lock();
        let next = guard.upgrade().map_or(Next::Nothing, |writer| call(&writer));
        drop(guard);
        next
    }
}

impl Writer {
    /// Has the flusher look after a flush that is owed, unless it does already.
    pub(super) fn schedule_flush(&self, state: &mut State) {
        if !state.is_scheduled && self.owed_flush(state).is_some() {
            let look = Instant::now() + SHORTEST_LOOK;
            state.is_scheduled = Flusher::of_process().try_to_look_at(look, &self.flush_handle);
        }
    }

    /// `None` too if no flush could succeed.
    fn owed_flush(&self, state: &State) -> Option<Owed> {
        let can_flush = state.draft.is_none() && self.space.file().require_no_failed_sync().is_ok();
        state.write_lock.as_ref()?.owed_flush.filter(|_| can_flush)
    }

    fn look(&self) -> Next {
        let now = Instant::now();
        let Some(mut state) = self.state.try_lock() else {
            return Next::LookAt(now + SHORTEST_LOOK);
        };
        let Some(owed) = self.owed_flush(&state) else {
            state.is_scheduled = false;
            return Next::Nothing;
        };
        let pause = (now.duration_since(owed.last_commit) / 8).clamp(SHORTEST_LOOK, LONGEST_LOOK);
        let is_due = now.duration_since(owed.since) >= self.flush_delay;
        // A transaction that starts looks for waiting processes itself.
        let may_hand_over = !self.is_sole && !state.has_transaction;
        if state.is_syncing || !state.waiting.is_empty() {
            Next::LookAt(now + pause)
        } else if is_due || may_hand_over && self.has_waiter() {
            Next::Flush
        } else {
            Next::LookAt(now + if self.is_sole { LONGEST_LOOK } else { pause })
        }
    }

    fn has_waiter(&self) -> bool {
        self.space.file().locks().has_waiter_among(Ticket::FIRST..Ticket::LAST).unwrap_or(false)
    }

    /// A failure is met again, and reported, by the program's own next flush or durable commit.
    fn flush_in_background(self: &Arc<Self>) -> Next {
        let state = self.state.lock();
        if self.owed_flush(&state).is_none() || state.is_syncing || !state.waiting.is_empty() {
            return Next::LookAt(Instant::now());
        }
        // A panic in the program's `Io` has counted as a failed sync.
        let synced = panic::catch_unwind(AssertUnwindSafe(|| self.sync_tip(state)));
        let has_succeeded = synced.unwrap_or(false);
        Next::LookAt(Instant::now() + if has_succeeded { SHORTEST_LOOK } else { LONGEST_LOOK })
    }
}

impl Flusher {
    fn of_process() -> Arc<Self> {
        let mut flusher = FLUSHER.lock();
        match &*flusher {
            Some((forks, own)) if *forks == platform::fork_count() => own.clone(),
            _ => flusher.insert((platform::fork_count(), Arc::default())).1.clone(),
        }
    }

    /// Says whether there is a thread to do it. If not, the next commit tries again.
    fn try_to_look_at(self: &Arc<Self>, time: Instant, handle: &FlushHandle) -> bool {
        let mut agenda = self.agenda.lock();
        agenda.has_timer = agenda.has_timer || self.spawn(Self::run_timer);
        if agenda.has_timer {
            self.add(&mut agenda, Next::LookAt(time), handle.clone());
        }
        agenda.has_timer
    }

    fn add(self: &Arc<Self>, agenda: &mut Agenda, next: Next, handle: FlushHandle) {
        match next {
            Next::Nothing => {}
            Next::LookAt(time) => {
                if agenda.looks.first_key_value().is_none_or(|((first, _), _)| time < *first) {
                    self.has_earlier_look.notify_one();
                }
                agenda.look_count += 1;
                agenda.looks.insert((time, agenda.look_count), handle);
            }
            Next::Flush => {
                if agenda.flushing_threads < MOST_FLUSHES_AT_ONCE && self.spawn(Self::run_flushes) {
                    agenda.flushing_threads += 1;
                }
                match agenda.flushing_threads {
                    0 => self.add(agenda, Next::LookAt(Instant::now() + LONGEST_LOOK), handle),
                    _ => agenda.flushes.push_back(handle),
                }
            }
        }
    }

    fn spawn(self: &Arc<Self>, run: fn(&Arc<Self>)) -> bool {
        let flusher = self.clone();
        thread::Builder::new().name("smolsoup flush".into()).spawn(move || run(&flusher)).is_ok()
    }

    fn run_timer(self: &Arc<Self>) {
        let mut agenda = self.agenda.lock();
        loop {
            let is_flushing = agenda.flushing_threads > 0;
            match agenda.looks.first_entry() {
                Some(first) if first.key().0 <= Instant::now() => {
                    let handle = first.remove();
                    let look = || handle.with_writer(|writer| writer.look());
                    let next = MutexGuard::unlocked(&mut agenda, look);
                    self.add(&mut agenda, next, handle);
                }
                Some(first) => {
                    let time = first.key().0;
                    self.has_earlier_look.wait_until(&mut agenda, time);
                }
                // Each flush ends by asking for another look.
                None if is_flushing => {
                    _ = self.has_earlier_look.wait_for(&mut agenda, LONGEST_LOOK)
                }
                None => break,
            }
        }
        agenda.has_timer = false;
    }

    fn run_flushes(self: &Arc<Self>) {
        let mut agenda = self.agenda.lock();
        while let Some(handle) = agenda.flushes.pop_front() {
            let flush = || handle.with_writer(Writer::flush_in_background);
            let next = MutexGuard::unlocked(&mut agenda, flush);
            self.add(&mut agenda, next, handle);
        }
        agenda.flushing_threads -= 1;
    }
}
