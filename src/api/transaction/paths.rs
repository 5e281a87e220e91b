//! Changes by path, in objects and in the named roots. Each copies only the containers on its path.

use serde::Serialize;

use super::Transaction;
use crate::api::Query;
use crate::api::paths::{LocalPath, PathIn, Takes, TakesElement};
use crate::engine::{AtPath, ROOTS, ROOTS_ID};
use crate::error::{Error, Result};
use crate::heap::Rewind;
use crate::heap::{Dialect, Path, PathEdit, Serialized, TextWithDigits, Value, WholeText};
use crate::model::ObjectId;
use crate::model::Ref;

const REMOVE: PathEdit<Serialized<'_>> = PathEdit::Remove;

/// # Changing one field, or a named root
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
    pub fn set<T, V, P: Takes<T, V> + LocalPath>(
        &mut self,
        object: Ref<T>,
        path: P,
        value: V,
    ) -> Result<()> {
        self.edit(object.cast(), &path, PathEdit::Set(Serialized(&P::encoded(&value))))
    }

    /// [Sets](Self::set) the same path of each result of a query to one value, all or none, and says how many there were.
    ///
    /// It is several times as quick as [`update_where`](Self::update_where), since it loads no struct.
    ///
    /// ```
    /// # use smolsoup::{Query, value};
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let tasks = tx.soup("tasks")?;
    /// tx.add(tasks, &value!({"owner": "Ada", "done": false}))?;
    /// assert_eq!(tx.set_where(&Query::on(tasks).eq("owner", "Ada"), "done", true)?, 1);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn set_where<T, V, P: Takes<T, V> + LocalPath>(
        &mut self,
        query: &Query<'_, T>,
        path: P,
        value: V,
    ) -> Result<u64> {
        self.set_each(&query.untyped(), &path, Serialized(&P::encoded(&value)))
    }

    fn set_each(
        &mut self,
        query: &Query<'_>,
        path: &dyn LocalPath,
        value: Serialized<'_>,
    ) -> Result<u64> {
        let parsed = path.to_path()?;
        parsed.require_single()?;
        let results = query.run(self).references()?;
        self.atomically(|tx| {
            results.iter().try_for_each(|&entry| {
                let object = tx.object_to_edit(entry, &parsed, path.required_steps())?;
                tx.writing().write(object, AtPath(&parsed, PathEdit::Set(value))).map(drop)
            })
        })?;
        Ok(results.len() as u64)
    }

    /// Like [`set`](Self::set), from the text of one JSON value.
    pub fn set_json<T>(
        &mut self,
        object: Ref<T>,
        path: impl PathIn<T> + LocalPath,
        json: impl AsRef<[u8]>,
        dialect: Dialect,
    ) -> Result<()> {
        self.set_from_json(object.cast(), &path, WholeText(json.as_ref(), dialect))
    }

    fn set_from_json(
        &mut self,
        object: Ref,
        path: &dyn LocalPath,
        json: WholeText<'_>,
    ) -> Result<()> {
        let parsed = path.to_path()?;
        let object = self.object_to_edit(object, &parsed, path.required_steps())?;
        let text = TextWithDigits(json, self.state().catalog().keeps_digits(object.0));
        self.writing().write(object, AtPath(&parsed, PathEdit::Set(text))).map(drop)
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
        self.edit(object.cast(), &path, PathEdit::Push(Serialized(&value)))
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
        self.edit(object.cast(), &path, PathEdit::Insert(Serialized(&P::encoded(&value))))
    }

    /// Removes the key or element at a path, and says whether it was there.
    ///
    /// # Errors
    /// [`Error::NoSuchObject`], [`Error::BadPath`], or
    /// [`Error::CannotChange`] if the path goes on from a reference.
    pub fn remove_at<T>(
        &mut self,
        object: Ref<T>,
        path: impl PathIn<T> + LocalPath,
    ) -> Result<bool> {
        self.remove_at_untyped(object.cast(), &path)
    }

    fn remove_at_untyped(&mut self, object: Ref, path: &dyn LocalPath) -> Result<bool> {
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
        self.edit_root(name, PathEdit::Set(Serialized(&value))).map(drop)
    }

    /// Removes a named root, and says whether there was one.
    pub fn remove_root(&mut self, name: &str) -> Result<bool> {
        Ok(!self.root(name)?.is_missing() && self.edit_root(name, REMOVE)?)
    }

    fn edit(
        &mut self,
        object: Ref,
        path: &dyn LocalPath,
        edit: PathEdit<Serialized<'_>>,
    ) -> Result<()> {
        let parsed = path.to_path()?;
        let object = self.object_to_edit(object, &parsed, path.required_steps())?;
        self.writing().write(object, AtPath(&parsed, edit)).map(drop)
    }

    /// Refuses to write inside an option that is empty, or a variant that the entry does not have.
    #[inline]
    fn object_to_edit(
        &self,
        object: Ref,
        path: &Path,
        required_steps: Option<usize>,
    ) -> Result<ObjectId> {
        if let Some(count) = required_steps {
            let around = path.steps().take(count).fold(self.entry(object)?.value(), Value::get);
            if around.is_missing() || (around.is_null() && count < path.steps().len()) {
                let error = Error::CannotChange {
                    entry: None,
                    path: path.steps().collect::<Path>().to_string(),
                    cause: "the option or variant that it is in is not there; set all of that"
                        .into(),
                };
                return Err(error.in_object(object));
            }
        }
        self.state().target(object)
    }

    fn edit_root(&mut self, name: &str, edit: PathEdit<Serialized<'_>>) -> Result<bool> {
        self.writing().write((ROOTS, ROOTS_ID), AtPath(&Path::new().key(name), edit))
    }
}
