//! Random histories by two writers: live queries, reverted diffs and named snapshots against the store itself.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use smolsoup::{
    Condition, CopyOptions, Descending, Diff, Error, Field, Index, LiveQuery, OwnedValue, Query,
    Ref, Result, Soup, Store, Transaction, Traversal, View, value,
};

use crate::contents::{Contents, contents};
use crate::fixtures::{Site, archive_of, assert_sound};

const WORDS: [&str; 4] = ["leek", "pea", "bean", "kale"];

struct World {
    people: Soup,
    teams: Soup,
    rng: Rng,
}

impl World {
    fn found(store: &Store, seed: u64) -> Self {
        let mut tx = store.write().unwrap();
        let people = tx.soup("people").unwrap();
        let teams = tx.soup("teams").unwrap();
        tx.add_index(people, Index::on("age")).unwrap();
        tx.add_index(people, Index::on("seat").unique()).unwrap();
        tx.keep_times(people, true).unwrap();
        let mut world = Self { people, teams, rng: Rng::with_seed(seed) };
        (0..6).for_each(|rank| _ = tx.add(teams, &value!({"rank": rank})).unwrap());
        (0..220).for_each(|_| _ = world.add_person(&mut tx));
        tx.commit().unwrap();
        world
    }

    fn some(&mut self, view: &View, soup: Soup) -> Ref {
        let last = view.entries(soup).next_back().map_or(1, |last| last.unwrap().id());
        soup.reference(self.rng.u64(1..=last))
    }

    fn word(&mut self) -> &'static str {
        WORDS[self.rng.usize(..WORDS.len())]
    }

    fn add_person(&mut self, tx: &mut Transaction) -> Result<()> {
        let team = self.some(tx, self.teams);
        let tags = vec![self.word(), self.word()];
        let age = self.rng.u8(..40);
        let seat = self.rng.u32(..5000);
        tx.add(self.people, &value!({"age": age, "seat": seat, "team": team, "tags": tags, "home": {"zip": age % 7}})).map(drop)
    }

    /// A write that may well be refused.
    fn write(&mut self, tx: &mut Transaction) -> Result<()> {
        let [person, other, team] =
            [self.people, self.people, self.teams].map(|soup| self.some(tx, soup));
        let number = self.rng.u8(..40);
        let word = self.word();
        match self.rng.u8(..26) {
            0..3 => self.add_person(tx),
            3..5 => tx.remove(person).map(drop),
            5..8 => tx.set(person, "age", &number),
            8 => {
                tx.remove_at(person, ["age", "tags[0]", "home"][usize::from(number % 3)]).map(drop)
            }
            9 => tx.push(person, "tags", word),
            10 => tx.set(person, "team", &team),
            11 | 12 => tx.set(team, "rank", &(number % 6)),
            13 if number < 10 => tx.remove(team).map(drop),
            13 => tx.add(self.teams, &value!({"rank": number % 6})).map(drop),
            14 => {
                let seats: [OwnedValue; 2] = [
                    tx.entry(person)?.get("seat").decode()?,
                    tx.entry(other)?.get("seat").decode()?,
                ];
                tx.set(person, "seat", &())?;
                tx.set(other, "seat", &seats[0])?;
                tx.set(person, "seat", &seats[1])
            }
            15 | 16 => {
                let photo = tx.add_blob(&vec![number; usize::from(number) * 70][..])?;
                let home = tx.add_loose(&value!({"zip": number % 7, "photo": photo}))?;
                tx.set(person, "home", &home)
            }
            17 | 18 => {
                let loose = tx
                    .entries(self.people)
                    .flatten()
                    .filter_map(|entry| entry.get("home").as_reference());
                let home = self.rng.choice(Vec::from_iter(loose));
                home.map_or(Ok(()), |home| tx.set(home, "zip", &(number % 7)))
            }
            19 => tx.collect().map(drop),
            20 if number < 15 => tx.remove_root(word).map(drop),
            20 => tx.set_root(word, &value!({"n": number, "who": person})),
            21 => tx.set_info(self.teams, &value!({word: number})),
            22 => tx.set(
                person,
                "scores",
                &BTreeMap::from([(number % 3, 1), (number % 5 + 3, number)]),
            ),
            23 if tx.index(self.people, "tags").is_ok() => {
                tx.drop_index(self.people, "tags").map(drop)
            }
            23 => tx.add_index(self.people, Index::on("tags").each().named("tags")).map(drop),
            _ => {
                let soup: Soup = tx.soup(word)?;
                match number % 4 {
                    0 => tx.drop_soup(soup),
                    1 => tx.rename_soup(soup, self.word()).map(drop),
                    _ => tx.add(soup, &value!([number, person])).map(drop),
                }
            }
        }
    }

    fn commit(&mut self, store: &Store) -> Diff {
        let mut tx = store.write().unwrap();
        for _ in 0..[1, 1, 2, 5, 40][self.rng.usize(..5)] {
            _ = self.write(&mut tx);
        }
        tx.commit_with_diff().unwrap()
    }

    fn queries(&self) -> Vec<Query<'static>> {
        let all = || Query::on(self.people);
        vec![
            all(),
            all().ge("age", 10).order_by("age"),
            all().order_by(Descending("age")).order_by("seat").limit(5),
            all().order_by("age").reverse().limit(30),
            all().by_index("age").lt("age", 20).limit(1),
            all().eq("team.rank", 2),
            all().order_by("team.rank").limit(40),
            all()
                .matching(Condition::eq("home.zip", 3).or(Condition::has("tags", "pea")))
                .order_by("seat"),
            all().order_by(Field::Modified).reverse().limit(10),
            all().search("leek"),
            all().filter(|person| person.get("age").as_u64() > Some(30)).order_by("age").limit(8),
            Query::on(self.teams).referred_by(&all().lt("age", 2), "team"),
            Query::on(self.teams).reached(&Traversal::from(self.people.reference(1)).along("team")),
        ]
    }
}

/// A list on a screen, which reads an entry again only when it is told to.
struct Screen {
    query: Query<'static>,
    live: LiveQuery,
    list: Vec<Ref>,
    shown: BTreeMap<Ref, String>,
}

impl Screen {
    /// Gives how many entries have moved.
    fn follow(&mut self, store: &Store) -> usize {
        let now = store.read().unwrap();
        let mut move_count = 0;
        let Ok(afresh) = self.query.run(&now).iter().collect::<Result<Vec<_>>>() else {
            // A traversal's start has been removed.
            assert!(self.live.try_next().is_none_or(|update| update.is_err()));
            return 0;
        };
        while let Some(update) = self.live.try_next().transpose().unwrap() {
            assert!(update.removed.iter().all(|&(place, entry)| self.list[place] == entry));
            assert!(update.moved.iter().all(|moved| self.list[moved.from] == moved.entry));
            update.apply_to(&mut self.list);
            for &(place, entry) in update.inserted.iter().chain(&update.changed) {
                assert_eq!(self.list[place], entry);
                self.shown.insert(entry, update.snapshot.entry(entry).unwrap().value().to_string());
            }
            move_count += update.moved.len();
        }
        assert_eq!(
            self.list,
            Vec::from_iter(afresh.iter().map(|entry| entry.reference())),
            "{:?}",
            self.query
        );
        assert!(
            afresh.iter().all(|entry| self.shown[&entry.reference()] == entry.value().to_string())
        );
        assert_eq!(self.live.results(), self.list);
        move_count
    }
}

#[test]
fn following_a_live_querys_updates_always_equals_running_it_afresh() {
    let mut move_count = 0;
    for seed in 0..4 {
        let site = Site::with_page_size(2048);
        let writers = [site.open(), site.open()];
        let reader = Store::open_read_only(&site.path).unwrap();
        let mut world = World::found(&writers[0], seed);
        let listener = [&writers[0], &reader][seed as usize % 2];
        let screen = |query: Query<'static>| Screen {
            live: listener.live(query.clone()).unwrap(),
            query,
            list: Vec::new(),
            shown: BTreeMap::new(),
        };
        let mut screens: Vec<_> = world.queries().into_iter().map(screen).collect();
        for _ in 0..150 {
            let writer = &writers[world.rng.usize(..2)];
            world.commit(writer);
            for screen in screens.iter_mut().filter(|_| world.rng.u8(..4) > 0) {
                move_count += screen.follow(listener);
            }
        }
    }
    assert!(move_count > 500, "{move_count}");
}

fn try_revert(store: &Store, diff: &Diff) -> Result<Diff> {
    let mut tx = store.write()?;
    tx.revert(diff)?;
    tx.commit_with_diff()
}

fn now(store: &Store) -> Contents {
    contents(&store.read().unwrap()).unwrap()
}

#[test]
fn reverting_diffs_goes_back_through_every_earlier_state_and_forward_again() {
    for seed in 0..6 {
        let site = Site::with_page_size(2048);
        let writers = [site.open(), site.open()];
        let mut world = World::found(&writers[0], seed);
        let mut diffs: Vec<_> = (0..40).map(|round| world.commit(&writers[round % 2])).collect();
        for _ in ["undo", "redo"] {
            let revert = |diff: &Diff| {
                let writer = &writers[world.rng.usize(..2)];
                if world.rng.bool() {
                    let mut tx = writer.write().unwrap();
                    tx.collect().and_then(|_| tx.commit()).unwrap();
                }
                let reverse = try_revert(writer, diff).unwrap();
                assert_eq!(now(writer), contents(diff.before()).unwrap(), "seed {seed}");
                reverse
            };
            diffs = diffs.iter().rev().map(revert).collect();
            assert_sound(&writers[0]);
        }
        let whole = diffs[0].before().diff(&writers[0].read().unwrap()).unwrap();
        try_revert(&writers[1], &whole).unwrap();
        assert_eq!(now(&writers[0]), contents(whole.before()).unwrap(), "seed {seed}");
    }
}

#[test]
fn reverting_an_older_diff_is_refused_or_leaves_all_else_alone() {
    let mut reverted = 0;
    let mut refused = 0;
    for seed in 0..4 {
        let site = Site::with_page_size(2048);
        let store = site.open();
        let mut world = World::found(&store, seed);
        let mut diffs = Vec::new();
        for _ in 0..80 {
            diffs.push(world.commit(&store));
            let diff = &diffs[diffs.len().saturating_sub(world.rng.usize(1..8))];
            let last = store.read().unwrap();
            match try_revert(&store, diff) {
                Ok(_) => reverted += 1,
                Err(
                    Error::CannotRevert { .. } | Error::Duplicate { .. } | Error::SoupExists { .. },
                ) => {
                    refused += 1;
                    continue;
                }
                Err(other) => panic!("{other}"),
            }
            let states = [diff.before(), diff.after(), &last, &store.read().unwrap()];
            let ids: BTreeSet<_> =
                states.iter().flat_map(|state| state.query(world.people).ids().unwrap()).collect();
            for (id, key) in
                ids.into_iter().flat_map(|id| ["age", "seat", "tags", "team"].map(|key| (id, key)))
            {
                let text = |view: &View| {
                    view.get(world.people.reference(id))
                        .unwrap()
                        .map(|entry| entry.get(key).to_string())
                };
                let [before, after, last, now] = states.map(|state| text(state));
                assert_eq!(
                    now,
                    if before == after { last } else { before },
                    "seed {seed}: people/{id} at {key}"
                );
            }
        }
        assert_sound(&store);
    }
    assert!(reverted > 50 && refused > 50, "{reverted} and {refused}");
}

/// With the times, which only a restore brings back.
fn exactly(view: &View, people: Soup) -> (Contents, Vec<u64>) {
    (contents(view).unwrap(), view.query(people).order_by(Field::Modified).ids().unwrap())
}

fn assert_archive_keeps_snapshots(store: &Store) {
    let site = Site::with_page_size(2048);
    let archive = archive_of(store);
    let restored = site.options.restore(&site.path, archive.as_bytes()).unwrap();
    assert_sound(&restored);
    assert!(archive_of(&restored) == archive);
    assert_eq!(restored.snapshots().unwrap(), store.snapshots().unwrap());
    let exactly = |view: &View| exactly(view, view.soup("people").unwrap());
    assert_eq!(exactly(&restored.read().unwrap()), exactly(&store.read().unwrap()));
    for snapshot in store.snapshots().unwrap() {
        let [old, new] =
            [store, &restored].map(|store| store.read_snapshot(&snapshot.name).unwrap());
        assert_eq!(exactly(&new), exactly(&old));
    }
}

#[test]
fn named_snapshots_stay_what_they_were_through_restores_compactions_backups_and_archives() {
    for seed in 0..4 {
        let site = Site::with_page_size(2048);
        let mut store = site.open();
        let mut world = World::found(&store, seed);
        let mut kept = BTreeMap::new();
        let (people, mut highest_ids) =
            (world.people, std::collections::HashMap::<Soup, u64>::new());
        for _ in 0..60 {
            let diff = world.commit(&store);
            for soup in diff.after().soups() {
                let highest = highest_ids.entry(soup).or_default();
                let ids = diff.after().query(soup).ids().unwrap();
                let was_there = |id: &u64| diff.before().contains(soup.reference(*id)).unwrap();
                assert!(
                    ids.iter().all(|id| was_there(id) || *id > *highest),
                    "an id is given out again"
                );
                *highest = ids.last().copied().unwrap_or(0).max(*highest);
            }
            drop(diff);
            let name = world.word();
            let state = exactly(&store.read().unwrap(), people);
            match (world.rng.u8(..8), kept.contains_key(name)) {
                (..4, false) => {
                    _ = (store.create_snapshot(name).unwrap(), kept.insert(name, state))
                }
                (0, true) => _ = (store.drop_snapshot(name).unwrap(), kept.remove(name)),
                (1 | 2, true) => {
                    store.restore_snapshot(name).unwrap();
                    assert_eq!(exactly(&store.read().unwrap(), people), kept[name], "seed {seed}");
                }
                (4 | 5, _) => {
                    let copying = CopyOptions::new().files(site.options.clone());
                    let backup = site.path.with_extension("copy");
                    if world.rng.bool() {
                        drop(store);
                        copying.compact(&site.path).unwrap();
                    } else {
                        copying.backup(&store, &backup).unwrap();
                        drop(store);
                        std::fs::rename(backup, &site.path).unwrap();
                    }
                    store = site.open();
                    assert_eq!(exactly(&store.read().unwrap(), people), state, "seed {seed}");
                    assert_sound(&store);
                }
                (6, _) => assert_archive_keeps_snapshots(&store),
                _ => {}
            }
            let reader = Store::open_read_only(&site.path).unwrap();
            assert_eq!(reader.snapshots().unwrap().len(), kept.len());
            for (name, state) in &kept {
                assert_eq!(
                    exactly(&reader.read_snapshot(name).unwrap(), people),
                    *state,
                    "seed {seed}"
                );
            }
        }
        assert_sound(&store);
    }
}
