//! What the workloads of one run share: its settings, records and temporary folder.

use std::cell::OnceCell;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use tempfile::TempDir;

use crate::lineup::Lineup;
use crate::options::{STANDARD_RECORDS, Settings};
use crate::page_cache;
use crate::person::{Id, Person};
use crate::stores::{Indexes, StoreName};

pub struct Bench {
    settings: Settings,
    people: OnceCell<Arc<Vec<Person>>>,
    plain: OnceCell<Lineup>,
    indexed: OnceCell<Lineup>,
    /// Dropped after the stores that lie in it.
    root: TempDir,
}

impl Bench {
    pub fn new(settings: Settings) -> Result<Self> {
        let parent = match &settings.dir {
            Some(folder) => folder.clone(),
            None => std::env::current_exe()?.with_file_name(""),
        };
        let root = TempDir::with_prefix_in("bench-files-", &parent)
            .with_context(|| format!("cannot make a folder in {}", parent.display()))?;
        ensure!(
            !page_cache::is_in_memory(root.path())?,
            "{} is in memory, where a sync costs nothing. Choose a disk with --dir.",
            parent.display()
        );
        let (people, plain, indexed) = Default::default();
        Ok(Self { settings, people, plain, indexed, root })
    }

    /// Another with the same records, for other stores.
    pub fn with_stores(&self, stores: Vec<StoreName>) -> Result<Self> {
        Ok(Self {
            people: self.people().clone().into(),
            ..Self::new(Settings { stores, ..self.settings.clone() })?
        })
    }

    pub fn people(&self) -> &Arc<Vec<Person>> {
        self.people.get_or_init(|| {
            Arc::new((1..=self.records).map(|id| Person::new(id, self.records)).collect())
        })
    }

    /// Loaded stores for the workloads that only read.
    pub fn shared_lineup(&self, indexes: Indexes) -> Result<&Lineup> {
        let cell = if indexes == Indexes::None { &self.plain } else { &self.indexed };
        if let Some(lineup) = cell.get() {
            return Ok(lineup);
        }
        let lineup = Lineup::load(self, indexes)?;
        Ok(cell.get_or_init(|| lineup))
    }

    /// The chosen stores that have the workloads on graphs.
    pub fn graph_stores(&self) -> Vec<StoreName> {
        use StoreName::{Canopydb, Fjall, Lmdb, Redb, Smolsoup, Sqlite};
        self.stores
            .iter()
            .copied()
            .filter(|store| matches!(store, Smolsoup | Lmdb | Redb | Sqlite | Fjall | Canopydb))
            .collect()
    }

    /// An empty folder that is deleted when dropped.
    pub fn folder(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.root)?)
    }

    /// `count` operations, or fewer in proportion if there are fewer records than standard.
    pub fn scaled(&self, count: u64) -> u64 {
        (count * self.records / STANDARD_RECORDS).clamp(1, count)
    }

    pub fn random_id(&self, rng: &mut Rng) -> Id {
        rng.u64(1..=self.records)
    }

    /// A [scaled](Self::scaled) `count` of ids, which may repeat.
    pub fn random_ids(&self, rng: &mut Rng, count: u64) -> Vec<Id> {
        (0..self.scaled(count)).map(|_| self.random_id(rng)).collect()
    }

    pub fn random_emails(&self, rng: &mut Rng, count: u64) -> Vec<String> {
        let ids = self.random_ids(rng, count).into_iter();
        ids.map(|id| self.people()[id as usize - 1].email.clone()).collect()
    }

    /// Every id once.
    pub fn shuffled_ids(&self, rng: &mut Rng) -> Vec<Id> {
        let mut ids: Vec<Id> = (1..=self.records).collect();
        rng.shuffle(&mut ids);
        ids
    }

    /// The name and text of each sample document. Without a data folder there are none.
    pub fn documents(&self) -> Result<Vec<(String, Vec<u8>)>> {
        let Some(folder) = self.data.as_ref().map(|data| data.join("documents")) else {
            eprintln!("skipping the documents: SMOLSOUP_DATA does not name their folder");
            return Ok(Vec::new());
        };
        let listing =
            folder.read_dir().with_context(|| format!("cannot read {}", folder.display()));
        let mut paths: Vec<PathBuf> =
            listing?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        paths.sort();
        let read = |path: &PathBuf| {
            let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            Ok((name, std::fs::read(path)?))
        };
        paths.iter().map(read).collect()
    }
}

impl Deref for Bench {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}
