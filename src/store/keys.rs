//! Reading a view's indexes, and what is kept beside its entries.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::catalog::{INFO, times_of};
use super::entry::Entry;
use super::soup::Soup;
use super::view::View;
use crate::error::{Error, Result};
use crate::heap::Value;
use crate::index::key::{split_id, write_id};
use crate::index::{Collation, Index, KeyList, KeyRange, Overlay, Scan, StoredIndex, Subject};
use crate::model::{Id, Ref, SoupNumber};
use crate::pages::{Direction, IndexNumber};

impl View {
    /// The definitions of a soup's indexes, oldest first.
    pub fn indexes<T>(&self, soup: Soup<T>) -> Result<Vec<&Index>> {
        Ok(self
            .catalog
            .indexes(self.current(soup)?.number)
            .iter()
            .map(|index| &index.definition)
            .collect())
    }

    /// The value that is [kept with a soup](crate::Transaction::set_info), or a missing value.
    pub fn info<T>(&self, soup: Soup<T>) -> Result<Value<'_>> {
        self.value_or_missing(INFO, self.current(soup)?.number.0.into())
    }

    /// Whether a soup [keeps](crate::Transaction::keep_times) the time of each entry's last change.
    pub fn keeps_times<T>(&self, soup: Soup<T>) -> Result<bool> {
        Ok(self.catalog.keeps_times(self.current(soup)?.number))
    }

    /// When an entry last changed. `None` if it has not since its soup began to keep times.
    ///
    /// # Errors
    /// [`Error::NoSuchObject`] if it is gone.
    pub fn modified<T>(&self, entry: Ref<T>) -> Result<Option<SystemTime>> {
        let micros = self.subject(self.entry(entry)?, true)?.modified.as_u64();
        Ok(micros
            .and_then(|micros| SystemTime::UNIX_EPOCH.checked_add(Duration::from_micros(micros))))
    }

    fn value_or_missing(&self, soup: SoupNumber, id: Id) -> Result<Value<'_>> {
        let row = self.pages.run(soup).get(id).map_err(|error| self.explain(error))?;
        Ok(row.map_or(Value::MISSING, |row| self.value_of(row)))
    }

    #[inline]
    pub(crate) fn subject<'v, T>(
        &'v self,
        entry: Entry<'v, T>,
        with_time: bool,
    ) -> Result<Subject<'v>> {
        let soup = entry.reference.address.soup;
        let modified = if with_time {
            self.value_or_missing(times_of(soup), entry.id())?
        } else {
            Value::MISSING
        };
        Ok(Subject { value: entry.value, modified })
    }

    pub(crate) fn stored_index<T>(&self, soup: Soup<T>, name: &str) -> Result<&StoredIndex> {
        let index = self.catalog.indexes(soup.number).iter().find(|index| index.name == name);
        index.ok_or_else(|| Error::NoSuchIndex {
            soup: soup.name().to_string(),
            name: name.to_string(),
        })
    }

    pub(crate) fn scan(
        &self,
        index: &StoredIndex,
        range: KeyRange,
        direction: Direction,
    ) -> Result<Scan<'_>> {
        let (tree, overlay) = match index.is_stale {
            true => (self.pages.tree(IndexNumber::NONE), Some(self.keys_in_memory(index)?)),
            false => (self.pages.tree(index.number), self.pending.overlay(index.number)),
        };
        Scan::new(tree, (overlay, &self.pending.detours), range, direction)
    }

    /// For when entries are removed, or come back. Any other write rebuilds its indexes first.
    pub(crate) fn forget_stale_keys(&mut self) {
        self.stale_keys.get_mut().clear();
    }

    /// Stands in for the pages of a stale index, for a program that asks for it by name.
    #[cold]
    fn keys_in_memory(&self, index: &StoredIndex) -> Result<Arc<Overlay>> {
        let mut built = self.stale_keys.lock();
        if let Some(keys) = built.get(&index.number) {
            return Ok(keys.clone());
        }
        let soup = self.catalog.all_indexes().find(|(_, other)| other.number == index.number);
        let (mut keys, mut all) = (KeyList::default(), Vec::new());
        for entry in soup.into_iter().flat_map(|(soup, _)| self.entries(self.handle::<()>(soup))) {
            let entry = entry?;
            keys.fill(&index.definition, self.subject(entry, index.definition.uses_times())?)?;
            for (key, _) in keys.iter() {
                let mut key = key.to_vec();
                write_id(entry.id(), &mut key);
                all.push((key.into(), true));
            }
        }
        Ok(built.entry(index.number).or_insert(Arc::new(all.into_iter().collect())).clone())
    }

    /// The entries with a key that starts with `prefix`, once each, in the index's order.
    pub(crate) fn holders(&self, index: &StoredIndex, prefix: &[u8]) -> Result<Vec<Id>> {
        let mut scan = self.scan(index, KeyRange::starting_with(prefix), Direction::Forward)?;
        let (mut ids, mut seen) = (Vec::new(), foldhash::HashSet::default());
        while let Some((_, id)) = scan.next_key()? {
            ids.extend((!index.definition.has_many_keys() || seen.insert(id)).then_some(id));
        }
        Ok(ids)
    }

    pub(crate) fn has_key(&self, index: &StoredIndex, key: &[u8], id: Id) -> Result<bool> {
        let mut key = key.to_vec();
        write_id(id, &mut key);
        let scan = self.scan(index, KeyRange::starting_with(&key), Direction::Forward);
        scan.and_then(|mut scan| Ok(scan.next_key()?.is_some()))
            .map_err(|error| self.explain(error))
    }

    /// For a unique index that may have a key twice: its holders, or only those among them whose
    /// strings are spelled as in one of the `exact` keys, if there are any.
    #[cold]
    pub(crate) fn closest_holders(
        &self,
        soup: SoupNumber,
        index: &StoredIndex,
        key: &[u8],
        exact: &[&[u8]],
    ) -> Result<Vec<Id>> {
        let (holders, mut closest, mut keys) =
            (self.holders(index, key)?, Vec::new(), KeyList::default());
        for &id in &holders {
            let subject = self.subject(self.entry(self.reference::<()>(soup, id))?, true)?;
            keys.fill_by(&index.definition, Collation::Exact, subject)?;
            closest.extend(keys.iter().any(|(key, _)| exact.contains(&key)).then_some(id));
        }
        Ok(if closest.is_empty() { holders } else { closest })
    }

    /// The entry with the first key that starts with `prefix`.
    #[inline]
    pub(crate) fn first_holder(&self, index: &StoredIndex, prefix: &[u8]) -> Result<Option<Id>> {
        let found = if self.pending.is_empty() && !index.is_stale {
            self.first_stored_holder(index.number, prefix)
        } else {
            let scan = self.scan(index, KeyRange::starting_with(prefix), Direction::Forward);
            scan.and_then(|mut scan| Ok(scan.next_key()?.map(|(_, id)| id)))
        };
        found.map_err(|error| self.explain(error))
    }

    /// The same, as the index's pages have it.
    #[inline]
    pub(crate) fn first_stored_holder(
        &self,
        index: IndexNumber,
        prefix: &[u8],
    ) -> Result<Option<Id>> {
        let tree = self.pages.tree(index);
        if tree.len() == 0 {
            return Ok(None);
        }
        let mut key = Vec::with_capacity(prefix.len() + 16);
        let is_there =
            tree.keys_from(prefix)?.next(Direction::Forward, &mut key)? && key.starts_with(prefix);
        Ok(is_there.then(|| split_id(&key)).transpose()?.map(|(_, id)| id))
    }
}
