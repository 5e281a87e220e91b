//! Every workload, by name and group.

use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::bench::Bench;
use crate::large;
use crate::report::Figure;
use crate::workloads::chinook::Interface;
use crate::workloads::{
    changesets, chinook, documents, encryption, files, json_records, loads, migrations, notes, oo7,
    packages, reads, social, threads, typed, vectors, writes,
};

pub type Measure = fn(&Bench) -> Result<Vec<Figure>>;

/// Something to measure, which gives one figure or several.
#[derive(Clone, Copy)]
pub struct Workload {
    name: &'static str,
    measure: Measure,
}

struct Group {
    name: &'static str,
    /// Whether it is quick enough to run when nothing is named.
    is_standard: bool,
    workloads: &'static [(&'static str, Measure)],
}

const GROUPS: &[Group] = &[
    Group {
        name: "reads",
        is_standard: true,
        workloads: &[
            ("get-field", reads::get_field),
            ("get-field-keys", reads::get_field_by_keys),
            ("get-integer", reads::get_integer),
            ("get-many", reads::get_many),
            ("chase", reads::chase),
            ("scan", reads::scan),
            ("get-struct", reads::get_struct),
            ("get-snapshot", threads::get_snapshot),
            ("two-readers", threads::two_readers),
            ("index-get", reads::index_get),
            ("index-range", reads::index_range),
            ("after-changes", reads::after_changes),
        ],
    },
    Group {
        name: "writes",
        is_standard: true,
        workloads: &[
            ("load", loads::load),
            ("load-indexed", loads::load_indexed),
            ("commit", writes::commit),
            ("commit-indexed", writes::commit_indexed),
            ("commit-deferred", writes::commit_deferred),
            ("batch", writes::batch),
        ],
    },
    Group {
        name: "files",
        is_standard: true,
        workloads: &[
            ("compact", files::compact),
            ("size", files::size),
            ("open", files::open),
            ("get-cold", files::get_cold),
        ],
    },
    Group {
        name: "documents",
        is_standard: true,
        workloads: &[
            ("parse", documents::parse),
            ("enumerate", documents::enumerate),
            ("sum", documents::sum),
            ("collect", documents::collect),
            ("json-records", json_records::measure),
        ],
    },
    Group {
        name: "queries",
        is_standard: true,
        workloads: &[
            ("packages", packages::measure),
            ("typed-fields", typed::fields),
            ("chinook-50", |bench| chinook::measure(bench, Interface::Rust, 50)),
            ("sql-50", |bench| chinook::measure(bench, Interface::Sql, 50)),
            ("vectors", vectors::measure),
        ],
    },
    Group { name: "schemas", is_standard: true, workloads: &[("migrations", migrations::measure)] },
    Group {
        name: "graphs",
        is_standard: true,
        workloads: &[("oo7", oo7::measure), ("social", social::measure)],
    },
    Group {
        name: "sharing",
        is_standard: true,
        workloads: &[
            ("two-writers", large::sharing::two_writers),
            ("threads", large::sharing::sixteen_threads),
            ("notice", large::sharing::notice),
            ("history", large::sharing::history),
        ],
    },
    Group {
        name: "devices",
        is_standard: false,
        workloads: &[
            ("changesets", changesets::make_and_apply),
            ("changeset-memory", changesets::memory),
            ("sync", changesets::sync),
        ],
    },
    Group {
        name: "encryption",
        is_standard: false,
        workloads: &[("encrypted", encryption::measure)],
    },
    Group {
        name: "replicas",
        is_standard: false,
        workloads: &[
            ("litestream", large::replica::beside_litestream),
            ("large-replica", large::replica::large_store),
        ],
    },
    Group {
        name: "large",
        is_standard: false,
        workloads: &[
            ("import-lines", large::import::lines),
            ("import-array", large::import::array),
            ("commands", large::commands::measure),
            ("csv", large::commands::csv),
            ("many-commits", large::commits::one_entry_each),
            ("leaf-commits", large::leaves::set_random_leaves),
            ("churn-1k", |bench| large::churn::rewrite(bench, "1k", bench.scaled(1_000))),
            ("churn-10k", |bench| large::churn::rewrite(bench, "10k", bench.scaled(10_000))),
            ("churn-tenth", |bench| large::churn::rewrite(bench, "tenth", bench.records / 10)),
            ("shrink", large::churn::shrink),
            ("blob", large::blob::round_trip),
            ("index-commits", large::index_commits::measure),
            ("chinook-500", |bench| chinook::measure(bench, Interface::Rust, 500)),
            ("sql-500", |bench| chinook::measure(bench, Interface::Sql, 500)),
            ("notes", notes::measure),
            ("spills", large::spills::measure),
            ("index-build", large::index::build),
            ("collection", large::garbage::pauses),
            ("photos", large::garbage::photos),
            ("growth", large::growth::tenfold),
            ("scale", large::scale::tenfold),
        ],
    },
];

impl Workload {
    pub fn run(self, bench: &Bench) -> Result<Vec<Figure>> {
        let start = Instant::now();
        let figures = (self.measure)(bench).with_context(|| format!("{} failed", self.name))?;
        eprintln!("{} took {:.1} s", self.name, start.elapsed().as_secs_f64());
        Ok(figures)
    }
}

/// The workloads that `names` stand for, once each and in the catalog's order.
pub fn select(names: &[impl AsRef<str>]) -> Result<Vec<Workload>> {
    let every = || {
        GROUPS.iter().flat_map(|group| {
            group.workloads.iter().map(move |&(name, measure)| (group, Workload { name, measure }))
        })
    };
    let covers = |name: &str, (group, workload): &(&Group, Workload)| {
        [workload.name, group.name, "all"].contains(&name)
            || (name == "standard" && group.is_standard)
    };
    for name in names.iter().map(AsRef::as_ref) {
        let is_known = every().any(|item| covers(name, &item));
        ensure!(is_known, "there is no workload {name:?}.\n\n{}", listing());
    }
    let chosen = every().filter(|item| names.iter().any(|name| covers(name.as_ref(), item)));
    Ok(chosen.map(|(_, workload)| workload).collect())
}

/// The groups and their workloads, for `--help`.
pub fn listing() -> String {
    let mut text = String::from("Groups and their workloads:\n");
    for group in GROUPS {
        let names: Vec<_> = group.workloads.iter().map(|&(name, _)| name).collect();
        text += &format!("  {:<10} {}\n", group.name, names.join(", "));
    }
    text + "  standard   every group up to sharing\n  all        every group"
}
