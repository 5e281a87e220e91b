//! A small store with every feature of the format in it.

use smolsoup::{Field, Index, OwnedValue, Result, Soup, Store, Symbol, Transaction, value};

use crate::fixtures::person;

pub const PAGE_BYTES: u32 = 4096;

pub fn fill_specimen(store: &Store) -> Result<()> {
    let mut tx = store.write()?;
    let people = add_people(&mut tx)?;
    let values = tx.soup("values")?;
    every_type().iter().try_for_each(|value| tx.add(values, value).map(drop))?;
    let long_map = (0..300).map(|n| (format!("key {n}"), n.into())).collect();
    let long =
        tx.add(values, &value!({"array": vec![300; 600], "map": OwnedValue::Dict(long_map)}))?;
    add_graph(&mut tx, values)?;
    tx.commit()?;

    // Segments, and a sparse table.
    let mut tx = store.write()?;
    tx.set(long, "array[7]", &1.5)?;
    tx.remove_at(long, "map.key 7")?;
    (1..40).filter(|id| id % 9 > 0).try_for_each(|id| tx.remove(people.reference(id)).map(drop))?;
    tx.commit_and_compact()?;

    // Appends, tries, and a counter that only the catalog knows.
    for (id, age) in [(45, 1), (46, 2), (99, 3)] {
        let mut tx = store.write()?;
        tx.set(people.reference(id), "age", &age)?;
        tx.remove(people.reference(id + 10))?;
        tx.reserve(values)?;
        tx.commit()?;
    }
    Ok(())
}

fn add_people(tx: &mut Transaction) -> Result<Soup> {
    let people = tx.soup("people")?;
    tx.set_info(people, &value!({"version": 1}))?;
    tx.add_index(people, Index::on("email").unique().folded())?;
    tx.add_index(people, Index::on("age").descending().then("score"))?;
    tx.add_index(people, Index::on("tags").each())?;
    tx.add_index(people, Index::words_in(["address"]))?;
    tx.add_index(people, Index::on(Field::Modified))?;
    for n in 1..=120 {
        let added = tx.add(people, &person(n))?;
        tx.set(added, "tags", &[n % 3, n % 5])?;
    }
    Ok(people)
}

fn every_type() -> Vec<OwnedValue> {
    let map = OwnedValue::Dict((0..20).rev().map(|n| (format!("key {n}"), n.into())).collect());
    let scalars = value!([
        null,
        true,
        false,
        Some(None::<u8>),
        7,
        -7,
        i64::MIN,
        u128::MAX,
        OwnedValue::BigInt("-0".into()),
        0.5,
        -0.0,
        12.34,
        std::f64::consts::PI,
        f64::NAN,
        f64::INFINITY,
        0.1_f32,
        "",
        "abc",
        "é\0text",
        Symbol("symbol"),
        OwnedValue::Blob(vec![0, 255]),
        "long ".repeat(500),
        [],
        {},
    ]);
    let numbers =
        value!([[1, 255], [-1], [300], [70_000], [(1_i64 << 40)], [0.5_f32], [0.1], [1, null, 3],]);
    let OwnedValue::Array(mut values) = scalars else { unreachable!() };
    values.extend([numbers, map, OwnedValue::Pairs(vec![(value!([1]), value!("one"))])]);
    values
}

fn add_graph(tx: &mut Transaction, values: Soup) -> Result<()> {
    let dropped = tx.soup("dropped")?;
    let gone = tx.add(dropped, &value!(1))?;
    let bytes: Vec<u8> = (0..9000_u32).map(|n| (n % 251) as u8).collect();
    let long = tx.add_blob(&bytes[..])?;
    let short = tx.add_blob(&bytes[..10])?;
    let ring =
        tx.add_loose_with(|me| value!({"me": me, "weak": me.downgrade(), "blobs": [long, short]}))?;
    tx.set_root("ring", &ring)?;
    tx.drop_soup(dropped)?;

    // A word has room for the numbers of only the first soups.
    for _ in 0..32 {
        let filler: Soup = tx.soup("filler")?;
        tx.drop_soup(filler)?;
    }
    let sparse = tx.soup("sparse")?;
    tx.add_index(sparse, Index::on(""))?;
    for value in every_type().iter().filter(|value| !matches!(value, OwnedValue::Array(_))) {
        (0..20).try_for_each(|_| tx.reserve(sparse).map(drop))?;
        tx.add(sparse, value)?;
    }
    let far = tx.add(sparse, &ring.into())?;
    tx.add(values, &value!({"gone": gone, "far": far, "ring": ring})).map(drop)
}
