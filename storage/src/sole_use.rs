//! Keeping everyone else away from a file until it has been replaced.

use std::io;
use std::path::Path;
use std::sync::Arc;

use crate::file::StoreFile;
use crate::{Access, Error, OpenOptions, Result};

/// While this lives, no other program has the file open as a store. It need not be one.
pub struct SoleUse(Option<Arc<StoreFile>>);

impl SoleUse {
    /// Waits for the file as long as `options` say. `None` if nothing is at `path`.
    ///
    /// # Errors
    /// If it is in use, is not an ordinary file, or cannot be opened to find out.
    pub fn of(path: &Path, options: &OpenOptions) -> Result<Option<Self>> {
        let open = |access| StoreFile::open(path, &OpenOptions { access, ..options.clone() });
        let file = match open(Access::Exclusive) {
            // A link that leads nowhere is replaced itself.
            Err(Error::NotFound { .. }) => return Ok(path.is_symlink().then_some(Self(None))),
            Err(Error::NotAStore { path, reason }) => {
                return Err(Error::Irreplaceable { path, reason });
            }
            // Without the right to write there is no exclusive lock, but others' locks can be seen.
            Err(Error::Io { source, .. }) if source.kind() == io::ErrorKind::PermissionDenied => {
                let file = open(Access::ReadOnly)?;
                if file.locks().is_open_elsewhere()? {
                    return Err(Error::InUse {
                        path: path.into(),
                        reason: "it is open, in this program or another",
                    });
                }
                file
            }
            opened => opened?,
        };
        file.keep_locks();
        Ok(Some(Self(Some(Arc::new(file)))))
    }

    /// Whether the file has other names, which a replacement would leave with the old contents.
    pub fn has_other_names(&self) -> Result<bool> {
        self.file().map_or(Ok(false), |file| Ok(file.link_count()? > 1))
    }

    pub(crate) fn file(&self) -> Option<&Arc<StoreFile>> {
        self.0.as_ref()
    }
}
