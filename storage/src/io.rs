//! The one door through which a store's file, and its name, change.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::path::Path;

use crate::platform;

/// Changes a file. Tests and benchmarks stand in here to count, fail, lose or tear the changes.
///
/// # Safety
///
/// Values are borrowed from a mapping of the file. So an implementation must change the file only
/// as it is asked to, and only during the call. If it reports success, it must have carried out the
/// whole write or resize, as [`SystemIo`] does. It may skip any sync.
pub unsafe trait Io: Send + Sync {
    /// Writes all of `bytes` at `offset`.
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Makes every earlier write and resize durable.
    fn sync(&self, file: &File) -> io::Result<()>;

    /// Sets the file's length.
    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()>;

    /// Gives the file a name, by calling `carry_out`.
    fn name(&self, _how: Naming, carry_out: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()> {
        carry_out()
    }

    /// Makes the file's own count of its names durable, which [`sync`](Self::sync) need not.
    fn sync_link_count(&self, file: &File) -> io::Result<()> {
        platform::sync_all(file)
    }

    /// Makes the names in `folder`, which holds the file, durable.
    fn sync_folder(&self, file: &File, folder: &Path) -> io::Result<()> {
        platform::sync_folder(file, folder)
    }
}

/// A step in giving a new file its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// It gets the store's name, where there was no file.
    Link,
    /// It gets a hidden name, so that it can be renamed.
    LinkAside,
    /// It takes the place of another file.
    Rename,
}

/// The operating system's own writes, syncs and resizes.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemIo;

// SAFETY: each call is passed on to the file as it is.
unsafe impl Io for SystemIo {
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        platform::write_at(file, offset, bytes)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        platform::sync_data(file)
    }

    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()> {
        file.set_len(file_bytes)
    }
}
