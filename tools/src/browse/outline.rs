//! One value as rows that open and close.

use std::collections::HashMap;

use smolsoup::{Value, View};

use crate::parts::{Place, part_count, parts};
use crate::render::preview::{extent, label, part_noun, preview, preview_with_target};
use crate::text::{Line, Role, counted};

/// How many parts an open container shows, until more are asked for.
const FIRST_PARTS: usize = 200;
const MAX_PARTS_OPEN_AT_FIRST: usize = 16;

/// The position of a part in each container on the way to it.
type Route = Vec<usize>;

#[derive(Clone, Default)]
pub struct Outline {
    /// How many parts to show of each container that the user has opened or closed.
    shown: HashMap<Route, usize>,
    pub cursor: usize,
    pub scroll: usize,
}

pub struct Row<'v> {
    route: Route,
    place: Option<Place<'v>>,
    pub value: Value<'v>,
    pub state: State,
}

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    Leaf,
    Closed,
    Open,
    /// Stands for the parts of the row's value after this many.
    Rest(usize),
}

impl Outline {
    pub fn rows<'v>(&self, root: Value<'v>) -> Vec<Row<'v>> {
        if part_count(root) == 0 {
            return vec![Row { route: Route::new(), place: None, value: root, state: State::Leaf }];
        }
        let mut rows = Vec::new();
        self.add_parts(root, &Route::new(), &mut rows);
        rows
    }

    pub fn open(&mut self, row: &Row<'_>) {
        let count = if let State::Rest(shown) = row.state { 4 * shown } else { FIRST_PARTS };
        self.shown.insert(row.route.clone(), count);
    }

    pub fn close(&mut self, row: &Row<'_>) {
        self.shown.insert(row.route.clone(), 0);
    }

    /// Moves to the container that the cursor is in, and says whether there is one.
    pub fn go_out(&mut self, rows: &[Row<'_>]) -> bool {
        let level = rows[self.cursor].level();
        let container = rows[..self.cursor].iter().rposition(|row| row.level() < level);
        container.inspect(|&position| self.cursor = position).is_some()
    }

    fn add_parts<'v>(&self, container: Value<'v>, route: &Route, rows: &mut Vec<Row<'v>>) {
        let shown = self.parts_shown(container, route);
        for (position, (place, value)) in parts(container).take(shown).enumerate() {
            let route = [route.as_slice(), &[position]].concat();
            let state = match part_count(value) {
                0 => State::Leaf,
                _ if self.parts_shown(value, &route) == 0 => State::Closed,
                _ => State::Open,
            };
            rows.push(Row { route: route.clone(), place: Some(place), value, state });
            if state == State::Open {
                self.add_parts(value, &route, rows);
            }
        }
        if shown < part_count(container) {
            let state = State::Rest(shown);
            rows.push(Row { route: route.clone(), place: None, value: container, state });
        }
    }

    /// A short list of references starts open, ready to be followed.
    fn parts_shown(&self, container: Value<'_>, route: &Route) -> usize {
        let starts_open = || match route.len() {
            0 => true,
            1 if part_count(container) <= MAX_PARTS_OPEN_AT_FIRST => {
                parts(container).any(|(_, part)| part.as_reference().is_some())
            }
            _ => false,
        };
        self.shown
            .get(route)
            .copied()
            .unwrap_or_else(|| if starts_open() { FIRST_PARTS } else { 0 })
    }
}

impl Row<'_> {
    fn level(&self) -> usize {
        match self.state {
            State::Rest(_) => self.route.len(),
            _ => self.route.len().saturating_sub(1),
        }
    }

    pub fn line(&self, view: &View, width: usize) -> Line {
        let (marker, value) = match self.state {
            State::Leaf => ("  ", preview_with_target(view, self.value, width)),
            State::Closed => ("▸ ", preview(self.value, width)),
            State::Open => ("▾ ", Line::of(Role::Faint, extent(self.value))),
            State::Rest(shown) => {
                let noun = format!("more {}", part_noun(self.value));
                (
                    "▸ ",
                    Line::of(Role::Faint, counted((part_count(self.value) - shown) as u64, &noun)),
                )
            }
        };
        let key = self.place.map(|place| label(place, width / 2)).unwrap_or_default();
        Line::of(Role::Faint, "  ".repeat(self.level()) + marker).then(key).then(value)
    }
}
