//! The results of a search, with their scores and snippets.

use std::fmt;
use std::sync::Arc;

use super::builder::Query;
use crate::api::View;
use crate::engine::Entry;
use crate::error::Result;
use crate::model::OwnedValue;
use crate::query::{Ranking, Snippet, bad_query, stream};

/// An entry that a [search](Query::search) has found.
pub struct Hit<'v, T = OwnedValue> {
    view: &'v View,
    ranking: Arc<Ranking>,
    entry: Entry<'v, T>,
}

impl<'v, T> Hit<'v, T> {
    /// The entry.
    pub fn entry(&self) -> Entry<'v, T> {
        self.entry
    }

    /// Its BM25 score. Higher is better.
    pub fn score(&self) -> f64 {
        self.ranking.score_of(self.entry.id()).unwrap_or_default()
    }

    /// The stretch of up to `most_words` of its text that has the most of what was sought.
    pub fn snippet(&self, most_words: usize) -> Result<Snippet<'v>> {
        self.ranking.snippet(self.view.state(), self.entry.cast(), most_words)
    }
}

/// # Scores and snippets
impl<'v, T> Query<'_, T, &'v View> {
    /// The results of a [search](Self::search), in order.
    ///
    /// ```
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let notes = tx.soup("notes")?;
    /// tx.add(notes, &"Sweat the leeks in butter, and add the stock.")?;
    /// let hits = tx.query(notes).search("butter").limit(10).hits()?;
    /// assert_eq!(hits[0].snippet(3)?.to_string(), "…in [butter], and…");
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::BadQuery`](crate::Error::BadQuery) if the query has no search.
    pub fn hits(&self) -> Result<Vec<Hit<'v, T>>> {
        let mut results = stream(self.view.state(), &self.spec)?;
        let mut hits = Vec::new();
        let ranking =
            results.ranking().cloned().ok_or_else(|| bad_query("only a search has hits"))?;
        while let Some(entry) = results.next()? {
            hits.push(Hit { view: self.view, ranking: ranking.clone(), entry: entry.cast() });
        }
        Ok(hits)
    }
}

impl<T> fmt::Debug for Hit<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Hit").field(&self.entry.reference()).field(&self.score()).finish()
    }
}
