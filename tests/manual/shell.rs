//! Runs a page's shell examples as a reader would: one after another, in a folder that stands for the repository's.
//!
//! An `sh` block has to succeed. In a `console` block, each command starts with `$ ` and is followed by just what it prints.

use std::path::Path;
use std::process::Command;

use super::pages::{Page, repository};

/// The README runs the command by way of cargo, which has built it already. Its other command is what runs this test.
const CARGO: &str = r#"cargo() {
    if [ "$*" = test ]; then return; fi
    [ "${*:1:5}" = "run -q -p smolsoup-cli --" ] && smolsoup "${@:6}"
}"#;

/// Whether a page's examples need the command `smolsoup-replica`, and not `smolsoup`.
pub fn is_about_replicas(page: &Page) -> bool {
    shell_blocks(page).any(|(_, script)| script.contains("smolsoup-replica "))
}

fn shell_blocks(page: &Page) -> impl Iterator<Item = (&str, &str)> {
    // `.ci/check-extension` runs the examples of the loadable extension, which has a build of its own.
    page.blocks().filter(|(language, script)| {
        matches!(*language, "sh" | "console") && !script.contains("sql/extension")
    })
}

/// Gives the number of blocks that it has run.
pub fn run_examples(page: &Page, program: &str, folder: &Path) -> usize {
    std::os::unix::fs::symlink(repository().join("tools"), folder.join("tools")).unwrap();
    let programs = Path::new(program).parent().unwrap().display();
    let run = |script: &str| {
        let output = Command::new("bash")
            .args(["-e", "-o", "pipefail", "-c", &format!("{CARGO}\n{script}")])
            .current_dir(folder)
            .env("PATH", format!("{programs}:{}", std::env::var("PATH").unwrap()))
            .env_remove("SMOLSOUP_PASSWORD")
            .env_remove("CLICOLOR_FORCE")
            .output()
            .unwrap();
        let messages = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "in {:?}:\n{script}\n{messages}", page.path);
        String::from_utf8(output.stdout).unwrap()
    };
    for (language, block) in shell_blocks(page) {
        if language == "sh" {
            run(block);
            continue;
        }
        for example in block.strip_prefix("$ ").unwrap().trim_end().split("\n$ ") {
            let (command, shown) = example.split_once('\n').unwrap_or((example, ""));
            assert_eq!(run(command).trim_end(), shown, "in {:?}: {command}", page.path);
        }
    }
    shell_blocks(page).count()
}
