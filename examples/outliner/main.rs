//! An outliner with shared attachments and undo. Several copies can work on one outline at once.
//!
//! `cargo run --example outliner` gives a tour. `cargo run --example outliner -- STORE` takes commands,
//! and shows the outline whenever any copy changes it.

mod outline;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::thread;

use outline::{Outline, Result};

const USAGE: &str = "expected one of these commands:

  show                   print the outline; item 1 is its top
  add PARENT TEXT        add an item
  edit ITEM TEXT         change an item's text
  delete ITEM            delete an item and all below it
  attach ITEM FILE       attach a file
  share ITEM OTHER NAME  give an attachment to another item as well
  cat ITEM NAME          print an attachment
  undo, redo             take back this copy's last change, or its last undo
  save NAME              keep the outline as it is now
  restore NAME           go back to that";

fn main() -> ExitCode {
    let outcome =
        std::env::args().nth(1).map_or_else(|| tour(&mut io::stdout()), |store| interact(&store));
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn interact(store: &str) -> Result<()> {
    let mut outline = Outline::open(store)?;
    let screen = Outline::open(store)?;
    let commits = screen.store().subscribe()?;
    print!("{}", screen.show()?);
    thread::spawn(move || {
        commits
            .for_each(|_| print!("{}", screen.show().unwrap_or_else(|error| format!("{error}\n"))))
    });
    for line in io::stdin().lines() {
        run(&mut outline, &line?, &mut io::stdout())
            .unwrap_or_else(|error| eprintln!("error: {error}"));
    }
    Ok(())
}

fn run(outline: &mut Outline, line: &str, out: &mut impl Write) -> Result<()> {
    match line.trim().splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["show"] => write!(out, "{}", outline.show()?)?,
        ["add", parent, text] => _ = outline.add(outline.item(parent)?, text)?,
        ["edit", item, text] => outline.edit(outline.item(item)?, text)?,
        ["delete", item] => outline.delete(outline.item(item)?)?,
        ["attach", item, path] => {
            let file = File::open(path).map_err(|error| format!("{path}: {error}"))?;
            let name = Path::new(path).file_name().unwrap_or_default().to_string_lossy();
            outline.attach(outline.item(item)?, &name, file)?;
        }
        ["share", from, rest] => {
            let (to, name) = rest.split_once(' ').ok_or(USAGE)?;
            outline.share(outline.item(from)?, name, outline.item(to)?)?;
        }
        ["cat", item, name] => _ = io::copy(&mut outline.read(outline.item(item)?, name)?, out)?,
        ["undo"] => outline.undo()?,
        ["redo"] => outline.redo()?,
        ["save", name] => _ = outline.store().create_snapshot(name)?,
        ["restore", name] => outline.store().restore_snapshot(name)?,
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

/// Two copies take turns. Each has the file open by itself, as another process would.
fn tour(out: &mut impl Write) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [store, recipe] =
        ["week.soup", "stock.txt"].map(|name| folder.path().join(name).display().to_string());
    fs::write(&recipe, "Simmer leeks and carrots for an hour.\n")?;
    let mut copies = [Outline::open(&store)?, Outline::open(&store)?];
    for (copy, line) in [
        (0, "add 1 Monday"),
        (0, "add 2 Minestrone"),
        (1, "add 1 Friday"),
        (0, &format!("attach 3 {recipe}")),
        (1, "show"),
        (0, "delete 2"),
        (1, "edit 4 Saturday"),
        (1, "show"),
        (0, "undo"),
        (1, "show"),
        (1, "cat 3 stock.txt"),
    ] {
        writeln!(out, "{}> {line}", ["left", "right"][copy])?;
        run(&mut copies[copy], line, out)?;
    }
    Ok(())
}
