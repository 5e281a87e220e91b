//! One seeded test of all the features together, against a model in memory.
//!
//! A *run* takes a new store through random *steps*. Most steps are transactions, which are made of *edits*.
//! Each edit is made in the store and in the model, and after each step the two are compared.
//!
//! | to add | change |
//! |---|---|
//! | a field or a soup | `schema`, `model` and `reading` |
//! | a kind of write | `edit`, `choosing`, `performing` and `Model::apply` |
//! | a query, which is kept live too | `queries` |
//! | a kind of step | `steps` |
//!
//! The seed decides everything, but for the order of the commits in a run whose writers race.

// The data, with no store.
mod choosing;
mod edit;
mod ids;
mod merging;
mod model;

// The same in a store.
mod performing;
mod queries;
mod reading;
mod schema;
mod transaction;

// A run.
mod coverage;
mod journal;
mod run;
mod site;
mod steps;
mod watching;
mod writer;

use coverage::Coverage;
use run::Run;

/// Enough for each mix of page size, encryption and races.
const QUICK_SEEDS: u64 = 12;
const QUICK_STEPS: usize = 150;

#[test]
fn a_store_equals_its_model_through_every_kind_of_step() {
    if writer::is_this_process() {
        return writer::serve();
    }
    // Races make the rare outcomes vary, so more seeds are taken until each has come up.
    const MAX_SEEDS: u64 = 4 * QUICK_SEEDS;
    let mut coverage = Coverage::default();
    for seed in 0..MAX_SEEDS {
        Run::new(seed, &mut coverage).take_steps(QUICK_STEPS);
        if seed + 1 >= QUICK_SEEDS && coverage.missing().is_empty() {
            break;
        }
    }
    println!("{coverage}");
    assert!(coverage.missing().is_empty(), "these never happened: {:?}", coverage.missing());
}

/// `SMOLSOUP_SEED` is the first seed, `SMOLSOUP_SEEDS` says how many to run, and `SMOLSOUP_STEPS` how long each is.
#[test]
#[ignore = "takes minutes"]
fn slow_a_store_equals_its_model_through_many_long_runs() {
    let first_seed = number_from_environment("SMOLSOUP_SEED", 100);
    let seed_count = number_from_environment("SMOLSOUP_SEEDS", 100);
    let step_count = number_from_environment("SMOLSOUP_STEPS", 1000);
    let mut coverage = Coverage::default();
    for seed in first_seed..first_seed + seed_count {
        println!("seed {seed}");
        Run::new(seed, &mut coverage).take_steps(step_count as usize);
    }
    println!("{coverage}");
}

fn number_from_environment(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect(name))
}
