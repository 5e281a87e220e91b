//! A store that version 1 of a program wrote, opened by version 3.

mod versions;

use smolsoup::{Object, Result, Store};
use versions::{v1, v2, v3};

fn main() -> Result<()> {
    let store = Store::temporary()?;
    let tasks = store.declare::<v1::Task>("tasks")?;
    let mut tx = store.write()?;
    for (name, state) in
        [("Sow", v1::State::Done), ("Weed", v1::State::Dropped), ("Reap", v1::State::Open)]
    {
        tx.add(tasks, &v1::Task { name: name.into(), state })?;
    }
    tx.commit()?;
    show("Version 1 wrote", &store)?;

    if let Err(refusal) = store.declare::<v3::Task>("tasks") {
        println!("Version 3 without its step:\n  {refusal}");
    }
    let tasks = store.declare_with::<v3::Task>("tasks", &v3::steps())?;
    show("Version 3 made of that", &store)?;
    let done = store
        .read()?
        .query(tasks)
        .eq(v3::Task::fields().state().closed_was_done(), true)
        .count()?;
    println!("Tasks that were done: {done}");

    if let Err(refusal) = store.declare::<v2::Task>("tasks") {
        println!("Version 2, started afterwards:\n  {refusal}");
    }
    Ok(())
}

fn show(title: &str, store: &Store) -> Result<()> {
    let snapshot = store.read()?;
    println!("{title}:");
    snapshot
        .entries(snapshot.soup::<()>("tasks")?)
        .try_for_each(|task| task.map(|task| println!("  {}", task.value())))
}
