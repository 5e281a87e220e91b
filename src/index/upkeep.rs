//! The work on indexes that writes pages: building and dropping them, and writing the pending keys.
//!
//! An index is *stale* if its keys were made by other rules than this program's, such as those of another
//! version of Unicode. It is not used until a write has rebuilt it.

use super::extract::KeyList;
use super::indexes::{Indexes, stored_total_length};
use super::key::{Posting, TOTAL_LENGTH};
use super::resolve::resolve;
use super::unique::{Duplicates, check_unique};
use crate::engine::{Engine, Soup, Subject};
use crate::error::{Error, ErrorKind, Result};
use crate::heap::{Rewind, Value};
use crate::model::{Id, SoupNumber};
use crate::pages::{IndexNumber, MemoryRun, Packing};
use crate::schema::{Collation, Index, StoredIndex};

/// Past this, the pending keys are written as runs of their own.
const MAX_PENDING_BYTES: usize = 192 << 20;
/// While an index is built, its keys are looked at for writing after this many entries.
const BUILD_BATCH_LEN: usize = 256;

/// A call that fails changes nothing that a program can see.
pub(crate) struct Upkeep<'u, 't> {
    engine: &'u mut Engine<'t>,
    indexes: &'u mut Indexes,
}

impl<'u, 't> Upkeep<'u, 't> {
    #[inline]
    pub(crate) fn new(engine: &'u mut Engine<'t>, indexes: &'u mut Indexes) -> Self {
        Self { engine, indexes }
    }

    /// Gets a soup's indexes ready for a write to one of its entries.
    #[inline]
    pub(crate) fn prepare(&mut self, soup: SoupNumber, is_removal: bool) -> Result<()> {
        match self.engine.catalog().indexes(soup) {
            [] => return Ok(()),
            indexes if !indexes.iter().any(|index| index.is_stale) => {}
            // A removal leaves them stale. A program with their rules must not go on using them.
            _ if is_removal => self.drop_stale_keys_of(soup)?,
            _ => self.rebuild_stale(soup)?,
        }
        self.write_keys_if_many()
    }

    /// Gives the index's name, which can depend on how the soup's description reads its paths.
    pub(crate) fn add_index(
        &mut self,
        soup: Soup,
        index: Index,
        duplicates: Duplicates,
    ) -> Result<String> {
        let index = resolve(self.engine, soup.number(), index)?;
        let name = index.name();
        match self.engine.stored_index(soup, &name) {
            Ok(existing) if existing.definition.has_keys_of(&index) => {
                self.rebuild_stale(soup.number())?
            }
            Ok(existing) => {
                return Err(Error::IndexExists {
                    name,
                    definition: existing.definition.to_string(),
                });
            }
            Err(_) => {
                self.engine.note_addition();
                let catalog = self.engine.catalog();
                let description = catalog.description(soup.number()).cloned();
                let index = StoredIndex::new(catalog.unused_index_number(), index, description);
                self.build(soup.number(), index, duplicates)?;
            }
        }
        Ok(name)
    }

    pub(crate) fn drop_index(&mut self, soup: Soup, name: &str) -> Result<()> {
        let number = self.engine.stored_index(soup, name)?.number;
        let declared = self
            .engine
            .catalog()
            .description(soup.number())
            .map(|description| &description.declared().indexes);
        if declared.is_some_and(|all| all.iter().any(|index| index.name() == name)) {
            return Err(Error::BadIndex {
                name: name.into(),
                cause: "the soup's struct declares it, so remove its attribute there",
            });
        }
        self.drop_indexes(soup.number(), |index| index.number == number)
    }

    pub(crate) fn drop_indexes(
        &mut self,
        soup: SoupNumber,
        is_chosen: impl Fn(&StoredIndex) -> bool,
    ) -> Result<()> {
        let chosen: Vec<_> = self
            .engine
            .catalog()
            .indexes(soup)
            .iter()
            .filter(|index| is_chosen(index))
            .map(|index| index.number)
            .collect();
        self.write_keys(Packing::AsNeeded)?;
        self.engine
            .edit_settings(soup, |settings| settings.indexes.retain(|index| !is_chosen(index)))?;
        for index in chosen {
            self.engine.clear_keys(index);
        }
        self.indexes.forget_stale_keys();
        Ok(())
    }

    /// The entry that `value` is to replace, by its key in a unique index.
    pub(crate) fn entry_with_key_of(
        &mut self,
        soup: Soup,
        name: &str,
        value: Value<'_>,
    ) -> Result<Option<Id>> {
        self.rebuild_stale(soup.number())?;
        let objects = &**self.engine;
        let subject = Subject::with_time(value, Value::MISSING);
        let index = objects.stored_index(soup, name)?;
        let mut keys = KeyList::default();
        if !index.definition.is_unique() {
            return Err(Error::BadIndex {
                name: name.into(),
                cause: "an upsert needs a unique index",
            });
        }
        keys.fill(index, subject)?;
        if !keys.iter().any(|key| key.is_whole) {
            return Err(Error::BadKey { cause: "the value lacks a field of the unique index" });
        }
        for key in keys.iter().filter(|key| key.is_whole).map(|key| key.bytes) {
            let holders = if index.has_duplicates {
                let mut exact = KeyList::default();
                exact.fill_by(index, Collation::Exact, subject)?;
                let exact: Vec<_> = exact.iter().map(|key| key.bytes).collect();
                self.indexes.closest_holders((objects, soup.number()), index, key, &exact)?
            } else {
                Vec::from_iter(self.indexes.unique_holder(objects, index, key)?)
            };
            let cause = "two entries have it, from before their keys were equal; replace one by its reference";
            match holders[..] {
                [] => {}
                [only] => return Ok(Some(only)),
                [..] => return Err(Error::BadKey { cause }),
            }
        }
        Ok(None)
    }

    /// Writes the keys and the open pages, for a commit.
    pub(crate) fn flush(&mut self, packing: Packing) -> Result<()> {
        self.write_keys(packing)?;
        self.engine.flush(packing)
    }

    /// Rebuilds the stale indexes. One stays stale if its soup is damaged.
    pub(crate) fn rebuild_all_stale(&mut self) -> Result<()> {
        for soup in self.engine.catalog().soups_with_stale_index() {
            match self.rebuild_stale(soup) {
                Err(error) if error.kind() == ErrorKind::Damage => {}
                other => other?,
            }
        }
        Ok(())
    }

    /// Drops the pages of the stale indexes, which may have the keys of removed entries.
    pub(crate) fn drop_stale_keys(&mut self) -> Result<()> {
        let soups = self.engine.catalog().soups_with_stale_index();
        soups.into_iter().try_for_each(|soup| self.drop_stale_keys_of(soup))
    }

    #[inline]
    fn write_keys_if_many(&mut self) -> Result<()> {
        if self.indexes.pending().memory_bytes()
            <= MAX_PENDING_BYTES.min(48 * self.engine.page_size())
        {
            return Ok(());
        }
        self.atomically(|upkeep| {
            upkeep.log_total_lengths()?;
            let pending = upkeep.indexes.pending();
            let mut spilled = Vec::new();
            for (index, keys) in pending.sorted_from(0) {
                upkeep.engine.change_index(index, Packing::AsNeeded, |stack| stack.spill(keys))?;
                spilled.push(index);
            }
            pending.spilled.extend(spilled);
            pending.clear();
            Ok(())
        })
    }

    /// Writes the pending keys to their pages, all or none. This comes before any other change to
    /// index pages, even with no keys, so that a rollback pairs the old pages with the old log.
    pub(crate) fn write_keys(&mut self, packing: Packing) -> Result<()> {
        let pending = self.indexes.pending();
        if pending.is_empty() && pending.spilled.is_empty() {
            pending.clear();
            return Ok(());
        }
        self.atomically(|upkeep| {
            upkeep.log_total_lengths()?;
            let pending = upkeep.indexes.pending();
            let mut unmerged = pending.spilled.clone();
            for (index, keys) in pending.sorted_from(0) {
                unmerged.remove(&index);
                upkeep.engine.change_index(index, packing, |stack| stack.write(keys))?;
            }
            for index in unmerged {
                upkeep
                    .engine
                    .change_index(index, packing, |stack| stack.write(MemoryRun::default()))?;
            }
            pending.clear();
            Ok(())
        })
    }

    /// Logs the change to the one key of each index of words that is no entry's.
    fn log_total_lengths(&mut self) -> Result<()> {
        for (index, growth) in self.indexes.pending().all_growth() {
            let old = stored_total_length(self.engine, index)?;
            for (total, is_present) in [(old, false), (old.saturating_add_signed(growth), true)] {
                if total > 0 {
                    let posting = Posting { key: &[TOTAL_LENGTH], id: total, payload: &[] };
                    self.indexes.pending().log(index, posting, is_present, false);
                }
            }
        }
        Ok(())
    }

    fn drop_stale_keys_of(&mut self, soup: SoupNumber) -> Result<()> {
        let indexes = self.engine.catalog().indexes(soup).iter();
        let chosen = indexes.filter(|index| index.is_stale && index.has_keys());
        let chosen: Vec<IndexNumber> = chosen.map(|index| index.number).collect();
        if chosen.is_empty() {
            return Ok(());
        }
        self.write_keys(Packing::AsNeeded)?;
        self.engine.edit_settings(soup, |settings| {
            let indexes = settings.indexes.iter_mut();
            indexes
                .filter(|index| chosen.contains(&index.number))
                .for_each(StoredIndex::give_up_keys);
        })?;
        for index in chosen {
            self.engine.clear_keys(index);
        }
        Ok(())
    }

    pub(crate) fn rebuild_stale(&mut self, soup: SoupNumber) -> Result<()> {
        while let Some(stale) =
            self.engine.catalog().indexes(soup).iter().find(|index| index.is_stale)
        {
            self.build(
                soup,
                StoredIndex::new(stale.number, stale.definition.clone(), stale.description.clone()),
                Duplicates::Kept,
            )?;
        }
        Ok(())
    }

    /// Fills an index from its soup, in place of any with the same number.
    fn build(
        &mut self,
        soup: SoupNumber,
        mut index: StoredIndex,
        duplicates: Duplicates,
    ) -> Result<()> {
        self.engine.verify_afresh(soup)?;
        self.indexes.forget_stale_keys();
        self.atomically(|upkeep| {
            upkeep.write_keys(Packing::AsNeeded)?;
            upkeep.engine.clear_keys(index.number);
            let mut from = Some(0);
            while let Some(first) = from {
                from = upkeep.log_keys_of_entries(
                    soup,
                    &index,
                    first,
                    duplicates == Duplicates::Refused,
                )?;
                upkeep.write_keys_if_many()?;
                upkeep.engine.limit_memory()?;
            }
            upkeep.write_keys(Packing::AsNeeded)?;
            if index.definition.is_unique() {
                index.has_duplicates =
                    check_unique((upkeep.engine, upkeep.indexes), soup, &index, duplicates)?;
            }
            upkeep.engine.edit_settings(soup, |settings| {
                settings.keeps_times |= index.definition.uses_times();
                match settings.indexes.iter_mut().find(|old| old.number == index.number) {
                    Some(old) => *old = index,
                    None => settings.indexes.push(index),
                }
            })
        })
    }

    /// Logs the keys of a batch of entries, and gives the id that the next batch starts at.
    fn log_keys_of_entries(
        &mut self,
        soup: SoupNumber,
        index: &StoredIndex,
        first: Id,
        is_new: bool,
    ) -> Result<Option<Id>> {
        let objects = &**self.engine;
        let mut keys = KeyList::default();
        let mut entries = objects.entries(objects.handle(soup), first..);
        for entry in entries.by_ref().take(BUILD_BATCH_LEN) {
            let entry = entry?;
            let filled = keys.fill(index, entry.subject());
            filled.map_err(|error| error.in_object(entry.reference()))?;
            if is_new {
                keys.check(&index.definition, &KeyList::default())?;
            }
            self.indexes.log_first_keys(objects, (soup, entry.id()), index, &keys);
        }
        Ok(entries.next().transpose()?.map(|entry| entry.id()))
    }
}

impl<'t> Rewind for Upkeep<'_, 't> {
    type Mark = (<Engine<'t> as Rewind>::Mark, <Indexes as Rewind>::Mark);

    fn mark(&mut self) -> Self::Mark {
        (self.engine.mark(), self.indexes.mark())
    }

    fn release(&mut self, (engine, indexes): Self::Mark) {
        self.engine.release(engine);
        self.indexes.release(indexes);
    }

    fn rewind(&mut self, (engine, indexes): Self::Mark) {
        self.engine.rewind(engine);
        self.indexes.rewind(indexes);
    }
}
