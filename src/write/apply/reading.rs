//! Applying a changeset as its bytes come. The caller makes that atomic, since damage may show only at the end.

use std::io::Read;

use super::conflicts::{Conflicts, OnConflict};
use super::landing::{Landing, Rewrite};
use super::listing::list_soups;
use super::merger::{Incoming, MergeOptions, Merger};
use super::receipts::keep_receipt;
use super::resolver::{ListedSoup, Resolver};
use crate::changeset::{Edit, Form, Header, Record, RecordReader, Subject, Version};
use crate::engine::{Objects, Stamp};
use crate::error::{Error, Result, printable};
use crate::heap::{Arena, Delta, Place, Scope, Value, write_wire};
use crate::history::value_or_empty_roots;
use crate::model::{Id, IdSet, ObjectId, SoupNumber};
use crate::write::Writing;

/// Merges a changeset of the given form into the store, and gives the ids of the conflicts.
pub(crate) fn apply(
    writing: &mut Writing<'_>,
    input: &mut dyn Read,
    form: Form,
) -> Result<Vec<Id>> {
    let (mut reader, header) = RecordReader::new(input)?;
    require_usable(writing, &header, form)?;
    let before = writing.frozen()?;
    let policy = if form == Form::Local { OnConflict::Refuse } else { OnConflict::Keep };
    let mut merger =
        Merger::begin(writing, &before, policy, MergeOptions { may_overlap: false, source: None });
    let (listed, soups) = list_soups(writing, &header, &mut merger.conflicts)?;
    let mut resolver = Resolver::new(writing, form, listed)?;
    let mut values = ReadValues::default();
    let mut has_cycle = false;
    before.repeat_until(|before| {
        match take_list_item(reader.next()?, &mut resolver, writing)? {
            Some(Record::Object { subject, times, edits }) => {
                let (object, listed) = resolver.subject(writing, subject)?;
                let is_trusted = require_same_step(before, listed, form)? && form == Form::Local;
                values.read(&edits, None, &mut resolver, writing)?;
                let catalog = writing.shared_catalog().clone();
                let deltas = &values
                    .deltas(&edits, Scope { space: values.arena.space(), names: catalog.names() });
                merger.take(writing, before, &Incoming { object, deltas, times, is_trusted })?;
            }
            Some(Record::Blob { source, id, is_added: true, .. }) => {
                let (object, _) = resolver.subject(writing, Subject::Object { source, id })?;
                write_blob(writing, object, &mut reader)?;
            }
            Some(Record::LooseVersion(versions))
                if !versions.contains(&Version::of_loose_objects(before)) =>
            {
                let what = "a struct that may refer to its loose objects or blobs";
                return Err(other_version(what, form));
            }
            Some(Record::Receipt(receipt)) => keep_receipt(writing, receipt)?,
            Some(Record::End { has_cycle: [_, after] }) => {
                has_cycle = after;
                return Ok(true);
            }
            _ => {}
        }
        Ok(false)
    })?;
    resolver.finish(writing)?;
    merger.finish(writing, soups, has_cycle)
}

/// Applies a patch to the state that it starts from. Nothing is checked, since that has been done where it was made.
///
/// The loose objects that it takes away stay, and join the `unshared` ones.
pub(crate) fn apply_patch(
    writing: &mut Writing<'_>,
    (mut reader, header): (RecordReader<'_>, Header),
    unshared: &mut IdSet,
) -> Result<()> {
    writing.engine().await_loose_objects();
    let mut conflicts = Conflicts::new(OnConflict::Refuse);
    let (listed, soups) = list_soups(writing, &header, &mut conflicts)?;
    let mut resolver = Resolver::new(writing, Form::Patch, listed)?;
    let mut values = ReadValues::default();
    let mut landing = Landing::default();
    let mut note_loose = |(soup, id): ObjectId, is_shared| match (soup, is_shared) {
        (SoupNumber::LOOSE, true) => unshared.remove(id),
        (SoupNumber::LOOSE, false) => _ = unshared.insert(id),
        _ => {}
    };
    loop {
        match take_list_item(reader.next()?, &mut resolver, writing)? {
            Some(Record::Object { subject, times: [_, time], edits }) => {
                let (object, _) = resolver.subject(writing, subject)?;
                values.read(&edits, Some(object), &mut resolver, writing)?;
                let deltas = &values.deltas(&edits, Scope::nameless(values.arena.space()));
                note_loose(
                    object,
                    !matches!(&deltas[..], [only] if only.path.steps().len() == 0 && only.new.is_missing()),
                );
                patch(writing, &mut landing, object, deltas, time)?;
            }
            Some(Record::Blob { source, id, is_added, .. }) => {
                let (object, _) = resolver.subject(writing, Subject::Object { source, id })?;
                note_loose(object, is_added);
                if is_added {
                    write_blob(writing, object, &mut reader)?;
                }
            }
            Some(Record::End { .. }) => break,
            _ => {}
        }
    }
    resolver.finish(writing)?;
    for waiting in landing.take_waiting() {
        waiting.land(writing)?;
    }
    Landing::clear(writing);
    writing.engine().require_loose_objects()?;
    soups.describe(writing)?;
    soups.finish(writing, &mut conflicts)
}

fn patch(
    writing: &mut Writing<'_>,
    landing: &mut Landing,
    object: ObjectId,
    deltas: &[Delta<'_>],
    time: Option<i64>,
) -> Result<()> {
    let stamp = Stamp::Given(time);
    match deltas {
        [only] if only.path.steps().len() == 0 && only.new.is_missing() => {
            return if object.0 == SoupNumber::LOOSE {
                Ok(())
            } else {
                landing.remove(writing, object)
            };
        }
        [only] if only.path.steps().len() == 0 => {
            landing.write(writing, object, Rewrite::whole(only.new, stamp))?
        }
        _ if value_or_empty_roots(writing, object)?.is_missing() => {
            return Err(Error::NoSuchObject(writing.reference(object.0, object.1)));
        }
        [] => {
            if let Some(time) = time.filter(|_| writing.catalog().keeps_times(object.0)) {
                writing.retime(object, time)?;
            }
        }
        _ => landing.write(
            writing,
            object,
            Rewrite { deltas, whole: None, needs_check: false, stamp },
        )?,
    }
    Ok(())
}

/// Takes a record that only adds to the lists, and gives any other back.
fn take_list_item<'r>(
    record: Record<'r>,
    resolver: &mut Resolver,
    writing: &mut Writing<'_>,
) -> Result<Option<Record<'r>>> {
    match record {
        Record::Soup { number, name, version } => resolver.add_soup(writing, number, name, version),
        Record::Source(source) => resolver.add_source(source),
        Record::Ids { source, first, len } => resolver.announce(writing, source, first, len)?,
        other => return Ok(Some(other)),
    }
    Ok(None)
}

/// A blob never changes, so one that is here already is the right one.
fn write_blob(
    writing: &mut Writing<'_>,
    object: ObjectId,
    reader: &mut RecordReader<'_>,
) -> Result<()> {
    if writing.row(object)?.is_some() {
        return Ok(());
    }
    let staged = writing.engine().stage_blob().filled_from(reader.blob())?;
    writing.write_blob(object.1, staged)
}

fn require_usable(objects: &Objects, header: &Header, form: Form) -> Result<()> {
    let [old_step, new_step] = header.store_steps;
    if header.form != form {
        Err(Error::cannot_apply("it is a part of a shared log or of an undo history"))
    } else if form == Form::Portable && header.history != objects.history()? {
        Err(Error::OtherStore { what: "the changeset".into() })
    } else if old_step == new_step && old_step != objects.catalog().store_step() {
        Err(other_version("the store's schema", form))
    } else {
        Ok(())
    }
}

/// A value from before a step may well fit, and mean something else. Says whether the types are the same too.
fn require_same_step(before: &Objects, listed: Option<&ListedSoup>, form: Form) -> Result<bool> {
    let Some(ListedSoup { number: Some(soup), name, version, .. }) = listed else {
        return Ok(true);
    };
    if !before.catalog().has(*soup) {
        return Ok(true);
    }
    let here = before.catalog().description(*soup).map(|own| Version::of(own));
    let step = |version: Option<Version>| version.map_or(0, |own| own.step);
    if step(here) != step(*version) {
        return Err(other_version(&format!("the struct of {}", printable(name)), form));
    }
    Ok(here == *version)
}

pub(super) fn other_version(what: &str, form: Form) -> Error {
    match form {
        Form::Local => Error::CannotRevert { object: None, item: what.into(), path: String::new() },
        _ => Error::cannot_apply(format_args!("it was made with another version of {what}")),
    }
}

/// The values of one record, in a heap of their own and with this store's links.
#[derive(Default)]
struct ReadValues {
    arena: Arena,
    /// The old and the new value of each edit.
    places: Vec<[Option<Place>; 2]>,
}

impl ReadValues {
    /// A patch takes its old values from the object that it is `for_object`.
    fn read(
        &mut self,
        edits: &[Edit<'_>],
        for_object: Option<ObjectId>,
        resolver: &mut Resolver,
        writing: &mut Writing<'_>,
    ) -> Result<()> {
        self.arena = std::mem::take(&mut self.arena).recycled();
        self.places.clear();
        for edit in edits {
            let mut stored = Vec::new();
            if let Some(object) = for_object.filter(|_| edit.overlap.is_some()) {
                let old = writing.value(object)?.get(edit.path());
                if !old.is_missing() {
                    write_wire(old, &mut |link| resolver.old_link(writing, link), &mut stored)?;
                }
            }
            let new = edit.new_bytes(edit.old_bytes().or(Some(&stored)))?;
            let mut read = |bytes: Option<&[u8]>| {
                bytes
                    .map(|bytes| {
                        self.arena.read_wire(bytes, &mut |link| resolver.link(writing, link))
                    })
                    .transpose()
            };
            let old = read(edit.old_bytes().filter(|_| for_object.is_none()))?;
            let new = read(new.as_deref())?;
            self.places.push([old, new]);
        }
        Ok(())
    }

    fn deltas<'v>(&self, edits: &[Edit<'_>], scope: Scope<'v>) -> Vec<Delta<'v>> {
        let delta = |(edit, places): (&Edit<'_>, &[Option<Place>; 2])| {
            let [old, new] =
                places.map(|place| place.map_or(Value::MISSING, |place| scope.at(place)));
            Delta { path: edit.path(), old, new, new_key: edit.place }
        };
        edits.iter().zip(&self.places).map(delta).collect()
    }
}
