//! A replica, as a program calls it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use object_store::ObjectStore;
use smolsoup_storage::Key;

use crate::apply::{Application, unlock};
use crate::chain::Chain;
use crate::error::Result;
use crate::folder::Readers;
use crate::follow::Follower;
use crate::history::{History, State, Target};
use crate::location::Location;
use crate::manifest::Manifest;
use crate::prune::{Pruned, prune};
use crate::push::Pusher;
use crate::remote::Remote;
use crate::times;
use crate::verify::{Verified, verify};

/// A place that holds the states of one store. Making this value sends no request.
#[derive(Clone)]
pub struct Replica {
    remote: Arc<Remote>,
    key: Option<Key>,
}

impl Replica {
    /// The replica at `file:///FOLDER`, or at `s3://BUCKET/PREFIX` with the usual `AWS_*` variables.
    pub fn at(url: &str) -> Result<Self> {
        Self::of(Location::of_url(url)?)
    }

    /// The replica in a folder. The first push makes that, for its owner alone.
    pub fn in_folder(path: impl AsRef<Path>) -> Result<Self> {
        Self::of(Location::of_folder(path.as_ref())?)
    }

    /// The replica in any object store that can refuse to overwrite. Messages call it `name`.
    pub fn in_store(store: Arc<dyn ObjectStore>, name: &str) -> Result<Self> {
        Self::of(Location::in_store(store, name))
    }

    fn of(location: Location) -> Result<Self> {
        Ok(Self { remote: Arc::new(Remote::new(location)?), key: None })
    }

    /// Gives the key of an encrypted store, which pushing, restoring and following need.
    #[must_use]
    pub fn with_key(self, key: impl Into<Option<Key>>) -> Self {
        Self { key: key.into(), ..self }
    }

    /// A pusher of the store at `path`.
    pub fn pusher(&self, path: impl AsRef<Path>) -> Pusher {
        Pusher::new(self.remote.clone(), path.as_ref().into(), self.key.clone())
    }

    /// A follower that keeps its store at `path`.
    pub fn follower(&self, path: impl AsRef<Path>) -> Follower {
        Follower::new(self.remote.clone(), path.as_ref().into(), self.key.clone())
    }

    /// Every state, oldest first. One whose manifest cannot be read is an error, and the walk goes on.
    pub fn states(&self) -> Result<impl Iterator<Item = Result<State>>> {
        Ok(History::of(&self.remote)?.manifests().map(|manifest| Ok(State::of(&manifest?))))
    }

    /// Makes a new store at `path` as it was in a state. Every byte is verified, and the file appears only once it is whole.
    ///
    /// # Errors
    /// If there is a file at `path`, there is no such state, or an object that it needs is [damaged](crate::Error::Damaged).
    /// Or if a wrong clock leaves it [uncertain](crate::Error::UncertainTime) which state a time means.
    pub fn restore(&self, path: impl AsRef<Path>, target: Target) -> Result<State> {
        self.restore_with_progress(path, target, |_, _| {})
    }

    /// Like [`restore`](Self::restore), calling `progress` with the bytes done and their total.
    pub fn restore_with_progress(
        &self,
        path: impl AsRef<Path>,
        target: Target,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<State> {
        let remote = &*self.remote;
        let path = path.as_ref();
        if path.symlink_metadata().is_ok() {
            return Err(smolsoup_storage::Error::AlreadyExists { path: path.into() }.into());
        }
        let history = History::of(remote)?;
        let mut manifest = match target {
            Target::Newest => Manifest::fetch(remote, *history.numbers.end())?,
            Target::Commit(commit) => history.of_commit(commit, None)?,
            Target::CommitIn { commit, timeline } => history.of_commit(commit, Some(timeline))?,
            Target::Time(time) => times::state_at(&history, time)?,
        };
        let is_older = manifest.head().number < *history.numbers.end();
        let newest =
            is_older.then(|| history.sound_up_to(*history.numbers.end())).transpose()?.flatten();
        let mut unlocked = unlock(remote, &manifest, newest.as_ref(), self.key.as_ref());
        // A change of key is a state of its own, with the commit of the one before it.
        while unlocked.is_err()
            && matches!(target, Target::Commit(_) | Target::CommitIn { .. })
            && let Some(before) = history.sound_up_to(manifest.head().number - 1)?
            && (before.head().commit, before.head().timeline)
                == (manifest.head().commit, manifest.head().timeline)
        {
            unlocked = unlock(remote, &before, None, self.key.as_ref());
            manifest = before;
        }
        let encryption = unlocked?;
        // The store may have been made private since, and its past is then private too.
        let readers = match &newest {
            Some(newest) if newest.head().is_private => Readers::Owner,
            _ => manifest.head().readers(),
        };
        let chain = Chain::default().moved_to(remote, manifest)?;
        Application::new(remote, &chain, encryption)?.create(path, false, readers, &mut progress)
    }

    /// Reads every object that some state needs, and checks it against its hash. It needs no key.
    ///
    /// `progress` is called with the bytes done and their total. Damage is in the report, and is no error.
    pub fn verify(&self, mut progress: impl FnMut(u64, u64)) -> Result<Verified> {
        verify(&self.remote, &mut progress)
    }

    /// Deletes what is not needed to restore any moment of the last `keep`. The newest state always stays.
    ///
    /// It needs no key, and is safe beside a pusher and followers.
    pub fn prune(&self, keep: Duration) -> Result<Pruned> {
        prune(&self.remote, keep)
    }
}

impl fmt::Debug for Replica {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Replica").field(&self.remote.name()).finish()
    }
}
