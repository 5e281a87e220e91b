//! Behaving well at a terminal and in a pipeline.

use std::io::Read;

use smolsoup::{Soup, value};

use crate::sandbox::{Sandbox, assert_says};

#[test]
fn stored_text_never_reaches_the_terminal_as_escapes() {
    let sandbox = Sandbox::new();
    let odd = "a\x1b[2J\u{9b}\x07\r\"\\";
    sandbox.write(|tx| {
        let soup: Soup = tx.soup(odd)?;
        let entry = tx.add(soup, &value!({"name": odd}))?;
        tx.set(entry, smolsoup::Path::new().key(odd), &entry)?;
        tx.add_index(soup, smolsoup::Index::on("name").named(odd))?;
        tx.set_root(odd, &entry)
    });
    for line in [
        "dump s",
        "dump s --dot",
        "dump s --pages",
        "dump s --page 0",
        "dump s --archive",
        "index list s",
        "query s 'ODD' --ids",
        "stats s",
        "stats s --json",
        "export s 'ODD'",
        "export s other",
        "get s 'ODD/1' other",
        "why s 'ODD/1'",
        "put s 'ODD' 1",
        "import s 'ODD' -",
        "delete s 'ODD/9'",
    ] {
        // With colour on, nothing strips escapes on the way out.
        let output =
            sandbox.command(&line.replace("ODD", odd)).env("CLICOLOR_FORCE", "1").output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_says(&text, &["[2J"]);
        assert!(
            !text.contains("\x1b[2J") && !text.contains(['\u{9b}', '\x07', '\r']),
            "{line}: {text:?}"
        );
    }
}

#[test]
fn quotes_and_backslashes_are_escaped_for_graphviz() {
    let sandbox = Sandbox::new();
    sandbox.run(r#"put s 'a"\' '"\\N&lt;"'"#).ok();
    let node = r#""a\"\\/1" [label="a\"\\/1\n\"\\\\N&amp;lt;\""];"#;
    assert_says(&sandbox.run("dump s --dot").ok(), &[node]);
}

#[test]
fn colour_is_for_terminals_and_no_color_turns_it_off() {
    let sandbox = Sandbox::with_entries("1");
    let is_coloured = |variables: &[&str]| {
        let output =
            sandbox.command("dump s").envs(variables.iter().map(|name| (name, "1"))).output();
        output.unwrap().stdout.contains(&0x1b)
    };
    assert!(is_coloured(&["CLICOLOR_FORCE"]));
    assert!(!is_coloured(&[]) && !is_coloured(&["CLICOLOR_FORCE", "NO_COLOR"]));
    sandbox.run("browse s").fails(1, &["needs a terminal"]);
}

#[test]
fn a_reader_that_has_seen_enough_ends_the_command_quietly() {
    let sandbox = Sandbox::with_entries(&"{\"text\": \"many lines\"}\n".repeat(50_000));
    for line in [
        "export s t",
        "dump s --all",
        "dump s --dot",
        "dump s --page 0",
        "dump s --archive",
        "query s t",
    ] {
        let mut child = sandbox.command(line).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{line}: {output:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_during_an_import_leaves_nothing_half_made() {
    use std::io::Write;
    use std::os::unix::process::ExitStatusExt;
    let sandbox = Sandbox::with_entries("1");
    // Enough for pages to be written.
    let json = "{\"list\": [1.5, 2, \"x\", {}]}".repeat(500_000);
    for (store, input_ends) in [("new", true), ("new", false), ("s", true)] {
        let mut child = sandbox.command(&format!("import {store} t -")).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        input.write_all(json.as_bytes()).unwrap();
        let kill = format!("kill -INT {}", child.id());
        std::process::Command::new("sh").args(["-c", &kill]).status().unwrap();
        let _stalled = (!input_ends).then_some(input);
        assert_eq!(child.wait().unwrap().signal(), Some(signal_hook::consts::SIGINT));
    }
    assert_eq!(sandbox.files(), ["s"]);
    assert_eq!(sandbox.run("export s t").ok(), "1\n");
    sandbox.run("check s").ok();
}

#[test]
fn every_command_has_an_example_and_is_completed() {
    let sandbox = Sandbox::new();
    let help = sandbox.run("--help").ok();
    let completions = sandbox.run("completions bash").ok();
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.split_whitespace().next());
    let names: Vec<_> = names.filter(|name| *name != "help").collect();
    assert!(names.contains(&"import"));
    for name in names {
        assert_says(
            &sandbox.run(&format!("{name} --help")).ok(),
            &["Examples:", &format!("\n  smolsoup {name} ")],
        );
        assert_says(&completions, &[name]);
    }
}
