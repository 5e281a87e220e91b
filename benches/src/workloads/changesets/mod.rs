//! Making and applying a changeset beside SQLite's session extension, and what sync costs.

#[cfg(feature = "session")]
mod sqlite;

use std::fs::File;
use std::io::{BufReader, BufWriter};
use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;
use smolsoup::{Soup, Store};
use smolsoup_replica::SharedLog;

use crate::bench::Bench;
use crate::large::child::Job;
use crate::person::{Id, Person};
use crate::report::{Figure, Unit};
use crate::timing::{interleaved, median, timed};

/// The seconds that making took, those that applying and committing took, and the bytes.
type Costs = [f64; 3];

fn loaded(bench: &Bench, path: &Path) -> Result<Store> {
    let store = Store::create(path)?;
    let mut tx = store.write()?;
    let people = tx.soup("people")?;
    for person in bench.people().iter() {
        tx.add(people, person)?;
    }
    tx.commit()?;
    Ok(store)
}

fn set_scores(store: &Store, ids: &[Id], score: f64) -> Result<()> {
    let score_path: smolsoup::Path = "score".parse()?;
    let mut tx = store.write()?;
    let people: Soup<Person> = tx.soup("people")?;
    for &id in ids {
        tx.set(people.reference(id), &score_path, &score)?;
    }
    Ok(tx.commit()?)
}

fn count_with_score(store: &Store, score: f64) -> Result<usize> {
    let view = store.read()?;
    Ok(view.query(view.soup::<Person>("people")?).eq("score", score).count()? as usize)
}

/// One field of a tenth of the records changes, and an unchanged copy takes that.
pub fn make_and_apply(bench: &Bench) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let source = loaded(bench, &folder.path().join("source.soup"))?;
    std::fs::copy(source.path(), folder.path().join("target.soup"))?;
    let target = Store::open(folder.path().join("target.soup"))?;
    let ours = |ids: &[Id], score: f64| -> Result<Costs> {
        let before = source.read()?;
        set_scores(&source, ids, score)?;
        let (changeset, making) = timed(|| Ok(before.diff(&source.read()?)?.changeset()?))?;
        let ((), applying) = timed(|| {
            let mut tx = target.write()?;
            ensure!(tx.apply(changeset.as_bytes())?.is_empty(), "there are conflicts");
            Ok(tx.commit()?)
        })?;
        ensure!(count_with_score(&target, score)? == ids.len(), "some changes have not arrived");
        Ok([making, applying, changeset.as_bytes().len() as f64])
    };
    #[cfg(feature = "session")]
    let theirs = sqlite::Copies::new(bench, folder.path())?;
    let mut samples = [Vec::new(), Vec::new()];
    for run in 0..bench.runs {
        let ids = &bench.shuffled_ids(&mut Rng::with_seed(run))[..bench.scaled(100_000) as usize];
        let score = -1.5 - run as f64;
        samples[0].push(ours(ids, score)?);
        #[cfg(feature = "session")]
        samples[1].push(theirs.make_and_apply(ids, score)?);
    }
    let mut figures = Vec::new();
    for (store, samples) in
        ["smolsoup", "sqlite"].into_iter().zip(samples).filter(|(_, own)| !own.is_empty())
    {
        let of = |cost: fn(&Costs) -> f64| median(&mut Vec::from_iter(samples.iter().map(cost)));
        figures.push(Figure::new(
            "changeset",
            store,
            of(|own| own[0] + own[1]),
            Unit::Milliseconds,
        ));
        figures.push(Figure::new(
            "changeset-part/make",
            store,
            of(|own| own[0]),
            Unit::Milliseconds,
        ));
        figures.push(Figure::new(
            "changeset-part/apply",
            store,
            of(|own| own[1]),
            Unit::Milliseconds,
        ));
        figures.push(Figure::new("changeset-part/size", store, of(|own| own[2]), Unit::Mebibytes));
    }
    Ok(figures)
}

/// A changeset that adds all the records, and one of five times as many.
pub fn memory(bench: &Bench) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for times in [1, 5] {
        let folder = bench.folder()?;
        let store = Store::create(folder.path().join("source.soup"))?;
        store.backup(folder.path().join("target.soup"))?;
        store.create_snapshot("empty")?;
        let mut tx = store.write()?;
        let people = tx.soup("people")?;
        for person in std::iter::repeat_n(bench.people().iter(), times).flatten() {
            tx.add(people, person)?;
        }
        tx.commit()?;
        let cost = Job::CarryChangeset { folder: folder.path().into() }.run_in_child()?;
        figures.push(Figure::ours(
            &format!("changeset-whole/{times}x"),
            cost.seconds,
            Unit::Seconds,
        ));
        figures.push(Figure::ours(
            &format!("changeset-memory/{times}x"),
            cost.peak_bytes,
            Unit::Mebibytes,
        ));
    }
    Ok(figures)
}

pub fn carry(folder: &Path) -> Result<()> {
    let [source, target] =
        ["source.soup", "target.soup"].map(|name| Store::open(folder.join(name)));
    let (source, target) = (source?, target?);
    let path = folder.join("changes");
    source
        .read_snapshot("empty")?
        .diff(&source.read()?)?
        .write_changeset(BufWriter::new(File::create(&path)?))?;
    let mut tx = target.write()?;
    tx.apply(BufReader::new(File::open(path)?))?;
    let people: Soup = tx.soup("people")?;
    ensure!(
        tx.count(people)? == source.read()?.count(source.read()?.soup::<()>("people")?)?,
        "some records have not arrived"
    );
    Ok(tx.commit()?)
}

/// Two devices with all the records, and a folder between them.
pub fn sync(bench: &Bench) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let log = SharedLog::in_folder(folder.path().join("log"))?;
    let laptop = loaded(bench, &folder.path().join("laptop.soup"))?;
    let unsynced = loaded(bench, &folder.path().join("unsynced.soup"))?;
    let (_, starting) = timed(|| Ok(log.device(&laptop).sync()?))?;
    let (phone, joining) = timed(|| Ok(log.download(folder.path().join("phone.soup"))?))?;
    let [mut on_laptop, mut on_phone] = [&laptop, &phone].map(|store| log.device(store));

    let rng = &mut Rng::with_seed(1);
    let [mut sending, mut receiving, mut merging, mut bytes] = [const { Vec::new() }; 4];
    for round in 0..20 {
        let ids = bench.shuffled_ids(rng);
        let mut hundreds = ids.chunks(ids.len().min(400) / 4);
        // The store that does not sync gets the same changes, so that its pages are in the same state.
        let mut change = |store: &Store| {
            let ids = hundreds.next().unwrap_or_default();
            [store, &unsynced]
                .into_iter()
                .try_for_each(|own| set_scores(own, ids, -1.5 - f64::from(round)))
        };
        change(&laptop)?;
        let (sent, seconds) = timed(|| Ok(on_laptop.sync()?))?;
        sending.push(seconds);
        bytes.push(sent.sent_bytes as f64);
        receiving.push(timed(|| Ok(on_phone.sync()?))?.1);

        change(&laptop)?;
        change(&phone)?;
        on_laptop.sync()?;
        merging.push(timed(|| Ok(on_phone.sync()?))?.1);
        on_laptop.sync()?;
    }
    ensure!(
        count_with_score(&laptop, -20.5)? == count_with_score(&phone, -20.5)?,
        "the devices differ"
    );

    // Many short turns, since the disk's speed drifts by more than the difference.
    let commits = interleaved(bench.runs * 40, 2, |run, contender| {
        let store = [&laptop, &unsynced][contender];
        let ids = bench.random_ids(&mut Rng::with_seed(run), 50);
        timed(|| ids.iter().try_for_each(|&id| set_scores(store, &[id], run as f64)))
            .map(|(_, seconds)| seconds)
    })?;
    let undoable = interleaved(bench.runs * 20, 2, |run, contender| {
        let ids = bench.random_ids(&mut Rng::with_seed(1000 + 2 * run + contender as u64), 50);
        timed(|| ids.iter().try_for_each(|&id| commit_step(&unsynced, id, contender == 0)))
            .map(|(_, seconds)| seconds)
    })?;
    Ok(vec![
        Figure::ours("sync/send", median(&mut sending), Unit::Milliseconds),
        Figure::ours("sync/receive", median(&mut receiving), Unit::Milliseconds),
        Figure::ours("sync/merge", median(&mut merging), Unit::Milliseconds),
        Figure::ours(
            "sync-slowest",
            [sending, receiving, merging].concat().into_iter().fold(0.0, f64::max),
            Unit::Milliseconds,
        ),
        Figure::ours("sync-shipped", median(&mut bytes), Unit::Kibibytes),
        Figure::ours("sync-whole/start", starting, Unit::Seconds),
        Figure::ours("sync-whole/download", joining, Unit::Seconds),
        Figure::ours("commit-synced", commits[0] / commits[1], Unit::Ratio),
        Figure::ours("commit-undoable", undoable[0] / undoable[1], Unit::Ratio),
    ])
}

fn commit_step(store: &Store, id: Id, is_recorded: bool) -> Result<()> {
    let mut tx = store.write()?;
    if is_recorded {
        tx.record_undo("edits", "Score");
    }
    let people: Soup<Person> = tx.soup("people")?;
    tx.set(people.reference(id), "score", &-(id as f64))?;
    Ok(tx.commit()?)
}
