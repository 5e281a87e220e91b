//! The `smolsoup` command beside the `sqlite3` shell, which keeps each line as text and so parses nothing.

use std::env;
use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::import::{LINES, write_records};
use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::stores::StoreName;
use crate::timing::{interleaved, timed};

const STORES: [StoreName; 2] = [StoreName::Smolsoup, StoreName::Sqlite];

/// Each job, with its arguments for each store. They run in a folder of their own, below the input's.
const JOBS: [(&str, [&[&str]; 2]); 3] = [
    (
        "import",
        [
            &["import", "store", "people", "../people.jsonl"],
            &[
                "store",
                "CREATE TABLE people (doc TEXT)",
                ".mode ascii",
                r#".separator "\t" "\n""#,
                ".import ../people.jsonl people",
            ],
        ],
    ),
    ("compact", [&["compact", "store"], &["store", "VACUUM"]]),
    ("export", [&["export", "store", "people"], &["store", "SELECT doc FROM people"]]),
];

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let programs = [env::current_exe()?.with_file_name("smolsoup"), "sqlite3".into()];
    let inputs = bench.folder()?;
    let input = inputs.path().join("people.jsonl");
    write_records(&input, bench.records, LINES)?;
    let folder = |run: u64, store: usize| inputs.path().join(format!("{run}.{}", STORES[store]));
    let mut figures = Vec::new();
    for (job, arguments) in JOBS {
        let medians = interleaved(bench.runs, STORES.len(), |run, store| {
            run_in(&folder(run, store), &programs[store], arguments[store])
        })?;
        figures.extend(Figure::each(&format!("command/{job}"), STORES, medians, Unit::Seconds));
    }
    let input = fs::read(input)?;
    for (store, name) in STORES.iter().enumerate() {
        let exported = fs::read(folder(0, store).join("output"))?;
        ensure!(exported == input, "{name} did not export what it had imported");
    }
    Ok(figures)
}

/// Gives the seconds that it took.
fn run_in(folder: &Path, program: &Path, arguments: &[&str]) -> Result<f64> {
    fs::create_dir_all(folder)?;
    let output = File::create(folder.join("output"))?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).stdout(output.try_clone()?).stderr(Stdio::null());
    let (status, seconds) =
        timed(|| command.status().with_context(|| format!("cannot run {}", program.display())))?;
    ensure!(status.success(), "{command:?} failed");
    // Otherwise the next run would share the disk with its writeback.
    output.sync_all()?;
    Ok(seconds)
}
