//! How the text at a path is read, when it is compared.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::value::{Content, Value};
use crate::model::{Duration, DurationForm, Instant, NumberText};

/// How a query or an index reads the text at a [`Path`](super::Path). In a path's own text it comes last,
/// as in `edited[time]`. Text that cannot be read as a time or a number meets no comparison with one,
/// and is an error in an order.
///
/// ```
/// # use smolsoup::{Path, Reading, value};
/// # let mut tx = smolsoup::Store::temporary()?.write()?;
/// # let stock = tx.soup("stock")?;
/// tx.add(stock, &value!({"price": "10.00"}))?;
/// tx.add(stock, &value!({"price": "9.50"}))?;
/// assert_eq!(tx.query(stock).order_by("price[number]").ids()?, [2, 1]);
/// assert_eq!("price[number]".parse::<Path>()?, Path::new().key("price").read_as(Reading::Number));
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reading {
    /// As text, unless a soup's description or an operand's type says otherwise.
    #[default]
    Plain,
    /// `[text]`: as text, whatever type has written it.
    Text,
    /// `[time]`: an instant, a date, or a date and a time of day. With no offset it counts as UTC.
    Time,
    /// `[number]`: a decimal, such as `9.50`.
    Number,
    /// `[duration]`: a length of time, such as `PT1H30M`. It counts as its number of seconds.
    Duration,
    /// `[version]`: a semantic version, so that `1.0.0-rc.1` comes before `1.0.0`.
    Version,
    /// `[natural]`: as text, but with each run of digits as a number, so that `1.9` comes before `1.10`.
    Natural,
    /// `[ranked ["S","M","L"]]`: by its place in this list.
    Ranked(Arc<[String]>),
}

const NAMED: [(&str, Reading); 6] = [
    ("text", Reading::Text),
    ("time", Reading::Time),
    ("number", Reading::Number),
    ("duration", Reading::Duration),
    ("version", Reading::Version),
    ("natural", Reading::Natural),
];

impl Reading {
    /// Parses what stands between the brackets.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let ranked = || serde_json::from_str(text.strip_prefix("ranked ")?).ok().map(Self::Ranked);
        NAMED
            .into_iter()
            .find(|(name, _)| *name == text)
            .map(|(_, reading)| reading)
            .or_else(ranked)
    }

    /// Whether it reads a quantity, which can be spelled in several ways.
    pub(crate) fn is_quantity(&self) -> bool {
        matches!(self, Self::Time | Self::Number | Self::Duration)
    }

    /// Whether both are spellings of one quantity. `None` if either cannot be read as one.
    pub(crate) fn reads_alike(&self, a: Value<'_>, b: Value<'_>) -> Option<bool> {
        match self {
            Self::Time => Some(a.as_instant()? == b.as_instant()?),
            Self::Number => Some(a.as_plain_decimal()? == b.as_plain_decimal()?),
            Self::Duration => Some(a.as_duration()?.0 == b.as_duration()?.0),
            _ => None,
        }
    }
}

impl Value<'_> {
    /// A time as text, or as the array of parts that the time crate writes.
    pub(crate) fn as_instant(self) -> Option<Instant> {
        if let Some(text) = self.as_str() {
            return Instant::parse(text);
        }
        let array = self.as_array().filter(|array| matches!(array.len(), 2 | 6 | 9))?;
        let mut parts = [0; 9];
        for (part, element) in parts.iter_mut().zip(array) {
            *part = element.as_i64()?;
        }
        Instant::of_parts(&parts)
    }

    pub(crate) fn as_duration(self) -> Option<(Duration, DurationForm)> {
        let (seconds, nanos, form) = match self.content() {
            Content::String(text) | Content::Symbol(text) => {
                return Some((Duration::parse(text)?, DurationForm::Text));
            }
            Content::Array(pair) if pair.len() == 2 => {
                (pair.get(0).as_i64()?.into(), pair.get(1), DurationForm::Pair)
            }
            Content::Dict(dict) if dict.len() == 2 => {
                (dict.get("secs").as_u64()?.into(), dict.get("nanos"), DurationForm::Dict)
            }
            _ => return None,
        };
        Some((Duration::new(seconds, nanos.as_i64()?.into()), form))
    }

    /// A number, or text that is one, in its [plain form](NumberText::to_plain).
    pub(crate) fn as_plain_decimal(self) -> Option<String> {
        let text = match self.as_str() {
            Some(text) => text.to_string(),
            None => self.as_f64().and_then(|_| self.to_json().ok())?,
        };
        NumberText::parse(&text)?.to_plain()
    }
}

/// Prints as it stands in a path.
impl fmt::Display for Reading {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, NAMED.iter().find(|(_, reading)| reading == self)) {
            (Self::Ranked(names), _) => write!(f, "[ranked {}]", serde_json::json!(**names)),
            (_, Some((name, _))) => write!(f, "[{name}]"),
            _ => Ok(()),
        }
    }
}
