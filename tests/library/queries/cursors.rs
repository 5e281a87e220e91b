//! Cursors while entries change, and over several stores.

use smolsoup::{Index, OwnedValue, Query, UnionCursor, value};

use super::samples::{at, store_of};
use crate::fixtures::{assert_sound, temporary};

fn numbered(keys: impl IntoIterator<Item = i64>) -> Vec<OwnedValue> {
    keys.into_iter().map(|key| value!({"k": key})).collect()
}

#[test]
fn a_walk_that_changes_its_own_key_adds_and_removes_meets_each_entry_once() {
    for indexes in [&[][..], &[Index::on("k")]] {
        let (store, things) = store_of(&numbered(1..=600), indexes);
        let mut tx = store.write().unwrap();
        let mut met = Vec::new();
        let mut cursor = Query::on(things).ge("k", 0).order_by("k").cursor();
        while let Some(id) = at(cursor.next(&tx)) {
            met.push(id);
            tx.set(things.reference(id), "k", &(id + 1000)).unwrap();
            tx.remove(things.reference(id + 1)).unwrap();
            tx.add(things, &value!({"k": 5000})).unwrap();
        }
        assert!(met.into_iter().eq((1..=600).step_by(2)));
        tx.commit().unwrap();
        assert_sound(&store);
    }
}

#[test]
fn a_union_is_one_order_over_stores_with_an_index_without_one_and_without_the_soup() {
    let (indexed, _) = store_of(&numbered([50, 10, 30]), &[Index::on("k")]);
    let (plain, things) = store_of(&numbered([40, 30, -1]), &[]);
    let views = [indexed, temporary(1024), plain].map(|store| store.read().unwrap());
    let union = || -> UnionCursor<'_> {
        UnionCursor::new(views.iter().map(|view| &**view), "things", |q| q.gt("k", 0).order_by("k"))
    };
    let key = |entry: Option<smolsoup::Entry<'_>>| entry?.get("k").as_i64();

    let mut all = union();
    let keys: Vec<_> = std::iter::from_fn(|| key(all.next().unwrap())).collect();
    assert_eq!((keys, union().count().unwrap()), (vec![10, 30, 30, 40, 50], 5));

    let mut cursor = union();
    assert_eq!(cursor.seek(31).unwrap().unwrap().reference(), things.reference(1));
    assert!(cursor.view().unwrap().contains(things.reference(1)).unwrap());
    assert_eq!(key(cursor.current().unwrap()), Some(40));
    let mut resumed = union();
    resumed.resume(cursor.position().to_string().parse().unwrap());
    let back = [(); 4].map(|()| key(resumed.previous().unwrap()));
    assert_eq!(back, [Some(30), Some(30), Some(10), None]);
    assert_eq!(key(resumed.move_by(5).unwrap()), Some(50));
    assert_eq!(key(resumed.seek_entry(things.reference(2)).unwrap()), Some(30));
}

#[test]
fn a_queue_drains_in_order_from_either_end_within_a_transaction_and_across_them() {
    let (store, things) = store_of(&numbered(1..=6000), &[Index::on("k")]);
    let mut expected = 1..=6000;
    for by_key in [true, false, true, false] {
        let mut tx = store.write().unwrap();
        for is_front in (0..1500).map(|n| n % 3 > 0) {
            let query = if by_key { tx.query(things).order_by("k") } else { tx.query(things) };
            let id = at(if is_front { query } else { query.reverse() }.first());
            assert_eq!(id, if is_front { expected.next() } else { expected.next_back() });
            tx.remove(things.reference(id.unwrap())).unwrap();
        }
        tx.commit().unwrap();
        assert_sound(&store);
    }
}

#[test]
fn a_position_from_another_order_is_refused_until_the_cursor_is_reset() {
    let mut tx = smolsoup::Store::temporary().unwrap().write().unwrap();
    let items = tx.soup("items").unwrap();
    for (name, price) in [("b", 1), ("a", 2), ("c", 3)] {
        tx.add(items, &smolsoup::value!({"name": name, "price": price})).unwrap();
    }
    let by_name = Query::on(items).order_by("name");
    let mut cursor = by_name.cursor();
    cursor.move_by(&tx, 2).unwrap();
    let token = cursor.position().to_string();
    let next_of = |query: &Query<'_>, token: &str| {
        let mut cursor = query.cursor();
        cursor.resume(token.parse().unwrap());
        cursor.next(&tx).map(|entry| entry.map(|entry| entry.id()))
    };
    assert_eq!(next_of(&by_name, &token).unwrap(), Some(3));
    assert_eq!(next_of(&by_name.clone().reverse(), &token).unwrap(), Some(2));
    let of_an_earlier_release = token.rsplit_once('.').unwrap().0;
    assert_eq!(next_of(&by_name, of_an_earlier_release).unwrap(), Some(3));

    let all = Query::on(items);
    let descending = all.clone().order_by(smolsoup::Descending("name"));
    for other in [all.clone().order_by("price"), descending, by_name.clone().caseless(), all] {
        let error = next_of(&other, &token).unwrap_err();
        assert!(error.to_string().contains("from another order"), "{error}");
        let mut cursor = other.cursor();
        cursor.resume(token.parse().unwrap());
        cursor.reset();
        assert!(cursor.next(&tx).unwrap().is_some());
    }
}
