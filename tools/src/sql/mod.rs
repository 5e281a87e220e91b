//! Running SQL from an argument, a script or a terminal.

mod runner;

mod shell;

pub use self::runner::Runner;
pub use self::shell::interact;
