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
#[cfg(windows)]
mod windows;

pub use forks::fork_count;
pub(crate) use forks::start_counting_forks;
#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(unix)]
pub(crate) use unix_access::*;
#[cfg(windows)]
pub(crate) use windows::*;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LockKind {
    Shared,
    Exclusive,
}
