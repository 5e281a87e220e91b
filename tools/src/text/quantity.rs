//! Counts and sizes as people read them.

use indicatif::{BinaryBytes, HumanCount};

/// `1,024`.
pub fn grouped(count: u64) -> String {
    HumanCount(count).to_string()
}

/// `1 entry`, `2 entries`.
pub fn counted(count: u64, noun: &str) -> String {
    match noun.strip_suffix("ry") {
        _ if count == 1 => format!("1 {noun}"),
        Some(stem) => format!("{} {stem}ries", grouped(count)),
        None => format!("{} {noun}s", grouped(count)),
    }
}

/// `1.50 MiB`.
pub fn size(bytes: u64) -> String {
    BinaryBytes(bytes).to_string()
}

/// `12%`.
pub fn percent(part: u64, whole: u64) -> String {
    format!("{:.0}%", 100.0 * part as f64 / whole.max(1) as f64)
}
