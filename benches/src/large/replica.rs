//! The replica's command beside Litestream on SQLite, on one S3 server.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use smolsoup::Store;

use super::child::anonymous_bytes_of;
use crate::bench::Bench;
use crate::person::random_score;
use crate::report::{Figure, Unit};
use crate::stores::{Change, Contender, InMemory, Indexes, Smolsoup, StoreName};
use crate::timing::{interleaved, timed};

const NAMES: [&str; 2] = ["smolsoup", "litestream"];
/// Both look each second, so a shipper that has been silent for this long has caught up.
const QUIET: Duration = Duration::from_secs(3);

/// Passes connections on to the server, and counts what is sent to it.
struct Counter {
    endpoint: String,
    bytes: Arc<AtomicU64>,
}

impl Counter {
    fn start() -> Result<Self> {
        let server = endpoint()?
            .strip_prefix("http://")
            .context("the server must speak plain HTTP")?
            .to_string();
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let bytes = Arc::<AtomicU64>::default();
        let counter =
            Self { endpoint: format!("http://{}", listener.local_addr()?), bytes: bytes.clone() };
        thread::spawn(move || -> io::Result<()> {
            loop {
                let client = listener.accept()?.0;
                let server = TcpStream::connect(&server)?;
                pass_on(server.try_clone()?, client.try_clone()?, Arc::default());
                pass_on(client, server, bytes.clone());
            }
        });
        Ok(counter)
    }

    /// The count, once it has stopped going up by more than polling takes.
    fn settled(&self) -> u64 {
        loop {
            let before = self.bytes.load(Relaxed);
            thread::sleep(QUIET);
            if self.bytes.load(Relaxed) - before < 16 << 10 && before > 1 << 20 {
                return self.bytes.load(Relaxed);
            }
        }
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, bytes: Arc<AtomicU64>) {
    thread::spawn(move || -> io::Result<()> {
        let mut buffer = vec![0; 1 << 16];
        to.set_nodelay(true)?;
        while let len @ 1.. = from.read(&mut buffer)? {
            bytes.fetch_add(len as u64, Relaxed);
            to.write_all(&buffer[..len])?;
        }
        to.shutdown(Shutdown::Write)
    });
}

/// It is killed when dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = (self.0.kill(), self.0.wait());
    }
}

fn endpoint() -> Result<String> {
    env::var("AWS_ENDPOINT_URL").context("run this under .ci/with-s3")
}

fn new_url() -> Result<String> {
    Ok(format!(
        "{}/{}",
        env::var("SMOLSOUP_S3").context("run this under .ci/with-s3")?,
        fastrand::u64(..)
    ))
}

fn ours(endpoint: &str, verb: &str) -> Result<Command> {
    let mut command = Command::new(env::current_exe()?.with_file_name("smolsoup-replica"));
    command.arg(verb).env("AWS_ENDPOINT_URL", endpoint).stderr(Stdio::null());
    Ok(command)
}

/// One of the two, with its store and its replica.
struct Side {
    store: StoreName,
    url: String,
}

impl Side {
    fn file(&self, folder: &Path) -> PathBuf {
        if self.store == StoreName::Smolsoup {
            Smolsoup::file(folder)
        } else {
            folder.join("people.sqlite")
        }
    }

    fn litestream(&self, verb: &str, endpoint: &str) -> (Command, String) {
        let mut command = Command::new("litestream");
        command
            .arg(verb)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .env("AWS_ENDPOINT_URL", endpoint);
        (
            command,
            format!("{}?endpoint={endpoint}&region=us-east-1&force-path-style=true", self.url),
        )
    }

    fn push(&self, folder: &Path, endpoint: &str) -> Result<Process> {
        let (mut command, url) = match self.store {
            StoreName::Smolsoup => (ours(endpoint, "push")?, self.url.clone()),
            _ => self.litestream("replicate", endpoint),
        };
        Ok(Process(
            command
                .arg(self.file(folder))
                .arg(url)
                .spawn()
                .context("smolsoup-replica must be built, and litestream on the PATH")?,
        ))
    }

    fn restore(&self, folder: &Path) -> Result<()> {
        let status = match (self.store, self.litestream("restore", &endpoint()?)) {
            (StoreName::Smolsoup, _) => {
                ours(&endpoint()?, "restore")?.arg(&self.url).arg(self.file(folder)).status()?
            }
            (_, (mut command, url)) => {
                command.arg("-o").arg(self.file(folder)).arg(url).status()?
            }
        };
        ensure!(status.success(), "a restore ended with {status}");
        Ok(())
    }
}

/// The bytes that are sent for 10,000 commits of one field and for 90,000 more, and the time to restore after each.
pub fn beside_litestream(bench: &Bench) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    let mut model = InMemory::sharing(bench.people().clone(), Indexes::None);
    let start = |store: StoreName| -> Result<_> {
        let folder = bench.folder()?;
        let side = Side { store, url: new_url()? };
        let counter = Counter::start()?;
        let mut contender = store.create(folder.path(), Indexes::None)?;
        contender.load(bench.people())?;
        // Closing leaves SQLite no log of the load, which Litestream would ship too.
        contender.close()?;
        let contender = store.open(folder.path(), Indexes::None)?;
        let pusher = side.push(folder.path(), &counter.endpoint)?;
        Ok((side, contender, counter, pusher, folder))
    };
    let mut sides = [start(StoreName::Smolsoup)?, start(StoreName::Sqlite)?];
    let rng = &mut Rng::with_seed(0);
    let first = sides.iter().map(|(_, _, counter, ..)| counter.settled() as f64).collect();
    figures.extend(Figure::each("first-push", NAMES, first, Unit::Mebibytes));
    for (case, count) in [("10k", 10_000), ("90k-more", 90_000)] {
        let changes: Vec<_> = bench
            .random_ids(rng, count)
            .into_iter()
            .map(|id| (id, Change::Score(random_score(rng))))
            .collect();
        model.update(&changes)?;
        let expected = model.scan()?;
        for ((side, contender, counter, ..), name) in sides.iter_mut().zip(NAMES) {
            let before = counter.settled();
            // With no pauses, Litestream falls minutes behind.
            for burst in changes.chunks(5_000) {
                burst.chunks(1).try_for_each(|change| contender.update(change))?;
                thread::sleep(Duration::from_millis(1500));
            }
            // A shipper can be silent while it packs what it is about to send.
            wait_until(|| {
                let (folder, _) = (bench.folder()?, counter.settled());
                side.restore(folder.path())?;
                let restored =
                    side.store.open(folder.path(), Indexes::None)?.scan()?.check(expected);
                Ok(restored.inspect_err(|_| eprintln!("{name} has yet to catch up")).is_ok())
            })?;
            figures.push(Figure::new(
                &format!("shipped/{case}"),
                name,
                (counter.settled() - before) as f64,
                Unit::Mebibytes,
            ));
        }
        let seconds = interleaved(bench.runs, sides.len(), |_, place| {
            let side = &sides[place].0;
            let folder = bench.folder()?;
            let ((), seconds) = timed(|| side.restore(folder.path()))?;
            side.store.open(folder.path(), Indexes::None)?.scan()?.check(model.scan()?)?;
            Ok(seconds)
        })?;
        figures.extend(Figure::each(&format!("restore/{case}"), NAMES, seconds, Unit::Seconds));
    }
    let (side, contender, ..) = &mut sides[0];
    figures.push(Figure::ours(
        "follower-lag",
        longest_lag(bench, &side.url, &mut **contender)?,
        Unit::Seconds,
    ));
    Ok(figures)
}

/// From a commit's return until a reader of the follower has it, the longest of 15.
fn longest_lag(bench: &Bench, url: &str, source: &mut dyn Contender) -> Result<f64> {
    let folder = bench.folder()?;
    let path = Smolsoup::file(folder.path());
    let _follower = Process(ours(&endpoint()?, "follow")?.arg(url).arg(&path).spawn()?);
    wait_until(|| Ok(path.exists()))?;
    let reader = Smolsoup::over(Store::open_read_only(&path)?)?;
    let mut longest = 0.0;
    for round in 0..15 {
        // Out of step with both intervals.
        thread::sleep(Duration::from_millis(round * 67));
        let score = -1.0 - round as f64;
        source.update(&[(1, Change::Score(score))])?;
        let has_it = || {
            Ok(reader.store.read()?.entry(reader.people.reference(1))?.get("score").as_f64()
                == Some(score))
        };
        longest = timed(|| wait_until(has_it))?.1.max(longest);
    }
    Ok(longest)
}

fn wait_until(is_so: impl Fn() -> Result<bool>) -> Result<()> {
    let start = Instant::now();
    while !is_so()? {
        ensure!(start.elapsed() < Duration::from_secs(900), "a replica does not catch up");
        thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// The memory that it takes to ship and restore 5 GiB that do not compress.
pub fn large_store(bench: &Bench) -> Result<Vec<Figure>> {
    let folder = bench.folder()?;
    let url = new_url()?;
    let mut piece = vec![0; 1 << 20];
    let mut rng = Rng::with_seed(0);
    let source = folder.path().join("source");
    let restored = folder.path().join("restored");
    let store = Store::create(&source)?;
    let mut staged = store.stage_blob()?;
    for _ in 0..bench.scaled(5 << 10) {
        rng.fill(&mut piece);
        staged.write_all(&piece)?;
    }
    let mut tx = store.write()?;
    let blob = tx.attach(staged)?;
    tx.set_root("blob", &blob).and_then(|()| tx.commit()).and_then(|()| store.close())?;

    let push = peak_bytes(ours(&endpoint()?, "push")?.arg(&source).arg(&url).arg("--once"))?;
    fs::remove_file(source)?;
    let restore = peak_bytes(ours(&endpoint()?, "restore")?.arg(&url).arg(&restored))?;
    ensure!(Store::open(restored)?.check()?.problems.is_empty(), "the restored store is damaged");
    Ok(Vec::from([("push", push), ("restore", restore)].map(|(case, bytes)| {
        Figure::ours(&format!("replica-memory/{case}"), bytes, Unit::Mebibytes)
    })))
}

fn peak_bytes(command: &mut Command) -> Result<f64> {
    let mut process = Process(command.spawn()?);
    let mut peak = 0.0;
    while process.0.try_wait()?.is_none() {
        // One that has just ended has no memory to report.
        peak = anonymous_bytes_of(process.0.id()).unwrap_or(0.0).max(peak);
        thread::sleep(Duration::from_millis(2));
    }
    ensure!(process.0.wait()?.success() && peak > 0.0, "smolsoup-replica has failed");
    Ok(peak)
}
