//! The command line.

use std::path::PathBuf;

use clap::{Args, Parser, value_parser};

use crate::catalog;
use crate::stores::StoreName;

/// The number of records at which the targets are stated.
pub const STANDARD_RECORDS: u64 = 1_000_000;

/// Measures smolsoup beside other embedded stores and a plain Vec.
#[derive(Parser)]
#[command(after_help = catalog::listing())]
pub struct Options {
    /// The workloads or groups to run
    #[arg(long, value_name = "WORKLOAD,...", value_delimiter = ',', default_value = "standard")]
    pub only: Vec<String>,

    #[command(flatten)]
    pub settings: Settings,

    /// Print a line of JSON for each result, in place of the table
    #[arg(long, conflicts_with_all = ["markdown", "from"])]
    pub json: bool,

    /// Print the table as Markdown
    #[arg(long)]
    pub markdown: bool,

    /// Draw the ratios as an SVG bar chart
    #[arg(long, value_name = "FILE")]
    pub chart: Option<PathBuf>,

    /// Measure nothing, and report the results that --json printed to this file
    #[arg(long, value_name = "FILE")]
    pub from: Option<PathBuf>,

    /// The work of a child process, as JSON
    #[arg(long, hide = true)]
    pub job: Option<String>,
}

/// What a workload needs to know.
#[derive(Args, Clone)]
pub struct Settings {
    /// How many records to load. Large cases also take ten times as many
    #[arg(long, value_name = "N", default_value_t = STANDARD_RECORDS, value_parser = value_parser!(u64).range(1000..))]
    pub records: u64,

    /// The stores to measure. Answers are checked against the Vec either way
    #[arg(long, value_name = "STORE,...", value_delimiter = ',', default_values_t = StoreName::USUAL)]
    pub stores: Vec<StoreName>,

    /// How many interleaved runs each median is taken from
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u64).range(1..))]
    pub runs: u64,

    /// Where to put the temporary files: a folder on a real disk [default: beside this program]
    #[arg(long, value_name = "FOLDER")]
    pub dir: Option<PathBuf>,

    /// The folder that holds documents/*.json
    #[arg(long, value_name = "FOLDER", env = "SMOLSOUP_DATA")]
    pub data: Option<PathBuf>,

    /// A file with what `apt-cache dumpavail` prints
    #[arg(long, value_name = "FILE")]
    pub packages: Option<PathBuf>,
}
