//! Windows.

use std::fs::{File, OpenOptions};
use std::io;
use std::ops::Range;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::{FileExt, OpenOptionsExt};
use std::os::windows::io::{AsRawHandle, FromRawHandle};
use std::path::Path;

use parking_lot::Mutex;
use windows_sys::Win32::Foundation::{
    ERROR_INVALID_FUNCTION, ERROR_LOCK_VIOLATION, ERROR_NOT_SUPPORTED, GENERIC_READ, GENERIC_WRITE,
    INVALID_HANDLE_VALUE,
};
use windows_sys::Win32::Security::{
    DACL_SECURITY_INFORMATION, GetKernelObjectSecurity, SE_DACL_PROTECTED, SetKernelObjectSecurity,
    SetSecurityDescriptorControl,
};
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, FILE_SHARE_DELETE, FILE_SHARE_READ,
    FILE_SHARE_WRITE, FILE_STANDARD_INFO, FileStandardInfo, GetFileInformationByHandle,
    GetFileInformationByHandleEx, LOCKFILE_EXCLUSIVE_LOCK, LOCKFILE_FAIL_IMMEDIATELY, LockFileEx,
    MoveFileExW, ReOpenFile, UnlockFileEx, WRITE_DAC,
};
use windows_sys::Win32::System::IO::OVERLAPPED;

use super::LockKind;

/// The byte-range locks of one opening of a file.
///
/// Windows releases a lock only by its exact range, so the ranges are remembered.
#[derive(Default)]
pub(crate) struct RangeLocks {
    held: Mutex<Vec<(Range<u64>, LockKind)>>,
}

impl RangeLocks {
    pub const FINDS_EXACT_CONFLICTS: bool = false;

    /// Returns false if another opener is in the way.
    pub fn try_lock(&self, file: &File, range: Range<u64>, kind: LockKind) -> io::Result<bool> {
        if self.holds_exclusively(&range, kind) {
            return Ok(true);
        }
        let locked = try_lock_exactly(file, &range, kind)?;
        if locked {
            self.held.lock().push((range, kind));
        }
        Ok(locked)
    }

    pub fn lock(&self, file: &File, range: Range<u64>, kind: LockKind) -> io::Result<()> {
        if self.holds_exclusively(&range, kind) {
            return Ok(());
        }
        lock_exactly(file, &range, kind, 0)?;
        self.held.lock().push((range, kind));
        Ok(())
    }

    /// Taking such a lock again does nothing on Unix, while on Windows it would wait for itself.
    fn holds_exclusively(&self, range: &Range<u64>, kind: LockKind) -> bool {
        kind == LockKind::Exclusive && self.held.lock().contains(&(range.clone(), kind))
    }

    pub fn unlock(&self, file: &File, range: Range<u64>) -> io::Result<()> {
        let mut held = self.held.lock();
        let overlaps =
            |(lock, _): &(Range<u64>, _)| lock.start < range.end && range.start < lock.end;
        while let Some(index) = held.iter().position(overlaps) {
            let whole = held[index].0.clone();
            // Only shared locks span several bytes, and those may overlap: lock what stays first.
            for rest in [whole.start..range.start, range.end..whole.end] {
                if !rest.is_empty() {
                    lock_exactly(file, &rest, LockKind::Shared, 0)?;
                    held.push((rest, LockKind::Shared));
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

pub(crate) const MAPPING_ALIGNMENT: u64 = 64 << 10;

pub(crate) fn memory_page_bytes() -> usize {
    4 << 10
}

/// A read-only mapping cannot reach past the end of the file.
pub(crate) fn room_to_grow(_: u64) -> u64 {
    0
}

pub(crate) fn file_bytes(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.len())
}

/// Tells the files that exist at one time apart.
pub(crate) type FileIdentity = [u32; 3];

pub(crate) fn identity(file: &File) -> io::Result<FileIdentity> {
    information(file)
        .map(|found| [found.dwVolumeSerialNumber, found.nFileIndexHigh, found.nFileIndexLow])
}

pub(crate) fn identity_at(path: &Path) -> io::Result<FileIdentity> {
    identity(&File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?)
}

/// Bytes that stay the same through renames and restarts. Both forms are one here.
pub(crate) fn lasting_identities(file: &File) -> io::Result<[Vec<u8>; 2]> {
    let bytes = identity(file)?.map(u32::to_le_bytes).concat();
    Ok([bytes.clone(), bytes])
}

/// Here a mapping holds no locks, and always shows the file as it is.
pub(crate) fn reopen_to_map(_: &File) -> Option<File> {
    None
}

/// A second handle for syncs. Windows carries out the calls on one handle one after another, so every read and
/// lock would otherwise wait for the disk. A flush covers what was written through any handle of the file.
///
/// A temporary file cannot be opened again, and is never synced.
pub(crate) fn reopen_to_sync(file: &File) -> Option<File> {
    let access = GENERIC_READ | GENERIC_WRITE;
    let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
    // SAFETY: the handle is open, and the call takes no pointers.
    let handle = unsafe { ReOpenFile(file.as_raw_handle(), access, sharing, 0) };
    // SAFETY: a handle that the call has just opened belongs to nothing else.
    (handle != INVALID_HANDLE_VALUE).then(|| unsafe { File::from_raw_handle(handle) })
}

/// A file that is to be deleted once it is closed has none.
pub(crate) fn link_count(file: &File) -> io::Result<u64> {
    let mut found = FILE_STANDARD_INFO::default();
    let buffer = (&raw mut found).cast();
    let len = size_of_val(&found) as u32;
    // SAFETY: the handle is open, and the buffer is the structure that this class fills in.
    succeeded(unsafe {
        GetFileInformationByHandleEx(file.as_raw_handle(), FileStandardInfo, buffer, len)
    })?;
    Ok(if found.DeletePending { 0 } else { found.NumberOfLinks.into() })
}

fn information(file: &File) -> io::Result<BY_HANDLE_FILE_INFORMATION> {
    let mut found = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and `found` is the structure that the call fills in.
    succeeded(unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut found) })?;
    Ok(found)
}

pub(crate) fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data()
}

pub(crate) fn sync_all(file: &File) -> io::Result<()> {
    file.sync_all()
}

/// Flushing the file flushes NTFS's log too, so that will do where the folder cannot be opened.
pub(crate) fn sync_folder(file: &File, folder: &Path) -> io::Result<()> {
    match File::options().write(true).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(folder) {
        Ok(folder) => folder.sync_all(),
        Err(_) => file.sync_all(),
    }
}

/// A private file is one whose access list is yet to be set.
pub(crate) fn new_file_options(is_private: bool) -> OpenOptions {
    let mut options = File::options();
    options
        .read(true)
        .write(true)
        .access_mode(GENERIC_READ | GENERIC_WRITE | if is_private { WRITE_DAC } else { 0 });
    options
}

/// The folder for temporary files is each user's own.
pub(crate) fn make_private(_: &File) -> io::Result<()> {
    Ok(())
}

/// Gives `copy` the access list of `original`, and keeps its folder's from being added to that.
pub(crate) fn copy_access(
    original: &File,
    _replaced: Option<&File>,
    copy: &File,
) -> io::Result<()> {
    // An access list is under 64 KiB, and the descriptor around it must be aligned.
    let mut descriptor = vec![0_u64; 10 << 10];
    let mut needed_bytes = 0;
    let list = descriptor.as_mut_ptr().cast();
    let len = size_of_val(&descriptor[..]) as u32;
    // SAFETY: the handles are open, and the buffer has the length that is given. The first call
    // makes it a descriptor, and the others are not reached unless it has.
    let copied = unsafe {
        succeeded(GetKernelObjectSecurity(
            original.as_raw_handle(),
            DACL_SECURITY_INFORMATION,
            list,
            len,
            &mut needed_bytes,
        ))
        .and_then(|()| {
            succeeded(SetSecurityDescriptorControl(list, SE_DACL_PROTECTED, SE_DACL_PROTECTED))
        })
        .and_then(|()| {
            succeeded(SetKernelObjectSecurity(
                copy.as_raw_handle(),
                DACL_SECURITY_INFORMATION,
                list,
            ))
        })
    };
    // FAT has no access lists.
    copied.or_else(|error| match error.raw_os_error().map(|code| code as u32) {
        Some(ERROR_NOT_SUPPORTED | ERROR_INVALID_FUNCTION) => Ok(()),
        _ => Err(error),
    })
}

pub(crate) fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<()> {
    let [from, to] =
        [from, to].map(|path| path.as_os_str().encode_wide().chain([0]).collect::<Vec<_>>());
    // SAFETY: both strings end in NUL and outlive the call.
    succeeded(unsafe { MoveFileExW(from.as_ptr(), to.as_ptr(), 0) })
}

pub(crate) fn start_write_back(_: &File, _: Range<u64>) {}

pub(crate) fn split_huge_page(_: &memmap2::MmapRaw, _: usize) {}

pub(crate) fn will_need(_: &memmap2::MmapRaw, _: usize, _: usize) {}

pub(crate) fn create_unnamed(_: &Path, _: bool) -> Option<File> {
    None
}

pub(crate) fn link_unnamed(_: &File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub(crate) fn use_huge_pages(_: &memmap2::MmapRaw, _: usize) {}
