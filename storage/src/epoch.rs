//! Noticing that the file was overwritten by a copy of the same store that has gone its own way.
//!
//! Such a copy can have any commit number, so the slots cannot tell it from another writer's work. The header
//! therefore holds an [`Epoch`], which never changes for someone who has the file open:
//!
//! - Before its first write, a writer starts a new epoch if nobody else has the file open.
//! - It always does so if the epoch was started in another file, which is what it finds in a copy.
//!
//! So the only change that an opener can rightly see is from another file's epoch to one of this file.

use parking_lot::Mutex;

use crate::file::StoreFile;
use crate::format::header::{EPOCH_AT, Epoch};
use crate::{Error, Result};

/// The epoch that an opener has seen. It is `None` until the opener holds the lock that keeps the epoch still.
#[derive(Default)]
pub(crate) struct EpochWatch(Mutex<Option<Epoch>>);

impl EpochWatch {
    /// Refuses a file whose epoch is not the one that this opener has seen.
    pub fn require_same(&self, file: &StoreFile) -> Result<()> {
        let mut known = self.0.lock();
        if known.is_none() && !file.locks().try_share_epoch()? {
            // A writer is starting an epoch just now. The next look will find it.
            return Ok(());
        }
        let found = read(file)?;
        if let Some(known) = *known
            && known != found
            && (file.has_id(known.file) || !file.has_id_now(found.file))
        {
            return Err(Error::Overwritten { path: file.path().into() });
        }
        *known = Some(found);
        Ok(())
    }

    /// Starts a new epoch, unless other openers rely on the present one. The caller holds the write lock.
    pub fn renew(&self, file: &StoreFile) -> Result<()> {
        self.require_same(file)?;
        let is_of_this_file = file.has_id(read(file)?.file);
        let mut known = self.0.lock();
        let written = file.locks().with_epoch_unshared(|is_alone| {
            if is_of_this_file && !is_alone {
                return Ok(());
            }
            let random = getrandom::u64().map_err(std::io::Error::from);
            let random = random.map_err(Error::io(file.path(), "make an id for"))?;
            file.write(EPOCH_AT as u64, &Epoch { file: file.id(), random }.encode())
        });
        // A write that fails may have been carried out in part.
        *known = read(file).ok();
        written
    }
}

fn read(file: &StoreFile) -> Result<Epoch> {
    let mut bytes = [0; Epoch::BYTES];
    file.read_into(EPOCH_AT as u64, &mut bytes)?;
    Ok(Epoch::decode(bytes))
}
