//! The changes that a store has yet to send.
//!
//! They are set aside in a commit before any byte leaves. So whatever becomes of the sending, the store can later tell
//! which of its changes the log has.

use std::io::{self, Write};
use std::ops::ControlFlow;

use super::openings::{Openings, end_opening, list_opening};
use super::origin::start_origin;
use super::{finish_sweep, frozen_with, is_info_of_local, shared_soups_unlike, unshared};
use crate::changeset::{LooseMembers, changed_soups, differences_in, make};
use crate::engine::{CATALOG, LEDGER, MARK_SOUPS, Membership, Objects, SyncSnapshot};
use crate::error::{Error, Result, printable};
use crate::heap::for_each_link;
use crate::model::{Id, IdSet, ObjectId, SoupNumber};
use crate::write::Writing;

/// Whether anything has been written since the store last synced. It may be nothing that is sent.
pub(crate) fn has_changes(objects: &Objects) -> Result<bool> {
    let Some(synced) = objects.sync_snapshot(SyncSnapshot::Synced)? else { return Ok(true) };
    let is_bookkeeping = |soup| soup == LEDGER || soup == CATALOG || MARK_SOUPS.contains(&soup);
    Ok(objects.soups_unlike(&synced).any(|soup| !is_bookkeeping(soup))
        || !changed_soups([&synced, objects])?.is_empty())
}

/// Comes before the first write since the file was opened. It does nothing to a store that has never synced.
#[cold]
pub(crate) fn note_opening(writing: &mut Writing<'_>) -> Result<()> {
    // Damage here must not stop other writes. The next sync reports it.
    if writing.ledger().is_ok_and(|ledger| ledger.origin.is_some()) {
        let last = Objects::clone(writing);
        end_opening(writing, &last)?;
        if last.is_unnoted_copy() {
            note_copy(writing, &last)?;
        }
        start_origin(writing)?;
    }
    Ok(())
}

/// Before its first write, a copy can still tell what it has inherited.
fn note_copy(writing: &mut Writing<'_>, copied: &Objects) -> Result<()> {
    let inherits_changes = has_changed_objects(copied).unwrap_or(true);
    let file = writing.tag().copy_id();
    writing.engine().edit_ledger(|ledger| {
        if let Some(own) = &mut ledger.sync {
            if own.is_copy && inherits_changes {
                own.copied_through.push(own.file);
            }
            own.file = file;
            own.is_copy = true;
            own.inherits_changes |= inherits_changes;
        }
    })?;
    let now = writing.frozen()?;
    // A copy of a copy keeps what the first has inherited. Across a migration, nothing tells which objects the original has sent.
    let has_one = |which| now.sync_snapshot(which).map_or(true, |state| state.is_some());
    let is_kept = inherits_changes
        && !has_one(SyncSnapshot::Inherited)
        && !has_one(SyncSnapshot::SyncedMigrated);
    if is_kept && !writing.is_sweeping() {
        writing.engine().set_sync_snapshot(SyncSnapshot::Inherited, Some(&now))?;
    }
    Ok(())
}

fn forget_inherited(writing: &mut Writing<'_>) -> Result<()> {
    writing.engine().set_sync_snapshot(SyncSnapshot::Inherited, None)?;
    writing.engine().set_sync_snapshot(SyncSnapshot::InheritedMigrated, None)
}

/// Exact, where [`has_changes`] looks only at pages. A backup has other pages, and fewer loose objects.
fn has_changed_objects(objects: &Objects) -> Result<bool> {
    let Some(synced) = objects.sync_snapshot(SyncSnapshot::Synced)? else { return Ok(false) };
    for soup in shared_soups_unlike([&synced, objects]) {
        let is_change = |_, sides: [bool; 2]| match soup {
            SoupNumber::LOOSE if sides != [true; 2] => ControlFlow::Continue(()),
            _ => ControlFlow::Break(()),
        };
        if objects.for_each_difference(&synced, soup, is_change)?.is_break() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn write_note(writing: &mut Writing<'_>, note: Vec<u8>) -> Result<()> {
    if writing.ledger()?.origin.is_none() {
        start_origin(writing)?;
    }
    let history = writing.history()?;
    let file = writing.tag().copy_id();
    writing.engine().edit_ledger(|ledger| {
        ledger.history = Some(history);
        ledger.sync = Some(Membership {
            file,
            is_copy: false,
            inherits_changes: false,
            copied_through: Vec::new(),
            note,
        });
    })
}

/// Makes all that has changed outgoing, and says whether that is anything. `note` is told the same.
///
/// A store that has never synced always has something, since its first patch starts the log.
pub(crate) fn set_aside(
    writing: &mut Writing<'_>,
    note: impl FnOnce(bool) -> Vec<u8>,
) -> Result<bool> {
    finish_sweep(writing)?;
    let last_commit = writing.commit().number().0;
    list_opening(writing, last_commit)?;
    let now = writing.frozen()?;
    let synced = now.sync_snapshot(SyncSnapshot::Synced)?;
    let is_first = synced.is_none();
    let synced = synced.unwrap_or_else(|| Objects::empty(now.tag()));
    let outgoing = frozen_with(writing, &unshared_after([&synced, &now])?)?;
    let has_patch = is_first || is_anything_sent([&synced, &outgoing])?;
    if has_patch {
        writing.engine().set_sync_snapshot(SyncSnapshot::Outgoing, Some(&outgoing))?;
    }
    if is_first || !has_patch {
        writing.engine().set_sync_snapshot(
            SyncSnapshot::Synced,
            Some(if is_first { &synced } else { &outgoing }),
        )?;
        writing.engine().set_sync_snapshot(SyncSnapshot::SyncedMigrated, None)?;
        forget_inherited(writing)?;
    }
    write_note(writing, note(has_patch)).map(|()| has_patch)
}

/// The log has the outgoing changes.
pub(crate) fn confirm(writing: &mut Writing<'_>, note: Vec<u8>) -> Result<()> {
    use SyncSnapshot::{Outgoing, OutgoingMigrated, Synced, SyncedMigrated};
    if writing.sync_snapshot(Outgoing)?.is_none() {
        return Err(Error::cannot_sync("it has no changes on their way"));
    }
    for (from, to) in [(Outgoing, Synced), (OutgoingMigrated, SyncedMigrated)] {
        let state = writing.sync_snapshot(from)?;
        writing.engine().set_sync_snapshot(to, state.as_ref())?;
        writing.engine().set_sync_snapshot(from, None)?;
    }
    forget_inherited(writing)?;
    write_note(writing, note)
}

/// The note stays, so that the store is known for the same device if it comes back.
pub(crate) fn leave(writing: &mut Writing<'_>) -> Result<()> {
    SyncSnapshot::ALL
        .into_iter()
        .try_for_each(|which| writing.engine().set_sync_snapshot(which, None))
}

/// Both states are among those that `latest` keeps for sync, or empty.
pub(crate) fn write_patch(
    states: [&Objects; 2],
    latest: &Objects,
    out: &mut dyn Write,
) -> Result<bool> {
    Openings::between(states)?.write(out)?;
    write_changes(states, latest, out)
}

fn write_changes(states: [&Objects; 2], latest: &Objects, out: &mut dyn Write) -> Result<bool> {
    let loose = LooseMembers::AllBut([unshared(states[0])?, unshared(states[1])?]);
    make(states, latest, &loose, out).map(|made| made.has_changes)
}

fn is_anything_sent(states: [&Objects; 2]) -> Result<bool> {
    // A patch that outgrows this has something, and need not be made to its end.
    let mut room = [0; 4 << 10];
    match write_changes(states, states[1], &mut &mut room[..]) {
        Err(Error::Io(error)) if error.kind() == io::ErrorKind::WriteZero => Ok(true),
        made => made,
    }
}

/// The loose objects of the new state that the log is not to get: those that it lacks, and that no change leads to.
fn unshared_after(states @ [synced, now]: [&Objects; 2]) -> Result<IdSet> {
    let mut unshared = IdSet::default();
    let is_there =
        |state: &Objects, id: Id| state.row((SoupNumber::LOOSE, id)).map(|row| row.is_some());
    now.for_each(super::unshared(synced)?.iter(), |now, id| {
        if is_there(now, id)? {
            unshared.insert(id);
        }
        Ok(())
    })?;
    differences_in(states, SoupNumber::LOOSE, |[synced, _], id| {
        if !is_there(synced, id)? {
            unshared.insert(id);
        }
        Ok(())
    })?;
    let has_local_soups = now.catalog().soups().any(|soup| now.catalog().is_local(soup.number));
    if unshared.is_empty() && !has_local_soups {
        return Ok(unshared);
    }
    let mut pending = Vec::new();
    for soup in shared_soups_unlike(states) {
        differences_in(states, soup, |states, id| {
            let is_sent = !(is_info_of_local(states, (soup, id))
                || soup == SoupNumber::LOOSE && unshared.contains(id));
            if is_sent {
                share_links_of(states[1], (soup, id), &mut unshared, &mut pending)
            } else {
                Ok(())
            }
        })?;
    }
    now.repeat_until(|now| match pending.pop() {
        Some(id) => share_links_of(now, (SoupNumber::LOOSE, id), &mut unshared, &mut pending)
            .map(|()| false),
        None => Ok(true),
    })?;
    Ok(unshared)
}

/// Refuses a link into a local soup. Other devices could not keep it, and it would be lost with their next change.
fn share_links_of(
    now: &Objects,
    object: ObjectId,
    unshared: &mut IdSet,
    pending: &mut Vec<Id>,
) -> Result<()> {
    let Some(row) = now.row(object)? else { return Ok(()) };
    let mut local = None;
    for_each_link(row.space, row.place, |link| {
        if link.is_holding() && unshared.contains(link.id) {
            unshared.remove(link.id);
            pending.push(link.id);
        } else if now.catalog().is_local(link.soup) {
            local = Some(now.reference::<()>(link.soup, link.id));
        }
    })?;
    let Some(target) = local else { return Ok(()) };
    let holder = if object.0.is_hidden() {
        "a root or a soup's info".into()
    } else {
        printable(&now.reference::<()>(object.0, object.1))
    };
    Err(Error::cannot_sync(format_args!(
        "{holder} refers to {}, whose soup is kept local; remove that reference",
        printable(&target)
    )))
}
