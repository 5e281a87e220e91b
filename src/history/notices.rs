//! Change notices: what each commit added, changed and removed.
//!
//! A notice is put in each subscriber's queue, and nobody waits for room. A queue that is full counts the
//! commits that it missed instead.

use std::collections::{BTreeSet, VecDeque};

use super::changes::{Change, Changes};
use super::differences::{changed_roots, latest_with};
use crate::engine::{INFO, Objects, Soup};
use crate::error::Result;
use crate::model::{Id, Ref, SoupNumber};

/// The most ids that a subscriber's queue holds. A commit that changes more is always missed.
pub(crate) const MAX_QUEUED_IDS: usize = 1 << 20;
const MAX_QUEUED_NOTICES: usize = 4096;

/// What one commit did to one soup. Each list is in order of id, and no id is in two.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SoupChanges {
    /// The soup, which the commit may have dropped.
    pub soup: Soup,
    /// The entries that are new, or reinstated.
    pub added: Vec<u64>,
    /// The entries that have another value.
    pub changed: Vec<u64>,
    /// The entries that are gone.
    pub removed: Vec<u64>,
    /// Whether the soup's [info](crate::View::info) is another.
    pub has_new_info: bool,
}

/// What one commit did to the loose objects. Each list is in order of id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LooseChanges {
    /// Those that are new, or that an undo has brought back.
    pub added: Vec<Ref>,
    /// Those that have another value.
    pub changed: Vec<Ref>,
    /// Those that were collected, which can be some commits after the last reference went.
    pub removed: Vec<Ref>,
}

/// What a [`Subscription`](crate::Subscription) is told.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A commit changed something. Commits that other processes make in quick succession may come as one.
    #[non_exhaustive]
    Commit {
        /// Its [number](crate::View::commit_number), or that of the last.
        number: u64,
        /// What it did to each soup whose entries or info it changed.
        soups: Vec<SoupChanges>,
        /// What it did to the loose objects.
        loose: LooseChanges,
        /// The named roots that it set or removed.
        roots: Vec<String>,
    },
    /// Some commits are not reported, so read the store afresh.
    ///
    /// That happens when 4,096 notices or 1,048,576 ids are waiting, and when the store cannot be read.
    Missed {
        /// How many, as far as is known.
        commits: u64,
    },
}

impl Notice {
    /// For a subscriber to one soup, or to all. `None` if there is nothing to tell it.
    pub(crate) fn of(
        changes: &Changes,
        states: [&Objects; 2],
        only: Option<SoupNumber>,
    ) -> Result<Option<Self>> {
        let with = |soup, wanted| {
            changes.of(soup).iter().filter(move |&&(_, change)| change == wanted).map(|&(id, _)| id)
        };
        let with_info = changes.of(INFO).iter().map(|&(id, _)| SoupNumber(id as u32));
        let touched = changes.of_objects().filter(|(_, ids)| !ids.is_empty()).map(|(soup, _)| soup);
        let touched: BTreeSet<_> =
            touched.chain(with_info).filter(|&soup| soup != SoupNumber::LOOSE).collect();
        let soups: Vec<_> =
            (touched.into_iter().filter(|&soup| only.is_none_or(|only| only == soup)))
                .map(|soup| SoupChanges {
                    soup: latest_with(states, soup).handle(soup),
                    added: with(soup, Change::Added).collect(),
                    changed: with(soup, Change::Changed).collect(),
                    removed: with(soup, Change::Removed).collect(),
                    has_new_info: changes
                        .of(INFO)
                        .binary_search_by_key(&Id::from(soup.0), |&(id, _)| id)
                        .is_ok(),
                })
                .collect();
        let mut loose = LooseChanges::default();
        let mut roots = Vec::new();
        if only.is_none() {
            let refs = |change| {
                with(SoupNumber::LOOSE, change)
                    .map(|id| states[1].reference(SoupNumber::LOOSE, id))
                    .collect()
            };
            loose = LooseChanges {
                added: refs(Change::Added),
                changed: refs(Change::Changed),
                removed: refs(Change::Removed),
            };
            roots.extend(
                changed_roots(changes, states)?.into_iter().map(|(name, _)| name.to_string()),
            );
        }
        let is_empty = soups.is_empty() && roots.is_empty() && loose == LooseChanges::default();
        Ok((!is_empty).then(|| Self::Commit {
            number: states[1].commit().number().0,
            soups,
            loose,
            roots,
        }))
    }

    fn id_count(&self) -> usize {
        let Self::Commit { soups, loose, roots, .. } = self else { return 0 };
        let in_soups: usize = soups
            .iter()
            .map(|soup| soup.added.len() + soup.changed.len() + soup.removed.len())
            .sum();
        in_soups + loose.added.len() + loose.changed.len() + loose.removed.len() + roots.len()
    }
}

#[derive(Default)]
pub(crate) struct NoticeQueue {
    notices: VecDeque<Notice>,
    id_count: usize,
}

impl NoticeQueue {
    /// Adds a notice that stands for so many commits, or counts them as missed.
    pub(crate) fn push(&mut self, notice: Option<Notice>, commit_count: u64) {
        let fits = |notice: &Notice| {
            self.notices.len() < MAX_QUEUED_NOTICES
                && self.id_count + notice.id_count() <= MAX_QUEUED_IDS
        };
        match (notice.filter(fits), self.notices.back_mut()) {
            (Some(notice), _) => {
                self.id_count += notice.id_count();
                self.notices.push_back(notice);
            }
            (None, Some(Notice::Missed { commits })) => *commits += commit_count,
            (None, _) => self.notices.push_back(Notice::Missed { commits: commit_count }),
        }
    }

    pub(crate) fn pop(&mut self) -> Option<Notice> {
        self.notices.pop_front().inspect(|notice| self.id_count -= notice.id_count())
    }
}
