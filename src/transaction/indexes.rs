//! Adding and dropping indexes, and writing by a unique key.

use std::sync::Arc;

use serde::Serialize;

use super::Transaction;
use super::upkeep::duplicate;
use crate::error::{Error, ErrorKind, Result};
use crate::heap::{Arena, Content, Serialized, Value, identical};
use crate::index::{Collation, Index, KeyList, KeyRange, StoredIndex, Subject};
use crate::model::{Id, Ref, SoupNumber};
use crate::pages::{Direction, IndexNumber, Settling};
use crate::store::{Soup, View};

/// While an index is built, its keys are looked at for writing after this many entries.
const BUILD_BATCH_LEN: usize = 256;

/// What a unique index that is being built makes of entries with the same key.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Duplicates {
    Refused,
    /// For a copy: they stay if older rules may have told their keys apart.
    KeptIfOnceDistinct,
    /// For an index that has had these entries all along.
    Kept,
}

impl Transaction {
    /// Adds an index to a soup, and fills it from the entries that are there.
    ///
    /// From then on every program keeps it up to date. Adding an index that the soup already has
    /// does nothing, so a program can declare its indexes each time that it starts. One on
    /// [`Field::Modified`](crate::Field::Modified) makes the soup [keep times](Self::keep_times).
    ///
    /// ```
    /// # use smolsoup::{Index, value};
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let people = tx.soup("people")?;
    /// tx.add(people, &value!({"email": "ada@example.org"}))?;
    /// tx.add_index(people, Index::on("email").unique())?;
    ///
    /// let error = tx.add(people, &value!({"email": "ada@example.org"})).unwrap_err();
    /// assert_eq!(
    ///     error.to_string(),
    ///     r#"the unique index "email" already has the key "ada@example.org", in people/1"#,
    /// );
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Duplicate`] if it is unique and the entries are not, [`Error::IndexExists`] if its
    /// name has another definition, or [`Error::BadIndex`].
    pub fn add_index<T>(&mut self, soup: Soup<T>, index: Index) -> Result<()> {
        self.add_index_with(soup, index, Duplicates::Refused)
    }

    pub(crate) fn add_index_with<T>(
        &mut self,
        soup: Soup<T>,
        index: Index,
        duplicates: Duplicates,
    ) -> Result<()> {
        let (soup, index) = (self.current(soup)?, index.checked()?);
        match self.stored_index(soup, &index.name()) {
            Ok(existing) if existing.definition == index => self.rebuild_stale_indexes(soup.number),
            Ok(existing) => Err(Error::IndexExists {
                name: existing.name.clone(),
                definition: existing.definition.to_string(),
            }),
            Err(_) => self.build_index(
                soup.number,
                StoredIndex::new(self.catalog.unused_index_number(), index),
                duplicates,
            ),
        }
    }

    /// Drops the index of a soup that has this name.
    ///
    /// # Errors
    /// [`Error::NoSuchIndex`].
    pub fn drop_index<T>(&mut self, soup: Soup<T>, name: &str) -> Result<()> {
        let soup = self.current(soup)?;
        let number = self.stored_index(soup, name)?.number;
        self.write_keys(Settling::AsNeeded)?;
        self.change_catalog(soup.number, |catalog| {
            catalog.options_mut(soup.number).indexes.retain(|index| index.number != number)
        })?;
        self.view.pages.clear_index(number);
        Ok(())
    }

    /// Replaces the entry that has the same key as `value` in a unique index, or else adds one.
    ///
    /// ```
    /// # use smolsoup::{Index, value};
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let stock = tx.soup("stock")?;
    /// tx.add_index(stock, Index::on("item").unique())?;
    /// let added = tx.upsert(stock, "item", &value!({"item": "leek", "count": 3}))?;
    /// let replaced = tx.upsert(stock, "item", &value!({"item": "leek", "count": 2}))?;
    /// assert_eq!((added, tx.count(stock)?), (replaced, 1));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::BadIndex`] if the index is not unique, or [`Error::BadKey`] if `value` has no key in it.
    pub fn upsert<T: Serialize>(
        &mut self,
        soup: Soup<T>,
        index: &str,
        value: &T,
    ) -> Result<Ref<T>> {
        let soup = self.current(soup)?;
        self.rebuild_stale_indexes(soup.number)?;
        let index = self.stored_index(soup, index)?;
        if !index.definition.is_unique() {
            return Err(Error::BadIndex {
                name: index.name.clone(),
                cause: "an upsert needs a unique index",
            });
        }
        let (mut arena, mut keys) = (Arena::default(), KeyList::default());
        let root = arena.write_root(&*self.catalog, Serialized(value))?;
        let subject = Subject { value: arena.value(root.into()), modified: Value::MISSING };
        keys.fill(&index.definition, subject)?;
        let (index_number, mut has_key) = (index.number, false);
        let with_duplicates = index.has_duplicates.then(|| index.clone());
        for (key, _) in keys.iter().filter(|(_, is_whole)| *is_whole) {
            has_key = true;
            let holder = match &with_duplicates {
                Some(index) => self.only_holder(soup.number, index, key, subject)?,
                None => self.view.unique_holder(index_number, key)?,
            };
            if let Some(id) = holder {
                return self.replace(soup.reference(id), value).map(|()| soup.reference(id));
            }
        }
        if has_key {
            self.add(soup, value)
        } else {
            Err(Error::BadKey { cause: "the value lacks a field of the unique index" })
        }
    }

    /// Which entry `subject` is to replace, where two may have its key.
    #[cold]
    fn only_holder(
        &self,
        soup: SoupNumber,
        index: &StoredIndex,
        key: &[u8],
        subject: Subject<'_>,
    ) -> Result<Option<Id>> {
        let mut exact = KeyList::default();
        exact.fill_by(&index.definition, Collation::Exact, subject)?;
        let exact: Vec<_> = exact.iter().map(|(key, _)| key).collect();
        match self.closest_holders(soup, index, key, &exact)?[..] {
            [] => Ok(None),
            [only] => Ok(Some(only)),
            [..] => Err(Error::BadKey {
                cause: "two entries have it, from before their keys were equal; replace one by its reference",
            }),
        }
    }

    /// Gives up the pages of some indexes until they are rebuilt, which makes room on a full disk.
    pub(super) fn make_stale(&mut self, is_chosen: impl Fn(IndexNumber) -> bool) -> Result<()> {
        let chosen = self
            .catalog
            .all_indexes()
            .filter(|(_, index)| index.has_keys() && is_chosen(index.number));
        let chosen: Vec<_> = chosen.map(|(soup, index)| (soup, index.number)).collect();
        for of_soup in chosen.chunk_by(|a, b| a.0 == b.0) {
            let soup = of_soup[0].0;
            self.change_catalog(soup, |catalog| {
                let indexes = catalog.options_mut(soup).indexes.iter_mut();
                indexes.filter(|index| is_chosen(index.number)).for_each(StoredIndex::make_stale);
                catalog.may_have_stale_index = true;
            })?;
            of_soup.iter().for_each(|&(_, index)| self.view.pages.clear_index(index));
        }
        Ok(())
    }

    /// Comes before a removal, which leaves stale indexes as they are. A program with their rules
    /// would otherwise go on using them.
    pub(super) fn drop_stale_keys(&mut self, soup: SoupNumber) -> Result<()> {
        self.view.forget_stale_keys();
        let stale =
            self.catalog.indexes(soup).iter().filter(|index| index.is_stale && index.has_keys());
        let stale: Vec<_> = stale.map(|index| index.number).collect();
        if stale.is_empty() {
            return Ok(());
        }
        self.write_keys(Settling::AsNeeded)?;
        self.make_stale(|index| stale.contains(&index))
    }

    /// An index stays stale if its soup is damaged or there is no room, and does not stop the commit.
    pub(super) fn rebuild_all_stale_indexes(&mut self) -> Result<()> {
        let stale = self.catalog.all_indexes().filter(|(_, index)| index.is_stale);
        let mut is_any_left = false;
        for soup in stale.map(|(soup, _)| soup).collect::<Vec<_>>() {
            match self.rebuild_stale_indexes(soup) {
                Err(error) if error.kind() == ErrorKind::Damage || error.is_full() => {
                    is_any_left = true
                }
                other => other?,
            }
        }
        Arc::make_mut(&mut self.view.catalog).may_have_stale_index = is_any_left;
        Ok(())
    }

    /// Builds afresh each index of a soup whose keys were made by other rules.
    #[inline]
    pub(super) fn rebuild_stale_indexes(&mut self, soup: SoupNumber) -> Result<()> {
        while let Some(stale) = self.catalog.indexes(soup).iter().find(|index| index.is_stale) {
            self.build_index(
                soup,
                StoredIndex::new(stale.number, stale.definition.clone()),
                Duplicates::Kept,
            )?;
        }
        Ok(())
    }

    /// Fills an index from its soup, in place of any with the same number.
    fn build_index(
        &mut self,
        soup: SoupNumber,
        mut index: StoredIndex,
        duplicates: Duplicates,
    ) -> Result<()> {
        self.writer.only_removes = false;
        let built = self.atomically(|tx| {
            tx.write_keys(Settling::AsNeeded)?;
            tx.view.pages.clear_index(index.number);
            let mut from = Some(0);
            while let Some(first) = from {
                from =
                    tx.log_keys_of_entries(soup, &index, first, duplicates == Duplicates::Refused)?;
                tx.write_keys_if_many()?;
            }
            tx.write_keys(Settling::AsNeeded)?;
            if index.definition.is_unique() {
                index.has_duplicates = check_unique(tx, soup, &index, duplicates)?;
            }
            tx.change_catalog(soup, |catalog| {
                let options = catalog.options_mut(soup);
                options.keeps_times |= index.definition.uses_times();
                match options.indexes.iter_mut().find(|old| old.number == index.number) {
                    Some(old) => *old = index.clone(),
                    None => options.indexes.push(index.clone()),
                }
            })
        });
        built.map_err(|error| self.explain(error))
    }

    /// Logs the keys of a batch of entries, and gives the id that the next batch starts at.
    fn log_keys_of_entries(
        &mut self,
        soup: SoupNumber,
        index: &StoredIndex,
        first: Id,
        is_new: bool,
    ) -> Result<Option<Id>> {
        let mut pending = std::mem::take(&mut self.view.pending);
        let mut log = || {
            let (mut entries, mut keys) =
                (self.entries_in(self.handle::<()>(soup), first..), KeyList::default());
            for entry in entries.by_ref().take(BUILD_BATCH_LEN) {
                let entry = entry?;
                let filled = keys
                    .fill(&index.definition, self.subject(entry, index.definition.uses_times())?);
                filled.map_err(|error| error.in_object(entry.reference().cast()))?;
                if is_new {
                    keys.check_lengths(&index.definition, &KeyList::default())?;
                }
                keys.iter()
                    .for_each(|(key, _)| pending.log(index.number, (key, entry.id()), true, false));
            }
            Ok(entries.next().transpose()?.map(|entry| entry.id()))
        };
        let next = log();
        self.view.pending = pending;
        next
    }
}

/// Says whether there are duplicates that may stay. Equal keys are neighbours, so one walk finds any.
pub(crate) fn check_unique(
    view: &View,
    soup: SoupNumber,
    index: &StoredIndex,
    duplicates: Duplicates,
) -> Result<bool> {
    let mut scan = view.scan(index, KeyRange::default(), Direction::Forward)?;
    let (mut previous, mut holder, mut has_duplicates) = (Vec::new(), 0, false);
    // The values of a key that has to be unique.
    let values_of = |id: Id, key: &[u8]| {
        let (subject, mut keys) =
            (view.subject(view.entry(view.reference::<()>(soup, id))?, true)?, KeyList::default());
        keys.fill(&index.definition, subject)?;
        let is_whole = keys.iter().any(|other| other == (key, true));
        Ok::<_, Error>(is_whole.then(|| keys.values_of(key, &index.definition, subject)))
    };
    while let Some((key, id)) = scan.next_key()? {
        if key == previous
            && let Some((own, others)) = values_of(id, key)?.zip(values_of(holder, key)?)
        {
            let is_container = |value: Value<'_>| {
                matches!(value.content(), Content::Array(_) | Content::Dict(_) | Content::Pairs(_))
            };
            let was_distinct =
                || own.iter().zip(&others).any(|(&a, &b)| is_container(a) || !identical(a, b));
            match duplicates {
                Duplicates::Kept => return Ok(true),
                Duplicates::KeptIfOnceDistinct if was_distinct() => has_duplicates = true,
                _ => return Err(duplicate(view, index, key, soup, [holder, id])),
            }
        }
        key.clone_into(&mut previous);
        holder = id;
    }
    Ok(has_duplicates)
}
