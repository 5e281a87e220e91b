//! A typed field beside a prepared path to the same value.

use std::hint::black_box;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use smolsoup::{Entry, Object, Path, Store};

use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::timing::{interleaved, timed};

#[derive(Serialize, Deserialize, Object)]
struct Person {
    age: u32,
    address: Address,
}

#[derive(Serialize, Deserialize, Object)]
struct Address {
    zip: String,
}

/// The entries are found beforehand and stay in the cache, so that only the field's own cost is left.
pub fn fields(bench: &Bench) -> Result<Vec<Figure>> {
    let mut tx = Store::temporary()?.write()?;
    let people = tx.declare("people")?;
    (0..1000).try_for_each(|age| {
        tx.add(people, &Person { age, address: Address { zip: format!("{age:05}") } }).map(drop)
    })?;
    let entries: Vec<_> = tx.entries(people).collect::<Result<_, _>>()?;
    let age = Person::fields().age();
    let zip = Person::fields().address().zip();
    let paths = ["age".parse::<Path>()?, "address.zip".parse()?];
    let integer = ratio(
        bench,
        &entries,
        |entry| entry.get(age).ok().map(u64::from),
        |entry| entry.get(&paths[0]).as_u64(),
    )?;
    let text = ratio(
        bench,
        &entries,
        |entry| entry.get(zip).ok().map(|zip| zip.len() as u64),
        |entry| entry.get(&paths[1]).as_str().map(|zip| zip.len() as u64),
    )?;
    Ok(vec![
        Figure::ours("typed-field/integer", integer, Unit::Ratio),
        Figure::ours("typed-field/text", text, Unit::Ratio),
    ])
}

fn ratio<'v>(
    bench: &Bench,
    entries: &[Entry<'v, Person>],
    typed: impl Fn(Entry<'v, Person>) -> Option<u64>,
    path: impl Fn(Entry<'v, Person>) -> Option<u64>,
) -> Result<f64> {
    fn total<'v>(
        entries: &[Entry<'v, Person>],
        read: impl Fn(Entry<'v, Person>) -> Option<u64>,
    ) -> Option<u64> {
        (0..200)
            .map(|_| black_box(entries).iter().map(|&entry| read(entry)).sum::<Option<u64>>())
            .sum()
    }
    ensure!(
        total(entries, &typed).is_some_and(|sum| Some(sum) == total(entries, &path)),
        "the sums differ"
    );
    let times = interleaved(bench.runs * 15, 2, |_, way| {
        Ok(timed(|| {
            Ok(black_box(if way == 0 { total(entries, &typed) } else { total(entries, &path) }))
        })?
        .1)
    })?;
    Ok(times[0] / times[1])
}
