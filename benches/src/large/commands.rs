//! The `smolsoup` command beside the `sqlite3` shell. The shell keeps each line of JSON as text, and so parses nothing.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, thread};

use anyhow::{Context, Result, ensure};

use super::child::{Cost, SAMPLING_PERIOD, anonymous_bytes_of};
use super::import::{LINES, write_records};
use crate::bench::Bench;
use crate::person::Person;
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
    let programs = programs()?;
    let inputs = bench.folder()?;
    let input = inputs.path().join("people.jsonl");
    write_records(&input, bench.records, LINES)?;
    let folder = |run: u64, store: usize| inputs.path().join(format!("{run}.{}", STORES[store]));
    let mut figures = Vec::new();
    for (job, arguments) in JOBS {
        let medians = interleaved(bench.runs, STORES.len(), |run, store| {
            Ok(run_in(&folder(run, store), &programs[store], arguments[store])?.seconds)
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

/// Each store gives the columns their types. The shell has to be told them.
pub fn csv(bench: &Bench) -> Result<Vec<Figure>> {
    const TABLE: &str = "CREATE TABLE people (id INTEGER, name TEXT, email TEXT, age INTEGER, city TEXT, score REAL,
        active INTEGER, street TEXT, zip TEXT, country TEXT)";
    const TOTALS: &str =
        "SELECT count(*), sum(age), max(score), sum(active), max(street) FROM people";
    let imports: [&[&str]; 2] = [
        &["import", "store", "people", "../people.csv"],
        &["store", TABLE, ".import --csv --skip 1 ../people.csv people"],
    ];
    let programs = programs()?;
    let inputs = bench.folder()?;
    let mut writer = csv::Writer::from_path(inputs.path().join("people.csv"))?;
    writer.write_record([
        "id", "name", "email", "age", "city", "score", "active", "street", "zip", "country",
    ])?;
    for person in bench.people().iter() {
        let Person { id, name, email, age, city, score, active, address, .. } = person;
        writer.serialize((
            id,
            name,
            email,
            age,
            city,
            score,
            u8::from(*active),
            &address.street,
            &address.zip,
            &address.country,
        ))?;
    }
    writer.flush()?;

    let folder = |run: u64, store: usize| inputs.path().join(format!("{run}.{}", STORES[store]));
    let mut peaks = [0.0_f64; 2];
    let medians = interleaved(bench.runs, STORES.len(), |run, store| {
        let cost = run_in(&folder(run, store), &programs[store], imports[store])?;
        peaks[store] = peaks[store].max(cost.peak_bytes);
        Ok(cost.seconds)
    })?;
    run_in(&folder(0, 0), &programs[0], &["sql", "store", TOTALS, "--format", "tsv"])?;
    run_in(&folder(0, 1), &programs[1], &["-tabs", "-header", "store", TOTALS])?;
    let [ours, theirs] = [0, 1].map(|store| fs::read_to_string(folder(0, store).join("output")));
    let (ours, theirs) = (ours?, theirs?);
    ensure!(ours.lines().eq(theirs.lines()), "the tables differ: {ours}, {theirs}");
    let mut figures = Figure::each("csv-import", STORES, medians, Unit::Seconds);
    figures.extend(Figure::each("csv-memory", STORES, peaks.into(), Unit::Mebibytes));
    Ok(figures)
}

fn programs() -> Result<[PathBuf; 2]> {
    Ok([env::current_exe()?.with_file_name("smolsoup"), "sqlite3".into()])
}

fn run_in(folder: &Path, program: &Path, arguments: &[&str]) -> Result<Cost> {
    fs::create_dir_all(folder)?;
    let output = File::create(folder.join("output"))?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).stdout(output.try_clone()?).stderr(Stdio::null());
    let mut peak_bytes = 0.0_f64;
    let (status, seconds) = timed(|| {
        let mut child =
            command.spawn().with_context(|| format!("cannot run {}", program.display()))?;
        loop {
            // A process that has just ended reports no memory.
            peak_bytes = peak_bytes.max(anonymous_bytes_of(child.id()).unwrap_or_default());
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            thread::sleep(SAMPLING_PERIOD);
        }
    })?;
    ensure!(status.success(), "{command:?} failed");
    // Otherwise the next run would share the disk with its writeback.
    output.sync_all()?;
    Ok(Cost { seconds, peak_bytes })
}
