//! OO7 at its medium size, after Carey, DeWitt and Naughton, "The OO7 Benchmark" (SIGMOD 1993).
//!
//! Each operation is written once, against the steps that every store takes in its own way.

mod design;
mod on_smolsoup;
mod on_sqlite;
mod on_tables;

use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};
use fastrand::Rng;

use self::design::{Composite, DATES, Design, LEVELS, PARTS_PER_COMPOSITE};
use super::files::files_in;
use crate::answer::Answer;
use crate::bench::Bench;
use crate::page_cache;
use crate::person::Id;
use crate::report::{Figure, Unit};
use crate::stores::StoreName;
use crate::timing::{median, timed};

/// What a traversal reads of an atomic part: its `x`, and where its connections lead.
type Visited = (u32, [Id; 3]);

trait Reading {
    /// Adds the assemblies below an assembly, or the composite parts of a base assembly.
    fn children(&self, assembly: Id, out: &mut Vec<Id>) -> Result<()>;
    fn root_part(&self, composite: Id) -> Result<Id>;
    fn part(&self, id: Id) -> Result<Visited>;
    /// Adds the `x` of each part that was built on one of these dates, through the index.
    fn built_on(&self, dates: Range<u32>, answer: &mut Answer) -> Result<()>;
    /// Adds the `x` of every part.
    fn scan(&self, answer: &mut Answer) -> Result<()>;
}

trait Writing: Reading {
    fn swap_x_and_y(&mut self, part: Id) -> Result<()>;
    /// Gives a part the [`toggled`] date.
    fn toggle_date(&mut self, part: Id) -> Result<()>;
    /// Adds a composite part with its document and atomic parts, as the last child of a base assembly.
    fn insert(&mut self, composite: &Composite, assembly: Id) -> Result<()>;
    /// Takes that back.
    fn delete(&mut self, composite: Id, assembly: Id) -> Result<()>;
}

trait Database {
    fn load(&mut self, design: &Design) -> Result<()>;
    fn read(&self, work: &mut dyn FnMut(&dyn Reading) -> Result<()>) -> Result<()>;
    /// One durable commit.
    fn write(&mut self, work: &mut dyn FnMut(&mut dyn Writing) -> Result<()>) -> Result<()>;
    fn close(self: Box<Self>) -> Result<()>;
}

fn toggled(date: u32) -> u32 {
    if date % 2 == 1 { date + 1 } else { date - 1 }
}

fn open(store: StoreName, folder: &Path) -> Result<Box<dyn Database>> {
    match store {
        StoreName::Smolsoup => on_smolsoup::open(folder),
        StoreName::Sqlite => on_sqlite::open(folder),
        _ => on_tables::open(store, folder),
    }
}

#[derive(Clone, Copy, Debug)]
enum Operation {
    T1,
    T6,
    Q1,
    Q2,
    Q7,
    T2a,
    T2b,
    T3a,
    T3b,
    Insert,
    Delete,
}

/// What the operations of one round are about.
struct Round {
    part_ids: Vec<Id>,
    /// Each with the base assembly that it goes into.
    new: Vec<(Composite, Id)>,
}

/// The root part of each composite part that the hierarchy uses, as often as it does.
fn root_parts(reading: &dyn Reading) -> Result<Vec<Id>> {
    let mut roots = Vec::new();
    let mut left = vec![(1, 1)];
    let mut children = Vec::new();
    while let Some((assembly, level)) = left.pop() {
        reading.children(assembly, &mut children)?;
        for child in children.drain(..) {
            if level < LEVELS {
                left.push((child, level + 1))
            } else {
                roots.push(reading.root_part(child)?)
            }
        }
    }
    Ok(roots)
}

/// Goes depth first from each root part, or stays there. `visit` reads a part, and may change it.
fn traverse(
    roots: Vec<Id>,
    is_dense: bool,
    answer: &mut Answer,
    mut visit: impl FnMut(Id) -> Result<Visited>,
) -> Result<()> {
    let mut left = Vec::new();
    for root in roots {
        // The ids of a composite's parts follow that of its root part.
        let mut is_seen = [false; PARTS_PER_COMPOSITE as usize];
        left.push(root);
        while let Some(id) = left.pop() {
            if !std::mem::replace(&mut is_seen[(id - root) as usize], true) {
                let (x, targets) = visit(id)?;
                answer.add_integer(x.into());
                left.extend(targets.into_iter().filter(|_| is_dense));
            }
        }
    }
    Ok(())
}

impl Operation {
    fn run(self, database: &mut dyn Database, round: &Round) -> Result<Answer> {
        use Operation::*;
        let mut found = Answer::default();
        let is_dense = matches!(self, T1 | T2b | T3b);
        let answer = &mut found;
        match self {
            T1 | T6 => database
                .read(&mut |own| traverse(root_parts(own)?, is_dense, answer, |id| own.part(id))),
            Q1 => database.read(&mut |own| {
                round
                    .part_ids
                    .iter()
                    .try_for_each(|&id| own.part(id).map(|(x, _)| answer.add_integer(x.into())))
            }),
            Q2 => database.read(&mut |own| {
                own.built_on(DATES.end - DATES.len() as u32 / 100..DATES.end, answer)
            }),
            Q7 => database.read(&mut |own| own.scan(answer)),
            T2a | T2b | T3a | T3b => database.write(&mut |own| {
                traverse(root_parts(own)?, is_dense, answer, |id| {
                    let visited = own.part(id)?;
                    if matches!(self, T2a | T2b) {
                        own.swap_x_and_y(id)
                    } else {
                        own.toggle_date(id)
                    }
                    .map(|()| visited)
                })
            }),
            Insert => database.write(&mut |own| {
                round
                    .new
                    .iter()
                    .try_for_each(|(composite, assembly)| own.insert(composite, *assembly))
            }),
            Delete => database.write(&mut |own| {
                round
                    .new
                    .iter()
                    .rev()
                    .try_for_each(|(composite, assembly)| own.delete(composite.id, *assembly))
            }),
        }?;
        Ok(found)
    }
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    use Operation::*;
    let names = bench.graph_stores();
    let rng = &mut Rng::with_seed(0);
    let mut model = Design::new(bench.scaled(500), rng);
    let mut seats = Vec::new();
    let mut figures = Vec::new();
    for &name in &names {
        let folder = bench.folder()?;
        let mut database = open(name, folder.path())?;
        database.load(&model).and_then(|()| database.close()).context(name)?;
        seats.push((Some(open(name, folder.path())?), folder));
    }
    let part_ids: Vec<_> = (0..10).map(|_| rng.u64(1..=model.part_count())).collect();
    let last_run = if page_cache::CAN_EVICT { 2 * bench.runs } else { bench.runs };
    // A delete needs its insert before it.
    for group in
        [&[T1][..], &[T6], &[Q1], &[Q2], &[Q7], &[T2a], &[T2b], &[T3a], &[T3b], &[Insert, Delete]]
    {
        let mut samples = vec![[(); 2].map(|()| vec![Vec::new(); names.len()]); group.len()];
        // One run warms up, the next are hot, and the rest are cold.
        for run in 0..=last_run {
            let round = Round { part_ids: part_ids.clone(), new: model.new_composites(5, rng) };
            let is_cold = run > bench.runs;
            for (operation, samples) in group.iter().zip(&mut samples) {
                let expected = operation.run(&mut model, &round)?;
                // What a write has left is checked once for each kind.
                let checks = [T1, Q2, Q7]
                    .into_iter()
                    .filter(|_| run == last_run && *operation as u8 >= T2a as u8);
                let checks = checks
                    .map(|check| Ok((check, check.run(&mut model, &round)?)))
                    .collect::<Result<Vec<_>>>()?;
                for seat in (0..names.len()).map(|turn| (turn + run as usize) % names.len()) {
                    let ((database, folder), name) = (&mut seats[seat], names[seat]);
                    let mut own = database.take().expect("it is put back");
                    let mut opening_seconds = 0.0;
                    if is_cold {
                        own.close()?;
                        files_in(folder.path())?
                            .iter()
                            .try_for_each(|path| page_cache::evict(path))?;
                        // Opening is timed too, or a store could read ahead for free.
                        (own, opening_seconds) = timed(|| open(name, folder.path()))?;
                    }
                    let (answer, seconds) =
                        timed(|| operation.run(&mut *own, &round)).context(name)?;
                    answer.check(expected).with_context(|| format!("{operation:?} of {name}"))?;
                    for (check, expected) in &checks {
                        check
                            .run(&mut *own, &round)?
                            .check(*expected)
                            .with_context(|| format!("{check:?} after {operation:?} of {name}"))?;
                    }
                    samples[usize::from(is_cold)][seat]
                        .extend((run > 0).then_some(opening_seconds + seconds));
                    *database = Some(own);
                }
            }
        }
        for (operation, samples) in group.iter().zip(samples) {
            for (heat, mut samples) in
                ["hot", "cold"].into_iter().zip(samples).take((last_run / bench.runs) as usize)
            {
                let workload = format!("oo7-{heat}/{operation:?}").to_lowercase();
                let medians = samples.iter_mut().map(|own| median(own));
                figures.extend(Figure::each(
                    &workload,
                    &names,
                    medians.collect(),
                    Unit::Milliseconds,
                ));
            }
        }
    }
    figures.sort_by_key(|figure| figure.workload.starts_with("oo7-cold"));
    seats
        .into_iter()
        .try_for_each(|(database, _folder)| database.map_or(Ok(()), |own| own.close()))
        .map(|()| figures)
}
