//! A FILE argument, read as text.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use encoding_rs::Encoding;
use encoding_rs_rw::DecodingReader;

use crate::file_kind::FileKind;
use crate::interrupt::Interruptible;
use crate::progress;

#[derive(Clone, Debug)]
pub enum Input {
    Standard,
    File(PathBuf),
}

/// The cause of an error about bytes that are no text in the expected encoding.
#[derive(Debug)]
pub struct Undecodable;

impl fmt::Display for Undecodable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the text is in another encoding")
    }
}

impl std::error::Error for Undecodable {}

impl From<OsString> for Input {
    fn from(argument: OsString) -> Self {
        if argument == "-" { Self::Standard } else { Self::File(argument.into()) }
    }
}

impl Input {
    /// Whether its name says that each line is a value.
    pub fn is_json_lines(&self) -> bool {
        let Self::File(path) = self else { return false };
        let extension = path.extension().unwrap_or_default();
        extension.eq_ignore_ascii_case("jsonl") || extension.eq_ignore_ascii_case("ndjson")
    }

    /// Gives the text to `read`, and names this input in the errors that are about it.
    pub fn read<T>(
        &self,
        encoding: &'static Encoding,
        read: impl FnOnce(&mut dyn Read) -> smolsoup::Result<T>,
    ) -> Result<T> {
        let bytes = self.bytes().map_err(smolsoup::Error::Io);
        bytes
            .and_then(|bytes| read(&mut decoded(bytes, encoding)))
            .map_err(|error| self.blame(error))
    }

    /// Fails if it is a file that is known to be of a kind that is not `wanted`.
    pub fn require_kind(&self, wanted: &[FileKind]) -> Result<()> {
        if let Self::File(path) = self { FileKind::require(path, wanted) } else { Ok(()) }
    }

    pub fn blame(&self, error: smolsoup::Error) -> anyhow::Error {
        match error {
            smolsoup::Error::Json { .. } => {
                anyhow!(
                    "{self}, {}",
                    error.to_string().replace("use `Split::Whole`", "add --whole")
                )
            }
            smolsoup::Error::Io(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                anyhow::Error::new(Undecodable).context(format!("could not read {self}: {cause}"))
            }
            smolsoup::Error::Io(cause) => anyhow!("could not read {self}: {cause}"),
            other => other.into(),
        }
    }

    pub fn bytes(&self) -> io::Result<impl Read> {
        let (bytes, total): (Box<dyn Read>, _) = match self {
            Self::Standard => (Box::new(io::stdin().lock()), None),
            Self::File(path) => {
                let file = File::open(path)?;
                let about = file.metadata()?;
                (Box::new(file), about.is_file().then_some(about.len()))
            }
        };
        Ok(watched(bytes, "Reading", total))
    }
}

/// Puts a place in the input before an error's message, and keeps the error as the cause for the advice that goes by it.
pub fn at_place(error: anyhow::Error, place: &str) -> anyhow::Error {
    let message = format!("{place}: {error}");
    error.context(message)
}

/// With a progress bar, and an end at Ctrl-C.
pub fn watched(bytes: impl Read, doing: &'static str, total: Option<u64>) -> impl Read {
    progress::of_bytes(doing, total).wrap_read(Interruptible(bytes))
}

/// The decoder follows a byte order mark, and refuses malformed text where others replace it.
pub fn decoded(bytes: impl Read, encoding: &'static Encoding) -> impl Read {
    DecodingReader::new(BufReader::with_capacity(64 << 10, bytes), encoding.new_decoder())
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Standard => f.write_str("standard input"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}
