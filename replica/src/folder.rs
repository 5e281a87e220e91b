//! Writing the objects of a replica that is a folder.
//!
//! `object_store` reads, lists and deletes them, but it cannot say who may read a file that it makes. So an
//! object is written here: as a *draft*, which has its permissions from the start, and takes its name once it is synced.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// A draft's name is its object's, this, and digits. `object_store` lists no such file.
const DRAFT_MARK: char = '#';

/// Who may read a file or a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Readers {
    Owner,
    /// Whoever may read any new file.
    Usual,
}

impl Readers {
    #[cfg(unix)]
    fn folder_mode(self) -> u32 {
        match self {
            Self::Owner => 0o700,
            Self::Usual => 0o777,
        }
    }
}

pub(crate) struct Folder(pub PathBuf);

impl Folder {
    /// Fails with [`ErrorKind::AlreadyExists`] if the name is taken.
    pub fn create(&self, object: &str, bytes: &[u8], readers: Readers) -> io::Result<()> {
        let path = self.0.join(object);
        let subfolder = path.parent().expect("an object lies in the folder");
        make_folders(&self.0, Readers::Owner)?;
        make_folders(subfolder, readers)?;

        let name = path.file_name().expect("an object has a name").display();
        let draft_name = format!("{name}{DRAFT_MARK}{}", getrandom::u64()?);
        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(
            readers.folder_mode() & 0o666,
        ));
        let mut draft = builder.prefix(&draft_name).rand_bytes(0).tempfile_in(subfolder)?;
        draft.write_all(bytes)?;
        draft.as_file().sync_all()?;
        draft.persist_noclobber(&path)?;
        sync_folder(subfolder)
    }

    /// Deletes the drafts that killed processes have left of the objects that `is_settled` names, and counts them.
    pub fn delete_drafts(
        &self,
        subfolder: &str,
        is_settled: impl Fn(&str) -> bool,
    ) -> io::Result<u64> {
        delete_drafts(&self.0.join(subfolder), &is_settled)
    }
}

fn delete_drafts(folder: &Path, is_settled: &dyn Fn(&str) -> bool) -> io::Result<u64> {
    // A draft or a folder can go at any moment, beside a pusher or another prune.
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(0),
        entries => entries?,
    };
    let mut count = 0;
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            count += delete_drafts(&entry.path(), is_settled)?;
        } else if let Some((object, _)) = name.to_string_lossy().split_once(DRAFT_MARK)
            && is_settled(object)
        {
            match fs::remove_file(entry.path()) {
                Ok(()) => count += 1,
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(count)
}

fn make_folders(path: &Path, readers: Readers) -> io::Result<()> {
    let Some(parent) = path.parent().filter(|_| !path.is_dir()) else { return Ok(()) };
    make_folders(parent, readers)?;
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, readers.folder_mode());
    // As a recursive one, it does not mind that another process has just made the folder.
    builder.recursive(true).create(path)?;
    sync_folder(parent)
}

fn sync_folder(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(path)?.sync_all() } else { Ok(()) }
}

/// Whether some users cannot read the file.
pub(crate) fn is_private(path: &Path) -> bool {
    #[cfg(unix)]
    return !path
        .metadata()
        .is_ok_and(|found| std::os::unix::fs::MetadataExt::mode(&found) & 0o044 == 0o044);
    #[cfg(not(unix))]
    path.exists()
}

/// Leaves a file or a folder to its owner alone, if it is there and its permissions are ours to change.
pub(crate) fn make_private(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    if let Ok(found) = path.metadata() {
        use std::os::unix::fs::PermissionsExt;

        let mode = found.permissions().mode();
        if mode & 0o077 != 0
            && let Err(error) = fs::set_permissions(path, PermissionsExt::from_mode(mode & !0o077))
            // Some file systems have no permissions but those of the mount.
            && !matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::Unsupported)
        {
            return Err(error);
        }
    }
    #[cfg(not(unix))]
    let _ = path;
    Ok(())
}
