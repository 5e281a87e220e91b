//! Undo histories that last. Each step is the changeset that takes it back, in a hidden soup.
//!
//! ```text
//! object 1    {history: {limit, done: [step], undone: [step]}}     a step is {label, parts: [[first id, end]]}
//! the others  {bytes, holds}                                       a piece of a part's changeset
//! ```
//!
//! A step has several parts if it was joined from some that cannot be made one changeset. It *holds* the loose objects
//! that it mentions, so those need not be copied into it.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use super::apply::apply;
use super::revert::bring_back_awaited;
use super::writing::Writing;
use crate::changeset::{Form, LooseMembers, join, make};
use crate::engine::{AtPath, Objects, Put, Remove, UNDO, malformed_ledger};
use crate::error::{Error, Result};
use crate::heap::{Path, PathEdit, Rewind, Serialized, Value};
use crate::model::{Id, IdSet, ObjectId, OwnedValue, SoupNumber};
use crate::value;

const HISTORIES: ObjectId = (UNDO, 1);
const FIRST_PIECE: Id = 2;
const PIECE_BYTES: usize = 256 << 10;

/// How many steps an undo history keeps, unless it is [given another limit](crate::Transaction::set_undo_limit).
const DEFAULT_UNDO_LIMIT: usize = 100;

/// One of the two stacks of a history.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stack {
    Done,
    Undone,
}

impl Stack {
    fn key(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Undone => "undone",
        }
    }

    fn other(self) -> Self {
        match self {
            Self::Done => Self::Undone,
            Self::Undone => Self::Done,
        }
    }
}

#[derive(Serialize, Deserialize)]
struct StoredStep {
    label: String,
    /// The ids of each part's pieces. The last part is the first to be applied.
    parts: Vec<(Id, Id)>,
}

/// What a transaction is to be recorded as.
pub(crate) struct PendingStep {
    pub(crate) history: String,
    pub(crate) label: String,
    pub(crate) joins: bool,
}

/// One history, by its name.
#[derive(Clone, Copy)]
pub(crate) struct UndoHistory<'h>(pub(crate) &'h str);

impl UndoHistory<'_> {
    fn path(self, key: &str) -> Path {
        Path::new().key(self.0).key(key)
    }

    fn steps(self, objects: &Objects, stack: Stack) -> Result<Value<'_>> {
        Ok(objects.value(HISTORIES)?.get(self.path(stack.key())))
    }

    fn len(self, objects: &Objects, stack: Stack) -> Result<usize> {
        Ok(self.steps(objects, stack)?.as_array().map_or(0, |steps| steps.len()))
    }

    /// The newest first.
    pub(crate) fn labels(self, objects: &Objects, stack: Stack) -> Result<Vec<String>> {
        let steps = self.steps(objects, stack)?.as_array().into_iter().flatten();
        let mut labels =
            Vec::from_iter(steps.filter_map(|step| step.get("label").as_str().map(String::from)));
        labels.reverse();
        Ok(labels)
    }

    fn step_at(self, objects: &Objects, stack: Stack, index: usize) -> Result<StoredStep> {
        self.steps(objects, stack)?.get(index).decode().map_err(|_| malformed_ledger())
    }

    fn edit(
        self,
        writing: &mut Writing<'_>,
        path: &Path,
        edit: PathEdit<Serialized<'_>>,
    ) -> Result<()> {
        if writing.row(HISTORIES)?.is_none() {
            writing.write(HISTORIES, Put(Serialized(&value!({}))))?;
        }
        if writing.value(HISTORIES)?.get(self.0).is_missing() {
            let empty = value!({"limit": DEFAULT_UNDO_LIMIT, "done": [], "undone": []});
            writing.write(
                HISTORIES,
                AtPath(&Path::new().key(self.0), PathEdit::Set(Serialized(&empty))),
            )?;
        }
        writing.write(HISTORIES, AtPath(path, edit)).map(drop)
    }

    /// Takes a step off its stack, and leaves its pieces.
    fn take(self, writing: &mut Writing<'_>, stack: Stack, index: usize) -> Result<StoredStep> {
        let step = self.step_at(writing, stack, index)?;
        self.edit(writing, &self.path(stack.key()).index(index), PathEdit::<Serialized<'_>>::Remove)
            .map(|()| step)
    }

    fn push(self, writing: &mut Writing<'_>, stack: Stack, step: &StoredStep) -> Result<()> {
        self.edit(writing, &self.path(stack.key()), PathEdit::Push(Serialized(step)))?;
        self.keep_to_limit(writing)
    }

    /// Drops the oldest steps of a stack.
    fn shorten(self, writing: &mut Writing<'_>, stack: Stack, len: usize) -> Result<()> {
        while self.len(writing, stack)? > len {
            let step = self.take(writing, stack, 0)?;
            remove_pieces(writing, &step.parts)?;
        }
        Ok(())
    }

    fn keep_to_limit(self, writing: &mut Writing<'_>) -> Result<()> {
        let limit = writing
            .value(HISTORIES)?
            .get(self.path("limit"))
            .decode()
            .map_err(|_| malformed_ledger())?;
        self.shorten(writing, Stack::Done, limit)?;
        self.shorten(writing, Stack::Undone, limit)
    }

    pub(crate) fn set_limit(self, writing: &mut Writing<'_>, limit: usize) -> Result<()> {
        writing.atomically(|writing| {
            self.edit(writing, &self.path("limit"), PathEdit::Set(Serialized(&limit)))?;
            self.keep_to_limit(writing)
        })
    }

    pub(crate) fn clear(self, writing: &mut Writing<'_>) -> Result<()> {
        writing.atomically(|writing| {
            self.shorten(writing, Stack::Done, 0)?;
            self.shorten(writing, Stack::Undone, 0)
        })
    }

    /// Drops the newest step of a stack, and gives its label.
    pub(crate) fn discard(self, writing: &mut Writing<'_>, stack: Stack) -> Result<Option<String>> {
        let Some(last) = self.len(writing, stack)?.checked_sub(1) else { return Ok(None) };
        writing.atomically(|writing| {
            let step = self.take(writing, stack, last)?;
            remove_pieces(writing, &step.parts).map(|()| Some(step.label))
        })
    }

    /// Applies the newest step of a stack, and puts what takes that back on the other. Gives its label.
    pub(crate) fn step_back(
        self,
        writing: &mut Writing<'_>,
        stack: Stack,
    ) -> Result<Option<String>> {
        let Some(last) = self.len(writing, stack)?.checked_sub(1) else { return Ok(None) };
        writing.atomically(|writing| {
            let before = writing.frozen()?;
            let StoredStep { label, parts } = self.take(writing, stack, last)?;
            for &part in parts.iter().rev() {
                apply(writing, &mut PieceReader::new(&before, part), Form::Local)?;
            }
            let (part, _) = write_part(writing, &before)?;
            remove_pieces(writing, &parts)?;
            self.push(
                writing,
                stack.other(),
                &StoredStep { label: label.clone(), parts: vec![part] },
            )?;
            Ok(Some(label))
        })
    }
}

impl PendingStep {
    /// Records all that has changed since `before`, unless that is nothing.
    pub(crate) fn record(&self, writing: &mut Writing<'_>, before: &Objects) -> Result<()> {
        let history = UndoHistory(&self.history);
        let (part, has_changes) = write_part(writing, before)?;
        if !has_changes {
            return remove_pieces(writing, &[part]);
        }
        let mut step = StoredStep { label: self.label.clone(), parts: vec![part] };
        if let Some(last) = history.len(writing, Stack::Done)?.checked_sub(1)
            && self.joins
            && history.len(writing, Stack::Undone)? == 0
            && history.step_at(writing, Stack::Done, last)?.label == self.label
        {
            step = history.take(writing, Stack::Done, last)?;
            let is_joined = step
                .parts
                .last()
                .map_or(Ok(false), |&earlier| join_parts(writing, earlier, part))?;
            step.parts.extend((!is_joined).then_some(part));
        }
        history.shorten(writing, Stack::Undone, 0)?;
        history.push(writing, Stack::Done, &step)
    }
}

/// Writes the changeset that leads from now back to `before`. Says whether it has anything.
fn write_part(writing: &mut Writing<'_>, before: &Objects) -> Result<((Id, Id), bool)> {
    let now = writing.frozen()?;
    let first = now.stored_next_id(UNDO)?.max(FIRST_PIECE);
    let mut pieces = PieceWriter { writing, next: first, bytes: Vec::new() };
    let made = make([&now, before], &now, &LooseMembers::Common, &mut pieces)?;
    let PieceWriter { next: last, bytes, .. } = pieces;
    // The transaction may have collected some of them.
    writing.engine().await_loose_objects();
    write_piece(writing, last, bytes, &made.held)?;
    bring_back_awaited(writing, before)?;
    writing.engine().require_loose_objects()?;
    Ok(((first, last + 1), made.has_changes))
}

/// Makes the earlier of two small parts take both back, unless another change has come between them.
fn join_parts(writing: &mut Writing<'_>, earlier: (Id, Id), later: (Id, Id)) -> Result<bool> {
    if [earlier, later].iter().any(|(first, end)| end - first > 1) {
        return Ok(false);
    }
    let mut joined = Vec::new();
    match join(
        &mut PieceReader::new(writing, later),
        &mut PieceReader::new(writing, earlier),
        &mut joined,
    ) {
        Err(Error::CannotApply { .. } | Error::OtherStore { .. }) => return Ok(false),
        other => other?,
    }
    let mut held = IdSet::default();
    for id in [earlier.0, later.0] {
        for link in writing
            .value((UNDO, id))?
            .get("holds")
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::link)
        {
            held.insert(link.id);
        }
    }
    write_piece(writing, earlier.0, joined, &held)?;
    remove_pieces(writing, &[later]).map(|()| true)
}

fn write_piece(writing: &mut Writing<'_>, id: Id, bytes: Vec<u8>, held: &IdSet) -> Result<()> {
    let holds = OwnedValue::from_iter(
        held.sorted().into_iter().map(|id| writing.reference::<()>(SoupNumber::LOOSE, id)),
    );
    let piece =
        OwnedValue::Dict(vec![("bytes".into(), OwnedValue::Blob(bytes)), ("holds".into(), holds)]);
    writing.write((UNDO, id), Put(Serialized(&piece))).map(drop)
}

fn remove_pieces(writing: &mut Writing<'_>, parts: &[(Id, Id)]) -> Result<()> {
    for &(first, end) in parts {
        for id in first.max(FIRST_PIECE)..end {
            if !writing.write((UNDO, id), Remove)? {
                return Err(malformed_ledger());
            }
        }
    }
    Ok(())
}

/// Writes all pieces but the last.
struct PieceWriter<'p, 't> {
    writing: &'p mut Writing<'t>,
    next: Id,
    bytes: Vec<u8>,
}

impl Write for PieceWriter<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.bytes.len() >= PIECE_BYTES {
            write_piece(
                self.writing,
                self.next,
                std::mem::take(&mut self.bytes),
                &IdSet::default(),
            )?;
            self.next += 1;
        }
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct PieceReader<'p> {
    objects: &'p Objects,
    ids: std::ops::Range<Id>,
    rest: &'p [u8],
}

impl<'p> PieceReader<'p> {
    fn new(objects: &'p Objects, (first, end): (Id, Id)) -> Self {
        Self { objects, ids: first..end, rest: &[] }
    }
}

impl Read for PieceReader<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.rest.is_empty()
            && let Some(id) = self.ids.next()
        {
            self.rest = self
                .objects
                .value((UNDO, id))?
                .get("bytes")
                .as_bytes()
                .ok_or_else(malformed_ledger)?;
        }
        self.rest.read(out)
    }
}
