//! The work on indexes that writes pages: building and dropping them, and writing the pending keys.
//!
//! An index is *stale* if its keys were made by other rules than this program's, such as those of another
//! version of Unicode. It is not used until a write has rebuilt it.

use super::extract::KeyList;
use super::indexes::{Indexes, stored_total_length};
use super::key::{TOTAL_LENGTH, write_id};
use super::resolve::resolve;
use super::unique::{Duplicates, check_unique};
use crate::engine::{Engine, Soup, Subject};
use crate::error::{Error, ErrorKind, Result};
use crate::heap::{Value, or_undo};
use crate::model::{Id, SoupNumber};
use crate::pages::{IndexNumber, KeyChange, Packing};
use crate::schema::{Collation, Index, StoredIndex};

/// Past this, the pending keys are written to side trees.
const MAX_PENDING_BYTES: usize = 192 << 20;
/// While an index is built, its keys are looked at for writing after this many entries.
const BUILD_BATCH_LEN: usize = 256;

/// Where pending keys are written to.
#[derive(Clone, Copy)]
enum Destination {
    /// With the side trees that the transaction has made.
    MainTree(Packing),
    /// To rewrite the main tree for each batch of a large transaction would take quadratic time.
    SideTree,
}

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
    #[inline(always)]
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

    pub(crate) fn add_index(
        &mut self,
        soup: Soup,
        index: Index,
        duplicates: Duplicates,
    ) -> Result<()> {
        let index = resolve(self.engine, soup.number(), index)?;
        match self.engine.stored_index(soup, &index.name()) {
            Ok(existing) if existing.definition.has_keys_of(&index) => {
                self.rebuild_stale(soup.number())
            }
            Ok(existing) => Err(Error::IndexExists {
                name: existing.name.clone(),
                definition: existing.definition.to_string(),
            }),
            Err(_) => {
                self.engine.note_addition();
                let number = self.engine.catalog().unused_index_number();
                self.build(
                    soup.number(),
                    StoredIndex::new(
                        number,
                        index,
                        self.engine.catalog().description(soup.number()).cloned(),
                    ),
                    duplicates,
                )
            }
        }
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
        chosen.into_iter().for_each(|index| self.engine.clear_keys(index));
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
        let (objects, subject) = (&**self.engine, Subject { value, modified: Value::MISSING });
        let (index, mut keys) = (objects.stored_index(soup, name)?, KeyList::default());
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

    #[inline(always)]
    fn write_keys_if_many(&mut self) -> Result<()> {
        let most_bytes = MAX_PENDING_BYTES.min(48 * self.engine.page_size());
        if self.indexes.pending().is_in_the_way() {
            self.write_keys(Packing::AsNeeded)
        } else if self.indexes.pending().memory_bytes() > most_bytes {
            self.indexes.note_spill(most_bytes / 6);
            self.write_pending(Destination::SideTree)
        } else {
            Ok(())
        }
    }

    /// Writes the pending keys to their pages, all or none. This comes before any other change to
    /// index pages, even with no keys, so that a rollback pairs the old pages with the old log.
    pub(crate) fn write_keys(&mut self, packing: Packing) -> Result<()> {
        if self.indexes.are_written() {
            self.indexes.pending().clear();
            return Ok(());
        }
        self.write_pending(Destination::MainTree(packing))
    }

    fn write_pending(&mut self, destination: Destination) -> Result<()> {
        self.atomically(|upkeep| {
            let Self { engine, indexes } = upkeep;
            let pending = &*indexes.pending();
            pending.for_each_index(|index, changes| {
                write_changes(engine, (index, pending.growth(index)), changes, destination)
            })?;
            indexes.pending().clear();
            if let (Destination::MainTree(packing), false) = (destination, indexes.are_written()) {
                for index in engine.read_pages(|pages| Ok(pages.indexes_with_side_trees()))? {
                    if !keeps_side_trees(engine, index) {
                        engine.merge_side_trees(index, packing)?;
                    }
                }
            }
            Ok(())
        })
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
        chosen.into_iter().for_each(|index| self.engine.clear_keys(index));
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
        let (objects, mut keys) = (&**self.engine, KeyList::default());
        let mut entries = objects.entries(objects.handle(soup), first..);
        for entry in entries.by_ref().take(BUILD_BATCH_LEN) {
            let entry = entry?;
            let filled = keys.fill(index, objects.subject(entry, index.definition.uses_times())?);
            filled.map_err(|error| error.in_object(entry.reference()))?;
            if is_new {
                keys.check(&index.definition, &KeyList::default())?;
            }
            self.indexes.log_first_keys(objects, (soup, entry.id()), index, &keys);
        }
        Ok(entries.next().transpose()?.map(|entry| entry.id()))
    }

    fn atomically(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut marks = Some((self.engine.mark(), self.indexes.mark()));
        let undo = |upkeep: &mut Self| {
            if let Some((engine, indexes)) = marks.take() {
                upkeep.engine.rewind(engine);
                upkeep.indexes.rewind(indexes);
            }
        };
        or_undo(self, work, undo)?;
        if let Some((engine, indexes)) = marks {
            self.engine.release(engine);
            self.indexes.release(indexes);
        }
        Ok(())
    }
}

/// An index of words does, unless it is being built and so is not in the catalog yet.
fn keeps_side_trees(engine: &Engine<'_>, index: IndexNumber) -> bool {
    let catalog = engine.catalog();
    catalog
        .find_index(index)
        .is_some_and(|(soup, place)| catalog.indexes(soup)[place].definition.is_words())
}

/// `growth` is how many words the changes add.
fn write_changes(
    engine: &mut Engine<'_>,
    (index, growth): (IndexNumber, i64),
    changes: Vec<KeyChange<'_>>,
    destination: Destination,
) -> Result<()> {
    let mut totals = Vec::new();
    if growth != 0 {
        let old = stored_total_length(engine, index)?;
        for (total, is_present) in [(old, false), (old.saturating_add_signed(growth), true)] {
            let mut key = vec![TOTAL_LENGTH];
            write_id(total, &[], &mut key);
            totals.extend((total > 0).then_some((key, is_present)));
        }
        totals.sort();
    }
    let (at, mut changes) =
        (changes.partition_point(|change| *change.key < [TOTAL_LENGTH][..]), changes);
    changes.splice(
        at..at,
        totals.iter().map(|(key, is_present)| KeyChange { key, is_present: Some(*is_present) }),
    );

    let (is_of_words, has_side_trees) = (
        keeps_side_trees(engine, index),
        engine.read_pages(|pages| Ok(pages.side_trees(index).next().is_some()))?,
    );
    match destination {
        _ if changes.is_empty() => return Ok(()),
        Destination::MainTree(packing) if !is_of_words && !has_side_trees => {
            return engine.change_keys(index, &changes, packing);
        }
        _ => changes.iter_mut().for_each(|change| *change = KeyChange::toggling(change.key)),
    }
    match destination {
        _ if !is_of_words => engine.spill_keys(index, &changes),
        Destination::MainTree(packing) => engine.toggle_keys(index, &changes, packing),
        Destination::SideTree => engine.toggle_keys(index, &changes, Packing::AsNeeded),
    }
}
