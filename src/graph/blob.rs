//! Long blobs: bytes of any length, streamed in and out.
//!
//! A blob is a loose object, so it is freed as any other is. A short one is that object's value.
//! A longer one lies in pages of its own, which are written as the bytes come and need no
//! transaction until they are attached.

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use smolsoup_storage::{CHUNK_BYTES, Page};

use crate::error::{Error, Result};
use crate::heap::{BlockKind, Content, LongBlob};
use crate::model::{Ref, SoupNumber};
use crate::pages::{Pieces, write_piece};
use crate::store::{Store, View};
use crate::transaction::Transaction;

const MAX_PIECE_BYTES: usize = 4 << 20;

/// What a `Ref<Blob>` refers to: bytes that are read with [`View::open_blob`] and never change.
///
/// Keep the reference in an entry, a root or another loose object. Once none does, the blob is
/// collected and its space is used again.
///
/// ```
/// use std::io::{Read, Seek, SeekFrom, Write};
///
/// let store = smolsoup::Store::temporary()?;
/// let mut upload = store.stage_blob()?;
/// upload.write_all(b"However slowly this comes, it holds up no writer.")?;
///
/// let mut tx = store.write()?;
/// let photo = tx.attach(upload)?;
/// tx.set_root("photo", &photo)?;
/// tx.commit()?;
///
/// let mut reader = store.read()?.open_blob(photo)?;
/// reader.seek(SeekFrom::End(-7))?;
/// assert_eq!(std::io::read_to_string(reader)?, "writer.");
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blob {}

/// A [`Blob`] on its way into a store, outside any transaction.
///
/// It holds one piece in memory, at most 4 MiB. Dropping it, or a crash, leaves nothing behind.
pub struct BlobWriter {
    /// Dropped before the store, which may close with it.
    pieces: Vec<Page>,
    store: Store,
    key: u64,
    written_bytes: u64,
    buffer: Vec<u8>,
}

impl Store {
    /// Starts a [`Blob`], to be written now and [attached](Transaction::attach) later.
    ///
    /// # Errors
    /// If the store is read-only.
    pub fn stage_blob(&self) -> Result<BlobWriter> {
        self.check_writable()?;
        let key = self.shared.next_blob_key.fetch_add(1, Relaxed);
        Ok(BlobWriter {
            store: self.clone(),
            key,
            pieces: Vec::new(),
            written_bytes: 0,
            buffer: Vec::new(),
        })
    }
}

impl BlobWriter {
    fn piece_bytes(&self) -> usize {
        MAX_PIECE_BYTES.min(self.store.page_size() as usize)
    }

    fn write_buffer(&mut self) -> Result<()> {
        self.pieces.push(write_piece(
            &self.store.shared.pager,
            (self.key, self.written_bytes),
            &self.buffer,
        )?);
        self.written_bytes += self.buffer.len() as u64;
        self.buffer.clear();
        Ok(())
    }
}

impl Write for BlobWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == self.piece_bytes() {
            self.write_buffer()?;
        }
        let taken = &bytes[..bytes.len().min(self.piece_bytes() - self.buffer.len())];
        self.buffer.extend_from_slice(taken);
        Ok(taken.len())
    }

    /// Does nothing: a blob becomes durable with the commit that attaches it.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for BlobWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BlobWriter({} bytes)", self.written_bytes + self.buffer.len() as u64)
    }
}

impl Transaction {
    /// Makes a staged [`Blob`] part of the store. Store the reference before the commit.
    ///
    /// # Errors
    /// [`Error::OtherStore`] if it was staged in another store.
    pub fn attach(&mut self, blob: BlobWriter) -> Result<Ref<Blob>> {
        let reference = self.reserve(self.handle(SoupNumber::LOOSE))?;
        self.attach_as(reference, blob).map(|()| reference)
    }

    pub(crate) fn attach_as(&mut self, reference: Ref<Blob>, mut blob: BlobWriter) -> Result<()> {
        if !std::sync::Arc::ptr_eq(&blob.store.shared, &self.shared) {
            return Err(Error::OtherStore { what: "the blob".to_string() });
        }
        if blob.pieces.is_empty() && blob.buffer.len() <= blob.piece_bytes() / 16 {
            return self.insert_root(reference.address, |arena, _| {
                Ok(arena.block(BlockKind::BLOB, &blob.buffer)?)
            });
        }
        if !blob.buffer.is_empty() {
            blob.write_buffer()?;
        }
        let long_blob = LongBlob { len: blob.written_bytes, key: blob.key };
        self.insert_root(reference.address, |arena, _| Ok(long_blob.write(arena)?))?;
        self.writer.added_bytes += long_blob.len;
        blob.pieces.into_iter().for_each(|piece| self.view.pages.directory.put(piece));
        Ok(())
    }

    /// Stages all that `input` gives and attaches it, in one call.
    ///
    /// # Errors
    /// [`Error::Io`] if `input` fails.
    pub fn add_blob(&mut self, input: impl Read) -> Result<Ref<Blob>> {
        self.attach(self.staged(input)?)
    }

    pub(crate) fn staged(&self, mut input: impl Read) -> Result<BlobWriter> {
        let mut blob = Store { shared: self.shared.clone() }.stage_blob()?;
        io::copy(&mut input, &mut blob)?;
        Ok(blob)
    }
}

/// Reads a [`Blob`]. It owns what it needs, so it can outlive its snapshot and change threads.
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

impl View {
    /// Opens a [`Blob`] for reading.
    ///
    /// # Errors
    /// [`Error::NoSuchObject`] if it was collected, or [`Error::Mismatch`] if the object is no blob.
    pub fn open_blob(&self, blob: impl Into<Ref<Blob>>) -> Result<BlobReader> {
        let entry = self.entry(blob)?;
        let name = entry.reference().cast();
        let (pieces, buffer, len) = match (entry.content(), LongBlob::of(entry.value())) {
            (Content::Blob(bytes), _) => {
                (Pieces(Vec::new()), Bytes::copy_from_slice(bytes), bytes.len() as u64)
            }
            (_, Some(blob)) => {
                let pieces = Pieces::of(&self.pages.directory, blob)
                    .map_err(|error| error.in_object(name))?;
                (pieces, Bytes::new(), blob.len)
            }
            _ => {
                let cause = format!("expected a blob, found {}", entry.type_name());
                return Err(Error::Mismatch { entry: Some(name), path: String::new(), cause });
            }
        };
        Ok(BlobReader { pieces, buffer, buffer_start: 0, position: 0, len, name })
    }
}

impl BlobReader {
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
