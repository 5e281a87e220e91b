//! Telling the user which command takes a file that was given to the wrong one.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileKind {
    Store,
    Archive,
    Sqlite,
    Workbook,
    Gzip,
    Json,
    Csv,
    Tsv,
}

const STARTS: [(&[u8], FileKind); 5] = [
    (b"{\"smolsoup_archive\"", FileKind::Archive),
    (b"SQLite format 3\0", FileKind::Sqlite),
    (b"PK\x03\x04", FileKind::Workbook),
    (b"\xd0\xcf\x11\xe0", FileKind::Workbook),
    (b"\x1f\x8b", FileKind::Gzip),
];

impl FileKind {
    /// By its first bytes, or else by its name. A pipe is not read, since that would use those bytes up.
    pub fn of(path: &Path) -> Option<Self> {
        let mut start = Vec::new();
        if path.is_file() {
            File::open(path).ok()?.take(32).read_to_end(&mut start).ok()?;
        }
        if start.starts_with(b"smolsoup") && start.contains(&0) {
            return Some(Self::Store);
        }
        let by_bytes =
            STARTS.into_iter().find(|(own, _)| start.starts_with(own)).map(|(_, kind)| kind);
        by_bytes.or_else(|| match path.extension()?.to_ascii_lowercase().to_str()? {
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            "json" | "jsonl" | "ndjson" => Some(Self::Json),
            _ => None,
        })
    }

    pub fn advice(self, path: &Path) -> String {
        let path = path.display();
        match self {
            Self::Store => format!(
                "{path} is a store. The store comes first in a command, and `smolsoup export {path} SOUP` prints its entries."
            ),
            Self::Archive => format!(
                "{path} is an archive. Make a store of it with `smolsoup restore STORE {path}`."
            ),
            Self::Sqlite => format!(
                "{path} is a SQLite database. Bring it in with `smolsoup import-sqlite STORE {path}`."
            ),
            Self::Workbook => format!(
                "{path} is a workbook or a zip file. Save its table as CSV, and bring that in with `smolsoup import`."
            ),
            Self::Gzip => format!(
                "{path} is compressed. Unpack it, as in `gunzip < {path} | smolsoup import STORE SOUP -`."
            ),
            Self::Json | Self::Csv | Self::Tsv => format!(
                "{path} is named as a data file. Bring it in with `smolsoup import STORE SOUP {path}`."
            ),
        }
    }

    /// Fails if a file is known to be of a kind that is not `wanted`.
    pub fn require(path: &Path, wanted: &[Self]) -> Result<()> {
        match Self::of(path) {
            Some(kind) if !wanted.contains(&kind) => bail!(kind.advice(path)),
            _ => Ok(()),
        }
    }
}
