//! Growth cases in which one small change is made in, or beside, something large.
//!
//! Each gives the median of its rounds. The first change cuts a part of a long container into segments, and now and
//! then a commit collects its page. Those costs are spread over many changes, and are not what these cases are for.

use std::collections::BTreeMap;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use smolsoup::{Notice, Object, Ref, Soup, Store, Transaction, value};

const ROUNDS: u64 = 21;

#[derive(Default, Serialize, Deserialize, Object)]
pub struct Large {
    by_text: BTreeMap<String, u64>,
    by_number: BTreeMap<u64, String>,
    list: Vec<u64>,
}

pub fn text_map(len: u64) -> Large {
    Large { by_text: (0..len).map(|n| (format!("key {n}"), n)).collect(), ..Large::default() }
}

pub fn integer_map(len: u64) -> Large {
    Large { by_number: (0..len).map(|n| (n, format!("value {n}"))).collect(), ..Large::default() }
}

pub fn list(len: u64) -> Large {
    Large { list: (0..len).collect(), ..Large::default() }
}

/// It is given a number that is below the length, and another in each round.
pub type Change = fn(&mut Transaction, Ref<Large>, u64) -> smolsoup::Result<()>;

pub const SET_TEXT_KEY: Change =
    |tx, large, n| tx.set(large, Large::fields().by_text().key(format!("key {n}")), n + 1);
pub const REMOVE_TEXT_KEY: Change =
    |tx, large, n| tx.remove_at(large, Large::fields().by_text().key(format!("key {n}"))).map(drop);
pub const SET_INTEGER_KEY: Change =
    |tx, large, n| tx.set(large, Large::fields().by_number().key(n), "changed");
pub const ADD_INTEGER_KEY: Change =
    |tx, large, n| tx.set(large, Large::fields().by_number().key((1 << 29) + n), "added");
pub const REMOVE_INTEGER_KEY: Change =
    |tx, large, n| tx.remove_at(large, Large::fields().by_number().key(n)).map(drop);
pub const INSERT_ELEMENT: Change =
    |tx, large, n| tx.insert(large, Large::fields().list().at(n as usize), 7);

/// Each round is given another number from the middle of `size` on.
fn median_seconds(size: u64, mut round: impl FnMut(u64) -> Result<()>) -> Result<f64> {
    let mut times = Vec::new();
    for number in 0..ROUNDS {
        let start = Instant::now();
        round(size / 2 + number)?;
        times.push(start.elapsed().as_secs_f64());
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

fn add_large(store: &Store, large: &Large) -> Result<Ref<Large>> {
    let soup = store.declare::<Large>("large")?;
    let mut tx = store.write()?;
    let entry = tx.add(soup, large)?;
    tx.commit()?;
    Ok(entry)
}

pub fn change(store: &Store, len: u64, make: fn(u64) -> Large, change: Change) -> Result<f64> {
    let large = add_large(store, &make(len))?;
    median_seconds(len, |n| {
        let mut tx = store.write()?;
        change(&mut tx, large, n)?;
        Ok(tx.commit_deferred()?)
    })
}

pub fn change_and_undo(
    store: &Store,
    len: u64,
    make: fn(u64) -> Large,
    change: Change,
) -> Result<f64> {
    let large = add_large(store, &make(len))?;
    median_seconds(len, |n| {
        let mut tx = store.write()?;
        change(&mut tx, large, n)?;
        let diff = tx.commit_with_diff()?;
        ensure!(diff.iter().count() == 1, "the diff is not of one entry");
        let mut tx = store.write()?;
        tx.revert(&diff)?;
        Ok(tx.commit()?)
    })
}

pub fn set_root_with_subscriber(store: &Store, root_count: u64) -> Result<f64> {
    let mut tx = store.write()?;
    for n in 0..root_count {
        tx.set_root(&format!("root {n}"), &n)?;
    }
    tx.commit()?;
    let notices = store.subscribe()?;
    median_seconds(root_count, |n| {
        let name = format!("root {n}");
        let mut tx = store.write()?;
        tx.set_root(&name, "changed")?;
        tx.commit_deferred()?;
        let is_told =
            matches!(notices.try_next(), Some(Notice::Commit { roots, .. }) if roots == [name]);
        ensure!(is_told, "the notice is wrong");
        Ok(())
    })
}

pub fn replace_loose_object(store: &Store, soup_count: u64) -> Result<f64> {
    let mut tx = store.write()?;
    for n in 0..soup_count {
        let soup = tx.soup(&format!("soup {n}"))?;
        tx.add(soup, &n)?;
    }
    tx.commit()?;
    let time = median_seconds(soup_count, |n| {
        let mut tx = store.write()?;
        let object = tx.add_loose(&n)?;
        tx.set_root("current", &object)?;
        Ok(tx.commit_deferred()?)
    })?;
    ensure!(store.read()?.loose_count() == 1, "garbage is left");
    Ok(time)
}

/// The time of 2,000 removals in one transaction.
pub fn remove_beside_rules(store: &Store, rule_count: u64) -> Result<f64> {
    #[derive(Serialize, Deserialize, Object)]
    struct Node {
        #[soup(on_remove = clear)]
        next: Option<Ref<Node>>,
    }
    let mut tx = store.write()?;
    for n in 0..rule_count {
        let nodes = tx.declare::<Node>(&format!("nodes {n}"))?;
        let last = tx.add(nodes, &Node { next: None })?;
        tx.add(nodes, &Node { next: Some(last) })?;
    }
    let others: Soup = tx.soup("others")?;
    let entries: Vec<_> =
        (0..2000).map(|n| tx.add(others, &value!(n))).collect::<Result<_, _>>()?;
    tx.commit()?;
    median_seconds(1, |_| {
        let mut aborted = store.write()?;
        for &entry in &entries {
            ensure!(aborted.remove(entry)?, "an entry was not there");
        }
        Ok(())
    })
}

/// One link is pushed onto a long list that has a rule for removals, and that is undone.
pub fn push_link_and_undo(store: &Store, len: u64) -> Result<f64> {
    #[derive(Serialize, Deserialize, Object)]
    struct Playlist {
        #[soup(on_remove = clear)]
        tracks: Vec<Ref>,
    }
    let mut tx = store.write()?;
    let (tracks, playlists): (Soup, _) = (tx.soup("tracks")?, tx.declare("playlists")?);
    let all = (0..len).map(|n| tx.add(tracks, &value!(n))).collect::<Result<_, _>>()?;
    let playlist = tx.add(playlists, &Playlist { tracks: all })?;
    tx.commit()?;
    median_seconds(len, |n| {
        let mut tx = store.write()?;
        tx.push(playlist, "tracks", tracks.reference(n))?;
        let diff = tx.commit_with_diff()?;
        let mut tx = store.write()?;
        tx.revert(&diff)?;
        Ok(tx.commit()?)
    })
}
