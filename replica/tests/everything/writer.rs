//! A writer in another process, which is this program running its first test with [`Orders`] set.
//!
//! It reports each transaction before it commits. Each one sets the root [`STAMP`] to a number of its own,
//! and says which number it found there. So the store's last stamp tells which transactions it has, and in what order.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::Sender;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use smolsoup::Transaction;

use crate::coverage::Coverage;
use crate::edit::{Done, Edit};
use crate::model::{Model, Root};
use crate::performing::perform;
use crate::reading::read;
use crate::site::Site;
use crate::transaction::{Filler, Script};

const TEST: &str = "a_store_equals_its_model_through_every_kind_of_step";
const ORDERS_VARIABLE: &str = "SMOLSOUP_TEST_WRITER";
/// It tells reports from what the test harness prints.
const REPORT_PREFIX: &str = "report: ";
const STAMP: &str = "stamp";

pub type Stamp = u64;

#[derive(Serialize, Deserialize)]
pub struct Orders {
    pub site: Site,
    pub seed: u64,
    /// After so many it waits to be killed, in the middle of one more.
    pub transaction_count: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Committing(Attempt),
    /// A durable commit has returned.
    Durable(Stamp),
    Waiting,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Attempt {
    /// The seed of the writer.
    pub writer: u64,
    pub stamp: Stamp,
    pub found_stamp: Option<Stamp>,
    pub is_deferred: bool,
    pub script: Script,
}

pub fn stamp_of(model: &Model) -> Option<Stamp> {
    match model.roots.get(STAMP)? {
        Root::Number(stamp) => Some(*stamp),
        Root::Note(_) => panic!("the stamp is a note"),
    }
}

/// It is killed when dropped.
pub struct Writer(Child);

impl Writer {
    /// Its reports go to `reports`, which is dropped after the last.
    pub fn start(orders: &Orders, reports: Sender<Report>) -> Self {
        let mut process = Command::new(std::env::current_exe().unwrap())
            .args([TEST, "--exact", "--nocapture"])
            .env(ORDERS_VARIABLE, serde_json::to_string(orders).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = process.stdout.take().unwrap();
        std::thread::spawn(move || forward_reports(output, &reports));
        Self(process)
    }

    pub fn kill(mut self) {
        assert_eq!(self.0.try_wait().unwrap(), None, "a writer has ended on its own");
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn forward_reports(output: impl Read, reports: &Sender<Report>) {
    let mut output = BufReader::new(output);
    let mut line = String::new();
    // A kill can cut the last line short.
    while output.read_line(&mut line).is_ok() && line.ends_with('\n') {
        if let Some((_, json)) = line.split_once(REPORT_PREFIX) {
            _ = reports.send(serde_json::from_str(json).unwrap());
        }
        line.clear();
    }
}

pub fn is_this_process() -> bool {
    std::env::var_os(ORDERS_VARIABLE).is_some()
}

pub fn serve() {
    let orders: Orders = serde_json::from_str(&std::env::var(ORDERS_VARIABLE).unwrap()).unwrap();
    let store = orders.site.open();
    let mut rng = Rng::with_seed(orders.seed);
    for _ in 0..orders.transaction_count {
        let mut tx = store.write().unwrap();
        let attempt = fill(&mut tx, &mut rng, orders.seed);
        let Attempt { stamp, is_deferred, .. } = attempt;
        if rng.u8(..6) == 0 {
            tx.abort();
            continue;
        }
        report(&Report::Committing(attempt));
        if is_deferred {
            tx.commit_deferred().unwrap();
        } else {
            tx.commit().unwrap();
            report(&Report::Durable(stamp));
        }
    }
    let mut unfinished = store.write().unwrap();
    fill(&mut unfinished, &mut rng, orders.seed);
    report(&Report::Waiting);
    // This ends only if the test has died without killing its writers.
    _ = std::io::stdin().read_line(&mut String::new());
}

fn fill(tx: &mut Transaction, rng: &mut Rng, writer: u64) -> Attempt {
    let model = read(tx);
    let found_stamp = stamp_of(&model);
    let version = model.version;
    let mut script = Filler::new(rng, &mut Coverage::default(), model).fill(tx);

    let stamp = rng.u64(..);
    let edit = Edit::SetRoot { name: STAMP.into(), root: Some(Root::Number(stamp)) };
    perform(tx, version, &edit).unwrap();
    script.kept.push(Done { edit, new_id: None });
    Attempt { writer, stamp, found_stamp, is_deferred: rng.u8(..3) == 0, script }
}

fn report(report: &Report) {
    println!("{REPORT_PREFIX}{}", serde_json::to_string(report).unwrap());
}
