//! Ordering entries by the distance of their vectors from a given one.

use std::sync::Arc;

use super::compile::bad_query;
use super::distance::{Bytes, Metric};
use super::predicate::is_null;
use crate::engine::Entry;
use crate::error::{Result, printable};
use crate::heap::Field;
use crate::index::key::MISSING;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Nearest {
    pub(in crate::query) field: Field,
    /// For the cosine it has been scaled to a length of 1.
    vector: Arc<[Bytes]>,
    metric: Metric,
}

impl Nearest {
    pub(crate) fn new(field: Field, vector: &[f32], metric: Metric) -> Result<Self> {
        if vector.is_empty() || !vector.iter().all(|x| x.is_finite()) {
            return Err(bad_query(
                "the vector to be near has to have numbers, and only finite ones",
            ));
        }
        let length = match metric {
            Metric::Cosine => vector.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>().sqrt(),
            Metric::Dot | Metric::Euclidean => 1.0,
        };
        if length == 0.0 {
            return Err(bad_query("a vector of zeros has no direction, and so no cosine"));
        }
        let scaled = vector.iter().map(|&x| ((f64::from(x) / length) as f32).to_le_bytes());
        Ok(Self { field, vector: scaled.collect(), metric })
    }

    /// `None` if the entry has no vector, or one of zeros, which has no cosine.
    pub(crate) fn distance_of(&self, entry: Entry<'_>) -> Result<Option<f32>> {
        let value = entry.first_at(&self.field)?;
        if is_null(value)? {
            return Ok(None);
        }
        let refusal = |what: &str| {
            bad_query(format!("at `{}`, {} has {what}", self.field, printable(&entry.reference())))
        };
        let no_vector = || refusal("something other than an array of numbers");
        let array = value.as_array().ok_or_else(no_vector)?;
        if array.len() != self.vector.len() {
            let wanted = self.vector.len();
            return Err(refusal(&format!(
                "{} numbers, and the vector to be near has {wanted}",
                array.len()
            )));
        }
        let distance = match array.as_packed_f32() {
            Some(packed) => self.metric.distance(&self.vector, packed),
            None => {
                let numbers = array.to_vec::<f32>().ok_or_else(no_vector)?;
                let packed: Vec<_> = numbers.into_iter().map(f32::to_le_bytes).collect();
                self.metric.distance(&self.vector, &packed)
            }
        };
        Ok(Some(distance).filter(|distance| !distance.is_nan()))
    }

    /// Adds a key by which the nearest comes first, and an entry with no distance last.
    pub(super) fn write_sort_key(&self, entry: Entry<'_>, out: &mut Vec<u8>) -> Result<()> {
        let Some(distance) = self.distance_of(entry)? else {
            out.push(MISSING);
            return Ok(());
        };
        // Adding zero makes one number of the two zeros.
        let bits = (distance + 0.0).to_bits();
        let ascending = if distance < 0.0 { !bits } else { bits | 1 << 31 };
        // The first byte must not be that of a missing key.
        out.push(0);
        out.extend(ascending.to_be_bytes());
        Ok(())
    }
}
