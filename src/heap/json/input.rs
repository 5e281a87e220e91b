//! A window on a stream of JSON text, for the lexer to read. It keeps one token at a time.

use std::io::{self, Read};

use crate::error::Error;

const NOT_TEXT: &str = "these bytes are not UTF-8 text, nor UTF-16 with a byte order mark";
const FIRST_READ_BYTES: usize = 1 << 10;
const MAX_READ_BYTES: usize = 128 << 10;

#[derive(Clone, Copy)]
struct TextPosition {
    line: u64,
    column: u64,
}

impl TextPosition {
    /// Columns count characters, as editors do.
    fn after(self, text: &[u8]) -> Self {
        let lines = count(text, |byte| byte == b'\n');
        let last_break = (lines > 0).then(|| text.iter().rposition(|&byte| byte == b'\n'));
        let line_start = last_break.flatten().map_or(0, |at| at + 1);
        let characters = count(&text[line_start..], |byte| byte & 0xC0 != 0x80);
        let column = characters + if line_start == 0 { self.column } else { 1 };
        Self { line: self.line + lines, column }
    }
}

/// Counts in bytes, which the compiler vectorises well.
fn count(text: &[u8], counts: impl Fn(u8) -> bool) -> u64 {
    let in_piece = |piece: &[u8]| piece.iter().map(|&byte| u8::from(counts(byte))).sum::<u8>();
    text.chunks(128).map(|piece| u64::from(in_piece(piece))).sum()
}

pub(super) struct Input<'r> {
    reader: &'r mut dyn Read,
    buffer: Vec<u8>,
    next: usize,
    /// Where the token that is being read starts.
    token_start: Option<usize>,
    /// Where the buffer starts.
    origin: TextPosition,
    read_bytes: usize,
    max_token_bytes: usize,
    has_ended: bool,
    /// Why the text seems to have ended, if it has not.
    failure: Option<Error>,
}

impl<'r> Input<'r> {
    pub(super) fn new(reader: &'r mut dyn Read, max_token_bytes: usize) -> Self {
        let mut input = Self {
            reader,
            buffer: Vec::new(),
            next: 0,
            token_start: None,
            origin: TextPosition { line: 1, column: 1 },
            read_bytes: FIRST_READ_BYTES,
            max_token_bytes,
            has_ended: false,
            failure: None,
        };
        input.refill();
        if input.buffer.starts_with("\u{FEFF}".as_bytes()) {
            input.buffer.drain(.."\u{FEFF}".len());
        }
        input
    }

    #[cold]
    fn refill(&mut self) -> bool {
        if self.has_ended {
            return false;
        }
        let done = self.token_start.unwrap_or(self.next);
        self.origin = self.origin.after(&self.buffer[..done]);
        self.buffer.drain(..done);
        self.next -= done;
        self.token_start = self.token_start.map(|_| 0);
        if self.buffer.len() > self.max_token_bytes {
            self.next = 0;
            self.buffer = Vec::new();
            return self.end_with(Some(self.error(Error::TooLarge)));
        }
        self.buffer.reserve(self.read_bytes);
        let read = (&mut self.reader).take(self.read_bytes as u64).read_to_end(&mut self.buffer);
        self.has_ended = !matches!(read, Ok(count) if count == self.read_bytes);
        self.read_bytes = MAX_READ_BYTES.min(4 * self.read_bytes);
        match read {
            Ok(count) => count > 0,
            Err(error) => self.fail_to_read(error),
        }
    }

    /// Text that cannot be decoded is a fault at a place in the input, like any other.
    fn fail_to_read(&mut self, error: io::Error) -> bool {
        self.next = self.buffer.len();
        let is_in_text = error.kind() == io::ErrorKind::InvalidData;
        self.end_with(Some(if is_in_text {
            self.error(format_args!("{NOT_TEXT} ({error})"))
        } else {
            Error::Io(error)
        }))
    }

    fn end_with(&mut self, failure: Option<Error>) -> bool {
        self.has_ended = true;
        self.failure = failure;
        false
    }

    pub(super) fn take_failure(&mut self) -> Option<Error> {
        self.failure.take()
    }

    #[inline]
    pub(super) fn begin_token(&mut self) {
        self.token_start = Some(self.next);
    }

    /// The text since the token began. It stays until the next read.
    #[inline]
    pub(super) fn end_token(&mut self) -> &[u8] {
        &self.buffer[self.token_start.take().unwrap_or(self.next)..self.next]
    }

    /// Lets `read` take something from the text that is at hand, and say how long it was.
    #[inline]
    pub(super) fn take_with<T>(
        &mut self,
        read: impl FnOnce(&[u8]) -> Option<(T, usize)>,
    ) -> Option<T> {
        let (taken, len) = read(&self.buffer[self.next..])?;
        self.next += len;
        Some(taken)
    }

    /// Takes `text` if it comes next.
    pub(super) fn eat(&mut self, text: &[u8]) -> bool {
        while self.buffer.len() - self.next < text.len() && self.refill() {}
        self.take_with(|rest| rest.starts_with(text).then_some(((), text.len()))).is_some()
    }

    /// Moves back over text of the last token, to point an error at it.
    pub(super) fn back_up(&mut self, bytes: usize) {
        self.next = self.next.saturating_sub(bytes);
    }

    /// Moves to the next quote, backslash or control character, eight bytes at a time.
    #[inline]
    pub(super) fn skip_plain_text(&mut self) {
        const ONES: u64 = u64::MAX / 255;
        while let Some(bytes) = self.buffer[self.next..].first_chunk() {
            let bytes = u64::from_le_bytes(*bytes);
            let below =
                |bytes: u64, bound: u8| bytes.wrapping_sub(ONES * u64::from(bound)) & !bytes;
            let equal = |byte: u8| below(bytes ^ (ONES * u64::from(byte)), 1);
            let stops = (below(bytes, 0x20) | equal(b'"') | equal(b'\\')) & (ONES << 7);
            self.next += stops.trailing_zeros() as usize / 8;
            if stops != 0 {
                return;
            }
        }
        hifijson::Read::skip_until(self, |byte| matches!(byte, b'"' | b'\\' | ..0x20));
    }

    /// The character that comes next, as far as it has been read.
    pub(super) fn next_character(&self) -> Option<char> {
        let rest = &self.buffer[self.next..];
        rest[..rest.len().min(4)].utf8_chunks().next()?.valid().chars().next()
    }

    /// An error at the next byte.
    #[cold]
    pub(super) fn error(&self, cause: impl ToString) -> Error {
        let TextPosition { line, column } = self.origin.after(&self.buffer[..self.next]);
        Error::Json { line, column, cause: cause.to_string() }
    }
}

impl hifijson::Read for Input<'_> {
    #[inline]
    fn peek_next(&mut self) -> Option<u8> {
        if let Some(&byte) = self.buffer.get(self.next) {
            return Some(byte);
        }
        self.refill();
        self.buffer.get(self.next).copied()
    }

    #[inline]
    fn take_next(&mut self) -> Option<u8> {
        let byte = self.peek_next()?;
        self.next += 1;
        Some(byte)
    }

    #[inline]
    fn skip_until(&mut self, mut stop: impl FnMut(u8) -> bool) {
        loop {
            let rest = &self.buffer[self.next..];
            let found = rest.iter().position(|&byte| stop(byte));
            self.next += found.unwrap_or(rest.len());
            if found.is_some() || !self.refill() {
                return;
            }
        }
    }
}
