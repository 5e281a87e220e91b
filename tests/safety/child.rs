//! Real processes. A child is this program, running the same test with a store's path set.

use std::io::{BufRead, BufReader, Lines};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};

const STORE_VARIABLE: &str = "SMOLSOUP_TEST_STORE";

/// The store to work on, if this process is a child.
pub fn store_path() -> Option<PathBuf> {
    std::env::var_os(STORE_VARIABLE).map(PathBuf::from)
}

/// Tells the parent a number.
pub fn report(number: u64) {
    println!("report {number}");
}

/// It is killed when dropped.
pub struct Child {
    process: std::process::Child,
    lines: Lines<BufReader<ChildStdout>>,
}

impl Child {
    pub fn start(store: &Path) -> Self {
        Self::through(Command::new(std::env::current_exe().unwrap()), store)
    }

    pub fn through(mut command: Command, store: &Path) -> Self {
        let test = std::thread::current().name().unwrap().to_string();
        command.args([&test, "--exact", "--nocapture"]).env(STORE_VARIABLE, store);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines();
        Self { process, lines }
    }

    pub fn next_report(&mut self) -> Option<u64> {
        self.lines.find_map(|line| line.unwrap().rsplit_once("report ")?.1.parse().ok())
    }

    /// Returns once it has stopped.
    #[cfg(unix)]
    pub fn suspend(&self) {
        use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
        let process = Pid::from_child(&self.process);
        kill_process(process, Signal::STOP).unwrap();
        waitpid(Some(process), WaitOptions::UNTRACED).unwrap();
    }

    /// Gives the last report that had not been read.
    pub fn kill(self) -> Option<u64> {
        self.kill_for_reports().pop()
    }

    /// Gives every report that had not been read.
    pub fn kill_for_reports(mut self) -> Vec<u64> {
        assert!(self.process.try_wait().unwrap().is_none(), "the child ended on its own");
        self.process.kill().unwrap();
        std::iter::from_fn(|| self.next_report()).collect()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        _ = (self.process.kill(), self.process.wait());
    }
}
