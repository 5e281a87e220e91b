//! Long blobs: bytes of any length, streamed in and out.
//!
//! A blob is a loose object, so it is freed as any other is. A short one is that object's value.
//! A longer one lies in pages of its own, which are written as the bytes come and need no
//! transaction until they are attached.

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

use bytes::Bytes;
use smolsoup_storage::{CHUNK_BYTES, Page};

use super::edit::BlobBody;
use super::file::StoreFile;
use super::objects::Objects;
use crate::error::{Error, Result};
use crate::heap::{Content, LongBlob};
use crate::model::Ref;
use crate::pages::{Pieces, write_piece};

const MAX_PIECE_BYTES: usize = 4 << 20;

/// A blob on its way into a store. It holds one piece in memory.
pub(crate) struct StagedBlob {
    pieces: Vec<Page>,
    file: Arc<StoreFile>,
    key: u64,
    written_bytes: u64,
    buffer: Vec<u8>,
}

impl StagedBlob {
    pub(crate) fn new(file: Arc<StoreFile>) -> Self {
        Self {
            pieces: Vec::new(),
            key: file.take_blob_key(),
            file,
            written_bytes: 0,
            buffer: Vec::new(),
        }
    }

    pub(crate) fn filled_from(mut self, mut input: impl Read) -> Result<Self> {
        io::copy(&mut input, &mut self)?;
        Ok(self)
    }

    pub(crate) fn len(&self) -> u64 {
        self.written_bytes + self.buffer.len() as u64
    }

    /// Writes the last piece, unless the blob is short, and gives what its object is to hold.
    pub(super) fn finish(&mut self, file: &Arc<StoreFile>) -> Result<BlobBody<'_>> {
        if !Arc::ptr_eq(&self.file, file) {
            return Err(Error::OtherStore { what: "the blob".to_string() });
        } else if self.pieces.is_empty() && self.buffer.len() <= self.piece_bytes() / 16 {
            return Ok(BlobBody::Short(&self.buffer));
        } else if !self.buffer.is_empty() {
            self.write_buffer()?;
        }
        Ok(BlobBody::Long(LongBlob { len: self.written_bytes, key: self.key }))
    }

    pub(super) fn written_bytes(&self) -> u64 {
        self.written_bytes
    }

    pub(super) fn into_pieces(mut self) -> Vec<Page> {
        std::mem::take(&mut self.pieces)
    }

    fn piece_bytes(&self) -> usize {
        MAX_PIECE_BYTES.min(self.file.pager().page_size() as usize)
    }

    fn write_buffer(&mut self) -> Result<()> {
        self.pieces.push(write_piece(
            self.file.pager(),
            (self.key, self.written_bytes),
            &self.buffer,
        )?);
        self.written_bytes += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

impl Drop for StagedBlob {
    fn drop(&mut self) {
        if !std::mem::take(&mut self.pieces).is_empty() {
            // If this fails, later commits give the space back.
            _ = self.file.pager().trim();
        }
    }
}

impl Write for StagedBlob {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.piece_bytes() {
            self.write_buffer()?;
        }
        let taken = &bytes[..bytes.len().min(self.piece_bytes() - self.buffer.len())];
        self.buffer.extend_from_slice(taken);
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads a [`Blob`](crate::Blob). It owns what it needs, so it can outlive its snapshot and change threads.
#[derive(Clone)]
pub struct BlobReader {
    pieces: Pieces,
    /// Verified bytes, from `buffer_start` on. A short blob is all here.
    buffer: Bytes,
    buffer_start: u64,
    position: u64,
    len: u64,
    name: Ref,
}

impl BlobReader {
    pub(crate) fn open(objects: &Objects, blob: Ref) -> Result<Self> {
        let entry = objects.entry(blob)?;
        let name = entry.reference();
        let (pieces, buffer, len) = match (entry.content(), LongBlob::of(entry.value())) {
            (Content::Blob(bytes), _) => {
                (Pieces::default(), Bytes::copy_from_slice(bytes), bytes.len() as u64)
            }
            (_, Some(blob)) => {
                let pieces =
                    Pieces::of(objects.directory(), blob).map_err(|error| error.in_object(name))?;
                (pieces, Bytes::new(), blob.len)
            }
            _ => {
                let cause = format!("expected a blob, found {}", entry.type_name());
                return Err(Error::Mismatch { entry: Some(name), path: String::new(), cause });
            }
        };
        Ok(BlobReader { pieces, buffer, buffer_start: 0, position: 0, len, name })
    }

    /// The blob's length in bytes.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether the blob has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl io::BufRead for BlobReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position >= self.len {
            return Ok(&[]);
        }
        if !(self.buffer_start..self.buffer_start + self.buffer.len() as u64)
            .contains(&self.position)
        {
            self.buffer =
                self.pieces.read(self.position, CHUNK_BYTES).map_err(|error| match error {
                    Error::Storage(smolsoup_storage::Error::DamagedPage { path, .. }) => {
                        let page = format!(
                            "the page that holds byte {} of the blob {}",
                            self.position, self.name
                        );
                        Error::DamagedPage { path, page }
                    }
                    other => other,
                })?;
            self.buffer_start = self.position;
        }
        Ok(&self.buffer[(self.position - self.buffer_start) as usize..])
    }

    fn consume(&mut self, bytes: usize) {
        self.position = self.position.saturating_add(bytes as u64);
    }
}

impl Read for BlobReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = io::BufRead::fill_buf(self)?.read(out)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for BlobReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::End(distance) => self.len.checked_add_signed(distance),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
        };
        let before_start =
            || io::Error::new(io::ErrorKind::InvalidInput, "cannot seek before a blob's start");
        self.position = position.ok_or_else(before_start)?;
        Ok(self.position)
    }
}

impl fmt::Debug for BlobReader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BlobReader({}, at {} of {})", self.name, self.position, self.len)
    }
}
