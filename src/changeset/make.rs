//! Making a changeset from two states. It is written as it is found, so it can be of any size.

use std::borrow::Cow;
use std::io::Write;

use super::definition::Definition;
use super::graph::{cycles, reachable_from, tree_rules};
use super::names::Names;
use super::naming::Naming;
use super::records::{Edit, Form, Header, Receipt, Record, RecordWriter, SoupChange, Subject};
use super::soups::{changed_soups, differences_in};
use crate::engine::{
    BlobReader, CATALOG, Catalog, INFO, Objects, ROOTS, ROOTS_ID, RowRange, UNDO, timed_by,
    times_of,
};
use crate::error::Result;
use crate::heap::{
    Link, LongBlob, NewKey, Step, Value, changed_fields, changed_keys, identical, write_wire,
};
use crate::history::value_or_empty_roots;
use crate::merge::Site;
use crate::model::{Id, IdSet, ObjectId, ObjectSet, SoupNumber, sort_ids};
use crate::schema::Rule;

/// Which of the loose objects that each state has count as part of it.
pub(crate) enum LooseMembers {
    /// Those that it reaches. This makes the portable form.
    Reachable,
    /// Those that both have. This makes the local form.
    Common,
    /// All but these. This makes a patch.
    AllBut([IdSet; 2]),
}

pub(crate) struct Made {
    pub(crate) has_changes: bool,
    /// The loose objects that it changes or has strong links to.
    pub(crate) held: IdSet,
}

/// Writes what leads from the first state to the second. Neither has an open page, and `latest` is a state of the same
/// file that is no older than either.
pub(crate) fn make(
    states: [&Objects; 2],
    latest: &Objects,
    loose: &LooseMembers,
    out: &mut dyn Write,
) -> Result<Made> {
    let form = match loose {
        LooseMembers::Reachable => Form::Portable,
        LooseMembers::Common => Form::Local,
        LooseMembers::AllBut(_) => Form::Patch,
    };
    let is_left_out =
        |soup| form != Form::Local && states.iter().any(|state| state.catalog().is_local(soup));
    let mut changed = changed_soups(states)?;
    changed.retain(|(soup, _)| !is_left_out(*soup));
    let mut header = Header {
        form,
        history: latest.history()?,
        store_steps: states.map(|state| state.catalog().store_step()),
        soups: Vec::new(),
    };
    for (soup, definitions) in &changed {
        header.soups.push(soup_change(states, latest, (*soup, definitions), form)?);
    }
    let naming = Naming::new(states, latest, form, changed.iter().map(|(soup, _)| *soup))?;
    let mut maker = Maker {
        states,
        form,
        naming,
        out: RecordWriter::new(out, &header)?,
        relinked: Default::default(),
        has_changes: !changed.is_empty(),
    };

    let unlike = Vec::from_iter(states[1].soups_unlike(states[0]));
    let is_named =
        |soup: &SoupNumber| !soup.is_hidden() && *soup != SoupNumber::LOOSE && !is_left_out(*soup);
    let named = Vec::from_iter(unlike.iter().copied().filter(is_named));
    for &soup in &named {
        maker.naming.announce_ids(soup, &mut maker.out)?;
    }
    for &soup in &named {
        differences_in(states, soup, |states, id| maker.object(states, (soup, id), [true; 2]))?;
    }
    for soup in unlike.iter().filter_map(|&soup| timed_by(soup)).filter(is_named) {
        maker.times_alone(soup)?;
    }
    differences_in(states, INFO, |states, id| {
        if is_left_out(SoupNumber(id as u32)) {
            Ok(())
        } else {
            maker.object(states, (INFO, id), [true; 2])
        }
    })?;
    differences_in(states, ROOTS, |states, _| maker.roots(states))?;
    maker.loose_objects(loose, unlike.contains(&SoupNumber::LOOSE))?;
    if let LooseMembers::AllBut(unshared) = loose {
        let returned = changed.iter().filter(|(_, [old, _])| old.is_none()).map(|(soup, _)| *soup);
        maker.links_into_returned(&Vec::from_iter(returned), unshared)?;
    }
    let has_cycle = [maker.has_cycle(states[0])?, maker.has_cycle(states[1])?];
    if form == Form::Portable && maker.has_changes {
        let receipt = Receipt {
            file: latest.tag().copy_id(),
            commit: states[0].commit().number().0,
            checksum: maker.out.checksum(),
            is_inverse: false,
        };
        maker.out.write(&Record::Receipt(receipt))?;
    }
    maker.out.finish(has_cycle)?;
    Ok(Made { has_changes: maker.has_changes, held: maker.naming.into_held() })
}

fn soup_change(
    states: [&Objects; 2],
    latest: &Objects,
    (soup, definitions): (SoupNumber, &[Option<Definition>; 2]),
    form: Form,
) -> Result<SoupChange> {
    let is_migrated =
        matches!(definitions, [Some(old), Some(new)] if old.version() != new.version());
    let state = |side: usize| {
        let digest = (is_migrated && form != Form::Patch)
            .then(|| digest_of(states[side], latest, soup, form));
        let digest = digest.transpose()?;
        definitions[side].as_ref().map(|own| own.to_state(form, digest)).transpose()
    };
    Ok(SoupChange { number: soup.0, states: [state(0)?, state(1)?] })
}

/// Equal for two copies of a soup that have the same entries.
pub(crate) fn digest_of(
    objects: &Objects,
    latest: &Objects,
    soup: SoupNumber,
    form: Form,
) -> Result<u64> {
    let mut names = Names::of(latest)?;
    let mut id_of = |(soup, id): ObjectId| match form {
        Form::Local => Ok(id),
        _ if !objects.catalog().has(soup) || objects.catalog().is_local(soup) => Ok(0),
        _ => names
            .name_of(latest, objects, (soup, id))
            .map(|name| name.origin.wrapping_mul(31).wrapping_add(name.id)),
    };
    let mut digest = 0_u64;
    let mut bytes = Vec::new();
    objects.any_row(RowRange::all(soup), |objects, row| {
        bytes.clear();
        bytes.extend(id_of((soup, row.id))?.to_le_bytes());
        let relink = &mut |link: Link| {
            Ok(Link { soup: SoupNumber::LOOSE, id: id_of((link.soup, link.id))?, ..link })
        };
        write_wire(objects.value_of(row), relink, &mut bytes)?;
        digest = digest.wrapping_add(crc32fast::hash(&bytes).into());
        Ok(false)
    })?;
    Ok(digest)
}

struct Maker<'m> {
    states: [&'m Objects; 2],
    form: Form,
    naming: Naming<'m>,
    out: RecordWriter<'m>,
    /// The entries of trees that have another parent.
    relinked: ObjectSet,
    has_changes: bool,
}

impl Maker<'_> {
    /// `counts` says for each state whether the object counts as part of it.
    fn object(&mut self, states: [&Objects; 2], object: ObjectId, counts: [bool; 2]) -> Result<()> {
        let (soup, id) = object;
        let value = |side: usize| {
            if counts[side] { states[side].value(object) } else { Ok(Value::MISSING) }
        };
        let values = [value(0)?, value(1)?];
        if let Some(side) = values.iter().position(|&value| LongBlob::of(value).is_some()) {
            return self.long_blob(states, id, values, side);
        }
        let descriptions = states.map(|state| state.catalog().description(soup));
        let mut edits = Vec::new();
        let site = Site::of_entries(descriptions[1].map(|own| &**own));
        self.find_edits(site, &mut Vec::new(), values, None, &mut edits)?;
        let parent = |value: Value<'_>, rule: &Rule| value.get(&rule.path).link();
        if self.form != Form::Patch
            && tree_rules(states[1], soup)
                .any(|rule| parent(values[0], rule) != parent(values[1], rule))
        {
            self.relinked.insert(object);
        }
        self.write_object(states, object, edits)
    }

    fn write_object(
        &mut self,
        states: [&Objects; 2],
        (soup, id): ObjectId,
        edits: Vec<Edit<'_>>,
    ) -> Result<()> {
        self.has_changes = true;
        if soup == SoupNumber::LOOSE && !states[0].is_being_swept(id) {
            self.naming.hold(id);
        }
        let subject = match soup {
            ROOTS => Subject::Roots,
            INFO => Subject::Info {
                soup: self.naming.soup_place(SoupNumber(id as u32), &mut self.out)?,
            },
            _ => {
                let (source, id) = self.naming.name((soup, id), &mut self.out)?;
                Subject::Object { source, id }
            }
        };
        let times = [states[0].micros_of((soup, id))?, states[1].micros_of((soup, id))?];
        self.out.write(&Record::Object { subject, times, edits })
    }

    /// Goes into dicts for as long as each key can be merged by itself. So an array is always one place.
    fn find_edits<'v>(
        &mut self,
        site: Site<'_>,
        keys: &mut Vec<Cow<'v, str>>,
        [old, new]: [Value<'v>; 2],
        place: Option<NewKey>,
        edits: &mut Vec<Edit<'v>>,
    ) -> Result<()> {
        let changes = site.has_independent_keys(old, new).then(|| changed_keys(old, new)).flatten();
        // Every copy has to get just the same order of keys from a patch.
        let changes = changes
            .filter(|all| self.form != Form::Patch || !all.iter().any(|change| change.is_inserted));
        let Some(changes) = changes else {
            edits.push(self.edit(keys.clone(), [old, new], place)?);
            return Ok(());
        };
        for change in changes {
            let inside = site.inside(new, Step::Key(&change.key));
            keys.push(change.key);
            self.find_edits(inside, keys, [change.old, change.new], change.place, edits)?;
            keys.pop();
        }
        Ok(())
    }

    fn edit<'v>(
        &mut self,
        keys: Vec<Cow<'v, str>>,
        [old, new]: [Value<'_>; 2],
        place: Option<NewKey>,
    ) -> Result<Edit<'v>> {
        if self.form != Form::Patch {
            return Ok(Edit::new(keys, place, self.bytes_of(old, 0)?, self.bytes_of(new, 1)?));
        }
        let old = if new.is_missing() { None } else { self.bytes_of(old, 0)? };
        Ok(Edit { old: None, ..Edit::new(keys, None, old, self.bytes_of(new, 1)?) })
    }

    fn bytes_of(&mut self, value: Value<'_>, side: usize) -> Result<Option<Vec<u8>>> {
        if value.is_missing() {
            return Ok(None);
        }
        let mut bytes = Vec::new();
        write_wire(value, &mut |link| self.naming.link(link, side, &mut self.out), &mut bytes)?;
        Ok(Some(bytes))
    }

    /// The entries that have another time and the same value. Only a patch has to be that exact.
    fn times_alone(&mut self, soup: SoupNumber) -> Result<()> {
        if self.form != Form::Patch || !self.states[1].catalog().keeps_times(soup) {
            return Ok(());
        }
        differences_in(self.states, times_of(soup), |states, id| {
            let [old, new] = [states[0].value((soup, id))?, states[1].value((soup, id))?];
            if !new.is_missing() && identical(old, new) {
                self.write_object(states, (soup, id), Vec::new())
            } else {
                Ok(())
            }
        })
    }

    /// The order of the roots means nothing.
    fn roots(&mut self, states: [&Objects; 2]) -> Result<()> {
        let roots = (ROOTS, ROOTS_ID);
        let mut edits = Vec::new();
        for (name, values) in changed_fields(
            value_or_empty_roots(states[0], roots)?,
            value_or_empty_roots(states[1], roots)?,
        ) {
            self.find_edits(Site::default(), &mut vec![name.into()], values, None, &mut edits)?;
        }
        if edits.is_empty() { Ok(()) } else { self.write_object(states, roots, edits) }
    }

    fn loose_objects(&mut self, members: &LooseMembers, are_unlike: bool) -> Result<()> {
        let states = self.states;
        let reachable;
        let (sets, are_members) = match members {
            LooseMembers::Reachable if !are_unlike && self.naming.mentions_no_loose() => {
                return Ok(());
            }
            LooseMembers::Reachable => {
                let reach = |state: &Objects| {
                    reachable_from(state, |soup| soup != UNDO && !state.catalog().is_local(soup))
                };
                reachable = [reach(states[0])?, reach(states[1])?];
                (&reachable, true)
            }
            LooseMembers::AllBut(others) => (others, false),
            LooseMembers::Common => {
                return differences_in(states, SoupNumber::LOOSE, |states, id| {
                    let object = (SoupNumber::LOOSE, id);
                    let is_common =
                        states[0].row(object)?.is_some() && states[1].row(object)?.is_some();
                    if is_common { self.object(states, object, [true; 2]) } else { Ok(()) }
                });
            }
        };
        let counts = |id| sets.each_ref().map(|set| set.contains(id) == are_members);
        let mut write = |states: [&Objects; 2], id| {
            let has = |side: usize| {
                states[side]
                    .row((SoupNumber::LOOSE, id))
                    .map(|row| row.is_some() && counts(id)[side])
            };
            if has(0)? || has(1)? {
                self.object(states, (SoupNumber::LOOSE, id), counts(id))
            } else {
                Ok(())
            }
        };
        let has_changed_sides = |&id: &Id| counts(id)[0] != counts(id)[1];
        differences_in(states, SoupNumber::LOOSE, |states, id| {
            if has_changed_sides(&id) { Ok(()) } else { write(states, id) }
        })?;
        let mut others =
            Vec::from_iter(sets.iter().flat_map(IdSet::iter).filter(has_changed_sides));
        sort_ids(&mut others);
        Objects::for_each_in(states, others, write)
    }

    /// An undo or a restore can bring a dropped soup back, and with it the links into it. Other copies have only dead
    /// links there, so a patch has to give them those values again.
    fn links_into_returned(&mut self, made: &[SoupNumber], unshared: &[IdSet; 2]) -> Result<()> {
        let [old, new] = self.states;
        let next_record = old.stored_next_id(CATALOG)?;
        if made.iter().all(|&soup| Catalog::record_id(soup) >= next_record) {
            return Ok(());
        }
        let is_shared = |soup: &SoupNumber| {
            (!soup.is_hidden() || [ROOTS, INFO].contains(soup)) && !old.catalog().is_local(*soup)
        };
        for soup in old.filled_soups().filter(is_shared) {
            old.any_row(RowRange::all(soup), |_, row| {
                let mut has_link = false;
                row.for_each_link(|link| has_link |= made.contains(&link.soup))?;
                let is_unshared = match soup {
                    SoupNumber::LOOSE => unshared.iter().any(|ids| ids.contains(row.id)),
                    INFO => old.catalog().is_local(SoupNumber(row.id as u32)),
                    _ => false,
                };
                let value = if has_link && !is_unshared {
                    new.value((soup, row.id))?
                } else {
                    Value::MISSING
                };
                let parts = match value.as_dict() {
                    Some(roots) if soup == ROOTS => {
                        Vec::from_iter(roots.iter().map(|(name, value)| (vec![name.into()], value)))
                    }
                    _ if value.is_missing() => return Ok(false),
                    _ => vec![(Vec::new(), value)],
                };
                let edits = parts
                    .into_iter()
                    .map(|(keys, value)| self.edit(keys, [Value::MISSING, value], None));
                let edits = edits.collect::<Result<_>>()?;
                self.write_object([old, new], (soup, row.id), edits).map(|()| false)
            })?;
        }
        Ok(())
    }

    /// `side` is the first state in which the object is a long blob. A blob never changes, but a value can take its place.
    fn long_blob(
        &mut self,
        states: [&Objects; 2],
        id: Id,
        values: [Value<'_>; 2],
        side: usize,
    ) -> Result<()> {
        let object = (SoupNumber::LOOSE, id);
        if side == 1 && !values[0].is_missing() {
            self.object(states, object, [true, false])?;
        }
        let mut bytes =
            BlobReader::open(states[side], states[side].reference(SoupNumber::LOOSE, id))?;
        let (source, id) = self.naming.name(object, &mut self.out)?;
        self.has_changes = true;
        self.out.write(&Record::Blob { source, id, is_added: side == 1, len: bytes.len() })?;
        if side == 1 || self.form != Form::Patch {
            self.out.write_blob(&mut bytes)?;
        }
        if side == 0 && !values[1].is_missing() {
            self.object(states, object, [false, true])
        } else {
            Ok(())
        }
    }

    fn has_cycle(&self, state: &Objects) -> Result<bool> {
        for (soup, _) in state.catalog().descriptions() {
            for rule in tree_rules(state, soup) {
                let found = cycles(state, (soup, rule), self.relinked.ids_in(soup))?;
                if found.iter().flatten().any(|&id| self.relinked.contains((soup, id))) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
