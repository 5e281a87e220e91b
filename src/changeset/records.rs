//! The header and the records of a changeset. Each is its length, and then itself as postcard writes it.
//!
//! A record refers to soups and to sources by their places in two lists, which earlier records have added to.

use std::borrow::Cow;
use std::io::{self, BufRead, Read, Write};

use serde::{Deserialize, Serialize};

use super::frames::{FrameReader, FrameWriter, cut_short};
use crate::error::{Error, Result};
use crate::heap::{Arena, Link, MAX_DEPTH, NewKey, Path};
use crate::model::{Id, MAX_ID, check_soup_name};

/// Two versions of the largest entry, with their shared strings written out, should fit.
const MAX_RECORD_BYTES: usize = 2 << 30;

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Form {
    /// For any copy of the store, whatever it has changed since.
    #[default]
    Portable,
    /// The same for one file, which keeps the loose objects that it mentions. It names objects by their own numbers.
    Local,
    /// For a copy that is in just the state that it starts from. It leaves out the old values.
    Patch,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) form: Form,
    /// What all copies of the store have in common.
    pub(crate) history: u64,
    /// The last step of the store's schema that has been taken, before and after.
    pub(crate) store_steps: [u32; 2],
    /// The soups that are made, dropped or set otherwise. They are the first in the list of soups.
    pub(crate) soups: Vec<SoupChange>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SoupChange {
    /// Only the local form uses it.
    pub(crate) number: u32,
    /// Before and after. `None` where it does not exist.
    pub(crate) states: [Option<SoupState>; 2],
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SoupState {
    pub(crate) name: String,
    pub(crate) version: Option<Version>,
    /// Its indexes, its description and whether it keeps times, as a value.
    pub(crate) definition: Vec<u8>,
    /// Of all its entries, if the changeset gives it another description.
    pub(crate) digest: Option<u64>,
}

/// Stands for a soup's description.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Version {
    pub(crate) step: u32,
    pub(crate) fingerprint: u32,
}

/// Where the ids in a link count.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Source {
    /// The link leads to a soup that is gone, or that stays on its device.
    Nowhere,
    Loose {
        origin: u64,
    },
    Soup {
        soup: u32,
        origin: u64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Subject {
    Object {
        source: u32,
        id: Id,
    },
    /// The first key of each path is a root's name.
    Roots,
    Info {
        soup: u32,
    },
}

/// What becomes of the value at one path.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Edit<'r> {
    #[serde(borrow)]
    pub(crate) keys: Vec<Cow<'r, str>>,
    /// Where the last key is, if only one side has it.
    pub(crate) place: Option<NewKey>,
    /// `None` where there is no value. A patch never has it.
    #[serde(borrow)]
    pub(crate) old: Option<Bytes<'r>>,
    #[serde(borrow)]
    pub(crate) new: Option<Bytes<'r>>,
    /// If there is one, `new` is only the middle of the new value's bytes.
    pub(crate) overlap: Option<Overlap>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Bytes<'r>(#[serde(borrow, serialize_with = "as_bytes")] pub(crate) Cow<'r, [u8]>);

fn as_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

/// How many bytes at each end the new value shares with the old.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Overlap {
    front: usize,
    back: usize,
    /// That of the old value.
    checksum: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Record<'r> {
    /// Adds a soup that stays as it is to the list of soups. It has no name if it is gone.
    Soup { number: u32, name: Option<String>, version: Option<Version> },
    /// Adds to the list of sources.
    Source(Source),
    /// Some ids have been given out, in this order. It lets another copy keep that order.
    Ids { source: u32, first: Id, len: u8 },
    /// The descriptions that the loose objects go with, before and after. It comes before any of them is mentioned.
    LooseVersion([u32; 2]),
    Object {
        subject: Subject,
        /// When an entry was last changed, before and after.
        times: [Option<i64>; 2],
        #[serde(borrow)]
        edits: Vec<Edit<'r>>,
    },
    /// A long blob comes or goes. Its bytes follow, unless it goes in a patch.
    Blob { source: u32, id: Id, is_added: bool, len: u64 },
    /// Whether a changed link closes a cycle of foreign keys, before and after. It is the last record.
    End { has_cycle: [bool; 2] },
    /// Only the portable form has these: one for each changeset that this one was joined from.
    Receipt(Receipt),
}

/// What a store remembers of a changeset, so as not to apply it twice.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// The copy id of the file that has made it.
    pub(crate) file: u32,
    /// The commit that it starts from there.
    pub(crate) commit: u64,
    /// Of its records, since several transactions can start from one commit.
    pub(crate) checksum: u32,
    /// Whether it takes that changeset back.
    pub(crate) is_inverse: bool,
}

impl Receipt {
    pub(super) fn inverted(self) -> Self {
        Self { is_inverse: !self.is_inverse, ..self }
    }
}

impl<'r> Edit<'r> {
    /// It keeps only the part of `new` that `old` lacks, if that is worth while.
    pub(super) fn new(
        keys: Vec<Cow<'r, str>>,
        place: Option<NewKey>,
        old: Option<Vec<u8>>,
        new: Option<Vec<u8>>,
    ) -> Self {
        const MIN_SHARED_BYTES: usize = 32;
        let mut edit = Self { keys, place, old: None, new: None, overlap: None };
        let mut new = new;
        if let (Some(old), Some(new)) = (&old, &mut new) {
            let front = old.iter().zip(new.iter()).take_while(|(old, new)| old == new).count();
            let backs = old[front..].iter().rev().zip(new[front..].iter().rev());
            let back = backs.take_while(|(old, new)| old == new).count();
            if front + back >= MIN_SHARED_BYTES {
                edit.overlap = Some(Overlap { front, back, checksum: crc32fast::hash(old) });
                *new = new[front..new.len() - back].to_vec();
            }
        }
        edit.old = old.map(|bytes| Bytes(bytes.into()));
        edit.new = new.map(|bytes| Bytes(bytes.into()));
        edit
    }

    pub(crate) fn path(&self) -> Path {
        self.keys.iter().fold(Path::new(), |path, key| path.key(key))
    }

    pub(crate) fn old_bytes(&self) -> Option<&[u8]> {
        self.old.as_ref().map(|old| &*old.0)
    }

    /// All of the new value, given the old.
    pub(crate) fn new_bytes(&self, old: Option<&[u8]>) -> Result<Option<Cow<'_, [u8]>>> {
        let Some(Bytes(middle)) = &self.new else { return Ok(None) };
        let Some(Overlap { front, back, checksum }) = self.overlap else {
            return Ok(Some(middle[..].into()));
        };
        let old = old.filter(|old| {
            front.saturating_add(back) <= old.len() && crc32fast::hash(old) == checksum
        });
        let old = old.ok_or_else(|| {
            Error::bad_changeset("a change in it does not fit the value that it is to")
        })?;
        Ok(Some([&old[..front], middle, &old[old.len() - back..]].concat().into()))
    }
}

impl SoupChange {
    fn is_sound(&self) -> bool {
        let mut states = self.states.iter().flatten().peekable();
        states.peek().is_some() && states.all(|state| check_soup_name(&state.name).is_ok())
    }
}

pub(super) struct RecordWriter<'w> {
    frames: FrameWriter<'w>,
    buffer: Vec<u8>,
}

impl<'w> RecordWriter<'w> {
    pub(super) fn new(out: &'w mut dyn Write, header: &Header) -> Result<Self> {
        let mut writer = Self { frames: FrameWriter::new(out)?, buffer: Vec::new() };
        writer.write_any(header).map(|()| writer)
    }

    pub(super) fn write(&mut self, record: &Record<'_>) -> Result<()> {
        self.write_any(record)
    }

    fn write_any(&mut self, record: &impl Serialize) -> Result<()> {
        self.buffer.clear();
        let bytes = postcard::to_extend(record, std::mem::take(&mut self.buffer));
        self.buffer = bytes.expect("postcard can write every part of a record");
        if self.buffer.len() > MAX_RECORD_BYTES {
            return Err(Error::TooLarge);
        }
        let mut len = [0; 5];
        self.frames.write_all(
            postcard::to_slice(&(self.buffer.len() as u32), &mut len).expect("it fits"),
        )?;
        Ok(self.frames.write_all(&self.buffer)?)
    }

    /// The bytes that follow a [`Record::Blob`].
    pub(super) fn write_blob(&mut self, bytes: &mut dyn Read) -> Result<()> {
        io::copy(bytes, &mut self.frames)?;
        Ok(())
    }

    /// Of all that has been written so far.
    pub(super) fn checksum(&self) -> u32 {
        self.frames.checksum_so_far()
    }

    pub(super) fn finish(mut self, has_cycle: [bool; 2]) -> Result<()> {
        self.write(&Record::End { has_cycle })?;
        self.frames.finish()
    }
}

/// Gives only records whose numbers are in range, so that its callers can index their lists with those.
pub(crate) struct RecordReader<'r> {
    frames: FrameReader<'r>,
    buffer: Vec<u8>,
    form: Form,
    soup_count: usize,
    sources: Vec<Source>,
    /// What is left of the last blob.
    blob_bytes: u64,
}

impl<'r> RecordReader<'r> {
    pub(crate) fn new(input: &'r mut dyn Read) -> Result<(Self, Header)> {
        let mut frames = FrameReader::new(input)?;
        let mut buffer = Vec::new();
        read_record(&mut frames, &mut buffer)?;
        let header: Header = parse(&buffer)?;
        if !header.soups.iter().all(SoupChange::is_sound) {
            return Err(malformed());
        }
        let soup_count = header.soups.len();
        Ok((
            Self {
                frames,
                buffer,
                form: header.form,
                soup_count,
                sources: Vec::new(),
                blob_bytes: 0,
            },
            header,
        ))
    }

    /// It must not be called again after [`Record::End`].
    pub(crate) fn next(&mut self) -> Result<Record<'_>> {
        io::copy(&mut self.blob(), &mut io::sink())?;
        read_record(&mut self.frames, &mut self.buffer)?;
        let record = parse(&self.buffer)?;
        let is_soup = |soup: u32| (soup as usize) < self.soup_count;
        let source_of =
            |source: u32, id: Id| self.sources.get(source as usize).filter(|_| is_id(id));
        let is_object =
            |source, id| source_of(source, id).is_some_and(|own| *own != Source::Nowhere);
        let is_sound = match &record {
            Record::Soup { name, .. } => {
                name.as_deref().is_none_or(|name| check_soup_name(name).is_ok())
            }
            Record::Source(Source::Soup { soup, .. }) => is_soup(*soup),
            Record::Source(_) | Record::LooseVersion(_) => true,
            &Record::Ids { source, first, .. } => is_object(source, first),
            Record::Object { subject, edits, .. } => {
                let is_known = match *subject {
                    Subject::Object { source, id } => is_object(source, id),
                    Subject::Roots => edits.iter().all(|edit| !edit.keys.is_empty()),
                    Subject::Info { soup } => is_soup(soup),
                };
                // A change to the whole is the only one.
                let is_placed = |edit: &Edit<'_>| {
                    edit.keys.len() <= MAX_DEPTH && (edits.len() == 1 || !edit.keys.is_empty())
                };
                is_known && edits.iter().all(is_placed)
            }
            &Record::Blob { source, id, .. } => {
                matches!(source_of(source, id), Some(Source::Loose { .. }))
            }
            Record::End { .. } => self.frames.fill_buf()?.is_empty(),
            Record::Receipt(_) => self.form == Form::Portable,
        };
        match record {
            _ if !is_sound => return Err(malformed()),
            Record::Soup { .. } => self.soup_count += 1,
            Record::Source(source) => self.sources.push(source),
            Record::Blob { is_added, len, .. } if is_added || self.form != Form::Patch => {
                self.blob_bytes = len
            }
            _ => {}
        }
        Ok(record)
    }

    /// The bytes that follow a [`Record::Blob`].
    pub(crate) fn blob(&mut self) -> impl Read + use<'_, 'r> {
        BlobBytes(self)
    }
}

struct BlobBytes<'b, 'r>(&'b mut RecordReader<'r>);

impl Read for BlobBytes<'_, '_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let RecordReader { frames, blob_bytes, .. } = &mut *self.0;
        if *blob_bytes == 0 || out.is_empty() {
            return Ok(0);
        }
        match frames.take(*blob_bytes).read(out)? {
            0 => Err(cut_short().into()),
            count => {
                *blob_bytes -= count as u64;
                Ok(count)
            }
        }
    }
}

/// The buffer grows only as the bytes come, whatever length is claimed.
fn read_record(frames: &mut FrameReader<'_>, buffer: &mut Vec<u8>) -> Result<()> {
    let mut len_bytes = [0; 5];
    for byte in &mut len_bytes {
        *byte = *frames.fill_buf()?.first().ok_or_else(cut_short)?;
        frames.consume(1);
        if *byte < 0x80 {
            break;
        }
    }
    let len = postcard::from_bytes::<u32>(&len_bytes).map_err(|_| malformed())? as usize;
    if len > MAX_RECORD_BYTES {
        return Err(Error::bad_changeset("a change in it is larger than the limit of 2 GiB"));
    }
    buffer.clear();
    while buffer.len() < len {
        let bytes = frames.fill_buf()?;
        let count = bytes.len().min(len - buffer.len());
        if count == 0 {
            return Err(cut_short());
        }
        buffer.extend_from_slice(&bytes[..count]);
        frames.consume(count);
    }
    Ok(())
}

fn parse<'b, T: Deserialize<'b>>(bytes: &'b [u8]) -> Result<T> {
    match postcard::take_from_bytes(bytes) {
        Ok((record, [])) => Ok(record),
        _ => Err(malformed()),
    }
}

fn is_id(id: Id) -> bool {
    (1..=MAX_ID).contains(&id)
}

pub(super) fn malformed() -> Error {
    Error::bad_changeset("a record in it is malformed")
}

/// The source that a link in a value has, among those that have been listed.
pub(crate) fn source_of<T: Copy>(sources: &[T], link: Link) -> Result<T> {
    sources.get(link.soup.0 as usize).copied().filter(|_| is_id(link.id)).ok_or_else(malformed)
}

/// Reads all of a changeset. Gives its header, and whether it changes anything.
pub(crate) fn validate(input: &mut dyn Read) -> Result<(Header, bool)> {
    let (mut reader, header) = RecordReader::new(input)?;
    let mut sources = Vec::new();
    let mut has_changes = !header.soups.is_empty();
    let mut scratch = Arena::default();
    loop {
        match reader.next()? {
            Record::Source(source) => sources.push(source),
            Record::Object { edits, .. } => {
                has_changes = true;
                for edit in edits.iter().filter(|_| header.form != Form::Patch) {
                    let new = edit.new_bytes(edit.old_bytes())?;
                    for bytes in [edit.old_bytes(), new.as_deref()].into_iter().flatten() {
                        scratch = scratch.recycled();
                        scratch.read_wire(bytes, &mut |link| {
                            source_of(&sources, link).map(|_| link)
                        })?;
                    }
                }
            }
            Record::Blob { .. } => has_changes = true,
            Record::End { .. } => return Ok((header, has_changes)),
            _ => {}
        }
    }
}
