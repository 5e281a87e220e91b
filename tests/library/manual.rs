//! The manual holds together. Its examples run as doctests, and in the tests of the commands and the tutorial.

use std::fs;

use crate::pages::{pages, repository};

/// What a page has outside its fenced blocks.
fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// The anchor of each heading, as GitHub makes it.
fn anchors(page: &str) -> Vec<String> {
    let anchor = |heading: &str| {
        let title = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        title.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_a_heading() {
    let mut links = 0;
    let mut broken = Vec::new();
    for page in pages() {
        for rest in prose(&page.text).split("](").skip(1) {
            let link = rest.split_once(')').unwrap().0;
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target =
                if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            let has_anchor =
                || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|own| own == anchor);
            let is_sound = link.starts_with("https://")
                || target.exists() && (anchor.is_empty() || has_anchor());
            if !is_sound {
                broken.push(format!("{}: {link}", page.path.display()));
            }
            links += 1;
        }
    }
    assert_eq!(broken, [""; 0]);
    assert!(links > 200);
}

#[test]
fn every_rust_example_in_the_manual_is_run() {
    let runners =
        ["src/lib.rs", "sql/src/lib.rs", "replica/src/lib.rs", "examples/tutorial/build.rs"]
            .map(|file| fs::read_to_string(repository().join(file)).unwrap())
            .concat();
    for page in pages() {
        let name = page.path.file_name().unwrap().to_str().unwrap();
        for (language, _) in page.blocks().filter(|(language, _)| language.starts_with("rust")) {
            assert_eq!(language, "rust", "{name} keeps an example from running");
            assert!(runners.contains(&format!("/{name}\"")), "nothing runs the examples of {name}");
        }
    }
}
