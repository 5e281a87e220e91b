//! A mistake in a chain of builder calls, kept until the result is used.

use crate::error::{Error, Result};
use crate::heap::{Field, Path, ToPath};

/// The first thing that a builder could not accept. It is reported when the result is used.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Flaw {
    #[default]
    None,
    /// Something about a typed field that only a soup's description can settle.
    UnlessDescribed {
        cause: String,
    },
    Path {
        text: String,
        cause: &'static str,
    },
    Query {
        cause: String,
    },
}

impl Flaw {
    /// For a typed field with a default, which only a described soup is sure to have stored.
    pub(crate) fn of_default(field: &impl std::fmt::Display) -> Self {
        let way_out = "`declare` the soup, which stores it";
        Self::UnlessDescribed {
            cause: format!("`{field}` has a default, which an entry may lack; {way_out}"),
        }
    }

    /// What was made, or a stand-in for it.
    pub(crate) fn note<T>(&mut self, made: Result<T>, stand_in: T) -> T {
        made.unwrap_or_else(|error| {
            self.add(match error {
                Error::BadPath { text, cause } => Self::Path { text, cause },
                Error::BadQuery { cause } => Self::Query { cause },
                other => Self::Query { cause: other.to_string() },
            });
            stand_in
        })
    }

    #[inline]
    pub(crate) fn add(&mut self, other: Self) {
        if other != Self::None && matches!(self, Self::None | Self::UnlessDescribed { .. }) {
            *self = other;
        }
    }

    pub(crate) fn field(&mut self, field: impl ToPath) -> Field {
        self.note(field.to_field(), Field::Path(Path::new()))
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.check_for(true)
    }

    pub(crate) fn check_for(&self, is_described: bool) -> Result<()> {
        match self {
            Self::UnlessDescribed { cause } if !is_described => {
                Err(Error::BadQuery { cause: cause.clone() })
            }
            Self::None | Self::UnlessDescribed { .. } => Ok(()),
            Self::Path { text, cause } => Err(Error::BadPath { text: text.clone(), cause }),
            Self::Query { cause } => Err(Error::BadQuery { cause: cause.clone() }),
        }
    }
}
