//! The chosen stores, loaded and open, beside the `Vec` that their answers must match.

use anyhow::{Context, Result};
use fastrand::Rng;
use tempfile::TempDir;

use crate::answer::Answer;
use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::stores::{Contender, InMemory, Indexes, StoreName};
use crate::timing::{interleaved, timed};

pub struct Lineup {
    pub model: InMemory,
    pub seats: Vec<Seat>,
}

/// One store and its files.
pub struct Seat {
    pub name: StoreName,
    pub store: Box<dyn Contender>,
    folder: TempDir,
}

impl Seat {
    /// Makes a store and loads it. Gives the seconds that the loading transaction took.
    pub fn load(bench: &Bench, name: StoreName, indexes: Indexes) -> Result<(Self, f64)> {
        let folder = bench.folder()?;
        let people = bench.people();
        let mut store = name.create(folder.path(), indexes)?;
        let ((), seconds) = timed(|| store.load(people))?;
        Ok((Self { name, store, folder }, seconds))
    }

    /// Closes the store, and leaves its files.
    pub fn close(self) -> Result<TempDir> {
        self.store.close()?;
        Ok(self.folder)
    }

    /// Opens the store anew, so that what is read comes from its files.
    pub fn reopened(self, indexes: Indexes) -> Result<Self> {
        let name = self.name;
        if !name.has_files() {
            return Ok(self);
        }
        let folder = self.close()?;
        Ok(Self { name, store: name.open(folder.path(), indexes)?, folder })
    }

    /// Checks that `question` has the answer here that it has in `model`.
    pub fn check(
        &self,
        model: &InMemory,
        question: impl Fn(&dyn Contender) -> Result<Answer>,
    ) -> Result<()> {
        question(&*self.store)?.check(question(model)?).context(self.name)
    }
}

impl Lineup {
    pub fn load(bench: &Bench, indexes: Indexes) -> Result<Self> {
        let model = InMemory::sharing(bench.people().clone(), indexes);
        let mut seats = Vec::new();
        for &name in &bench.stores {
            let seat = Seat::load(bench, name, indexes)?.0.reopened(indexes)?;
            // This also warms the store's cache or mapping.
            seat.check(&model, |store| store.scan())?;
            seats.push(seat);
        }
        Ok(Self { model, seats })
    }

    /// Each store's nanoseconds for a row of the answer to `ask`.
    ///
    /// Every run has its own `question`, which all the stores get. One run before them warms up.
    pub fn race<Q>(
        &self,
        runs: u64,
        workload: &str,
        question: impl Fn(&mut Rng) -> Q,
        ask: impl Fn(&dyn Contender, &Q) -> Result<Answer>,
    ) -> Result<Vec<Figure>> {
        let questions: Vec<Q> = (0..=runs).map(|run| question(&mut Rng::with_seed(run))).collect();
        let expected: Vec<Answer> =
            questions.iter().map(|question| ask(&self.model, question)).collect::<Result<_>>()?;
        let sample = |run: u64, seat: usize| {
            let Seat { name, store, .. } = &self.seats[seat];
            let (answer, seconds) = timed(|| ask(&**store, &questions[run as usize]))?;
            answer.check(expected[run as usize]).context(*name)?;
            Ok(seconds / answer.rows as f64)
        };
        interleaved(1, self.seats.len(), |_, seat| sample(runs, seat))?;
        let medians = interleaved(runs, self.seats.len(), sample)?;
        Ok(Figure::each(workload, self.names(), medians, Unit::Nanoseconds))
    }

    pub fn names(&self) -> impl Iterator<Item = StoreName> {
        self.seats.iter().map(|seat| seat.name)
    }
}
