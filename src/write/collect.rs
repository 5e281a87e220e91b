//! Removing the loose objects that nothing reaches.

use super::writing::Writing;
use crate::engine::{Collection, Remove};
use crate::error::{ErrorKind, Result};
use crate::gc::{self, Allowance, Debt, MarkSet};
use crate::heap::Rewind;
use crate::model::SoupNumber;
use crate::pages::Packing;

/// Removes them all now, and says how many there were.
pub(crate) fn collect(writing: &mut Writing<'_>) -> Result<u64> {
    writing.atomically(|writing| {
        let before = writing.entry_count(SoupNumber::LOOSE);
        let mut marks = MarkSet::unstarted();
        mark_and_sweep(writing, &mut marks, &mut Allowance::whole())?;
        let (debt, engine) = writing.debt();
        engine.retain_blobs(|key| marks.has_blob(key));
        engine.set_gc(None, None)?;
        debt.note_collection();
        Ok(before - writing.entry_count(SoupNumber::LOOSE))
    })
}

/// Does a commit's share of collecting.
pub(super) fn collect_if_due(writing: &mut Writing<'_>, packing: Packing) -> Result<()> {
    let (debt, engine) = writing.debt();
    if let Err(error) = gc::note_links(engine, debt.unmarked()) {
        // The collection cannot go on without them, so one that needs no stored marks takes its place.
        return if error.kind() == ErrorKind::Damage {
            collect(writing).map(drop)
        } else {
            Err(error)
        };
    }
    // Collecting can wait for a later commit.
    let allowance = if packing == Packing::Least { None } else { debt.allowance(engine)? };
    match allowance {
        Some(allowance) if allowance.is_whole() => collect_despite_damage(writing)?,
        slice => {
            debt.record(engine)?;
            slice.map_or(Ok(()), |allowance| run_slice_or_collect(writing, allowance, packing))?;
        }
    }
    Ok(())
}

fn run_slice_or_collect(
    writing: &mut Writing<'_>,
    allowance: Allowance,
    packing: Packing,
) -> Result<()> {
    let sliced = writing.atomically(|writing| {
        // The pause of a slice is not added to that of collecting a large page. Its credit keeps.
        writing.upkeep().flush(packing)?;
        if packing == Packing::AsNeeded && writing.engine().has_collected() && allowance.can_wait()
        {
            return Ok(());
        }
        run_slice(writing, allowance)
    });
    match sliced {
        Err(error) if error.kind() == ErrorKind::Damage => collect_despite_damage(writing),
        other => other,
    }
}

/// A collection that is done at once reads no stored marks. Damage elsewhere hides what is reachable, and must not stop a commit.
fn collect_despite_damage(writing: &mut Writing<'_>) -> Result<()> {
    match collect(writing) {
        Err(error) if error.kind() == ErrorKind::Damage => {
            // A sweep that has begun is never dropped, since it says which objects may lack what they hold.
            let sweep = writing.catalog().collection().filter(Collection::is_sweeping);
            let sweep = sweep.map(|own| Collection { needs_another: true, ..own });
            let debt = Debt::after_damage(writing)?;
            writing.engine().set_gc(Some(debt), sweep)
        }
        other => other.map(drop),
    }
}

fn run_slice(writing: &mut Writing<'_>, mut allowance: Allowance) -> Result<()> {
    let mut marks = gc::resume(writing.engine())?;
    let is_done = mark_and_sweep(writing, &mut marks, &mut allowance)?;
    let debt = Debt::after(writing, &allowance)?;
    let engine = writing.engine();
    if is_done {
        let needs_another = engine.catalog().collection().is_some_and(|own| own.needs_another);
        return engine.set_gc(needs_another.then_some(debt), None);
    }
    let collection = gc::save(engine, marks)?;
    engine.set_gc(Some(debt), Some(collection))
}

/// Says whether it got to the end.
fn mark_and_sweep(
    writing: &mut Writing<'_>,
    marks: &mut MarkSet,
    allowance: &mut Allowance,
) -> Result<bool> {
    let is_marked = marks.advance(writing, allowance)?;
    while is_marked && !allowance.is_spent() {
        let (ids, are_last) = marks.next_unmarked(writing, allowance)?;
        for id in ids {
            writing.write((SoupNumber::LOOSE, id), Remove)?;
        }
        if are_last {
            return Ok(true);
        }
    }
    Ok(false)
}
