//! A long set refuses just the elements that it has, however it came to have them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use smolsoup::{Object, Path, Ref, Transaction};

use crate::fixtures::{assert_sound, temporary};

#[derive(Default, Serialize, Deserialize, Object)]
struct Post {
    likes: BTreeSet<u32>,
}

fn change_at_random(
    tx: &mut Transaction,
    post: Ref<Post>,
    likes: &mut Vec<u32>,
    rng: &mut fastrand::Rng,
) {
    let like = rng.u32(..1500);
    let at = rng.usize(..=likes.len());
    let place = Path::new().key("likes").index(at);
    let is_new = !likes.contains(&like);
    match rng.u8(..8) {
        0 if at < likes.len() => {
            assert!(tx.remove_at(post, &place).unwrap());
            likes.remove(at);
        }
        1 if at < likes.len() => {
            assert_eq!(tx.set(post, &place, like).is_ok(), is_new || likes[at] == like);
            likes[at] = if is_new { like } else { likes[at] };
        }
        2 => {
            assert_eq!(tx.insert(post, &place, like).is_ok(), is_new);
            likes.splice(at..at, is_new.then_some(like));
        }
        _ => {
            assert_eq!(tx.push(post, "likes", like).is_ok(), is_new);
            likes.extend(is_new.then_some(like));
        }
    }
}

#[test]
fn long_sets_match_a_model_through_changes_and_rollbacks() {
    let store = temporary(1 << 20);
    let rng = &mut fastrand::Rng::with_seed(0);
    let posts = store.declare::<Post>("posts").unwrap();
    let mut model = [Vec::new(), Vec::new()];
    let mut tx = store.write().unwrap();
    let both = [(); 2].map(|()| tx.add(posts, &Post::default()).unwrap());
    for _ in 0..300 {
        let mut part = tx.savepoint();
        let mut changed = model.clone();
        for _ in 0..rng.usize(..30) {
            let which = rng.usize(..2);
            change_at_random(&mut part, both[which], &mut changed[which], rng);
        }
        if rng.u8(..4) > 0 {
            part.commit();
            model = changed;
        }
    }
    assert_eq!(
        both.map(|post| tx.entry(post).unwrap().get("likes").decode::<Vec<u32>>().unwrap()),
        model
    );
    assert!(model.iter().all(|likes| likes.len() > 512));
    tx.commit().unwrap();
    assert_sound(&store);
}

#[test]
fn an_element_that_a_refused_change_would_have_replaced_is_still_known() {
    let store = temporary(1 << 20);
    let posts = store.declare::<Post>("posts").unwrap();
    let mut tx = store.write().unwrap();
    let post = tx.add(posts, &Post { likes: (0..100).collect() }).unwrap();
    (0..10).for_each(|_| assert!(tx.set(post, "likes[7]", 8).is_err()));
    assert!(tx.push(post, "likes", 7).is_err());
    tx.push(post, "likes", 100).unwrap();
}
