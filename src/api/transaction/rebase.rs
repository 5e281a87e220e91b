//! A rebase onto a shared log, with the migration that the log's state may need first.

use std::sync::Arc;

use super::Transaction;
use crate::api::migration::history::History;
use crate::api::sync::{Fetched, Migrate};
use crate::error::{Error, ErrorKind, Result, printable};
use crate::heap::Rewind;
use crate::model::SoupNumber;
use crate::schema::Description;
use crate::write::apply::Conflict;
use crate::write::sync::Rebase;

impl Transaction {
    pub(in crate::api) fn rebase(
        &mut self,
        fetched: Fetched<'_>,
        note: Vec<u8>,
    ) -> Result<Vec<Conflict>> {
        let Fetched { patches, starts_afresh, overlap, migrate, choose } = fetched;
        let mut rebase = Rebase::begin(&mut self.writing(), starts_afresh, overlap)?;
        for mut patch in patches {
            rebase.take_patch(&mut self.writing(), &mut patch)?;
        }
        rebase.settle(&mut self.writing())?;
        if !rebase.soups_behind(self.state())?.is_empty() {
            let hidden = rebase.hide_local_soups(&mut self.writing())?;
            self.catch_up(&rebase, migrate)?;
            rebase.restore_local_soups(&mut self.writing(), &hidden)?;
            rebase.note_migration(&mut self.writing())?;
        }
        let ids = rebase.finish(&mut self.writing(), note)?;
        self.choose_winners(&ids, choose)
    }

    /// Gives what the log has the migrations that this store has taken, and no other device has sent yet.
    fn catch_up(&mut self, rebase: &Rebase, mut migrate: Option<&mut Migrate<'_>>) -> Result<()> {
        self.is_rebasing = true;
        let mut attempt = |tx: &mut Self| {
            match &mut migrate {
                Some(migrate) => migrate(tx)?,
                None => tx.describe_as(&rebase.soups_behind(tx.state())?)?,
            }
            let behind = rebase.soups_behind(tx.state())?;
            behind.first().map_or(Ok(()), |(soup, _)| Err(tx.lacks_steps(*soup)))
        };
        // A step knows a soup by its old name, but a program that has renamed it by hand declares it by the new one.
        let caught_up = self.atomically(&mut attempt).or_else(|error| match error.kind() {
            ErrorKind::BadInput => {
                rebase.adopt_own_names(&mut self.writing())?;
                attempt(self).map_err(|_| error)
            }
            _ => Err(error),
        });
        self.is_rebasing = false;
        caught_up.map_err(|error| match error {
            Error::Outdated { soup } => Error::UpgradeNeeded { soup },
            other => other,
        })
    }

    /// Aliases, defaults and attributes are all in a description. Only steps need the program.
    fn describe_as(&mut self, wanted: &[(SoupNumber, Arc<Description>)]) -> Result<()> {
        let mut soups = Vec::new();
        for (soup, new) in wanted {
            if self.state().catalog().description(*soup).map_or(0, |old| old.step()) != new.step() {
                return Err(self.lacks_steps(*soup));
            }
            let name = self.state().handle::<()>(*soup).name();
            soups.push((name, self.store.file().declarations().own_form(*soup, new)));
        }
        self.take_history(&History::of_descriptions(soups))
    }

    fn lacks_steps(&self, soup: SoupNumber) -> Error {
        Error::cannot_sync(format_args!(
            "another device has sent entries of {} that have not taken this store's migration; \
             sync from the program, and give it the migration with `migrate_with`",
            printable(&self.state().handle::<()>(soup).name())
        ))
    }
}
