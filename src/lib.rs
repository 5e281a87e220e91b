//! An embedded, persistent object store: a graph of objects in one memory-mapped file.
//!
//! Store your structs, link them, and never clean up after them.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use smolsoup::{Ref, Store};
//!
//! #[derive(Serialize, Deserialize)]
//! struct Person { name: String, age: u32, boss: Option<Ref<Person>> }
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("team.soup");
//! let store = Store::open_or_create(path)?;
//!
//! let mut tx = store.write()?;
//! let people = tx.soup::<Person>("people")?;
//! let ada = tx.add(people, &Person { name: "Ada".into(), age: 36, boss: None })?;
//! let max = tx.add(people, &Person { name: "Max".into(), age: 29, boss: Some(ada) })?;
//! tx.set(ada, "age", &37)?;
//! tx.commit()?;
//!
//! let snapshot = store.read()?;
//! let entry = snapshot.entry(max)?;
//! assert_eq!(entry.get("name").as_str(), Some("Max")); // borrowed from the file
//! let person: Person = entry.decode()?; // or the whole struct
//! assert_eq!(snapshot.load(person.boss.unwrap())?.unwrap().age, 37);
//! # Ok::<(), smolsoup::Error>(())
//! ```
//!
//! | to | start at |
//! |---|---|
//! | open a file | [`Store`] |
//! | read | [`Snapshot`], [`View`], [`Value`] |
//! | write | [`Transaction`] |
//! | link objects | [`Ref`], [`Weak`], [`Transaction::add_loose`], [`Transaction::set_root`] |
//! | find entries | [`Query`], [`Index`], [`Cursor`], [`UnionCursor`] |
//! | hear of changes | [`Subscription`] |
//! | stream large data | [`Blob`] |
//! | work with no struct | [`OwnedValue`], [`value!`], [`Transaction::import_json`] |
//! | look after a file | [`Store::check`], [`Store::stats`], [`Store::backup`], [`compact`], [`salvage`] |
//! | use a heap with no file | [`heap`] |

// From the bottom up. Each module uses only those before it.
mod error;
mod model;

pub mod heap;

mod pages;

mod schema;

mod engine;

mod gc;
mod history;
mod index;

mod query;
mod write;

mod maintain;

mod api;

pub use api::{
    Blob, BlobWriter, CopyOptions, Cursor, DEFAULT_PAGE_SIZE, OpenOptions, Query, Results,
    Savepoint, Snapshot, Store, Transaction, UnionCursor, View, compact, salvage,
};
pub use engine::{BlobReader, Entries, Entry, Soup};
pub use error::{Error, ErrorKind, Result};
pub use gc::{Holder, Referrer};
#[doc(no_inline)]
pub use heap::{
    Array, Content, Dialect, Dict, Field, MAX_DEPTH, MAX_ENTRY_BYTES, Path, Step, ToPath, Value,
};
pub use history::{Notice, SoupChanges, Subscription};
pub use index::MAX_KEY_BYTES;
pub use maintain::{
    BackedUp, CheckReport, Compacted, IndexStats, PageInfo, PageOwner, Problem, Salvaged,
    SoupStats, Stats, Usage,
};
pub use model::{MAX_SOUP_NAME_BYTES, OwnedValue, Ref, Symbol, Weak};
pub use query::{Explanation, Position, SoupIndex};
pub use schema::{Index, IndexPart};
pub use smolsoup_storage::{Error as StorageError, Io, Naming, SystemIo};
pub use write::Split;

/// Runs the examples in the manual.
#[cfg(doctest)]
#[doc = concat!(
    include_str!("../README.md"),
    include_str!("../docs/guide.md"),
    include_str!("../docs/queries.md"),
)]
struct Manual;
