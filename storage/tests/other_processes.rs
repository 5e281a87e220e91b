//! Real processes beside each other, and killed. Each child is this program, running one test.

mod fixture;

use std::io::{BufRead, BufReader, Lines, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Arc;

use fixture::*;
use smolsoup_storage::*;

const STORE_VARIABLE: &str = "SMOLSOUP_TEST_STORE";
const ACCOUNTS: u64 = 90;

/// A child process, killed when dropped.
struct Other(Child, Lines<BufReader<ChildStdout>>);

impl Other {
    /// Runs the calling test again, in a process where [`child_store`] gives the store's path.
    fn start(test: &str, scratch: &Scratch) -> Self {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args([test, "--exact", "--nocapture"]).env(STORE_VARIABLE, &scratch.path);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, lines)
    }

    /// The next commit number that it reports.
    fn next_report(&mut self) -> Option<u64> {
        self.1.find_map(|line| line.unwrap().rsplit_once("at commit ")?.1.parse().ok())
    }
}

impl Drop for Other {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn child_store(access: Access) -> Option<Pager> {
    let path = PathBuf::from(std::env::var_os(STORE_VARIABLE)?);
    let options = OpenOptions { access, io: Arc::new(Unsynced), ..Default::default() };
    Some(Pager::open(&path, options).unwrap())
}

/// Each page is an account, whose balance ends its last write.
fn balance(page: &Page) -> i64 {
    let end = page.body_len() - TRAILER_BYTES;
    i64::from_le_bytes(page.reader().unverified_body()[end - 8..end].try_into().unwrap())
}

fn assert_balanced(commit: &Commit) {
    assert!(commit.directory().iter().all(|page| page.recheck().is_empty()));
    assert_eq!(commit.directory().iter().count() as u64, ACCOUNTS);
    assert_eq!(commit.directory().iter().map(balance).sum::<i64>(), 0);
}

/// Moves money until killed. Pages swell and shrink in turn, so the file does too.
fn transfer_for_ever(pager: &Pager) {
    let mut rng = fastrand::Rng::with_seed(pager.latest().unwrap().number().0);
    for round in 0.. {
        let commit = change(pager, |directory| {
            for amount in [round, -round] {
                let id = rng.u64(..ACCOUNTS);
                let page = &directory.pages(OWNER)[id as usize];
                let mut bytes = vec![0; rng.usize(..if round % 400 < 200 { 30_000 } else { 100 })];
                bytes.extend((balance(page) + amount).to_le_bytes());
                directory.put(match rng.bool() && bytes.len() <= page.room() {
                    true => pager.append(page, &bytes, Summary::default()).unwrap(),
                    false => write(pager, id, &bytes, Tail::Quarter).unwrap(),
                });
            }
        });
        println!("at commit {}", commit.number());
    }
}

fn bank() -> Scratch {
    let scratch = Scratch::new();
    put_pages(&scratch.create(), 0..ACCOUNTS, &[0; 8]);
    scratch
}

#[test]
fn readers_see_whole_commits_while_a_writer_rewrites_and_shrinks() {
    if let Some(pager) = child_store(Access::ReadWrite) {
        return transfer_for_ever(&pager);
    }
    let scratch = bank();
    let reader = scratch.open(Access::ReadOnly).unwrap();
    let mut writer =
        Other::start("readers_see_whole_commits_while_a_writer_rewrites_and_shrinks", &scratch);
    writer.next_report().unwrap();
    assert!(matches!(scratch.open(Access::SoleWriter), Err(Error::Locked { .. })));

    let mut earlier = reader.latest().unwrap();
    for round in 0..400 {
        let acknowledged = (0..5).filter_map(|_| writer.next_report()).last().unwrap();
        let newcomer = (round % 2 == 0).then(|| scratch.open(Access::ReadOnly).unwrap());
        let commit = newcomer.as_ref().unwrap_or(&reader).latest().unwrap();
        assert!(commit.number().0 >= acknowledged && commit.number() >= earlier.number());
        assert_eq!(reader.check().unwrap(), [""; 0]);
        assert_balanced(&commit);
        assert_balanced(&earlier);
        earlier = commit;
    }
}

#[test]
fn a_killed_writer_loses_no_acknowledged_commit() {
    if let Some(pager) = child_store(Access::ReadWrite) {
        return transfer_for_ever(&pager);
    }
    let scratch = bank();
    let follower = scratch.open(Access::ReadOnly).unwrap();
    for round in 0..100 {
        let mut writer = Other::start("a_killed_writer_loses_no_acknowledged_commit", &scratch);
        let mut acknowledged = (0..=round % 7).filter_map(|_| writer.next_report()).last().unwrap();
        writer.0.kill().unwrap();
        acknowledged = std::iter::from_fn(|| writer.next_report()).last().unwrap_or(acknowledged);
        drop(writer);

        for commit in [follower.latest(), scratch.open(Access::ReadOnly).unwrap().latest()] {
            let commit = commit.unwrap();
            assert!((acknowledged..=acknowledged + 1).contains(&commit.number().0));
            assert_balanced(&commit);
        }
    }
}

#[test]
fn a_killed_reader_pins_nothing() {
    if let Some(pager) = child_store(Access::ReadOnly) {
        println!("at commit {}", pager.latest().unwrap().number());
        return drop(std::io::stdin().read(&mut [0]));
    }
    let scratch = bank();
    let mut reader = Other::start("a_killed_reader_pins_nothing", &scratch);
    reader.next_report().unwrap();
    let pager = scratch.open(Access::ReadWrite).unwrap();
    let commit = change(&pager, |directory| directory.remove_owner(OWNER));
    let checkpoint_bytes = 8192;
    assert_eq!(pager.layout(&commit).unwrap().snapshot_bytes, ACCOUNTS * 4096 + checkpoint_bytes);

    drop(reader);
    let layout = pager.layout(&change(&pager, |_| {})).unwrap();
    // Windows does not truncate a mapped file.
    assert_eq!(layout.file_bytes - if cfg!(windows) { layout.free_bytes } else { 0 }, 12 << 10);
}
