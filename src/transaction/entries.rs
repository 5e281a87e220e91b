//! Adding, replacing and removing whole objects.

use serde::Serialize;

use super::Transaction;
use crate::error::{Error, Result};
use crate::heap::{Arena, Dialect, Linker, Serialized, Source, Word};
use crate::model::{Address, Id, Ref, SoupNumber};
use crate::pages::Purpose;
use crate::store::Soup;

impl Transaction {
    /// Adds an entry with the soup's next id.
    ///
    /// The value may refer to any entry whose id has been given out by the time of the commit,
    /// even one that was removed.
    ///
    /// # Errors
    /// [`Error::TooDeep`] or [`Error::TooLarge`] past a limit. [`Error::OtherStore`] for a
    /// reference from another store, and [`Error::NoSuchObject`] for a strong one to a loose object
    /// that was collected. Every write of a value has these.
    #[inline]
    pub fn add<T: Serialize>(&mut self, soup: Soup<T>, value: &T) -> Result<Ref<T>> {
        self.add_source(soup, Serialized(value))
    }

    /// Adds an entry from the text of one JSON value.
    ///
    /// ```
    /// # use smolsoup::{Dialect, Soup};
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let notes: Soup = tx.soup("notes")?;
    /// let note = tx.add_json(notes, r#"{"big": 123456789012345678901234567890}"#, Dialect::Plain)?;
    /// assert_eq!(tx.entry(note)?.get("big").to_json()?, "123456789012345678901234567890");
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Json`], with the line, column and cause.
    pub fn add_json<T>(
        &mut self,
        soup: Soup<T>,
        json: impl AsRef<[u8]>,
        dialect: Dialect,
    ) -> Result<Ref<T>> {
        let soup = self.current(soup)?;
        self.with_only_json(json.as_ref(), dialect, Some(soup.number), |tx, source, place| {
            match place {
                Some(address) => tx.insert_source(address, source).map(|()| Ref::new(address)),
                None => tx.add_source(soup, source),
            }
        })
    }

    /// Adds a loose object: one that belongs to no soup, and lives for as long as a chain of strong
    /// references reaches it from an entry or a named root. Store such a reference before the
    /// commit, or the object may be collected by it.
    ///
    /// ```
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let kept = tx.add_loose(&"kept")?;
    /// let forgotten = tx.add_loose(&"forgotten")?;
    /// tx.set_root("favourite", &kept)?;
    /// tx.collect()?;
    /// assert!(tx.contains(kept)? && !tx.contains(forgotten)?);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn add_loose<T: Serialize>(&mut self, value: &T) -> Result<Ref<T>> {
        self.add(self.handle(SoupNumber::LOOSE), value)
    }

    /// Adds a loose object that is given its own reference, to build a cycle from.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let ring = tx.add_loose_with(|me| value!({"next": me}))?;
    /// assert_eq!(tx.entry(ring)?.get("next").as_reference(), Some(ring));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn add_loose_with<T: Serialize>(
        &mut self,
        make: impl FnOnce(Ref<T>) -> T,
    ) -> Result<Ref<T>> {
        let reference = self.reserve(self.handle(SoupNumber::LOOSE))?;
        let value = make(reference);
        self.insert_source(reference.address, Serialized(&value))?;
        Ok(reference)
    }

    /// Takes a soup's next id without adding an entry, so that entries can refer to each other
    /// before they exist. [`reinstate`](Self::reinstate) puts the entry there.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let people = tx.soup("people")?;
    /// let ada = tx.reserve(people)?;
    /// let max = tx.add(people, &value!({"friend": ada}))?;
    /// tx.reinstate(ada, &value!({"friend": max}))?;
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn reserve<T>(&mut self, soup: Soup<T>) -> Result<Ref<T>> {
        let soup = self.current(soup)?;
        let id = self.take_id(soup.number)?;
        Ok(self.reference(soup.number, id))
    }

    /// Puts a removed entry back under its old id, so that references to it resolve again.
    ///
    /// ```
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let scores = tx.soup("scores")?;
    /// let score = tx.add(scores, &7)?;
    /// tx.remove(score)?;
    /// tx.reinstate(score, &7)?;
    /// assert_eq!(tx.load(score)?, Some(7));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::EntryExists`], or [`Error::BadReference`] for a loose object or an id that the soup
    /// has not given out.
    pub fn reinstate<T: Serialize>(&mut self, entry: Ref<T>, value: &T) -> Result<()> {
        let address = self.target(entry)?;
        let refuse = |cause| Err(Error::BadReference { text: address.to_string(), cause });
        let next_id = self.upcoming_id(address.soup)?;
        if entry.is_loose() {
            return refuse("only an entry can be reinstated, not a loose object");
        } else if !(1..next_id).contains(&address.id) {
            return refuse("its soup has not given out this id");
        } else if self.contains(entry)? {
            return Err(Error::EntryExists(entry.cast()));
        }
        self.next_ids.insert(address.soup, next_id);
        self.insert_source(address, Serialized(value))
    }

    /// Replaces the whole value of an entry or a loose object. To keep the fields that `T` does not
    /// know, use [`update`](Self::update).
    ///
    /// Like any write of the value that is already there, an equal value changes nothing: no byte
    /// is written, no time is set and no notice is sent.
    ///
    /// # Errors
    /// [`Error::NoSuchObject`] if it is gone.
    #[inline]
    pub fn replace<T: Serialize>(&mut self, object: Ref<T>, value: &T) -> Result<()> {
        self.replace_source(object, Serialized(value))
    }

    /// Like [`replace`](Self::replace), from the text of one JSON value.
    pub fn replace_json<T>(
        &mut self,
        object: Ref<T>,
        json: impl AsRef<[u8]>,
        dialect: Dialect,
    ) -> Result<()> {
        self.with_only_json(json.as_ref(), dialect, None, |tx, source, _| {
            tx.replace_source(object, source)
        })
    }

    /// Removes an entry, and says whether it was there. References to it then resolve to nothing,
    /// and loose objects that only it reached are collected in time.
    ///
    /// # Errors
    /// [`Error::BadReference`] for a loose object, which goes when nothing refers to it.
    pub fn remove<T>(&mut self, entry: Ref<T>) -> Result<bool> {
        if entry.is_loose() {
            let cause = "a loose object is not removed; it is collected once nothing refers to it";
            return Err(Error::BadReference { text: entry.to_string(), cause });
        }
        match self.target(entry) {
            Ok(Address { soup, id, .. }) => self.remove_object(soup, id),
            Err(Error::NoSuchObject(_)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    /// Removes from a soup of the store's own, with no upkeep.
    pub(super) fn remove_hidden(&mut self, soup: SoupNumber, id: Id) -> Result<()> {
        self.change_page((soup, id), Purpose::Remove, |page, _| Ok(page.remove(id)?)).map(drop)
    }

    pub(crate) fn remove_object(&mut self, soup: SoupNumber, id: Id) -> Result<bool> {
        self.change((soup, id), Purpose::Remove, |page, _| Ok(page.remove(id)?))
    }

    #[inline]
    pub(crate) fn add_source<T>(&mut self, soup: Soup<T>, source: impl Source) -> Result<Ref<T>> {
        self.add_root(soup, |arena, linker| arena.write_root(linker, source))
    }

    /// Adds the object that `write` makes. A failure uses up no id.
    #[inline]
    pub(crate) fn add_root<T>(
        &mut self,
        soup: Soup<T>,
        write: impl FnOnce(&mut Arena, &dyn Linker) -> Result<Word>,
    ) -> Result<Ref<T>> {
        let soup = self.current(soup)?;
        let id = self.id_to_give_out(soup.number)?;
        self.insert_as(Purpose::Add, (soup.number, id), write)?;
        self.next_ids.insert(soup.number, id + 1);
        Ok(self.reference(soup.number, id))
    }

    /// Gives a value to an id that was given out and has none.
    pub(crate) fn insert_root(
        &mut self,
        address: Address,
        write: impl FnOnce(&mut Arena, &dyn Linker) -> Result<Word>,
    ) -> Result<()> {
        let place = (address.soup, address.id);
        self.insert_as(self.purpose_of_inserting(place)?, place, write)
    }

    pub(crate) fn insert_source(&mut self, address: Address, source: impl Source) -> Result<()> {
        self.insert_root(address, |arena, linker| arena.write_root(linker, source))
    }

    pub(crate) fn purpose_of_inserting(&self, (soup, id): (SoupNumber, Id)) -> Result<Purpose> {
        let in_pages = self.view.pages.run(soup).next_id().map_err(|error| self.explain(error))?;
        Ok(if id >= in_pages { Purpose::Add } else { Purpose::Change })
    }

    #[inline]
    fn insert_as(
        &mut self,
        purpose: Purpose,
        (soup, id): (SoupNumber, Id),
        write: impl FnOnce(&mut Arena, &dyn Linker) -> Result<Word>,
    ) -> Result<()> {
        self.made_loose_object |= soup == SoupNumber::LOOSE;
        self.change((soup, id), purpose, |page, linker| {
            let root = write(&mut page.arena, linker)?;
            page.insert(id, root);
            Ok(())
        })
    }

    #[inline]
    fn replace_source<T>(&mut self, object: Ref<T>, source: impl Source) -> Result<()> {
        let Address { soup, id, .. } = self.target(object)?;
        self.change((soup, id), Purpose::Change, |page, linker| {
            let old = page.get(id)?.ok_or(Error::NoSuchObject(object.cast()))?;
            page.put(id, Some(old), |arena| arena.write_root(linker, source))
        })
    }

    /// Sets the value of an id, whether or not it has one, with no upkeep.
    pub(crate) fn put_source(
        &mut self,
        (soup, id): (SoupNumber, Id),
        purpose: Purpose,
        source: impl Source,
    ) -> Result<()> {
        // Not by way of `change`, which may be what is writing an entry's time.
        let put = self.change_page((soup, id), purpose, |page, linker| {
            page.put(id, page.get(id)?, |arena| arena.write_root(linker, source))
        });
        put.map(drop)
    }
}
