//! All that differs between Linux, macOS and Windows.
//!
//! Byte-range locks behave here as open file description locks do: they belong to one opening of
//! the file, do not stack, and can be released in part.

#![allow(unsafe_code)]

mod forks;
#[cfg(unix)]
mod unix;
#[cfg(unix)]
mod unix_access;
mod waiting;
#[cfg(windows)]
mod windows;

pub(crate) use forks::UnsharedFile;
pub use forks::fork_count;
#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(unix)]
pub(crate) use unix_access::*;
pub(crate) use waiting::{wait_at, wake_at};
#[cfg(windows)]
pub(crate) use windows::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LockKind {
    Shared,
    Exclusive,
}
