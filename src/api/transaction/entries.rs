//! Adding, replacing and removing whole entries.

use std::io::Read;

use serde::Serialize;

use super::Transaction;
use crate::api::Query;
use crate::engine::{Put, Replace, Soup};
use crate::error::{Error, Result};
use crate::heap::{Arena, Dialect, Serialized};
use crate::model::{MAX_ID, ObjectId, Ref};
use crate::write::{self, Split};

/// # Adding, replacing and removing entries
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
        Ok(self.add_serialized(soup.untyped(), Serialized(value))?.cast())
    }

    fn add_serialized(&mut self, soup: Soup, value: Serialized<'_>) -> Result<Ref> {
        let soup = self.state().current(soup)?.number();
        let id = self.writing().add(soup, value)?;
        Ok(self.state().reference(soup, id))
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
        let soup = self.state().current(soup)?.number();
        let id = write::add_json(&mut self.writing(), soup, json.as_ref(), dialect)?;
        Ok(self.state().reference(soup, id))
    }

    /// Adds entries from UTF-8 JSON: one array, JSON Lines, or values one after another. Either all
    /// are added or none, and their number is returned.
    ///
    /// It holds one entry in memory at a time, and does its own buffering. Values are kept exactly:
    /// the order of keys, every digit of an integer, and every bit of a float.
    ///
    /// Lines from [`View::export_json`](crate::View::export_json) keep their ids where those are free.
    /// A reference in one is refused unless it leads to the same entry here as it did there.
    ///
    /// ```
    /// use smolsoup::{Dialect, Soup, Split, Store};
    ///
    /// let store = Store::temporary()?;
    /// let mut tx = store.write()?;
    /// let points: Soup = tx.soup("points")?;
    /// let json = r#"[{"x": 1}, {"x": 2}]"#;
    /// assert_eq!(tx.import_json(points, json.as_bytes(), Split::Auto, Dialect::Plain)?, 2);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Json`], with the line, column and cause, or
    /// [`Error::Io`] if `input` fails.
    pub fn import_json<T>(
        &mut self,
        soup: Soup<T>,
        mut input: impl Read,
        split: Split<'_>,
        dialect: Dialect,
    ) -> Result<u64> {
        let soup = self.state().current(soup)?.number();
        write::import_json(&mut self.writing(), soup, &mut input, split, dialect)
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
        let soup = self.state().current(soup)?.number();
        let id = self.writing().engine().take_id(soup)?;
        Ok(self.state().reference(soup, id))
    }

    /// Takes all of a soup's ids up to `id`, for entries that have their numbers from elsewhere.
    ///
    /// # Errors
    /// [`Error::BadReference`] for 0, or an id of 2^62 or more.
    pub fn reserve_up_to<T>(&mut self, soup: Soup<T>, id: u64) -> Result<Ref<T>> {
        let soup = self.state().current(soup)?;
        if !(1..=MAX_ID).contains(&id) {
            let text = format!("{}/{id}", soup.name());
            return Err(Error::BadReference { text, cause: "an id is from 1 to 2^62 - 1" });
        }
        self.writing().engine().give_out_ids_up_to(soup.number(), id + 1)?;
        Ok(self.state().reference(soup.number(), id))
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
        self.reinstate_serialized(entry.cast(), Serialized(value))
    }

    fn reinstate_serialized(&mut self, entry: Ref, value: Serialized<'_>) -> Result<()> {
        let (soup, id) = self.state().target(entry)?;
        let own = self.state().reference::<()>(soup, id);
        let refuse = |cause| Err(Error::BadReference { text: own.to_string(), cause });
        if entry.is_loose() {
            return refuse("only an entry can be reinstated, not a loose object");
        } else if !(1..self.writing().engine().next_id(soup)?).contains(&id) {
            return refuse("its soup has not given out this id");
        } else if self.contains(entry)? {
            return Err(Error::EntryExists(entry));
        }
        self.writing().write((soup, id), Put(value)).map(drop)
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
        self.replace_serialized(object.cast(), Serialized(value))
    }

    fn replace_serialized(&mut self, object: Ref, value: Serialized<'_>) -> Result<()> {
        let object = self.state().target(object)?;
        self.writing().write(object, Replace(value)).map(drop)
    }

    /// Like [`replace`](Self::replace), from the text of one JSON value.
    pub fn replace_json<T>(
        &mut self,
        object: Ref<T>,
        json: impl AsRef<[u8]>,
        dialect: Dialect,
    ) -> Result<()> {
        let object = self.state().target(object)?;
        write::replace_json(&mut self.writing(), object, json.as_ref(), dialect)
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
        Ok(self.upsert_serialized(soup.untyped(), index, Serialized(value))?.cast())
    }

    fn upsert_serialized(&mut self, soup: Soup, index: &str, value: Serialized<'_>) -> Result<Ref> {
        let soup = self.state().current(soup)?;
        let mut arena = Arena::default();
        let root = arena.write_root(self.state().catalog(), value)?;
        match self.writing().upkeep().entry_with_key_of(soup, index, arena.value(root.into()))? {
            Some(id) => {
                self.replace_serialized(soup.reference(id), value)?;
                Ok(soup.reference(id))
            }
            None => self.add_serialized(soup, value),
        }
    }

    /// Removes an entry, and says whether it was there. References to it then resolve to nothing, unless their
    /// field has an `on_remove` rule. Loose objects that only it reached are collected in time.
    ///
    /// # Errors
    /// [`Error::StillReferredTo`] if a rule refuses. [`Error::BadReference`] for a loose object, which goes
    /// when nothing refers to it.
    pub fn remove<T>(&mut self, entry: Ref<T>) -> Result<bool> {
        self.remove_untyped(entry.cast())
    }

    fn remove_untyped(&mut self, entry: Ref) -> Result<bool> {
        let object = self.to_remove(entry)?;
        Ok(write::remove(&mut self.writing(), object.as_slice())? > 0)
    }

    /// Removes some entries, all or none, so they may refer to each other whatever the rules. Says how many
    /// have gone, with those that a rule took along.
    pub fn remove_all<T>(&mut self, entries: impl IntoIterator<Item = Ref<T>>) -> Result<u64> {
        let objects =
            entries.into_iter().filter_map(|entry| self.to_remove(entry.cast()).transpose());
        let objects: Vec<_> = objects.collect::<Result<_>>()?;
        write::remove(&mut self.writing(), &objects)
    }

    #[inline]
    fn to_remove(&self, entry: Ref) -> Result<Option<ObjectId>> {
        refuse_loose(entry)?;
        match self.state().target(entry) {
            Err(Error::NoSuchObject(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Removes the results of a query, all or none, and says how many there were.
    ///
    /// ```
    /// # use smolsoup::{Query, value};
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let tasks = tx.soup("tasks")?;
    /// tx.add(tasks, &value!({"done": true}))?;
    /// tx.add(tasks, &value!({"done": false}))?;
    /// assert_eq!(tx.remove_where(&Query::on(tasks).eq("done", true))?, 1);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn remove_where<T>(&mut self, query: &Query<'_, T>) -> Result<u64> {
        let results = query.run(self).references()?;
        let count = results.len() as u64;
        self.remove_all(results).map(|_| count)
    }
}

pub(super) fn refuse_loose(object: Ref) -> Result<()> {
    let cause = "a loose object is not removed; it is collected once nothing refers to it";
    if object.is_loose() {
        Err(Error::BadReference { text: object.to_string(), cause })
    } else {
        Ok(())
    }
}
