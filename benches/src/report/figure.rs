//! One result, as `--json` prints it.

use std::fmt::Display;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::stores::StoreName;

/// Lower is better, except for the count of pages.
#[derive(Clone, Serialize, Deserialize)]
pub struct Figure {
    /// What was measured. After a `/` comes the case, such as a document's name.
    pub workload: String,
    pub store: String,
    pub value: f64,
    pub unit: Unit,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    #[serde(rename = "s")]
    Seconds,
    #[serde(rename = "ms")]
    Milliseconds,
    #[serde(rename = "µs")]
    Microseconds,
    #[serde(rename = "ns")]
    Nanoseconds,
    #[serde(rename = "ns/byte")]
    NanosecondsPerByte,
    #[serde(rename = "KiB")]
    Kibibytes,
    #[serde(rename = "MiB")]
    Mebibytes,
    #[serde(rename = "ratio")]
    Ratio,
    #[serde(rename = "count")]
    Count,
}

impl Figure {
    /// `amount` is in seconds or bytes, and is converted to `unit`.
    pub fn new(workload: &str, store: impl Display, amount: f64, unit: Unit) -> Self {
        let value = amount / unit.definition().0;
        Self { workload: workload.into(), store: store.to_string(), value, unit }
    }

    pub fn ours(workload: &str, amount: f64, unit: Unit) -> Self {
        Self::new(workload, StoreName::Smolsoup, amount, unit)
    }

    /// A figure for each store and its amount.
    pub fn each(
        workload: &str,
        stores: impl IntoIterator<Item = impl Display>,
        amounts: Vec<f64>,
        unit: Unit,
    ) -> Vec<Self> {
        let pairs = stores.into_iter().zip(amounts);
        pairs.map(|(store, amount)| Self::new(workload, store, amount, unit)).collect()
    }
}

impl Unit {
    /// Its size in seconds or bytes, and what follows a number of it.
    fn definition(self) -> (f64, &'static str) {
        match self {
            Self::Seconds => (1.0, " s"),
            Self::Milliseconds => (1e-3, " ms"),
            Self::Microseconds => (1e-6, " µs"),
            Self::Nanoseconds => (1e-9, " ns"),
            Self::NanosecondsPerByte => (1e-9, " ns/byte"),
            Self::Kibibytes => (1024.0, " KiB"),
            Self::Mebibytes => (1024.0 * 1024.0, " MiB"),
            Self::Ratio => (1.0, "×"),
            Self::Count => (1.0, ""),
        }
    }

    pub fn is_size(self) -> bool {
        matches!(self, Self::Kibibytes | Self::Mebibytes)
    }

    /// `value` to three digits or the nearest whole, with this unit.
    pub fn show(self, value: f64) -> String {
        let decimals = (2.0 - value.log10().floor()).clamp(0.0, 6.0) as usize;
        let digits = format!("{value:.decimals$}");
        let digits = if decimals > 0 { digits.trim_end_matches('0') } else { &digits };
        format!("{}{}", digits.trim_end_matches('.'), self.definition().1)
    }
}

/// Reads what `--json` printed.
pub fn read_json_lines(path: &Path) -> Result<Vec<Figure>> {
    let read = || -> Result<_> {
        let text = std::fs::read(path)?;
        Ok(serde_json::Deserializer::from_slice(&text).into_iter().collect::<Result<_, _>>()?)
    };
    read().with_context(|| format!("cannot read results from {}", path.display()))
}
