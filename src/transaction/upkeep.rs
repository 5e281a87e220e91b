//! What goes with a change to an entry: its keys, its time, and the notice of it.

use std::time::SystemTime;

use super::Transaction;
use crate::error::{Error, Result};
use crate::heap::{Linker, Serialized};
use crate::index::{Affected, KeyList, StoredIndex, Subject, Touched};
use crate::model::{Id, OwnedValue, SoupNumber};
use crate::pages::{OpenPage, PageWriter, Purpose, Settling, apply_changes};
use crate::store::{View, times_of};

/// Past this, the pending keys are written to their pages.
const MAX_PENDING_BYTES: usize = 192 << 20;

/// For each index of a soup, the keys of an entry that a change affects, before it and after.
#[derive(Default)]
pub(super) struct EntryKeys {
    affected: Vec<Affected>,
    old: Vec<KeyList>,
    new: Vec<KeyList>,
}

impl Transaction {
    /// [`Transaction::change`] for a soup that has indexes, times or subscribers.
    pub(super) fn change_with_upkeep<T>(
        &mut self,
        (soup, id): (SoupNumber, Id),
        touched: Touched<'_>,
        purpose: Purpose,
        change: impl FnOnce(&mut OpenPage, &dyn Linker) -> Result<T>,
    ) -> Result<T> {
        match purpose {
            Purpose::Remove => self.drop_stale_keys(soup)?,
            _ => self.rebuild_stale_indexes(soup)?,
        }
        self.write_keys_if_many()?;
        if self.catalog.keeps_times(soup) {
            // The time is a second write, which can fail after the first is made.
            return self.atomically(|tx| tx.change_and_keys((soup, id), touched, purpose, change));
        }
        self.change_and_keys((soup, id), touched, purpose, change)
    }

    fn change_and_keys<T>(
        &mut self,
        (soup, id): (SoupNumber, Id),
        touched: Touched<'_>,
        purpose: Purpose,
        change: impl FnOnce(&mut OpenPage, &dyn Linker) -> Result<T>,
    ) -> Result<T> {
        let was_there = self.entry_keys.read_old(&self.view, (soup, id), touched, purpose)?;
        let (result, undo) = self.change_page((soup, id), purpose, change)?;
        if !undo.has_effect {
            return Ok(result);
        }
        self.notice_log.has_changes = true;
        let keeps_times = self.catalog.keeps_times(soup);
        if keeps_times {
            self.stamp(soup, id, purpose)?;
        }
        let is_there = self.entry_keys.read_new(&self.view, (soup, id));
        match is_there.and_then(|is_there| self.log_keys(soup, id).map(|()| is_there)) {
            Ok(is_there) if self.notice_log.is_kept() => {
                self.notice_log.note(self.view.handle(soup), id, [was_there, is_there])
            }
            Ok(_) => {}
            Err(error) => {
                if !keeps_times {
                    PageWriter::undo(&mut self.view.pages, undo);
                }
                return Err(error);
            }
        }
        Ok(result)
    }

    /// Sets an entry's time to the transaction's, or removes it with the entry.
    fn stamp(&mut self, soup: SoupNumber, id: Id, purpose: Purpose) -> Result<()> {
        if self.pages.run(soup).get(id)?.is_none() {
            return self.remove_hidden(times_of(soup), id);
        }
        let time = OwnedValue::from(*self.time.get_or_insert_with(SystemTime::now));
        self.put_source((times_of(soup), id), purpose, Serialized(&time))
    }

    /// Logs the difference between the entry's old and new keys, unless a new one is taken.
    fn log_keys(&mut self, soup: SoupNumber, id: Id) -> Result<()> {
        let EntryKeys { old, new, .. } = &self.entry_keys;
        for (position, (old, new)) in old.iter().zip(new).enumerate() {
            let index = &self.view.catalog.indexes(soup)[position];
            new.check_lengths(&index.definition, old)?;
            let (number, is_unique, has_duplicates) =
                (index.number, index.definition.is_unique(), index.has_duplicates);
            for (key, _) in
                new.iter().filter(|&(key, is_whole)| is_unique && is_whole && !old.contains(key))
            {
                let holder = match has_duplicates {
                    true => {
                        self.view.first_holder(&self.view.catalog.indexes(soup)[position], key)?
                    }
                    false => self.view.unique_holder(number, key)?,
                };
                if let Some(holder) = holder {
                    return Err(duplicate(
                        &self.view,
                        &self.view.catalog.indexes(soup)[position],
                        key,
                        soup,
                        [holder, id],
                    ));
                }
            }
        }
        for (index, (old, new)) in self.view.catalog.indexes(soup).iter().zip(old.iter().zip(new)) {
            for (from, to, is_present) in [(old, new, false), (new, old, true)] {
                for (key, is_whole) in from.iter().filter(|(key, _)| !to.contains(key)) {
                    self.view.pending.log(
                        index.number,
                        (key, id),
                        is_present,
                        is_whole && index.definition.is_unique(),
                    );
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub(super) fn write_keys_if_many(&mut self) -> Result<()> {
        if self.view.pending.is_in_the_way()
            || self.view.pending.memory_bytes()
                > MAX_PENDING_BYTES.min(48 * self.shared.pager.page_size() as usize)
        {
            self.write_keys(Settling::AsNeeded)?;
        }
        Ok(())
    }

    /// Writes the pending keys to their pages, all or none. This comes before any other change to
    /// index pages, even with no keys, so that a rollback pairs the old pages with the old log.
    pub(super) fn write_keys(&mut self, settling: Settling) -> Result<()> {
        if self.view.pending.is_empty() {
            self.view.pending.clear();
            return Ok(());
        }
        let (pages, mut directory) = (&self.view.pages, self.view.pages.directory.clone());
        let mut without_room = Vec::new();
        let written = self.view.pending.for_each_index(|index, changes| {
            let tree = (index, pages.tree(index));
            match apply_changes(&self.shared.pager, &mut directory, tree, changes, settling) {
                Err(error) if error.is_full() && self.writer.only_removes => {
                    without_room.push(index)
                }
                other => other?,
            }
            Ok(())
        });
        written.map_err(|error| self.explain(error))?;
        let take_pages = |tx: &mut Self| {
            tx.view.pages.set_directory(directory);
            tx.view.pending.clear();
        };
        if without_room.is_empty() {
            take_pages(self);
            return Ok(());
        }
        self.atomically(|tx| {
            take_pages(tx);
            tx.make_stale(|index| without_room.contains(&index))
        })
    }
}

impl View {
    /// The entry that has a whole key of a unique index.
    #[inline]
    pub(super) fn unique_holder(
        &mut self,
        index: crate::pages::IndexNumber,
        key: &[u8],
    ) -> Result<Option<Id>> {
        match self.pending.holder(index, key) {
            Some(holder) => Ok(holder),
            None => self.first_stored_holder(index, key).map_err(|error| self.explain(error)),
        }
    }
}

impl EntryKeys {
    /// Says whether the entry exists.
    #[inline]
    fn read_old(
        &mut self,
        view: &View,
        (soup, id): (SoupNumber, Id),
        touched: Touched<'_>,
        purpose: Purpose,
    ) -> Result<bool> {
        let indexes = view.catalog.indexes(soup);
        let subject = if purpose == Purpose::Add { None } else { subject_of(view, soup, id)? };
        self.affected.clear();
        self.affected.extend(indexes.iter().map(|index| match subject {
            _ if index.is_stale => Affected::NoKey,
            Some(subject) => touched.affects(&index.definition, subject),
            None => Affected::AnyKey,
        }));
        self.old.resize_with(indexes.len(), KeyList::default);
        for ((index, keys), &affected) in indexes.iter().zip(&mut self.old).zip(&self.affected) {
            keys.clear();
            if let (Some(subject), Affected::AnyKey) = (subject, affected) {
                keys.fill(&index.definition, subject)
                    .map_err(|error| error.in_object(view.reference(soup, id)))?;
            }
        }
        Ok(subject.is_some())
    }

    /// Says whether the entry exists.
    #[inline]
    fn read_new(&mut self, view: &View, (soup, id): (SoupNumber, Id)) -> Result<bool> {
        let (indexes, subject) = (view.catalog.indexes(soup), subject_of(view, soup, id)?);
        self.new.resize_with(indexes.len(), KeyList::default);
        let mut each = indexes.iter().zip(&mut self.new).zip(&self.affected);
        let filled = each.try_for_each(|((index, keys), affected)| {
            keys.clear();
            match (subject, affected) {
                (None, _) | (_, Affected::NoKey) => Ok(()),
                (Some(subject), Affected::AnyKey) => keys.fill(&index.definition, subject),
                (Some(subject), Affected::LastElement) => {
                    keys.fill_with_last_element(&index.definition, subject)?;
                    let is_old = keys.iter().next().map(|(key, _)| view.has_key(index, key, id));
                    if is_old.transpose()? == Some(true) {
                        keys.clear();
                    }
                    Ok(())
                }
            }
        });
        filled
            .map(|()| subject.is_some())
            .map_err(|error| error.in_object(view.reference(soup, id)))
    }
}

#[inline]
fn subject_of(view: &View, soup: SoupNumber, id: Id) -> Result<Option<Subject<'_>>> {
    let entry = view.get(view.reference::<()>(soup, id))?;
    entry.map(|entry| view.subject(entry, view.catalog.keeps_times(soup))).transpose()
}

/// The error for the second of two entries that have the same key.
#[cold]
pub(super) fn duplicate(
    view: &View,
    index: &StoredIndex,
    key: &[u8],
    soup: SoupNumber,
    [holder, other]: [Id; 2],
) -> Error {
    let described = || {
        let (subject, mut keys) = (
            view.subject(view.entry(view.reference::<()>(soup, other))?, true)?,
            KeyList::default(),
        );
        keys.fill(&index.definition, subject)?;
        Ok(keys.describe(key, &index.definition, subject))
    };
    described().map_or_else(
        |error| error,
        |key| Error::Duplicate {
            index: index.name.clone(),
            key,
            holder: view.reference(soup, holder),
        },
    )
}
