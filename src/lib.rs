//! An embedded, persistent object store: a graph of objects in one memory-mapped file.
//!
//! Store your structs, link them, and never clean up after them.
//!
//! ```
//! use serde::{Deserialize, Serialize};
//! use smolsoup::{Object, Ref, Store};
//!
//! #[derive(Serialize, Deserialize, Object)]
//! struct Person { name: String, age: u32, boss: Option<Ref<Person>> }
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("team.soup");
//! let store = Store::open_or_create(path)?;
//! let people = store.declare::<Person>("people")?;
//! let person = Person::fields();
//!
//! let mut tx = store.write()?;
//! let ada = tx.add(people, &Person { name: "Ada".into(), age: 36, boss: None })?;
//! let max = tx.add(people, &Person { name: "Max".into(), age: 29, boss: Some(ada) })?;
//! tx.set(ada, person.age(), 37)?;
//! tx.commit()?;
//!
//! let snapshot = store.read()?;
//! let entry = snapshot.entry(max)?;
//! assert_eq!(entry.get(person.name())?, "Max"); // borrowed from the file
//! assert_eq!(entry.get(person.boss().age())?, Some(37));
//! assert_eq!(entry.load()?.boss, Some(ada)); // or the whole struct
//! # Ok::<(), smolsoup::Error>(())
//! ```
//!
//! | to | start at |
//! |---|---|
//! | open a file | [`Store`] |
//! | read | [`Snapshot`], [`View`], [`Value`] |
//! | write | [`Transaction`] |
//! | link objects | [`Ref`], [`Weak`], [`Transaction::add_loose`], [`Transaction::set_root`] |
//! | use your structs' fields, and migrate them | [`Typed`], [`Store::declare`], [`Steps`], [`Schema`], [`Releases`] |
//! | find entries | [`Query`], [`Condition`], [`Traversal`], [`Index`], [`Cursor`], [`UnionCursor`] |
//! | hear of changes | [`Subscription`], [`LiveQuery`] |
//! | undo, and keep earlier states | [`Transaction::record_undo`], [`Diff`], [`Store::create_snapshot`] |
//! | merge changes from another copy | [`Changeset`], [`Conflict`] |
//! | stream large data | [`Blob`] |
//! | work with no struct | [`OwnedValue`], [`value!`], [`Transaction::import_json`] |
//! | look after a file | [`Store::check`], [`Store::stats`], [`Store::backup`], [`compact`], [`salvage`], [`inspect`] |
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
mod merge;

mod changeset;
mod query;
mod write;

mod maintain;

mod api;

pub use api::{
    Aggregate, Blob, Changeset, Condition, CopyOptions, Cursor, DEFAULT_PAGE_SIZE, Descending,
    Diff, Group, Grouping, Hit, LiveQuery, LiveUpdate, Moved, Object, OpenOptions, Progress, Query,
    Reached, Releases, Results, Savepoint, Schema, Snapshot, Steps, Store, Subscription,
    Transaction, Traversal, Typed, UnionCursor, View, compact, salvage,
};
pub use engine::{Entries, Entry, Soup};
pub use error::{Error, ErrorKind, Result};
#[doc(no_inline)]
pub use heap::{
    Array, Content, Dialect, Dict, Field, MAX_DEPTH, MAX_ENTRY_BYTES, Path, Reading, Step, ToPath,
    Value,
};
pub use history::{Change, Difference, Item, LooseChanges, Notice, SoupChanges};
pub use index::MAX_KEY_BYTES;
pub use model::{MAX_SOUP_NAME_BYTES, OwnedValue, Ref, Symbol, Weak};
pub use query::{Metric, Position, Snippet, SoupIndex};
pub use schema::Index;
#[cfg(feature = "derive")]
pub use smolsoup_derive::Object;
pub use smolsoup_storage::{Error as StorageError, Key};
pub use write::Split;
pub use write::apply::{Conflict, ConflictKind, Resolution, Winner};

/// What a store reports about itself: checks, statistics, pages, schemas, plans, and the outcomes of copies.
pub mod inspect {
    pub use crate::engine::SnapshotInfo;
    pub use crate::gc::{Holder, Referrer};
    pub use crate::maintain::{
        BackedUp, CheckReport, Compacted, IndexStats, PageInfo, PageOwner, Problem, Salvaged,
        SnapshotStats, SoupStats, Stats, Usage,
    };
    pub use crate::query::Explanation;
    pub use crate::schema::IndexPart;
    pub use crate::schema::fields::{FieldKind, FieldSchema};
    pub use crate::schema::kind::OnRemove;
}

/// The streams of [blobs](Blob), and the calls by which a store writes to its file.
pub mod io {
    pub use smolsoup_storage::{Io, Naming, SystemIo};

    pub use crate::api::BlobWriter;
    pub use crate::engine::BlobReader;
}

/// What `smolsoup-sql` and `smolsoup-replica` build on. It may change in any release.
#[doc(hidden)]
pub mod adapter {
    pub use crate::api::fields::{time_as_text, time_of_text};
    pub use crate::api::{SavepointStack, sync};
    pub use crate::index::key::{can_read_as, compare_as};
}

/// The traits and markers in the signatures of [typed fields](Typed). A program seldom names them.
pub mod typed {
    pub use crate::api::typed::form::{
        Accepts, Flattened, ForeignCollection, Form, LacksDeriveObject, Lend, Lent, MayHoldText,
        Operand, Owned, Plain, Text, With,
    };
    pub use crate::api::typed::inside::{
        Elements, HasFields, Keyed, Mapping, Sequence, TupleFields,
    };
    pub use crate::api::typed::route::{Linked, Local, Many, Maybe, One, Route};
    pub use crate::api::{LocalPath, PathIn, SortKey, Takes, TakesElement};
    pub use crate::engine::Select;
}

/// What the derive's code calls. It may change in any release.
#[doc(hidden)]
pub mod derived {
    pub use {inventory, serde};

    pub use crate::api::typed::any_field::{FieldDeclaration, FieldPlace, FieldSlot, Placing};
    pub use crate::api::typed::describe::{Types, default_of, member, ranked, stored};
    pub use crate::api::typed::field::{declared, fields_in, whole};
    pub use crate::api::typed::foreign::{coded, stored as traced, untraced};
    pub use crate::api::typed::form::{Codec, Coded};
    pub use crate::api::typed::known::Known;
    pub use crate::api::typed::probe::{
        Choice, FormOf, Learn, MayDebug, MayDeserialize, MaySerialize, Open, Otherwise, Probe,
        Shows,
    };
    pub use crate::api::typed::registry::Registered;
    pub use crate::schema::Collation;
    pub use crate::schema::kind::*;
}

/// Runs the examples in the manual.
#[cfg(doctest)]
#[doc = concat!(
    include_str!("../README.md"),
    include_str!("../docs/changes.md"),
    include_str!("../docs/changesets.md"),
    include_str!("../docs/encryption.md"),
    include_str!("../docs/from-sql.md"),
    include_str!("../docs/maintenance.md"),
    include_str!("../docs/migrations.md"),
    include_str!("../docs/modelling.md"),
    include_str!("../docs/queries.md"),
    include_str!("../docs/structs.md"),
    include_str!("../docs/transactions.md"),
    include_str!("../docs/tuning.md"),
)]
struct Manual;
