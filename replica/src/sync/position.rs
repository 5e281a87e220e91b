//! A place in a log, and what a device remembers of its own.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smolsoup::adapter::sync::{Overlap, SyncState};

use super::objects::Hash;
use crate::error::{Error, Result};

/// What it costs to fetch an entry, beside its bytes.
const REQUEST_BYTES: u64 = 4 << 10;
const MIN_BYTES_BETWEEN_CHECKPOINTS: u64 = 1 << 20;

pub(super) type DeviceId = u64;
/// A random number that stands for one set of outgoing changes, however often it is sent.
pub(super) type Token = u64;

/// Whose changes an entry has.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Author {
    pub(super) device: DeviceId,
    pub(super) token: Token,
    /// The devices whose unsent changes it has inherited, by being a copy of their files.
    pub(super) ancestors: Vec<DeviceId>,
}

/// All that follows from the entries up to one, beside the data.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Position {
    /// Random. It tells this log from any other.
    pub(super) log: u64,
    pub(super) number: u64,
    /// The hash of that entry, which has the hash of the one before. `None` if the device has to start from a checkpoint.
    pub(super) head: Option<Hash>,
    /// The last token of each device.
    pub(super) authors: BTreeMap<DeviceId, Token>,
    /// The same for the heirs of each device.
    heirs: BTreeMap<DeviceId, Token>,
    /// What the entries since the last checkpoint cost to fetch. It is 0 where one is due.
    backlog_bytes: u64,
}

impl Position {
    /// `state_bytes` is about what a checkpoint would take.
    pub(super) fn advance(
        &mut self,
        head: Hash,
        author: &Author,
        patch_bytes: u64,
        state_bytes: u64,
    ) {
        self.number += 1;
        self.head = Some(head);
        self.authors.insert(author.device, author.token);
        self.heirs.extend(author.ancestors.iter().map(|&ancestor| (ancestor, author.token)));
        self.backlog_bytes =
            self.backlog_bytes.saturating_add(patch_bytes).saturating_add(REQUEST_BYTES);
        if self.backlog_bytes >= state_bytes.max(MIN_BYTES_BETWEEN_CHECKPOINTS) {
            self.backlog_bytes = 0;
        }
    }

    /// The position after an entry that is known only by a checkpoint's word.
    pub(super) fn after_pruned(&self, author: &Author) -> Self {
        let mut next = self.clone();
        next.advance(Hash::default(), author, 0, 0);
        Self { head: None, ..next }
    }

    /// The first entry is as good as a checkpoint.
    pub(super) fn is_checkpoint_due(&self) -> bool {
        self.backlog_bytes == 0 && self.number > 1
    }
}

/// What the store keeps for this module, in the commits that it goes with.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Note {
    pub(super) position: Position,
    device: DeviceId,
    ancestors: Vec<DeviceId>,
    /// Ancestors whose files were put back, so that they have sent without some of the unsent changes. Their other
    /// heirs may still send those.
    forked: Vec<DeviceId>,
    /// The changes that have been set aside to be the next entry.
    pub(super) outgoing: Option<Author>,
}

impl Note {
    pub(super) fn of(state: &SyncState<'_>) -> Result<Self> {
        // With this id, a file that was put back to before its first sync still knows its own entries.
        let device = state.file_id().into();
        let mut note = match state.note() {
            None => Self {
                position: Position::default(),
                device,
                ancestors: Vec::new(),
                forked: Vec::new(),
                outgoing: None,
            },
            Some(bytes) => postcard::from_bytes(bytes).map_err(|_| Error::NewerFormat {
                object: "the store's record of its log".into(),
            })?,
        };
        if state.is_copy() {
            note.ancestors.extend(
                (state.inherits_changes() || note.outgoing.is_some()).then_some(note.device),
            );
            note.ancestors.extend(state.copied_through().iter().map(|&file| DeviceId::from(file)));
            note.device = device;
        }
        if !state.is_member() {
            // Its last entry may have arrived unseen, and is no sign that the file was put back.
            note.position.authors.extend(note.outgoing.take().map(|own| (own.device, own.token)));
            note.position = Position { number: 0, head: None, ..note.position };
        }
        Ok(note)
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("postcard can write a note")
    }

    pub(super) fn with_outgoing(mut self, token: Token, log: u64) -> Self {
        if self.position.number == 0 {
            self.position = Position { log, ..Position::default() };
        }
        let ancestors = [&self.ancestors[..], &self.forked].concat();
        self.outgoing = Some(Author { device: self.device, token, ancestors });
        self
    }

    /// For a store that turns out to have nothing to send.
    pub(super) fn without_changes(self) -> Self {
        Self { ancestors: Vec::new(), forked: Vec::new(), ..self }
    }

    /// The outgoing changes are the entry at `position`. If a copy has inherited those, it may have inherited more.
    pub(super) fn confirmed(mut self, position: Position) -> Self {
        if self.outgoing.take().is_some_and(|own| own.device == self.device) {
            self.ancestors.clear();
            self.forked.clear();
        }
        Self { position, ..self }
    }

    /// Whether an entry from `author` can have some of the store's unsent changes.
    pub(super) fn is_kin_of(&self, author: &Author) -> bool {
        let mut own = self.ancestors.iter().chain([&self.device]);
        own.any(|device| *device == author.device || author.ancestors.contains(device))
            || self.forked.iter().any(|device| author.ancestors.contains(device))
    }

    /// For a copy whose original has sent, but perhaps not what the copy has inherited.
    pub(super) fn doubting_original(mut self) -> Self {
        self.forked.append(&mut self.ancestors);
        self
    }

    /// For a rebase onto `position`. If that has an entry from this very file, the file goes on as the device `spare_id`.
    pub(super) fn rebased(mut self, position: Position, spare_id: DeviceId) -> (Self, Overlap) {
        let old = std::mem::replace(&mut self.position, position);
        let new = &self.position;
        let has_sent = |device: &DeviceId| {
            new.authors.get(device).is_some_and(|token| old.authors.get(device) != Some(token))
        };
        let has_heir_sent = |device: &DeviceId| new.heirs.get(device) != old.heirs.get(device);
        let was_rolled_back = has_sent(&self.device);
        let overlap = if was_rolled_back && old.log == 0 {
            Overlap::RolledBack
        } else if was_rolled_back
            || has_heir_sent(&self.device)
            || self.forked.iter().any(has_heir_sent)
        {
            Overlap::Unknown
        } else if matches!(&self.ancestors[..], [original] if has_sent(original)) {
            Overlap::Inherited
        } else if self
            .ancestors
            .iter()
            .any(|ancestor| has_sent(ancestor) || has_heir_sent(ancestor))
        {
            Overlap::Unknown
        } else {
            Overlap::None
        };
        // Another heir may have inherited less, so only an ancestor's own entry has all that came from it.
        self.ancestors.retain(|ancestor| !has_sent(ancestor));
        if was_rolled_back {
            self.forked.push(self.device);
            self.device = spare_id;
        }
        self.outgoing = None;
        (self, overlap)
    }
}
