//! Looking for new states at little cost, since an object store charges for each request.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::history;
use crate::manifest::{GROUP_LEN, StateNumber, file_name_of, group_name, name_of};
use crate::remote::Remote;

/// A follower waits for this share of the time since the last new state, so one that is busy is never slowed.
const IDLE_TICKS_PER_STRIDE: u64 = 10;
/// The wait grows to so many intervals, but not beyond the time below.
const LONGEST_STRIDE: u64 = 10;
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// Asking for the next manifest by name costs a twelfth of a listing on S3. But that manifest may have been pruned.
const LOOKS_PER_LISTING: u64 = 12;

/// What a running follower does when its interval has passed.
pub(crate) enum Look {
    Skip,
    AskForNext,
    List,
}

/// How long there has been no new state, in *ticks* of the interval.
#[derive(Default)]
pub(crate) struct Idleness {
    ticks: u64,
    ticks_since_look: u64,
    looks: u64,
}

impl Idleness {
    pub fn tick(&mut self, interval: Duration) -> Look {
        self.ticks += 1;
        self.ticks_since_look += 1;
        let longest = LONGEST_STRIDE.min(LONGEST_WAIT.div_duration_f64(interval) as u64);
        if self.ticks_since_look < longest.min(self.ticks / IDLE_TICKS_PER_STRIDE) {
            return Look::Skip;
        }
        self.ticks_since_look = 0;
        self.looks += 1;
        if self.looks.is_multiple_of(LOOKS_PER_LISTING) { Look::List } else { Look::AskForNext }
    }
}

pub(crate) fn has_state(remote: &Remote, number: StateNumber) -> Result<bool> {
    Ok(remote.sizes(&[name_of(number)])?[0].is_some())
}

/// The newest state. It lists no manifest before `own`, unless that is gone or its group has been left behind.
pub(crate) fn newest(remote: &Remote, own: Option<StateNumber>) -> Result<StateNumber> {
    if let Some(own) = own {
        // With `own` in it, an empty listing means a prune and never that there is nothing new.
        let names = remote.list_after(&group_name(own / GROUP_LEN), &file_name_of(own - 1))?;
        let last = names.keys().rev().find_map(|name| name.parse::<StateNumber>().ok());
        if let Some(last) = last {
            let ends_group = (last + 1).is_multiple_of(GROUP_LEN);
            if !ends_group || !has_state(remote, last + 1)? {
                return Ok(last);
            }
        }
    }
    history::newest(remote)?.ok_or_else(|| Error::Empty { replica: remote.name() })
}
