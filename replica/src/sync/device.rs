//! One store's part in a shared log.

use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use smolsoup::adapter::sync::{Fetched, Migrate, Overlap, SyncState};
use smolsoup::{Conflict, Store, Transaction, Winner};
use smolsoup_storage::Key;

use super::fetch::{Entry, Fetch, News, create, read_checkpoint};
use super::objects::{
    CHECKPOINT_PARTS, CHECKPOINTS, ENTRIES, ENTRY_PARTS, FLOORS, LogObjects, name_of,
};
use super::patches::{PartPlace, Spool, upload};
use super::position::{Author, Note, Position};
use super::prune::{prune_to, write_checkpoint};
use crate::error::{Error, Result};
use crate::running::Running;

/// How often one call lets other devices get ahead of it.
const MAX_ROUNDS: usize = 200;
/// A checkpoint is compressed, and has no indexes and no free room.
const FILE_BYTES_PER_CHECKPOINT_BYTE: u64 = 4;

type OwnedMigrate = dyn FnMut(&mut Transaction) -> smolsoup::Result<()> + Send;
type Choose = dyn FnMut(&Conflict) -> Winner + Send;

/// What one [`Device::sync`] has done.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Synced {
    /// The bytes of other devices' changes that it has merged in.
    pub received_bytes: u64,
    /// The bytes of the store's own changes that it has sent.
    pub sent_bytes: u64,
    /// The conflicts that it has found and kept. Other devices get them too, as entries.
    pub conflicts: Vec<Conflict>,
}

/// A store, with the [`SharedLog`](crate::SharedLog) that it syncs with.
pub struct Device {
    objects: LogObjects,
    store: Store,
    /// For what is fetched and does not fit in memory.
    folder: PathBuf,
    migrate: Option<Box<OwnedMigrate>>,
    choose: Box<Choose>,
}

/// What is to be done after one round of a sync.
#[derive(PartialEq, Eq)]
enum Next {
    Fetch,
    /// The store's own record of the log does not go with the log's next patch, so it is made again from a checkpoint.
    FetchAll,
    Send,
    Stop,
}

impl Device {
    pub(super) fn new(objects: LogObjects, store: &Store) -> Self {
        let folder = std::path::absolute(store.path())
            .ok()
            .and_then(|path| path.parent().map(Path::to_owned));
        let folder = folder.unwrap_or_else(std::env::temp_dir);
        Self {
            objects,
            store: store.clone(),
            folder,
            migrate: None,
            choose: Box::new(|_| Winner::Existing),
        }
    }

    /// Gives it the program's migration, which a program with [steps](smolsoup::Steps) has to do.
    ///
    /// `migrate` should declare the soups as the program does when it starts. It is called when a device with an older
    /// program has sent changes since this store took a step, so that those take the step too.
    #[must_use]
    pub fn migrate_with(
        self,
        migrate: impl FnMut(&mut Transaction) -> smolsoup::Result<()> + Send + 'static,
    ) -> Self {
        Self { migrate: Some(Box::new(migrate)), ..self }
    }

    /// Lets `choose` say which side wins a conflict. Without it the log wins, and so the device that has synced first.
    ///
    /// [`Winner::Incoming`] is this device's own change. The side that loses is kept either way.
    #[must_use]
    pub fn on_conflict(self, choose: impl FnMut(&Conflict) -> Winner + Send + 'static) -> Self {
        Self { choose: Box::new(choose), ..self }
    }

    /// Merges in what other devices have sent, and sends what has been committed here.
    ///
    /// The store can be read and written meanwhile. A failure or a crash at any point loses nothing and sends nothing twice.
    ///
    /// # Errors
    /// [`Error::Remote`] if the log cannot be reached, and [`Error::Store`] with [`smolsoup::Error::UpgradeNeeded`] if
    /// another device has newer structs. The store goes on working in both cases.
    pub fn sync(&mut self) -> Result<Synced> {
        if self.store.is_encrypted() && self.objects.key.is_none() {
            return Err(Error::LogKeyNeeded { log: self.objects.name.clone() });
        }
        self.objects.unlock(!SyncState::of(&self.store)?.is_member())?;
        let mut synced = Synced::default();
        let mut next = Next::Fetch;
        for _ in 0..MAX_ROUNDS {
            next = match next {
                Next::Fetch => self.fetch(false, &mut synced)?,
                Next::FetchAll => self.fetch(true, &mut synced)?,
                Next::Send => self.send(&mut synced)?,
                Next::Stop => return Ok(synced),
            };
        }
        Err(Error::Contended { log: self.objects.name.clone() })
    }

    fn fetch(&mut self, is_repair: bool, synced: &mut Synced) -> Result<Next> {
        let state = SyncState::of(&self.store)?;
        let note = Note::of(&state)?;
        let fetch = Fetch { objects: &self.objects, note: &note, folder: &self.folder };
        let (spool, starts_afresh, position) = match fetch.run(is_repair)? {
            News::None => return Ok(Next::Send),
            News::Arrived(position) => {
                return Ok(state
                    .confirm(note.confirmed(position).to_bytes())
                    .map(|_| Next::Fetch)?);
            }
            News::Patches { spool, starts_afresh, position } => (spool, starts_afresh, position),
        };
        let mut rebase = |note: Note, overlap| {
            let fetched = Fetched {
                patches: &mut spool
                    .patches(&self.objects)
                    .map(|patch| Box::new(patch) as Box<dyn Read>),
                starts_afresh,
                overlap,
                migrate: self.migrate.as_mut().map(|migrate| &mut **migrate as &mut Migrate<'_>),
                choose: &mut *self.choose,
            };
            state.rebase(fetched, note.to_bytes())
        };
        let (rebased, overlap) = note.clone().rebased(position.clone(), random()?);
        let mut outcome = rebase(rebased, overlap);
        // Only the patches tell whether the original has sent what was inherited. Any other refusal comes again.
        if overlap == Overlap::Inherited
            && matches!(outcome, Err(smolsoup::Error::CannotSync { .. }))
        {
            let (rebased, _) = note.doubting_original().rebased(position, random()?);
            outcome = rebase(rebased, Overlap::Unknown);
        }
        match outcome {
            Ok(Some(conflicts)) => {
                synced.received_bytes += spool.bytes();
                synced.conflicts.extend(conflicts);
                // A fetch ends with the first entry that can overlap, so there may be more.
                Ok(if overlap == Overlap::None { Next::Send } else { Next::Fetch })
            }
            Ok(None) => Ok(Next::Fetch),
            Err(smolsoup::Error::BadChangeset { .. }) if !starts_afresh => Ok(Next::FetchAll),
            Err(error) => Err(error.into()),
        }
    }

    fn send(&mut self, synced: &mut Synced) -> Result<Next> {
        let mut state = SyncState::of(&self.store)?;
        let mut note = Note::of(&state)?;
        if note.position.number == 0 {
            self.objects.require_key_if_wrapped()?;
        } else if note.position.head.is_none() {
            return Ok(Next::Fetch);
        }
        let is_left_over = note.outgoing.is_some();
        if !is_left_over {
            if !state.has_changes()? {
                return Ok(Next::Stop);
            }
            let with_outgoing = note.clone().with_outgoing(random()?, random()?);
            match state.set_aside(|has_patch| {
                if has_patch { with_outgoing } else { note.without_changes() }.to_bytes()
            })? {
                Some(true) => {}
                Some(false) => return Ok(Next::Stop),
                None => return Ok(Next::Fetch),
            }
            state = SyncState::of(&self.store)?;
            note = Note::of(&state)?;
        }
        let Some(author) = note.outgoing.clone() else { return Ok(Next::Fetch) };
        let Some((position, bytes)) = self.append(&state, &note.position, author)? else {
            return Ok(Next::Fetch);
        };
        synced.sent_bytes += bytes;
        if state.confirm(note.confirmed(position.clone()).to_bytes())?.is_none() {
            return Ok(Next::Fetch);
        }
        drop(state);
        if position.is_checkpoint_due() {
            self.renew_checkpoint()?;
        }
        // Later commits wait for the next call, or a busy program would keep this one from ending.
        Ok(if is_left_over { Next::Send } else { Next::Stop })
    }

    /// Tries to make the outgoing changes the entry after `from`. Gives the position there, and its size.
    fn append(
        &self,
        state: &SyncState<'_>,
        from: &Position,
        author: Author,
    ) -> Result<Option<(Position, u64)>> {
        let number = from.number + 1;
        let parts = upload(&self.objects, PartPlace { folder: ENTRY_PARTS, number }, |out| {
            state.write_outgoing(out)
        })?;
        let state_bytes = self.store.file_bytes()? / FILE_BYTES_PER_CHECKPOINT_BYTE;
        let entry = Entry { log: from.log, parent: from.head, author, state_bytes, parts };
        let Some(hash) = create(&self.objects, &name_of(ENTRIES, number), &entry)? else {
            return Ok(None);
        };
        // The name may have been free only because its entry was pruned.
        if self.objects.newest(FLOORS)? >= Some(number) {
            return Ok(None);
        }
        let mut position = from.clone();
        position.advance(hash, &entry.author, entry.parts.bytes, state_bytes);
        Ok(Some((position, entry.parts.bytes)))
    }

    /// The entries since the checkpoint before stay, so that only a device which has been away for long fetches all.
    fn renew_checkpoint(&self) -> Result<()> {
        let state = SyncState::of(&self.store)?;
        let position = Note::of(&state)?.position;
        let previous = self.objects.newest(CHECKPOINTS)?;
        if position.head.is_some()
            && write_checkpoint(&self.objects, &state, &position)?
            && let Some(previous) = previous
        {
            prune_to(&self.objects, previous)?;
        }
        Ok(())
    }

    /// Syncs, and then puts one checkpoint in the place of all that the log has. Says how many objects it has deleted.
    ///
    /// A log does much the same by itself as it grows, so this is for erasing old values from it. A device that is behind
    /// loses nothing, but has to fetch the whole checkpoint.
    pub fn prune(&mut self) -> Result<u64> {
        self.sync()?;
        let state = SyncState::of(&self.store)?;
        let position = Note::of(&state)?.position;
        if position.head.is_some() && write_checkpoint(&self.objects, &state, &position)? {
            return prune_to(&self.objects, position.number);
        }
        // Nothing is deleted for a checkpoint that has not been seen to be whole.
        let Some(number) = self.objects.newest(CHECKPOINTS)? else { return Ok(0) };
        let parts = read_checkpoint(&self.objects, number)?.parts;
        Spool::new(&self.folder).download(
            &self.objects,
            PartPlace { folder: CHECKPOINT_PARTS, number },
            &parts,
        )?;
        prune_to(&self.objects, number)
    }

    /// Gives an encrypted log another key or password, which every device needs from its next start on.
    ///
    /// Whoever has read the log with the old one can go on reading it. To shut someone out, start another log.
    pub fn change_key(&mut self, key: &Key) -> Result<()> {
        self.objects.change_key(key)
    }

    /// Syncs on a thread of its own, every `interval`. `report` is told of each sync that has done something, and of each failure.
    pub fn run(
        mut self,
        interval: Duration,
        report: impl FnMut(Result<Synced, &Error>) + Send + 'static,
    ) -> Result<Running> {
        Running::start(
            interval,
            move |_| Ok(Some(self.sync()?).filter(|synced| *synced != Synced::default())),
            report,
        )
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.store).field(&self.objects.name).finish()
    }
}

/// Stops a store from syncing, and frees the earlier state that it has kept for that. All its data stays.
///
/// The store can then start a new log, or join one that a copy of it has started.
pub fn leave(store: &Store) -> Result<()> {
    while SyncState::of(store)?.leave()?.is_none() {}
    Ok(())
}

fn random() -> io::Result<u64> {
    Ok(getrandom::u64()?)
}
