//! Checking that every state can be restored, by reading each byte that one needs once.

use std::collections::{BTreeMap, BTreeSet};

use crate::chain::Chain;
use crate::error::{Error, Result};
use crate::history::{History, State};
use crate::manifest::Segment;
use crate::packs;
use crate::remote::Remote;

const BATCH_BYTES: u64 = 32 << 20;

/// What a verification found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Verified {
    /// How many states there are.
    pub states: u64,
    /// How many of them can be restored.
    pub sound_states: u64,
    /// The newest of those.
    pub newest_sound: Option<State>,
    /// An [`Error::Damaged`] for each object that is missing, cut or altered.
    pub problems: Vec<Error>,
}

/// By object.
#[derive(Default)]
struct Problems(BTreeMap<String, Error>);

impl Problems {
    /// Notes damage, and passes on a failure to look.
    fn note<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(Error::Damaged { object, problem }) => {
                _ = self.0.insert(object.clone(), Error::Damaged { object, problem })
            }
            other => return other.map(Some),
        }
        Ok(None)
    }
}

pub(crate) fn verify(remote: &Remote, progress: &mut dyn FnMut(u64, u64)) -> Result<Verified> {
    let history = History::of(remote)?;
    let mut problems = Problems::default();
    let mut segments = BTreeSet::new();
    let mut verified = walk(remote, &history, &mut problems, |chain, is_first| {
        match chain.manifest().filter(|_| !is_first) {
            Some(own) => segments.extend(own.body.changed.values().flat_map(|part| &part.segments)),
            None => segments.extend(chain.segments()),
        }
        true
    })?;
    let damaged = damaged_segments(remote, &Vec::from_iter(segments), &mut problems, progress)?;
    if !damaged.is_empty() {
        verified = walk(remote, &history, &mut problems, |chain, _| {
            !chain.segments().any(|own| damaged.contains(&own))
        })?;
    }
    Ok(Verified { problems: problems.0.into_values().collect(), ..verified })
}

/// Counts the states whose manifests fit together and that `is_sound` accepts. It is told if the one before did not fit.
fn walk(
    remote: &Remote,
    history: &History<'_>,
    problems: &mut Problems,
    mut is_sound: impl FnMut(&Chain, bool) -> bool,
) -> Result<Verified> {
    let mut verified = Verified::default();
    let mut chain = Chain::default();
    let mut is_first = true;
    for manifest in history.manifests() {
        verified.states += 1;
        let Some(next) = problems.note(manifest.and_then(|own| chain.moved_to(remote, own)))?
        else {
            is_first = true;
            continue;
        };
        chain = next;
        if is_sound(&chain, std::mem::take(&mut is_first)) {
            verified.sound_states += 1;
            verified.newest_sound = chain.manifest().map(State::of);
        }
    }
    Ok(verified)
}

fn damaged_segments(
    remote: &Remote,
    segments: &[Segment],
    problems: &mut Problems,
    progress: &mut dyn FnMut(u64, u64),
) -> Result<BTreeSet<Segment>> {
    let len =
        |segments: &[Segment]| segments.iter().map(|own| u64::from(own.packed_len)).sum::<u64>();
    let total = len(segments);
    let mut done = 0;
    let mut filled = 0;
    let mut damaged = BTreeSet::new();
    let is_full = |segment: &Segment| {
        filled = if filled >= BATCH_BYTES { 0 } else { filled } + u64::from(segment.packed_len);
        filled >= BATCH_BYTES
    };
    for batch in segments.split_inclusive(is_full) {
        for (pack, fetched) in packs::fetch(remote, batch.iter().copied()) {
            if problems.note(fetched)?.is_none() {
                // The rest of the pack may be sound, and some states may need no more than that.
                for &segment in batch.iter().filter(|own| own.pack == pack) {
                    let fetched = packs::fetch(remote, [segment])
                        .into_values()
                        .try_for_each(|own| own.map(drop));
                    if problems.note(fetched)?.is_none() {
                        damaged.insert(segment);
                    }
                }
            }
        }
        done += len(batch);
        progress(done, total);
    }
    Ok(damaged)
}
