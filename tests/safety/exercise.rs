//! Feeds any bytes to each of our decoders, and uses whatever is accepted. Errors are fine, and
//! panics, hangs and huge allocations are not. The fuzz targets call these too.

use std::io::{self, Read};
use std::sync::{Arc, LazyLock};

use smolsoup::heap::Heap;
use smolsoup::io::{Io, SystemIo};
use smolsoup::{
    CopyOptions, Dialect, OpenOptions, OwnedValue, Path, Position, Ref, Result, Store, Value, View,
    value,
};
use smolsoup_storage::{Durability, NewPage, Pager, TRAILER_BYTES, Tail};

const STORE: &[u8] = include_bytes!("../formats/format-1.soup");

static PACKED_STORE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("packed");
    let store = options().create(&path).unwrap();
    add_packed_records(&store).and_then(|()| store.close()).unwrap();
    std::fs::read(path).unwrap()
});

/// An edit to the store takes a page, two bytes for a place in it, and the new byte.
pub const EDIT_BYTES: usize = 4;

struct Unsynced;

#[expect(unsafe_code)]
// SAFETY: writes and resizes are passed on as they are.
unsafe impl Io for Unsynced {
    fn write(&self, file: &std::fs::File, offset: u64, bytes: &[u8]) -> io::Result<()> {
        SystemIo.write(file, offset, bytes)
    }

    fn sync(&self, _: &std::fs::File) -> io::Result<()> {
        Ok(())
    }

    fn sync_link_count(&self, _: &std::fs::File) -> io::Result<()> {
        Ok(())
    }

    fn sync_folder(&self, _: &std::fs::File, _: &std::path::Path) -> io::Result<()> {
        Ok(())
    }

    fn resize(&self, file: &std::fs::File, file_bytes: u64) -> io::Result<()> {
        SystemIo.resize(file, file_bytes)
    }
}

fn options() -> OpenOptions {
    Store::options().tiny_page_size(4096).io(Arc::new(Unsynced))
}

/// One of a run of dicts whose fields take every representation.
fn packable(n: u64, links: [Ref; 2]) -> OwnedValue {
    value!({
        "age": n % 90,
        "ok": n.is_multiple_of(3),
        "price": (n % 50) as f64 / 100.0,
        "time": (n << 40),
        "name": n.is_multiple_of(2).then(|| format!("n{n}")),
        "map": (!n.is_multiple_of(7)).then(|| value!({"a long key": "the same", "link": links[0]})),
        "array": links[..n as usize % 3].to_vec(),
        "any": if n.is_multiple_of(5) { value!([1.5]) } else { value!("x") },
    })
}

pub fn add_packed_records(store: &Store) -> Result<()> {
    let mut tx = store.write()?;
    let soup = tx.soup("packed")?;
    let links = [tx.add_loose(&value!(1))?, tx.add_loose(&value!(2))?];
    for n in 1..=80 {
        tx.add(soup, &packable(n, links))?;
    }
    tx.commit()?;
    let snapshot = store.read()?;
    let pages = (0..snapshot.pages().len()).map(|page| snapshot.page_blocks(page));
    let blocks = pages.collect::<Result<Vec<_>>>()?.concat();
    assert!(blocks.iter().filter(|block| block.kind == "record").count() >= 10);
    Ok(())
}

/// Takes the bytes as JSON, up to any NUL. What follows is edits to that heap as it is saved.
pub fn heap(bytes: &[u8]) {
    let (json, edits) =
        bytes.split_at(bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len()));
    let parsed = Heap::from_json_in(Dialect::Typed, json);
    let mut saved = parsed.as_ref().map_or(json.to_vec(), Heap::to_bytes);
    if !saved.is_empty() {
        edits.as_chunks().0.iter().for_each(|edit| apply(edit, &mut saved));
    }
    [parsed, Heap::from_bytes(saved)].into_iter().flatten().for_each(use_heap);
}

pub fn use_heap(mut heap: Heap) {
    let json = heap.root().to_json().expect("what is accepted can be printed");
    read(heap.root());
    _ = heap.blocks();
    if heap.collect().is_ok() {
        assert_eq!(heap.root().to_json().unwrap(), json);
    }
    change_heap(heap);
}

pub fn change_heap(mut heap: Heap) {
    for path in ["price", "time", "any", "[0]", "[1][3]", "map.key 9", "array[300]", "a.b"] {
        _ = (heap.set(path, &0.25), heap.insert(path, &1), heap.push(path, "x"), heap.remove(path));
    }
    read(heap.root());
}

/// Takes the text as a path, a reference and a cursor's position.
pub fn names(text: &str) {
    if let Ok(path) = text.parse::<Path>() {
        assert_eq!(path.to_string().parse::<Path>().unwrap(), path);
    }
    if let Ok(reference) = text.parse::<Ref>() {
        assert_eq!(reference.to_string().parse::<Ref>().unwrap(), reference);
    }
    if let Ok(position) = text.parse::<Position>() {
        assert_eq!(position.to_string().parse::<Position>().unwrap(), position);
    }
}

/// Says whether the archive was accepted, in which case it must have made a sound store.
pub fn archive(bytes: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let Ok(store) = options().restore(folder.path().join("restored"), bytes) else { return false };
    let problems = store.check().unwrap().problems;
    assert!(problems.is_empty(), "{problems:?}");
    store.write_archive(io::sink()).unwrap();
    true
}

/// Takes the bytes as edits to a store of format 1, under good checksums. Says whether `check` objects.
pub fn store(edits: &[u8]) -> bool {
    edited_store(STORE, edits)
}

/// The same for a store of packed records.
pub fn packed_store(edits: &[u8]) -> bool {
    edited_store(&PACKED_STORE, edits)
}

fn edited_store(bytes: &[u8], edits: &[u8]) -> bool {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("wrong");
    let edits = edits.as_chunks::<EDIT_BYTES>().0;
    std::fs::write(&path, bytes).unwrap();
    edit_pages(&path, edits);
    edit_record(&path, edits);

    let is_sound = options().open(&path).is_ok_and(|store| {
        let is_sound = store.check().is_ok_and(|report| report.problems.is_empty());
        _ = (
            store.stats(),
            store.write_archive(io::sink()),
            store.read().map(|view| browse(&view)),
        );
        _ = change(&store);
        is_sound
    });
    _ = CopyOptions::new().files(options()).salvage(&path, folder.path().join("saved"));
    _ = CopyOptions::new().files(options()).compact(&path);
    !is_sound
}

/// A page's low key and summary count as the start of its body.
fn edit_pages(path: &std::path::Path, edits: &[[u8; EDIT_BYTES]]) {
    let options = smolsoup_storage::OpenOptions { io: Arc::new(Unsynced), ..Default::default() };
    let pager = Pager::open(path, options).unwrap();
    let transaction = pager.begin().unwrap();
    let commit = pager.latest().unwrap();
    let mut directory = commit.directory().clone();
    let count = commit.directory().iter().count();
    for (number, page) in commit.directory().iter().enumerate() {
        let is_own =
            |edit: &&[u8; EDIT_BYTES]| edit[0] < 248 && usize::from(edit[0]) % count == number;
        let mut summary = page.summary();
        let body = page.reader().unverified_body();
        let mut bytes = [page.low(), &summary.0, &body[..body.len() - TRAILER_BYTES]].concat();
        if edits.iter().filter(is_own).map(|edit| apply(edit, &mut bytes)).count() > 0 {
            let (low, rest) = bytes.split_at(page.low().len());
            let (new_summary, body) = rest.split_first_chunk().unwrap();
            summary.0 = *new_summary;
            directory.remove(page.owner(), page.low());
            let page = NewPage { owner: page.owner(), low, body, summary, tail: Tail::Quarter };
            directory.put(pager.write_page(page).unwrap());
        }
    }
    transaction.commit(directory, Durability::Durable).unwrap();
}

/// Edits the commit record in both slots.
fn edit_record(path: &std::path::Path, edits: &[[u8; EDIT_BYTES]]) {
    let embedded = |bytes: &[u8]| {
        crc32fast::hash(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
    };
    let mut file = std::fs::read(path).unwrap();
    for slot in file[4096..3 * 4096].chunks_mut(4096) {
        let mut payload: Vec<u8> =
            slot.chunks(512).flat_map(|sector| &sector[..508]).copied().collect();
        let len = u32::from_le_bytes(*payload.first_chunk().unwrap()) as usize;
        let (head, record) = payload[..8 + len].split_at_mut(8);
        edits.iter().filter(|edit| edit[0] >= 248).for_each(|edit| apply(edit, record));
        head[4..].copy_from_slice(&embedded(record));
        for (sector, payload) in slot.chunks_mut(512).zip(payload.chunks(508)) {
            sector.copy_from_slice(&[payload, &embedded(payload)].concat());
        }
    }
    std::fs::write(path, file).unwrap();
}

fn apply(&[_, low, high, byte]: &[u8; EDIT_BYTES], bytes: &mut [u8]) {
    bytes[usize::from(u16::from_le_bytes([low, high])) % bytes.len()] = byte;
}

fn read(value: Value<'_>) {
    _ = (value.validate(), value.to_json(), value.decode::<OwnedValue>());
    _ = (
        value.get("map").get("key 9"),
        value.get("array").as_array().map(|array| array.to_vec::<f64>()),
    );
}

fn browse(view: &View) {
    for soup in view.soups() {
        view.entries(soup).rev().flatten().for_each(|entry| read(entry.value()));
        _ = view.query(soup).words("long").ge("age", 50).order_by("age").ids();
        for name in view.indexes(soup).into_iter().flatten().map(|index| index.name()) {
            let query = view.query(soup).by_index(&name).reverse();
            _ = (query.ids(), query.count(), query.cursor().move_by(view, 30));
            _ = view.index(soup, &name).and_then(|index| index.find(1));
        }
    }
    for object in view.loose_objects().flatten().map(|object| object.reference()) {
        _ = view.open_blob(object.cast()).map(|mut blob| blob.read_to_end(&mut Vec::new()));
        _ = view.why_alive(object);
    }
    _ = view.loose_objects().flatten().next().map(|object| view.referrers(object.reference()));
}

fn change(store: &Store) -> Result<()> {
    for collects in [false, true] {
        let mut tx = store.write()?;
        for soup in tx.soups().collect::<Vec<_>>() {
            let entries: Vec<_> =
                tx.entries(soup).flatten().map(|entry| entry.reference()).collect();
            for &entry in entries.iter().rev().step_by(if collects { 3 } else { 25 }) {
                _ = (
                    tx.set(entry, "age", &4),
                    tx.push(entry, "array", 1),
                    tx.set(entry, "map.new", &1),
                );
                _ = tx.update(entry, |value| _ = value.get_mut("name").map(std::mem::take));
            }
            _ = entries.first().map(|&entry| (tx.copy_entry(entry, soup), tx.remove(entry)));
            _ = tx.add(soup, &value!({"email": "new", "age": 1}));
        }
        _ = (tx.set_root("new", &1), tx.collect());
        if collects { tx.commit_and_compact()? } else { tx.commit()? }
    }
    Ok(())
}
