//! Retention: deleting what only old states need, and what failed pushes have left.
//!
//! A state uses older packs and manifests only by way of the state before it. So all that the states from the
//! oldest kept one on can need of the past, a pusher's next one included, that oldest one needs too.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, SystemTime};

use crate::chain::Chain;
use crate::error::{Error, Result};
use crate::folder::Readers;
use crate::history::{self, FLOORS, History};
use crate::leftovers::{note_name, pack_of_note};
use crate::manifest::{CLOCK_SLACK, Manifest, PACKS, PackId, STATES, StateNumber, name_of};
use crate::remote::Remote;
use crate::times;

/// What a prune did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pruned {
    /// How many states can no longer be restored.
    pub states: u64,
    /// How many objects were deleted.
    pub objects: u64,
}

pub(crate) fn prune(remote: &Remote, keep: Duration) -> Result<Pruned> {
    // Before any request, so that a slow object store does not move the limit.
    let called_at = SystemTime::now();
    let history = History::of(remote)?;
    let newest = *history.numbers.end();
    // The state that was in force at the limit stays, so that every time since can be restored.
    let in_force = if keep.is_zero() {
        // Every state was pushed by now, whatever any clock says.
        history.sound_up_to(newest)?
    } else {
        // If this machine's clock is fast, the object store's keeps it from deleting too much.
        match called_at.min(remote.now()? + CLOCK_SLACK).checked_sub(keep) {
            Some(limit) => times::surely_pushed_by(&history, limit)?,
            None => None,
        }
    };
    let mut pruned = Pruned::default();
    let mut objects = Vec::new();
    let mut kept = Chain::default();
    if let Some(oldest) = in_force {
        let floor = oldest.head().number;
        kept = kept.moved_to(remote, oldest)?;
        // Older states may be the only ones that can still be restored.
        kept.require_packs(remote)?;
        pruned.states = floor - history.numbers.start();
        if pruned.states > 0 {
            // First, so that no state is listed whose objects are going. It is empty, and a pusher has to
            // see it whoever prunes.
            remote.create_own(&format!("{FLOORS}/{floor:014}"), Vec::new(), Readers::Usual)?;
        }
        objects = old_manifests_and_floors(remote, &kept, floor)?;
    }
    objects.extend(unused_packs_and_notes(remote, &kept, newest)?);
    remote.delete(&objects)?;
    pruned.objects = objects.len() as u64 + delete_drafts(remote, newest)?;
    if kept.numbers().last() == Some(newest) && kept.has_old_key() {
        return Err(Error::OldKeyKept { replica: remote.name() });
    }
    Ok(pruned)
}

fn old_manifests_and_floors(
    remote: &Remote,
    kept: &Chain,
    floor: StateNumber,
) -> Result<Vec<String>> {
    let mut manifests = history::stored_before(remote, floor)?;
    manifests.retain(|&number| kept.numbers().all(|base| base != number));
    let mut floors = remote.list(FLOORS)?;
    floors.retain(|name| name.parse().is_ok_and(|own: StateNumber| own < floor));
    let floors = floors.iter().map(|name| format!("{FLOORS}/{name}"));
    Ok(manifests.into_iter().map(name_of).chain(floors).collect())
}

/// `kept` is the chain of the oldest state that stays, or is empty if none is to go.
///
/// What was written for a state after the `newest` stays: a pusher may be at work on it, or will use it.
fn unused_packs_and_notes(
    remote: &Remote,
    kept: &Chain,
    newest: StateNumber,
) -> Result<Vec<String>> {
    let mut unused = Vec::new();
    let mut packs_by_state = BTreeMap::<StateNumber, Vec<PackId>>::new();
    let mut states_with_notes = BTreeSet::new();
    for name in remote.list(PACKS)? {
        if let Some(pack) = PackId::parse(&name).filter(|pack| pack.0 <= newest) {
            packs_by_state.entry(pack.0).or_default().push(pack);
        } else if let Some(pack) = pack_of_note(&name).filter(|pack| pack.0 <= newest) {
            states_with_notes.insert(pack.0);
            unused.push(note_name(pack));
        }
    }
    let floor = kept.numbers().last().unwrap_or(0);
    let kept_packs = BTreeSet::from_iter(kept.segments().map(|segment| segment.pack));
    for (state, mut packs) in packs_by_state {
        if state <= floor {
            packs.retain(|pack| !kept_packs.contains(pack));
        } else if packs.len() > 1 || states_with_notes.contains(&state) {
            packs = not_in_manifest(remote, state, packs)?;
        } else {
            // Most states have one pack, and it is not worth a request each to see that they use it.
            continue;
        }
        unused.extend(packs.into_iter().map(PackId::name));
    }
    Ok(unused)
}

/// Those of a state's `packs` that failed pushes wrote in vain. A later state has a pack only by way of this one.
fn not_in_manifest(
    remote: &Remote,
    state: StateNumber,
    mut packs: Vec<PackId>,
) -> Result<Vec<PackId>> {
    let manifest = match Manifest::fetch(remote, state) {
        Err(error) if error.is_damage() => return Ok(Vec::new()),
        manifest => manifest?,
    };
    let segments = manifest.body.changed.values().flat_map(|part| &part.segments);
    let used = BTreeSet::from_iter(segments.map(|segment| segment.pack));
    packs.retain(|pack| !used.contains(pack));
    Ok(packs)
}

/// The draft of a manifest has a key as the manifest does. The name of every object starts with its state.
fn delete_drafts(remote: &Remote, newest: StateNumber) -> Result<u64> {
    let is_settled = |name: &str| {
        let state = name.split_once('-').map_or(name, |(state, _)| state);
        state.parse().is_ok_and(|state: StateNumber| state <= newest)
    };
    Ok(remote.delete_drafts(STATES, is_settled)? + remote.delete_drafts(PACKS, is_settled)?)
}
