//! Making, renaming, clearing and dropping soups, and setting what is kept with them.

use serde::Serialize;

use super::Transaction;
use crate::engine::{INFO, Soup};
use crate::error::Result;
use crate::heap::Serialized;
use crate::index::Duplicates;
use crate::schema::Index;
use crate::write;

/// # Soups and indexes
impl Transaction {
    /// The soup with this name, made if there is none.
    ///
    /// # Errors
    /// [`Error::BadSoupName`](crate::Error::BadSoupName) unless the name is 1 to 255 bytes with no `/`, and does not start
    /// with `@` or `#`.
    pub fn soup<T>(&mut self, name: &str) -> Result<Soup<T>> {
        self.find_soup(name).map_or_else(|| self.create_soup(name), Ok)
    }

    /// Makes a soup.
    ///
    /// # Errors
    /// [`Error::SoupExists`](crate::Error::SoupExists), or as for [`soup`](Self::soup).
    pub fn create_soup<T>(&mut self, name: &str) -> Result<Soup<T>> {
        let number = self.writing().engine().create_soup(name)?;
        Ok(self.state().handle(number))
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
        let soup = self.state().current(soup)?;
        if soup.name() != name {
            self.writing().engine().rename_soup(soup.named(), name)?;
        }
        Ok(self.state().handle(soup.number()))
    }

    /// Removes every entry of a soup, and keeps its indexes and info. The ids are not given out again.
    pub fn clear_soup<T>(&mut self, soup: Soup<T>) -> Result<()> {
        let soup = self.state().current(soup)?.number();
        write::clear_soup(&mut self.writing(), soup)
    }

    /// Removes a soup and its entries. References to them resolve to nothing for good, even if
    /// another soup takes the name.
    pub fn drop_soup<T>(&mut self, soup: Soup<T>) -> Result<()> {
        let soup = self.state().current(soup)?.untyped();
        write::drop_soup(&mut self.writing(), soup)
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
        let soup = self.state().current(soup)?.number();
        self.put((INFO, soup.0.into()), Serialized(&info))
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
    /// [`Error::BadIndex`](crate::Error::BadIndex) on stopping, if an index is on the times.
    pub fn keep_times<T>(&mut self, soup: Soup<T>, keeps: bool) -> Result<()> {
        let soup = self.state().current(soup)?.number();
        self.writing().engine().keep_times(soup, keeps)
    }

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
    /// [`Error::Duplicate`](crate::Error::Duplicate) if it is unique and the entries are not, [`Error::IndexExists`](crate::Error::IndexExists) if its
    /// name has another definition, or [`Error::BadIndex`](crate::Error::BadIndex).
    pub fn add_index<T>(&mut self, soup: Soup<T>, index: Index) -> Result<()> {
        let soup = self.state().current(soup)?.untyped();
        self.writing().upkeep().add_index(soup, index, Duplicates::Refused).map(drop)
    }

    /// Drops the index of a soup that has this name.
    ///
    /// # Errors
    /// [`Error::NoSuchIndex`](crate::Error::NoSuchIndex).
    pub fn drop_index<T>(&mut self, soup: Soup<T>, name: &str) -> Result<()> {
        let soup = self.state().current(soup)?.untyped();
        self.writing().upkeep().drop_index(soup, name)
    }
}
