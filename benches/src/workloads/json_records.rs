//! Records with no struct, which suit a layout less well than the people do, beside SQLite's JSONB.

use std::path::Path;

use anyhow::{Context, Result};
use fastrand::Rng;
use rusqlite::Connection;
use rusqlite::types::ValueRef;
use serde_json::{Value as Json, json};
use smolsoup::{Content, CopyOptions, Dialect, Soup, Split, Store};

use crate::answer::Answer;
use crate::bench::Bench;
use crate::person::Person;
use crate::report::{Figure, Unit};
use crate::stores::{SQLITE_SETTINGS, StoreName};
use crate::timing::{interleaved, timed};

const RECORDS: u64 = 200_000;
const GETS: u64 = 200_000;
const STORES: [StoreName; 2] = [StoreName::Smolsoup, StoreName::Sqlite];

/// Files under `SMOLSOUP_DATA/records`, each with a field to read.
const FILES: [(&str, &str); 3] =
    [("movies.json", "Title"), ("flights-10k.json", "delay"), ("countries-small.json", "region")];

struct Dataset {
    name: String,
    records: Vec<Json>,
    field: &'static str,
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for dataset in generated(bench)?.into_iter().chain(from_files(bench)?) {
        figures.extend(race(bench, &dataset).context(dataset.name)?);
    }
    Ok(figures)
}

fn generated(bench: &Bench) -> Result<Vec<Dataset>> {
    type Vary = fn(&mut Rng, &mut serde_json::Map<String, Json>);
    let variations: [(&str, Vary); 3] = [
        ("missing-fields", |rng, person| person.retain(|key, _| key == "email" || rng.u8(..3) > 0)),
        ("changing-types", |rng, person| {
            for value in person.values_mut() {
                match rng.u8(..8) {
                    0 => *value = Json::Null,
                    1 => *value = json!(rng.u32(..)),
                    2 => *value = json!(value.to_string()),
                    _ => {}
                }
            }
        }),
        ("long-texts", |rng, person| {
            let letters = (0..rng.usize(200..2_000)).map(|_| rng.lowercase());
            person.insert("notes".into(), json!(letters.collect::<String>()));
        }),
    ];
    let count = bench.scaled(RECORDS);
    let dataset = |(name, vary): (&str, Vary)| {
        let rng = &mut Rng::with_seed(0);
        let record = |id| {
            let mut person = serde_json::to_value(Person::new(id, count))?;
            vary(rng, person.as_object_mut().context("a person is an object")?);
            Ok(person)
        };
        let records = (1..=count).map(record).collect::<Result<_>>()?;
        Ok(Dataset { name: name.into(), records, field: "email" })
    };
    variations.into_iter().map(dataset).collect()
}

fn from_files(bench: &Bench) -> Result<Vec<Dataset>> {
    let Some(data) = &bench.data else {
        eprintln!("skipping the files of records: SMOLSOUP_DATA does not name their folder");
        return Ok(Vec::new());
    };
    let dataset = |(file, field): (&str, _)| {
        let text = std::fs::read(data.join("records").join(file)).context(file.to_owned())?;
        let mut records = Vec::new();
        for value in serde_json::Deserializer::from_slice(&text).into_iter() {
            match value? {
                Json::Array(elements) => records.extend(elements),
                record => records.push(record),
            }
        }
        Ok(Dataset { name: file.trim_end_matches(".json").into(), records, field })
    };
    FILES.into_iter().map(dataset).collect()
}

fn race(bench: &Bench, dataset: &Dataset) -> Result<Vec<Figure>> {
    let Dataset { name, records, field } = dataset;
    let lines: String = records.iter().map(|record| format!("{record}\n")).collect();
    let folder = bench.folder()?;
    let file = |run: u64, store: usize| folder.path().join(format!("{run}.{}", STORES[store]));
    let loads = interleaved(bench.runs, STORES.len(), |run, store| {
        let load = [load_smolsoup, load_sqlite][store];
        Ok(load(&file(run, store), &lines)? / records.len() as f64)
    })?;

    CopyOptions::new().compact(file(0, 0))?;
    open_sqlite(&file(0, 1))?.execute_batch("VACUUM")?;
    let size = |store| Ok(file(0, store).metadata()?.len() as f64);
    let sizes = (0..STORES.len()).map(size).collect::<Result<_>>()?;

    let rng = &mut Rng::with_seed(0);
    let ids = Vec::from_iter((0..bench.scaled(GETS)).map(|_| rng.u64(1..=records.len() as u64)));
    let mut expected = Answer::default();
    for &id in &ids {
        match &records[id as usize - 1][field] {
            Json::String(text) => expected.add_text(text),
            other => expected.add_integer(other.as_i64().unwrap_or(0).cast_unsigned()),
        }
    }
    let store = Store::open(file(0, 0))?;
    let connection = open_sqlite(&file(0, 1))?;
    let gets = interleaved(bench.runs, STORES.len(), |_, contender| {
        let (answer, seconds) = timed(|| match contender {
            0 => get_smolsoup(&store, field, &ids),
            _ => get_sqlite(&connection, field, &ids),
        })?;
        answer.check(expected).context(STORES[contender])?;
        Ok(seconds / ids.len() as f64)
    })?;

    let each = |what, amounts, unit| Figure::each(&format!("{what}/{name}"), STORES, amounts, unit);
    Ok([
        each("json-import", loads, Unit::Nanoseconds),
        each("json-size", sizes, Unit::Kibibytes),
        each("json-field", gets, Unit::Nanoseconds),
    ]
    .concat())
}

/// Like [`load_sqlite`], it gives the seconds that the transaction took.
fn load_smolsoup(file: &Path, lines: &str) -> Result<f64> {
    let store = Store::options().create(file)?;
    let ((), seconds) = timed(|| {
        let mut tx = store.write()?;
        let soup: Soup = tx.create_soup("records")?;
        tx.import_json(soup, lines.as_bytes(), Split::Auto, Dialect::Plain)?;
        Ok(tx.commit()?)
    })?;
    store.close()?;
    Ok(seconds)
}

fn open_sqlite(file: &Path) -> Result<Connection> {
    let connection = Connection::open(file)?;
    connection.execute_batch(SQLITE_SETTINGS)?;
    Ok(connection)
}

fn load_sqlite(file: &Path, lines: &str) -> Result<f64> {
    let mut connection = open_sqlite(file)?;
    connection.execute_batch("CREATE TABLE records (id INTEGER PRIMARY KEY, doc BLOB NOT NULL)")?;
    let ((), seconds) = timed(|| {
        let tx = connection.transaction()?;
        let mut insert = tx.prepare("INSERT INTO records (doc) VALUES (jsonb(?))")?;
        for line in lines.lines() {
            insert.execute([line])?;
        }
        drop(insert);
        Ok(tx.commit()?)
    })?;
    Ok(seconds)
}

fn get_smolsoup(store: &Store, field: &str, ids: &[u64]) -> Result<Answer> {
    let snapshot = store.read()?;
    let soup: Soup = snapshot.soup("records")?;
    let path = smolsoup::Path::new().key(field);
    let mut answer = Answer::default();
    for &id in ids {
        match snapshot.entry(soup.reference(id))?.get(&path).content() {
            Content::String(text) => answer.add_text(text),
            Content::Int(n) => answer.add_integer(n.cast_unsigned()),
            _ => answer.add_integer(0),
        }
    }
    Ok(answer)
}

fn get_sqlite(connection: &Connection, field: &str, ids: &[u64]) -> Result<Answer> {
    let tx = connection.unchecked_transaction()?;
    let mut select =
        tx.prepare(&format!("SELECT doc ->> '$.{field}' FROM records WHERE id = ?"))?;
    let mut answer = Answer::default();
    for id in ids {
        let mut rows = select.query([id.cast_signed()])?;
        match rows.next()?.context("a record is missing")?.get_ref(0)? {
            ValueRef::Text(text) => answer.add_text(str::from_utf8(text)?),
            ValueRef::Integer(n) => answer.add_integer(n.cast_unsigned()),
            _ => answer.add_integer(0),
        }
    }
    Ok(answer)
}
