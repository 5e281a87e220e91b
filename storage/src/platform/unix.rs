//! Linux and macOS.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use memmap2::MmapRaw;

use super::LockKind;

/// The byte-range locks of one opening of a file. The kernel keeps all their state.
#[derive(Default)]
pub(crate) struct RangeLocks {}

impl RangeLocks {
    pub const FINDS_EXACT_CONFLICTS: bool = true;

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

/// That of a huge page, which only an aligned mapping can use.
pub(crate) const MAPPING_ALIGNMENT: u64 = 2 << 20;

/// It is 16 KiB on phones and on Apple's computers.
pub(crate) fn memory_page_bytes() -> usize {
    // SAFETY: it only reads a constant of the system.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// How far a mapping reaches past the end of the file.
pub(crate) fn room_to_grow(file_bytes: u64) -> u64 {
    (file_bytes / 8).max(16 << 20)
}

/// Tells the files that exist at one time apart.
pub(crate) type FileIdentity = [u64; 2];

pub(crate) fn identity(file: &File) -> io::Result<FileIdentity> {
    Ok(examine(file)?.0)
}

pub(crate) fn identity_at(path: &Path) -> io::Result<FileIdentity> {
    #[cfg(target_os = "linux")]
    if let Some((identity, _)) = statx::without_times(statx::CWD, path) {
        return Ok(identity);
    }
    fs::metadata(path).map(|found| [found.dev(), found.ino()])
}

pub(crate) fn file_bytes(file: &File) -> io::Result<u64> {
    Ok(examine(file)?.1)
}

fn examine(file: &File) -> io::Result<(FileIdentity, u64)> {
    #[cfg(target_os = "linux")]
    if let Some(found) = statx::without_times(file, Path::new("")) {
        return Ok(found);
    }
    file.metadata().map(|found| ([found.dev(), found.ino()], found.len()))
}

/// Linux is asked directly, since what the standard library can tell of a file depends on the C library.
#[cfg(target_os = "linux")]
mod statx {
    use std::fs::File;
    use std::os::fd::AsFd;
    use std::path::Path;

    pub(super) use rustix::fs::CWD;
    use rustix::fs::{AtFlags, Statx, StatxFlags, makedev, statx};

    use super::FileIdentity;

    /// An empty `path` means `from` itself.
    fn ask(from: impl AsFd, path: &Path, wanted: StatxFlags) -> Option<Statx> {
        let found = statx(from, path, AtFlags::EMPTY_PATH, wanted).ok()?;
        StatxFlags::from_bits_retain(found.stx_mask).contains(wanted).then_some(found)
    }

    /// A file's identity and length. Once its times have been asked for, Linux records a new one at the next
    /// write, which makes a small commit half as slow again.
    pub(super) fn without_times(from: impl AsFd, path: &Path) -> Option<(FileIdentity, u64)> {
        let found = ask(from, path, StatxFlags::INO | StatxFlags::SIZE)?;
        let device = makedev(found.stx_dev_major, found.stx_dev_minor);
        Some(([device, found.stx_ino], found.stx_size))
    }

    pub(super) fn birth_nanos(file: &File) -> Option<u64> {
        let birth = ask(file, Path::new(""), StatxFlags::BTIME)?.stx_btime;
        let seconds = u64::try_from(birth.tv_sec).ok()?;
        Some(seconds.wrapping_mul(1_000_000_000).wrapping_add(birth.tv_nsec.into()))
    }
}

#[cfg(target_os = "linux")]
use statx::birth_nanos;

#[cfg(not(target_os = "linux"))]
fn birth_nanos(file: &File) -> Option<u64> {
    let birth = file.metadata().ok()?.created().ok()?;
    Some(birth.duration_since(std::time::UNIX_EPOCH).ok()?.as_nanos() as u64)
}

pub(crate) fn link_count(file: &File) -> io::Result<u64> {
    Ok(file.metadata()?.nlink())
}

/// Bytes that stay the same through renames and restarts, in the form that counts and in the form for when the
/// time of birth cannot be had. Inode numbers are reused, and those of devices can change, so that time is
/// preferred.
pub(crate) fn lasting_identities(file: &File) -> io::Result<[Vec<u8>; 2]> {
    let [device, inode] = identity(file)?;
    let birth = birth_nanos(file).unwrap_or(device);
    Ok([birth, device].map(|other| [inode, other].map(u64::to_le_bytes).concat()))
}

/// The same file, opened afresh for reading, where the system can do that without its name.
///
/// A mapping holds the locks of the opening that it was made from, in a forked child too. And an overlay file
/// system copies a file when it is first written to, while older openings go on showing the original.
pub(crate) fn reopen_to_map(file: &File) -> Option<File> {
    let has_paths = cfg!(any(target_os = "linux", target_os = "android"));
    has_paths.then(|| File::open(descriptor_path(file)).ok())?
}

/// Here a sync holds up no other call on its descriptor.
pub(crate) fn reopen_to_sync(_: &File) -> Option<File> {
    None
}

/// This is `fdatasync` on Linux, and `F_FULLFSYNC` on macOS.
pub(crate) fn sync_data(file: &File) -> io::Result<()> {
    file.sync_data().or_else(|error| plain_sync(file, error))
}

pub(crate) fn sync_all(file: &File) -> io::Result<()> {
    file.sync_all().or_else(|error| plain_sync(file, error))
}

/// Some of macOS's file systems lack `F_FULLFSYNC`, and have nothing better than `fsync`.
fn plain_sync(file: &File, error: io::Error) -> io::Result<()> {
    if !cfg!(target_vendor = "apple") || !is_unsupported(&error) {
        return Err(error);
    }
    // SAFETY: the call takes no pointers.
    succeeded(unsafe { libc::fsync(file.as_raw_fd()) })
}

pub(super) fn is_unsupported(error: &io::Error) -> bool {
    let codes = [libc::EINVAL, libc::ENOTSUP, libc::EOPNOTSUPP, libc::ENOTTY];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}

pub(super) fn succeeded(result: libc::c_int) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

pub(crate) fn sync_folder(file: &File, folder: &Path) -> io::Result<()> {
    // A folder that cannot be listed cannot be opened either, and one that was renamed is not found.
    let Ok(folder) = File::open(folder) else { return sync_file_system(file) };
    // Some file systems have no such call, and nothing better to offer.
    sync_all(&folder).or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
}

#[cfg(target_os = "linux")]
fn sync_file_system(file: &File) -> io::Result<()> {
    // SAFETY: the call takes no pointers.
    succeeded(unsafe { libc::syncfs(file.as_raw_fd()) })
}

#[cfg(not(target_os = "linux"))]
fn sync_file_system(file: &File) -> io::Result<()> {
    // SAFETY: the call takes no arguments.
    unsafe { libc::sync() };
    sync_all(file)
}

pub(crate) fn new_file_options(is_private: bool) -> fs::OpenOptions {
    let mut options = File::options();
    options.read(true).write(true).mode(if is_private { 0o600 } else { 0o666 });
    options
}

pub(crate) fn rename_unless_taken(from: &Path, to: &Path) -> io::Result<()> {
    let mut from = tempfile::TempPath::try_from_path(from)?;
    from.disable_cleanup(true);
    from.persist_noclobber(to).map_err(|refusal| refusal.error)
}

/// Asks the kernel to start writing a range out, so that the next sync has less to wait for.
#[cfg(target_os = "linux")]
pub(crate) fn start_write_back(file: &File, range: Range<u64>) {
    let offset = range.start as _;
    let len = (range.end - range.start) as _;
    // SAFETY: the call takes no pointers. The next sync reports any write that fails.
    unsafe { libc::sync_file_range(file.as_raw_fd(), offset, len, libc::SYNC_FILE_RANGE_WRITE) };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn start_write_back(_: &File, _: Range<u64>) {}

/// Starts to read a part of a mapping from the disk. It is only a hint.
pub(crate) fn will_need(map: &MmapRaw, offset: usize, len: usize) {
    _ = map.advise_range(memmap2::Advice::WillNeed, offset, len);
}

/// Splits the huge page that caches `offset`, if it is clean and no other process maps it.
#[cfg(target_os = "linux")]
pub(crate) fn split_huge_page(map: &MmapRaw, offset: usize) {
    assert!(offset < map.len());
    let address = map.as_mut_ptr().wrapping_add(offset - offset % memory_page_bytes()).cast();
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
pub(crate) fn create_unnamed(folder: &Path, is_private: bool) -> Option<File> {
    let file = new_file_options(is_private).custom_flags(libc::O_TMPFILE).open(folder).ok()?;
    fs::metadata(descriptor_path(&file)).is_ok().then_some(file)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn create_unnamed(_: &Path, _: bool) -> Option<File> {
    None
}

pub(crate) fn link_unnamed(file: &File, path: &Path) -> io::Result<()> {
    let from = CString::new(descriptor_path(file))?;
    let to = CString::new(path.as_os_str().as_bytes())?;
    let here = libc::AT_FDCWD;
    let follow = libc::AT_SYMLINK_FOLLOW;
    // SAFETY: both strings end in NUL and outlive the call.
    succeeded(unsafe { libc::linkat(here, from.as_ptr(), here, to.as_ptr(), follow) })
}

fn descriptor_path(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Asks for the start of an anonymous mapping to be kept in huge pages. It is only a hint.
#[cfg(target_os = "linux")]
pub(crate) fn use_huge_pages(map: &MmapRaw, len: usize) {
    /// Not every C library names it.
    const MADV_COLLAPSE: libc::c_int = 25;
    assert!(len <= map.len());
    for advice in [libc::MADV_HUGEPAGE, MADV_COLLAPSE].into_iter().filter(|_| len > 0) {
        // SAFETY: the range lies in the mapping, and neither advice changes its contents.
        unsafe { libc::madvise(map.as_mut_ptr().cast(), len, advice) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn use_huge_pages(_: &MmapRaw, _: usize) {}
