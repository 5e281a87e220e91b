//! Changes by path, in objects and in the named roots. Each copies only the containers on its path.

use serde::Serialize;

use super::Transaction;
use crate::error::{Error, Result};
use crate::heap::{Change, Path, Serialized, Source, ToPath, Word};
use crate::index::Touched;
use crate::model::{Address, Id, Ref, SoupNumber};
use crate::pages::Purpose;
use crate::store::{ROOTS, ROOTS_ID};

const REMOVE: Change<Serialized<'_, ()>> = Change::Remove;

impl Transaction {
    /// Sets the value at a path in an object. Dicts are made where a key is missing or null.
    ///
    /// Text is parsed as a [`Path`], so use [`Path::key`] for a key that comes from a user. A path
    /// stays inside its object: it does not follow references.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// # let people = tx.soup("people")?;
    /// let ada = tx.add(people, &value!({"name": "Ada", "tags": ["b"]}))?;
    /// tx.set(ada, "address.zip", "94110")?;
    /// tx.push(ada, "tags", "c")?;
    /// tx.insert(ada, "tags[0]", "a")?;
    /// tx.remove_at(ada, "name")?;
    /// assert_eq!(tx.entry(ada)?.to_json()?, r#"{"tags":["a","b","c"],"address":{"zip":"94110"}}"#);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NoSuchObject`], [`Error::BadPath`], or [`Error::CannotChange`] if the path leads
    /// through something of another type or past the end of an array.
    pub fn set<T>(
        &mut self,
        object: Ref<T>,
        path: impl ToPath,
        value: &(impl Serialize + ?Sized),
    ) -> Result<()> {
        self.change_object(object, path, Change::Set(Serialized(value))).map(drop)
    }

    /// Adds to the end of the array at a path, making one if there is nothing there.
    ///
    /// # Errors
    /// As for [`set`](Self::set).
    pub fn push<T>(
        &mut self,
        object: Ref<T>,
        path: impl ToPath,
        value: &(impl Serialize + ?Sized),
    ) -> Result<()> {
        self.change_object(object, path, Change::Push(Serialized(value))).map(drop)
    }

    /// Inserts into an array at the index that the path ends with, which may be its length.
    ///
    /// # Errors
    /// As for [`set`](Self::set).
    pub fn insert<T>(
        &mut self,
        object: Ref<T>,
        path: impl ToPath,
        value: &(impl Serialize + ?Sized),
    ) -> Result<()> {
        self.change_object(object, path, Change::Insert(Serialized(value))).map(drop)
    }

    /// Removes the key or element at a path, and says whether it was there.
    ///
    /// # Errors
    /// [`Error::NoSuchObject`] or [`Error::BadPath`].
    pub fn remove_at<T>(&mut self, object: Ref<T>, path: impl ToPath) -> Result<bool> {
        self.change_object(object, path, REMOVE)
    }

    /// Sets a named root. It can hold any value, and keeps alive the loose objects that it reaches.
    ///
    /// ```
    /// # use smolsoup::Ref;
    /// # let store = smolsoup::Store::temporary()?;
    /// # let mut tx = store.write()?;
    /// let list = tx.add_loose(&vec![1, 2, 3])?;
    /// tx.set_root("current", &list)?;
    /// assert_eq!(tx.root("current")?.decode::<Ref<Vec<i32>>>()?, list);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn set_root(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.set_root_source(name, Serialized(value))
    }

    pub(crate) fn set_root_source(&mut self, name: &str, source: impl Source) -> Result<()> {
        self.change_at((ROOTS, ROOTS_ID), &Path::new().key(name), Change::Set(source)).map(drop)
    }

    /// Removes a named root, and says whether there was one.
    pub fn remove_root(&mut self, name: &str) -> Result<bool> {
        Ok(!self.root(name)?.is_missing()
            && self.change_at((ROOTS, ROOTS_ID), &Path::new().key(name), REMOVE)?)
    }

    #[inline]
    fn change_object<T>(
        &mut self,
        object: Ref<T>,
        path: impl ToPath,
        change: Change<impl Source>,
    ) -> Result<bool> {
        let Address { soup, id, .. } = self.target(object)?;
        self.change_at((soup, id), &*path.to_path()?, change)
    }

    fn change_at(
        &mut self,
        (soup, id): (SoupNumber, Id),
        path: &Path,
        change: Change<impl Source>,
    ) -> Result<bool> {
        let object = self.reference(soup, id);
        let touched =
            if matches!(change, Change::Push(_)) { Touched::End(path) } else { Touched::At(path) };
        self.change_part((soup, id), touched, Purpose::Change, |page, linker| {
            if soup == ROOTS && page.get(id)?.is_none() {
                page.insert(id, Word::EMPTY_DICT);
            }
            let old = page.get(id)?.ok_or(Error::NoSuchObject(object))?;
            let root = page.arena.attempt(|arena| {
                let change =
                    change.written(path, |source, depth| arena.build(linker, depth, source))?;
                arena.edit(old, path, change)
            })?;
            root.map_or(Ok(()), |root| page.update(id, root))?;
            Ok(root.is_some())
        })
    }
}
