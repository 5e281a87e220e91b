//! The store's side of sync: what it has yet to send, and taking in what others have sent.
//!
//! The shared log is a series of patches. The store keeps the state that it has last read there as a named snapshot, so
//! its own changes are the diff from that, and an ordinary write does nothing for sync.
//!
//! ```text
//! send      synced ----------- own changes -----------> now        one patch, and then `now` is `synced`
//!
//! rebase    synced <---------- 1. rewind -------------- now
//!             | 2. the log's patches
//!             v
//!           synced' ---- 3. own changes, merged ------> now'       all in one transaction
//! ```
//!
//! Every device has the same data in the state that it has synced. Of loose objects it may have more, since each device
//! collects in its own time. The ledger of that state lists those, and one that is linked to again is sent again.

mod migrated;
mod outgoing;
mod rebase;
mod replay;
mod twins;

pub(crate) use migrated::EarlierState;
pub(crate) use outgoing::{confirm, has_changes, leave, note_copy, set_aside, write_patch};
pub(crate) use rebase::Rebase;

use super::Writing;
use crate::engine::{INFO, Objects, ROOTS, ReturningSoup, UNSHARED};
use crate::error::Result;
use crate::model::{Id, IdSet, SoupNumber};

/// The soups whose pages differ, and whose objects are synced. The loose objects and the infos are among them.
fn shared_soups_unlike([old, new]: [&Objects; 2]) -> Vec<SoupNumber> {
    let is_shared = |&soup: &SoupNumber| {
        (!soup.is_hidden() || [ROOTS, INFO].contains(&soup)) && !is_local([old, new], soup)
    };
    new.soups_unlike(old).filter(is_shared).collect()
}

fn is_local(states: [&Objects; 2], soup: SoupNumber) -> bool {
    states.iter().any(|state| state.catalog().is_local(soup))
}

fn is_info_of_local(states: [&Objects; 2], (soup, id): (SoupNumber, Id)) -> bool {
    soup == INFO && is_local(states, SoupNumber(id as u32))
}

fn unshared(state: &Objects) -> Result<IdSet> {
    Ok(IdSet::from_iter(state.ledger_object::<Vec<Id>>(UNSHARED)?))
}

/// The state as it is now, with its list of the loose objects that the log lacks.
fn frozen_with(writing: &mut Writing<'_>, unshared: &IdSet) -> Result<Objects> {
    writing.engine().write_ledger(UNSHARED, &unshared.sorted())?;
    writing.frozen()
}

/// While a sweep is under way, an object can lack what it holds. No state that is kept for sync may have such a one.
fn finish_sweep(writing: &mut Writing<'_>) -> Result<()> {
    if writing.is_sweeping() {
        super::collect(writing)?;
    }
    Ok(())
}

fn soups_of(state: &Objects) -> Result<Vec<ReturningSoup>> {
    let shared = state.catalog().soups().filter(|soup| !state.catalog().is_local(soup.number));
    shared
        .map(|named| Ok(ReturningSoup { named, next_id: state.stored_next_id(named.number)? }))
        .collect()
}

/// Gives the soups the names that they have in `later`, as far as those are free.
fn adopt_names(writing: &mut Writing<'_>, later: &Objects) -> Result<()> {
    for soup in later.catalog().soups() {
        let own = writing.catalog().names().find(soup.number);
        if let (Some(own), Some(name), None) =
            (own, soup.name.text(), writing.catalog().number_of(soup.name))
        {
            writing.engine().rename_soup(own, name)?;
        }
    }
    Ok(())
}
