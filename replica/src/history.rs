//! Which states a replica has, and finding one with few requests.

use std::ops::RangeInclusive;
use std::time::SystemTime;

use chrono::{DateTime, SecondsFormat, Utc};

use crate::error::{Error, Result};
use crate::manifest::{Manifest, STATES, StateNumber, group_name};
use crate::remote::Remote;

/// Each object here is named for a state, and says that those before it have been pruned.
pub(crate) const FLOORS: &str = "pruned";
const FETCHED_AT_A_TIME: usize = 64;

/// A state of the store that a replica holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct State {
    /// The store's commit.
    pub commit: u64,
    /// When the pusher saw it, by its own clock. If that is in the future, it is the object store's time for the state.
    pub time: SystemTime,
    /// It counts up from 1, whenever another file takes over as the source.
    pub timeline: u64,
}

/// Which state to restore.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// The last that was pushed.
    #[default]
    Newest,
    /// The state of just this commit, which only one timeline may have.
    Commit(u64),
    /// The same in one timeline.
    CommitIn {
        /// The store's commit.
        commit: u64,
        /// As in [`State::timeline`].
        timeline: u64,
    },
    /// The last that was pushed by this time.
    Time(SystemTime),
}

impl State {
    pub(crate) fn of(manifest: &Manifest) -> Self {
        let head = manifest.head();
        Self { commit: head.commit, time: manifest.time(), timeline: head.timeline }
    }

    /// Its time in the form of RFC 3339.
    pub fn time_as_text(&self) -> String {
        DateTime::<Utc>::from(self.time).to_rfc3339_opts(SecondsFormat::Micros, true)
    }
}

fn numbers_in(remote: &Remote, folder: &str) -> Result<Vec<u64>> {
    Ok(remote.list(folder)?.iter().filter_map(|name| name.parse().ok()).collect())
}

/// The oldest state that has not been pruned.
pub(crate) fn floor(remote: &Remote) -> Result<StateNumber> {
    Ok(numbers_in(remote, FLOORS)?.last().copied().unwrap_or(1))
}

pub(crate) fn newest(remote: &Remote) -> Result<Option<StateNumber>> {
    for group in numbers_in(remote, STATES)?.into_iter().rev() {
        if let Some(&number) = numbers_in(remote, &group_name(group))?.last() {
            return Ok(Some(number));
        }
    }
    Ok(None)
}

/// The manifests before `end` that are still there, pruned or not.
pub(crate) fn stored_before(remote: &Remote, end: StateNumber) -> Result<Vec<StateNumber>> {
    let mut all = Vec::new();
    for group in numbers_in(remote, STATES)? {
        all.extend(numbers_in(remote, &group_name(group))?);
        if all.last() >= Some(&end) {
            break;
        }
    }
    all.retain(|&number| number < end);
    Ok(all)
}

/// States of one timeline whose stamps rise.
pub(crate) struct Era {
    pub numbers: RangeInclusive<StateNumber>,
    pub timeline: u64,
}

/// The sound manifests on either side of the place where a predicate stops holding.
pub(crate) struct Split {
    pub last: Option<Manifest>,
    pub next: Option<Manifest>,
}

/// The states that have not been pruned.
pub(crate) struct History<'r> {
    remote: &'r Remote,
    pub numbers: RangeInclusive<StateNumber>,
}

impl<'r> History<'r> {
    pub fn of(remote: &'r Remote) -> Result<Self> {
        let floor = floor(remote)?;
        let newest = newest(remote)?.ok_or_else(|| Error::Empty { replica: remote.name() })?;
        Ok(Self { remote, numbers: floor.clamp(1, newest.max(1))..=newest })
    }

    /// Oldest first.
    pub fn manifests(&self) -> impl Iterator<Item = Result<Manifest>> + use<'r> {
        let remote = self.remote;
        let mut numbers = self.numbers.clone();
        let batches = std::iter::repeat_with(move || {
            Vec::from_iter(numbers.by_ref().take(FETCHED_AT_A_TIME))
        });
        batches
            .take_while(|batch| !batch.is_empty())
            .flat_map(|batch| Manifest::fetch_each(remote, &batch))
    }

    /// The last manifest up to `number` that is not damaged.
    pub fn sound_up_to(&self, number: StateNumber) -> Result<Option<Manifest>> {
        let mut all = (*self.numbers.start()..=number)
            .rev()
            .map(|number| Manifest::fetch(self.remote, number));
        all.find(|found| !found.as_ref().is_err_and(Error::is_damage)).transpose()
    }

    /// Oldest first.
    pub fn eras(&self) -> Result<Vec<Era>> {
        let mut eras = Vec::new();
        let mut end = *self.numbers.end();
        while let Some(last) = self.sound_up_to(end)? {
            let head = last.head();
            let start = head.era_start.max(*self.numbers.start());
            eras.push(Era { numbers: start..=head.number, timeline: head.timeline });
            end = start - 1;
        }
        eras.reverse();
        Ok(eras)
    }

    /// A binary search, so `holds` should hold up to some state and for none after it.
    pub fn split(
        &self,
        numbers: RangeInclusive<StateNumber>,
        holds: impl Fn(&Manifest) -> bool,
    ) -> Result<Split> {
        let mut split = Split { last: None, next: None };
        let mut low = *numbers.start();
        let mut high = numbers.end() + 1;
        // The last state first, since that is the one most often wanted.
        let mut probe = *numbers.end();
        while low < high {
            match self.sound_up_to(probe)?.filter(|found| found.head().number >= low) {
                Some(found) if !holds(&found) => {
                    high = found.head().number;
                    split.next = Some(found);
                }
                found => {
                    low = probe + 1;
                    split.last = found.or(split.last);
                }
            }
            probe = low.midpoint(high);
        }
        Ok(split)
    }

    /// The first sound manifest.
    pub fn first_in(&self, numbers: RangeInclusive<StateNumber>) -> Result<Option<Manifest>> {
        let mut all = numbers.map(|number| Manifest::fetch(self.remote, number));
        all.find(|found| !found.as_ref().is_err_and(Error::is_damage)).transpose()
    }

    /// The manifest that follows, or the oldest. It is an error if that is damaged.
    pub fn after(&self, manifest: Option<&Manifest>) -> Result<Option<Manifest>> {
        let next = manifest.map_or(*self.numbers.start(), |own| own.head().number + 1);
        self.numbers.contains(&next).then(|| Manifest::fetch(self.remote, next)).transpose()
    }

    pub fn of_commit(&self, commit: u64, timeline: Option<u64>) -> Result<Manifest> {
        let mut found = Vec::new();
        let mut before = None;
        for eras in self.eras()?.chunk_by(|a, b| a.timeline == b.timeline).rev() {
            let own_timeline = eras[0].timeline;
            if timeline.is_some_and(|wanted| wanted != own_timeline) {
                continue;
            }
            let start = *eras[0].numbers.start();
            let end = *eras[eras.len() - 1].numbers.end();
            // From the oldest state, so that a commit below the timeline's first has a neighbour.
            let from = *self.numbers.start();
            let is_reached =
                |own: &Manifest| own.head().number < start || own.head().commit <= commit;
            match self.split(from..=end, is_reached)?.last {
                Some(own) if own.head().number >= start && own.head().commit == commit => {
                    found.push(own)
                }
                own => _ = before.get_or_insert((own, own_timeline)),
            }
        }
        if found.len() > 1 {
            let timelines = found.iter().rev().map(|own| own.head().timeline).collect();
            return Err(Error::Ambiguous { replica: self.remote.name(), commit, timelines });
        } else if let Some(only) = found.pop() {
            return Ok(only);
        }
        let Some((before, own_timeline)) = before else {
            return Err(self.lacking("in that timeline".into(), None));
        };
        let neighbours = [self.after(before.as_ref())?, before].into_iter().rev().flatten();
        let commits = neighbours
            .filter(|own| own.head().timeline == own_timeline)
            .map(|own| own.head().commit.to_string());
        let nearest =
            format!("The nearest that it has: {}.", Vec::from_iter(commits).join(" and "));
        Err(self.lacking(format!("of commit {commit}"), Some(nearest)))
    }

    pub fn replica_name(&self) -> String {
        self.remote.name()
    }

    pub fn lacking(&self, wanted: String, nearest: Option<String>) -> Error {
        Error::NoSuchState {
            replica: self.remote.name(),
            wanted,
            nearest: nearest.unwrap_or("List its states.".into()),
        }
    }
}
