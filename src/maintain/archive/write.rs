//! Writing an archive.

use std::io::{BufWriter, Read, Write};
use std::ops::ControlFlow;

use foldhash::HashMap;

use super::{VERSION_WITH_ONE_STATE, VERSION_WITH_SNAPSHOTS};
use crate::changeset::differences_in;
use crate::engine::{BlobReader, CATALOG, Entry, INFO, Objects, UNDO, times_of};
use crate::error::Result;
use crate::gc::MarkSet;
use crate::heap::{Detached, Dialect, Field, Heap, LongBlob, Value, identical};
use crate::model::{Id, ObjectId, OwnedValue, SoupNumber, sort_ids};
use crate::value;

const PIECE_BYTES: u64 = 48 << 10;

pub(crate) fn write_archive(store: &Objects, page_size: u32, out: &mut dyn Write) -> Result<()> {
    store.verify_all_afresh()?;
    let snapshots = store.user_snapshots();
    let state = |place: usize| match snapshots.get(place) {
        Some(snapshot) => ArchivedState::of(store.snapshot(&snapshot.name)?),
        None => ArchivedState::of(store.clone()),
    };
    let mut writer = ArchiveWriter { out: BufWriter::new(out), lines: 0 };
    let mut last = state(0)?;
    writer.header(&last.objects, page_size, snapshots.last().map(|newest| newest.commit))?;
    writer.first_state(&last)?;
    for (place, snapshot) in snapshots.iter().enumerate() {
        let created = snapshot.created_micros();
        let head =
            value!({"snapshot": &snapshot.name, "commit": snapshot.commit, "created": created});
        writer.line(head, None)?;
        let next = state(place + 1)?;
        writer.later_state(&last, &next)?;
        last = next;
    }
    writer.line(value!({"end": writer.lines}), None)?;
    Ok(writer.out.flush()?)
}

/// A state of the store, and which of its loose objects are reachable.
struct ArchivedState {
    objects: Objects,
    marks: MarkSet,
}

impl ArchivedState {
    fn of(objects: Objects) -> Result<Self> {
        let marks = MarkSet::of(&objects)?;
        Ok(Self { objects, marks })
    }

    /// The object, if an archive of this state has it. `objects` are this state's own, or a walk's copy of them.
    fn archived<'v>(
        &self,
        objects: &'v Objects,
        (soup, id): ObjectId,
    ) -> Result<Option<Entry<'v>>> {
        let is_garbage = soup == SoupNumber::LOOSE && !self.marks.has(id);
        if is_garbage { Ok(None) } else { objects.get(objects.reference(soup, id)) }
    }

    /// The ids at which an archive of this state differs from one of `old`, in order.
    fn ids_unlike(&self, old: &Self, soup: SoupNumber) -> Result<Vec<Id>> {
        let mut ids = Vec::new();
        for part in [soup, times_of(soup)] {
            _ = self.objects.for_each_difference(&old.objects, part, |id, _| {
                ids.push(id);
                ControlFlow::Continue(())
            })?;
        }
        if soup == SoupNumber::LOOSE {
            self.objects.for_each_entry(self.objects.handle(soup), |object| {
                if self.marks.has(object.id()) != old.marks.has(object.id()) {
                    ids.push(object.id());
                }
                Ok(())
            })?;
        }
        sort_ids(&mut ids);
        Ok(ids)
    }
}

struct ArchiveWriter<'w> {
    out: BufWriter<&'w mut dyn Write>,
    lines: u64,
}

impl ArchiveWriter<'_> {
    /// Writes the dict `head`, with `value` as its last field.
    fn line(&mut self, head: OwnedValue, value: Option<Value<'_>>) -> Result<()> {
        let head = Heap::from_value(&head)?.root().to_json()?;
        self.out.write_all(&head.as_bytes()[..head.len() - 1])?;
        if let Some(value) = value {
            self.out.write_all(br#","value":"#)?;
            value.write_json(Dialect::Typed, &mut self.out)?;
        }
        self.lines += 1;
        Ok(self.out.write_all(b"}\n")?)
    }

    fn header(
        &mut self,
        first: &Objects,
        page_size: u32,
        last_snapshot: Option<u64>,
    ) -> Result<()> {
        let version = last_snapshot.map_or(VERSION_WITH_ONE_STATE, |_| VERSION_WITH_SNAPSHOTS);
        let mut head = value!({"smolsoup_archive": version, "page_size": page_size});
        add_next_ids(&mut head, first)?;
        if let Some(commit) = last_snapshot {
            head.insert("last_snapshot", commit);
        }
        self.line(head, None)
    }

    fn first_state(
        &mut self,
        ArchivedState { objects: store, marks }: &ArchivedState,
    ) -> Result<()> {
        for soup in store.catalog().soups() {
            self.line(soup_line(store, soup.number)?, None)?;
        }
        for (name, value) in store.roots()? {
            self.line(value!({"root": name}), Some(value))?;
        }
        for soup in store.catalog().soups().map(|soup| store.handle(soup.number)) {
            let info = info_of(store, soup.number())?;
            if !info.is_missing() {
                self.line(value!({"info": soup.name()}), Some(info))?;
            }
            store.for_each_entry(soup, |entry| self.object(entry))?;
        }
        store.for_each_entry(store.handle(SoupNumber::LOOSE), |object| {
            if marks.has(object.id()) { self.object(object) } else { Ok(()) }
        })?;
        self.changed_undo(&Objects::empty(store.tag()), store)
    }

    fn changed_undo(&mut self, old: &Objects, new: &Objects) -> Result<()> {
        differences_in([old, new], UNDO, |[_, new], id| match new.value((UNDO, id))? {
            value if value.is_missing() => self.line(value!({"removed_undo": id}), None),
            value => self.line(value!({"undo": id}), Some(value)),
        })
    }

    fn later_state(&mut self, old: &ArchivedState, new: &ArchivedState) -> Result<()> {
        let store = &new.objects;
        let mut head = value!({});
        add_next_ids(&mut head, store)?;
        head.insert("next_id_of_dropped", store.catalog().dropped_id_floor());
        self.line(head, None)?;
        self.changed_soups(&old.objects, store)?;
        self.changed_roots(&old.objects, store)?;
        for soup in store.catalog().soups() {
            self.changed_info(&old.objects, store, soup.number)?;
            self.changed_objects(old, new, soup.number)?;
        }
        self.changed_objects(old, new, SoupNumber::LOOSE)?;
        self.changed_undo(&old.objects, store)
    }

    fn changed_soups(&mut self, old: &Objects, new: &Objects) -> Result<()> {
        for soup in old.catalog().soups().filter(|soup| !new.catalog().has(soup.number)) {
            self.line(value!({"dropped": soup.name.text()}), None)?;
        }
        for soup in new.catalog().soups() {
            let line = soup_line(new, soup.number)?;
            if !old.catalog().has(soup.number) || soup_line(old, soup.number)? != line {
                self.line(line, None)?;
            }
        }
        Ok(())
    }

    /// A root that is added comes last. So to keep their order, all roots from the first that is out of its old
    /// order on are removed and added again.
    fn changed_roots(&mut self, old: &Objects, new: &Objects) -> Result<()> {
        let old_roots = old.roots()?.into_iter().enumerate();
        let old_roots: HashMap<_, _> =
            old_roots.map(|(place, (name, value))| (name, (place, value))).collect();
        let mut staying = HashMap::default();
        let mut next_place = 0;
        for (name, _) in new.roots()? {
            match old_roots.get(name) {
                Some(&(place, value)) if place >= next_place => {
                    staying.insert(name, value);
                    next_place = place + 1;
                }
                _ => break,
            }
        }
        for (name, _) in old.roots()?.into_iter().filter(|(name, _)| !staying.contains_key(name)) {
            self.line(value!({"removed_root": name}), None)?;
        }
        for (name, value) in new.roots()? {
            if !staying.get(name).is_some_and(|&old_value| identical(old_value, value)) {
                self.line(value!({"root": name}), Some(value))?;
            }
        }
        Ok(())
    }

    fn changed_info(&mut self, old: &Objects, new: &Objects, soup: SoupNumber) -> Result<()> {
        let name = new.handle::<()>(soup).name();
        match info_of(new, soup)? {
            info if identical(info, info_of(old, soup)?) => Ok(()),
            info if info.is_missing() => self.line(value!({"removed_info": name}), None),
            info => self.line(value!({"info": name}), Some(info)),
        }
    }

    /// An object that has changed is removed and added again. All removals come first, so that entries can
    /// exchange their unique keys.
    fn changed_objects(
        &mut self,
        old: &ArchivedState,
        new: &ArchivedState,
        soup: SoupNumber,
    ) -> Result<()> {
        let ids = new.ids_unlike(old, soup)?;
        old.objects.for_each(&ids, |objects, &id| match old.archived(objects, (soup, id))? {
            Some(_) => self
                .line(value!({"removed": new.objects.reference::<()>(soup, id).to_string()}), None),
            None => Ok(()),
        })?;
        new.objects.for_each(&ids, |objects, &id| {
            new.archived(objects, (soup, id))?.map_or(Ok(()), |own| self.object(own))
        })
    }

    fn object(&mut self, object: Entry<'_>) -> Result<()> {
        let name = object.reference().to_string();
        if LongBlob::of(object.value()).is_some() {
            return self.long_blob(name, BlobReader::open(object.objects(), object.reference())?);
        }
        let head = match object.first_at(&Field::Modified)?.as_i64() {
            Some(time) => value!({"object": name, "modified": time}),
            None => value!({"object": name}),
        };
        self.line(head, Some(object.value())).map_err(|error| error.in_object(object.reference()))
    }

    fn long_blob(&mut self, name: String, mut blob: BlobReader) -> Result<()> {
        self.line(value!({"blob": name, "bytes": blob.len()}), None)?;
        for _ in 0..blob.len().div_ceil(PIECE_BYTES) {
            let mut piece = Vec::new();
            blob.by_ref().take(PIECE_BYTES).read_to_end(&mut piece)?;
            self.line(value!({"piece": OwnedValue::Blob(piece)}), None)?;
        }
        Ok(())
    }
}

fn add_next_ids(head: &mut OwnedValue, store: &Objects) -> Result<()> {
    head.insert("next_soup", store.stored_next_id(CATALOG)? - 1);
    head.insert("next_loose_id", store.stored_next_id(SoupNumber::LOOSE)?);
    Ok(())
}

fn soup_line(store: &Objects, soup: SoupNumber) -> Result<OwnedValue> {
    let settings = store.catalog().settings(soup);
    let indexes = Vec::from_iter(settings.indexes.iter().map(|index| index.definition.record()));
    let mut head = value!({
        "soup": store.handle::<()>(soup).name(),
        "number": soup.0,
        "next_id": store.stored_next_id(soup)?,
        "times": settings.keeps_times,
        "indexes": Detached::of(&indexes)?.value().decode::<OwnedValue>()?,
    });
    if settings.is_local {
        head.insert("local", true);
    }
    if let Some(description) = &settings.description {
        head.insert("description", Detached::of(description)?.value().decode::<OwnedValue>()?);
    }
    Ok(head)
}

fn info_of(store: &Objects, soup: SoupNumber) -> Result<Value<'_>> {
    store.value((INFO, soup.0.into()))
}
