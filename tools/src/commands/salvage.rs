//! `smolsoup salvage`.

use std::path::PathBuf;

use anyhow::Result;
use smolsoup::inspect::{Problem, Salvaged};
use smolsoup::{CopyOptions, Store};

use crate::keys::Keys;
use crate::text::{Line, Role, counted};
use crate::{console, progress};

const EXAMPLES: &str = "\
STORE is only read, and need not open. Objects keep their ids, and indexes are built afresh. It \
prints a line for each loss, and for all that it saved but cannot show to be up to date. It \
succeeds if OUT was made, whatever was lost.

Examples:
  smolsoup salvage team.soup saved.soup";

const MEANING_OF_DOUBT: &str = "What is in doubt may be missing or out of date, or may have been \
                                removed or never committed.";

/// Copy all that is intact in a damaged store, and list what was lost
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Salvage {
    /// The damaged store's file
    store: PathBuf,
    /// The store to make
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Replace OUT if it exists
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    keys: Keys,
}

impl Salvage {
    pub fn run(self) -> Result<()> {
        let report = self.keys.open(Store::options(), |files| {
            let options = CopyOptions::new().files(files).overwrite(self.force);
            options.on_progress(progress::of_steps("Salvaging")).salvage(&self.store, &self.output)
        })?;
        let Salvaged { objects, losses, doubts, notes, .. } = &report;

        let mut lines: Vec<Line> =
            notes.iter().map(|note| format!("note: {note}").into()).collect();
        lines.extend(losses.iter().flat_map(|loss| in_full("lost: ", loss)));
        lines.extend(doubts.iter().flat_map(|doubt| in_full("in doubt: ", doubt)));
        if !doubts.is_empty() {
            lines.push(MEANING_OF_DOUBT.to_string().into());
        }
        let verdict = if report.is_complete() {
            "Nothing was lost."
        } else {
            "It is sound, but is not all that the store held: see above."
        };
        let objects = counted(*objects, "object");
        let output = self.output.display();
        lines.push(format!("Saved {objects} in {output}. {verdict}").into());
        Ok(console::print(lines)?)
    }
}

/// As many lines as it takes to name every object, which one line would cut short.
fn in_full(label: &str, problem: &Problem) -> Vec<Line> {
    const RANGES_PER_LINE: usize = 8;
    let mut part = problem.clone();
    let all = std::mem::take(&mut part.objects);
    let starts = (0..all.len().max(1)).step_by(RANGES_PER_LINE);
    let lines = starts.map(|start| {
        part.objects = all.iter().skip(start).take(RANGES_PER_LINE).cloned().collect();
        Line::of(Role::Problem, label).and(Role::Plain, &part)
    });
    lines.collect()
}
