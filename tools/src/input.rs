//! A FILE argument, read as UTF-8.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use encoding_rs::UTF_8;
use encoding_rs_rw::DecodingReader;

use crate::interrupt::Interruptible;
use crate::progress;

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

    fn open(&self) -> io::Result<impl Read> {
        let (bytes, total): (Box<dyn Read>, _) = match self {
            Self::Standard => (Box::new(io::stdin().lock()), None),
            Self::File(path) => {
                let file = File::open(path)?;
                let about = file.metadata()?;
                (Box::new(file), about.is_file().then_some(about.len()))
            }
        };
        let bytes = progress::of_bytes("Reading", total).wrap_read(Interruptible(bytes));
        // The decoder follows a byte order mark, and refuses malformed text where others replace it.
        Ok(DecodingReader::new(BufReader::with_capacity(64 << 10, bytes), UTF_8.new_decoder()))
    }
}

impl fmt::Display for Input {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Standard => f.write_str("standard input"),
            Self::File(path) => path.display().fmt(f),
        }
    }
}
