//! Paths into a value, prepared once and used many times.
//!
//! A key step remembers the slot that its key was last found in. That is only ever a guess, and is
//! checked against the shape at hand. So it serves every page, and no abort or collection can make
//! it give another field's value.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::json::{read_string_prefix, write_string};
use super::layout::{DictLayout, FieldLayout, Layout};
use super::reading::Reading;
use super::record::Record;
use super::shape::{Key, value_if_at};
use super::space::Space;
use super::value::{Place, Scope, Value};
use super::word::Word;
use crate::error::{Error, Result};

/// The way to a value inside another: `address.zip`, `tags[0]`, `US Gross` or `["a.b"].c`.
///
/// A key that is empty or holds a dot or bracket is written as a JSON string in brackets. The
/// empty path is the value itself. In a query or an index, `[*]` stands for every element of an array.
/// Keep a `Path` to use it again: it learns where its keys are.
///
/// ```
/// use smolsoup::{Path, heap::Heap};
///
/// let heap = Heap::from_json(r#"{"a.b": {"list": [10, 20]}}"#)?;
/// let path: Path = r#"["a.b"].list[1]"#.parse()?;
/// assert_eq!(heap.root().get(&path).as_i64(), Some(20));
/// assert_eq!(path, Path::new().key("a.b").key("list").index(1));
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Path {
    steps: Vec<PreparedStep>,
    reading: Reading,
}

/// Each `[*]` is a level of recursion.
const MAX_EACH_STEPS: usize = 32;

/// One step of a [`Path`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Step<'p> {
    /// Into a dict.
    Key(&'p str),
    /// Into an array.
    Index(usize),
    /// Into every element of an array: `[*]`.
    Each,
    /// Stays at a dict that has this text under this key, and otherwise leads to nothing. That picks an
    /// enum's variant by its tag: `["type"="Circle"]`.
    Tagged(&'p str, &'p str),
}

enum PreparedStep {
    Key { text: Box<str>, digest: u64, likely_slot: AtomicU8 },
    Index(usize),
    Each,
    Tagged(Box<(String, String)>),
}

impl PreparedStep {
    fn new(step: Step<'_>) -> Self {
        match step {
            Step::Key(text) => Self::Key {
                text: text.into(),
                digest: Key::new(text.as_bytes()).digest,
                likely_slot: AtomicU8::new(0),
            },
            Step::Index(index) => Self::Index(index),
            Step::Each => Self::Each,
            Step::Tagged(key, tag) => Self::Tagged(Box::new((key.into(), tag.into()))),
        }
    }

    #[inline]
    fn step(&self) -> Step<'_> {
        match self {
            Self::Key { text, .. } => Step::Key(text),
            Self::Index(index) => Step::Index(*index),
            Self::Each => Step::Each,
            Self::Tagged(pair) => Step::Tagged(&pair.0, &pair.1),
        }
    }

    #[inline(always)]
    fn select<'h>(&self, value: Value<'h>) -> Value<'h> {
        let Some((key, guess)) = self.guess() else {
            return value.scope.at(select_without_key(self, value.scope, value.place));
        };
        let place = value_if_at(value.scope.space, value.place.word(), guess, key);
        value.scope.at(place.unwrap_or_else(|| search(self, value.scope, value.place)))
    }

    /// The field that has its key in one dict of a layout, with that field's number.
    #[inline(always)]
    fn find_in(
        &self,
        space: &Space,
        layout: Layout<'_>,
        dict: DictLayout,
    ) -> Option<(usize, FieldLayout)> {
        let Self::Key { likely_slot, .. } = self else { return None };
        let (key, guess) = self.guess()?;
        if let Some(field) = layout.field_if_at(space, dict, guess, key) {
            return Some((dict.number_of(guess), field));
        }
        let (slot, field) = layout.find(space, dict, key)?;
        likely_slot.store(slot as u8, Relaxed);
        Some((dict.number_of(slot), field))
    }

    /// Its key, and the slot that it was last found in.
    #[inline(always)]
    fn guess(&self) -> Option<(Key<'_>, usize)> {
        let Self::Key { text, digest, likely_slot } = self else { return None };
        Some((Key { text: text.as_bytes(), digest: *digest }, likely_slot.load(Relaxed).into()))
    }
}

/// Takes the value in pieces, which are passed in registers.
#[inline(never)]
fn search(step: &PreparedStep, scope: Scope<'_>, dict: Place) -> Place {
    let PreparedStep::Key { likely_slot, .. } = step else { unreachable!("it is a key") };
    let (key, _) = step.guess().expect("it is a key");
    if let Some((record, dict)) = Record::of_dict(scope.space, dict) {
        return match step.find_in(scope.space, record.layout, dict) {
            Some((number, field)) => record.read(&field, number),
            None => Word::ABSENT.into(),
        };
    }
    scope.at(dict).field(key, |slot| likely_slot.store(slot as u8, Relaxed)).place
}

/// How far a path leads inside the records of one layout.
#[derive(Clone, Copy)]
pub(super) struct InLayout {
    /// How many steps it takes there.
    pub(super) steps: usize,
    pub(super) field: FieldLayout,
    pub(super) number: usize,
}

#[inline(never)]
fn select_without_key(step: &PreparedStep, scope: Scope<'_>, container: Place) -> Place {
    step.step().select(scope.at(container)).place
}

impl Clone for PreparedStep {
    fn clone(&self) -> Self {
        Self::new(self.step())
    }
}

impl PartialEq for PreparedStep {
    fn eq(&self, other: &Self) -> bool {
        self.step() == other.step()
    }
}

impl Eq for PreparedStep {}

impl Path {
    pub(crate) const EMPTY: Self = Self { steps: Vec::new(), reading: Reading::Plain };

    /// The empty path.
    pub fn new() -> Self {
        Self::default()
    }

    /// This path, then into a dict. The key is taken as it is, so it can come from a user.
    #[must_use]
    pub fn key(mut self, key: &str) -> Self {
        self.steps.push(PreparedStep::new(Step::Key(key)));
        self
    }

    /// This path, then into an array.
    #[must_use]
    pub fn index(mut self, index: usize) -> Self {
        self.steps.push(PreparedStep::Index(index));
        self
    }

    /// This path, then into every element of an array.
    #[must_use]
    pub fn each(self) -> Self {
        self.then(Step::Each)
    }

    /// This path, then any step.
    #[must_use]
    pub fn then(mut self, step: Step<'_>) -> Self {
        self.steps.push(PreparedStep::new(step));
        self
    }

    /// This path, for a query or an index that is to read its text in this way.
    #[must_use]
    pub fn read_as(self, reading: Reading) -> Self {
        Self { reading, ..self }
    }

    /// How its text is read.
    pub fn reading(&self) -> &Reading {
        &self.reading
    }

    /// Whether it has a `[*]`, and so can lead to many values.
    pub fn has_each(&self) -> bool {
        self.steps.iter().any(|step| matches!(step, PreparedStep::Each))
    }

    /// Refuses a `[*]`, where the path has to lead to one value.
    #[inline]
    pub(crate) fn require_single(&self) -> Result<()> {
        let cause = "`[*]` leads to many values, and only one will do here";
        if self.has_each() { Err(Error::BadPath { text: self.to_string(), cause }) } else { Ok(()) }
    }

    pub(crate) fn check_each_steps(&self) -> Result<()> {
        match self.steps().filter(|step| *step == Step::Each).count() {
            ..=MAX_EACH_STEPS => Ok(()),
            _ => Err(Error::BadPath { text: self.to_string(), cause: "it has more than 32 `[*]`" }),
        }
    }

    pub(crate) fn starts_with(&self, other: &Self) -> bool {
        self.steps.starts_with(&other.steps)
    }

    pub(crate) fn has_steps_of(&self, other: &Self) -> bool {
        self.steps == other.steps
    }

    /// Takes the steps from `first` on.
    #[inline(always)]
    pub(super) fn select_from<'h>(&self, first: usize, mut value: Value<'h>) -> Value<'h> {
        for step in &self.steps[first..] {
            value = step.select(value);
        }
        value
    }

    /// Takes as many steps as lead through the dicts of a layout, if each key is where it was last found.
    #[inline(always)]
    pub(super) fn find_in(&self, space: &Space, layout: Layout<'_>) -> Option<InLayout> {
        let mut dict = layout.root()?;
        let mut steps = 0;
        loop {
            let (key, slot) = self.steps.get(steps)?.guess()?;
            let field = layout.field_if_at(space, dict, slot, key)?;
            steps += 1;
            match field.as_dict().filter(|_| field.null_bit == 0 && steps < self.steps.len()) {
                Some(inside) => dict = inside,
                None => return Some(InLayout { steps, field, number: dict.number_of(slot) }),
            }
        }
    }

    /// Like [`find_in`](Self::find_in), wherever the keys are. A key that is not there takes the whole path to a missing value.
    #[inline]
    pub(super) fn search_in(&self, space: &Space, layout: Layout<'_>) -> Option<InLayout> {
        let mut dict = layout.root()?;
        let mut found = None;
        for (position, step) in self.steps.iter().enumerate() {
            if !matches!(step, PreparedStep::Key { .. }) {
                break;
            }
            let Some((number, field)) = step.find_in(space, layout, dict) else {
                return Some(InLayout {
                    steps: self.steps.len(),
                    field: FieldLayout::ABSENT,
                    number: 0,
                });
            };
            found = Some(InLayout { steps: position + 1, field, number });
            match field.as_dict().filter(|_| field.null_bit == 0) {
                Some(inside) => dict = inside,
                None => break,
            }
        }
        found
    }

    /// The slot of its first key, if `dict` has that where it was last found.
    pub(super) fn first_slot_in(&self, dict: Value<'_>) -> Option<usize> {
        let (key, slot) = self.steps.first()?.guess()?;
        value_if_at(dict.scope.space, dict.place.word(), slot, key).map(|_| slot)
    }

    /// The step at `position`, and what it finds in `value`.
    #[inline(always)]
    pub(super) fn take_step<'h>(
        &self,
        position: usize,
        value: Value<'h>,
    ) -> Option<(Step<'_>, Value<'h>)> {
        let step = self.steps.get(position)?;
        // Looking for a key in a reference would take the slow way to the same.
        let is_at_a_reference = position > 0 && value.link().is_some();
        Some((step.step(), if is_at_a_reference { Value::MISSING } else { step.select(value) }))
    }

    /// The steps, from the outside in.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = Step<'_>> + ExactSizeIterator + Clone {
        self.steps.iter().map(PreparedStep::step)
    }
}

impl<'p> FromIterator<Step<'p>> for Path {
    fn from_iter<I: IntoIterator<Item = Step<'p>>>(steps: I) -> Self {
        Self { steps: steps.into_iter().map(PreparedStep::new).collect(), reading: Reading::Plain }
    }
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bad = |cause| Error::BadPath { text: text.to_string(), cause };
        let mut path = Self::new();
        let mut rest = text;
        while !rest.is_empty() {
            if let Some(inside) = rest.strip_prefix('[') {
                if let Some(reading) = inside.strip_suffix(']').and_then(Reading::parse) {
                    return Ok(path.read_as(reading));
                }
                let string = |text| {
                    read_string_prefix(text)
                        .ok_or_else(|| bad("a key in brackets must be a JSON string"))
                };
                let after;
                (path, after) = if inside.starts_with('"') {
                    let (key, after) = string(inside)?;
                    match after.strip_prefix('=').map(string).transpose()? {
                        Some((tag, after)) => (path.then(Step::Tagged(&key, &tag)), after),
                        None => (path.key(&key), after),
                    }
                } else if let Some(after) = inside.strip_prefix('*') {
                    (path.each(), after)
                } else {
                    let after = inside.trim_start_matches(|c: char| c.is_ascii_digit());
                    let index = inside[..inside.len() - after.len()].parse();
                    let cause = "brackets hold an index, as in [0], a `*` for every element, or a key, as in [\"a.b\"]";
                    (path.index(index.map_err(|_| bad(cause))?), after)
                };
                rest = after.strip_prefix(']').ok_or_else(|| bad("a `]` is missing"))?;
            } else {
                if !path.steps.is_empty() {
                    let dotted = rest.strip_prefix('.');
                    rest = dotted.ok_or_else(|| bad("a `.` or `[` must come between steps"))?;
                }
                let (key, after) = rest.split_at(rest.find(SEPARATORS).unwrap_or(rest.len()));
                if key.is_empty() {
                    return Err(bad("a key is empty; write the empty key as [\"\"]"));
                }
                path = path.key(key);
                rest = after;
            }
        }
        Ok(path)
    }
}

const SEPARATORS: [char; 3] = ['.', '[', ']'];

impl Step<'_> {
    fn is_bare(&self) -> bool {
        let needs_quotes = |c: char| SEPARATORS.contains(&c) || c.is_control();
        matches!(self, Self::Key(key) if !key.is_empty() && !key.contains(needs_quotes))
    }
}

impl fmt::Display for Step<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Index(index) => write!(f, "[{index}]"),
            Self::Key(key) if self.is_bare() => f.write_str(key),
            Self::Key(key) => write!(f, "[{}]", quoted(key)?),
            Self::Each => f.write_str("[*]"),
            Self::Tagged(key, tag) => write!(f, "[{}={}]", quoted(key)?, quoted(tag)?),
        }
    }
}

fn quoted(text: &str) -> Result<String, fmt::Error> {
    let mut quoted = Vec::new();
    write_string(text, &mut quoted).map_err(|_| fmt::Error)?;
    String::from_utf8(quoted).map_err(|_| fmt::Error)
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.steps().enumerate() {
            let dot = if position > 0 && step.is_bare() { "." } else { "" };
            write!(f, "{dot}{step}")?;
        }
        self.reading.fmt(f)
    }
}

impl fmt::Debug for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Path({self})")
    }
}

/// What [`Value::get`] takes: a key, an index, a [`Step`] or a [`Path`].
pub trait Selector {
    /// Looks inside `value`.
    fn select<'h>(&self, value: Value<'h>) -> Value<'h>;
}

impl Selector for str {
    #[inline(always)]
    fn select<'h>(&self, value: Value<'h>) -> Value<'h> {
        let key = Key::new(self.as_bytes());
        value.field(key, |_| {})
    }
}

impl Selector for String {
    fn select<'h>(&self, value: Value<'h>) -> Value<'h> {
        self.as_str().select(value)
    }
}

impl Selector for usize {
    #[inline(always)]
    fn select<'h>(&self, value: Value<'h>) -> Value<'h> {
        value.element(*self)
    }
}

impl Selector for Step<'_> {
    fn select<'h>(&self, value: Value<'h>) -> Value<'h> {
        match self {
            Self::Key(key) => key.select(value),
            Self::Index(index) => index.select(value),
            Self::Tagged(key, tag) if key.select(value).as_str() == Some(tag) => value,
            Self::Tagged(..) => value.scope.immediate(Word::ABSENT),
            // One value cannot stand for many, and a missing one would pass for an answer.
            Self::Each => value.scope.immediate(Word::INVALID),
        }
    }
}

impl Selector for Path {
    #[inline(always)]
    fn select<'h>(&self, value: Value<'h>) -> Value<'h> {
        let space = value.scope.space;
        let mut first = 0;
        let mut value = value;
        if let Some(record) = Record::pointed_at(space, value.place)
            && let Some(found) = self.find_in(space, record.layout)
        {
            first = found.steps;
            value = value.scope.at(record.read(&found.field, found.number));
        }
        self.select_from(first, value)
    }
}

impl<S: Selector + ?Sized> Selector for &S {
    #[inline(always)]
    fn select<'h>(&self, value: Value<'h>) -> Value<'h> {
        (**self).select(value)
    }
}
