//! What an index or a query looks at in an entry.

use std::fmt;

use crate::error::{Error, Result};
use crate::heap::Path;

/// A value of an entry that can be indexed, compared or ordered by.
///
/// ```
/// use smolsoup::{Field, Index};
///
/// assert_eq!(Index::on("address.zip").name(), "address.zip");
/// assert_eq!(Index::on(Field::Modified).name(), "$modified");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Field {
    /// The value at a path. It does not follow references.
    Path(Path),
    /// The time of the entry's last change, in microseconds since 1970, if its soup
    /// [keeps those](crate::Transaction::keep_times). A `SystemTime` compares with it.
    Modified,
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.fmt(f),
            Self::Modified => f.write_str("$modified"),
        }
    }
}

/// A [`Field`], a [`Path`], or text that is parsed as a path.
pub trait ToField {
    /// The field.
    ///
    /// # Errors
    /// If text is not a path.
    fn to_field(&self) -> Result<Field>;
}

impl ToField for Field {
    fn to_field(&self) -> Result<Field> {
        Ok(self.clone())
    }
}

impl ToField for Path {
    fn to_field(&self) -> Result<Field> {
        Ok(Field::Path(self.clone()))
    }
}

impl ToField for str {
    fn to_field(&self) -> Result<Field> {
        self.parse().map(Field::Path)
    }
}

impl ToField for String {
    fn to_field(&self) -> Result<Field> {
        self.as_str().to_field()
    }
}

impl<F: ToField + ?Sized> ToField for &F {
    fn to_field(&self) -> Result<Field> {
        (**self).to_field()
    }
}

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

    pub(crate) fn field(&mut self, field: impl ToField) -> Field {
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
