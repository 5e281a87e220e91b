//! The frames that a changeset's bytes travel in. No byte is used before its frame's checksum has passed.
//!
//! Each checksum goes on from the one before, so frames cannot change places. An empty frame is the last, so a
//! changeset that is cut short is never taken for a whole one.

use std::io::{self, BufRead, Read, Write};

use crate::error::{Error, Result};

const MAGIC: [u8; 8] = *b"smolchg\x1a";
const VERSION: u8 = 1;
const MAX_FRAME_BYTES: usize = 64 << 10;

pub(super) struct FrameWriter<'w> {
    out: &'w mut dyn Write,
    payload: Vec<u8>,
    checksum: u32,
}

impl<'w> FrameWriter<'w> {
    pub(super) fn new(out: &'w mut dyn Write) -> Result<Self> {
        out.write_all(&MAGIC)?;
        out.write_all(&[VERSION])?;
        Ok(Self { out, payload: Vec::new(), checksum: 0 })
    }

    fn write_frame(&mut self) -> io::Result<()> {
        let len = (self.payload.len() as u32).to_le_bytes();
        self.checksum = checksum(self.checksum, len, &self.payload);
        self.out.write_all(&len)?;
        self.payload.extend(self.checksum.to_le_bytes());
        self.out.write_all(&self.payload)?;
        self.payload.clear();
        Ok(())
    }

    pub(super) fn checksum_so_far(&self) -> u32 {
        checksum(self.checksum, (self.payload.len() as u32).to_le_bytes(), &self.payload)
    }

    pub(super) fn finish(mut self) -> Result<()> {
        if !self.payload.is_empty() {
            self.write_frame()?;
        }
        self.write_frame()?;
        Ok(self.out.flush()?)
    }
}

impl Write for FrameWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.payload.len() == MAX_FRAME_BYTES {
            self.write_frame()?;
        }
        let taken = &bytes[..bytes.len().min(MAX_FRAME_BYTES - self.payload.len())];
        self.payload.extend_from_slice(taken);
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// It reads no further than the last frame, so other bytes can follow a changeset.
pub(super) struct FrameReader<'r> {
    input: &'r mut dyn Read,
    payload: Vec<u8>,
    consumed: usize,
    checksum: u32,
    has_ended: bool,
}

impl<'r> FrameReader<'r> {
    pub(super) fn new(input: &'r mut dyn Read) -> Result<Self> {
        let mut start = Vec::new();
        Read::take(&mut *input, MAGIC.len() as u64 + 1).read_to_end(&mut start)?;
        match start.strip_prefix(&MAGIC) {
            Some([VERSION]) => {}
            Some([_]) => {
                return Err(Error::bad_changeset("it has a newer format; upgrade smolsoup"));
            }
            _ if MAGIC.starts_with(&start) => return Err(cut_short()),
            _ => return Err(Error::bad_changeset("these bytes are not a changeset")),
        }
        Ok(Self { input, payload: Vec::new(), consumed: 0, checksum: 0, has_ended: false })
    }

    fn read_frame(&mut self) -> Result<()> {
        let damaged = || Error::bad_changeset("it is damaged, since a checksum does not match");
        let mut len = [0; 4];
        read_exactly(self.input, &mut len)?;
        let payload_bytes = u32::from_le_bytes(len) as usize;
        if payload_bytes > MAX_FRAME_BYTES {
            return Err(damaged());
        }
        let mut frame = std::mem::take(&mut self.payload);
        self.consumed = 0;
        frame.resize(payload_bytes + size_of::<u32>(), 0);
        read_exactly(self.input, &mut frame)?;
        self.checksum = checksum(self.checksum, len, &frame[..payload_bytes]);
        if frame[payload_bytes..] != self.checksum.to_le_bytes() {
            return Err(damaged());
        }
        frame.truncate(payload_bytes);
        self.payload = frame;
        self.has_ended = payload_bytes == 0;
        Ok(())
    }
}

impl BufRead for FrameReader<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.consumed == self.payload.len() && !self.has_ended {
            self.read_frame()?;
        }
        Ok(&self.payload[self.consumed..])
    }

    fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }
}

impl Read for FrameReader<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

pub(super) fn read_exactly(input: &mut dyn Read, out: &mut [u8]) -> Result<()> {
    input.read_exact(out).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => cut_short(),
        _ => error.into(),
    })
}

pub(super) fn cut_short() -> Error {
    Error::bad_changeset("it is cut short")
}

fn checksum(earlier: u32, len: [u8; 4], payload: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(earlier);
    hasher.update(&len);
    hasher.update(payload);
    hasher.finalize()
}
