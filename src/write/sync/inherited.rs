//! The changes that a copy of a file has inherited, once its original has sent them.

use super::replay::{Merging, Replay, adopted_by};
use super::{is_info_of_local, shared_soups_unlike};
use crate::changeset::differences_in;
use crate::engine::Objects;
use crate::error::Result;
use crate::heap::{Delta, Path, changed_fields, identical};
use crate::history::value_or_empty_roots;
use crate::model::{ObjectId, SoupNumber};
use crate::write::Writing;
use crate::write::apply::{ConflictKind, Incoming};

impl Merging<'_, '_> {
    /// An inherited change that the log does not show has been replaced since, so it must not be made again. It may
    /// have been replaced before it was ever sent, and then this is the only copy. So it is kept as a conflict.
    ///
    /// The log is known to descend from the inherited state. Only that makes it safe to pass over new objects here.
    pub(super) fn keep_inherited(
        &mut self,
        writing: &mut Writing<'_>,
        before: &Objects,
    ) -> Result<()> {
        let states = [before, self.replay.base];
        for soup in shared_soups_unlike(states) {
            differences_in(states, soup, |states, id| {
                self.keep_change(writing, states, (soup, id))
            })?;
        }
        Ok(())
    }

    fn keep_change(
        &mut self,
        writing: &mut Writing<'_>,
        states: [&Objects; 2],
        object: ObjectId,
    ) -> Result<()> {
        let Replay { mine, .. } = *self.replay;
        let old = value_or_empty_roots(states[0], object)?;
        let new = adopted_by(self.theirs, value_or_empty_roots(states[1], object)?);
        let now = value_or_empty_roots(mine, object)?;
        let theirs = value_or_empty_roots(self.theirs, object)?;
        // A loose object comes and goes with the links to it.
        let is_passing =
            object.0 == SoupNumber::LOOSE && [old, new, theirs].iter().any(|own| own.is_missing());
        // An entry that was added, and that the log has, has arrived, whatever has become of it.
        let has_arrived = old.is_missing() && !theirs.is_missing();
        if is_passing || has_arrived || is_info_of_local(states, object) {
            return Ok(());
        }
        let paths = if [old, new, theirs].iter().all(|own| own.as_dict().is_some()) {
            Vec::from_iter(
                changed_fields(old, new).into_iter().map(|(name, _)| Path::new().key(name)),
            )
        } else {
            vec![Path::new()]
        };
        let mut deltas = Vec::new();
        for path in paths {
            // What the store has changed again has been merged already.
            if identical(new.get(&path), now.get(&path)) {
                deltas.push(Delta {
                    old: old.get(&path),
                    new: new.get(&path),
                    path,
                    new_key: None,
                });
            }
        }
        let kind = match (theirs.is_missing(), new.is_missing()) {
            (true, _) => ConflictKind::Removed,
            (_, true) => ConflictKind::Edited,
            _ => ConflictKind::BothChanged,
        };
        let incoming = Incoming { object, deltas: &deltas, times: [None; 2], is_trusted: true };
        self.merger.give_up(writing, kind, theirs, &incoming)
    }
}
