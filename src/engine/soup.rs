//! The handle of a soup.

use std::fmt;
use std::marker::PhantomData;

use crate::error::{Error, Result};
use crate::heap::NamedSoup;
use crate::model::{Address, Lineage, NameId, OwnedValue, Ref, SoupNumber, StoreTag, parse_id};

/// A soup: a named collection of entries, each with an id that is never reused.
///
/// The handle is a small `Copy` value that is good in every snapshot and transaction of its store,
/// and follows the soup through a rename. `T` only says what this handle writes and expects to
/// read. A soup takes any value, unless it has been [declared](crate::Store::declare).
///
/// ```
/// use smolsoup::Store;
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let scores = tx.soup::<u32>("scores")?;
/// tx.add(scores, &7)?;
/// tx.commit()?;
///
/// assert_eq!(store.read()?.load(scores.reference(1))?, Some(7));
/// # Ok::<(), smolsoup::Error>(())
/// ```
pub struct Soup<T = OwnedValue> {
    number: SoupNumber,
    name: NameId,
    lineage: Lineage,
    entries: PhantomData<fn() -> T>,
}

impl<T> Soup<T> {
    #[inline]
    pub(crate) fn new(NamedSoup { number, name, lineage }: NamedSoup) -> Self {
        Self { number, name, lineage, entries: PhantomData }
    }

    #[inline]
    pub(crate) fn number(self) -> SoupNumber {
        self.number
    }

    pub(crate) fn named(self) -> NamedSoup {
        NamedSoup { number: self.number, name: self.name, lineage: self.lineage }
    }

    /// The tag of the file that made it.
    #[inline]
    pub(crate) fn first_tag(self) -> StoreTag {
        self.lineage.first_tag()
    }

    /// The name that the soup had when this handle was made.
    pub fn name(self) -> &'static str {
        self.name.text().unwrap_or_default()
    }

    /// A reference to the entry with this id, whether or not there is one.
    #[inline]
    pub fn reference(self, id: u64) -> Ref<T> {
        Ref::new(Address { store: self.lineage.tag_of(id), soup: self.number, name: self.name, id })
    }

    /// Whether a reference that the store has given leads into this soup. Its target need not exist.
    #[inline]
    pub fn is_soup_of<U>(self, reference: Ref<U>) -> bool {
        let Address { store, soup, .. } = reference.address;
        soup == self.number && store.family() == self.first_tag().family()
    }

    /// Parses text such as `people/17` as a reference into this soup, and into no other. Use it for
    /// text from outside, where `str::parse` would accept any object of the store.
    ///
    /// ```
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// let notes = tx.soup::<String>("notes")?;
    /// let note = tx.add(notes, &"Buy leeks".into())?;
    /// assert_eq!(notes.parse("notes/1")?, note);
    /// assert!(notes.parse("passwords/1").is_err());
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::BadReference`] unless it is this handle's [name](Self::name), a `/` and an id.
    pub fn parse(self, text: &str) -> Result<Ref<T>> {
        let bad = |cause| Error::BadReference { text: text.chars().take(300).collect(), cause };
        let (soup, id) =
            text.rsplit_once('/').ok_or_else(|| bad("expected SOUP/ID, such as people/17"))?;
        if soup != self.name() {
            return Err(bad("it is in another soup than the one that is expected"));
        }
        parse_id(id)
            .map(|id| self.reference(id))
            .ok_or_else(|| bad("an id is a whole number from 1 up"))
    }

    /// The same soup, for entries of another type.
    pub fn cast<U>(self) -> Soup<U> {
        Soup { number: self.number, name: self.name, lineage: self.lineage, entries: PhantomData }
    }

    /// The same soup, for any value.
    pub fn untyped(self) -> Soup {
        self.cast()
    }
}

impl<T> Clone for Soup<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Soup<T> {}

impl<T> PartialEq for Soup<T> {
    fn eq(&self, other: &Self) -> bool {
        (self.first_tag().family(), self.number) == (other.first_tag().family(), other.number)
    }
}

impl<T> Eq for Soup<T> {}

impl<T> std::hash::Hash for Soup<T> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        (self.first_tag().family(), self.number).hash(state);
    }
}

impl<T> fmt::Debug for Soup<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Soup").field(&self.name()).finish()
    }
}
