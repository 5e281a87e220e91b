//! What can go wrong, and how SQLite is told.

use rusqlite::ffi;
use smolsoup::ErrorKind;

/// The result of a call of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call has failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The store has failed, or has refused a change.
    #[error(transparent)]
    Store(#[from] smolsoup::Error),

    /// SQLite has failed, or has refused a statement.
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),

    /// A column that needs a value was given NULL.
    #[error("NOT NULL constraint failed: {table}.{column}")]
    NotNull {
        /// The table.
        table: String,
        /// The column.
        column: String,
    },

    /// A key leads to no row, or a row is still referred to.
    #[error("FOREIGN KEY constraint failed: {0}")]
    ForeignKey(String),

    /// Another connection has committed since this one began to read.
    #[error(
        "the store has changed since this transaction began to read it; roll it back and try again"
    )]
    StaleSnapshot,

    /// What was asked for cannot be done with a store.
    #[error("{0}")]
    Refused(String),
}

impl Error {
    pub(crate) fn refused(cause: impl ToString) -> Self {
        Self::Refused(cause.to_string())
    }

    pub(crate) fn is_about_foreign_key(&self) -> bool {
        use smolsoup::Error::{DeadLink, StillReferredTo};
        matches!(self, Self::ForeignKey(_) | Self::Store(DeadLink { .. } | StillReferredTo { .. }))
    }

    fn result_code(&self) -> i32 {
        match self {
            _ if self.is_about_foreign_key() => ffi::SQLITE_CONSTRAINT_FOREIGNKEY,
            Self::NotNull { .. } => ffi::SQLITE_CONSTRAINT_NOTNULL,
            Self::StaleSnapshot => ffi::SQLITE_BUSY_SNAPSHOT,
            Self::Store(smolsoup::Error::Duplicate { .. }) => ffi::SQLITE_CONSTRAINT_UNIQUE,
            Self::Store(smolsoup::Error::EntryExists(_)) => ffi::SQLITE_CONSTRAINT_PRIMARYKEY,
            Self::Store(smolsoup::Error::AlreadyWriting) => ffi::SQLITE_BUSY,
            Self::Store(error) if error.kind() == ErrorKind::Busy => ffi::SQLITE_BUSY,
            _ => ffi::SQLITE_ERROR,
        }
    }
}

impl From<Error> for rusqlite::Error {
    fn from(error: Error) -> Self {
        match error {
            Error::Sqlite(own) => own,
            other => {
                Self::SqliteFailure(ffi::Error::new(other.result_code()), Some(other.to_string()))
            }
        }
    }
}
