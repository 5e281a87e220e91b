//! What a notes app asks of a large soup of blocks: searches, live queries and a cursor.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use rusqlite::Connection;
use serde::{Deserialize, Serialize};
use smolsoup::{Object, Query, Ref, Soup, Store, Transaction};

use crate::bench::Bench;
use crate::report::{Figure, Unit};
use crate::stores::SQLITE_SETTINGS;
use crate::timing::{interleaved, timed};

const BLOCKS_PER_NOTE: u64 = 60;
const WORDS_PER_BLOCK: usize = 14;
/// Of the commonest words, and of some that about one block in ten has.
const PHRASES: [(&str, &str); 2] = [("common", "\"w1 w2\""), ("rarer", "\"w12 w14\"")];

#[derive(Serialize, Deserialize, Object)]
struct Note {
    title: String,
    is_archived: bool,
}

#[derive(Serialize, Deserialize, Object)]
struct Block {
    #[soup(index)]
    note: Ref<Note>,
    /// The same for all.
    #[soup(index)]
    hub: Ref<Note>,
    #[soup(search)]
    text: String,
    #[soup(index)]
    links: Vec<Ref<Note>>,
    stamp: u64,
}

struct Notes {
    store: Store,
    notes: Soup<Note>,
    blocks: Soup<Block>,
}

pub fn measure(bench: &Bench) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let store = Store::create(folder.path().join("notes.soup"))?;
    let app = Notes { notes: store.declare("notes")?, blocks: store.declare("blocks")?, store };
    let sqlite = Connection::open(folder.path().join("notes.sqlite"))?;
    app.fill(&sqlite, bench.records / BLOCKS_PER_NOTE + 2)?;
    let mut figures = app.phrases(bench, &sqlite)?;
    figures.extend(app.reads(bench)?);
    figures.extend(app.live_queries(bench)?);
    Ok(figures)
}

/// Words are as unevenly used as in prose.
fn text(rng: &mut Rng) -> String {
    let words = (0..WORDS_PER_BLOCK).map(|_| format!("w{}", 50_000_f64.powf(rng.f64()) as u32));
    words.collect::<Vec<_>>().join(" ")
}

fn median_figure(
    bench: &Bench,
    name: &str,
    mut sample: impl FnMut(u64) -> Result<f64>,
) -> Result<Figure> {
    Ok(Figure::ours(name, interleaved(bench.runs, 1, |run, _| sample(run))?[0], Unit::Microseconds))
}

impl Notes {
    fn fill(&self, sqlite: &Connection, note_count: u64) -> Result<()> {
        sqlite.execute_batch(SQLITE_SETTINGS)?;
        sqlite.execute_batch("CREATE VIRTUAL TABLE blocks USING fts5 (text); BEGIN")?;
        let mut rng = Rng::with_seed(1);
        let mut tx = self.store.write()?;
        for number in 0..note_count {
            let note =
                tx.add(self.notes, &Note { title: format!("Note {number}"), is_archived: false })?;
            for _ in 0..BLOCKS_PER_NOTE {
                let links = vec![self.notes.reference(rng.u64(1..=note_count))];
                let block = Block {
                    note,
                    hub: self.notes.reference(1),
                    text: text(&mut rng),
                    links,
                    stamp: rng.u64(..1 << 40),
                };
                sqlite.prepare_cached("INSERT INTO blocks VALUES (?)")?.execute([&block.text])?;
                tx.add(self.blocks, &block)?;
            }
        }
        sqlite.execute_batch("INSERT INTO blocks (blocks) VALUES ('optimize'); COMMIT")?;
        Ok(tx.commit()?)
    }

    fn phrases(&self, bench: &Bench, sqlite: &Connection) -> Result<Vec<Figure>> {
        let snapshot = self.store.read()?;
        let mut theirs = sqlite.prepare(
            "SELECT rowid FROM blocks WHERE blocks MATCH ? ORDER BY bm25(blocks), rowid LIMIT 10",
        )?;
        let mut figures = Vec::new();
        for (name, phrase) in PHRASES {
            let mut answers = [Vec::new(), Vec::new()];
            let times = interleaved(bench.runs, 2, |_, store| {
                let seconds;
                (answers[store], seconds) = timed(|| match store {
                    0 => Ok(snapshot.query(self.blocks).search(phrase).limit(10).ids()?),
                    _ => theirs
                        .query_and_then([phrase], |row| Ok(row.get::<_, u32>(0)?.into()))?
                        .collect(),
                })?;
                Ok(seconds)
            })?;
            ensure!(answers[0] == answers[1], "the best for {phrase} differ");
            figures.extend(Figure::each(
                &format!("phrase-search/{name}"),
                ["smolsoup", "sqlite"],
                times,
                Unit::Milliseconds,
            ));
        }
        Ok(figures)
    }

    fn reads(&self, bench: &Bench) -> Result<Vec<Figure>> {
        let snapshot = self.store.read()?;
        let all = snapshot.query(self.blocks);
        let block = Block::fields();
        let count = all.count()?;
        let figure = |name, read: &dyn Fn(u64) -> Result<bool>| {
            median_figure(bench, name, |run| {
                let (is_right, seconds) = timed(|| read(run))?;
                ensure!(is_right, "{name} has a wrong answer");
                Ok(seconds)
            })
        };
        Ok(vec![
            figure("search-in-note", &|run| {
                let own = all.clone().eq(block.note(), self.notes.reference(1 + run % 2));
                Ok(!own.search("w1* w2").hits()?.is_empty())
            })?,
            figure("walk/iterator", &|_| {
                Ok(all.iter().try_fold(0, |count, own| own.map(|_| count + 1))? == count)
            })?,
            figure("walk/cursor", &|_| {
                let mut cursor = Query::on(self.blocks).cursor();
                let mut walked = 0;
                while cursor.next(&snapshot)?.is_some() {
                    walked += 1;
                }
                Ok(walked == count)
            })?,
        ])
    }

    fn live_queries(&self, bench: &Bench) -> Result<Vec<Figure>> {
        let block = Block::fields();
        let hub = self.notes.reference(1);
        let start = median_figure(bench, "live-start", |_| {
            let backlinks = Query::on(self.blocks).has(block.links(), self.notes.reference(2));
            Ok(timed(|| Ok(self.store.live(backlinks.eq(block.note().is_archived(), false))?))?.1)
        })?;
        let after =
            |name,
             query: Query<'static, Block>,
             change: &dyn Fn(&mut Transaction, u64) -> smolsoup::Result<()>| {
                let mut live = self.store.live(query.limit(20))?;
                live.try_next().context("there is no first update")??;
                median_figure(bench, name, |run| {
                    let mut tx = self.store.write()?;
                    change(&mut tx, run)?;
                    tx.commit()?;
                    Ok(timed(|| Ok(live.try_next().transpose()?))?.1)
                })
            };
        let search = || Query::on(self.blocks).search("w12");
        let first = self.blocks.reference(1);
        let unarchived = Query::on(self.blocks).eq(block.hub().is_archived(), false);
        Ok(vec![
            start,
            after("live-search/other-field", search(), &|tx, run| {
                tx.set(first, block.stamp(), run)
            })?,
            after("live-search/text", search(), &|tx, run| {
                tx.set(first, block.text(), "w3 ".repeat(1 + run as usize))
            })?,
            after("live-hub", unarchived, &|tx, run| {
                tx.set(hub, Note::fields().title(), run.to_string())
            })?,
        ])
    }
}
