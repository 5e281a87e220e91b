//! Changes by path, in objects and in the named roots. Each copies only the containers on its path.

use serde::Serialize;

use super::Transaction;
use crate::api::paths::{LocalPath, PathIn, Takes, TakesElement};
use crate::engine::{AtPath, ROOTS, ROOTS_ID};
use crate::error::Result;
use crate::heap::{Dialect, Path, PathEdit, Serialized, Source, TextWithDigits, WholeText};
use crate::model::Ref;

const REMOVE: PathEdit<Serialized<'_, ()>> = PathEdit::Remove;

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
    /// [`Error::NoSuchObject`](crate::Error::NoSuchObject), [`Error::BadPath`](crate::Error::BadPath), or [`Error::CannotChange`](crate::Error::CannotChange) if the path leads
    /// through something of another type or past the end of an array.
    pub fn set<T, V, P: Takes<T, V> + LocalPath>(
        &mut self,
        object: Ref<T>,
        path: P,
        value: V,
    ) -> Result<()> {
        self.edit(object, &path, PathEdit::Set(Serialized(&P::encoded(&value)))).map(drop)
    }

    /// Like [`set`](Self::set), from the text of one JSON value.
    pub fn set_json<T>(
        &mut self,
        object: Ref<T>,
        path: impl PathIn<T> + LocalPath,
        json: impl AsRef<[u8]>,
        dialect: Dialect,
    ) -> Result<()> {
        let keeps_digits = self.state().catalog().keeps_digits(self.state().target(object)?.0);
        let text = TextWithDigits(WholeText(json.as_ref(), dialect), keeps_digits);
        self.edit(object, path, PathEdit::Set(text)).map(drop)
    }

    /// Adds to the end of the array at a path, making one if there is nothing there.
    ///
    /// # Errors
    /// As for [`set`](Self::set).
    pub fn push<T, V: Serialize>(
        &mut self,
        object: Ref<T>,
        path: impl TakesElement<T, V> + LocalPath,
        value: V,
    ) -> Result<()> {
        self.edit(object, path, PathEdit::Push(Serialized(&value))).map(drop)
    }

    /// Inserts into an array at the index that the path ends with, which may be its length.
    ///
    /// # Errors
    /// As for [`set`](Self::set).
    pub fn insert<T, V, P: Takes<T, V> + LocalPath>(
        &mut self,
        object: Ref<T>,
        path: P,
        value: V,
    ) -> Result<()> {
        self.edit(object, &path, PathEdit::Insert(Serialized(&P::encoded(&value)))).map(drop)
    }

    /// Removes the key or element at a path, and says whether it was there.
    ///
    /// # Errors
    /// [`Error::NoSuchObject`](crate::Error::NoSuchObject), [`Error::BadPath`](crate::Error::BadPath), or
    /// [`Error::CannotChange`](crate::Error::CannotChange) if the path goes on from a reference.
    pub fn remove_at<T>(
        &mut self,
        object: Ref<T>,
        path: impl PathIn<T> + LocalPath,
    ) -> Result<bool> {
        let object = self.state().target(object)?;
        let path = path.to_path()?;
        // Nothing is there to remove, and no check of the result would say why.
        self.state().described(object.0, &path)?;
        self.writing().write(object, AtPath(&path, REMOVE))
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
        self.edit_root(name, PathEdit::Set(Serialized(value))).map(drop)
    }

    /// Removes a named root, and says whether there was one.
    pub fn remove_root(&mut self, name: &str) -> Result<bool> {
        Ok(!self.root(name)?.is_missing() && self.edit_root(name, REMOVE)?)
    }

    #[inline]
    fn edit<T>(
        &mut self,
        object: Ref<T>,
        path: impl LocalPath,
        edit: PathEdit<impl Source>,
    ) -> Result<bool> {
        path.check_holder(|| Ok(self.entry(object)?.value()))
            .map_err(|error| error.in_object(object.cast()))?;
        let object = self.state().target(object)?;
        self.writing().write(object, AtPath(&*path.to_path()?, edit))
    }

    fn edit_root(&mut self, name: &str, edit: PathEdit<impl Source>) -> Result<bool> {
        self.writing().write((ROOTS, ROOTS_ID), AtPath(&Path::new().key(name), edit))
    }
}
