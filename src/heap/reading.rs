//! How the text at a path is read, when it is compared.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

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
    /// `[natural]`: as text, but with each run of digits as a number, so that `1.9` comes before `1.10`.
    Natural,
    /// `[ranked ["S","M","L"]]`: by its place in this list.
    Ranked(Arc<[String]>),
}

const NAMED: [(&str, Reading); 4] = [
    ("text", Reading::Text),
    ("time", Reading::Time),
    ("number", Reading::Number),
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
