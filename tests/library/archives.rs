//! An archive holds all of a store.

use proptest::collection::vec;
use proptest::prelude::*;
use smolsoup::{Error, Index, OwnedValue, Ref, Soup, Store, Transaction, value};

use crate::fixtures::{Site, archive_of, assert_sound, fill, temporary};
use crate::strategies::{key, seeded, value as any_value};

#[derive(Clone, Debug)]
enum Step {
    Add(OwnedValue),
    AddLoose(OwnedValue),
    AddBlob(usize),
    Link { from: usize, to: usize, is_weak: bool },
    Root(String, usize),
    Remove(usize),
    Info(OwnedValue),
    Index(Index),
    KeepTimes,
    Drop,
}

fn step() -> impl Strategy<Value = Step> {
    let indexes = vec![Index::on("v").folded(), Index::words(), Index::on("v").each().then("to")];
    prop_oneof![
        5 => any_value().prop_map(Step::Add),
        4 => any_value().prop_map(Step::AddLoose),
        1 => prop_oneof![0..100_usize, 0..120_000_usize].prop_map(Step::AddBlob),
        8 => any::<(usize, usize, bool)>()
            .prop_map(|(from, to, is_weak)| Step::Link { from, to, is_weak }),
        2 => (key(), any::<usize>()).prop_map(|(name, to)| Step::Root(name, to)),
        2 => any::<usize>().prop_map(Step::Remove),
        1 => any_value().prop_map(Step::Info),
        1 => proptest::sample::select(indexes).prop_map(Step::Index),
        1 => prop_oneof![Just(Step::KeepTimes), Just(Step::Drop)],
    ]
}

/// A step that is refused, such as a link from an object that is gone, changes nothing.
fn take(
    tx: &mut Transaction,
    soup: Soup,
    objects: &mut Vec<Ref>,
    step: Step,
) -> smolsoup::Result<()> {
    let pick = |choice: usize| objects[choice % objects.len()];
    match step {
        Step::Add(value) => objects.push(tx.add(soup, &value!({"v": value}))?),
        Step::AddLoose(value) => objects.push(tx.add_loose(&value!({"v": value}))?),
        Step::AddBlob(len) => objects.push(tx.add_blob(&vec![len as u8; len][..])?.cast()),
        Step::Link { from, to, is_weak: true } => {
            tx.push(pick(from), "to", pick(to).downgrade())?
        }
        Step::Link { from, to, .. } => tx.push(pick(from), "to", pick(to))?,
        Step::Root(name, to) => tx.set_root(&name, &pick(to))?,
        Step::Remove(choice) => _ = tx.remove(pick(choice))?,
        Step::Info(value) => tx.set_info(soup, &value)?,
        Step::Index(index) => tx.add_index(soup, index)?,
        Step::KeepTimes => tx.keep_times(soup, true)?,
        Step::Drop => tx.drop_soup(soup)?,
    }
    Ok(())
}

proptest! {
    #![proptest_config(seeded(120))]

    #[test]
    fn a_restored_store_has_the_same_objects_and_archive_and_reuses_no_id(
        steps in vec((proptest::sample::select(vec!["a", "b", "\"é\n"]), step()), 0..60),
        cut in any::<usize>(),
    ) {
        let store = temporary(1024);
        let site = Site::with_page_size(1024);
        let mut tx = store.write()?;
        let mut objects = vec![tx.add_loose(&value!({}))?];
        for (name, step) in steps {
            let soup = tx.soup(name)?;
            _ = take(&mut tx, soup, &mut objects, step);
        }
        tx.collect()?;
        tx.commit()?;

        let archive = archive_of(&store);
        let cut_off = &archive.as_bytes()[..cut % (archive.len() - 1)];
        let refusal = site.options.restore(&site.path, cut_off);
        prop_assert!(matches!(refusal, Err(Error::Json { .. })), "{:?}", refusal);
        prop_assert!(!site.path.exists());

        let restored = site.options.restore(&site.path, archive.as_bytes())?;
        assert_sound(&restored);
        prop_assert_eq!(archive_of(&restored), archive);

        let old = store.read()?;
        let mut new = restored.write()?;
        for object in objects.into_iter().filter(|object| old.contains(*object).unwrap()) {
            let twin = new.entry(object.to_string().parse::<Ref>()?)?;
            prop_assert_eq!(twin.to_json()?, old.entry(object)?.to_json()?);
        }
        let mut old = store.write()?;
        for name in ["a", "b"] {
            let [old, new] = [&mut old, &mut new].map(|tx| {
                let soup = tx.soup(name).unwrap();
                [tx.add(soup, &0).unwrap().id(), tx.add_loose(&0).unwrap().id()]
            });
            prop_assert_eq!(old, new);
        }
    }

    #[test]
    fn each_named_snapshot_of_a_restored_store_is_what_it_was(
        states in vec(vec((proptest::sample::select(vec!["a", "b"]), step()), 0..20), 1..5),
        goes_back in vec(proptest::option::weighted(0.3, any::<usize>()), 5),
    ) {
        let store = Site::with_page_size(1024);
        let site = Site::with_page_size(1024);
        let original = store.open();
        let path = &store.path;
        let mut objects = Vec::new();
        for (number, steps) in states.into_iter().enumerate() {
            let mut tx = original.write()?;
            objects.push(tx.add_loose(&value!({}))?);
            for (name, step) in steps {
                let soup = tx.soup(name)?;
                _ = take(&mut tx, soup, &mut objects, step);
            }
            tx.commit()?;
            original.create_snapshot(&number.to_string())?;
            if let Some(choice) = goes_back[number] {
                original.restore_snapshot(&(choice % (number + 1)).to_string())?;
            }
        }
        let archive = archive_of(&original);
        let restored = site.options.restore(&site.path, archive.as_bytes())?;
        assert_sound(&restored);
        prop_assert_eq!(archive_of(&restored), archive);
        prop_assert_eq!(restored.snapshots()?, original.snapshots()?);
        // An archive of one state is written in full, and so does not depend on any difference.
        for snapshot in original.snapshots()? {
            let [old, new] = [path, &site.path].map(|path| Store::open_snapshot(path, &snapshot.name));
            prop_assert_eq!(archive_of(&new?), archive_of(&old?));
        }
    }
}

#[test]
fn a_named_snapshot_adds_only_its_changes_to_an_archive_and_to_the_restored_store() {
    let site = Site::with_page_size(64 << 10);
    let restored = Site::with_page_size(64 << 10);
    let store = site.open();
    let (people, all) = fill(&store, 5000);
    let mut tx = store.write().unwrap();
    tx.add_index(people, Index::on("email").unique()).unwrap();
    tx.commit().unwrap();
    let alone = archive_of(&store).len();
    for (n, pair) in all.chunks(2).take(10).enumerate() {
        store.create_snapshot(&format!("before exchange {n}")).unwrap();
        let mut tx = store.write().unwrap();
        let emails = [pair[0], pair[1]]
            .map(|person| tx.entry(person).unwrap().get("email").decode::<String>().unwrap());
        tx.set(pair[0], "email", "none").unwrap();
        tx.set(pair[1], "email", &emails[0]).unwrap();
        tx.set(pair[0], "email", &emails[1]).unwrap();
        tx.commit().unwrap();
    }
    let archive = archive_of(&store);
    assert!(archive.len() < alone + 10_000);
    let restored = restored.options.restore(&restored.path, archive.as_bytes()).unwrap();
    assert!(restored.file_bytes().unwrap() < store.file_bytes().unwrap());
    assert_sound(&restored);
    restored.restore_snapshot("before exchange 0").unwrap();
    let view = restored.read().unwrap();
    let first = view
        .index(view.soup::<()>("people").unwrap(), "email")
        .unwrap()
        .get("person.1@example.org");
    assert_eq!(first.unwrap().unwrap().id(), 1);
}
