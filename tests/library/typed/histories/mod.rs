//! Random histories of structs. Every way from a release to the last gives what the model says, or is refused with
//! nothing changed. A history whose changes all have a place is never refused.

mod history;
mod structs;

use fastrand::Rng;
use smolsoup::{OwnedValue, Path, Ref, Soup, Store, value};

use self::history::History;
use self::structs::{Holder, Structs, Type};
use crate::fixtures::{archive_of, assert_sound};

const ITEMS: u64 = 4;

/// An item as the model has it, with its loose file in place of the reference to that.
fn random_item(structs: &Structs, holder: Holder, key: i64, rng: &mut Rng) -> OwnedValue {
    let mut value = value!({});
    for field in structs.fields(holder) {
        let made = match &field.ty {
            Type::Number if field.is_optional && rng.u8(..4) == 0 => OwnedValue::Null,
            Type::Number => rng.i64(1..5).into(),
            Type::Key => key.into(),
            Type::State(variants) => (&variants[rng.usize(..variants.len())].name).into(),
            Type::Parts => {
                (0..rng.usize(..3)).map(|_| random_item(structs, Holder::Part, 0, rng)).collect()
            }
            Type::File => random_item(structs, Holder::File, 0, rng),
            Type::Owner => OwnedValue::Null,
        };
        value.insert(&field.name, made);
    }
    value
}

/// A store that a release has made.
fn first_store(history: &History, release: usize, items: &[OwnedValue]) -> Store {
    let store = Store::temporary().unwrap();
    history.open(release, &store).unwrap();
    let structs = history.structs(release);
    let mut tx = store.write().unwrap();
    let (soup, owners): (Soup, Soup) = (tx.soup("items").unwrap(), tx.soup("owners").unwrap());
    let owner = tx.add(owners, &value!({"name": "Ada"})).unwrap();
    for mut item in items.iter().cloned() {
        let file = item.get_mut(structs.name_of(&Type::File)).unwrap();
        *file = tx.add_loose(file).unwrap().into();
        item.insert(structs.name_of(&Type::Owner), owner);
        tx.add(soup, &item).unwrap();
    }
    tx.commit().unwrap();
    store
}

/// With its keys in order, and none that is null.
fn plain(value: &OwnedValue) -> OwnedValue {
    match value {
        OwnedValue::Dict(fields) => {
            let present = fields.iter().filter(|(_, field)| *field != OwnedValue::Null);
            let mut fields =
                Vec::from_iter(present.map(|(key, field)| (key.clone(), plain(field))));
            fields.sort_by(|a, b| a.0.cmp(&b.0));
            OwnedValue::Dict(fields)
        }
        OwnedValue::Array(all) => all.iter().map(plain).collect(),
        other => other.clone(),
    }
}

fn assert_is_as_the_model(store: &Store, structs: &Structs, expected: &[OwnedValue], case: &str) {
    let mut tx = store.write().unwrap();
    let items: Soup = tx.soup("items").unwrap();
    for (id, expected) in (1..).zip(expected) {
        let mut item = tx.load(items.reference(id)).unwrap().unwrap();
        let file = item.get_mut(structs.name_of(&Type::File)).unwrap();
        let OwnedValue::Ref(reference) = *file else { panic!("{case}: {file:?}") };
        *file = tx.load(reference).unwrap().unwrap();
        assert!(
            matches!(item.remove(structs.name_of(&Type::Owner)), Some(OwnedValue::Ref(_))),
            "{case}"
        );
        assert_eq!(plain(&item), plain(expected), "{case}");
    }
    for holder in Holder::ALL {
        for field in structs.fields(holder).iter().filter(|field| field.ty.is_scalar()) {
            let values_in = |item: &OwnedValue| {
                let holders = structs
                    .holders_in(holder, &mut item.clone())
                    .into_iter()
                    .map(|own| own.clone())
                    .collect::<Vec<_>>();
                Vec::from_iter(holders.iter().filter_map(|own| own.get(&field.name).cloned()))
            };
            let path: Path = structs.query_path(holder).key(&field.name);
            for wanted in expected.iter().flat_map(values_in).filter(|own| *own != OwnedValue::Null)
            {
                let ids = (1..).zip(expected).filter(|(_, item)| values_in(item).contains(&wanted));
                let found = tx.query(items).eq(&path, &wanted).ids().unwrap();
                assert_eq!(
                    found,
                    Vec::from_iter(ids.map(|(id, _)| id)),
                    "{case}: {path} = {wanted:?}"
                );
            }
        }
    }
    let mut names = Vec::from_iter(tx.indexes(items).unwrap().iter().map(|index| index.name()));
    names.sort();
    assert_eq!(names, structs.index_names(), "{case}");
    let owner: Ref = "owners/1".parse().unwrap();
    assert_eq!(tx.remove(owner).is_err(), structs.has_rule, "{case}");
    drop(tx);
    assert_sound(store);
}

/// Says how many ways it has tried, and how many of those were refused.
fn try_history(seed: u64) -> [usize; 2] {
    let rng = &mut Rng::with_seed(seed);
    let is_placed = seed.is_multiple_of(3);
    let history = History::random(rng, is_placed);
    let last = history.len() - 1;
    let [mut tried, mut refused] = [0, 0];
    for origin in 0..last {
        let structs = history.structs(origin);
        let items = Vec::from_iter(
            (0..ITEMS).map(|key| random_item(structs, Holder::Item, key as i64, rng)),
        );
        let expected =
            Vec::from_iter(items.iter().map(|item| history.upgraded(origin, item.clone())));
        let between = Vec::from_iter(origin + 1..last);
        let some = Vec::from_iter(between.iter().copied().filter(|_| rng.bool()));
        for way in std::collections::BTreeSet::from([Vec::new(), some, between]) {
            let case = format!("seed {seed}, from {origin} by way of {way:?}\n{history}");
            let store = first_store(&history, origin, &items);
            let is_upgraded = way.iter().chain([&last]).all(|&release| {
                let before = archive_of(&store);
                let Err(refusal) = history.open(release, &store) else { return true };
                assert!(!is_placed && refusal.to_string().contains("a place"), "{case}: {refusal}");
                assert_eq!(archive_of(&store), before, "{case}");
                false
            });
            tried += 1;
            match is_upgraded {
                true => assert_is_as_the_model(&store, history.structs(last), &expected, &case),
                false => refused += 1,
            }
        }
    }
    [tried, refused]
}

/// `SMOLSOUP_HISTORIES=N` tries more of them.
#[test]
fn every_way_to_the_last_release_gives_the_same_store_or_a_refusal() {
    let count = std::env::var("SMOLSOUP_HISTORIES").map_or(150, |count| count.parse().unwrap());
    // Each of these has once failed.
    let seeds = (0..count).chain([197, 250, 944, 1061]);
    let [tried, refused] = seeds.map(try_history).fold([0, 0], |a, b| [a[0] + b[0], a[1] + b[1]]);
    println!("{tried} ways, of which {refused} were refused");
    assert!(refused > 0 && 4 * refused < tried, "{refused} of {tried} were refused");
}
