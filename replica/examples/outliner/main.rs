//! An outliner with shared attachments, undo and sync.
//!
//! `cargo run --example outliner` gives a tour. `cargo run --example outliner -- STORE [URL]` takes commands, and shows
//! the outline whenever it changes. With the URL of a shared log, a store that does not exist is made from that.

mod outline;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::thread;

use outline::{Outline, Result};
use smolsoup::Resolution;
use smolsoup_replica::SharedLog;

const USAGE: &str = "expected one of these commands:

  show                   print the outline; item 1 is its top
  add PARENT TEXT        add an item
  edit ITEM TEXT         change an item's text
  move ITEM PARENT       move an item and all below it
  delete ITEM            delete an item and all below it
  attach ITEM FILE       attach a file
  share ITEM OTHER NAME  give an attachment to another item as well
  cat ITEM NAME          print an attachment
  undo, redo             take back the last change, or the last undo
  save NAME              keep the outline as it is now
  restore NAME           go back to that
  sync URL               merge with other devices, through file:///FOLDER or s3://BUCKET/PREFIX
  conflicts              list the changes that could not be merged
  keep N, take N         dismiss a conflict, or put its lost value back";

const WINDOW: &str = "main window";

fn main() -> ExitCode {
    let outcome =
        std::env::args().nth(1).map_or_else(|| tour(&mut io::stdout()), |store| interact(&store));
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn interact(store: &str) -> Result<()> {
    if let Some(url) = std::env::args().nth(2).filter(|_| !Path::new(store).exists()) {
        SharedLog::at(&url)?.download(store)?;
    }
    let outline = Outline::open(store, WINDOW)?;
    let screen = Outline::open(store, WINDOW)?;
    let commits = screen.store().subscribe()?;
    print!("{}", screen.show()?);
    thread::spawn(move || {
        commits
            .for_each(|_| print!("{}", screen.show().unwrap_or_else(|error| format!("{error}\n"))))
    });
    for line in io::stdin().lines() {
        run(&outline, &line?, &mut io::stdout())
            .unwrap_or_else(|error| eprintln!("error: {error}"));
    }
    Ok(())
}

fn run(outline: &Outline, line: &str, out: &mut impl Write) -> Result<()> {
    match line.trim().splitn(3, ' ').collect::<Vec<_>>()[..] {
        ["show"] => write!(out, "{}", outline.show()?)?,
        ["add", parent, text] => _ = outline.add(outline.item(parent)?, text)?,
        ["edit", item, text] => outline.edit(outline.item(item)?, text)?,
        ["move", item, parent] => outline.move_under(outline.item(item)?, outline.item(parent)?)?,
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
        ["undo"] => writeln!(out, "undid: {}", outline.undo()?)?,
        ["redo"] => writeln!(out, "redid: {}", outline.redo()?)?,
        ["save", name] => _ = outline.store().create_snapshot(name)?,
        ["restore", name] => outline.store().restore_snapshot(name)?,
        ["sync", url] => writeln!(out, "new conflicts: {}", outline.sync(&SharedLog::at(url)?)?)?,
        ["conflicts"] => write!(out, "{}", outline.conflicts()?)?,
        ["keep", number] => outline.resolve(number, Resolution::Kept)?,
        ["take", number] => outline.resolve(number, Resolution::Lost)?,
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

/// Two devices, each with a file of its own, are edited apart and come together.
fn tour(out: &mut impl Write) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let [laptop, phone, recipe] = ["laptop.soup", "phone.soup", "stock.txt"]
        .map(|name| folder.path().join(name).display().to_string());
    fs::write(&recipe, "Simmer leeks and carrots for an hour.\n")?;
    let url = url::Url::from_file_path(folder.path().join("log"))
        .map_err(|()| "the folder has no URL")?;
    let sync = &*format!("sync {url}");
    let mut play = |device: &str, path: &str, lines: &[&str]| {
        let outline = Outline::open(path, WINDOW)?;
        lines.iter().try_for_each(|line| {
            writeln!(out, "{device}> {line}")
                .map_err(Into::into)
                .and_then(|()| run(&outline, line, out))
        })
    };
    play("laptop", &laptop, &["add 1 Monday", "add 2 Leek soup", "add 1 Friday", sync])?;
    SharedLog::at(url.as_str())?.download(&phone)?;
    play(
        "laptop",
        &laptop,
        &[
            "edit 3 Thick leek soup",
            &format!("attach 3 {recipe}"),
            "move 2 4",
            "add 1 Sunday",
            "show",
        ],
    )?;
    play("phone", &phone, &["edit 3 Leek soup with bread", "move 4 2", "add 2 Salad", "show"])?;
    play("laptop", &laptop, &[sync])?;
    play("phone", &phone, &[sync, "show", "conflicts", "undo", "cat 3 stock.txt", sync])?;
    play("laptop", &laptop, &[sync, "show"])
}
