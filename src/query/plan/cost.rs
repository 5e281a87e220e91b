//! What the planner expects each step to take, in nanoseconds. Only the ratios matter.

/// Finding a key in an index.
pub(in crate::query) const SEEK: f64 = 400.0;
/// Reading the next key.
pub(in crate::query) const KEY: f64 = 12.0;
/// Putting one id in order, or merging it with others.
pub(super) const SORT_ID: f64 = 6.0;
/// Making an entry's key for an order, and putting it in its place.
pub(super) const SORT_ROW: f64 = 100.0;
/// The same when only the first few are kept.
pub(super) const TOP_ROW: f64 = 20.0;
/// Reading the next entry of a soup.
pub(super) const READ_NEXT: f64 = 8.0;
/// Reading an entry whose id is the next of some that ascend.
pub(in crate::query) const READ_BY_ID: f64 = 40.0;
/// Reading an entry that may lie anywhere.
pub(in crate::query) const READ_BY_KEY: f64 = 90.0;
/// Putting an entry to a predicate.
pub(in crate::query) const PREDICATE: f64 = 15.0;
/// A scan is charged this much more. So a small soup is asked as it will be when it is large, and `explain` shows a
/// program's author whether an index fits.
pub(super) const SCAN_HANDICAP: f64 = 20_000.0;

/// The share of entries that are expected to pass a predicate of which no index tells.
pub(super) const UNKNOWN_SHARE: f64 = 0.25;
