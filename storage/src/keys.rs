//! The two copies of an encrypted file's wrapped key: reading, checking and changing them.

use crate::budget::Budget;
use crate::file::StoreFile;
use crate::format::header::Header;
use crate::format::key_sector::{KeySector, OFFSETS};
use crate::format::record::RecordCipher;
use crate::{Encryption, Error, OpenOptions, Result};

/// What an encrypted file that is open has.
pub(crate) struct Unlocked {
    pub encryption: Encryption,
    pub records: RecordCipher,
    pub budget: std::sync::Arc<Budget>,
}

impl Unlocked {
    pub fn new(encryption: Encryption, header: &Header, budget_bytes: usize) -> Self {
        let records = RecordCipher::new(encryption.cipher().clone(), header);
        Self { encryption, records, budget: Budget::new(budget_bytes, header.page_size) }
    }
}

fn both(file: &StoreFile) -> Result<[Option<KeySector>; 2]> {
    let read = |offset| file.read(offset, KeySector::BYTES).map(|bytes| KeySector::decode(&bytes));
    Ok([read(OFFSETS[0])?, read(OFFSETS[1])?])
}

/// The copy that counts, if either is sound.
pub(crate) fn read(file: &StoreFile) -> Result<Option<KeySector>> {
    Ok(both(file)?.into_iter().flatten().next())
}

/// Refuses a key that does not fit the file, and a file that is not encrypted if there is a key.
pub(crate) fn unlock(file: &StoreFile, header: &Header, options: &OpenOptions) -> Result<()> {
    if !header.is_encrypted {
        return options
            .key
            .as_ref()
            .map_or(Ok(()), |_| Err(Error::NotEncrypted { path: file.path().into() }));
    }
    let sector = read(file)?.ok_or_else(|| Error::KeyLost { path: file.path().into() })?;
    let encryption = sector.key.unlock(options.key.as_ref(), file.path())?;
    file.set_unlocked(Unlocked::new(encryption, header, options.budget_bytes));
    Ok(())
}

/// With the wrapping that the file has now, which another process may have changed.
pub(crate) fn encryption(file: &StoreFile) -> Option<Encryption> {
    let own = &file.unlocked()?.encryption;
    let current = read(file)
        .ok()
        .flatten()
        .and_then(|sector| sector.key.unlock(Some(&own.as_key()), file.path()).ok());
    Some(current.unwrap_or_else(|| own.clone()))
}

pub(crate) fn problems(file: &StoreFile) -> Result<Vec<String>> {
    let copies =
        file.unlocked().map(|_| both(file)).transpose()?.into_iter().flatten().zip(OFFSETS);
    let damaged = copies.filter(|(copy, _)| copy.is_none());
    Ok(damaged
        .map(|(_, offset)| format!("the copy of the key at byte {offset} is damaged"))
        .collect())
}

/// Makes the copies equal, after damage or a change that was cut short. The file must have been synced.
pub(crate) fn mend(file: &StoreFile) -> Result<()> {
    match file.unlocked().map(|_| both(file)).transpose()? {
        Some([Some(first), second]) if second != Some(first) => write(file, OFFSETS[1], &first),
        Some([None, Some(second)]) => write(file, OFFSETS[0], &second),
        _ => Ok(()),
    }
}

/// Each copy is whole on disk while the other is written, and the change takes place with the first.
pub(crate) fn change(file: &StoreFile, sector: &KeySector) -> Result<()> {
    file.sync()?;
    mend(file)?;
    OFFSETS.into_iter().try_for_each(|offset| write(file, offset, sector))
}

fn write(file: &StoreFile, offset: u64, sector: &KeySector) -> Result<()> {
    file.write(offset, &sector.encode()).and_then(|()| file.sync())
}
