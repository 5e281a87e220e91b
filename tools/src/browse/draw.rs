//! Drawing a frame: three panes or a sheet, over one line of help, question or news.

use std::ops::Range;

use anstyle::Effects;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::Span;
use ratatui::widgets::{Block, BorderType};

use super::browser::{Browser, Pane, Question};
use super::listing::{Item, Name, Shelf};
use crate::render::preview::headline;
use crate::text::{Line, Role, counted, grouped};

const PANE_HELP: &str = "Enter:follow Bksp:back g:go /:filter t:table s:schema w:who ?:keys q:quit";
const TABLE_HELP: &str = "↑↓:row ←→:column s:sort Enter:open Esc:close q:quit";
const SHEET_HELP: &str = "↑↓:move Enter:open Esc:close q:quit";

impl Browser {
    pub(super) fn draw(&mut self, frame: &mut Frame<'_>) {
        let width = usize::from(frame.area().width);
        let status = self.status(width);
        let rows = Constraint::Length(status.len() as u16);
        let [body, foot] = Layout::vertical([Constraint::Fill(1), rows]).areas(frame.area());
        self.room.0 = width.saturating_sub(2);
        if self.sheets.is_empty() && self.grid.is_some() {
            self.draw_table(frame, body);
        } else if self.sheets.is_empty() {
            let side = Constraint::Length((body.width / 4).min(30));
            let [left, right] = Layout::horizontal([side, Constraint::Fill(1)]).areas(body);
            let [top, bottom] = Layout::vertical(Constraint::from_fills([1, 2])).areas(right);
            self.draw_shelves(frame, left);
            self.draw_items(frame, top);
            self.draw_value(frame, bottom);
        } else {
            self.draw_sheet(frame, body);
        }
        if let (Some(_), Some(last)) = (&self.prompt, status.last()) {
            frame.set_cursor_position((last.width() as u16, foot.bottom().saturating_sub(1)));
        }
        Inside { area: foot, has_focus: false }.fill(frame, status, None);
    }

    fn status(&self, width: usize) -> Vec<Line> {
        if let Some((question, answer)) = &self.prompt {
            let asked = match question {
                Question::GoTo => "Go to (ID, SOUP/ID, @ID or SOUP): ",
                Question::Filter => "Filter (PATH OP JSON and …): ",
            };
            return Line::of(Role::Heading, asked).and(Role::Plain, answer).wrapped(width);
        } else if let Some(message) = &self.message {
            return message.clone().cut_to(4 * width).wrapped(width);
        }
        let help = match (self.sheets.is_empty(), &self.grid) {
            (true, None) => PANE_HELP,
            (true, Some(_)) => TABLE_HELP,
            (false, _) => SHEET_HELP,
        };
        let hints = help.split(' ').filter_map(|hint| hint.split_once(':'));
        let line = hints.fold(Line::default(), |line, (key, action)| {
            line.and(Role::Heading, key).and(Role::Faint, format_args!(" {action} "))
        });
        vec![line]
    }

    fn draw_shelves(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let file = self.store.path().file_name().unwrap_or_default().display();
        let inside = self.pane(frame, area, Line::of(Role::Heading, file), Some(Pane::Shelves));
        let shelves = Shelf::all(&self.snapshot);
        let selected = shelves.iter().position(|&shelf| shelf == self.here.listing.shelf);
        let seen = inside.scroll(shelves.len(), &mut selected.unwrap_or(0), &mut 0);
        let lines = shelves[seen.clone()].iter().map(|shelf| {
            let count = grouped(shelf.count(&self.snapshot));
            let room = inside.width().saturating_sub(count.len() + 1);
            let name = Line::of(Role::Plain, shelf.name()).cut_to(room);
            let gap = " ".repeat(room.saturating_sub(name.width()) + 1);
            name.and(Role::Faint, gap + &count)
        });
        inside.fill(frame, lines, selected.map(|position| position - seen.start));
    }

    fn draw_items(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let listing = &self.here.listing;
        let about = match &listing.matches {
            Some(found) => {
                format!(" {} where {}", counted(found.ids.len() as u64, "entry"), found.filter)
            }
            None => format!(" at commit {}", self.snapshot.commit_number()),
        };
        let title = Line::of(Role::Heading, listing.shelf.name()).and(Role::Faint, about);
        let inside = self.pane(frame, area, title, Some(Pane::Items));
        let (items, selected) = self.here.listing.window(&self.snapshot, inside.height());
        let digits =
            items.iter().flatten().map(|item| item.id.to_string().len()).max().unwrap_or(0);
        let lines = items.iter().map(|item| match item {
            Ok(item) => item_line(item, digits, inside.width()),
            Err(error) => Line::of(Role::Problem, error),
        });
        inside.fill(frame, lines, Some(selected));
    }

    fn draw_value(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let snapshot = self.snapshot.clone();
        let item = self.here.listing.selected(&snapshot);
        let title =
            item.as_ref().map_or_else(|| Line::of(Role::Faint, "nothing here"), Item::title);
        let inside = self.pane(frame, area, title, Some(Pane::Value));
        let Some(item) = item else { return };
        let outline = &mut self.here.outline;
        let rows = outline.rows(item.value);
        let seen = inside.scroll(rows.len(), &mut outline.cursor, &mut outline.scroll);
        let cursor = inside.has_focus.then_some(outline.cursor - seen.start);
        inside.fill(
            frame,
            rows[seen].iter().map(|row| row.line(&snapshot, inside.width())),
            cursor,
        );
    }

    fn draw_table(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let Some(mut grid) = self.grid.take() else { return };
        let inside = self.pane(frame, area, grid.title(), None);
        let [_, below_header] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(inside.area);
        let seen = Inside { area: below_header, ..inside }.scroll(
            grid.len(),
            &mut grid.cursor,
            &mut grid.scroll,
        );
        let cursor = 1 + grid.cursor - seen.start;
        inside.fill(frame, grid.lines(&self.snapshot, seen, inside.width()), Some(cursor));
        self.grid = Some(grid);
    }

    fn draw_sheet(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let Some(mut sheet) = self.sheets.pop() else { return };
        let inside = self.pane(frame, area, Line::of(Role::Heading, &sheet.title), None);
        let seen = inside.scroll(sheet.len(), &mut sheet.cursor, &mut sheet.scroll);
        let cursor = sheet.cursor - seen.start;
        inside.fill(frame, seen.map(|position| sheet.line(position)), Some(cursor));
        self.sheets.push(sheet);
    }

    /// Draws the border of a pane, or of a sheet if there is no `pane`.
    fn pane(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        title: Line,
        pane: Option<Pane>,
    ) -> Inside {
        let has_focus = pane.is_none_or(|pane| pane == self.here.pane);
        let (border, role) = if has_focus {
            (BorderType::Thick, Role::Reference)
        } else {
            (BorderType::Rounded, Role::Faint)
        };
        let title = title.cut_to(usize::from(area.width).saturating_sub(4));
        let title = Line::of(Role::Plain, " ").then(title).and(Role::Plain, " ");
        let block = Block::bordered().border_type(border).border_style(style(role));
        let inside = Inside { area: block.inner(area), has_focus };
        frame.render_widget(block.title(styled(&title)).title_style(Style::reset()), area);
        if has_focus {
            self.room.1 = inside.height();
        }
        inside
    }
}

fn item_line(item: &Item<'_>, digits: usize, width: usize) -> Line {
    let name = match item.name {
        Name::Root(_) => item.title(),
        Name::Object(_) => Line::of(Role::Reference, format_args!("{:>digits$}", item.id)),
    };
    name.and(Role::Plain, " ").then(headline(item.value, width))
}

/// The area within a border.
struct Inside {
    area: Rect,
    has_focus: bool,
}

impl Inside {
    fn width(&self) -> usize {
        self.area.width.into()
    }

    fn height(&self) -> usize {
        self.area.height.into()
    }

    /// Brings `cursor` within `count` rows and into sight, and gives the rows in sight.
    fn scroll(&self, count: usize, cursor: &mut usize, scroll: &mut usize) -> Range<usize> {
        *cursor = (*cursor).min(count.saturating_sub(1));
        let least = (*cursor + 1).saturating_sub(self.height());
        *scroll = (*scroll).min(count.saturating_sub(self.height())).max(least).min(*cursor);
        *scroll..count.min(*scroll + self.height())
    }

    fn fill(
        &self,
        frame: &mut Frame<'_>,
        lines: impl IntoIterator<Item = Line>,
        cursor: Option<usize>,
    ) {
        for (position, (line, row)) in lines.into_iter().zip(self.area.rows()).enumerate() {
            frame.render_widget(styled(&line.cut_to(self.width())), row);
            if cursor == Some(position) {
                let mark = if self.has_focus {
                    Style::reset().reversed()
                } else {
                    Style::new().bold().underlined()
                };
                frame.buffer_mut().set_style(row, mark);
            }
        }
    }
}

fn styled(line: &Line) -> ratatui::text::Line<'static> {
    line.spans().map(|(role, text)| Span::styled(text.to_string(), style(role))).collect()
}

fn style(role: Role) -> Style {
    let wanted = role.style();
    let mut style = Style::new();
    if let Some(anstyle::Color::Ansi(colour)) = wanted.get_fg_color()
        && crate::console::is_in_colour()
    {
        style = style.fg(Color::Indexed(colour as u8));
    }
    for (effect, modifier) in [(Effects::BOLD, Modifier::BOLD), (Effects::DIMMED, Modifier::DIM)] {
        if wanted.get_effects().contains(effect) {
            style = style.add_modifier(modifier);
        }
    }
    style
}
