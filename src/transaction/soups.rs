//! Making, renaming, clearing and dropping soups.

use std::sync::Arc;

use super::Transaction;
use crate::error::{Error, Result};
use crate::heap::Serialized;
use crate::model::{NameId, SoupNumber, check_soup_name};
use crate::store::{CATALOG, Catalog, Soup};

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
        Ok(self.handle(number))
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
        }
        Ok(self.handle(soup.number))
    }

    /// Removes every entry of a soup, without reading them. Their ids are not given out again.
    pub fn clear_soup<T>(&mut self, soup: Soup<T>) -> Result<()> {
        let number = self.current(soup)?.number;
        self.next_ids.insert(number, self.upcoming_id(number)?);
        self.writer.clear(&mut self.view.pages, number);
        Ok(())
    }

    /// Removes a soup and its entries. References to them resolve to nothing for good, even if
    /// another soup takes the name.
    pub fn drop_soup<T>(&mut self, soup: Soup<T>) -> Result<()> {
        let number = self.current(soup)?.number;
        self.change_catalog(number, |catalog| {
            catalog.set_name(number, None);
            catalog.id_floors.remove(&number);
        })?;
        self.writer.clear(&mut self.view.pages, number);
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
        let mut catalog = Catalog::clone(&self.view.catalog);
        change(&mut catalog);
        let id = Catalog::record_id(soup);
        match catalog.record(soup) {
            Some(record) => self.put_source((CATALOG, id), Serialized(&record))?,
            None => {
                self.remove_object(CATALOG, id)?;
            }
        }
        self.view.catalog = Arc::new(catalog);
        Ok(())
    }
}
