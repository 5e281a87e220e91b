//! What a path can be given as.

use std::borrow::Cow;
use std::fmt;

use super::path::Path;
use super::reading::Reading;
use crate::error::{Error, Result};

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
    /// The value at a path.
    Path(Path),
    /// The time of the entry's last change, in microseconds since 1970, if its soup
    /// [keeps those](crate::Transaction::keep_times). A `SystemTime` compares with it.
    Modified,
}

impl Field {
    #[inline]
    pub(crate) fn as_path(&self) -> Option<&Path> {
        if let Self::Path(path) = self { Some(path) } else { None }
    }

    /// Every element of it.
    pub(crate) fn each(&self) -> Self {
        self.as_path().map_or(Self::Modified, |path| Self::Path(path.clone().each()))
    }

    #[inline]
    pub(crate) fn reading(&self) -> &Reading {
        self.as_path().map_or(&Reading::Plain, Path::reading)
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => path.fmt(f),
            Self::Modified => f.write_str("$modified"),
        }
    }
}

/// What every call that takes a path accepts: a [`Path`], text that is parsed as one, or a [`Field`].
pub trait ToPath {
    /// The path.
    ///
    /// # Errors
    /// If text is not a path, or for [`Field::Modified`], which is no part of an entry's value.
    fn to_path(&self) -> Result<Cow<'_, Path>>;

    /// What an index or a query looks at.
    ///
    /// # Errors
    /// If text is not a path.
    fn to_field(&self) -> Result<Field> {
        Ok(Field::Path(self.to_path()?.into_owned()))
    }
}

impl ToPath for Field {
    fn to_path(&self) -> Result<Cow<'_, Path>> {
        let cause =
            "an entry's time is kept beside its value, and only a query or an index takes it";
        match self {
            Self::Path(path) => Ok(Cow::Borrowed(path)),
            Self::Modified => Err(Error::BadPath { text: self.to_string(), cause }),
        }
    }

    fn to_field(&self) -> Result<Field> {
        Ok(self.clone())
    }
}

impl ToPath for Path {
    fn to_path(&self) -> Result<Cow<'_, Path>> {
        Ok(Cow::Borrowed(self))
    }
}

impl ToPath for str {
    fn to_path(&self) -> Result<Cow<'_, Path>> {
        self.parse().map(Cow::Owned)
    }
}

impl ToPath for String {
    fn to_path(&self) -> Result<Cow<'_, Path>> {
        self.as_str().to_path()
    }
}

impl<P: ToPath + ?Sized> ToPath for &P {
    fn to_path(&self) -> Result<Cow<'_, Path>> {
        (**self).to_path()
    }

    fn to_field(&self) -> Result<Field> {
        (**self).to_field()
    }
}
