//! A look at the world before each operation on a disk.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;

use smolsoup::io::{Io, Naming};

/// The function is told whether the operation is a sync.
pub struct Watched<F>(pub Arc<dyn Io>, pub F);

#[expect(unsafe_code)]
// SAFETY: writes and resizes are passed on as they are.
unsafe impl<F: Fn(bool) + Send + Sync> Io for Watched<F> {
    fn write(&self, file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.1(false);
        self.0.write(file, offset, bytes)
    }

    fn sync(&self, file: &File) -> io::Result<()> {
        self.1(true);
        self.0.sync(file)
    }

    fn name(&self, how: Naming, carry_out: &mut dyn FnMut() -> io::Result<()>) -> io::Result<()> {
        self.0.name(how, carry_out)
    }

    fn sync_link_count(&self, file: &File) -> io::Result<()> {
        self.0.sync_link_count(file)
    }

    fn sync_folder(&self, file: &File, folder: &Path) -> io::Result<()> {
        self.0.sync_folder(file, folder)
    }

    fn resize(&self, file: &File, file_bytes: u64) -> io::Result<()> {
        self.1(false);
        self.0.resize(file, file_bytes)
    }
}
