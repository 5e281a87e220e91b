//! Importing CSV and TSV.
//!
//! A column is numeric only if every cell of it is, so each file is read twice: once to find the types, and once to add
//! the rows. Only a few batches of rows are in memory at a time.

mod numbers;
mod options;
mod quotes;
mod records;

mod sheet;
mod source;

mod types;

mod loading;

pub use self::loading::{Destination, LinkKey, import};
pub use self::options::CsvOptions;
pub use self::source::Source;
