//! Groups by several keys, with a condition, an order and a limit of their own.

use std::collections::BTreeMap;

use smolsoup::{Aggregate, Descending, Grouping, Soup, View};

use super::model::{Condition, number};
use super::world::World;
use super::{Coverage, condition, in_store};

/// The label, the month, and what the closure gives.
type Key = (Option<String>, Option<String>, bool);

pub fn ask_for_groups(view: &View, soup: Soup, world: &mut World, coverage: &Coverage) {
    let wanted = if world.random.bool() { Condition::All(Vec::new()) } else { condition(world, 1) };
    let label = world.pick(&["label", "to.label"]);
    let least_count = world.pick(&[0, 2]);
    let is_ordered = world.random.bool();
    let offset = world.pick(&[0, 2]);
    let limit = world.pick(&[3, 1000]);

    let mut groups = BTreeMap::<Key, (u64, f64, Option<f64>)>::new();
    for id in world.graph.results(soup, &wanted) {
        let at = |path| world.graph.values(&world.graph.0[&(soup.name().into(), id)], path)[0];
        let key = (
            at(label).as_str().map(String::from),
            at("at").as_str().map(|own| own[..7].into()),
            id % 2 == 0,
        );
        let (count, doubled, greatest) = groups.entry(key).or_default();
        *count += 1;
        *doubled += 2.0 * number(at("n")).unwrap_or_default();
        *greatest = number(at("to.n")).into_iter().chain(*greatest).reduce(f64::max);
    }
    let group_count = groups.len();
    let mut expected = Vec::from_iter(groups.into_iter().filter(|(_, own)| own.0 >= least_count));
    expected.sort_by_key(|((label, month, is_even), _)| {
        (label.is_none(), label.clone(), month.is_none(), month.clone(), *is_even)
    });
    if is_ordered {
        expected.sort_by(|(_, a), (_, b)| b.1.partial_cmp(&a.1).unwrap());
    }
    let expected = Vec::from_iter(expected.into_iter().skip(offset).take(limit));

    let mut grouping = Grouping::new()
        .by(label)
        .by_month("at")
        .by_closure(|entry| Ok(entry.id() % 2 == 0))
        .with("doubled", Aggregate::sum_with(|entry| Ok(entry.get("n").as_f64().map(|n| 2.0 * n))))
        .with("greatest", Aggregate::max("to.n"))
        .having(smolsoup::Condition::ge("count", least_count))
        .offset(offset as u64)
        .limit(limit as u64);
    if is_ordered {
        grouping = grouping.order_by(Descending("doubled"));
    }
    for (budget_bytes, threads) in [(1 << 20, 1), (1 << 10, 1), (1 << 10, 3)] {
        let query = view
            .query(soup)
            .matching(in_store(&wanted))
            .memory_budget(budget_bytes)
            .threads(threads);
        let found = query.groups(&grouping).unwrap().into_iter().map(|group| {
            (
                group.key().unwrap(),
                (group.count(), group.get("doubled").unwrap(), group.get("greatest").unwrap()),
            )
        });
        assert_eq!(
            found.collect::<Vec<(Key, _)>>(),
            expected,
            "{grouping:?} of {wanted:?} in {budget_bytes}"
        );
    }
    coverage.note("groups spill", group_count > 20);
}
