//! UTF-16, as PowerShell saves it, turned into UTF-8.
//!
//! Malformed text is an error, never a replacement character. The error comes after all the text
//! before it, so that the parser can give its line and column.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

const PIECE_BYTES: usize = 16 << 10;

pub struct Utf16Reader<R> {
    bytes: BufReader<R>,
    decoder: Decoder,
    text: Cursor<Vec<u8>>,
    rest: Rest,
}

/// What comes after the text that has been decoded.
enum Rest {
    More,
    Nothing,
    Malformed,
}

impl<R: Read> Utf16Reader<R> {
    pub fn new(encoding: &'static Encoding, bytes: R) -> Self {
        let decoder = encoding.new_decoder_without_bom_handling();
        Self { bytes: BufReader::new(bytes), decoder, text: Cursor::default(), rest: Rest::More }
    }

    fn decode_piece(&mut self) -> io::Result<()> {
        let (bytes, mut text) = (self.bytes.fill_buf()?, vec![0; PIECE_BYTES]);
        let is_last = bytes.is_empty();
        let (result, read, written) =
            self.decoder.decode_to_utf8_without_replacement(bytes, &mut text, is_last);
        self.bytes.consume(read);
        text.truncate(written);
        self.text = Cursor::new(text);
        self.rest = match result {
            DecoderResult::Malformed(..) => Rest::Malformed,
            DecoderResult::InputEmpty if is_last => Rest::Nothing,
            _ => Rest::More,
        };
        Ok(())
    }
}

impl<R: Read> Read for Utf16Reader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty() {
            match self.rest {
                Rest::More => self.decode_piece()?,
                Rest::Nothing => break,
                Rest::Malformed => {
                    let cause =
                        "these bytes are not UTF-16 text, though the input starts as UTF-16";
                    return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
                }
            }
        }
        self.text.read(out)
    }
}
