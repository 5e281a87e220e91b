//! Runs the tutorial as a reader would: each step in turn, in one folder. `build.rs` takes the steps from the page.

use std::sync::Mutex;

include!(concat!(env!("OUT_DIR"), "/steps.rs"));

static PRINTED: Mutex<String> = Mutex::new(String::new());

fn print(line: String) {
    *PRINTED.lock().unwrap() += &(line + "\n");
}

#[test]
fn each_step_of_the_tutorial_prints_what_the_page_shows() {
    let folder = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    assert_eq!(STEPS.len(), 6);
    for (run, shown) in STEPS {
        run();
        assert_eq!(std::mem::take(&mut *PRINTED.lock().unwrap()), *shown);
    }
}
