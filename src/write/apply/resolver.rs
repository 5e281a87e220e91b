//! From the names in a changeset to the objects of this store. A name that is new here is given an id.

use foldhash::HashMap;

use crate::changeset::{Form, Name, Names, Source, Subject, Version, source_of};
use crate::engine::{CATALOG, Catalog, INFO, NAMES, Objects, ROOTS, ROOTS_ID};
use crate::error::{Error, Result, printable};
use crate::heap::Link;
use crate::model::{Id, ObjectId, SoupNumber};
use crate::write::Writing;

/// An object gets the id that it has at its origin if that is free and no further ahead than this. So devices that
/// take turns have the same ids.
const MAX_SKIPPED_IDS: Id = 1 << 16;

/// A soup in the changeset's list.
pub(super) struct ListedSoup {
    /// `None` if this store has no such soup.
    pub(super) number: Option<SoupNumber>,
    pub(super) name: String,
    /// That of the values in the changeset.
    pub(super) version: Option<Version>,
    /// Whether the changeset has made it.
    pub(super) is_new: bool,
}

pub(super) struct Resolver {
    form: Form,
    names: Names,
    pub(super) soups: Vec<ListedSoup>,
    sources: Vec<Source>,
    /// The place of each source in that list, by the number that its soup has here.
    places: HashMap<Option<(SoupNumber, u64)>, u32>,
}

impl Resolver {
    pub(super) fn new(objects: &Objects, form: Form, soups: Vec<ListedSoup>) -> Result<Self> {
        Ok(Self {
            form,
            names: Names::of(objects)?,
            soups,
            sources: Vec::new(),
            places: HashMap::default(),
        })
    }

    pub(super) fn add_soup(
        &mut self,
        objects: &Objects,
        number: u32,
        name: Option<String>,
        version: Option<Version>,
    ) {
        let number = match self.form {
            Form::Local => Some(SoupNumber(number)).filter(|soup| !soup.is_hidden()),
            _ => name.as_deref().and_then(|name| shared_soup_named(objects, name)),
        };
        self.soups.push(ListedSoup {
            number,
            name: name.unwrap_or_default(),
            version,
            is_new: false,
        });
    }

    pub(super) fn add_source(&mut self, source: Source) {
        self.places.insert(self.soup_and_origin(source), self.sources.len() as u32);
        self.sources.push(source);
    }

    fn soup_and_origin(&self, source: Source) -> Option<(SoupNumber, u64)> {
        match source {
            Source::Nowhere => None,
            Source::Loose { origin } => Some((SoupNumber::LOOSE, origin)),
            Source::Soup { soup, origin } => Some((self.soups[soup as usize].number?, origin)),
        }
    }

    /// Says too which of the listed soups it is in.
    pub(super) fn subject(
        &mut self,
        writing: &mut Writing<'_>,
        subject: Subject,
    ) -> Result<(ObjectId, Option<&ListedSoup>)> {
        let place = match subject {
            Subject::Object { source, .. }
                if let Source::Soup { soup, .. } = self.sources[source as usize] =>
            {
                Some(soup as usize)
            }
            Subject::Info { soup } => Some(soup as usize),
            _ => None,
        };
        let soup = match place.map(|place| &self.soups[place]) {
            Some(ListedSoup { number: None, name, .. }) => {
                return Err(Error::cannot_apply(format_args!(
                    "it changes the soup {}, which this store lacks or keeps local",
                    printable(name)
                )));
            }
            listed => listed.and_then(|listed| listed.number),
        };
        Ok(match (subject, soup) {
            (Subject::Object { source, id }, _) => (
                self.object(writing, self.sources[source as usize], id)?,
                place.map(|place| &self.soups[place]),
            ),
            (_, Some(soup)) => ((INFO, soup.0.into()), None),
            _ => ((ROOTS, ROOTS_ID), None),
        })
    }

    pub(super) fn announce(
        &mut self,
        writing: &mut Writing<'_>,
        source: u32,
        first: Id,
        len: u8,
    ) -> Result<()> {
        let source = self.sources[source as usize];
        (first..first + Id::from(len)).try_for_each(|id| self.object(writing, source, id).map(drop))
    }

    fn object(&mut self, writing: &mut Writing<'_>, source: Source, id: Id) -> Result<ObjectId> {
        let Some((soup, origin)) = self.soup_and_origin(source) else {
            return Ok((nowhere(writing)?, 1));
        };
        if self.form == Form::Local {
            return Ok((soup, id));
        }
        let name = Name { origin, id };
        let next = writing.engine().next_id(soup)?;
        if let Some(id) = self.names.id_of(writing, soup, name, next)? {
            return Ok((soup, id));
        }
        let next = writing.engine().id_to_give_out(soup)?;
        let id = if (next..next + MAX_SKIPPED_IDS).contains(&id) { id } else { next };
        writing.engine().give_out_ids_below(soup, id + 1);
        self.names.add(writing, (soup, id), name)?;
        Ok((soup, id))
    }

    pub(super) fn link(&mut self, writing: &mut Writing<'_>, link: Link) -> Result<Link> {
        let (soup, id) = self.object(writing, source_of(&self.sources, link)?, link.id)?;
        Ok(Link { soup, id, ..link })
    }

    /// A link in an old value, as the maker of a patch has written it. If the two states differ, any result will do.
    pub(super) fn old_link(&mut self, objects: &Objects, link: Link) -> Result<Link> {
        let is_new = self.soups.iter().any(|own| own.is_new && own.number == Some(link.soup));
        let is_shared =
            objects.catalog().has(link.soup) && !objects.catalog().is_local(link.soup) && !is_new;
        let name = is_shared
            .then(|| self.names.name_of(objects, objects, (link.soup, link.id)))
            .transpose()?;
        let place = self.places.get(&name.map(|name| (link.soup, name.origin))).copied();
        Ok(Link {
            soup: SoupNumber(place.unwrap_or(u32::MAX)),
            id: name.map_or(1, |name| name.id),
            ..link
        })
    }

    /// Writes the new names to the ledger.
    pub(super) fn finish(mut self, writing: &mut Writing<'_>) -> Result<()> {
        writing.set_all_in_ledger(NAMES, self.names.take_changes())
    }
}

pub(super) fn shared_soup_named(objects: &Objects, name: &str) -> Option<SoupNumber> {
    objects.catalog().number_named(name).filter(|&soup| !objects.catalog().is_local(soup))
}

/// A soup number that has been given out, and that no soup will ever have.
fn nowhere(writing: &mut Writing<'_>) -> Result<SoupNumber> {
    if let Some(number) = writing.ledger()?.nowhere {
        return Ok(SoupNumber(number));
    }
    let soup =
        Catalog::soup_of_record(writing.engine().take_id(CATALOG)?).ok_or(Error::TooManySoups)?;
    writing.engine().edit_ledger(|ledger| ledger.nowhere = Some(soup.0)).map(|()| soup)
}
