//! The terminal browser.
//!
//! Its state holds ids and positions, never values. Each frame reads what it shows from the
//! snapshot, so the size of the store does not matter, and a new commit only swaps the snapshot.

mod grid;
mod listing;
mod outline;
mod sheet;

mod browser;

mod draw;
mod keys;
mod terminal;

#[cfg(test)]
mod tests;

pub use browser::Browser;
pub use terminal::interact;
