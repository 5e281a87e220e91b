//! What a fork does to a store: telling the child from its parent, and keeping the locks out of the child.
//!
//! A file's locks last until its descriptor is closed in every process that has inherited it. If a child kept
//! a descriptor, the locks would outlive a parent that is killed. So the child gives each one up at the fork.

use std::fs::File;
use std::io;
use std::ops::Deref;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static FORKS: AtomicU32 = AtomicU32::new(0);

/// Differs from its parent's in a child that was forked after a store was opened.
#[inline]
pub fn fork_count() -> u32 {
    FORKS.load(Relaxed)
}

/// An open file that no forked child keeps open.
pub(crate) struct UnsharedFile(File);

impl UnsharedFile {
    /// No fork can come between `open` and the moment when the child would know to give the file up.
    pub fn open(open: impl FnOnce() -> io::Result<File>) -> io::Result<Self> {
        #[cfg(unix)]
        let open = || unix::open_listed(open);
        open().map(Self)
    }
}

impl Deref for UnsharedFile {
    type Target = File;

    fn deref(&self) -> &File {
        &self.0
    }
}

#[cfg(unix)]
mod unix {
    use std::cell::Cell;
    use std::collections::BTreeSet;
    use std::os::fd::{AsRawFd, RawFd};
    use std::sync::{Mutex, MutexGuard, Once, PoisonError};

    use super::{FORKS, File, Relaxed, UnsharedFile, io};

    type Descriptors = MutexGuard<'static, BTreeSet<RawFd>>;

    /// Those of every [`UnsharedFile`].
    static DESCRIPTORS: Mutex<BTreeSet<RawFd>> = Mutex::new(BTreeSet::new());

    thread_local! {
        /// The thread that forks holds the list meanwhile, so that the child finds it whole.
        static HELD_FOR_FORK: Cell<Option<Descriptors>> = const { Cell::new(None) };
    }

    fn descriptors() -> Descriptors {
        DESCRIPTORS.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn open_listed(open: impl FnOnce() -> io::Result<File>) -> io::Result<File> {
        static WATCH_FORKS: Once = Once::new();
        WATCH_FORKS.call_once(|| {
            // SAFETY: in the child the handler only makes system calls, adds to an atomic, and unlocks a
            // mutex that its own thread holds.
            unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
        });
        let mut descriptors = descriptors();
        let file = open()?;
        descriptors.insert(file.as_raw_fd());
        Ok(file)
    }

    impl Drop for UnsharedFile {
        fn drop(&mut self) {
            descriptors().remove(&self.0.as_raw_fd());
        }
    }

    extern "C" fn before_fork() {
        _ = HELD_FOR_FORK.try_with(|held| held.set(Some(descriptors())));
    }

    extern "C" fn in_parent() {
        _ = HELD_FOR_FORK.try_with(Cell::take);
    }

    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
        if let Ok(Some(descriptors)) = HELD_FOR_FORK.try_with(Cell::take) {
            for &descriptor in descriptors.iter() {
                lead_elsewhere(descriptor);
            }
        }
    }

    /// Makes a descriptor lead to the root folder. It stays open, since a `File` in the child still owns it.
    fn lead_elsewhere(descriptor: RawFd) {
        // SAFETY: the path ends in NUL, and the other calls take no pointers. Only the descriptor that is
        // opened here is closed.
        unsafe {
            let root = libc::open(c"/".as_ptr(), libc::O_RDONLY | libc::O_CLOEXEC);
            if root >= 0 {
                libc::dup2(root, descriptor);
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
                libc::close(root);
            }
        }
    }
}
