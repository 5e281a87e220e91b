//! What a statement has given, boiled down so that two stores can be compared.

use anyhow::{Context, Result};
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;

use crate::answer::{mix, mix_text};

#[derive(Debug, Default, PartialEq)]
pub struct Rows {
    is_ordered: bool,
    count: u64,
    digest: u64,
    /// Of the row that has not ended yet.
    row: u64,
}

impl Rows {
    pub fn new(is_ordered: bool) -> Self {
        Self { is_ordered, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    pub fn number(&mut self, number: impl Into<u64>) -> &mut Self {
        self.row = mix(self.row, number.into() + 1);
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.row = mix_text(self.row, text);
        self
    }

    pub fn cents(&mut self, amount: Decimal) -> Result<&mut Self> {
        Ok(self.number((amount * Decimal::ONE_HUNDRED).to_u64().context("it is no amount")?))
    }

    pub fn end(&mut self) {
        let row = std::mem::take(&mut self.row);
        self.digest =
            if self.is_ordered { mix(self.digest, row) } else { self.digest.wrapping_add(row) };
        self.count += 1;
    }
}
