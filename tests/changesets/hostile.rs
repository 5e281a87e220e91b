//! Applying any bytes as the inside of a changeset whose checksums are right. The fuzzer uses this too.

use serde::{Deserialize, Serialize};
use smolsoup::{Changeset, Object, Ref, Soup, Store, value};

const START: &[u8] = b"smolchg\x1a\x01";

#[derive(Serialize, Deserialize, Object)]
struct Task {
    #[soup(unique)]
    name: String,
    #[soup(merge = counter)]
    count: u8,
    #[soup(on_remove = remove_holder)]
    parent: Option<Ref<Task>>,
}

pub struct Specimen {
    pub store: Store,
    /// It goes with the store, and has every kind of record.
    pub changeset: Changeset,
}

impl Specimen {
    pub fn new() -> smolsoup::Result<Self> {
        let store = Store::options().tiny_page_size(4 << 10).temporary()?;
        let tasks = store.declare::<Task>("tasks")?;
        let mut tx = store.write()?;
        let task = |name: &str, parent| Task { name: name.into(), count: 1, parent };
        let first = tx.add(tasks, &task("first", None))?;
        let second = tx.add(tasks, &task("second", Some(first)))?;
        tx.set_root("text", &value!({"list": [1, 2.5, null], "long": "a text that is long enough to be shared in part"}))?;
        tx.commit()?;

        let mut tx = store.write()?;
        let more: Soup = tx.soup("more")?;
        let blob = tx.add_blob(&[7; 300][..])?;
        let ring = tx.add_loose_with(|me| value!({"me": me, "blob": blob}))?;
        tx.add(more, &value!({"ring": ring, "task": first.downgrade()}))?;
        tx.set_info(more, &std::collections::BTreeMap::from([(1, true)]))?;
        tx.set(first, "count", &2)?;
        tx.remove(second)?;
        tx.add(tasks, &task("second", Some(first)))?;
        tx.set_root(
            "text",
            &value!({"list": [1, 3], "long": "a text that is long enough to be shared in full"}),
        )?;
        let changeset = tx.changeset()?;
        tx.abort();
        Ok(Self { store, changeset })
    }

    /// The bytes of its one frame.
    pub fn payload(&self) -> &[u8] {
        let bytes = self.changeset.as_bytes();
        &bytes[START.len() + 4..bytes.len() - 12]
    }

    /// Says whether it was applied. It panics if a refusal has changed something.
    pub fn exercise(&self, payload: &[u8]) -> bool {
        let bytes = framed(payload);
        if let Ok(changeset) = Changeset::from_bytes(&bytes[..]) {
            let inverse = changeset.inverted().expect("a sound changeset has an inverse");
            _ = (changeset.joined(&inverse), self.changeset.joined(&changeset));
        }
        let mut tx = self.store.write().unwrap();
        let is_applied = tx.apply(&bytes[..]).is_ok();
        let changes = tx.changeset().unwrap();
        assert!(is_applied || changes.is_empty());
        tx.abort_and_reuse_ids();
        is_applied
    }
}

pub fn framed(payload: &[u8]) -> Vec<u8> {
    let mut bytes = START.to_vec();
    let mut checksum = crc32fast::Hasher::new();
    for frame in payload.chunks(64 << 10).chain([&[][..]]) {
        let start = bytes.len();
        bytes.extend((frame.len() as u32).to_le_bytes().iter().chain(frame));
        checksum.update(&bytes[start..]);
        bytes.extend(checksum.clone().finalize().to_le_bytes());
    }
    bytes
}
