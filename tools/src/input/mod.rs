//! A FILE argument, read as UTF-8.

mod utf16;

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use encoding_rs::{Encoding, UTF_8};

use crate::interrupt::Interruptible;
use crate::progress;
use utf16::Utf16Reader;

#[derive(Clone, Debug)]
pub enum Input {
    Standard,
    File(PathBuf),
}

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
    pub fn read<T>(&self, read: impl FnOnce(&mut dyn Read) -> smolsoup::Result<T>) -> Result<T> {
        let text = self.open().map_err(smolsoup::Error::Io);
        text.and_then(|mut text| read(&mut text)).map_err(|error| self.blame(error))
    }

    pub fn blame(&self, error: smolsoup::Error) -> anyhow::Error {
        match error {
            smolsoup::Error::Json { .. } => {
                anyhow!(
                    "{self}, {}",
                    error.to_string().replace("use `Split::Whole`", "add --whole")
                )
            }
            smolsoup::Error::Io(cause) => anyhow!("could not read {self}: {cause}"),
            other => other.into(),
        }
    }

    fn open(&self) -> io::Result<Box<dyn Read>> {
        let (bytes, total): (Box<dyn Read>, _) = match self {
            Self::Standard => (Box::new(io::stdin().lock()), None),
            Self::File(path) => {
                let file = File::open(path)?;
                let about = file.metadata()?;
                (Box::new(file), about.is_file().then_some(about.len()))
            }
        };
        decoded(progress::of_bytes("Reading", total).wrap_read(Interruptible(bytes)))
    }
}

/// Only a byte order mark says that text is UTF-16. Nothing is guessed.
fn decoded(mut bytes: impl Read + 'static) -> io::Result<Box<dyn Read>> {
    let mut start = Vec::new();
    bytes.by_ref().take(2).read_to_end(&mut start)?;
    Ok(match Encoding::for_bom(&start) {
        Some((encoding, _)) if encoding != UTF_8 => Box::new(Utf16Reader::new(encoding, bytes)),
        _ => Box::new(Cursor::new(start).chain(bytes)),
    })
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Standard => f.write_str("standard input"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}
