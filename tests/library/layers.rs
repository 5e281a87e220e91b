//! The source keeps to the order of its layers.

use std::fs;
use std::path::{Path, PathBuf};

use crate::pages::repository;

/// From the bottom up. Those side by side know nothing of each other.
const LAYERS: [&[&str]; 10] = [
    &["error", "model"],
    &["heap"],
    &["pages"],
    &["schema"],
    &["engine"],
    &["gc", "history", "index", "merge"],
    &["changeset", "query"],
    &["write"],
    &["maintain"],
    &["api"],
];

fn level_of(module: &str) -> Option<usize> {
    LAYERS.iter().position(|layer| layer.contains(&module))
}

fn files_in(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(folder) => folder.flat_map(|file| files_in(&file.unwrap().path())).collect(),
        Err(_) => vec![path.into()],
    }
}

/// Each file's module and its lines of code.
fn sources() -> Vec<(String, PathBuf, Vec<String>)> {
    let root = repository().join("src");
    let source = |file: PathBuf| {
        let first = file.strip_prefix(&root).unwrap().iter().next().unwrap();
        let module = Path::new(first).file_stem().unwrap().to_str().unwrap().to_string();
        let text = fs::read_to_string(&file).unwrap();
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        (module, file, code.map(String::from).collect())
    };
    files_in(&root).into_iter().filter(|file| !file.ends_with("lib.rs")).map(source).collect()
}

fn word_at(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap()
}

#[test]
fn no_module_uses_one_above_or_beside_it() {
    for (module, file, code) in sources() {
        let own = level_of(&module).unwrap();
        let used = code.iter().flat_map(|line| line.split("crate::").skip(1)).map(word_at);
        // `value!` is the model's, and macros can only be named from the root.
        for other in used.filter(|&other| other != module && other != "value") {
            let is_below = level_of(other).is_some_and(|level| level < own || level == 0);
            assert!(
                is_below || module == "model" && level_of(other).is_none(),
                "{file:?} uses {other}"
            );
        }
    }
}

#[test]
fn no_module_adds_methods_to_a_type_of_another() {
    let sources = sources();
    let declares = |module: &str, name: &str| {
        let mut code =
            sources.iter().filter(|source| source.0 == module).flat_map(|source| &source.2);
        code.any(|line| {
            ["struct ", "enum "]
                .iter()
                .any(|kind| line.split_once(kind).is_some_and(|(_, rest)| word_at(rest) == name))
        })
    };
    for (module, file, code) in &sources {
        let is_inherent = |lines: &&[String]| {
            lines[0].starts_with("impl")
                && !lines[0].contains(" for ")
                && !lines[1].starts_with("    for ")
        };
        for line in code.windows(2).filter(is_inherent).map(|lines| &lines[0]) {
            let after_generics = line.split_once("> ").filter(|_| line.starts_with("impl<"));
            let name = word_at(after_generics.map_or(&line["impl ".len()..], |(_, rest)| rest));
            assert!(declares(module, name), "{file:?} has `{line}`");
        }
    }
}

/// The section of the architecture's page that leads a reader through the core.
fn tour_of_the_core() -> String {
    let page = repository().join("docs/internals/architecture.md");
    let page = fs::read_to_string(page).unwrap().replace("\r\n", "\n");
    let (_, rest) = page.split_once("## The core\n").unwrap();
    rest.split_once("\n## ").unwrap().0.to_string()
}

#[test]
fn the_core_has_at_most_25_files_and_they_have_every_function_that_the_tour_names() {
    let tour = tour_of_the_core();
    let names: Vec<&str> = tour.split('`').skip(1).step_by(2).collect();
    let root = repository();
    let files = names.iter().filter(|name| name.ends_with(".rs"));
    let core: Vec<String> =
        files.map(|file| fs::read_to_string(root.join(file)).unwrap()).collect();
    assert!((1..=25).contains(&core.len()));

    let methods: Vec<_> = names.iter().filter_map(|name| name.split_once("::")).collect();
    assert!(methods.len() > 20);
    for (owner, method) in methods {
        let has_it = |text: &String| {
            let defines = |line: &str| {
                line.split_once("fn ").is_some_and(|(_, rest)| word_at(rest) == method)
            };
            text.lines().any(|line| line.starts_with("impl") && line.contains(owner))
                && text.lines().any(defines)
        };
        assert!(core.iter().any(has_it), "no file of the core has {owner}::{method}");
    }
}

#[test]
fn rustdoc_lists_each_method_of_the_main_types_under_a_task() {
    let mut titled = 0;
    for file in files_in(&repository().join("src/api")) {
        let text = fs::read_to_string(&file).unwrap().replace("\r\n", "\n");
        for (start, _) in text.match_indices("\nimpl") {
            let block = text[start + 1..].split("\n}\n").next().unwrap();
            let first = block.lines().next().unwrap();
            let is_main = [" Store {", " Transaction {", " View {", " Query<"]
                .iter()
                .any(|name| first.contains(name) && !first.contains(" for "));
            if is_main && block.contains("pub fn") {
                let above = text[..start].lines().last().unwrap();
                assert!(above.starts_with("/// # "), "{file:?} has no title on `{first}`");
                titled += 1;
            }
        }
    }
    assert!(titled > 30);
}
