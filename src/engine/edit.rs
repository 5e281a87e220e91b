//! The things that a write can do to one object.

use super::change::Touched;
use super::links::LinkRecorder;
use crate::error::Result;
use crate::heap::{
    Arena, BlockKind, Collector, Link, LongBlob, Path, PathEdit, Place, Source, Update, Value,
    Word, for_each_link, identical,
};
use crate::pages::Outcome;

/// What an edit expects of the object.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Expects {
    /// Its id is above all that its soup has given out.
    New,
    Present,
    Either,
    /// It is to be removed if it is there.
    Removal,
}

/// One write to an object. `'p` is the life of its path, if it has one.
pub(crate) trait Edit<'p> {
    const EXPECTS: Expects;
    /// Whether the entry keeps the time that it has.
    const KEEPS_TIME: bool = false;

    fn touched(&self) -> Touched<'p> {
        Touched::Whole
    }

    /// Writes the new value to the object's heap, and tells `links` of each link that it adds.
    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome>;
}

/// The whole value of an object.
pub(crate) trait Body {
    fn write(self, arena: &mut Arena, links: &LinkRecorder<'_>) -> Result<Word>;
}

impl<S: Source> Body for S {
    #[inline]
    fn write(self, arena: &mut Arena, links: &LinkRecorder<'_>) -> Result<Word> {
        arena.write_root(links, self)
    }
}

/// A value from another heap, with each link as `relink` has it.
pub(crate) struct Copied<'c> {
    pub(crate) value: Value<'c>,
    pub(crate) relink: &'c dyn Fn(Link) -> Link,
}

impl Body for Copied<'_> {
    fn write(self, arena: &mut Arena, links: &LinkRecorder<'_>) -> Result<Word> {
        let mut collector = Collector::relinking(self.value.scope.space, self.relink);
        let root = collector.copy_root(self.value.place.word, arena)?;
        for_each_link(arena.space(), root, |link| links.note(link))?;
        Ok(root)
    }
}

pub(super) enum BlobBody<'b> {
    Short(&'b [u8]),
    Long(LongBlob),
}

impl Body for BlobBody<'_> {
    fn write(self, arena: &mut Arena, _: &LinkRecorder<'_>) -> Result<Word> {
        Ok(match self {
            Self::Short(bytes) => arena.block(BlockKind::BLOB, bytes),
            Self::Long(blob) => blob.write(arena),
        }?)
    }
}

/// Makes an object with its soup's next id.
pub(crate) struct Add<B>(pub(crate) B);

impl<B: Body> Edit<'_> for Add<B> {
    const EXPECTS: Expects = Expects::New;

    #[inline]
    fn apply(
        self,
        arena: &mut Arena,
        _: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        self.0.write(arena, links).map(Outcome::Root)
    }
}

/// Sets the value of an id that has been given out, whether or not it has one.
pub(crate) struct Put<B>(pub(crate) B);

impl<B: Body> Edit<'_> for Put<B> {
    const EXPECTS: Expects = Expects::Either;

    #[inline]
    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        let root = self.0.write(arena, links)?;
        match old {
            Some(old) if identical(arena.value(old), arena.value(root.into())) => {
                return Ok(Outcome::Unchanged);
            }
            Some(old) => arena.discard(old.word)?,
            None => {}
        }
        Ok(Outcome::Root(root))
    }
}

/// Sets the value of an object that is there.
pub(crate) struct Replace<B>(pub(crate) B);

impl<B: Body> Edit<'_> for Replace<B> {
    const EXPECTS: Expects = Expects::Present;

    #[inline]
    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        Put(self.0).apply(arena, old, links)
    }
}

/// Like [`Replace`], for a new form of the same value.
pub(crate) struct Migrate<B>(pub(crate) B);

impl<B: Body> Edit<'_> for Migrate<B> {
    const EXPECTS: Expects = Expects::Present;
    const KEEPS_TIME: bool = true;

    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        Put(self.0).apply(arena, old, links)
    }
}

pub(crate) struct AtPath<'p, S>(pub(crate) &'p Path, pub(crate) PathEdit<S>);

impl<'p, S: Source> Edit<'p> for AtPath<'p, S> {
    const EXPECTS: Expects = Expects::Present;

    fn touched(&self) -> Touched<'p> {
        match self.1 {
            PathEdit::Set(_) => Touched::At(self.0),
            PathEdit::Push(_) => Touched::End(self.0),
            PathEdit::Insert(_) => Touched::Inserted(self.0),
            PathEdit::Remove => Touched::Removed(self.0),
        }
    }

    #[inline]
    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        let (Self(path, edit), old) = (self, old.unwrap_or(Word::EMPTY_DICT.into()));
        let root = arena.attempt(|arena| {
            let edit = edit.written(path, |source, depth| arena.build(links, depth, source))?;
            arena.edit(old, path, edit)
        })?;
        Ok(root.map_or(Outcome::Unchanged, Outcome::Root))
    }
}

impl Edit<'_> for Update<'_> {
    const EXPECTS: Expects = Expects::Present;

    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        let updated = old.map(|old| arena.attempt(|arena| self.apply_to(arena, old)));
        let Some(updated) = updated.transpose()?.flatten() else { return Ok(Outcome::Unchanged) };
        updated.links.into_iter().for_each(|link| links.note(link));
        Ok(Outcome::Root(updated.root))
    }
}

pub(crate) struct Remove;

impl Edit<'_> for Remove {
    const EXPECTS: Expects = Expects::Removal;

    fn apply(self, arena: &mut Arena, old: Option<Place>, _: &LinkRecorder<'_>) -> Result<Outcome> {
        let Some(old) = old else { return Ok(Outcome::Unchanged) };
        arena.discard(old.word)?;
        Ok(Outcome::Removed)
    }
}
