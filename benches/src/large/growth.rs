//! Jobs that are easy to make quadratic, each at one size and at ten times that.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use smolsoup::{Index, OwnedValue, Query, Ref, Soup, Store, Transaction, value};

use super::GROWTH;
use super::small_changes::{
    self, ADD_INTEGER_KEY, INSERT_ELEMENT, REMOVE_INTEGER_KEY, REMOVE_TEXT_KEY, SET_INTEGER_KEY,
    SET_TEXT_KEY, change, change_and_undo, integer_map, list, text_map,
};
use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::stores::Smolsoup;
use crate::timing::timed;

/// Sets up a job of this size, and gives the seconds that the job itself takes.
type Case = fn(&Store, u64) -> Result<f64>;

/// Each has its smaller size. A cost that is `flat` should not grow with that size at all.
const CASES: [(&str, u64, Case); 30] = [
    ("savepoints", 100, savepoints),
    ("pushes", 1_000, |store, count| pushes(store, count, Index::on("tags").each())),
    ("pushes-of-words", 1_000, |store, count| pushes(store, count, Index::words())),
    ("pushes-to-a-set", 10_000, pushes_to_a_set),
    ("check-past-the-budget", 50_000, |_, count| check_past_the_budget(count)),
    ("set-beside-text-flat", 5_000, |store, bytes| {
        set_beside_text(store, bytes, Index::words_in(["body"]))
    }),
    ("set-among-text-flat", 5_000, |store, bytes| set_beside_text(store, bytes, Index::words())),
    ("set-element-flat", 1_000, |store, len| set_element(store, len, Index::on("tags").each())),
    ("set-in-text-flat", 1_000, |store, len| set_element(store, len, Index::words())),
    ("resumed-cursor", 40_000, resumed_cursor),
    ("add-and-count", 1_200, add_and_count),
    ("commit-beside-soups-flat", 1_000, |store, count| commit_beside_soups(store, count, 0)),
    ("commit-beside-readers-flat", 1_000, |store, count| commit_beside_soups(store, count, 2)),
    ("drop-soups", 1_000, |store, count| each_soup(store, count, |tx, soup| tx.drop_soup(soup))),
    ("keep-times", 500, |store, count| {
        each_soup(store, count, |tx, soup| tx.keep_times(soup, true))
    }),
    ("move-entry-flat", 100_000, move_entry),
    ("update-map", 100_000, update_map),
    ("load-and-replace-map", 100_000, load_and_replace_map),
    ("equal-upserts", 6_300, equal_upserts),
    ("set-root-with-subscriber-flat", 10_000, small_changes::set_root_with_subscriber),
    ("replace-loose-beside-soups-flat", 10_000, small_changes::replace_loose_object),
    ("remove-beside-rules-flat", 50, small_changes::remove_beside_rules),
    ("push-link-and-undo-flat", 50_000, small_changes::push_link_and_undo),
    ("set-integer-key-flat", 100_000, |store, len| {
        change(store, len, integer_map, SET_INTEGER_KEY)
    }),
    ("add-integer-key", 100_000, |store, len| change(store, len, integer_map, ADD_INTEGER_KEY)),
    ("undo-set-text-key-flat", 100_000, |store, len| {
        change_and_undo(store, len, text_map, SET_TEXT_KEY)
    }),
    ("undo-remove-text-key-flat", 100_000, |store, len| {
        change_and_undo(store, len, text_map, REMOVE_TEXT_KEY)
    }),
    ("undo-set-integer-key-flat", 100_000, |store, len| {
        change_and_undo(store, len, integer_map, SET_INTEGER_KEY)
    }),
    ("undo-remove-integer-key", 100_000, |store, len| {
        change_and_undo(store, len, integer_map, REMOVE_INTEGER_KEY)
    }),
    ("undo-insert-element-flat", 100_000, |store, len| {
        change_and_undo(store, len, list, INSERT_ELEMENT)
    }),
];

pub fn tenfold(bench: &Bench) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (name, size, case) in CASES {
        let measure = |size| {
            let folder = bench.folder()?;
            case(&Store::create(folder.path().join("growth.soup"))?, size)
        };
        let size = bench.scaled(size);
        let small = measure(size)?;
        let large = measure(size * GROWTH)?;
        figures.push(Figure::ours(&format!("growth-time/{name}"), large, Unit::Milliseconds));
        figures.push(Figure::ours(&format!("growth/{name}"), large / small, Unit::Ratio));
    }
    Ok(figures)
}

fn seconds(job: impl FnOnce() -> Result<()>) -> Result<f64> {
    Ok(timed(job)?.1)
}

fn indexed(store: &Store, index: Index) -> Result<(Transaction, Soup)> {
    let mut tx = store.write()?;
    let soup = tx.soup("things")?;
    tx.add_index(soup, index)?;
    Ok((tx, soup))
}

fn savepoints(store: &Store, depth: u64) -> Result<f64> {
    fn nest(tx: &mut Transaction, soup: Soup, depth: u64) -> Result<()> {
        let mut undone = tx.savepoint();
        undone.add(soup, &value!({"n": depth}))?;
        if depth > 0 { nest(&mut undone, soup, depth - 1) } else { Ok(()) }
    }
    let (mut tx, soup) = indexed(store, Index::on("n"))?;
    let time = seconds(|| nest(&mut tx, soup, depth))?;
    ensure!(tx.query(soup).ge("n", 0).count()? == 0, "a rollback left keys");
    Ok(time)
}

fn pushes(store: &Store, count: u64, index: Index) -> Result<f64> {
    let (mut tx, soup) = indexed(store, index)?;
    let entry = tx.add(soup, &value!({}))?;
    let time =
        seconds(|| Ok((0..count).try_for_each(|n| tx.push(entry, "tags", format!("tag {n}")))?))?;
    let last = format!("tag {}", count - 1);
    ensure!(tx.query(soup).has("tags", &last).whole_words(&last).count()? == 1, "a tag is lost");
    Ok(time)
}

fn pushes_to_a_set(store: &Store, count: u64) -> Result<f64> {
    #[derive(Default, serde::Serialize, serde::Deserialize, smolsoup::Object)]
    struct Post {
        likes: std::collections::BTreeSet<u64>,
    }
    let posts = store.declare::<Post>("posts")?;
    let mut tx = store.write()?;
    let post = tx.add(posts, &Post::default())?;
    let time = seconds(|| Ok((0..count).try_for_each(|n| tx.push(post, "likes", n))?))?;
    ensure!(tx.push(post, "likes", 0).is_err(), "a set took an element twice");
    Ok(time)
}

/// The larger store does not fit in its budget of plaintext.
fn check_past_the_budget(count: u64) -> Result<f64> {
    let store = Smolsoup::encrypted().page_size(1 << 20).plaintext_budget(32 << 20).temporary()?;
    let ((mut tx, soup), mut rng) =
        (indexed(&store, Index::on("key"))?, fastrand::Rng::with_seed(0));
    (0..count).try_for_each(|_| {
        tx.add(soup, &value!({"key": format!("{:x}", rng.u128(..))})).map(drop)
    })?;
    tx.commit()?;
    let (report, time) = timed(|| Ok(store.check()?))?;
    ensure!(report.problems.is_empty(), "the store is not sound");
    Ok(time)
}

fn set_beside_text(store: &Store, text_bytes: u64, index: Index) -> Result<f64> {
    let (mut tx, soup) = indexed(store, index)?;
    let body: String = (0..text_bytes / 10).map(|n| format!("word{n:05} ")).collect();
    let entry = tx.add(soup, &value!({"body": body, "done": false}))?;
    seconds(|| Ok((0..1000).try_for_each(|n| tx.set(entry, "done", &(n % 2 == 0)))?))
}

fn set_element(store: &Store, len: u64, index: Index) -> Result<f64> {
    let (mut tx, soup) = indexed(store, index)?;
    let entry =
        tx.add(soup, &value!({"tags": ((0..len).map(|n| format!("tag{n}")).collect::<Vec<_>>())}))?;
    tx.commit()?;
    let mut tx = store.write()?;
    let time =
        seconds(|| Ok((0..1000).try_for_each(|n| tx.set(entry, "tags[0]", format!("new{n}")))?))?;
    ensure!(tx.query(soup).has("tags", "new999").words("new999").count()? == 1, "a tag is lost");
    Ok(time)
}

fn resumed_cursor(store: &Store, count: u64) -> Result<f64> {
    let (mut tx, soup) = indexed(store, Index::on("n"))?;
    (0..count).try_for_each(|n| tx.add(soup, &value!({"n": n})).map(drop))?;
    tx.commit()?;
    let mut cursor = Query::on(soup).order_by("n").cursor();
    let mut seen = 0;
    let time = seconds(|| {
        for _ in 0..count.div_ceil(1000) {
            let mut tx = store.write()?;
            for _ in 0..1000 {
                let Some(entry) = cursor.next(&tx)? else { break };
                tx.set(entry.reference(), "seen", &true)?;
                seen += 1;
            }
            tx.commit_deferred()?;
        }
        Ok(())
    })?;
    ensure!(seen == count, "the cursor gave {seen} of {count}");
    Ok(time)
}

fn add_and_count(store: &Store, count: u64) -> Result<f64> {
    let (mut tx, soup) = indexed(store, Index::on("n"))?;
    seconds(|| {
        (1..=count).try_for_each(|n| {
            tx.add(soup, &value!({"n": (n * 7919 % 1000)}))?;
            ensure!(tx.query(soup).ge("n", 0).count()? == n, "a wrong count");
            Ok(())
        })
    })
}

fn with_soups(store: &Store, count: u64) -> Result<Vec<Soup>> {
    let mut tx = store.write()?;
    let soups = (0..count).map(|n| {
        let soup = tx.soup(&format!("soup {n}"))?;
        tx.add(soup, &value!(n)).map(|_| soup)
    });
    let soups = soups.collect::<Result<_, _>>()?;
    tx.commit()?;
    Ok(soups)
}

/// Each reader has the file open by itself, as another process would, and holds the latest commit.
fn commit_beside_soups(store: &Store, count: u64, readers: usize) -> Result<f64> {
    let soup = with_soups(store, count)?[0];
    let mut time = 0.0;
    let readers: Vec<_> =
        (0..readers).map(|_| Store::open_read_only(store.path())).collect::<Result<_, _>>()?;
    for n in 0..100 {
        let _snapshots: Vec<_> = readers.iter().map(Store::read).collect::<Result<_, _>>()?;
        time += seconds(|| {
            let mut tx = store.write()?;
            tx.add(soup, &value!(n))?;
            Ok(tx.commit()?)
        })?;
    }
    Ok(time / 100.0)
}

fn each_soup(
    store: &Store,
    count: u64,
    change: fn(&mut Transaction, Soup) -> smolsoup::Result<()>,
) -> Result<f64> {
    let soups = with_soups(store, count)?;
    let mut tx = store.write()?;
    seconds(|| {
        soups.into_iter().try_for_each(|soup| change(&mut tx, soup))?;
        Ok(tx.commit()?)
    })
}

fn move_entry(store: &Store, loose_count: u64) -> Result<f64> {
    let mut tx = store.write()?;
    let (from, to): (Soup, _) = (tx.soup("from")?, tx.soup("to")?);
    let link = |next, _| tx.add_loose(&value!({"next": next})).map(OwnedValue::from);
    let chain = (0..loose_count).try_fold(OwnedValue::Null, link)?;
    let entry = tx.add(from, &chain)?;
    tx.commit()?;
    let mut tx = store.write()?;
    seconds(|| Ok(tx.move_entry(entry, to).map(drop)?))
}

fn with_map(store: &Store, len: u64) -> Result<(Transaction, Ref<HashMap<String, u64>>)> {
    let mut tx = store.write()?;
    let soup = tx.soup("maps")?;
    let entry = tx.add(soup, &(0..len).map(|n| (format!("key {n}"), n)).collect())?;
    Ok((tx, entry))
}

fn update_map(store: &Store, len: u64) -> Result<f64> {
    let (mut tx, entry) = with_map(store, len)?;
    seconds(|| Ok(tx.update(entry, |map| _ = map.insert("key 0".into(), 7))?))
}

/// The least that an `update` has to do.
fn load_and_replace_map(store: &Store, len: u64) -> Result<f64> {
    let (mut tx, entry) = with_map(store, len)?;
    seconds(|| {
        let mut map = tx.entry(entry)?.load()?;
        map.insert("key 0".into(), 7);
        Ok(tx.replace(entry, &map)?)
    })
}

fn equal_upserts(store: &Store, count: u64) -> Result<f64> {
    let upsert_all = || {
        let (mut tx, soup) = indexed(store, Index::on("name").unique())?;
        for n in 0..count {
            tx.upsert(soup, "name", &value!({"name": format!("package {n}"), "size": n}))?;
        }
        Ok(tx.commit()?)
    };
    upsert_all()?;
    let before = store.read()?.commit_number();
    let time = seconds(upsert_all)?;
    ensure!(store.read()?.commit_number() == before, "equal values were written");
    Ok(time)
}
