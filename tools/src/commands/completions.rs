//! `smolsoup completions`.

use std::io::Write;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::console;

const EXAMPLES: &str = "\
Examples:
  smolsoup completions bash > ~/.local/share/bash-completion/completions/smolsoup
  smolsoup completions fish > ~/.config/fish/completions/smolsoup.fish";

/// Print a script that completes this command in a shell
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Completions {
    /// The shell to write it for
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        // Into memory first, because the generator panics if a write fails.
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut super::Command::command(),
            "smolsoup",
            &mut script,
        );
        let mut out = console::data();
        out.write_all(&script)?;
        Ok(out.flush()?)
    }
}
