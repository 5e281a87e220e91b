//! What can go wrong.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::Owner;

/// The result of a page manager's call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. In every variant, `path` is the store's.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message explains its variant's fields")]
pub enum Error {
    #[error("{path} does not exist. Check the path, or create the store first.")]
    NotFound { path: PathBuf },

    #[error("{path} already exists. Choose another name, or remove it first.")]
    AlreadyExists { path: PathBuf },

    #[error(
        "{path} is not a smolsoup store: {reason}. Check the path. If it was one, `smolsoup salvage` may save it."
    )]
    NotAStore { path: PathBuf, reason: &'static str },

    #[error(
        "{path} is cut short: it has {file_bytes} bytes and needs {needed_bytes}. \
         Copy it again, restore a backup, or run `smolsoup salvage`."
    )]
    CutShort { path: PathBuf, file_bytes: u64, needed_bytes: u64 },

    #[error(
        "{path} has a newer format than this program reads (version {version}, required \
         features {features:#x}). Upgrade smolsoup to open it. If no newer one wrote it, \
         it is damaged: run `smolsoup salvage`."
    )]
    NewerFormat { path: PathBuf, version: u32, features: u64 },

    #[error(
        "{path} is open for writing elsewhere, and that program or this one has asked to be its only \
         writer. Reading works; to write, close it there."
    )]
    Locked { path: PathBuf },

    #[error("{path} is encrypted. Give its {takes} to open it.")]
    KeyNeeded { path: PathBuf, takes: &'static str },

    #[error("{path} is encrypted with a {takes} other than the one that was given.")]
    WrongKey { path: PathBuf, takes: &'static str },

    #[error("{path} is encrypted with a {takes}, and not with a {given}.")]
    OtherKindOfKey { path: PathBuf, takes: &'static str, given: &'static str },

    #[error("{path} is not encrypted. Open it with no key or password, or encrypt it first.")]
    NotEncrypted { path: PathBuf },

    #[error(
        "{path} is encrypted, and this program was built without smolsoup's feature `encryption`."
    )]
    EncryptionNotBuilt { path: PathBuf },

    #[error("{path} cannot be given that key: {reason}.")]
    UnusableKey { path: PathBuf, reason: &'static str },

    #[error(
        "{path} is encrypted, and both copies of its key are damaged, so nothing can be read. Restore a backup."
    )]
    KeyLost { path: PathBuf },

    #[error("{path} is in use: {reason}. Try again once it is closed there.")]
    InUse { path: PathBuf, reason: &'static str },

    #[error(
        "{path} follows a replica, so only that changes it. Open it for reading only, or promote it."
    )]
    Follower { path: PathBuf },

    #[error("{path} is open for reading only. Open it for writing to change it.")]
    ReadOnly { path: PathBuf },

    #[error(
        "{path} is not a smolsoup store, or no page of it is left. There is nothing to salvage."
    )]
    NothingToSalvage { path: PathBuf },

    #[error(
        "{path} was removed, or another file was put in its place, while it was open. What this \
         program has is in no file now: save it with a backup, then open the store again."
    )]
    Replaced { path: PathBuf },

    #[error("{path} was overwritten by another program while it was open. Open it again.")]
    Overwritten { path: PathBuf },

    #[error(
        "{path} was opened before this process was forked, so its locks are the parent's. \
         Drop the store here, and open it again."
    )]
    Forked { path: PathBuf },

    #[error("{path} cannot be replaced: {reason}.")]
    Irreplaceable { path: PathBuf, reason: &'static str },

    #[error("a temporary store has no path to appear at. Back it up, or start it as a draft.")]
    Temporary,

    #[error(
        "{path} was written, but its name could not be synced to disk ({cause}), so a power cut \
         may bring the old file back. Check the disk."
    )]
    NameNotDurable { path: PathBuf, cause: String },

    #[error("{path} has been closed. Open it again.")]
    Closed { path: PathBuf },

    #[error("{path} is damaged: {problem}. Restore a backup, or run `smolsoup salvage`.")]
    Damaged { path: PathBuf, problem: String },

    #[error(
        "{path} is damaged: bytes {file_range:?}, in a page of owner {}, fail their checksum. \
         Other pages can still be read; restore a backup to get this one back.",
        owner.0
    )]
    DamagedPage { path: PathBuf, owner: Owner, low: Vec<u8>, file_range: Range<u64> },

    #[error(
        "{path} could not be synced to disk ({cause}), so it takes no more writes. \
         Check the disk, then open the store again."
    )]
    SyncFailed { path: PathBuf, cause: String },

    #[error("{path}: {what} of {bytes} bytes is outside the limits, {min} to {max} bytes.")]
    OutOfRange { path: PathBuf, what: &'static str, bytes: usize, min: usize, max: usize },

    #[error("{path}: a page has no room to append {bytes} bytes. Write a new page instead.")]
    NoRoom { path: PathBuf, bytes: usize },

    #[error("could not {action} {path}: {source}")]
    Io { path: PathBuf, action: &'static str, source: io::Error },
}

impl Error {
    /// Whether the disk, a quota or a limit on the file's size has no more room.
    pub fn is_full(&self) -> bool {
        use io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        matches!(self, Error::Io { source, .. } if matches!(source.kind(), StorageFull | QuotaExceeded | FileTooLarge))
    }

    /// For `map_err`: names the file and what was being done to it.
    pub(crate) fn io(path: &Path, action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |source| Error::Io { path: path.into(), action, source }
    }

    pub(crate) fn damaged(path: &Path, problem: impl Into<String>) -> Self {
        Error::Damaged { path: path.into(), problem: problem.into() }
    }

    /// The same failure of a commit, for another thread that shared it.
    pub(crate) fn duplicate(&self) -> Self {
        match self {
            Error::Io { path, action, source } => {
                let described = || io::Error::new(source.kind(), source.to_string());
                Error::io(path, action)(
                    source.raw_os_error().map_or_else(described, io::Error::from_raw_os_error),
                )
            }
            Error::SyncFailed { path, cause } => {
                Error::SyncFailed { path: path.clone(), cause: cause.clone() }
            }
            Error::Overwritten { path } => Error::Overwritten { path: path.clone() },
            other => {
                Error::io(Path::new("the store"), "commit to")(io::Error::other(other.to_string()))
            }
        }
    }

    /// Whether the file's bytes are at fault, and not the attempt to read them.
    pub(crate) fn is_damage(&self) -> bool {
        matches!(self, Error::Damaged { .. } | Error::DamagedPage { .. } | Error::CutShort { .. })
    }
}
