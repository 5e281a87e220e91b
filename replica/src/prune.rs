//! Retention: deleting what only old states need.
//!
//! A state uses older packs and manifests only by way of the state before it. So all that the states from the
//! oldest kept one on can need of the past, a pusher's next one included, that oldest one needs too.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime};

use crate::chain::Chain;
use crate::error::Result;
use crate::folder::Readers;
use crate::history::{self, FLOORS, History, State};
use crate::manifest::{PackId, name_of};
use crate::packs::PACKS;
use crate::remote::Remote;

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
    let (history, limit) = (History::of(remote)?, SystemTime::now().checked_sub(keep));
    // The state that was in force at the limit stays, so that every time since can be restored.
    let in_force =
        history.last_where(*history.numbers.end(), |head| Some(State::of(head).time) <= limit)?;
    let Some(oldest) = in_force else { return Ok(Pruned::default()) };
    let floor = oldest.head().number;
    let chain = Chain::default().moved_to(remote, oldest)?;
    // Older states may be the only ones that can still be restored.
    chain.require_packs(remote)?;
    // First, so that no state is listed whose objects are going. It is empty, and a pusher has to see it whoever prunes.
    remote.create_own(&format!("{FLOORS}/{floor:014}"), Vec::new(), Readers::Usual)?;

    let (manifests, packs) = (
        BTreeSet::from_iter(chain.numbers()),
        BTreeSet::from_iter(chain.segments().map(|own| own.pack)),
    );
    let old_manifests = history::stored_before(remote, floor)?
        .into_iter()
        .filter(|number| !manifests.contains(number));
    let old_packs = remote
        .list(PACKS)?
        .into_iter()
        .filter_map(|name| PackId::parse(&name))
        .filter(|pack| pack.0 <= floor && !packs.contains(pack));
    let old_floors = remote
        .list(FLOORS)?
        .into_iter()
        .filter(|name| name.parse().is_ok_and(|own: u64| own < floor));
    let objects: Vec<_> = old_manifests
        .map(name_of)
        .chain(old_packs.map(PackId::name))
        .chain(old_floors.map(|name| format!("{FLOORS}/{name}")))
        .collect();
    remote.delete(&objects)?;
    Ok(Pruned { states: floor - history.numbers.start(), objects: objects.len() as u64 })
}
