//! Making sure that there is a disk behind the files, and that reads go to it.
#![allow(unsafe_code)]

pub use platform::{CAN_EVICT, evict, is_in_memory};

#[cfg(target_os = "linux")]
mod platform {
    use std::fs::File;
    use std::io;
    use std::mem::MaybeUninit;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    pub const CAN_EVICT: bool = true;

    /// Drops a file from the page cache. Pages that some process has mapped stay.
    pub fn evict(path: &Path) -> io::Result<()> {
        let file = File::open(path)?;
        // Dirty pages would stay too.
        file.sync_all()?;
        // SAFETY: the descriptor is open, and the call is passed no memory.
        match unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) } {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    /// Whether a folder is on tmpfs, where a sync costs nothing.
    pub fn is_in_memory(folder: &Path) -> io::Result<bool> {
        let folder = File::open(folder)?;
        let mut status = MaybeUninit::uninit();
        // SAFETY: the descriptor is open, and `status` has room for what the call writes.
        if unsafe { libc::fstatfs(folder.as_raw_fd(), status.as_mut_ptr()) } != 0 {
            return Err(io::Error::last_os_error());
        }
        // SAFETY: the call succeeded, so it filled `status`.
        Ok(unsafe { status.assume_init() }.f_type == libc::TMPFS_MAGIC)
    }
}

#[cfg(not(target_os = "linux"))]
mod platform {
    use std::io;
    use std::path::Path;

    pub const CAN_EVICT: bool = false;

    pub fn evict(_: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn is_in_memory(_: &Path) -> io::Result<bool> {
        Ok(false)
    }
}
