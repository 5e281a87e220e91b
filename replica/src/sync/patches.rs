//! A patch of any size, as compressed and sealed parts. The last part lies in the entry or checkpoint itself.

use std::cell::RefCell;
use std::io::{self, Cursor, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use tempfile::SpooledTempFile;

use super::objects::{Hash, LogObjects, name_of};
use crate::error::{Error, Result};

const PART_BYTES: usize = 4 << 20;
const PURPOSE: &str = "part";

#[derive(Serialize, Deserialize)]
pub(super) struct Parts {
    /// Of the objects that hold the others, as they are stored.
    hashes: Vec<Hash>,
    last: Vec<u8>,
    /// What they all take.
    pub(super) bytes: u64,
}

/// Where the parts of one patch lie.
#[derive(Clone, Copy)]
pub(super) struct PartPlace {
    pub(super) folder: &'static str,
    pub(super) number: u64,
}

impl PartPlace {
    fn name_of(self, hash: Hash) -> String {
        format!("{}-{}", name_of(self.folder, self.number), blake3::Hash::from(hash))
    }
}

/// Sends all but the last part of what `write` writes.
pub(super) fn upload(
    objects: &LogObjects,
    place: PartPlace,
    write: impl FnOnce(&mut dyn Write) -> smolsoup::Result<()>,
) -> Result<Parts> {
    let mut upload = Upload {
        objects,
        place,
        buffer: Vec::new(),
        parts: Parts { hashes: Vec::new(), last: Vec::new(), bytes: 0 },
    };
    write(&mut upload)?;
    upload.parts.last = upload.seal_buffer()?;
    Ok(upload.parts)
}

struct Upload<'u> {
    objects: &'u LogObjects,
    place: PartPlace,
    buffer: Vec<u8>,
    parts: Parts,
}

impl Upload<'_> {
    fn seal_buffer(&mut self) -> Result<Vec<u8>> {
        let part = self.objects.seal(PURPOSE, &zstd::bulk::compress(&self.buffer, 1)?)?;
        self.buffer.clear();
        self.parts.bytes += part.len() as u64;
        Ok(part)
    }

    fn send_buffer(&mut self) -> Result<()> {
        let part = self.seal_buffer()?;
        let hash = blake3::hash(&part).into();
        // A part that is there already has these very bytes.
        self.objects.create(&self.place.name_of(hash), &part)?;
        self.parts.hashes.push(hash);
        Ok(())
    }
}

impl Write for Upload<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() == PART_BYTES {
            self.send_buffer().map_err(io::Error::other)?;
        }
        self.buffer.write(&bytes[..bytes.len().min(PART_BYTES - self.buffer.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Patches that have been fetched, so that no write lock is held while waiting for them. They stay sealed here.
pub(super) struct Spool {
    file: RefCell<SpooledTempFile>,
    len: u64,
    /// Where each part of each patch is.
    patches: Vec<Vec<Range<u64>>>,
}

impl Spool {
    /// What does not fit in memory goes to a file with no name in `folder`.
    pub(super) fn new(folder: &Path) -> Self {
        Self {
            file: SpooledTempFile::new_in(PART_BYTES, folder).into(),
            len: 0,
            patches: Vec::new(),
        }
    }

    pub(super) fn patch_count(&self) -> usize {
        self.patches.len()
    }

    pub(super) fn bytes(&self) -> u64 {
        self.len
    }

    pub(super) fn download(
        &mut self,
        objects: &LogObjects,
        place: PartPlace,
        parts: &Parts,
    ) -> Result<()> {
        let mut ranges = Vec::new();
        for &hash in &parts.hashes {
            let name = place.name_of(hash);
            let part = objects.get(&name)?.filter(|part| blake3::hash(part) == hash);
            ranges.push(
                self.add(&part.ok_or_else(|| objects.damaged(&name, "is missing or damaged"))?)?,
            );
        }
        ranges.push(self.add(&parts.last)?);
        self.patches.push(ranges);
        Ok(())
    }

    fn add(&mut self, part: &[u8]) -> Result<Range<u64>> {
        self.file.get_mut().write_all(part)?;
        let start = self.len;
        self.len += part.len() as u64;
        Ok(start..self.len)
    }

    pub(super) fn patches<'s>(
        &'s self,
        objects: &'s LogObjects,
    ) -> impl Iterator<Item = impl Read + 's> {
        self.patches.iter().map(move |parts| PatchReader {
            spool: self,
            objects,
            parts: parts.iter(),
            part: Cursor::default(),
        })
    }

    fn open_part(&self, objects: &LogObjects, range: &Range<u64>) -> Result<Vec<u8>, Error> {
        let mut sealed = vec![0; (range.end - range.start) as usize];
        let mut file = self.file.borrow_mut();
        file.seek(SeekFrom::Start(range.start))?;
        file.read_exact(&mut sealed)?;
        let compressed = objects.unseal(PURPOSE, PURPOSE, &sealed)?;
        let len = zstd::zstd_safe::get_frame_content_size(&compressed)
            .ok()
            .flatten()
            .filter(|&len| len <= PART_BYTES as u64);
        let part = len.and_then(|len| zstd::bulk::decompress(&compressed, len as usize).ok());
        part.ok_or_else(|| objects.damaged(PURPOSE, "cannot be decompressed"))
    }
}

struct PatchReader<'s> {
    spool: &'s Spool,
    objects: &'s LogObjects,
    parts: std::slice::Iter<'s, Range<u64>>,
    part: Cursor<Vec<u8>>,
}

impl Read for PatchReader<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.part.position() == self.part.get_ref().len() as u64
            && let Some(range) = self.parts.next()
        {
            self.part =
                Cursor::new(self.spool.open_part(self.objects, range).map_err(io::Error::other)?);
        }
        self.part.read(out)
    }
}
