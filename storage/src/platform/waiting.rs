//! Sleeping until another process says that a word of the file has changed. Only Linux can.

use std::time::Duration;

use memmap2::MmapRaw;

/// Sleeps while the word at `offset` is `expected`. Returns false if it did not sleep at all.
#[cfg(target_os = "linux")]
pub(crate) fn wait_at(map: &MmapRaw, offset: usize, expected: u32, longest: Duration) -> bool {
    // SAFETY: `timespec` holds only integers, for which zero is valid.
    let mut timeout: libc::timespec = unsafe { std::mem::zeroed() };
    timeout.tv_sec = longest.as_secs() as _;
    timeout.tv_nsec = longest.subsec_nanos() as _;
    let word = map.as_ptr().wrapping_add(offset);
    // SAFETY: the kernel only reads the word and the timeout, and reports an address that it cannot read.
    let result = unsafe {
        libc::syscall(libc::SYS_futex, word, libc::FUTEX_WAIT, expected, &raw const timeout)
    };
    result == 0 || std::io::Error::last_os_error().kind() == std::io::ErrorKind::TimedOut
}

/// Wakes all who wait at `offset`, in any process.
#[cfg(target_os = "linux")]
pub(crate) fn wake_at(map: &MmapRaw, offset: usize) {
    // SAFETY: the kernel uses the address only to tell which word is meant.
    unsafe {
        libc::syscall(
            libc::SYS_futex,
            map.as_ptr().wrapping_add(offset),
            libc::FUTEX_WAKE,
            i32::MAX,
        )
    };
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn wait_at(_: &MmapRaw, _: usize, _: u32, _: Duration) -> bool {
    false
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn wake_at(_: &MmapRaw, _: usize) {}
