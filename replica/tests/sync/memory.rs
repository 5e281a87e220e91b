//! A log in memory, which a test can look into and tamper with.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Mutex, MutexGuard};

use smolsoup_replica::Transport;

#[derive(Default)]
pub struct Memory(Mutex<BTreeMap<String, Vec<u8>>>);

impl Memory {
    pub fn objects(&self) -> MutexGuard<'_, BTreeMap<String, Vec<u8>>> {
        self.0.lock().unwrap()
    }

    pub fn holds(&self, text: &str) -> bool {
        self.objects()
            .values()
            .any(|bytes| bytes.windows(text.len()).any(|own| own == text.as_bytes()))
    }

    pub fn bytes(&self) -> usize {
        self.objects().values().map(Vec::len).sum()
    }
}

impl Transport for Memory {
    fn get(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        Ok(self.objects().get(name).cloned())
    }

    fn create(&self, name: &str, bytes: &[u8]) -> io::Result<bool> {
        let mut objects = self.objects();
        let is_free = !objects.contains_key(name);
        objects.entry(name.into()).or_insert_with(|| bytes.into());
        Ok(is_free)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let prefix = format!("{folder}/");
        Ok(self
            .objects()
            .keys()
            .filter_map(|name| name.strip_prefix(&prefix).map(String::from))
            .collect())
    }

    fn delete(&self, name: &str) -> io::Result<()> {
        self.objects().remove(name);
        Ok(())
    }
}
