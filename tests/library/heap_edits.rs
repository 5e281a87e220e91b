//! Changes by path agree with the same changes to an ordinary tree, and copy little.

use proptest::collection::vec;
use proptest::prelude::*;
use smolsoup::heap::Heap;
use smolsoup::{Error, OwnedValue, Path, value};

use crate::strategies::{key, seeded, value as any_value};

/// Goes down by `choices`, changes what is there in the tree and the heap alike.
fn change(
    tree: &mut OwnedValue,
    heap: &mut Heap,
    path: Path,
    choices: &[usize],
    (op, key, new): (u8, String, OwnedValue),
) {
    let choice = choices.first().copied().unwrap_or(0);
    match tree {
        OwnedValue::Array(elements) if choices.len() > 1 && !elements.is_empty() => {
            let index = choice % elements.len();
            change(&mut elements[index], heap, path.index(index), &choices[1..], (op, key, new));
        }
        OwnedValue::Dict(fields) if choices.len() > 1 && !fields.is_empty() => {
            let index = choice % fields.len();
            let (name, field) = &mut fields[index];
            change(field, heap, path.key(name), &choices[1..], (op, key, new));
        }
        OwnedValue::Array(elements) => {
            let index = choice % (elements.len() + 1);
            match op {
                0 => {
                    assert_eq!(heap.remove(path.index(index)).unwrap(), index < elements.len());
                    elements.drain(index..elements.len().min(index + 1));
                }
                1 => {
                    heap.push(path, &new).unwrap();
                    elements.push(new);
                }
                _ => {
                    heap.insert(path.index(index), &new).unwrap();
                    elements.insert(index, new);
                }
            }
        }
        OwnedValue::Dict(fields) if op == 0 && !fields.is_empty() => {
            let (name, _) = fields.remove(choice % fields.len());
            assert!(heap.remove(path.key(&name)).unwrap());
        }
        OwnedValue::Dict(fields) => {
            heap.set(path.key(&key), &new).unwrap();
            match fields.iter_mut().find(|(name, _)| *name == key) {
                Some((_, field)) => *field = new,
                None => fields.push((key, new)),
            }
        }
        scalar => {
            heap.set(path, &new).unwrap();
            *scalar = new;
        }
    }
}

fn long_map(len: i64) -> OwnedValue {
    OwnedValue::Dict(
        (0..len).map(|n| (format!("key {}", n * 7919 % len), OwnedValue::Int(n))).collect(),
    )
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn random_changes_agree_with_a_tree(
        start in any_value(),
        changes in vec((vec(any::<usize>(), 2..5), (0..3_u8, key(), any_value()), 0..12_u8), 1..60),
    ) {
        let mut tree = value!([start, (0..1100).collect::<OwnedValue>(), long_map(300)]);
        let mut heap = Heap::from_value(&tree)?;
        for (choices, what, afterwards) in changes {
            change(&mut tree, &mut heap, Path::new(), &choices, what);
            match afterwards {
                0 => heap.collect()?,
                1 => heap = Heap::from_bytes(heap.to_bytes())?,
                _ => {}
            }
        }
        heap.root().validate()?;
        prop_assert_eq!(heap.root().decode::<OwnedValue>()?, tree);
    }
}

#[test]
fn an_array_and_a_map_grow_and_drain_one_change_at_a_time() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut tree = value!([[], {}]);
    let mut heap = Heap::from_value(&tree).unwrap();
    for (op, steps) in [(2, 40_000), (0, 19_500)] {
        for step in 0..steps {
            let container = usize::from(step % 16 == 0);
            let what = (op, format!("key {}", random.u32(..)), random.i64(-200..200).into());
            change(&mut tree, &mut heap, Path::new(), &[container, random.usize(..)], what);
            if step % 4096 == 0 {
                heap.collect().unwrap();
            }
        }
        heap.root().validate().unwrap();
        assert_eq!(heap.root().decode::<OwnedValue>().unwrap(), tree);
    }
}

#[test]
fn a_change_to_a_long_array_or_map_copies_little_of_it() {
    let numbers: OwnedValue = (100_000..300_000).collect();
    let mut heap =
        Heap::from_value(&value!({"numbers": numbers, "map": long_map(50_000)})).unwrap();
    heap.set("numbers[5]", &1).unwrap();
    heap.set("map.key 5", &1).unwrap();
    heap.collect().unwrap();

    let before = heap.used_bytes();
    heap.set("numbers[150000]", &0.5).unwrap();
    heap.set("map.new key", &1).unwrap();
    assert!(heap.remove("map.key 777").unwrap());
    assert!(heap.used_bytes() - before < 16 << 10, "{}", heap.used_bytes() - before);
}

#[test]
fn a_refused_change_names_what_is_in_the_way_and_changes_nothing() {
    let mut heap = Heap::from_json(r#"{"name": "Ada", "tags": ["a"]}"#).unwrap();
    let before = heap.to_bytes();
    let refusals = [
        (heap.set("name.first", "a long enough string"), "`name` is a string, not a dict"),
        (heap.set("tags[1]", &1), "`tags` is an array of length 1"),
        (heap.insert("tags[2]", &1), "`tags` is an array of length 1"),
        (
            heap.insert("name", &1),
            "`name` is not an array element; end the path with an index, or use `push`",
        ),
        (heap.push("name", &1), "`name` is a string, not an array"),
        (heap.set("[0]", &1), "the value is a dict, not an array"),
    ];
    for (result, cause) in refusals {
        let message = result.unwrap_err().to_string();
        assert!(message.ends_with(cause), "{message}");
    }
    assert_eq!(heap.to_bytes(), before);
}

#[test]
fn changes_cannot_nest_past_the_limit() {
    let mut heap = Heap::new();
    let path = (0..511).fold(Path::new(), |path, _| path.key("a"));
    heap.set(&path, &[1]).unwrap();
    heap.root().validate().unwrap();
    assert!(matches!(heap.set(&path, &[[1]]), Err(Error::TooDeep)));
    assert!(matches!(heap.push(&path, &[1]), Err(Error::TooDeep)));
}
