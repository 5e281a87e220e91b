//! Windows.

use std::fs::{File, Metadata};
use std::io;
use std::ops::Range;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use parking_lot::Mutex;
use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, GetFileInformationByHandle,
    LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx, UnlockFileEx,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::LockKind;

/// The byte-range locks of one opening of a file.
///
/// Windows releases a lock only by its exact range, so the ranges are remembered.
#[derive(Default)]
pub(crate) struct RangeLocks {
    held: Mutex<Vec<Range<u64>>>,
}

impl RangeLocks {
    /// Returns false if another opener is in the way.
    pub fn try_lock(&self, file: &File, range: Range<u64>, kind: LockKind) -> io::Result<bool> {
        let locked = try_lock_exactly(file, &range, kind)?;
        self.held.lock().extend(locked.then_some(range));
        Ok(locked)
    }

    pub fn lock(&self, file: &File, range: Range<u64>, kind: LockKind) -> io::Result<()> {
        lock_exactly(file, &range, kind, 0)?;
        self.held.lock().push(range);
        Ok(())
    }

    pub fn unlock(&self, file: &File, range: Range<u64>) -> io::Result<()> {
        let mut held = self.held.lock();
        let overlaps = |lock: &Range<u64>| lock.start < range.end && range.start < lock.end;
        while let Some(index) = held.iter().position(overlaps) {
            let whole = held[index].clone();
            // Only shared locks span several bytes, and those may overlap: lock what stays first.
            for rest in [whole.start..range.start, range.end..whole.end] {
                if !rest.is_empty() {
                    lock_exactly(file, &rest, LockKind::Shared, 0)?;
                    held.push(rest);
                }
            }
            unlock_exactly(file, &whole)?;
            held.swap_remove(index);
        }
        Ok(())
    }

    /// All of `range`, if a lock on it would fail: Windows cannot say which part is in the way.
    pub fn conflict(
        &self,
        file: &File,
        range: Range<u64>,
        kind: LockKind,
    ) -> io::Result<Option<Range<u64>>> {
        if !try_lock_exactly(file, &range, kind)? {
            return Ok(Some(range));
        }
        unlock_exactly(file, &range).map(|()| None)
    }
}

fn try_lock_exactly(file: &File, range: &Range<u64>, kind: LockKind) -> io::Result<bool> {
    match lock_exactly(file, range, kind, LOCKFILE_FAIL_IMMEDIATELY) {
        Err(error) if error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32) => Ok(false),
        other => other.map(|()| true),
    }
}

fn lock_exactly(file: &File, range: &Range<u64>, kind: LockKind, flags: u32) -> io::Result<()> {
    let flags = flags | if kind == LockKind::Exclusive { LOCKFILE_EXCLUSIVE_LOCK } else { 0 };
    let (mut start, low, high) = describe(range);
    // SAFETY: the handle is open and synchronous, so `start` is not used after the call.
    succeeded(unsafe { LockFileEx(file.as_raw_handle(), flags, 0, low, high, &mut start) })
}

fn unlock_exactly(file: &File, range: &Range<u64>) -> io::Result<()> {
    let (mut start, low, high) = describe(range);
    // SAFETY: the handle is open and synchronous, so `start` is not used after the call.
    succeeded(unsafe { UnlockFileEx(file.as_raw_handle(), 0, low, high, &mut start) })
}

/// A range as the lock calls take it: its start, and the halves of its length.
fn describe(range: &Range<u64>) -> (OVERLAPPED, u32, u32) {
    let mut start = OVERLAPPED::default();
    start.Anonymous.Anonymous.Offset = range.start as u32;
    start.Anonymous.Anonymous.OffsetHigh = (range.start >> 32) as u32;
    let len = range.end - range.start;
    (start, len as u32, (len >> 32) as u32)
}

fn succeeded(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(crate) fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    repeat_until(buffer.len(), |done| file.seek_read(&mut buffer[done..], offset + done as u64))
}

pub(crate) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    repeat_until(bytes.len(), |done| file.seek_write(&bytes[done..], offset + done as u64))
}

fn repeat_until(len: usize, mut step: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut done = 0;
    while done < len {
        match step(done)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            bytes => done += bytes,
        }
    }
    Ok(())
}

/// A read-only mapping cannot reach past the end of the file.
pub(crate) fn mapping_bytes(file_bytes: u64) -> u64 {
    file_bytes
}

pub(crate) fn path_names_file(path: &Path, file: &File) -> io::Result<bool> {
    Ok(identity(&File::open(path)?)? == identity(file)?)
}

/// Bytes that stay the same through renames and restarts.
pub(crate) fn lasting_identity(file: &File) -> io::Result<Vec<u8>> {
    Ok(identity(file)?.map(u32::to_le_bytes).concat())
}

fn identity(file: &File) -> io::Result<[u32; 3]> {
    let mut found = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and `found` is the structure that the call fills in.
    succeeded(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut found) })?;
    Ok([found.dwVolumeSerialNumber, found.nFileIndexHigh, found.nFileIndexLow])
}

pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder)?.sync_all()
}

/// A new file inherits its folder's access list, and only an administrator may give it away.
pub(crate) fn copy_owner(_: &Metadata, _: &File) {}

pub(crate) fn start_write_back(_: &File, _: Range<u64>) {}

pub(crate) fn split_huge_page(_: &memmap2::MmapRaw, _: usize) {}

pub(crate) fn create_unnamed(_: &Path) -> Option<File> {
    None
}

pub(crate) fn link_unnamed(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}
