//! A test that a store comes out the same from every release, whichever others its user has installed.
//!
//! The folder has a folder for each release. That holds an archive of the release's own samples, and of each earlier
//! release's as this one has left them. Every way from one release to another gave the same when the later one was
//! saved, so one archive stands for them all.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path as FilePath, PathBuf};

use super::comparison::{Compared, Contents};
use super::history::cannot_migrate;
use crate::api::Store;
use crate::error::{Error, Result};
use crate::heap::ToPath;
use crate::schema::Flaw;

/// The stores that a program's earlier releases have left, for a test of its migrations.
///
/// Save a release when it ships, with some sample data, and keep the folder in version control. From then on
/// [`check`](Self::check) upgrades that sample both straight to today's program and by way of each later release.
/// It fails if one is refused, or if they do not all give the same.
///
/// ```
/// use serde::{Deserialize, Serialize};
/// use smolsoup::{Object, Releases, Store};
///
/// #[derive(Serialize, Deserialize, Object)]
/// struct Note { title: String }
///
/// /// What the program does when it starts.
/// fn open(store: &Store) -> smolsoup::Result<()> {
///     store.declare::<Note>("notes").map(drop)
/// }
///
/// # let folder = tempfile::tempdir()?;
/// let releases = Releases::in_folder(folder.path());
/// releases.save("1.0", open, |tx| {
///     let notes = tx.soup("notes")?;
///     tx.add(notes, &Note { title: "Leeks".into() }).map(drop)
/// })?;
/// releases.check(open)?;
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Releases {
    folder: PathBuf,
    ignored: Vec<Compared>,
    flaw: Flaw,
}

/// A release that has been saved.
struct Release {
    name: String,
    folder: PathBuf,
}

type Open<'o> = &'o dyn Fn(&Store) -> Result<()>;

impl Releases {
    /// The releases that have been saved in a folder. It need not exist yet.
    pub fn in_folder(folder: impl AsRef<FilePath>) -> Self {
        Self { folder: folder.as_ref().into(), ignored: Vec::new(), flaw: Flaw::None }
    }

    /// Leaves a field out of the comparison, such as one that a step sets to today's date. That is not needed for a
    /// default from the clock, or for a value that differs in every run.
    pub fn ignoring(mut self, soup: &str, field: impl ToPath) -> Self {
        let path = self.flaw.note(field.to_path().map(|path| Some(path.into_owned())), None);
        self.ignored.extend(path.map(|path| Compared::in_every_entry(soup, path)));
        self
    }

    /// Checks every upgrade to today's program. `open` does what the program does when it starts: it declares its
    /// soups, or migrates the store.
    ///
    /// # Errors
    /// [`Error::CannotMigrate`] names the releases, and what has failed or differs. It is an error too if no release
    /// has been saved.
    pub fn check(&self, open: impl Fn(&Store) -> Result<()>) -> Result<()> {
        let releases = self.releases()?;
        if releases.is_empty() {
            return Err(cannot_migrate(format_args!(
                "no release is saved in {}",
                self.folder.display()
            )));
        }
        self.upgrades(&releases, &open).map(drop)
    }

    /// Saves today's program as the next release, if it passes the [check](Self::check). `add_samples` fills a new
    /// store, and should give each field and variant a value.
    ///
    /// If a release with this name has been saved, it stays as it is. So the call can stand in a test for good, with
    /// the program's version as the name.
    pub fn save(
        &self,
        name: &str,
        open: impl Fn(&Store) -> Result<()>,
        add_samples: impl FnOnce(&mut crate::api::Transaction) -> Result<()>,
    ) -> Result<()> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || ".-_+".contains(c);
        if name.is_empty() || !name.chars().all(is_allowed) {
            return Err(cannot_migrate(format_args!(
                "{name:?} cannot be the name of a release's folder"
            )));
        }
        let releases = self.releases()?;
        let mut stores = self.upgrades(&releases, &open)?;
        if releases.iter().any(|release| release.name == name) {
            return Ok(());
        }
        let store = Store::temporary()?;
        open(&store)?;
        let mut tx = store.write()?;
        add_samples(&mut tx)?;
        tx.commit()?;
        stores.push(store);

        // It gets its name only when it is whole.
        let unfinished = self.folder.join("unfinished");
        fs::create_dir_all(&unfinished)?;
        let names = releases.iter().map(|release| release.name.as_str()).chain([name]);
        for (origin, store) in names.zip(&stores) {
            let mut archive = BufWriter::new(File::create(archive_in(&unfinished, origin))?);
            store.write_archive(&mut archive)?;
            archive.flush()?;
        }
        Ok(fs::rename(unfinished, self.folder.join(format!("{:03}-{name}", self.next_number()?)))?)
    }

    /// Each folder whose name starts with a number, with that number, in order.
    fn numbered_folders(&self) -> Result<Vec<(u32, Release)>> {
        let mut folders = Vec::new();
        if !self.folder.try_exists()? {
            return Ok(folders);
        }
        for entry in fs::read_dir(&self.folder)? {
            let folder = entry?.path();
            let file_name = folder.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            if let Some((number, name)) = file_name.split_once('-')
                && let Ok(number) = number.parse()
            {
                folders.push((number, Release { name: name.into(), folder }));
            }
        }
        folders.sort_by_key(|(number, _)| *number);
        Ok(folders)
    }

    fn releases(&self) -> Result<Vec<Release>> {
        self.flaw.check()?;
        Ok(self.numbered_folders()?.into_iter().map(|(_, release)| release).collect())
    }

    fn next_number(&self) -> Result<u32> {
        Ok(self.numbered_folders()?.last().map_or(1, |(number, _)| number + 1))
    }

    /// The samples of each release, upgraded to today.
    fn upgrades(&self, releases: &[Release], open: Open<'_>) -> Result<Vec<Store>> {
        let mut stores = Vec::new();
        for (place, origin) in releases.iter().enumerate() {
            let (store, straight) = upgraded(origin, origin, open)?;
            let mut ignored = straight.differences(&upgraded(origin, origin, open)?.1, &[]);
            ignored.extend(self.ignored.iter().cloned());
            for by_way_of in &releases[place + 1..] {
                let (_, other) = upgraded(origin, by_way_of, open)?;
                if let Some(place) = straight.differences(&other, &ignored).first() {
                    return Err(cannot_migrate(format_args!(
                        "{place} is {} straight from release {}, and {} by way of release {}",
                        straight.show(place),
                        origin.name,
                        other.show(place),
                        by_way_of.name
                    )));
                }
            }
            stores.push(store);
        }
        Ok(stores)
    }
}

fn archive_in(folder: &FilePath, origin: &str) -> PathBuf {
    folder.join(format!("from-{origin}.jsonl"))
}

/// The samples of `origin`, as `last` has left them, and then today's program.
fn upgraded(origin: &Release, last: &Release, open: Open<'_>) -> Result<(Store, Contents)> {
    let upgrade = || {
        let archive = File::open(archive_in(&last.folder, &origin.name))?;
        let store = Store::options().restore_temporary(archive)?;
        open(&store)?;
        Contents::of(&store).map(|contents| (store, contents))
    };
    upgrade().map_err(|error: Error| {
        let way = if last.name == origin.name {
            String::new()
        } else {
            format!(", by way of release {}", last.name)
        };
        let cause =
            if let Error::CannotMigrate { cause } = error { cause } else { error.to_string() };
        cannot_migrate(format_args!("from release {}{way}: {cause}", origin.name))
    })
}
