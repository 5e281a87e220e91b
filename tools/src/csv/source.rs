//! An input that can be read twice.

use std::fs::File;
use std::io::{self, Read, Seek};

use anyhow::Result;
use encoding_rs::Encoding;
use smolsoup::Transaction;
use smolsoup::io::BlobReader;

use crate::input::{Input, decoded};

pub struct Source {
    pub(super) input: Input,
    /// What its name or `--format` suggests.
    pub(super) usual_delimiter: u8,
    encoding: &'static Encoding,
    bytes: Bytes,
}

enum Bytes {
    File(File),
    /// A pipe's bytes lie in an encrypted store itself, so that they reach no disk in the clear.
    Blob(BlobReader),
}

impl Source {
    pub fn new(
        tx: &mut Transaction,
        input: &Input,
        usual_delimiter: u8,
        encoding: &'static Encoding,
    ) -> Result<Self> {
        let mut keep = || {
            Ok(match input {
                Input::File(path) if path.is_file() => Bytes::File(File::open(path)?),
                _ if tx.is_encrypted() => {
                    let blob = tx.add_blob(input.bytes()?)?;
                    Bytes::Blob(tx.open_blob(blob)?)
                }
                _ => {
                    let mut copy = tempfile::tempfile()?;
                    io::copy(&mut input.bytes()?, &mut copy)?;
                    Bytes::File(copy)
                }
            })
        };
        let bytes = keep().map_err(|error| input.blame(error))?;
        Ok(Self { input: input.clone(), usual_delimiter, encoding, bytes })
    }

    /// Whether it has left a blob in the store, which a collection takes away.
    pub fn is_in_store(&self) -> bool {
        matches!(self.bytes, Bytes::Blob(_))
    }

    /// Its text from the start, with a progress bar that says what it is read for.
    pub(super) fn text(&mut self, doing: &'static str) -> io::Result<impl Read + Send + '_> {
        let (bytes, len): (&mut (dyn Read + Send), _) = match &mut self.bytes {
            Bytes::File(file) => {
                file.rewind()?;
                let len = file.metadata()?.len();
                (file, len)
            }
            Bytes::Blob(blob) => {
                blob.rewind()?;
                let len = blob.len();
                (blob, len)
            }
        };
        Ok(decoded(crate::input::watched(bytes, doing, Some(len)), self.encoding))
    }
}
