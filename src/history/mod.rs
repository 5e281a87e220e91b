//! What differs between two states of a store. Notices, live queries, diffs and undo all start from this.

mod changes;
mod differences;
mod notices;

pub use changes::Change;
pub(crate) use changes::Changes;
pub use differences::{Difference, Item};
pub(crate) use differences::{differences, value_or_empty_roots};
pub use notices::{LooseChanges, Notice, SoupChanges};
pub(crate) use notices::{MAX_QUEUED_IDS, NoticeQueue};
