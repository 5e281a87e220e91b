use super::*;

fn with_editor_and_search() -> Store {
    let store = new_store().unwrap();
    install(&store, "editor").unwrap();
    install(&store, "search").unwrap();
    store
}

#[test]
fn a_package_that_two_need_is_installed_once() {
    let store = with_editor_and_search();
    assert_eq!(needed_by(&store, "regex").unwrap(), ["editor", "search"]);
    let directory = 1;
    assert_eq!(store.read().unwrap().loose_count(), REGISTRY.len() as u64 + directory);
}

#[test]
fn uninstalling_takes_a_cycle_along_and_leaves_what_is_still_needed() {
    let store = with_editor_and_search();
    assert_eq!(needed_by(&store, "fonts").unwrap(), ["toolkit", "shaper"]);
    assert_eq!(uninstall(&store, "editor").unwrap(), 4);
    assert_eq!(installed(&store).unwrap(), ["regex", "search", "unicode"]);
    assert_eq!(why(&store, "fonts").unwrap_err().to_string(), "fonts is not installed");

    install(&store, "shaper").unwrap();
    assert_eq!(why(&store, "fonts").unwrap(), ["shaper", "fonts"]);
}

#[test]
fn why_gives_a_shortest_chain() {
    let store = with_editor_and_search();
    assert_eq!(why(&store, "shaper").unwrap(), ["editor", "toolkit", "fonts", "shaper"]);
    assert_eq!(why(&store, "unicode").unwrap(), ["editor", "regex", "unicode"]);
    assert_eq!(why(&store, "search").unwrap(), ["search"]);
}

#[test]
fn a_package_that_is_unknown_or_only_needed_is_refused() {
    let store = with_editor_and_search();
    let error = install(&store, "games").unwrap_err();
    assert_eq!(error.to_string(), r#"there is no package named "games""#);
    assert_eq!(uninstall(&store, "regex").unwrap_err().to_string(), "regex was not asked for");
    assert_eq!(installed(&store).unwrap().len(), REGISTRY.len());
}
