//! Finding the state that was in force at a time, though a pusher's clock may have been wrong.
//!
//! A state is stamped by its pusher's clock alone, so a wrong stamp spoils no other. Stamps rise within an
//! *era*, and a new era starts when the clock has gone back. The step does not tell whether the clock was fast
//! before it or slow after it. A prune keeps what either reading needs. A restore looks at the other stamps and at
//! the object store's times, and refuses if those do not settle it.

use std::time::SystemTime;

use crate::error::{Error, Result};
use crate::history::{Era, History, State};
use crate::manifest::{CLOCK_SLACK, Manifest};

/// The state that a restore to `time` gives.
pub(crate) fn state_at(history: &History<'_>, time: SystemTime) -> Result<Manifest> {
    let mut found: Option<Manifest> = None;
    // The commit of a later state that may have been pushed by then too.
    let mut rival = None;
    // Whether an earlier era goes on past the time, in which case no later one should reach back to it.
    let mut is_passed = false;
    for era in history.eras()? {
        let split = history.split(era.numbers.clone(), |own| own.time() <= time)?;
        if let Some(candidate) = split.last {
            if candidate.time() == time {
                return Ok(candidate);
            }
            match claim(history, &era, found.as_ref(), &candidate, is_passed, time)? {
                Claim::Good => {
                    found = Some(candidate);
                    rival = None;
                    is_passed = false;
                }
                Claim::Doubtful => rival = Some(candidate.head().commit),
                Claim::Bad => {}
            }
        }
        if let Some(next) = split.next.filter(|_| !is_passed) {
            // A stamp in the future does not say when the state came.
            if next.has_future_stamp() && found.as_ref().is_some_and(|own| !own.has_future_stamp())
            {
                rival = Some(next.head().commit);
            }
            is_passed = !next.is_in_future();
        }
    }
    // A damaged state that follows may be the one that is meant.
    let next = history.after(found.as_ref())?;
    match (found, rival) {
        (Some(found), None) => Ok(found),
        (Some(found), Some(rival)) => Err(Error::UncertainTime {
            replica: history.replica_name(),
            commits: [found.head().commit, rival],
        }),
        (None, _) => {
            let oldest =
                next.map(|own| format!("The oldest is of {}.", State::of(&own).time_as_text()));
            Err(history.lacking("as old as that".into(), oldest))
        }
    }
}

/// Whether a later era's state takes the place of the one found so far.
enum Claim {
    Good,
    Doubtful,
    Bad,
}

fn claim(
    history: &History<'_>,
    era: &Era,
    found: Option<&Manifest>,
    candidate: &Manifest,
    is_passed: bool,
    time: SystemTime,
) -> Result<Claim> {
    let Some(found) = found else { return Ok(if is_passed { Claim::Bad } else { Claim::Good }) };
    let is_stored = candidate.stored_at <= time;
    if !is_passed {
        // A stamp that is behind an earlier state's may be slow, so another clock has to bear it out.
        let is_there = candidate.time() >= found.time()
            || is_stored && candidate.stored_at >= found.stored_at
            || time >= SystemTime::now() - CLOCK_SLACK;
        return Ok(if is_there { Claim::Good } else { Claim::Doubtful });
    }
    let era_start = history.first_in(era.numbers.clone())?.map(|own| own.time());
    if era_start >= Some(found.time()) && is_stored {
        // The era goes on from the state found, so the stamps between the two were fast.
        return Ok(Claim::Good);
    }
    // A stamp from before the whole history was slow.
    let oldest = history.first_in(history.numbers.clone())?.map(|own| own.time());
    Ok(if oldest > Some(candidate.time()) { Claim::Bad } else { Claim::Doubtful })
}

/// The last state that had been pushed by `time` on every reading of the clocks.
pub(crate) fn surely_pushed_by(
    history: &History<'_>,
    time: SystemTime,
) -> Result<Option<Manifest>> {
    let is_old = |own: &Manifest| own.time() <= time && own.stored_at <= time + CLOCK_SLACK;
    let mut found: Option<Manifest> = None;
    for era in history.eras()? {
        let split = history.split(era.numbers, is_old)?;
        if let Some(candidate) = split.last
            && found.as_ref().is_none_or(|own| own.time() <= candidate.time())
        {
            found = Some(candidate);
        }
        // Only a time that has not come yet is known to be wrong.
        if split.next.is_some_and(|next| !next.is_in_future()) {
            break;
        }
    }
    Ok(found)
}
