//! The page manager of smolsoup: one mapped file, checksums, commits and locks.
//!
//! A store is a [`Directory`] of [`Page`]s, whose contents mean nothing to this crate. Both are
//! immutable and cheap to clone, so a savepoint is a clone and an abort is a drop. A [`Pager`]
//! writes pages, and its [`Transaction`] turns a directory into the next [`Commit`].
//!
//! ```
//! use smolsoup_storage::{Durability, NewPage, Owner, Pager, Publish, Summary, Tail};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("example.soup");
//! let pager = Pager::draft(&path, Default::default())?;
//! pager.publish(Publish::New)?;
//!
//! let transaction = pager.begin()?;
//! let mut directory = transaction.base().directory().clone();
//! directory.put(pager.write_page(NewPage {
//!     owner: Owner(1),
//!     low: b"",
//!     body: b"hello",
//!     summary: Summary::default(),
//!     tail: Tail::Quarter,
//! })?);
//! let commit = transaction.commit(directory, Durability::Durable)?;
//!
//! let page = commit.directory().pages(Owner(1))[0].reader();
//! page.verify(0..5)?;
//! assert_eq!(&page.unverified_body()[..5], b"hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `docs/internals/format-file.md` describes the bytes, and `docs/internals/commits.md` the protocols.

#[cfg(not(target_pointer_width = "64"))]
compile_error!("smolsoup maps whole files, which takes a 64-bit address space");
#[cfg(not(any(target_os = "linux", target_os = "android", target_vendor = "apple", windows)))]
compile_error!("smolsoup needs the file locks of Linux, macOS or Windows");

mod budget;
mod commit;
mod crypto;
mod damaged_file;
mod directory;
mod epoch;
mod error;
mod extent;
mod file;
mod follower;
mod format;
mod image;
mod inspect;
mod io;
mod keys;
mod labels;
mod listing;
mod locks;
mod mapping;
mod named;
mod options;
mod original;
mod page;
mod pager;
mod platform;
mod ranges;
mod recorded;
mod recovery;
mod scratch;
mod shared_map;
mod signal;
#[cfg(feature = "simulation")]
pub mod simulation;
mod slots;
mod sole_use;
mod space;
mod write;

pub use budget::{DEFAULT_BUDGET_BYTES, Meter};
pub use commit::Commit;
pub use crypto::{Encryption, Key, WrappedKey};
pub use damaged_file::DamagedFile;
pub use directory::Directory;
pub use error::{Error, Result};
pub use extent::Extent;
pub use format::header::Descent;
pub use format::reservations::Reservations;
pub use format::subchunks::SUBCHUNKS;
pub use format::{
    CHUNK_BYTES, FORMAT_VERSION, MAX_BODY_BYTES, PAGE_SIZES, SUBCHUNK_BYTES, TRAILER_BYTES,
};
pub use image::PageImage;
pub use inspect::Layout;
pub use io::{Io, Naming, SystemIo};
pub use labels::{CommitNumber, CopyId, Owner, StoreId, Summary};
pub use named::NAMED_COMMITS;
pub use options::{Access, CreateOptions, Durability, NewPage, OpenOptions, Publish, Tail, Upkeep};
pub use original::Original;
pub use page::{Page, PageReader};
pub use pager::Pager;
pub use platform::fork_count;
pub use scratch::{ScratchBlock, ScratchFile};
pub use shared_map::SharedMap;
pub use signal::{CommitSignal, Seen};
pub use sole_use::SoleUse;
pub use write::{Pending, Refusal, Transaction};
