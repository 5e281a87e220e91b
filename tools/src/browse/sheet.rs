//! Lists that cover the panes for a moment: referrers, pages, blocks, a schema, a long text and the keys.

use anyhow::Result;
use smolsoup::heap::BlockInfo;
use smolsoup::inspect::Holder;
use smolsoup::{Ref, Snapshot, Soup};

use crate::render::page_map::page_map;
use crate::render::{blocks, referrers, schema};
use crate::text::{Line, Role};

const KEYS: [(&str, &str); 16] = [
    ("↑ ↓  k j", "move"),
    ("PgUp PgDn", "move by a screen"),
    ("Home End", "go to the first or the last"),
    ("← →  h l", "close or open a value, or change pane"),
    ("Tab", "next pane"),
    ("Enter", "follow a reference, open a value, or read a whole string"),
    ("Backspace", "go back"),
    ("g", "go to an id, SOUP/ID, @ID or soup"),
    ("/", "filter the soup, as in: age >= 30 and tags has \"new\""),
    ("Esc", "drop the filter, or close this"),
    ("t", "the soup as a table; ← → choose a column, and s sorts by it"),
    ("s", "the soup's schema"),
    ("w", "who refers to this"),
    ("p", "the map of pages; Enter shows a page's blocks"),
    ("r", "stop or start following commits"),
    ("q  Ctrl-C", "quit"),
];

/// Where Enter leads from a row.
#[derive(Clone)]
pub enum Destination {
    Holder(Holder),
    Page(usize),
}

pub struct Sheet {
    pub title: String,
    rows: Vec<(Line, Option<Destination>)>,
    /// More rows, drawn only when seen: a page can have a million.
    blocks: Vec<BlockInfo>,
    pub cursor: usize,
    pub scroll: usize,
}

impl Sheet {
    pub fn keys() -> Self {
        let line = |(keys, action)| {
            Line::of(Role::Key, format_args!("{keys:<12}")).and(Role::Plain, action)
        };
        Self::of_lines("keys", KEYS.map(line))
    }

    pub fn text(text: &str, width: usize) -> Self {
        let lines = text.lines().flat_map(|line| Line::of(Role::String, line).wrapped(width));
        Self::of_lines("text", lines)
    }

    pub fn schema(snapshot: &Snapshot, soup: Soup) -> Result<Self> {
        Ok(Self::of_lines("schema", schema::schema(snapshot, soup)?))
    }

    pub fn referrers(snapshot: &Snapshot, object: Ref) -> Result<Self> {
        let mut sheet =
            Self::of_lines(&format!("who refers to {object}"), referrers::life(snapshot, object)?);
        let found = snapshot.referrers(object)?;
        sheet.rows.push((referrers::count(&found), None));
        sheet.cursor = sheet.rows.len();
        sheet.rows.extend(found.into_iter().map(|referrer| {
            (referrers::described(snapshot, &referrer), Some(Destination::Holder(referrer.holder)))
        }));
        Ok(sheet)
    }

    pub fn pages(snapshot: &Snapshot, file_bytes: u64, width: usize) -> Self {
        let pages = snapshot.pages();
        let mut sheet = Self::of_lines("pages", page_map(snapshot, file_bytes, width));
        // The map ends with a row for each page.
        sheet.cursor = sheet.rows.len() - pages.len();
        for ((_, destination), page) in sheet.rows[sheet.cursor..].iter_mut().zip(&pages) {
            *destination = Some(Destination::Page(page.number));
        }
        sheet
    }

    pub fn page(snapshot: &Snapshot, number: usize) -> Result<Self> {
        let blocks = snapshot.page_blocks(number)?;
        let summary = blocks::summary(snapshot, &snapshot.pages()[number], &blocks);
        Ok(Self { blocks, ..Self::of_lines("blocks", summary) })
    }

    fn of_lines(title: &str, lines: impl IntoIterator<Item = Line>) -> Self {
        let rows = lines.into_iter().map(|line| (line, None)).collect();
        Self { title: title.into(), rows, blocks: Vec::new(), cursor: 0, scroll: 0 }
    }

    pub fn len(&self) -> usize {
        self.rows.len() + self.blocks.len()
    }

    pub fn line(&self, position: usize) -> Line {
        match self.rows.get(position) {
            Some((line, _)) => line.clone(),
            None => blocks::row(&self.blocks[position - self.rows.len()]),
        }
    }

    pub fn destination(&self) -> Option<Destination> {
        self.rows.get(self.cursor)?.1.clone()
    }
}
