//! Who may open a file, on Linux and macOS.

use std::fs::{File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

use super::unix::{is_unsupported, succeeded};

const OWNER: u32 = 0o700;

pub(crate) fn make_private(file: &File) -> io::Result<()> {
    set_mode(file, 0o600)
}

/// Opens the private file `copy` to those who may open `original`, within the mode of `replaced`.
pub(crate) fn copy_access(original: &File, replaced: Option<&File>, copy: &File) -> io::Result<()> {
    let model = original.metadata()?;
    let _ = fchown(copy, Some(model.uid()), Some(model.gid()))
        .or_else(|_| fchown(copy, None, Some(model.gid())));
    let mut mode = model.mode() & 0o777;
    let mut has_same_group = copy.metadata()?.gid() == model.gid();
    let mut has_list = has_access_list(original)?;
    let mut has_same_list = true;
    if let Some(replaced) = replaced {
        let old = replaced.metadata()?;
        mode &= old.mode() | OWNER;
        has_same_group &= old.gid() == model.gid();
        has_same_list = (old.dev(), old.ino()) == (model.dev(), model.ino())
            || have_same_access_list(original, replaced)?;
        has_list |= has_access_list(replaced)?;
    }
    // Under another group or another list, the same bits would be meant for other people.
    if !has_same_group || !has_same_list {
        let everyone = if has_list { 0 } else { mode >> 3 & mode & 0o7 };
        mode = mode & OWNER | everyone << 3 | everyone;
        remove_access_list(copy)?;
    } else if copy_access_list(original, copy).is_err() {
        mode &= OWNER;
    }
    set_mode(copy, mode)
}

/// A file system with no modes, such as FAT, has one for all its files and refuses any other.
fn set_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode)).or_else(|error| {
        match file.metadata()?.mode() & !(mode | OWNER) & 0o666 {
            0 => Ok(()),
            _ => Err(error),
        }
    })
}

#[cfg(not(target_vendor = "apple"))]
use self::linux::{copy_access_list, has_access_list, have_same_access_list, remove_access_list};

#[cfg(not(target_vendor = "apple"))]
mod linux {
    use super::*;

    const ATTRIBUTE: &std::ffi::CStr = c"system.posix_acl_access";
    const MAX_ATTRIBUTE_BYTES: usize = 64 << 10;

    fn is_absent(error: &io::Error) -> bool {
        error.raw_os_error() == Some(libc::ENODATA) || is_unsupported(error)
    }

    fn access_list(file: &File) -> io::Result<Option<Vec<u8>>> {
        let mut list = vec![0_u8; MAX_ATTRIBUTE_BYTES];
        // SAFETY: the name ends in NUL, and the buffer has the length that is given.
        let len = unsafe {
            libc::fgetxattr(
                file.as_raw_fd(),
                ATTRIBUTE.as_ptr(),
                list.as_mut_ptr().cast(),
                list.len(),
            )
        };
        match usize::try_from(len).map_err(|_| io::Error::last_os_error()) {
            Ok(len) => Ok(Some(list[..len].into())),
            Err(error) if is_absent(&error) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) fn has_access_list(file: &File) -> io::Result<bool> {
        Ok(access_list(file)?.is_some())
    }

    pub(super) fn have_same_access_list(a: &File, b: &File) -> io::Result<bool> {
        Ok(access_list(a)? == access_list(b)?)
    }

    /// A new file may have inherited one from its folder.
    pub(super) fn remove_access_list(file: &File) -> io::Result<()> {
        // SAFETY: the name ends in NUL.
        let removed =
            succeeded(unsafe { libc::fremovexattr(file.as_raw_fd(), ATTRIBUTE.as_ptr()) });
        removed.or_else(|error| if is_absent(&error) { Ok(()) } else { Err(error) })
    }

    pub(super) fn copy_access_list(from: &File, to: &File) -> io::Result<()> {
        let Some(list) = access_list(from)? else { return remove_access_list(to) };
        // SAFETY: the name ends in NUL, and the list has the length that is given.
        succeeded(unsafe {
            libc::fsetxattr(to.as_raw_fd(), ATTRIBUTE.as_ptr(), list.as_ptr().cast(), list.len(), 0)
        })
    }
}

#[cfg(target_vendor = "apple")]
use self::apple::{copy_access_list, has_access_list, have_same_access_list, remove_access_list};

/// Here a list has nothing to do with the mode, and can deny as well as allow.
#[cfg(target_vendor = "apple")]
mod apple {
    use std::ffi::{c_int, c_void};

    use super::*;

    unsafe extern "C" {
        fn acl_get_fd(file: c_int) -> *mut c_void;
        fn acl_init(count: c_int) -> *mut c_void;
        fn acl_set_fd(file: c_int, list: *mut c_void) -> c_int;
        fn acl_free(list: *mut c_void) -> c_int;
    }

    struct List(*mut c_void);

    impl List {
        fn of(file: &File) -> Option<Self> {
            // SAFETY: the call takes no pointers.
            Self::owning(unsafe { acl_get_fd(file.as_raw_fd()) })
        }

        fn owning(list: *mut c_void) -> Option<Self> {
            (!list.is_null()).then(|| Self(list))
        }

        fn give_to(self, file: &File) -> io::Result<()> {
            // SAFETY: the list came from the system, and has not been freed.
            succeeded(unsafe { acl_set_fd(file.as_raw_fd(), self.0) })
        }
    }

    impl Drop for List {
        fn drop(&mut self) {
            // SAFETY: the list came from the system, and is not used again.
            unsafe { acl_free(self.0) };
        }
    }

    pub(super) fn has_access_list(file: &File) -> io::Result<bool> {
        Ok(List::of(file).is_some())
    }

    /// Two lists are taken to differ, which can only make a copy more private.
    pub(super) fn have_same_access_list(a: &File, b: &File) -> io::Result<bool> {
        Ok(List::of(a).is_none() && List::of(b).is_none())
    }

    /// A new file may have inherited one from its folder.
    pub(super) fn remove_access_list(file: &File) -> io::Result<()> {
        // SAFETY: the call takes no pointers.
        let empty = List::owning(unsafe { acl_init(0) }).ok_or_else(io::Error::last_os_error)?;
        empty
            .give_to(file)
            .or_else(|error| if is_unsupported(&error) { Ok(()) } else { Err(error) })
    }

    pub(super) fn copy_access_list(from: &File, to: &File) -> io::Result<()> {
        List::of(from).map_or_else(|| remove_access_list(to), |list| list.give_to(to))
    }
}
