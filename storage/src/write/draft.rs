//! A file that has no name yet, so that a store appears whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{Builder, TempPath};

use crate::file::StoreFile;
use crate::{Error, Publish, Result, platform};

pub(crate) struct Draft {
    /// Absolute, in case the working directory changes.
    target: PathBuf,
    folder: PathBuf,
    /// A hidden name, removed on drop, where the system has no unnamed files.
    stand_in: Option<TempPath>,
}

impl Draft {
    pub fn create(path: &Path) -> io::Result<(Self, File)> {
        let target = std::path::absolute(path)?;
        let folder = target.parent().ok_or(io::ErrorKind::IsADirectory)?.to_owned();
        match platform::create_unnamed(&folder) {
            Some(file) => Ok((Self { target, folder, stand_in: None }, file)),
            None => Self::with_stand_in(target, folder),
        }
    }

    fn with_stand_in(target: PathBuf, folder: PathBuf) -> io::Result<(Self, File)> {
        let create =
            |name: &Path| File::options().read(true).write(true).create_new(true).open(name);
        let (file, stand_in) = hidden_name().make_in(&folder, create)?.into_parts();
        let draft = Self { target, folder, stand_in: Some(stand_in) };
        // The copy of a private store must not be readable by others in the meantime.
        if cfg!(unix) {
            draft.imitate_target(&file)?;
        }
        Ok((draft, file))
    }

    /// Returns the folder, which the caller must sync to make the name durable.
    pub fn sync_and_name(&mut self, file: &StoreFile, how: Publish) -> Result<PathBuf> {
        let path = file.path();
        if how == Publish::Replace {
            self.imitate_target(file.handle())
                .map_err(Error::io(path, "keep the permissions of"))?;
        }
        file.sync()?;
        match how {
            Publish::New => self.link(file.handle()).map_err(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => Error::AlreadyExists { path: path.into() },
                _ => Error::io(path, "create")(error),
            })?,
            Publish::Replace => self.replace(file.handle()).map_err(Error::io(path, "replace"))?,
        }
        Ok(self.folder.clone())
    }

    fn imitate_target(&self, file: &File) -> io::Result<()> {
        match fs::metadata(&self.target) {
            Ok(old) => {
                platform::copy_owner(&old, file);
                file.set_permissions(old.permissions())
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn link(&mut self, file: &File) -> io::Result<()> {
        let Some(stand_in) = self.stand_in.take() else {
            return platform::link_unnamed(file, &self.target);
        };
        stand_in.persist_noclobber(&self.target).map_err(|refusal| {
            self.stand_in = Some(refusal.path);
            refusal.error
        })
    }

    fn replace(&mut self, file: &File) -> io::Result<()> {
        // Only a rename replaces atomically, and only a file with a name can be renamed.
        let stand_in = match &mut self.stand_in {
            Some(stand_in) => stand_in,
            none => {
                let link = |name: &Path| platform::link_unnamed(file, name);
                none.insert(hidden_name().make_in(&self.folder, link)?.into_temp_path())
            }
        };
        fs::rename(&stand_in, &self.target)?;
        stand_in.disable_cleanup(true);
        Ok(())
    }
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
        let draft = || Draft::with_stand_in(folder.path().join("a"), folder.path().into()).unwrap();
        let [(mut first, a), (mut second, b), (mut third, c)] = [draft(), draft(), draft()];
        b.set_len(2).unwrap();

        first.link(&a).unwrap();
        assert_eq!(second.link(&b).unwrap_err().kind(), io::ErrorKind::AlreadyExists);
        second.replace(&b).unwrap();
        assert!(third.link(&c).is_err());
        drop((first, second, third));

        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
        assert_eq!(fs::metadata(folder.path().join("a")).unwrap().len(), 2);
    }
}
