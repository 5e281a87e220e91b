//! How a commit's directory differs from the checkpoint.
//!
//! Pages are named by where their extents start, because their low keys can be long.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::CHUNK_BYTES;
use super::cursor::{Cursor, put_checksums, put_list};
use super::encrypted::Chain;
use super::entry::Entry;
use crate::Summary;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Changes {
    removed: BTreeSet<u64>,
    grown: BTreeMap<u64, Growth>,
    added: BTreeMap<u64, Entry>,
}

/// The appends to a page of the checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Growth {
    body_len: usize,
    summary: Summary,
    /// How many of the checkpoint's checksums still hold.
    kept_chunks: usize,
    later_checksums: Arc<[u32]>,
    chain: Option<Chain>,
}

impl Changes {
    pub fn add(&mut self, entry: &Entry) {
        self.added.insert(entry.extent.start(), entry.clone());
    }

    pub fn grow(&mut self, old_body_len: usize, entry: &Entry) {
        let start = entry.extent.start();
        if self.added.contains_key(&start) {
            return self.add(entry);
        }
        let earlier = self.grown.get(&start).map(|growth| growth.kept_chunks);
        let kept_chunks = earlier.unwrap_or(usize::MAX).min(old_body_len / CHUNK_BYTES);
        let later_checksums = entry.checksums[kept_chunks..].into();
        let Entry { body_len, summary, chain, .. } = *entry;
        self.grown.insert(start, Growth { body_len, summary, kept_chunks, later_checksums, chain });
    }

    pub fn remove(&mut self, entry: &Entry) {
        let start = entry.extent.start();
        if self.added.remove(&start).is_none() {
            self.grown.remove(&start);
            self.removed.insert(start);
        }
    }

    /// How many pages of the checkpoint are gone.
    pub fn removed_count(&self) -> usize {
        self.removed.len()
    }

    /// Whether the page that the checkpoint lists at `start` is gone.
    pub fn removes(&self, start: u64) -> bool {
        self.removed.contains(&start)
    }

    /// The body length of the page that the checkpoint lists at `start`, if it has grown since.
    pub fn grown_len(&self, start: u64) -> Option<usize> {
        self.grown.get(&start).map(|growth| growth.body_len)
    }

    pub fn added(&self) -> impl Iterator<Item = &Entry> {
        self.added.values()
    }

    /// Where the extents start that this and `other` say different things about.
    pub fn starts_unlike(&self, other: &Self) -> BTreeSet<u64> {
        let at = |changes: &Self, start| {
            (
                changes.removes(start),
                changes.grown.get(&start).cloned(),
                changes.added.get(&start).cloned(),
            )
        };
        let all = [self, other].into_iter().flat_map(|changes| {
            changes.removed.iter().chain(changes.grown.keys()).chain(changes.added.keys())
        });
        all.copied().filter(|&start| at(self, start) != at(other, start)).collect()
    }

    /// The commit's entry at `start`, given the checkpoint's. `None` if they do not go together.
    pub fn entry_at(&self, start: u64, listed: Option<&Entry>) -> Option<Option<Entry>> {
        match (listed.cloned(), self.removes(start), self.grown.get(&start), self.added.get(&start))
        {
            (Some(_), true, None, added) | (None, false, None, added) => Some(added.cloned()),
            (Some(mut entry), false, Some(growth), None) => {
                growth.apply(&mut entry).map(|()| Some(entry))
            }
            (listed, false, None, None) => Some(listed),
            _ => None,
        }
    }

    /// Turns the checkpoint's entries into the commit's, in no particular order.
    pub fn apply(&self, mut entries: Vec<Entry>) -> Option<Vec<Entry>> {
        let listed = entries.len();
        entries.retain(|entry| !self.removed.contains(&entry.extent.start()));
        let mut grown = 0;
        for entry in &mut entries {
            if let Some(growth) = self.grown.get(&entry.extent.start()) {
                growth.apply(entry)?;
                grown += 1;
            }
        }
        let all_applied = listed - entries.len() == self.removed.len() && grown == self.grown.len();
        entries.extend(self.added.values().cloned());
        all_applied.then_some(entries)
    }

    pub(super) fn encode(&self, out: &mut Vec<u8>) {
        put_list(out, &self.removed, |start, out| out.extend(start.to_le_bytes()));
        put_list(out, &self.grown, |(start, growth), out| {
            out.extend(start.to_le_bytes());
            growth.encode(out);
        });
        put_list(out, self.added.values(), Entry::encode);
    }

    pub(super) fn decode(cursor: &mut Cursor, is_encrypted: bool) -> Option<Self> {
        let by_start = |entry: Entry| (entry.extent.start(), entry);
        Some(Self {
            removed: cursor.list(Cursor::u64)?,
            grown: cursor
                .list(|cursor| Some((cursor.u64()?, Growth::decode(cursor, is_encrypted)?)))?,
            added: cursor.list(|cursor| Entry::decode(cursor, is_encrypted).map(by_start))?,
        })
    }
}

impl Growth {
    fn apply(&self, entry: &mut Entry) -> Option<()> {
        let kept = entry.checksums.get(..self.kept_chunks)?;
        entry.checksums = kept.iter().chain(&*self.later_checksums).copied().collect();
        entry.body_len = self.body_len;
        entry.summary = self.summary;
        entry.chain = self.chain;
        entry.is_possible().then_some(())
    }

    fn encode(&self, out: &mut Vec<u8>) {
        out.extend((self.body_len as u32).to_le_bytes());
        out.extend(self.summary.0);
        out.extend((self.kept_chunks as u32).to_le_bytes());
        put_checksums(out, &self.later_checksums);
        Chain::encode(self.chain, out);
    }

    fn decode(cursor: &mut Cursor, is_encrypted: bool) -> Option<Self> {
        let body_len = cursor.u32()? as usize;
        let summary = Summary(cursor.array()?);
        let kept_chunks = cursor.u32()? as usize;
        let later_chunks = body_len.div_ceil(CHUNK_BYTES).checked_sub(kept_chunks)?;
        let later_checksums = cursor.checksums(later_chunks)?;
        let chain = Chain::decode(cursor, is_encrypted)?;
        Some(Self { body_len, summary, kept_chunks, later_checksums, chain })
    }
}
