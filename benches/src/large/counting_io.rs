//! Counts what a store asks of the disk. The kernel's own count goes by whole folios, which
//! overstates small writes many times.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::Result;
use smolsoup::Store;
use smolsoup::io::{Io, SystemIo};

#[derive(Default)]
pub struct CountingIo {
    written_bytes: AtomicU64,
    syncs: AtomicU64,
}

impl CountingIo {
    /// Opens a store, and counts from then on.
    pub fn open(path: &Path) -> Result<(Store, Arc<Self>)> {
        let io = Arc::new(Self::default());
        Ok((Store::options().io(io.clone()).open(path)?, io))
    }

    pub fn written_bytes(&self) -> f64 {
        self.written_bytes.load(Relaxed) as f64
    }

    pub fn syncs(&self) -> f64 {
        self.syncs.load(Relaxed) as f64
    }
}

#[expect(unsafe_code)]
// SAFETY: writes and resizes are passed on as they are.
unsafe impl Io for CountingIo {
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.written_bytes.fetch_add(bytes.len() as u64, Relaxed);
        SystemIo.write(file, offset, bytes)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        self.syncs.fetch_add(1, Relaxed);
        SystemIo.sync(file)
    }

    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()> {
        SystemIo.resize(file, file_bytes)
    }
}
