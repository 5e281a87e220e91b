//! Packs: the objects that hold the bytes of pages, as compressed segments.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;

use crate::error::Result;
use crate::folder::Readers;
use crate::leftovers::{Leftovers, Noted, encode_note, note_name};
use crate::manifest::{Head, PackId, Segment};
use crate::remote::Remote;

/// A pack ends once it is this long, so none is over twice that, and none needs a multipart upload.
const PACK_BYTES: usize = 6 << 20;
const SEGMENT_BYTES: usize = 6 << 20;
/// Higher levels save little on heaps, and would make the first push of a store much slower.
const ZSTD_LEVEL: i32 = 1;

impl Segment {
    /// Adds its bytes to `out`.
    pub fn unpack(&self, remote: &Remote, packed: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        let len = self.len as usize;
        if self.packed_len == self.len {
            out.extend_from_slice(packed);
        } else if len <= SEGMENT_BYTES {
            out.reserve(len);
            let mut end = std::io::Cursor::new(&mut *out);
            end.set_position(start as u64);
            _ = zstd::bulk::Decompressor::new()?.decompress_to_buffer(packed, &mut end);
        }
        if out.len() == start + len {
            Ok(())
        } else {
            Err(remote.damaged(&self.pack.name(), "is malformed"))
        }
    }
}

fn hash_of(packed: &[u8]) -> [u8; 16] {
    blake3::hash(packed).as_bytes().as_chunks().0[0]
}

/// The packed bytes of some segments of one pack, each with its hash checked.
pub(crate) type Fetched = Result<Vec<(Segment, Bytes)>>;

/// Neighbours in a pack come with one request.
pub(crate) fn fetch(
    remote: &Remote,
    segments: impl IntoIterator<Item = Segment>,
) -> BTreeMap<PackId, Fetched> {
    let segments = Vec::from_iter(BTreeSet::from_iter(segments));
    let by_pack = || segments.chunk_by(|a, b| a.pack == b.pack);
    let wanted: Vec<_> = by_pack()
        .map(|own| (own[0].pack.name(), own.iter().map(Segment::range).collect()))
        .collect();
    let checked = |segment: Segment, bytes: Bytes| match bytes.len() {
        len if len < segment.packed_len as usize => {
            Err(remote.damaged(&segment.pack.name(), "is cut short"))
        }
        _ if hash_of(&bytes) != segment.hash => {
            Err(remote.damaged(&segment.pack.name(), "is altered"))
        }
        _ => Ok((segment, bytes)),
    };
    let all = by_pack().zip(remote.get_ranges(&wanted));
    all.map(|(own, got)| {
        (
            own[0].pack,
            got.and_then(|got| own.iter().zip(got).map(|(&own, got)| checked(own, got)).collect()),
        )
    })
    .collect()
}

/// Writes the packs of one state, but for what failed pushes have left.
pub(crate) struct PackWriter<'r> {
    remote: &'r Remote,
    leftovers: Leftovers,
    readers: Readers,
    /// `None` for ciphertext, which does not compress.
    compressor: Option<zstd::bulk::Compressor<'static>>,
    /// The pack that is being filled.
    id: PackId,
    bytes: Vec<u8>,
    noted: Vec<Noted>,
    written_bytes: u64,
}

impl<'r> PackWriter<'r> {
    pub fn new(remote: &'r Remote, head: &Head, leftovers: Leftovers) -> Result<Self> {
        let compresses = head.wrapped_key.is_empty();
        Ok(Self {
            remote,
            leftovers,
            readers: head.readers(),
            compressor: compresses.then(|| zstd::bulk::Compressor::new(ZSTD_LEVEL)).transpose()?,
            id: PackId(head.number, getrandom::u64().map_err(std::io::Error::from)?),
            bytes: Vec::new(),
            noted: Vec::new(),
            written_bytes: 0,
        })
    }

    pub fn add(&mut self, mut bytes: &[u8], segments: &mut Vec<Segment>) -> Result<()> {
        while !bytes.is_empty() {
            let segment = match self.leftover_start_of(bytes)? {
                Some(segment) => segment,
                None => self.add_piece(&bytes[..bytes.len().min(SEGMENT_BYTES)])?,
            };
            segments.push(segment);
            bytes = &bytes[segment.len as usize..];
        }
        Ok(())
    }

    /// Writes the last pack, and then calls `publish` to write the manifest. Gives its outcome, and the bytes of all the packs.
    pub fn finish<T>(mut self, publish: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
        let outcome = self.write_pack().and_then(|()| publish());
        // Most pushes have just this pack, so it costs them a note only if they fail.
        if outcome.is_err() && !self.noted.is_empty() {
            _ = self.write_note();
        }
        Ok((outcome?, self.written_bytes))
    }

    fn leftover_start_of(&mut self, bytes: &[u8]) -> Result<Option<Segment>> {
        let Some(segment) = self.leftovers.likely_start_of(bytes) else { return Ok(None) };
        let packed = self.packed(&bytes[..segment.len as usize])?;
        let is_same =
            packed.len() == segment.packed_len as usize && hash_of(&packed) == segment.hash;
        Ok(is_same.then_some(segment))
    }

    fn add_piece(&mut self, piece: &[u8]) -> Result<Segment> {
        let packed = self.packed(piece)?;
        let segment = Segment {
            pack: self.id,
            offset: self.bytes.len() as u32,
            packed_len: packed.len() as u32,
            len: piece.len() as u32,
            hash: hash_of(&packed),
        };
        self.bytes.extend_from_slice(&packed);
        self.noted.push(Noted::new(segment, piece));
        if self.bytes.len() >= PACK_BYTES {
            // The note first, since a put that times out may still arrive.
            self.write_note()?;
            self.write_pack()?;
            self.noted.clear();
            self.id.1 = self.id.1.wrapping_add(1);
        }
        Ok(segment)
    }

    fn packed<'p>(&mut self, piece: &'p [u8]) -> Result<Cow<'p, [u8]>> {
        let compressed = self.compressor.as_mut().map(|own| own.compress(piece)).transpose()?;
        Ok(compressed.filter(|own| own.len() < piece.len()).map_or(piece.into(), Cow::Owned))
    }

    fn write_pack(&mut self) -> Result<()> {
        if self.bytes.is_empty() {
            return Ok(());
        }
        self.written_bytes += self.bytes.len() as u64;
        self.remote.create_own(&self.id.name(), std::mem::take(&mut self.bytes), self.readers)
    }

    fn write_note(&mut self) -> Result<()> {
        let note = encode_note(&self.noted);
        self.written_bytes += note.len() as u64;
        self.remote.create_own(&note_name(self.id), note, self.readers)
    }
}
