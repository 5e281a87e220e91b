//! A package manager's dependency graph: `cargo run --example dependencies`.
//!
//! Packages are loose objects that refer to what they need, and each one that the user asked for is
//! a named root. So `autoremove` is one call, cycles included, and the store itself answers `why`.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smolsoup::inspect::{Holder, Referrer};
use smolsoup::{Path, Ref, Store, Transaction, View, Weak, value};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What can be installed, and what each needs. `fonts` and `shaper` need each other.
const REGISTRY: &[(&str, &[&str])] = &[
    ("editor", &["toolkit", "regex"]),
    ("search", &["regex"]),
    ("toolkit", &["fonts"]),
    ("fonts", &["shaper"]),
    ("shaper", &["fonts", "unicode"]),
    ("regex", &["unicode"]),
    ("unicode", &[]),
];

#[derive(Serialize, Deserialize)]
struct Package {
    name: String,
    needs: Vec<Ref<Package>>,
}

fn main() -> Result<()> {
    let store = new_store()?;
    install(&store, "editor")?;
    install(&store, "search")?;
    println!("Installed editor and search: {}", installed(&store)?.join(", "));
    println!("Why shaper? {}", why(&store, "shaper")?.join(" -> "));
    println!("Who needs unicode? {}", needed_by(&store, "unicode")?.join(", "));

    uninstall(&store, "editor")?;
    println!("Uninstalled editor, which leaves: {}", installed(&store)?.join(", "));
    println!("Why unicode? {}", why(&store, "unicode")?.join(" -> "));
    Ok(())
}

/// A store with an empty directory: a dict from names to packages. Its references are weak, so
/// that being listed keeps no package alive.
fn new_store() -> Result<Store> {
    let store = Store::temporary()?;
    let mut tx = store.write()?;
    let directory = tx.add_loose(&value!({}))?;
    tx.set_root("directory", &directory)?;
    tx.commit()?;
    Ok(store)
}

/// Installs a package and all that it needs, or on an error nothing.
fn install(store: &Store, name: &str) -> Result<()> {
    let mut tx = store.write()?;
    let package = find_or_add(&mut tx, name)?;
    tx.set_root(&root_of(name), &package)?;
    Ok(tx.commit()?)
}

fn find_or_add(tx: &mut Transaction, name: &str) -> Result<Ref<Package>> {
    if let Some(package) = find(tx, name)? {
        return Ok(package);
    }
    let listing = REGISTRY.iter().find(|(listed, _)| *listed == name);
    let (_, needs) = listing.ok_or_else(|| format!("there is no package named {name:?}"))?;

    // It is in the directory before what it needs is added, which is what closes a cycle.
    let package = tx.add_loose(&Package { name: name.into(), needs: Vec::new() })?;
    tx.set(directory(tx)?, Path::new().key(name), &package.downgrade())?;
    for need in *needs {
        let need = find_or_add(tx, need)?;
        tx.push(package, "needs", need)?;
    }
    Ok(package)
}

/// Stops wanting a package, and says how many packages went as a result.
fn uninstall(store: &Store, name: &str) -> Result<u64> {
    let mut tx = store.write()?;
    if !tx.remove_root(&root_of(name))? {
        return Err(format!("{name} was not asked for").into());
    }
    // Some later commit would collect them anyway. This has it done now.
    let removed = tx.collect()?;
    tx.commit()?;
    Ok(removed)
}

fn installed(store: &Store) -> Result<Vec<String>> {
    let snapshot = store.read()?;
    let directory = snapshot.entry(directory(&snapshot)?)?;
    let mut names = Vec::new();
    for (name, package) in directory.decode::<BTreeMap<String, Weak<Package>>>()? {
        if snapshot.contains(package)? {
            names.push(name);
        }
    }
    Ok(names)
}

/// A shortest chain from a package that was asked for to this one.
fn why(store: &Store, name: &str) -> Result<Vec<String>> {
    let snapshot = store.read()?;
    let chain = snapshot.why_alive(get(&snapshot, name)?)?.unwrap_or_default();
    let mut names = package_names(&snapshot, chain)?;
    names.push(name.into());
    Ok(names)
}

/// The packages that need this one themselves.
fn needed_by(store: &Store, name: &str) -> Result<Vec<String>> {
    let snapshot = store.read()?;
    package_names(&snapshot, snapshot.referrers(get(&snapshot, name)?)?)
}

/// The names of the packages among `referrers`, which leaves out roots and the directory.
fn package_names(view: &View, referrers: Vec<Referrer>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for referrer in referrers.into_iter().filter(|referrer| !referrer.is_weak) {
        if let Holder::Object(package) = referrer.holder {
            names.push(view.entry(package)?.get("name").decode()?);
        }
    }
    Ok(names)
}

fn get(view: &View, name: &str) -> Result<Ref<Package>> {
    Ok(find(view, name)?.ok_or_else(|| format!("{name} is not installed"))?)
}

fn find(view: &View, name: &str) -> Result<Option<Ref<Package>>> {
    let listed: Option<Weak<Package>> = view.entry(directory(view)?)?.get(name).decode()?;
    let Some(listed) = listed else { return Ok(None) };
    Ok(view.get(listed)?.map(|package| package.reference()))
}

fn directory(view: &View) -> Result<Ref> {
    Ok(view.root("directory")?.decode()?)
}

fn root_of(name: &str) -> String {
    format!("wanted {name}")
}
