//! Doing a job again and again on a thread of its own.

use std::sync::mpsc::{self, RecvTimeoutError::Timeout, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};

/// After failures the wait doubles, up to this or the interval if that is longer.
const LONGEST_WAIT: Duration = Duration::from_secs(15);

/// A pusher, a follower or a device at work. Dropping it does what [`stop`](Self::stop) does, but cannot report a failure.
#[derive(Debug)]
#[must_use = "the work stops when this is dropped"]
pub struct Running {
    stop: Sender<()>,
    thread: Option<JoinHandle<Result<()>>>,
}

impl Running {
    /// `job` is told whether it runs for the last time.
    pub(crate) fn start<T>(
        interval: Duration,
        mut job: impl FnMut(bool) -> Result<Option<T>> + Send + 'static,
        mut report: impl FnMut(Result<T, &Error>) + Send + 'static,
    ) -> Result<Self> {
        let (stop, stopped) = mpsc::channel();
        let work = move || {
            let mut wait = interval;
            let mut is_last = false;
            loop {
                let started = Instant::now();
                let outcome = job(is_last);
                wait = match outcome {
                    Ok(done) => {
                        if let Some(done) = done {
                            report(Ok(done));
                        }
                        interval.saturating_sub(started.elapsed())
                    }
                    Err(error) => {
                        report(Err(&error));
                        if is_last || !error.is_transient() {
                            return Err(error);
                        }
                        wait.saturating_mul(2)
                            .clamp(Duration::from_millis(100), LONGEST_WAIT)
                            .max(interval)
                    }
                };
                if is_last {
                    return Ok(());
                }
                is_last = stopped.recv_timeout(wait) != Err(Timeout);
            }
        };
        Ok(Self {
            stop,
            thread: Some(thread::Builder::new().name("smolsoup replica".into()).spawn(work)?),
        })
    }

    /// Whether it has ended at an error that is not [transient](Error::is_transient). [`stop`](Self::stop) gives that.
    pub fn has_ended(&self) -> bool {
        self.thread.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Does the job one last time, so that all that has been committed by now is taken, and gives the outcome.
    pub fn stop(mut self) -> Result<()> {
        self.finish().unwrap_or_else(|cause| std::panic::resume_unwind(cause))
    }

    fn finish(&mut self) -> thread::Result<Result<()>> {
        _ = self.stop.send(());
        self.thread.take().map_or(Ok(Ok(())), JoinHandle::join)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.finish();
    }
}
