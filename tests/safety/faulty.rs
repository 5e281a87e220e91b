//! A disk whose operations fail when a test says so.

use std::fs::File;
use std::io;
use std::sync::Arc;

use smolsoup::io::{Io, SystemIo};

pub enum Operation {
    Write { offset: u64, end: u64 },
    Resize { file_bytes: u64 },
    Sync,
}

struct Faulty<F>(F);

/// A disk that carries out the operations that `allow` accepts. It skips the syncs, which only a power cut could tell.
pub fn faulty_disk(
    allow: impl Fn(Operation) -> io::Result<()> + Send + Sync + 'static,
) -> Arc<dyn Io> {
    Arc::new(Faulty(allow))
}

#[expect(unsafe_code)]
// SAFETY: writes and resizes are passed on as they are, or fail.
unsafe impl<F: Fn(Operation) -> io::Result<()> + Send + Sync> Io for Faulty<F> {
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0(Operation::Write { offset, end: offset + bytes.len() as u64 })?;
        SystemIo.write(file, offset, bytes)
    }

    fn sync(&self, _: &File) -> io::Result<()> {
        self.0(Operation::Sync)
    }

    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()> {
        self.0(Operation::Resize { file_bytes })?;
        SystemIo.resize(file, file_bytes)
    }
}

/// Where the two commit slots lie in the file.
pub const SLOTS: std::ops::Range<u64> = 4096..12_288;
