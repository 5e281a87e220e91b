//! `smolsoup sql`.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use smolsoup_sql::Database;

use crate::input::decoded;
use crate::output::Format;
use crate::sql::{Runner, interact};
use crate::writing::Writing;

const EXAMPLES: &str = r#"It is SQLite's SQL. Each soup is a table, each top-level field a column, and the id is the rowid. A reference is its target's id, and arrays and dicts are JSON. With no STATEMENT it reads standard input, which on a terminal is a shell.

Examples:
  smolsoup sql team.soup 'SELECT city, avg(age) FROM people GROUP BY city'
  smolsoup sql team.soup 'SELECT p.name, b.name AS boss FROM people p JOIN people b ON b.rowid = p.boss' --format csv
  smolsoup sql team.soup "UPDATE people SET age = age + 1 WHERE address ->> 'zip' = '94110'"
  smolsoup sql team.soup < changes.sql"#;

/// Run SQL
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Sql {
    /// The store's file
    store: PathBuf,
    /// One or more statements
    statement: Option<String>,
    /// How to print rows [default: table on a terminal, else jsonl]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Refuse any statement that would change the store
    #[arg(long)]
    read_only: bool,
    /// Read this named snapshot, and not the latest commit
    #[arg(long, value_name = "NAME")]
    snapshot: Option<String>,
    #[command(flatten)]
    writing: Writing,
}

impl Sql {
    pub fn run(self) -> Result<()> {
        let (store, options) = self.writing.keys.open(self.writing.options(), |options| {
            let store = match &self.snapshot {
                Some(name) => options.open_snapshot(&self.store, name),
                None => options.open_read_only(&self.store),
            };
            Ok((store?, options))
        })?;
        let database = if self.read_only || self.snapshot.is_some() {
            Database::open(&store)?
        } else {
            let Self { store: path, writing, .. } = self;
            Database::open_for_reading_first(&store, move || {
                Ok(writing.patient(options.open(&path)?))
            })?
        };
        let is_shell = self.statement.is_none() && io::stdin().is_terminal();
        let format = self.format.unwrap_or(if io::stdout().is_terminal() {
            Format::Table
        } else {
            Format::Jsonl
        });
        let tells_changes = is_shell || self.statement.is_some();
        let mut runner = Runner { database, store, format, tells_changes, has_quit: false };
        match &self.statement {
            Some(statement) => runner.run_script(statement.as_bytes())?,
            None if is_shell => interact(&mut runner)?,
            None => runner.run_script(decoded(io::stdin().lock(), encoding_rs::UTF_8))?,
        }
        runner.finish()
    }
}
