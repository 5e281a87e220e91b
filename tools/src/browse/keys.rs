//! What each key does.

use anyhow::Result;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::browser::{Browser, Pane, Question};
use super::sheet::Sheet;
use crate::text::{Line, Role};

impl Browser {
    pub(super) fn press(&mut self, key: KeyEvent) {
        self.message = None;
        // AltGr arrives as Control with Alt on Windows, and types a character.
        if key.modifiers == KeyModifiers::CONTROL {
            match (key.code, &mut self.prompt) {
                (KeyCode::Char('c'), _) => self.has_quit = true,
                (KeyCode::Char('u'), Some((_, answer))) => answer.clear(),
                _ => {}
            }
            return;
        }
        let done = match self.prompt.take() {
            Some((question, answer)) => self.press_in_prompt(key.code, question, answer),
            None => self.press_anywhere(key.code),
        };
        if let Err(error) = done {
            self.message = Some(Line::of(Role::Problem, error));
        }
    }

    fn press_in_prompt(
        &mut self,
        key: KeyCode,
        question: Question,
        mut answer: String,
    ) -> Result<()> {
        match key {
            KeyCode::Enter => return self.answer(question, answer.trim()),
            KeyCode::Esc => return Ok(()),
            KeyCode::Backspace => drop(answer.pop()),
            KeyCode::Char(typed) => answer.push(typed),
            _ => {}
        }
        self.prompt = Some((question, answer));
        Ok(())
    }

    fn press_anywhere(&mut self, key: KeyCode) -> Result<()> {
        let screenful = self.room.1.max(1) as isize;
        match key {
            KeyCode::Char('q') => self.has_quit = true,
            KeyCode::Up | KeyCode::Char('k') => self.step(-1),
            KeyCode::Down | KeyCode::Char('j') => self.step(1),
            KeyCode::PageUp => self.step(-screenful),
            KeyCode::PageDown | KeyCode::Char(' ') => self.step(screenful),
            KeyCode::Home => self.step(isize::MIN),
            KeyCode::End => self.step(isize::MAX),
            _ if self.sheets.is_empty() && self.grid.is_some() => self.press_in_table(key)?,
            _ if self.sheets.is_empty() => self.press_in_panes(key)?,
            KeyCode::Esc | KeyCode::Backspace | KeyCode::Left => drop(self.sheets.pop()),
            KeyCode::Enter => {
                let destination = self.sheets.last().and_then(Sheet::destination);
                destination.map(|destination| self.open(destination)).transpose()?;
            }
            _ => {}
        }
        Ok(())
    }

    fn press_in_table(&mut self, key: KeyCode) -> Result<()> {
        let Some(grid) = &mut self.grid else { return Ok(()) };
        match key {
            KeyCode::Left | KeyCode::Char('h') => grid.select_column(-1),
            KeyCode::Right | KeyCode::Char('l') => grid.select_column(1),
            KeyCode::Char('s') => grid.sort(&self.snapshot)?,
            KeyCode::Enter if let Some(entry) = grid.selected(&self.snapshot)? => {
                self.visit(entry)?
            }
            KeyCode::Esc | KeyCode::Backspace | KeyCode::Char('t') => self.grid = None,
            KeyCode::Char('?') => self.sheets.push(Sheet::keys()),
            _ => {}
        }
        Ok(())
    }

    fn press_in_panes(&mut self, key: KeyCode) -> Result<()> {
        match (key, self.here.pane) {
            (KeyCode::Tab, Pane::Value) | (KeyCode::BackTab, Pane::Items) => {
                self.here.pane = Pane::Shelves
            }
            (KeyCode::Tab, Pane::Shelves) | (KeyCode::BackTab, Pane::Value) => {
                self.here.pane = Pane::Items
            }
            (KeyCode::Tab | KeyCode::BackTab, _) => self.here.pane = Pane::Value,
            (KeyCode::Enter, _) => self.go_in(true)?,
            (KeyCode::Right | KeyCode::Char('l'), _) => self.go_in(false)?,
            (KeyCode::Left | KeyCode::Char('h'), _) => self.go_out(),
            (KeyCode::Backspace, _) => self.go_back()?,
            (KeyCode::Char('g'), _) => self.prompt = Some((Question::GoTo, String::new())),
            (KeyCode::Char('/'), _) => self.prompt = Some((Question::Filter, self.filter_text())),
            (KeyCode::Esc, _) if self.here.listing.matches.is_some() => self.filter("")?,
            (KeyCode::Char('t'), _) => self.show_table()?,
            (KeyCode::Char('s'), _) => self.show_schema()?,
            (KeyCode::Char('w'), _) => self.show_referrers()?,
            (KeyCode::Char('p'), _) => self.show_pages()?,
            (KeyCode::Char('r'), _) => self.pause_or_resume(),
            (KeyCode::Char('?'), _) => self.sheets.push(Sheet::keys()),
            _ => {}
        }
        Ok(())
    }
}
