//! Writes that go by a query.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::builder::Query;
use crate::error::Result;
use crate::model::Ref;
use crate::transaction::Transaction;

impl Transaction {
    /// Removes the results of a query, all or none, and says how many there were.
    ///
    /// ```
    /// # use smolsoup::{Query, value};
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let tasks = tx.soup("tasks")?;
    /// tx.add(tasks, &value!({"done": true}))?;
    /// tx.add(tasks, &value!({"done": false}))?;
    /// assert_eq!(tx.remove_where(&Query::on(tasks).eq("done", true))?, 1);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn remove_where<T>(&mut self, query: &Query<'_, T>) -> Result<u64> {
        self.for_each_result(query, |tx, entry| tx.remove(entry).map(drop))
    }

    /// [Updates](Self::update) each result of a query once, all or none, and says how many there were.
    pub fn update_where<T>(
        &mut self,
        query: &Query<'_, T>,
        mut change: impl FnMut(&mut T),
    ) -> Result<u64>
    where
        T: Serialize + DeserializeOwned,
    {
        self.for_each_result(query, |tx, entry| tx.update(entry, &mut change))
    }

    fn for_each_result<T>(
        &mut self,
        query: &Query<'_, T>,
        mut change: impl FnMut(&mut Self, Ref<T>) -> Result<()>,
    ) -> Result<u64> {
        let (soup, ids) = (query.spec.soup.cast(), query.run(self).ids()?);
        self.atomically(|tx| ids.iter().try_for_each(|&id| change(tx, soup.reference(id))))?;
        Ok(ids.len() as u64)
    }
}
