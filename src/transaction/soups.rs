//! Making, renaming, clearing and dropping soups, and setting what is kept with them.

use std::sync::Arc;

use serde::Serialize;

use super::Transaction;
use crate::error::{Error, Result};
use crate::heap::{Serialized, or_undo};
use crate::model::{NameId, SoupNumber, check_soup_name};
use crate::pages::{IndexNumber, Purpose, Settling};
use crate::store::{CATALOG, Catalog, INFO, Soup, aborted_ids, replace_namesake, times_of};

impl Transaction {
    /// The soup with this name, made if there is none.
    ///
    /// # Errors
    /// [`Error::BadSoupName`] unless the name is 1 to 255 bytes with no `/`, and does not start
    /// with `@` or `#`.
    pub fn soup<T>(&mut self, name: &str) -> Result<Soup<T>> {
        self.find_soup(name).map_or_else(|| self.create_soup(name), Ok)
    }

    /// Makes a soup.
    ///
    /// # Errors
    /// [`Error::SoupExists`], or as for [`soup`](Self::soup).
    pub fn create_soup<T>(&mut self, name: &str) -> Result<Soup<T>> {
        let name = self.unused_name(name)?;
        let number = Catalog::soup_of_record(self.take_id(CATALOG)?).ok_or(Error::TooManySoups)?;
        self.change_catalog(number, |catalog| catalog.set_name(number, Some(name)))?;
        let soup = self.handle(number);
        if let Some(undone) = replace_namesake(self.store, soup.name(), Some(number)) {
            let next_id = self
                .next_ids
                .get(&undone)
                .copied()
                .unwrap_or_else(|| aborted_ids(self.store, undone));
            self.next_ids.insert(number, next_id);
        }
        Ok(soup)
    }

    /// Renames a soup. Handles and stored references follow it.
    ///
    /// ```
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let drafts = tx.soup::<u8>("drafts")?;
    /// let first = tx.add(drafts, &1)?;
    /// let posts = tx.rename_soup(drafts, "posts")?;
    /// assert_eq!(posts.reference(1), first);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`create_soup`](Self::create_soup).
    pub fn rename_soup<T>(&mut self, soup: Soup<T>, name: &str) -> Result<Soup<T>> {
        let soup = self.current(soup)?;
        if soup.name() != name {
            let name = self.unused_name(name)?;
            self.change_catalog(soup.number, |catalog| catalog.set_name(soup.number, Some(name)))?;
            replace_namesake(self.store, soup.name(), None);
        }
        Ok(self.handle(soup.number))
    }

    /// Removes every entry of a soup, and keeps its indexes and info. The ids are not given out again.
    pub fn clear_soup<T>(&mut self, soup: Soup<T>) -> Result<()> {
        let soup = self.current(soup)?.untyped();
        self.next_ids.insert(soup.number, self.upcoming_id(soup.number)?);
        self.remove_entries(soup)
    }

    /// Removes a soup and its entries. References to them resolve to nothing for good, even if
    /// another soup takes the name.
    pub fn drop_soup<T>(&mut self, soup: Soup<T>) -> Result<()> {
        let soup = self.current(soup)?.untyped();
        replace_namesake(self.store, soup.name(), None);
        let info = self.pages.run(INFO).get(soup.number.0.into());
        let has_info = info.map_err(|error| self.explain(error))?.is_some();
        self.write_keys(Settling::AsNeeded)?;
        // A savepoint makes a copy of the catalog, so there is one only if two writes can fail.
        if !has_info && !self.notice_log.is_kept() {
            let indexes = self.index_numbers(soup.number);
            self.change_catalog(soup.number, |catalog| catalog.drop_soup(soup.number))?;
            self.clear_pages(soup.number, &indexes);
            return Ok(());
        }
        self.atomically(|tx| {
            tx.remove_entries(soup)?;
            if has_info {
                tx.remove_hidden(INFO, soup.number.0.into())?;
            }
            tx.change_catalog(soup.number, |catalog| catalog.drop_soup(soup.number))
        })
    }

    fn index_numbers(&self, soup: SoupNumber) -> Vec<IndexNumber> {
        self.catalog.indexes(soup).iter().map(|index| index.number).collect()
    }

    fn remove_entries(&mut self, soup: Soup) -> Result<()> {
        self.write_keys(Settling::AsNeeded)?;
        let mut entries = self.view.entries(soup);
        while let Some(entry) = self.notice_log.is_kept().then(|| entries.next()).flatten() {
            match entry {
                Ok(entry) => self.notice_log.note(soup, entry.id(), [true, false]),
                Err(_) => self.notice_log.give_up(),
            }
        }
        self.clear_pages(soup.number, &self.index_numbers(soup.number));
        Ok(())
    }

    fn clear_pages(&mut self, soup: SoupNumber, indexes: &[IndexNumber]) {
        self.notice_log.has_changes = true;
        self.view.forget_stale_keys();
        indexes.iter().for_each(|&index| self.view.pages.clear_index(index));
        for soup in [soup, times_of(soup)] {
            self.writer.clear(&mut self.view.pages, soup);
        }
    }

    /// Sets the value that is kept with a soup, for whatever a program wants to know about it. Like
    /// a named root, it keeps loose objects alive.
    ///
    /// ```
    /// # use smolsoup::{Soup, value};
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// let people: Soup = tx.soup("people")?;
    /// tx.set_info(people, &value!({"version": 2}))?;
    /// assert_eq!(tx.info(people)?.get("version").as_i64(), Some(2));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn set_info<T>(&mut self, soup: Soup<T>, info: &(impl Serialize + ?Sized)) -> Result<()> {
        self.put_source(
            (INFO, self.current(soup)?.number.0.into()),
            Purpose::Change,
            Serialized(info),
        )
    }

    /// Starts or stops keeping the time of each entry's last change. Stopping forgets them.
    ///
    /// All the entries that one transaction changes get the same time, by the system's clock.
    ///
    /// ```
    /// # use smolsoup::Field;
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// let notes = tx.soup("notes")?;
    /// tx.keep_times(notes, true)?;
    /// let note = tx.add(notes, &"Buy leeks")?;
    /// let time = tx.modified(note)?.unwrap();
    /// assert_eq!(tx.query(notes).ge(Field::Modified, time).count()?, 1);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::BadIndex`] on stopping, if an index is on the times.
    pub fn keep_times<T>(&mut self, soup: Soup<T>, keeps: bool) -> Result<()> {
        let number = self.current(soup)?.number;
        if self.catalog.keeps_times(number) == keeps {
            return Ok(());
        } else if let Some(index) =
            self.catalog.indexes(number).iter().find(|index| index.definition.uses_times())
        {
            return Err(Error::BadIndex {
                name: index.name.clone(),
                cause: "it needs the times, so drop it first",
            });
        }
        self.change_catalog(number, |catalog| catalog.options_mut(number).keeps_times = keeps)?;
        if !keeps {
            self.writer.clear(&mut self.view.pages, times_of(number));
        }
        Ok(())
    }

    fn unused_name(&self, name: &str) -> Result<NameId> {
        check_soup_name(name)?;
        if self.view.catalog.number_named(name).is_some() {
            return Err(Error::SoupExists { name: name.to_string() });
        }
        Ok(NameId::of_soup(name))
    }

    /// Changes what the catalog says of `soup`, in memory and in its record alike.
    pub(crate) fn change_catalog(
        &mut self,
        soup: SoupNumber,
        change: impl FnOnce(&mut Catalog),
    ) -> Result<()> {
        let (before, id) = (self.catalog.part(soup), Catalog::record_id(soup));
        change(Arc::make_mut(&mut self.view.catalog));
        let write = |tx: &mut Self| match tx.catalog.record(soup) {
            Some(record) => tx.put_source((CATALOG, id), Purpose::Change, Serialized(&record)),
            None => tx.remove_hidden(CATALOG, id),
        };
        or_undo(self, write, |tx| Arc::make_mut(&mut tx.view.catalog).restore(before))
    }
}
