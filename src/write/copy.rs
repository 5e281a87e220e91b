//! Moving entries to another soup, and copying them with the loose objects that they reach.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};

use super::removal::refuse_if_held;
use super::writing::Writing;
use crate::engine::{BlobReader, Copied, Objects, Put, Remove};
use crate::error::{Error, Result};
use crate::heap::{Arena, Collector, Link, LongBlob, Originals, Rewind, Value, for_each_link};
use crate::model::{Address, ObjectId, Ref, SoupNumber, Strength};
use crate::pages::Pieces;
use crate::schema::{Work, compare, compare_targets};

/// Which objects are to be written, and what each link becomes.
#[derive(Default)]
struct CopyPlan {
    to_write: Vec<ObjectId>,
    new_ids: HashMap<ObjectId, ObjectId>,
}

/// Moves an entry that exists to another soup.
pub(crate) fn move_entry(
    writing: &mut Writing<'_>,
    old: ObjectId,
    to: SoupNumber,
) -> Result<ObjectId> {
    writing.atomically(|writing| {
        let mut plan = CopyPlan::default();
        let new = plan.add(writing, old, to)?;
        if writing.engine().is_linked_from_loose(old.0) {
            plan.add_back_pointers(writing)?;
        }
        plan.carry_out(writing, None)?;
        writing.write(old, Remove)?;
        refuse_if_held(writing, (old.0, Some(old.1))).map(|()| new)
    })
}

/// With no `source`, copies within the transaction.
pub(crate) fn copy_entries(
    writing: &mut Writing<'_>,
    source: Option<&Objects>,
    entries: &mut dyn Iterator<Item = Ref>,
    to: SoupNumber,
) -> Result<Vec<ObjectId>> {
    writing.atomically(|writing| {
        let mut plan = CopyPlan::default();
        let mut copies = Vec::new();
        for entry in entries {
            let old = source.unwrap_or(writing).entry(entry)?.reference().address;
            copies.push(plan.add(writing, (old.soup, old.id), to)?);
        }
        let from: HashSet<_> = plan.to_write.iter().map(|old| old.0).collect();
        plan.add_what_is_reached(writing, source, to)?;
        if let Some(source) = source {
            let has_loose = plan.to_write.iter().any(|old| old.0 == SoupNumber::LOOSE);
            for from in from {
                require_same_history((source, from), (writing, to), has_loose)?;
            }
        }
        plan.carry_out(writing, source).map(|()| copies)
    })
}

/// Refuses entries of the same soup at another place in its history. They may well fit, and mean something else.
/// No description checks a loose object, so one of those must not have missed a rename or a default either.
fn require_same_history(
    (source, from): (&Objects, SoupNumber),
    (objects, to): (&Objects, SoupNumber),
    has_loose: bool,
) -> Result<()> {
    let (Some(old), Some(new)) =
        (source.catalog().description(from), objects.catalog().description(to))
    else {
        return Ok(());
    };
    let is_same_soup =
        old.name() == new.name() || source.catalog().name_of(from) == objects.catalog().name_of(to);
    let loose_objects_differ = || {
        let targets = compare_targets(&compare(old.root(), new.root()));
        let mut changes = targets.iter().filter_map(|(_, changes)| changes.as_ref());
        changes.any(|own| own.work == Work::Rewrite || !own.obstacles.is_empty())
    };
    if is_same_soup
        && !new.is_relaxed()
        && (old.step() != new.step() || has_loose && loose_objects_differ())
    {
        let soup = source.handle::<()>(from).name();
        let cause = format!(
            "the entries of {soup:?} are from another version of their struct; migrate a copy of their store first"
        );
        return Err(Error::Mismatch { entry: None, path: String::new(), cause });
    }
    Ok(())
}

/// Whether `address` means here what it means where it was taken from, and always will.
fn has_given_out(writing: &mut Writing<'_>, address: Address) -> Result<bool> {
    let (counter, id) = writing.catalog().id_behind((address.soup, address.id));
    Ok(writing.catalog().names().includes(address) && id < writing.engine().next_id(counter)?)
}

impl CopyPlan {
    fn carry_out(&self, writing: &mut Writing<'_>, source: Option<&Objects>) -> Result<()> {
        let relink = &|link: Link| {
            let (soup, id) =
                self.new_ids.get(&(link.soup, link.id)).copied().unwrap_or((link.soup, link.id));
            Link { soup, id, ..link }
        };
        let mut scratch = Arena::default();
        let mut originals = Originals::default();
        writing.engine().await_loose_objects();
        for old in &self.to_write {
            let new = self.new_ids[old];
            let objects = source.unwrap_or(writing);
            let entry = objects.entry(objects.reference(old.0, old.1))?;
            // Found this way, the value still says where its slot in the table lies.
            originals.note(objects.value(*old)?)?;
            if let Some(blob) = LongBlob::of(entry.value()) {
                if new.0 != SoupNumber::LOOSE {
                    let cause = "a long blob cannot be an entry; add an entry that refers to it";
                    return Err(Error::BadReference { text: entry.reference().to_string(), cause });
                }
                Pieces::of(objects.directory(), blob)?.verify_afresh()?;
                let bytes = BlobReader::open(objects, entry.reference())?;
                let staged = writing.engine().stage_blob().filled_from(bytes)?;
                writing.write_blob(new.1, staged)?;
                continue;
            }
            // By way of a heap of its own, since the old page may be the one that is written to.
            scratch = scratch.recycled();
            let root = Collector::new(entry.scope.space).copy_root(entry.place, &mut scratch)?;
            writing.write(new, Put(Copied { value: scratch.value(root.into()), relink }))?;
        }
        source.unwrap_or(writing).read_pages(|_| originals.verify())?;
        writing.engine().require_loose_objects()
    }

    /// Plans to write `old` to `soup`, once however often it is asked.
    fn add(
        &mut self,
        writing: &mut Writing<'_>,
        old: ObjectId,
        soup: SoupNumber,
    ) -> Result<ObjectId> {
        if let Some(&new) = self.new_ids.get(&old) {
            return Ok(new);
        }
        let new = (soup, writing.engine().take_id(soup)?);
        self.new_ids.insert(old, new);
        self.to_write.push(old);
        Ok(new)
    }

    /// Plans to write again, where they are, the loose objects that the one moved entry reaches and
    /// that refer back to it.
    fn add_back_pointers(&mut self, objects: &Objects) -> Result<()> {
        let moved = self.to_write[0];
        let mut pending = vec![moved];
        let mut seen = HashSet::default();
        while let Some(object) = pending.pop() {
            let links = links_of(objects, object)?;
            if object != moved && links.iter().any(|link| (link.soup, link.id) == moved) {
                self.new_ids.insert(object, object);
                self.to_write.push(object);
            }
            let unseen = links.iter().filter(|link| link.is_holding() && seen.insert(link.id));
            pending.extend(unseen.map(|link| (link.soup, link.id)));
        }
        Ok(())
    }

    fn add_what_is_reached(
        &mut self,
        writing: &mut Writing<'_>,
        source: Option<&Objects>,
        to: SoupNumber,
    ) -> Result<()> {
        let mut next = 0;
        let mut outward = Vec::new();
        while let Some(&(soup, id)) = self.to_write.get(next) {
            next += 1;
            for link in links_of(source.unwrap_or(writing), (soup, id))? {
                if !link.is_holding() {
                    if let Some(source) = source
                        && !has_given_out(
                            writing,
                            source.reference::<()>(link.soup, link.id).address,
                        )?
                    {
                        outward.push(link);
                    }
                } else if source.is_some()
                    || LongBlob::of(
                        writing.entry::<()>(writing.reference(link.soup, link.id))?.value(),
                    )
                    .is_none()
                {
                    self.add(writing, (link.soup, link.id), SoupNumber::LOOSE)?;
                }
            }
        }
        source.map_or(Ok(()), |source| self.cut_off(writing, source, &outward, to))
    }

    /// Gives each link that would lead out of the store an id here that no object will ever have.
    fn cut_off(
        &mut self,
        writing: &mut Writing<'_>,
        source: &Objects,
        links: &[Link],
        to: SoupNumber,
    ) -> Result<()> {
        let outward: Vec<_> =
            links.iter().filter(|link| !self.new_ids.contains_key(&(link.soup, link.id))).collect();
        for link in outward {
            let target = source.reference::<()>(link.soup, link.id);
            if link.strength == Strength::Strong && source.get(target)?.is_some() {
                let cause =
                    "it is an entry that only the other store has; copy it in the same call";
                return Err(Error::BadReference { text: target.to_string(), cause });
            }
            let soup = if target.is_loose() { SoupNumber::LOOSE } else { to };
            if let Entry::Vacant(new) = self.new_ids.entry((link.soup, link.id)) {
                new.insert((soup, writing.engine().take_id(soup)?));
            }
        }
        Ok(())
    }
}

fn links_of(objects: &Objects, (soup, id): ObjectId) -> Result<Vec<Link>> {
    let object = objects.entry::<()>(objects.reference(soup, id))?;
    let mut links = Vec::new();
    for_each_link(object.scope.space, object.place, |link| links.push(link))?;
    Ok(links)
}

/// A copy that borrows nothing of the store, which can so be written.
pub(super) fn copy_of<'a>(value: Value<'_>, arena: &'a mut Arena) -> Result<Value<'a>> {
    arena.originals.note(value)?;
    let root = Collector::new(value.scope.space).copy_root(value.place, arena)?;
    arena.verify_originals()?;
    Ok(arena.value(root.into()))
}
