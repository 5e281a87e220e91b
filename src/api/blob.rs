//! Blobs on their way into a store.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

use super::shared::Shared;
use crate::engine::StagedBlob;

/// What a `Ref<Blob>` refers to: bytes that are read with [`View::open_blob`](crate::View::open_blob) and never change.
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
    staged: StagedBlob,
    _store: Arc<Shared>,
}

impl BlobWriter {
    pub(super) fn new(store: Arc<Shared>) -> Self {
        Self { staged: StagedBlob::new(store.file().clone()), _store: store }
    }

    pub(super) fn into_staged(self) -> StagedBlob {
        self.staged
    }
}

impl Write for BlobWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.staged.write(bytes)
    }

    /// Does nothing: a blob becomes durable with the commit that attaches it.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl fmt::Debug for BlobWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "BlobWriter({} bytes)", self.staged.len())
    }
}
