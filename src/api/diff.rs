//! What differs between two snapshots, and undoing it.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::view::Snapshot;
use crate::engine::Objects;
use crate::error::{Error, Result};
use crate::history::{Changes, Difference, differences};

/// What differs between two snapshots of a store. A transaction can [revert](crate::Transaction::revert) it.
///
/// It holds both snapshots, so the file keeps what they show until it is dropped.
///
/// ```
/// use smolsoup::{Change, Item, Store, value};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let people = tx.soup("people")?;
/// let ada = tx.add(people, &value!({"name": "Ada", "age": 36}))?;
/// tx.commit()?;
///
/// let before = store.read()?;
/// let mut tx = store.write()?;
/// tx.set(ada, "age", &37)?;
/// tx.commit()?;
///
/// let only = before.diff(&store.read()?)?.iter().next().unwrap()?;
/// assert_eq!((only.item, only.change), (Item::Object(ada), Change::Changed));
/// assert_eq!(only.paths[0].to_string(), "age");
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone)]
pub struct Diff {
    before: Snapshot,
    after: Snapshot,
    /// Found when they are first wanted. A changeset does without, so that it needs no list of them.
    changes: Arc<OnceLock<Changes>>,
}

impl Snapshot {
    /// What leads from this snapshot to `other`, which may be older or newer. It costs about as much as has changed.
    ///
    /// # Errors
    /// [`Error::OtherStore`] if they are of different files.
    pub fn diff(&self, other: &Self) -> Result<Diff> {
        if self.state().tag() != other.state().tag() {
            return Err(Error::OtherStore { what: "the snapshot".into() });
        }
        Ok(Diff { before: self.clone(), after: other.clone(), changes: Arc::default() })
    }
}

impl Diff {
    pub(super) fn new(before: Snapshot, after: Snapshot, changes: Changes) -> Self {
        Self { before, after, changes: Arc::new(changes.into()) }
    }

    /// The snapshot that it leads from.
    pub fn before(&self) -> &Snapshot {
        &self.before
    }

    /// The snapshot that it leads to.
    pub fn after(&self) -> &Snapshot {
        &self.after
    }

    /// Each thing that differs: soups, their info, objects in order of soup and id, and then named roots.
    pub fn iter(&self) -> impl Iterator<Item = Result<Difference>> + '_ {
        let (all, failure) = match self.changes() {
            Ok(changes) => (Some(differences(changes, self.states())), None),
            Err(error) => (None, Some(Err(error))),
        };
        all.into_iter().flatten().chain(failure)
    }

    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    pub(super) fn states(&self) -> [&Objects; 2] {
        [self.before.state(), self.after.state()]
    }

    pub(super) fn changes(&self) -> Result<&Changes> {
        if let Some(changes) = self.changes.get() {
            return Ok(changes);
        }
        let changes = Changes::between(self.before.state(), self.after.state())?;
        Ok(self.changes.get_or_init(|| changes))
    }
}

impl fmt::Debug for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Diff(from commit {} to {})",
            self.before.commit_number(),
            self.after.commit_number()
        )
    }
}
