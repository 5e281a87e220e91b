//! Reading what a damaged directory still says.
//!
//! An entry of a checkpoint that fails its checksum is believed if a page in the file agrees with
//! it. The checkpoint is sorted, so what the other bytes listed lies between two such entries.

use std::sync::Arc;

use super::scan::Scan;
use crate::file::StoreFile;
use crate::format::entry::{self, Claimed, Entry};
use crate::format::record::Record;
use crate::format::{TRAILER_BYTES, encrypted};
use crate::listing::{decode_list, read_checkpoint};
use crate::{Owner, Result};

type SortKey = (Owner, Arc<[u8]>);

/// The sort keys between which entries are lost. `None` is the directory's start or end.
#[derive(Default)]
pub(super) struct Gap {
    after: Option<SortKey>,
    before: Option<SortKey>,
}

#[derive(Default)]
pub(super) struct Readable {
    /// Certainly part of the commit.
    pub entries: Vec<Entry>,
    pub gaps: Vec<Gap>,
}

impl Gap {
    pub fn touches(&self, owner: Owner) -> bool {
        self.after.as_ref().is_none_or(|after| after.0 <= owner)
            && self.before.as_ref().is_none_or(|before| owner <= before.0)
    }

    pub fn contains(&self, owner: Owner, low: &[u8]) -> bool {
        self.after.as_ref().is_none_or(|after| (after.0, &*after.1) < (owner, low))
            && self.before.as_ref().is_none_or(|before| (owner, low) < (before.0, &*before.1))
    }
}

impl Readable {
    pub fn of(file: &StoreFile, record: Option<&Record>, scan: &Scan) -> Result<Self> {
        let Some(record) = record else {
            return Ok(Self { entries: Vec::new(), gaps: vec![Gap::default()] });
        };
        let mut readable = Self::default();
        if let Some(checkpoint) = record.checkpoint {
            let sound = read_checkpoint(file, checkpoint).ok();
            let listed = sound.and_then(|bytes| decode_list(file, &bytes, checkpoint.chain));
            if let Some(entries) = listed.and_then(|listed| record.changes.apply(listed)) {
                return Ok(Self { entries, gaps: Vec::new() });
            }
            let len = u64::from(checkpoint.len).min(file.len()?.saturating_sub(checkpoint.start));
            let bytes = file.read(checkpoint.start, len as usize)?;
            let (bytes, len) = match file.cipher().zip(checkpoint.chain) {
                Some((cipher, chain)) => (
                    encrypted::decrypt_single(cipher, &bytes, chain).0,
                    chain.plain_len.saturating_sub(TRAILER_BYTES),
                ),
                None => (bytes, checkpoint.len as usize),
            };
            readable.add_confirmed_entries(file, (&bytes, len), record, scan)?;
        }
        readable.entries.extend(record.changes.added().cloned());
        Ok(readable)
    }

    /// Goes through as many `bytes` as the file has of a checkpoint that was `len` long.
    fn add_confirmed_entries(
        &mut self,
        file: &StoreFile,
        (bytes, len): (&[u8], usize),
        record: &Record,
        scan: &Scan,
    ) -> Result<()> {
        let mut offset = entry::CHECKPOINT_COUNT_BYTES;
        let mut after = None;
        let mut is_in_gap = false;
        while let Some(claimed) = bytes.get(offset..).and_then(Claimed::decode) {
            let confirming = scan.at(claimed.start).filter(|found| {
                let write = found.write_ending_at(claimed.body_len);
                (found.sort_key().0, found.born()) == (claimed.owner, claimed.born)
                    && write.is_some_and(|write| write.summary == claimed.summary)
            });
            let body_len = record.changes.grown_len(claimed.start).unwrap_or(claimed.body_len);
            let Some((found, write)) =
                confirming.and_then(|found| Some((found, found.write_ending_at(body_len)?)))
            else {
                offset += 1;
                is_in_gap = true;
                continue;
            };
            let key = Some((claimed.owner, found.sort_key().1.into()));
            if std::mem::take(&mut is_in_gap) {
                self.gaps.push(Gap { after, before: key.clone() });
            }
            if !record.changes.removes(claimed.start) {
                self.entries.extend(found.entry_after(write, file)?);
            }
            offset += entry::encoded_len(
                found.sort_key().1.len(),
                claimed.body_len,
                file.cipher().is_some(),
            );
            after = key;
        }
        if is_in_gap || offset != len {
            self.gaps.push(Gap { after, before: None });
        }
        Ok(())
    }
}
