//! The things that a write can do to one object.

use super::change::Touched;
use super::links::LinkRecorder;
use crate::error::Result;
use crate::heap::{
    Arena, BlockKind, Collector, Delta, Link, LongBlob, Patch, Path, PathEdit, Place, Serialized,
    Source, Value, Word, for_each_link, identical,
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

/// The time that an edit leaves an entry with, in a soup that keeps times.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stamp {
    Now,
    Kept,
    /// In microseconds, or none at all.
    Given(Option<i64>),
}

/// One write to an object. `'p` is the life of its path, if it has one.
pub(crate) trait Edit<'p> {
    const EXPECTS: Expects;

    /// Whether the old value was written under another description, so that all of the new one has to be checked.
    const MIGRATES: bool = false;

    fn stamp(&self) -> Stamp {
        Stamp::Now
    }

    /// Whether its result has to be checked against the soup's description.
    fn needs_check(&self) -> bool {
        true
    }

    /// Whether it only takes something away, which a full disk must not prevent.
    fn is_removal(&self) -> bool {
        Self::EXPECTS == Expects::Removal
    }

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
    /// New objects often come in runs, and so are worth packing.
    fn write(self, arena: &mut Arena, links: &LinkRecorder<'_>, is_new: bool) -> Result<Word>;
}

impl<S: Source> Body for S {
    #[inline]
    fn write(self, arena: &mut Arena, links: &LinkRecorder<'_>, is_new: bool) -> Result<Word> {
        arena.write_object(links, self, is_new)
    }
}

/// A value from another heap, with each link as `relink` has it.
pub(crate) struct Copied<'c> {
    pub(crate) value: Value<'c>,
    pub(crate) relink: &'c dyn Fn(Link) -> Link,
}

impl Body for Copied<'_> {
    fn write(self, arena: &mut Arena, links: &LinkRecorder<'_>, is_new: bool) -> Result<Word> {
        arena.originals.note(self.value)?;
        let mut collector =
            Collector::relinking(self.value.scope.space, self.relink).packing(is_new);
        let root = collector.copy_root(self.value.place, arena)?;
        for_each_link(arena.space(), root.into(), |link| links.note(link))?;
        Ok(root)
    }
}

pub(crate) enum BlobBody<'b> {
    Short(&'b [u8]),
    Long(LongBlob),
}

impl Body for BlobBody<'_> {
    fn write(self, arena: &mut Arena, _: &LinkRecorder<'_>, _: bool) -> Result<Word> {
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
        self.0.write(arena, links, true).map(Outcome::Root)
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
        let root = self.0.write(arena, links, old.is_none())?;
        match old {
            Some(old) if identical(arena.value(old), arena.value(root.into())) => {
                return Ok(Outcome::Unchanged);
            }
            Some(old) => arena.discard(old.word())?,
            None => {}
        }
        Ok(Outcome::Root(root))
    }
}

/// Like [`Put`], for a value that fitted its soup in another file, with the time that it had there.
pub(crate) struct Restored<B> {
    pub(crate) body: B,
    pub(crate) micros: Option<i64>,
}

impl<B: Body> Edit<'_> for Restored<B> {
    const EXPECTS: Expects = Expects::Either;

    fn stamp(&self) -> Stamp {
        Stamp::Given(self.micros)
    }

    fn needs_check(&self) -> bool {
        false
    }

    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        Put(self.body).apply(arena, old, links)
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

/// Like [`Replace`], for a new form of the same value, which has no description to fit.
pub(crate) struct Reform<B>(pub(crate) B);

impl<B: Body> Edit<'_> for Reform<B> {
    const EXPECTS: Expects = Expects::Present;

    fn stamp(&self) -> Stamp {
        Stamp::Kept
    }

    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        Put(self.0).apply(arena, old, links)
    }
}

/// Like [`Reform`], in a soup that has a new description. An equal value is checked too, and may be repaired.
pub(crate) struct Migrate<B>(pub(crate) B);

impl<B: Body> Edit<'_> for Migrate<B> {
    const EXPECTS: Expects = Expects::Present;
    const MIGRATES: bool = true;

    fn stamp(&self) -> Stamp {
        Stamp::Kept
    }

    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        let root = self.0.write(arena, links, old.is_none())?;
        if let Some(old) = old {
            arena.discard(old.word())?;
        }
        Ok(Outcome::Root(root))
    }
}

pub(crate) struct AtPath<'p, S>(pub(crate) &'p Path, pub(crate) PathEdit<S>);

impl<'p, S: Source> Edit<'p> for AtPath<'p, S> {
    const EXPECTS: Expects = Expects::Present;

    fn is_removal(&self) -> bool {
        matches!(self.1, PathEdit::Remove)
    }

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
        let Self(path, edit) = self;
        let old = old.unwrap_or(Word::EMPTY_DICT.into());
        let root = arena.attempt(|arena| {
            let edit = edit.written(path, |source, depth| arena.build(links, depth, source))?;
            arena.edit(old, path, edit)
        })?;
        Ok(root.map_or(Outcome::Unchanged, Outcome::Root))
    }
}

/// Puts null in the place of a link whose target has been removed.
pub(crate) struct ClearLink<'p>(pub(crate) &'p Path);

impl<'p> Edit<'p> for ClearLink<'p> {
    const EXPECTS: Expects = Expects::Present;

    fn is_removal(&self) -> bool {
        true
    }

    fn touched(&self) -> Touched<'p> {
        Touched::At(self.0)
    }

    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        AtPath(self.0, PathEdit::Set(Serialized(&()))).apply(arena, old, links)
    }
}

/// Gives an object a value that was made from its own, and writes only the parts that differ.
pub(crate) struct Update<'v>(pub(crate) Value<'v>);

impl Edit<'_> for Update<'_> {
    const EXPECTS: Expects = Expects::Present;

    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        let Some(old) = old else { return Ok(Outcome::Unchanged) };
        let patch = Patch::between(arena.value(old), self.0);
        if patch.len() == 0 {
            return Ok(Outcome::Unchanged);
        }
        arena.note_copy_of_value(old)?;
        arena.attempt(|arena| patch_or_copy(arena, Some(old), &patch, self.0, links))
    }
}

/// Brings an object to `whole`, by `patch` if that is cheaper than a copy.
fn patch_or_copy(
    arena: &mut Arena,
    old: Option<Place>,
    patch: &Patch<'_>,
    whole: Value<'_>,
    links: &LinkRecorder<'_>,
) -> Result<Outcome> {
    /// Past this, one copy of the whole costs less than one of the way to each place.
    const MAX_EDITS: usize = 256;
    if let Some(old) = old.filter(|_| (1..=MAX_EDITS).contains(&patch.len())) {
        let mark = arena.mark();
        let root = patch.apply(arena, old, |link| links.note(link))?;
        // Keys may be in another order, which no delta shows beside other changes.
        if identical(arena.value(root.into()), whole) {
            return Ok(Outcome::Root(root));
        }
        arena.rewind(mark);
    }
    Put(Copied { value: whole, relink: &|link| link }).apply(arena, old, links)
}

/// Gives an object what it has in another state of the store, at some places or as a whole.
pub(crate) struct Revert<'p> {
    /// The object has the old value of each.
    pub(crate) deltas: &'p [Delta<'p>],
    /// What it is to come to, unless it has changes of its own to keep.
    pub(crate) whole: Option<Value<'p>>,
    /// The part that they are confined to.
    pub(crate) touched: Touched<'p>,
    pub(crate) needs_check: bool,
    pub(crate) stamp: Stamp,
}

impl<'p> Edit<'p> for Revert<'p> {
    const EXPECTS: Expects = Expects::Either;

    fn touched(&self) -> Touched<'p> {
        self.touched
    }

    fn stamp(&self) -> Stamp {
        self.stamp
    }

    fn needs_check(&self) -> bool {
        self.needs_check
    }

    fn apply(
        self,
        arena: &mut Arena,
        old: Option<Place>,
        links: &LinkRecorder<'_>,
    ) -> Result<Outcome> {
        let patch = Patch::of(self.deltas);
        match self.whole {
            Some(whole) => patch_or_copy(arena, old, &patch, whole, links),
            None => {
                let old = old.unwrap_or(Word::EMPTY_DICT.into());
                patch.apply(arena, old, |link| links.note(link)).map(Outcome::Root)
            }
        }
    }
}

pub(crate) struct Remove;

impl Edit<'_> for Remove {
    const EXPECTS: Expects = Expects::Removal;

    fn apply(self, arena: &mut Arena, old: Option<Place>, _: &LinkRecorder<'_>) -> Result<Outcome> {
        let Some(old) = old else { return Ok(Outcome::Unchanged) };
        arena.discard(old.word())?;
        Ok(Outcome::Removed)
    }
}
