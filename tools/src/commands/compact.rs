//! `smolsoup compact`.

use std::path::PathBuf;

use anyhow::Result;
use smolsoup::CopyOptions;
use smolsoup::inspect::Compacted;

use crate::text::{percent, size};
use crate::writing::Writing;
use crate::{console, progress};

const EXAMPLES: &str = "\
In place, it needs the store to itself, and leaves the old store or the new whenever it is stopped. \
Ids stay as they are, and no byte of deleted data is left in the file.

Examples:
  smolsoup compact team.soup
  smolsoup compact team.soup -o packed.soup";

/// Collect all garbage and pack the pages
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Compact {
    /// The store's file
    store: PathBuf,
    /// Write a new store here, and leave STORE as it is
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Replace OUT if it exists
    #[arg(short, long, requires = "output")]
    force: bool,
    #[command(flatten)]
    writing: Writing,
}

impl Compact {
    pub fn run(self) -> Result<()> {
        let mut name = self.store.display().to_string();
        name.extend(self.output.iter().map(|output| format!(" into {}", output.display())));
        let Compacted { bytes_before, bytes_after, .. } =
            self.writing.keys.open(self.writing.options(), |files| {
                let options = CopyOptions::new()
                    .files(files)
                    .overwrite(self.force)
                    .on_progress(progress::of_steps("Compacting"));
                match &self.output {
                    Some(output) => options.compact_into(&self.store, output),
                    None => options.compact(&self.store),
                }
            })?;
        let saved = percent(bytes_before.saturating_sub(bytes_after), bytes_before);
        let before = size(bytes_before);
        let after = size(bytes_after);
        Ok(console::print([format!(
            "Compacted {name}: {before} before, {after} after ({saved} less)."
        )
        .into()])?)
    }
}
