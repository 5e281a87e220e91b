//! The path that a copy of a store goes to.

use std::path::{Path, PathBuf};

use smolsoup_storage::Error::{AlreadyExists, Irreplaceable, NotFound};
use smolsoup_storage::{
    CreateOptions, Encryption, Key, OpenOptions, Original, Pager, Publish, SoleUse,
};

use crate::error::{Error, Result};

/// What every kind of copy is told.
pub(crate) struct CopyJob<'p> {
    pub(crate) overwrites: bool,
    /// How to take a file that is to be replaced.
    pub(crate) files: OpenOptions,
    pub(crate) protection: Protection,
    pub(crate) progress: &'p mut dyn FnMut(u64, u64),
}

/// Whether and how a copy is encrypted.
#[derive(Clone)]
pub(crate) enum Protection {
    AsOriginal,
    NewKey(Key),
    Plain,
}

impl CopyJob<'_> {
    /// For a copy of a store that has this page size and encryption.
    pub(super) fn for_creation(
        &self,
        (page_size, original): (u32, Option<Encryption>),
        to: &Destination,
    ) -> Result<CreateOptions> {
        let encryption = match &self.protection {
            Protection::AsOriginal => original,
            Protection::NewKey(key) => Some(Encryption::new(key, original.as_ref(), &to.path)?),
            Protection::Plain => None,
        };
        let budget_bytes = self.files.budget_bytes;
        let io = self.files.io.clone();
        Ok(CreateOptions { page_size, encryption, budget_bytes, io, ..CreateOptions::default() })
    }
}

/// A path that may be given to a copy. A file that is there is kept from use until it is replaced.
pub(super) struct Destination {
    path: PathBuf,
    replaced: Option<SoleUse>,
}

impl Destination {
    /// Refuses the `original` under any of its names, and an output that may not be replaced.
    pub(super) fn other_than(
        original: Original<'_>,
        output: &Path,
        job: &CopyJob<'_>,
    ) -> Result<Self> {
        let path = behind_link(output);
        if original.is_at(&path) {
            return Err(Error::CopyOntoItself { path: output.into() });
        }
        let replaced = match job.overwrites {
            true => SoleUse::of(&path, &job.files)?,
            false if path.symlink_metadata().is_ok() => return Err(AlreadyExists { path }.into()),
            false => None,
        };
        Ok(Self { path, replaced })
    }

    /// The place of the store at `path`, and that store, for reading.
    pub(super) fn in_place(path: &Path, job: &CopyJob<'_>) -> Result<(Self, Pager)> {
        let sole_use = SoleUse::of(path, &job.files)?;
        let sole_use = sole_use.ok_or_else(|| NotFound { path: path.into() })?;
        let original = Pager::open_in_sole_use(path, &sole_use, job.files.clone())?;
        if sole_use.has_other_names()? {
            let reason = "it has other names (hard links), which would keep the old contents. \
                          Remove them, or compact into another file";
            return Err(Irreplaceable { path: path.into(), reason }.into());
        }
        Ok((Self { path: behind_link(path), replaced: Some(sole_use) }, original))
    }

    /// The copy, as yet with no name. It is as private as the original from the start.
    pub(super) fn draft(&self, original: Original<'_>, options: CreateOptions) -> Result<Pager> {
        Ok(Pager::draft_of_copy(&self.path, options, original, self.replaced.as_ref())?)
    }

    /// Gives the length of the file.
    pub(super) fn publish(self, copy: &Pager) -> Result<u64> {
        copy.publish(self.replaced.map_or(Publish::New, Publish::Replace))?;
        Ok(copy.file_bytes()?)
    }
}

/// Through a link, the file to replace is the one that the link leads to.
fn behind_link(path: &Path) -> PathBuf {
    if path.is_symlink() {
        path.canonicalize().unwrap_or_else(|_| path.into())
    } else {
        path.into()
    }
}
