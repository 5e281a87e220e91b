//! An archive holds all of a store.

use proptest::collection::vec;
use proptest::prelude::*;
use smolsoup::{Error, Index, OwnedValue, Ref, Soup, Transaction, value};

use crate::fixtures::{Site, archive_of, assert_sound, temporary};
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
        let (store, site) = (temporary(1024), Site::with_page_size(1024));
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

        let (old, mut new) = (store.read()?, restored.write()?);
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
}
