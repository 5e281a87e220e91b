//! What a write has done. Indexes and the collector learn of a write in no other way.

use super::catalog::times_of;
use super::entry::Subject;
use super::links::Links;
use super::objects::Objects;
use crate::heap::{Path, Value};
use crate::model::{Id, ObjectId, SoupNumber};
use crate::pages::{PageChange, PageWriter};

/// The part of an object that a change is confined to.
#[derive(Clone, Copy)]
pub(crate) enum Touched<'p> {
    Whole,
    /// The value at this path.
    At(&'p Path),
    /// An element that is pushed onto the array at this path.
    End(&'p Path),
    /// An element that is put in at this path, before those that were there.
    Inserted(&'p Path),
    /// A field or an element that is taken out at this path.
    Removed(&'p Path),
}

impl<'p> Touched<'p> {
    #[inline]
    pub(crate) fn path(self) -> Option<&'p Path> {
        match self {
            Self::Whole => None,
            Self::At(path) | Self::End(path) | Self::Inserted(path) | Self::Removed(path) => {
                Some(path)
            }
        }
    }
}

/// One object's change. It borrows the objects, so no other write can come between it and its readers.
pub(crate) struct ObjectChange<'e> {
    objects: &'e mut Objects,
    touched: Touched<'e>,
    value: PageChange,
    /// The change to the entry's time, if it has one and that is new.
    time: Option<Box<PageChange>>,
    blob_bytes: u64,
    unmarked: &'e [Id],
    /// Whether it has stored any link.
    has_links: bool,
}

impl<'e> ObjectChange<'e> {
    #[inline]
    pub(super) fn new(
        objects: &'e mut Objects,
        touched: Touched<'e>,
        (value, time): (PageChange, Option<Box<PageChange>>),
        blob_bytes: u64,
        links: &'e Links,
    ) -> Self {
        Self {
            objects,
            touched,
            value,
            time,
            blob_bytes,
            unmarked: links.unmarked(),
            has_links: links.has_written(),
        }
    }

    /// The objects as they are now.
    #[inline]
    pub(crate) fn objects(&self) -> &Objects {
        self.objects
    }

    #[inline]
    pub(crate) fn object(&self) -> ObjectId {
        self.value.object()
    }

    #[inline]
    pub(crate) fn touched(&self) -> Touched<'e> {
        self.touched
    }

    /// Whether the object was there before, and whether it is now.
    #[inline]
    pub(crate) fn presence(&self) -> [bool; 2] {
        self.value.presence()
    }

    /// The object before and after, each with its time.
    #[inline]
    pub(crate) fn subjects(&self) -> [Option<Subject<'_>>; 2] {
        let objects = &*self.objects;
        let rows = self.value.rows(objects.page_set());
        let Some(time) = &self.time else {
            let soup = objects.handle::<()>(self.object().0);
            return rows.map(|row| Some(objects.entry_of(soup, row?).subject()));
        };
        let times = time
            .rows(objects.page_set())
            .map(|row| row.map_or(Value::MISSING, |row| objects.value_of(row)));
        [0, 1].map(|side| Some(Subject::with_time(objects.value_of(rows[side]?), times[side])))
    }

    /// Whether the object is now just a reference.
    #[inline]
    pub(crate) fn is_bare_reference(&self) -> bool {
        self.has_links
            && self.value.rows(self.objects.page_set())[1]
                .is_some_and(|row| row.nameless_value().link().is_some())
    }

    /// Whether a link that kept a loose object alive is gone.
    #[inline]
    pub(crate) fn released_a_link(&self) -> bool {
        self.value.released_a_link()
    }

    /// The loose objects that it has stored a link to, and that the collection under way has not marked.
    #[inline]
    pub(crate) fn unmarked(&self) -> &[Id] {
        self.unmarked
    }

    /// About how much it has written.
    #[inline]
    pub(crate) fn added_bytes(&self) -> u64 {
        self.value.added_bytes() as u64 + self.blob_bytes
    }

    /// Takes it back, for a reader that refuses it.
    pub(crate) fn undo(self) {
        let (pages, _) = self.objects.parts_mut();
        for change in self.time.map(|time| *time).into_iter().chain([self.value]) {
            change.undo(pages);
        }
    }
}

/// The removal of all of a soup's entries, which need not read them. They are there until it is finished.
pub(crate) struct Clearing<'e> {
    objects: &'e mut Objects,
    pages: &'e mut PageWriter,
    soup: SoupNumber,
}

impl<'e> Clearing<'e> {
    pub(super) fn new(
        objects: &'e mut Objects,
        pages: &'e mut PageWriter,
        soup: SoupNumber,
    ) -> Self {
        Self { objects, pages, soup }
    }

    pub(crate) fn released_a_link(&self) -> bool {
        self.objects.page_set().soup(self.soup).holding_bytes() > 0
    }

    /// Drops the pages of the entries, of their times and of their keys.
    pub(crate) fn finish(self) {
        let (set, catalog) = self.objects.parts_mut();
        for index in catalog.indexes(self.soup).iter() {
            self.pages.clear_keys(set, index.number);
        }
        for soup in [self.soup, times_of(self.soup)] {
            self.pages.clear(set, soup);
        }
    }
}
