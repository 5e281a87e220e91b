//! An older program changes, at random, what a newer one wrote. The same changes are made to the
//! newer structs, so that it is known where every unknown field belongs.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt::Debug;

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use smolsoup::{Error, Store};

use crate::fixtures::assert_sound;
use crate::strategies::seeded;

trait Row: Clone + Debug + PartialEq + Serialize + DeserializeOwned {
    fn new(name: u8, n: u8) -> Self;
    fn n(&mut self) -> &mut u8;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Newer {
    name: u8,
    #[serde(alias = "count")]
    n: u8,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    secret: Option<u32>,
    #[serde(default)]
    done: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Older {
    name: u8,
    n: u8,
    #[serde(default)]
    done: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Renaming {
    name: u8,
    #[serde(alias = "n")]
    count: u8,
    #[serde(default)]
    done: bool,
}

/// Serde buffers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Flattened {
    #[serde(flatten)]
    fields: Renaming,
}

/// It reads the secret, and does not write it.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Discreet {
    #[serde(flatten)]
    fields: Older,
    #[serde(default, skip_serializing)]
    #[expect(dead_code)]
    secret: Option<u32>,
}

impl PartialEq for Discreet {
    fn eq(&self, other: &Self) -> bool {
        self.fields == other.fields
    }
}

macro_rules! rows {
    ($($type:ty: |$name:ident, $n:ident| $new:expr, $($field:ident).+;)+) => {$(
        impl Row for $type {
            fn new($name: u8, $n: u8) -> Self {
                $new
            }

            fn n(&mut self) -> &mut u8 {
                &mut self.$($field).+
            }
        }
    )+};
}

rows! {
    Newer: |name, n| Self { name, n, secret: None, done: false }, n;
    Older: |name, n| Self { name, n, done: false }, n;
    Renaming: |name, count| Self { name, count, done: false }, count;
    Flattened: |name, n| Self { fields: Row::new(name, n) }, fields.count;
    Discreet: |name, n| Self { fields: Row::new(name, n), secret: None }, fields.n;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Board<R> {
    list: Vec<R>,
    other: Vec<R>,
    by_key: BTreeMap<u8, R>,
    current: Option<R>,
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Add { name: u8, at: usize },
    Remove(usize),
    Change(usize),
    Reverse,
    MoveToOtherList(usize),
    MoveToKey(usize),
    MoveToCurrent(usize),
    ChangeAtKey(u8),
    Rekey(u8),
}

impl<R: Row> Board<R> {
    /// New names, numbers and keys are above all the old ones. Otherwise a removal and an addition
    /// could add up to what looks like no change at all.
    fn take(&mut self, step: Step, unused: u8) {
        let Self { list, other, .. } = self;
        let len = list.len();
        match step {
            Step::Add { name, at } => list.insert(at % (len + 1), R::new(name, unused)),
            Step::Reverse => list.reverse(),
            Step::ChangeAtKey(key) => {
                self.by_key.get_mut(&key).into_iter().for_each(|row| *row.n() = unused)
            }
            Step::Rekey(key) => {
                let row = self.by_key.remove(&key);
                self.by_key.extend(row.map(|row| (unused, row)));
            }
            _ if len == 0 => {}
            Step::Remove(at) => _ = list.remove(at % len),
            Step::Change(at) => *list[at % len].n() = unused,
            Step::MoveToOtherList(at) => other.push(list.remove(at % len)),
            Step::MoveToKey(at) => _ = self.by_key.insert(unused, list.remove(at % len)),
            Step::MoveToCurrent(at) => {
                let next = list.remove(at % len);
                list.extend(self.current.replace(next));
            }
        }
    }

    fn take_all(&mut self, steps: &[Step]) {
        steps.iter().zip(100..).for_each(|(&step, unused)| self.take(step, unused));
    }

    fn rows(&mut self) -> impl Iterator<Item = &mut R> {
        self.list
            .iter_mut()
            .chain(&mut self.other)
            .chain(self.by_key.values_mut())
            .chain(&mut self.current)
    }
}

/// Every row looks different, and some have a secret.
fn board() -> impl Strategy<Value = Board<Newer>> {
    let share = prop_oneof![1 => Just(0.0), 3 => Just(0.5)];
    share.prop_flat_map(|share: f64| {
        let row = move || {
            (0..3_u8, 0.0..1.0, any::<u32>()).prop_map(move |(name, luck, secret)| Newer {
                secret: Some(secret).filter(|_| luck < share),
                ..Row::new(name, 0)
            })
        };
        let parts = (
            vec(row(), 0..6),
            vec(row(), 0..3),
            btree_map(0..3_u8, row(), 0..3),
            prop::option::of(row()),
        );
        parts.prop_map(|(list, other, by_key, current)| {
            let mut board = Board { list, other, by_key, current };
            board.rows().zip(0..).for_each(|(row, n)| row.n = n);
            board
        })
    })
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        (0..3_u8, 0..9_usize).prop_map(|(name, at)| Step::Add { name, at }),
        (0..9_usize).prop_map(Step::Remove),
        (0..9_usize).prop_map(Step::Change),
        Just(Step::Reverse),
        (0..9_usize).prop_map(Step::MoveToOtherList),
        (0..9_usize).prop_map(Step::MoveToKey),
        (0..9_usize).prop_map(Step::MoveToCurrent),
        (0..3_u8).prop_map(Step::ChangeAtKey),
        (0..3_u8).prop_map(Step::Rekey),
    ]
}

fn check<R: Row>(number_key: &str) {
    let (store, [kept, refused]) = (Store::temporary().unwrap(), [(); 2].map(|()| Cell::new(0)));
    let result =
        TestRunner::new(seeded(1500)).run(&(board(), vec(step(), 0..4)), |(mut board, steps)| {
            let mut tx = store.write()?;
            let soup = tx.soup::<serde_json::Value>("boards")?;
            // As a yet older program wrote it, with no `done`.
            let json = serde_json::to_string(&board)?.replace(r#","done":false"#, "");
            let entry = tx.add(soup, &serde_json::from_str(&json)?)?;
            let has_secrets = board.rows().any(|row| row.secret.is_some());

            let result = tx.update(entry.cast(), |older: &mut Board<R>| {
                older.take_all(&steps);
                older.clone()
            });
            match result {
                Ok(left) => {
                    kept.set(kept.get() + u32::from(has_secrets));
                    prop_assert_eq!(tx.load(entry.cast())?, Some(left));
                    let stored = tx.entry(entry)?.to_json()?;
                    board.take_all(&steps);
                    for key in ["done", number_key] {
                        prop_assert_eq!(
                            stored.matches(&format!("\"{key}\"")).count(),
                            board.rows().count()
                        );
                    }
                    prop_assert_eq!(tx.load(entry.cast())?, Some(board));
                }
                Err(Error::CannotChange { .. }) => {
                    refused.set(refused.get() + 1);
                    let only_moves = |step: &Step| {
                        matches!(
                            step,
                            Step::Remove(_)
                                | Step::Reverse
                                | Step::MoveToOtherList(_)
                                | Step::MoveToKey(_)
                        )
                    };
                    prop_assert!(has_secrets && !steps.iter().all(only_moves));
                    prop_assert_eq!(tx.load(entry.cast())?, Some(board));
                }
                Err(error) => panic!("{error}"),
            }
            Ok(tx.commit_deferred()?)
        });
    result.unwrap_or_else(|failure| panic!("{failure}"));
    assert_sound(&store);
    assert!(kept.get() > 500 && refused.get() > 50, "{kept:?} {refused:?}");
}

#[test]
fn an_older_struct_keeps_every_unknown_field_on_its_own_row_or_refuses() {
    check::<Older>("n");
}

#[test]
fn a_struct_that_renames_a_field_keeps_every_unknown_field_on_its_row_or_refuses() {
    check::<Renaming>("count");
}

#[test]
fn a_flattened_struct_keeps_every_unknown_field_on_its_row_or_refuses() {
    check::<Flattened>("count");
}

#[test]
fn a_flattened_struct_that_does_not_write_a_field_keeps_it_on_its_row_or_refuses() {
    check::<Discreet>("n");
}
