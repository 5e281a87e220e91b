//! An empty folder to run the command in.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use smolsoup::{Store, Transaction};
use tempfile::TempDir;

pub const DISHES: &str = include_str!("../../examples/dishes.json");

pub struct Sandbox(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

impl Outcome {
    /// Standard output, from a call that must have succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        String::from_utf8(self.stdout).unwrap()
    }

    /// The call must have ended with `status`, printed no result, and said each of `phrases`.
    #[track_caller]
    pub fn fails(self, status: i32, phrases: &[&str]) {
        assert_eq!((self.status, &*self.stdout), (Some(status), &b""[..]), "{}", self.stderr);
        assert_says(&self.stderr, phrases);
    }
}

#[track_caller]
pub fn assert_says(text: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(text.contains(phrase), "no {phrase:?} in:\n{text}");
    }
}

/// A file or folder of the public data.
pub fn data(path: &str) -> PathBuf {
    let folder = std::env::var_os("SMOLSOUP_DATA").expect("set SMOLSOUP_DATA to the data's folder");
    std::path::absolute(folder).unwrap().join(path)
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a store `s` whose soup `t` holds what `json` imports as.
    pub fn with_entries(json: &str) -> Self {
        let sandbox = Self::new();
        sandbox.pipe("import s t -", json).ok();
        sandbox
    }

    /// Changes the store `s` through the library.
    pub fn write(&self, change: impl FnOnce(&mut Transaction) -> smolsoup::Result<()>) {
        let store = Store::open_or_create(self.path("s")).unwrap();
        let mut tx = store.write().unwrap();
        change(&mut tx).unwrap();
        tx.commit().unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn save(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), bytes).unwrap();
    }

    pub fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    pub fn files(&self) -> Vec<String> {
        let found = self.0.path().read_dir().unwrap();
        let mut names: Vec<_> =
            found.map(|file| file.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// `line` is split into variables and arguments as a shell would.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_smolsoup"));
        let words = shlex::split(line).unwrap();
        let (variables, arguments) =
            words.split_at(words.iter().take_while(|word| word.starts_with("SMOLSOUP_")).count());
        command.args(arguments).current_dir(&self.0);
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR").env_remove("SMOLSOUP_PASSWORD");
        command.envs(variables.iter().filter_map(|word| word.split_once('=')));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.pipe(line, "")
    }

    pub fn pipe(&self, line: &str, input: impl AsRef<[u8]>) -> Outcome {
        let mut child = self.command(line).spawn().unwrap();
        // A command that refuses its input stops reading it.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8(output.stderr).unwrap();
        Outcome { status: output.status.code(), stdout: output.stdout, stderr }
    }

    pub fn stats(&self) -> serde_json::Value {
        serde_json::from_str(&self.run("stats s --json").ok()).unwrap()
    }
}
