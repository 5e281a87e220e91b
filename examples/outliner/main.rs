//! An outliner with shared attachments, whose undo log lives in the store.
//!
//! `cargo run --example outliner` gives a tour, and `cargo run --example outliner -- help` lists
//! the commands.

mod outline;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use outline::{Outline, Result};

const USAGE: &str = "expected a STORE and one of these commands:

  show                   print the outline; item 1 is its top
  add PARENT TEXT        add an item
  edit ITEM TEXT         change an item's text
  delete ITEM            delete an item and all below it
  attach ITEM FILE       attach a file
  share ITEM NAME OTHER  give an attachment to another item as well
  cat ITEM NAME          print an attachment
  undo                   undo the last change
  forget                 empty the undo log, and free what only it kept";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();
    let outcome = match arguments.split_first() {
        Some((store, command)) => run(store, command, &mut io::stdout()),
        None => tour(&mut io::stdout()),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

/// Opens the store, runs one command, and closes it.
fn run(store: &str, command: &[&str], out: &mut impl Write) -> Result<()> {
    if command.is_empty() {
        return Err(USAGE.into());
    }
    let outline = Outline::open(store)?;
    let item = |number| outline.item(number);
    match *command {
        ["show"] => write!(out, "{}", outline.show()?)?,
        ["add", parent, text] => writeln!(out, "{}", outline.add(item(parent)?, text)?.id())?,
        ["edit", number, text] => outline.edit(item(number)?, text)?,
        ["delete", number] => outline.delete(item(number)?)?,
        ["attach", number, path] => {
            let file = File::open(path).map_err(|error| format!("{path}: {error}"))?;
            let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
            outline.attach(item(number)?, &name, file)?;
        }
        ["share", from, name, to] => outline.share(item(from)?, name, item(to)?)?,
        ["cat", number, name] => _ = io::copy(&mut outline.read(item(number)?, name)?, out)?,
        ["undo"] => writeln!(out, "undid: {}", outline.undo()?)?,
        ["forget"] => outline.forget()?,
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

fn tour(out: &mut impl Write) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [store, recipe] =
        ["week.soup", "stock.txt"].map(|name| folder.path().join(name).display().to_string());
    fs::write(&recipe, "Simmer leeks and carrots for an hour.\n")?;
    let commands: [&[&str]; 13] = [
        &["add", "1", "Monday"],
        &["add", "2", "Minestrone"],
        &["add", "1", "Friday"],
        &["attach", "3", &recipe],
        &["share", "3", "stock.txt", "4"],
        &["show"],
        &["edit", "4", "Saturday"],
        &["delete", "2"],
        &["show"],
        &["undo"],
        &["undo"],
        &["show"],
        &["cat", "3", "stock.txt"],
    ];
    for command in commands {
        writeln!(out, "$ outliner week.soup {}", command.join(" "))?;
        run(&store, command, out)?;
    }
    Ok(())
}
