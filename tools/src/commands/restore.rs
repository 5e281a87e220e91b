//! `smolsoup restore`.

use std::path::PathBuf;

use anyhow::Result;
use smolsoup::Store;

use crate::console;
use crate::file_kind::FileKind;
use crate::input::Input;
use crate::keys::Keys;
use crate::text::counted;
use crate::writing::{abort_on_ctrl_c, nothing_was};

const EXAMPLES: &str = "\
The store appears only once the whole archive has been read. One that is cut off is refused.

Examples:
  smolsoup dump team.soup --archive > team.archive
  smolsoup restore copy.soup team.archive";

/// Make a new store from what `dump --archive` printed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Restore {
    /// The store to make, which must not exist
    store: PathBuf,
    /// The archive; - is standard input
    #[arg(value_name = "FILE")]
    archive: Input,
    #[command(flatten)]
    keys: Keys,
}

impl Restore {
    pub fn run(self) -> Result<()> {
        abort_on_ctrl_c()?;
        self.archive.require_kind(&[FileKind::Archive, FileKind::Json])?;
        let options = Store::options().key(self.keys.given()?);
        let restored =
            self.archive.read(encoding_rs::UTF_8, |text| options.restore(&self.store, text));
        let snapshot = restored.map_err(nothing_was("restored"))?.read()?;
        let entries = snapshot.soups().map(|soup| snapshot.count(soup)).sum::<Result<_, _>>()?;
        let entries = counted(entries, "entry");
        let soups = counted(snapshot.soups().len() as u64, "soup");
        console::note(format_args!("Created {}, with {entries} in {soups}.", self.store.display()));
        Ok(())
    }
}
