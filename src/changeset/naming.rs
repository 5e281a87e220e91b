//! The lists of soups and sources of a changeset that is being made. Each item is written when it is first needed.

use foldhash::HashMap;

use super::names::{Name, Names};
use super::records::{Form, Record, RecordWriter, Source, Version};
use crate::engine::{Objects, RowRange};
use crate::error::Result;
use crate::heap::Link;
use crate::model::{Id, IdSet, ObjectId, SoupNumber};
use crate::pages::Direction;

/// Unused ids between two entries are announced too, up to this many, so that a run of names goes on across them.
const MAX_ANNOUNCED_GAP: Id = 64;

pub(super) struct Naming<'n> {
    states: [&'n Objects; 2],
    latest: &'n Objects,
    form: Form,
    names: Names,
    soups: HashMap<SoupNumber, u32>,
    sources: HashMap<Source, u32>,
    mentions_loose: bool,
    held: IdSet,
}

impl<'n> Naming<'n> {
    /// The header has listed `first_soups`.
    pub(super) fn new(
        states: [&'n Objects; 2],
        latest: &'n Objects,
        form: Form,
        first_soups: impl Iterator<Item = SoupNumber>,
    ) -> Result<Self> {
        Ok(Self {
            states,
            latest,
            form,
            names: Names::of(latest)?,
            soups: first_soups.zip(0..).collect(),
            sources: HashMap::default(),
            mentions_loose: false,
            held: IdSet::default(),
        })
    }

    fn state_with(&self, soup: SoupNumber) -> Option<&'n Objects> {
        self.states.into_iter().rev().find(|state| state.catalog().has(soup))
    }

    pub(super) fn soup_place(
        &mut self,
        soup: SoupNumber,
        out: &mut RecordWriter<'_>,
    ) -> Result<u32> {
        if let Some(&place) = self.soups.get(&soup) {
            return Ok(place);
        }
        let catalog = self.state_with(soup).map(Objects::catalog);
        out.write(&Record::Soup {
            number: soup.0,
            name: catalog.and_then(|own| own.name_of(soup)?.text()).map(String::from),
            version: catalog.and_then(|own| own.description(soup)).map(|own| Version::of(own)),
        })?;
        let place = self.soups.len() as u32;
        self.soups.insert(soup, place);
        Ok(place)
    }

    /// The place of an object's source, and its id there.
    pub(super) fn name(
        &mut self,
        (soup, id): ObjectId,
        out: &mut RecordWriter<'_>,
    ) -> Result<(u32, Id)> {
        let name = match self.state_with(soup) {
            _ if self.form == Form::Local => Some(Name { origin: 0, id }),
            Some(state) if !state.catalog().is_local(soup) => {
                let with_soup = if self.latest.catalog().has(soup) { self.latest } else { state };
                Some(self.names.name_of(self.latest, with_soup, (soup, id))?)
            }
            _ => None,
        };
        let source = match name {
            None => Source::Nowhere,
            Some(Name { origin, .. }) if soup == SoupNumber::LOOSE => {
                if !std::mem::replace(&mut self.mentions_loose, true) {
                    out.write(&Record::LooseVersion(self.states.map(Version::of_loose_objects)))?;
                }
                Source::Loose { origin }
            }
            Some(Name { origin, .. }) => Source::Soup { soup: self.soup_place(soup, out)?, origin },
        };
        Ok((self.source_place(source, out)?, name.map_or(1, |name| name.id)))
    }

    fn source_place(&mut self, source: Source, out: &mut RecordWriter<'_>) -> Result<u32> {
        let next = self.sources.len() as u32;
        let place = *self.sources.entry(source).or_insert(next);
        if place == next {
            out.write(&Record::Source(source))?;
        }
        Ok(place)
    }

    /// A link in a value of the state at `side`.
    pub(super) fn link(
        &mut self,
        link: Link,
        side: usize,
        out: &mut RecordWriter<'_>,
    ) -> Result<Link> {
        if link.is_holding() {
            self.hold(link.id);
        }
        let (source, id) =
            if self.form == Form::Patch && !self.states[side].catalog().has(link.soup) {
                (self.source_place(Source::Nowhere, out)?, 1)
            } else {
                self.name((link.soup, link.id), out)?
            };
        Ok(Link { soup: SoupNumber(source), id, ..link })
    }

    pub(super) fn hold(&mut self, loose: Id) {
        if self.form == Form::Local {
            self.held.insert(loose);
        }
    }

    /// Lists a soup's new entries in order. Without that, another copy would number them as links come to them.
    pub(super) fn announce_ids(
        &mut self,
        soup: SoupNumber,
        out: &mut RecordWriter<'_>,
    ) -> Result<()> {
        let [old, new] = self.states;
        if self.form == Form::Local {
            return Ok(());
        }
        let mut next = old.stored_next_id(soup)?;
        let mut run: Option<(u32, Id, u8)> = None;
        new.any_row(RowRange::starting_at(soup, next, Direction::Forward), |_, row| {
            let first = if row.id - next <= MAX_ANNOUNCED_GAP { next } else { row.id };
            for id in first..=row.id {
                let (source, id) = self.name((soup, id), out)?;
                match &mut run {
                    Some((own, first, len))
                        if (*own, *first + Id::from(*len)) == (source, id) && *len < u8::MAX =>
                    {
                        *len += 1
                    }
                    _ => write_ids(run.replace((source, id, 1)), out)?,
                }
            }
            next = row.id + 1;
            Ok(false)
        })?;
        write_ids(run, out)
    }

    pub(super) fn mentions_no_loose(&self) -> bool {
        !self.mentions_loose
    }

    pub(super) fn into_held(self) -> IdSet {
        self.held
    }
}

fn write_ids(run: Option<(u32, Id, u8)>, out: &mut RecordWriter<'_>) -> Result<()> {
    run.map_or(Ok(()), |(source, first, len)| out.write(&Record::Ids { source, first, len }))
}
