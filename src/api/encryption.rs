//! The key of an encrypted store.

use smolsoup_storage::Error::NotEncrypted;
use smolsoup_storage::Key;

use super::store::Store;
use super::transaction::Transaction;
use crate::error::Result;

/// # Encryption
impl Transaction {
    /// Whether its store is encrypted.
    pub fn is_encrypted(&self) -> bool {
        self.shared().is_encrypted()
    }
}

/// # Encryption
impl Store {
    /// Whether the store is [encrypted](crate::OpenOptions::key).
    pub fn is_encrypted(&self) -> bool {
        self.shared().is_encrypted()
    }

    /// How much decrypted data is in memory for this store and its snapshots. It is 0 if the store is not encrypted.
    pub fn plaintext_bytes(&self) -> u64 {
        self.shared().pager().plaintext_bytes().unwrap_or(0)
    }

    /// Gives an encrypted store another key or password, atomically and without rewriting its data.
    ///
    /// Processes that have the store open go on. Whoever has the old key and an old copy of the file can still
    /// work out the data key, so to shut someone out, [compact with a new one](crate::CopyOptions::encrypt).
    ///
    /// # Errors
    /// If the store is not encrypted or is read-only. After an error of the disk, just one of the two keys opens it.
    pub fn change_key(&self, key: &Key) -> Result<()> {
        let pager = self.shared().pager();
        let current =
            pager.encryption().ok_or_else(|| NotEncrypted { path: pager.path().into() })?;
        let wrapped = current.rewrapped(key, pager.path())?.wrapped();
        pager.change_key(&self.shared().begin(self.patience())?.0, wrapped)?;
        Ok(pager.require_in_place()?)
    }
}
