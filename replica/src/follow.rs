//! Keeping a local store at a replica's newest state.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use smolsoup_storage::{Access, Descent, Key, OpenOptions, Pager};

use crate::apply::{Application, unlock};
use crate::chain::Chain;
use crate::error::{Error, Result};
use crate::folder;
use crate::history::State;
use crate::manifest::{Manifest, StateNumber};
use crate::polling::{self, Idleness, Look};
use crate::remote::Remote;
use crate::running::Running;

/// Keeps a local store up to date, and makes it if there is none. Programs open that store read-only.
pub struct Follower {
    remote: Arc<Remote>,
    path: PathBuf,
    key: Option<Key>,
    pager: Option<Pager>,
    /// That of the state that the store is at.
    chain: Chain,
    idleness: Idleness,
}

impl Follower {
    pub(crate) fn new(remote: Arc<Remote>, path: PathBuf, key: Option<Key>) -> Self {
        Self {
            remote,
            path,
            key,
            pager: None,
            chain: Chain::default(),
            idleness: Idleness::default(),
        }
    }

    /// Takes the store to the newest state in one commit, and gives that state. `None` if there is no new one.
    ///
    /// # Errors
    /// [`Error::CannotFollow`] if there is a store at the path that is not a follower of this one. The store is as it was.
    pub fn catch_up(&mut self) -> Result<Option<State>> {
        self.try_to_catch_up().inspect_err(|_| self.chain = Chain::default())
    }

    /// Catches up at each `interval`, on a thread of its own. `report` is told of each new state and each failure.
    ///
    /// While there is nothing new it looks less and less often, down to every tenth interval, but at least every 5 seconds or the interval.
    pub fn run(
        mut self,
        interval: Duration,
        report: impl FnMut(Result<State, &Error>) + Send + 'static,
    ) -> Result<Running> {
        let job = move |is_last| if is_last { self.catch_up() } else { self.tick(interval) };
        Running::start(interval, job, report)
    }

    /// What [`run`](Self::run) does at each interval, so that tests can count a day's requests without waiting.
    #[doc(hidden)]
    pub fn tick(&mut self, interval: Duration) -> Result<Option<State>> {
        let Some(own) = self.own_number() else { return self.catch_up() };
        let may_be_behind = match self.idleness.tick(interval) {
            Look::Skip => false,
            // A skipped tick would pass for a success, so after a failure it starts afresh.
            Look::AskForNext => polling::has_state(&self.remote, own + 1)
                .inspect_err(|_| self.chain = Chain::default())?,
            Look::List => true,
        };
        if may_be_behind { self.catch_up() } else { Ok(None) }
    }

    fn try_to_catch_up(&mut self) -> Result<Option<State>> {
        if self.pager.is_none() && self.path.exists() {
            self.open_with_either_key()?;
        }
        let number = polling::newest(&self.remote, self.own_number())?;
        if Some(number) == self.own_number() {
            return Ok(None);
        }
        let chain = self.chain.moved_to(&self.remote, Manifest::fetch(&self.remote, number)?)?;
        let manifest = chain.manifest().expect("it was just given one");
        let state = match &self.pager {
            Some(pager) => {
                let encryption = pager.encryption();
                let head = manifest.head();
                let has_key = match (&encryption, head.wrapped_key()) {
                    (Some(own), Some(key)) => own.wrapped().has_key_of(&key),
                    (own, key) => own.is_none() && key.is_none(),
                };
                if (pager.store_id().0, pager.page_size()) != (head.store_id, head.page_size) {
                    return Err(self.refusal("that holds another store"));
                } else if !has_key {
                    return Err(self.refusal(
                        "the source has been encrypted, decrypted or given a new data key",
                    ));
                }
                // Only at the change, so that permissions which the file's owner has given since then stay.
                let was_public = self.chain.manifest().is_some_and(|own| !own.head().is_private);
                if was_public && head.is_private {
                    folder::make_private(&self.path)?;
                }
                Application::new(&self.remote, &chain, encryption)?.update(pager)?
            }
            None => {
                let encryption = unlock(&self.remote, manifest, None, self.key.as_ref())?;
                self.key = encryption.as_ref().map(|own| own.as_key());
                let state = Application::new(&self.remote, &chain, encryption)?.create(
                    &self.path,
                    true,
                    manifest.head().readers(),
                    &mut |_, _| {},
                )?;
                self.open().map(|()| state)?
            }
        };
        self.chain = chain;
        self.idleness = Idleness::default();
        Ok(Some(state))
    }

    /// The store still has the old key if the source's was changed while no follower ran. The replica has the same
    /// data key under the new one.
    fn open_with_either_key(&mut self) -> Result<()> {
        use smolsoup_storage::Error::{OtherKindOfKey, WrongKey};
        let refusal = match self.open() {
            Err(refusal @ Error::Storage(WrongKey { .. } | OtherKindOfKey { .. })) => refusal,
            other => return other,
        };
        let newest = Manifest::fetch(&self.remote, polling::newest(&self.remote, None)?)?;
        let Ok(Some(encryption)) = unlock(&self.remote, &newest, None, self.key.as_ref()) else {
            return Err(refusal);
        };
        self.key = Some(encryption.as_key());
        self.open()
    }

    fn open(&mut self) -> Result<()> {
        let options = OpenOptions { key: self.key.clone(), ..OpenOptions::default() };
        // Read-only first, so that somebody's only copy is not even recovered by mistake.
        let reader =
            Pager::open(&self.path, OpenOptions { access: Access::ReadOnly, ..options.clone() })?;
        let key = reader.encryption().map(|own| own.as_key());
        let pager = reader.descent().is_follower.then(|| {
            Pager::open(&self.path, OpenOptions { access: Access::Follower, key, ..options })
        });
        let pager = pager.transpose()?.filter(|pager| pager.descent().is_follower);
        self.pager = Some(pager.ok_or_else(|| {
            self.refusal("it is a store of its own, whose contents would be lost")
        })?);
        Ok(())
    }

    fn own_number(&self) -> Option<StateNumber> {
        self.chain.manifest().map(|own| own.head().number)
    }

    fn refusal(&self, cause: &'static str) -> Error {
        Error::CannotFollow { path: self.path.clone(), replica: self.remote.name(), cause }
    }
}

/// Makes a follower's store an ordinary one, which programs can write to. Its [`Follower`] must have stopped.
///
/// If it was at the newest state, it can then push to the same replica, and the old source no longer can.
pub fn promote(path: impl AsRef<Path>, key: Option<Key>) -> Result<()> {
    let pager = Pager::open(
        path.as_ref(),
        OpenOptions { access: Access::Follower, key, ..OpenOptions::default() },
    )?;
    if !pager.descent().is_follower {
        return Err(Error::NotAFollower { path: path.as_ref().into() });
    }
    pager.set_descent(&pager.begin()?, Descent { is_follower: false, ..pager.descent() })?;
    Ok(pager.close()?)
}
