//! Queries on the types that programs have, given as they are.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use smolsoup::heap::Heap;
use smolsoup::{Error, Field, Index, OwnedValue, Query, Soup, View, value};
use uuid::Uuid;

use super::samples::{at, store_of, with_and_without};

/// Each value under the key `k`, as serde writes it.
fn under_k<T: Serialize>(values: &[T]) -> Vec<OwnedValue> {
    let stored = |value| Heap::from_value(value).unwrap().root().decode::<OwnedValue>().unwrap();
    values.iter().map(|value| value!({"k": stored(value)})).collect()
}

fn indexes() -> [Index; 3] {
    [Index::on("k"), Index::on("k").descending(), Index::on("k").then("other")]
}

/// Every comparison with each of `values` must agree with Rust's own.
#[track_caller]
fn assert_compares_as_in_rust<T: Serialize + PartialOrd>(values: &[T]) {
    with_and_without(&under_k(values), &indexes(), |view, things| {
        let ids_where = |holds: &dyn Fn(&T) -> bool| -> Vec<u64> {
            (1..).zip(values).filter(|(_, value)| holds(value)).map(|(id, _)| id).collect()
        };
        let all = || view.query(things);
        let mut sorted = ids_where(&|_| true);
        sorted
            .sort_by(|&a, &b| values[a as usize - 1].partial_cmp(&values[b as usize - 1]).unwrap());
        assert_eq!(all().order_by("k").ids().unwrap(), sorted);
        for operand in values {
            let equal = ids_where(&|value| value == operand);
            assert_eq!(all().eq("k", operand).ids().unwrap(), equal);
            assert_eq!(all().ne("k", operand).ids().unwrap(), ids_where(&|value| value != operand));
            assert_eq!(all().lt("k", operand).ids().unwrap(), ids_where(&|value| value < operand));
            assert_eq!(all().ge("k", operand).ids().unwrap(), ids_where(&|value| value >= operand));
            assert_eq!(at(all().order_by("k").cursor().seek(view, operand)), Some(equal[0]));
            assert_eq!(
                at(all().order_by("k").reverse().cursor().seek(view, operand)),
                equal.last().copied()
            );
        }
    });
}

#[test]
fn times_and_durations_compare_by_time() {
    let durations = [(9, 5), (10, 0), (9, 999_999_999), (300, 1), (9, 6), (0, 0)]
        .map(|(secs, nanos)| Duration::new(secs, nanos));
    assert_compares_as_in_rust(&durations);
    assert_compares_as_in_rust(&durations.map(|since| UNIX_EPOCH + since));
}

#[test]
fn tuples_arrays_and_bytes_compare_element_by_element() {
    assert_compares_as_in_rust(&[
        (2, 0, 0),
        (1, 9, 0),
        (1, 10, 0),
        (1, 300, -1),
        (1, 9, 0),
        (-1, 0, 0),
    ]);
    assert_compares_as_in_rust(&[
        vec![1.5],
        vec![1.0, 7.0],
        vec![],
        vec![1.0],
        vec![255.5],
        vec![256.0],
        vec![-0.5],
    ]);
    assert_compares_as_in_rust(&[(Some("b"), 1), (None, 2), (Some("ab"), 3), (Some("a"), 4)]);
    assert_compares_as_in_rust(
        &(0..=255)
            .step_by(5)
            .chain(247..=252)
            .map(|byte| [byte, 255 - byte])
            .collect::<Vec<[u8; 2]>>(),
    );
    assert_compares_as_in_rust(
        &[&b"b"[..], b"", b"a\0", b"a", b"\xff"].map(serde_bytes::Bytes::new),
    );
}

#[test]
fn uuids_newtypes_and_floats_compare_as_in_rust() {
    #[derive(Serialize, PartialEq, PartialOrd)]
    struct Cents(i128);
    assert_compares_as_in_rust(&[7, u128::MAX, 1 << 70].map(Uuid::from_u128));
    assert_compares_as_in_rust(&[5, -5, i128::MAX, 1 << 64, i128::MIN, 10_i128.pow(30)].map(Cents));
    assert_compares_as_in_rust(&[
        4.3_f32,
        -4.3,
        0.05,
        1e-40,
        3e38,
        0.5,
        0.55,
        10.05,
        10.5,
        f32::INFINITY,
    ]);
    assert_compares_as_in_rust(&[
        0.1 + 0.2,
        0.3,
        1e-300,
        1e22,
        -1e22,
        1e19,
        123_456.789,
        0.099,
        -0.099,
        -0.1,
    ]);
}

#[test]
fn an_enum_is_found_as_it_is() {
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "kebab-case")]
    enum State {
        InReview,
        Failed(u16),
        Sent { to: String, tries: u8 },
    }
    let sent = |tries| State::Sent { to: "ada".into(), tries };
    let states = [State::InReview, State::Failed(404), State::Failed(500), sent(1), sent(2)];
    with_and_without(&under_k(&states), &indexes(), |view, things| {
        for (id, state) in (1..).zip(&states) {
            assert_eq!(view.query(things).eq("k", state).ids().unwrap(), [id]);
        }
    });
}

#[test]
fn an_f32_equals_the_decimal_that_it_prints_as() {
    with_and_without(&under_k(&[4.3_f32]), &indexes(), |view, things| {
        assert_eq!(view.query(things).eq("k", 4.3).count().unwrap(), 1);
        assert_eq!(view.query(things).range("k", 4.3..=4.3).count().unwrap(), 1);
        assert_eq!(view.query(things).gt("k", 4.3).count().unwrap(), 0);
    });
}

#[test]
fn a_time_also_finds_the_microseconds_that_the_literal_macro_writes() {
    let times = [3, 1, 2].map(|secs| UNIX_EPOCH + Duration::new(secs, 123_456_789));
    with_and_without(&times.map(|time| value!({"k": time})), &indexes(), |view, things| {
        assert_eq!(view.query(things).eq("k", times[2]).ids().unwrap(), [3]);
        assert_eq!(view.query(things).ge("k", times[2]).order_by("k").ids().unwrap(), [3, 1]);
        assert_eq!(at(view.query(things).order_by("k").cursor().seek(view, times[2])), Some(3));
    });
}

#[test]
fn removing_all_but_one_time_keeps_that_one() {
    let times = [100, 200, 300].map(|nanos| SystemTime::UNIX_EPOCH + Duration::new(7, nanos));
    let (store, things) = store_of(&under_k(&times), &[]);
    let mut tx = store.write().unwrap();
    assert_eq!(tx.remove_where(&Query::on(things).ne("k", times[1])).unwrap(), 2);
    assert_eq!(tx.query(things).ids().unwrap(), [2]);
}

#[test]
fn a_later_order_breaks_the_ties_of_an_earlier_one() {
    let values = [
        value!({"k": 2, "n": 1}),
        value!({"k": 1}),
        value!({"k": 1, "n": 9}),
        value!({"k": 1, "n": 3}),
        value!({"n": 0}),
    ];
    with_and_without(
        &values,
        &[Index::on("k"), Index::on("n"), Index::on("k").then("n")],
        |view, things| {
            let query = view.query(things).order_by("k").order_by("n");
            assert_eq!(query.ids().unwrap(), [4, 3, 2, 1, 5]);
            assert_eq!(query.reverse().ids().unwrap(), [1, 3, 4, 2, 5]);
        },
    );
}

#[test]
fn a_question_with_no_answer_is_an_error_with_and_without_an_index() {
    let values = [value!({"k": 1}), value!({"k": {"year": 2026, "month": 1}})];
    with_and_without(&values, &indexes(), |view: &View, things: Soup| {
        let all = || view.query(things);
        let unanswerable = [
            all().lt("k", ()),
            all().ge("k", f64::NAN),
            all().gt("k", value!({"year": 2025, "month": 12})),
            all().range("k", value!(1)..value!("z")),
            all().prefix("k", 1),
            all().order_by("k").limit(1),
            all().order_by("n").by_index("k"),
            all().gt(Field::Modified, UNIX_EPOCH),
            all().eq("k", UNIX_EPOCH - Duration::from_secs(1)),
        ];
        for (place, query) in unanswerable.iter().enumerate() {
            assert!(
                matches!(query.ids(), Err(Error::BadQuery { .. })),
                "{place}: {:?}",
                query.ids()
            );
        }
        assert_eq!(all().lt("k", 5).order_by("k").ids().unwrap(), [1]);
    });
}

#[test]
fn a_decimal_operand_keeps_the_digits_that_a_float_lacks() {
    let long = OwnedValue::Decimal("0.100000000000000000001".into());
    with_and_without(
        &[value!({"n": 0.1}), value!({"n": long.clone()})],
        &[Index::on("n")],
        |view, soup| {
            assert_eq!(view.query(soup).eq("n", &long).ids().unwrap(), [2]);
        },
    );
}
