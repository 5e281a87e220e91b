//! Orders by the distance of vectors.

use serde::{Deserialize, Serialize};
use smolsoup::{Metric, Object, Store, value};

use super::samples::store_of;

#[derive(Serialize, Deserialize, Object)]
struct Note {
    is_public: bool,
    meaning: Vec<f32>,
    colour: [f32; 3],
}

#[test]
fn the_nearest_are_those_that_plain_arithmetic_finds_at_any_length() {
    let mut random = fastrand::Rng::with_seed(1);
    for len in [1, 15, 16, 17, 384, 5000] {
        let store = Store::temporary().unwrap();
        let notes = store.declare::<Note>("notes").unwrap();
        let mut vector = || Vec::from_iter((0..len).map(|_| random.f32() - 0.5));
        let wanted = vector();
        let all: Vec<_> = (0..60).map(|_| vector()).collect();
        let mut tx = store.write().unwrap();
        for (place, meaning) in all.iter().enumerate() {
            let colour = [place as f32, 1.0, 0.0];
            tx.add(notes, &Note { is_public: place % 2 == 0, meaning: meaning.clone(), colour })
                .unwrap();
        }
        let note = Note::fields();
        let dot = |a: &[f32], b: &[f32]| {
            a.iter().zip(b).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum::<f64>()
        };
        for metric in [Metric::Cosine, Metric::Dot, Metric::Euclidean] {
            let distance = |own: &[f32]| match metric {
                Metric::Cosine => {
                    1.0 - dot(own, &wanted) / (dot(own, own) * dot(&wanted, &wanted)).sqrt()
                }
                Metric::Dot => -dot(own, &wanted),
                _ => (dot(own, own) - 2.0 * dot(own, &wanted) + dot(&wanted, &wanted)).sqrt(),
            };
            let mut expected: Vec<_> = all.iter().step_by(2).map(|own| distance(own)).collect();
            expected.sort_by(f64::total_cmp);
            let query =
                tx.query(notes).eq(note.is_public(), true).nearest(note.meaning(), &wanted, metric);
            let found = query.limit(5).distances().unwrap();
            assert_eq!(found.len(), 5);
            for ((entry, own), expected) in found.into_iter().zip(expected) {
                let exact = distance(&all[entry.id() as usize - 1]);
                assert!(
                    (exact - expected).abs() < 1e-4 && (f64::from(own) - exact).abs() < 1e-4,
                    "{metric:?} of {len}"
                );
            }
        }
        let by_colour = tx.query(notes).nearest(note.colour(), &[6.9, 1.0, 0.0], Metric::Euclidean);
        assert_eq!(by_colour.limit(2).ids().unwrap(), [8, 7]);
    }
}

#[test]
fn a_vector_that_has_no_distance_is_last_and_one_of_the_wrong_form_is_an_error() {
    let (store, things) = store_of(
        &[
            value!({"v": [0, 0]}),
            value!({}),
            value!({"v": [-1, 0]}),
            value!({"v": [1, 2, 3], "odd": true}),
        ],
        &[],
    );
    let snapshot = store.read().unwrap();
    let near = |vector: &[f32]| snapshot.query(things).nearest("v", vector, Metric::Cosine);
    assert_eq!(near(&[1.0, 0.0]).ne("odd", true).ids().unwrap(), [3, 1, 2]);
    for (vector, cause) in [
        (&[1.0, 0.0][..], "things/4 has 3 numbers, and the vector to be near has 2"),
        (&[0.0, 0.0], "no direction"),
        (&[f32::NAN, 0.0], "finite"),
        (&[], "has to have numbers"),
    ] {
        let error = near(vector).limit(1).ids().unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
