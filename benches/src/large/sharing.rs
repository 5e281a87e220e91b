//! Several writers, and following what they commit.

use std::io::{self, BufRead, BufReader, Lines, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Stdio};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use smolsoup::{Query, Ref, Store};

use super::child::Job;
use crate::bench::Bench;
use crate::lineup::Seat;
use crate::person::{Id, random_age};
use crate::report::{Figure, Unit};
use crate::stores::{Change, Contender, InMemory, Indexes, Smolsoup, StoreName};
use crate::timing::{interleaved, median, timed};

const IDLE_TIME: Duration = Duration::from_secs(2);

/// A child process that says a line when it is ready. It is killed when dropped.
struct Partner(Child, Lines<BufReader<ChildStdout>>);

impl Partner {
    fn start(job: &Job) -> Result<Self> {
        let mut child = job.command()?.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().context("it has no output")?).lines();
        let mut partner = Self(child, lines);
        partner.hear().map(|()| partner)
    }

    fn tell(&mut self, id: Id) -> Result<()> {
        Ok(self
            .0
            .stdin
            .as_mut()
            .context("it has no input")?
            .write_all(format!("{id}\n").as_bytes())?)
    }

    fn hear(&mut self) -> Result<()> {
        Ok(self.1.next().context("the child process has ended")?.map(drop)?)
    }

    fn processor_seconds(&self) -> Result<f64> {
        let nanos = |task: io::Result<fs::DirEntry>| -> Result<f64> {
            Ok(fs::read_to_string(task?.path().join("schedstat"))?
                .split(' ')
                .next()
                .unwrap_or_default()
                .parse()?)
        };
        Ok(fs::read_dir(format!("/proc/{}/task", self.0.id()))?.map(nanos).sum::<Result<f64>>()?
            / 1e9)
    }
}

impl Drop for Partner {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

fn change_of(id: Id) -> [(Id, Change); 1] {
    [(id, Change::Score(id as f64 / 8.0))]
}

/// The `commit` workload, with every other commit made by a second process. A pipe passes the turn.
pub fn two_writers(bench: &Bench) -> Result<Vec<Figure>> {
    let names: Vec<_> =
        bench.stores.iter().copied().filter(|name| name.takes_several_writers()).collect();
    let mut seats = Vec::new();
    for &store in &names {
        let folder = Seat::load(bench, store, Indexes::None)?.0.close()?;
        let own = store.open_shared(folder.path())?;
        own.scan()?;
        let partner = Partner::start(&Job::CommitWhenTold { store, folder: folder.path().into() })?;
        seats.push((
            own,
            partner,
            InMemory::sharing(bench.people().clone(), Indexes::None),
            folder,
        ));
    }
    // Each store has two lanes: alone, and with its partner.
    let times = interleaved(bench.runs, 2 * names.len(), |run, lane| {
        let (own, partner, model, _) = &mut seats[lane / 2];
        let ids = bench.random_ids(&mut Rng::with_seed(2 * run + lane as u64 % 2), 2_000);
        let mut commit = |(turn, &id)| match lane % 2 == 1 && turn % 2 == 1 {
            true => partner.tell(id).and_then(|()| partner.hear()),
            false => own.update(&change_of(id)),
        };
        let ((), seconds) = timed(|| (0_usize..).zip(&ids).try_for_each(&mut commit))?;
        ids.iter().try_for_each(|&id| model.update(&change_of(id)))?;
        Ok(seconds / ids.len() as f64)
    })?;
    for ((own, _, model, _), name) in seats.iter().zip(&names) {
        own.scan()?.check(model.scan()?).context(*name)?;
    }
    let together = times.chunks(2).map(|pair| pair[1]).collect();
    let mut figures =
        Figure::each("two-writers", names.iter().copied(), together, Unit::Microseconds);
    let ratios = times.chunks(2).map(|pair| pair[1] / pair[0]).collect();
    figures.extend(Figure::each("two-writers-over-one", names, ratios, Unit::Ratio));
    Ok(figures)
}

pub fn commit_when_told(name: StoreName, folder: &Path) -> Result<()> {
    let mut store = name.open_shared(folder)?;
    store.scan()?;
    println!();
    for line in io::stdin().lines() {
        store.update(&change_of(line?.parse()?))?;
        println!();
    }
    Ok(())
}

fn loaded(bench: &Bench, indexes: Indexes) -> Result<(Smolsoup, tempfile::TempDir)> {
    let folder = Seat::load(bench, StoreName::Smolsoup, indexes)?.0.close()?;
    let ours = Smolsoup::open(folder.path())?;
    ours.scan().map(|_| (ours, folder))
}

fn set_age(store: &Store, person: Ref, age: u32) -> Result<()> {
    let mut tx = store.write()?;
    tx.set(person, "age", &age)?;
    Ok(tx.commit()?)
}

/// Durable commits of one field, by one thread and by sixteen.
pub fn sixteen_threads(bench: &Bench) -> Result<Vec<Figure>> {
    let (ours, _folder) = loaded(bench, Indexes::None)?;
    let times = interleaved(bench.runs, 2, |run, lane| {
        let ids =
            bench.random_ids(&mut Rng::with_seed(2 * run + lane as u64), [2_000, 16_000][lane]);
        let age = 200 + 2 * run as u32 + lane as u32;
        let ((), seconds) = timed(|| {
            thread::scope(|scope| {
                let commit = |ids: &[Id]| {
                    ids.iter()
                        .try_for_each(|&id| set_age(&ours.store, ours.people.reference(id), age))
                };
                let shares = ids.chunks(ids.len().div_ceil([1, 16][lane]));
                let threads: Vec<_> = shares.map(|ids| scope.spawn(move || commit(ids))).collect();
                threads
                    .into_iter()
                    .try_for_each(|thread| thread.join().ok().context("a thread has panicked")?)
            })
        })?;
        let snapshot = ours.store.read()?;
        for &id in &ids {
            ensure!(
                snapshot.entry(ours.people.reference(id))?.get("age").as_u64() == Some(age.into()),
                "a commit is lost"
            );
        }
        Ok(seconds / ids.len() as f64)
    })?;
    Ok(vec![
        Figure::ours("threads/1", times[0], Unit::Microseconds),
        Figure::ours("threads/16", times[1], Unit::Microseconds),
        Figure::ours("threads-gain", times[0] / times[1], Unit::Ratio),
    ])
}

/// From the return of a commit until a reader in another process has its notice and says so through a pipe.
pub fn notice(bench: &Bench) -> Result<Vec<Figure>> {
    let ((ours, folder), mut delays) = (loaded(bench, Indexes::None)?, Vec::new());
    let mut listener = Partner::start(&Job::Listen { folder: folder.path().into() })?;
    for (age, id) in (200..).zip(bench.random_ids(&mut Rng::with_seed(0), 300)) {
        thread::sleep(Duration::from_millis(3));
        set_age(&ours.store, ours.people.reference(id), age)?;
        delays.push(timed(|| listener.hear())?.1);
    }
    let before = listener.processor_seconds()?;
    thread::sleep(IDLE_TIME);
    let idle = (listener.processor_seconds()? - before) / IDLE_TIME.as_secs_f64();
    Ok(vec![
        Figure::ours("notice", median(&mut delays), Unit::Milliseconds),
        Figure::ours("idle-subscriber", idle, Unit::Microseconds),
    ])
}

pub fn listen(folder: &Path) -> Result<()> {
    let store = Store::open_read_only(Smolsoup::file(folder))?;
    let subscription = store.subscribe()?;
    println!();
    subscription.for_each(|_| println!());
    Ok(())
}

/// What follows one small commit: the updates of live queries, a diff, and now and then a named snapshot.
pub fn history(bench: &Bench) -> Result<Vec<Figure>> {
    let (Smolsoup { store, people, .. }, _folder) = loaded(bench, Indexes::EmailAndAge)?;
    let queries = [
        ("all", Query::on(people).order_by("age")),
        ("first-50", Query::on(people).order_by("age").limit(50)),
        ("linked", Query::on(people).lt("friends[0].age", 30)),
    ];
    let mut lists = Vec::new();
    for (_, query) in &queries {
        let mut live = store.live(query.clone())?;
        let mut list = Vec::new();
        live.try_next().context("there are no first results")??.apply_to(&mut list);
        lists.push((live, list, Vec::new()));
    }
    let mut rng = Rng::with_seed(0);
    let mut diffs = Vec::new();
    let mut snapshots = Vec::new();
    for (round, id) in bench.random_ids(&mut rng, 300).into_iter().enumerate() {
        let before = store.read()?;
        let age = random_age(&mut rng);
        set_age(&store, people.reference(id), age)?;
        diffs.push(
            timed(|| Ok(before.diff(&store.read()?)?.iter().collect::<Result<Vec<_>, _>>()?))?.1,
        );
        for (live, list, times) in &mut lists {
            let (update, seconds) = timed(|| Ok(live.try_next().transpose()?))?;
            update.into_iter().for_each(|update| update.apply_to(list));
            times.push(seconds);
        }
        if round % 10 == 0 {
            // The first commit after a pause is slower, so it is not the one to compare with.
            set_age(&store, people.reference(id), age + 1)?;
            let commit = timed(|| set_age(&store, people.reference(id), age))?.1;
            snapshots.push(timed(|| Ok(store.create_snapshot(&round.to_string())?))?.1 / commit);
        }
    }
    let mut figures = Vec::new();
    for ((name, query), (_, list, mut times)) in queries.iter().zip(lists) {
        ensure!(
            list.iter().map(|entry| entry.id()).eq(query.run(&*store.read()?).ids()?),
            "{name} has other results"
        );
        figures.push(Figure::ours(
            &format!("live-update/{name}"),
            median(&mut times),
            Unit::Microseconds,
        ));
    }
    figures.push(Figure::ours("diff", median(&mut diffs), Unit::Microseconds));
    figures.push(Figure::ours("snapshot-over-commit", median(&mut snapshots), Unit::Ratio));
    Ok(figures)
}
