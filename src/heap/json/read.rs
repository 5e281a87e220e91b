//! Reading JSON values into a heap. hifijson lexes, and hands over each number's own text.

use std::io::Read;

use base64::prelude::{BASE64_STANDARD, Engine};
use hifijson::Read as _;
use hifijson::escape::Lex as _;
use hifijson::num::Lex as _;
use hifijson::token::Lex as _;

use super::Dialect;
use super::input::Input;
use super::number::plain_number;
use super::special::Special;
use crate::error::{Error, Result};
use crate::heap::builder::{Builder, Source};
use crate::heap::element::HeapItem;
use crate::heap::fault::MAX_ENTRY_BYTES;
use crate::heap::word::Word;
use crate::model::{SerdeError, Strength};

/// An error's position is added once, where the reader stopped.
type Parsed<T = ()> = Result<T, SerdeError>;

pub(crate) struct JsonReader<'r> {
    input: Input<'r>,
    dialect: Dialect,
    /// Whether a fraction keeps its spelling, where otherwise it becomes the nearest float.
    keeps_digits: bool,
    opened: Opened,
    /// Holds a string that has escapes.
    unescaped: String,
}

/// What stands between two values.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Gap {
    Spaces,
    Tab,
    LineBreak,
}

/// How much of the next value was read in looking for its label.
#[derive(Clone, Copy, Default)]
pub(super) enum Opened {
    #[default]
    Nothing,
    /// It is a dict, and its first key comes next.
    Dict,
    /// It comes next, inside its label.
    Label,
}

/// The next value of the reader.
impl Source for &mut JsonReader<'_> {
    fn build(self, builder: &mut Builder<'_>) -> Parsed {
        let built = match std::mem::take(&mut self.opened) {
            Opened::Nothing => self.value(builder),
            Opened::Dict => self.typed_dict(builder),
            Opened::Label => self.value(builder).and_then(|()| {
                if self.eat(b'}') && self.eat(b'}') { Ok(()) } else { Err(self.unexpected("`}`")) }
            }),
        };
        built.map_err(|error| self.locate(error).into())
    }
}

/// Text that holds exactly one value.
pub(crate) struct WholeText<'t>(pub(crate) &'t [u8], pub(crate) Dialect);

impl Source for WholeText<'_> {
    fn build(mut self, builder: &mut Builder<'_>) -> Parsed {
        JsonReader::new(&mut self.0, self.1).only_value(builder)
    }
}

/// The text of serde_json's `RawValue`, whose numbers keep their spelling.
pub(crate) struct RawText<'t>(pub(crate) &'t [u8]);

impl Source for RawText<'_> {
    fn build(self, builder: &mut Builder<'_>) -> Parsed {
        TextWithDigits(WholeText(self.0, Dialect::Plain), true).build(builder)
    }
}

/// Like [`WholeText`], and says whether its numbers keep their spelling.
pub(crate) struct TextWithDigits<'t>(pub(crate) WholeText<'t>, pub(crate) bool);

impl Source for TextWithDigits<'_> {
    fn build(self, builder: &mut Builder<'_>) -> Parsed {
        let Self(WholeText(mut text, dialect), keeps_digits) = self;
        JsonReader::new(&mut text, dialect).keeping_digits(keeps_digits).only_value(builder)
    }
}

/// Reads the JSON string that `text` starts with, and gives what follows it.
pub(crate) fn read_string_prefix(text: &str) -> Option<(String, &str)> {
    let mut lexer = hifijson::SliceLexer::new(text.strip_prefix('"')?.as_bytes());
    let string = hifijson::str::LexAlloc::str_string(&mut lexer).ok()?;
    Some((string.into_owned(), text.get(text.len() - lexer.as_slice().len()..)?))
}

fn syntax(cause: impl ToString) -> SerdeError {
    Error::Json { line: 0, column: 0, cause: cause.to_string() }.into()
}

impl<'r> JsonReader<'r> {
    pub(crate) fn new(reader: &'r mut dyn Read, dialect: Dialect) -> Self {
        // In base64, the largest blob is a third longer.
        let more_for_blobs = if dialect == Dialect::Typed { MAX_ENTRY_BYTES / 3 } else { 0 };
        Self {
            input: Input::new(reader, MAX_ENTRY_BYTES + more_for_blobs),
            dialect,
            keeps_digits: false,
            opened: Opened::Nothing,
            unescaped: String::new(),
        }
    }

    pub(crate) fn keeping_digits(self, keeps_digits: bool) -> Self {
        Self { keeps_digits, ..self }
    }

    fn only_value(mut self, builder: &mut Builder<'_>) -> Parsed {
        self.build(builder)?;
        Ok(self.expect_end()?)
    }

    pub(crate) fn expect_end(&mut self) -> Result<()> {
        match self.peek()? {
            Some(_) => Err(self.expected("the end of the text")),
            None => Ok(()),
        }
    }

    pub(super) fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub(super) fn set_opened(&mut self, opened: Opened) {
        self.opened = opened;
    }

    /// Takes `text` if it comes next, after white space.
    pub(super) fn eat_text(&mut self, text: &str) -> bool {
        self.input.ws_peek().is_some() && self.input.eat(text.as_bytes())
    }

    pub(super) fn next_string(&mut self) -> Option<String> {
        (self.input.ws_peek() == Some(b'"')).then(|| self.string(|text| Ok(text.into())).ok())?
    }

    /// Moves past white space, and gives the widest that it held: a line break, a tab, or neither.
    pub(crate) fn pass_gap(&mut self) -> Gap {
        let mut gap = Gap::Spaces;
        self.input.skip_until(|byte| {
            gap = gap.max(match byte {
                b'\n' | b'\r' => Gap::LineBreak,
                b'\t' => Gap::Tab,
                _ => Gap::Spaces,
            });
            !matches!(byte, b' ' | b'\t' | b'\n' | b'\r')
        });
        gap
    }

    /// The next byte that is not white space.
    pub(crate) fn peek(&mut self) -> Result<Option<u8>> {
        let next = self.input.ws_peek();
        self.input.take_failure().map_or(Ok(next), Err)
    }

    /// Takes `byte` if it comes next, after white space.
    #[inline]
    pub(crate) fn eat(&mut self, byte: u8) -> bool {
        let is_next = self.input.ws_peek() == Some(byte);
        if is_next {
            self.input.take_next();
        }
        is_next
    }

    /// An error where the reader stands.
    pub(crate) fn error(&mut self, cause: impl ToString) -> Error {
        self.locate(syntax(cause))
    }

    /// An error that says what was expected, and what stands there.
    pub(crate) fn expected(&mut self, what: &str) -> Error {
        let error = self.unexpected(what);
        self.locate(error)
    }

    fn locate(&mut self, error: SerdeError) -> Error {
        self.input.take_failure().unwrap_or_else(|| match *error.0 {
            Error::Json { cause, .. } => self.input.error(cause),
            other => self.input.error(other),
        })
    }

    #[cold]
    fn unexpected(&mut self, what: &str) -> SerdeError {
        let found = match (self.input.ws_peek(), self.input.next_character()) {
            (None, _) => "the end of the input".to_string(),
            (_, None) => "bytes that are not UTF-8 text".to_string(),
            (_, Some('/' | '#')) => "a comment, which JSON does not allow".to_string(),
            (_, Some('\'')) => "`'`, but JSON strings take double quotes".to_string(),
            (_, Some('"')) => "a string".to_string(),
            (_, Some(other)) => format!("`{}`", other.escape_debug()),
        };
        syntax(format_args!("expected {what}, found {found}"))
    }

    fn value(&mut self, builder: &mut Builder<'_>) -> Parsed {
        match self.input.ws_peek() {
            Some(b'"') => self.string(|text| Ok(builder.string(text)?)),
            Some(b'0'..=b'9' | b'-') if self.keeps_digits => builder.number(self.number_text()?.0),
            Some(b'0'..=b'9' | b'-') => self.number(builder),
            Some(b'[') => {
                let mut array = builder.begin_array()?;
                self.sequence(b']', |this| {
                    this.value(builder)?;
                    Ok(builder.element_done(&mut array)?)
                })?;
                Ok(builder.end_array(array)?)
            }
            Some(b'{') if self.dialect == Dialect::Typed => {
                self.input.take_next();
                self.typed_dict(builder)
            }
            Some(b'{') => {
                let dict = builder.begin_dict()?;
                self.sequence(b'}', |this| {
                    this.key(|key| Ok(builder.key(key)?))?;
                    this.value(builder)
                })?;
                Ok(builder.end_dict(dict)?)
            }
            Some(b'a'..=b'z' | b'A'..=b'Z') => self.word(builder),
            _ => Err(self.unexpected("a value")),
        }
    }

    /// Reads from an opening bracket to `close`.
    #[inline]
    fn sequence(&mut self, close: u8, element: impl FnMut(&mut Self) -> Parsed) -> Parsed {
        self.input.take_next();
        self.rest_of_sequence(close, element)
    }

    #[inline]
    fn rest_of_sequence(
        &mut self,
        close: u8,
        mut element: impl FnMut(&mut Self) -> Parsed,
    ) -> Parsed {
        let mut has_more = !self.eat(close);
        while has_more {
            element(self)?;
            has_more = self.separator(close)?;
        }
        Ok(())
    }

    /// Reads a comma or `close`, and says whether another element follows.
    #[inline]
    fn separator(&mut self, close: u8) -> Parsed<bool> {
        if self.eat(b',') {
            if self.input.ws_peek() == Some(close) {
                return Err(syntax("a comma before a closing bracket, which JSON does not allow"));
            }
            Ok(true)
        } else if self.eat(close) {
            Ok(false)
        } else {
            Err(self.unexpected(if close == b']' { "`,` or `]`" } else { "`,` or `}`" }))
        }
    }

    /// After an element of a container that the caller opened, whether there is another.
    pub(crate) fn has_next(&mut self, close: u8) -> Result<bool> {
        self.separator(close).map_err(|error| self.locate(error))
    }

    /// Reads a key and its colon, in a dict that the caller opened.
    pub(crate) fn next_key(&mut self) -> Result<String> {
        self.key(|key| Ok(key.to_string())).map_err(|error| self.locate(error))
    }

    #[inline]
    fn key<T>(&mut self, take: impl FnOnce(&str) -> Parsed<T>) -> Parsed<T> {
        if self.input.ws_peek() != Some(b'"') {
            return Err(self.unexpected("a key in double quotes"));
        }
        let taken = self.string(take)?;
        if self.eat(b':') { Ok(taken) } else { Err(self.unexpected("`:`")) }
    }

    /// Reads the string whose opening quote comes next.
    #[inline]
    fn string<T>(&mut self, take: impl FnOnce(&str) -> Parsed<T>) -> Parsed<T> {
        self.input.take_next();
        self.unescaped.clear();
        loop {
            self.input.begin_token();
            self.input.skip_plain_text();
            let stop = self.input.peek_next();
            let piece = self.input.end_token();
            let piece = match str::from_utf8(piece) {
                Ok(piece) => piece,
                Err(error) => {
                    let unread = piece.len() - error.valid_up_to();
                    self.input.back_up(unread);
                    return Err(syntax("these bytes are not UTF-8 text; save the file as UTF-8"));
                }
            };
            if stop == Some(b'"') && self.unescaped.is_empty() {
                let taken = take(piece);
                self.input.take_next();
                return taken;
            }
            self.unescaped.push_str(piece);
            if self.string_ends_at(stop)? {
                return take(&self.unescaped);
            }
        }
    }

    /// Reads a closing quote or an escape.
    fn string_ends_at(&mut self, stop: Option<u8>) -> Parsed<bool> {
        match stop {
            _ if self.unescaped.len() > MAX_ENTRY_BYTES => return Err(Error::TooLarge.into()),
            Some(b'"' | b'\\') => self.input.take_next(),
            None | Some(b'\n' | b'\r') => return Err(syntax("a string has no closing quote")),
            Some(_) => return Err(syntax("a control character in a string must be escaped")),
        };
        if stop == Some(b'\\') {
            use hifijson::escape::Error::{Eof, ExpectedLowSurrogate, InvalidChar, InvalidHex};
            let kind = self.input.take_next().ok_or(Eof);
            let escaped = kind.and_then(|kind| self.input.escape(kind));
            self.unescaped.push(escaped.map_err(|error| {
                self.input.back_up(1);
                syntax(match error {
                    Eof => "a string has no closing quote",
                    ExpectedLowSurrogate | InvalidChar(_) => "half a surrogate pair is not text",
                    InvalidHex(_) => "`\\u` needs four hexadecimal digits",
                    _ => "an unknown escape; write a backslash as `\\\\`",
                })
            })?);
        }
        Ok(stop == Some(b'"'))
    }

    /// The text of the number that comes next, and whether it is an integer.
    #[inline]
    fn number_text(&mut self) -> Parsed<(&str, bool)> {
        self.input.begin_token();
        let parts = self.input.num_ignore().validate();
        match (parts, self.input.peek_next()) {
            (Err(_), Some(b'I')) => Err(syntax("JSON has no infinity")),
            (Err(_), _) => Err(self.unexpected("a digit")),
            (_, Some(b'0'..=b'9')) => Err(syntax("a number cannot start with a needless 0")),
            (_, Some(b'a'..=b'z' | b'A'..=b'Z' | b'-' | b'+' | b'.')) => {
                Err(self.unexpected("the end of the number"))
            }
            (Ok(parts), _) => {
                Ok((str::from_utf8(self.input.end_token()).map_err(syntax)?, parts.is_int()))
            }
        }
    }

    #[inline]
    fn number(&mut self, builder: &mut Builder<'_>) -> Parsed {
        let Some(item) = self.input.take_with(plain_number) else {
            return self.any_number(builder);
        };
        builder.push(item);
        Ok(())
    }

    #[inline(never)]
    fn any_number(&mut self, builder: &mut Builder<'_>) -> Parsed {
        let (text, is_integer) = self.number_text()?;
        if is_integer {
            return builder.number(text);
        }
        let x: f64 = text.parse().map_err(syntax)?;
        if x.is_infinite() {
            let len = text.len();
            self.input.back_up(len);
            return Err(syntax(
                "this number is too large for a 64-bit float, whose limit is 1.8e308",
            ));
        }
        builder.push(HeapItem::F64(x));
        Ok(())
    }

    fn word(&mut self, builder: &mut Builder<'_>) -> Parsed {
        const LONGEST_SHOWN: usize = 20;
        self.input.begin_token();
        let mut len = 0;
        self.input.skip_until(|byte| {
            len += 1;
            len > LONGEST_SHOWN || !byte.is_ascii_alphanumeric()
        });
        builder.push(HeapItem::Word(match self.input.end_token() {
            b"null" => Word::NULL,
            b"true" => Word::bool(true),
            b"false" => Word::bool(false),
            other => {
                let len = other.len();
                let other = other.escape_ascii();
                let error =
                    syntax(format_args!("expected a value, found `{other}`, which is not JSON"));
                self.input.back_up(len);
                return Err(error);
            }
        }));
        Ok(())
    }

    /// Reads from just inside a dict that may be the form of a value that JSON lacks.
    fn typed_dict(&mut self, builder: &mut Builder<'_>) -> Parsed {
        let mut dict = None;
        let mut is_special = false;
        self.rest_of_sequence(b'}', |this| {
            let special = this.key(|key| match Special::of_key(key) {
                Some((special, 1)) if dict.is_none() && !is_special => Ok(Some(special)),
                form if is_special || form.is_some_and(|(_, dollars)| dollars == 1) => {
                    Err(syntax("a key such as \"$ref\" must be alone; as data, write it \"$$ref\""))
                }
                form => {
                    if dict.is_none() {
                        dict = Some(builder.begin_dict()?);
                    }
                    builder.key(&key[usize::from(form.is_some())..])?;
                    Ok(None)
                }
            })?;
            is_special = special.is_some();
            special.map_or(Ok(()), |special| this.special(special, builder))?;
            if is_special { Ok(()) } else { this.value(builder) }
        })?;
        if !is_special {
            let dict = dict.map_or_else(|| builder.begin_dict(), Ok)?;
            builder.end_dict(dict)?;
        }
        Ok(())
    }

    fn special(&mut self, special: Special, builder: &mut Builder<'_>) -> Parsed {
        match (special, self.input.ws_peek()) {
            (Special::Some, _) => self.null_inside_somes(builder),
            (Special::Pairs, Some(b'[')) => self.pairs(builder),
            (Special::Pairs, _) => Err(self.unexpected("an array of pairs")),
            (Special::Label, _) => {
                Err(syntax("\"$smolsoup\" labels a whole entry; as data, write it \"$$smolsoup\""))
            }
            (Special::LongBlob, _) => Err(syntax("a long blob cannot be written as JSON")),
            (Special::F32 | Special::F64, Some(b'0'..=b'9' | b'-')) => {
                float(special, self.number_text()?.0, builder)
            }
            (_, Some(b'"')) => self.string(|text| match special {
                Special::Ref => builder.reference(text.parse()?, Strength::Strong),
                Special::Weak => builder.reference(text.parse()?, Strength::Weak),
                Special::Symbol => Ok(builder.symbol(text)?),
                Special::Decimal => builder.number(text),
                Special::Blob => {
                    let bytes = BASE64_STANDARD.decode(text).map_err(|_| syntax("expected base64"));
                    Ok(builder.blob(&bytes?)?)
                }
                _ => float(special, text, builder),
            }),
            _ => Err(self.unexpected("a string")),
        }
    }

    /// Reads how many `Some`s are around a null.
    fn null_inside_somes(&mut self, builder: &mut Builder<'_>) -> Parsed {
        let depth = self.number_text()?.0.parse().map_err(|_| syntax("expected 0 to 255"))?;
        builder.push(HeapItem::Word(Word::null_inside(depth)));
        Ok(())
    }

    fn pairs(&mut self, builder: &mut Builder<'_>) -> Parsed {
        let mut list = builder.begin_array()?;
        self.sequence(b']', |this| {
            for (before, expected) in [(b'[', "`[`"), (b',', "`,`")] {
                if !this.eat(before) {
                    return Err(this.unexpected(expected));
                }
                this.value(builder)?;
                builder.element_done(&mut list)?;
            }
            if this.eat(b']') { Ok(()) } else { Err(this.unexpected("`]`")) }
        })?;
        Ok(builder.end_pairs(list)?)
    }
}

/// Reads a number, `Infinity`, `-Infinity`, `NaN`, or the bits of another NaN after `0x`.
fn float(special: Special, text: &str, builder: &mut Builder<'_>) -> Parsed {
    let in_range = |is_infinite: bool| is_infinite == text.ends_with("Infinity");
    let item = match (special, text.strip_prefix("0x")) {
        (Special::F32, Some(bits)) => {
            u32::from_str_radix(bits, 16).ok().map(f32::from_bits).map(HeapItem::F32)
        }
        (Special::F32, None) => {
            text.parse().ok().filter(|x: &f32| in_range(x.is_infinite())).map(HeapItem::F32)
        }
        (_, Some(bits)) => {
            u64::from_str_radix(bits, 16).ok().map(f64::from_bits).map(HeapItem::F64)
        }
        (_, None) => {
            text.parse().ok().filter(|x: &f64| in_range(x.is_infinite())).map(HeapItem::F64)
        }
    };
    builder.push(item.ok_or_else(|| syntax(format_args!("expected an {}", special.name())))?);
    Ok(())
}
