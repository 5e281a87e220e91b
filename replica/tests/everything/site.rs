//! Where a run keeps its files, and how it opens them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use smolsoup::{Key, OpenOptions, Store};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Settings {
    pub seed: u64,
    pub is_encrypted: bool,
    /// Whether other writers run several at a time and are killed at any moment. Such a run does not repeat exactly.
    pub has_races: bool,
    page_bytes: u32,
    /// If a commit collects only so much, it leaves a collection unfinished.
    slice_bytes: Option<u64>,
}

impl Settings {
    pub fn of(seed: u64) -> Self {
        Self {
            seed,
            is_encrypted: seed % 2 == 1,
            has_races: seed % 4 >= 2,
            page_bytes: [1024, 4096, 2048][(seed % 3) as usize],
            slice_bytes: [Some(300), Some(1500), None, Some(100), None][(seed % 5) as usize],
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Site {
    pub settings: Settings,
    pub folder: PathBuf,
    /// It goes up with each change of key.
    pub key_number: u64,
}

impl Site {
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn store_path(&self) -> PathBuf {
        self.path("store.soup")
    }

    pub fn key(&self) -> Option<Key> {
        let mut bytes = [7; 32];
        bytes[..8].copy_from_slice(&self.key_number.to_le_bytes());
        self.settings.is_encrypted.then(|| Key::from_bytes(&bytes))
    }

    // `tiny_page_size` and `use_tiny_slices` are the only calls of this test that the manual does not have.

    pub fn options(&self) -> OpenOptions {
        Store::options().tiny_page_size(self.settings.page_bytes).key(self.key())
    }

    pub fn open(&self) -> Store {
        let store = self.options().open_or_create(self.store_path()).unwrap();
        if let Some(bytes) = self.settings.slice_bytes {
            store.use_tiny_slices(bytes);
        }
        store
    }
}
