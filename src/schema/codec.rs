//! The program's functions for a type that the store cannot see into, and the witnesses that such a type is known by.
//!
//! A witness is a stored form with what the type made of it. If a later program makes something else of the same
//! form, its codec has changed, whatever it is called.

use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::heap::{Detached, Dialect, Reading, Value};

/// Loads a stored value as some type, and makes a `T` of that.
pub(crate) type Loading<T> = fn(Value<'_>) -> Result<T>;

/// Each function first loads a value as the type.
#[derive(Clone, Copy, Debug)]
pub struct Codec {
    pub(crate) load: Loading<()>,
    /// Writes it again, as the program would store it.
    pub(crate) rewrite: Option<Loading<Detached>>,
    /// Writes it by the type's own `Serialize`, where other functions store it.
    pub(crate) serialize: Option<Loading<Detached>>,
    pub(crate) debug: Option<Loading<String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Witness {
    /// Where in the value the form stood, if it is not all of it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) path: String,
    /// As typed JSON, like the next two.
    pub(crate) form: String,
    /// What the type wrote back, if that was something else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) written: Option<String>,
    /// What it decoded to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) value: Option<String>,
    /// The numbers that `Debug` printed of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) digits: Option<String>,
}

/// Runs a type's code on a value that it has never been meant to see. A panic counts as a refusal.
pub(crate) fn probing<T>(call: impl FnOnce() -> Result<T>) -> Option<T> {
    catch_unwind(AssertUnwindSafe(call)).ok()?.ok()
}

impl Codec {
    /// `None` if the type refuses the form. What comes out differently each time is left out.
    pub(crate) fn witness(&self, form: &str) -> Option<Witness> {
        let stored = Detached::of_json(form).ok()?;
        let value = stored.value();
        probing(|| (self.load)(value))?;
        let steady = |show: &dyn Fn() -> Option<String>| {
            // A hash set may come out in the same order twice by chance.
            const REPEATS: usize = 4;
            show().filter(|own| (0..REPEATS).all(|_| show().as_ref() == Some(own)))
        };
        let json = |write: Option<Loading<Detached>>| {
            steady(&|| write.and_then(|write| probing(|| typed_json(write(value)?.value()))))
        };
        let digits = || Some(numbers_in(&self.debug.and_then(|debug| probing(|| debug(value)))?));
        Some(Witness {
            path: String::new(),
            form: form.into(),
            written: json(self.rewrite).filter(|written| written != form),
            value: json(self.serialize),
            digits: steady(&|| digits().map(|all| all.join(" "))).filter(|own| !own.is_empty()),
        })
    }
}

impl Witness {
    /// Whether both decoded to the same value. `None` if they have no way of showing it in common.
    ///
    /// One way that agrees is enough, since a crate's update or a cargo feature can change the other.
    pub(super) fn means_the_same_as(&self, other: &Self) -> Option<bool> {
        // Each crate writes a time in its own way.
        if let (Some(own), Some(other)) = (&self.value, &other.value)
            && let (Ok(own), Ok(other)) = (Detached::of_json(own), Detached::of_json(other))
            && Reading::Time.reads_alike(own.value(), other.value()) == Some(true)
        {
            return Some(true);
        }
        let shown = [(&self.value, &other.value), (&self.digits, &other.digits)];
        let verdicts = shown.into_iter().filter_map(|(a, b)| Some(a.as_ref()? == b.as_ref()?));
        verdicts.reduce(|a, b| a || b)
    }
}

pub(crate) fn typed_json(value: Value<'_>) -> Result<String> {
    let mut json = Vec::new();
    value.write_json(Dialect::Typed, &mut json)?;
    Ok(String::from_utf8_lossy(&json).into_owned())
}

/// The runs of digits in what `Debug` has printed. Those in a name, which may change, are left out.
pub(crate) fn numbers_in(printed: &str) -> Vec<String> {
    let is_name = |word: &&str| {
        word.starts_with(|c: char| !c.is_ascii_digit()) && word.contains(char::is_lowercase)
    };
    let words = printed.split(|c: char| !c.is_alphanumeric() && c != '_');
    let runs = words
        .filter(|word| !is_name(word))
        .flat_map(|word| word.split(|c: char| !c.is_ascii_digit()));
    runs.filter(|run| !run.is_empty()).map(String::from).collect()
}
