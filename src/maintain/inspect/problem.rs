//! How `check` and `salvage` say what is wrong, and which objects that affects.

use std::fmt;
use std::ops::RangeInclusive;

use crate::engine::Objects;
use crate::error::printable;
use crate::model::{Address, Id, Ref, SoupNumber};

const MAX_RANGES_SHOWN: usize = 12;

/// One thing that is wrong with a store. It prints as a line that names what is affected.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Problem {
    /// The page that it is in, unless it is in the file's own structures or a whole index.
    pub page: Option<usize>,
    /// The objects that are affected. A range that ends at `u64::MAX` has no known end.
    pub objects: Vec<RangeInclusive<Ref>>,
    /// What is wrong.
    pub description: String,
    /// Whether it is only that a field with a rule for removals refers to an entry that is not there. The file is not
    /// damaged then, and a write can mend it.
    pub is_dead_link: bool,
}

impl Problem {
    pub(crate) fn about_no_object(description: String) -> Self {
        Self::damage(None, Vec::new(), description)
    }

    pub(crate) fn damage(
        page: Option<usize>,
        objects: Vec<RangeInclusive<Ref>>,
        description: String,
    ) -> Self {
        Self { page, objects, description, is_dead_link: false }
    }

    /// Whether `object` is among those that are affected.
    pub fn affects<T>(&self, object: Ref<T>) -> bool {
        // References order by id first, so a range of them also contains those of other soups.
        self.objects.iter().any(|range| {
            let in_same_soup = Ref::new(Address { id: object.id(), ..range.start().address });
            object == in_same_soup && (range.start().id()..=range.end().id()).contains(&object.id())
        })
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)?;
        for (index, range) in self.objects.iter().take(MAX_RANGES_SHOWN).enumerate() {
            write!(
                f,
                "{}{}",
                if index == 0 { "; this affects " } else { ", " },
                printable(range.start())
            )?;
            match range.end().id() {
                Id::MAX => f.write_str(" and up")?,
                last if last > range.start().id() => write!(f, " to {last}")?,
                _ => {}
            }
        }
        let more = self
            .objects
            .iter()
            .skip(MAX_RANGES_SHOWN)
            .map(|range| range.end().id().saturating_sub(range.start().id()).saturating_add(1));
        match more.fold(0, u64::saturating_add) {
            0 => Ok(()),
            more if more > Id::MAX / 2 => f.write_str(" and more"),
            more => write!(f, " and {more} more"),
        }
    }
}

/// Ids, gathered into runs. Those that are added in order make the fewest.
#[derive(Clone, Default)]
pub(crate) struct IdRanges(Vec<RangeInclusive<Id>>);

impl IdRanges {
    pub(crate) fn add(&mut self, ids: RangeInclusive<Id>) {
        match self.0.last_mut() {
            _ if ids.is_empty() => {}
            Some(last) if last.end().checked_add(1) == Some(*ids.start()) => {
                *last = *last.start()..=*ids.end()
            }
            _ => self.0.push(ids),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn objects_of(&self, store: &Objects, soup: SoupNumber) -> Vec<RangeInclusive<Ref>> {
        let object = |id: &Id| store.reference(soup, *id);
        self.0.iter().map(|ids| object(ids.start())..=object(ids.end())).collect()
    }
}

impl From<RangeInclusive<Id>> for IdRanges {
    fn from(ids: RangeInclusive<Id>) -> Self {
        Self(if ids.is_empty() { Vec::new() } else { vec![ids] })
    }
}

impl FromIterator<Id> for IdRanges {
    fn from_iter<I: IntoIterator<Item = Id>>(ids: I) -> Self {
        let mut ranges = Self::default();
        for id in ids {
            ranges.add(id..=id);
        }
        ranges
    }
}
