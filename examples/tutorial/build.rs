//! Makes a module of each step of `docs/tutorial.md`, from the files as a reader has them at that step.

use std::fs;
use std::path::PathBuf;

const PAGE: &str = "../../docs/tutorial.md";

/// Stands before a step's code, so that the test gets what the step prints.
const CAPTURE: &str =
    "macro_rules! println { ($($all:tt)*) => { crate::print(format!($($all)*)) }; }\n";

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed={PAGE}");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets it"));
    let page = fs::read_to_string(PAGE)?;
    let mut model = "";
    let mut main = None;
    let mut modules = String::new();
    let mut steps = Vec::new();
    for block in page.split("```").skip(1).step_by(2) {
        match block.split_once('\n').expect("a block has lines") {
            ("rust", code) if code.starts_with("// src/model.rs") => model = code,
            ("rust", code) => assert!(main.replace(code).is_none(), "a step lacks its output"),
            ("text", printed) => {
                let main = main.take().expect("output follows a main.rs");
                let name = format!("step_{}", steps.len() + 1);
                let folder = out.join(&name);
                fs::create_dir_all(&folder)?;
                fs::write(folder.join("model.rs"), model)?;
                let run = "pub fn run() { main().unwrap() }";
                fs::write(folder.join("main.rs"), format!("{CAPTURE}{main}{run}"))?;
                modules += &format!("#[path = {:?}] mod {name};\n", folder.join("main.rs"));
                steps.push(format!("({name}::run, {printed:?})"));
            }
            _ => {}
        }
    }
    assert!(main.is_none(), "the last step lacks its output");
    let list = format!("const STEPS: &[(fn(), &str)] = &[{}];", steps.join(", "));
    fs::write(out.join("steps.rs"), modules + &list)
}
