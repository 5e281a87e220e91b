//! Everything that can go wrong. Each message names the thing, the cause and the way out.

use std::io;
use std::path::PathBuf;

use crate::model::Ref;

/// The result of a fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. A failed call leaves its transaction usable and unchanged.
///
/// ```
/// use smolsoup::{Error, Store};
///
/// let store = Store::temporary()?;
/// let error = store.read()?.soup::<String>("people").unwrap_err();
/// assert!(matches!(error, Error::NoSuchSoup { .. }));
/// assert_eq!(error.to_string(), r#"there is no soup named "people""#);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store's file cannot be opened, read or written.
    #[error(transparent)]
    Storage(#[from] smolsoup_storage::Error),

    /// A reader or writer that the caller gave has failed.
    #[error(transparent)]
    Io(io::Error),

    /// A checksum does not match.
    #[error("{} is damaged in {page}; run `smolsoup check` to see what is affected", .path.display())]
    DamagedPage {
        /// The store's file.
        path: PathBuf,
        /// The page's number and what it holds.
        page: String,
    },

    /// Bytes with a good checksum, or with none, are not a value.
    #[error("{} is malformed", .place.as_deref().unwrap_or("a value"))]
    Malformed {
        /// The entry or page, if known.
        place: Option<String>,
    },

    /// Bytes are not a saved heap.
    #[error("these bytes are not a saved heap: {cause}")]
    NotAHeap {
        /// What is wrong with them.
        cause: &'static str,
    },

    /// Text is not JSON, or holds a value that is past a limit.
    #[error("line {line}, column {column}: {cause}")]
    Json {
        /// From 1.
        line: u64,
        /// From 1, in characters.
        column: u64,
        /// What is wrong there.
        cause: String,
    },

    /// A value nests deeper than [`MAX_DEPTH`](crate::MAX_DEPTH).
    #[error("a value is nested deeper than the limit of 512 levels")]
    TooDeep,

    /// An entry is larger than [`MAX_ENTRY_BYTES`](crate::MAX_ENTRY_BYTES).
    #[error("an entry is larger than the limit of 512 MiB")]
    TooLarge,

    /// A value's own `Serialize` has failed.
    #[error("the value cannot be stored: {cause}")]
    Unserializable {
        /// What it said.
        cause: String,
    },

    /// A checked write found that a value would not be read back equal.
    #[error("the value would not be read back as it was written: {cause}")]
    NoRoundTrip {
        /// What came back instead.
        cause: String,
    },

    /// A stored value does not fit the type that it is decoded into.
    #[error("{}{cause}", location(.entry, .path))]
    Mismatch {
        /// The object that holds the value, if known.
        entry: Option<Ref>,
        /// The way to the value.
        path: String,
        /// The types expected and found.
        cause: String,
    },

    /// Text is not a [`Path`](crate::Path).
    #[error("{text:?} is not a path: {cause}")]
    BadPath {
        /// The text.
        text: String,
        /// What is wrong with it.
        cause: &'static str,
    },

    /// A change cannot be made at its path.
    #[error("{}cannot change this: {cause}", location(.entry, .path))]
    CannotChange {
        /// The object that was to change, if any.
        entry: Option<Ref>,
        /// Where in it.
        path: String,
        /// What is in the way.
        cause: String,
    },

    /// Text is not a reference, or a reference cannot be stored.
    #[error("{text:?} is not a usable reference: {cause}")]
    BadReference {
        /// The text.
        text: String,
        /// What is wrong with it.
        cause: &'static str,
    },

    /// A reference or soup handle was taken from another store.
    #[error("{what} belongs to another store")]
    OtherStore {
        /// The reference or soup.
        what: String,
    },

    /// A name cannot be a soup's.
    #[error("{name:?} cannot be a soup's name: {cause}")]
    BadSoupName {
        /// The name.
        name: String,
        /// What is wrong with it.
        cause: &'static str,
    },

    /// No soup has this name, or the soup was dropped.
    #[error("there is no soup named {name:?}")]
    NoSuchSoup {
        /// The name.
        name: String,
    },

    /// Another soup has this name.
    #[error("there is already a soup named {name:?}")]
    SoupExists {
        /// The name.
        name: String,
    },

    /// No named snapshot has this name.
    #[error("there is no snapshot named {name:?}")]
    NoSuchSnapshot {
        /// The name.
        name: String,
    },

    /// Another named snapshot has this name.
    #[error("there is already a snapshot named {name:?}; drop it, or choose another name")]
    SnapshotExists {
        /// The name.
        name: String,
    },

    /// A name cannot be a snapshot's.
    #[error("{name:?} cannot be a snapshot's name: {cause}")]
    BadSnapshotName {
        /// The name.
        name: String,
        /// What is wrong with it.
        cause: &'static str,
    },

    /// A diff cannot be reverted, because a later change would be lost.
    #[error("this cannot be reverted: {item} has changed since{}", at_path(.path))]
    CannotRevert {
        /// The entry or loose object, if it is one of those.
        object: Option<Ref>,
        /// What has changed, as text.
        item: String,
        /// Where in it. It is empty for the whole.
        path: String,
    },

    /// Bytes are not a whole and sound [`Changeset`](crate::Changeset).
    #[error("this changeset cannot be read: {cause}")]
    BadChangeset {
        /// What is wrong with it.
        cause: String,
    },

    /// A sound changeset does not go with this store, or with the changeset that it is to be joined to.
    #[error("this changeset cannot be used here: {cause}")]
    CannotApply {
        /// What is in the way.
        cause: String,
    },

    /// The store has applied this changeset before, or one that it was joined from, and has not applied its inverse since.
    #[error("this changeset has been applied to the store already")]
    AlreadyApplied,

    /// The value that has lost a [`Conflict`](crate::Conflict) cannot take the place of the other.
    #[error("the lost value of this conflict cannot be put back: {cause}")]
    CannotResolve {
        /// What is in the way.
        cause: String,
    },

    /// Another device has migrated a soup past this program's struct. The store is as it was, and can be used.
    #[error(
        "another device has a newer version of the struct of the soup {soup:?}; upgrade this program, \
         and the changes that are made here meanwhile will be sent then"
    )]
    UpgradeNeeded {
        /// The soup's name.
        soup: String,
    },

    /// The store cannot be merged with a shared log as it is.
    #[error("the store cannot be synced: {cause}")]
    CannotSync {
        /// What is in the way, and the way out.
        cause: String,
    },

    /// Every soup number has been used.
    #[error("the store has reached the limit of 1,073,741,823 soups ever made")]
    TooManySoups,

    /// An object was removed or collected, or never existed.
    #[error("{} does not exist{}", printable(.0), if .0.is_loose() { OR_IS_GOING } else { "" })]
    NoSuchObject(Ref),

    /// An entry cannot be reinstated, because it is there.
    #[error("{} already exists", printable(.0))]
    EntryExists(Ref),

    /// A unique index already has a key.
    #[error("the unique index {index:?} already has the key {key}, in {}", printable(.holder))]
    Duplicate {
        /// The index's name.
        index: String,
        /// The key, as JSON.
        key: String,
        /// The entry that has it.
        holder: Ref,
    },

    /// A soup has no index of this name.
    #[error("the soup {soup:?} has no index named {name:?}")]
    NoSuchIndex {
        /// The soup's name.
        soup: String,
        /// The name that was asked for.
        name: String,
    },

    /// A soup has another index of this name.
    #[error(
        "there is already an index named {name:?}, on {definition}; drop it, or choose another name"
    )]
    IndexExists {
        /// The name.
        name: String,
        /// What that index is on.
        definition: String,
    },

    /// An index's definition makes no sense, or does not suit what it is used for.
    #[error("the index {name:?} will not do: {cause}")]
    BadIndex {
        /// Its name.
        name: String,
        /// Why not.
        cause: &'static str,
    },

    /// A soup cannot take the description that a program declares.
    #[error("the soup {soup:?} cannot be declared with this struct: {cause}")]
    CannotDeclare {
        /// The soup's name.
        soup: String,
        /// What is in the way, with the field's path.
        cause: String,
    },

    /// A newer program has migrated the soup.
    #[error(
        "the soup {soup:?} has been migrated past this version of its struct; use the newer program, \
         or to go back on purpose, add a step"
    )]
    Outdated {
        /// The soup's name.
        soup: String,
    },

    /// A soup that this program has declared now has an earlier description, as after the restore of a snapshot.
    #[error("the soup {soup:?} is no longer as this program has declared it; declare it again")]
    Redeclared {
        /// The soup's name.
        soup: String,
    },

    /// A migration of the whole store cannot be made, or does not give the same from every release.
    #[error("the store cannot be migrated: {cause}")]
    CannotMigrate {
        /// What is in the way.
        cause: String,
    },

    /// A described soup has no such field.
    #[error("the soup {soup:?} has no field at `{path}`: {cause}")]
    NoSuchField {
        /// The soup's name.
        soup: String,
        /// The path, as far as its first wrong step.
        path: String,
        /// What there is in its place.
        cause: String,
    },

    /// A field with an `on_remove` rule refers to an entry that is not there.
    #[error("{} refers to {} at {path}, and there is no such entry; a field with an `on_remove` rule needs its target", printable(.holder), printable(.target))]
    DeadLink {
        /// The entry that has the field.
        holder: Ref,
        /// The field with the rule.
        path: String,
        /// The entry that is not there.
        target: Ref,
    },

    /// An entry cannot be removed or moved, by the rule of a field that refers to it.
    #[error("{} is still referred to by {}, at {path}; change that first", printable(.target), printable(.holder))]
    StillReferredTo {
        /// The entry that was to go.
        target: Ref,
        /// An entry that refers to it.
        holder: Ref,
        /// The field with the rule.
        path: String,
    },

    /// A query asks something that has no answer.
    #[error("this query cannot be answered: {cause}")]
    BadQuery {
        /// Why not.
        cause: String,
    },

    /// A key is longer than [`MAX_KEY_BYTES`](crate::MAX_KEY_BYTES).
    #[error("a key of the index {index:?} is longer than the limit of 16 MiB")]
    KeyTooLong {
        /// The index's name.
        index: String,
    },

    /// A key does not suit its index or cursor.
    #[error("this is not a usable key: {cause}")]
    BadKey {
        /// Why not.
        cause: &'static str,
    },

    /// Text is not a cursor's [`Position`](crate::Position).
    #[error("{text:?} is not a cursor's position")]
    BadPosition {
        /// The text.
        text: String,
    },

    /// A page number is past the last page.
    #[error("there is no page {number}: the store has {count}, numbered from 0")]
    NoSuchPage {
        /// The number that was asked for.
        number: usize,
        /// How many pages there are.
        count: usize,
    },

    /// A page size is outside 1 to 64 MiB.
    #[error("a page size of {bytes} bytes is outside the limits of 1 to 64 MiB")]
    BadPageSize {
        /// The size that was asked for.
        bytes: u32,
    },

    /// A backup or salvage was to be written over the store that it reads.
    #[error("{} is the store that is being copied; choose another name for the copy", .path.display())]
    CopyOntoItself {
        /// The path that was given for the copy.
        path: PathBuf,
    },

    /// This thread already has a write transaction, so waiting would never end.
    #[error("this thread already has a write transaction on the store; commit or drop it first")]
    AlreadyWriting,

    /// Another thread or process has the write transaction.
    #[error(
        "another thread or process has the store's write transaction; try again, or wait longer"
    )]
    Busy,
}

/// What sort of [`Error`] it is, for a program that has to act on it.
///
/// ```
/// use smolsoup::{ErrorKind, Store};
///
/// let error = Store::open("no such file.soup").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::NotFound);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The file, soup, index, snapshot, page or object is not there.
    NotFound,
    /// Something is in the way: a name or a unique key that is taken, a later change, or a file that was replaced.
    Conflict,
    /// The call or its input is wrong, and would fail again.
    BadInput,
    /// Another thread or process has the store. Try again later.
    Busy,
    /// The key or password is wrong or missing, or was given for a store that is not encrypted.
    Key,
    /// The store's bytes are damaged. Restore a backup, or salvage it.
    Damage,
    /// The disk, or a reader or writer that the caller gave, has failed or is full.
    Io,
}

/// For blob streams. The error comes back as itself from the other conversion.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Io(error) => error,
            other => Self::other(other),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

impl Error {
    /// What sort of error this is.
    pub fn kind(&self) -> ErrorKind {
        use smolsoup_storage::Error as File;
        match self {
            Self::NoSuchSoup { .. }
            | Self::NoSuchObject(_)
            | Self::NoSuchIndex { .. }
            | Self::NoSuchPage { .. }
            | Self::NoSuchSnapshot { .. }
            | Self::Storage(File::NotFound { .. }) => ErrorKind::NotFound,

            Self::SoupExists { .. }
            | Self::SnapshotExists { .. }
            | Self::CannotRevert { .. }
            | Self::CannotApply { .. }
            | Self::AlreadyApplied
            | Self::CannotResolve { .. }
            | Self::UpgradeNeeded { .. }
            | Self::EntryExists(_)
            | Self::Duplicate { .. }
            | Self::IndexExists { .. }
            | Self::Outdated { .. }
            | Self::Redeclared { .. }
            | Self::DeadLink { .. }
            | Self::StillReferredTo { .. }
            | Self::Storage(
                File::AlreadyExists { .. }
                | File::Replaced { .. }
                | File::Overwritten { .. }
                | File::Irreplaceable { .. },
            ) => ErrorKind::Conflict,

            Self::Busy | Self::Storage(File::Locked { .. } | File::InUse { .. }) => ErrorKind::Busy,

            Self::DamagedPage { .. }
            | Self::Malformed { .. }
            | Self::Storage(
                File::CutShort { .. }
                | File::Damaged { .. }
                | File::DamagedPage { .. }
                | File::KeyLost { .. },
            ) => ErrorKind::Damage,

            Self::Storage(
                File::KeyNeeded { .. }
                | File::WrongKey { .. }
                | File::OtherKindOfKey { .. }
                | File::NotEncrypted { .. },
            ) => ErrorKind::Key,

            Self::Io(_)
            | Self::Storage(
                File::Io { .. } | File::SyncFailed { .. } | File::NameNotDurable { .. },
            ) => ErrorKind::Io,

            _ => ErrorKind::BadInput,
        }
    }

    /// Whether the disk, a quota or a limit on the file's size has no more room.
    pub fn is_full(&self) -> bool {
        matches!(self, Error::Storage(error) if error.is_full())
    }

    #[cold]
    pub(crate) fn bad_changeset(cause: impl ToString) -> Self {
        Self::BadChangeset { cause: cause.to_string() }
    }

    #[cold]
    pub(crate) fn cannot_apply(cause: impl ToString) -> Self {
        Self::CannotApply { cause: cause.to_string() }
    }

    #[cold]
    pub(crate) fn cannot_sync(cause: impl ToString) -> Self {
        Self::CannotSync { cause: cause.to_string() }
    }

    /// Says that a removal which has found the disk full was too large.
    #[cold]
    pub(crate) fn in_removal(mut self) -> Self {
        if self.is_full()
            && let Self::Storage(smolsoup_storage::Error::Io { action, .. }) = &mut self
        {
            *action = "remove so many entries at once, with all that their rules do, from";
        }
        self
    }

    /// Says which index is malformed.
    #[cold]
    pub(crate) fn in_index(mut self, name: Option<&str>) -> Self {
        if let (Self::Malformed { place }, Some(name)) = (&mut self, name) {
            *place = Some(format!("the index {name:?}"));
        }
        self
    }

    /// Says which object a mismatch, refusal or malformed value is in.
    #[cold]
    pub(crate) fn in_object(mut self, object: Ref) -> Self {
        match &mut self {
            Self::Mismatch { entry, .. } | Self::CannotChange { entry, .. } => {
                *entry = Some(object)
            }
            Self::Malformed { place } => drop(place.get_or_insert_with(|| printable(&object))),
            _ => {}
        }
        self
    }
}

const OR_IS_GOING: &str = ", or is being collected since nothing refers to it";

/// A soup's name can hold control characters, which a message must not.
pub(crate) fn printable(text: &impl ToString) -> String {
    let escaped =
        |c: char| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() };
    text.to_string().chars().map(escaped).collect()
}

fn at_path(path: &str) -> String {
    if path.is_empty() { String::new() } else { format!(", at {}", printable(&path)) }
}

fn location(entry: &Option<Ref>, path: &str) -> String {
    match (entry.as_ref().map(printable), path) {
        (None, "") => String::new(),
        (None, path) => format!("at {path}: "),
        (Some(entry), "") => format!("{entry}: "),
        (Some(entry), path) => format!("{entry}, at {path}: "),
    }
}
