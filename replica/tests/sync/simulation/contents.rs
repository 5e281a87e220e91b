//! What a store holds, in a form that does not depend on its ids, and the rules that it has to keep.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::io::read_to_string;

use smolsoup::{Content, Ref, Value, View};

/// A line for each entry and root that is synced, in order.
pub fn lines(view: &View) -> Vec<String> {
    lines_and_loose_objects(view).0
}

/// Gives too the loose objects that the lines show.
fn lines_and_loose_objects(view: &View) -> (Vec<String>, Vec<Ref>) {
    let mut lines = Vec::new();
    let mut loose = Vec::new();
    let mut add_line = |mut line: String, value: Value<'_>| {
        let mut seen = Vec::new();
        print(view, value, &mut seen, &mut line);
        lines.push(line);
        loose.extend(seen);
    };
    for soup in view.soups().filter(|soup| soup.name() != "bookmarks") {
        let name = soup.name();
        for entry in view.entries(soup) {
            let entry = entry.unwrap();
            let time = view.modified(entry.reference()).ok().flatten();
            add_line(format!("{name} at {time:?}: "), entry.value());
        }
    }
    for (name, value) in view.roots().unwrap() {
        add_line(format!("root {name}: "), value);
    }
    lines.sort();
    (lines, loose)
}

/// `seen` has the loose objects that have been printed.
fn print(view: &View, value: Value<'_>, seen: &mut Vec<Ref>, out: &mut String) {
    match value.content() {
        Content::Array(array) => {
            out.push('[');
            for element in array {
                print(view, element, seen, out);
                out.push(' ');
            }
            out.push(']');
        }
        Content::Dict(dict) => {
            out.push('{');
            for (key, field) in dict {
                write!(out, "{key}: ").unwrap();
                print(view, field, seen, out);
                out.push(' ');
            }
            out.push('}');
        }
        // Each device collects in its own time.
        Content::Weak(weak) if weak.is_loose() => out.push_str("<weak>"),
        Content::Ref(_) | Content::Weak(_) => {
            print_target(view, value.as_reference().unwrap(), seen, out)
        }
        _ => write!(out, "{value}").unwrap(),
    }
}

fn print_target(view: &View, target: Ref, seen: &mut Vec<Ref>, out: &mut String) {
    let Some(entry) = view.get(target).unwrap() else {
        assert!(!target.is_loose(), "a strong reference leads to nothing");
        return out.push_str("<gone>");
    };
    if let Content::Blob(_) | Content::LongBlob(_) = entry.content() {
        let text = read_to_string(view.open_blob(target.cast()).unwrap()).unwrap();
        write!(out, "<{} of {} bytes>", text.trim_end(), text.len()).unwrap();
    } else if target.is_loose() && !seen.contains(&target) {
        seen.push(target);
        print(view, entry.value(), seen, out);
    } else {
        write!(out, "<{}>", entry.get("label").as_str().unwrap_or_default().to_uppercase())
            .unwrap();
    }
}

/// Each value that is written has a word like `v17` that no other has. A conflict can hold it a second time.
pub fn token_counts(view: &View) -> BTreeMap<u32, usize> {
    let mut counts = BTreeMap::new();
    for line in lines(view).iter().filter(|line| !line.starts_with("cards")) {
        for token in tokens_in(line) {
            *counts.entry(token).or_default() += 1;
        }
    }
    counts
}

pub fn tokens(view: &View) -> BTreeSet<u32> {
    token_counts(view).into_keys().collect()
}

fn tokens_in(line: &str) -> impl Iterator<Item = u32> {
    let words = line.split(|own: char| !own.is_alphanumeric());
    words.filter_map(|word| word.strip_prefix('v')?.parse().ok())
}

/// The values that a commit has taken out of the loose objects which it has brought back into sight.
///
/// One transaction can add to an outline and then remove its note. No line of that device ever shows the addition, but
/// another device that keeps the note sees it, until an undo of the transaction takes it away.
pub fn tokens_taken_from_returned(before: &View, after: &View) -> BTreeSet<u32> {
    let (_, shown_before) = lines_and_loose_objects(before);
    let (_, shown_after) = lines_and_loose_objects(after);
    let mut old_values = String::new();
    for object in shown_after {
        if !shown_before.contains(&object) && before.contains(object).unwrap() {
            print_target(before, object, &mut Vec::new(), &mut old_values);
        }
    }
    &BTreeSet::from_iter(tokens_in(&old_values)) - &tokens(after)
}

/// It reads the entries, and trusts no index.
pub fn assert_rules_hold(view: &View) {
    let entries = |name| view.entries(view.soup::<()>(name).unwrap()).map(Result::unwrap);
    let is_sound =
        |link: Value<'_>| link.as_reference().is_none_or(|target| view.contains(target).unwrap());
    let mut names = BTreeSet::new();
    for folder in entries("folders") {
        assert!(names.insert(folder.get("name").as_str().unwrap()), "two folders have one name");
    }
    for (soup, field) in [("folders", "parent"), ("notes", "source")] {
        for entry in entries(soup) {
            assert!(
                !is_above(view, field, entry.reference().cast(), entry.get(field).as_reference()),
                "a cycle of {field}"
            );
        }
    }
    for note in entries("notes") {
        assert!(
            is_sound(note.get("folder"))
                && note.get("see_also").as_array().unwrap().iter().all(is_sound),
            "a dead link"
        );
        let tags =
            Vec::from_iter(note.get("tags").as_array().unwrap().iter().map(|tag| tag.as_str()));
        assert_eq!(BTreeSet::from_iter(&tags).len(), tags.len(), "a set has an element twice");
    }
    assert!(
        entries("bookmarks").all(|bookmark| is_sound(bookmark.get("note"))),
        "a local entry has a dead link"
    );
}

/// Whether the links in `field` lead from `start` to `entry`. Each of them has to be sound.
pub fn is_above(view: &View, field: &str, entry: Ref, start: Option<Ref>) -> bool {
    let way = std::iter::successors(start, |&own| {
        view.entry(own).expect("a dead link").get(field).as_reference()
    });
    way.take(10_000).any(|own| own == entry)
}
