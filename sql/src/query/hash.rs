//! An index in memory, for a join on a column that has none. SQLite makes such indexes only for its own tables.
//!
//! Values that SQL could take as equal, by any affinity or built-in collation, have the same hash. SQLite checks the rest.

use std::hash::{BuildHasher, Hasher};

use foldhash::fast::RandomState;
use smolsoup::{Soup, View};

use crate::cell::{Cell, number_in};
use crate::error::Result;
use crate::table::Column;

pub(super) struct HashIndex {
    hashing: RandomState,
    /// Each hash with an id, in order. That is 16 bytes for each entry.
    keys: Vec<(u64, u64)>,
}

impl HashIndex {
    pub(super) fn build(view: &View, soup: Soup, column: &Column) -> Result<Self> {
        let mut index = Self { hashing: RandomState::default(), keys: Vec::new() };
        for entry in view.query(soup) {
            let entry = entry?;
            index.keys.push((index.hash(&column.read(view, entry)?), entry.id()));
        }
        index.keys.sort_unstable();
        Ok(index)
    }

    pub(super) fn find(&self, operand: &Cell<'_>, ids: &mut Vec<u64>) {
        let hash = self.hash(operand);
        let from = &self.keys[self.keys.partition_point(|&(own, _)| own < hash)..];
        ids.extend(from.iter().take_while(|&&(own, _)| own == hash).map(|&(_, id)| id));
    }

    fn hash(&self, cell: &Cell<'_>) -> u64 {
        let mut hasher = self.hashing.build_hasher();
        match cell {
            Cell::Null => {}
            // Adding zero makes -0 into 0.
            Cell::Integer(n) => hasher.write_u64((*n as f64).to_bits()),
            Cell::Real(x) => hasher.write_u64((x + 0.0).to_bits()),
            Cell::Text(text) if let Some(number) = number_in(text) => return self.hash(&number),
            Cell::Text(text) => {
                hasher.write(text.trim_end_matches(' ').to_ascii_lowercase().as_bytes())
            }
            Cell::Blob(bytes) => hasher.write(bytes),
        }
        hasher.finish()
    }
}
