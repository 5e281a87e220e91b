//! What the browser is looking at, and the moves that change it.

use anyhow::{Result, anyhow, bail};
use smolsoup::inspect::Holder;
use smolsoup::{Ref, Snapshot, Soup, Store};

use super::grid::Grid;
use super::listing::{Listing, Name, Shelf};
use super::outline::{Outline, State};
use super::sheet::{Destination, Sheet};
use crate::names::{SoupOrObject, find_soup};
use crate::text::{Line, Role};

#[derive(Clone, Copy, PartialEq)]
pub enum Pane {
    Shelves,
    Items,
    Value,
}

/// Everything that going back restores.
#[derive(Clone)]
pub struct Position {
    pub pane: Pane,
    pub listing: Listing,
    pub outline: Outline,
}

#[derive(Clone, Copy)]
pub enum Question {
    GoTo,
    Filter,
}

pub struct Browser {
    pub(super) store: Store,
    pub(super) snapshot: Snapshot,
    pub(super) here: Position,
    history: Vec<Position>,
    /// It covers the panes while it is open.
    pub(super) grid: Option<Grid>,
    /// The last one is on top.
    pub(super) sheets: Vec<Sheet>,
    /// What is being asked, and the answer so far.
    pub(super) prompt: Option<(Question, String)>,
    /// Shown until the next key.
    pub(super) message: Option<Line>,
    /// The columns of a sheet and the rows of what has the focus, as last drawn.
    pub(super) room: (usize, usize),
    /// Whether it stays at its commit.
    is_paused: bool,
    pub(super) has_quit: bool,
}

impl Browser {
    pub fn new(store: Store, start: Option<&SoupOrObject>) -> Result<Self> {
        let snapshot = store.read()?;
        let first = snapshot.soups().next().map_or(Shelf::Roots, Shelf::Soup);
        let here = Position {
            pane: Pane::Items,
            listing: Listing::at(first, 1),
            outline: Outline::default(),
        };
        let mut browser = Self {
            store,
            snapshot,
            here,
            history: Vec::new(),
            grid: None,
            sheets: Vec::new(),
            prompt: None,
            message: None,
            room: (0, 0),
            is_paused: false,
            has_quit: false,
        };
        start.map(|start| browser.go_to(start)).transpose()?;
        browser.history.clear();
        Ok(browser)
    }

    /// Moves the cursor. The extremes of `rows` mean the first and the last.
    pub(super) fn step(&mut self, rows: isize) {
        let Position { pane, listing, outline } = &mut self.here;
        // Cursors are brought back into range when they are drawn.
        match (self.sheets.last_mut(), pane) {
            (Some(sheet), _) => sheet.cursor = sheet.cursor.saturating_add_signed(rows),
            (None, _) if let Some(grid) = &mut self.grid => {
                grid.cursor = grid.cursor.saturating_add_signed(rows)
            }
            (None, Pane::Value) => outline.cursor = outline.cursor.saturating_add_signed(rows),
            (None, Pane::Items) => {
                listing.step(&self.snapshot, rows);
                *outline = Outline::default();
            }
            (None, Pane::Shelves) => {
                let shelves = Shelf::all(&self.snapshot);
                let from = shelves.iter().position(|&shelf| shelf == listing.shelf).unwrap_or(0);
                let to = shelves.get(from.saturating_add_signed(rows)).or(shelves.last());
                if let Some(&shelf) = to.filter(|&&shelf| shelf != listing.shelf) {
                    *listing = Listing::at(shelf, 1);
                    *outline = Outline::default();
                }
            }
        }
    }

    /// To the next pane, or into the row under the cursor.
    pub(super) fn go_in(&mut self, follows: bool) -> Result<()> {
        let Position { pane, listing, outline } = &mut self.here;
        if *pane != Pane::Value {
            *pane = if *pane == Pane::Shelves { Pane::Items } else { Pane::Value };
            return Ok(());
        }
        let Some(item) = listing.selected(&self.snapshot) else { return Ok(()) };
        let row = outline.rows(item.value).swap_remove(outline.cursor);
        match (row.state, row.value.as_reference(), row.value.as_str()) {
            (State::Closed | State::Rest(_), ..) => outline.open(&row),
            (State::Open, ..) if follows => outline.close(&row),
            (State::Open, ..) => outline.cursor += 1,
            (_, Some(target), _) if follows => self.visit(target)?,
            (_, _, Some(text)) if follows => self.sheets.push(Sheet::text(text, self.room.0)),
            _ => {}
        }
        Ok(())
    }

    /// Closes the row under the cursor, or goes to its container, or to the pane before.
    pub(super) fn go_out(&mut self) {
        let Position { pane, listing, outline } = &mut self.here;
        if *pane == Pane::Value
            && let Some(item) = listing.selected(&self.snapshot)
        {
            let rows = outline.rows(item.value);
            if rows[outline.cursor].state == State::Open {
                return outline.close(&rows[outline.cursor]);
            } else if outline.go_out(&rows) {
                return;
            }
        }
        *pane = if *pane == Pane::Value { Pane::Items } else { Pane::Shelves };
    }

    pub(super) fn go_back(&mut self) -> Result<()> {
        match self.history.pop() {
            Some(before) => self.here = before,
            None => self.message = Some(Line::of(Role::Plain, "This is where you started.")),
        }
        self.here.listing.catch_up(&self.snapshot)
    }

    pub(super) fn open(&mut self, destination: Destination) -> Result<()> {
        match destination {
            Destination::Page(number) => self.sheets.push(Sheet::page(&self.snapshot, number)?),
            Destination::Holder(Holder::Object(object)) => self.visit(object)?,
            Destination::Holder(Holder::Root(name)) => {
                let before = self.snapshot.roots()?.keys().take_while(|root| *root != name).count();
                self.jump(Pane::Value, Listing::at(Shelf::Roots, before as u64 + 1));
            }
            Destination::Holder(Holder::Info(soup)) => {
                self.jump(Pane::Items, Listing::at(Shelf::Soup(soup), 1));
            }
        }
        Ok(())
    }

    pub(super) fn answer(&mut self, question: Question, answer: &str) -> Result<()> {
        match (question, answer.parse::<u64>(), self.here.listing.shelf) {
            (Question::Filter, ..) => self.filter(answer),
            (Question::GoTo, ..) if answer.is_empty() => Ok(()),
            (Question::GoTo, Ok(id), Shelf::Soup(soup)) => self.visit(soup.reference(id)),
            (Question::GoTo, Ok(id), _) => self.visit(format!("@{id}").parse()?),
            (Question::GoTo, Err(_), _) => {
                self.go_to(&answer.parse().map_err(|why| anyhow!("{why}"))?)
            }
        }
    }

    pub(super) fn filter_text(&self) -> String {
        self.here.listing.matches.as_ref().map(|found| found.filter.clone()).unwrap_or_default()
    }

    /// An empty filter lets everything through.
    pub(super) fn filter(&mut self, text: &str) -> Result<()> {
        self.here.listing.filter(&self.snapshot, text)?;
        self.here.outline = Outline::default();
        if !text.is_empty() {
            self.here.listing.step(&self.snapshot, isize::MIN);
            self.here.pane = Pane::Items;
        }
        Ok(())
    }

    pub(super) fn show_referrers(&mut self) -> Result<()> {
        let Some(Name::Object(object)) =
            self.here.listing.selected(&self.snapshot).map(|item| item.name)
        else {
            bail!("only an entry or a loose object can be referred to");
        };
        self.sheets.push(Sheet::referrers(&self.snapshot, object)?);
        Ok(())
    }

    fn soup(&self) -> Result<Soup> {
        let Shelf::Soup(soup) = self.here.listing.shelf else {
            bail!("only a soup has a table and a schema")
        };
        Ok(soup)
    }

    pub(super) fn show_table(&mut self) -> Result<()> {
        self.grid = Some(Grid::new(&self.snapshot, self.soup()?, self.filter_text())?);
        Ok(())
    }

    pub(super) fn show_schema(&mut self) -> Result<()> {
        self.sheets.push(Sheet::schema(&self.snapshot, self.soup()?)?);
        Ok(())
    }

    pub(super) fn show_pages(&mut self) -> Result<()> {
        self.sheets.push(Sheet::pages(&self.snapshot, self.store.file_bytes()?, self.room.0));
        Ok(())
    }

    /// Moves to the newest commit, and says whether there is anything new to draw.
    pub(super) fn follow(&mut self) -> bool {
        // A sheet or a table is of the commit that it was made from.
        if self.is_paused || !self.sheets.is_empty() || self.grid.is_some() {
            return false;
        }
        let moved = self.store.read().map_err(Into::into).and_then(|latest| {
            let is_new = latest.commit_number()
                != std::mem::replace(&mut self.snapshot, latest).commit_number();
            self.here.listing.catch_up(&self.snapshot).map(|()| is_new)
        });
        moved.unwrap_or_else(|error| {
            self.message = Some(Line::of(Role::Problem, error));
            self.is_paused = true;
            true
        })
    }

    pub(super) fn pause_or_resume(&mut self) {
        self.is_paused = !self.is_paused;
        self.message = Some(if self.is_paused {
            format!("Staying at commit {}. Press r to follow again.", self.snapshot.commit_number())
                .into()
        } else {
            Line::of(Role::Plain, "Following commits.")
        });
    }

    fn go_to(&mut self, place: &SoupOrObject) -> Result<()> {
        match place {
            SoupOrObject::Object(name) => self.visit(name.reference(&self.snapshot)?)?,
            SoupOrObject::Soup(name) => {
                let soup = find_soup(&self.snapshot, name)?;
                self.jump(Pane::Items, Listing::at(Shelf::Soup(soup), 1));
            }
        }
        Ok(())
    }

    pub(super) fn visit(&mut self, object: Ref) -> Result<()> {
        let found = self.snapshot.entry(object)?.reference();
        let soup = found.soup_name().and_then(|name| self.snapshot.find_soup(name));
        self.jump(Pane::Value, Listing::at(soup.map_or(Shelf::Loose, Shelf::Soup), found.id()));
        Ok(())
    }

    fn jump(&mut self, pane: Pane, listing: Listing) {
        let there = Position { pane, listing, outline: Outline::default() };
        self.history.push(std::mem::replace(&mut self.here, there));
        self.sheets.clear();
        self.grid = None;
    }
}
