//! The objects of a log: their names, and the seal that each has.
//!
//! A seal covers what the object is for, so that none can stand in for another. In a plain log it is a hash, which finds
//! damage. In an encrypted one it finds forgery too.

use std::io;
use std::path::Path;
use std::sync::Arc;

use smolsoup_storage::{Encryption, Error as StorageError, Key, WrappedKey};

use super::transport::Transport;
use crate::error::{Error, Result};

pub(super) const ENTRIES: &str = "entries";
pub(super) const ENTRY_PARTS: &str = "entry-parts";
pub(super) const CHECKPOINTS: &str = "checkpoints";
pub(super) const CHECKPOINT_PARTS: &str = "checkpoint-parts";
pub(super) const FLOORS: &str = "floors";
const KEYS: &str = "keys";

const MAGIC: &[u8] = b"smolsync";
const VERSION: u8 = 1;
const NUMBER_DIGITS: usize = 16;

pub(super) type Hash = [u8; blake3::OUT_LEN];

pub(super) fn name_of(folder: &str, number: u64) -> String {
    format!("{folder}/{number:0NUMBER_DIGITS$}")
}

#[derive(Clone)]
pub(super) struct LogObjects {
    pub(super) transport: Arc<dyn Transport>,
    /// For messages.
    pub(super) name: String,
    pub(super) key: Option<Key>,
    /// What `key` has unlocked.
    encryption: Option<Encryption>,
}

impl LogObjects {
    pub(super) fn new(transport: Arc<dyn Transport>, name: String) -> Self {
        Self { transport, name, key: None, encryption: None }
    }

    fn failure(&self, action: &'static str, object: &str) -> impl FnOnce(io::Error) -> Error {
        let object = format!("{}/{object}", self.name);
        move |error| {
            error.downcast().unwrap_or_else(|error| Error::Remote {
                object,
                action,
                cause: error.to_string(),
            })
        }
    }

    pub(super) fn damaged(&self, object: &str, problem: &'static str) -> Error {
        Error::Damaged { object: format!("{}/{object}", self.name), problem }
    }

    pub(super) fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.transport.get(name).map_err(self.failure("read", name))
    }

    pub(super) fn create(&self, name: &str, bytes: &[u8]) -> Result<bool> {
        self.transport.create(name, bytes).map_err(self.failure("write", name))
    }

    pub(super) fn delete(&self, name: &str) -> Result<()> {
        self.transport.delete(name).map_err(self.failure("delete", name))
    }

    /// The whole name of each of the log's objects in a folder, after the number that it starts with, in order.
    pub(super) fn list(&self, folder: &str) -> Result<Vec<(u64, String)>> {
        let names = self.transport.list(folder).map_err(self.failure("list", folder))?;
        let numbered = |name: String| {
            Some((name.get(..NUMBER_DIGITS)?.parse().ok()?, format!("{folder}/{name}")))
        };
        let mut all = Vec::from_iter(names.into_iter().filter_map(numbered));
        all.sort();
        Ok(all)
    }

    pub(super) fn newest(&self, folder: &str) -> Result<Option<u64>> {
        Ok(self.list(folder)?.pop().map(|(number, _)| number))
    }

    pub(super) fn is_empty(&self) -> Result<bool> {
        Ok(self.get(&name_of(ENTRIES, 1))?.is_none() && self.newest(CHECKPOINTS)?.is_none())
    }

    pub(super) fn seal(&self, purpose: &str, body: &[u8]) -> Result<Vec<u8>> {
        let mut bytes = [MAGIC, &[VERSION, self.encryption.is_some().into()]].concat();
        match &self.encryption {
            Some(encryption) => bytes.extend(encryption.encrypt(purpose.as_bytes(), body)?),
            None => bytes.extend(body.iter().chain(&hash_of(purpose, body))),
        }
        Ok(bytes)
    }

    /// `object` is for messages.
    pub(super) fn unseal(&self, object: &str, purpose: &str, bytes: &[u8]) -> Result<Vec<u8>> {
        let body = match (bytes.strip_prefix(MAGIC), &self.encryption) {
            (Some([VERSION, 1, message @ ..]), Some(encryption)) => {
                encryption.decrypt(purpose.as_bytes(), message)
            }
            (Some([VERSION, 0, rest @ ..]), None) => rest
                .split_last_chunk()
                .filter(|(body, hash)| **hash == hash_of(purpose, body))
                .map(|(body, _)| body.into()),
            (Some([VERSION, 1, ..]), None) => return Err(self.key_needed()),
            (Some([version, ..]), _) if *version > VERSION => {
                return Err(Error::NewerFormat { object: format!("{}/{object}", self.name) });
            }
            _ => None,
        };
        body.ok_or_else(|| self.damaged(object, "is damaged, forged or out of its place"))
    }

    fn key_needed(&self) -> Error {
        match self
            .wrapped_key()
            .and_then(|wrapped| Ok(wrapped.map(|own| own.unlock(None, self.path())).transpose()?))
        {
            Err(error) => error,
            Ok(_) => self.damaged(KEYS, "is missing"),
        }
    }

    fn path(&self) -> &Path {
        Path::new(&self.name)
    }

    fn wrapped_key(&self) -> Result<Option<WrappedKey>> {
        let Some((_, name)) = self.list(KEYS)?.pop() else { return Ok(None) };
        let bytes = self.get(&name)?.and_then(|bytes| bytes.try_into().ok());
        bytes
            .map(|bytes| Some(WrappedKey(bytes)))
            .ok_or_else(|| self.damaged(&name, "is missing or damaged"))
    }

    /// Comes before any object is sealed or unsealed. A log that is yet to be started gets a key if it `may_start`.
    pub(super) fn unlock(&mut self, may_start: bool) -> Result<()> {
        let Some(key) = self.key.as_ref().filter(|_| self.encryption.is_none()) else {
            return Ok(());
        };
        let mut wrapped = self.wrapped_key()?;
        if wrapped.is_none() && !self.is_empty()? {
            // The first key comes before the first entry, so it would be there by now.
            wrapped = self.wrapped_key()?;
            wrapped.ok_or_else(|| StorageError::NotEncrypted { path: self.path().into() })?;
        } else if wrapped.is_none() && may_start {
            let new = Encryption::new(key, None, self.path())?;
            if self.create(&name_of(KEYS, 1), &new.wrapped().0)? {
                self.encryption = Some(new);
                return Ok(());
            }
            wrapped = self.wrapped_key()?;
        }
        let wrapped = wrapped.ok_or_else(|| Error::NoLog { log: self.name.clone() })?;
        self.encryption = Some(wrapped.unlock(Some(key), self.path())?);
        Ok(())
    }

    /// Keeps a device with no key from starting a log that another has just made a key for.
    pub(super) fn require_key_if_wrapped(&self) -> Result<()> {
        if self.encryption.is_none() && self.wrapped_key()?.is_some() {
            Err(self.key_needed())
        } else {
            Ok(())
        }
    }

    pub(super) fn change_key(&mut self, new: &Key) -> Result<()> {
        self.unlock(false)?;
        let encryption = self
            .encryption
            .as_ref()
            .ok_or_else(|| self.key_needed())?
            .rewrapped(new, self.path())?;
        let old = self.list(KEYS)?;
        let name = name_of(KEYS, old.last().map_or(0, |(number, _)| *number) + 1);
        if !self.create(&name, &encryption.wrapped().0)? {
            return Err(Error::Contended { log: self.name.clone() });
        }
        self.key = Some(new.clone());
        old.iter().try_for_each(|(_, name)| self.delete(name))
    }
}

fn hash_of(purpose: &str, body: &[u8]) -> Hash {
    blake3::Hasher::new().update(purpose.as_bytes()).update(&[0]).update(body).finalize().into()
}
