//! A file with no name, for what a job has no room for in memory.
//!
//! If the program can encrypt at all, the file is encrypted with a random key that is never stored. So a job need not
//! know whether its data comes from an encrypted store.

use std::fs::File;
use std::io;

use crate::crypto::Cipher;
use crate::{Error, Result, platform};

/// It lies in the system's folder for temporary files, and is gone when this is dropped or the process ends.
pub struct ScratchFile {
    file: File,
    len: u64,
    cipher: Option<Cipher>,
}

/// Where some bytes are in a [`ScratchFile`].
#[derive(Clone, Copy)]
pub struct ScratchBlock {
    offset: u64,
    len: usize,
}

impl ScratchFile {
    /// An empty one.
    pub fn new() -> Result<Self> {
        let create = || {
            let cipher = cfg!(feature = "encryption").then(Cipher::random).transpose()?;
            Ok(Self { file: tempfile::tempfile()?, len: 0, cipher })
        };
        create().map_err(failure("make a temporary file in"))
    }

    /// Adds a block.
    pub fn append(&mut self, bytes: &[u8]) -> Result<ScratchBlock> {
        let offset = self.len;
        let write = || {
            let encrypt = |cipher: &Cipher| cipher.encrypt(&offset.to_le_bytes(), bytes);
            let message = self.cipher.as_ref().map(encrypt).transpose()?;
            let stored = message.as_deref().unwrap_or(bytes);
            platform::write_at(&self.file, offset, stored).map(|()| stored.len())
        };
        let len = write().map_err(failure("write a temporary file in"))?;
        self.len += len as u64;
        Ok(ScratchBlock { offset, len })
    }

    /// The bytes of one of its blocks.
    pub fn read(&self, block: ScratchBlock) -> Result<Vec<u8>> {
        let read = || {
            let mut stored = vec![0; block.len];
            platform::read_at(&self.file, block.offset, &mut stored)?;
            let Some(cipher) = &self.cipher else { return Ok(stored) };
            let plaintext = cipher.decrypt(&block.offset.to_le_bytes(), &stored);
            plaintext.ok_or_else(|| io::Error::other("it has been changed"))
        };
        read().map_err(failure("read a temporary file in"))
    }
}

fn failure(action: &'static str) -> impl FnOnce(io::Error) -> Error {
    move |source| Error::Io { path: tempfile::env::temp_dir(), action, source }
}

#[cfg(all(test, feature = "encryption"))]
mod tests {
    use super::*;

    #[test]
    fn a_scratch_file_holds_no_plaintext_and_gives_each_block_back() {
        let mut scratch = ScratchFile::new().unwrap();
        let texts = [&b"a secret sort key"[..], b"", b"another secret"];
        let blocks = texts.map(|text| scratch.append(text).unwrap());
        assert_eq!(blocks.map(|block| scratch.read(block).unwrap()), texts);

        let mut stored = vec![0; scratch.len as usize];
        platform::read_at(&scratch.file, 0, &mut stored).unwrap();
        assert!(!stored.windows(6).any(|bytes| bytes == b"secret"));
    }
}
