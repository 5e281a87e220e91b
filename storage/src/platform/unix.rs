//! Linux and macOS.

use std::ffi::CString;
use std::fs::{self, File, Metadata};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, fchown};
use std::path::Path;
use std::time::UNIX_EPOCH;

use memmap2::MmapRaw;

use super::LockKind;

/// The byte-range locks of one opening of a file. The kernel keeps all their state.
#[derive(Default)]
pub(crate) struct RangeLocks {}

impl RangeLocks {
    /// Returns false if another opener is in the way.
    pub fn try_lock(&self, file: &File, range: Range<u64>, kind: LockKind) -> io::Result<bool> {
        match fcntl_lock(file, libc::F_OFD_SETLK, range, Some(kind)) {
            Ok(_) => Ok(true),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                Ok(false)
            }
            Err(error) => Err(error),
        }
    }

    pub fn lock(&self, file: &File, range: Range<u64>, kind: LockKind) -> io::Result<()> {
        fcntl_lock(file, libc::F_OFD_SETLKW, range, Some(kind)).map(drop)
    }

    pub fn unlock(&self, file: &File, range: Range<u64>) -> io::Result<()> {
        fcntl_lock(file, libc::F_OFD_SETLK, range, None).map(drop)
    }

    /// Some part of `range` where another opener would be in the way of a lock, if there is one.
    pub fn conflict(
        &self,
        file: &File,
        range: Range<u64>,
        kind: LockKind,
    ) -> io::Result<Option<Range<u64>>> {
        let found = fcntl_lock(file, libc::F_OFD_GETLK, range.clone(), Some(kind))?;
        let start = found.l_start as u64;
        let end = if found.l_len == 0 { u64::MAX } else { start + found.l_len as u64 };
        Ok((found.l_type != lock_type(None)).then(|| start.max(range.start)..end.min(range.end)))
    }
}

fn lock_type(kind: Option<LockKind>) -> libc::c_short {
    (match kind {
        Some(LockKind::Shared) => libc::F_RDLCK,
        Some(LockKind::Exclusive) => libc::F_WRLCK,
        None => libc::F_UNLCK,
    }) as _
}

fn fcntl_lock(
    file: &File,
    command: libc::c_int,
    range: Range<u64>,
    kind: Option<LockKind>,
) -> io::Result<libc::flock> {
    // SAFETY: `flock` holds only integers, for which zero is valid.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    lock.l_type = lock_type(kind);
    lock.l_whence = libc::SEEK_SET as _;
    lock.l_start = range.start as _;
    lock.l_len = (range.end - range.start) as _;
    // SAFETY: the descriptor is open, and each lock command takes a pointer to one `flock`.
    while unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } == -1 {
        let error = io::Error::last_os_error();
        if error.kind() != io::ErrorKind::Interrupted {
            return Err(error);
        }
    }
    Ok(lock)
}

pub(crate) fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

pub(crate) fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

/// A mapping may reach past the end of the file, which leaves the file room to grow.
pub(crate) fn mapping_bytes(file_bytes: u64) -> u64 {
    (file_bytes * 2).next_power_of_two().max(1 << 30)
}

pub(crate) fn path_names_file(path: &Path, file: &File) -> io::Result<bool> {
    let (named, open) = (fs::metadata(path)?, file.metadata()?);
    Ok((named.dev(), named.ino()) == (open.dev(), open.ino()))
}

/// Bytes that stay the same through renames and restarts. Inode numbers are reused, and those of
/// devices can change, so the time of birth is preferred.
pub(crate) fn lasting_identity(file: &File) -> io::Result<Vec<u8>> {
    let found = file.metadata()?;
    let birth = found.created().ok().and_then(|birth| birth.duration_since(UNIX_EPOCH).ok());
    let birth = birth.map_or(found.dev(), |birth| birth.as_nanos() as u64);
    Ok([found.ino(), birth].map(u64::to_le_bytes).concat())
}

pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    match File::open(folder)?.sync_all() {
        // Some file systems have no such call, and nothing better to offer.
        Err(error) if matches!(error.raw_os_error(), Some(libc::EINVAL | libc::ENOTSUP)) => Ok(()),
        other => other,
    }
}

/// Gives `file` the owner and the group of `model`, as far as this user may.
pub(crate) fn copy_owner(model: &Metadata, file: &File) {
    let _ = fchown(file, Some(model.uid()), Some(model.gid()))
        .or_else(|_| fchown(file, None, Some(model.gid())));
}

/// Asks the kernel to start writing a range out, so that the next sync has less to wait for.
#[cfg(target_os = "linux")]
pub(crate) fn start_write_back(file: &File, range: Range<u64>) {
    let (offset, len) = (range.start as _, (range.end - range.start) as _);
    // SAFETY: the call takes no pointers. The next sync reports any write that fails.
    unsafe { libc::sync_file_range(file.as_raw_fd(), offset, len, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn start_write_back(_: &File, _: Range<u64>) {}

/// Splits the huge page that caches `offset`, if it is clean and no other process maps it.
#[cfg(target_os = "linux")]
pub(crate) fn split_huge_page(map: &MmapRaw, offset: usize) {
    assert!(offset < map.len());
    let address = map.as_mut_ptr().wrapping_add(offset / 4096 * 4096).cast();
    // Linux splits a mapped huge page when told that only a part of it is cold.
    for advice in [libc::MADV_POPULATE_READ, libc::MADV_COLD] {
        // SAFETY: the address lies in the mapping, and neither advice changes its contents.
        unsafe { libc::madvise(address, 1, advice) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn split_huge_page(_: &MmapRaw, _: usize) {}

/// A file with no name that [`link_unnamed`] can name later, where the system has such files.
#[cfg(target_os = "linux")]
pub(crate) fn create_unnamed(folder: &Path) -> Option<File> {
    use std::os::unix::fs::OpenOptionsExt;

    let mut options = File::options();
    let file = options.read(true).write(true).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
    fs::metadata(descriptor_path(&file)).is_ok().then_some(file)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn create_unnamed(_: &Path) -> Option<File> {
    None
}

pub(crate) fn link_unnamed(file: &File, path: &Path) -> io::Result<()> {
    let from = CString::new(descriptor_path(file))?;
    let to = CString::new(path.as_os_str().as_bytes())?;
    let (here, follow) = (libc::AT_FDCWD, libc::AT_SYMLINK_FOLLOW);
    // SAFETY: both strings end in NUL and outlive the call.
    match unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), follow) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

fn descriptor_path(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}
