//! A heap with no file, on real JSON documents, beside `serde_json::Value` and `Vec`.

use std::hint::black_box;

use anyhow::{Context, Result, ensure};
use serde_json::Value as Json;
use smolsoup::heap::{Heap, Number};
use smolsoup::{Array, Value};

use crate::answer::Answer;
use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::timing::{interleaved, timed};

/// These take milliseconds at most, so each run repeats them.
const REPEATS: u64 = 15;
/// With fewer fields or elements than this, the clock would be most of what is measured.
const LEAST_ITEMS: usize = 1_000;

/// JSON text into a tree.
pub fn parse(bench: &Bench) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (name, text) in bench.documents()? {
        let heap = Heap::from_json(&text)?;
        let json = serde_json::from_slice(&text)?;
        let ours = summary(heap_nodes(heap.root()).iter().map(|v| (v.as_str(), v.as_f64())));
        ours.check(summary(json_nodes(&json).iter().map(|v| (v.as_str(), v.as_f64()))))?;
        // Dropping the result is not timed.
        let medians = interleaved(bench.runs * REPEATS, 2, |_, contender| match contender {
            0 => Ok(timed(|| Ok(black_box(Heap::from_json(&text)?)))?.1),
            _ => Ok(timed(|| Ok(black_box(serde_json::from_slice::<Json>(&text)?)))?.1),
        })?;
        let contenders = ["smolsoup", "serde_json"];
        figures.extend(Figure::each(
            &format!("parse/{name}"),
            contenders,
            medians,
            Unit::Milliseconds,
        ));
    }
    Ok(figures)
}

/// The keys and values of every dict, in nanoseconds a field.
pub fn enumerate(bench: &Bench) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (name, text) in bench.documents()? {
        let heap = Heap::from_json(&text)?;
        let json = serde_json::from_slice(&text)?;
        let dicts: Vec<_> =
            heap_nodes(heap.root()).into_iter().filter_map(Value::as_dict).collect();
        let maps: Vec<_> = json_nodes(&json).into_iter().filter_map(Json::as_object).collect();
        let field = |key: &str, is_null: bool| key.len() as u64 * 2 + u64::from(is_null);
        let ours = || {
            let mut answer = Answer::default();
            for dict in black_box(&dicts) {
                dict.iter()
                    .for_each(|(key, value)| answer.add_integer(field(key, value.is_null())));
            }
            Ok(answer)
        };
        let theirs = || {
            let mut answer = Answer::default();
            for map in black_box(&maps) {
                map.iter().for_each(|(key, value)| answer.add_integer(field(key, value.is_null())));
            }
            Ok(answer)
        };
        figures.extend(duel(bench, &format!("enumerate/{name}"), &ours, "serde_json", &theirs)?);
    }
    Ok(figures)
}

/// Adding up the long arrays of numbers, in nanoseconds an element.
pub fn sum(bench: &Bench) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (name, text) in bench.documents()? {
        let heap = Heap::from_json(&text)?;
        let arrays = heap_nodes(heap.root()).into_iter().filter_map(Value::as_array);
        let (integers, floats): (Vec<_>, Vec<_>) = arrays
            .filter(|array| {
                array.len() >= LEAST_ITEMS && array.iter().all(|v| v.as_f64().is_some())
            })
            .partition(|array| array.iter().all(|element| element.as_i64().is_some()));
        let name = format!("sum/{name}");
        let as_float = |total: i64| total as f64;
        figures.extend(sum_as(
            bench,
            &format!("{name}-integers"),
            &integers,
            Value::as_i64,
            as_float,
        )?);
        figures.extend(sum_as(bench, &format!("{name}-floats"), &floats, Value::as_f64, |x| x)?);
    }
    Ok(figures)
}

fn sum_as<'h, N: Number + Default + std::ops::Add<Output = N>>(
    bench: &Bench,
    workload: &str,
    arrays: &[Array<'h>],
    read: fn(Value<'h>) -> Option<N>,
    as_float: fn(N) -> f64,
) -> Result<Vec<Figure>> {
    let vecs: Vec<Vec<N>> =
        arrays.iter().map(|array| array.iter().filter_map(read).collect()).collect();
    let rows = arrays.iter().map(|array| array.len() as u64).sum();
    let ours = || {
        let add = |total, array: &Array<'_>| array.fold_numbers(total, |total, n: N| total + n);
        let total = black_box(arrays).iter().try_fold(N::default(), add);
        Ok(Answer::total(rows, as_float(total.context("an element is not a number")?)))
    };
    let theirs = || {
        let total = black_box(&vecs).iter().flatten().fold(N::default(), |total, &n| total + n);
        Ok(Answer::total(rows, as_float(total)))
    };
    duel(bench, workload, &ours, "vec", &theirs)
}

/// Collecting a heap in which everything is alive, in nanoseconds a live byte.
pub fn collect(bench: &Bench) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (name, text) in bench.documents()? {
        let mut heap = Heap::from_json(&text)?;
        let before = heap.root().to_json()?;
        let medians = interleaved(bench.runs * REPEATS, 1, |_, _| {
            Ok(timed(|| Ok(heap.collect()?))?.1 / heap.used_bytes() as f64)
        })?;
        ensure!(heap.root().to_json()? == before, "collecting changed {name}");
        figures.push(Figure::ours(
            &format!("collect/{name}"),
            medians[0],
            Unit::NanosecondsPerByte,
        ));
    }
    Ok(figures)
}

/// The time that each of two ways takes for a row of the same answer.
fn duel(
    bench: &Bench,
    workload: &str,
    ours: &dyn Fn() -> Result<Answer>,
    peer: &str,
    theirs: &dyn Fn() -> Result<Answer>,
) -> Result<Vec<Figure>> {
    let expected = theirs()?;
    if expected.rows < LEAST_ITEMS as u64 {
        return Ok(Vec::new());
    }
    let medians = interleaved(bench.runs * REPEATS, 2, |_, contender| {
        let (answer, seconds) = timed([ours, theirs][contender])?;
        answer.check(expected)?;
        Ok(seconds / answer.rows as f64)
    })?;
    Ok(Figure::each(workload, ["smolsoup", peer], medians, Unit::Nanoseconds))
}

fn summary<'v>(nodes: impl Iterator<Item = (Option<&'v str>, Option<f64>)>) -> Answer {
    let mut answer = Answer::default();
    for (text, number) in nodes {
        answer.add_text(text.unwrap_or_default());
        answer.add_float(number.unwrap_or_default().abs());
    }
    answer
}

/// `root` and every value in it, depth first, which is about the order that they lie in.
fn heap_nodes(root: Value<'_>) -> Vec<Value<'_>> {
    let elements = root.as_array().into_iter().flatten();
    let fields = root.as_dict().into_iter().flat_map(|dict| dict.values());
    [root].into_iter().chain(elements.chain(fields).flat_map(heap_nodes)).collect()
}

fn json_nodes(root: &Json) -> Vec<&Json> {
    let elements = root.as_array().into_iter().flatten();
    let fields = root.as_object().into_iter().flat_map(|map| map.values());
    [root].into_iter().chain(elements.chain(fields).flat_map(json_nodes)).collect()
}
