//! Running statements, and the few commands that start with a dot.

use std::io::Read;

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use smolsoup::{Dialect, OwnedValue, Store};
use smolsoup_sql::rusqlite::{self, ErrorCode, types::ValueRef};
use smolsoup_sql::table::Table;
use smolsoup_sql::{Database, first_statement};

use crate::console;
use crate::input::at_place;
use crate::names::suggestion;
use crate::output::{Format, Rows};
use crate::text::{Line, Role, counted};

pub const DOT_COMMANDS: [(&str, &str); 5] = [
    (".tables", "List the tables."),
    (".schema", "Show the columns of every table, or of the one that is named."),
    (".mode", "Print rows as jsonl, csv, tsv, table or markdown."),
    (".help", "Show this list."),
    (".quit", "Leave. So does Ctrl-D."),
];
const CHUNK_BYTES: usize = 256 << 10;

pub struct Runner {
    pub database: Database,
    pub store: Store,
    pub format: Format,
    /// Whether to say how many rows each statement has changed.
    pub tells_changes: bool,
    pub has_quit: bool,
}

impl Runner {
    /// Runs each statement as soon as it has been read, and stops at the first that fails.
    pub fn run_script(&mut self, mut script: impl Read) -> Result<()> {
        let mut pending = Vec::new();
        let mut chunk = vec![0; CHUNK_BYTES];
        let mut line = 1;
        while !self.has_quit {
            let count = script
                .read(&mut chunk)
                .map_err(|cause| anyhow!("could not read the statements: {cause}"))?;
            pending.extend(&chunk[..count]);
            let text = pending.utf8_chunks().next().map_or("", |whole| whole.valid());
            let mut rest = text;
            while let Some((next, after)) =
                next_command(rest, count == 0).filter(|_| !self.has_quit)
            {
                let start = line + lines_in(&next[..next.len() - next.trim_start().len()]);
                self.run(next).map_err(|error| {
                    if start > 1 { at_place(error, &format!("line {start}")) } else { error }
                })?;
                line += lines_in(next);
                rest = after;
            }
            pending.drain(..text.len() - rest.len());
            if count == 0 {
                break;
            }
        }
        Ok(())
    }

    /// Runs one statement or dot command.
    pub fn run(&mut self, command: &str) -> Result<()> {
        self.database.refresh()?;
        match smolsoup_sql::after_comments(command) {
            "" | ";" => Ok(()),
            dotted if dotted.starts_with('.') => {
                self.run_dot_command(dotted.trim_end().trim_end_matches(';'))
            }
            sql => self.run_statement(sql).map_err(|error| self.explained(error)),
        }
    }

    fn run_statement(&self, sql: &str) -> Result<()> {
        let mut statement = self.database.prepare(sql)?;
        if statement.parameter_count() > 0 {
            bail!("the statement has a parameter, and the command has no value to give it");
        } else if statement.column_count() == 0 {
            let changed = statement.execute([])?;
            let starts_with = |word: &str| {
                sql.get(..word.len()).is_some_and(|own| own.eq_ignore_ascii_case(word))
            };
            if self.tells_changes
                && ["INSERT", "REPLACE", "UPDATE", "DELETE", "WITH"].into_iter().any(starts_with)
            {
                console::note(format_args!("Changed {}.", counted(changed as u64, "row")));
            }
            return Ok(());
        }
        let column_count = statement.column_count();
        let mut out =
            Rows::new(self.format, Dialect::Plain, statement.column_names(), console::data());
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            out.push(
                (0..column_count).map(|column| value_of(row.get_ref_unwrap(column))).collect(),
            )?;
        }
        out.finish()
    }

    /// SQLite's message without the statement, and with the way out where there is a usual one.
    fn explained(&self, error: anyhow::Error) -> anyhow::Error {
        let (code, message) = match error.downcast_ref() {
            Some(rusqlite::Error::SqlInputError { error, msg, .. }) => (error.code, msg),
            Some(rusqlite::Error::SqliteFailure(error, Some(message))) => (error.code, message),
            _ => return error,
        };
        match (code, message.strip_prefix("no such table: ")) {
            (ErrorCode::AuthorizationForStatementDenied, _) => anyhow!(
                "SQL cannot create, alter or drop the tables of a store. Use `smolsoup import`, `index` or `soup`, \
                 or add TEMP for a table or a view that lasts until you leave."
            ),
            (_, Some(name)) => {
                let tables = self.table_names().unwrap_or_default();
                anyhow!(
                    "{message}. {}",
                    suggestion(name, &Vec::from_iter(tables.iter().map(String::as_str)))
                )
            }
            _ => anyhow!("{message}"),
        }
    }

    pub fn table_names(&self) -> Result<Vec<String>> {
        Ok(Table::names(&*self.store.read()?)?.into_iter().map(|(name, _)| name).collect())
    }

    fn run_dot_command(&mut self, command: &str) -> Result<()> {
        let (name, argument) = command
            .split_once(char::is_whitespace)
            .map_or((command, ""), |(name, rest)| (name, rest.trim()));
        let plain = |text| Line::of(Role::Plain, text);
        match name {
            ".tables" => console::print(self.table_names()?.into_iter().map(plain))?,
            ".schema" => {
                let view = self.store.read()?;
                let mut tables = Table::names(&view)?;
                tables
                    .retain(|(name, _)| argument.is_empty() || name.eq_ignore_ascii_case(argument));
                if tables.is_empty() && !argument.is_empty() {
                    bail!("no such table: {argument}");
                }
                for (name, soup) in tables {
                    console::print([plain(Table::of(&view, soup)?.definition(&name) + ";")])?;
                }
            }
            ".mode" => {
                let unknown = |_| anyhow!("the modes are jsonl, csv, tsv, table and markdown");
                self.format = Format::from_str(argument, true).map_err(unknown)?;
            }
            ".help" => console::print(DOT_COMMANDS.map(|(name, help)| {
                Line::of(Role::Key, format_args!("{name:<9}")).and(Role::Plain, help)
            }))?,
            ".quit" | ".exit" => self.has_quit = true,
            _ => bail!(
                "there is no command {name}. {}",
                suggestion(name, &DOT_COMMANDS.map(|(name, _)| name))
            ),
        }
        Ok(())
    }

    /// Fails if a transaction is still open, which closing the connection rolls back.
    pub fn finish(self) -> Result<()> {
        if self.database.is_autocommit() {
            Ok(())
        } else {
            bail!("there was no COMMIT after BEGIN, so that transaction has been rolled back")
        }
    }
}

/// The first statement or dot command, and the rest. Unless the text `is_whole`, one that has not ended is `None`.
pub fn next_command(text: &str, is_whole: bool) -> Option<(&str, &str)> {
    let start = smolsoup_sql::after_comments(text);
    let end = match start.strip_prefix('.') {
        Some(dotted) => dotted.find('\n').map(|end| text.len() - dotted.len() + end + 1),
        None => first_statement(text).map(str::len),
    };
    end.or((is_whole && !start.is_empty()).then_some(text.len())).map(|end| text.split_at(end))
}

fn lines_in(text: &str) -> usize {
    text.matches('\n').count()
}

fn value_of(value: ValueRef<'_>) -> OwnedValue {
    match value {
        ValueRef::Null => OwnedValue::Null,
        ValueRef::Integer(n) => n.into(),
        ValueRef::Real(x) => x.into(),
        ValueRef::Text(bytes) if let Ok(text) = std::str::from_utf8(bytes) => text.into(),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => OwnedValue::Blob(bytes.into()),
    }
}
