//! Lines in columns.

pub use comfy_table::CellAlignment as Align;
use comfy_table::presets;

use super::line::{Line, Role};

/// A table of `N` columns, each as wide as its widest cell.
pub struct Table<const N: usize> {
    aligns: [Align; N],
    rows: Vec<[Line; N]>,
}

impl<const N: usize> Table<N> {
    pub fn new(columns: [(&str, Align); N]) -> Self {
        let titles = columns.map(|(title, _)| Line::of(Role::Heading, title));
        Self { aligns: columns.map(|(_, align)| align), rows: vec![titles] }
    }

    pub fn add(&mut self, cells: [Line; N]) {
        self.rows.push(cells);
    }

    pub fn into_lines(self) -> impl Iterator<Item = Line> {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING).add_rows(&self.rows);
        for (column, align) in table.column_iter_mut().zip(self.aligns) {
            column.set_padding((0, 2)).set_cell_alignment(align);
        }
        let coloured = |(text, row): (String, [Line; N])| {
            row.into_iter().fold(Line::default(), Line::then).colours_on(text.trim_end())
        };
        table.lines().collect::<Vec<_>>().into_iter().zip(self.rows).map(coloured)
    }
}
