//! The shell on a terminal: editing, history, completion and Ctrl-C.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{CompletionType, Config, Context, Editor};
use smolsoup::Store;
use smolsoup_sql::table::{Table, quoted_name};

use super::runner::{DOT_COMMANDS, Runner, next_command};
use crate::console;
use crate::text::printable;

const HISTORY_FILE: &str = ".smolsoup_history";
const HISTORY_LEN: usize = 1000;
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const KEYWORDS: &str = "AND AS BEGIN BETWEEN BY CASE CAST COLLATE COMMIT DELETE DESC DISTINCT ELSE END EXCEPT EXISTS EXPLAIN FROM GLOB \
    GROUP HAVING IN INSERT INTERSECT INTO IS JOIN LEFT LIKE LIMIT NOT NULL OFFSET ON OR ORDER OVER PARTITION RECURSIVE ROLLBACK \
    SAVEPOINT SELECT SET THEN UNION UPDATE USING VALUES WHEN WHERE WITH";
const FUNCTIONS: [&str; 4] = ["rowid", "smolsoup_get", "smolsoup_id", "smolsoup_search"];

pub fn interact(runner: &mut Runner) -> Result<()> {
    interrupt_on_ctrl_c(runner)?;
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .max_history_size(HISTORY_LEN)?
        .build();
    let mut editor = Editor::<Helper, FileHistory>::with_config(config)?;
    editor.set_helper(Some(Helper(runner.store.clone())));
    // Statements have the data in them, so those on an encrypted store are not written down.
    let history = std::env::home_dir()
        .map(|home| home.join(HISTORY_FILE))
        .filter(|_| !runner.store.is_encrypted());
    if let Some(path) = &history {
        // There is none the first time.
        _ = editor.load_history(path);
    }
    console::note("End each statement with a semicolon. .help lists the other commands.");
    while !runner.has_quit {
        let text =
            match editor.readline(if runner.database.is_autocommit() { "sql> " } else { "sql*> " })
            {
                Ok(text) => text,
                Err(ReadlineError::Interrupted) => continue,
                Err(ReadlineError::Eof) => break,
                Err(error) => return Err(error.into()),
            };
        editor.add_history_entry(&text)?;
        if let Some(path) = &history {
            // A home that cannot be written to should not stop the shell.
            _ = editor.append_history(path);
        }
        let was_in_transaction = !runner.database.is_autocommit();
        if let Err(error) = runner.run_script(text.as_bytes()) {
            console::error(error);
            if was_in_transaction && runner.database.is_autocommit() {
                console::note("The transaction has ended.");
            }
        }
    }
    Ok(())
}

fn interrupt_on_ctrl_c(runner: &Runner) -> Result<()> {
    let is_pressed = Arc::new(AtomicBool::new(false));
    signal_hook::flag::register(signal_hook::consts::SIGINT, is_pressed.clone())?;
    let connection = runner.database.get_interrupt_handle();
    thread::spawn(move || {
        loop {
            thread::sleep(POLL_INTERVAL);
            if is_pressed.swap(false, SeqCst) {
                connection.interrupt();
            }
        }
    });
    Ok(())
}

struct Helper(Store);

impl Helper {
    /// The tables, and the columns of those that `text` mentions. Finding a table's columns may take a scan.
    fn names(&self, text: &str) -> Result<Vec<String>> {
        let view = self.0.read()?;
        let text = text.to_lowercase();
        let mut names = Vec::new();
        for (name, soup) in Table::names(&view)? {
            if view.declared_as(soup)?.is_some() || text.contains(&name.to_lowercase()) {
                names.extend(
                    Table::of(&view, soup)?
                        .columns()
                        .iter()
                        .map(|column| column.name().to_string()),
                );
            }
            names.push(name);
        }
        Ok(names)
    }
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Completer for Helper {
    type Candidate = String;

    fn complete(
        &self,
        text: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        if text.starts_with('.') && !text[..cursor].contains(' ') {
            let commands = DOT_COMMANDS.into_iter().map(|(name, _)| name.to_string());
            return Ok((0, commands.filter(|name| name.starts_with(&text[..cursor])).collect()));
        }
        let start = text[..cursor].trim_end_matches(is_in_word).len();
        let typed = text[start..cursor].to_lowercase();
        let is_like =
            |word: &String| word.to_lowercase().starts_with(&typed) && printable(word) == **word;
        let spelled =
            |name: String| if name.chars().all(is_in_word) { name } else { quoted_name(&name) };
        let names = self.names(text).unwrap_or_default().into_iter().filter(is_like).map(spelled);
        let words = KEYWORDS.split(' ').chain(FUNCTIONS).map(String::from).filter(is_like);
        Ok((start, Vec::from_iter(BTreeSet::from_iter(names.chain(words)))))
    }
}

impl Validator for Helper {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let text = format!("{}\n", context.input());
        let mut rest = text.as_str();
        while let Some((_, after)) = next_command(rest, false) {
            rest = after;
        }
        Ok(if smolsoup_sql::after_comments(rest).is_empty() {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

impl rustyline::hint::Hinter for Helper {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Helper {}

impl rustyline::Helper for Helper {}
