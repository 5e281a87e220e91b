//! Keys, copies of encrypted stores, and the budget of plaintext.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use smolsoup::{
    Aggregate, CopyOptions, Dialect, ErrorKind, Index, Key, OwnedValue, Query, Soup, Store, value,
};

use crate::fixtures::{Site, archive_of, assert_sound, fill, key, pages_of, person};

fn password(text: &str) -> Key {
    Key::password_with_cost(text, 1, 1)
}

#[test]
fn a_wrong_or_missing_key_says_so_and_changes_nothing() {
    let site = Site::new().with_key(Some(password("leek")));
    let plain = Site::new();
    [&site, &plain].iter().for_each(|site| drop(fill(&site.open(), 10)));
    for (site, key, phrase) in [
        (&site, None, "Give its password"),
        (&site, Some(password("Leek")), "a password other than"),
        (&site, key(), "a password, and not with a key"),
        (&plain, site.key.clone(), "is not encrypted"),
    ] {
        let before = site.bytes();
        let options = Store::options().key(key);
        let output = site.path.with_extension("out");
        let copy = || CopyOptions::new().files(options.clone());
        for error in [
            options.open(&site.path).unwrap_err(),
            options.open_or_create(&site.path).unwrap_err(),
            options.open_read_only(&site.path).unwrap_err(),
            copy().compact(&site.path).unwrap_err(),
            copy().salvage(&site.path, &output).unwrap_err(),
        ] {
            assert!(
                error.kind() == ErrorKind::Key && error.to_string().contains(phrase),
                "{error}"
            );
        }
        assert!(site.bytes() == before && !output.exists());
    }
    assert!(!format!("{:?}", site.options).contains("leek"));
    for unusable in [
        password(""),
        Key::password_with_cost("leek", 1025, 1),
        Key::password_with_cost("leek", 1, 0),
    ] {
        assert_eq!(
            Store::options().key(unusable).temporary().unwrap_err().kind(),
            ErrorKind::BadInput
        );
    }
}

#[test]
fn a_new_password_keeps_a_raised_cost_unless_it_is_given_another() {
    const COST_AT: usize = 512 + 28;
    let site = Site::new().with_key(Some(Key::password_with_cost("leek", 65, 1)));
    let cost = || {
        let number = |at: usize| u32::from_le_bytes(*site.bytes()[at..].first_chunk().unwrap());
        (number(COST_AT) >> 10, number(COST_AT + 4))
    };
    site.open().change_key(&Key::password("onion")).unwrap();
    assert_eq!(cost(), (65, 3));

    let files = |password| site.options.clone().key(Key::password(password));
    CopyOptions::new()
        .files(files("onion"))
        .encrypt(Key::password("garlic"))
        .compact(&site.path)
        .unwrap();
    assert_eq!(cost(), (65, 3));
    files("garlic").open(&site.path).unwrap().change_key(&password("chives")).unwrap();
    assert_eq!(cost(), (1, 1));
}

#[test]
fn a_new_key_rewrites_no_data_and_open_stores_go_on() {
    let site = Site::new().with_key(key());
    let store = site.open();
    let other = site.open();
    let copy = site.path.with_extension("copy");
    fill(&store, 2000);
    let written = site.io.written_bytes.load(Relaxed);
    store.change_key(&password("new")).unwrap();
    assert!(site.io.written_bytes.load(Relaxed) - written < 1024);

    fill(&other, 1);
    other.backup(&copy).unwrap();
    for path in [&site.path, &copy] {
        assert_eq!(site.options.open(path).unwrap_err().kind(), ErrorKind::Key);
        let reopened = Store::options().key(Key::password("new")).open(path).unwrap();
        assert_eq!(archive_of(&reopened), archive_of(&store));
        assert_sound(&reopened);
    }
    assert_eq!(
        Store::temporary().unwrap().change_key(&password("new")).unwrap_err().kind(),
        ErrorKind::Key
    );
}

#[test]
fn a_store_is_encrypted_and_decrypted_with_its_snapshots_and_references() {
    let site = Site::with_page_size(4096);
    let store = site.open();
    let keyed = site.options.clone().key(key());
    let (_, people) = fill(&store, 300);
    store.create_snapshot("before").unwrap();
    let mut tx = store.write().unwrap();
    tx.set(people[7], "age", &200).unwrap();
    let blob = tx.add_blob(&[5; 20_000][..]).unwrap();
    tx.set_root("blob", &blob).and_then(|()| tx.commit()).unwrap();
    let archive = archive_of(&store);
    drop(store);

    for (options, change, after) in [
        (&site.options, CopyOptions::new().encrypt(key().unwrap()), &keyed),
        (&keyed, CopyOptions::new(), &keyed),
        (&keyed, CopyOptions::new().decrypt(), &site.options),
    ] {
        change.files(options.clone()).compact(&site.path).unwrap();
        let store = after.open(&site.path).unwrap();
        assert_eq!(archive_of(&store), archive);
        assert_eq!(
            store.read_snapshot("before").unwrap().load(people[7]).unwrap(),
            Some(person(8))
        );
        assert_sound(&store);
    }
}

#[test]
fn a_read_decrypts_only_what_it_needs() {
    let site = Site::new().with_key(key());
    let (_, people) = fill(&site.open(), 20_000);
    let store = site.open();
    assert_eq!(store.read().unwrap().load(people[12_345]).unwrap(), Some(person(12_346)));
    assert!(
        (1..128 << 10).contains(&store.plaintext_bytes()) && store.file_bytes().unwrap() > 2 << 20
    );
}

#[test]
fn a_first_read_is_right_wherever_a_frame_ends() {
    let long_values = |n: u64| {
        let text = |letter: &str| format!("{n:04}{}", letter.repeat(2100 + n as usize % 7));
        value!({"a": text("a"), "list": (0..600).map(|own| value!(own % 7 == 0)).collect::<OwnedValue>(), "b": [text("b"), text("cd")]})
    };
    let site = Site::with_page_size(64 << 20).with_key(key());
    let mut tx = site.open().write().unwrap();
    let values: Soup = tx.soup("values").unwrap();
    for n in 1..=5000 {
        tx.add(values, &long_values(n)).unwrap();
    }
    // The same for the header of a long table.
    for pad in 4060..4100 {
        let numbers: Soup = tx.soup(&format!("numbers {pad}")).unwrap();
        tx.add(numbers, &value!(" ".repeat(pad))).unwrap();
        (2..=3000).for_each(|n| _ = tx.add(numbers, &value!(n)).unwrap());
    }
    tx.commit().unwrap();

    let afresh = || site.options.open_read_only(&site.path).unwrap().read().unwrap();
    let blocks = afresh().page_blocks(pages_of(&afresh(), values)[0].number).unwrap();
    let long_starts =
        blocks.iter().filter(|block| block.bytes > 2100).map(|block| block.offset % 4096);
    assert!(BTreeSet::from_iter(long_starts).is_superset(&(4091..4096).collect()));
    for n in 1..=5000 {
        assert!(afresh().load(values.reference(n)).unwrap() == Some(long_values(n)), "{n}");
    }
    for (pad, id) in (4060..4100).flat_map(|pad| [2, 1020, 3000].map(|id| (pad, id))) {
        let snapshot = afresh();
        let numbers: Soup<u64> = snapshot.soup(&format!("numbers {pad}")).unwrap();
        assert_eq!(snapshot.load(numbers.reference(id)).unwrap(), Some(id));
    }
}

const BUDGET: u64 = 512 << 10;

/// What `work` gives. The plaintext in memory must keep to the budget meanwhile.
#[track_caller]
fn within_budget<T>(store: &Store, work: impl FnOnce() -> smolsoup::Result<T>) -> T {
    let is_done = AtomicBool::new(false);
    let caller = std::panic::Location::caller();
    std::thread::scope(|scope| {
        let peak = scope.spawn(|| {
            let samples = std::iter::repeat_with(|| store.plaintext_bytes())
                .take_while(|_| !is_done.load(Relaxed));
            samples.inspect(|_| std::thread::yield_now()).max().unwrap_or(0)
        });
        let result = work();
        is_done.store(true, Relaxed);
        let peak = peak.join().unwrap().max(store.plaintext_bytes());
        assert!(peak <= BUDGET, "{peak} bytes at {caller}");
        result.unwrap()
    })
}

#[test]
fn work_on_a_whole_store_keeps_to_the_budget_and_gives_the_same_results() {
    let sites = [Site::with_page_size(8192), Site::with_page_size(8192).with_key(key())];
    let results = sites.each_ref().map(|site| {
        let store =
            site.options.clone().plaintext_budget(BUDGET as usize).create(&site.path).unwrap();
        let people: Soup = within_budget(&store, || {
            let mut tx = store.write()?;
            let people = tx.soup("people")?;
            for n in 1..=30_000 {
                let friend = people.reference(n / 2 + 1);
                let note = tx.add_loose(&person(n * 7))?;
                tx.add(people, &value!({"own": person(n), "friend": friend, "note": note}))?;
            }
            tx.commit().map(|()| people)
        });
        assert!(store.file_bytes().unwrap() > 12 * BUDGET);
        within_budget(&store, || {
            let mut tx = store.write()?;
            tx.add_index(people, Index::on("own.email").unique())?;
            tx.add_index(people, Index::on("own.age"))?;
            (1..30_000).step_by(37).try_for_each(|id| tx.set(people.reference(id), "note", &()))?;
            assert_eq!(tx.collect()?, 811);
            tx.commit()
        });
        within_budget(&store, || {
            (1..30_000).step_by(53).try_for_each(|id| {
                let mut tx = store.write()?;
                tx.set(people.reference(id), "own.score", &1).and_then(|()| tx.commit_deferred())
            })
        });
        assert!(within_budget(&store, || store.check()).problems.is_empty());
        within_budget(&store, || store.stats());
        within_budget(&store, || store.backup(site.path.with_extension("copy")));
        let mut export = Vec::new();
        let mut archive = Vec::new();
        within_budget(&store, || store.read()?.export_json(people, Dialect::Plain, &mut export));
        within_budget(&store, || store.write_archive(&mut archive));
        let totals = || [Aggregate::sum("own.score"), Aggregate::max("friend.own.name")];
        let groups =
            within_budget(&store, || store.read()?.query(people).group_by("own.age", totals()));
        let some = within_budget(&store, || {
            store
                .read()?
                .query(people)
                .range("own.age", 10..80)
                .order_by("own.age")
                .limit(20_000)
                .aggregate(totals())
        });
        let count = within_budget(&store, || {
            store.read()?.query(people).eq("own.address.zip", 10_001).count()
        });
        within_budget(&store, || {
            let snapshot = store.read()?;
            (18..38).try_for_each(|age| {
                snapshot.query(people).eq("own.age", age).aggregate(totals()).map(drop)
            })
        });
        let befriended = Query::on(people).referred_by(&Query::on(people), "friend");
        assert_eq!(within_budget(&store, || befriended.run(&*store.read()?).count()), 15_001);
        let found = within_budget(&store, || {
            store.read()?.query(people).search_in([("own.name", 1.0)], "person 77").count()
        });
        assert!(found > 0);
        within_budget(&store, || store.read()?.query(people).order_by("own.email").ids());
        within_budget(&store, || store.read()?.query(people).eq("friend.own.age", 30).count());
        within_budget(&store, || {
            let mut tx = store.write()?;
            tx.set(people.reference(1), "own.age", &31)?;
            tx.query(people).ne("friend.own.name", "").aggregate(totals())?;
            tx.query(people).ge("own.age", 0).ne("own.name", "").count()
        });
        within_budget(&store, || {
            store.create_snapshot("before")?;
            let mut tx = store.write()?;
            for id in (1..30_000).step_by(29) {
                tx.set(people.reference(id), "own.score", &2)?;
            }
            tx.commit_and_compact()
        });
        let differences = within_budget(&store, || {
            let diff = store.read_snapshot("before")?.diff(&store.read()?)?;
            diff.iter().try_fold(0, |count, difference| difference.map(|_| count + 1))
        });
        assert!(differences > 1000);
        within_budget(&store, || store.write_archive(&mut Vec::new()));
        within_budget(&store, || store.backup(site.path.with_extension("both")));
        within_budget(&store, || store.restore_snapshot("before"));
        let rare = || Query::on(people).eq("own.address.zip", 10_002);
        let mut live = within_budget(&store, || store.live(rare().order_by("own.name").limit(5)));
        let first = Vec::from_iter(
            live.next().unwrap().unwrap().inserted.iter().map(|(_, entry)| entry.id()),
        );
        drop(live);
        let removed = within_budget(&store, || store.write()?.remove_where(&rare()));
        let copy = site.options.open(site.path.with_extension("copy")).unwrap();
        assert!(
            archive_of(&copy).as_bytes() == archive && copy.check().unwrap().problems.is_empty()
        );

        // What a snapshot has lent out stays until it is dropped.
        let snapshot = store.read().unwrap();
        let names: Vec<_> = snapshot
            .entries(people)
            .map(|entry| entry.unwrap().get("own").get("name").as_str().unwrap())
            .collect();
        assert!(names.iter().zip(1..).all(|(name, n)| *name == format!("Person number {n}")));
        assert_eq!(store.plaintext_bytes() > BUDGET, store.is_encrypted());
        drop(snapshot);
        assert!(store.plaintext_bytes() <= BUDGET);
        (export, archive, groups, some, count, first, removed)
    });
    assert!(results[0] == results[1]);
}
