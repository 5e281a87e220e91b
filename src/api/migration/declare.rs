//! The calls by which a program declares its soups when it starts.

use super::history::History;
use super::{Schema, Steps};
use crate::api::store::Store;
use crate::api::typed::Object;
use crate::api::typed::describe::description_of;
use crate::api::view::Snapshot;
use crate::engine::Soup;
use crate::error::Result;

/// # Declaring and migrating soups
impl Store {
    /// The soup with this name, for entries of a struct that derives [`Object`]. Call it each time that the
    /// program starts.
    ///
    /// It makes the soup and the indexes that the struct's attributes ask for, and keeps a description of the
    /// struct with the soup. From then on, every program and the command obey that. If the struct has changed,
    /// the soup is migrated in one commit: new defaults are filled in, and fields move from a `#[serde(alias)]`
    /// to their name. If it has not, nothing is written.
    ///
    /// # Errors
    /// [`Error::CannotDeclare`](crate::Error::CannotDeclare) names a change that takes a
    /// [step](Self::declare_with). [`Error::Outdated`](crate::Error::Outdated) if a newer program has migrated
    /// the soup. The store is then as it was.
    pub fn declare<T: Object>(&self, name: &str) -> Result<Soup<T>> {
        self.declare_with(name, &Steps::new())
    }

    /// Like [`declare`](Self::declare), and takes each of the [`Steps`] that the soup has not taken yet.
    pub fn declare_with<T: Object>(&self, name: &str, steps: &Steps<'_>) -> Result<Soup<T>> {
        self.take_history(&History::of_soup(name, description_of::<T>, steps)?)?.soup(name)
    }

    /// Takes each step of a [`Schema`] that the store has not taken yet and declares its soups, all in one commit.
    /// Call it each time that the program starts.
    ///
    /// # Errors
    /// As for [`declare`](Self::declare), or [`Error::CannotMigrate`](crate::Error::CannotMigrate) if the cause is in
    /// no one soup.
    pub fn migrate(&self, schema: &Schema<'_>) -> Result<()> {
        self.take_history(&History::of_store(schema)?).map(drop)
    }

    /// Gives a state that has the soups.
    fn take_history(&self, history: &History<'_>) -> Result<Snapshot> {
        let snapshot = self.latest()?;
        history.check(snapshot.state())?;
        let is_writable = self.shared().pager().is_writable();
        // A soup that has only followed a shared log so far has to be marked, so that it waits for this program now.
        let undeclared = snapshot.state().ledger()?.undeclared;
        let is_known = !is_writable
            || history
                .declared_soups(snapshot.state())
                .iter()
                .all(|soup| !undeclared.contains(soup));
        let Some(soups) = history.settled(snapshot.state(), is_writable).filter(|_| is_known)
        else {
            drop(snapshot);
            let mut tx = self.begin()?;
            tx.take_history(history)?;
            return tx.commit().and_then(|()| self.latest());
        };
        let declarations = self.shared().file().declarations();
        for (soup, description) in soups {
            declarations.note(soup.number(), description);
        }
        // That puts them in force. Another soup that does not fit may be the next to be declared.
        _ = declarations.require_fit(snapshot.state());
        Ok(snapshot)
    }
}
