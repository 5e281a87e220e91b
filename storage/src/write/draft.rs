//! A file that has no name yet, so that a store appears whole or not at all.
//!
//! On disk, a name must never lead to a file that counts no names: a file system with no journal
//! would take that file for deleted.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::file::{StoreFile, real_path};
use crate::platform::UnsharedFile;
use crate::{Error, Naming, Publish, Result, platform};

pub(crate) struct Draft {
    /// Absolute, in case the working directory changes. A temporary store has none.
    target: Option<PathBuf>,
    /// A hidden name, removed on drop, where the system has no unnamed files.
    stand_in: Option<TempPath>,
    has_replaced: bool,
}

impl Draft {
    /// A private draft can be opened only by its owner, until it is given other permissions.
    pub fn create(path: &Path, is_private: bool) -> io::Result<(Self, UnsharedFile)> {
        let target = std::path::absolute(path)?;
        let (Some(folder), Some(name)) = (target.parent(), target.file_name()) else {
            return Err(io::ErrorKind::IsADirectory.into());
        };
        let folder = real_path(folder)?;
        let mut stand_in = None;
        let file = UnsharedFile::open(|| {
            if let Some(file) = platform::create_unnamed(&folder, is_private) {
                return Ok(file);
            }
            let (file, name) = create_hidden(&folder, is_private)?;
            stand_in = Some(name);
            Ok(file)
        })?;
        Ok((Self { target: Some(folder.join(name)), stand_in, has_replaced: false }, file))
    }

    /// It never gets a name, and nothing is left of it even after a kill.
    pub fn temporary() -> io::Result<(Self, UnsharedFile)> {
        let file = UnsharedFile::open(tempfile::tempfile)?;
        platform::make_private(&file)?;
        Ok((Self { target: None, stand_in: None, has_replaced: false }, file))
    }

    /// Syncs the file and puts it in its place.
    pub fn name(&mut self, file: &StoreFile, how: Publish) -> Result<()> {
        let path = file.path();
        let target = self.target.clone().ok_or(Error::Temporary)?;
        file.sync()?;
        let Publish::Replace(old) = how else {
            let linked = file.name(Naming::Link, || self.link(file.handle(), &target))?;
            return linked.map(|()| file.set_real_path(target)).map_err(|error| {
                match error.kind() {
                    io::ErrorKind::AlreadyExists => Error::AlreadyExists { path: path.into() },
                    _ => Error::io(path, "create")(error),
                }
            });
        };
        // Only a rename replaces atomically, and only a file with a name can be renamed.
        if self.stand_in.is_none() {
            file.name(Naming::LinkAside, || self.link_aside(file.handle(), &target))?
                .map_err(Error::io(path, "replace"))?;
        }
        file.sync_link_count()?;
        let mut old = Some(old);
        let renamed = file.name(Naming::Rename, || {
            // Some file systems of Windows cannot replace a file that is open at all.
            self.rename(&target).or_else(|error| {
                old.take_if(|_| cfg!(windows)).map_or(Err(error), |old| {
                    drop(old);
                    self.rename(&target)
                })
            })
        });
        renamed?.map_err(Error::io(path, "replace"))?;
        self.has_replaced = true;
        file.set_real_path(target);
        Ok(())
    }

    /// If that fails, a new name is taken away again, so that the failure leaves nothing.
    pub fn make_name_durable(self, file: &StoreFile) -> Result<()> {
        let link_count = if self.has_replaced { Ok(()) } else { file.sync_link_count() };
        link_count.and_then(|()| file.sync_folder()).map_err(|error| {
            let is_undone = !self.has_replaced
                && self.target.is_some_and(|target| fs::remove_file(target).is_ok());
            match error {
                Error::SyncFailed { path, cause } if !is_undone => {
                    Error::NameNotDurable { path, cause }
                }
                other => other,
            }
        })
    }

    fn link(&mut self, file: &File, target: &Path) -> io::Result<()> {
        let Some(stand_in) = &mut self.stand_in else {
            return platform::link_unnamed(file, target);
        };
        platform::rename_unless_taken(stand_in, target)?;
        stand_in.disable_cleanup(true);
        Ok(())
    }

    fn link_aside(&mut self, file: &File, target: &Path) -> io::Result<()> {
        let link = |name: &Path| platform::link_unnamed(file, name);
        self.stand_in =
            Some(hidden_name().make_in(target.parent().unwrap_or(target), link)?.into_temp_path());
        Ok(())
    }

    fn rename(&mut self, target: &Path) -> io::Result<()> {
        let stand_in = self.stand_in.as_mut().ok_or(io::ErrorKind::NotFound)?;
        fs::rename(&stand_in, target)?;
        stand_in.disable_cleanup(true);
        Ok(())
    }
}

fn create_hidden(folder: &Path, is_private: bool) -> io::Result<(File, TempPath)> {
    let create = |name: &Path| platform::new_file_options(is_private).create_new(true).open(name);
    Ok(hidden_name().make_in(folder, create)?.into_parts())
}

fn hidden_name() -> Builder<'static, 'static> {
    let mut builder = Builder::new();
    builder.prefix(".smolsoup-draft-");
    builder
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stand_in_name_never_outlives_its_draft() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("a");
        let draft = || {
            let (file, stand_in) = create_hidden(folder.path(), true).unwrap();
            (Draft { target: None, stand_in: Some(stand_in), has_replaced: false }, file)
        };
        let [(mut first, a), (mut second, b), (mut third, c)] = [draft(), draft(), draft()];
        b.set_len(2).unwrap();

        first.link(&a, &target).unwrap();
        assert_eq!(second.link(&b, &target).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        drop(a);
        second.rename(&target).unwrap();
        assert!(third.link(&c, &target).is_err());
        drop((first, second, third, c));

        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        assert_eq!(fs::metadata(&target).unwrap().len(), 2);
        #[cfg(unix)]
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&b.metadata().unwrap()) & 0o777, 0o600);
    }
}
