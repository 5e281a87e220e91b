//! Readers side by side, and the cost of taking snapshots.

use std::{panic, thread};

use anyhow::Result;

use super::reads::by_id;
use crate::answer::Answer;
use crate::bench::Bench;
use crate::person::Id;
use crate::report::{Figure, Unit};

/// `get-field` with a new snapshot for every get, on one thread and on two.
pub fn get_snapshot(bench: &Bench) -> Result<Vec<Figure>> {
    let one = by_id(bench, "get-snapshot/1-thread", |store, ids| store.get_field_afresh(ids))?;
    let two = by_id(bench, "get-snapshot/2-threads", |store, ids| {
        on_two_threads(ids, |ids| store.get_field_afresh(ids))
    })?;
    Ok([one, two].concat())
}

/// The time that two threads take over `get-field`, as a share of the time that one takes.
pub fn two_readers(bench: &Bench) -> Result<Vec<Figure>> {
    let one = by_id(bench, "one-reader", |store, ids| store.get_field(ids))?;
    let two =
        by_id(bench, "two-readers", |store, ids| on_two_threads(ids, |ids| store.get_field(ids)))?;
    let share = |(two, one): (Figure, Figure)| Figure {
        value: two.value / one.value,
        unit: Unit::Ratio,
        ..two
    };
    Ok(two.into_iter().zip(one).map(share).collect())
}

fn on_two_threads(ids: &[Id], get: impl Fn(&[Id]) -> Result<Answer> + Sync) -> Result<Answer> {
    let (mine, theirs) = ids.split_at(ids.len() / 2);
    thread::scope(|scope| {
        let other = scope.spawn(|| get(theirs));
        let answer = get(mine)?;
        Ok(answer.merge(other.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?))
    })
}
