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

mod inherited;
mod local_soups;
mod migrated;
mod openings;
mod origin;
mod outgoing;
mod rebase;
mod replay;
mod twins;

pub(crate) use migrated::EarlierState;
pub(super) use openings::end_opening;
pub(crate) use outgoing::{confirm, has_changes, leave, note_opening, set_aside, write_patch};
pub(crate) use rebase::Rebase;

use super::Writing;
use crate::changeset::differences_in;
use crate::engine::{INFO, Objects, ROOTS, ReturningSoup, UNSHARED};
use crate::error::Result;
use crate::model::{Id, IdSet, ObjectId, SoupNumber};

/// Whether the patches that a store has fetched can have some of its own unsent changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    /// They cannot.
    None,
    /// The store is a copy, and its original has sent. They have what it has inherited, and nothing that it has changed since.
    ///
    /// The original may have been overwritten with its earlier bytes, and so have sent without what was inherited. Unless the
    /// patches show otherwise, a rebase fails with [`Error::CannotSync`](crate::Error::CannotSync), and has to be made
    /// with [`Unknown`](Self::Unknown).
    Inherited,
    /// They can have any of its changes, from another copy of its file.
    Unknown,
    /// One of them is from this very file, which has since been put back to before its first sync.
    RolledBack,
}

/// The soups whose pages differ, and whose objects are synced. The loose objects and the infos are among them.
fn shared_soups_unlike([old, new]: [&Objects; 2]) -> Vec<SoupNumber> {
    let is_shared = |&soup: &SoupNumber| {
        (!soup.is_hidden() || [ROOTS, INFO].contains(&soup)) && !is_local([old, new], soup)
    };
    new.soups_unlike(old).filter(is_shared).collect()
}

/// The entries and loose objects that only the second state has, but for those of local soups.
fn added_between(states: [&Objects; 2]) -> Result<Vec<ObjectId>> {
    let mut added = Vec::new();
    for soup in shared_soups_unlike(states).into_iter().filter(|soup| !soup.is_hidden()) {
        differences_in(states, soup, |[old, _], id| {
            old.row((soup, id)).map(|row| added.extend(row.is_none().then_some((soup, id))))
        })?;
    }
    Ok(added)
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
