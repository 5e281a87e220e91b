//! Work done in a process of its own, so that its memory is not mixed up with the benchmark's.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, panic, thread};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{blob, garbage, import, index, kill, sharing, spills};
use crate::stores::StoreName;
use crate::timing::timed;
use crate::workloads::changesets;

/// The kernel keeps no peak of anonymous memory alone, so it is sampled.
pub const SAMPLING_PERIOD: Duration = Duration::from_millis(2);

#[derive(Serialize, Deserialize)]
pub enum Job {
    Import { json: PathBuf, folder: PathBuf },
    Blob { folder: PathBuf },
    AddIndex { folder: PathBuf },
    ChangeLinks { folder: PathBuf },
    Sort { folder: PathBuf },
    Group { folder: PathBuf },
    CarryChangeset { folder: PathBuf },
    CommitForEver { folder: PathBuf },
    CommitWhenTold { store: StoreName, folder: PathBuf },
    Listen { folder: PathBuf },
}

#[derive(Serialize, Deserialize)]
pub struct Cost {
    pub seconds: f64,
    /// The most anonymous memory that was resident. Pages of mapped files do not count.
    pub peak_bytes: f64,
}

impl Job {
    pub fn command(&self) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.arg("--job").arg(serde_json::to_string(self)?).stderr(Stdio::inherit());
        Ok(command)
    }

    pub fn run_in_child(&self) -> Result<Cost> {
        let output = self.command()?.output()?;
        ensure!(output.status.success(), "the child process ended with {}", output.status);
        Ok(serde_json::from_slice(&output.stdout)?)
    }

    fn run(&self) -> Result<()> {
        match self {
            Self::Import { json, folder } => import::import(json, folder),
            Self::Blob { folder } => blob::write_and_read(folder),
            Self::AddIndex { folder } => index::add_index(folder),
            Self::Sort { folder } => spills::sort(folder),
            Self::Group { folder } => spills::group(folder),
            Self::CarryChangeset { folder } => changesets::carry(folder),
            Self::ChangeLinks { folder } => garbage::change_links(folder),
            Self::CommitWhenTold { store, folder } => sharing::commit_when_told(*store, folder),
            Self::Listen { folder } => sharing::listen(folder),
            Self::CommitForEver { folder } => kill::commit_for_ever(folder),
        }
    }
}

/// The child's side: does the job, and prints its [`Cost`].
pub fn serve(job: &str) -> Result<()> {
    let job = serde_json::from_str::<Job>(job)?;
    let mut peak_bytes = anonymous_bytes_of(std::process::id())?;
    if matches!(job, Job::CommitWhenTold { .. } | Job::Listen { .. }) {
        // The parent times these, and sampling would disturb them.
        return job.run();
    }
    let worker = thread::spawn(move || timed(|| job.run()));
    while !worker.is_finished() {
        peak_bytes = peak_bytes.max(anonymous_bytes_of(std::process::id())?);
        thread::sleep(SAMPLING_PERIOD);
    }
    let ((), seconds) = worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause))?;
    println!("{}", serde_json::to_string(&Cost { seconds, peak_bytes })?);
    Ok(())
}

pub fn anonymous_bytes_of(process: u32) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))
        .context("measuring memory needs Linux")?;
    let field = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
    Ok(field.context("the kernel does not report RssAnon")?.trim().parse::<f64>()? * 1024.0)
}
