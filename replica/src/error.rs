//! What can go wrong.

use std::path::PathBuf;

/// The result of a call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. `replica` is its address, and `object` that of one thing in it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message explains its variant's fields")]
pub enum Error {
    #[error("the replica's address cannot be used: {cause}.")]
    BadAddress { cause: String },

    #[error("could not {action} {object}: {cause}")]
    Remote { object: String, action: &'static str, cause: String },

    #[error("{object} {problem}.")]
    Damaged { object: String, problem: &'static str },

    #[error("{object} has a newer format than this program reads. Upgrade smolsoup-replica.")]
    NewerFormat { object: String },

    #[error("{replica} has no state. Check the address, or push to it first.")]
    Empty { replica: String },

    #[error("{replica} has no state {wanted}. {nearest}")]
    NoSuchState { replica: String, wanted: String, nearest: String },

    #[error("{replica} has commit {commit} in the timelines {timelines:?}. Say which is meant.")]
    Ambiguous { replica: String, commit: u64, timelines: Vec<u64> },

    #[error(
        "a clock was wrong, so {replica} does not tell whether commit {} or a later one, such as {}, was the newest at that time. List its states, and restore one by its commit.",
        commits[0],
        commits[1]
    )]
    UncertainTime { replica: String, commits: [u64; 2] },

    #[error(
        "{path} does not continue the newest state in {replica}: {cause}. Nothing was pushed. Push it to another place, or start a new timeline."
    )]
    Diverged { path: PathBuf, replica: String, cause: &'static str },

    #[error("{path} cannot follow {replica}: {cause}. Follow into a new file.")]
    CannotFollow { path: PathBuf, replica: String, cause: &'static str },

    #[error(
        "{replica} has been pruned, but its newest state builds on a manifest from before a change of key, which the old key still opens. Push the store, and prune again."
    )]
    OldKeyKept { replica: String },

    #[error("{path} does not follow a replica, so there is nothing to promote.")]
    NotAFollower { path: PathBuf },

    #[error("{path} is gone. Nothing is pushed until it is back.")]
    SourceGone { path: PathBuf },

    #[error(
        "no store has started a log at {log}. Check the address, or sync a store with it first."
    )]
    NoLog { log: String },

    #[error(
        "the store cannot be synced with {log}: {cause}. Nothing was changed. Check the address, or let the store leave its log first."
    )]
    OtherLog { log: String, cause: &'static str },

    #[error("the store is encrypted, so {log} has to be too. Give the log a key.")]
    LogKeyNeeded { log: String },

    #[error("other devices keep getting to {log} first. Try again.")]
    Contended { log: String },

    /// What a store has said to being synced.
    #[error(transparent)]
    Store(smolsoup::Error),

    /// The local store, or its key.
    #[error(transparent)]
    Storage(#[from] smolsoup_storage::Error),

    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl From<smolsoup::Error> for Error {
    fn from(error: smolsoup::Error) -> Self {
        match error {
            smolsoup::Error::Storage(own) => Self::Storage(own),
            // One of this crate's own comes back so from a stream that the store has read or written.
            smolsoup::Error::Io(own) => own.downcast().unwrap_or_else(Self::Io),
            other => Self::Store(other),
        }
    }
}

impl Error {
    /// Whether the same call may succeed later with nobody's help. A [`Running`](crate::Running) job ends at any other error.
    pub fn is_transient(&self) -> bool {
        use std::io::ErrorKind::{IsADirectory, NotADirectory, NotFound};

        use smolsoup_storage::Error::{InUse, Io};
        match self {
            Self::Io(source) | Self::Storage(Io { source, .. }) => {
                !matches!(source.kind(), NotFound | NotADirectory | IsADirectory)
            }
            Self::Storage(InUse { .. }) | Self::SourceGone { .. } | Self::Contended { .. } => true,
            Self::Store(error) => error.kind() == smolsoup::ErrorKind::Busy,
            _ => matches!(self, Self::Remote { .. } | Self::Damaged { .. } | Self::Empty { .. }),
        }
    }

    pub(crate) fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged { .. })
    }
}
