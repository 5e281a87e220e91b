//! Packs: the objects that hold the bytes of pages, as compressed segments.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use bytes::Bytes;

use crate::error::Result;
use crate::folder::Readers;
use crate::manifest::{Head, PackId, Segment};
use crate::remote::Remote;

pub(crate) const PACKS: &str = "packs";
/// A pack ends once it is this long, so none is over twice that, and none needs a multipart upload.
const PACK_BYTES: usize = 6 << 20;
const SEGMENT_BYTES: usize = 6 << 20;
/// Higher levels save little on heaps, and would make the first push of a store much slower.
const ZSTD_LEVEL: i32 = 1;

impl PackId {
    pub fn name(self) -> String {
        format!("{PACKS}/{:014}-{:016x}", self.0, self.1)
    }

    pub fn parse(file_name: &str) -> Option<Self> {
        let (state, random) = file_name.split_once('-')?;
        Some(Self(state.parse().ok()?, u64::from_str_radix(random, 16).ok()?))
    }
}

impl Segment {
    pub fn range(&self) -> Range<u64> {
        self.offset.into()..u64::from(self.offset) + u64::from(self.packed_len)
    }

    /// Adds its bytes to `out`.
    pub fn unpack(&self, remote: &Remote, packed: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let (start, len) = (out.len(), self.len as usize);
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

/// Writes the packs of one state.
pub(crate) struct PackWriter<'r> {
    remote: &'r Remote,
    id: PackId,
    readers: Readers,
    bytes: Vec<u8>,
    /// `None` for ciphertext, which does not compress.
    compressor: Option<zstd::bulk::Compressor<'static>>,
    written_bytes: u64,
}

impl<'r> PackWriter<'r> {
    pub fn new(remote: &'r Remote, head: &Head) -> Result<Self> {
        let compresses = head.wrapped_key.is_empty();
        let compressor = compresses.then(|| zstd::bulk::Compressor::new(ZSTD_LEVEL)).transpose()?;
        let id = PackId(head.number, getrandom::u64().map_err(std::io::Error::from)?);
        Ok(Self {
            remote,
            id,
            readers: head.readers(),
            bytes: Vec::new(),
            compressor,
            written_bytes: 0,
        })
    }

    pub fn add(&mut self, bytes: &[u8], segments: &mut Vec<Segment>) -> Result<()> {
        for piece in bytes.chunks(SEGMENT_BYTES) {
            let compressed = self.compressor.as_mut().map(|own| own.compress(piece)).transpose()?;
            let packed =
                compressed.as_deref().filter(|own| own.len() < piece.len()).unwrap_or(piece);
            let [offset, packed_len, len] =
                [&self.bytes[..], packed, piece].map(|bytes| bytes.len() as u32);
            segments.push(Segment {
                pack: self.id,
                offset,
                packed_len,
                len,
                hash: hash_of(packed),
            });
            self.bytes.extend_from_slice(packed);
            if self.bytes.len() >= PACK_BYTES {
                self.end_pack()?;
            }
        }
        Ok(())
    }

    /// Gives the bytes of all the packs.
    pub fn finish(mut self) -> Result<u64> {
        self.end_pack().map(|()| self.written_bytes)
    }

    fn end_pack(&mut self) -> Result<()> {
        if !self.bytes.is_empty() {
            self.written_bytes += self.bytes.len() as u64;
            self.remote.create_own(
                &self.id.name(),
                std::mem::take(&mut self.bytes),
                self.readers,
            )?;
            self.id.1 = self.id.1.wrapping_add(1);
        }
        Ok(())
    }
}
