//! From figures to verdicts, tables and a chart.

mod chart;
mod figure;
mod table;
mod targets;

pub use chart::chart;
pub use figure::{Figure, Unit, read_json_lines};
pub use table::Table;
