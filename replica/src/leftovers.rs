//! What failed pushes have stored for the next state, so that a push need not start from the beginning.
//!
//! A *note* beside a pack says which segments the pack has. A later push to the same state, from any process,
//! finds them by their bytes. So it does not matter that pages have moved or grown since. A segment is used only
//! if the store's own bytes give its hash, and no state needs a note.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::manifest::{PACKS, PackId, Segment, StateNumber, file_name_of};
use crate::remote::Remote;

const NOTE_SUFFIX: &str = ".note";
const MARKED_BYTES: usize = 64;

/// A hash of a few bytes, which spares compressing a piece to compare it with every segment.
type Mark = [u8; 8];

/// A segment in a note.
#[derive(Serialize, Deserialize)]
pub(crate) struct Noted {
    start: Mark,
    end: Mark,
    segment: Segment,
}

impl Noted {
    /// `piece` is what the segment unpacks to.
    pub fn new(segment: Segment, piece: &[u8]) -> Self {
        Self { start: start_mark(piece), end: end_mark(piece), segment }
    }
}

fn mark(bytes: &[u8]) -> Mark {
    blake3::hash(bytes).as_bytes().as_chunks().0[0]
}

fn start_mark(bytes: &[u8]) -> Mark {
    mark(&bytes[..bytes.len().min(MARKED_BYTES)])
}

fn end_mark(bytes: &[u8]) -> Mark {
    mark(&bytes[bytes.len().saturating_sub(MARKED_BYTES)..])
}

pub(crate) fn note_name(pack: PackId) -> String {
    pack.name() + NOTE_SUFFIX
}

/// The pack that a file is the note of, if it is a note.
pub(crate) fn pack_of_note(file_name: &str) -> Option<PackId> {
    PackId::parse(file_name.strip_suffix(NOTE_SUFFIX)?)
}

pub(crate) fn encode_note(segments: &[Noted]) -> Vec<u8> {
    let mut bytes = postcard::to_stdvec(segments).expect("a note can be encoded");
    bytes.extend(blake3::hash(&bytes).as_bytes());
    bytes
}

fn decode_note(bytes: &[u8]) -> Option<Vec<Noted>> {
    let (body, hash) = bytes.split_last_chunk()?;
    postcard::from_bytes(body).ok().filter(|_| blake3::hash(body) == *hash)
}

/// The noted segments of one state's packs, by their start.
#[derive(Default)]
pub(crate) struct Leftovers(BTreeMap<Mark, Vec<Noted>>);

impl Leftovers {
    pub fn of(remote: &Remote, state: StateNumber) -> Result<Self> {
        let sizes = remote.list_after(PACKS, &file_name_of(state))?;
        let mut packs = BTreeMap::new();
        for (name, &size) in &sizes {
            if let Some(pack) = PackId::parse(name).filter(|pack| pack.0 == state)
                && sizes.contains_key(&format!("{name}{NOTE_SUFFIX}"))
            {
                packs.insert(pack, size);
            }
        }
        let names = Vec::from_iter(packs.keys().map(|&pack| note_name(pack)));
        let mut leftovers = Self::default();
        for ((pack, size), object) in packs.into_iter().zip(remote.get_each(&names)) {
            // Without its note, a pack is only shipped again.
            let note = match object {
                Err(error) if error.is_damage() => None,
                object => decode_note(&object?.bytes),
            };
            for noted in note.into_iter().flatten() {
                let segment = noted.segment;
                if segment.pack == pack && segment.len > 0 && segment.range().end <= size {
                    leftovers.0.entry(noted.start).or_default().push(noted);
                }
            }
        }
        Ok(leftovers)
    }

    /// The longest segment that looks like the start of `bytes`.
    pub fn likely_start_of(&self, bytes: &[u8]) -> Option<Segment> {
        let ends_alike = |noted: &&Noted| {
            let piece = bytes.get(..noted.segment.len as usize);
            piece.is_some_and(|piece| end_mark(piece) == noted.end)
        };
        let candidates = self.0.get(&start_mark(bytes))?.iter().filter(ends_alike);
        candidates.map(|noted| noted.segment).max_by_key(|segment| segment.len)
    }
}
