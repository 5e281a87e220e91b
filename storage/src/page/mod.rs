//! One version of a page.
//!
//! The bytes that a version can see never change: an append makes a longer version in the same
//! extent, and only a version that no longer one may be in view of can be appended to.

mod checks;
mod plaintext;
mod reader;
mod subchunks;
mod tail;
mod verified;

use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

pub use self::reader::PageReader;
use self::subchunks::Lists;
use self::tail::Lengths;
use self::verified::Verified;
use crate::format::entry::Entry;
use crate::mapping::MappedExtent;
use crate::space::{FileSpace, Lease};
use crate::{Commit, CommitNumber, Extent, Owner, Result, Summary};

/// An immutable version of a page. Holding it, or bytes from it, pins its extent and its mapping.
#[derive(Clone)]
pub struct Page(Arc<Version>);

struct Version {
    entry: Entry,
    placement: Arc<Placement>,
    /// Whether an append in this process has made it.
    is_appended: bool,
}

/// What the versions of a page in one extent share.
struct Placement {
    extent: MappedExtent,
    lengths: Mutex<Lengths>,
    verified: Verified,
    lists: Lists,
    /// What a page of named commits lists, or `None` if that is damaged.
    named_commit: OnceLock<Option<Arc<Commit>>>,
}

impl Page {
    /// What it belongs to.
    #[inline]
    pub fn owner(&self) -> Owner {
        self.0.entry.owner
    }

    /// The lowest id or key that it owns. An owner's pages sort by it.
    #[inline]
    pub fn low(&self) -> &[u8] {
        &self.0.entry.low
    }

    /// The summary given with its last write.
    #[inline]
    pub fn summary(&self) -> Summary {
        self.0.entry.summary
    }

    /// The length of its body: every write so far, each followed by its trailer.
    #[inline]
    pub fn body_len(&self) -> usize {
        self.0.entry.chain.map_or(self.stored_len(), |chain| chain.plain_len)
    }

    /// The length of its body in the file, which is more if it is encrypted.
    #[inline]
    pub fn stored_len(&self) -> usize {
        self.0.entry.body_len
    }

    /// Its place in the file.
    pub fn extent(&self) -> Extent {
        self.0.entry.extent
    }

    /// The commit that was being prepared when it was written or moved to its extent.
    pub fn born(&self) -> CommitNumber {
        self.0.entry.born
    }

    /// Whether both are clones of one version.
    #[inline]
    pub fn same(&self, other: &Page) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The commit that a page of [`NAMED_COMMITS`](crate::NAMED_COMMITS) stands for.
    pub fn named_commit(&self) -> Result<Arc<Commit>> {
        let commit = self.0.placement.named_commit.get().cloned().flatten();
        commit.ok_or_else(|| self.damaged(0..self.stored_len()))
    }

    pub(crate) fn has_loaded_named_commit(&self) -> bool {
        self.0.placement.named_commit.get().is_some()
    }

    pub(crate) fn set_named_commit(&self, commit: Option<Arc<Commit>>) {
        self.0.placement.named_commit.get_or_init(|| commit);
    }

    /// The page that `entry` describes, whose bytes are in the file under `lease`.
    pub(crate) fn new(entry: Entry, lease: Lease) -> Result<Self> {
        let lengths = Mutex::new(Lengths::of(entry.body_len));
        let verified = Verified::nothing(entry.extent.capacity_bytes());
        let extent = MappedExtent::new(lease.space().mapping(entry.extent.range())?, lease);
        let placement = Arc::new(Placement {
            extent,
            lengths,
            verified,
            lists: Lists::default(),
            named_commit: OnceLock::new(),
        });
        Ok(Self(Arc::new(Version { entry, placement, is_appended: false })))
    }

    /// Another version in the same extent.
    pub(crate) fn version(&self, entry: Entry) -> Self {
        let placement = self.0.placement.clone();
        let version = Self(Arc::new(Version { entry, placement, is_appended: false }));
        version.keep_for_good();
        version
    }

    pub(crate) fn entry(&self) -> &Entry {
        &self.0.entry
    }

    pub(crate) fn space(&self) -> &FileSpace {
        self.0.placement.extent.lease().space()
    }

    #[inline]
    pub(crate) fn verified(&self) -> &Verified {
        &self.0.placement.verified
    }

    pub(crate) fn stored_body(&self) -> &[u8] {
        &self.header_and_body()[(self.entry().body_start() - self.extent().start()) as usize..]
    }

    #[expect(unsafe_code)]
    fn header_and_body(&self) -> &[u8] {
        // SAFETY: a version is made only once its bytes are in the file, and appends go only past
        // every version that is alive.
        unsafe { self.0.placement.extent.bytes(self.extent().start()..self.entry().body_end()) }
    }

    pub(crate) fn extends(&self, older: &Page) -> bool {
        Arc::ptr_eq(&self.0.placement, &older.0.placement) && self.stored_len() > older.stored_len()
    }
}

impl fmt::Debug for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Entry { owner, extent, born, body_len, .. } = self.entry();
        write!(f, "Page({owner:?}, {extent:?}, born {born}, {body_len} bytes)")
    }
}
