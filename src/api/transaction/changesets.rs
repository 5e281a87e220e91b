//! Making and applying changesets, and ending their conflicts.

use std::io::{Read, Write};

use super::Transaction;
use crate::api::changeset::{Changeset, write_changeset};
use crate::changeset::Form;
use crate::engine::{Objects, Soup, SyncSnapshot};
use crate::error::{Error, Result, printable};
use crate::heap::Rewind;
use crate::model::Id;
use crate::write::apply::{
    self, CONFLICTS_SOUP, Chooser, Conflict, Resolution, Winner, conflict_at,
};

/// # Changesets, conflicts and sync
impl Transaction {
    /// All that this transaction has changed so far, with what its removals have set off.
    pub fn changeset(&mut self) -> Result<Changeset> {
        let now = self.writing().frozen()?;
        Changeset::between([self.state().base(), &now])
    }

    /// Writes the same as it is made, in little memory.
    pub fn write_changeset(&mut self, mut output: impl Write) -> Result<()> {
        let now = self.writing().frozen()?;
        write_changeset([self.state().base(), &now], &mut output).map(drop)
    }

    /// Merges a [`Changeset`] from any copy of this store into it, as its bytes are read. Gives the new conflicts.
    ///
    /// Changes to different places merge. Where the two sides conflict, the store keeps what it has, and the
    /// incoming value is kept as a [`Conflict`]. Every index and rule holds afterwards, and no removal sets a rule off.
    ///
    /// # Errors
    /// [`Error::BadChangeset`] if it is cut short or damaged, [`Error::OtherStore`] if it is of another store,
    /// [`Error::AlreadyApplied`] if the store has had it before, and
    /// [`Error::CannotApply`] if only one side has taken a migration's step. The transaction is then as it was.
    pub fn apply(&mut self, changeset: impl Read) -> Result<Vec<Conflict>> {
        self.apply_with(changeset, |_| Winner::Existing)
    }

    /// The same, and `choose` says which side wins each conflict in which either could. The other side is kept.
    pub fn apply_with(
        &mut self,
        mut changeset: impl Read,
        mut choose: impl FnMut(&Conflict) -> Winner,
    ) -> Result<Vec<Conflict>> {
        self.atomically(|tx| {
            let ids = apply::apply(&mut tx.writing(), &mut changeset, Form::Portable)?;
            tx.choose_winners(&ids, &mut choose)
        })
    }

    pub(in crate::api) fn choose_winners(
        &mut self,
        ids: &[Id],
        choose: &mut Chooser<'_>,
    ) -> Result<Vec<Conflict>> {
        apply::choose_winners(&mut self.writing(), ids, choose)?;
        ids.iter().map(|&id| conflict_at(self.state(), id)).collect()
    }

    /// Ends a conflict, and removes it from the store.
    ///
    /// # Errors
    /// [`Error::CannotResolve`] if the lost value is wanted and its place has been changed since. An index, a
    /// description or a rule can refuse a value too.
    pub fn resolve_conflict(&mut self, conflict: &Conflict, resolution: Resolution) -> Result<()> {
        apply::resolve(&mut self.writing(), conflict, resolution)
    }

    /// Keeps a soup on this device from now on: no sync and no changeset has it, or the loose objects that only it
    /// refers to. Its entries may refer to others, but no synced object may refer to them.
    ///
    /// # Errors
    /// [`Error::CannotSync`] if the soup has been synced already. Call this in the transaction that makes it.
    pub fn keep_local<T>(&mut self, soup: Soup<T>) -> Result<()> {
        let soup = self.state().current(soup)?;
        if self.state().catalog().is_local(soup.number()) {
            return Ok(());
        }
        let is_shared = |state: Objects| state.catalog().has(soup.number());
        for which in SyncSnapshot::ALL {
            if soup.name() == CONFLICTS_SOUP
                || self.state().base().sync_snapshot(which)?.is_some_and(is_shared)
            {
                let name = printable(&soup.name());
                return Err(Error::cannot_sync(format_args!(
                    "the soup {name} is shared already, so move its entries to a new local soup"
                )));
            }
        }
        self.writing().engine().edit_settings(soup.number(), |settings| settings.is_local = true)
    }
}
