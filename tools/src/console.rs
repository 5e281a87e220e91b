//! Standard output for results and standard error for messages.
//!
//! Colour is used on a terminal only, and `NO_COLOR` turns it off.

use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, StdoutLock, Write};
use std::sync::LazyLock;

use anstream::{AutoStream, ColorChoice};

use crate::text::{Line, Role};

const BUFFER_BYTES: usize = 64 << 10;
const WIDTH_OF_A_PIPE: usize = 100;

/// Standard output for data, which gets its bytes as they are. Flush it.
pub fn data() -> BufWriter<StdoutLock<'static>> {
    BufWriter::with_capacity(BUFFER_BYTES, io::stdout().lock())
}

/// Standard output for people.
pub struct Printer(BufWriter<anstream::Stdout>);

impl Printer {
    pub fn new() -> Self {
        Self(BufWriter::with_capacity(BUFFER_BYTES, anstream::stdout()))
    }

    pub fn print(&mut self, line: &Line) -> io::Result<()> {
        write_line(&mut self.0, line)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

pub fn print(lines: impl IntoIterator<Item = Line>) -> io::Result<()> {
    let mut printer = Printer::new();
    for line in lines {
        printer.print(&line)?;
    }
    printer.finish()
}

/// How many columns a line of standard output should fit in.
pub fn width() -> usize {
    let size = io::stdout().is_terminal().then(ratatui::crossterm::terminal::size);
    match size {
        Some(Ok((columns @ 1.., _))) => columns.into(),
        _ => WIDTH_OF_A_PIPE,
    }
}

pub fn is_in_colour() -> bool {
    static CHOICE: LazyLock<ColorChoice> = LazyLock::new(|| AutoStream::choice(&io::stdout()));
    *CHOICE != ColorChoice::Never
}

pub fn note(message: impl Display) {
    tell(&Line::of(Role::Plain, message));
}

pub fn error(message: impl Display) {
    tell(&Line::of(Role::Problem, "error: ").and(Role::Plain, message));
}

fn tell(line: &Line) {
    // If standard error is closed, there is nowhere left to say so.
    let _ = write_line(&mut BufWriter::new(anstream::stderr()), line);
}

fn write_line(out: &mut impl Write, line: &Line) -> io::Result<()> {
    for (role, text) in line.spans() {
        let style = role.style();
        write!(out, "{style}{text}{style:#}")?;
    }
    writeln!(out)
}
