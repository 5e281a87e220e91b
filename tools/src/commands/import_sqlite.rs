//! `smolsoup import-sqlite`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, bail};
use smolsoup_sql::import_sqlite;

use crate::file_kind::FileKind;
use crate::text::counted;
use crate::writing::{Writing, abort_on_ctrl_c, nothing_was};
use crate::{console, interrupt, progress};

const EXAMPLES: &str = "\
Indexes, unique constraints and defaults come along, and foreign keys become references with their rules. \
It names what it does not bring, such as triggers, and only reads FILE. The store is made if it does not exist.

Examples:
  smolsoup import-sqlite shop.soup shop.sqlite";

/// Make a soup of each table of a SQLite database, all or none
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct ImportSqlite {
    /// The store's file
    store: PathBuf,
    /// The SQLite database
    file: PathBuf,
    #[command(flatten)]
    writing: Writing,
}

impl ImportSqlite {
    pub fn run(self) -> Result<()> {
        abort_on_ctrl_c()?;
        let file = self.file.display();
        std::fs::metadata(&self.file).map_err(|cause| anyhow!("could not read {file}: {cause}"))?;
        FileKind::require(&self.file, &[FileKind::Sqlite])?;
        if FileKind::of(&self.file).is_none() {
            bail!(
                "{file} is not a SQLite database, or it is an encrypted one. For CSV or JSON, use `smolsoup import`."
            );
        }
        let mut show = progress::of_steps("Importing");
        let imported = self.writing.change_or_create(&self.store, None, |tx| {
            let progress = move |done, total| interrupt::check().map(|()| show(done, total));
            import_sqlite(tx, &self.file, progress).map_err(|error| match error {
                smolsoup_sql::Error::Store(own) => own.into(),
                other => anyhow!("could not read {file}: {other}"),
            })
        });
        let report = imported.map_err(nothing_was("imported"))?;
        let rows = counted(report.soups.iter().map(|(_, count)| count).sum(), "row");
        console::note(format_args!(
            "Imported {rows} into {}.",
            counted(report.soups.len() as u64, "soup")
        ));
        report.notes.iter().for_each(console::note);
        Ok(())
    }
}
