//! Text for people, with no knowledge of stores or of where it will be shown.

mod escape;
pub mod formula;
mod line;
mod quantity;
mod table;

pub use escape::printable;
pub use line::{Line, Role};
pub use quantity::{counted, grouped, percent, size};
pub use table::{Align, Table};
