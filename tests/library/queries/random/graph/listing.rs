//! Lists with an order, an offset and a limit: run once, walked by a cursor, and kept live.

use smolsoup::{Descending, LiveQuery, Metric, OwnedValue, Query, Ref, Soup, Store, View};

use super::model::{Condition, number};
use super::world::World;
use super::{Coverage, Search, condition, in_store, search};

#[derive(Debug)]
enum Order {
    Id,
    /// Each path, and whether it descends.
    Numbers(Vec<(&'static str, bool)>),
    Nearest(Vec<f32>, Metric),
    Relevance(Search),
}

#[derive(Debug)]
pub struct Listing {
    soup: Soup,
    wanted: Condition,
    order: Order,
    offset: u64,
    limit: Option<u64>,
    budget_bytes: usize,
}

impl Listing {
    pub fn new(world: &mut World) -> Self {
        let order = match world.random.u8(..6) {
            0 => Order::Id,
            1 => {
                let vector = (0..3).map(|_| world.random.i8(-3..4).into()).collect();
                Order::Nearest(vector, world.pick(&[Metric::Dot, Metric::Euclidean]))
            }
            2 => Order::Relevance(search(world)),
            _ => {
                let fields = 0..world.pick(&[1, 1, 2]);
                let field = |_| (world.pick(&["n", "to.n", "to.to.n"]), world.random.bool());
                Order::Numbers(fields.map(field).collect())
            }
        };
        let wanted = match world.random.u8(..3) {
            0 => Condition::All(Vec::new()),
            depth => condition(world, depth - 1),
        };
        Self {
            soup: world.pick(&world.soups.clone()),
            wanted,
            order,
            offset: world.pick(&[0, 0, 0, 1, 9]),
            limit: world.pick(&[None, None, Some(1), Some(4), Some(30)]),
            budget_bytes: world.pick(&[1 << 10, 1 << 20]),
        }
    }

    fn query(&self) -> Query<'static> {
        let mut query = Query::on(self.soup).matching(in_store(&self.wanted));
        match &self.order {
            Order::Id => {}
            Order::Numbers(fields) => {
                for &(path, is_descending) in fields {
                    query = if is_descending {
                        query.order_by(Descending(path))
                    } else {
                        query.order_by(path)
                    };
                }
            }
            Order::Nearest(vector, metric) => query = query.nearest("vector", vector, *metric),
            Order::Relevance(own) => query = query.search_in(own.fields.clone(), &own.text),
        }
        self.limit
            .into_iter()
            .fold(query.offset(self.offset).memory_budget(self.budget_bytes), Query::limit)
    }

    /// `None` for a search, whose scores can tie in the model and differ in their last bit in the store.
    fn expected(&self, world: &World) -> Option<Vec<u64>> {
        let graph = &world.graph;
        let key = |id: &u64| {
            let entry = &graph.0[&(self.soup.name().into(), *id)];
            let or_last = |key: Option<f64>| key.unwrap_or(f64::MAX);
            match &self.order {
                Order::Numbers(fields) => {
                    Vec::from_iter(fields.iter().map(|&(path, is_descending)| {
                        or_last(
                            number(graph.values(entry, path)[0])
                                .map(|n| if is_descending { -n } else { n }),
                        )
                    }))
                }
                Order::Nearest(vector, metric) => {
                    vec![or_last(distance(entry.get("vector"), vector, *metric))]
                }
                Order::Id | Order::Relevance(_) => Vec::new(),
            }
        };
        let mut ids = Vec::from_iter(graph.results(self.soup, &self.wanted));
        ids.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap());
        let page = ids
            .into_iter()
            .skip(self.offset as usize)
            .take(self.limit.unwrap_or(u64::MAX) as usize);
        (!matches!(self.order, Order::Relevance(_))).then(|| page.collect())
    }

    pub fn check(&self, view: &View, world: &World, coverage: &Coverage) {
        let query = self.query().run(view);
        let plan = query.explain().unwrap().to_string();
        let ids = query.ids().unwrap();
        assert!(
            self.expected(world).is_none_or(|own| own == ids),
            "{self:?} by {plan} gives {ids:?}"
        );
        assert_eq!(query.count().unwrap(), ids.len() as u64, "{self:?}");
        assert_eq!(Vec::from_iter(query.iter().map(|entry| entry.unwrap().id())), ids, "{self:?}");

        let mut cursor = self.query().cursor();
        let forward =
            Vec::from_iter(std::iter::from_fn(|| cursor.next(view).unwrap().map(|own| own.id())));
        let backward = Vec::from_iter(std::iter::from_fn(|| {
            cursor.previous(view).unwrap().map(|own| own.id())
        }));
        assert!(
            forward == ids && backward.iter().rev().eq(&ids),
            "{self:?} by {plan}: {forward:?}, {backward:?}"
        );
        for operator in [
            "offset",
            "sort of ties",
            "the distance of",
            "one element of",
            "the first way",
            "nulls last",
        ] {
            coverage.note(operator, plan.contains(operator) && !ids.is_empty());
        }
        if self.limit.is_none() && self.offset == 0 {
            let reversed = self.query().reverse();
            let mut cursor = reversed.cursor();
            let walked = Vec::from_iter(std::iter::from_fn(|| {
                cursor.next(view).unwrap().map(|own| own.id())
            }));
            assert_eq!(walked, reversed.run(view).ids().unwrap(), "{self:?}");
        }
        coverage.note(
            "a sort spills",
            plan.contains("sort by `") && self.budget_bytes < 32 * ids.len(),
        );
    }
}

/// The square of it, if it is Euclidean.
fn distance(stored: Option<&OwnedValue>, wanted: &[f32], metric: Metric) -> Option<f64> {
    let OwnedValue::Array(stored) = stored? else { return None };
    let pairs = stored
        .iter()
        .map(|own| own.as_f64().unwrap())
        .zip(wanted.iter().map(|&own| f64::from(own)));
    Some(pairs.map(|(a, b)| if metric == Metric::Dot { -a * b } else { (a - b) * (a - b) }).sum())
}

pub struct Watched {
    listing: Listing,
    store: Store,
    live: LiveQuery,
    rows: Vec<Ref>,
}

impl Watched {
    pub fn new(store: &Store, world: &mut World) -> Self {
        let listing = Listing::new(world);
        let live = store.live(listing.query()).unwrap();
        Self { listing, store: store.clone(), live, rows: Vec::new() }
    }

    pub fn check(&mut self, world: &World, coverage: &Coverage) {
        let fresh = self.listing.query().run(&self.store.read().unwrap()).references();
        while let Some(update) = self.live.try_next() {
            // The start of a traversal has been removed.
            let Ok(update) = update else { return assert!(fresh.is_err(), "{:?}", self.listing) };
            coverage.note("a live result moves", !update.moved.is_empty());
            update.apply_to(&mut self.rows);
        }
        let Ok(fresh) = fresh else { return };
        assert_eq!(self.rows, fresh, "{:?}", self.listing);
        let ids = Vec::from_iter(fresh.iter().map(|own| own.id()));
        assert!(self.listing.expected(world).is_none_or(|own| own == ids), "{:?}", self.listing);
    }
}
