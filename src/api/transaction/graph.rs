//! Loose objects and blobs, and the copies that take them along.

use std::io::Read;

use serde::Serialize;

use super::Transaction;
use super::entries::refuse_loose;
use crate::api::{Blob, BlobWriter, View};
use crate::engine::{Objects, Put, Soup, StagedBlob};
use crate::error::Result;
use crate::heap::Serialized;
use crate::model::{ObjectId, Ref, SoupNumber};
use crate::write;

/// # Loose objects and blobs
impl Transaction {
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
        self.add(self.state().handle(SoupNumber::LOOSE), value)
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
        let reference = self.reserve(self.state().handle(SoupNumber::LOOSE))?;
        let value = make(reference);
        self.put((SoupNumber::LOOSE, reference.id()), Serialized(&value))?;
        Ok(reference)
    }

    pub(super) fn put(&mut self, object: ObjectId, value: Serialized<'_>) -> Result<()> {
        self.writing().write(object, Put(value)).map(drop)
    }

    /// Makes a staged [`Blob`] part of the store. Store the reference before the commit.
    ///
    /// # Errors
    /// [`Error::OtherStore`](crate::Error::OtherStore) if it was staged in another store.
    pub fn attach(&mut self, blob: BlobWriter) -> Result<Ref<Blob>> {
        self.attach_staged(blob.into_staged())
    }

    /// Stages all that `input` gives and attaches it, in one call.
    ///
    /// # Errors
    /// [`Error::Io`](crate::Error::Io) if `input` fails.
    pub fn add_blob(&mut self, input: impl Read) -> Result<Ref<Blob>> {
        let staged = self.writing().engine().stage_blob().filled_from(input)?;
        self.attach_staged(staged)
    }

    fn attach_staged(&mut self, blob: StagedBlob) -> Result<Ref<Blob>> {
        let reference = self.reserve(self.state().handle(SoupNumber::LOOSE))?;
        self.writing().write_blob(reference.id(), blob).map(|()| reference)
    }

    /// Removes the loose objects and long blobs that no entry or named root reaches, cycles
    /// included, and says how many there were.
    ///
    /// Commits do this on their own from time to time, so it is only needed to have it done now.
    /// An object that this transaction has added but not yet referred to is collected too.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let hen = tx.add_loose(&value!({}))?;
    /// let egg = tx.add_loose(&value!({"from": hen}))?;
    /// tx.set(hen, "from", &egg)?;
    /// tx.set_root("farm", &hen)?;
    /// assert_eq!(tx.collect()?, 0);
    ///
    /// tx.remove_root("farm")?;
    /// assert_eq!(tx.collect()?, 2);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn collect(&mut self) -> Result<u64> {
        crate::write::collect(&mut self.writing())
    }
}

/// # Moving and copying entries
impl Transaction {
    /// Moves an entry to another soup, where it gets a new id.
    ///
    /// It keeps its loose objects. References to it from those, and from itself, follow it. One from
    /// anywhere else resolves to nothing, as for any removed entry: [`View::referrers`] lists those.
    ///
    /// ```
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let inbox = tx.soup("inbox")?;
    /// let archive = tx.soup("archive")?;
    /// let letter = tx.add(inbox, &"Dear Ada")?;
    /// let filed = tx.move_entry(letter, archive)?;
    /// assert_eq!((tx.load(letter)?, tx.load(filed)?), (None, Some("Dear Ada")));
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn move_entry<T>(&mut self, entry: Ref<T>, to: Soup<T>) -> Result<Ref<T>> {
        let old = self.entry(entry)?.reference();
        let to = self.state().current(to)?.number();
        if old.address.soup == to {
            return Ok(old);
        }
        refuse_loose(old.cast())?;
        let (soup, id) = write::move_entry(&mut self.writing(), (old.address.soup, old.id()), to)?;
        Ok(self.state().reference(soup, id))
    }

    /// Copies an entry to a soup of this store, with the loose objects that it reaches.
    ///
    /// The copies share and refer to each other as the originals do. References to other entries
    /// stay as they are, and long blobs, which never change, are shared.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// # let drawings = tx.soup("drawings")?;
    /// let style = tx.add_loose(&value!({"colour": "red"}))?;
    /// let drawing = tx.add(drawings, &value!([style, style]))?;
    /// let copy = tx.copy_entry(drawing, drawings)?;
    /// assert_eq!(tx.entry(copy)?.to_json()?, r#"[{"$ref":"@2"},{"$ref":"@2"}]"#);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn copy_entry<T>(&mut self, entry: Ref<T>, to: Soup<T>) -> Result<Ref<T>> {
        Ok(self.copy(None, &[entry], to)?[0])
    }

    /// Copies entries from a snapshot of any store, with the loose objects and blobs that they
    /// reach, and gives the copies in the same order.
    ///
    /// The copies share and refer to each other as the originals do. Across stores, a weak
    /// reference to something that is not copied resolves to nothing. A backup or another copy of
    /// this store shares the entries that there were when it was made, and no later ones.
    ///
    /// ```
    /// # use smolsoup::{Store, value};
    /// let home = Store::temporary()?;
    /// let laptop = Store::temporary()?;
    /// let mut tx = home.write()?;
    /// let notes = tx.soup("notes")?;
    /// let body = tx.add_loose(&value!("Buy leeks"))?;
    /// let note = tx.add(notes, &value!({"body": body}))?;
    /// tx.commit()?;
    ///
    /// let mut tx = laptop.write()?;
    /// let inbox = tx.soup("inbox")?;
    /// tx.copy_from(&*home.read()?, &[note], inbox)?;
    /// assert_eq!(tx.loose_count(), 1);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::BadReference`](crate::Error::BadReference) if a strong reference leads to an entry of another store that is not
    /// among `entries`, or [`Error::Mismatch`](crate::Error::Mismatch) if their soup has taken other
    /// [steps](crate::Steps) there than here. Nothing is copied.
    pub fn copy_from<T>(
        &mut self,
        source: &View,
        entries: &[Ref<T>],
        to: Soup<T>,
    ) -> Result<Vec<Ref<T>>> {
        self.copy(Some(source.state()), entries, to)
    }

    fn copy<T>(
        &mut self,
        source: Option<&Objects>,
        entries: &[Ref<T>],
        to: Soup<T>,
    ) -> Result<Vec<Ref<T>>> {
        let to = self.state().current(to)?.number();
        let entries = &mut entries.iter().map(|entry| entry.cast());
        let copies = write::copy_entries(&mut self.writing(), source, entries, to)?;
        Ok(copies.into_iter().map(|(soup, id)| self.state().reference(soup, id)).collect())
    }
}
