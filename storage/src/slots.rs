//! The two record slots, and what they say when read together.

use crate::file::StoreFile;
use crate::format::BLOCK_BYTES;
use crate::format::record::{Record, RecordCipher};
use crate::format::slot::{self, Mark, Slot};
use crate::{CommitNumber, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    First,
    Second,
}

impl Side {
    pub const BOTH: [Side; 2] = [Side::First, Side::Second];

    pub fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }

    pub fn offset(self) -> u64 {
        (1 + self as u64) * BLOCK_BYTES
    }
}

/// A record, and the slot that it was found in.
pub(crate) struct Found {
    pub side: Side,
    pub record: Record,
    /// Its bytes. Encrypting it again would give others, and a slot must be rewritten with the same.
    pub stored: Vec<u8>,
}

pub(crate) enum Verdict {
    /// Both slots hold this record, and the one that it was found in has been synced.
    Sealed(Found),
    /// Both hold it, but the disk may hold something else in either.
    Equal(Found),
    /// This record was synced before the other slot began to change. That may have held a later one.
    Durable { found: Found, lost_successor: Option<CommitNumber> },
    /// A writer stopped between writing `newer` and sealing it.
    Unsealed { newer: Found, older: Found },
}

impl Verdict {
    /// Whether it takes no recovery to tell which commit counts.
    pub fn is_plain(&self) -> bool {
        matches!(
            self,
            Self::Sealed(_) | Self::Equal(_) | Self::Durable { lost_successor: None, .. }
        )
    }
}

#[derive(Default)]
pub(crate) struct Slots {
    bytes: Vec<u8>,
    writer_is_live: bool,
    cipher: Option<RecordCipher>,
}

impl Slots {
    /// Reads the slots while this process is the writer, so that nobody else changes them.
    pub fn read_as_writer(file: &StoreFile, recovered: bool) -> Result<Self> {
        Ok(Self::new(file, Self::read_bytes(file)?, recovered))
    }

    fn new(file: &StoreFile, bytes: Vec<u8>, writer_is_live: bool) -> Self {
        Self { bytes, writer_is_live, cipher: file.unlocked().map(|own| own.records.clone()) }
    }

    /// Reads the slots as they stood at a moment when the writer's lock was tested.
    pub fn read_as_reader(file: &StoreFile) -> Result<Self> {
        let mut bytes = Self::read_bytes(file)?;
        loop {
            let writer_is_live = file.locks().another_writer_has_recovered()?;
            let again = Self::read_bytes(file)?;
            if again == bytes {
                return Ok(Self::new(file, bytes, writer_is_live));
            }
            bytes = again;
        }
    }

    fn read_bytes(file: &StoreFile) -> Result<Vec<u8>> {
        file.read(Side::First.offset(), 2 * BLOCK_BYTES as usize)
    }

    pub fn are_unchanged(&self, file: &StoreFile) -> Result<bool> {
        Ok(Self::read_bytes(file)? == self.bytes)
    }

    pub fn have_bytes_of(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }

    pub fn writer_is_live(&self) -> bool {
        self.writer_is_live
    }

    /// Whether a writer has written a record whole, and is now syncing it.
    pub fn has_commit_in_flight(&self) -> bool {
        self.writer_is_live
            && matches!(Side::BOTH.map(|side| self.slot(side)), [Slot::Whole(a, ..), Slot::Whole(b, ..)] if a.number != b.number)
    }

    pub fn slot(&self, side: Side) -> Slot {
        slot::decode(self.block(side), self.cipher.as_ref())
    }

    fn block(&self, side: Side) -> &[u8] {
        &self.bytes[side as usize * BLOCK_BYTES as usize..][..BLOCK_BYTES as usize]
    }

    pub fn verdict(&self, file: &StoreFile) -> Result<Verdict> {
        let found = |side, record, stored| Found { side, record, stored };
        let alone = |found: Found, other| {
            let lost_successor = match other {
                _ if self.writer_is_live => None,
                Slot::Torn(number) => Some(number),
                _ => (!slot::are_of_one_record(self.block(Side::First), self.block(Side::Second)))
                    .then(|| found.record.number.next()),
            };
            let lost_successor = lost_successor.filter(|&number| number > found.record.number);
            Ok(Verdict::Durable { found, lost_successor })
        };
        match Side::BOTH.map(|side| self.slot(side)) {
            [Slot::Whole(first, a, own), Slot::Whole(second, b, other)] if first == second => {
                Ok(match (own, other) {
                    (Mark::None, Mark::Seal) => Verdict::Sealed(found(Side::First, first, a)),
                    (Mark::Seal, Mark::None) => Verdict::Sealed(found(Side::Second, second, b)),
                    _ => Verdict::Equal(found(Side::First, first, a)),
                })
            }
            [Slot::Whole(first, a, _), Slot::Whole(second, b, _)] => {
                self.compare([found(Side::First, first, a), found(Side::Second, second, b)], file)
            }
            [Slot::Whole(record, stored, _), other] => {
                alone(found(Side::First, record, stored), other)
            }
            [other, Slot::Whole(record, stored, _)] => {
                alone(found(Side::Second, record, stored), other)
            }
            _ => Err(Error::damaged(file.path(), "neither commit slot can be read")),
        }
    }

    fn compare(&self, mut both: [Found; 2], file: &StoreFile) -> Result<Verdict> {
        both.sort_by_key(|found| found.record.number);
        let [older, newer] = both;
        if older.record.number == newer.record.number {
            Err(Error::damaged(file.path(), "the commit slots disagree about one commit"))
        } else if self.writer_is_live {
            // The newer is in flight, and a power cut could still undo it.
            Ok(Verdict::Durable { found: older, lost_successor: None })
        } else {
            Ok(Verdict::Unsealed { newer, older })
        }
    }
}
