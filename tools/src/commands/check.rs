//! `smolsoup check`.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::reading::Reading;
use crate::text::{Line, counted};
use crate::{console, progress};

const EXAMPLES: &str = "\
It prints a line for each problem, and fails if there are any.

Examples:
  smolsoup check team.soup";

/// Verify a whole store, and name what is damaged
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Check {
    /// The store's file
    store: PathBuf,
    #[command(flatten)]
    reading: Reading,
}

impl Check {
    pub fn run(self) -> Result<()> {
        let store = self.reading.open(&self.store)?;
        let report = store.check_with_progress(progress::of_steps("Checking"))?;
        let path = self.store.display();
        if let Some(number) = report.dropped_commit {
            console::note(format_args!(
                "Commit {number}, if there was one, has been rolled back, since it does not verify. That is usual \
                 after a power cut. But if that commit had returned, it was damaged afterwards, and its changes are lost."
            ));
        }
        if report.problems.is_empty() {
            let objects = counted(report.objects, "object");
            let pages = counted(report.pages, "page");
            return Ok(console::print([format!("{path} is sound: {objects} in {pages}.").into()])?);
        }
        // The damage must decide the exit status even if nobody reads the list.
        let _ =
            console::print(report.problems.iter().map(|problem| Line::from(problem.to_string())));
        let problems = counted(report.problems.len() as u64, "problem");
        if report.problems.iter().all(|problem| problem.is_dead_link) {
            bail!("{path} is not damaged, but has dead links: found {problems}.")
        }
        bail!("{path} is damaged: found {problems}. Restore a backup, or run `smolsoup salvage`.")
    }
}
