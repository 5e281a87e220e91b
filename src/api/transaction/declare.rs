//! Declaring a soup's struct, which migrates the soup if that has changed.

use super::Transaction;
use crate::api::View;
use crate::api::typed::{Object, Steps, description_of};
use crate::engine::{Objects, Soup};
use crate::error::{Result, printable};
use crate::model::OwnedValue;
use crate::pages::Packing;
use crate::query::State;
use crate::write::Migration;

impl Transaction {
    /// Like [`Store::declare`](crate::Store::declare), as part of this transaction. Several soups can so be
    /// migrated together.
    pub fn declare<T: Object>(&mut self, name: &str) -> Result<Soup<T>> {
        self.declare_with(name, &Steps::new())
    }

    /// Like [`Store::declare_with`](crate::Store::declare_with), as part of this transaction.
    pub fn declare_with<T: Object>(&mut self, name: &str, steps: &Steps<'_>) -> Result<Soup<T>> {
        let description = description_of::<T>(name, steps)?;
        self.atomically(|tx| {
            let soup = tx.soup(name)?;
            // The steps look things up in the store as it is now, with the indexes that the migration may drop.
            let before = (!steps.is_empty()).then(|| tx.frozen()).transpose()?;
            if let Some(migration) = Migration::begin(&mut tx.writing(), soup, description)? {
                if migration.rewrites_entries() {
                    tx.migrate_entries::<T>(soup, &migration, (steps, before.as_ref()))?;
                }
                migration.finish(&mut tx.writing())?;
            }
            Ok(soup.cast())
        })
    }

    /// A view that the writes from now on do not change.
    fn frozen(&mut self) -> Result<View> {
        self.writing().upkeep().flush(Packing::AsNeeded)?;
        Ok(View::new(State::of(Objects::clone(self.state()))))
    }

    fn migrate_entries<T: Object>(
        &mut self,
        soup: Soup,
        migration: &Migration,
        (steps, before): (&Steps<'_>, Option<&View>),
    ) -> Result<()> {
        let mut next_id = 0;
        while let Some(entry) = self.entries_in(soup, next_id..).next().transpose()? {
            let (id, mut value) = (entry.id(), entry.decode::<OwnedValue>()?);
            migration.bring_up_to_date(&mut value)?;
            for (number, step) in
                steps.after(migration.old_step()).map_err(|cause| migration.refusal(cause))?
            {
                let failed = |cause| {
                    migration.refusal(format_args!(
                        "step {number} failed on {}: {cause}",
                        printable(&entry.reference())
                    ))
                };
                step(&mut value, before.unwrap_or(self)).map_err(failed)?;
                migration.bring_up_to_date(&mut value)?;
            }
            migration.write::<T>(&mut self.writing(), id, value)?;
            next_id = id + 1;
        }
        Ok(())
    }
}
