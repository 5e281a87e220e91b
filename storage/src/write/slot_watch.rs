//! Noticing that another program has written over the file, past the locks.
//!
//! The first slot starts with its record's length and checksum, so those of any other store or
//! commit differ from what this writer last left there.

use parking_lot::RwLock;

use crate::file::StoreFile;
use crate::slots::Side;
use crate::{Error, Result};

type Start = [u8; 16];

#[derive(Default)]
pub(super) struct SlotWatch(RwLock<Option<Start>>);

impl SlotWatch {
    /// For the time of the write lock, in which nobody else may write to the slots.
    pub fn start(&self, file: &StoreFile) -> Result<()> {
        *self.0.write() = Some(read_start(file)?);
        Ok(())
    }

    pub fn require_unchanged(&self, file: &StoreFile) -> Result<()> {
        let expected = self.0.read();
        require(*expected, file)
    }

    pub fn write(&self, file: &StoreFile, side: Side, bytes: &[u8]) -> Result<()> {
        let mut expected = self.0.write();
        require(*expected, file)?;
        let written = file.write(side.offset(), bytes);
        *expected = match (side, &written) {
            (Side::First, Ok(())) => bytes.first_chunk().copied(),
            // A write that fails may have been carried out in part.
            (Side::First, Err(_)) => read_start(file).ok(),
            (Side::Second, _) => *expected,
        };
        written
    }

    /// For the release of the write lock, or a last write that was not made through [`write`](Self::write).
    pub fn give_up(&self) {
        *self.0.write() = None;
    }
}

fn require(expected: Option<Start>, file: &StoreFile) -> Result<()> {
    let Some(expected) = expected else { return Ok(()) };
    match read_start(file) {
        Ok(found) if found == expected => Ok(()),
        Err(error) if file.len()? >= Side::Second.offset() => Err(error),
        _ => Err(Error::Overwritten { path: file.path().into() }),
    }
}

fn read_start(file: &StoreFile) -> Result<Start> {
    let mut start = Start::default();
    file.read_into(Side::First.offset(), &mut start).map(|()| start)
}
