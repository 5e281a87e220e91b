//! Entries and checkpoints, and reading those that a device lacks.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::objects::{
    CHECKPOINT_PARTS, CHECKPOINTS, ENTRIES, ENTRY_PARTS, FLOORS, Hash, LogObjects, name_of,
};
use super::patches::{PartPlace, Parts, Spool};
use super::position::{Author, Note, Position};
use crate::error::{Error, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) log: u64,
    /// The hash of the entry before.
    pub(super) parent: Option<Hash>,
    pub(super) author: Author,
    /// About what a checkpoint would take.
    pub(super) state_bytes: u64,
    pub(super) parts: Parts,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    pub(super) position: Position,
    pub(super) parts: Parts,
}

/// Gives the hash of the sealed bytes, unless the name is taken.
pub(super) fn create(
    objects: &LogObjects,
    name: &str,
    record: &impl Serialize,
) -> Result<Option<Hash>> {
    let sealed = objects.seal(
        name,
        &postcard::to_stdvec(record).expect("postcard can write an entry and a checkpoint"),
    )?;
    Ok(objects.create(name, &sealed)?.then(|| blake3::hash(&sealed).into()))
}

fn read<T: DeserializeOwned>(objects: &LogObjects, name: &str) -> Result<Option<(T, Hash)>> {
    let Some(sealed) = objects.get(name)? else { return Ok(None) };
    let record = postcard::from_bytes(&objects.unseal(name, name, &sealed)?);
    Ok(Some((
        record.map_err(|_| objects.damaged(name, "is malformed"))?,
        blake3::hash(&sealed).into(),
    )))
}

/// What the log has beyond a position.
pub(super) enum News {
    None,
    /// The device's own outgoing changes are the next entry. There may be more.
    Arrived(Position),
    Patches {
        spool: Spool,
        starts_afresh: bool,
        position: Position,
    },
}

pub(super) struct Fetch<'f> {
    pub(super) objects: &'f LogObjects,
    pub(super) note: &'f Note,
    /// For what does not fit in memory.
    pub(super) folder: &'f Path,
}

impl Fetch<'_> {
    /// The floor is read after the entries. A device that was stalled can make an entry in the place of one that has
    /// been pruned, but not before the floor is above it.
    pub(super) fn run(&self, starts_afresh: bool) -> Result<News> {
        if self.note.position.head.is_some() && !starts_afresh {
            let news =
                self.entries_after(self.note.position.clone(), Spool::new(self.folder), false);
            let news = news.and_then(|news| {
                if let News::None = news { self.require_head().map(|()| news) } else { Ok(news) }
            });
            if self.floor()? <= self.note.position.number {
                return news;
            }
        }
        loop {
            let checkpoint = self.objects.newest(CHECKPOINTS)?;
            let news = self.all_from(checkpoint);
            match self.floor()? {
                floor if floor <= checkpoint.unwrap_or(0) => return news,
                _ if self.objects.newest(CHECKPOINTS)? > checkpoint => {}
                floor => {
                    return Err(self.objects.damaged(&name_of(CHECKPOINTS, floor), "is missing"));
                }
            }
        }
    }

    fn floor(&self) -> Result<u64> {
        Ok(self.objects.newest(FLOORS)?.unwrap_or(0))
    }

    fn all_from(&self, checkpoint: Option<u64>) -> Result<News> {
        let mut spool = Spool::new(self.folder);
        let mut position = Position::default();
        if let Some(number) = checkpoint {
            let Checkpoint { position: reached, parts } = read_checkpoint(self.objects, number)?;
            self.require_same_log(reached.log)?;
            if let Some(own) = self
                .note
                .outgoing
                .as_ref()
                .filter(|own| reached.authors.get(&own.device) == Some(&own.token))
            {
                return Ok(News::Arrived(self.note.position.after_pruned(own)));
            }
            spool.download(self.objects, PartPlace { folder: CHECKPOINT_PARTS, number }, &parts)?;
            position = reached;
        }
        let news = self.entries_after(position, spool, true)?;
        match &news {
            News::None if self.note.position.number > 0 => Err(self.lacks_own_state()),
            News::Patches { position, .. } if position.number < self.note.position.number => {
                Err(self.lacks_own_state())
            }
            _ => Ok(news),
        }
    }

    fn entries_after(
        &self,
        mut position: Position,
        mut spool: Spool,
        starts_afresh: bool,
    ) -> Result<News> {
        loop {
            let number = position.number + 1;
            let name = name_of(ENTRIES, number);
            let Some((entry, hash)) = read::<Entry>(self.objects, &name)? else { break };
            self.require_same_log(entry.log)?;
            if entry.parent != position.head {
                return Err(self.objects.damaged(&name, "does not follow the entry before it"));
            }
            position.log = entry.log;
            position.advance(hash, &entry.author, entry.parts.bytes, entry.state_bytes);
            if number == self.note.position.number + 1
                && self.note.outgoing.as_ref().is_some_and(|own| own.token == entry.author.token)
            {
                return Ok(News::Arrived(position));
            }
            spool.download(
                self.objects,
                PartPlace { folder: ENTRY_PARTS, number },
                &entry.parts,
            )?;
            // A later entry may take back a change that this one shares with the store, and the store would make it again.
            let has_read = 1..number;
            if has_read.contains(&self.note.position.number) && self.note.is_kin_of(&entry.author) {
                break;
            }
        }
        Ok(if spool.patch_count() == 0 {
            News::None
        } else {
            News::Patches { spool, starts_afresh, position }
        })
    }

    /// A log that has been emptied or put back would otherwise be given an entry that follows nothing in it.
    fn require_head(&self) -> Result<()> {
        let number = self.note.position.number;
        let entry = read::<Entry>(self.objects, &name_of(ENTRIES, number))?
            .map(|(entry, hash)| (entry.log, Some(hash)));
        if entry == Some((self.note.position.log, self.note.position.head)) {
            return Ok(());
        }
        let checkpoint = read::<Checkpoint>(self.objects, &name_of(CHECKPOINTS, number))?;
        match checkpoint.map(|(own, _)| (own.position.log, own.position.head)).or(entry) {
            Some((log, head)) if head == self.note.position.head => self.require_same_log(log),
            Some((log, _)) => self.require_same_log(log).and(Err(self.lacks_own_state())),
            None => Err(self.lacks_own_state()),
        }
    }

    fn require_same_log(&self, log: u64) -> Result<()> {
        if self.note.position.number == 0 || log == self.note.position.log {
            return Ok(());
        }
        Err(Error::OtherLog {
            log: self.objects.name.clone(),
            cause: "it is another log than the one that the store syncs with",
        })
    }

    fn lacks_own_state(&self) -> Error {
        Error::OtherLog {
            log: self.objects.name.clone(),
            cause: "it lacks what the store has last read from its log",
        }
    }
}

pub(super) fn read_checkpoint(objects: &LogObjects, number: u64) -> Result<Checkpoint> {
    let name = name_of(CHECKPOINTS, number);
    let checkpoint =
        read::<Checkpoint>(objects, &name)?.filter(|(own, _)| own.position.number == number);
    checkpoint.map(|(own, _)| own).ok_or_else(|| objects.damaged(&name, "is missing"))
}
