//! Lines in columns.

use super::line::{Line, Role};

#[derive(Clone, Copy)]
pub enum Align {
    Left,
    Right,
}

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
        let widest = |column: usize| self.rows.iter().map(|row| row[column].width()).max();
        let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0));
        self.rows.into_iter().map(move |row| {
            let (mut line, mut column_start) = (Line::default(), 0);
            for ((cell, align), width) in row.into_iter().zip(self.aligns).zip(widths) {
                let start = match align {
                    Align::Left => column_start,
                    Align::Right => column_start + width - cell.width(),
                };
                if cell.width() > 0 {
                    let gap = " ".repeat(start - line.width());
                    line = line.and(Role::Plain, gap).then(cell);
                }
                column_start += width + 2;
            }
            line
        })
    }
}
