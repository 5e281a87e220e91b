//! Refusing stray quotation marks. The csv crate drops them, and one that is never closed takes the rest of the file.

use std::io::{self, Read};

/// Passes bytes on, and fails where a quoted cell does not end as one has to.
pub struct QuoteChecker<R> {
    input: R,
    delimiter: u8,
    state: State,
    /// The last byte that was read.
    previous: u8,
    line: u64,
    /// That of the last opening quote.
    opening_line: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Outside,
    Inside,
    /// It either closes the cell, or is the first of two that stand for one.
    AfterQuote,
}

impl<R> QuoteChecker<R> {
    pub fn new(input: R, delimiter: u8, first_line: u64) -> Self {
        Self {
            input,
            delimiter,
            state: State::Outside,
            previous: b'\n',
            line: first_line,
            opening_line: 0,
        }
    }

    fn refusal(&self, cause: &str) -> io::Error {
        let line = self.opening_line;
        io::Error::other(format!(
            "the cell that starts with a quotation mark in line {line} {cause}. If the file has no quoted cells, add --no-quotes"
        ))
    }

    fn check(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.state != State::AfterQuote && !bytes.contains(&b'"') {
            self.line += bytes.iter().filter(|&&byte| byte == b'\n').count() as u64;
            self.previous = bytes.last().copied().unwrap_or(self.previous);
            return Ok(());
        }
        let ends_cell = |byte| byte == self.delimiter || byte == b'\n' || byte == b'\r';
        for &byte in bytes {
            self.state = match (self.state, byte) {
                (State::Outside, b'"') if ends_cell(self.previous) => {
                    self.opening_line = self.line;
                    State::Inside
                }
                (State::Inside, b'"') => State::AfterQuote,
                (State::AfterQuote, b'"') => State::Inside,
                (State::AfterQuote, _) if ends_cell(byte) => State::Outside,
                (State::AfterQuote, _) => return Err(self.refusal("goes on after its closing one")),
                (state, _) => state,
            };
            self.line += u64::from(byte == b'\n');
            self.previous = byte;
        }
        Ok(())
    }
}

impl<R: Read> Read for QuoteChecker<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(out)?;
        if count == 0 && self.state == State::Inside {
            return Err(self.refusal("is never closed"));
        }
        self.check(&out[..count]).map(|()| count)
    }
}
