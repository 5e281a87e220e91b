//! Sync between devices, continuous backup and read replicas for smolsoup, on an object store.
//!
//! A [`SharedLog`] lets several stores change offline and merges their changes. The rest of this crate goes one way.
//!
//! A [`Replica`] is a folder or a place in an S3 bucket that holds a store's *states*. A [`Pusher`] adds to
//! them, [`Replica::restore`] makes a store of any one, and a [`Follower`] keeps a store at the newest.
//!
//! ```
//! use smolsoup::Store;
//! use smolsoup_replica::{Replica, Target};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("shop.soup");
//! let copy = folder.path().join("copy.soup");
//! let mut tx = Store::create(&path)?.write()?;
//! tx.set_root("motto", "Leeks first")?;
//! tx.commit()?;
//!
//! let replica = Replica::in_folder(folder.path().join("replica"))?;
//! replica.pusher(&path).push()?;
//! replica.restore(&copy, Target::Newest)?;
//! assert_eq!(Store::open(&copy)?.read()?.root("motto")?.as_str(), Some("Leeks first"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Every call blocks. The crate runs a small runtime of its own, so the program needs none.

// From the bottom up. Each module uses only those before it.
mod error;

mod credentials;
mod folder;
mod location;
mod remote;

mod manifest;

mod leftovers;
mod packs;
mod parts;

mod chain;
mod history;
mod times;

mod apply;
mod audits;
mod plan;
mod polling;
mod running;

mod follow;
mod prune;
mod push;
mod verify;

mod replica;
mod sync;

pub use error::{Error, Result};
pub use follow::{Follower, promote};
pub use history::{State, Target};
pub use object_store;
pub use prune::Pruned;
pub use push::{Pusher, Shipment};
pub use replica::Replica;
pub use running::Running;
pub use smolsoup_storage::{Error as StorageError, Key};
pub use sync::{Device, SharedLog, Synced, Transport, leave};
pub use verify::Verified;

/// Runs the examples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../../docs/replicas.md")]
#[doc = include_str!("../../docs/sync.md")]
struct Manual;
