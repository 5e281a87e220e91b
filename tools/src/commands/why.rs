//! `smolsoup why`.

use std::path::PathBuf;

use anyhow::Result;

use crate::console;
use crate::names::ObjectName;
use crate::reading::Reading;
use crate::render::referrers::{count, described, life};

const EXAMPLES: &str = "\
This reads the whole store. For an object that is gone, it lists the references that are left, and \
fails.

Examples:
  smolsoup why team.soup people/17
  smolsoup why team.soup @3";

/// Show who refers to an object, and what keeps it alive
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Why {
    /// The store's file
    store: PathBuf,
    /// An entry, or @ID for a loose object
    #[arg(value_name = "SOUP/ID")]
    object: ObjectName,
    #[command(flatten)]
    reading: Reading,
}

impl Why {
    pub fn run(self) -> Result<()> {
        let snapshot = self.reading.open(&self.store)?.read()?;
        let object = self.object.reference(&snapshot)?;
        let life = life(&snapshot, object)?;
        let found = snapshot.referrers(object)?;
        let listed = found.iter().map(|referrer| described(&snapshot, referrer));
        console::print(life.into_iter().chain([count(&found)]).chain(listed))?;
        snapshot.entry(object)?;
        Ok(())
    }
}
