//! `smolsoup encrypt`, `decrypt` and `rekey`.

use std::path::PathBuf;

use anyhow::{Result, bail};
use smolsoup::{CopyOptions, Error, StorageError, Store};

use crate::keys::new_key;
use crate::writing::Writing;
use crate::{console, progress};

const EXAMPLES: &str = "\
A password comes from SMOLSOUP_PASSWORD, or is asked for on a terminal. `encrypt`, `decrypt` and \
`rekey --data-key` rewrite the store as `compact` does, so they need it to themselves.

Examples:
  smolsoup encrypt team.soup
  openssl rand -hex 32 > team.key
  smolsoup rekey team.soup --new-key-file team.key
  smolsoup decrypt team.soup --key-file team.key";

/// Encrypt a store with a password or a key
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Encrypt {
    /// The store's file
    store: PathBuf,
    #[command(flatten)]
    writing: Writing,
}

/// Turn an encrypted store into a plain one
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Decrypt {
    /// The store's file
    store: PathBuf,
    #[command(flatten)]
    writing: Writing,
}

/// Give an encrypted store another password or key
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Rekey {
    /// The store's file
    store: PathBuf,
    /// The new key. For a new password, set SMOLSOUP_NEW_PASSWORD
    #[arg(long, value_name = "FILE")]
    new_key_file: Option<PathBuf>,
    /// Encrypt all the data afresh, so that the old key and an old copy of the file are of no use
    #[arg(long)]
    data_key: bool,
    #[command(flatten)]
    writing: Writing,
}

impl Encrypt {
    pub fn run(self) -> Result<()> {
        let files = self.writing.options();
        let name = self.store.display();
        match files.open_read_only(&self.store) {
            Err(Error::Storage(StorageError::KeyNeeded { .. })) => {
                bail!("{name} is encrypted already. To change its key, run `smolsoup rekey`.")
            }
            opened => drop(opened?),
        }
        let options = CopyOptions::new().files(files).encrypt(self.writing.keys.first()?);
        options.on_progress(progress::of_steps("Encrypting")).compact(&self.store)?;
        console::note(format_args!(
            "Encrypted {name}. Without its key or password, nothing in it can be read again."
        ));
        Ok(())
    }
}

impl Decrypt {
    pub fn run(self) -> Result<()> {
        if Store::open_read_only(&self.store).is_ok() {
            bail!("{} is not encrypted.", self.store.display());
        }
        self.writing.keys.open(self.writing.options(), |files| {
            CopyOptions::new()
                .files(files)
                .decrypt()
                .on_progress(progress::of_steps("Decrypting"))
                .compact(&self.store)
        })?;
        console::note(format_args!("Decrypted {}.", self.store.display()));
        Ok(())
    }
}

impl Rekey {
    pub fn run(self) -> Result<()> {
        let (store, files) = self
            .writing
            .keys
            .open(self.writing.options(), |files| Ok((files.open(&self.store)?, files)))?;
        if !store.is_encrypted() {
            return Err(Error::Storage(StorageError::NotEncrypted { path: self.store }).into());
        }
        let key = new_key(self.new_key_file.as_deref(), "SMOLSOUP_NEW_PASSWORD", "--new-key-file")?;
        if self.data_key {
            store.close()?;
            CopyOptions::new()
                .files(files)
                .encrypt(key)
                .on_progress(progress::of_steps("Encrypting"))
                .compact(&self.store)?;
        } else {
            self.writing.patient(store).change_key(&key)?;
        }
        let also = if self.data_key { ", and encrypted its data afresh" } else { "" };
        console::note(format_args!("Changed the key of {}{also}.", self.store.display()));
        Ok(())
    }
}
