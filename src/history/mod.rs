//! Telling subscribers what each commit has changed.

mod notice_log;
mod notices;

pub(crate) use notice_log::{NoticeLog, NoticeMark};
pub(crate) use notices::Subscribers;
pub use notices::{Notice, SoupChanges, Subscription};
