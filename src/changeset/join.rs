//! One changeset that does what two do, one after the other. It holds both in memory.

use std::borrow::Cow;
use std::io::{Read, Write};

use foldhash::HashMap;

use super::invert::require_old_values;
use super::records::{
    Edit, Form, Header, Receipt, Record, RecordReader, RecordWriter, SoupChange, Source, Subject,
    Version, source_of,
};
use crate::error::{Error, Result, printable};
use crate::heap::{Arena, Delta, Link, NewKey, Patch, Path, Place, Value, identical, write_wire};
use crate::model::{Id, SoupNumber};

/// Refuses a second changeset that does not start where the first ends.
pub(crate) fn join(first: &mut dyn Read, second: &mut dyn Read, out: &mut dyn Write) -> Result<()> {
    let (first, header) = RecordReader::new(first)?;
    let (second, next_header) = RecordReader::new(second)?;
    require_old_values(header.form)?;
    if (header.form, header.history) != (next_header.form, next_header.history) {
        return Err(Error::OtherStore { what: "the changeset".into() });
    }
    if header.store_steps[1] != next_header.store_steps[0] {
        return Err(does_not_follow());
    }
    let mut joined = Joined { form: header.form, ..Joined::default() };
    joined.take(first, &header)?;
    joined.take(second, &next_header)?;
    let store_steps = [header.store_steps[0], next_header.store_steps[1]];
    joined.write(Header { store_steps, ..header }, out)
}

fn does_not_follow() -> Error {
    Error::cannot_apply("it does not start with the values that the changeset before it ends with")
}

/// A soup in the joined list.
struct JoinedSoup {
    number: u32,
    /// As it is after what has been taken so far.
    name: Option<String>,
    version: Option<Version>,
    change: Option<SoupChange>,
}

/// An edit with both of its values in full, and with links by the joined list of sources.
struct WholeEdit {
    keys: Vec<String>,
    place: Option<NewKey>,
    old: Option<Vec<u8>>,
    new: Option<Vec<u8>>,
}

enum Body {
    Object { times: [Option<i64>; 2], edits: Vec<WholeEdit> },
    Blob { is_added: bool, bytes: Vec<u8> },
}

#[derive(Default)]
struct Joined {
    form: Form,
    soups: Vec<JoinedSoup>,
    sources: Vec<Source>,
    ids: Vec<(u32, Id, u8)>,
    loose_version: Option<[u32; 2]>,
    bodies: Vec<(Subject, Option<Body>)>,
    /// Where in `bodies` each object is, and each blob.
    places: HashMap<(Subject, bool), usize>,
    has_cycle: [bool; 2],
    receipts: Vec<Receipt>,
}

impl Joined {
    fn take(&mut self, mut reader: RecordReader<'_>, header: &Header) -> Result<()> {
        // Soups can swap names, so this changeset's are looked up among those from before it.
        let earlier =
            Vec::from_iter(self.soups.iter().map(|soup| (soup.number, soup.name.clone())));
        let form = self.form;
        let find = |number: u32, name: Option<&String>| {
            earlier.iter().position(|own| match form {
                Form::Local => own.0 == number,
                _ => name.is_some() && own.1.as_ref() == name,
            })
        };
        let mut soups = Vec::new();
        for change in &header.soups {
            let known = find(change.number, change.states[0].as_ref().map(|state| &state.name));
            soups.push(self.take_soup_change(known, change)?);
        }
        let mut sources = Vec::new();
        loop {
            match reader.next()? {
                Record::Soup { number, name, version } => {
                    let known = find(number, name.as_ref());
                    soups.push(self.place_of_soup(
                        known,
                        JoinedSoup { number, name, version, change: None },
                    )?);
                }
                Record::Source(Source::Soup { soup, origin }) => {
                    sources.push(
                        self.place_of_source(Source::Soup { soup: soups[soup as usize], origin }),
                    );
                }
                Record::Source(other) => sources.push(self.place_of_source(other)),
                Record::Ids { source, first, len } => {
                    self.ids.push((sources[source as usize], first, len))
                }
                Record::LooseVersion([old, new]) => {
                    let [first, last] = self.loose_version.unwrap_or([old, old]);
                    self.loose_version =
                        Some((last == old).then_some([first, new]).ok_or_else(does_not_follow)?);
                }
                Record::Object { subject, times, edits } => {
                    let edits = edits
                        .iter()
                        .map(|edit| whole_edit(edit, &sources))
                        .collect::<Result<_>>()?;
                    let subject = match subject {
                        Subject::Object { source, id } => {
                            Subject::Object { source: sources[source as usize], id }
                        }
                        Subject::Info { soup } => Subject::Info { soup: soups[soup as usize] },
                        Subject::Roots => Subject::Roots,
                    };
                    self.take_body(subject, Body::Object { times, edits })?;
                }
                Record::Blob { source, id, is_added, .. } => {
                    let mut bytes = Vec::new();
                    reader.blob().read_to_end(&mut bytes)?;
                    self.take_body(
                        Subject::Object { source: sources[source as usize], id },
                        Body::Blob { is_added, bytes },
                    )?;
                }
                Record::Receipt(receipt) => self.take_receipt(receipt)?,
                Record::End { has_cycle } => {
                    // A cycle in the state between them may be there at either end.
                    self.has_cycle = [self.has_cycle[0] || has_cycle.contains(&true); 2];
                    return Ok(());
                }
            }
        }
    }

    /// A changeset and its inverse cancel each other.
    fn take_receipt(&mut self, receipt: Receipt) -> Result<()> {
        if self.receipts.contains(&receipt) {
            return Err(does_not_follow());
        }
        match self.receipts.iter().position(|&own| own == receipt.inverted()) {
            Some(place) => _ = self.receipts.remove(place),
            None => self.receipts.push(receipt),
        }
        Ok(())
    }

    fn take_soup_change(&mut self, known: Option<usize>, change: &SoupChange) -> Result<u32> {
        let [old, new] = &change.states;
        if let Some(state) = old.as_ref().filter(|state| state.digest.is_some()) {
            let soup = printable(&state.name);
            return Err(Error::cannot_apply(format_args!(
                "it migrates the soup {soup}, so it cannot be joined to another"
            )));
        }
        let version = old.as_ref().and_then(|state| state.version);
        let place = self.place_of_soup(
            known,
            JoinedSoup { number: change.number, name: None, version, change: None },
        )?;
        let soup = &mut self.soups[place as usize];
        soup.name = new.as_ref().map(|state| state.name.clone());
        soup.version = new.as_ref().and_then(|state| state.version);
        soup.change.get_or_insert_with(|| change.clone()).states[1].clone_from(new);
        Ok(place)
    }

    fn place_of_soup(&mut self, known: Option<usize>, soup: JoinedSoup) -> Result<u32> {
        match known {
            Some(place) if self.soups[place].version != soup.version => Err(does_not_follow()),
            Some(place) => Ok(place as u32),
            None => {
                self.soups.push(soup);
                Ok(self.soups.len() as u32 - 1)
            }
        }
    }

    fn place_of_source(&mut self, source: Source) -> u32 {
        let known = self.sources.iter().position(|own| *own == source);
        self.sources.extend(known.is_none().then_some(source));
        known.unwrap_or(self.sources.len() - 1) as u32
    }

    fn take_body(&mut self, subject: Subject, body: Body) -> Result<()> {
        let next = self.bodies.len();
        let place =
            *self.places.entry((subject, matches!(body, Body::Blob { .. }))).or_insert(next);
        if place == next {
            self.bodies.push((subject, None));
        }
        let known = &mut self.bodies[place].1;
        *known = match (known.take(), body) {
            (None, body) => Some(body),
            (
                Some(Body::Object { times: [first, _], mut edits }),
                Body::Object { times: [_, last], edits: later },
            ) => {
                for edit in later {
                    add_edit(&mut edits, edit)?;
                }
                edits.retain(|edit| edit.old != edit.new);
                (!edits.is_empty()).then_some(Body::Object { times: [first, last], edits })
            }
            (Some(Body::Blob { is_added: was_added, .. }), Body::Blob { is_added, .. })
                if was_added != is_added =>
            {
                None
            }
            _ => return Err(does_not_follow()),
        };
        Ok(())
    }

    fn write(self, header: Header, out: &mut dyn Write) -> Result<()> {
        // The header's soups come first in the list. One that was made and then dropped is none of them.
        let is_changed = |soup: &JoinedSoup| {
            soup.change.as_ref().is_some_and(|own| own.states.iter().any(Option::is_some))
        };
        let mut order = Vec::from_iter(0..self.soups.len());
        order.sort_by_key(|&place| !is_changed(&self.soups[place]));
        let mut places = vec![0; order.len()];
        for (new, &old) in order.iter().enumerate() {
            places[old] = new as u32;
        }
        let (changed, others): (Vec<_>, Vec<_>) =
            order.iter().map(|&place| &self.soups[place]).partition(|soup| is_changed(soup));
        let soups = changed.iter().filter_map(|soup| soup.change.clone()).collect();
        let mut writer = RecordWriter::new(out, &Header { soups, ..header })?;
        for soup in others {
            writer.write(&Record::Soup {
                number: soup.number,
                name: soup.name.clone(),
                version: soup.version,
            })?;
        }
        if let Some(versions) = self.loose_version {
            writer.write(&Record::LooseVersion(versions))?;
        }
        for &source in &self.sources {
            writer.write(&Record::Source(match source {
                Source::Soup { soup, origin } => {
                    Source::Soup { soup: places[soup as usize], origin }
                }
                other => other,
            }))?;
        }
        for (source, first, len) in self.ids {
            writer.write(&Record::Ids { source, first, len })?;
        }
        for (subject, body) in self.bodies {
            let subject = if let Subject::Info { soup } = subject {
                Subject::Info { soup: places[soup as usize] }
            } else {
                subject
            };
            write_body(&mut writer, subject, body)?;
        }
        for receipt in self.receipts {
            writer.write(&Record::Receipt(receipt))?;
        }
        writer.finish(self.has_cycle)
    }
}

fn write_body(writer: &mut RecordWriter<'_>, subject: Subject, body: Option<Body>) -> Result<()> {
    match (body, subject) {
        (Some(Body::Object { times, edits }), _) => {
            let edit = |own: WholeEdit| {
                Edit::new(
                    own.keys.into_iter().map(Cow::from).collect(),
                    own.place,
                    own.old,
                    own.new,
                )
            };
            writer.write(&Record::Object {
                subject,
                times,
                edits: edits.into_iter().map(edit).collect(),
            })
        }
        (Some(Body::Blob { is_added, bytes }), Subject::Object { source, id }) => {
            writer.write(&Record::Blob { source, id, is_added, len: bytes.len() as u64 })?;
            writer.write_blob(&mut &bytes[..])
        }
        _ => Ok(()),
    }
}

fn whole_edit(edit: &Edit<'_>, sources: &[u32]) -> Result<WholeEdit> {
    let renumbered = |bytes: &[u8]| {
        let mut arena = Arena::default();
        let root = arena.read_wire(bytes, &mut |link| {
            Ok(Link { soup: SoupNumber(source_of(sources, link)?), ..link })
        })?;
        bytes_of(arena.value(root))
    };
    Ok(WholeEdit {
        keys: edit.keys.iter().map(|key| key.to_string()).collect(),
        place: edit.place,
        old: edit.old_bytes().map(renumbered).transpose()?,
        new: edit.new_bytes(edit.old_bytes())?.as_deref().map(renumbered).transpose()?,
    })
}

fn bytes_of(value: Value<'_>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    write_wire(value, &mut Ok, &mut bytes).map(|()| bytes)
}

/// No path in `edits` is inside another, before or after.
fn add_edit(edits: &mut Vec<WholeEdit>, mut later: WholeEdit) -> Result<()> {
    if let Some(outer) = edits.iter_mut().find(|own| later.keys.starts_with(&own.keys)) {
        let inside = &later.keys[outer.keys.len()..];
        outer.new = replaced(outer.new.take(), inside, [later.old, later.new], later.place)?;
        if inside.is_empty() && outer.old.is_some() {
            outer.place = outer.place.or(later.place).filter(|_| outer.new.is_none());
        }
        return Ok(());
    }
    let inner = Vec::from_iter(edits.extract_if(.., |own| own.keys.starts_with(&later.keys)));
    for earlier in inner {
        later.old = replaced(
            later.old,
            &earlier.keys[later.keys.len()..],
            [earlier.new, earlier.old],
            earlier.place,
        )?;
    }
    edits.push(later);
    Ok(())
}

/// `whole`, with `to` at the place where it has to have `from`.
fn replaced(
    whole: Option<Vec<u8>>,
    keys: &[String],
    [from, to]: [Option<Vec<u8>>; 2],
    new_key: Option<NewKey>,
) -> Result<Option<Vec<u8>>> {
    if keys.is_empty() {
        return if whole == from { Ok(to) } else { Err(does_not_follow()) };
    }
    let mut parts = Arena::default();
    let mut read =
        |bytes: Option<Vec<u8>>| bytes.map(|bytes| parts.read_wire(&bytes, &mut Ok)).transpose();
    let places = [read(from)?, read(to)?];
    let [from, to] = places.map(|place| place.map_or(Value::MISSING, |place| parts.value(place)));
    let mut arena = Arena::default();
    let root = arena.read_wire(&whole.ok_or_else(does_not_follow)?, &mut Ok)?;
    let path = keys.iter().fold(Path::new(), |path, key| path.key(key));
    if !identical(arena.value(root).get(&path), from) {
        return Err(does_not_follow());
    }
    let patch = Patch::of(&[Delta { path, old: Value::MISSING, new: to, new_key }]);
    let root = Place::from(patch.apply(&mut arena, root, |_| {}).map_err(|_| does_not_follow())?);
    bytes_of(arena.value(root)).map(Some)
}
