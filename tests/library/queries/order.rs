//! The one order of keys, and the edges of ranges.

use smolsoup::{Index, OwnedValue, value};

use super::samples::with_and_without;

fn under_k(keys: impl IntoIterator<Item = impl Into<OwnedValue>>) -> Vec<OwnedValue> {
    keys.into_iter().map(|key| value!({"k": key.into()})).collect()
}

fn both_ways() -> [Index; 2] {
    [Index::on("k"), Index::on("k").descending()]
}

#[test]
fn a_range_takes_or_leaves_all_of_a_repeated_key_in_both_directions() {
    with_and_without(&under_k([4, 5, 5, 5, 6]), &both_ways(), |view, things| {
        let ordered = || view.query(things).order_by("k");
        assert_eq!(ordered().range("k", 5..=5).ids().unwrap(), [2, 3, 4]);
        assert_eq!(ordered().range("k", 5..=5).reverse().ids().unwrap(), [4, 3, 2]);
        assert_eq!(ordered().gt("k", 5).ids().unwrap(), [5]);
        assert_eq!(ordered().gt("k", 5).reverse().ids().unwrap(), [5]);
        assert_eq!(ordered().lt("k", 5).reverse().ids().unwrap(), [1]);
    });
}

#[test]
fn types_come_in_the_documented_order_and_numbers_by_exact_value() {
    let exact = 1_i64 << 53;
    let blob = OwnedValue::Blob(vec![0]);
    let keys = value!([null, blob, "", exact + 1, exact as f64, 1.0, 1, -0.5, true, false]);
    let OwnedValue::Array(keys) = keys else { unreachable!() };
    with_and_without(&under_k(keys), &both_ways(), |view, things| {
        let ordered = view.query(things).order_by("k");
        assert_eq!(ordered.ids().unwrap(), [10, 9, 8, 6, 7, 5, 4, 3, 2, 1]);
        assert_eq!(ordered.reverse().ids().unwrap(), [2, 3, 4, 5, 7, 6, 8, 9, 10, 1]);
        assert_eq!(view.query(things).eq("k", 1).ids().unwrap(), [6, 7]);
        assert_eq!(view.query(things).gt("k", exact as f64).ids().unwrap(), [4]);
        assert_eq!(view.query(things).ne("k", ()).count().unwrap(), 9);
    });
}

#[test]
fn the_first_part_of_a_compound_key_does_not_match_a_longer_one() {
    let values = ["ab\0", "ab", "ab2", "a", "ab\u{1}"].map(|a| value!({"a": a, "b": "2"}));
    let indexes = [Index::on("a").then("b"), Index::on("a").descending().then("b")];
    with_and_without(&values, &indexes, |view, things| {
        assert_eq!(view.query(things).eq("a", "ab").ids().unwrap(), [2]);
        assert_eq!(view.query(things).prefix("a", "ab").ids().unwrap(), [1, 2, 3, 5]);
        if let Ok(index) = view.index(things, "a,b") {
            assert_eq!(index.find("ab").unwrap().len(), 1);
            assert_eq!(index.get(("ab", "2")).unwrap().unwrap().id(), 2);
        }
    });
}

#[test]
fn keys_of_100_kb_that_differ_only_at_their_ends_stay_apart() {
    let long = |end: u32| format!("{}{end}", "x".repeat(100_000));
    let values = under_k([7, 3, 9, 1, 5].map(long));
    with_and_without(&values, &[Index::on("k").unique()], |view, things| {
        assert_eq!(view.query(things).eq("k", long(9)).ids().unwrap(), [3]);
        assert_eq!(view.query(things).gt("k", long(3)).order_by("k").ids().unwrap(), [5, 1, 3]);
    });
}

#[test]
fn only_a_query_that_folds_ignores_case_and_accents() {
    let values =
        under_k(["Straße", "STRASSE", "Émile", "E\u{301}MILE", "ΟΔΟΣ", "οδός", "か", "が"]);
    with_and_without(&values, &[Index::on("k"), Index::on("k").folded()], |view, things| {
        let folded = |key| view.query(things).eq("k", key).folded().ids().unwrap();
        assert_eq!(["strasse", "emile", "οδοσ"].map(folded), [[1, 2], [3, 4], [5, 6]]);
        assert_eq!(folded("か"), [7]);
        assert_eq!(view.query(things).eq("k", "STRASSE").ids().unwrap(), [2]);
    });
}
