//! Paths into a value, prepared once and used many times.
//!
//! A key step remembers the slot that its key was last found in. That is only ever a guess, and is
//! checked against the shape at hand. So it serves every page, and no abort or collection can make
//! it give another field's value.

use std::fmt;
use std::str::FromStr;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::json::{read_string_prefix, write_string};
use super::shape::{Key, value_if_at};
use super::value::{Place, Value};
use crate::error::{Error, Result};

/// The way to a value inside another: `address.zip`, `tags[0]`, `US Gross` or `["a.b"].c`.
///
/// A key that is empty or holds a dot or bracket is written as a JSON string in brackets. The
/// empty path is the value itself. Keep a `Path` to use it again: it learns where its keys are.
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
    steps: Vec<Prepared>,
}

/// One step of a [`Path`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step<'p> {
    /// Into a dict.
    Key(&'p str),
    /// Into an array.
    Index(usize),
}

enum Prepared {
    Key { text: Box<str>, digest: u64, likely_slot: AtomicU8 },
    Index(usize),
}

impl Prepared {
    fn new(step: Step<'_>) -> Self {
        match step {
            Step::Key(text) => Self::Key {
                text: text.into(),
                digest: Key::new(text.as_bytes()).digest,
                likely_slot: AtomicU8::new(0),
            },
            Step::Index(index) => Self::Index(index),
        }
    }

    fn step(&self) -> Step<'_> {
        match self {
            Self::Key { text, .. } => Step::Key(text),
            Self::Index(index) => Step::Index(*index),
        }
    }

    #[inline(always)]
    fn select<'h>(&self, value: Value<'h>) -> Value<'h> {
        match self {
            Self::Index(index) => value.element(*index),
            Self::Key { text, digest, likely_slot } => {
                let key = Key { text: text.as_bytes(), digest: *digest };
                let (space, guess) = (value.scope.space, likely_slot.load(Relaxed).into());
                let place = value_if_at(space, value.place.word, guess, key);
                value.scope.at(place.unwrap_or_else(|| search(value, key, likely_slot)))
            }
        }
    }
}

#[cold]
#[inline(never)]
fn search(value: Value<'_>, key: Key<'_>, likely_slot: &AtomicU8) -> Place {
    value.field(key, |slot| likely_slot.store(slot as u8, Relaxed)).place
}

impl Clone for Prepared {
    fn clone(&self) -> Self {
        Self::new(self.step())
    }
}

impl PartialEq for Prepared {
    fn eq(&self, other: &Self) -> bool {
        self.step() == other.step()
    }
}

impl Eq for Prepared {}

impl Path {
    /// The empty path.
    pub fn new() -> Self {
        Self::default()
    }

    /// This path, then into a dict. The key is taken as it is, so it can come from a user.
    #[must_use]
    pub fn key(mut self, key: &str) -> Self {
        self.steps.push(Prepared::new(Step::Key(key)));
        self
    }

    /// This path, then into an array.
    #[must_use]
    pub fn index(mut self, index: usize) -> Self {
        self.steps.push(Prepared::Index(index));
        self
    }

    /// The steps, from the outside in.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = Step<'_>> + ExactSizeIterator {
        self.steps.iter().map(Prepared::step)
    }
}

impl<'p> FromIterator<Step<'p>> for Path {
    fn from_iter<I: IntoIterator<Item = Step<'p>>>(steps: I) -> Self {
        Self { steps: steps.into_iter().map(Prepared::new).collect() }
    }
}

impl FromStr for Path {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let bad = |cause| Error::BadPath { text: text.to_string(), cause };
        let (mut path, mut rest) = (Self::new(), text);
        while !rest.is_empty() {
            if let Some(inside) = rest.strip_prefix('[') {
                let after;
                (path, after) = if inside.starts_with('"') {
                    let (key, after) = read_string_prefix(inside)
                        .ok_or_else(|| bad("a key in brackets must be a JSON string"))?;
                    (path.key(&key), after)
                } else {
                    let after = inside.trim_start_matches(|c: char| c.is_ascii_digit());
                    let index = inside[..inside.len() - after.len()].parse();
                    let cause = "brackets hold an index, as in [0], or a key, as in [\"a.b\"]";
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
                (path, rest) = (path.key(key), after);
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
            Self::Key(key) => {
                let mut quoted = Vec::new();
                write_string(key, &mut quoted).map_err(|_| fmt::Error)?;
                write!(f, "[{}]", String::from_utf8_lossy(&quoted))
            }
        }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.steps().enumerate() {
            let dot = if position > 0 && step.is_bare() { "." } else { "" };
            write!(f, "{dot}{step}")?;
        }
        Ok(())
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
        }
    }
}

impl Selector for Path {
    #[inline(always)]
    fn select<'h>(&self, mut value: Value<'h>) -> Value<'h> {
        for step in &self.steps {
            value = step.select(value);
        }
        value
    }
}

impl<S: Selector + ?Sized> Selector for &S {
    #[inline(always)]
    fn select<'h>(&self, value: Value<'h>) -> Value<'h> {
        (**self).select(value)
    }
}
