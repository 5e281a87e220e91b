//! Describing a query.

use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use serde::Serialize;

use super::any_condition::AnyCondition;
use super::condition::Condition;
use super::traversal::Traversal;
use crate::api::View;
use crate::api::paths::{GivenPath, PathIn, SortKey, Takes, TakesElement};
use crate::engine::{Entry, Soup};
use crate::heap::Value;
use crate::model::OwnedValue;
use crate::query::{Metric, Nearest, Order, Search, SortField, Spec, bad_query};
use crate::schema::Collation;

const DEFAULT_BUDGET_BYTES: usize = 32 << 20;

/// Which entries of a soup are wanted, and in what order. All its conditions must hold.
///
/// [`View::query`] starts one that is ready to run: iterate over it, or [`count`](Self::count) it.
/// [`Query::on`] starts one with no view, to keep, to [`run`](Self::run) later, or to give to a
/// transaction that is going to write.
///
/// Results come once each, in order of id unless an order is given. An index is used when one fits,
/// and never changes the answer. A comparison matches only values of its own type, so `lt("year",
/// 2000)` passes over a year that is a string; integers and floats are one type.
///
/// An operand is anything that serde can write, and is encoded as a stored value would be. So an
/// enum, a `Uuid` or a `SystemTime` is given as it is. A time or a decimal compares as one, and not as its text.
///
/// | to | see |
/// |---|---|
/// | choose entries | [Conditions](#conditions), [Searching and comparing text](#searching-and-comparing-text) |
/// | sort them, or take a page | [Order, offset and limit](#order-offset-and-limit), [Cursors](#cursors) |
/// | get them | [Results](#results), [Scores and snippets](#scores-and-snippets) |
/// | add them up | [Groups and aggregates](#groups-and-aggregates) |
/// | tune a large query | [Threads and memory](#threads-and-memory) |
///
/// ```
/// use smolsoup::{Index, Store, value};
///
/// let store = Store::temporary()?;
/// let mut tx = store.write()?;
/// let people = tx.soup("people")?;
/// tx.add_index(people, Index::on("age"))?;
/// for (name, age) in [("Ada", 36), ("Max", 29), ("Eve", 25)] {
///     tx.add(people, &value!({"name": name, "age": age}))?;
/// }
///
/// let mut names = Vec::new();
/// for entry in tx.query(people).range("age", 25..35).order_by("age") {
///     names.extend(entry?.get("name").as_str());
/// }
/// assert_eq!(names, ["Eve", "Max"]);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[must_use = "a query does nothing until it is run"]
pub struct Query<'f, T = OwnedValue, V = ()> {
    pub(super) spec: Spec<'f>,
    pub(super) view: V,
    /// Of its deepest condition.
    pub(super) depth: usize,
    entries: PhantomData<fn() -> T>,
}

/// # Starting a query
impl<'f, T> Query<'f, T> {
    /// A query for every entry of a soup, with no view yet.
    pub fn on(soup: Soup<T>) -> Self {
        Self { spec: every_entry(soup.untyped()), view: (), depth: 0, entries: PhantomData }
    }

    #[inline]
    pub(in crate::api) fn into_run<'v>(self, view: &'v View) -> Query<'f, T, &'v View> {
        Query { spec: self.spec, view, depth: self.depth, entries: PhantomData }
    }

    pub(in crate::api) fn untyped(&self) -> Query<'f> {
        Query { spec: self.spec.clone(), view: (), depth: self.depth, entries: PhantomData }
    }

    /// This query, ready to run in `view`.
    pub fn run<'v>(&self, view: &'v View) -> Query<'f, T, &'v View> {
        self.clone().into_run(view)
    }
}

/// # Conditions
impl<'f, T, V> Query<'f, T, V> {
    pub(in crate::api) fn soup(&self) -> Soup<T> {
        self.spec.soup.cast()
    }

    /// Keeps the entries that meet a condition. The calls after this one are short for it.
    #[inline]
    pub fn matching(mut self, condition: Condition<'f, T>) -> Self {
        add_condition(&mut self.spec, &mut self.depth, condition.into_any());
        self
    }

    /// The field equals `value`.
    /// See [`Condition::eq`].
    pub fn eq<K>(self, field: impl Takes<T, K>, value: K) -> Self {
        self.matching(Condition::eq(field, value))
    }

    /// The field does not equal `value`, so it may be missing or of another type.
    /// See [`Condition::ne`].
    pub fn ne<K>(self, field: impl Takes<T, K>, value: K) -> Self {
        self.matching(Condition::ne(field, value))
    }

    /// The field equals one of `values`.
    /// See [`Condition::is_in`].
    pub fn is_in<K>(self, field: impl Takes<T, K>, values: impl IntoIterator<Item = K>) -> Self {
        self.matching(Condition::is_in(field, values))
    }

    /// The field is less than `value`.
    /// See [`Condition::lt`].
    pub fn lt<K>(self, field: impl Takes<T, K>, value: K) -> Self {
        self.matching(Condition::lt(field, value))
    }

    /// The field is at most `value`.
    /// See [`Condition::le`].
    pub fn le<K>(self, field: impl Takes<T, K>, value: K) -> Self {
        self.matching(Condition::le(field, value))
    }

    /// The field is greater than `value`.
    /// See [`Condition::gt`].
    pub fn gt<K>(self, field: impl Takes<T, K>, value: K) -> Self {
        self.matching(Condition::gt(field, value))
    }

    /// The field is at least `value`.
    /// See [`Condition::ge`].
    pub fn ge<K>(self, field: impl Takes<T, K>, value: K) -> Self {
        self.matching(Condition::ge(field, value))
    }

    /// The field is within `range`.
    /// See [`Condition::range`].
    pub fn range<K>(self, field: impl Takes<T, K>, range: impl RangeBounds<K>) -> Self {
        self.matching(Condition::range(field, range))
    }

    /// The field is a string, bytes or an array that starts with `prefix`.
    /// See [`Condition::prefix`].
    pub fn prefix(self, field: impl PathIn<T>, prefix: impl Serialize) -> Self {
        self.matching(Condition::prefix(field, prefix))
    }

    /// The field is an array with an element that equals `tag`.
    /// See [`Condition::has`].
    pub fn has<K: Serialize>(self, field: impl TakesElement<T, K>, tag: K) -> Self {
        self.matching(Condition::has(field, tag))
    }

    /// The field is an array with at least one of `tags`.
    /// See [`Condition::has_any`].
    pub fn has_any<K: Serialize>(
        self,
        field: impl TakesElement<T, K>,
        tags: impl IntoIterator<Item = K>,
    ) -> Self {
        self.matching(Condition::has_any(field, tags))
    }

    /// The field is an array with all of `tags`.
    /// See [`Condition::has_all`].
    pub fn has_all<K: Serialize>(
        self,
        field: impl TakesElement<T, K>,
        tags: impl IntoIterator<Item = K>,
    ) -> Self {
        self.matching(Condition::has_all(field, tags))
    }

    /// The exact opposite of [`has_any`](Condition::has_any), so the field may be missing.
    /// See [`Condition::has_none`].
    pub fn has_none<K: Serialize>(
        self,
        field: impl TakesElement<T, K>,
        tags: impl IntoIterator<Item = K>,
    ) -> Self {
        self.matching(Condition::has_none(field, tags))
    }

    /// The field has all of `tags` and no other, in any order.
    /// See [`Condition::has_exactly`].
    pub fn has_exactly<K: Serialize>(
        self,
        field: impl TakesElement<T, K>,
        tags: impl IntoIterator<Item = K>,
    ) -> Self {
        self.matching(Condition::has_exactly(field, tags))
    }

    /// The field is an array with an element that meets the whole of `condition`.
    /// See [`Condition::any_element`].
    pub fn any_element(self, field: impl PathIn<T>, condition: Condition<'f>) -> Self {
        self.matching(Condition::any_element(field, condition))
    }

    /// Every element of the array at the field meets `condition`.
    /// See [`Condition::all_elements`].
    pub fn all_elements(self, field: impl PathIn<T>, condition: Condition<'f>) -> Self {
        self.matching(Condition::all_elements(field, condition))
    }

    /// Each word of `text` starts a word in some string of the entry.
    /// See [`Condition::words`].
    pub fn words(self, text: &str) -> Self {
        self.matching(Condition::words(text))
    }

    /// Each word of `text` is a word in some string of the entry.
    /// See [`Condition::whole_words`].
    pub fn whole_words(self, text: &str) -> Self {
        self.matching(Condition::whole_words(text))
    }

    /// Like [`words`](Condition::words), in the strings at or below some paths.
    /// See [`Condition::words_in`].
    pub fn words_in(self, paths: impl IntoIterator<Item = impl PathIn<T>>, text: &str) -> Self {
        self.matching(Condition::words_in(paths, text))
    }

    /// Like [`whole_words`](Condition::whole_words), in the strings at or below some paths.
    /// See [`Condition::whole_words_in`].
    pub fn whole_words_in(
        self,
        paths: impl IntoIterator<Item = impl PathIn<T>>,
        text: &str,
    ) -> Self {
        self.matching(Condition::whole_words_in(paths, text))
    }

    /// Some string at or below the field contains `text`.
    /// See [`Condition::contains`].
    pub fn contains(self, field: impl PathIn<T>, text: &str) -> Self {
        self.matching(Condition::contains(field, text))
    }

    /// The field is neither null nor missing, and `accepts` its value.
    /// See [`Condition::filter_key`].
    pub fn filter_key(
        self,
        field: impl PathIn<T>,
        accepts: impl Fn(Value<'_>) -> bool + Send + Sync + 'f,
    ) -> Self {
        self.matching(Condition::filter_key(field, accepts))
    }

    /// `accepts` the entry.
    /// See [`Condition::filter`].
    pub fn filter(self, accepts: impl Fn(Entry<'_, T>) -> bool + Send + Sync + 'f) -> Self {
        self.matching(Condition::filter(accepts))
    }

    /// The entry is one that a [`Traversal`] reaches.
    /// See [`Condition::reached`].
    pub fn reached(self, traversal: &Traversal) -> Self {
        self.matching(Condition::reached(traversal))
    }

    /// A result of `holders` refers to the entry at `field`, or from an array there.
    /// See [`Condition::referred_by`].
    pub fn referred_by<H, W>(self, holders: &Query<'f, H, W>, field: impl PathIn<H>) -> Self {
        self.matching(Condition::referred_by(holders, field))
    }
}

/// # Searching and comparing text
impl<T, V> Query<'_, T, V> {
    /// Keeps the entries that have every word of `text`, and puts the best first unless an order is given.
    ///
    /// Words in quotes are a phrase, and a `*` after a word lets it go on. The ranking is BM25. It looks at the
    /// fields that the soup's struct marks with `#[soup(search)]`, or else at every string of the entry.
    /// [`hits`](Self::hits) gives the scores and snippets.
    ///
    /// ```
    /// # use smolsoup::value;
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let notes = tx.soup("notes")?;
    /// tx.add(notes, &value!({"title": "Stock", "body": "Boil the bones. It makes any leek soup better."}))?;
    /// tx.add(notes, &value!({"title": "Leek soup", "body": "Sweat the leeks."}))?;
    /// assert_eq!(tx.query(notes).search("soup leek*").ids()?, [2, 1]);
    /// assert_eq!(tx.query(notes).search(r#""soup leek""#).count()?, 0);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn search(self, text: &str) -> Self {
        self.with_search(Search { text: text.into(), fields: None, counts: None })
    }

    /// Like [`search`](Self::search), in the strings at or below some paths. A word counts as many times as
    /// its path's weight.
    pub fn search_in(
        mut self,
        paths: impl IntoIterator<Item = (impl PathIn<T>, f64)>,
        text: &str,
    ) -> Self {
        let fields = paths
            .into_iter()
            .map(|(path, weight)| (GivenPath::of(&path).into_field(&mut self.spec.flaw), weight))
            .collect();
        self.with_search(Search { text: text.into(), fields: Some(fields), counts: None })
    }

    fn with_search(mut self, search: Search) -> Self {
        if self.spec.search.replace(search).is_some() {
            self.spec
                .flaw
                .note(Err(bad_query("a query has one search; put all the words in it")), ());
        } else if self.spec.order == Order::Id {
            self.spec.order = Order::Relevance;
        }
        self
    }

    /// Compares and orders strings without regard to case, in the whole query.
    pub fn caseless(mut self) -> Self {
        self.spec.collation = Collation::Caseless;
        self
    }

    /// Compares and orders strings without regard to case and accents, in the whole query.
    pub fn folded(mut self) -> Self {
        self.spec.collation = Collation::Folded;
        self
    }
}

/// # Order, offset and limit
impl<T, V> Query<'_, T, V> {
    /// Orders by a field, or one that is [`Descending`](crate::Descending). Calling it again
    ///  breaks the ties, and what still ties comes in order of id.
    /// Entries in which it is null or missing come last, even in [reverse](Self::reverse).
    ///
    /// A struct has no order, so meeting one there is an error: order by its fields.
    pub fn order_by(mut self, key: impl SortKey<Path: PathIn<T>>) -> Self {
        let (path, is_descending) = key.into_parts();
        add_sort_field(&mut self.spec, GivenPath::of(&path), is_descending);
        self
    }

    /// Walks an index, and so gives only the entries that have a key in it, in its order. An entry
    /// with several keys comes at the first that the conditions allow.
    pub fn by_index(mut self, name: &str) -> Self {
        set_order(&mut self.spec, Order::Index(name.to_string()));
        self
    }

    /// Orders by the exact distance of the array of numbers at `field` from `vector`, nearest first. Give a
    /// [limit](Self::limit) for the nearest few.
    ///
    /// An entry with no vector there comes last, and for the cosine so does one of zeros. A vector of another length is
    /// an error. [`distances`](Self::distances) gives each result with its distance.
    ///
    /// ```
    /// # use smolsoup::{Metric, value};
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let notes = tx.soup("notes")?;
    /// tx.add(notes, &value!({"meaning": [1.0_f32, 0.0_f32]}))?;
    /// tx.add(notes, &value!({"meaning": [0.6_f32, 0.8_f32]}))?;
    /// assert_eq!(tx.query(notes).nearest("meaning", &[0.0, 1.0], Metric::Cosine).limit(1).ids()?, [2]);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn nearest(mut self, field: impl PathIn<T>, vector: &[f32], metric: Metric) -> Self {
        let field = GivenPath::of(&field).into_field(&mut self.spec.flaw);
        let nearest = Nearest::new(field, vector, metric);
        let order = self.spec.flaw.note(nearest.map(Order::Nearest), Order::Id);
        set_order(&mut self.spec, order);
        self
    }

    /// Turns the order round.
    pub fn reverse(mut self) -> Self {
        self.spec.is_reversed = !self.spec.is_reversed;
        self
    }

    /// Leaves out the first `count` results. A [limit](Self::limit) counts from there, whichever is given first.
    ///
    /// ```
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let numbers = tx.soup::<u8>("numbers")?;
    /// # for n in 0..50 { tx.add(numbers, &n)?; }
    /// assert_eq!(tx.query(numbers).offset(20).limit(3).ids()?, [21, 22, 23]);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn offset(mut self, count: u64) -> Self {
        self.spec.offset = count;
        self
    }

    /// Keeps only the first `count` results.
    pub fn limit(mut self, count: u64) -> Self {
        self.spec.limit = Some(count);
        self
    }
}

/// # Threads and memory
impl<T, V> Query<'_, T, V> {
    /// Lets a [count](Self::count), an [aggregate](Self::aggregate) or a [grouping](Self::group_by) that has to read
    /// the whole soup share its pages among up to `count` threads. Without this, a query runs on the caller's alone.
    ///
    /// ```
    /// # let mut tx = smolsoup::Store::temporary()?.write()?;
    /// # let sales = tx.soup("sales")?;
    /// # tx.add(sales, &smolsoup::value!({"paid": true, "cents": 250}))?;
    /// let cores = std::thread::available_parallelism()?.get();
    /// let paid: u64 = tx.query(sales).eq("paid", true).threads(cores).sum("cents")?;
    /// assert_eq!(paid, 250);
    /// # Ok::<(), smolsoup::Error>(())
    /// ```
    pub fn threads(mut self, count: usize) -> Self {
        if count == 0 {
            self.spec.flaw.note(Err(bad_query("it needs at least one thread")), ());
        }
        self.spec.threads = count;
        self
    }

    /// Sets the memory that a sort or a grouping may fill, from 1 KiB to 1 GiB. It is 32 MiB by default.
    ///
    /// What does not fit goes to a temporary file with no name. With the feature `encryption`, that file is encrypted.
    pub fn memory_budget(mut self, bytes: usize) -> Self {
        if !(1 << 10..=1 << 30).contains(&bytes) {
            self.spec.flaw.note(Err(bad_query("its memory budget has to be 1 KiB to 1 GiB")), ());
        }
        self.spec.budget_bytes = bytes;
        self
    }
}

// These are not generic, so that they are compiled once.

fn every_entry<'f>(soup: Soup) -> Spec<'f> {
    Spec {
        soup,
        clauses: Default::default(),
        search: None,
        collation: Collation::Exact,
        order: Order::Id,
        is_reversed: false,
        offset: 0,
        limit: None,
        threads: 1,
        budget_bytes: DEFAULT_BUDGET_BYTES,
        flaw: Default::default(),
    }
}

fn add_condition<'f>(spec: &mut Spec<'f>, depth: &mut usize, condition: AnyCondition<'f>) {
    spec.clauses.push(condition.clause);
    spec.flaw.add(condition.flaw);
    *depth = condition.depth.max(*depth);
}

fn add_sort_field(spec: &mut Spec<'_>, path: GivenPath, is_descending: bool) {
    let sort = SortField::new(path.ordered().into_field(&mut spec.flaw), is_descending);
    match &mut spec.order {
        Order::Fields(fields) => fields.push(sort),
        _ => set_order(spec, Order::Fields(vec![sort])),
    }
}

fn set_order(spec: &mut Spec<'_>, order: Order) {
    if !matches!(std::mem::replace(&mut spec.order, order), Order::Id | Order::Relevance) {
        let cause = "`by_index` and `nearest` give the whole order, so they go with no other";
        spec.flaw.note(Err(bad_query(cause)), ());
    }
}

impl<T, V: Clone> Clone for Query<'_, T, V> {
    fn clone(&self) -> Self {
        Self {
            spec: self.spec.clone(),
            view: self.view.clone(),
            depth: self.depth,
            entries: PhantomData,
        }
    }
}

impl<T, V> fmt::Debug for Query<'_, T, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spec { soup, clauses, order, .. } = &self.spec;
        let mut query = f.debug_struct("Query");
        query
            .field("soup", soup)
            .field("conditions", &clauses.len())
            .field("order", order)
            .finish_non_exhaustive()
    }
}
