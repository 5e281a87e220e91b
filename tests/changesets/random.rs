//! Random transactions over values of every kind, with references, loose objects in cycles, and blobs.

use fastrand::Rng;
use smolsoup::{
    Changeset, Content, Error, Index, OwnedValue, Path, Ref, Result, Soup, Symbol, Transaction,
    value,
};

use crate::copies::{Copies, apply, assert_sound, change, contents, copy, write};

struct Editor<'e> {
    tx: &'e mut Transaction,
    rng: &'e mut Rng,
}

impl Editor<'_> {
    fn any_soup(&mut self) -> Result<Soup> {
        self.tx.soup(["a", "b", "c"][self.rng.usize(..3)])
    }

    fn any_entry(&mut self) -> Result<Option<Ref>> {
        let soup = self.any_soup()?;
        Ok(self.rng.choice(self.tx.query(soup).references()?))
    }

    fn value(&mut self, depth: u8) -> Result<OwnedValue> {
        let len = self.rng.usize(..5);
        let parts = |editor: &mut Self| {
            (0..len).map(|_| editor.value(depth + 1)).collect::<Result<Vec<_>>>()
        };
        Ok(match self.rng.u8(..if depth > 2 { 10 } else { 17 }) {
            0 => Some(None::<u8>).into(),
            1 => self.rng.i64(..).into(),
            2 => self.rng.u8(..3).into(),
            3 => u128::MAX.into(),
            4 => (self.rng.f32() - 0.5).into(),
            5 => Symbol("ÿ").into(),
            6 => OwnedValue::Blob(vec![0xFF, 0xFE, self.rng.u8(..)]),
            7 => self.any_entry()?.into(),
            8 => format!(
                "{} {}",
                "a long text that two versions share. ".repeat(len),
                self.rng.u8(..)
            )
            .into(),
            9 => self.rng.bool().into(),
            10 | 11 => OwnedValue::Array(parts(self)?),
            12 | 13 => OwnedValue::Dict(
                (b'a'..).map(|key| char::from(key).into()).zip(parts(self)?).collect(),
            ),
            14 => OwnedValue::Pairs(
                (0..)
                    .map(OwnedValue::from)
                    .zip(parts(self)?)
                    .chain([(9.into(), 9.into())])
                    .collect(),
            ),
            15 => {
                let (label, inside) = (self.rng.u32(..), self.value(depth + 1)?);
                self.tx
                    .add_loose_with(|me| value!({"label": label, "me": me, "data": inside}))?
                    .into()
            }
            _ => self
                .tx
                .add_blob(format!("{}{}", self.rng.u8(..), " ".repeat(len * 5000)).as_bytes())?
                .into(),
        })
    }

    /// Some place in an entry, or in a loose object that it reaches.
    fn any_place(&mut self, mut object: Ref) -> Result<(Ref, Path)> {
        let mut path = Path::new().key("data");
        while self.rng.u8(..5) > 0 {
            match self.tx.entry(object)?.get(&path).content() {
                Content::Array(array) if !array.is_empty() => {
                    path = path.index(self.rng.usize(..array.len()))
                }
                Content::Dict(_) => path = path.key(&self.rng.char('a'..='f').to_string()),
                Content::Pairs(_) => path = path.key(&self.rng.u8(..6).to_string()),
                Content::Ref(target)
                    if target.is_loose() && self.tx.entry(target)?.as_dict().is_some() =>
                {
                    (object, path) = (target, Path::new().key("data"));
                }
                _ => break,
            }
        }
        Ok((object, path))
    }

    fn edit(&mut self) -> Result<()> {
        let soup = self.any_soup()?;
        let new = self.value(0)?;
        let root = format!("root {}", self.rng.u8(..3));
        match (self.rng.u8(..24), self.any_entry()?) {
            (0, _) => self.tx.set_root(&root, &new),
            (1, _) => self.tx.remove_root(&root).map(drop),
            (2, _) => self.tx.set_info(soup, &new),
            (3, _) => self.tx.add_index(soup, Index::on("key").unique()),
            (4, _) => self.tx.collect().map(drop),
            (5..=9, _) | (_, None) => self
                .tx
                .add(
                    soup,
                    &value!({"label": self.rng.u32(..), "key": self.rng.u8(..40), "data": new}),
                )
                .map(drop),
            (10, Some(entry)) => self.tx.remove(entry).map(drop),
            (11 | 12, Some(entry)) => self.tx.set(entry, "key", &self.rng.u8(..40)),
            (choice, Some(entry)) => {
                let (object, path) = self.any_place(entry)?;
                match self.tx.entry(object)?.get(&path).as_array() {
                    Some(_) if choice > 18 => self.tx.push(object, &path, &new),
                    _ if choice > 15 && path.steps().len() > 1 => {
                        self.tx.remove_at(object, &path).map(drop)
                    }
                    _ => self.tx.set(object, &path, &new),
                }
            }
        }
    }
}

fn edit(tx: &mut Transaction, rng: &mut Rng) -> Result<()> {
    for _ in 0..rng.u8(1..20) {
        match (Editor { tx, rng }).edit() {
            Err(Error::Duplicate { .. }) => {}
            edited => edited?,
        }
    }
    Ok(())
}

fn for_each_seed(test: impl Fn(Copies, &mut Rng)) {
    let count = std::env::var("PROPTEST_CASES").map_or(60, |count| count.parse().unwrap());
    for seed in 0..count {
        println!("seed {seed}");
        let rng = &mut Rng::with_seed(seed);
        test(Copies::of(|tx| (0..3).try_for_each(|_| edit(tx, rng))), rng);
    }
}

#[test]
fn changesets_take_an_unchanged_copy_along_and_their_inverses_take_it_back() {
    for_each_seed(|Copies { here, there, .. }, rng| {
        let mut history = Vec::new();
        for turn in 0..5 {
            let [from, to] = if rng.bool() { [&here, &there] } else { [&there, &here] };
            let before = from.read().unwrap();
            let old = contents(from);
            let in_transaction = change(from, |tx| edit(tx, rng));
            let from_diff = before.diff(&from.read().unwrap()).unwrap().changeset().unwrap();
            let changeset = Changeset::from_bytes(
                if turn % 2 == 0 { in_transaction } else { from_diff }.as_bytes(),
            )
            .unwrap();
            assert_eq!(apply(to, &changeset), []);
            assert_eq!(contents(to), contents(from));
            history.push((old, changeset));
        }
        for (old, changeset) in history.into_iter().rev() {
            write(&here, Transaction::collect);
            assert_eq!(apply(&here, &changeset.inverted().unwrap()), []);
            assert_eq!(contents(&here), old);
        }
        assert_sound(&here);
    });
}

#[test]
fn joined_changesets_do_what_they_do_one_after_the_other() {
    for_each_seed(|Copies { here, there, .. }, rng| {
        let old = contents(&here);
        let all = (0..4).map(|_| change(&here, |tx| edit(tx, rng)));
        let joined = all.reduce(|first, next| first.joined(&next).unwrap()).unwrap();
        // The order of keys is not part of that promise.
        let unordered = |lines: Vec<String>| {
            let mut letters = Vec::from_iter(lines.concat().chars());
            letters.sort();
            String::from_iter(letters)
        };
        assert_eq!(apply(&there, &joined), []);
        assert!(unordered(contents(&there)) == unordered(contents(&here)));
        assert_eq!(apply(&there, &joined.inverted().unwrap()), []);
        assert!(unordered(contents(&there)) == unordered(old));
        assert!(joined.joined(&joined.inverted().unwrap()).is_ok());
    });
}

#[test]
fn any_changeset_merges_into_any_changed_copy_and_leaves_it_sound() {
    for_each_seed(|copies, rng| {
        for _ in 0..3 {
            let other = &mut rng.fork();
            let conflicts = copies.merge(
                |tx| edit(tx, rng).and_then(|()| tx.collect().map(drop)),
                |tx| edit(tx, other),
            );
            assert!(copies.here.read().unwrap().conflicts().unwrap().ends_with(&conflicts));
        }
    });
}

#[test]
fn every_step_is_undone_and_redone_exactly_through_collections_and_copies() {
    for_each_seed(|Copies { here, folder, .. }, rng| {
        let mut states = vec![contents(&here)];
        for _ in 0..5 {
            write(&here, |tx| {
                tx.record_undo("edits", "edit");
                tx.set_root("step", &states.len()).and_then(|()| edit(tx, rng))
            });
            states.push(contents(&here));
        }
        here.create_snapshot("all done").unwrap();
        let store = if rng.bool() {
            copy(&here, &folder, "backup")
        } else {
            let mut archive = Vec::new();
            here.write_archive(&mut archive).unwrap();
            smolsoup::Store::options()
                .tiny_page_size(16 << 10)
                .restore(folder.path().join("restored"), &archive[..])
                .unwrap()
        };
        for state in states.iter().rev().skip(1) {
            write(&store, Transaction::collect);
            assert_eq!(
                (store.undo("edits").unwrap().as_deref(), &contents(&store)),
                (Some("edit"), state)
            );
        }
        let store = copy(&store, &folder, "undone");
        for state in &states[1..] {
            write(&store, Transaction::collect);
            assert_eq!(
                (store.redo("edits").unwrap().as_deref(), &contents(&store)),
                (Some("edit"), state)
            );
        }
        assert_sound(&store);
    });
}
