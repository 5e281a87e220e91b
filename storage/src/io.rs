//! The one door through which a store's file changes.

use std::fs::File;
use std::io;

use crate::platform;

/// Changes a file. Tests and benchmarks stand in here to count, fail, lose or tear the changes.
///
/// Reads go to the file itself, so an implementation that reports success must have passed the
/// write or resize on to it, as [`SystemIo`] does.
pub trait Io: Send + Sync {
    /// Writes all of `bytes` at `offset`.
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Makes every earlier write and resize durable.
    fn sync(&self, file: &File) -> io::Result<()>;

    /// Sets the file's length.
    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()>;
}

/// The operating system's own writes, syncs and resizes.
#[derive(Clone, Copy, Debug, Default)]
pub struct SystemIo;

impl Io for SystemIo {
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        platform::write_at(file, offset, bytes)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        // This is `fdatasync` on Linux, `F_FULLFSYNC` on macOS and `FlushFileBuffers` on Windows.
        file.sync_data()
    }

    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()> {
        file.set_len(file_bytes)
    }
}
