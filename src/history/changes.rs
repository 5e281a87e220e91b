//! The objects that differ between two states, found at the cost of what has changed.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use crate::engine::{CATALOG, Catalog, INFO, LEDGER, Objects, UNDO, timed_by};
use crate::error::Result;
use crate::model::{Id, SoupNumber};

/// How something in one state of a store stands to the same in another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    /// Only the second state has it.
    Added,
    /// Both have it, and it is not the same.
    Changed,
    /// Only the first state has it.
    Removed,
}

impl Change {
    pub(super) fn of([was_there, is_there]: [bool; 2]) -> Self {
        match (was_there, is_there) {
            (false, _) => Self::Added,
            (true, true) => Self::Changed,
            (true, false) => Self::Removed,
        }
    }
}

/// For each soup whose pages differ, the store's own included, the ids that do, in order.
pub(crate) struct Changes(BTreeMap<SoupNumber, Vec<(Id, Change)>>);

impl Changes {
    pub(crate) fn between(old: &Objects, new: &Objects) -> Result<Self> {
        Ok(Self::up_to(usize::MAX, [old, new], |_| true)?.expect("there is no limit"))
    }

    /// Without anything of the soups that either state keeps local.
    pub(crate) fn of_shared(old: &Objects, new: &Objects) -> Result<Self> {
        Self::of_soups([old, new], |soup| {
            !old.catalog().is_local(soup) && !new.catalog().is_local(soup)
        })
    }

    /// With only the chosen soups, their times, their info and their records in the catalog.
    pub(crate) fn of_soups(
        states: [&Objects; 2],
        is_chosen: impl Fn(SoupNumber) -> bool,
    ) -> Result<Self> {
        let is_wanted = |soup| match soup {
            LEDGER | UNDO => false,
            CATALOG | INFO => true,
            _ => is_chosen(timed_by(soup).unwrap_or(soup)),
        };
        let mut changes = Self::up_to(usize::MAX, states, is_wanted)?.expect("there is no limit");
        if let Some(records) = changes.0.get_mut(&CATALOG) {
            records.retain(|&(id, _)| {
                is_chosen(Catalog::soup_of_record(id).unwrap_or(SoupNumber::LOOSE))
            });
        }
        if let Some(infos) = changes.0.get_mut(&INFO) {
            infos.retain(|&(id, _)| is_chosen(SoupNumber(id as u32)));
        }
        Ok(changes)
    }

    /// In the soups that are wanted. `None` if more than `most` ids differ there.
    pub(crate) fn up_to(
        mut most: usize,
        [old, new]: [&Objects; 2],
        is_wanted: impl Fn(SoupNumber) -> bool,
    ) -> Result<Option<Self>> {
        let mut soups = BTreeMap::<_, Vec<_>>::new();
        for soup in new.soups_unlike(old).filter(|&soup| is_wanted(soup)) {
            let ids = soups.entry(soup).or_default();
            let flow = new.for_each_difference(old, soup, |id, presence| {
                ids.push((id, Change::of(presence)));
                if ids.len() > most { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
            if flow.is_break() {
                return Ok(None);
            }
            most -= ids.len();
        }
        Ok(Some(Self(soups)))
    }

    pub(crate) fn of(&self, soup: SoupNumber) -> &[(Id, Change)] {
        self.0.get(&soup).map_or(&[], |ids| ids)
    }

    /// Those of the named soups and of the loose objects.
    pub(crate) fn of_objects(&self) -> impl Iterator<Item = (SoupNumber, &[(Id, Change)])> + Clone {
        self.0.iter().filter(|(soup, _)| !soup.is_hidden()).map(|(&soup, ids)| (soup, &ids[..]))
    }

    /// Every soup whose pages differ.
    pub(crate) fn soups(&self) -> impl Iterator<Item = SoupNumber> {
        self.0.keys().copied()
    }

    /// The soups whose records in the catalog differ in any way.
    pub(crate) fn recorded_soups(&self) -> impl Iterator<Item = SoupNumber> {
        self.of(CATALOG).iter().filter_map(|&(id, _)| Catalog::soup_of_record(id))
    }

    /// The soups that were made, dropped or renamed, or whose indexes, description or keeping of times differ.
    pub(crate) fn reset_soups(
        &self,
        [old, new]: [&Objects; 2],
    ) -> impl Iterator<Item = SoupNumber> {
        self.recorded_soups().filter(|&soup| !old.catalog().has_same_settings(new.catalog(), soup))
    }
}
