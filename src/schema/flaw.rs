//! A mistake in a chain of builder calls, kept until the result is used.

use crate::error::{Error, Result};
use crate::heap::{Field, Path, ToPath};

/// The first thing that a builder could not accept. It is reported when the result is used.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Flaw {
    #[default]
    None,
    Path {
        text: String,
        cause: &'static str,
    },
    Query {
        cause: String,
    },
}

impl Flaw {
    /// What was made, or a stand-in for it.
    pub(crate) fn note<T>(&mut self, made: Result<T>, stand_in: T) -> T {
        made.unwrap_or_else(|error| {
            if *self == Self::None {
                *self = match error {
                    Error::BadPath { text, cause } => Self::Path { text, cause },
                    Error::BadQuery { cause } => Self::Query { cause },
                    other => Self::Query { cause: other.to_string() },
                };
            }
            stand_in
        })
    }

    pub(crate) fn field(&mut self, field: impl ToPath) -> Field {
        self.note(field.to_field(), Field::Path(Path::new()))
    }

    pub(crate) fn check(&self) -> Result<()> {
        match self.clone() {
            Self::None => Ok(()),
            Self::Path { text, cause } => Err(Error::BadPath { text, cause }),
            Self::Query { cause } => Err(Error::BadQuery { cause }),
        }
    }
}
