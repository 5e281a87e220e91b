//! The root directory as a picture of the file and a table of pages. No page is read.

use std::ops::Range;

use smolsoup::inspect::{PageInfo, PageOwner};
use smolsoup::{Snapshot, View};

use crate::text::{Align, Line, Role, Table, counted, grouped, size};

const MAX_MAP_ROWS: u64 = 8;
const LEAST_CELL_BYTES: u64 = 256;
const BAR_CELLS: u64 = 12;
const OFFSET_WIDTH: usize = 11;

/// What a byte of the file is used for. The glyphs tell them apart without colour.
#[derive(Clone, Copy)]
enum Use {
    Live,
    Dead,
    Tail,
    NoPage,
}

impl Use {
    const ALL: [Self; 4] = [Self::Live, Self::Dead, Self::Tail, Self::NoPage];

    fn look(self) -> (Role, char, &'static str) {
        match self {
            Self::Live => (Role::Live, '█', "live"),
            Self::Dead => (Role::Dead, '▒', "dead"),
            Self::Tail => (Role::Tail, '░', "free tail"),
            Self::NoPage => (Role::Faint, '·', "free or directory"),
        }
    }
}

pub fn page_map(snapshot: &Snapshot, file_bytes: u64, width: usize) -> Vec<Line> {
    let pages = &snapshot.pages();
    let columns = (width.saturating_sub(OFFSET_WIDTH + 1) as u64).clamp(16, 128) / 16 * 16;
    let cell_bytes =
        file_bytes.div_ceil(columns * MAX_MAP_ROWS).next_power_of_two().max(LEAST_CELL_BYTES);
    let cells = cells(pages, 0..file_bytes, cell_bytes);

    let count = counted(pages.len() as u64, "page");
    let total = size(file_bytes);
    let cell = size(cell_bytes);
    let mut lines = vec![Line::from(format!("{count} in {total}. A cell is {cell}."))];
    for (row, cells) in (0..).zip(cells.chunks(columns as usize)) {
        let offset = size(row * columns * cell_bytes);
        lines.push(
            Line::of(Role::Faint, format_args!("{offset:>OFFSET_WIDTH$} ")).then(drawn(cells)),
        );
    }
    lines.extend([legend(), Line::default()]);
    lines.extend(table(snapshot, pages).into_lines());
    lines
}

/// `people/1–4,096`.
pub fn holdings(view: &View, page: &PageInfo) -> Line {
    let ids = page.ids.as_ref().map_or_else(String::new, |ids| match *ids.end() {
        u64::MAX => format!("{}…", ids.start()),
        last => format!("{}–{last}", ids.start()),
    });
    match page.owner {
        PageOwner::Soup(soup) => Line::of(Role::Reference, format_args!("{}/{ids}", soup.name())),
        PageOwner::Loose => Line::of(Role::Reference, format_args!("@{ids}")),
        PageOwner::Index(soup, position) => {
            let name = view.indexes(soup).ok().and_then(|all| Some(all.get(position)?.name()));
            Line::of(Role::Key, format_args!("{} index {}", soup.name(), name.unwrap_or_default()))
        }
        PageOwner::Times(soup) => Line::of(Role::Key, format_args!("{} times", soup.name())),
        PageOwner::Roots => Line::of(Role::Plain, "named roots"),
        PageOwner::Catalog => Line::of(Role::Plain, "catalog"),
        PageOwner::Snapshot => Line::of(Role::Plain, "named snapshot"),
        PageOwner::Blob => Line::of(Role::Plain, "long blob"),
        _ => Line::of(Role::Problem, "unknown"),
    }
}

fn table(view: &View, pages: &[PageInfo]) -> Table<7> {
    use Align::{Left, Right};
    let mut table = Table::new([
        ("page", Right),
        ("holds", Left),
        ("entries", Right),
        ("offset", Right),
        ("extent", Right),
        ("use", Left),
        ("dead", Right),
    ]);
    for page in pages {
        let extent = page.file_offset..page.file_offset + page.extent_bytes;
        let cell_bytes = page.extent_bytes.div_ceil(BAR_CELLS).max(1);
        table.add([
            page.number.to_string().into(),
            holdings(view, page),
            grouped(page.entries).into(),
            page.file_offset.to_string().into(),
            size(page.extent_bytes).into(),
            drawn(&cells(std::slice::from_ref(page), extent, cell_bytes)),
            crate::text::percent(page.dead_bytes, page.used_bytes).into(),
        ]);
    }
    table
}

/// What most of each cell of `range` is used for. Dead bytes are drawn after a page's live ones,
/// though they lie among them.
fn cells(pages: &[PageInfo], range: Range<u64>, cell_bytes: u64) -> Vec<Use> {
    let count = (range.end - range.start).div_ceil(cell_bytes);
    let mut shares = vec![[0; 3]; count as usize];
    for page in pages {
        let mut at = page.file_offset - range.start;
        let ends = [page.used_bytes - page.dead_bytes, page.used_bytes, page.extent_bytes];
        for (kind, end) in ends.map(|end| at + end).into_iter().enumerate() {
            while at < end && at / cell_bytes < count {
                let bytes = (end - at).min(cell_bytes - at % cell_bytes);
                shares[(at / cell_bytes) as usize][kind] += bytes;
                at += bytes;
            }
        }
    }
    let most = |[live, dead, tail]: [u64; 3]| match live + dead {
        // A small page would otherwise vanish beside its own tail.
        0 if tail == 0 => Use::NoPage,
        used if 4 * used < tail => Use::Tail,
        _ if dead > live => Use::Dead,
        _ => Use::Live,
    };
    shares.into_iter().map(most).collect()
}

fn drawn(cells: &[Use]) -> Line {
    let looks = cells.iter().map(|cell| cell.look());
    looks.fold(Line::default(), |line, (role, glyph, _)| line.and(role, glyph))
}

fn legend() -> Line {
    let indent = Line::from(" ".repeat(OFFSET_WIDTH - 1));
    Use::ALL.map(Use::look).into_iter().fold(indent, |line, (role, glyph, name)| {
        line.and(Role::Plain, "  ").and(role, glyph).and(Role::Plain, format_args!(" {name}"))
    })
}
