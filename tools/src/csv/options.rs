//! The options that say how a file of cells is laid out.

use super::numbers::DecimalMark;

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Options for CSV and TSV")]
pub struct CsvOptions {
    /// The character between cells, or `tab` [default: a comma, a semicolon or a tab, as the file has it]
    #[arg(long, value_name = "CHARACTER", value_parser = delimiter)]
    pub(super) delimiter: Option<u8>,
    /// Pass over this many lines before the header, such as a title
    #[arg(long, value_name = "LINES", default_value_t, hide_default_value = true)]
    pub(super) skip: u64,
    /// The first row is data; the fields are named column1, column2 and so on
    #[arg(long)]
    pub(super) no_header: bool,
    /// A quotation mark is a character like any other
    #[arg(long)]
    pub(super) no_quotes: bool,
    /// The mark before the fraction of a number [default: as the file has it]
    #[arg(long, value_enum, value_name = "MARK")]
    pub(super) decimal: Option<DecimalMark>,
    /// Keep this column as text, even if all its cells are numbers
    #[arg(long, value_name = "COLUMN")]
    pub(super) text: Vec<String>,
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        &[only] if !matches!(only, b'"' | b'\n' | b'\r') => Ok(only),
        _ => Err("expected one ASCII character, such as ';', or `tab`"),
    }
}
