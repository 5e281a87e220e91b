//! Putting a question to the store, and holding its answers against the model's.

use std::cmp::Ordering::{Equal, Greater, Less};

use smolsoup::{Cursor, Descending, Error, OwnedValue, Query, Soup, Transaction, View};

use super::Coverage;
use super::changing::World;
use super::model::{Collation, Condition, Model, Order, Rank, Search, key};
use super::strategies::{Move, Question};
use crate::queries::samples::at;

/// With `each`, its path is that of every tag.
fn condition(own: Condition, each: Option<&'static str>) -> smolsoup::Condition<'static> {
    use smolsoup::Condition as Is;
    let at = |path| each.unwrap_or(path);
    let all = |all: Vec<_>| all.into_iter().map(|one| condition(one, None));
    match own {
        Condition::Equal(path, value) => Is::eq(path, value),
        Condition::Unequal(path, value) => Is::ne(at(path), value),
        Condition::Range(path, low, high) => Is::range::<OwnedValue>(at(path), (low, high)),
        Condition::Prefix(path, prefix) => Is::prefix(at(path), prefix),
        Condition::HasAll(tags) => Is::has_all("tags", tags),
        Condition::HasAny(tags) => Is::has_any("tags", tags),
        Condition::HasNone(tags) => Is::has_none("tags", tags),
        Condition::HasExactly(tags) => Is::has_exactly("tags", tags),
        Condition::Words { paths, text, is_whole: true } => Is::whole_words_in(paths, &text),
        Condition::Words { paths, text, .. } => Is::words_in(paths, &text),
        Condition::Contains(path, text) => Is::contains(path, &text),
        Condition::KeyIsNoString(path) => Is::filter_key(path, |key| key.as_str().is_none()),
        Condition::IdIsOdd => Is::filter(|entry| entry.id() % 2 == 1),
        Condition::In(path, values) => Is::is_in(path, values),
        Condition::SomeTag(inside) => condition(*inside, Some("tags[*]")),
        Condition::Not(inside) => !condition(*inside, None),
        Condition::All(parts) => Is::all(all(parts)),
        Condition::Any(parts) => Is::any(all(parts)),
    }
}

pub fn query(soup: Soup, search: &Search) -> Query<'static> {
    let mut query = search
        .conditions
        .iter()
        .fold(Query::on(soup), |query, own| query.matching(condition(own.clone(), None)));
    let order_by = |query: Query<'static>, &(path, descends): &(&str, bool)| {
        if descends { query.order_by(Descending(path)) } else { query.order_by(path) }
    };
    query = match &search.order {
        Order::Id => query,
        Order::Paths(paths) => paths.iter().fold(query, order_by),
        Order::Index(name, _) => query.by_index(name),
    };
    query = match search.collation {
        Collation::Exact => query,
        Collation::Caseless => query.caseless(),
        Collation::Folded => query.folded(),
    };
    query = if search.is_reversed { query.reverse() } else { query };
    search.limit.into_iter().fold(query, Query::limit)
}

/// Where a cursor was left, as text and as the model has it.
pub struct Bookmark {
    soup: usize,
    search: Search,
    position: String,
    rank: Rank,
}

pub fn ask(
    view: &View,
    world: &World,
    question: &Question,
    coverage: &Coverage,
) -> Option<Bookmark> {
    let soup = world.soups[question.soup];
    let model = &world.models[question.soup];
    let mut search = question.search.clone();
    if !search.conditions.iter().all(Condition::has_an_answer) {
        assert!(
            matches!(query(soup, &search).run(view).ids(), Err(Error::BadQuery { .. })),
            "{search:?}"
        );
        return None;
    }
    let place = question.walked_index.map(|pick| pick.index(model.indexes.len().max(1)));
    if let Some((name, index)) = place.and_then(|place| model.indexes.iter().nth(place)) {
        search.order = Order::Index(name.clone(), index.clone());
        if index.has_many_keys() && search.conditions.iter().any(may_choose_among_keys) {
            // The model does not know which of its keys an entry comes at then. See `walks`.
            search.limit = None;
            let mut ids = query(soup, &search).run(view).ids().unwrap();
            let mut expected: Vec<_> = model.results(&search).iter().map(|(_, id)| *id).collect();
            [&mut ids, &mut expected].into_iter().for_each(|ids| ids.sort());
            assert_eq!(ids, expected, "{search:?}");
            return None;
        }
    }

    let query = query(soup, &search).run(view);
    let results = model.results(&search);
    let (ids, plan): (Vec<_>, _) =
        (results.iter().map(|(_, id)| *id).collect(), query.explain().unwrap());
    assert_eq!(query.ids().unwrap(), ids, "{search:?} by {plan}");
    assert_eq!(query.count().unwrap(), ids.len() as u64, "{search:?} by {plan}");
    assert_eq!(at(query.first()), ids.first().copied(), "{search:?} by {plan}");
    let half = ids.len() / 2;
    assert_eq!(at(query.iter().nth(half).transpose()), ids.get(half).copied());

    let is_chosen = !ids.is_empty() && !matches!(search.order, Order::Index(..));
    if let Some(index) = plan.index.filter(|_| is_chosen).map(|name| &model.indexes[&name]) {
        let is_ordered = matches!(search.order, Order::Paths(_));
        coverage.note("an index gives the order", is_ordered && !plan.sorts);
        coverage.note("an index is walked against its direction", !plan.sorts && matches!(&search.order, Order::Paths(paths) if index.parts.contains(&(paths[0].0, !paths[0].1))));
        coverage.note("an index decides every condition", !plan.filters);
        coverage.note("an index of words is chosen", index.is_words);
        coverage.note("an index of tags is chosen", !index.is_words && index.has_many_keys());
        coverage.note("a compound index is chosen", !index.is_words && index.parts.len() > 1);
        coverage.note("a descending index is chosen", index.parts[0].1);
        coverage.note(
            "a folded index is chosen",
            !index.is_words && index.collation == Collation::Folded,
        );
        coverage.note("a caseless index is chosen", index.collation == Collation::Caseless);
        coverage.note("a unique index is chosen", index.is_unique);
    }

    let mut cursor = query.cursor();
    let walk = Walk { view, soup, model, search: &search, results: &results };
    let place = question.moves.iter().fold(-1, |place, step| walk.step(&mut cursor, place, step));
    assert_eq!(cursor.count(view).unwrap(), ids.len() as u64);
    let rank = walk.result(place)?.clone();
    let position = cursor.position().to_string();
    Some(Bookmark { soup: question.soup, search, position, rank })
}

fn may_choose_among_keys(condition: &Condition) -> bool {
    use Condition::{All, Any, HasAll, HasAny, HasExactly, SomeTag, Words};
    match condition {
        All(parts) | Any(parts) => parts.iter().any(may_choose_among_keys),
        other => matches!(other, HasAll(_) | HasAny(_) | HasExactly(_) | SomeTag(_) | Words { .. }),
    }
}

/// Leaves the transaction as it was.
pub fn ask_without_indexes(
    tx: &mut Transaction,
    world: &World,
    questions: &[Question],
    coverage: &Coverage,
) {
    let mut savepoint = tx.savepoint();
    let mut world = world.clone();
    for (soup, model) in world.soups.iter().zip(&mut world.models) {
        let names = std::mem::take(&mut model.indexes).into_keys();
        names.for_each(|name| savepoint.drop_index(*soup, &name).unwrap());
    }
    questions.iter().for_each(|question| _ = ask(&savepoint, &world, question, coverage));
}

/// Goes on from a bookmark of an earlier snapshot, a step each way.
pub fn resume(view: &View, world: &World, bookmark: Bookmark, coverage: &Coverage) {
    let Bookmark { soup, search, position, rank } = bookmark;
    let model = &world.models[soup];
    if matches!(&search.order, Order::Index(name, _) if !model.indexes.contains_key(name)) {
        return;
    }
    let mut cursor = query(world.soups[soup], &search).cursor();
    cursor.resume(position.parse().unwrap());
    let results = model.results(&search);
    let search = &search;
    let rank = &rank;
    let [mut before, mut same, mut after] = [Less, Equal, Greater].map(|side| {
        results.iter().filter(move |other| search.compare(other, rank) == side).map(|(_, id)| *id)
    });
    let current = same.next();
    coverage.note("a cursor resumes at an entry that has gone", current.is_none());
    assert_eq!(at(cursor.current(view)), current);
    assert_eq!(at(cursor.clone().next(view)), after.next());
    assert_eq!(at(cursor.previous(view)), before.next_back());
}

struct Walk<'w> {
    view: &'w View,
    soup: Soup,
    model: &'w Model,
    search: &'w Search,
    results: &'w [Rank],
}

impl Walk<'_> {
    fn result(&self, place: i64) -> Option<&Rank> {
        self.results.get(usize::try_from(place).ok()?)
    }

    /// Gives the new place among the results, which is -1 at the start.
    fn step(&self, cursor: &mut Cursor<'_>, place: i64, step: &Move) -> i64 {
        let end = self.results.len() as i64;
        let (moved, place) = match step {
            Move::By(distance) => {
                (cursor.move_by(self.view, *distance), (place + distance).clamp(-1, end))
            }
            Move::Seek(values, id) => {
                let Some((operand, rank)) = self.sought(values, *id) else { return place };
                let is_before = |result: &Rank| self.search.compare(result, &rank).is_lt();
                (cursor.seek(self.view, operand), self.results.partition_point(is_before) as i64)
            }
            Move::SeekEntry(pick) => {
                let entries = &self.model.entries;
                let id = entries.keys().nth(pick.index(entries.len().max(1))).map_or(1, |id| *id);
                let moved = at(cursor.seek_entry(self.view, self.soup.reference(id)));
                let found = self.results.iter().position(|result| result.1 == id);
                assert_eq!(moved, found.map(|_| id), "{:?}", self.search);
                (cursor.current(self.view), found.map_or(place, |found| found as i64))
            }
            Move::Reset => (Ok(None).inspect(|_| cursor.reset()), -1),
            Move::ResetToEnd => (Ok(None).inspect(|_| cursor.reset_to_end()), end),
            Move::CarryOnInClone => {
                *cursor = cursor.clone();
                (cursor.current(self.view), place)
            }
        };
        assert_eq!(at(moved), self.result(place).map(|(_, id)| *id), "{step:?} {:?}", self.search);
        place
    }

    /// What to give `seek`, and a rank that is ahead of every result with that key.
    fn sought(&self, values: &[OwnedValue], id: u64) -> Option<(OwnedValue, Rank)> {
        let first_id = if self.search.is_reversed { u64::MAX } else { 0 };
        Some(match &self.search.order {
            Order::Id => (id.into(), (Vec::new(), id)),
            Order::Paths(_) => {
                (values[0].clone(), (vec![key(&values[0], self.search.collation)], first_id))
            }
            Order::Index(_, index) => {
                let most = if index.is_words { 1 } else { index.parts.len() };
                let values = &values[..values.len().min(most)];
                let keys = values.iter().map(|value| key(value, index.collation).map(Some));
                (
                    if most == 1 { values[0].clone() } else { values.to_vec().into() },
                    (keys.collect::<Option<_>>()?, first_id),
                )
            }
        })
    }
}
