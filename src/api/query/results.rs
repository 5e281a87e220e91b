//! Running a query.

use std::marker::PhantomData;

use super::builder::Query;
use crate::api::View;
use crate::engine::Entry;
use crate::error::{Error, Result};
use crate::model::{OwnedValue, Ref};
use crate::query::{
    Explanation, Order, Stream, bad_query, count, explain, ids, stream, stream_from,
};

/// The results of a [`Query`]. An error, such as a path that does not parse, is the last item.
pub struct Results<'v, 'f, T = OwnedValue> {
    stream: Result<Stream<'v, 'f>, Option<Error>>,
    entries: PhantomData<fn() -> T>,
}

impl<'v, T> Results<'v, '_, T> {
    /// Moves to the next result, and gives only its id. Where an index decides the query, this reads no entry.
    #[inline]
    pub fn next_id(&mut self) -> Result<Option<u64>> {
        match &mut self.stream {
            Ok(stream) => stream.next_id(),
            Err(error) => error.take().map_or(Ok(None), Err),
        }
    }

    /// The result that it has last moved to.
    #[inline]
    pub fn current(&mut self) -> Result<Option<Entry<'v, T>>> {
        let Ok(stream) = &mut self.stream else { return Ok(None) };
        Ok(stream.current()?.map(Entry::cast))
    }
}

impl<'v, T> Iterator for Results<'v, '_, T> {
    type Item = Result<Entry<'v, T>>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match &mut self.stream {
            Ok(stream) => match stream.next() {
                Ok(Some(entry)) => Some(Ok(entry.cast())),
                Ok(None) => None,
                Err(error) => Some(Err(error)),
            },
            Err(error) => Some(Err(error.take()?)),
        }
    }

    /// Skips by the index's counts where it can, which is how to jump to a page of results.
    fn nth(&mut self, skipped: usize) -> Option<Self::Item> {
        if let Ok(stream) = &mut self.stream
            && let Err(error) = stream.pass(skipped as u64)
        {
            self.stream = Err(Some(error));
        }
        self.next()
    }
}

impl<'v, 'f, T> IntoIterator for Query<'f, T, &'v View> {
    type Item = Result<Entry<'v, T>>;
    type IntoIter = Results<'v, 'f, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// # Results
impl<'v, 'f, T> Query<'f, T, &'v View> {
    /// The results, in order.
    pub fn iter(&self) -> Results<'v, 'f, T> {
        let stream = stream(self.view.state(), &self.spec).map_err(Some);
        Results { stream, entries: PhantomData }
    }

    /// The results from an id on, for a query that has no order, offset or limit. In reverse they go down from there.
    pub fn iter_from(&self, id: u64) -> Results<'v, 'f, T> {
        let stream = stream_from(self.view.state(), &self.spec, id).map_err(Some);
        Results { stream, entries: PhantomData }
    }

    /// The first result.
    pub fn first(&self) -> Result<Option<Entry<'v, T>>> {
        self.clone()
            .limit(self.spec.limit.map_or(1, |limit| limit.min(1)))
            .iter()
            .next()
            .transpose()
    }

    /// A reference to each result, in order. These outlive the view.
    pub fn references(&self) -> Result<Vec<Ref<T>>> {
        let soup = self.view.state().current(self.soup())?;
        Ok(self.ids()?.into_iter().map(|id| soup.reference(id)).collect())
    }

    /// The id of each result, in order.
    pub fn ids(&self) -> Result<Vec<u64>> {
        ids(self.view.state(), &self.spec)
    }

    /// The results of an order by [distance](Self::nearest), each with its distance. Those that have none are left out.
    pub fn distances(&self) -> Result<Vec<(Entry<'v, T>, f32)>> {
        let Order::Nearest(nearest) = &self.spec.order else {
            self.spec.flaw.check()?;
            return Err(bad_query("only an order by `nearest` has distances"));
        };
        let mut all = Vec::new();
        for entry in self.iter() {
            let entry = entry?;
            all.extend(nearest.distance_of(entry.cast())?.map(|distance| (entry, distance)));
        }
        Ok(all)
    }

    /// How many results there are. Where an index decides the conditions, no entry is read.
    pub fn count(&self) -> Result<u64> {
        count(self.view.state(), &self.spec)
    }

    /// The tree of operators that would answer it, with the rows that each is expected to give.
    ///
    /// ```
    /// # use smolsoup::{Index, Soup};
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let people: Soup = tx.soup("people")?;
    /// assert_eq!(tx.query(people).eq("city", "Oslo").explain()?.index, None);
    /// tx.add_index(people, Index::on("city").then("age"))?;
    /// let query = tx.query(people).eq("city", "Oslo").order_by("age");
    /// assert_eq!(query.explain()?.to_string(), r#"index "city,age" (0 rows)"#);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn explain(&self) -> Result<Explanation> {
        explain(self.view.state(), &self.spec)
    }
}
