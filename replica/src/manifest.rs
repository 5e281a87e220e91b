//! A manifest: one state of the store, as its changes to an earlier one. `docs/internals/format-replica.md` has the bytes.

use std::collections::BTreeMap;
use std::io::Read;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use smolsoup_storage::{Encryption, WrappedKey};

use crate::error::{Error, Result};
use crate::folder::Readers;
use crate::remote::{Object, Remote};

const MAGIC: &[u8; 7] = b"smolrep";
/// Version 2 differs from 1 only in that its pages may be of format 3, which an earlier release must not restore.
const VERSION: u8 = 2;
/// Enough for a store of many terabytes.
const MAX_BYTES: u64 = 1 << 30;

/// Manifests lie in folders of this many, so that the newest is found with a few requests. The first of each is whole.
pub(crate) const GROUP_LEN: u64 = 4096;
pub(crate) const STATES: &str = "states";
pub(crate) const PACKS: &str = "packs";

/// Clocks that differ by no more than this are taken to agree.
pub(crate) const CLOCK_SLACK: Duration = Duration::from_secs(2);

pub(crate) type Hash = [u8; 32];
/// Counts a replica's states from 1, across timelines.
pub(crate) type StateNumber = u64;
/// Stays with a page for as long as it is only appended to or moved.
pub(crate) type PartId = u64;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Head {
    pub number: StateNumber,
    pub timeline: u64,
    /// The first of the states up to this one that have one timeline and rising stamps.
    pub era_start: StateNumber,
    pub commit: u64,
    /// The *stamp*: since 1970, by the pusher's clock.
    pub micros: u64,
    pub store_id: u128,
    pub copy_id: u32,
    pub file_id: u32,
    pub page_size: u32,
    pub is_private: bool,
    /// Empty unless the store is encrypted.
    pub wrapped_key: Vec<u8>,
    pub next_part: PartId,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Body {
    pub head: Head,
    /// The states that it builds on, from a whole one up.
    pub bases: Vec<StateNumber>,
    /// That of the last of them.
    pub base_hash: Hash,
    pub removed: Vec<PartId>,
    /// Each has the segments that follow those that it has in the base.
    pub changed: BTreeMap<PartId, Part>,
}

/// A page or a named snapshot.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Part {
    /// It is encrypted if the store is.
    pub description: Vec<u8>,
    pub segments: Vec<Segment>,
}

/// A stretch of a page's stored body, and where it lies in a pack.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Segment {
    pub pack: PackId,
    pub offset: u32,
    /// Less than `len` if it is compressed.
    pub packed_len: u32,
    pub len: u32,
    pub hash: [u8; 16],
}

/// The state that a pack was written for, and a random number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct PackId(pub StateNumber, pub u64);

pub(crate) struct Manifest {
    pub body: Body,
    /// Of the body's bytes.
    pub hash: Hash,
    /// For an encrypted store, an empty message with the hash as its context.
    signature: Vec<u8>,
    /// By the object store's clock.
    pub stored_at: SystemTime,
    /// By this machine's clock.
    seen_at: SystemTime,
}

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
}

impl Head {
    pub fn stamp(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_micros(self.micros)
    }

    pub fn readers(&self) -> Readers {
        if self.is_private { Readers::Owner } else { Readers::Usual }
    }

    pub fn wrapped_key(&self) -> Option<WrappedKey> {
        self.wrapped_key[..].try_into().ok().map(WrappedKey)
    }
}

pub(crate) fn group_name(group: u64) -> String {
    format!("{STATES}/{group:010}")
}

pub(crate) fn name_of(number: StateNumber) -> String {
    format!("{}/{}", group_name(number / GROUP_LEN), file_name_of(number))
}

/// That of a state's manifest. The names of its packs start with it.
pub(crate) fn file_name_of(number: StateNumber) -> String {
    format!("{number:014}")
}

impl Manifest {
    /// The manifest and the bytes of its object.
    pub fn encode(body: Body, encryption: Option<&Encryption>) -> Result<(Self, Vec<u8>)> {
        let plain = postcard::to_stdvec(&body).expect("a manifest can be encoded");
        let hash = *blake3::hash(&plain).as_bytes();
        let packed = zstd::bulk::compress(&plain, 3)?;
        let signature = encryption.map_or(Ok(Vec::new()), |own| own.encrypt(&hash, &[]))?;
        let mut bytes =
            [&MAGIC[..], &[VERSION, signature.len() as u8], &signature, &packed].concat();
        bytes.extend(blake3::hash(&bytes).as_bytes());
        let stamp = body.head.stamp();
        Ok((Self { body, hash, signature, stored_at: stamp, seen_at: stamp }, bytes))
    }

    pub fn fetch_each(remote: &Remote, numbers: &[StateNumber]) -> Vec<Result<Self>> {
        let names: Vec<_> = numbers.iter().map(|&number| name_of(number)).collect();
        remote
            .get_each(&names)
            .into_iter()
            .zip(numbers)
            .map(|(object, &number)| Self::decode(remote, number, &object?))
            .collect()
    }

    pub fn fetch(remote: &Remote, number: StateNumber) -> Result<Self> {
        Self::fetch_each(remote, &[number]).remove(0)
    }

    fn decode(remote: &Remote, number: StateNumber, object: &Object) -> Result<Self> {
        let name = name_of(number);
        let sound =
            object.bytes.split_last_chunk().filter(|(own, hash)| blake3::hash(own) == **hash);
        let rest = match sound.and_then(|(own, _)| own.strip_prefix(MAGIC)) {
            Some([1..=VERSION, rest @ ..]) => rest,
            Some(_) => return Err(Error::NewerFormat { object: remote.name_of(&name) }),
            None => return Err(remote.damaged(&name, "is cut short or altered")),
        };
        let parse = || {
            let (&signature_len, rest) = rest.split_first()?;
            let (signature, packed) = rest.split_at_checked(signature_len.into())?;
            let mut plain = Vec::new();
            zstd::Decoder::with_buffer(packed)
                .ok()?
                .take(MAX_BYTES)
                .read_to_end(&mut plain)
                .ok()?;
            let body: Body = postcard::from_bytes(&plain).ok()?;
            let is_sound = body.head.number == number
                && body.head.era_start <= number
                && body.head.wrapped_key().is_some() != body.head.wrapped_key.is_empty()
                && body.bases.iter().chain([&number]).is_sorted_by(|a, b| a < b);
            is_sound.then(|| Self {
                body,
                hash: *blake3::hash(&plain).as_bytes(),
                signature: signature.into(),
                stored_at: object.stored_at,
                seen_at: SystemTime::now(),
            })
        };
        parse().ok_or_else(|| remote.damaged(&name, "is not the manifest of this state"))
    }

    pub fn head(&self) -> &Head {
        &self.body.head
    }

    /// When it was pushed. That is its stamp, unless both this machine and the object store say that the stamp is fast.
    pub fn time(&self) -> SystemTime {
        let stamp = self.head().stamp();
        let is_fast = self.has_future_stamp() && stamp > self.stored_at + CLOCK_SLACK;
        if is_fast { self.stored_at } else { stamp }
    }

    pub fn has_future_stamp(&self) -> bool {
        self.head().stamp() > self.seen_at + CLOCK_SLACK
    }

    /// Whether even its [`time`](Self::time) is yet to come, as in a folder that had the pusher's wrong clock.
    pub fn is_in_future(&self) -> bool {
        self.time() > self.seen_at + CLOCK_SLACK
    }

    /// What a file that was made of this state remembers of it.
    pub fn origin(&self) -> u64 {
        u64::from_le_bytes(self.hash.as_chunks().0[0]) | 1
    }

    /// Through the hashes that it has, this vouches for its bases and all their bytes too.
    pub fn require_signed(&self, remote: &Remote, encryption: Option<&Encryption>) -> Result<()> {
        match encryption.map(|own| own.decrypt(&self.hash, &self.signature)) {
            Some(None) => Err(remote
                .damaged(&name_of(self.head().number), "was not written with the store's key")),
            _ => Ok(()),
        }
    }
}
