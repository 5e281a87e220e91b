//! Changesets as a program holds them, and the conflicts that applying one can leave.

use std::fmt;
use std::io::{Read, Write};

use super::diff::Diff;
use super::view::View;
use crate::changeset::{self, Form, LooseMembers};
use crate::engine::Objects;
use crate::error::{Error, Result};
use crate::write::apply::{CONFLICTS_SOUP, Conflict};

/// What has changed between two states of a store, as bytes that stand alone.
///
/// It can be saved, sent, [inverted](Self::inverted), [joined](Self::joined) with the next, and
/// [applied](crate::Transaction::apply) to any copy of the store. This type has all of its bytes in memory. For a large
/// one, use [`Diff::write_changeset`], [`Changeset::invert`] and [`Transaction::apply`](crate::Transaction::apply) on streams.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("laptop.soup");
/// use smolsoup::{Store, value};
///
/// let phone = Store::temporary()?;
/// phone.backup(&path)?;
/// let laptop = Store::open(&path)?;
///
/// let mut tx = phone.write()?;
/// let notes = tx.soup("notes")?;
/// tx.add(notes, &value!({"title": "Leeks"}))?;
/// let changeset = tx.changeset()?;
/// tx.commit()?;
///
/// let mut tx = laptop.write()?;
/// let conflicts = tx.apply(changeset.as_bytes())?;
/// assert!(conflicts.is_empty());
/// assert_eq!(tx.count(tx.find_soup::<()>("notes").unwrap())?, 1);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Changeset {
    bytes: Vec<u8>,
    is_empty: bool,
}

impl Changeset {
    pub(super) fn between(states: [&Objects; 2]) -> Result<Self> {
        let mut bytes = Vec::new();
        let has_changes = write_changeset(states, &mut bytes)?;
        Ok(Self { bytes, is_empty: !has_changes })
    }

    /// Takes what [`as_bytes`](Self::as_bytes) gave, and checks all of it.
    ///
    /// # Errors
    /// [`Error::BadChangeset`] if the bytes are cut short, damaged or something else.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        let bytes = bytes.into();
        let mut rest = &bytes[..];
        let (header, has_changes) = changeset::validate(&mut rest)?;
        if header.form != Form::Portable {
            return Err(Error::bad_changeset("it is a part of a shared log or of an undo history"));
        } else if !rest.is_empty() {
            return Err(Error::bad_changeset("other bytes follow its end"));
        }
        Ok(Self { bytes, is_empty: !has_changes })
    }

    /// Its bytes, which every later release reads. They are not encrypted, even if the store is.
    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Whether it changes nothing.
    pub fn is_empty(&self) -> bool {
        self.is_empty
    }

    /// The changeset that takes this one back.
    pub fn inverted(&self) -> Result<Self> {
        let mut bytes = Vec::new();
        Self::invert(self.as_bytes(), &mut bytes).map(|()| Self { bytes, ..*self })
    }

    /// The same from one stream to another, in little memory.
    pub fn invert(mut input: impl Read, mut output: impl Write) -> Result<()> {
        changeset::invert(&mut input, &mut output)
    }

    /// One changeset that does what this one and then `next` do. A value that was changed twice is in it once.
    ///
    /// # Errors
    /// [`Error::CannotApply`] if `next` does not start with the values that this one ends with, or one of them has a migration.
    pub fn joined(&self, next: &Self) -> Result<Self> {
        let mut bytes = Vec::new();
        changeset::join(&mut self.as_bytes(), &mut next.as_bytes(), &mut bytes)?;
        Self::from_bytes(bytes)
    }
}

impl fmt::Debug for Changeset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Changeset({} bytes)", self.bytes.len())
    }
}

/// Says whether anything differs.
pub(super) fn write_changeset(states: [&Objects; 2], out: &mut dyn Write) -> Result<bool> {
    // Objects only ever gain names, so the later state knows them all.
    let latest = if states[0].commit().number() > states[1].commit().number() {
        states[0]
    } else {
        states[1]
    };
    changeset::make(states, latest, &LooseMembers::Reachable, out).map(|made| made.has_changes)
}

impl Diff {
    /// The [`Changeset`] that leads from its first snapshot to its second. It leaves out the [local soups](crate::Transaction::keep_local).
    pub fn changeset(&self) -> Result<Changeset> {
        Changeset::between(self.states())
    }

    /// Writes the same as it is made, in little memory.
    pub fn write_changeset(&self, mut output: impl Write) -> Result<()> {
        write_changeset(self.states(), &mut output).map(drop)
    }
}

/// # Conflicts
impl View {
    /// The conflicts that changesets and syncs have left, on any device, and that nobody has
    /// [resolved](crate::Transaction::resolve_conflict).
    pub fn conflicts(&self) -> Result<Vec<Conflict>> {
        let Some(soup) = self.find_soup(CONFLICTS_SOUP) else { return Ok(Vec::new()) };
        let mut conflicts = Vec::new();
        self.state().for_each_entry(soup, |entry| {
            Conflict::of_entry(entry).map(|own| conflicts.push(own))
        })?;
        Ok(conflicts)
    }
}
