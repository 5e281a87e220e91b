//! Writing values as compact JSON.

use std::fmt;
use std::io::{self, Write};

use base64::display::Base64Display;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;

use super::Dialect;
use super::special::Special;
use crate::error::Result;
use crate::heap::fault::{Budget, Fault};
use crate::heap::value::{Content, Value};
use crate::model::SerdeError;

impl Value<'_> {
    /// This value as compact JSON in the plain dialect. A missing value is `null`.
    ///
    /// Floats keep their bits and stay floats, and integers keep every digit. Control characters
    /// are escaped, so the text is safe to print.
    ///
    /// # Errors
    /// If the value is malformed.
    pub fn to_json(self) -> Result<String> {
        let mut json = Vec::new();
        self.write_json(Dialect::Plain, &mut json)?;
        Ok(String::from_utf8(json).expect("only text was written"))
    }

    /// Writes this value as compact JSON. `out` gets many small writes, so buffer it.
    ///
    /// # Errors
    /// If the value is malformed, or `out` fails.
    pub fn write_json(self, dialect: Dialect, mut out: impl Write) -> Result<()> {
        if self.is_missing() {
            return Ok(out.write_all(b"null")?);
        }
        let mut writer = JsonWriter { out, dialect, budget: Budget::new(self.scope.space) };
        writer.value(self, 0).map_err(|error| *error.0)
    }
}

/// Prints as JSON.
impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.to_json().as_deref().unwrap_or("<invalid>"))
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_missing() { f.write_str("<missing>") } else { write!(f, "{self}") }
    }
}

struct JsonWriter<W> {
    out: W,
    dialect: Dialect,
    budget: Budget,
}

type Written = Result<(), SerdeError>;

impl<W: Write> JsonWriter<W> {
    fn value(&mut self, value: Value<'_>, depth: usize) -> Written {
        match value.content() {
            Content::Array(array) => {
                let depth = self.budget.enter(depth, array.len())?;
                self.sequence(b"[]", array.iter(), |this, element| this.value(element, depth))
            }
            Content::Dict(dict) => {
                let depth = self.budget.enter(depth, dict.len())?;
                self.sequence(b"{}", dict.iter(), |this, (key, value)| {
                    this.key(key)?;
                    this.value(value, depth)
                })
            }
            Content::Pairs(pairs) => {
                let depth = self.budget.enter(depth, 2 * pairs.len())?;
                self.open(Special::Pairs)?;
                self.sequence(b"[]", pairs.iter(), |this, pair| {
                    let pair: [_; 2] = pair.into();
                    this.sequence(b"[]", pair.into_iter(), |this, part| this.value(part, depth))
                })?;
                Ok(self.raw("}")?)
            }
            Content::Missing | Content::Invalid => Err(Fault::Malformed.into()),
            scalar => Ok(self.scalar(scalar)?),
        }
    }

    fn sequence<T>(
        &mut self,
        brackets: &[u8; 2],
        elements: impl Iterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Written,
    ) -> Written {
        self.out.write_all(&brackets[..1])?;
        for (index, element) in elements.enumerate() {
            if index > 0 {
                self.raw(",")?;
            }
            write(self, element)?;
        }
        Ok(self.out.write_all(&brackets[1..])?)
    }

    fn key(&mut self, key: &str) -> io::Result<()> {
        if self.dialect == Dialect::Typed && Special::of_key(key).is_some() {
            return write!(self.out, "\"${key}\":");
        }
        write_string(key, &mut self.out)?;
        self.raw(":")
    }

    fn scalar(&mut self, content: Content<'_>) -> io::Result<()> {
        let is_typed = self.dialect == Dialect::Typed;
        match content {
            Content::Bool(true) => self.raw("true"),
            Content::Bool(false) => self.raw("false"),
            Content::Int(n) => self.raw(itoa::Buffer::new().format(n)),
            Content::Decimal(text) if is_typed => self.special_text(Special::Decimal, text),
            Content::BigInt(text) | Content::Decimal(text) => self.raw(text),
            Content::F64(x) if x.is_finite() => self.raw(zmij::Buffer::new().format_finite(x)),
            Content::F64(x) => {
                let odd_bits = (x.to_bits() != f64::NAN.to_bits()).then_some(x.to_bits());
                self.special_text(Special::F64, &not_finite(x, odd_bits))
            }
            Content::F32(x) if !x.is_finite() => {
                let odd_bits = (x.to_bits() != f32::NAN.to_bits()).then_some(x.to_bits().into());
                self.special_text(Special::F32, &not_finite(x.into(), odd_bits))
            }
            Content::F32(x) if is_typed => {
                self.special(Special::F32, zmij::Buffer::new().format(x))
            }
            Content::F32(x) => self.raw(zmij::Buffer::new().format_finite(x)),
            Content::Symbol(text) if is_typed => self.special_text(Special::Symbol, text),
            Content::String(text) | Content::Symbol(text) => write_string(text, &mut self.out),
            Content::Blob(bytes) => {
                let text = Base64Display::new(bytes, &BASE64_STANDARD);
                self.special(Special::Blob, format_args!("\"{text}\""))
            }
            Content::LongBlob(len) => self.special(Special::LongBlob, len),
            Content::Ref(target) => self.special_text(Special::Ref, &target.to_string()),
            Content::Weak(target) => self.special_text(Special::Weak, &target.to_string()),
            Content::SomeNull(depth) => self.special(Special::Some, depth),
            _ => self.raw("null"),
        }
    }

    fn raw(&mut self, text: &str) -> io::Result<()> {
        self.out.write_all(text.as_bytes())
    }

    fn open(&mut self, special: Special) -> io::Result<()> {
        write!(self.out, "{{\"${}\":", special.name())
    }

    fn special(&mut self, special: Special, json: impl fmt::Display) -> io::Result<()> {
        self.open(special)?;
        write!(self.out, "{json}}}")
    }

    fn special_text(&mut self, special: Special, text: &str) -> io::Result<()> {
        self.open(special)?;
        write_string(text, &mut self.out)?;
        self.raw("}")
    }
}

fn not_finite(x: f64, odd_bits: Option<u64>) -> String {
    match odd_bits {
        _ if x == f64::INFINITY => "Infinity".to_string(),
        _ if x == f64::NEG_INFINITY => "-Infinity".to_string(),
        Some(bits) => format!("{bits:#x}"),
        None => "NaN".to_string(),
    }
}

/// Writes `text` in quotes.
pub(in crate::heap) fn write_string(text: &str, out: &mut impl Write) -> io::Result<()> {
    Ok(text.serialize(&mut serde_json::Serializer::with_formatter(out, NoControls))?)
}

/// Besides what JSON demands, it escapes the other control characters, which terminals obey too.
struct NoControls;

impl serde_json::ser::Formatter for NoControls {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut start = 0;
        for (at, control) in text.match_indices(char::is_control) {
            let code = control.chars().next().map_or(0, u32::from);
            write!(out, "{}\\u{code:04x}", &text[start..at])?;
            start = at + control.len();
        }
        out.write_all(&text.as_bytes()[start..])
    }
}
