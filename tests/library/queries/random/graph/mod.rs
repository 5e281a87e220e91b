//! The questions that go through references, and those that total or rank. Each is put to a model and to the
//! store: in a snapshot, in a transaction with writes pending, and with no indexes. Some are also kept live.

mod groups;
mod listing;
mod model;
mod world;

use std::collections::BTreeMap;

use smolsoup::{Aggregate, Descending, OwnedValue, Query, Ref, Soup, Traversal, View, value};

use self::groups::ask_for_groups;
use self::listing::{Listing, Watched};
use self::model::{Condition, Walk, name_of, number};
use self::world::{WORDS, World};
use super::Coverage;
use crate::fixtures::{Site, assert_sound};

const NUMBERS: [&str; 8] = [
    "n",
    "n",
    "to.n",
    "to.to.n",
    "links[*].n",
    "links[*].to.n",
    "friends[*].n",
    "friends[*].links[*].to.n",
];
const LABELS: [&str; 5] =
    ["label", "label", "to.label", "links[*].to.label", "friends[*].to.label"];
const LINKS: [&str; 5] = ["to", "links[*].to", "friends", "friends[*]", "to.to"];

#[test]
fn joins_traversals_totals_and_searches_agree_with_indexes_without_them_and_on_a_model() {
    let coverage = Coverage::default();
    for seed in 0..24 {
        let site = Site::with_page_size(8192);
        let store = site.open();
        let mut tx = store.write().unwrap();
        let mut world = World::new(seed, &mut tx);
        for _ in 0..4 {
            (0..25).for_each(|_| world.change(&mut tx));
            ask_some(&tx, &mut world, &coverage);
            tx.commit().unwrap();
            assert_sound(&store);
            ask_some(&store.read().unwrap(), &mut world, &coverage);
            let mut watched: Vec<_> = (0..8).map(|_| Watched::new(&store, &mut world)).collect();
            for _ in 0..6 {
                let mut tx = store.write().unwrap();
                (0..world.random.u8(1..4)).for_each(|_| world.change(&mut tx));
                tx.commit().unwrap();
                watched.iter_mut().for_each(|own| own.check(&world, &coverage));
            }
            tx = store.write().unwrap();
        }
        for soup in world.soups {
            let names: Vec<_> =
                tx.indexes(soup).unwrap().iter().map(|index| index.name()).collect();
            names.iter().for_each(|name| tx.drop_index(soup, name).unwrap());
        }
        ask_some(&tx, &mut world, &coverage);
    }
    let counts = coverage.0.into_inner();
    assert!(counts.values().all(|&count| count >= 20), "too rare to be tested: {counts:#?}");
}

fn ask_some(view: &View, world: &mut World, coverage: &Coverage) {
    for _ in 0..4 {
        let soup = world.pick(&world.soups.clone());
        (0..4).for_each(|_| ask_for_entries(view, soup, world, coverage));
        ask_for_a_route(view, world, coverage);
        ask_for_totals(view, soup, world);
        ask_for_groups(view, soup, world, coverage);
        (0..3).for_each(|_| Listing::new(world).check(view, world, coverage));
        ask_for_a_search(view, soup, world, coverage);
    }
}

fn present_object(world: &mut World) -> Ref {
    loop {
        let object = world.reference();
        if world.graph.0.contains_key(&name_of(object)) {
            return object;
        }
    }
}

fn walk(world: &mut World) -> Walk {
    let starts = (0..world.pick(&[1, 1, 3])).map(|_| present_object(world)).collect();
    let paths = (0..world.pick(&[1, 1, 2])).map(|_| world.pick(&LINKS)).collect();
    Walk {
        starts,
        paths,
        is_backward: world.random.bool(),
        depth: world.pick(&[None, None, Some(0), Some(1), Some(3)]),
    }
}

fn traversal(walk: &Walk) -> Traversal {
    let start = if walk.is_backward {
        Traversal::to_all(walk.starts.clone())
    } else {
        Traversal::from_all(walk.starts.clone())
    };
    walk.depth.into_iter().fold(walk.paths.iter().fold(start, Traversal::along), Traversal::depth)
}

fn condition(world: &mut World, depth: u8) -> Condition {
    let some = |world: &mut World| {
        (0..world.random.u8(2..4)).map(|_| condition(world, depth - 1)).collect()
    };
    match world.random.u8(..if depth == 0 { 9 } else { 27 }) {
        23 | 24 => Condition::AnyLink(on_a_link(world).into()),
        25 => Condition::AllLinks(on_a_link(world).into()),
        26 => Condition::In(world.pick(&["n", "label", "to", "to.n"]), vec![value!(null)]),
        0 | 1 => Condition::In(
            world.pick(&NUMBERS),
            (0..world.random.u8(1..4)).map(|_| world.number()).collect(),
        ),
        2 | 3 => Condition::In(world.pick(&LABELS), vec![world.label()]),
        4 => Condition::In("flag", vec![value!(true)]),
        5 => Condition::Unequal(world.pick(&LABELS), world.label()),
        6 | 7 => Condition::Below(world.pick(&NUMBERS), world.random.i64(-2..7)),
        8 => Condition::In(
            world.pick(&["to", "links[*].to", "friends[*]", "to.to"]),
            vec![world.reference().into()],
        ),
        9 => Condition::Reached(walk(world)),
        10 => Condition::ReferredBy(
            world.pick(&world.soups.clone()),
            condition(world, 0).into(),
            world.pick(&LINKS),
        ),
        11 => Condition::Not(condition(world, depth - 1).into()),
        12 => Condition::All(vec![
            Condition::In("flag", vec![value!(true)]),
            Condition::Below("n", world.random.i64(-2..7)),
        ]),
        13..=15 => Condition::All(some(world)),
        16..=18 => Condition::All(vec![
            Condition::Below("n", 4),
            Condition::In("label", vec![value!("x"), value!("y"), world.label()]),
        ]),
        19 | 20 => Condition::In(
            world.pick(&["to.to.n", "friends[*].links[*].to.n"]),
            vec![world.number()],
        ),
        _ => Condition::Any(some(world)),
    }
}

fn on_a_link(world: &mut World) -> Condition {
    let parts = vec![
        Condition::Below("n", world.random.i64(0..7)),
        match world.random.u8(..3) {
            0 => Condition::In("to.label", vec![world.label()]),
            1 => Condition::Unequal("n", world.number()),
            _ => Condition::Not(Condition::Below("to.n", 2).into()),
        },
    ];
    if world.random.u8(..4) == 0 { Condition::Any(parts) } else { Condition::All(parts) }
}

fn in_store(own: &Condition) -> smolsoup::Condition<'static> {
    use smolsoup::Condition as Is;
    match own {
        Condition::In(path, values) => Is::is_in(path, values),
        Condition::Unequal(path, value) => Is::ne(path, value),
        Condition::Below(path, bound) => Is::lt(path, bound),
        Condition::AnyLink(inside) => Is::any_element("links", in_store(inside)),
        Condition::AllLinks(inside) => Is::all_elements("links", in_store(inside)),
        Condition::Reached(walk) => Is::reached(&traversal(walk)),
        Condition::ReferredBy(soup, wanted, path) => {
            Is::referred_by(&Query::on(*soup).matching(in_store(wanted)), path)
        }
        Condition::Not(inside) => !in_store(inside),
        Condition::All(parts) => Is::all(parts.iter().map(in_store)),
        Condition::Any(parts) => Is::any(parts.iter().map(in_store)),
    }
}

fn ask_for_entries(view: &View, soup: Soup, world: &mut World, coverage: &Coverage) {
    let wanted = condition(world, 2);
    let path = world.pick(&["n", "n", "to.n"]);
    let query = view.query(soup).matching(in_store(&wanted));
    let mut ids = Vec::from_iter(world.graph.results(soup, &wanted));
    let plan = query.explain().unwrap();
    assert_eq!(query.ids().unwrap(), ids, "{wanted:?} by {plan}");
    assert_eq!(query.count().unwrap(), ids.len() as u64, "{wanted:?} by {plan}");
    for source in
        ["union", "intersection", "join", "traversal", "targets of", "flagged", "loose objects"]
    {
        coverage.note(source, plan.source.contains(source) && !ids.is_empty());
    }
    coverage.note("a join decides its condition", plan.source.starts_with("join") && !plan.filters);
    coverage.note("a join from a join", plan.source.matches("join").count() > 1);

    let key = |id: &u64| {
        number(world.graph.values(&world.graph.0[&(soup.name().into(), *id)], path)[0])
            .map_or(f64::MAX, |n| -n)
    };
    ids.sort_by(|a, b| key(a).partial_cmp(&key(b)).unwrap());
    let query = query.order_by(Descending(path));
    assert_eq!(query.ids().unwrap(), ids, "{wanted:?} by {}", query.explain().unwrap());
}

fn ask_for_a_route(view: &View, world: &mut World, coverage: &Coverage) {
    let other = present_object(world);
    let walk = walk(world);
    let expected = world.graph.reached(&walk);
    let traversal = traversal(&walk);
    let reached = traversal.run(view).unwrap();
    assert!(
        reached.is_sorted_by_key(|one| one.steps) && reached.len() == expected.len(),
        "{walk:?}"
    );
    assert_eq!(
        BTreeMap::from_iter(reached.iter().map(|one| (name_of(one.object), one.steps))),
        expected,
        "{walk:?}"
    );
    coverage
        .note("a cycle leads back to the start", expected.contains_key(&name_of(walk.starts[0])));

    let route = traversal.route(view, other).unwrap().unwrap_or_default();
    assert_eq!(
        route.len().checked_sub(1),
        expected.get(&name_of(other)).map(|steps| *steps as usize),
        "{walk:?}"
    );
    coverage.note("a route has several steps", route.len() > 2);
    if let [first, .., last] = route[..] {
        let [start, end] = if walk.is_backward { [last, first] } else { [first, last] };
        assert!(walk.starts.contains(&start) && end == other, "{walk:?}");
    }
    for step in route.windows(2) {
        let holder = &world.graph.0[&name_of(step[0])];
        assert!(
            walk.paths
                .iter()
                .any(|path| world.graph.targets(holder, path).contains(&name_of(step[1]))),
            "{walk:?}"
        );
    }
}

fn ask_for_totals(view: &View, soup: Soup, world: &mut World) {
    let wanted = Some(condition(world, 1)).filter(|_| world.random.u8(..3) == 0);
    let (by, of) = if world.random.bool() {
        ("label", "n")
    } else {
        (world.pick(&LABELS), world.pick(&NUMBERS))
    };
    // Null comes last.
    let mut groups = BTreeMap::<(bool, Option<String>), (u64, Vec<f64>)>::new();
    for id in world.graph.results(soup, wanted.as_ref().unwrap_or(&Condition::All(vec![]))) {
        let entry = &world.graph.0[&(soup.name().into(), id)];
        let mut keys: Vec<_> = world
            .graph
            .values(entry, by)
            .iter()
            .map(|key| key.as_str().map(String::from))
            .collect();
        keys.resize(keys.len().max(1), None);
        for wanted_key in std::collections::BTreeSet::from_iter(keys) {
            let (count, numbers) =
                groups.entry((wanted_key.is_none(), wanted_key.clone())).or_default();
            *count += 1;
            match by.split_once("[*].").zip(of.split_once("[*].")).filter(|(by, of)| by.0 == of.0) {
                Some(((array, by), (_, of))) => {
                    let mut elements = world.graph.values(entry, &format!("{array}[*]"));
                    elements.retain(|element| {
                        world.graph.values(element, by)[0].as_str() == wanted_key.as_deref()
                    });
                    numbers.extend(
                        elements
                            .into_iter()
                            .flat_map(|element| world.graph.values(element, of))
                            .filter_map(number),
                    );
                }
                None => {
                    numbers.extend(world.graph.values(entry, of).into_iter().filter_map(number))
                }
            }
        }
    }
    let expected = groups.iter().map(|((_, key), (count, numbers))| {
        let all = numbers.iter().copied();
        let sum = numbers.iter().sum::<f64>();
        (
            key.clone(),
            *count,
            [
                Some(sum),
                (!numbers.is_empty()).then(|| sum / numbers.len() as f64),
                all.clone().reduce(f64::min),
                all.reduce(f64::max),
            ],
        )
    });
    let threads = 1 + groups.len() % 3;
    let query =
        wanted.iter().map(in_store).fold(view.query(soup).threads(threads), Query::matching);
    let found = query
        .group_by(
            by,
            [Aggregate::sum, Aggregate::mean, Aggregate::min, Aggregate::max]
                .map(|function| function(of)),
        )
        .unwrap();
    let found = found.iter().map(|group| {
        (
            group.key().unwrap(),
            group.count(),
            [0, 1, 2, 3].map(|place| number(&group.value::<OwnedValue>(place).unwrap())),
        )
    });
    assert_eq!(
        found.collect::<Vec<_>>(),
        expected.collect::<Vec<_>>(),
        "{of} by {by} of {wanted:?}"
    );
    assert_eq!(
        query.distinct::<String>(by).unwrap(),
        Vec::from_iter(groups.into_keys().filter_map(|(_, key)| key))
    );
}

#[derive(Debug)]
struct Search {
    fields: Vec<(&'static str, f64)>,
    phrases: Vec<Vec<&'static str>>,
    text: String,
}

fn search(world: &mut World) -> Search {
    let fields = world.pick(&[
        vec![("text", 1.0)],
        vec![("text", 2.5), ("label", 1.0), ("links[*].text", 0.5)],
        vec![("to.text", 1.0)],
    ]);
    let phrase_count = world.random.usize(1..=2);
    let phrase = |_| {
        let mut words: Vec<_> = (0..world.pick(&[0, 0, 1])).map(|_| world.pick(&WORDS)).collect();
        words.push(world.pick(&["a", "ab", "c", "rare", "x", "a*", "ab*"]));
        words
    };
    let phrases: Vec<_> = (0..phrase_count).map(phrase).collect();
    let quoted: Vec<_> = phrases.iter().map(|words| format!("\"{}\"", words.join(" "))).collect();
    Search { fields, text: quoted.join(" "), phrases }
}

fn ask_for_a_search(view: &View, soup: Soup, world: &mut World, coverage: &Coverage) {
    let Search { fields, phrases, text } = search(world);
    let wanted = if world.random.bool() { Condition::All(vec![]) } else { condition(world, 0) };
    let mut expected = world.graph.scores(soup, &fields, &phrases);
    let results = world.graph.results(soup, &wanted);
    expected.retain(|id, _| results.contains(id));

    let query = view.query(soup).search_in(fields.clone(), &text).matching(in_store(&wanted));
    let hits: Vec<_> =
        query.hits().unwrap().iter().map(|hit| (-hit.score(), hit.entry().id())).collect();
    assert!(hits.is_sorted() && hits.len() == expected.len(), "{text} in {fields:?}");
    for (score, id) in &hits {
        assert!(
            (score / expected[id] + 1.0).abs() < 1e-9,
            "{text} in {fields:?}: {score} for {}",
            expected[id]
        );
    }
    coverage.note(
        "an index ranks",
        query.explain().unwrap().source.contains("search in index") && hits.len() > 3,
    );
    assert_eq!(
        query.limit(3).ids().unwrap(),
        Vec::from_iter(hits.iter().take(3).map(|(_, id)| *id))
    );
}
