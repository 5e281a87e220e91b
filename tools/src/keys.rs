//! Where the key of an encrypted store comes from. A password is never an argument, which anyone could see.

use std::env::{self, VarError};
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use smolsoup::{Error, Key, OpenOptions, StorageError, Store};
use zeroize::Zeroizing;

use crate::text::printable;

const PASSWORD: &str = "SMOLSOUP_PASSWORD";
/// More than any way of saving a key takes.
const MAX_KEY_FILE_BYTES: usize = 1024;

/// The option of every command that opens a store.
#[derive(clap::Args)]
pub struct Keys {
    /// The key of an encrypted store: 32 bytes, or 64 hex digits. For a password, set SMOLSOUP_PASSWORD
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
}

impl Keys {
    /// The key that was given, if any.
    pub fn given(&self) -> Result<Option<Key>> {
        given(self.key_file.as_deref(), PASSWORD)
    }

    /// Calls `open` with the key among its options. On a terminal it asks for a password that turns out to be needed.
    pub fn open<T>(
        &self,
        options: OpenOptions,
        open: impl Fn(OpenOptions) -> smolsoup::Result<T>,
    ) -> Result<T> {
        match open(options.clone().key(self.given()?)) {
            Err(Error::Storage(StorageError::KeyNeeded { path, takes: "password" }))
                if can_ask() =>
            {
                let password =
                    ask(&format!("Password of {}: ", printable(&path.display().to_string())))?;
                Ok(open(options.key(Key::password(&password)))?)
            }
            opened => Ok(opened?),
        }
    }

    pub fn open_read_only(&self, path: &Path) -> Result<Store> {
        self.open(Store::options(), |options| options.open_read_only(path))
    }

    /// The key that a plain store is to get.
    pub fn first(&self) -> Result<Key> {
        new_key(self.key_file.as_deref(), PASSWORD, "--key-file")
    }
}

/// A key from a file or a variable, or else a password that is typed twice.
pub fn new_key(file: Option<&Path>, variable: &str, option: &str) -> Result<Key> {
    if let Some(key) = given(file, variable)? {
        return Ok(key);
    }
    ensure!(can_ask(), "there is no new key. Set {variable}, or add {option} FILE.");
    let password = ask("New password: ")?;
    ensure!(ask("The same again: ")? == password, "the two passwords differ. Nothing was changed.");
    Ok(Key::password(&password))
}

fn given(file: Option<&Path>, variable: &str) -> Result<Option<Key>> {
    if let Some(path) = file {
        return read_key(path)
            .map(Some)
            .map_err(|cause| anyhow!("could not read a key from {}: {cause}", path.display()));
    }
    match env::var(variable).map(Zeroizing::new) {
        // It may come from a variable that a script forgot to set, and must not pass for "no encryption".
        Ok(password) if password.is_empty() => {
            bail!("{variable} is empty. Set it to the password, or unset it.")
        }
        Ok(password) => Ok(Some(Key::password(&password))),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => bail!("{variable} is not UTF-8 text."),
    }
}

fn read_key(path: &Path) -> Result<Key> {
    let mut bytes = Zeroizing::new(Vec::with_capacity(2 * MAX_KEY_FILE_BYTES));
    File::open(path)?.take(MAX_KEY_FILE_BYTES as u64).read_to_end(&mut bytes)?;
    if let Ok(raw) = bytes[..].try_into() {
        return Ok(Key::from_bytes(raw));
    }
    let text = Zeroizing::new(encoding_rs::UTF_8.decode(&bytes).0.into_owned());
    Key::from_hex(&text).context(
        "expected exactly 32 bytes, or 64 hex digits as `openssl rand -hex 32` prints them.",
    )
}

fn can_ask() -> bool {
    io::stderr().is_terminal()
}

fn ask(prompt: &str) -> Result<Zeroizing<String>> {
    rpassword::prompt_password(prompt)
        .map(Zeroizing::new)
        .map_err(|cause| anyhow!("no password was typed ({cause})."))
}
