//! Conflicts, as entries of an ordinary soup. So they sync, keep what they refer to alive, and can be queried.

use serde::{Deserialize, Serialize};

use crate::engine::{Entry, INFO, Objects, ROOTS};
use crate::error::{Error, Result};
use crate::heap::{Path, Serialized, Step};
use crate::history::Item;
use crate::merge::{Clash, owned};
use crate::model::{Id, ObjectId, OwnedValue, Ref, SoupNumber};
use crate::write::Writing;
use crate::write::revert::conflict as cannot_revert;

/// The name of the soup that holds the [conflicts](Conflict). It is made when the first one is.
pub(crate) const CONFLICTS_SOUP: &str = "smolsoup.conflicts";

/// Why an incoming change was not made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ConflictKind {
    /// The other side has changed the same place.
    BothChanged,
    /// It edits an object that the other side has removed.
    Removed,
    /// It removes an entry that the other side has edited.
    Edited,
    /// It gives an entry a unique key that another has.
    Duplicate,
    /// It links to something that the other side has removed.
    DeadLink,
    /// It removes an entry that the other side has linked to, by a field with an `on_remove` rule.
    StillReferredTo,
    /// It moves an entry under one that the other side has moved under it.
    Cycle,
    /// Together with the other side's changes, it would leave a changed loose object unreachable.
    Unreachable,
    /// Its result does not fit the soup's struct.
    Unfit,
    /// It renames, drops or indexes a soup in a way that the other side's changes do not allow.
    Soup,
}

/// A change that has lost against another, and is kept until it is [resolved](crate::Transaction::resolve_conflict).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Conflict {
    /// The entry that keeps it, in the soup `smolsoup.conflicts`.
    pub entry: Ref,
    /// Why the change was not made.
    pub kind: ConflictKind,
    /// What it is about.
    pub item: Item,
    /// Where in that. The empty path is the whole of it.
    pub path: Path,
    /// What the store was left with there. `None` if that is nothing.
    pub kept: Option<OwnedValue>,
    /// What the losing side had there. `None` if it had removed it.
    pub lost: Option<OwnedValue>,
    /// The entry that has the unique key, in a [`Duplicate`](ConflictKind::Duplicate).
    pub rival: Option<Ref>,
    /// The step that the item's soup had taken then.
    pub(super) step: u32,
}

impl Conflict {
    /// `object` can be the roots, and then the path starts with a root's name.
    pub(super) fn new(
        objects: &Objects,
        kind: ConflictKind,
        (soup, id): ObjectId,
        clash: Clash,
    ) -> Self {
        let Clash { path, kept, lost } = clash;
        let first_step = path.steps().next();
        let item = match (soup, first_step) {
            (ROOTS, Some(Step::Key(name))) => Item::Root(name.into()),
            (INFO, _) => Item::Info(objects.handle(SoupNumber(id as u32))),
            _ => Item::Object(objects.reference(soup, id)),
        };
        let path = Path::from_iter(path.steps().skip(usize::from(soup == ROOTS)));
        let entry = objects.reference(SoupNumber::UNKNOWN, 0);
        Self { entry, kind, item, path, kept, lost, rival: None, step: step_of(objects, soup) }
    }

    pub(super) fn to_value(&self, objects: &Objects) -> Result<OwnedValue> {
        let mut value = OwnedValue::Dict(Vec::new());
        value.insert(
            "kind",
            serde_json::to_value(self.kind).ok().as_ref().and_then(|name| name.as_str()),
        );
        match &self.item {
            Item::Object(object) if object.is_loose() && objects.get(*object)?.is_none() => {
                value.insert("object", object.downgrade())
            }
            Item::Object(object) => value.insert("object", *object),
            Item::Root(name) => value.insert("root", name),
            Item::Info(soup) => value.insert("info", soup.name()),
            Item::Soup(soup) => value.insert("soup", soup.name()),
        };
        value.insert("path", self.path.to_string());
        let rival = self.rival.map(OwnedValue::from);
        for (key, part) in [("kept", &self.kept), ("lost", &self.lost), ("rival", &rival)] {
            if let Some(part) = part {
                value.insert(key, part.clone());
            }
        }
        value.insert("step", self.step);
        Ok(value)
    }

    pub(crate) fn of_entry(entry: Entry<'_>) -> Result<Self> {
        let objects = entry.objects();
        let soup = |key: &str| {
            let name = entry.get(key).as_str()?;
            Some(objects.find_soup(name).unwrap_or_else(|| objects.handle(SoupNumber::UNKNOWN)))
        };
        let item = (entry.get("object").as_reference().map(Item::Object))
            .or_else(|| entry.get("root").as_str().map(|name| Item::Root(name.into())))
            .or_else(|| soup("info").map(Item::Info))
            .or_else(|| soup("soup").map(Item::Soup));
        let path = match entry.get("path").as_str() {
            Some("") => Some(Path::new()),
            text => text.and_then(|text| text.parse().ok()),
        };
        let (Some(item), Some(path), Ok(kind)) = (item, path, entry.get("kind").decode()) else {
            let cause = "this is not a conflict, and its soup is for nothing else".into();
            return Err(Error::Mismatch {
                entry: Some(entry.reference()),
                path: String::new(),
                cause,
            });
        };
        Ok(Self {
            entry: entry.reference(),
            kind,
            item,
            path,
            kept: owned(entry.get("kept"))?,
            lost: owned(entry.get("lost"))?,
            rival: entry.get("rival").as_reference(),
            step: entry.get("step").decode().unwrap_or(0),
        })
    }
}

/// The last step that can have changed the objects of a soup.
pub(super) fn step_of(objects: &Objects, soup: SoupNumber) -> u32 {
    objects.catalog().description(soup).map_or(objects.catalog().store_step(), |own| own.step())
}

pub(crate) fn conflict_at(objects: &Objects, id: Id) -> Result<Conflict> {
    Conflict::of_entry(objects.entry(objects.soup(CONFLICTS_SOUP)?.reference(id))?)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OnConflict {
    Keep,
    /// For an undo, which is made whole or not at all.
    Refuse,
}

/// The conflicts of one merge.
pub(crate) struct Conflicts {
    pub(super) policy: OnConflict,
    pub(super) ids: Vec<Id>,
}

impl Conflicts {
    pub(crate) fn new(policy: OnConflict) -> Self {
        Self { policy, ids: Vec::new() }
    }

    pub(super) fn add(
        &mut self,
        writing: &mut Writing<'_>,
        kind: ConflictKind,
        object: ObjectId,
        clash: Clash,
    ) -> Result<()> {
        let conflict = Conflict::new(writing, kind, object, clash);
        self.keep(writing, conflict)
    }

    pub(crate) fn add_about_soup(
        &mut self,
        writing: &mut Writing<'_>,
        soup: SoupNumber,
        setting: &str,
        [kept, lost]: [Option<OwnedValue>; 2],
    ) -> Result<()> {
        let clash = Clash { path: Path::new().key(setting), kept, lost };
        let item = Item::Soup(writing.handle(soup));
        let conflict =
            Conflict { item, ..Conflict::new(writing, ConflictKind::Soup, (soup, 1), clash) };
        self.keep(writing, conflict)
    }

    pub(super) fn keep(&mut self, writing: &mut Writing<'_>, conflict: Conflict) -> Result<()> {
        if self.policy == OnConflict::Refuse {
            return Err(cannot_revert(conflict.item, Some(&conflict.path)));
        }
        let soup = match writing.catalog().number_named(CONFLICTS_SOUP) {
            Some(soup) => soup,
            None => writing.engine().create_soup(CONFLICTS_SOUP)?,
        };
        let value = conflict.to_value(writing)?;
        self.ids.push(writing.add(soup, Serialized(&value))?);
        Ok(())
    }
}
