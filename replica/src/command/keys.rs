//! The key of an encrypted store, given as for the `smolsoup` command.

use std::env::{self, VarError};
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use smolsoup_replica::{Error, Key, StorageError};
use zeroize::Zeroizing;

#[derive(clap::Args)]
pub struct Keys {
    /// The key of an encrypted store: 32 bytes, or 64 hex digits. For a password, set SMOLSOUP_PASSWORD
    #[arg(long, value_name = "FILE", global = true)]
    key_file: Option<PathBuf>,
}

impl Keys {
    /// Calls `work` with the key. On a terminal it asks for a password that turns out to be needed.
    pub fn with<T>(&self, work: impl Fn(Option<Key>) -> smolsoup_replica::Result<T>) -> Result<T> {
        match work(self.given()?) {
            Err(Error::Storage(StorageError::KeyNeeded { takes: "password", .. }))
                if io::stderr().is_terminal() =>
            {
                Ok(work(Some(Key::password(&Zeroizing::new(rpassword::prompt_password(
                    "Password: ",
                )?))))?)
            }
            done => Ok(done?),
        }
    }

    fn given(&self) -> Result<Option<Key>> {
        match (&self.key_file, env::var("SMOLSOUP_PASSWORD").map(Zeroizing::new)) {
            (Some(path), _) => read(path)
                .map(Some)
                .with_context(|| format!("could not read a key from {}", path.display())),
            (None, Ok(password)) if !password.is_empty() => Ok(Some(Key::password(&password))),
            (None, Err(VarError::NotPresent)) => Ok(None),
            (None, _) => bail!("SMOLSOUP_PASSWORD is empty, or is not UTF-8 text."),
        }
    }
}

fn read(path: &Path) -> Result<Key> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(2048));
    File::open(path)?.take(1024).read_to_end(&mut bytes)?;
    let from_text =
        || Key::from_hex(&Zeroizing::new(encoding_rs::UTF_8.decode(&bytes).0.into_owned()));
    bytes[..]
        .try_into()
        .ok()
        .map(Key::from_bytes)
        .or_else(from_text)
        .context("expected exactly 32 bytes, or 64 hex digits.")
}
