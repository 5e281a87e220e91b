//! `smolsoup backup`.

use std::path::PathBuf;

use anyhow::Result;
use smolsoup::inspect::BackedUp;

use crate::reading::Reading;
use crate::text::size;
use crate::writing::nothing_was;
use crate::{console, progress};

const EXAMPLES: &str = "\
It copies the latest commit while other processes go on writing, and verifies every page on the \
way. OUT holds no deleted data that no named snapshot shows, and appears only once it is complete and on disk.

Examples:
  smolsoup backup team.soup monday.soup
  smolsoup backup team.soup nightly.soup --force";

/// Make a consistent copy of a store that may be in use
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Backup {
    /// The store's file
    store: PathBuf,
    /// The copy to make
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Replace OUT if it exists
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Backup {
    pub fn run(self) -> Result<()> {
        let store = self.reading.open(&self.store)?;
        let options = smolsoup::CopyOptions::new().overwrite(self.force);
        let done = options.on_progress(progress::of_steps("Copying")).backup(&store, &self.output);
        let BackedUp { commit, file_bytes, .. } =
            done.map_err(Into::into).map_err(nothing_was("copied"))?;
        let from = self.store.display();
        let to = self.output.display();
        let size = size(file_bytes);
        Ok(console::print([format!("Copied commit {commit} of {from} to {to} ({size}).").into()])?)
    }
}
