//! The path that a copy of a store goes to.

use std::path::{Path, PathBuf};

use smolsoup_storage::Error::{AlreadyExists, InUse, Locked};
use smolsoup_storage::{Access, CopyId, Pager, Publish, StoreId};

use crate::error::{Error, Result};
use crate::store::{OpenOptions, Store};

/// A path that may be given to a copy. A store that is there is kept from use until it is replaced.
pub(crate) struct Destination {
    path: PathBuf,
    original: PathBuf,
    overwrites: bool,
    _replaced: Option<Store>,
}

impl Destination {
    /// Refuses the `original`, which must be open so that its locks guard its other names too.
    pub(crate) fn claim_other(
        options: &OpenOptions,
        original: &Path,
        output: &Path,
        overwrites: bool,
    ) -> Result<Self> {
        if is_same_file(output, original) {
            return Err(Error::CopyOntoItself { path: output.into() });
        }
        Self::claim(options, original, output, overwrites)
    }

    /// Refuses an output that may not be replaced. If it is a store, holds it until it has been.
    pub(crate) fn claim(
        options: &OpenOptions,
        original: &Path,
        output: &Path,
        overwrites: bool,
    ) -> Result<Self> {
        let path = behind_link(output);
        if !overwrites && path.symlink_metadata().is_ok() {
            return Err(AlreadyExists { path }.into());
        }
        let _replaced = match options.open_with(&path, Access::Exclusive) {
            Err(error @ Error::Storage(InUse { .. } | Locked { .. })) => return Err(error),
            opened => opened.ok(),
        };
        Ok(Self { path, original: original.into(), overwrites, _replaced })
    }

    /// The original's own path. The caller keeps the original from use until it is replaced.
    pub(crate) fn in_place(original: &Path) -> Self {
        let path = behind_link(original);
        Self { path, original: original.into(), overwrites: true, _replaced: None }
    }

    /// The copy, as yet with no name. It is as private as the original from the start.
    pub(crate) fn draft(
        &self,
        options: &OpenOptions,
        page_size: u32,
        ids: (Option<StoreId>, Option<CopyId>),
    ) -> Result<Pager> {
        let pager = options.draft_pager(&self.path, page_size, ids)?;
        // A temporary store has no file to take them from.
        if self.original.exists() {
            pager.copy_permissions_of(&self.original)?;
        }
        Ok(pager)
    }

    pub(crate) fn publish(&self, copy: &Pager) -> Result<()> {
        Ok(copy.publish(if self.overwrites { Publish::Replace } else { Publish::New })?)
    }
}

/// Through a link, the file to replace is the one that the link leads to.
fn behind_link(path: &Path) -> PathBuf {
    match path.is_symlink() {
        true => path.canonicalize().unwrap_or_else(|_| path.into()),
        false => path.into(),
    }
}

pub(crate) fn is_same_file(a: &Path, b: &Path) -> bool {
    matches!((a.canonicalize(), b.canonicalize()), (Ok(a), Ok(b)) if a == b)
}
