//! Which states a replica has, and finding one with few requests.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, SecondsFormat, Utc};

use crate::error::{Error, Result};
use crate::manifest::{Head, Manifest, STATES, StateNumber, group_name};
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
    /// When the pusher saw it.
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
    pub(crate) fn of(head: &Head) -> Self {
        Self {
            commit: head.commit,
            time: SystemTime::UNIX_EPOCH + Duration::from_micros(head.micros),
            timeline: head.timeline,
        }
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
        let (remote, mut numbers) = (self.remote, self.numbers.clone());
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

    /// The last sound manifest up to `end` that `holds` for. It must hold for all before that one.
    pub fn last_where(
        &self,
        end: StateNumber,
        holds: impl Fn(&Head) -> bool,
    ) -> Result<Option<Manifest>> {
        let (mut low, mut high, mut last) = (*self.numbers.start(), end + 1, None);
        while low < high {
            let middle = low.midpoint(high);
            match self.sound_up_to(middle)? {
                Some(found) if !holds(found.head()) => high = found.head().number,
                found => (low, last) = (middle + 1, found),
            }
        }
        Ok(last)
    }

    pub fn find(&self, target: Target) -> Result<Manifest> {
        match target {
            Target::Newest => Manifest::fetch(self.remote, *self.numbers.end()),
            Target::Commit(commit) => self.of_commit(commit, None),
            Target::CommitIn { commit, timeline } => self.of_commit(commit, Some(timeline)),
            Target::Time(time) => {
                let found =
                    self.last_where(*self.numbers.end(), |head| State::of(head).time <= time)?;
                // A damaged one that follows may be the one that is meant, unless this has the very time.
                let is_exact = found.as_ref().is_some_and(|own| State::of(own.head()).time == time);
                let next = if is_exact { None } else { self.after(found.as_ref())? };
                let nearest = next.map(|oldest| {
                    format!("The oldest is of {}.", State::of(oldest.head()).time_as_text())
                });
                found.ok_or_else(|| self.lacking("as old as that".into(), nearest))
            }
        }
    }

    fn after(&self, manifest: Option<&Manifest>) -> Result<Option<Manifest>> {
        let next = manifest.map_or(*self.numbers.start(), |own| own.head().number + 1);
        self.numbers.contains(&next).then(|| Manifest::fetch(self.remote, next)).transpose()
    }

    fn of_commit(&self, commit: u64, timeline: Option<u64>) -> Result<Manifest> {
        let (mut end, mut found, mut before) = (*self.numbers.end(), Vec::new(), None);
        while let Some(last) = self.sound_up_to(end)? {
            let (start, is_wanted) = (
                last.head().timeline_start,
                timeline.is_none_or(|own| own == last.head().timeline),
            );
            if is_wanted {
                match self.last_where(last.head().number, |head| {
                    head.number < start || head.commit <= commit
                })? {
                    Some(own) if own.head().number >= start && own.head().commit == commit => {
                        found.push(own)
                    }
                    own => _ = before.get_or_insert((own, last.head().timeline)),
                }
            }
            end = start.saturating_sub(1);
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

    fn lacking(&self, wanted: String, nearest: Option<String>) -> Error {
        Error::NoSuchState {
            replica: self.remote.name(),
            wanted,
            nearest: nearest.unwrap_or("List its states.".into()),
        }
    }
}
